"""Baskets from files: opens them, decides their layout, and hands them to the reader of that layout."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from fpcore.columnar.arrays import text_array
from fpcore.encoding.layouts.cells import decode_elements, holds_lists
from fpcore.encoding.layouts.checks import OVERRIDE, check_spoilt_values, warn_of_lookalikes
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.read import read_table
from fpcore.encoding.layouts.shape import HEADER_WITHIN, FirstRows, NumberedRow, check_header, choose_layout
from fpcore.encoding.layouts.table import SAMPLE_ROWS, JoinedTable, Table
from fpcore.errors import ArgumentError, InputError
from fpcore.files.basket_lines import BasketLines, basket_batches, encode_basket_lines, list_lines
from fpcore.files.failures import reading
from fpcore.files.fields import FieldDecoder
from fpcore.files.options import FileOptions
from fpcore.files.paths import Files, files_in, name_of
from fpcore.files.source import FileSource, open_source
from fpcore.files.text import delimited
from fpcore.files.text.head import SEPARATOR_NAMES, Head
from fpcore.files.text.rows import TextSyntax, first_rows
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.inputs import Inputs
from fpcore.runtime.progress import status


def read_files(given: Files, file: FileOptions, options: TableOptions, progress: bool) -> EncodedBaskets:
    files = files_in(given)
    name = _name_of_all(files)
    with ExitStack() as stack, status(f"Reading {name}", progress), reading(name, file.encoding):
        sources = [open_source(each, file.encoding, stack) for each in files]
        _check_alike(sources)
        format = sources[0].format
        file.refuse_unused(sources[0].name, format)
        read = {"text": _read_text, "workbook": _read_workbooks}.get(format, _read_typed)
        baskets = read(sources, name, file, options)
    if options.check_layout and format in ("text", "workbook"):
        check_spoilt_values(baskets)
    warn_of_lookalikes(baskets.catalog.items, name)
    origins = tuple(source.origin for source in sources if source.origin)
    catalog = replace(baskets.catalog, inputs=Inputs(files=origins))
    entries = list(given) if isinstance(given, list | tuple) else [given]
    if entries != files:  # A folder or a glob is the same source to `max_drop`, whichever files it holds tonight.
        catalog = replace(catalog, source=_name_of_all(entries))
    return replace(baskets, catalog=catalog)


def _name_of_all(files: Sequence[Any]) -> str:
    return name_of(files[0]) + ("" if len(files) == 1 else f" and {len(files) - 1:,} more")


def _check_alike(sources: Sequence[FileSource]) -> None:
    seen = set()
    for source in sources:
        if source.format != sources[0].format:
            raise InputError(
                f"The files must be of one format, but {sources[0].name} is a {sources[0].format} file and "
                f"{source.name} is a {source.format} file. Choose some with a glob, such as '*.csv'."
            )
        if source.origin is not None and source.origin in seen:
            raise ArgumentError(f"{source.name} is given twice, so its rows would count twice.")
        seen.add(source.origin)


def _read_tables(tables: Sequence[Table], name: str, options: TableOptions) -> EncodedBaskets:
    return read_table(tables[0] if len(tables) == 1 else JoinedTable(tables, name, options), options)


def _read_typed(sources: Sequence[FileSource], name: str, _: FileOptions, options: TableOptions) -> EncodedBaskets:
    """Read Parquet, ARFF or JSON Lines, whose modules are slow to import."""
    if options.layout == "baskets":
        raise ArgumentError(f"{name} has columns. If one holds a list of items in each row, name it with item=.")
    if sources[0].format == "Parquet":
        from fpcore.files.parquet import open_tables

        return _read_tables(open_tables(sources), name, options)
    if sources[0].format == "ARFF":
        from fpcore.files.arff import ArffTable

        relations = [ArffTable(source) for source in sources]
        first = relations[0]
        others = {name for place, name in enumerate(first.names) if place not in first.flag_places}
        if options.layout is None and not options.item_columns and others - set(options.named_columns):
            options = replace(options, layout="attributes")
        return _read_tables(relations, name, options)
    from fpcore.files.text.json_lines import JsonLinesTable, KeyTypes, TypesChanged

    types = KeyTypes()
    tables = [JsonLinesTable(source, options, types) for source in sources]
    while True:  # A key's type changes at most twice: from none to whole numbers, and from those to fractions.
        with suppress(TypesChanged):
            return _read_tables(tables, name, options)


def _read_text(sources: Sequence[FileSource], name: str, file: FileOptions, options: TableOptions) -> EncodedBaskets:
    heads = [Head.of(source, file) for source in sources]
    decoder = FieldDecoder(file)
    if options.may_be_baskets and any(_are_lists(head, options.check_layout) for head in heads):
        _refuse_where(options)
        if file.skip_columns:
            raise ArgumentError(f"skip_columns= needs columns, but {name} has a list on each line.")
        lists = (list_lines(head.source, head.skip_lines) for head in heads)
        baskets = encode_basket_lines(lists, name, lambda raw: decoder.normalize(decode_elements(raw)))
        return _described(baskets, "a list on each line")

    def as_basket_lines(head: Head) -> BasketLines:
        sep = head.separator if options.layout == "baskets" or not options.check_layout else head.table_separator
        syntax = TextSyntax(head.source, sep, head.skip_lines, file.bare_nulls, options.check_layout)
        return BasketLines(syntax, file.skip_columns, has_comments=sep == " " and head.has_spmf_comments)

    def sample(head: Head) -> FirstRows:
        lines = as_basket_lines(head)
        with closing(first_rows(lines.syntax)) as rows:
            some = lines.without_comments(islice(rows, len(head.lines) if options.may_be_baskets else HEADER_WITHIN))
            return _first_rows(some, head.source.name, file, is_spaced=lines.syntax.sep == " ")

    if _is_table(lambda: map(sample, heads), file, options):
        return _read_tables([delimited.open_table(head, file, options) for head in heads], name, options)
    files = [as_basket_lines(head) for head in heads]
    baskets = encode_basket_lines((lines.batches() for lines in files), name, decoder)
    sep = files[0].syntax.sep
    return _described(baskets, f"one basket a line, with {SEPARATOR_NAMES.get(sep, repr(sep))} between items")


def _read_workbooks(
    sources: Sequence[FileSource], name: str, file: FileOptions, options: TableOptions
) -> EncodedBaskets:
    from fpcore.files.workbooks import sheets  # Its XML and zip modules would slow the start of every other read.

    chosen = [sheet for source in sources for sheet in sheets.choose_sheets(source, file, options)]

    def samples() -> Iterable[FirstRows]:
        return (_first_rows(sheet.rows(file.skip_rows, SAMPLE_ROWS), sheet.source, file) for sheet in chosen)

    if _is_table(samples, file, options):
        return _read_tables([sheets.open_table(sheet, file, options) for sheet in chosen], name, options)
    files = (
        basket_batches(sheet.rows(file.skip_rows), file.skip_columns, sheet.source, options.check_layout)
        for sheet in chosen
    )
    return _described(encode_basket_lines(files, name, FieldDecoder(file)), "one basket a row")


def _first_rows(rows: Iterable[NumberedRow], source: str, file: FileOptions, is_spaced: bool = False) -> FirstRows:
    nulls = set(file.null_values)
    kept = [(number, fields[file.skip_columns :]) for number, fields in rows]
    kept = [
        (number, fields if nulls.isdisjoint(fields) else ["" if field in nulls else field for field in fields])
        for number, fields in kept
    ]
    filled = [(number, fields) for number, fields in kept if "".join(fields).strip()]
    return FirstRows(filled, source, file.skip_columns, is_spaced)


def _is_table(samples: Callable[[], Iterable[FirstRows]], file: FileOptions, options: TableOptions) -> bool:
    """Decide between a table and one basket a line. The first rows are read only if the options leave it open."""
    if not options.may_be_baskets:
        if options.check_layout and file.header and not options.named_columns:
            for first in samples():
                check_header(first)
        return True
    layouts = {"baskets"}
    if options.check_layout:
        layouts = {choose_layout(first, file.header, options.layout == "baskets") for first in samples()}
    if "one_hot" not in layouts:
        _refuse_where(options)
    return "one_hot" in layouts


def _refuse_where(options: TableOptions) -> None:
    if options.where is not None:
        raise ArgumentError("where= needs named columns, which a file of one basket a line does not have.")


def _are_lists(head: Head, check_layout: bool) -> bool:
    if head.given_sep is None and holds_lists(text_array(head.lines[:HEADER_WITHIN])):
        return True
    openings = sum(bool(re.match(r"""\W*[\[({]\s*["']""", line)) for line in head.lines[:HEADER_WITHIN])
    if check_layout and 2 * openings > len(head.lines[:HEADER_WITHIN]):
        raise InputError(
            f"The lines of {head.source.name} start like lists, but are not each one JSON array or Python list. "
            f"Put one list on each line, with nothing after it. {OVERRIDE}"
        )
    return False


def _described(baskets: EncodedBaskets, layout: str) -> EncodedBaskets:
    return replace(baskets, catalog=replace(baskets.catalog, layout=layout))
