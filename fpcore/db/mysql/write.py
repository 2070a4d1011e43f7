"""Writes to MySQL and MariaDB: a named lock, DELETE, and INSERTs of many rows each.

CREATE TABLE commits by itself there. So a new table is checked before it exists, is never made in a dry run or in a
caller's transaction, and is dropped again if filling it fails.
"""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fpcore.db.base.connection import undoing
from fpcore.db.base.rows import Rows
from fpcore.db.base.sql import Query
from fpcore.db.base.target import DeclaredType, TableColumn, Target
from fpcore.db.base.values import json_lists
from fpcore.db.mysql import catalog
from fpcore.db.mysql.catalog import backquote, collated, table_sql
from fpcore.db.mysql.connection import PACKED_BYTES, error_number, in_callers_transaction, is_mariadb
from fpcore.db.mysql.types import MySqlType, literals, natural_type, row_lists
from fpcore.errors import TransientError

STATEMENT_BYTES = 1 << 20
#: The old rows are read in parts this much smaller than a packet, since parts are uneven and JSON lengthens some text.
_PARTS_A_PACKET = 8
#: InnoDB's limit on a key. A character takes up to four bytes there, and no number or time takes more than 32.
_KEY_BYTES, _CHARACTER_BYTES, _NUMBER_BYTES = 3072, 4, 32
_TABLE_EXISTS, _NO_SUCH_TABLE = 1050, 1146
#: The run log has no key. Where the server demands one, it gets the column that MySQL itself can add to such a table.
_HIDDEN_KEY = "my_row_id"
#: `SELECT *` leaves an invisible column out. MySQL has them from 8.0.23, and each server skips the other's comment.
_HIDDEN_KEY_TYPE = "bigint unsigned AUTO_INCREMENT /*!80023 INVISIBLE */ /*M! INVISIBLE */"


