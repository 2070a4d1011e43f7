"""Reads packed chunks: the database joins many rows into one value a column, and a kernel splits it again.

A dialect supplies a `Packing` for each column and a `ReadPlan`. This module runs the plan, feeds the encoder, and
starts again with a more careful plan after any `ReadAgain`.
"""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection, exc

from fpcore.columnar.arrays import as_arrow, group_of_each, inverse
from fpcore.columnar.ordering import sort_order
from fpcore.db.base._unpack import parse_hex
from fpcore.db.base.connection import Link, transaction
from fpcore.db.base.interrupts import raise_held_interrupt
from fpcore.db.base.packing import spell_lists
from fpcore.db.base.plan import RangeBounds, ReadPlan
from fpcore.db.base.retries import NeedsSmallerChunks, NeedsUngroupedRows, Precautions, ReadAgain
from fpcore.db.base.source import Source
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.checks import may_reuse_keys
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import DecodedValues
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel
from fpcore.runtime.parallel import JobQueue

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 4
#: How long to wait, once every range is read, for a thread that is still connecting.
_JOIN_SECONDS = 2
#: A further connection pays for itself only if each gets at least this many ranges.
_RANGES_PER_CONNECTION = 2
#: Where rows are baskets, each range numbers its own from a multiple of this.
_ROW_NUMBERS_PER_RANGE = 2**32

#: The values of every packing's aggregates, over some rows.
Chunk = Sequence[Any]
Chunks = Generator[Chunk, None, None]
Batches = Generator[dict[str, pa.Array], None, None]
#: Opens a further connection on the first one's snapshot. It gives None if that connection would see other rows.
SnapshotConnection = Callable[[], AbstractContextManager[Connection | None]]


