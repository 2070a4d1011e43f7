"""Hit rates at 10 on the last stretch of each set, beside those of peers that are tuned on the stretch before.

The contenders' lists go through the same `evaluate`, and are filled with best sellers. Only EASE's carts do not, since
they keep all its weights, the negative ones too. The whole range of products is known beforehand, so one that is new in
the last stretch has a list.

A figure "in hindsight" is no result. Its ranking is chosen on the last stretch itself, to show how much better tuning
could do.
"""

from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from benchmarks.peers import best_of_each
from benchmarks.storefront import models, shops
from benchmarks.timing import geometric_mean, judge, row, table
from fpcore.baskets import encoded_baskets
from fpcore.mining.partners import tuning
from fpcore.result import Result, mined_table

#: Each task's partners for an item, its target, and the least for any one set.
TASKS = {"item": (10, 1.05, 0.99), "cart": (100, 1.02, 0.97)}
OFFERS = 10
RARE_BASKETS = 50
EARLIER_STRETCHES = 5


def sold_items(baskets):
    encoded = encoded_baskets(baskets)
    return encoded.catalog.items.take(encoded.ranked.rank_items)


def as_lists(weights, items, by_cosine):
    """A peer's sparse weights as a result of `partners`."""
    found = weights.tocoo()
    kept = (found.row != found.col) & (found.data > 0)
    order = np.flatnonzero(kept)[np.lexsort((found.col[kept], -found.data[kept], found.row[kept]))]
    lefts = found.row[order]
    columns = {
        "left_item": items.take(lefts),
        "rank": np.arange(len(lefts)) - np.searchsorted(lefts, lefts) + 1,
        "right_item": items.take(found.col[order]),
        "score": found.data[order].astype(np.float64),
        "support_count": np.zeros(len(lefts), np.int64),
        "filled": np.zeros(len(lefts), np.bool_),
    }
    # A short list holds all of its item's partners under any ranking, so it is filled in the same way.
    # An item that the peer has no list for keeps its list by cosine.
    ours = mined_table(by_cosine)
    others = ours.rows.filter(pc.field("filled") | ~pc.field("left_item").isin(columns["left_item"].unique()))
    return Result(replace(ours, rows=pa.concat_tables([pa.table(columns), others])))


def dense_cart_rate(weights, items, held_out):
    """What `evaluate` gives for carts, from a dense matrix of weights."""
    carts, shares = models.matrix_of(held_out), []
    ranks = pc.index_in(sold_items(held_out), items[: len(weights)]).fill_null(-1).to_numpy()
    for cart in np.split(ranks[carts.indices], carts.indptr[1:-1]):
        if len(cart) >= 2:
            known = cart[cart >= 0]
            rows = weights[known]
            scores = rows.sum(axis=0)
            own, scores[known] = scores[known], -np.inf
            shares.append(np.count_nonzero((scores - rows >= own[:, None]).sum(axis=1) < OFFERS) / len(cart))
    return float(np.mean(shares))


def rates(result, held_out, task):
    return next(each for each in result.evaluate(held_out, OFFERS) if each.task == task)


class Stretch:
    """The last stretch of some baskets, and those before it."""

    def __init__(self, name, baskets):
        self.mined, self.held_out = baskets.split(last=shops.held_out(name))
        self.past = self.mined.with_categories(dict.fromkeys(shops.timed_lines(name)["sku"].unique().to_pylist()))
        self._matrix, self._items = models.matrix_of(self.past), sold_items(self.past)
        self._rates = {}

    @cached_property
    def by_cosine(self):
        return {task: self.past.partners(n, rank_by="cosine") for task, (n, _, _) in TASKS.items()}

    def peer_rate(self, model, task):
        if model not in self._rates:
            weights = model(self._matrix, TASKS["cart"][0])
            self._rates[model] = {each: self._rate(weights, each) for each in TASKS}
        return self._rates[model][task]

    def pinned_rate(self, task, ranking):
        return rates(self.past.partners(TASKS[task][0], rank_by=ranking), self.held_out, task).hit_rate

    def _rate(self, weights, task):
        if task == "cart" and not sparse.issparse(weights):
            return dense_cart_rate(weights, self._items, self.held_out)
        lists = as_lists(best_of_each(weights, TASKS[task][0]), self._items, self.by_cosine[task])
        return rates(lists, self.held_out, task).hit_rate


