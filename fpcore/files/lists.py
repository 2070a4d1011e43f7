"""Reads the small files that go with a job, such as a list of items or their categories, as a source is read."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from fpcore.encoding.layouts.options import ITEMS, TableOptions
from fpcore.encoding.layouts.table import Table
from fpcore.errors import InputError
from fpcore.files.header import FieldTable
from fpcore.files.options import FileOptions
from fpcore.files.source import FileSource, open_source
from fpcore.files.text import delimited
from fpcore.files.text.blocks import blocks_of, lines_of
from fpcore.files.text.head import Head
from fpcore.files.text.json_lines import JsonLinesTable, KeyTypes, TypesChanged
from fpcore.model.columns import Roles, find_columns


class Lookup(NamedTuple):
    """The columns of a list, from a file or a query."""

    #: What messages call the list.
    origin: str
    #: The columns' names, which a list of one value a line does not have.
    names: Sequence[str]
    columns: Sequence[list[Any]]
    #: Whether the names come from a first line that may as well be a row.
    has_heading_line: bool = False


def open_list(path: str, source_encoding: str | None, stack: ExitStack) -> FileSource:
    """Open a file that is in UTF-8, or else in the encoding of the job's source."""
    source = open_source(path, "utf-8", stack)
    if source.format in ("text", "JSON Lines"):
        with source.reading(), source.open() as stream:
            try:
                stream.read().decode()
            except UnicodeError as error:
                if source_encoding is None:
                    raise InputError(f"{source.name} is not UTF-8 text. Save it as UTF-8.") from error
                return replace(source, encoding=source_encoding)
    return source


def filled_lines(source: FileSource) -> list[str]:
    with source.reading():
        lines = [line for block in blocks_of(source, 0) for line in lines_of(block).to_pylist()]
    return [line.strip() for line in lines if line.strip()]


def read_list(source: FileSource, wanted: Sequence[str]) -> Lookup:
    """Return the wanted columns if the file has them, and otherwise all of its columns."""
    if source.format == "text" and not (source.has_suffix(".csv") or source.has_suffix(".tsv")):
        return Lookup(source.name, [], [filled_lines(source)])
    types = KeyTypes()
    try:
        with source.reading():
            while True:
                with suppress(TypesChanged):
                    return _read_columns(source, wanted, types)
    except InputError as error:
        raise InputError(f"{error} Options apply only to the source, so change this list's file instead.") from error


def _read_columns(source: FileSource, wanted: Sequence[str], types: KeyTypes) -> Lookup:
    file = FileOptions(sep="\t" if source.has_suffix(".tsv") else None)
    item, *others = dict.fromkeys(wanted)
    try:
        table = _open_table(source, file, TableOptions(Roles(tuple(others), item), (item,)), types)
        places = find_columns(wanted, table.names, table.source)
    except InputError:
        return _read_every_column(source, file, types)
    return Lookup(source.name, list(places), _values(table, list(places.values())))


def _read_every_column(source: FileSource, file: FileOptions, types: KeyTypes) -> Lookup:
    options = TableOptions(Roles((), ITEMS))
    if source.format == "text":
        file = replace(file, sep=Head.of(source, file).list_separator)
    table = _open_table(source, file, options, types)
    places = table.places
    names = [table.names[place] for place in places]
    if not isinstance(table, FieldTable):
        return Lookup(source.name, names, _values(table, places))
    # The first line may be no header, so a row that resembles it must not be skipped as a repeated one.
    table = _open_table(source, replace(file, header=False, skip_rows=table.header.lines_above - 1), options, types)
    return Lookup(source.name, names, [column[1:] for column in _values(table, places)], has_heading_line=True)


def _open_table(source: FileSource, file: FileOptions, options: TableOptions, types: KeyTypes) -> Table:
    if source.format == "text":
        return delimited.open_table(Head.of(source, file), file, options)
    if source.format == "JSON Lines":
        return JsonLinesTable(source, options, types)
    if source.format == "Parquet":
        from fpcore.files.parquet import open_tables

        return open_tables([source])[0]
    if source.format == "ARFF":
        from fpcore.files.arff import ArffTable

        return ArffTable(source)
    from fpcore.files.workbooks import sheets

    return sheets.open_table(sheets.choose_sheets(source, file, options)[0], file, options)


def _values(table: Table, places: Sequence[int]) -> list[list[Any]]:
    columns: list[list[Any]] = [[] for _ in places]
    with closing(table.batches(places)) as batches:
        for batch in batches:
            for column, place in zip(columns, places, strict=True):
                column.extend(table.values(batch, place).to_pylist())
    return columns
