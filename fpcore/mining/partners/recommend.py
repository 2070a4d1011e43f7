"""Lays out the recommendations for one cart, or for many."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, inverse, starts_of
from fpcore.columnar.ordering import order_by, sort_order
from fpcore.errors import InputError, TooManyResults, warn
from fpcore.mining.kinds import RECOMMENDATIONS
from fpcore.mining.layout import decode, segment_columns
from fpcore.mining.partners.numbering import Carts
from fpcore.mining.partners.offers import Index
from fpcore.mining.partners.top import PartnerLists
from fpcore.model import limits
from fpcore.model.catalog import ROW_NUMBER, BasketColumn
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Kind, Role, Schema, check_names
from fpcore.runtime import parallel

CARTS_PER_BATCH = 4096
#: Recommending for one of a cart's items is about this many times the work of reading a row.
WORK_PER_ITEM = 4
#: The struct of the same name in _recommender.pxd.
SUGGESTION = np.dtype([("score", np.float64), ("item", np.int32), ("is_filled", np.int32)])
_NEVER_STOP = parallel.stop_flag()


def recommend_for_cart(index: Index, cart: list[Any], n: int) -> MinedTable:
    """Up to `n` items for one cart, in each segment."""
    codes = index.numbers.codes_of_cart(cart)
    # There is a copy of the cart for each segment, and each ends with the -1 that parts one basket from the next.
    segments = np.arange(index.mined_items.n_segments, dtype=np.int32)
    items = index.numbers.look_up(segments[:, np.newaxis], np.append(codes, np.int32(-1))).ravel()
    starts = np.arange(0, len(items) + 1, len(codes) + 1, dtype=np.uint32)
    lists = _recommend(index, Carts(items, starts, segments), segments.astype(np.int64), n, _NEVER_STOP)

    mined = index.mined
    item, labels, measures = _own_columns(index)
    # The label comes before the measures here, as it did in the tables that earlier releases made.
    by, own = [mined.schema[name] for name in mined.schema.by], [item, *labels, *measures]
    check_names(by, own)
    columns = (*by, *own)
    arrays = {name: decode(values, lists.owners()) for name, values in index.mined_items.segments.items()}
    rows = pa.Table.from_batches([_as_batch(columns, arrays | _own_arrays(index, lists))])
    schema = Schema(_kind(index), columns, ("item",), is_ranked=True)
    return MinedTable(
        rows, schema, mined.run.applied({}), mined.inputs, filled_rows=lists.candidates["is_filled"].astype(np.bool_)
    )


def recommend_for_carts(index: Index, baskets: EncodedBaskets, n: int) -> MinedTable:
    """Up to `n` items for each of the baskets, in the order of their segments and keys."""
    started, customers = time.perf_counter(), baskets.catalog.customers
    if baskets.catalog.unit == "customers" and customers is not None:
        baskets = baskets.without({"guest": ~customers.present})  # A guest has no key to file the offers under.
    key_columns, keys = _cart_keys(baskets)
    item, labels, measures = _own_columns(index)
    own = (Column("rank", Role.RANK), item, *measures, *labels)
    check_names(key_columns, own)
    key = (*(column.name for column in key_columns if column.role is Role.BASKET), "rank")
    schema = Schema(_kind(index), (*key_columns, *own), key, is_ranked=True)
    carts, _ = index.numbers.locate(baskets, "carts", warns=True)
    if n_lost := np.count_nonzero(carts.segments < 0):
        warn(f"{n_lost:,} of {len(baskets):,} carts are in a segment that was not mined, and get no recommendations.")
    order = order_by(*(inverse(sort_order(column.values))[column.places] for column in keys))
    stop, sizes = parallel.stop_flag(), []

    def make_batch(first: int) -> tuple[pa.RecordBatch, NDArray[np.bool_]]:
        some = order[first : first + CARTS_PER_BATCH]
        lists = _recommend(index, carts, some, n, stop)
        sizes.append(len(lists.candidates))
        # With n=1 there is at most a row for each cart, and no lower n to advise.
        if sum(sizes) > limits.DEFAULT_MAX_RESULTS and n > 1:
            raise TooManyResults(
                f"The recommendations have more than {limits.DEFAULT_MAX_RESULTS:,} rows. Lower n=, or split the carts."
            )
        owners = some[lists.owners()]
        arrays = {
            column.name: decode(key.values, key.places[owners]) for column, key in zip(key_columns, keys, strict=True)
        }
        arrays |= {"rank": as_arrow(lists.places()), **_own_arrays(index, lists)}
        return _as_batch(schema.columns, arrays), lists.candidates["is_filled"].astype(np.bool_)

    firsts = range(0, max(len(order), 1), CARTS_PER_BATCH)
    threads = parallel.threads_for(len(carts.items) * WORK_PER_ITEM)
    batches, filled = zip(*parallel.run(make_batch, firsts, threads, stop if len(firsts) > 1 else None), strict=True)
    arguments = {"carts": len(baskets), "per_cart": n}
    mined = index.mined.applied_to(baskets, "carts", pa.Table.from_batches(batches), schema, arguments, started)
    return replace(mined, filled_rows=np.concatenate(filled))


def _recommend(index: Index, carts: Carts, some: NDArray[np.int64], n: int, stop: parallel.StopFlag) -> PartnerLists:
    recommender = index.borrow_recommender()
    sizes, candidates = recommender.for_carts(*carts, some, min(n, limits.MAX_ITEMS), stop)
    index.give_back(recommender)
    return PartnerLists(starts_of(sizes), candidates.view(SUGGESTION))


def _kind(index: Index) -> Kind:
    return replace(RECOMMENDATIONS, main_measure=index.measure_names[0])


def _own_columns(index: Index) -> tuple[Column, list[Column], list[Column]]:
    """The item column, the label column if there is one, and the measures."""
    schema = index.mined.schema
    left = schema[schema.names(Role.ITEM)[0]]
    labels = [Column("label", Role.LABEL, nullable=True)] if left.label else []
    item = Column("item", Role.ITEM, left.sql_type, "label" if labels else None)
    return item, labels, [schema[name] for name in index.measure_names]


def _own_arrays(index: Index, lists: PartnerLists) -> dict[str, pa.Array]:
    """The values of those columns, by name."""
    mined_items, codes = index.mined_items, index.numbers.codes[lists.candidates["item"]]
    arrays = index.measures_of(lists.candidates["score"])
    arrays["item"] = decode(mined_items.items, codes)
    if mined_items.labels is not None:
        arrays["label"] = decode(mined_items.labels, codes)
    return arrays


def _as_batch(columns: Sequence[Column], arrays: Mapping[str, pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([arrays[column.name] for column in columns], [column.name for column in columns])


def _cart_keys(baskets: EncodedBaskets) -> tuple[list[Column], list[BasketColumn]]:
    """The columns that tell carts apart, and their values: the segments, and then the basket key."""
    catalog = baskets.catalog
    columns = segment_columns(catalog)
    keys = [BasketColumn(values, baskets.ranked.basket_segments) for values in catalog.segments.values()]
    for name, key in catalog.keys.items():
        if pa.types.is_union(key.values.type):
            raise InputError(f"The carts' key {name!r} mixes types, which one column cannot hold. Cast it to text.")
        if name not in catalog.segments:
            columns.append(Column("basket" if name == ROW_NUMBER else name, Role.BASKET, catalog.sql_types.get(name)))
            keys.append(key)
    return columns, keys
