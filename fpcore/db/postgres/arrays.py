"""Packs a Postgres array column. The server joins each array into text, which is cheaper than a row an element."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, starts_of, storage
from fpcore.db.base._unpack import parse_hex
from fpcore.db.postgres.packing import NULL_TEXT, TEXT_TYPES, EscapedTextPacking, PostgresPacking, TextPacking
from fpcore.db.postgres.types import INTEGER_DTYPES
from fpcore.model.columns import DecodedValues

#: This stands between the elements while they are escaped. No stored value can foresee it.
_BETWEEN_ELEMENTS = secrets.token_hex(16)


class ArrayPacking(PostgresPacking):
    """Elements of any type travel as text, beside each array's size. Only the distinct ones get their type back."""

    n_aggregates = 3

    def __init__(self, element: PostgresPacking) -> None:
        """`element` is the packing that a column of single elements would have."""
        super().__init__(element.column)
        self._element = element
        self._spellings = element if isinstance(element, TextPacking) else TextPacking(element.column)

    @property
    def depends_on_styles(self) -> bool:
        return self.column.type.base not in INTEGER_DTYPES and self._spellings.depends_on_styles

    def aggregates(self, column: str) -> list[str]:
        if isinstance(self._spellings, EscapedTextPacking):
            escaped = self._spellings.escaped(f"array_to_string({column}, '<{_BETWEEN_ELEMENTS}>', '{NULL_TEXT}')")
            elements = f"replace({escaped}, '<{_BETWEEN_ELEMENTS}>', chr(1))"
        else:
            elements = f"array_to_string({column}, chr(1), '{NULL_TEXT}')"
        return [
            f"string_agg({elements}, chr(1)) FILTER (WHERE cardinality({column}) > 0)",
            f"string_agg(to_hex(coalesce(cardinality({column}), 0)), ',')",
            "count(*)",
        ]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        elements, listed_sizes, n_rows = packed
        sizes, _ = parse_hex((listed_sizes or "").encode(), n_rows)
        starts = starts_of(sizes.view(np.int64))
        return pa.LargeListArray.from_arrays(as_arrow(starts), self._spellings.unpack([elements, int(starts[-1])]))

    def decode(self, raw: pa.Array) -> DecodedValues:
        base = self.column.type.base
        if base in TEXT_TYPES and base != "bpchar":  # In an array, char(n) keeps the padding that a cast takes off.
            return self._element.decode(raw)
        texts = self._spellings.texts(raw)
        if base in INTEGER_DTYPES:
            return DecodedValues(texts.cast(pa.from_numpy_dtype(INTEGER_DTYPES[base])))
        # The server reads the distinct texts back, and sends them as it would a column of that type.
        aggregates = ", ".join(self._element.aggregates("value"))
        packed = self.column.select_from_texts(f"{aggregates} FROM (SELECT value FROM typed ORDER BY n) given", texts)
        decoded = self._element.decode(self._element.unpack(packed))
        return replace(decoded, same=storage(decoded.values)) if decoded.same is None else decoded
