"""Turns Arrow batches of rows into `EncodedBaskets`.

While rows come, each column's values are only numbered, in whatever raw form the source found cheapest. When all have
come, the distinct values are decoded and made canonical, and the rows are grouped into baskets and ranked.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import (
    Codes,
    as_arrow,
    group_of_each,
    is_list,
    list_sizes,
    take_or_null,
    without_views,
)
from fpcore.columnar.codes import ColumnCodes, TupleCodes, TupleCounts, recode
from fpcore.columnar.ordering import best_of_each
from fpcore.encoding.amounts import AmountRows
from fpcore.encoding.basket_columns import RowValues, TimeColumns, basket_times, row_times, with_customers
from fpcore.encoding.canonical import CanonicalValues, Decoder, canonicalize, decode_plain, refuse_distant_dates
from fpcore.encoding.categories import categories_of
from fpcore.encoding.grouping import CodedRows, finish_encoding
from fpcore.encoding.keys import BasketNumbers, number_baskets
from fpcore.errors import ArgumentError
from fpcore.model import limits
from fpcore.model.catalog import ROW_NUMBER, BasketColumn, Catalog
from fpcore.model.columns import Roles, SqlType
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import progress


class Encoder:
    """Keeps a few 32-bit codes for each row and one copy of each distinct value. Any thread may add rows."""

    def __init__(self, roles: Roles, source: str) -> None:
        self._roles = roles if roles.basket else replace(roles, basket=(ROW_NUMBER,))
        self._source = source
        self._columns = {name: ColumnCodes(name) for name in self._roles.names}
        self._keys = TupleCodes(len(self._roles.key))
        self._rows = CodedRows()
        self._votes = {name: _Votes() for name in (roles.label, roles.category) if name is not None}
        self._times, self._time_codes = RowValues(), TupleCodes(len(roles.times) or 1)
        self._customers = RowValues()
        self._amounts = AmountRows(roles.factors, roles.notation.decimal) if roles.factors else None
        #: Rows as the source has them, and rows once each list of items is a row for each item.
        self._rows_read = self._item_rows = 0
        self._lock = threading.Lock()
        #: Each column has a lock of its own, so that threads can number different columns at once.
        self._column_locks = {name: threading.Lock() for name in self._columns}
        self._started = time.perf_counter()
        self._seconds_by_thread: defaultdict[int, float] = defaultdict(float)
        self._show_progress = progress.reporter()

    def add(self, batch: Mapping[str, pa.Array]) -> None:
        """Take some rows, as one array for each column of the roles. A list of items is that many rows."""
        started, roles = time.perf_counter(), self._roles
        codes = self._encode_columns(self._as_item_rows(batch))
        items = codes[roles.item]
        with self._lock:
            baskets = self._keys.encode([codes[name] for name in roles.key])
            for name, votes in self._votes.items():
                votes.add(items, codes[name])
            if self._amounts is not None:
                self._amounts.add(baskets, items, codes)
            if roles.times:
                self._times.add(baskets, self._time_codes.encode([codes[name] for name in roles.times]))
        self._rows.add(baskets, items)
        if roles.customer is not None:
            self._customers.add(baskets, codes[roles.customer])
        self._seconds_by_thread[threading.get_ident()] += time.perf_counter() - started
        self._show_progress(f"Reading: {self._rows_read:,} rows")

    def _as_item_rows(self, batch: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Count the batch's rows, and return them with a key and one item each."""
        roles, columns = self._roles, dict(batch)
        (n_rows,) = set(map(len, columns.values()))  # The kernels check no bounds, so the lengths must be one.
        with self._lock:
            first = self._rows_read
            self._rows_read += n_rows
        if roles.basket == (ROW_NUMBER,) and ROW_NUMBER not in columns:
            columns[ROW_NUMBER] = as_arrow(np.arange(first, first + n_rows))
        if is_list(columns[roles.item].type):
            columns = _unnest(columns, roles)
        with self._lock:
            self._item_rows += len(columns[roles.item])
            limits.check_limit(self._item_rows, limits.MAX_ROWS, "rows")
        return columns

    def _encode_columns(self, columns: Mapping[str, pa.Array]) -> dict[str, Codes]:
        codes = {}
        for name, column in self._columns.items():
            with self._column_locks[name]:
                codes[name] = column.encode(columns[name])
        return codes

    def raw_items(self) -> pa.Array:
        """The item column's distinct raw values so far."""
        return self._columns[self._roles.item].distinct()

    def finish(
        self, decoders: Mapping[str, Decoder] | None = None, sql_types: Mapping[str, SqlType] | None = None
    ) -> EncodedBaskets:
        """Group the rows, which uses the encoder up. A column's decoder says what its raw values mean."""
        started, roles = time.perf_counter(), self._roles
        decoders, sql_types = decoders or {}, sql_types or {}
        canonical = {
            name: self._canonicalize(name, decoders.get(name, decode_plain), sql_types.get(name))
            for name in roles.names
        }
        numbers = number_baskets(roles, self._keys, canonical)
        del self._keys
        catalog = self._catalog(canonical, numbers, sql_types)
        if (name := roles.customer) is not None:
            catalog = with_customers(catalog, self._customers, name, canonical[name], numbers)

        items = canonical[roles.item]
        # Where raw items are only reordered, the rows keep their raw codes, and ranking puts those in order.
        merged_items = items.places if items.merges else None
        catalog_codes = None if items.merges else items.places
        grouped = self._rows.group(len(numbers), numbers.places, merged_items)
        adding = max(self._seconds_by_thread.values(), default=0)
        baskets = finish_encoding(
            grouped,
            numbers.segment_baskets,
            catalog_codes,
            catalog,
            started=self._started,
            read_seconds=started - self._started - adding,
        )
        if self._amounts is None:
            return baskets
        return replace(baskets, amounts=self._amounts.finish(canonical, baskets.ranked, numbers.places, items.places))

    def _canonicalize(self, name: str, decode: Decoder, sql_type: SqlType | None) -> CanonicalValues:
        column = canonicalize(name, self._columns.pop(name).distinct(), decode, in_order=self._roles.is_shown(name))
        refuse_distant_dates(name, column.values)
        if sql_type is None or sql_type.fold is None:
            return column
        return replace(column, equality=replace(column.equality, folds=(*column.equality.folds, sql_type.fold)))

    def _catalog(
        self, canonical: Mapping[str, CanonicalValues], numbers: BasketNumbers, sql_types: Mapping[str, SqlType]
    ) -> Catalog:
        roles = self._roles
        items = canonical[roles.item]
        winners = {name: votes.winners(items, canonical[name]) for name, votes in self._votes.items()}
        labels = categories = None
        time_columns = TimeColumns()
        if roles.label is not None:
            labels = take_or_null(canonical[roles.label].values, winners[roles.label])
        if (name := roles.category) is not None:
            categories = categories_of(canonical[name], winners[name], sql_types.get(name))
        if roles.times:
            time_columns = basket_times(self._times, row_times(roles, canonical, self._time_codes), numbers, roles)
        first_baskets = numbers.segment_baskets[:-1]
        return Catalog(
            items=items.values,
            keys={name: BasketColumn(canonical[name].values, numbers.columns[name]) for name in roles.basket},
            source=self._source,
            rows_read=self._rows_read,
            item_column=roles.item,
            labels=labels,
            segments={
                name: take_or_null(canonical[name].values, numbers.columns[name][first_baskets]) for name in roles.by
            },
            sql_types=sql_types,
            categories=categories,
            equalities={name: column.equality for name, column in canonical.items()},
            **time_columns._asdict(),
        )


