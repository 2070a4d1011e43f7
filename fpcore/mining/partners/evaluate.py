"""Scores held-out baskets, and sums the scores up as hit rates with intervals."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, new_rows, places_in_groups, starts_of, text_array
from fpcore.columnar.codes import recode
from fpcore.columnar.ordering import order_by
from fpcore.errors import ArgumentError, InputError
from fpcore.mining.kinds import EVALUATION
from fpcore.mining.layout import decode, measure_columns, segment_columns
from fpcore.mining.partners._hits import HitCounter, Task
from fpcore.mining.partners._limits import ListLimits
from fpcore.mining.partners._recommender import OfferIndex
from fpcore.mining.partners.numbering import Carts
from fpcore.mining.partners.offers import Index
from fpcore.model import limits
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.schema import Column, Role, Schema, check_names
from fpcore.runtime import parallel

#: A 95% interval reaches this many standard errors to each side.
STANDARD_ERRORS = NormalDist().inv_cdf(0.975)
RATES = ("hit_rate", "low", "high", "best_sellers", "coverage")
#: Held-out baskets are refused if more than this share of them were mined.
MOST_MINED_SHARE = 0.5
#: Scoring this many offers is about the work that `parallel.threads_for` reckons with for one row.
_OFFERS_PER_ROW = 4


@dataclass(frozen=True)
class Scores:
    """How some held-out baskets fared at one task."""

    #: Each basket's share of hits, from 0 to 1.
    shares: NDArray[np.float64]
    #: Marks the item numbers that were ever offered.
    was_offered: NDArray[np.uint8]


def score_baskets(
    index: OfferIndex,
    carts: Carts,
    baskets: NDArray[np.int64],
    task: Task,
    n: int,
    threads: int,
    list_limits: ListLimits | None = None,
) -> Scores:
    """Score these baskets, which must each hold two items or more."""
    sizes = carts.sizes()[baskets]
    was_offered, stop = np.zeros(index.n_items, np.uint8), parallel.stop_flag()

    def count_hits(part: tuple[int, int]) -> NDArray[np.int64]:
        counter = HitCounter(index, was_offered, min(n, limits.MAX_ITEMS), list_limits)
        return counter.count(task, *carts, baskets[slice(*part)], stop)

    threads = parallel.threads_for(int(sizes.sum()) * min(n, parallel.ROWS_PER_THREAD) // _OFFERS_PER_ROW, threads)
    parts = parallel.run(
        count_hits, parallel.split_evenly(starts_of(sizes), threads), threads, stop if threads > 1 else None
    )
    return Scores(np.concatenate(parts) / _chances(task, sizes), was_offered)


def _chances(task: Task, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many hits baskets of these sizes could have."""
    return sizes * (sizes - 1) if task == Task.ITEM else sizes


def _best_seller_shares(
    index: Index, ranks: Codes, carts: Carts, baskets: NDArray[np.int64], n: int
) -> dict[Task, NDArray[np.float64]]:
    """Each basket's share of hits at each task, for offering everyone their segment's ranks in this order."""
    mined, sizes, n = index.mined_items, carts.sizes(), min(n, limits.MAX_ITEMS)
    sellers = ranks[mined.allowed.rights_among(mined.rank_items[ranks])]
    seller_places = np.full(index.kernel.n_items, -1, np.int32)
    seller_places[sellers] = places_in_groups(mined.rank_segments[sellers])
    places = recode(carts.items, seller_places)
    cells = np.flatnonzero((places >= 0) & (places <= n + sizes.max()))
    owners, places = carts.starts.searchsorted(cells, side="right") - 1, places[cells]
    order = order_by(owners, places)
    order = order[new_rows(owners, places[order])]
    owners, places = owners[order], places[order]
    # A list leaves out what the cart holds, so each held item that sells better moves a seller up by one.
    n_ahead = places_in_groups(owners)
    hits = {
        Task.ITEM: np.select([places < n, places == n], [sizes[owners] - 1, n_ahead]),
        Task.CART: places - n_ahead < n,
    }
    return {
        task: np.bincount(owners, each, len(sizes))[baskets] / _chances(task, sizes[baskets])
        for task, each in hits.items()
    }


def _refuse_mined_baskets(mined: MinedItems, held_out: EncodedBaskets, numbers: Codes) -> None:
    """`numbers` has the item number of each of the held-out ranks. Only a mined rank has a place in its segment."""
    places = np.full(len(numbers), -1, np.int32)
    is_rank = (numbers >= 0) & (numbers < len(mined.rank_items))
    places[is_rank] = numbers[is_rank] - mined.segment_ranks[mined.rank_segments[numbers[is_rank]]]
    if mined.sales is not None and (share := mined.sales.share_mined(held_out, places)) > MOST_MINED_SHARE:
        raise InputError(
            f"About {share:.0%} of the held-out baskets were mined for this result, so a hit rate would only show that "
            "it remembers them. Mine the earlier baskets alone, and evaluate on the later ones."
        )


