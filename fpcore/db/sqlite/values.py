"""How SQLite stores values, and when a column's declared type would change one."""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_numpy
from fpcore.columnar.codes import ColumnCodes
from fpcore.db.base.values import is_binary, json_lists, sql_texts

#: The texts that SQLite reads as numbers. It also skips a vertical tab, which `\s` does not match in Arrow.
_NUMBER = r"^[\s\v]*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[\s\v]*$"
_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
#: SQLite gives a declared type the affinity of the first of these that it contains.
_AFFINITIES = {
    "INT": "INTEGER",
    "CHAR": "TEXT",
    "CLOB": "TEXT",
    "TEXT": "TEXT",
    "BLOB": "BLOB",
    "REAL": "REAL",
    "FLOA": "REAL",
    "DOUB": "REAL",
}
_LARGEST_INTEGER = 2**63 - 1


def storage_class(type: pa.DataType) -> str:
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return "INTEGER"
    if is_binary(type):
        return "BLOB"
    return "REAL" if pa.types.is_floating(type) else "TEXT"


def affinity_of(declared_type: str) -> str:
    if not declared_type:
        return "BLOB"
    return next((affinity for mark, affinity in _AFFINITIES.items() if mark in declared_type.upper()), "NUMERIC")


def keeps_every_value(declared_type: str, type: pa.DataType) -> bool:
    """Whether the types alone show that the column keeps the values as they are."""
    stored, affinity = storage_class(type), affinity_of(declared_type)
    if pa.types.is_list(type) or stored == "BLOB":
        return True
    return type != pa.uint64() and _keeps_class(affinity, stored)


def _keeps_class(affinity: str, stored: str) -> bool:
    return affinity in (stored, "BLOB") or (affinity in ("INTEGER", "NUMERIC") and stored != "TEXT")


def changed_values(declared_type: str, values: pa.Array) -> list[Any]:
    """Some of the values that the column would turn into others, where `keeps_every_value` could not tell."""
    stored, affinity = storage_class(values.type), affinity_of(declared_type)
    if _keeps_class(affinity, stored):
        largest = pc.max(values).as_py() or 0
        return [largest] if largest > _LARGEST_INTEGER else []
    if pa.types.is_decimal(values.type):
        return [value for value in values.to_pylist() if _as_stored_number(value) != value]
    if stored == "TEXT":
        texts = sql_texts(values)
        values = texts.filter(pc.match_substring_regex(texts, _NUMBER))
        if affinity != "REAL":
            values = values.filter(pc.invert(pc.match_substring_regex(values, _PLAIN_INTEGER)))
    return values[:1].to_pylist()


def _as_stored_number(value: Decimal) -> Decimal:
    """A decimal is rounded to a REAL. If that is whole it may then become an integer, which shows all its digits."""
    real = float(value)
    return Decimal(real) if real.is_integer() and abs(real) <= _LARGEST_INTEGER else Decimal(repr(real))


def parameters(column: pa.Array) -> list[Any]:
    """The values as the driver takes them. Equal values share one object, unless they are plain numbers."""
    if isinstance(column, pa.ListArray):
        return json_lists(column).to_pylist()
    if column.type == pa.bool_():  # The driver would search for an adapter for each one, which is slow.
        column = column.cast(pa.int64())
    if column.type in (pa.int64(), pa.float64()) and not column.null_count:
        return as_numpy(column, np.int64 if column.type == pa.int64() else np.float64).tolist()
    codes = ColumnCodes("parameters")
    encoded = codes.encode(column)
    values = sql_texts(codes.distinct()) if storage_class(column.type) == "TEXT" else codes.distinct()
    # NULL's code, -1, finds the None at the end.
    return np.array([*values.to_pylist(), None], object).take(encoded).tolist()
