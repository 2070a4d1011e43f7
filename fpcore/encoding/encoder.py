"""The one way in: Arrow batches of rows become `EncodedBaskets`."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy, inverse, is_list, without_views
from fpcore.columnar.codes import ColumnCodes, TupleCodes, recode
from fpcore.columnar.ordering import order_by
from fpcore.encoding.canonical import CanonicalValues, Decoder, canonicalize, decode_plain
from fpcore.encoding.coded_rows import CodedRows
from fpcore.encoding.labels import LabelVotes
from fpcore.errors import ArgumentError
from fpcore.model import limits
from fpcore.model.catalog import ROW_NUMBER, Catalog, KeyColumn, dropped_rows
from fpcore.model.columns import Roles, SqlType
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets
from fpcore.runtime import memory, progress

log = logging.getLogger(__name__)


class Encoder:
    """Keeps at most two 32-bit codes for each row and one copy of each distinct value. Any thread may add rows."""

    def __init__(self, roles: Roles, source: str) -> None:
        self._roles = roles if roles.basket else Roles((ROW_NUMBER,), roles.item, roles.by, roles.label)
        self._source = source
        self._columns = {name: ColumnCodes(name) for name in self._roles.names}
        self._keys = TupleCodes(len(self._roles.key))
        self._votes = LabelVotes()
        self._rows = CodedRows()
        self._rows_read = self._rows_kept = 0
        self._lock = threading.Lock()
        self._column_locks = {name: threading.Lock() for name in self._columns}
        self._started = time.perf_counter()
        self._seconds_by_thread: defaultdict[int, float] = defaultdict(float)
        self._show_progress = progress.reporter()

    def add(self, batch: Mapping[str, pa.Array]) -> None:
        """Take some rows, as one array for each column of the roles. A list of items is that many rows."""
        started, roles, columns = time.perf_counter(), self._roles, dict(batch)
        n_rows = len(columns[roles.item])
        with self._lock:
            first = self._rows_read
            self._rows_read += n_rows
        if roles.basket == (ROW_NUMBER,) and ROW_NUMBER not in columns:
            columns[ROW_NUMBER] = as_arrow(np.arange(first, first + n_rows))
        if is_list(columns[roles.item].type):
            columns = _unnest(columns, roles)
        with self._lock:
            self._rows_kept += len(columns[roles.item])
            limits.check_limit(self._rows_kept, limits.MAX_ROWS, "rows")

        codes = {}
        for name, column in self._columns.items():
            with self._column_locks[name]:  # so that threads can each be at a different column
                codes[name] = column.encode(columns[name])
        with self._lock:
            baskets = self._keys.encode([codes[name] for name in roles.key])
            if roles.label is not None:
                self._votes.add(codes[roles.item], codes[roles.label])
        self._rows.add(baskets, codes[roles.item])
        self._seconds_by_thread[threading.get_ident()] += time.perf_counter() - started
        self._show_progress(f"Reading: {self._rows_read:,} rows")

    def finish(
        self, decoders: Mapping[str, Decoder] | None = None, sql_types: Mapping[str, SqlType] | None = None
    ) -> EncodedBaskets:
        """Group the rows. A column's decoder says what its raw values mean, if they are not plain."""
        started = time.perf_counter()
        roles = self._roles
        raw_keys = self._keys.distinct() if len(roles.key) > 1 else None
        del self._keys
        distinct = {}
        for name in roles.names:
            decode = (decoders or {}).get(name, decode_plain)
            distinct[name] = canonicalize(
                name, self._columns.pop(name).distinct(), decode, in_order=roles.is_shown(name)
            )
        if is_large := self._rows_kept > 500_000:
            memory.give_back_arrow_memory()

        basket_places, keys = _number_baskets(roles, raw_keys, distinct)
        n_baskets = len(keys[roles.key[0]])
        segment_baskets = _segment_starts([keys[name] for name in roles.by], n_baskets)
        items = distinct[roles.item]
        # Where raw items are only reordered, the rows can keep their raw codes.
        paths, starts, *dropped = self._rows.group(n_baskets, basket_places, items.places if items.merges else None)
        ranked = RankedBaskets.of(
            paths, starts, segment_baskets, len(items.values), None if items.merges else items.places
        )
        if is_large:
            memory.give_back_heap()

        encoding = max(self._seconds_by_thread.values(), default=0) + time.perf_counter() - started
        catalog = Catalog(
            items=items.values,
            keys={name: KeyColumn(distinct[name].values, keys[name]) for name in roles.basket},
            source=self._source,
            rows_read=self._rows_read,
            item_column=roles.item,
            labels=None if roles.label is None else self._votes.winners(items, distinct[roles.label]),
            segments={
                name: distinct[name].values.take(as_arrow(keys[name][segment_baskets[:-1]])) for name in roles.by
            },
            sql_types=sql_types or {},
            dropped=dropped_rows(dropped[0], dropped[1], len(paths) - len(ranked.paths)),
            seconds={"read": time.perf_counter() - self._started - encoding, "encode": encoding},
        )
        log.info(
            "Read %d rows in %d baskets from %s; dropped %s", self._rows_read, n_baskets, self._source, catalog.dropped
        )
        return EncodedBaskets(ranked, catalog)


