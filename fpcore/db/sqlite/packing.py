"""How a SQLite column is packed: as JSON arrays, which keep NULLs, integers and any text apart.

A column may hold values of any storage class, whatever its declared type. So each packing sends a value that it cannot
carry as 0.5, which the kernels refuse, and the read starts again with the next packing.
"""

import json
import re
import sqlite3
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection, false, func, select, union_all

from fpcore.columnar.arrays import as_arrow, as_text_type, string_buffers, strings_from
from fpcore.columnar.codes import ObjectCodes
from fpcore.db.base._unpack import parse_json_integers, split_json
from fpcore.db.base.packing import Packing, prefer_integers
from fpcore.db.base.retries import CannotPack, NeedsSaferPacking
from fpcore.db.base.source import Source, column_label
from fpcore.db.base.sql import TableName, run, sql_column
from fpcore.db.sqlite.values import affinity_of
from fpcore.encoding.canonical import column_array, decode_plain
from fpcore.model.columns import DecodedValues, SqlType

# SQLite does not reveal a column's collation. If it calls any two of these equal, it is asked about the real texts.
_PROBES = ["a", "A", "a ", " a", "\xe1", "\xc1", "a\u0301", "a-", "a1", "a01", "\xdf", "ss"]


@dataclass(frozen=True)
class _BuiltInCollation:
    name: str
    fold: str
    #: The only probes that it calls equal.
    merged_probes: frozenset[str]


_BUILT_IN_COLLATIONS = [
    _BuiltInCollation("NOCASE", "ascii_lower", frozenset({"a", "A"})),
    _BuiltInCollation("RTRIM", "ascii_rtrim_whitespace", frozenset({"a", "a "})),
]


def declared_types(connection: Connection, table: TableName | None) -> dict[str, str]:
    """Return the declared type of each column of a table or view, by its name in lower case."""
    if table is None:
        return {}
    sql = "SELECT name, type FROM pragma_table_xinfo(\0, \0)"
    return {name.lower(): type for name, type in run(connection, sql, table.name, table.schema)}


@dataclass(frozen=True)
class SqliteColumn:
    connection: Connection
    source: Source
    name: str
    #: The type in the table's DDL, or the empty string if there is none.
    declared_type: str
    #: Whether the source calls a JSON function, whose text SQLite marks as JSON.
    may_hold_json: bool

    @property
    def merges_texts(self) -> bool:
        """Whether the column's collation calls some different texts equal."""
        return bool(self._merged_probes)

    def sql_type(self, *, has_text: bool) -> SqlType | None:
        """Return the declared type if it is safe to repeat in DDL, with the collation if that is a built-in one."""
        is_plain = re.fullmatch(r"[\w ]+(\([\d, ]+\))?", self.declared_type) and self.declared_type.upper() != "ANY"
        for collation in _BUILT_IN_COLLATIONS:
            if has_text and collation.merged_probes == self._merged_probes:
                return SqlType("sqlite", self.declared_type if is_plain else "TEXT", collation.name, collation.fold)
        return SqlType("sqlite", self.declared_type) if is_plain else None

    def ranks(self, texts: Sequence[str | None]) -> list[int]:
        """Rank texts under the column's collation, which a compound query takes from its first part."""
        values = self.source.query.subquery("s").c[column_label(self.source.names.index(self.name))]
        no_rows = select(values.label("v"), sql_column("0").label("n")).where(false())
        listed = func.json_each(json.dumps(texts, ensure_ascii=False))
        both = union_all(no_rows, select(sql_column("value"), sql_column("key")).select_from(listed)).subquery("both")
        query = select(func.dense_rank().over(order_by=both.c.v)).order_by(both.c.n)
        return list(self.source.execute(self.connection, query).scalars())

    @cached_property
    def _merged_probes(self) -> frozenset[str]:
        ranks = self.ranks(_PROBES)
        return frozenset(probe for probe, rank in zip(_PROBES, ranks, strict=True) if ranks.count(rank) > 1)


_UNFIT = "0.5"
#: From this version, a blob that happens to be valid JSONB is packed as the value that it spells.
_FIRST_VERSION_WITH_JSONB = (3, 45)
#: The binary digits of a REAL's fraction that one integer carries.
_FRACTION_BITS = 62
#: A REAL's 53 binary digits all lie within the first `_FRACTION_BITS` unless it is less than 1 in this many.
_TINY_BELOW_ONE_IN = 2**10
_LARGEST_EXACT_INTEGER = 2**53


