"""How each Postgres type is packed on the server, and unpacked here. Every chunk travels as text."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection, Row

from fpcore.columnar.arrays import (
    as_arrow,
    as_mask,
    as_numpy,
    as_text_type,
    null_unless,
    starts_of,
    storage,
    string_buffers,
    strings_from,
    text_scalar,
)
from fpcore.db.base._unpack import parse_hex, split
from fpcore.db.base.packing import Packing
from fpcore.db.base.retries import NeedsSaferPacking
from fpcore.db.base.sql import run
from fpcore.db.base.values import MOST_DECIMAL128_DIGITS, decimal_type, from_hexadecimal
from fpcore.db.postgres.types import EPOCH_DAYS, INTEGER_DTYPES, PostgresType
from fpcore.encoding.canonical import decode_plain
from fpcore.model.columns import DecodedValues, SqlType
from fpcore.model.times import DAY

# string_agg skips NULLs, so they travel as 128 random bits, which no stored value will equal.
_NULL_BYTES = secrets.token_bytes(16)
NULL_TEXT = _NULL_BYTES.hex()

#: The types whose values are their text, and sort as it does.
TEXT_TYPES = ("text", "varchar", "bpchar", "name", "enum", "citext")
_JSON_TYPES = ("json", "jsonb")
_LIST_SPELLING_TYPES = ("text", "varchar", "bpchar", "citext", *_JSON_TYPES)

_MOST_DECIMAL256_DIGITS = 76


@dataclass(frozen=True)
class PostgresColumn:
    name: str
    type: PostgresType
    #: The read's own connection, on which to ask about the column's distinct values.
    connection: Connection

    def select_from_texts(self, select_list: str, texts: pa.Array) -> Row[Any]:
        """Run aggregates over the texts, in their order: `value` is each in the column's type, and `n` its place."""
        collation = f" COLLATE {self.type.collation}" if self.type.collation else ""
        values = f"""
            SELECT CAST(spelling AS {self.type.name}){collation} AS value, n
            FROM json_array_elements_text(CAST(\0 AS json)) WITH ORDINALITY AS given(spelling, n)"""
        as_json = json.dumps(texts.to_pylist(), ensure_ascii=False)
        return run(self.connection, f"WITH typed AS ({values}) SELECT {select_list}", as_json).one()

    def ranks(self, texts: pa.Array) -> pa.Array:
        """Ask the server for each text's rank among the values of the column's type. Equal values share one."""
        (listed,) = self.select_from_texts(
            "string_agg(CAST(rank AS text), ',' ORDER BY n) "
            "FROM (SELECT n, dense_rank() OVER (ORDER BY value) AS rank FROM typed) ranked",
            texts.drop_null(),
        )
        ranks = np.zeros(len(texts), np.int64)
        ranks[as_mask(texts.is_valid())] = np.fromstring(listed or "", np.int64, sep=",")
        return as_arrow(ranks)

    def folds(self) -> tuple[str, ...]:
        """What the column's equality ignores, which is letter case for citext."""
        if self.type.deterministic:
            return ("utf8_lower",)
        probes = {"without_accents": r"U&'\00E9'", "utf8_lower": "'E'"}
        tests = ", ".join(f"'e' COLLATE {self.type.collation} = {other}" for other in probes.values())
        answers = run(self.connection, f"SELECT {tests}").one()
        return tuple(name for name, is_ignored in zip(probes, answers, strict=True) if is_ignored)


class PostgresPacking(Packing):
    """A column travels as one text and the number of values in it. The server counts the rows once for all columns."""

    n_aggregates = 2
    #: The SQL for what stands between two packed values.
    separator = "chr(1)"

    def __init__(self, column: PostgresColumn) -> None:
        self.column = column

    @property
    def depends_on_styles(self) -> bool:
        """Whether what is sent depends on the session's DateStyle, IntervalStyle or extra_float_digits."""
        return False

    @property
    def can_group(self) -> bool:
        """Whether values that the server calls equal are read alike, so that any one of them can stand for the rest."""
        return True

    def sql_type(self) -> SqlType:
        return self.column.type.sql_type()

    def _typed(self, raw: pa.Array) -> pa.Array:
        """With no rows at all, the encoder has not seen the raw values' type."""
        return raw if len(raw) else self.unpack([None, 0])


