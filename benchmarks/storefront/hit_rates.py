"""Hit rates at 10 on the last two weeks, beside those of implicit's four nearest-neighbour models.

Every contender's lists go through the same `evaluate`, and are filled with the same best sellers, so only the ranking
differs. The whole range of products is known beforehand, so one that is new in those weeks has a list of best sellers.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from implicit import nearest_neighbours
from scipy import sparse

from benchmarks.storefront import shops
from benchmarks.timing import geometric_mean, judge, row, table
from fpcore.baskets import encoded_baskets
from fpcore.result import Result, mined_table

MODELS = ["ItemItemRecommender", "CosineRecommender", "TFIDFRecommender", "BM25Recommender"]
#: Each task's partners for an item, and its target.
TASKS = {"item": (10, 1.04), "cart": (100, 1.07)}
MEASURES = ["support_count", "cosine", "log_likelihood", "lift"]


def implicit_lists(past, model_name, n):
    """One of implicit's models, fitted to the same baskets, as a result of `partners`."""
    ranked, items = encoded_baskets(past).ranked, encoded_baskets(past).catalog.items
    cells = ranked.paths[ranked.paths >= 0]
    matrix = sparse.csr_matrix((np.ones(len(cells)), cells, np.append(0, np.cumsum(ranked.sizes(), dtype=np.int64))))
    model = getattr(nearest_neighbours, model_name)(K=n + 1)
    model.fit(matrix, show_progress=False)
    found = model.similarity.tocoo()
    kept = (found.row != found.col) & (found.data > 0)
    order = np.flatnonzero(kept)[np.lexsort((found.col[kept], -found.data[kept], found.row[kept]))]
    lefts = found.row[order]
    columns = {
        "left_item": items.take(ranked.rank_items[lefts]),
        "rank": np.arange(len(lefts)) - np.searchsorted(lefts, lefts) + 1,
        "right_item": items.take(ranked.rank_items[found.col[order]]),
        "score": found.data[order],
        "support_count": np.zeros(len(lefts), np.int64),
        "filled": np.zeros(len(lefts), np.bool_),
    }
    # A short list holds all of its item's partners under any ranking, so it is filled in the same way.
    ours = mined_table(past.partners(n, rank_by="cosine"))
    return Result(replace(ours, rows=pa.concat_tables([pa.table(columns), ours.rows.filter(ours.rows["filled"])])))


def rates(result, held_out, task):
    return next(each for each in result.evaluate(held_out) if each.task == task)


def run():
    for task, (n, target) in TASKS.items():
        table(
            f"Hit rate at 10: {task}",
            "Data",
            "Best sellers",
            *MEASURES,
            "Best of implicit",
            "Tuned",
            "Ratio",
            "Ranking",
        )
        ratios = []
        for name in shops.TIMED:
            lines = shops.timed_lines(name)
            past, held_out = shops.baskets_of(lines).split(last=shops.HELD_OUT)
            past = past.with_categories(dict.fromkeys(lines["sku"].unique().to_pylist(), "products"))
            tuned = past.partners(n, tune_for=task)
            ours = rates(tuned, held_out, task)
            fixed = [rates(past.partners(n, rank_by=measure), held_out, task).hit_rate for measure in MEASURES]
            theirs = max(rates(implicit_lists(past, model, n), held_out, task).hit_rate for model in MODELS)
            ratios.append(ours.hit_rate / theirs)
            ratio = judge(f"{task} hit rate on {name}", ratios[-1], 0.99)
            row(name, ours.best_sellers, *fixed, theirs, ours.hit_rate, ratio, str(tuned.run.ranking))
        geometric_mean(f"{task} hit rate against implicit", ratios, target)