def peer_rates(name):
    """For each task, each peer's hit rate with the settings that did best on the stretch before."""
    test = Stretch(name, shops.baskets_of(shops.timed_lines(name)))
    before = Stretch(name, test.mined)
    return {
        task: [
            test.peer_rate(max(settings, key=lambda model: before.peer_rate(model, task)), task)
            for settings in models.PEERS.values()
        ]
        for task in TASKS
    }


def in_hindsight(rate, ranking, ladders):
    """The highest rate that is found by taking the best rung of each ladder in turn."""
    rate = cache(rate)
    for ladder in ladders:
        ranking = max((replace(ranking, **rung) for rung in ladder), key=rate)
    return rate(ranking)


def against_peers():
    peers = {name: peer_rates(name) for name in shops.TIMED}
    for task, (n, target, least) in TASKS.items():
        columns = "Best sellers", "cosine", *models.PEERS, "Tuned", "Ratio", "In hindsight", "Ranking"
        table(f"Hit rate at 10: {task}", "Data", *columns)
        ratios = []
        for name in shops.TIMED:
            test = Stretch(name, shops.baskets_of(shops.timed_lines(name)))
            tuned, theirs = test.past.partners(n, tune_for=task), peers[name][task]
            ours, by_cosine = (rates(each, test.held_out, task) for each in (tuned, test.by_cosine[task]))
            ratios.append(ours.hit_rate / max(theirs))
            ratio = judge(f"{task} hit rate on {name}", ratios[-1], least)
            ranking, ladders = tuned.run.ranking, [tuning.RECENCY, tuning.POPULARITY, tuning.SIZE]
            best = in_hindsight(partial(test.pinned_rate, task), ranking, ladders) / max(theirs)
            row(name, ours.best_sellers, by_cosine.hit_rate, *theirs, ours.hit_rate, ratio, best, str(ranking))
        geometric_mean(f"{task} hit rate against the best peer", ratios, target)


def rare_rate(past, held_out, ranking):
    """Only the rare items' rows are kept, so this is their part of the whole hit rate."""
    common = sold_items(past).filter(encoded_baskets(past).ranked.rank_counts >= RARE_BASKETS)
    mined = mined_table(past.partners(OFFERS, rank_by=ranking))
    of_rare = Result(replace(mined, rows=mined.rows.filter(~pc.field("left_item").isin(common))))
    return rates(of_rare, held_out, "item").hit_rate


def of_rare_items():
    """One stretch has few such hits, so the ratio is also given for the sum of some earlier ones."""
    columns = "No categories", "With them", "Ratio", "In hindsight", f"{EARLIER_STRETCHES} stretches before", "Ranking"
    table(f"Hits of the items with under {RARE_BASKETS} baskets", "Data", *columns)
    ratios = []
    for name in shops.CATEGORISED:
        stretches, categories = [Stretch(name, shops.baskets_of(shops.timed_lines(name)))], shops.categories(name)
        for _ in range(EARLIER_STRETCHES):
            stretches.append(Stretch(name, stretches[-1].mined))
        without = [rare_rate(each.past, each.held_out, "auto") for each in stretches]
        with_them = [rare_rate(each.mined.with_categories(categories), each.held_out, "auto") for each in stretches]
        ratios.append(with_them[0] / without[0])
        past = stretches[0].mined.with_categories(categories)
        ranking = past.partners(OFFERS).run.ranking
        best = in_hindsight(partial(rare_rate, past, stretches[0].held_out), ranking, [tuning.CATEGORY]) / without[0]
        row(name, without[0], with_them[0], ratios[-1], best, sum(with_them[1:]) / sum(without[1:]), str(ranking))
    geometric_mean("rare items' hits with categories", ratios, 1.12)


def run():
    against_peers()
    of_rare_items()