def _unnest(columns: dict[str, pa.Array], roles: Roles) -> dict[str, pa.Array]:
    """A row for each listed item. An empty or NULL list gets a row with no item, so its basket counts."""
    if roles.label is not None:
        raise ArgumentError(f"label= needs one item a row, but {roles.item!r} holds lists.")
    lists = columns[roles.item]
    items = lists.flatten()
    sizes = pc.list_value_length(lists).cast(pa.int64())
    sizes = as_numpy(sizes.fill_null(0) if sizes.null_count else sizes, np.int64)
    empty = np.flatnonzero(sizes == 0)
    rows = as_arrow(np.concatenate([np.repeat(np.arange(len(lists)), sizes), empty]))
    unnested = {name: without_views(columns[name]).take(rows) for name in roles.key}
    unnested[roles.item] = pa.concat_arrays([items, pa.nulls(len(empty), items.type)]) if len(empty) else items
    return unnested


def _number_baskets(
    roles: Roles, raw_keys: list[Codes] | None, distinct: Mapping[str, CanonicalValues]
) -> tuple[Codes | None, dict[str, Codes]]:
    """Each raw key's basket or -1 (None if it is its own), and each key column's value in each basket.

    Baskets come segment by segment.
    """
    if raw_keys is None:
        only = distinct[roles.key[0]]
        return only.places, {roles.key[0]: np.arange(len(only.values), dtype=np.int32)}

    columns = [recode(raw, distinct[name].places) for name, raw in zip(roles.key, raw_keys, strict=True)]
    complete = np.logical_and.reduce([column >= 0 for column in columns])
    columns = [column[complete] for column in columns]
    baskets = np.arange(len(columns[0]), dtype=np.int32)
    if any(distinct[name].merges for name in roles.key):
        merged = TupleCodes(len(columns))
        baskets = merged.encode(columns)
        columns = merged.distinct()
    if roles.by:
        order = order_by(*columns[: len(roles.by)])
        baskets, columns = inverse(order)[baskets], [column[order] for column in columns]
    keys = dict(zip(roles.key, columns, strict=True))
    if not roles.by and len(columns[0]) == len(complete):
        return None, keys
    places = np.full(len(complete), -1, np.int32)
    places[complete] = baskets
    return places, keys


def _segment_starts(columns: list[Codes], n_baskets: int) -> NDArray[np.int64]:
    if not columns:
        return np.array([0, n_baskets], np.int64)
    changes = np.logical_or.reduce([np.diff(column, prepend=-1) != 0 for column in columns])
    return np.append(np.flatnonzero(changes), n_baskets)