class PackedReader(ABC):
    """The steps of a packed read. A dialect must give `begin` and `plan`, and may refine the other public ones."""

    def __init__(self, link: Link, source: Source) -> None:
        self.link, self.source = link, source

    @abstractmethod
    def begin(self, precautions: Precautions) -> None:
        """Start the new transaction's snapshot, and keep the source from being redefined until it ends."""

    @abstractmethod
    def plan(self, precautions: Precautions) -> ReadPlan:
        """Choose each column's packing and the query that packs them."""

    def chunks(self, connection: Connection, plan: ReadPlan, bounds: RangeBounds) -> Chunks:
        """Run the plan's query for one range."""
        with self.source.execute(connection, plan.query, bounds) as result:
            yield from result

    def snapshot_connections(self, n: int, after_transaction: ExitStack) -> list[SnapshotConnection]:
        """Return ways to open up to `n` further connections that see what the first one sees."""
        return []

    def confirm(self, plan: ReadPlan) -> bool:
        """Tell whether the rows just read stand. If not, they are read again in the same transaction."""
        return True

    def source_files(self) -> tuple[Path, ...]:
        """Return the files that hold the database, if it is kept in files on this machine."""
        return ()

    def read(self) -> EncodedBaskets:
        """Read the source. `CannotPack` means that it has to be read as plain rows instead."""
        precautions = Precautions()
        while True:
            try:
                if (encoded := self._try_read(precautions)) is not None:
                    return encoded
                self.source = replace(self.source, cells_are_lists=True)
            except ReadAgain as reason:
                precautions = reason.added_to(precautions)
                log.debug("Reading the source again, after %s", type(reason).__name__)

    def _try_read(self, precautions: Precautions) -> EncodedBaskets | None:
        """Learn the types, read the rows and decode them in one transaction. Return None if the items spell lists."""
        item = self.source.roles.item
        with ExitStack() as after_transaction, transaction(self.link):
            self.begin(precautions)
            while True:
                plan = self.plan(precautions)
                encoder = Encoder(self.source.roles, str(self.source))
                self._feed(encoder, plan, after_transaction)
                if self.confirm(plan):
                    break
            if spell_lists(self.source, plan.packings[item].cell_texts(encoder.raw_items())):
                return None
            decoders = {name: packing.decode for name, packing in plan.packings.items()}
            sql_types = {name: type for name, packing in plan.packings.items() if (type := packing.sql_type())}
            encoded = encoder.finish({**decoders, ROW_NUMBER: _decode_row_numbers}, sql_types)
        if plan.once_a_group and may_reuse_keys(encoded, self.source.roles):
            raise NeedsUngroupedRows
        return encoded

    def _feed(self, encoder: Encoder, plan: ReadPlan, after_transaction: ExitStack) -> None:
        def read_range(connection: Connection, number: int) -> None:
            with closing(self._batches(connection, plan, [number])) as batches:
                for batch in batches:
                    encoder.add(batch)

        numbers = range(len(plan.ranges))
        n_further = self._further_connections_for(plan)
        if n_further and (others := self.snapshot_connections(n_further, after_transaction)):
            _share_ranges(read_range, numbers, self.link.connection, others, after_transaction)
        else:
            with closing(self._batches(self.link.connection, plan, numbers)) as batches:
                parallel.overlap(encoder.add, batches)

    def _further_connections_for(self, plan: ReadPlan) -> int:
        useful = min(MOST_CONNECTIONS, len(plan.ranges) // _RANGES_PER_CONNECTION)
        # Other connections cannot see a caller's uncommitted rows or temporary tables.
        if useful <= 1 or self.link.borrowed or not plan.is_shareable:
            return 0
        return min(min(useful, parallel.usable_cpus()) - 1, self.link.spare_connections())

    def _batches(self, connection: Connection, plan: ReadPlan, range_numbers: Sequence[int]) -> Batches:
        """Yield the raw columns of each chunk in these ranges."""
        roles = self.source.roles
        for number in range_numbers:
            next_row = number * _ROW_NUMBERS_PER_RANGE
            with closing(self.chunks(connection, plan, plan.ranges[number])) as chunks:
                for chunk in chunks:
                    raise_held_interrupt()
                    batch = _unpack(chunk, plan)
                    if not roles.basket:
                        n_rows = len(batch[roles.item])
                        batch[ROW_NUMBER] = as_arrow(np.arange(next_row, next_row + n_rows))
                        next_row += n_rows
                    yield batch


def _unpack(chunk: Chunk, plan: ReadPlan) -> dict[str, pa.Array]:
    """Return each column's raw value for each row."""
    groups = _group_of_each_row(chunk, plan) if plan.once_a_group else None
    values, batch = iter(chunk), {}
    for name, packing in plan.packings.items():
        raw = packing.unpack(list(islice(values, packing.n_aggregates)))
        if groups is None and len(raw) > plan.row_limit:
            raise NeedsSmallerChunks
        batch[name] = pa.DictionaryArray.from_arrays(groups, raw, safe=False) if name in plan.once_a_group else raw
    return batch


def _group_of_each_row(chunk: Chunk, plan: ReadPlan) -> pa.Array:
    *_, listed_sizes, n_groups = chunk
    sizes, _ = parse_hex(listed_sizes.encode(), n_groups)
    if sizes.max() > plan.row_limit:
        raise NeedsUngroupedRows
    return as_arrow(group_of_each(sizes.view(np.int64)))


def _decode_row_numbers(raw: pa.Array) -> DecodedValues:
    """Close the gaps between the ranges' numbers, so that the rows count from 0."""
    return DecodedValues(as_arrow(inverse(sort_order(raw.cast(pa.int64()))).astype(np.int64)))


def _share_ranges(
    read_range: Callable[[Connection, int], None],
    range_numbers: Iterable[int],
    first: Connection,
    others: Sequence[SnapshotConnection],
    after_transaction: ExitStack,
) -> None:
    """Read every range once, on the first connection and on as many of the others as connect in time."""
    ranges = JobQueue(range_numbers)

    def read_on(connect: SnapshotConnection) -> None:
        try:
            with connect() as connection:
                if connection is not None:
                    ranges.drain(partial(read_range, connection))
        except exc.SQLAlchemyError as error:
            log.debug("Reading without a further connection: %s", type(error).__name__)

    for other in others:
        thread = threading.Thread(target=read_on, args=(other,), name="fpcore-read", daemon=True)
        thread.start()
        # A pooler may keep the thread waiting for a server until our transaction ends, so it is joined after that.
        after_transaction.callback(thread.join, _JOIN_SECONDS)
    ranges.drain(partial(read_range, first))
    ranges.finish()
