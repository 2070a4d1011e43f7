"""Writes to Postgres: lock, DELETE, binary COPY.

Readers go on meanwhile, and older snapshots keep the old rows. TRUNCATE or a renamed staging table would
make them wait, and then show those snapshots nothing.
"""

import json
from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
from sqlalchemy import exc

from fpcore.columnar.arrays import as_arrow
from fpcore.columnar.text import as_text
from fpcore.db.base.failures import error_code, error_text
from fpcore.db.base.sql import quote, run
from fpcore.db.base.target import Column, Target, column_list
from fpcore.db.postgres._copy import copy_rows
from fpcore.db.postgres.types import PostgresType, describe
from fpcore.db.postgres.wire import Wire, field, local_wire, natural_type

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_TRAILER = b"\xff\xff"
_CONVERT_BATCH = 50_000

# '?' is a table that exists, but was created after this transaction's snapshot.
_KIND = """
SELECT coalesce((SELECT relkind FROM pg_catalog.pg_class WHERE oid = found), '?')
FROM to_regclass(\0) found WHERE found IS NOT NULL
"""

_KNOWN = """
SELECT (SELECT NOT typnotnull FROM pg_catalog.pg_type WHERE oid = to_regtype(\0)), to_regcollation(\0) IS NOT NULL
"""

_COLUMNS = """
SELECT attname, atttypid::bigint, atttypmod, atthasdef OR attidentity <> '',
    EXISTS (SELECT FROM pg_catalog.pg_index
        WHERE indrelid = attrelid AND indisunique AND indnkeyatts > 1 AND attnum = ANY (indkey))
FROM pg_catalog.pg_attribute WHERE attrelid = to_regclass(\0) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

_DELETE_HAZARDS = """
WITH family AS (
    SELECT to_regclass(\0) AS oid UNION SELECT relid FROM pg_partition_tree(to_regclass(\0))
)
SELECT row_security_active(c.oid),
    (SELECT min(conrelid::regclass::text) FROM pg_catalog.pg_constraint
     WHERE confrelid IN (SELECT oid FROM family) AND confdeltype IN ('c', 'n', 'd')),
    (SELECT min(inhrelid::regclass::text) FROM pg_catalog.pg_inherits WHERE inhparent = c.oid AND relkind = 'r'),
    EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND ev_type = '4'),
    EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid IN (SELECT oid FROM family) AND NOT tgisinternal),
    current_setting('transaction_isolation') IN ('repeatable read', 'serializable') AND relpersistence <> 't'
