"""What a field of a text file or a sheet means."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_text_type, is_text, null_unless, strings_from, text_array, text_scalar
from fpcore.columnar.equality import EXACT, FOLDS
from fpcore.files.options import FileOptions
from fpcore.model.columns import DecodedValues

#: This white space is put after a quoted `"NULL"`, so that it is still told from a bare one once the quotes are gone.
WAS_QUOTED = "\x1f"


class FieldDecoder:
    """Fields are trimmed text. One that is empty, or one of `null_values`, is NULL."""

    def __init__(self, options: FileOptions) -> None:
        self._null_values = text_array(["", *options.null_values])
        self._float_ids = options.float_ids

    def __call__(self, raw: pa.Array) -> DecodedValues:
        try:
            texts = as_text_type(raw)
        except pa.ArrowInvalid as error:
            raise UnicodeError from error
        values = pc.utf8_trim_whitespace(texts)
        was_trimmed = not values.equals(texts)
        missing = pc.is_in(values, self._null_values)
        if missing.true_count and was_trimmed:
            was_quoted = pc.and_(pc.match_substring(texts, WAS_QUOTED), pc.not_equal(values, text_scalar("")))
            missing = pc.and_not(missing, was_quoted)
        if missing.true_count:
            values = null_unless(pc.invert(missing), values)
        return self.normalize(DecodedValues(values, same=values if was_trimmed else None))

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        if not is_text(decoded.values.type):
            return decoded
        if self._float_ids:
            values = FOLDS["float_ids"](decoded.values)
            decoded = DecodedValues(values, same=values, folds=("float_ids",))
        return replace(unify_spellings(decoded), folds=("utf8_trim_whitespace", *decoded.folds))


def unify_spellings(decoded: DecodedValues) -> DecodedValues:
    """Make one value of texts that look the same."""
    same = EXACT.fold(decoded.values)
    return decoded if same is decoded.values else DecodedValues(decoded.values, same=same)


def as_one_value(text: bytes | bytearray) -> pa.Array:
    return strings_from(np.array([0, len(text)], np.int64), text)


def raw_fields(fields: Sequence[str]) -> pa.Array:
    """Return fields as Arrow's CSV parser would give them. They hold no NUL, so one call can join and split them."""
    joined = "\0".join(fields).encode(errors="surrogateescape")
    whole = as_one_value(joined).cast(pa.binary())
    return pc.split_pattern(whole, "\0").flatten() if fields else whole[:0]