class IntegerPacking(PostgresPacking):
    """Integers travel in hexadecimal, which is the server's cheapest way to write a number."""

    separator = "','"

    def aggregates(self, column: str) -> list[str]:
        wide = "int8" if self.column.type.base == "int8" else "int4"
        return [f"string_agg(coalesce(to_hex(CAST({column} AS {wide})), ''), {self.separator})", "count(*)"]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        joined, n_rows = packed
        values, present = parse_hex((joined or "").encode(), n_rows)
        return as_arrow(values.astype(INTEGER_DTYPES[self.column.type.base]), present=present)

    def decode(self, raw: pa.Array) -> DecodedValues:
        return DecodedValues(self._typed(raw))


class _BinaryForm(NamedTuple):
    send_function: str
    dtype: str
    #: A pattern that is no value of the type, or NaN, which is missing anyway.
    null: bytes
    arrow_type: pa.DataType
    #: For a date or a time, how many of its units make a day.
    units_per_day: int | None = None


_BEFORE_ALL_TIME = bytes.fromhex("8000000000000001")
_BINARY_FORMS = {
    "uuid": _BinaryForm("uuid_send", "V16", _NULL_BYTES, pa.uuid()),
    "date": _BinaryForm("date_send", ">i4", bytes.fromhex("80000001"), pa.date32(), 1),
    "timestamp": _BinaryForm("timestamp_send", ">i8", _BEFORE_ALL_TIME, pa.timestamp("us"), DAY),
    "timestamptz": _BinaryForm("timestamptz_send", ">i8", _BEFORE_ALL_TIME, pa.timestamp("us", "UTC"), DAY),
    "float4": _BinaryForm("float4send", ">f4", bytes.fromhex("7fc00000"), pa.float32()),
    "float8": _BinaryForm("float8send", ">f8", bytes.fromhex("7ff8000000000000"), pa.float64()),
    "bool": _BinaryForm("boolsend", "i1", b"\2", pa.int8()),
}
# Postgres counts days from 2000-01-01. These are the days of 0001-01-01 and 10000-01-01.
_FIRST_DAY, _END_DAY = -730_119, 2_921_940


class FixedWidthPacking(PostgresPacking):
    """A type whose binary form has one width travels in that form, which is exact and needs no separator."""

    separator = "''"

    def __init__(self, column: PostgresColumn) -> None:
        super().__init__(column)
        self._form = _BINARY_FORMS[column.type.base]

    def aggregates(self, column: str) -> list[str]:
        value = f"coalesce({self._form.send_function}({column}), decode('{self._form.null.hex()}', 'hex'))"
        return [f"encode(string_agg({value}, ''), 'hex')", "count(*)"]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        (joined, _), form = packed, self._form
        values = np.frombuffer(bytes.fromhex(joined or ""), form.dtype)
        if form.arrow_type == pa.uuid():
            halves, (null_high, null_low) = values.view(np.int64), np.frombuffer(form.null, np.int64)
            present = (halves[::2] != null_high) | (halves[1::2] != null_low)
            return pa.uuid().wrap_array(as_arrow(values, pa.binary(16), present))
        present = values != np.frombuffer(form.null, form.dtype)
        values = values.astype(values.dtype.newbyteorder("="))
        if form.units_per_day is not None:
            self._count_from_1970(values, present, form.units_per_day)
        return as_arrow(values, form.arrow_type, present)

    def _count_from_1970(self, values: NDArray, present: NDArray[np.bool_], units_per_day: int) -> None:
        # Python's dates end at the years 1 and 9999. Beyond them, as for infinity, the column stays text.
        if np.any(present & ((values < _FIRST_DAY * units_per_day) | (values >= _END_DAY * units_per_day))):
            raise NeedsSaferPacking({self.column.name: EscapedTextPacking})
        values += EPOCH_DAYS * units_per_day

    def decode(self, raw: pa.Array) -> DecodedValues:
        values = self._typed(raw)
        return decode_plain(values.cast(pa.bool_()) if self.column.type.base == "bool" else values)


