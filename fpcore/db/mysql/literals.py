"""Rows as the text of INSERT statements, built a column at a time. That bulk load needs no privilege or setting."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import is_number, is_text, string_buffers, strings_from, text_scalar
from fpcore.columnar.text import join
from fpcore.db.base.values import is_binary, null_where_null

#: Text of only these characters means the same between quotes in any character set and any `sql_mode`.
_PLAIN_TEXT = r"^[ !#$&()*+,\-./0-9;<=>?@A-Z\[\]^_a-z{|}~]+$"


def literals(values: pa.Array) -> pa.Array:
    """Each value as a literal, in ASCII."""
    type = values.type
    if is_binary(type):
        sql = join("x'", _hexadecimal(values), "'")
    elif is_text(type):
        is_plain = pc.all(pc.match_substring_regex(values, _PLAIN_TEXT)).as_py()
        sql = join("'", values.cast(pa.string()), "'") if is_plain else join("_utf8mb4 x'", _hexadecimal(values), "'")
    elif is_number(type):
        # A float's shortest digits would be read as a double, which might then round to another float.
        sql = (values.cast(pa.float64()) if pa.types.is_floating(type) else values).cast(pa.string())
    else:
        sql = join("'", values.cast(pa.string()), "'")
    return pc.coalesce(sql, text_scalar("NULL")) if sql.null_count else sql


def _hexadecimal(values: pa.Array) -> pa.Array:
    offsets, data = string_buffers(values)
    digits = data[offsets[0] : offsets[-1]].tobytes().hex().encode()
    texts = strings_from(2 * (offsets - offsets[0]).astype(np.int64), digits).cast(pa.string())
    return null_where_null(texts, values)


def row_lists(columns: Sequence[pa.Array], most_bytes: int) -> Iterator[str]:
    """The rows of these literals as `(1,2),(3,4)`, in pieces of at most `most_bytes` unless one row is longer."""
    rows = join("(", pc.binary_join_element_wise(*columns, text_scalar(",")), "),")
    offsets, data = string_buffers(rows)
    first = 0
    while first < len(rows):
        end = max(int(np.searchsorted(offsets, int(offsets[first]) + most_bytes, "right")) - 1, first + 1)
        yield data[offsets[first] : offsets[end] - len(",")].tobytes().decode("ascii")
        first = end
