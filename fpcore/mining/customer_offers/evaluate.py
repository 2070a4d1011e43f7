"""Judges customers' lists by what they bought later, beside two baselines."""

import time

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy, text_array
from fpcore.columnar.codes import ColumnCodes, TupleCodes, recode
from fpcore.columnar.equality import find
from fpcore.columnar.ordering import order_by
from fpcore.errors import ArgumentError, InputError
from fpcore.mining.customer_offers.lists import PARTS, ByHabit, BySales, ListMaker, Shoppers
from fpcore.mining.customer_offers.miner import latest_time
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.mining.kinds import OFFER_EVALUATION
from fpcore.mining.layout import decode, measure_columns, segment_columns
from fpcore.mining.partners.evaluate import STANDARD_ERRORS, mean_and_error
from fpcore.model import limits
from fpcore.model.customers import known_in_time
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.ranked import SegmentLookup
from fpcore.model.schema import Column, Role, Schema, check_names

#: The held-out baskets are refused if more than this share of the customers have one no later than their mined ones.
MOST_OVERLAPPING_SHARE = 0.1
_SPLIT = "Make the lists from the first part of split(last=), and evaluate them on the second."


class Outcomes:
    """The lists of a result, numbered from 0, and what their customers bought of their kind in the held-out baskets."""

    def __init__(self, mined: MinedTable, items: MinedItems, past: Purchases, held_out: EncodedBaskets) -> None:
        catalog, rows = past.baskets.catalog, mined.rows.combine_chunks()
        equality = catalog.equality(catalog.customer_column)
        by = {name: rows[name].combine_chunks() for name in items.segments}
        keys, lists = ColumnCodes("customer"), TupleCodes(2)
        segments, customers = items.find_segments(by, len(rows), {}), keys.encode(rows["customer"].combine_chunks())
        #: Each row's list, place in it, and item.
        self.owners = lists.encode([segments, customers])
        self.places = as_numpy(rows["rank"].combine_chunks(), np.int64)
        self.ranks = past.ranked.ranks_of(segments, items.find_items(rows["item"].combine_chunks()))
        _, firsts = np.unique(self.owners, return_index=True)
        segments, customers = segments[firsts], customers[firsts]
        mined_places = find(keys.distinct(), catalog.require_customers("evaluate").values)[customers]
        self.shoppers = Shoppers(segments, past.histories_of(segments, mined_places))

        later, theirs = Purchases(held_out, past.now), held_out.catalog
        later_segments = items.find_segments(theirs.segments, len(held_out.ranked.totals), theirs.equalities)
        later_keys = theirs.require_customers("evaluate").values
        later_customers = find(later_keys, keys.distinct(), equality | theirs.equality(theirs.customer_column))
        later_lists = SegmentLookup(segments, customers).places_of(
            later_segments[later.segments], later_customers[later.histories.customers]
        )
        _refuse_overlap(past, later, recode(later_lists, self.shoppers.histories))
        owners = later_lists[later.owners]
        codes = items.find_items(theirs.items, theirs.item_equality)[held_out.ranked.rank_items[later.ranks]]
        ranks = past.ranked.ranks_of(recode(owners, segments), codes)
        histories = recode(owners, self.shoppers.histories)
        is_repeat = SegmentLookup(past.owners, past.ranks).places_of(histories, ranks) >= 0
        parts = PARTS[mined.run.arguments["kind"]]
        is_of_kind = np.where(is_repeat, "again" in parts, "new" in parts) & (owners >= 0)
        owners, ranks = owners[is_of_kind], ranks[is_of_kind]
        #: How many items each list's customer bought, those that the lists could not know included.
        self.n_bought = np.bincount(owners, minlength=len(firsts))
        self._bought = SegmentLookup(owners[ranks >= 0], ranks[ranks >= 0])

    def are_hits(self, owners: Codes, ranks: Codes) -> NDArray[np.bool_]:
        return self._bought.places_of(owners, ranks) >= 0

    def precisions(self, baseline: ListMaker, n: int) -> NDArray[np.float64]:
        sizes = np.where(self.n_bought > 0, baseline.sizes(self.shoppers, min(n, limits.MAX_ITEMS)), 0)
        lists = baseline.lists(self.shoppers, sizes)
        return np.bincount(lists.owners, self.are_hits(lists.owners, lists.offers["item"]), len(sizes)) / n