class SqlitePacking(Packing):
    def __init__(self, column: SqliteColumn) -> None:
        self.column = column
        self._has_values = self._has_text = False

    def sql_type(self) -> SqlType | None:
        declared = self.column.sql_type(has_text=self._has_text)
        # With no value and no declared type to go by, a new result table must take whatever comes later.
        return declared if declared or self._has_values else SqlType("sqlite", "")

    def _decode_no_values(self, raw: pa.Array) -> DecodedValues:
        type = pa.int64() if affinity_of(self.column.declared_type) == "INTEGER" else pa.string()
        return DecodedValues(pa.nulls(len(raw), type))

    def _decode_objects(self, values: list[Any]) -> DecodedValues:
        """Decode distinct values of any storage classes."""
        groups = values = prefer_integers(values)
        if self._has_text and self.column.merges_texts:
            ranks = self.column.ranks([value if isinstance(value, str) else None for value in values])
            groups = [
                ("text", rank) if isinstance(value, str) else value for value, rank in zip(values, ranks, strict=True)
            ]
        name = self.column.name
        same = as_arrow(ObjectCodes(name).encode(groups))
        return DecodedValues(column_array(self.column.source.roles, name, values), same=same)


class PlainPacking(SqlitePacking):
    """Carries integers and text. The raw values are numbers, or else each value's JSON with the comma after it."""

    def __init__(self, column: SqliteColumn) -> None:
        super().__init__(column)
        self._first_values = threading.Lock()

    def aggregates(self, column: str) -> list[str]:
        value = column
        if self.column.may_hold_json:
            # Text that a JSON function made would be packed as the value that it spells, unless it is joined to more.
            value = f"CASE typeof({column}) WHEN 'text' THEN {column} || '' WHEN 'blob' THEN {_UNFIT} ELSE {column} END"
        elif sqlite3.sqlite_version_info >= _FIRST_VERSION_WITH_JSONB:
            value = f"CASE WHEN {column} >= x'' THEN {_UNFIT} ELSE {column} END"
        return [f"json_group_array({value})"]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        data = _as_bytes(*packed)
        if not self._has_text:
            integers = _parse_integers(data)
            if integers is not None and integers.null_count == len(integers):
                return pa.nulls(len(integers))
            # The first chunk with a value decides whether the column is kept as numbers or as JSON.
            with self._first_values:
                if not self._has_values:
                    self._has_values, self._has_text = True, integers is None
            if not self._has_text and integers is not None:
                return integers
        values = _split_values(data) if self._has_text else None
        if values is None:
            raise NeedsSaferPacking({self.column.name: RealPacking if _has_fractions(data) else TaggedPacking})
        return values

    def cell_texts(self, raw: pa.Array) -> pa.Array | None:
        return _as_texts(raw) if self._has_text else None

    def decode(self, raw: pa.Array) -> DecodedValues:
        if not self._has_values:
            return self._decode_no_values(raw)
        if not self._has_text:
            return DecodedValues(raw)
        if (texts := _as_texts(raw)) is None:
            return self._decode_objects(_as_objects(raw))
        if not self.column.merges_texts:
            return DecodedValues(texts)
        return DecodedValues(texts, same=as_arrow(np.array(self.column.ranks(texts.to_pylist()), np.int64)))


class TaggedPacking(SqlitePacking):
    """Carries any mix of integers, text, blobs and whole REALs. All but integers become text after a letter."""

    def aggregates(self, column: str) -> list[str]:
        whole = f"CAST({column} AS INTEGER)"
        value = (
            f"CASE typeof({column}) WHEN 'text' THEN 't' || {column} WHEN 'blob' THEN 'b' || hex({column}) "
            f"WHEN 'real' THEN CASE WHEN {column} = {whole} THEN 'r' || {whole} ELSE {_UNFIT} END ELSE {column} END"
        )
        return [f"json_group_array({value})"]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        data = _as_bytes(*packed)
        if (values := _split_values(data)) is None:
            raise NeedsSaferPacking({self.column.name: RealPacking})
        self._has_values = True
        if b'"t' in data:
            self._has_text = True
        return values

    def cell_texts(self, raw: pa.Array) -> pa.Array | None:
        tagged = _as_texts(raw)
        if tagged is None or pc.starts_with(tagged, "t").false_count:
            return None
        return pc.utf8_slice_codeunits(tagged, 1)

    def decode(self, raw: pa.Array) -> DecodedValues:
        if not len(raw):
            return self._decode_no_values(raw)
        return self._decode_objects([_untagged(value) for value in _as_objects(raw)])