class TextPacking(PostgresPacking):
    """Any other type travels as its text, with the character 1 between values."""

    @property
    def depends_on_styles(self) -> bool:
        return self.column.type.base not in (*TEXT_TYPES, *_JSON_TYPES, "numeric", "bytea")

    @property
    def can_group(self) -> bool:
        type = self.column.type
        return type.has_modifier if type.base == "numeric" else self._is_compared_by_bytes

    @property
    def _is_compared_by_bytes(self) -> bool:
        type = self.column.type
        return type.base in TEXT_TYPES and type.deterministic and type.base != "citext"

    def escaped(self, text: str) -> str:
        """Return the SQL that keeps the separator out of a text. This packing only hopes that it is not there."""
        return text

    def aggregates(self, column: str) -> list[str]:
        text = f"encode({column}, 'hex')" if self.column.type.base == "bytea" else f"CAST({column} AS text)"
        return [f"string_agg(coalesce({self.escaped(text)}, '{NULL_TEXT}'), {self.separator})", "count(*)"]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        """Each raw value keeps the separator after it, so that no byte has to move."""
        joined, n_rows = packed
        data = (joined + "\1").encode() if n_rows else b""
        offsets = split(data, ord("\1"), n_rows)
        if offsets is None:
            raise NeedsSaferPacking({self.column.name: EscapedTextPacking})
        return strings_from(offsets, data)

    def texts(self, raw: pa.Array) -> pa.Array:
        """Return the texts that the server wrote, with their NULLs."""
        texts = as_text_type(pc.binary_slice(raw.cast(pa.large_binary()), 0, -1).cast(pa.large_string()))
        offsets, _ = string_buffers(texts)
        may_have_nulls = len(NULL_TEXT) in np.diff(offsets)
        return _null_where_equal(texts, NULL_TEXT) if may_have_nulls else texts

    def cell_texts(self, raw: pa.Array) -> pa.Array | None:
        return self.texts(raw) if self.column.type.base in _LIST_SPELLING_TYPES else None

    def decode(self, raw: pa.Array) -> DecodedValues:
        texts, type = self.texts(self._typed(raw)), self.column.type
        if type.base == "bytea":
            return DecodedValues(from_hexadecimal(texts))
        if type.base == "bpchar" and type.length is not None:  # The cast to text took the padding off.
            texts = pc.utf8_rpad(texts, type.length)
        if type.base in TEXT_TYPES:
            if self._is_compared_by_bytes:
                return DecodedValues(texts)
            return DecodedValues(texts, same=self.column.ranks(texts), folds=self.column.folds())
        if type.base == "numeric":
            texts = _null_where_equal(texts, "NaN")
            with suppress(ValueError):  # No decimal holds infinity, or more than 76 digits.
                numbers = texts.cast(_decimal_type_for(texts, type))
                return DecodedValues(numbers, same=numbers)
        ranks = self.column.ranks(texts)
        return DecodedValues(texts, same=ranks, order=ranks)


class EscapedTextPacking(TextPacking):
    """Carries any value, at some cost to the server: the characters 1 and 2 travel as 2 and a letter."""

    def escaped(self, text: str) -> str:
        return f"replace(replace({text} COLLATE \"C\", chr(2), chr(2) || 'b'), chr(1), chr(2) || 'a')"

    def texts(self, raw: pa.Array) -> pa.Array:
        return pc.replace_substring(pc.replace_substring(super().texts(raw), "\2a", "\1"), "\2b", "\2")


def usual_packing(column_type: PostgresType) -> type[PostgresPacking]:
    if column_type.base in INTEGER_DTYPES:
        return IntegerPacking
    return FixedWidthPacking if column_type.base in _BINARY_FORMS else TextPacking


def _null_where_equal(texts: pa.Array, marker: str) -> pa.Array:
    return null_unless(pc.not_equal(texts, text_scalar(marker)), texts)


def _decimal_type_for(texts: pa.Array, column_type: PostgresType) -> pa.DataType:
    """Return the column's declared decimal type if Arrow has it, or else one that is wide enough for these texts."""
    precision, scale = column_type.precision_and_scale or _needed_precision_and_scale(texts)
    if not scale <= precision <= _MOST_DECIMAL256_DIGITS:
        precision, scale = _needed_precision_and_scale(texts)
    return decimal_type(precision, scale)


def _needed_precision_and_scale(texts: pa.Array) -> tuple[int, int]:
    present = texts.drop_null()
    lengths = as_numpy(pc.binary_length(present).cast(pa.int64()), np.int64)
    points = as_numpy(pc.find_substring(present, ".").cast(pa.int64()), np.int64)
    whole_digits = np.where(points < 0, lengths, points)
    scale = int((lengths - whole_digits - 1).max(initial=0))
    return max(int(whole_digits.max(initial=1)) + scale, MOST_DECIMAL128_DIGITS), scale


#: A random text separates an array's elements while they are escaped, so that no stored value holds it.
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
