"""Loads the small tables that go with a job, from files and queries: lists, sets and categories."""

import codecs
import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from fpcore.cli.messages import say
from fpcore.cli.options.source import default_database
from fpcore.cli.options.values import ValueList
from fpcore.cli.parameters import Parameters, as_subquery, is_sqlite
from fpcore.columnar.equality import find
from fpcore.errors import ArgumentError, InputError
from fpcore.files.options import DEFAULT_NULL_VALUES
from fpcore.files.output.write import SEPARATORS


@dataclass(frozen=True)
class Lookup:
    #: What to call it in a message.
    origin: str
    #: The columns' names, which a list of one value a line does not have.
    names: Sequence[str]
    columns: Sequence[list[Any]]
    #: Whether the names come from a text file's first line, which may as well be a row.
    has_heading_line: bool = False

    def pick(self, wanted: Sequence[str], known: pa.Array) -> Sequence[list[Any]]:
        """Return the columns that have these names, or else all the columns, if there are just as many.

        In that case a text file's first line counts as a row if it starts with one of the `known` values.
        """
        names = [name.casefold() for name in self.names]
        for name in wanted:
            if names.count(name.casefold()) > 1:
                raise InputError(f"More than one column of {self.origin} is called {name!r}. Rename one of them.")
        if all(name.casefold() in names for name in wanted):
            return [self.columns[names.index(name.casefold())] for name in wanted]
        if len(self.columns) != len(wanted):
            found = ", ".join(map(repr, self.names)) or "one value a line"
            raise InputError(
                f"The columns of {self.origin} must be, or include, {' and '.join(map(repr, wanted))}. It has {found}."
            )
        if self.has_heading_line and find([self.names[0]], known)[0] >= 0:
            return [[first, *rest] for first, rest in zip(self.names, self.columns, strict=True)]
        if self.has_heading_line:
            say(f"Took the first line of {self.origin} for its heading: {', '.join(map(repr, self.names))}.")
        return self.columns


class Lookups:
    """Loads all of a job's lookups when it is made, so that a fault in one is found before the long read."""

    def __init__(self, lists: Iterable[ValueList], database: str | None, parameters: Parameters) -> None:
        self.database, self.parameters = database or default_database(), parameters
        self.loaded = {each: list(self._load(each)) for each in lists}

    def rows(self, given: ValueList, columns: Sequence[str], known: pa.Array) -> list[Any]:
        """Return all that the options of one list name. A row of several columns is a tuple."""
        is_composite = len(columns) > 1
        rows: list[Any] = [_split_key(each, columns) if is_composite else each for each in given.values]
        for lookup in self.loaded[given]:
            picked = lookup.pick(columns, known)
            rows += zip(*picked, strict=True) if is_composite else picked[0]
        return rows

    def _load(self, given: ValueList) -> Iterator[Lookup]:
        if given.file is not None:
            yield _read_file(given.file)
        if given.query is not None:
            yield self._run(given.query)

    def _run(self, query: str) -> Lookup:
        from sqlalchemy import text

        from fpcore.db.base.connection import transaction
        from fpcore.db.connect import connect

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
        return Lookup("the query", names, columns or [[] for _ in names])


def _fields(line: str) -> list[str]:
    """Return the trimmed fields of one line of CSV."""
    try:
        return [field.strip() for field in next(csv.reader([line], skipinitialspace=True, strict=True))]
    except csv.Error as error:
        raise InputError(f"{line!r} does not parse: {error}. Check its quotes.") from error


def _split_key(line: str, columns: Sequence[str]) -> tuple[str, ...]:
    parts = _fields(line)
    if len(parts) != len(columns):
        raise ArgumentError(
            f"The key {line!r} needs a part for each of {', '.join(columns)}, with commas between them."
        )
    return tuple(parts)


def split_set(line: str) -> list[str]:
    """Return the items of a set that is written as a line of CSV."""
    return [item for item in _fields(line) if item]


def read_sets(name: str) -> list[list[Any]]:
    """Return the sets in a text file of one a line, or in a Parquet file's `items` column."""
    if Path(name).suffix.lower() == ".parquet":
        return _read_file(name).pick(["items"], known=pa.nulls(0))[0]
    sets = [split_set(line) for line in _read_lines(name)]
    if sets and {"items", "support_count"} <= set(sets[0]):
        raise InputError(f"{name} is a table of itemsets, not one set a line. Save the itemsets as .parquet instead.")
    return sets


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Could not read {name}: {error.strerror or error}.") from error
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"Could not read {name}, which must be Parquet or UTF-8 text: {error}") from error


def _read_lines(name: str) -> list[str]:
    with _reading(name), open(os.path.expanduser(name), encoding="utf-8-sig") as lines:
        return [line.strip() for line in lines if line.strip()]


def _read_file(name: str) -> Lookup:
    path = Path(os.path.expanduser(name))  # Path.expanduser would raise for a user who does not exist.
    ending = path.suffix.lower()
    with _reading(name):
        if ending == ".parquet":
            from pyarrow import parquet

            table = parquet.ParquetFile(path).read()
        elif ending in SEPARATORS:
            table = _read_as_text(path, SEPARATORS[ending])
        else:
            return Lookup(name, [], [_read_lines(name)])
    names = [name.strip() for name in table.column_names]
    return Lookup(name, names, [column.to_pylist() for column in table.columns], ending in SEPARATORS)


def _read_as_text(path: Path, usual_separator: str) -> pa.Table:
    """Read a CSV file with no guessing of types, which would make 7 of `007`. A blank cell is NULL."""
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    text = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip(b" \r\n")
    parsing = arrow_csv.ParseOptions(
        delimiter=_separator_in(text, usual_separator),
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
    )
    content = pa.py_buffer(text + b"\n")  # Arrow refuses a file of one line that has no line end.
    with arrow_csv.open_csv(content, parse_options=parsing) as reader:
        names = reader.schema.names
    as_text = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=DEFAULT_NULL_VALUES,
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    table = arrow_csv.read_csv(content, parse_options=parsing, convert_options=as_text)
    trimmed = [pc.utf8_trim_whitespace(column) for column in table.columns]
    return pa.table([pc.if_else(pc.equal(column, ""), None, column) for column in trimmed], names)


def _separator_in(text: bytes, usual: str) -> str:
    """Return the commonest separator on the first line. In many countries, Excel writes semicolons in a CSV file."""
    first_line = re.sub(rb'"[^"]*"', b"", re.split(rb"[\r\n]", text, maxsplit=1)[0])
    choices = (usual, ";", "\t") if usual == "," else (usual,)
    return max(choices, key=lambda separator: first_line.count(separator.encode()))
