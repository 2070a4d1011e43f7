"""Reads Postgres in packed chunks."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import BigInteger, Connection, bindparam, cast, exc, func, select, text, true

from fpcore.columnar.arrays import as_arrow, as_mask
from fpcore.db.base.connection import unprepared
from fpcore.db.base.failures import error_code
from fpcore.db.base.packed import ONE_CHUNK_ROWS, Batches, Chunk, Chunks, PackedReader, TooLargeForOneChunk
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Prefixed, Query, run, sql_column
from fpcore.db.base.twins import Twin
from fpcore.db.postgres.packing import INTEGER_PAIRS, Integers, Packing, packing_for, unpack_pairs
from fpcore.db.postgres.snapshot import check_locked_relations, take_snapshots_after_locks
from fpcore.db.postgres.types import PostgresType, column_types
from fpcore.errors import ArgumentError
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import DecodedValues

#: A table is read in about 30 ranges of this many 8 KB pages. Small ones keep a small job's memory small.
RANGE_PAGES = 160, 640

# What makes one connection's view of a table differ from another's.
_SESSION = (
    "concat_ws(' ', current_user, current_setting('TimeZone'), current_setting('DateStyle'), to_regclass(\0)::oid)"
)

_TABLE_SIZE = """
WITH RECURSIVE family(oid) AS (
    SELECT to_regclass(\0)::oid
    UNION ALL SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = family.oid
), pages AS (
    SELECT pg_relation_size(oid) / size AS n, pg_table_size(oid) / size AS with_toast
    FROM family, CAST(current_setting('block_size') AS int) AS size
)
SELECT (SELECT max(n) FROM pages), (SELECT sum(n)::bigint FROM pages),
    relpersistence = 't' OR row_security_active(oid), (SELECT sum(with_toast)::bigint FROM pages)
FROM pg_catalog.pg_class
WHERE oid = to_regclass(\0) AND relkind IN ('r', 'p', 'm') AND has_table_privilege(oid, 'SELECT')
    AND NOT EXISTS (SELECT FROM family JOIN pg_catalog.pg_class USING (oid) WHERE relkind = 'f')
