"""The options that say which baskets to read."""

import os
from datetime import date
from typing import get_args

import click

from fpcore.cli.options.declare import Options, argument, flag, option, value_list
from fpcore.cli.options.values import Value, ValueList, assignments, moment
from fpcore.model.notation import DecimalMark, TimeUnit


def default_database() -> str:
    """Return the database that the environment names, or empty text if it names none."""
    return os.environ.get("FPCORE_URL", "")


class Columns(Options, heading="Columns of the source"):
    basket: tuple[str, ...] | None = option(
        "--basket", multiple=True, metavar="COLUMN", help="The basket's key, such as the order's number. Repeatable."
    )
    item: tuple[str, ...] | None = option(
        "--item",
        multiple=True,
        metavar="COLUMN",
        help="The item. Repeat it if a file has several item columns.",
    )
    item_sep: str | None = option("--item-sep", metavar="TEXT", help="Split a cell that holds several items at this.")
    label: str | None = option("--label", metavar="COLUMN", help="The item's name, to show beside it.")
    by: tuple[str, ...] | None = option(
        "--by", multiple=True, metavar="COLUMN", help="Mine each value of this column on its own. Repeatable."
    )


class Details(Options, heading="Times, numbers and customers"):
    """The columns that only some jobs need."""

    time: tuple[str, ...] | None = option(
        "--time", multiple=True, metavar="COLUMN", help="The date or time of the sale. Repeat it for a date and a time."
    )
    time_format: tuple[str, ...] | None = option(
        "--time-format",
        multiple=True,
        metavar="FORMAT",
        help="How the times are written, such as %d/%m/%Y. Repeatable. Default: ISO 8601.",
    )
    time_unit: str | None = option(
        "--time-unit",
        type=click.Choice(get_args(TimeUnit)),
        metavar="UNIT",
        help="What times that are numbers count: s, ms, us or days since 1970, or excel.",
    )
    # It is read first, since an age such as 365d counts from midnight there.
    time_zone: str | None = option(
        "--time-zone", is_eager=True, metavar="ZONE", help="The shop's zone, such as Europe/Paris."
    )
    decimal: str | None = option(
        "--decimal",
        type=click.Choice(get_args(DecimalMark)),
        metavar="MARK",
        help="The decimal mark of numbers in text.",
    )
    customer: str | None = option("--customer", metavar="COLUMN", help="Who bought. A basket with none is a guest's.")


class ByCustomer(Options, heading=Details.heading):
    by_customer: bool | None = flag("--by-customer", "Join all of a customer's baskets into one. It needs --customer.")


class CategoryFlags(Options, heading="Categories"):
    category: str | None = option(
        "--category", metavar="COLUMN", help="The item's category: a column of the source, or of the file or query."
    )
    categories_file: str | None = option(
        "--categories-file", metavar="FILE", help="Take the categories from a file of items and their categories."
    )
    categories_query: str | None = option(
        "--categories-query", metavar="SQL", help="Take them from a query that gives items and their categories."
    )
    by_category: bool | None = flag("--by-category", "Mine the categories in place of the items.")

    @property
    def column(self) -> str:
        """The name under which a file or a query holds categories."""
        return self.category or "category"

    @property
    def has_origin(self) -> bool:
        return self.category is not None or self.lookup is not None

    @property
    def lookup(self) -> ValueList | None:
        return ValueList.of((), self.categories_file, self.categories_query)


class ParentFlags(Options, heading="Variants"):
    roll_up: ValueList | None = value_list("--roll-up", "ITEM,PARENT[,LABEL]", "Count this variant as its parent.")


class Period(Options, heading="What to leave out"):
    since: date | None = option(
        "--since", type=moment, metavar="TIME", help="Leave out the baskets before this date or time. It needs --time."
    )
    until: date | None = option(
        "--until", type=moment, metavar="TIME", help="Leave out the baskets from this date or time on."
    )


class Sql(Options, heading="Rows to read"):
    table: str | None = option("--table", metavar="NAME", help="The database's table or view to read.")
    query: str | None = option("--query", metavar="SQL", help="A query to read, in place of a table.")
    where: str | None = option(
        "--where", metavar="SQL", help="Read only the rows, of a database or a file, that meet this condition."
    )
    params: dict[str, Value] | None = option(
        "--param",
        multiple=True,
        callback=assignments,
        metavar="NAME=VALUE",
        help="The value of :NAME in the SQL. NAME:text=, NAME:number= or NAME:date= gives its type. Repeatable.",
    )

    @property
    def needs_database(self) -> bool:
        return self.table is not None or self.query is not None


class FileLayout(Options, heading="How a file is laid out"):
    layout: str | None = option(
        "--layout",
        type=click.Choice(["baskets", "one_hot", "attributes"]),
        metavar="LAYOUT",
        help="baskets (one a line), one_hot (a column for each item) or attributes (an item is column=value).",
    )
    header: bool | None = flag("--header/--no-header", "Without a header, the columns are named 1, 2 and so on.")
    fill_down: bool | None = flag("--fill-down", "Give a blank basket, segment or time cell the value above it.")
    null_values: tuple[str, ...] | None = option(
        "--null-value",
        multiple=True,
        metavar="TEXT",
        help=r"Text for a missing value. Repeatable. Default: NULL and \N.",
    )
    float_ids: bool | None = flag("--float-ids", "Read an id such as 11.0 as 11.")
    sep: str | None = option("--sep", metavar="CHAR", help="The character between a text file's fields.")
    encoding: str | None = option("--encoding", metavar="NAME", help="A text file's encoding. Default: UTF-8.")
    skip_rows: int | None = option("--skip-rows", type=int, metavar="N", help="Skip the file's first N lines.")
    skip_columns: int | None = option("--skip-columns", type=int, metavar="N", help="Skip the file's first N columns.")
    sheet: tuple[str, ...] | None = option(
        "--sheet", multiple=True, metavar="NAME", help="A workbook's sheet. Repeatable."
    )
    check_layout: bool | None = flag(
        "--check-layout/--no-check-layout", "Refuse a file that seems to be laid out otherwise. Default: check."
    )


class Exclusions(Options, heading="What to leave out"):
    exclude_items: ValueList | None = value_list("--exclude-item", "ITEM", "Leave out this item.")
    exclude_baskets: ValueList | None = value_list(
        "--exclude-basket", "KEY", "Leave out this basket. Put commas between the parts of a key of several columns."
    )
    max_basket_size: int | None = option(
        "--max-basket-size", type=int, metavar="N", help="Leave out the baskets of more than N items."
    )


class SourceFlags(Options, heading="Source"):
    #: One database, or any number of files, folders and globs.
    sources: tuple[str, ...] | None = argument(nargs=-1, metavar="[SOURCE]...")
    columns: Columns
    details: Details
    joining: ByCustomer
    categories: CategoryFlags
    parents: ParentFlags
    sql: Sql
    file_layout: FileLayout
    period: Period
    exclusions: Exclusions

    def value_columns(self) -> dict[str, str]:
        return {}


class Values(Options, heading="Takings"):
    value: str | None = option(
        "--value", metavar="COLUMN", help="Each line's amount, such as its revenue. It adds each row's takings."
    )
    quantity: str | None = option("--quantity", metavar="COLUMN", help="Multiply each line's value by this column.")


class SourceWithValues(SourceFlags):
    """The source of a command whose rows can have values."""

    values: Values

    def value_columns(self) -> dict[str, str]:
        return self.values.given()
