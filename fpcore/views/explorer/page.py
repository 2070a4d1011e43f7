"""Fills `page.html` with `style.css`, the scripts and a result's rows, which `data.js` unpacks.

The rows are a list of compressed blocks. The first is JSON that describes the result and holds each distinct text
once. The others are arrays of numbers, to which it refers by their place in the list.
"""

import base64
import hashlib
import html
import json
import zlib
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_doubles, as_mask, as_numpy, is_number, leaves, list_offsets
from fpcore.columnar.codes import ColumnCodes, row_codes
from fpcore.columnar.printable import FORMULA_START, HARMLESS_FORMULA, printable
from fpcore.columnar.text import as_text
from fpcore.model.mined import MinedTable
from fpcore.model.schema import ITEM_ROLES, Role
from fpcore.model.sharing import source_name
from fpcore.model.top import best_first
from fpcore.runtime import parallel
from fpcore.views.display import as_html
from fpcore.views.glossary import SURE_Q_VALUE, names_first, provenance, term_for

#: The scripts are joined in this order into one module, so each can use what the others declare.
SCRIPTS = ("data.js", "format.js", "search.js", "partners.js", "graph.js", "table.js", "main.js")
#: A viewer that runs no scripts, such as a mail program's preview, shows this many rows.
FALLBACK_ROWS = 25
#: Only the page of an empty result starts like this.
EMPTY_START = b'<!doctype html>\n<html lang="en" data-rows="0">'
#: A page with this many rows still opens at once on a phone, and is small enough to send by email.
MOST_ROWS = 250_000
#: Higher levels take several times as long, and save a few percent.
COMPRESSION_LEVEL = 2


def explorer_page(mined: MinedTable, title: str | None = None) -> str:
    style = _asset("style.css")
    script = "\n".join(map(_asset, SCRIPTS))
    title = title or f"{mined.schema.kind.row_noun.capitalize()} from {source_name(mined.run)}"
    blocks = (
        f'<script type="application/octet-stream" class="block">{base64.b64encode(block).decode()}</script>'
        for block in _pack(mined)
    )
    return Template(_asset("page.html")).substitute(
        rows=len(mined),
        title=html.escape(printable(title)),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        fallback=as_html(mined, FALLBACK_ROWS),
        blocks="\n".join(blocks),
    )


def page_has_rows(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(EMPTY_START)) != EMPTY_START


def _asset(name: str) -> str:
    return files("fpcore.views.explorer").joinpath(name).read_text("utf-8")


def _pack(mined: MinedTable) -> list[bytes]:
    shown, notice = _rows_to_show(mined)
    schema = shown.schema
    packer = _Packer(shown)
    description = {
        "rows": len(shown),
        "noun": schema.kind.row_noun,
        "overview": f"{len(mined):,} {schema.kind.row_noun} from {mined.run.baskets:,} baskets",
        "notice": notice,
        "facts": provenance(mined),
        "isDirected": schema.is_directed,
        "hasItemView": _has_item_view(shown),
        "mainMeasure": schema.ranked_by or schema.kind.main_measure,
        "counting": asdict(schema.kind.counting),
        "within": mined.run.arguments.get("within"),
        "downloadOrder": names_first(schema),
        "sureQValue": SURE_Q_VALUE,
        "formulaStart": FORMULA_START,
        "harmlessFormula": HARMLESS_FORMULA,
        "columns": packer.columns(),
        "items": packer.items,
        "segments": packer.segments(),
    }
    blocks = [json.dumps(description, ensure_ascii=False).encode(errors="replace"), *packer.blocks]
    threads = parallel.threads_for(len(shown))
    return parallel.run(lambda block: zlib.compress(block, COMPRESSION_LEVEL), blocks, threads)


def _rows_to_show(mined: MinedTable) -> tuple[MinedTable, str]:
    """Return the rows in the order in which to show them, and a sentence that says so if some are left out."""
    if len(mined) <= MOST_ROWS:
        return best_first(mined, len(mined)), ""
    shown, which = best_first(mined, MOST_ROWS), "first" if mined.schema.is_ranked else "best"
    if (rank := mined.schema.rank_column) and not mined.schema.ranked_by:
        # Every list is shortened, so that none goes missing.
        ranks = _whole_column(mined, rank)
        rows_up_to = np.cumsum(np.bincount(as_numpy(ranks.cast(pa.int64()), np.int64)))
        deepest = int(np.searchsorted(rows_up_to, MOST_ROWS, side="right")) - 1
        if deepest:
            shown = mined.with_rows(mined.rows.filter(pc.field(rank) <= deepest))
            which = f"first {deepest:,} of each list, which are"
    noun = mined.schema.kind.row_noun
    return shown, f"This page holds only the {which} {len(shown):,} of the {len(mined):,} {noun}."


def _has_item_view(mined: MinedTable) -> bool:
    """Tell whether rows link items to each other, as two sides or as one set."""
    types = [mined.rows.schema.field(side).type for side in mined.schema.sides]
    return len(types) > 1 or any(map(pa.types.is_list, types))


