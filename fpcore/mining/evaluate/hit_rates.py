"""Scores held-out baskets, and sums the scores up as hit rates with intervals."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, starts_of, text_array
from fpcore.errors import ArgumentError, InputError
from fpcore.mining.evaluate import EVALUATION
from fpcore.mining.evaluate._hits import HitCounter, Task
from fpcore.mining.layout import check_names, decode, measure_columns, segment_columns
from fpcore.mining.recommend._index import OfferIndex
from fpcore.mining.recommend.index import Index
from fpcore.mining.recommend.numbering import Carts
from fpcore.model import limits
from fpcore.model.assortment import Assortment
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role, Schema
from fpcore.runtime import parallel

#: A 95% interval reaches this many standard errors to each side.
STANDARD_ERRORS = NormalDist().inv_cdf(0.975)
RATES = ("hit_rate", "low", "high", "best_sellers", "coverage")
#: Scoring this many offers is about the work that `parallel.threads_for` reckons with for one row.
_OFFERS_PER_ROW = 4


@dataclass(frozen=True)
class Scores:
    """How some held-out baskets fared at one task."""

    #: Each basket's share of hits, from 0 to 1.
    shares: NDArray[np.float64]
    #: The same for the best sellers.
    best_seller_shares: NDArray[np.float64]
    #: Marks the item numbers that were ever offered.
    was_offered: NDArray[np.uint8]


def score_baskets(
    index: OfferIndex, places: Codes, carts: Carts, baskets: NDArray[np.int64], task: Task, n: int, threads: int
) -> Scores:
    """Score these baskets, which must each hold two items or more. `places` is as `seller_places` gives it."""
    sizes = carts.starts[baskets + 1].astype(np.int64) - carts.starts[baskets] - 1
    was_offered, stop = np.zeros(len(places), np.uint8), parallel.stop_flag()

    def count_hits(part: tuple[int, int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        counter = HitCounter(index, places, was_offered, min(n, limits.MAX_ITEMS))
        return counter.count(task, *carts, baskets[slice(*part)], stop)

    threads = parallel.threads_for(int(sizes.sum()) * min(n, parallel.ROWS_PER_THREAD) // _OFFERS_PER_ROW, threads)
    parts = parallel.run(
        count_hits, parallel.split_evenly(starts_of(sizes), threads), threads, stop if threads > 1 else None
    )
    hits, best_seller_hits = map(np.concatenate, zip(*parts, strict=True))
    chances = sizes * (sizes - 1) if task == Task.ITEM else sizes
    return Scores(hits / chances, best_seller_hits / chances, was_offered)


def seller_places(assortment: Assortment, n_numbers: int) -> Codes:
    """Each item number's place among the best sellers that its segment may offer, from 0. It is -1 for the others."""
    may_be_offered = assortment.allowed.rights_among(assortment.rank_items)
    n_before = starts_of(may_be_offered)
    in_segment = n_before[:-1] - n_before[assortment.segment_ranks[assortment.rank_segments]]
    places = np.full(n_numbers, -1, np.int32)
    places[: len(in_segment)] = np.where(may_be_offered, in_segment, -1)
    return places


def mean_and_error(shares: NDArray[np.float64]) -> tuple[float, float]:
    """The mean, and its standard error. They are summed in sorted order, so that the baskets' own does not matter."""
    shares = np.sort(shares)
    mean = float(shares.sum()) / len(shares)
    if len(shares) == 1:
        return mean, math.inf
    return mean, math.sqrt(float(np.square(shares - mean).sum()) / (len(shares) - 1) / len(shares))


def evaluate(index: Index, held_out: EncodedBaskets, n: int) -> MinedTable:
    """A row for each task, in each of the held-out segments that has a basket to score."""
    started, assortment, catalog = time.perf_counter(), index.assortment, held_out.catalog
    if not assortment.knows_best_sellers:
        raise ArgumentError(
            "The file that this result came from does not list the best sellers, which evaluating needs. Mine it again."
        )
    baskets = np.flatnonzero(held_out.ranked.sizes() >= 2)
    if not len(baskets):
        raise InputError(
            f"None of the {len(held_out):,} held-out baskets has two items or more, so there is nothing to predict. "
            "Hold out more of them."
        )
    columns = segment_columns(catalog)
    own = [Column("task", Role.DETAIL), *measure_columns([*RATES, "baskets"])]
    check_names(columns, own)
    if extra := [name for name in catalog.segments if name not in assortment.segments]:
        raise ArgumentError(f"The result was not mined by {extra[0]!r}, so read the held-out baskets without that by=.")

    carts = index.numbers.locate(held_out, "held-out baskets")
    places = seller_places(assortment, len(index.numbers.codes))
    tasks = [Task.CART] if index.has_conditions else [Task.ITEM, Task.CART]
    scores = {
        task: score_baskets(index.kernel, places, carts, baskets, task, n, parallel.usable_cpus()) for task in tasks
    }
    bounds = np.searchsorted(baskets, held_out.ranked.segment_baskets)
    segments = np.flatnonzero(np.diff(bounds))

    figures = defaultdict(list)
    for segment in segments.tolist():
        own_baskets = slice(bounds[segment], bounds[segment + 1])
        mined_segment = int(carts.segments[baskets[bounds[segment]]])
        for task in tasks:
            for name, rate in _rates(scores[task], own_baskets, _ranks_of(assortment, mined_segment)).items():
                figures[name].append(rate)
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


def _ranks_of(assortment: Assortment, segment: int) -> slice:
    """The ranks of a mined segment. One that was not mined, -1, has none."""
    return slice(*assortment.segment_ranks[segment : segment + 2]) if segment >= 0 else slice(0)


def _rates(scores: Scores, baskets: slice, ranks: slice) -> dict[str, float]:
    hit_rate, error = mean_and_error(scores.shares[baskets])
    was_offered = scores.was_offered[ranks]
    return {
        "hit_rate": hit_rate,
        "low": max(hit_rate - STANDARD_ERRORS * error, 0.0),
        "high": min(hit_rate + STANDARD_ERRORS * error, 1.0),
        "best_sellers": mean_and_error(scores.best_seller_shares[baskets])[0],
        "coverage": np.count_nonzero(was_offered) / max(len(was_offered), 1),
    }
