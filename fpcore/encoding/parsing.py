"""Says which text is missing and which is a number, alike for `where=`, `value=` and `time=`.

A parser takes what `filled_texts` gives, and returns NULL for text that it cannot read. Its caller words the refusal.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_mask, as_numpy, marks_of, null_unless, string_buffers, text_array

_MISSING = ("", "NaN", "nan", "NAN")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"


def filled_texts(texts: pa.Array) -> pa.Array:
    """The texts without the white space around them, and with NULL for each that is blank or NaN."""
    texts = pc.utf8_trim_whitespace(texts)
    missing = pc.is_in(texts, text_array(_MISSING))
    return null_unless(pc.invert(missing), texts) if missing.true_count else texts


def unread_marks(texts: pa.Array, parsed: pa.Array) -> NDArray[np.bool_]:
    """Marks the texts that a parser could not read."""
    return as_mask(texts.is_valid()) & as_mask(parsed.is_null())


def parse_numbers(texts: pa.Array) -> pa.Array:
    """Each number in a spelling that Arrow can cast. It stays text, so that no digit is lost."""
    if not pc.ascii_is_decimal(texts).false_count:
        return texts
    return pc.ascii_ltrim(null_unless(pc.match_substring_regex(texts, _NUMBER), texts), "+")


def exponent_marks(numbers: pa.Array) -> NDArray[np.bool_]:
    """Marks the parsed numbers that are written with an exponent. None may be NULL."""
    offsets, data = string_buffers(numbers)
    characters = data[offsets[0] : offsets[-1]]
    letters = np.flatnonzero((characters == ord("e")) | (characters == ord("E"))) + offsets[0]
    return marks_of(np.searchsorted(offsets, letters, "right") - 1, len(numbers))


def decimal_places(numbers: pa.Array) -> NDArray[np.int64]:
    """The decimal places that each parsed number is written with. None may be NULL."""
    points = _integers(pc.find_substring(numbers, "."))
    places = np.where(points < 0, 0, lengths_of(numbers) - points - 1)
    if len(scientific := np.flatnonzero(exponent_marks(numbers))):
        parts = pc.extract_regex(numbers.take(as_arrow(scientific)), r"(?:\.(?P<fraction>\d*))?[eE]\+?(?P<exponent>.*)")
        places[scientific] = np.maximum(lengths_of(parts.field("fraction")) - _integers(parts.field("exponent")), 0)
    return places


def lengths_of(texts: pa.Array) -> NDArray[np.int64]:
    return _integers(pc.binary_length(texts))


def _integers(values: pa.Array) -> NDArray[np.int64]:
    return as_numpy(values.cast(pa.int64()), np.int64)
