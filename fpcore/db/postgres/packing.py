"""How each Postgres type is packed on the server, and unpacked here. Every chunk travels as text."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_numpy, as_text_type, string_buffers, strings_from
from fpcore.db.base._unpack import parse_hex, split
from fpcore.db.base.packed import NeedsSaferPacking
from fpcore.db.postgres.types import PostgresType
from fpcore.encoding.canonical import decode_plain
from fpcore.model.columns import DecodedValues

#: Asks the server for each text's rank among the values of the column's type. Equal values share one.
Ranker = Callable[[pa.Array], pa.Array]

# string_agg skips NULLs, so they travel as 128 random bits, which no stored value can foresee.
_NULL_BYTES = secrets.token_bytes(16)
_NULL_TEXT = _NULL_BYTES.hex()


class Packing(ABC):
    def __init__(self, name: str, type: PostgresType) -> None:
        self.name, self.type = name, type

    @abstractmethod
    def aggregate(self, column: str) -> str: ...

    @abstractmethod
    def unpack(self, packed: str, n: int) -> pa.Array: ...

    def decode(self, raw: pa.Array, rank: Ranker) -> DecodedValues:
        return decode_plain(raw)


class Integers(Packing):
    """to_hex is the server's cheapest way out for a number."""

    def aggregate(self, column: str) -> str:
        wide = "int8" if self.type.base == "int8" else "int4"
        return f"string_agg(coalesce(to_hex(CAST({column} AS {wide})), ''), ',')"

    def unpack(self, packed: str, n: int) -> pa.Array:
        values, present = parse_hex(packed.encode(), n)
        return as_arrow(self.narrowed(values), present=present)

    def narrowed(self, values: NDArray) -> NDArray:
        return values.astype(f"i{self.type.base[-1]}")


#: Two integers from 0 to 2**32 - 1 as one number, which saves the server a fifth. It leaves out any other row.
INTEGER_PAIRS = (
    "string_agg(CASE WHEN (CAST(c0 AS int8) | CAST(c1 AS int8)) >> 32 = 0 "
    "THEN to_hex(CAST(c0 AS int8) << 32 | CAST(c1 AS int8)) END, ',')"
)


def unpack_pairs(packed: str, n: int, packings: Sequence[Integers]) -> list[pa.Array] | None:
    """The two columns, or None if a row was left out."""
    values, present = parse_hex(packed.encode(), n)
    halves = values.view(np.uint32)
    columns = halves[1::2], halves[::2]
    return (
        [as_arrow(each.narrowed(half)) for each, half in zip(packings, columns, strict=True)] if present.all() else None
    )


class Fixed(Packing):
    """A type's binary form, where that has one width. NULL is a pattern that is no value."""

    def __init__(self, name: str, type: PostgresType) -> None:
        super().__init__(name, type)
        self.send, self.dtype, self.null, self.arrow_type = FIXED[type.base]

    def aggregate(self, column: str) -> str:
        return f"encode(string_agg(coalesce({self.send}({column}), decode('{self.null.hex()}', 'hex')), ''), 'hex')"

    def unpack(self, packed: str, n: int) -> pa.Array:
        values = np.frombuffer(bytes.fromhex(packed), self.dtype)
        if self.type.base == "uuid":
            halves, null = values.view(np.int64), np.frombuffer(self.null, np.int64)
            present = (halves[::2] != null[0]) | (halves[1::2] != null[1])
            return pa.uuid().wrap_array(as_arrow(values, pa.binary(16), present))
        present = values != np.frombuffer(self.null, self.dtype)
        values = values.astype(values.dtype.newbyteorder("="))
        if per_day := {"date": 1, "timestamp": _MICROSECONDS, "timestamptz": _MICROSECONDS}.get(self.type.base):
            self._count_from_1970(values, present, per_day)
        return as_arrow(values, self.arrow_type, present)

    def _count_from_1970(self, values: NDArray, present: NDArray[np.bool_], per_day: int) -> None:
        # Python's dates end at the years 1 and 9999. Beyond them, as for infinity, the column stays text.
        if np.any(present & ((values < -730_119 * per_day) | (values >= 2_921_940 * per_day))):
            raise NeedsSaferPacking(self.name)
        values += 10_957 * per_day

    def decode(self, raw: pa.Array, rank: Ranker) -> DecodedValues:
        return decode_plain(raw.cast(pa.bool_()) if self.type.base == "bool" else raw)