def _refuse_overlap(past: Purchases, later: Purchases, histories: Codes) -> None:
    """`histories` has the mined history of each later one, or -1."""
    is_known = histories >= 0
    mined_until = past.micros[past.histories.starts[histories[is_known] + 1] - 1]
    n_overlapping = np.count_nonzero(later.micros[later.histories.starts[:-1][is_known]] <= mined_until)
    if n_overlapping > MOST_OVERLAPPING_SHARE * len(mined_until):
        raise InputError(
            f"For {n_overlapping:,} of {len(mined_until):,} customers, the held-out baskets do not all come after "
            f"those that were mined, so the lists already know them. {_SPLIT}"
        )


def evaluate_offers(mined: MinedTable, held_out: EncodedBaskets, n: int, rank_by: str | None) -> MinedTable:
    """A row for each segment in which some customer can be judged."""
    started, items, kind = time.perf_counter(), mined.mined_items, mined.run.arguments["kind"]
    if rank_by is not None:
        raise ArgumentError("Customers' lists are judged in their own order, so evaluate takes no rank_by= for them.")
    if items is None or not isinstance(items.origin, EncodedBaskets):
        raise ArgumentError(
            "Evaluating needs the customers' histories, which lists lose when they are read back or joined by "
            f"as_lists(). {_SPLIT}"
        )
    held_out, catalog = known_in_time(held_out, "evaluate"), items.origin.catalog
    if held_out.catalog.segments.keys() != catalog.segments.keys():
        raise ArgumentError(f"Read the held-out baskets with the same by= as the lists: {list(catalog.segments)}.")
    past = Purchases(items.origin, latest_time(items.origin))
    outcomes = Outcomes(mined, items, past, held_out)
    judged = np.flatnonzero(outcomes.n_bought)
    if not len(judged):
        raise InputError(
            f"No customer who has a list bought anything of the kind {kind!r} in the {len(held_out):,} held-out "
            f"baskets. Those of split(share=) are other customers'. {_SPLIT}"
        )

    hits = np.flatnonzero((outcomes.places <= n) & outcomes.are_hits(outcomes.owners, outcomes.ranks))
    hits = hits[order_by(outcomes.places[hits])]  # The gains then add up alike, however the rows were sorted.
    n_hits = np.bincount(outcomes.owners[hits], minlength=len(outcomes.n_bought))
    gains = np.bincount(outcomes.owners[hits], 1 / np.log2(outcomes.places[hits] + 1), len(n_hits))
    n_bought = np.maximum(outcomes.n_bought, 1)
    best_places = np.minimum(n_bought, min(n, n_bought.max()))
    best_gains = np.cumsum(1 / np.log2(np.arange(2, best_places.max() + 2)))[best_places - 1]
    allowed = items.allowed.rights_among(past.ranked.rank_items)
    by_list = {
        "precision": n_hits / n,
        "recall": n_hits / n_bought,
        "ndcg": gains / best_gains,
        "best_sellers": outcomes.precisions(BySales(past, kind, allowed), n),
        "own_favourites": outcomes.precisions(ByHabit(past, allowed), n),
    }

    judged = judged[order_by(outcomes.shoppers.segments[judged])]
    segments, firsts = np.unique(outcomes.shoppers.segments[judged], return_index=True)
    groups = np.split(judged, firsts[1:])
    summed = {name: np.array([mean_and_error(each[group]) for group in groups]).T for name, each in by_list.items()}
    precisions, errors = summed["precision"]
    figures = {name: as_arrow(means) for name, (means, _) in summed.items()} | {
        "task": text_array([kind] * len(groups)),
        "low": as_arrow(np.maximum(precisions - STANDARD_ERRORS * errors, 0)),
        "high": as_arrow(np.minimum(precisions + STANDARD_ERRORS * errors, 1)),
        "customers": as_arrow(np.diff(firsts, append=len(judged)).astype(np.int64)),
    }
    if kind == "new":
        figures["own_favourites"] = pa.nulls(len(groups), pa.float64())
    by = segment_columns(catalog)
    own = [
        Column("task", Role.DETAIL),
        *measure_columns(["precision", "low", "high", "recall", "ndcg", "best_sellers"]),
        Column("own_favourites", Role.MEASURE, nullable=True),
        Column("customers", Role.MEASURE),
    ]
    check_names(by, own)
    figures |= {name: decode(each, segments) for name, each in catalog.segments.items()}
    schema = Schema(OFFER_EVALUATION, (*by, *own), ("task",), is_ranked=True)
    rows = pa.table({column.name: figures[column.name] for column in schema.columns})
    arguments = {"held_out": len(held_out), "hit_rate_at": n}
    return mined.applied_to(held_out, "held-out baskets", rows, schema, arguments, started)
