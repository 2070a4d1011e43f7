"""Baskets from a file."""

import warnings
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, is_text
from fpcore.errors import ArgumentError
from fpcore.files.basket_lines import read_basket_rows, read_basket_text
from fpcore.files.layout import check_keys
from fpcore.files.source import FileLike, FileSource, open_source
from fpcore.files.tables import HEADER_WITHIN, Header, read_columns, read_text_table, refuse_header
from fpcore.files.workbooks import as_texts, sheet_cells, text_column
from fpcore.model.columns import Names, Roles
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime.arguments import check_int
from fpcore.runtime.progress import status


def read_path(
    path: FileLike,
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
) -> EncodedBaskets:
    """Read a table of order lines, or one basket a line."""
    skip_rows, skip_columns = (
        check_int("skip_rows", skip_rows, least=0),
        check_int("skip_columns", skip_columns, least=0),
    )
    sep = "\t" if sep == r"\t" else sep
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii() and sep not in '"\r\n'):
        raise ArgumentError(f"sep= must be one ASCII character, such as ';', not {sep!r}.")
    if item is None and (basket or by or label or time or category):
        raise ArgumentError("basket=, by= and label= name a table's columns, so item= is needed too.")
    roles = (
        None
        if item is None
        else Roles.of(basket, item, by, label, time=time, time_format=time_format, category=category)
    )
    with open_source(path, encoding, skip_rows) as source, status(f"Reading {source.name}", progress):
        if sheet is not None and source.format != "workbook":
            raise ArgumentError(f"sheet= is for workbooks, and {source.name} is not one.")
        if source.format == "parquet":
            if skip_rows or skip_columns or roles is None:
                raise ArgumentError(
                    f"{source.name} is Parquet: name its columns with basket= and item=, and skip nothing."
                )
            from fpcore.files.parquet import read_parquet  # slow to import

            baskets = read_parquet(source, roles)
        elif roles is None and source.format == "workbook":
            cells = sheet_cells(source, sheet, lambda rows: any(map(any, rows)))
            baskets = read_basket_rows(enumerate(as_texts(cells), skip_rows + 1), source, skip_columns, check_layout)
        elif roles is None:
            baskets = read_basket_text(source, sep, skip_columns, check_layout)
        elif not roles.basket:
            raise ArgumentError("basket= is needed too: the column that says which lines belong together.")
        elif source.format == "workbook":
            baskets = _read_sheet(source, roles, sheet, skip_columns)
        else:
            baskets = read_text_table(source, roles, sep, skip_columns)
    if check_layout and roles and source.format != "parquet":
        keys = baskets.catalog.keys[roles.basket[0]]
        check_keys(keys.values.take(as_arrow(keys.places[baskets.ranked.sizes() == 0])), source.name)
    _warn_of_letter_case(baskets.catalog.items, source.name)
    origins = (source.origin,) if source.origin else ()
    return replace(baskets, catalog=replace(baskets.catalog, source_files=origins))


def _read_sheet(source: FileSource, roles: Roles, sheet: str | None, skip_columns: int) -> EncodedBaskets:
    cells = sheet_cells(source, sheet, lambda rows: Header.find(rows, roles, skip_columns) is not None)
    if header := Header.find(as_texts(cells), roles, skip_columns):
        del cells[: header.row + 1]
        columns = {name: text_column(cells, place) for name, place in header.places.items()}
        return read_columns([columns], roles, header, source.name)
    refuse_header(as_texts(cells[:HEADER_WITHIN]), roles, source.name)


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
            stacklevel=4,
        )