"""


def _nodes(plan: dict[str, Any]) -> Iterator[dict[str, Any]]:
    waiting = [plan]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.get("Plans", [])


def _unnested(source: Source, first_row: str = "0") -> Source:
    # Functions in the select list run side by side, which is quicker than a join.
    one_row = sql_column("generate_series(1, 1)").label("one")
    return source.unnested("unnest({})", lambda query, _: query.add_columns(one_row), first_row)


class PostgresReader(PackedReader):
    def lock_source(self) -> None:
        connection = self.link.connection
        if self.source_changed and not self.link.borrowed:
            take_snapshots_after_locks(connection)
        self.one_statement = self.link.borrowed or self.source_changed
        self._lock(connection)
        self.locked = check_locked_relations(connection)

    def confirm_read(self) -> bool:
        """A function in the source may have locked further tables, after the statement's snapshot was taken."""
        self._lock(self.link.connection)
        before, self.locked = self.locked, check_locked_relations(self.link.connection)
        return not self.one_statement or self.locked <= before

    def prepare(self) -> None:
        connection, roles = self.link.connection, self.source.roles
        self.types = dict(zip(self.source.names, column_types(connection, self.source), strict=True))
        self.sql_types = {name: type.sql_type() for name, type in self.types.items()}
        for name, type in self.types.items():
            if type.is_array and (name != roles.item or roles.label):
                raise ArgumentError(f"Column {name!r} holds arrays. Only item= may, and then without label=.")
        self.has_lists = self.types[roles.item].is_array
        if not (roles.basket or self.has_lists):
            raise ArgumentError(f"basket= is needed, since {roles.item!r} is not an array column.")
        self._choose_ranges()
        if self.has_lists:
            self.source = _unnested(self.given)
            self.types[ROW_NUMBER] = PostgresType("bigint", 20, "int8", False, False, -1)
        if self.ranges is not None:
            packings = map(self._packing, self.given.names)
            self.integer_packings = [each for each in packings if isinstance(each, Integers)]
            pairs_up = len(self.integer_packings) == len(self.source.names) == 2 and not self.one_statement
            self.paired_range = self.range_query([INTEGER_PAIRS, "count(*)"]) if pairs_up else None

    def _choose_ranges(self) -> None:
        connection = self.link.connection
        size = None
        if self.source.table is not None and (connection.dialect.server_version_info or ()) >= (14,):
            size = run(connection, _TABLE_SIZE, self.source.table.sql, self.source.table.sql).first()
        self.alone = size is None or size[2]
        if size is None or self.alone or self.source.filtered:
            found = self.source.execute(connection, Prefixed("EXPLAIN (FORMAT JSON)", self.source.query)).scalar_one()
            plan = found[0]["Plan"]
            self.one_chunk = plan["Plan Rows"] * (10 if self.has_lists else 1) <= ONE_CHUNK_ROWS
            # An index or a subquery would be worked through again for each range.
            if not all(
                node["Node Type"] in ("Seq Scan", "Append", "Gather") and "Subplan Name" not in node
                for node in _nodes(plan)
            ):
                size = None
            # A function such as now() may answer differently on another connection.
            self.alone |= any(
                re.search(r"[\w\"]\(|CURRENT_|LOCALTIME|USER", node.get("Filter", "")) for node in _nodes(plan)
            )
        if size is not None:
            in_all = size[3] if self.has_lists else size[1]  # long arrays are stored apart from their rows
            pages = min(max(in_all // 30, RANGE_PAGES[0]), RANGE_PAGES[1])
            self.step = max(pages * size[0] // max(in_all, 1), 1)
            self.last_range = size[0] // self.step
            # In the caller's transaction only a single statement is sure of one snapshot.
            spans = [(0, self.last_range)] if self.one_statement else [(i, i) for i in range(self.last_range + 1)]
            self.ranges = [{"fpcore_first": first, "fpcore_last": last} for first, last in spans]

    def _packing(self, name: str) -> Packing:
        return packing_for(name, self.types[name], name in self.careful)

    def aggregates(self) -> list[str]:
        return [*(self._packing(name).aggregate(f"c{i}") for i, name in enumerate(self.source.names)), "count(*)"]

    def unpack(self, chunk: Chunk) -> list[pa.Array]:
        return [self._packing(name).unpack(chunk[i] or "", chunk[-1]) for i, name in enumerate(self.source.names)]

    def decode(self, name: str, raw: pa.Array) -> DecodedValues:
        packing = self._packing(name)
        return packing.decode(raw if len(raw) else packing.unpack("", 0), partial(self._rank, self.types[name]))

    def _rank(self, type: PostgresType, texts: pa.Array) -> pa.Array:
        collation = f" COLLATE {type.collation}" if type.collation else ""
        sql = f"""
            SELECT string_agg(CAST(rank AS text), ',' ORDER BY n) FROM (
                SELECT n, dense_rank() OVER (ORDER BY CAST(value AS {type.name}){collation}) AS rank
                FROM json_array_elements_text(CAST(\0 AS json)) WITH ORDINALITY AS given(value, n)
                WHERE value IS NOT NULL) ranked"""
        listed = run(self.link.connection, sql, json.dumps(texts.to_pylist(), ensure_ascii=False)).scalar() or ""
        ranks = np.zeros(len(texts), np.int64)
        ranks[as_mask(texts.is_valid())] = np.fromstring(listed, np.int64, sep=",")
        return as_arrow(ranks)

    def read_range(self, connection: Connection, each: dict[str, int]) -> Batches:
        """Two integer columns travel as one, until a range has a row that does not fit. That range is read again."""
        if (query := self.paired_range) is not None:
            ((packed, n),) = self.chunks(connection, query, each)
            if columns := unpack_pairs(packed or "", n, self.integer_packings):
                yield columns
                return
            self.paired_range = None
        yield from super().read_range(connection, each)

    def range_query(self, aggregates: Sequence[str] = ()) -> Query:
        # The last range is open, in case the table grew since it was measured.
        end = f"CASE WHEN fpcore_range = {self.last_range} THEN 4294967295 ELSE (fpcore_range + 1) * {self.step} END"
        page = "CAST('(' || {} || ',0)' AS tid)".format
        within = f"ctid >= {page(f'fpcore_range * {self.step}')} AND ctid < {page(end)}"
        first, last = (cast(bindparam(name), BigInteger) for name in ("fpcore_first", "fpcore_last"))
        ranges = func.generate_series(first, last).alias("fpcore_range")
        rows = replace(self.given, query=self.given.query.where(text(within)))
        rows = _unnested(rows, first_row="(fpcore_range << 32)") if self.has_lists else rows
        chunk = self.packed(rows.query, aggregates).lateral("chunk")
        return select(sql_column("chunk.*")).select_from(ranges.join(chunk, true()))

    def _settings(self) -> str:
        """They last until the transaction or savepoint is rolled back."""
        settings = {"jit": "off", "cursor_tuple_fraction": "1", "extra_float_digits": "3"}
        settings |= {"DateStyle": "ISO", "IntervalStyle": "postgres"}  # text that any session reads alike
        if self.ranges is not None:
            settings |= dict.fromkeys(["enable_seqscan", "enable_indexscan", "enable_bitmapscan"], "off")
        return ", ".join(f"set_config('{name}', '{value}', true)" for name, value in settings.items())

    def snapshot(self, stack: ExitStack, n_twins: int) -> list[Twin]:
        if self.alone or not n_twins or self.source.table is None:
            run(self.link.connection, f"SELECT {self._settings()}")
            return []
        table = self.source.table.sql
        sql = f"SELECT pg_export_snapshot(), {_SESSION}, {self._settings()}"
        snapshot, session, *_ = run(self.link.connection, sql, table).one()
        engine = self.link.connection.engine

        @contextmanager
        def twin() -> Iterator[Connection | None]:
            with engine.connect() as other, unprepared(other.connection.driver_connection):
                other.execution_options(isolation_level="REPEATABLE READ")
                run(other, f"SET TRANSACTION SNAPSHOT '{snapshot}'")
                # Waiting for a lock behind DDL that waits for the first connection would never end.
                run(other, "SET LOCAL lock_timeout = 1")
                self._lock(other)
                same = run(other, f"SELECT {_SESSION}, {self._settings()}", table).scalar() == session
                yield other if same else None

        return [twin] * n_twins

    def _lock(self, connection: Connection) -> None:
        """Planning takes the read locks on the table and its partitions, and they stay."""
        self.given.execute(connection, Prefixed("EXPLAIN", self.given.query)).close()

    def chunks(self, connection: Connection, query: Query, params: dict[str, int]) -> Chunks:
        values = {**self.source.params, **params}
        if self.one_chunk if self.ranges is None else not self.one_statement:
            try:
                yield from connection.execute(query, values).all()
            except exc.DBAPIError as error:
                if self.ranges is None and error_code(error) == "54000":  # over 1 GB in one value
                    raise TooLargeForOneChunk from error
                raise
            return
        connection.execute(Prefixed("DECLARE fpcore_chunks NO SCROLL CURSOR FOR", query), values)
        while chunk := run(connection, "FETCH fpcore_chunks").first():
            yield chunk
        run(connection, "CLOSE fpcore_chunks")
