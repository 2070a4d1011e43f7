"""The errors that a user can cause, and the helpers that word them."""

import difflib
import inspect
import re
import warnings
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import Self

#: `password=...` in a connection string or a URL's query. Unless it is quoted, it runs up to the next setting.
_PASSWORD_SETTING = re.compile(
    r"""(?P<name> (?:password|passwd|pwd|secret|token) \s*=\s* )
        (?: '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" | \{(?:\}\}|[^}])*\} )?
        .*? (?= [;&]\s?\w[\w ]{0,40}= | \s\w{1,40}= | $ )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
#: `scheme://user:password@host`. A URL that was taken for a path has lost a slash, or has backslashes.
_URL_PASSWORD = re.compile(r"(?P<user>\w\w:[/\\]{1,2}[^:/\\\s]*:).*@")
#: `user:password@host` with no scheme. A Windows drive is not a user.
_BARE_PASSWORD = re.compile(r"(?P<user>(?<![^\s'\"(=])[\w.-]+:)(?![/\\])\S+@")
#: How many names a message lists when none of them is a near miss.
_NAMES_SHOWN = 20


class Hinted(str):
    """An error's or a warning's message, which ends in one hint for Python and in another for the command.

    Plain text will do where only the spelling of arguments differs: the command spells `min_count=` as its flag.
    Either way, quote the user's columns and values with `!r`, so that none is taken for an argument.
    """

    for_command: str

    def __new__(cls, cause: str, *, python: str = "", command: str = "") -> Self:
        message = super().__new__(cls, f"{cause} {python}".rstrip())
        message.for_command = f"{cause} {command}".rstrip()
        return message


class FPCoreError(Exception):
    """The base of every error that a user can cause. Messages name the cause and the fix."""


class ArgumentError(FPCoreError, ValueError):
    """An argument is missing, out of range, or at odds with another."""


class InputError(FPCoreError):
    """The source is missing, unreadable or ambiguous."""


class LimitExceeded(InputError):
    """The input is past one of the stated limits."""


class TargetError(FPCoreError):
    """The result cannot be written there safely. The target is as it was."""


class CheckFailed(TargetError):
    """The result failed one of its `Checks`, which suggests a broken feed. Nothing was written."""


class TransientError(FPCoreError):
    """A fault worth retrying: a server that is away, a lost connection, a lock not granted in time."""


class TooManyResults(FPCoreError):
    """The result would have more rows than `max_results`."""


class MissingExtra(FPCoreError, ImportError):
    """An optional package is needed and not installed."""


def missing_extra(package: str, extra: str) -> MissingExtra:
    """The error that says which of fpcore's extras brings `package`."""
    return MissingExtra(f'This needs {package}. Install it with: pip install "fpcore[{extra}]"')


def require(module: str, extra: str) -> ModuleType:
    """Import an optional module, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(module.partition(".")[0], extra) from error


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the near misses for `name`, or else the first of the known names."""
    by_folded = {other.casefold(): other for other in known}
    if close := difflib.get_close_matches(name.casefold(), by_folded):
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in close)}?"
    names = [repr(other) for other in by_folded.values()]
    if not names:
        return "There are none."
    return f"Choose from {', '.join(names[:_NAMES_SHOWN])}{', ...' if len(names) > _NAMES_SHOWN else '.'}"


def hide_passwords(text: str) -> str:
    """`text` with `***` for each password in it. Use it on any path, URL or argument that a message quotes.

    A password may hold any character, so where its end is in doubt, too much is hidden and never too little.
    """
    text = _PASSWORD_SETTING.sub(r"\g<name>***", text)
    text = _URL_PASSWORD.sub(r"\g<user>***@", text)
    return _BARE_PASSWORD.sub(r"\g<user>***@", text)


def warn(message: str) -> None:
    """Issue a `UserWarning` that points at the user's own line, however deep in fpcore the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "fpcore":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