_MICROSECONDS = 86_400_000_000
_BEFORE_TIME = bytes.fromhex("8000000000000001")
FIXED: dict[str, tuple[str, str, bytes, pa.DataType]] = {
    "uuid": ("uuid_send", "V16", _NULL_BYTES, pa.uuid()),
    "date": ("date_send", ">i4", bytes.fromhex("80000001"), pa.date32()),
    "timestamp": ("timestamp_send", ">i8", _BEFORE_TIME, pa.timestamp("us")),
    "timestamptz": ("timestamptz_send", ">i8", _BEFORE_TIME, pa.timestamp("us", "UTC")),
    "float4": ("float4send", ">f4", bytes.fromhex("7fc00000"), pa.float32()),
    "float8": ("float8send", ">f8", bytes.fromhex("7ff8000000000000"), pa.float64()),
    "bool": ("boolsend", "i1", b"\2", pa.int8()),
}


class Texts(Packing):
    """Values as text, with \\1 between them. Only if one holds that are they escaped, with \\2."""

    def __init__(self, name: str, type: PostgresType, escaped: bool) -> None:
        super().__init__(name, type)
        self.escaped = escaped

    def aggregate(self, column: str) -> str:
        value = f"encode({column}, 'hex')" if self.type.base == "bytea" else f"CAST({column} AS text)"
        if self.escaped:
            value = f"replace(replace({value} COLLATE \"C\", chr(2), chr(2) || 'b'), chr(1), chr(2) || 'a')"
        return f"string_agg(coalesce({value}, '{_NULL_TEXT}'), chr(1))"

    def unpack(self, packed: str, n: int) -> pa.Array:
        data = (packed + "\1").encode() if n else b""
        offsets = split(data, 1, n)
        if offsets is None:
            raise NeedsSaferPacking(self.name)
        return strings_from(offsets, data)

    def _texts(self, raw: pa.Array) -> pa.Array:
        texts = pc.binary_slice(raw.cast(pa.large_binary()), 0, -1).cast(pa.large_string())
        if len(_NULL_TEXT) in np.diff(string_buffers(texts)[0]):
            texts = pc.if_else(pc.equal(texts, _NULL_TEXT), None, texts)
        if self.escaped:
            texts = pc.replace_substring(pc.replace_substring(texts, "\2a", "\1"), "\2b", "\2")
        return as_text_type(texts)

    def decode(self, raw: pa.Array, rank: Ranker) -> DecodedValues:
        texts, type = self._texts(raw), self.type
        if type.base == "bytea":
            return DecodedValues(
                pa.array([text if text is None else bytes.fromhex(text) for text in texts.to_pylist()], pa.binary())
            )
        if type.base == "bpchar" and type.modifier >= 0:  # the cast to text took the padding off
            texts = pc.utf8_rpad(texts, type.modifier - 4)
        if type.base in ("text", "varchar", "bpchar", "name", "enum", "citext"):
            return DecodedValues(texts, same=rank(texts) if type.base == "citext" or not type.deterministic else None)
        if type.base == "numeric":
            texts = pc.if_else(pc.equal(texts, "NaN"), None, texts)
            with suppress(ValueError):  # infinity, or more digits than a decimal holds
                numbers = texts.cast(_decimal_type(texts, type.modifier))
                return DecodedValues(numbers, same=numbers)
        ranks = rank(texts)
        return DecodedValues(texts, same=ranks, order=ranks)


def _decimal_type(texts: pa.Array, modifier: int) -> pa.DataType:
    present = texts.drop_null()
    lengths = as_numpy(pc.binary_length(present).cast(pa.int64()), np.int64)
    points = as_numpy(pc.find_substring(present, ".").cast(pa.int64()), np.int64)
    points = np.where(points < 0, lengths, points)
    scale = int((lengths - points - 1).max(initial=0))
    precision = max(int(points.max(initial=1)) + scale, 38)
    declared_precision, declared_scale = divmod(modifier - 4, 1 << 16)
    if modifier >= 0 and declared_scale <= declared_precision <= 76:
        precision, scale = declared_precision, declared_scale
    return pa.decimal128(precision, scale) if precision <= 38 else pa.decimal256(precision, scale)


def packing_for(name: str, type: PostgresType, careful: bool) -> Packing:
    if type.base in ("int2", "int4", "int8"):
        return Integers(name, type)
    return Fixed(name, type) if type.base in FIXED and not careful else Texts(name, type, careful)
