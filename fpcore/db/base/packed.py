"""Reads packed chunks: the database joins many rows into one value a column, and C splits it again.

A plain table is read range by range, on more connections if they can share the snapshot. Anything
else is one statement. The fastest packing is tried first, and the read starts over with a more careful
one if a value does not fit it.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection, column, func, select

from fpcore.columnar.arrays import as_arrow, inverse
from fpcore.columnar.ordering import sort_order
from fpcore.db.base.connection import Link
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Query, sql_column
from fpcore.db.base.transaction import transaction
from fpcore.db.base.twins import Twin, share_ranges
from fpcore.encoding.encoder import Encoder
from fpcore.errors import TransientError
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import DecodedValues, SqlType
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel

log = logging.getLogger(__name__)

#: Where chunks would cost the database a sort, a query with up to this many rows is packed whole.
ONE_CHUNK_ROWS = 4_000_000
#: Otherwise a chunk has about 2**CHUNK_BITS rows.
CHUNK_BITS = 16
MOST_CONNECTIONS = 4

Chunk = Sequence[Any]
Chunks = Generator[Chunk, None, None]
Batches = Generator[list[pa.Array], None, None]


class NeedsSaferPacking(Exception):
    """A value in these columns does not fit their packing."""

    def __init__(self, *names: str) -> None:
        self.names = set(names)


class SourceChanged(Exception):
    """The source was reloaded or redefined after the snapshot was taken."""


class TooLargeForOneChunk(Exception):
    pass


class PackedReader(ABC):
    """The steps that every dialect shares."""

    def __init__(self, link: Link, source: Source) -> None:
        self.link, self.source = link, source
        self.given = source
        self.source_changed = self.too_large = False
        self.careful: set[str] = set()
        self.one_chunk = True
        self.sql_types: dict[str, SqlType] = {}
        #: The ranges that cover a plain table, as `range_query`'s parameters. None for one statement.
        self.ranges: list[dict[str, int]] | None = None

    @abstractmethod
    def prepare(self) -> None:
        """Learn the columns' types and choose `ranges`. Runs in a transaction."""

    @abstractmethod
    def aggregates(self) -> list[str]:
        """SQL that packs the columns c0, c1, ... of some rows into one chunk."""

    @abstractmethod
    def unpack(self, chunk: Chunk) -> list[pa.Array]:
        """Each column's raw values."""

    @abstractmethod
    def decode(self, name: str, raw: pa.Array) -> DecodedValues: ...

    @abstractmethod
    def range_query(self) -> Query: ...

    @abstractmethod
    def snapshot(self, stack: ExitStack, n_twins: int) -> list[Twin]:
        """Fix what the open transaction sees. Return ways to get up to `n_twins` connections that see the same."""

    @abstractmethod
    def chunks(self, connection: Connection, query: Query, params: dict[str, int]) -> Chunks: ...

    def read_range(self, connection: Connection, each: dict[str, int]) -> Batches:
        return self._batches(connection, self.packed_range, each)

    def packed(self, rows: Query, aggregates: Sequence[str] = ()) -> Query:
        return select(*map(sql_column, aggregates or self.aggregates())).select_from(rows.subquery("s"))

    def in_chunks(self, rows: Query, bits: int) -> Query:
        """Any query, packed by row number. Ordered, or Postgres would hash the rows and spill them over and over."""
        chunk = func.row_number().over().op(">>")(sql_column(str(bits))).label("chunk")
        return self.packed(rows.add_columns(chunk).order_by(chunk)).group_by(column("chunk")).order_by(column("chunk"))

    def lock_source(self) -> None:  # noqa: B027
        """Keep the source from being redefined or reloaded until the transaction ends."""

    def confirm_read(self) -> bool:
        """Whether the rows just read stand. If not, they are read again in the same transaction."""
        return True

    def read(self) -> EncodedBaskets:
        while True:
            try:
                with ExitStack() as stack, transaction(self.link):
                    return self._read_snapshot(stack)
            except SourceChanged:
                if self.source_changed:
                    raise TransientError(
                        f"Could not read {self.given}: it was reloaded after this transaction's snapshot was taken. "
                        "Try again, in a new transaction."
                    ) from None
                self.source_changed = True
            except TooLargeForOneChunk:
                self.too_large = True
            except NeedsSaferPacking as irregular:
                if irregular.names <= self.careful:
                    raise
                self.careful |= irregular.names
            log.debug("Reading %s again, more carefully", self.given)

    def _read_snapshot(self, stack: ExitStack) -> EncodedBaskets:
        """Learn the types, read the rows and decode them in one transaction, so that all three agree."""
        self.lock_source()
        while True:
            self.source, self.ranges, self.one_chunk = self.given, None, True
            self.prepare()
            self.one_chunk &= not self.too_large
            encoder = Encoder(self.source.roles, str(self.source))
            self._feed(encoder, stack)
            if self.confirm_read():
                break
        decoders = {name: partial(self.decode, name) for name in self.source.names}
        return encoder.finish(decoders | {ROW_NUMBER: self._positions}, self.sql_types)

    def _positions(self, raw: pa.Array) -> DecodedValues:
        """Row numbers from 0, and with no gaps."""
        order = sort_order(self.decode(ROW_NUMBER, raw).values)
        return DecodedValues(as_arrow(inverse(order).astype(np.int64)))

    def _batches(self, connection: Connection, query: Query, params: dict[str, int]) -> Batches:
        with closing(self.chunks(connection, query, params)) as chunks:
            yield from map(self.unpack, chunks)

    def _feed(self, encoder: Encoder, stack: ExitStack) -> None:
        def add(columns: list[pa.Array]) -> None:
            encoder.add(dict(zip(self.source.names, columns, strict=True)))

        def add_range(connection: Connection, each: dict[str, int]) -> None:
            with closing(self.read_range(connection, each)) as batches:
                for columns in batches:
                    add(columns)

        link = self.link
        most = min(parallel.usable_cpus(), MOST_CONNECTIONS, len(self.ranges or ()) // 2)
        twins = self.snapshot(stack, 0 if link.borrowed else max(min(most - 1, link.spare_connections()), 0))
        if self.ranges is not None:
            self.packed_range = self.range_query()
            if twins:
                share_ranges(self.ranges, add_range, link.connection, twins, stack)
                return
        with closing(self._read_alone()) as batches:
            parallel.overlap(add, batches)

    def _read_alone(self) -> Batches:
        connection, rows = self.link.connection, self.source.query
        if self.ranges is not None:
            for each in self.ranges:
                yield from self.read_range(connection, each)
        elif self.one_chunk:
            (columns,) = self._batches(connection, self.packed(rows.limit(ONE_CHUNK_ROWS + 1)), {})
            if len(columns[0]) > ONE_CHUNK_ROWS:
                raise TooLargeForOneChunk
            yield columns
        else:
            yield from self._batches(connection, self.in_chunks(rows, CHUNK_BITS), {})
