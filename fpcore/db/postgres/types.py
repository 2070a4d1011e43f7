"""What Postgres says of a query's column types."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, select, true

from fpcore.db.base.source import Source, column_label
from fpcore.db.base.sql import run, sql_column
from fpcore.model.columns import SqlType

INTEGER_DTYPES = {"int2": np.int16, "int4": np.int32, "int8": np.int64}
#: Postgres counts from the year 2000, which began this many days after Arrow's 1970.
EPOCH_DAYS = 10_957

_FOLDS = {"citext": "utf8_lower", "bpchar": "ascii_rtrim_whitespace"}

_NO_MODIFIER = -1
#: A modifier is this much more than a length, or than a precision times `_SCALES` plus a scale.
_MODIFIER_BASE = 4
_SCALES = 2**16
_PSYCOPG2_NO_PRECISION = 0xFFFF
#: The numbers of char, varchar, their arrays and numeric[], whose modifier psycopg2 gives as a size.
_PSYCOPG2_SIZED_TYPES = (1042, 1043, 1014, 1015, 1231)


@dataclass(frozen=True)
class PostgresType:
    """A type, or for an array its elements' type."""

    name: str
    oid: int
    #: The name under any domains, such as `int8` or `varchar`; `enum` for any enum.
    base: str
    is_text: bool
    is_array: bool
    #: Postgres' own code for the length, or the precision and scale; -1 for none.
    modifier: int
    collation: str | None = None
    #: Whether texts are equal only if their bytes are.
    deterministic: bool = True

    @property
    def has_modifier(self) -> bool:
        return self.modifier != _NO_MODIFIER

    @property
    def length(self) -> int | None:
        """The n of char(n) or varchar(n)."""
        return self.modifier - _MODIFIER_BASE if self.has_modifier else None

    @property
    def precision_and_scale(self) -> tuple[int, int] | None:
        """The p and s of numeric(p, s)."""
        return divmod(self.modifier - _MODIFIER_BASE, _SCALES) if self.has_modifier else None

    def sql_type(self) -> SqlType:
        fold = _FOLDS.get(self.base) if self.deterministic else "utf8_lower"
        return SqlType("postgresql", self.name, self.collation, fold)


_DESCRIBE = """
WITH RECURSIVE layers AS (
    SELECT n, type AS shown, type, modifier AS shown_modifier, modifier, false AS is_array, 0 AS depth
    FROM unnest(CAST(\0 AS oid[]), CAST(\0 AS int[])) WITH ORDINALITY AS given(type, modifier, n)
  UNION ALL  -- step under a domain, or into an array
    SELECT n, CASE WHEN typtype = 'd' THEN shown ELSE typelem END,
        CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END,
        CASE WHEN typtype = 'd' THEN shown_modifier ELSE modifier END, greatest(modifier, typtypmod),
        is_array OR typtype <> 'd', depth + 1
    FROM layers JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd' OR typlen = -1 AND typelem <> 0
)
SELECT DISTINCT ON (n) format_type(shown, CASE WHEN shown = type THEN shown_modifier ELSE -1 END), shown::bigint,
    CASE WHEN typtype = 'e' THEN 'enum' ELSE typname::text END, typcategory = 'S', is_array, modifier
FROM layers JOIN pg_catalog.pg_type t ON t.oid = type ORDER BY n, depth DESC
"""


def describe(connection: Connection, oids: list[int], modifiers: list[int]) -> list[PostgresType]:
    """Look up types by their numbers and modifiers."""
    return [PostgresType(*row) for row in run(connection, _DESCRIBE, oids, modifiers)]


def type_named(connection: Connection, name: str) -> PostgresType:
    """Look up a type as DDL spells it. A NULL is never cast to it, since a domain may forbid that."""
    value = f"(SELECT CAST(NULL AS {name}) WHERE false)"
    result = run(connection, f"SELECT {value} AS value, pg_typeof({value})::oid::bigint AS oid")
    modifier = _modifier(result.cursor, 0)
    (type,) = describe(connection, [result.one().oid], [modifier])
    return type


class _ColumnFacts(NamedTuple):
    """What one query reveals of a column. The fields hold first the SQL that asks, and then its answers."""

    #: The column itself, whose description in the cursor has the modifier.
    value: Any
    oid: Any
    collation: Any
    is_deterministic: Any


def column_types(connection: Connection, source: Source) -> list[PostgresType]:
    """Return the types of the source's columns, without reading a row."""
    questions = [sql for place in range(len(source.names)) for sql in _questions_about(column_label(place))]
    # The outer join gives one row of NULLs, which still have the columns' types and collations.
    one_row = select(sql_column("1")).subquery("one").outerjoin(source.no_rows().subquery("s"), true())
    result = source.execute(connection, select(*map(sql_column, questions)).select_from(one_row))
    width = len(_ColumnFacts._fields)
    starts = range(0, len(questions), width)
    modifiers = [_modifier(result.cursor, start) for start in starts]
    answers = result.one()
    columns = [_ColumnFacts(*answers[start : start + width]) for start in starts]
    return [
        replace(type, collation=column.collation, deterministic=column.is_deterministic is not False)
        for column, type in zip(columns, describe(connection, [each.oid for each in columns], modifiers), strict=True)
    ]


def _questions_about(column: str) -> _ColumnFacts:
    collation = f"pg_collation_for({column}::text)"
    return _ColumnFacts(
        value=column,
        oid=f"pg_typeof({column})::oid::bigint",
        collation=f"nullif({collation}, '\"default\"')",
        is_deterministic=(
            f"(SELECT collisdeterministic FROM pg_catalog.pg_collation WHERE oid = to_regcollation({collation}))"
        ),
    )


def _modifier(cursor: Any, place: int) -> int:
    """Return a result column's type modifier. psycopg2 keeps only what it makes of one, so that is put back."""
    if hasattr(cursor, "pgresult"):
        return cursor.pgresult.fmod(place)
    column = cursor.description[place]
    if column.precision == _PSYCOPG2_NO_PRECISION:
        return _NO_MODIFIER
    if column.precision is not None:
        return column.precision * _SCALES + column.scale + _MODIFIER_BASE
    has_size = column.type_code in _PSYCOPG2_SIZED_TYPES and column.internal_size >= 0
    return column.internal_size + _MODIFIER_BASE if has_size else _NO_MODIFIER
