"""Writes to Postgres: lock, DELETE, binary COPY.

Readers go on meanwhile, and older snapshots keep the old rows. TRUNCATE or a renamed staging table would
make them wait, and then show those snapshots nothing.
"""

from functools import cached_property
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fpcore.db.base.connection import SAVEPOINT, Link, bracketed
from fpcore.db.base.failures import error_code, error_text
from fpcore.db.base.rows import Rows
from fpcore.db.base.sql import TableName, run
from fpcore.db.base.target import DeclaredType, TableColumn, Target
from fpcore.db.base.values import element_type, sql_texts
from fpcore.db.postgres import catalog
from fpcore.db.postgres.types import PostgresType, type_named
from fpcore.db.postgres.wire import (
    CopyColumn,
    ValueWouldChange,
    Wire,
    casts_from_text,
    copy_in,
    local_wire,
    natural_type,
    server_wire,
)
from fpcore.errors import TargetError
from fpcore.model.columns import quote

_LONGEST_NAME = 63
#: The SQLSTATEs for bad data, a broken constraint, and a cast or an operator that does not exist.
_CANNOT_CONVERT = ("22", "23", "42846", "42883")

_KNOWN_HERE = """
SELECT to_regtype(\0) IS NOT NULL AS has_type,
    (SELECT typnotnull FROM pg_catalog.pg_type WHERE oid = to_regtype(\0)) AS forbids_null,
    to_regcollation(\0) IS NOT NULL AS has_collation
"""