class RealPacking(SqlitePacking):
    """Carries REALs exactly, and integers that a REAL holds exactly.

    SQLite rounds a REAL when it writes one as text. So each travels as two integers: its whole part, and its fraction
    times 2**62. Both steps are exact. Only tiny numbers have digits left over, which come in a third array.
    """

    n_aggregates = 3

    def aggregates(self, column: str) -> list[str]:
        # The plus keeps a TEXT column from comparing the bounds as text.
        fits = f"+{column} BETWEEN -{_LARGEST_EXACT_INTEGER} AND {_LARGEST_EXACT_INTEGER}"
        fits += f" OR typeof({column}) = 'real' AND {column} = CAST({column} AS INTEGER)"
        whole = f"CASE WHEN {fits} THEN CAST({column} AS INTEGER) WHEN {column} IS NOT NULL THEN {_UNFIT} END"
        fraction = _scaled_fraction(column)
        left_over = _scaled_fraction(fraction)
        rest = (
            f"CASE WHEN {left_over} = CAST({left_over} AS INTEGER) THEN CAST({left_over} AS INTEGER) ELSE {_UNFIT} END"
        )
        return [
            f"json_group_array({whole})",
            f"json_group_array(CAST({fraction} AS INTEGER))",
            f"json_group_array({rest}) FILTER (WHERE abs({column} * {_TINY_BELOW_ONE_IN}.0) < 1)",
        ]

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        (wholes, present), (fractions, _), (rests, _) = map(self._integers, packed)
        is_tiny = present & (wholes == 0) & (np.abs(fractions) < 2**_FRACTION_BITS // _TINY_BELOW_ONE_IN)
        scaled_fractions = fractions.astype(np.float64)
        scaled_fractions[is_tiny] += np.ldexp(rests, -_FRACTION_BITS)
        self._has_values = True
        return as_arrow(wholes + np.ldexp(scaled_fractions, -_FRACTION_BITS), present=present)

    @staticmethod
    def _integers(packed: str | bytes) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        if (parsed := parse_json_integers(_as_bytes(packed))) is None:
            raise CannotPack
        return parsed

    def decode(self, raw: pa.Array) -> DecodedValues:
        return decode_plain(raw.cast(pa.float64()))


def usual_packing(column: SqliteColumn) -> type[SqlitePacking]:
    return RealPacking if affinity_of(column.declared_type) == "REAL" else PlainPacking


def _scaled_fraction(number: str) -> str:
    return f"(({number} - CAST({number} AS INTEGER)) * {2**_FRACTION_BITS})"


def _as_bytes(packed: str | bytes) -> bytearray:
    """A connection's `text_factory` decides which of the two the driver gives."""
    return bytearray(packed, "utf-8") if isinstance(packed, str) else bytearray(packed)


def _parse_integers(data: bytearray) -> pa.Array | None:
    if (parsed := parse_json_integers(data)) is None:
        return None
    values, present = parsed
    return as_arrow(values, present=present)


def _has_fractions(data: bytearray) -> bool:
    """Tell whether a JSON array has only numbers, some of which are not whole."""
    return b'"' not in data and re.search(rb"\.\d*[1-9]", data) is not None


def _split_values(data: bytearray) -> pa.Array | None:
    """Return the JSON of each value with a comma after it, or None if one is not a string, an integer or null."""
    if (offsets := split_json(data)) is None:
        return None
    data[-1:] = b","  # The last value must look as it does anywhere else.
    return strings_from(offsets, data)


def _as_json_array(raw: pa.Array) -> bytes:
    offsets, data = string_buffers(raw)
    return b"[" + data[offsets[0] : offsets[-1]].tobytes().removesuffix(b",") + b"]"


def _as_objects(raw: pa.Array) -> list[Any]:
    return json.loads(_as_json_array(raw))


def _as_texts(raw: pa.Array) -> pa.Array | None:
    """Return the strings that these JSON values spell, or None if one of them is a number."""
    if not len(raw):
        return pa.nulls(0, pa.string())
    offsets, data = string_buffers(raw)
    first_bytes = data[offsets[:-1]]
    is_string = first_bytes == ord('"')
    if not (is_string | (first_bytes == ord("n"))).all():
        return None
    if is_string.all() and not (data == ord("\\")).any():
        return as_text_type(pc.binary_slice(raw, len('"'), -len('",')))
    from pyarrow import json as arrow_json

    document = b'{"texts":' + _as_json_array(raw) + b"}"
    table = arrow_json.read_json(
        pa.BufferReader(document),
        arrow_json.ReadOptions(use_threads=False, block_size=len(document)),
        arrow_json.ParseOptions(explicit_schema=pa.schema({"texts": pa.list_(pa.string())})),
    )
    return table["texts"].chunk(0).flatten()


_FROM_TAG: dict[str, Callable[[str], Any]] = {"t": str, "b": bytes.fromhex, "r": lambda whole: float(int(whole))}


def _untagged(value: str | int | None) -> Any:
    return _FROM_TAG[value[0]](value[1:]) if isinstance(value, str) else value
