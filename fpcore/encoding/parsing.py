"""Says which text is missing and which is a number, alike for `where=`, `value=` and `time=`.

A parser takes what `filled_texts` gives, and returns NULL for text that it cannot read. Its caller words the refusal.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_mask, as_numpy, null_unless, text_array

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
    return as_mask(pc.match_substring(pc.ascii_lower(numbers), "e"))


def decimal_places(numbers: pa.Array) -> NDArray[np.int64]:
    """The decimal places that each parsed number is written with. None may be NULL."""
    exponents = np.zeros(len(numbers), np.int64)
    if exponent_marks(numbers).any():
        exponents = _integers(pc.replace_substring_regex(numbers, r"^[^eE]*(?:[eE]\+?(-?)(\d+))?$", r"\10\2"))
        numbers = pc.replace_substring_regex(numbers, "[eE].*", "")
    points = _integers(pc.find_substring(numbers, "."))
    return np.maximum(np.where(points < 0, 0, lengths_of(numbers) - points - 1) - exponents, 0)


def lengths_of(texts: pa.Array) -> NDArray[np.int64]:
    return _integers(pc.binary_length(texts))


def _integers(values: pa.Array) -> NDArray[np.int64]:
    return as_numpy(values.cast(pa.int64()), np.int64)