def _as_products(mined: MinedItems, held_out: EncodedBaskets) -> EncodedBaskets:
    """The baskets with one variant standing for all of its parent's, as if they had been rolled up too."""
    if mined.variants is None:
        return held_out
    codes = mined.find_items(held_out.catalog.items, held_out.catalog.item_equality)
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    new_codes = np.where(codes < 0, np.arange(len(codes)), firsts[places])
    return held_out.recoded(new_codes.astype(np.int32), held_out.catalog)


def mean_and_error(shares: NDArray[np.float64]) -> tuple[float, float]:
    """The mean, and its standard error. They are summed in sorted order, so that the baskets' own does not matter."""
    shares = np.sort(shares)
    mean = float(shares.sum()) / len(shares)
    if len(shares) == 1:
        return mean, math.inf
    return mean, math.sqrt(float(np.square(shares - mean).sum()) / (len(shares) - 1) / len(shares))


def evaluate(index: Index, held_out: EncodedBaskets, n: int) -> MinedTable:
    """A row for each task, in each of the held-out segments that has a basket to score."""
    started, mined_items, catalog = time.perf_counter(), index.mined_items, held_out.catalog
    if not mined_items.knows_best_sellers:
        raise ArgumentError(
            "The file that this result came from does not list the best sellers, which evaluating needs. Mine it again."
        )
    held_out = _as_products(mined_items, held_out)
    baskets = np.flatnonzero(held_out.ranked.sizes() >= 2)
    if not len(baskets):
        raise InputError(
            f"None of the {len(held_out):,} held-out baskets has two items or more, so there is nothing to predict. "
            "Hold out more of them."
        )
    columns = segment_columns(catalog)
    own = [Column("task", Role.DETAIL), *measure_columns([*RATES, "baskets"])]
    check_names(columns, own)
    if extra := [name for name in catalog.segments if name not in mined_items.segments]:
        raise ArgumentError(f"The result was not mined by {extra[0]!r}, so read the held-out baskets without that by=.")

    carts, numbers = index.numbers.locate(held_out, "held-out baskets", warns=False)
    _refuse_mined_baskets(mined_items, held_out, numbers)
    kernels = {Task.CART: index.kernel} if index.has_conditions else {Task.ITEM: index.pages(), Task.CART: index.kernel}
    tasks, threads = list(kernels), parallel.usable_cpus()
    scores = {task: score_baskets(kernels[task], carts, baskets, task, n, threads, index.limits) for task in tasks}
    recent = None if mined_items.sales is None else mined_items.sales.recent_ranks
    orders = np.arange(len(mined_items.rank_items), dtype=np.int32), recent
    baselines = [_best_seller_shares(index, ranks, carts, baskets, n) for ranks in orders if ranks is not None]
    bounds = np.searchsorted(baskets, held_out.ranked.segment_baskets)
    segments = np.flatnonzero(np.diff(bounds))

    figures = defaultdict(list)
    for segment in segments.tolist():
        own_baskets = slice(bounds[segment], bounds[segment + 1])
        mined_segment = int(carts.segments[baskets[bounds[segment]]])
        for task in tasks:
            for name, rate in _rates(scores[task], own_baskets, _ranks_of(mined_items, mined_segment)).items():
                figures[name].append(rate)
            figures["best_sellers"].append(max(mean_and_error(each[task][own_baskets])[0] for each in baselines))
    row_segments = np.repeat(segments, len(tasks))
    arrays = [decode(values, row_segments) for values in catalog.segments.values()]
    arrays.append(text_array([task.name.lower() for task in tasks] * len(segments)))
    arrays += [as_arrow(np.array(figures[name])) for name in RATES]
    arrays.append(as_arrow(np.diff(bounds)[row_segments].astype(np.int64)))
    schema = Schema(EVALUATION, (*columns, *own), ("task",), is_ranked=True)
    rows = pa.Table.from_arrays(arrays, [column.name for column in schema.columns])
    return index.mined.applied_to(
        held_out, "held-out baskets", rows, schema, {"held_out": len(held_out), "hit_rate_at": n}, started
    )


def _ranks_of(mined_items: MinedItems, segment: int) -> slice:
    """The ranks of a mined segment. One that was not mined, -1, has none."""
    return slice(*mined_items.segment_ranks[segment : segment + 2]) if segment >= 0 else slice(0)


def _rates(scores: Scores, baskets: slice, ranks: slice) -> dict[str, float]:
    hit_rate, error = mean_and_error(scores.shares[baskets])
    was_offered = scores.was_offered[ranks]
    return {
        "hit_rate": hit_rate,
        "low": max(hit_rate - STANDARD_ERRORS * error, 0.0),
        "high": min(hit_rate + STANDARD_ERRORS * error, 1.0),
        "coverage": np.count_nonzero(was_offered) / max(len(was_offered), 1),
    }