def _unnest(columns: dict[str, pa.Array], roles: Roles) -> dict[str, pa.Array]:
    """A row for each listed item. An empty or NULL list gets a row with no item, so that its basket counts."""
    if roles.per_item:
        raise ArgumentError(f"{min(roles.per_item)}= needs one item a row, but {roles.item!r} holds lists.")
    lists = columns[roles.item]
    items = lists.flatten()
    sizes = list_sizes(lists)
    empty = np.flatnonzero(sizes == 0)
    rows = as_arrow(np.concatenate([group_of_each(sizes), empty]))
    unnested = {name: without_views(columns[name]).take(rows) for name in roles.names if name != roles.item}
    unnested[roles.item] = pa.concat_arrays([items, pa.nulls(len(empty), items.type)]) if len(empty) else items
    return unnested


class _Votes:
    """Finds each item's commonest label or category. Each row is one vote."""

    def __init__(self) -> None:
        self._pairs = TupleCounts(2)

    def add(self, items: Codes, choices: Codes) -> None:
        self._pairs.add([items, choices])

    def winners(self, items: CanonicalValues, choices: CanonicalValues) -> Codes:
        """Each item's commonest choice, or -1 if it has none. Of equally common choices, the least wins."""
        raw_items, raw_choices = self._pairs.codes.distinct()
        item, choice = recode(raw_items, items.places), recode(raw_choices, choices.places)
        counted = (item >= 0) & (choice >= 0)
        # Raw values that turned out to be the same pool their votes.
        merged = TupleCodes(2)
        pairs = merged.encode([item[counted], choice[counted]])
        votes = np.bincount(pairs, self._pairs.counts[counted]).astype(np.int32)
        item, choice = merged.distinct()
        return best_of_each(len(items.values), item, choice, ~votes)
