"""Baskets from a file."""

import warnings
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.arguments import whole
from fpcore.arrays import as_arrow, is_text
from fpcore.baskets import Baskets
from fpcore.columns import Names, Roles, find_columns
from fpcore.errors import ArgumentError
from fpcore.files.basket_lines import read_basket_lines, text_rows
from fpcore.files.layout import check_keys
from fpcore.files.source import FileLike, FileSource, open_source
from fpcore.files.tables import HEADER_WITHIN, Header, read_rows, read_text_table, refuse_header
from fpcore.files.workbooks import sheet_rows
from fpcore.frames import read_batches
from fpcore.progress import status


def read_file(
    path: FileLike,
    *,
    basket: Names = None,
    item: str | None = None,
    by: Names = None,
    label: str | None = None,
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
    skip_rows, skip_columns = whole("skip_rows", skip_rows, least=0), whole("skip_columns", skip_columns, least=0)
    sep = "\t" if sep == r"\t" else sep
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n'):
        raise ArgumentError(f"sep= must be one ASCII character, such as ';', not {sep!r}.")
    if item is None and (basket or by or label):
        raise ArgumentError("basket=, by= and label= name a table's columns, so item= is needed too.")
    roles = None if item is None else Roles.of(basket, item, by, label)
    with open_source(path, encoding, skip_rows) as source, status(f"Reading {source.name}", progress):
        if sheet is not None and source.format != "workbook":
            raise ArgumentError(f"sheet= is for workbooks, and {source.name} is not one.")
        if source.format == "parquet":
            if skip_rows or skip_columns or roles is None:
                raise ArgumentError(
                    f"{source.name} is Parquet: name its columns with basket= and item=, and skip nothing."
                )
            baskets = _read_parquet(source, roles)
        elif roles is None:
            is_workbook = source.format == "workbook"
            rows = (
                sheet_rows(source, sheet, lambda rows: any(map(any, rows))) if is_workbook else text_rows(source, sep)
            )
            baskets = read_basket_lines(rows, source, skip_columns, check_layout)
        elif not roles.basket:
            raise ArgumentError("basket= is needed too: the column that says which lines belong together.")
        elif source.format == "workbook":
            baskets = _read_sheet(source, roles, sheet, skip_columns)
        else:
            baskets = read_text_table(source, roles, sep, skip_columns)
    if check_layout and roles and source.format != "parquet":
        keys = baskets._catalog.keys[roles.basket[0]]
        check_keys(keys.values.take(as_arrow(keys.places[baskets._ranked.sizes() == 0])), source.name)
    _warn_of_letter_case(baskets._catalog.items, source.name)
    return baskets


def _read_parquet(source: FileSource, roles: Roles) -> Baskets:
    from pyarrow import parquet

    schema = parquet.read_schema(source.path)
    columns = [schema.names[place] for place in find_columns(roles.names, schema.names, source.name).values()]
    # A dictionary is quick to read only if the file has kept to one, which shows in how little room a row takes.
    metadata = parquet.read_metadata(source.path)
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_row_groups else ()
    small = {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 3 * chunk.num_values}
    texts = [name for name in columns if name in small and is_text(schema.field(name).type)]
    with parquet.ParquetFile(source.path, metadata=metadata, read_dictionary=texts) as file:
        return read_batches(
            file.schema_arrow, file.iter_batches(1 << 20, columns=list(dict.fromkeys(columns))), roles, source.name
        )


def _read_sheet(source: FileSource, roles: Roles, sheet: str | None, skip_columns: int) -> Baskets:
    rows = sheet_rows(source, sheet, lambda rows: Header.find(rows, roles, skip_columns) is not None)
    first = list(islice(rows, HEADER_WITHIN))
    if header := Header.find((fields for _, fields in first), roles, skip_columns):
        return read_rows(chain(first[header.row + 1 :], rows), roles, header, source.name)
    refuse_header((fields for _, fields in first), roles, source.name)


def _warn_of_letter_case(items: pa.Array, source: str) -> None:
    if not is_text(items.type):
        return
    folded = pc.utf8_lower(items)
    spellings, uses = pc.value_counts(folded).flatten()
    if len(spellings) < len(items):
        alike = spellings.filter(pc.not_equal(uses, pc.min(uses)) if pc.min(uses).as_py() == 1 else uses.is_valid())
        examples = (" and ".join(map(repr, items.filter(pc.equal(folded, each)).to_pylist())) for each in alike[:3])
        warnings.warn(
            f"{source} has items that differ only in letter case ({len(alike):,} groups, "
            f"such as {'; '.join(examples)}). They are counted apart.",
            stacklevel=3,
        )