FROM pg_catalog.pg_class c WHERE c.oid = to_regclass(\0)
"""


class PostgresTarget(Target):
    def find(self, *, exclusive: bool) -> bool:
        name = self.name
        if too_long := [each for each in (name.name, *self.schema.names) if len(each.encode()) > 63]:
            raise self.refuse(f"Postgres would cut the name {too_long[0]!r} to 63 bytes.")
        kind = self.run(_KIND, name.sql).scalar()
        if kind is None:
            # CREATE TABLE IF NOT EXISTS races, and needs a privilege even where the table exists.
            key = "hashtextextended(concat('fpcore ', coalesce(\0, current_schema()::text), '.', \0::text), 0)"
            self.run(f"SELECT pg_advisory_xact_lock({key})", name.schema, name.name)
            # Locking any table anew makes the session notice what was created while it waited.
            self.run("SELECT FROM pg_catalog.pg_am LIMIT 0")
            kind = self.run(_KIND, name.sql).scalar()
        if kind is None:
            return False
        if kind == "?":
            raise self._stale()
        if kind not in "rp":
            raise self.refuse("it is a view or another object, not a table.")
        if exclusive:
            self.run(f"LOCK TABLE {name.sql} IN SHARE ROW EXCLUSIVE MODE")
        self._describe()
        return True

    def _describe(self) -> None:
        found = self.run(_COLUMNS, self.name.sql).all()
        types = describe(self.link.connection, [row[1] for row in found], [row[2] for row in found])
        self.columns = {row[0]: Column(type, row[3], row[4]) for row, type in zip(found, types, strict=True)}

    def _source_type(self, name: str) -> str | None:
        type = self.rows.sql_types.get(name)
        return type.name if type and type.dialect == "postgresql" else None

    def create(self) -> None:
        types, known = [], {}
        for column in self.schema:
            is_list = pa.types.is_list(column.type)
            type, collation = natural_type(column.type.value_type if is_list else column.type), None
            if self._source_type(column.name):
                # Another database may lack the source's enum, domain or collation.
                source = self.rows.sql_types[column.name]
                if source not in known:
                    known[source] = self.run(_KNOWN, source.name, source.collation).one()
                allows_null, has_collation = known[source]
                if allows_null or (allows_null is not None and column.name not in self.rows.nullable):
                    type = source.name
                collation = source.collation if has_collation else None
            types.append(type + "[]" * is_list + (f" COLLATE {collation}" if collation else ""))
        self.run(f"CREATE TABLE {self.name.sql} ({self.definitions(types)})")
        self._describe()

    def check_delete(self) -> bool:
        secured, referrer, heir, has_rule, has_triggers, has_snapshot = self.run(
            _DELETE_HAZARDS, *[self.name.sql] * 3
        ).one()
        if secured:
            raise self.refuse(
                "row-level security could hide old rows from DELETE. Write as a role that it does not bind."
            )
        if referrer:
            raise self.refuse(f"deleting its rows would cascade into {referrer} through a foreign key.")
        if heir:
            raise self.refuse(f"deleting its rows would also empty {heir}, which inherits from it.")
        if has_rule:
            raise self.refuse("a rule rewrites DELETE on it.")
        if has_snapshot and self._may_hide_rows():
            raise self._stale()
        return has_triggers

    def _stale(self) -> Exception:
        return self.refuse(
            "this transaction's REPEATABLE READ snapshot may be older than the table's rows, so DELETE could miss "
            "some. Write in a new or a READ COMMITTED transaction, or pass the Engine."
        )

    def _may_hide_rows(self) -> bool:
        """Only another connection can see rows that were committed after our snapshot. Our lock holds them still."""
        if not self.link.spare_connections():
            return True
        oid, horizon = self.run(
            "SELECT to_regclass(\0)::oid::bigint, pg_snapshot_xmin(pg_current_snapshot())::xid::text",
            self.name.sql,
        ).one()
        with self.link.another_connection() as other:
            other.execution_options(isolation_level="READ COMMITTED")
            run(other, "SET LOCAL lock_timeout = '1s'; SET LOCAL row_security = off")
            name = run(other, f"SELECT oid::regclass::text FROM pg_catalog.pg_class WHERE oid = {oid}").scalar()
            if name is None:  # this transaction created it
                return False
            try:
                recent = f"SELECT EXISTS (SELECT FROM {name} WHERE age(xmin) BETWEEN 0 AND age(xid '{horizon}'))"
                return bool(run(other, recent).scalar())
            except exc.DBAPIError:
                return True

    def check_values(self) -> None:
        info = self.link.driver.info
        utf8 = info.parameter_status("client_encoding") == "UTF8"
        self.wires: list[Wire] = []
        for column in self.schema:
            type: PostgresType = self.columns[column.name].type
            is_list = pa.types.is_list(column.type)
            if is_list != type.is_array:
                raise self.refuse(f"column {column.name} must {'' if is_list else 'not '}be an array.")
            values = column.type.value_type if is_list else column.type
            same_type = type.name == self._source_type(column.name)
            self.wires.append(
                local_wire(values, type, utf8, same_type) or self._server_wire(column.name, type, same_type)
            )

    def _server_wire(self, name: str, type: PostgresType, same_type: bool) -> Wire:
        """Have the server convert each distinct value to the column's type, and say whether that changed it."""
        codes, values = self.rows.distinct(name)
        converted, natural = f"CAST(value AS {type.name})", natural_type(values.type)
        if same_type:
            kept = "true"
        elif natural == "text":
            kept = f"format('%s', {converted}) COLLATE \"C\" = value"
        else:
            kept = "false" if type.is_text else f"CAST({converted} AS {natural}) = CAST(value AS {natural})"
        sql = f"""
            SELECT substr(record_send(ROW({converted})), 13), {kept}
            FROM json_array_elements_text(CAST(\0 AS json)) WITH ORDINALITY AS given(value, n) ORDER BY n"""
        wire: list[bytes] = []
        for first in range(0, len(values), _CONVERT_BATCH):
            texts = as_text(values[first : first + _CONVERT_BATCH]).to_pylist()
            try:
                found = self.run(sql, json.dumps(texts, ensure_ascii=False)).all()
            except exc.DBAPIError as error:
                if not error_code(error).startswith(("22", "23", "42846", "42883")):
                    raise
                raise self.refuse(
                    f"column {name}, of type {type.name}, cannot hold its values: {error_text(error)}."
                ) from error
            if changed := [text for text, row in zip(texts, found, strict=True) if not row[1]]:
                raise self.changed_value(name, type.name, changed[0])
            wire += [bytes(row[0]) for row in found]
        by_code = pa.array(wire, pa.large_binary())

        def look_up(batch: pa.Array) -> pa.Array:
            encoded = codes.encode(batch)
            return by_code.take(as_arrow(encoded, present=encoded >= 0))

        return look_up

    def equals(self, name: str, value: pa.Array) -> tuple[str, Any]:
        return f"{quote(name)} = CAST(CAST(\0 AS text) AS {self.columns[name].type.name})", as_text(value)[0].as_py()

    def insert(self, *, created: bool) -> int:
        oids = [self.columns[name].type.oid for name in self.schema.names]
        blocks = chain(
            [_COPY_HEADER],
            (
                copy_rows(
                    [field(*each) for each in zip(batch.columns, self.wires, oids, strict=True)], len(batch)
                ).tobytes()
                for batch in self.rows.batches(in_key_order=not created)
            ),
            [_COPY_TRAILER],
        )
        sql = f"COPY {self.name.sql} ({column_list(self.schema.names)}) FROM STDIN (FORMAT binary)"
        with self.link.driver.cursor() as cursor:
            if hasattr(cursor, "copy"):
                with cursor.copy(sql) as copy:
                    for block in blocks:
                        copy.write(block)
            else:
                _copy_with_psycopg2(cursor, sql, blocks)
            taken = cursor.rowcount
        if created and self.rows.key:  # quicker to build afterwards than row by row
            self.run(f"ALTER TABLE {self.name.sql} ADD PRIMARY KEY ({column_list(self.rows.key)})")
        return taken


def _copy_with_psycopg2(cursor: Any, sql: str, blocks: Iterator[bytes]) -> None:
    """psycopg2 reports any exception from the data's reader, Ctrl-C too, as a failed query."""
    raised: list[BaseException] = []

    def read(size: int = -1) -> bytes:
        try:
            return next(filter(None, blocks), b"")
        except BaseException as error:
            raised.append(error)
            raise

    try:
        cursor.copy_expert(sql, SimpleNamespace(read=read, readline=read))
    finally:
        if raised:
            raise raised[0]
