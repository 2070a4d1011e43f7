"""What Postgres says of a query's column types."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, false, select, true

from fpcore.db.base.source import Source
from fpcore.db.base.sql import run, sql_column
from fpcore.model.columns import SqlType

_FOLDS = {"citext": "utf8_lower", "bpchar": "ascii_rtrim_whitespace"}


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
    #: Texts are equal only if their bytes are.
    deterministic: bool = True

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
    return [PostgresType(*row) for row in run(connection, _DESCRIBE, oids, modifiers)]


def _modifier(cursor: Any, i: int) -> int:
    if hasattr(cursor, "pgresult"):
        return cursor.pgresult.fmod(i)
    column = cursor.description[i]  # psycopg2 keeps only what it makes of the modifier
    if column.precision is not None:
        return -1 if column.precision == 0xFFFF else (column.precision << 16 | column.scale) + 4
    sized = column.type_code in (1042, 1043, 1014, 1015, 1231)  # char, varchar, their arrays, numeric[]
    return column.internal_size + 4 if sized and column.internal_size >= 0 else -1


def column_types(connection: Connection, source: Source) -> list[PostgresType]:
    """The types of the source's columns. It reads no row."""
    n = len(source.names)
    no_rows = source.query.where(false()).subquery("s")
    collation = "pg_collation_for(c{0}::text)"
    facts = [
        "c{0}",
        "pg_typeof(c{0})::oid::bigint",
        f"nullif({collation}, '\"default\"')",
        f"(SELECT collisdeterministic FROM pg_catalog.pg_collation WHERE oid = to_regcollation({collation}))",
    ]
    one_row = select(sql_column("1")).subquery("one").outerjoin(no_rows, true())
    columns = [sql_column(fact.format(i)) for fact in facts for i in range(n)]
    result = source.execute(connection, select(*columns).select_from(one_row))
    modifiers = [_modifier(result.cursor, i) for i in range(n)]
    row = result.one()
    return [
        replace(type, collation=row[2 * n + i], deterministic=row[3 * n + i] is not False)
        for i, type in enumerate(describe(connection, list(row[n : 2 * n]), modifiers))
    ]
