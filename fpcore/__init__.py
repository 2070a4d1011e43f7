"""Find what occurs together in transactions: read baskets, mine them, write the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fpcore.errors import (
    ArgumentError,
    FPCoreError,
    InputError,
    LimitExceeded,
    MissingExtra,
    TargetError,
    TooManyResults,
    TransientError,
)

if TYPE_CHECKING:
    from fpcore.baskets import Baskets
    from fpcore.db.read import read_sql
    from fpcore.files.read import read_file
    from fpcore.frames import from_frame
    from fpcore.lists import from_lists
    from fpcore.result import Result

__version__ = "0.1.0"
__all__ = [
    "ArgumentError",
    "Baskets",
    "FPCoreError",
    "InputError",
    "LimitExceeded",
    "MissingExtra",
    "Result",
    "TargetError",
    "TooManyResults",
    "TransientError",
    "from_frame",
    "from_lists",
    "read_file",
    "read_sql",
]

# Imported on first use, so that `fpcore --help` and file jobs do not pay for SQLAlchemy.
_HOMES = {
    "Baskets": "baskets",
    "Result": "result",
    "from_frame": "frames",
    "from_lists": "lists",
    "read_file": "files.read",
    "read_sql": "db.read",
}


def __getattr__(name: str) -> Any:
    if name == "spark":
        return import_module("fpcore.spark")
    if name not in _HOMES:
        raise AttributeError(f"module 'fpcore' has no attribute {name!r}")
    return getattr(import_module(f"fpcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