class PostgresTarget(Target[PostgresType]):
    #: How each column is sent. `check_values` works these out.
    _copy_columns: list[CopyColumn]

    def __init__(self, link: Link, name: TableName, rows: Rows, *others: Any, **options: Any) -> None:
        # The rows of a Postgres array must all have one length, and a sequence's steps do not.
        super().__init__(link, name, rows.with_nested_lists_as_json(), *others, **options)

    def column_key(self, name: str) -> str:
        return name

    def find(self, *, exclusive: bool) -> bool:
        for name in (self.name.name, *self.rows.schema.names):
            if len(name.encode()) > _LONGEST_NAME:
                raise self.refuse(f"Postgres would cut the name {name!r} to {_LONGEST_NAME} bytes.")
        kind = catalog.relation_kind(self.link.connection, self.name) or self._kind_after_other_creators()
        if kind is None:
            return False
        if kind == catalog.TOO_NEW:
            raise self._refuse_stale_snapshot()
        if kind not in catalog.TABLE_KINDS:
            raise self.refuse("it is a view or another object, not a table.")
        if exclusive:
            self.run(f"LOCK TABLE {self.name.sql} IN SHARE ROW EXCLUSIVE MODE")
        return True

    def _kind_after_other_creators(self) -> str | None:
        """Take our turn to create the table. CREATE TABLE IF NOT EXISTS races, and always needs the privilege."""
        key = "hashtextextended(concat('fpcore ', coalesce(\0, current_schema()::text), '.', \0::text), 0)"
        self.run(f"SELECT pg_advisory_xact_lock({key})", self.name.schema, self.name.name)
        # Locking any table anew makes the session notice what was created while it waited.
        self.run("SELECT FROM pg_catalog.pg_am LIMIT 0")
        return catalog.relation_kind(self.link.connection, self.name)

    @cached_property
    def _hypertable_dimensions(self) -> list[str]:
        return [] if self.is_new else catalog.hypertable_dimensions(self.link.connection, self.name)

    def describe(self) -> list[TableColumn[PostgresType]]:
        return catalog.table_columns(self.link.connection, self.name, self._hypertable_dimensions)

    def create(self) -> None:
        # The key is added after the rows, which is quicker than growing its index row by row.
        self.create_with_key(())

    def new_type(self, column: pa.Field) -> str:
        if column.name in self.rows.json_columns:
            return "jsonb"
        type, collation = natural_type(element_type(column.type)), ""
        if source := self.source_type(column.name):
            # Another database may lack the source's enum, domain or collation.
            known = self.run(_KNOWN_HERE, source.name, source.name, source.collation).one()
            if known.has_type and not (known.forbids_null and column.name in self.rows.nullable):
                type = self.inherited_type(column.name) or type
            if known.has_collation:
                collation = f" COLLATE {source.collation}"
        return f"{type}[]{collation}" if pa.types.is_list(column.type) else f"{type}{collation}"

    def holds(self, type: str, column: pa.Field) -> bool:
        if type == natural_type(element_type(column.type)):
            return True
        connection = self.link.connection
        try:
            with bracketed(self.link, SAVEPOINT):  # A value that does not fit may be an error.
                server_wire(connection, self.rows.codes(column.name), type_named(connection, type), is_source_type=True)
        except ValueWouldChange:
            return False
        except sa.exc.DBAPIError as error:
            if not error_code(error).startswith(_CANNOT_CONVERT):
                raise
            return False
        return True

    def time_as_text(self, time: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        """JSON has ISO times whatever the session's `DateStyle`."""
        return sa.func.btrim(sa.cast(sa.func.to_json(time), sa.Text), '"')

    @cached_property
    def _delete_hazards(self) -> catalog.DeleteHazards:
        return catalog.delete_hazards(self.link.connection, self.name)

    def check_delete(self) -> None:
        hazards = self._delete_hazards
        if hazards.has_row_security:
            raise self.refuse(
                "row-level security could hide old rows from DELETE. Write as a role that it does not bind."
            )
        if hazards.cascades_into:
            raise self.refuse_cascade(hazards.cascades_into)
        # A hypertable's chunks inherit from it, but they hold only its own rows.
        if hazards.inherited_by and not self._hypertable_dimensions:
            raise self.refuse(f"deleting its rows would also empty {hazards.inherited_by}, which inherits from it.")
        if hazards.has_rule:
            raise self.refuse("a rule rewrites DELETE on it.")
        if hazards.has_snapshot and self._snapshot_may_hide_rows():
            raise self._refuse_stale_snapshot()

    def may_have_triggers(self) -> bool:
        return self._delete_hazards.has_triggers

    def _refuse_stale_snapshot(self) -> TargetError:
        return self.refuse(
            "this transaction's REPEATABLE READ snapshot may be older than the table's rows, so DELETE could miss "
            "some. Write in a new or a READ COMMITTED transaction, or pass the Engine."
        )

    def _snapshot_may_hide_rows(self) -> bool:
        """Only another connection can see rows that were committed after our snapshot. Our lock holds them still."""
        if not self.link.spare_connections():
            return True
        oid, oldest_unseen = self.run(
            "SELECT to_regclass(\0)::oid::bigint, pg_snapshot_xmin(pg_current_snapshot())::xid::text", self.name.sql
        ).one()
        with self.link.another_connection() as other:
            other.execution_options(isolation_level="READ COMMITTED")
            run(other, "SET LOCAL lock_timeout = '1s'; SET LOCAL row_security = off")
            name = run(other, f"SELECT oid::regclass::text FROM pg_catalog.pg_class WHERE oid = {oid}").scalar()
            if name is None:  # Our own transaction created the table.
                return False
            is_recent = f"age(xmin) BETWEEN 0 AND age(xid '{oldest_unseen}')"
            try:
                return bool(run(other, f"SELECT EXISTS (SELECT FROM {name} WHERE {is_recent})").scalar())
            except sa.exc.DBAPIError:
                return True

    def check_values(self) -> None:
        self._copy_columns = [
            CopyColumn(self._wire(column), self.column(column.name).type.oid) for column in self.rows.schema
        ]

    def _wire(self, column: pa.Field) -> Wire:
        name, type = column.name, self.column(column.name).type
        if pa.types.is_list(column.type) != type.is_array:
            raise self.refuse(f"column {name} {'must not' if type.is_array else 'must'} be an array.")
        source = self.source_type(name)
        is_json = name in self.rows.json_columns and type.base == "jsonb"
        is_source_type = is_json or (source is not None and source.name == type.name)
        is_utf8 = self.link.driver.info.parameter_status("client_encoding") == "UTF8"
        if wire := local_wire(element_type(column.type), type, is_utf8=is_utf8, is_source_type=is_source_type):
            return wire
        try:
            return server_wire(self.link.connection, self.rows.codes(name), type, is_source_type=is_source_type)
        except ValueWouldChange as change:
            raise self.refuse_change(name, change.value) from None
        except sa.exc.DBAPIError as error:
            if not error_code(error).startswith(_CANNOT_CONVERT):
                raise
            cause = f"column {name}, of type {type.name}, cannot hold its values: {error_text(error)}."
            raise self.refuse(cause) from error

    def literal(self, name: str, value: pa.Array) -> sa.ColumnElement[Any]:
        literal: sa.ColumnElement[Any] = sa.literal(sql_texts(value)[0].as_py(), sa.Text)
        for type in ("text", *casts_from_text(value.type, self.column(name).type)):
            literal = sa.cast(literal, DeclaredType(type))
        return literal

    def as_json_array(self, values: sa.ColumnElement[Any], column: pa.Field) -> sa.ColumnElement[Any]:
        type = self.column(column.name).type
        # As JSON, a char(n) would keep its padding, and a long number would be rounded.
        if type.base in ("bpchar", "numeric"):
            values = sa.cast(values, DeclaredType("text[]" if type.is_array else "text"))
        return sa.cast(sa.func.json_agg(values), sa.Text)

    def insert(self) -> int:
        destination = f"{self.name.sql} ({', '.join(map(quote, self.rows.schema.names))})"
        batches = self.rows.batches(in_key_order=not self.is_new)
        taken = copy_in(self.link.driver, destination, batches, self._copy_columns)
        if self.is_new and self.rows.key:
            self.run(f"ALTER TABLE {self.name.sql} ADD PRIMARY KEY ({', '.join(map(quote, self.rows.key))})")
        return taken
