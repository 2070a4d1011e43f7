"""Reads SQLite in packed chunks: by ranges of rowids where that is possible, and else by one statement."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, exc

from fpcore.db.base.failures import error_code
from fpcore.db.base.packed import Chunks, PackedReader, SnapshotConnection
from fpcore.db.base.packing import CellPacking, Packing
from fpcore.db.base.plan import Packings, RangeBounds, ReadPlan, one_chunk_plan, sorted_chunks_plan
from fpcore.db.base.retries import NeedsSaferPacking, NeedsSmallerChunks, Precautions
from fpcore.db.sqlite.chunks import (
    instructions,
    join_plan,
    stored_chunks,
    streamed_chunks,
    table_plan,
    without_affinity,
)
from fpcore.db.sqlite.packing import PlainPacking, SqliteColumn, TaggedPacking, declared_types, usual_packing
from fpcore.db.sqlite.snapshot import database_files, share_snapshot
from fpcore.errors import InputError


class SqliteReader(PackedReader):
    #: The columns that have the plain packing, under which a blob is an error.
    _plain_columns: list[str]

    def begin(self, precautions: Precautions) -> None:
        # The first read of a database file starts its snapshot, and refreshes the connection's copy of its schema.
        self.source.execute(self.link.connection, self.source.no_rows()).close()

    def plan(self, precautions: Precautions) -> ReadPlan:
        connection, source, bits = self.link.connection, self.source, precautions.bits_per_chunk
        packings = self._packings(declared_types(connection, source.table), precautions)
        if precautions.chunk_bits is None and (
            plan := table_plan(connection, source, packings) or join_plan(connection, source, packings, bits)
        ):
            # Sharing starts a new snapshot, which is when a schema can change under the plan.
            return replace(plan, is_shareable=False) if precautions.source_changed else plan
        return self._statement_plan(packings, precautions)

    def _packings(self, declared: dict[str, str], precautions: Precautions) -> Packings:
        connection, source = self.link.connection, self.source
        calls_json = any(re.match("json|->", str(step.p4)) for step in instructions(connection, source, source.query))
        packings: dict[str, Packing] = {}
        for name in source.names:
            column = SqliteColumn(connection, source, name, declared.get(name.lower(), ""), may_hold_json=calls_json)
            packings[name] = precautions.safer_packings.get(name, usual_packing(column))(column)
        self._plain_columns = [name for name, packing in packings.items() if isinstance(packing, PlainPacking)]
        if source.splits_cells:
            packings[source.roles.item] = CellPacking(source, packings[source.roles.item])
        return packings

    def _statement_plan(self, packings: Packings, precautions: Precautions) -> ReadPlan:
        """Choose the cheapest way that fits: as the rows come, whole, from a stored copy, and only then sorted."""
        connection, source, bits = self.link.connection, self.source, precautions.bits_per_chunk
        rows = without_affinity(source.query)
        query = streamed_chunks(connection, source, rows, packings, bits)
        if query is None and precautions.chunk_bits is None:
            return one_chunk_plan(rows, packings)
        if query is None:
            query = stored_chunks(connection, source, rows, packings, bits)
        if query is None:
            return sorted_chunks_plan(rows, packings, bits, keep_order=source.keeps_order)
        return ReadPlan(packings=packings, query=query, is_streamed=True)

    def chunks(self, connection: Connection, plan: ReadPlan, bounds: RangeBounds) -> Chunks:
        try:
            yield from super().chunks(connection, plan, bounds)
        except exc.DBAPIError as error:
            said = str(error.orig)
            if "JSON cannot hold BLOB" in said:  # SQLite does not say in which column.
                raise NeedsSaferPacking(dict.fromkeys(self._plain_columns, TaggedPacking)) from error
            if error_code(error) == "SQLITE_TOOBIG":
                raise NeedsSmallerChunks from error
            if said.startswith("Could not decode"):
                raise InputError(f"Some text in {self.source} is not valid UTF-8.") from None
            raise

    def snapshot_connections(self, n: int, after_transaction: ExitStack) -> list[SnapshotConnection]:
        return share_snapshot(self.link, self.source, n, after_transaction)

    def source_files(self) -> tuple[Path, ...]:
        return tuple(map(Path, database_files(self.link.driver).values()))
