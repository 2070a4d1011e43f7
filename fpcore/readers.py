"""The ways to get `Baskets`. Each imports its source's package only when it is called, which keeps start-up short."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from fpcore.baskets import Baskets
from fpcore.model.columns import Names, Roles

if TYPE_CHECKING:
    from fpcore.db.base.connection import Database
    from fpcore.files.source import FileLike


def read_sql(
    db: "Database",
    source: Any,
    *,
    basket: Names = None,
    item: str,
    where: Any = None,
    params: Mapping[str, Any] | None = None,
    by: Names = None,
    label: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    category: str | None = None,
    item_sep: str | None = None,
    progress: bool = False,
) -> Baskets:
    """Read order lines from one snapshot of a table, view or query. It needs no index, order or write permission.

    `db` is a URL, a SQLite file's path, or an `Engine`, `Connection` or `Session`. `source` is a name
    such as `"sales.lines"`, a `Table`, a `select()` or a `text()`. `where` is SQL text with `:name`
    parameters from `params`, or a SQLAlchemy expression. `basket` is the key column, or several; leave it
    out if `item` holds lists. `by` names segment columns, and `label` a column of item names.
    `item_sep` splits an item cell that holds several items. Arrays, and text that spells a list, need no option.
    """
    from fpcore.db.read import read_database

    return Baskets(
        read_database(
            db,
            source,
            Roles.of(basket, item, by, label, time=time, time_format=time_format, category=category),
            where=where,
            params=params,
            item_sep=item_sep,
            progress=progress,
        )
    )


def read_file(
    path: "FileLike",
    *,
    basket: Names = None,
    item: str | None = None,
    by: Names = None,
    label: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    category: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    skip_rows: int = 0,
    skip_columns: int = 0,
    sheet: str | None = None,
    check_layout: bool = True,
    progress: bool = False,
) -> Baskets:
    """Read a file, compressed or not; `"-"` is standard input.

    With `basket` and `item` it is a table with a header: CSV, TSV, Parquet or xlsx. Without them it has one
    basket a line. `check_layout` refuses what looks like a stray header, row number or total. Fields
    of text files are trimmed strings, in UTF-8 unless `encoding` says otherwise.
    """
    from fpcore.files.read import read_path

    return Baskets(
        read_path(
            path,
            basket=basket,
            item=item,
            by=by,
            label=label,
            time=time,
            time_format=time_format,
            category=category,
            sep=sep,
            encoding=encoding,
            skip_rows=skip_rows,
            skip_columns=skip_columns,
            sheet=sheet,
            check_layout=check_layout,
            progress=progress,
        )
    )


def from_frame(
    frame: Any,
    *,
    basket: Names = None,
    item: str | None = None,
    by: Names = None,
    label: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    category: str | None = None,
    progress: bool = False,
) -> Baskets:
    """Read a pandas, Polars, PyArrow or DuckDB frame, or any other Arrow stream.

    With `basket` and `item` its rows are order lines. With only `item`, that column holds lists, one basket
    a row. With neither, it is one-hot: a basket a row, an item a column, and its index is ignored.
    """
    from fpcore.frames.read import read_frame

    return Baskets(
        read_frame(
            frame,
            basket=basket,
            item=item,
            by=by,
            label=label,
            time=time,
            time_format=time_format,
            category=category,
            progress=progress,
        )
    )


def from_lists(baskets: Iterable[Iterable[Hashable]]) -> Baskets:
    """Read baskets such as `[["milk", "bread"], ["milk"]]`, once. A basket's key is its position, from 0."""
    from fpcore.encoding.lists import read_lists

    return Baskets(read_lists(baskets))
