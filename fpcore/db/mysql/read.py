"""Reads MySQL and MariaDB in packed chunks: a large InnoDB table by ranges of its key, the rest by one statement."""

from contextlib import suppress
from dataclasses import replace

from sqlalchemy import bindparam, column, exc, func, literal_column, quoted_name, select, true

from fpcore.db.base.packed import PackedReader
from fpcore.db.base.packing import CellPacking, Packing
from fpcore.db.base.plan import Packings, ReadPlan, one_chunk_plan, packed, range_bounds, sorted_chunks_plan
from fpcore.db.base.retries import CannotPack, Precautions
from fpcore.db.base.sql import run
from fpcore.db.mysql import catalog
from fpcore.db.mysql.catalog import ColumnFacts, as_str, backquote, table_sql
from fpcore.db.mysql.connection import has_open_transaction, session_settings
from fpcore.db.mysql.packing import Family, MySqlColumn, MySqlPacking, family_and_collation
from fpcore.db.mysql.types import MySqlType
from fpcore.errors import LimitExceeded, TransientError
from fpcore.model.columns import SqlType
from fpcore.model.encoded import EncodedBaskets

#: A range holds about this many rows, if the keys are spread evenly.
RANGE_ROWS = 100_000
#: A guess at a packed value's size, for choosing between one chunk and many.
_BYTES_PER_VALUE = 8


class MySqlReader(PackedReader):
    _packet_bytes: int
    #: The columns of the source's table or view, by their names in lower case. A query has none.
    _declared: dict[str, ColumnFacts]

    def begin(self, precautions: Precautions) -> None:
        """A statement that reads no row locks its tables against DDL, and leaves the snapshot to a later one."""
        connection, table = self.link.connection, self.source.table
        self.source.execute(connection, self.source.no_rows()).close()
        self._packet_bytes = run(connection, "SELECT @@group_concat_max_len").scalar()
        columns = [] if table is None else catalog.column_facts(connection, table)
        self._declared = {facts.name.lower(): facts for facts in columns}

    def plan(self, precautions: Precautions) -> ReadPlan:
        source, packings = self.source, self._packings(precautions)
        if precautions.chunk_bits is None:
            facts = None if source.table is None else catalog.table_facts(self.link.connection, source.table)
            n_rows = facts.estimated_rows if facts else 0
            # Only InnoDB has snapshots, and only in our own transaction is it sure that all statements share one.
            has_snapshot = facts is not None and facts.engine == "InnoDB" and not self.link.borrowed
            if has_snapshot and n_rows > RANGE_ROWS and (key := self._integer_key()):
                return self._ranges_plan(key, n_rows, packings)
            if source.is_filtered or n_rows * _BYTES_PER_VALUE < self._packet_bytes:
                return one_chunk_plan(source.query, packings)
        plan = sorted_chunks_plan(source.query, packings, precautions.bits_per_chunk, keep_order=source.keeps_order)
        return replace(plan, query=plan.query.execution_options(stream_results=True, max_row_buffer=1))

    def read(self) -> EncodedBaskets:
        has_older_snapshot = self.link.borrowed and has_open_transaction(self.link)
        try:
            encoded = super().read()
        except CannotPack:
            raise LimitExceeded(
                f"A value in {self.source} is longer than the server's max_allowed_packet. Raise it, or filter the row."
            ) from None
        if has_older_snapshot and self._was_swapped(is_empty=not encoded.catalog.rows_read):
            raise TransientError(
                f"The rows of {self.source} were loaded after this transaction's snapshot was taken, so some would be "
                "missing. Try again in a new transaction, or pass the Engine or the URL."
            )
        return encoded

    def _was_swapped(self, *, is_empty: bool) -> bool:
        """Whether another connection shows that RENAME TABLE has put in a table whose rows the snapshot cannot see.

        The server gives no error for that, and no lock could be taken in time to prevent it.
        """
        if not self.link.spare_connections():
            return False
        own, source = self.link.connection, self.source
        # The other connection may lack a temporary table, or be kept waiting by a lock of the caller's.
        with (
            suppress(exc.DBAPIError),
            self.link.another_connection() as other,
            session_settings(other, {"lock_wait_timeout": "1"}),
        ):
            if run(own, "SELECT database()").scalar() != run(other, "SELECT database()").scalar():
                return False
            if source.table and catalog.created_at(own, source.table) != catalog.created_at(other, source.table):
                return True
            return is_empty and source.execute(other, source.query.limit(1)).first() is not None
        return False

    def _packings(self, precautions: Precautions) -> Packings:
        packings: dict[str, Packing] = {name: MySqlPacking(each) for name, each in self._columns().items()}
        if self.source.splits_cells:
            item = self.source.roles.item
            packings[item] = CellPacking(self.source, packings[item])
        return packings

    def _columns(self) -> dict[str, MySqlColumn]:
        """Learn each column's type and collation from one row of NULLs."""
        connection, names = self.link.connection, self.source.names
        # Without the limit, MariaDB would merge the subquery into the join, and scan the whole table for a match.
        no_rows = self.source.no_rows().limit(0).subquery("s")
        one_row = select(literal_column("1")).subquery("one").outerjoin(no_rows, true())
        query = select(*no_rows.c, *map(func.collation, no_rows.c)).select_from(one_row)
        with self.source.execute(connection, query) as result:
            descriptions, collations = result.cursor.description[: len(names)], result.one()[len(names) :]
        columns = {}
        for name, description, claimed in zip(names, descriptions, map(as_str, collations), strict=True):
            _, type_code, _, _, _, scale, _ = description
            family, collation = family_and_collation(type_code, claimed)
            declared = self._declared.get(name.lower())
            # A TIME is read as text, so a result table gives it a text column.
            type_name = "" if declared is None or family is Family.TIME else declared.type
            sql_type = SqlType(self.link.dialect, type_name, collation if family is Family.TEXT else None)
            columns[name] = MySqlColumn(family, collation, scale, sql_type, connection, self._packet_bytes)
        return columns

    def _integer_key(self) -> str | None:
        """The first column of the table's primary key, if it is an integer that the account may read."""
        assert self.source.table is not None
        key = catalog.unique_keys(self.link.connection, self.source.table).get("PRIMARY")
        facts = self._declared.get(key[0].lower()) if key else None
        if facts is None or "select" not in facts.privileges:
            return None
        return facts.name if MySqlType.parse(facts.type).is_integer else None

    def _ranges_plan(self, key: str, n_rows: int, packings: Packings) -> ReadPlan:
        assert self.source.table is not None
        bounds = f"SELECT min({backquote(key)}), max({backquote(key)}) FROM {table_sql(self.source.table)}"
        least, most = (bound or 0 for bound in run(self.link.connection, bounds).one())
        step = (most - least) * RANGE_ROWS // n_rows + 1
        ranges = [range_bounds(first, min(first + step - 1, most)) for first in range(least, most + 1, step)]
        in_range = column(quoted_name(key, quote=True)).between(bindparam("fpcore_first"), bindparam("fpcore_last"))
        return ReadPlan(packings=packings, query=packed(self.source.query.where(in_range), packings), ranges=ranges)
