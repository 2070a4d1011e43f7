"""The ways to get `Baskets`. Each imports its source's package only when it is called, which keeps start-up short."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, get_args

from fpcore.baskets import Baskets
from fpcore.encoding.layouts.options import FileLayout, FrameLayout, TableOptions, item_role
from fpcore.model.columns import Names, Roles
from fpcore.model.notation import DecimalMark, TimeUnit
from fpcore.runtime.arguments import call_with, check_choice

if TYPE_CHECKING:
    from fpcore.db.base.connection import Database
    from fpcore.files.paths import Files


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
    time: Names = None,
    time_format: Names = None,
    time_unit: TimeUnit | None = None,
    time_zone: str | None = None,
    customer: str | None = None,
    category: str | None = None,
    value: str | None = None,
    quantity: str | None = None,
    decimal: DecimalMark | None = None,
    item_sep: str | None = None,
    progress: bool = False,
) -> Baskets:
    """Read order lines from one snapshot of a table, view or query. It needs no index, order or write permission.

    `db` is a URL, a SQLite file's path, or an `Engine`, `Connection` or `Session`. `source` is a name
    such as `"sales.lines"`, a `Table`, a `select()` or a `text()`. `where` is SQL text with `:name`
    parameters from `params`, or a SQLAlchemy expression. `basket` is the key column, or several; leave it
    out if `item` holds lists. `by` names segment columns, and `label` a column of item names.
    `item_sep` splits an item cell that holds several items. Arrays, and text that spells a list, need no option.

    `time` is a column of dates or timestamps, or a date's column and a time of day's. Text is ISO 8601 or follows
    `time_format`, which may be a list, and numbers count in `time_unit`. `time_zone` is the shop's zone. `customer` is
    the column of who bought, which is NULL for a guest. `category` is a column of the items' categories. `value` is a
    column of amounts, each multiplied by `quantity` if that is given. As text they may be money, such as `$1,200.50`,
    and `decimal` is their decimal mark. With `customer` and `time` but no `basket`, the rows are events: each is a
    basket, even of one item.

    >>> from sqlalchemy import text
    >>> lines = text("SELECT 1 AS order_id, 'tea' AS sku UNION ALL SELECT 1, 'jam' UNION ALL SELECT 2, 'tea'")
    >>> len(read_sql("sqlite://", lines, basket="order_id", item="sku"))
    2
    """
    from fpcore.db.read import read_database

    roles = call_with(Roles.of, locals())
    encoded = read_database(db, source, roles, where=where, params=params, item_sep=item_sep, progress=progress)
    return Baskets(encoded)


def read_file(
    path: "Files",
    *,
    basket: Names = None,
    item: Names = None,
    by: Names = None,
    label: str | None = None,
    time: Names = None,
    time_format: Names = None,
    time_unit: TimeUnit | None = None,
    time_zone: str | None = None,
    customer: str | None = None,
    category: str | None = None,
    value: str | None = None,
    quantity: str | None = None,
    decimal: DecimalMark | None = None,
    where: str | None = None,
    params: Mapping[str, Any] | None = None,
    layout: FileLayout | None = None,
    item_sep: str | None = None,
    fill_down: bool = False,
    header: bool = True,
    sep: str | None = None,
    encoding: str | None = None,
    null_values: Names = None,
    float_ids: bool = False,
    skip_rows: int = 0,
    skip_columns: int = 0,
    sheet: Names = None,
    check_layout: bool = True,
    progress: bool = False,
) -> Baskets:
    """Read text (compressed or not), JSON Lines, Parquet or a workbook.

    `path` is a file, a folder, a glob, an open file, `"-"` for standard input, or a list of those. With `basket` and
    `item` the rows are order lines, and the other columns are named as for `read_sql`. Without them, a file of one
    basket a line or of one-hot flags is read as such, and any other table is refused with the options for it.

    `item` may be several columns, or one whose cells are lists or are split at `item_sep`. `header=False` names the
    columns `"1"`, `"2"` and so on. `fill_down` gives a blank basket, segment or time cell the value above it in the
    same order. `where` is a condition in DuckDB's SQL, with `:name` parameters from `params`. Fields of text files and
    workbooks are trimmed text, missing if empty or among `null_values`, and `float_ids` reads `11.0` as `11`.
    `check_layout=False` reads the file as the options say, however it looks.

    >>> from io import StringIO
    >>> len(read_file(StringIO("tea,jam,bun\\ntea,jam\\n")))
    2
    >>> len(read_file(StringIO("order,sku\\n1,tea\\n1,jam\\n"), basket="order", item="sku"))
    1
    """
    from fpcore.files.options import FileOptions
    from fpcore.files.read import read_files

    table = _table_options(locals(), get_args(FileLayout))
    file = call_with(FileOptions.of, locals())
    return Baskets(read_files(path, file, table, progress))


def from_frame(
    frame: Any,
    *,
    basket: Names = None,
    item: Names = None,
    by: Names = None,
    label: str | None = None,
    time: Names = None,
    time_format: Names = None,
    time_unit: TimeUnit | None = None,
    time_zone: str | None = None,
    customer: str | None = None,
    category: str | None = None,
    value: str | None = None,
    quantity: str | None = None,
    decimal: DecimalMark | None = None,
    where: str | None = None,
    params: Mapping[str, Any] | None = None,
    layout: FrameLayout | None = None,
    item_sep: str | None = None,
    fill_down: bool = False,
    check_layout: bool = True,
    progress: bool = False,
) -> Baskets:
    """Read a pandas, Polars, PyArrow or DuckDB frame, or any other Arrow stream.

    With `basket` and `item` its rows are order lines. With only `item`, each row is a basket: a list in one column, or
    an item in each of several. With neither, it is one-hot: a basket a row and an item a column. `layout="one_hot"`
    lets such columns hold quantities, and `layout="attributes"` makes each cell the item `column=value`. The other
    arguments are those of `read_file`.

    >>> import pyarrow as pa
    >>> len(from_frame(pa.table({"order": [1, 1, 2], "sku": ["tea", "jam", "tea"]}), basket="order", item="sku"))
    2
    >>> len(from_frame(pa.table({"tea": [1, 1, 0], "jam": [1, 0, 1]})))
    3
    """
    from fpcore.frames import read_frame

    table = _table_options(locals(), get_args(FrameLayout))
    return Baskets(read_frame(frame, table, progress))


def from_lists(baskets: Iterable[Iterable[Hashable]]) -> Baskets:
    """Read baskets such as `[["milk", "bread"], ["milk"]]`, once. A basket's key is its position, from 0.

    >>> len(from_lists([["milk", "bread"], ["milk"]]))
    2
    """
    from fpcore.encoding.lists import read_lists

    return Baskets(read_lists(baskets))


def _table_options(arguments: Mapping[str, Any], layouts: tuple[str, ...]) -> TableOptions:
    if arguments["layout"] is not None:
        check_choice("layout", arguments["layout"], layouts)
    item, item_columns = item_role(arguments["item"])
    roles = call_with(Roles.of, arguments, item=item)
    return call_with(TableOptions, arguments, roles=roles, item_columns=item_columns)
