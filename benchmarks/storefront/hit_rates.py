"""Hit rates at 10 on the last stretch of each set, beside those of peers that are tuned on the stretch before.

The contenders' lists go through the same `evaluate`, and are filled with best sellers. Only EASE's carts do not, since
they keep all its weights, the negative ones too. The whole range of products is known beforehand, so one that is new in
the last stretch has a list.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from benchmarks.peers import best_of_each
from benchmarks.storefront import models, shops
from benchmarks.timing import geometric_mean, judge, row, table
from fpcore.baskets import encoded_baskets
from fpcore.result import Result, mined_table

#: Each task's partners for an item, its target, and the least for any one set.
TASKS = {"item": (10, 1.05, 0.99), "cart": (100, 1.02, 0.97)}
OFFERS = 10
RARE_BASKETS = 50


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
        self._by_cosine = {task: self.past.partners(n, rank_by="cosine") for task, (n, _, _) in TASKS.items()}
        self._rates = {}

    def peer_rate(self, model, task):
        if model not in self._rates:
            weights = model(self._matrix, TASKS["cart"][0])
            self._rates[model] = {each: self._rate(weights, each) for each in TASKS}
        return self._rates[model][task]

    def _rate(self, weights, task):
        if task == "cart" and not sparse.issparse(weights):
            return dense_cart_rate(weights, self._items, self.held_out)
        lists = as_lists(best_of_each(weights, TASKS[task][0]), self._items, self._by_cosine[task])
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


def against_peers():
    peers = {name: peer_rates(name) for name in shops.TIMED}
    for task, (n, target, least) in TASKS.items():
        table(f"Hit rate at 10: {task}", "Data", "Best sellers", "cosine", *models.PEERS, "Tuned", "Ratio", "Ranking")
        ratios = []
        for name in shops.TIMED:
            test = Stretch(name, shops.baskets_of(shops.timed_lines(name)))
            tuned, theirs = test.past.partners(n, tune_for=task), peers[name][task]
            ours, by_cosine = (
                rates(each, test.held_out, task) for each in (tuned, test.past.partners(n, rank_by="cosine"))
            )
            ratios.append(ours.hit_rate / max(theirs))
            ratio = judge(f"{task} hit rate on {name}", ratios[-1], least)
            row(name, ours.best_sellers, by_cosine.hit_rate, *theirs, ours.hit_rate, ratio, str(tuned.run.ranking))
        geometric_mean(f"{task} hit rate against the best peer", ratios, target)


def of_rare_items():
    """Only the rare items' rows are kept, so each rate is their part of the whole hit rate."""
    table(f"Hits of the items with under {RARE_BASKETS} baskets", "Data", "No categories", "With them", "Ratio")
    ratios = []
    for name in shops.CATEGORISED:
        test = Stretch(name, shops.baskets_of(shops.timed_lines(name)))
        common = sold_items(test.past).filter(encoded_baskets(test.past).ranked.rank_counts >= RARE_BASKETS)
        hits = []
        for past in test.past, test.mined.with_categories(shops.categories(name)):
            mined = mined_table(past.partners(OFFERS))
            of_rare = Result(replace(mined, rows=mined.rows.filter(~pc.field("left_item").isin(common))))
            hits.append(rates(of_rare, test.held_out, "item").hit_rate)
        ratios.append(hits[1] / hits[0])
        row(name, *hits, ratios[-1])
    geometric_mean("rare items' hits with categories", ratios, 1.12)


def run():
    against_peers()
    of_rare_items()
