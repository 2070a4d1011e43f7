"""MySQL's column types: which one suits an Arrow type, and which values each would change.

Even in strict mode the server rounds numbers and times, reads `007` as 7 and drops trailing spaces. So values are
checked here, before they are sent.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import (
    is_number,
    is_text,
    null_unless,
    string_buffers,
    strings_from,
    text_array,
    text_scalar,
)
from fpcore.columnar.conversion import convert
from fpcore.columnar.text import join
from fpcore.db.base.values import decimal_type, is_binary, null_where_null, sql_texts

_DECLARATION = re.compile(r"(?P<base>\w+)(\((?P<arguments>.*)\))?(?P<options>[^)]*)", re.DOTALL)
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_TEXT_BYTES = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1, "longtext": 2**32 - 1}
_BLOB_BYTES = {name.replace("text", "blob"): most for name, most in _TEXT_BYTES.items()}
#: For each number of digits after a second's point, the finest unit that such a column keeps whole.
_TIME_UNITS = {0: "s", 1: "s", 2: "s", 3: "ms", 4: "ms", 5: "ms", 6: "us"}

MOST_DECIMAL_DIGITS = 65

_NATURAL_TYPES = {
    pa.bool_(): "tinyint(1)",
    pa.int8(): "tinyint",
    pa.uint8(): "smallint",
    pa.int16(): "smallint",
    pa.uint16(): "int",
    pa.int32(): "int",
    pa.uint32(): "bigint",
    pa.int64(): "bigint",
    pa.uint64(): "bigint unsigned",
    pa.float32(): "double",  # The server prints a FLOAT with only six digits.
    pa.float64(): "double",
    pa.uuid(): "char(36)",
}


def natural_type(type: pa.DataType) -> str:
    """The MySQL type that holds an Arrow type's values unchanged, outside a key."""
    if pa.types.is_list(type):
        return "json"
    if pa.types.is_decimal(type):
        return f"decimal({MOST_DECIMAL_DIGITS},{max(type.scale, 0)})"  # Later values may have more digits.
    if pa.types.is_timestamp(type):
        return "datetime(6)"
    if pa.types.is_date(type):
        return "date"
    if pa.types.is_time(type):
        return "time(6)"
    return "longblob" if is_binary(type) else _NATURAL_TYPES.get(type, "longtext")


@dataclass(frozen=True)
class MySqlType:
    base: str
    #: What stands in its brackets: a length, a precision and a scale, or an enum's members.
    arguments: str
    is_unsigned: bool

    @classmethod
    def parse(cls, declared: str) -> Self:
        match = _DECLARATION.match(declared)
        assert match is not None
        return cls(match["base"].lower(), match["arguments"] or "", "unsigned" in match["options"].lower())

    @property
    def is_integer(self) -> bool:
        return self.base in _INTEGER_BITS

    @property
    def is_text(self) -> bool:
        return self.base in ("char", "varchar", "enum", *_TEXT_BYTES)

    @property
    def is_binary(self) -> bool:
        return self.base in ("varbinary", *_BLOB_BYTES)

    @property
    def is_unbounded(self) -> bool:
        """Whether it is one of the types that cannot be part of a key."""
        return self.base in ("json", *_TEXT_BYTES, *_BLOB_BYTES)

    @property
    def is_known(self) -> bool:
        """Whether `stored` can tell what becomes of a value."""
        return self.is_text or self.is_binary or self.is_integer or self._arrow_type() is not None

    @property
    def holds_json(self) -> bool:
        return self.base in ("json", "varchar", *_TEXT_BYTES)  # In MariaDB, json is another name for longtext.

    @property
    def length(self) -> int:
        return int(self.arguments or 0)

    def stored(self, values: pa.Array) -> pa.Array:
        """The values as the column would hold them, with NULL for each one that it would change."""
        if self.is_integer:
            return self._stored_integers(values)
        if self.is_text and (is_text(values.type) or natural_type(values.type) in ("longtext", "char(36)")):
            return self._stored_texts(sql_texts(values))
        if self.is_binary and is_binary(values.type):
            values = values.cast(pa.large_binary())
            return null_unless(_at_most(pc.binary_length(values), _BLOB_BYTES.get(self.base) or self.length), values)
        if self.base == "uuid" and (is_text(values.type) or values.type == pa.uuid()):
            return sql_texts(values)  # The server refuses what is no UUID.
        if (type := self._arrow_type()) is None:
            return pa.nulls(len(values))
        if self.base == "datetime" and getattr(values.type, "tz", None):
            values = values.cast(pa.timestamp(values.type.unit))  # A DATETIME has no zone, so it gets the time in UTC.
        if is_number(type):
            return _stored_fractions(values, type)
        return convert(values, type)

    def _arrow_type(self) -> pa.DataType | None:
        if self.base in ("float", "double") and not self.arguments:  # With a scale, they round.
            return pa.float32() if self.base == "float" else pa.float64()
        if self.base == "decimal":
            return decimal_type(*map(int, self.arguments.split(",")))
        if self.base in ("datetime", "timestamp"):
            return pa.timestamp(_TIME_UNITS[self.length])
        if self.base == "time":
            unit = _TIME_UNITS[self.length]
            return pa.time64(unit) if unit == "us" else pa.time32(unit)
        return pa.date32() if self.base == "date" else None

    def _stored_integers(self, values: pa.Array) -> pa.Array:
        """Strict mode refuses a MEDIUMINT that is out of range, and Arrow has a type for each of the others."""
        bits = _INTEGER_BITS[self.base]
        type = pa.type_for_alias(f"{'uint' if self.is_unsigned else 'int'}{32 if self.base == 'mediumint' else bits}")
        return values.cast(type) if values.type == pa.bool_() else convert(values, type)

    def _stored_texts(self, texts: pa.Array) -> pa.Array:
        if self.base == "enum":
            members = [member.replace("''", "'") for member in re.findall("'((?:[^']|'')*)'", self.arguments)]
            return null_unless(pc.is_in(texts, text_array(members).cast(texts.type)), texts)
        if self.base in _TEXT_BYTES:
            return null_unless(_at_most(pc.binary_length(texts), _TEXT_BYTES[self.base]), texts)
        fits = _at_most(pc.utf8_length(texts), self.length)
        if self.base == "char":
            fits = pc.and_not(fits, pc.ends_with(texts, " "))
        return null_unless(fits, texts)


def _stored_fractions(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The values as finite floats or as decimals, with NULL for each one that would not come back the same."""
    if values.type == type or (values.type, type) == (pa.float32(), pa.float64()):
        converted = values.cast(type)
    else:
        converted = convert(values, type)
        # Text must come back letter for letter: `1e3` may be a code, and not 1000.
        restored = converted.cast(values.type) if is_text(values.type) else convert(converted, values.type)
        if converted.null_count < len(values):
            converted = null_unless(pc.equal(restored, values), converted)
    return null_unless(pc.is_finite(converted), converted) if pa.types.is_floating(type) else converted


def _at_most(lengths: pa.Array, most: int) -> pa.Array:
    return pc.less_equal(lengths, text_scalar(str(most)).cast(pa.int64()))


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
