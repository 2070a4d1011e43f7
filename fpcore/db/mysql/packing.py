"""How MySQL's columns are packed by GROUP_CONCAT, and unpacked here.

Every value travels as its text in UTF-8, which never holds the bytes FE and FF. So FF can separate the values and FE
stand for NULL, and nothing needs escaping.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from fpcore.columnar.arrays import as_text_type, null_unless, strings_from, text_array
from fpcore.db.base._unpack import split
from fpcore.db.base.packing import Packing
from fpcore.db.base.retries import CannotPack, NeedsSmallerChunks
from fpcore.db.base.sql import run
from fpcore.db.base.values import MOST_DECIMAL128_DIGITS, decimal_type, from_hexadecimal
from fpcore.db.mysql.catalog import collated
from fpcore.db.mysql.types import MOST_DECIMAL_DIGITS
from fpcore.encoding.canonical import decode_plain
from fpcore.model.columns import DecodedValues, SqlType

_SEPARATOR, _NULL = b"\xff", b"\xfe"
#: The server cuts a long value short at a character's edge, so it may stop a few bytes before its limit.
_CUT_MARGIN = 8
#: No collation calls two different texts equal if they are all digits, dashes and hexadecimal letters of one case.
_SELF_EVIDENT = ("^[0-9a-f-]*$", "^[0-9A-F-]*$")
_ZERO_DATE = "0000-00-00"
#: As JSON in an SQL string, one byte of text can take this many.
_SENT_BYTES_PER_BYTE = 8


class Family(Enum):
    INTEGER = auto()
    BIT = auto()
    DECIMAL = auto()
    FLOAT = auto()
    DOUBLE = auto()
    DATE = auto()
    DATETIME = auto()
    #: A TIME can be negative or several days long, so it stays the text that the server writes.
    TIME = auto()
    TEXT = auto()
    BYTES = auto()


#: The protocol's codes for the types that are not strings.
_FAMILIES = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), Family.INTEGER),
    **dict.fromkeys((0, 246), Family.DECIMAL),
    **dict.fromkeys((7, 12), Family.DATETIME),
    **dict.fromkeys((10, 14), Family.DATE),
    4: Family.FLOAT,
    5: Family.DOUBLE,
    11: Family.TIME,
    16: Family.BIT,
}
#: The SQL for a value's bytes, where the value alone would not do. A FLOAT prints with only six digits.
_AS_BYTES = {
    Family.BIT: "{} + 0",
    Family.FLOAT: "{} + 0e0",
    Family.TEXT: "CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    Family.BYTES: "HEX({})",
}
#: MySQL's own JSON type claims to be binary, though it prints as text. MariaDB's is text of this collation.
_JSON_TYPE_CODE, _JSON_COLLATION = 245, "utf8mb4_bin"


def family_and_collation(type_code: int, collation: str) -> tuple[Family, str]:
    """How to read a column that the server describes so."""
    if type_code == _JSON_TYPE_CODE:
        return Family.TEXT, _JSON_COLLATION
    return _FAMILIES.get(type_code, Family.BYTES if collation == "binary" else Family.TEXT), collation


@dataclass(frozen=True)
class MySqlColumn:
    family: Family
    collation: str
    #: A decimal's digits after the point.
    scale: int
    sql_type: SqlType
    #: The read's own connection, on which to ask about the column's distinct values.
    connection: Connection
    #: The server's limit on a statement, and on a packed value.
    packet_bytes: int


class MySqlPacking(Packing):
    n_aggregates = 2

    def __init__(self, column: MySqlColumn) -> None:
        self.column = column

    def aggregates(self, column: str) -> list[str]:
        value = _AS_BYTES.get(self.column.family, "{}").format(column)
        return [_joined(column, value), "count(*)"]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        """Each raw value keeps the separator after it, so that no byte has to move."""
        joined, n_rows = packed
        data = (joined or b"") + _SEPARATOR if n_rows else b""
        offsets = split(data, ord(_SEPARATOR), n_rows)
        # The server cuts a long value short with only a warning, and a cut in the last value loses no separator.
        if offsets is None or len(data) > self.column.packet_bytes - _CUT_MARGIN:
            raise NeedsSmallerChunks
        return strings_from(offsets, data)

    def sql_type(self) -> SqlType:
        return self.column.sql_type

    def cell_texts(self, raw: pa.Array) -> pa.Array | None:
        return _texts(raw) if self.column.family is Family.TEXT else None

    def decode(self, raw: pa.Array) -> DecodedValues:
        family, texts = self.column.family, _texts(raw)
        if family is Family.TEXT:
            return self._decode_texts(texts)
        if family is Family.BYTES:
            return DecodedValues(from_hexadecimal(texts))
        if family in (Family.FLOAT, Family.DOUBLE):
            doubles = texts.cast(pa.float64())
            return decode_plain(doubles.cast(pa.float32()) if family is Family.FLOAT else doubles)
        if family is Family.DECIMAL:
            precisions = MOST_DECIMAL128_DIGITS, MOST_DECIMAL_DIGITS
            decimals = _first_cast(texts, *(decimal_type(precision, self.column.scale) for precision in precisions))
            return DecodedValues(decimals, same=decimals)
        if family in (Family.DATE, Family.DATETIME):
            # Old schemas write a missing date as zeros. Any other date that the calendar lacks stays text.
            texts = null_unless(pc.invert(pc.starts_with(texts, _ZERO_DATE)), texts)
            return DecodedValues(_first_cast(texts, pa.date32() if family is Family.DATE else pa.timestamp("us")))
        return DecodedValues(texts if family is Family.TIME else _first_cast(texts, pa.int64(), pa.uint64()))

    def _decode_texts(self, texts: pa.Array) -> DecodedValues:
        probes = self._weights(text_array(["e", "E", "\N{LATIN SMALL LETTER E WITH ACUTE}"]), pads=False).to_pylist()
        plain, capital, accented = probes
        pads = bool(run(self.column.connection, f"SELECT {collated(repr('e'), self.column.collation)} = 'e '").scalar())
        folds = {"without_accents": plain == accented, "utf8_lower": plain == capital, "ascii_rtrim_whitespace": pads}
        is_evident = any(not pc.match_substring_regex(texts, pattern).false_count for pattern in _SELF_EVIDENT)
        same = None if is_evident else self._weights(texts, pads=pads)
        return DecodedValues(texts, same=same, folds=tuple(name for name, applies in folds.items() if applies))

    def _weights(self, texts: pa.Array, *, pads: bool) -> pa.Array:
        """For each text, bytes that are equal where the column's collation calls the texts equal.

        Ranking them on the server would not do, since its sorts compare only the first kilobyte or so.
        """
        if len(texts) == 1 or texts.nbytes * _SENT_BYTES_PER_BYTE < self.column.packet_bytes:
            value = collated("RTRIM(value)" if pads else "value", self.column.collation)
            weight = f"CAST(HEX(WEIGHT_STRING({value})) AS BINARY)"
            # The rows of a JSON_TABLE come in the order of its array.
            sql = f"""
                SELECT {_joined("value", weight)}
                FROM JSON_TABLE(\0, '$[*]' COLUMNS (value LONGTEXT CHARSET utf8mb4 PATH '$')) given"""
            joined = run(self.column.connection, sql, json.dumps(texts.to_pylist())).scalar()
            with suppress(NeedsSmallerChunks):
                return self.unpack([joined, len(texts)])
        if len(texts) == 1:
            raise CannotPack
        half = len(texts) // 2
        return pa.concat_arrays([self._weights(texts[:half], pads=pads), self._weights(texts[half:], pads=pads)])


def _joined(column: str, value: str) -> str:
    """The aggregate that joins the SQL `value` over all rows, with a mark for each one whose `column` is NULL."""
    return f"GROUP_CONCAT(IF({column} IS NULL, x'{_NULL.hex()}', {value}) SEPARATOR x'{_SEPARATOR.hex()}')"


def _texts(raw: pa.Array) -> pa.Array:
    values = pc.binary_slice(raw.cast(pa.large_binary()), 0, -len(_SEPARATOR))
    null = strings_from(np.array([0, len(_NULL)], np.int64), _NULL)[0]
    return as_text_type(null_unless(pc.not_equal(values, null), values).cast(pa.large_string()))


def _first_cast(texts: pa.Array, *types: pa.DataType) -> pa.Array:
    """The texts in the first of these types that holds them all, or else as they are."""
    for type in types:
        with suppress(pa.ArrowInvalid):
            return texts.cast(type)
    return texts
