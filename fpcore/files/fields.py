"""What a text field means."""

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.arrays import text_scalar
from fpcore.columns import Decoded


def trimmed(raw: pa.Array) -> Decoded:
    """Fields are trimmed strings, and an empty one is NULL."""
    try:
        texts = raw.cast(pa.string() if raw.nbytes < 2**30 else pa.large_string())
    except pa.ArrowInvalid as error:
        raise UnicodeError from error
    values = pc.utf8_trim_whitespace(texts)
    changed = not values.equals(texts)
    present = pc.not_equal(values, text_scalar(""))
    if present.false_count:
        values = pc.if_else(present, values, pa.nulls(len(values), values.type))
    return Decoded(values, same=values if changed else None)