class MySqlTarget(Target[MySqlType]):
    def find(self, *, exclusive: bool) -> bool:
        if exclusive:
            self._take_turn()
        facts = catalog.table_facts(self.link.connection, self.name)
        if facts is None:
            self._check_missing()
        elif facts.is_view:
            raise self.refuse("it is a view, not a table.")
        elif not facts.has_transactions:
            raise self.refuse(f"its engine, {facts.engine}, cannot undo a write. Alter the table to ENGINE=InnoDB.")
        return facts is not None

    def _take_turn(self) -> None:
        """Wait for fpcore's other writers of this table. LOCK TABLES would commit, and would shut readers out.

        In a caller's transaction this lock goes before the commit. The next writer's DELETE then waits for our rows.
        """
        schema = self.name.schema or self.run("SELECT database()").scalar()
        # The server allows a lock's name 64 characters.
        lock = "fpcore " + hashlib.sha224(f"{schema}.{self.name.name}".lower().encode()).hexdigest()
        if not self.run("SELECT get_lock(\0, \0)", lock, self.lock_timeout).scalar():
            raise TransientError(f"Another run is writing {self.name}. Try again, or raise lock_timeout=.")
        self.after_transaction.callback(self._run_quietly, f"DO release_lock('{lock}')")

    def _run_quietly(self, sql: str) -> None:
        """A connection that was lost has given up its lock, and a new one must not act in its place."""
        if not self.link.connection.invalidated:
            with undoing():
                self.run(sql)

    def _check_missing(self) -> None:
        """The catalog also omits a temporary table, and one that the account has no right on."""
        try:
            catalog.column_facts(self.link.connection, self.name)
        except sa.exc.DBAPIError as error:
            if error_number(error) != _NO_SUCH_TABLE:
                raise
        else:
            if catalog.table_facts(self.link.connection, self.name) is None:
                raise self.refuse("it is a temporary table, whose engine the server does not show. Use a plain one.")
        if self.name.schema is not None and not sa.inspect(self.link.connection).has_schema(self.name.schema):
            raise self.refuse(f"there is no database called {self.name.schema}.")

    def describe(self) -> list[TableColumn[MySqlType]]:
        if self.is_new:
            types = {column.name: self._new_base_type(column) for column in self.rows.schema}
            return [TableColumn(name, MySqlType.parse(type), declared_type=type) for name, type in types.items()]
        connection = self.link.connection
        keys = catalog.unique_keys(connection, self.name).values()
        in_longer_keys = {name for key in keys if len(key) > 1 for name in key}
        partitioning = catalog.partition_expressions(connection, self.name)
        return [
            TableColumn(
                column.name,
                MySqlType.parse(column.type),
                declared_type=column.type,
                default=column.default,
                is_automatic=any(word in column.extra.upper() for word in ("AUTO_INCREMENT", "VIRTUAL", "STORED")),
                slices_table=column.name in in_longer_keys or backquote(column.name) in partitioning,
                is_readable="select" in column.privileges,
            )
            for column in catalog.column_facts(connection, self.name)
        ]

    def create(self) -> None:
        """`describe` answers for a new table from its plan, and `settle` makes it only once the values are checked."""

    def open(self, *, exclusive: bool) -> None:
        super().open(exclusive=exclusive)
        if self.is_new and in_callers_transaction(self.link):
            raise self.refuse(
                "it does not exist, and in MySQL creating it would commit your transaction. "
                "Create it first, or pass the Engine or the URL for the first write."
            )
        self._is_exclusive = exclusive

    def settle(self) -> None:
        if not self.is_new or self.dry_run:
            return
        key, own_columns, exclusive = self.rows.key, [], self._is_exclusive
        if not key and catalog.requires_primary_keys(self.link.connection):
            key = (_HIDDEN_KEY,)
            own_columns.append(sa.Column(_HIDDEN_KEY, DeclaredType(_HIDDEN_KEY_TYPE), autoincrement=False))
        try:
            self.create_with_key(key, *own_columns, **{f"{self.link.dialect}_engine": "InnoDB"})
        except sa.exc.DBAPIError as error:
            # Writers of different tables hold different locks, so another may just have created the same log.
            if exclusive or error_number(error) != _TABLE_EXISTS:
                raise
        if exclusive:
            self.after_transaction.push(self._drop_after_failure)
        self.run("BEGIN")  # Creating the table has ended the transaction.

    def _drop_after_failure(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is not None:
            self._run_quietly(f"DROP TABLE {table_sql(self.name)}")

    def new_type(self, column: pa.Field) -> str:
        type = self._new_base_type(column)
        if not MySqlType.parse(type).is_text:
            return type
        source = self.source_type(column.name)
        if source is not None and source.collation and self._has_collation(source.collation):
            return f"{type} COLLATE {source.collation}"
        # The usual collations would take `Milk`, `milk` and `milk ` for one key.
        return f"{type} COLLATE {'utf8mb4_nopad_bin' if is_mariadb(self.link.connection) else 'utf8mb4_0900_bin'}"

    def _new_base_type(self, column: pa.Field) -> str:
        if column.name in self.rows.json_columns:
            return "json"
        type = self._preferred_type(column)
        parsed = MySqlType.parse(type)
        if column.name in self.rows.key and _is_string(parsed) and not 0 < _length(parsed) <= self._key_length:
            return f"{'varbinary' if parsed.is_binary else 'varchar'}({self._key_length})"
        return type

    def _preferred_type(self, column: pa.Field) -> str:
        inherited = None if pa.types.is_list(column.type) else self.inherited_type(column.name)
        return inherited or natural_type(column.type)

    def holds(self, type: str, column: pa.Field) -> bool:
        if not (type and (parsed := MySqlType.parse(type)).is_known):
            return False
        return all(parsed.stored(chunk).null_count == chunk.null_count for chunk in self.rows.chunks(column.name))

    @cached_property
    def _key_length(self) -> int:
        """How long each text column of the key can be, if they share the key's bytes equally."""
        types = [MySqlType.parse(self._preferred_type(self.rows.schema.field(name))) for name in self.rows.key]
        n_strings = sum(map(_is_string, types))
        return (_KEY_BYTES - _NUMBER_BYTES * (len(types) - n_strings)) // _CHARACTER_BYTES // n_strings

    def _has_collation(self, collation: str) -> bool:
        """The source may have been another server, and MySQL and MariaDB each lack some of the other's."""
        try:
            self.run("SELECT " + collated("''", collation)).close()
        except sa.exc.DBAPIError:
            return False
        return True

    def check_delete(self) -> None:
        if referrer := catalog.cascades_into(self.link.connection, self.name):
            raise self.refuse_cascade(referrer)

    def may_have_triggers(self) -> bool:
        return catalog.has_triggers(self.link.connection, self.name)

    def as_of_now(self, query: Query) -> Query:
        # DELETE acts on the latest rows, and so does a locking read. A plain one sees the transaction's snapshot.
        return query.with_for_update(read=True)

    def check_values(self) -> None:
        for name in self.rows.schema.names:
            chunks = self.rows.table[name].chunks if name in self.rows.table.column_names else self.rows.chunks(name)
            for chunk in chunks:
                self._stored(name, chunk)

    def _stored(self, name: str, values: pa.Array) -> pa.Array:
        """The values in the column's own type. It refuses them if that would change any."""
        type = self.column(name).type
        if pa.types.is_list(values.type) or name in self.rows.json_columns:
            if not type.holds_json:
                raise self.refuse(f"column {name} must be of type json, or a text type.")
            values = json_lists(values) if pa.types.is_list(values.type) else values
            if type.base == "json":
                return values
        stored = type.stored(values)
        if stored.null_count > values.null_count:
            changed = values.filter(pc.and_(values.is_valid(), stored.is_null()))[0].as_py()
            if changed in (float("inf"), float("-inf")):
                raise self.refuse(
                    f"column {name} has an infinite value, which MySQL cannot hold. Leave that column out."
                )
            raise self.refuse_change(name, changed)
        return stored

    def literal(self, name: str, value: pa.Array) -> sa.ColumnElement[Any]:
        return sa.literal_column(literals(self._stored(name, value))[0].as_py())

    def as_json_array(self, values: sa.ColumnElement[Any], column: pa.Field) -> sa.ColumnElement[Any]:
        if self.column(column.name).type.is_binary:
            values = sa.func.concat(sa.literal("\\x"), sa.func.lower(sa.func.hex(values)))
        cells: sa.ColumnElement[Any] = sa.cast(values, sa.Text)
        if not pa.types.is_list(column.type):
            cells = sa.func.json_quote(cells)
        return sa.func.concat("[", sa.func.group_concat(sa.func.coalesce(cells, "null")), "]")

    def in_parts(self, query: Query, columns: Sequence[pa.Field]) -> Query:
        row = sa.func.concat_ws(",", *(sa.cast(self.table.c[each.name], sa.LargeBinary) for each in columns))
        # Each value's quotes and comma are counted too.
        size = sa.func.sum(sa.func.length(row) + len('"",') * len(columns))
        n_bytes = self.execute(self.as_of_now(query.with_only_columns(size))).scalar() or 0
        n_parts = 1 + int(n_bytes) * _PARTS_A_PACKET // self.run(f"SELECT {PACKED_BYTES}").scalar()
        return query if n_parts == 1 else query.group_by(sa.func.mod(sa.func.crc32(row), n_parts))

    def append(self, row: Rows) -> None:
        if not (self.is_new and self.dry_run):
            super().append(row)

    def insert(self) -> int:
        names = self.rows.schema.names
        head = f"INSERT INTO {table_sql(self.name)} ({', '.join(map(backquote, names))}) VALUES "
        # The server hangs up on a longer statement, which would look like a fault that a retry could mend.
        most_bytes = self.run("SELECT @@max_allowed_packet").scalar() - 2 * len(head.encode())
        taken = 0
        with closing(self.link.driver.cursor()) as cursor:
            for batch in self.rows.batches(in_key_order=True):
                columns = [literals(self._stored(name, batch[name])) for name in names]
                for rows in row_lists(columns, min(STATEMENT_BYTES, most_bytes)):
                    if len(rows) > most_bytes:
                        raise self.refuse("one of the rows is longer than the server's max_allowed_packet allows.")
                    cursor.execute(head + rows)
                    taken += cursor.rowcount
        return taken


def _is_string(type: MySqlType) -> bool:
    return type.is_binary or (type.is_text and type.base != "enum")


def _length(type: MySqlType) -> int:
    """A string type's length, or 0 if it has none that a key could use."""
    return 0 if type.is_unbounded else type.length
