"""Gets a result back from a file, and any frame into a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fpcore.model.inputs import Inputs
from fpcore.result import Result
from fpcore.runtime.arguments import call_with

if TYPE_CHECKING:
    from fpcore.db.base.connection import Database
    from fpcore.model.checks import Checks
    from fpcore.model.report import Report


def read_result(path: str | PathLike[str]) -> Result:
    """The result that `Result.to_file` wrote as Parquet. This is the way to keep a result for later.

    >>> baskets.partners(2).to_file("also_bought.parquet")
    >>> len(fpcore.read_result("also_bought.parquet").recommend(["jam"], n=1))
    1
    """
    from fpcore.files.parquet import read_result_table
    from fpcore.mining.stored import restore

    mined = restore(*read_result_table(path))
    return Result(replace(mined, inputs=Inputs(files=(Path(path).expanduser().absolute(),))))


def write_sql(
    frame: Any,
    db: "Database",
    table: str,
    *,
    key: str | Sequence[str],
    if_exists: Literal["replace", "fail"] = "replace",
    partition: Mapping[str, Any] | None = None,
    allow_empty: bool = False,
    log: str | None = None,
    checks: "Checks | bool | None" = None,
    lock_timeout: float = 60,
    dry_run: bool = False,
    progress: bool = False,
) -> "Report":
    """Write a pandas, Polars, PyArrow or DuckDB frame with all of `Result.to_sql`'s options and guarantees.

    `key` is the column, or the columns, that tell its rows apart. No check applies by default.

    >>> pairs = baskets.pairs(min_count=1).to_pandas()
    >>> strong = pairs[pairs.lift > 1]
    >>> fpcore.write_sql(strong, "shop.db", "strong_pairs", key=["left_item", "right_item"]).rows_written
    2
    """
    from fpcore.db.frame_table import frame_table
    from fpcore.frames import as_table

    return call_with(Result.to_sql, locals(), self=Result(frame_table(as_table(frame), key)))
