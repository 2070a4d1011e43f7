"""The errors that a user can cause, and the helpers that word them."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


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


class TransientError(FPCoreError):
    """A fault worth retrying: a server that is away, a lost connection, a lock not granted in time."""


class TooManyResults(FPCoreError):
    """The result would have more rows than `max_results`."""


class MissingExtra(FPCoreError, ImportError):
    """An optional package is needed and not installed."""


def missing_extra(package: str, extra: str) -> MissingExtra:
    return MissingExtra(f"This needs {package}. Install it with: pip install 'fpcore[{extra}]'")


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
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
