"""Checks the options of `customer_offers`, decides who gets a list, and lays the lists out."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, inverse, places_in_groups, starts_of
from fpcore.columnar.codes import recode
from fpcore.columnar.conversion import convert
from fpcore.columnar.equality import join_values, places_in
from fpcore.columnar.ordering import order_by, sort_order
from fpcore.columnar.values import Named, as_named
from fpcore.errors import ArgumentError, InputError, TooManyResults, suggest
from fpcore.mining.customer_offers.defaults import DEFAULTS
from fpcore.mining.customer_offers.fitting import choose_ranking
from fpcore.mining.customer_offers.lists import (
    OFFER,
    PARTS,
    ByProbability,
    BySales,
    Lists,
    OfferKind,
    Shop,
    Shoppers,
    probabilities,
)
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.kinds import CUSTOMER_OFFERS
from fpcore.mining.layout import Layout, decode
from fpcore.mining.options import ListOptions
from fpcore.mining.partners._limits import ListLimits
from fpcore.model.catalog import Catalog
from fpcore.model.customers import known_in_time
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.names import warn_of_misses
from fpcore.model.offer_ranking import OfferRanking
from fpcore.model.schema import Column, Role
from fpcore.model.times import MICROSECOND, refuse_stray_dates
from fpcore.runtime import parallel
from fpcore.runtime.arguments import check_choice, check_length

LONGEST_WITHIN = timedelta(days=36_500)
PROBABILITY_DECIMALS = 9


@dataclass(kw_only=True)
class CustomerOfferOptions(ListOptions):
    kind: OfferKind
    within: timedelta
    for_customers: Named | None
    rank_by: str | OfferRanking

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.for_customers is not None:
            self.for_customers = as_named("for_customers", self.for_customers)
        check_choice("kind", self.kind, get_args(OfferKind))
        if check_length("within", self.within) > LONGEST_WITHIN:
            raise ArgumentError(f"within= can be at most 100 years, not {self.within.days:,} days.")
        if not (isinstance(self.rank_by, str) and self.rank_by == "auto"):
            self.rank_by = self._checked(OfferRanking.parse(self.rank_by))

    @property
    def within_days(self) -> float:
        return self.within / timedelta(days=1)

    def _checked(self, ranking: OfferRanking) -> OfferRanking:
        if not math.isclose(ranking.within_days, self.within_days):
            raise ArgumentError(
                f"The ranking gives probabilities for {ranking.within_days:g} days, but within= is "
                f"{self.within_days:g}. Give within= that length, or pass rank_by='auto'."
            )
        if not ranking.weights.keys() >= set(PARTS[self.kind]):
            raise ArgumentError(
                f"The ranking lacks the weights for kind={self.kind!r}. Pin that of a run of this kind, or of 'any'."
            )
        known = [f"{part}.{name}" for part, weights in DEFAULTS.items() for name in weights]
        for name in (f"{part}.{name}" for part, weights in ranking.weights.items() for name in weights):
            if name not in known:
                raise ArgumentError(
                    f"The ranking has a weight for {name!r}, which is no feature. {suggest(name, known)}"
                )
        return ranking

    def idle(self) -> tuple[str, ...]:
        return ("for_customers",)

    def as_arguments(self) -> dict[str, Any]:
        """The run is logged, and goes into other results too, so it names no customer."""
        named = {} if self.for_customers is None else {"for_customers": f"{len(self.for_customers)} customers"}
        return super().as_arguments() | {"within": f"{self.within_days:g} days"} | named


def mine_customer_offers(baskets: EncodedBaskets, options: CustomerOfferOptions) -> MinedTable:
    job = Job(known_in_time(baskets, "customer_offers"), options)
    if len(baskets) and not len(job.baskets):
        raise InputError(
            "customer_offers follows customers through time, but no customer's basket has one. Check time=."
        )
    cap = ListLimits(job.allowed.categories_of(job.ranked.rank_items), options.max_per_category)
    layout, now, kind = _layout(job.catalog), latest_time(job.baskets), options.kind
    refuse_stray_dates(job.catalog.require_times("within=").micros, options.within // MICROSECOND, "within=")
    ranking = options.rank_by
    if not isinstance(ranking, OfferRanking):
        ranking = choose_ranking(job.baskets, now, options.within_days, kind, options.threads)
    purchases = Purchases(job.baskets, now)
    keys, customers, shoppers = _shoppers(purchases, options)
    allowed = job.allowed.rights_among(job.ranked.rank_items)
    shop = Shop(purchases, options.within_days, kind, options.threads)
    maker = ByProbability(shop, kind, allowed, {part: ranking.weights[part] for part in PARTS[kind]})
    best_sellers = BySales(purchases, kind, allowed) if (shoppers.histories < 0).any() else None
    n_lines = np.append(np.diff(purchases.line_starts[purchases.starts]), 0)[shoppers.histories]
    work = starts_of(n_lines + min(options.n, BATCH_ROWS))
    parts = parallel.split_evenly(work, 1 + int(work[-1]) // BATCH_ROWS) or [(0, 0)]
    all_sizes = np.concatenate([maker.sizes(shoppers[slice(*part)], options.n) for part in parts])
    _check_size(int(all_sizes.sum()), options)

    def make_batch(part: tuple[int, int]) -> tuple[pa.RecordBatch, NDArray[np.bool_]]:
        some, sizes = shoppers[slice(*part)], all_sizes[slice(*part)]
        is_known = some.histories >= 0
        lists = Lists(starts_of(sizes), np.empty(sizes.sum(), OFFER))
        offers, is_filled = lists.offers, ~is_known[lists.owners]
        offers[~is_filled] = maker.lists(some[is_known], sizes[is_known], cap).offers
        if best_sellers is not None:
            offers[is_filled] = best_sellers.lists(some[~is_known], sizes[~is_known], cap).offers
        if cap.has_cap:
            is_used = offers["item"] >= 0
            offers, is_filled = offers[is_used], is_filled[is_used]
            lists = Lists(starts_of(is_used)[lists.starts], offers)
        bought, reasons = offers["purchase"], recode(offers["because"].copy(), job.ranked.rank_items)
        values = {
            "customer": decode(keys, customers[slice(*part)][lists.owners]),
            "rank": places_in_groups(lists.owners) + 1,
            "item": job.ranked.rank_items[offers["item"]],
            "probability": as_arrow(probabilities(offers["score"]).round(PROBABILITY_DECIMALS), present=~is_filled),
            "times_bought": np.where(bought >= 0, purchases.counts[bought], 0).astype(np.int64),
            "days_since": as_arrow(purchases.ages[purchases.lasts[bought]], present=bought >= 0),
            "because": as_arrow(reasons, present=reasons >= 0),
        }
        return layout.batch(some.segments[lists.owners], values), is_filled

    batches, filled = zip(*parallel.run(make_batch, parts, job.threads_for(int(work[-1]))), strict=True)
    mined = job.finish(layout.schema, list(batches))
    return replace(
        mined,
        run=mined.run.ranked(ranking),
        mined_items=MinedItems.of(job.baskets, job.allowed),
        filled_rows=None if best_sellers is None else np.concatenate(filled),
    )


def latest_time(baskets: EncodedBaskets) -> int:
    return int(baskets.catalog.require_times("customer_offers").micros.max()) if len(baskets) else 0


def _check_size(n_rows: int, options: CustomerOfferOptions) -> None:
    if n_rows > options.max_results:
        raise TooManyResults(
            f"The lists would have more than max_results={options.max_results:,} rows. Lower n=, give fewer customers "
            "lists with for_customers=, or raise max_results=."
        )


def _layout(catalog: Catalog) -> Layout:
    name = catalog.customer_column
    if pa.types.is_union(catalog.require_customers("customer_offers").values.type):
        raise InputError(f"The customers' key {name!r} mixes types, which one column cannot hold. Cast it to text.")
    columns = [
        Column("customer", Role.CUSTOMER, catalog.sql_types.get(name)),
        Column("rank", Role.RANK),
        Column("item", Role.ITEM, label="label"),
        Column("probability", Role.MEASURE, nullable=True),
        Column("times_bought", Role.MEASURE),
        Column("days_since", Role.MEASURE, nullable=True),
        Column("because", Role.REASON, label="because_label", nullable=True),
    ]
    return Layout(catalog, CUSTOMER_OFFERS, columns, key=("customer", "rank"), is_ranked=True)


def _shoppers(purchases: Purchases, options: CustomerOfferOptions) -> tuple[pa.Array, Codes, Shoppers]:
    """Some keys in order, each list's place among those, and whom each list is for. Lists are in the result's order."""
    catalog, wanted = purchases.baskets.catalog, options.for_customers
    known, among_known = np.unique(purchases.histories.customers, return_inverse=True)
    keys = catalog.require_customers("customer_offers").values.take(as_arrow(known))
    order = sort_order(keys)
    keys, places = keys.take(as_arrow(order)), inverse(order)[among_known]
    if wanted is None:
        histories = order_by(purchases.segments, places).astype(np.int32)
        return keys, places[histories], Shoppers(purchases.segments[histories], histories)

    equality, named = catalog.equality(catalog.customer_column), convert(wanted, keys.type)
    is_unknown = places_in("for_customers", wanted, keys, equality) < 0
    # A new customer is no mistake, unless they all are, or a key cannot be one, or they get no list.
    is_missed = is_unknown if is_unknown.all() or options.kind == "again" else as_mask(named.is_null())
    warn_of_misses("for_customers", wanted, is_missed, "customer", keys)
    joined = join_values(keys, named, equality)
    chosen, n_segments = np.unique(joined.theirs[joined.theirs >= 0]), len(purchases.ranked.totals)
    _check_size(len(chosen) * n_segments, options)
    segments, chosen = np.repeat(np.arange(n_segments, dtype=np.int32), len(chosen)), np.tile(chosen, n_segments)
    own_places = np.full(len(joined.values), -1, np.int32)
    own_places[joined.ours] = known[order]
    return joined.values, chosen, Shoppers(segments, purchases.histories_of(segments, own_places[chosen]))
