"""Gives PyMySQL the meaning that MySQL's own clients give to `ssl-mode`, which hosted databases put in their URLs."""

import re
import ssl
from typing import Any

from sqlalchemy import URL
from sqlalchemy.util import asbool

from fpcore.errors import ArgumentError, missing_extra, require
from fpcore.runtime.arguments import check_choice

_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
#: The options that may go with a mode. Any other TLS option of the driver's could overrule it.
_COMPANIONS = ("ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_cipher")
#: Earlier versions connect unencrypted if the server offers no TLS, whatever they were asked for.
OLDEST_PYMYSQL = (1, 2)


def with_tls_mode(url: URL) -> tuple[URL, dict[str, Any]]:
    """The URL with its TLS options as SQLAlchemy spells them, and the driver's arguments that stand for its mode."""
    options = _tls_options(url)
    url = url.difference_update_query([name for name in url.query if _is_tls_option(name)])
    if not asbool(options.get("ssl_disabled", False)):
        options.pop("ssl_disabled", None)  # PyMySQL would take any text for true.
    if "ssl_mode" not in options:
        return url.update_query_dict(options), {}
    mode = check_choice("ssl-mode", options.pop("ssl_mode").upper().replace("-", "_"), _MODES)
    if rivals := [name for name in options if name not in _COMPANIONS]:
        raise ArgumentError(f"The URL has both ssl-mode and {rivals[0]}, which could overrule it. Keep only ssl-mode.")
    if mode == "DISABLED":
        return url, {"ssl_disabled": True}
    if require("pymysql", "mysql").VERSION < OLDEST_PYMYSQL:
        raise missing_extra("a newer PyMySQL, to keep to ssl-mode", "mysql")
    if mode == "PREFERRED" and not options:
        return url, {}
    return url, {"ssl": _context(mode, options)}


def _is_tls_option(name: str) -> bool:
    return name.lower().startswith("ssl")


def _tls_options(url: URL) -> dict[str, str]:
    """Clients spell them `ssl-mode`, `ssl_mode`, `sslmode` and `sslMode`."""
    options: dict[str, str] = {}
    for spelling, values in url.normalized_query.items():
        if _is_tls_option(spelling):
            name = re.sub("^ssl_?(?=.)", "ssl_", spelling.lower().replace("-", "_"))
            if any(options.setdefault(name, value) != value for value in values):
                raise ArgumentError(f"The URL gives {spelling} two values. Keep one.")
    return options


def _context(mode: str, options: dict[str, str]) -> ssl.SSLContext:
    """PyMySQL's own context would check no host name against the system's authorities."""
    has_authority = bool(options.get("ssl_ca") or options.get("ssl_capath"))
    if mode == "VERIFY_CA" and not has_authority:
        raise ArgumentError(
            "ssl-mode=VERIFY_CA needs the server's authority as ssl-ca, since anyone can get a certificate from a "
            "public one. Or use ssl-mode=VERIFY_IDENTITY."
        )
    try:
        context = ssl.create_default_context(cafile=options.get("ssl_ca"), capath=options.get("ssl_capath"))
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"))
        if "ssl_cipher" in options:
            context.set_ciphers(options["ssl_cipher"])
    except OSError as error:
        raise ArgumentError(f"Could not use the URL's {', '.join(options)}: {error}.") from error
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The certificates that MySQL makes for itself do not pass it.
    context.check_hostname = mode == "VERIFY_IDENTITY"
    if not (context.check_hostname or has_authority):
        context.verify_mode = ssl.CERT_NONE
    return context
