"""Writes to SQLite, many rows to a statement."""

import sqlite3
from contextlib import closing
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from fpcore.db.base.target import DeclaredType, TableColumn, Target
from fpcore.db.base.values import is_binary
from fpcore.db.sqlite.values import changed_values, keeps_every_value, parameters, storage_class
from fpcore.model.columns import quote

STATEMENT_ROWS = 128
_FIRST_WITH_STRICT_TABLES = (3, 37)

_COLUMNS = """
SELECT name, type, dflt_value, pk > 0 AND upper(type) = 'INTEGER' AND sum(pk > 0) OVER () = 1 AS is_rowid
FROM pragma_table_info(\0, \0)
"""
_IN_LONGER_KEYS = """
SELECT c.name FROM pragma_index_list(\0, \0) i, pragma_index_info(i.name, \0) c
WHERE i."unique" AND (SELECT count(*) FROM pragma_index_info(i.name, \0)) > 1
"""


class SqliteTarget(Target[str]):
    """The transaction's BEGIN IMMEDIATE has already shut other writers out."""

    #: The attached database that the table is in.
    home: str

    @property
    def _catalog(self) -> str:
        return f"{quote(self.home)}.sqlite_master"

    def find(self, *, exclusive: bool) -> bool:
        # SQLite looks for a bare name among the temporary tables first, and then in the order of attachment.
        attached = self.run("SELECT name FROM pragma_database_list ORDER BY name <> 'temp', seq").scalars().all()
        for home in attached if self.name.schema is None else [self.name.schema]:
            self.home = home
            sql = f"SELECT type FROM {self._catalog} WHERE name = \0 COLLATE NOCASE AND type <> 'trigger'"
            kind = self.run(sql, self.name.name).scalar()
            if kind == "table":
                return True
            if kind is not None:
                raise self.refuse("it is a view or an index, not a table.")
        self.home = self.name.schema or "main"
        return False

    def describe(self) -> list[TableColumn[str]]:
        name, home = self.name.name, self.home
        in_longer_keys = self.run(_IN_LONGER_KEYS, name, home, home, home).scalars().all()
        is_strict = sqlite3.sqlite_version_info >= _FIRST_WITH_STRICT_TABLES and bool(
            self.run("SELECT strict FROM pragma_table_list(\0) WHERE schema = \0", name, home).scalar()
        )
        return [
            TableColumn(
                column.name,
                # In a strict table ANY converts nothing, like a column that has no type.
                type="" if is_strict and column.type.upper() == "ANY" else column.type,
                declared_type=column.type,
                default=column.dflt_value,
                is_automatic=bool(column.is_rowid),
                slices_table=column.name in in_longer_keys,
            )
            for column in self.run(_COLUMNS, name, home)
        ]

    def create(self) -> None:
        # With no rowid, the rows are stored once, in the key's own tree.
        self.create_with_key(self.rows.key, sqlite_with_rowid=len(self.rows.key) <= 1)

    def new_type(self, column: pa.Field) -> str:
        source = self.source_type(column.name)
        if source is None or pa.types.is_list(column.type):
            return storage_class(column.type)
        type = storage_class(column.type) if self.inherited_type(column.name) is None else source.name
        return f"{type} COLLATE {source.collation}" if source.collation else type

    def holds(self, type: str, column: pa.Field) -> bool:
        return pa.types.is_list(column.type) or not self._changed_values(column, type)

    def check_delete(self) -> None:
        referrers = f"""
            SELECT min(t.name) FROM {self._catalog} t, pragma_foreign_key_list(t.name, \0) k
            WHERE t.type = 'table' AND k."table" = \0 COLLATE NOCASE
                AND k.on_delete IN ('CASCADE', 'SET NULL', 'SET DEFAULT')"""
        if referrer := self.run(referrers, self.home, self.name.name).scalar():
            raise self.refuse_cascade(referrer)

    def check_values(self) -> None:
        for column in self.rows.schema:
            if changed := self._changed_values(column, self.column(column.name).type):
                raise self.refuse_change(column.name, changed[0])

    def _changed_values(self, column: pa.Field, declared_type: str) -> list[Any]:
        if keeps_every_value(declared_type, column.type):
            return []
        return changed_values(declared_type, self.rows.codes(column.name).distinct())

    def literal(self, name: str, value: pa.Array) -> sa.ColumnElement[Any]:
        return sa.literal(parameters(value)[0], DeclaredType(self.column(name).type))

    def as_json_array(self, values: sa.ColumnElement[Any], column: pa.Field) -> sa.ColumnElement[Any]:
        if pa.types.is_list(column.type):
            return sa.func.printf("[%s]", sa.func.group_concat(sa.func.coalesce(values, "null")))
        if is_binary(column.type):
            return sa.func.json_group_array(sa.func.printf("\\x%s", sa.func.lower(sa.func.hex(values))))
        return sa.func.json_group_array(sa.cast(values, sa.Text))

    def insert(self) -> int:
        driver, width = self.link.driver, len(self.rows.schema)
        most_rows = max(min(STATEMENT_ROWS, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width), 1)
        taken = 0
        with closing(driver.cursor()) as cursor:
            for batch in self.rows.batches(in_key_order=True):
                values: list[Any] = [None] * (len(batch) * width)
                for place, column in enumerate(batch.columns):
                    values[place::width] = parameters(column)
                # The rows that are left over go one to a statement, so that only two statements are ever compiled.
                in_full_statements = len(batch) - len(batch) % most_rows
                taken += self._insert_rows(cursor, values, range(0, in_full_statements, most_rows))
                taken += self._insert_rows(cursor, values, range(in_full_statements, len(batch)))
        return taken

    def _insert_rows(self, cursor: sqlite3.Cursor, values: list[Any], starts: range) -> int:
        """Insert `starts.step` rows from each start. `values` holds one row after another."""
        if not starts:
            return 0
        names = self.rows.schema.names
        width, row = len(names), f"({','.join('?' * len(names))})"
        # OR ABORT overrides a table's own conflict rule, which might drop rows or end the caller's transaction.
        head = f"INSERT OR ABORT INTO {self.name.sql} ({', '.join(map(quote, names))}) VALUES "
        groups = (values[start * width : (start + starts.step) * width] for start in starts)
        return cursor.executemany(head + ",".join([row] * starts.step), groups).rowcount
