"""What a text field means."""

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_text_type, text_scalar
from fpcore.model.columns import DecodedValues


def trimmed(raw: pa.Array) -> DecodedValues:
    """Fields are trimmed strings, and an empty one is NULL."""
    try:
        texts = as_text_type(raw)
    except pa.ArrowInvalid as error:
        raise UnicodeError from error
    values = pc.utf8_trim_whitespace(texts)
    changed = not values.equals(texts)
    present = pc.not_equal(values, text_scalar(""))
    if present.false_count:
        values = pc.if_else(present, values, pa.nulls(len(values), values.type))
    if pc.string_is_ascii(values).false_count:  # an accent can be part of its letter or follow it
        return DecodedValues(values, same=pc.utf8_normalize(values, "NFC"))
    return DecodedValues(values, same=values if changed else None)
