"""Loads the small tables that go with a job, from files and queries: lists, sets and categories."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click
import pyarrow as pa

from fpcore.cli.messages import say
from fpcore.cli.options.source import default_database
from fpcore.cli.options.values import ValueList
from fpcore.cli.parameters import Parameters, as_subquery, is_sqlite
from fpcore.columnar.equality import find
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import find_column
from fpcore.model.inputs import Inputs, InputTable

if TYPE_CHECKING:  # The readers of files would slow the start of a job that has no list.
    from fpcore.files.lists import Lookup
    from fpcore.files.source import FileSource


class Lookups:
    """A job's lists. The constructor opens the files and runs the queries, so that they fail before the long read."""

    def __init__(
        self, lists: Sequence[ValueList], database: str | None, parameters: Parameters, encoding: str | None = None
    ) -> None:
        self.database, self.parameters = database or default_database(), parameters
        #: The tables that the queries name.
        self.inputs = Inputs()
        self._files = {each.file: _open(each.file, encoding) for each in lists if each.file is not None}
        self._answers = {each.query: self._run(each.query) for each in lists if each.query is not None}

    def rows(self, given: ValueList, columns: Sequence[str], known: pa.Array, optional: str | None = None) -> list[Any]:
        """Return all that the options of one list name. A row of several columns is a tuple.

        Some of those tuples may end with a value of the `optional` column.
        """
        is_composite = len(columns) > 1
        rows: list[Any] = [_split_key(each, columns, optional) if is_composite else each for each in given.values]
        for lookup in self._load(given, [*columns, optional] if optional else columns):
            picked = _pick(lookup, _with_optional(lookup, columns, optional) if optional else columns, known)
            rows += zip(*picked, strict=True) if is_composite else picked[0]
        return rows

    def _load(self, given: ValueList, columns: Sequence[str]) -> Iterator["Lookup"]:
        from fpcore.files.lists import read_list

        if given.file is not None:
            yield read_list(self._files[given.file], columns)
        if given.query is not None:
            yield self._answers[given.query]

    def _run(self, query: str) -> "Lookup":
        from sqlalchemy import text

        from fpcore.db.base.connection import transaction
        from fpcore.db.base.sql import tables_in_sql
        from fpcore.db.connect import connect, database_name
        from fpcore.files.lists import Lookup

        if not self.database:
            raise ArgumentError("The source is not a database, so put the query's database in $FPCORE_URL.")
        with connect(self.database, InputError, "run the query") as link, transaction(link):
            params = self.parameters.used_in(query).values(need_types=is_sqlite(self.database))
            try:
                # As a subquery, the SQL cannot be a statement that changes anything.
                rows = link.connection.execute(text(f"SELECT * FROM {as_subquery(query)} AS lookup"), params)
            except OverflowError as error:
                raise ArgumentError(f"The driver cannot send a value in --param: {error}") from error
            names = list(rows.keys())
            columns = [list(column) for column in zip(*rows, strict=True)]
            database = database_name(link.connection)
        self.inputs |= Inputs(tables=tuple(InputTable(database, *table, names[0]) for table in tables_in_sql(query)))
        return Lookup("the query", names, columns or [[] for _ in names])


def _with_optional(lookup: "Lookup", columns: Sequence[str], optional: str) -> Sequence[str]:
    """Add the optional column if the lookup has one of that name, or has just one column to spare."""
    if find_column(optional, lookup.names) is not None:
        return [*columns, optional]
    if len(lookup.names) != len(columns) + 1:
        return columns
    places = {find_column(name, lookup.names) for name in columns}
    return [*columns, next(name for place, name in enumerate(lookup.names) if place not in places)]


def _pick(lookup: "Lookup", wanted: Sequence[str], known: pa.Array) -> Sequence[list[Any]]:
    """Return the columns that have these names, or else all the columns, if there are just as many.

    In that case a file's first line counts as a row if it starts with one of the `known` values.
    """
    origin, names, columns = lookup.origin, lookup.names, lookup.columns
    places = [place for name in wanted if (place := find_column(name, names)) is not None]
    if len(places) == len(wanted):
        return [columns[place] for place in places]
    found = ", ".join(map(repr, names)) or "one value a line"
    if len(columns) != len(wanted):
        raise InputError(
            f"The columns of {origin} must be, or include, {' and '.join(map(repr, wanted))}. It has {found}."
        )
    if lookup.has_heading_line and find([names[0]], known)[0] >= 0:
        return [[first, *rest] for first, rest in zip(names, columns, strict=True)]
    if lookup.has_heading_line:
        say(f"Took the first line of {origin} for its heading: {found}.")
    return columns


def _open(path: str, encoding: str | None = None) -> "FileSource":
    """Open a list's file. Any temporary copy of it lasts until the command ends."""
    from fpcore.files.lists import open_list

    return open_list(path, encoding, click.get_current_context().with_resource(ExitStack()))


def _fields(line: str) -> list[str]:
    """Return the trimmed fields of one line of CSV."""
    try:
        return [field.strip() for field in next(csv.reader([line], skipinitialspace=True, strict=True))]
    except csv.Error as error:
        raise InputError(f"{line!r} does not parse: {error}. Check its quotes.") from error


def _split_key(line: str, columns: Sequence[str], optional: str | None) -> tuple[str, ...]:
    parts = _fields(line)
    if len(parts) != len(columns) and not (optional and len(parts) == len(columns) + 1):
        raise ArgumentError(
            f"{line!r} needs a part for each of {', '.join(columns)}, with commas between them. Put a part that has "
            "a comma in double quotes."
        )
    return tuple(parts)


def split_set(line: str) -> list[str]:
    """Return the items of a set that is written as a line of CSV."""
    return [item for item in _fields(line) if item]


def read_sets(name: str) -> list[list[Any]]:
    """Return the sets in a text file of one a line, or in a Parquet file's `items` column."""
    from fpcore.files.lists import filled_lines, read_list

    source = _open(name)
    if source.format == "Parquet":
        return _pick(read_list(source, ["items"]), ["items"], known=pa.nulls(0))[0]
    if source.format != "text":
        raise InputError(f"{name} is a {source.format} file. Write one set a line, or save itemsets as .parquet.")
    sets = [split_set(line) for line in filled_lines(source)]
    if sets and {"items", "support_count"} <= set(sets[0]):
        raise InputError(f"{name} is a table of itemsets, not one set a line. Save the itemsets as .parquet instead.")
    return sets