def _whole_column(mined: MinedTable, name: str) -> pa.Array:
    return mined.rows[name].combine_chunks()


def _number_values(values: pa.Array) -> tuple[Codes, NDArray[np.int64]]:
    """Number the distinct values, with NULL as one of them. Also return a place where each of them occurs."""
    codes = ColumnCodes("values").encode(values)
    count = int(codes.max(initial=-1)) + 1
    if values.null_count:
        codes, count = np.where(codes < 0, np.int32(count), codes), count + 1
    places = np.empty(count, np.int64)
    places[codes] = np.arange(len(codes))
    return codes, places


def _texts_at(values: pa.Array, places: NDArray[np.int64]) -> list[str | None]:
    return as_text(values.take(as_arrow(places))).to_pylist()


class _Packer:
    """Turns columns into blocks, and gathers the items that they name."""

    def __init__(self, mined: MinedTable) -> None:
        self._mined = mined
        self.blocks: list[bytes] = []
        #: Each item's value and label, by its number. Categories are numbered after the items.
        self.items: dict[str, Any] = {"values": [], "labels": []}

    def columns(self) -> list[dict[str, Any]]:
        schema = self._mined.schema
        packed_sides = self._sides(schema.names(*ITEM_ROLES))
        self.items["firstCategory"] = len(self.items["values"])
        packed_sides |= self._sides(schema.names(Role.CATEGORY))
        return [
            {
                "name": column.name,
                "role": column.role.value,
                "labelName": column.label,
                "isLowestFirst": schema.is_lowest_first(column.name),
                "term": asdict(term_for(self._mined, column.name)),
                **(packed_sides.get(column.name) or self._plain_column(column.name)),
            }
            for column in schema.columns
            if column.role is not Role.LABEL
        ]

    def segments(self) -> dict[str, Any] | None:
        """Number the combinations of the segment columns' values."""
        by = self._mined.schema.by
        return self._add_integers(row_codes(self._mined.rows.select(by))) if by else None

    def _sides(self, names: tuple[str, ...]) -> dict[str, dict[str, Any]]:
        """Pack columns that draw on the same items, so that an item has one number in all of them."""
        if not names:
            return {}
        columns = [_whole_column(self._mined, name) for name in names]
        parts = [leaves(column) for column in columns]
        values = pa.concat_arrays(parts)
        codes, places = _number_values(values)
        codes = codes + len(self.items["values"])
        self.items["values"] += _texts_at(values, places)
        self.items["labels"] += self._labels_at(names, places)
        packed = {}
        ends = np.cumsum([len(part) for part in parts])
        for name, column, own_codes in zip(names, columns, np.split(codes, ends[:-1]), strict=True):
            packed[name] = {"form": "items", "values": self._add_integers(own_codes), **self._list_bounds(column)}
        return packed

    def _list_bounds(self, column: pa.Array) -> dict[str, Any]:
        """Pack where each row's items start, and for sequences mark the items that start a step."""
        if not isinstance(column, pa.ListArray):
            return {}
        if not isinstance(steps := column.flatten(), pa.ListArray):
            return {"offsets": self._add_integers(list_offsets(column))}
        step_offsets = list_offsets(steps)
        return {
            "offsets": self._add_integers(step_offsets[list_offsets(column)]),
            "startsStep": self._add_integers(np.bincount(step_offsets)),
        }

    def _labels_at(self, names: tuple[str, ...], places: NDArray[np.int64]) -> list[str | None]:
        labels = [self._mined.schema[name].label for name in names]
        parts = [leaves(_whole_column(self._mined, label)) for label in labels if label]
        return _texts_at(pa.concat_arrays(parts), places) if parts else [None] * len(places)

    def _plain_column(self, name: str) -> dict[str, Any]:
        column = _whole_column(self._mined, name)
        if self._mined.schema[name].role in (Role.MEASURE, Role.RANK, Role.DETAIL) and is_number(column.type):
            return {"form": "numbers", "values": self._add_numbers(column)}
        codes, places = _number_values(column)
        return {"form": "texts", "values": self._add_integers(codes), "texts": _texts_at(column, places)}

    def _add_numbers(self, column: pa.Array) -> dict[str, Any]:
        """Store numbers exactly, with NaN for NULL."""
        numbers = as_doubles(column)
        if column.null_count:
            numbers = np.where(as_mask(column.is_valid()), numbers, np.nan)
        elif pa.types.is_integer(column.type) and ((numbers >= 0) & (numbers <= np.iinfo(np.uint32).max)).all():
            return self._add_integers(numbers.astype(np.uint32))
        return self._add_block(numbers)

    def _add_integers(self, integers: NDArray) -> dict[str, Any]:
        """Store integers that are not negative in the narrowest type that holds them."""
        return self._add_block(integers.astype(np.min_scalar_type(int(integers.max(initial=0)))))

    def _add_block(self, numbers: NDArray) -> dict[str, Any]:
        self.blocks.append(numbers.astype(numbers.dtype.newbyteorder("<"), copy=False).tobytes())
        # The description is block 0, so the count of blocks so far is this one's place.
        return {"block": len(self.blocks), "type": numbers.dtype.name}
