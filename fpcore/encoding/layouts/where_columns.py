"""Parses the columns that `where=` reads as numbers or times. Each distinct cell of a batch is parsed once."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_doubles, as_flags, as_mask, is_text, null_unless, text_scalar
from fpcore.columnar.text import plain_text
from fpcore.encoding.parsing import (
    Numbers,
    decimal_places,
    exponent_marks,
    filled_texts,
    lengths_of,
    parse_numbers,
    unread_marks,
)
from fpcore.encoding.times import as_timestamps, parse_times
from fpcore.model.notation import DecimalMark, Notation

#: The most digits that a DuckDB decimal has, and the fewest with which its products may grow to that many.
_MOST_DIGITS, _FEWEST_DIGITS = 38, 19
#: A number with more decimal places than this is taken for a printed float, if a float can hold its digits. A
#: decimal with so many places would overflow in a product.
_MOST_PLACES = 12
#: A float prints as at most 17 digits and a point.
_FLOAT_LENGTH = 18


class Form(StrEnum):
    """A form in which a condition reads a column."""

    NUMBER = "number"
    #: The number as a double, for the cells that are printed floats.
    FLOAT = "float"
    #: The time that a clock shows in the column's own zone.
    LOCAL_TIME = "local time"
    #: The time in UTC, or as it is if it has no zone.
    INSTANT = "instant"


class View(NamedTuple):
    """A column in one form. DuckDB gets it as a column of its own, beside the cells as they are."""

    column: str
    form: Form

    @property
    def name(self) -> str:
        return f"{self.column} (as {self.form})"

    @property
    def unread_name(self) -> str:
        """The name of the column that marks the cells which cannot be read in this form."""
        return f"{self.column} (no {self.form})"


@dataclass(frozen=True)
class Parsed:
    """Some cells as numbers or times."""

    values: pa.Array
    #: Marks the cells that are neither missing nor readable. None if there is none.
    unread: pa.Array | None = None
    #: The numbers as doubles, where some are printed floats. Those are NULL in `values`.
    floats: pa.Array | None = None
    currencies: frozenset[str] = frozenset()

    def take(self, indices: pa.Array | None) -> "Parsed":
        if indices is None:
            return self
        unread, floats = (None if part is None else part.take(indices) for part in (self.unread, self.floats))
        return Parsed(self.values.take(indices), unread, floats, self.currencies)


def read_numbers(cells: pa.Array, decimal: DecimalMark | None) -> Parsed:
    """Text or floats as exact decimals."""
    texts = filled_texts(plain_text(cells))
    numbers, currencies = parse_numbers(texts, decimal) if is_text(cells.type) else Numbers(texts)
    present, numbers = as_mask(numbers.is_valid()), numbers.fill_null(text_scalar("0"))
    doubles, places = as_doubles(numbers), decimal_places(numbers)
    sizes = np.abs(doubles)
    is_float = (places > _MOST_PLACES) | (sizes >= 10.0 ** (_MOST_DIGITS - _MOST_PLACES))
    if is_float.any():
        # A float prints with no zero at its end. An export that pads its decimals with zeros means them exactly.
        is_short = lengths_of(pc.ascii_ltrim(numbers, "-0.")) <= _FLOAT_LENGTH
        is_printed = exponent_marks(numbers) | (is_short & ~as_mask(pc.ends_with(numbers, "0")))
        is_float &= is_printed
    is_exact = present & ~is_float & (places < _MOST_DIGITS)
    scale = int(places[is_exact].max(initial=0))
    is_exact &= sizes < 10.0 ** (_MOST_DIGITS - scale)
    whole_digits = len(str(int(sizes[is_exact].max(initial=0)))) + 1
    type = pa.decimal128(min(max(whole_digits + scale, _FEWEST_DIGITS), _MOST_DIGITS), scale)
    return Parsed(
        null_unless(as_flags(is_exact), numbers).cast(type),
        _any_flags(as_mask(texts.is_valid()) & ~is_exact & ~is_float),
        as_arrow(doubles, present=present) if is_float.any() else None,
        currencies,
    )


def read_times(name: str, cells: pa.Array, notation: Notation) -> Parsed:
    """Text, or numbers that stand for times, or timestamps, as timestamps in microseconds."""
    if pa.types.is_timestamp(cells.type):
        return Parsed(as_timestamps(name, cells, notation))
    texts = filled_texts(plain_text(cells))
    timestamps = parse_times(name, texts, notation)
    return Parsed(timestamps, _any_flags(unread_marks(texts, timestamps)))


def _any_flags(marks: NDArray[np.bool_]) -> pa.Array | None:
    return as_flags(marks) if marks.any() else None
