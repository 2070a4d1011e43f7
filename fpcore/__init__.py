"""Find what occurs together in transactions: read baskets, mine them, write the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fpcore.errors import (
    ArgumentError,
    CheckFailed,
    FPCoreError,
    InputError,
    LimitExceeded,
    MissingExtra,
    TargetError,
    TooManyResults,
    TransientError,
)
from fpcore.version import VERSION

if TYPE_CHECKING:
    from fpcore.baskets import Baskets
    from fpcore.cli import run_job
    from fpcore.mining.summary import Summary
    from fpcore.model.checks import Checks
    from fpcore.model.mined import Run
    from fpcore.model.offer_ranking import OfferRanking
    from fpcore.model.ranking import Ranking
    from fpcore.model.report import Report
    from fpcore.readers import from_frame, from_lists, read_file, read_sql
    from fpcore.result import Result
    from fpcore.stores import read_result, write_sql

__version__ = VERSION
__all__ = [
    "ArgumentError",
    "Baskets",
    "CheckFailed",
    "Checks",
    "FPCoreError",
    "InputError",
    "LimitExceeded",
    "MissingExtra",
    "OfferRanking",
    "Ranking",
    "Report",
    "Result",
    "Run",
    "Summary",
    "TargetError",
    "TooManyResults",
    "TransientError",
    "from_frame",
    "from_lists",
    "read_file",
    "read_result",
    "read_sql",
    "run_job",
    "write_sql",
]

# Imported on first use, so that `fpcore --help` and file jobs do not pay for SQLAlchemy.
_HOMES = {
    "Baskets": "baskets",
    "Checks": "model.checks",
    "OfferRanking": "model.offer_ranking",
    "Ranking": "model.ranking",
    "Report": "model.report",
    "Result": "result",
    "Run": "model.mined",
    "Summary": "mining.summary",
    "from_frame": "readers",
    "from_lists": "readers",
    "read_file": "readers",
    "read_result": "stores",
    "read_sql": "readers",
    "run_job": "cli",
    "write_sql": "stores",
}


def __getattr__(name: str) -> Any:
    if name == "spark":
        try:
            return import_module("fpcore.spark")
        except MissingExtra as error:  # `hasattr` and editors expect an AttributeError for what is not there.
            raise AttributeError(str(error)) from error
    if name not in _HOMES:
        raise AttributeError(f"module 'fpcore' has no attribute {name!r}")
    return getattr(import_module(f"fpcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
