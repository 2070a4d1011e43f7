"""The options that say which baskets to read."""

from fpcore.cli.options.declare import Options, argument, flag, option
from fpcore.cli.options.values import Value, assignments


class Columns(Options, heading="Columns"):
    basket: tuple[str, ...] | None = option(
        "--basket", multiple=True, metavar="COLUMN", help="The basket's key. Repeat it for a key of several columns."
    )
    item: str | None = option(
        "--item", metavar="COLUMN", help="The item. Without it, each line of a file is one basket."
    )
    label: str | None = option("--label", metavar="COLUMN", help="The item's name, to show beside it.")
    by: tuple[str, ...] | None = option(
        "--by", multiple=True, metavar="COLUMN", help="Mine each value of this column on its own. Repeatable."
    )


class Sql(Options, heading="Rows to read"):
    table: str | None = option("--table", metavar="NAME", help="The database's table or view to read.")
    query: str | None = option("--query", metavar="SQL", help="A query to read, in place of a table.")
    where: str | None = option("--where", metavar="SQL", help="Read only the rows that meet this condition.")
    params: dict[str, Value] | None = option(
        "--param",
        multiple=True,
        callback=assignments,
        metavar="NAME=VALUE",
        help="The value of :NAME in the SQL. NAME:text=, NAME:number= or NAME:date= gives its type. Repeatable.",
    )


class FileLayout(Options, heading="How a file is laid out"):
    sep: str | None = option("--sep", metavar="CHAR", help="The character between a text file's fields.")
    encoding: str | None = option("--encoding", metavar="NAME", help="A text file's encoding. Default: UTF-8.")
    skip_rows: int | None = option("--skip-rows", type=int, metavar="N", help="Skip the file's first N lines.")
    skip_columns: int | None = option("--skip-columns", type=int, metavar="N", help="Skip the file's first N columns.")
    sheet: str | None = option("--sheet", metavar="NAME", help="The workbook's sheet to read.")
    check_layout: bool | None = flag(
        "--check-layout/--no-check-layout", "Refuse a basket file that seems to have another layout. Default: check."
    )


class Exclusions(Options, heading="What to leave out"):
    exclude_items: tuple[str, ...] | None = option(
        "--exclude-item", multiple=True, metavar="ITEM", help="Leave out this item. Repeatable."
    )
    exclude_baskets: tuple[str, ...] | None = option(
        "--exclude-basket",
        multiple=True,
        metavar="KEY",
        help="Leave out this basket. Put commas between the parts of a key of several columns. Repeatable.",
    )
    max_basket_size: int | None = option(
        "--max-basket-size", type=int, metavar="N", help="Leave out the baskets of more than N items."
    )


class Source(Options, heading="Source"):
    #: A path or a URL.
    source: str | None = argument(required=False)
    columns: Columns
    sql: Sql
    layout: FileLayout
    exclusions: Exclusions
