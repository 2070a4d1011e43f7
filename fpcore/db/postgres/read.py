"""Reads Postgres in packed chunks: a table by ranges of pages, and anything else by one statement."""

from contextlib import ExitStack

from sqlalchemy import Connection, exc

from fpcore.db.base.failures import error_code
from fpcore.db.base.packed import Chunks, PackedReader, SnapshotConnection
from fpcore.db.base.packing import CellPacking, Packing
from fpcore.db.base.plan import Packings, RangeBounds, ReadPlan, fits_one_chunk, one_chunk_plan, sorted_chunks_plan
from fpcore.db.base.retries import NeedsSmallerChunks, NeedsUngroupedRows, Precautions
from fpcore.db.base.sql import Prefixed, Query, run
from fpcore.db.postgres.groups import basket_groups, grouped_plan
from fpcore.db.postgres.packing import ArrayPacking, PostgresColumn, PostgresPacking, usual_packing
from fpcore.db.postgres.ranges import PageRanges, QueryPlan, page_ranges
from fpcore.db.postgres.snapshot import (
    SessionSettings,
    check_foreign_tables,
    check_locked_relations,
    export_snapshot,
    in_standard_styles,
    take_snapshots_after_locks,
)
from fpcore.db.postgres.types import column_types
from fpcore.errors import ArgumentError

#: A guess, for choosing between one chunk and many.
_ITEMS_PER_LIST = 10
#: With fewer rows than this in a group, grouping costs more than it saves.
_FEWEST_ROWS_PER_GROUP = 2
_VALUE_OVER_1_GB = "54000"
#: Some extensions and forks of Postgres raise this for a table that has no `ctid`.
_NOT_SUPPORTED = "0A000"


class PostgresReader(PackedReader):
    _session: SessionSettings
    _query_plan: QueryPlan
    #: The relations that the transaction has locked so far, with their kinds.
    _locked: dict[str, str]

    def begin(self, precautions: Precautions) -> None:
        connection = self.link.connection
        if precautions.source_changed and not self.link.borrowed:
            take_snapshots_after_locks(connection)
        self._session = SessionSettings.start(connection)
        self._query_plan = QueryPlan.of(connection, self.source)
        self._locked = check_locked_relations(connection)

    def plan(self, precautions: Precautions) -> ReadPlan:
        connection, source = self.link.connection, self.source
        rows, item = source.query, source.roles.item
        by_type = self._packings_by_type(precautions)
        packings: dict[str, Packing] = dict(by_type)
        has_arrays = isinstance(by_type[item], ArrayPacking)
        if has_arrays and source.item_sep is not None:
            raise ArgumentError(f"item_sep= splits text, but column {item!r} holds arrays. Leave it out.")
        if not has_arrays and source.splits_cells:
            packings[item] = CellPacking(source, by_type[item])
        has_lists = isinstance(packings[item], ArrayPacking | CellPacking)

        if not self._session.has_standard_styles and any(packing.depends_on_styles for packing in by_type.values()):
            rows = in_standard_styles(rows)
        elif precautions.chunk_bits is None and (
            ranges := page_ranges(connection, source, self._query_plan, has_lists=has_lists)
        ):
            return self._ranges_plan(ranges, packings)
        n_items = self._query_plan.estimated_rows * (_ITEMS_PER_LIST if has_lists else 1)
        is_short = precautions.chunk_bits is None and fits_one_chunk(n_items)
        groups = (
            None if has_lists or source.keeps_order or precautions.ungrouped else basket_groups(source, rows, by_type)
        )
        if groups is not None and self._grouping_pays(groups, is_short=is_short):
            return grouped_plan(source, groups, by_type, precautions.bits_per_chunk)
        if is_short:
            return one_chunk_plan(rows, packings)
        return sorted_chunks_plan(rows, packings, precautions.bits_per_chunk, keep_order=source.keeps_order)

    def _grouping_pays(self, groups: Query, *, is_short: bool) -> bool:
        """Grouping always beats sorting the rows into chunks, but beats one chunk only if an index gives the order."""
        grouping = QueryPlan.of(self.link.connection, self.source, groups)
        has_few_groups = grouping.estimated_rows * _FEWEST_ROWS_PER_GROUP <= self._query_plan.estimated_rows
        return has_few_groups and not (is_short and grouping.sorts_or_hashes)

    def _packings_by_type(self, precautions: Precautions) -> dict[str, PostgresPacking]:
        connection, roles = self.link.connection, self.source.roles
        packings: dict[str, PostgresPacking] = {}
        for name, type in zip(self.source.names, column_types(connection, self.source), strict=True):
            if type.is_array and name != roles.item:
                raise ArgumentError(f"Column {name!r} holds arrays. Only item= may.")
            packing = precautions.safer_packings.get(name, usual_packing(type))(PostgresColumn(name, type, connection))
            assert isinstance(packing, PostgresPacking)
            packings[name] = ArrayPacking(packing) if type.is_array else packing
        return packings

    def _ranges_plan(self, ranges: PageRanges, packings: Packings) -> ReadPlan:
        query = ranges.query(self.source.query, packings)
        if self._session.has_snapshot_per_statement:
            return ReadPlan(packings=packings, query=query, ranges=ranges.all_at_once(), is_streamed=True)
        return ReadPlan(packings=packings, query=query, ranges=ranges.one_at_a_time(), is_shareable=ranges.is_shareable)

    def chunks(self, connection: Connection, plan: ReadPlan, bounds: RangeBounds) -> Chunks:
        try:
            if plan.is_streamed:
                yield from self._fetch_by_cursor(connection, plan.query, bounds)
            else:
                yield from super().chunks(connection, plan, bounds)
        except exc.DBAPIError as error:
            is_by_ranges = bool(bounds)
            if error_code(error) == _VALUE_OVER_1_GB or (is_by_ranges and error_code(error) == _NOT_SUPPORTED):
                raise (NeedsUngroupedRows if plan.once_a_group else NeedsSmallerChunks) from error
            raise

    def _fetch_by_cursor(self, connection: Connection, query: Query, bounds: RangeBounds) -> Chunks:
        self.source.execute(connection, Prefixed("DECLARE fpcore_chunks NO SCROLL CURSOR FOR", query), bounds)
        while chunk := run(connection, "FETCH fpcore_chunks").first():
            yield chunk
        run(connection, "CLOSE fpcore_chunks")

    def snapshot_connections(self, n: int, after_transaction: ExitStack) -> list[SnapshotConnection]:
        return [export_snapshot(self.link, self.source, self._session)] * n

    def confirm(self, plan: ReadPlan) -> bool:
        """Check the relations that were locked only while the rows were read, such as those that a function reads."""
        connection = self.link.connection
        if len(plan.ranges) > 1:  # A partition that was attached meanwhile may have been met by other connections only.
            QueryPlan.of(connection, self.source)
        before, self._locked = self._locked, check_locked_relations(connection)
        # A statement's own snapshot is gone by now, and cannot be checked. The next one comes after all the locks.
        if self._session.has_snapshot_per_statement and not self._locked.keys() <= before.keys():
            self._session.restore_styles(connection)
            return False
        check_foreign_tables(self.link, self.source, self._locked)
        return True
