"""A first look at some baskets, for choosing a threshold."""

from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.columnar.printable import printable, shortened
from fpcore.mining.itemsets.plan import Twins
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from fpcore.mining.pairs.scan import map_pairs, pair_source
from fpcore.model import limits
from fpcore.model.customers import by_customer
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, kept_codes

#: How many of the largest baskets and the commonest items are listed.
SHOWN = 5
#: The counts that are tried: 2, 5, 10, 50, 100 and so on.
THRESHOLDS = (2, *(step * 10**power for power in range(len(str(limits.MAX_BASKETS)) - 1) for step in (5, 10)))
#: A key, an item or a label is cut to this many characters when it is printed.
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class Summary:
    """What `Baskets.summary()` found. All of it describes the baskets as they are after any filter."""

    source: str
    rows_read: int
    #: How many of those rows were dropped for each reason.
    rows_dropped: dict[str, int]
    baskets: int
    #: How many distinct items the baskets hold. One that is in several segments counts once.
    items: int
    segments: int
    #: Each has its `basket` key and its `size`.
    largest_baskets: list[dict[str, Any]]
    #: Each has its `item`, its `count` over all segments and, if there are names, its `label`.
    commonest_items: list[dict[str, Any]]
    #: Each has a `min_count`, and how many `items` and `pairs` reach it. Those are rows of a result, so with segments
    #: each segment is judged alone and their numbers are added up.
    thresholds: list[dict[str, int]]
    #: With `customer=`, how many customers have a basket, and how many baskets are guests'.
    customers: int | None = None
    guests: int | None = None
    #: The share of the order lines whose customer has the item in an earlier basket of that segment too.
    repeat_share: float | None = None

    def __repr__(self) -> str:
        is_segmented = self.segments != 1
        segments = f" in {self.segments:,} segments" if is_segmented else ""
        source = printable(self.source)
        lines = [f"{source}: {self.rows_read:,} rows, {self.baskets:,} baskets{segments}, {self.items:,} items"]
        if self.customers is not None:
            lines.append(
                f"{self.customers:,} customers, and {self.guests:,} guests' baskets. "
                f"{self.repeat_share:.0%} of the lines are repeat purchases."
            )
        pooled = ", over all segments" if is_segmented else ""
        apart = "  (each segment alone, added up)" if is_segmented else ""
        sections = {
            "Rows dropped": [f"{rows:>12,}  {reason}" for reason, rows in self.rows_dropped.items()],
            "Largest baskets (items, key)": [
                f"{row['size']:>12,}  {_shown(row['basket'])}" for row in self.largest_baskets
            ],
            f"Commonest items (baskets, item){pooled}": [
                f"{row['count']:>12,}  {_shown(row['item'])}  {_shown(row.get('label'))}".rstrip()
                for row in self.commonest_items
            ],
            f"{'min_count':>12}{'items':>14}{'pairs':>14}{apart}": [
                f"{row['min_count']:>12,}{row['items']:>14,}{row['pairs']:>14,}" for row in self.thresholds
            ],
        }
        for title, rows in sections.items():
            if rows:
                lines += ["", title, *rows]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _shown(value: Any) -> str:
    return "" if value is None else printable(shortened(str(value), _LONGEST_TEXT))


def summarise(baskets: EncodedBaskets) -> Summary:
    ranked, catalog = baskets.ranked, baskets.catalog
    return Summary(
        source=catalog.source,
        rows_read=catalog.rows_read,
        rows_dropped=dict(catalog.dropped),
        baskets=len(baskets),
        items=baskets.n_items,
        segments=len(ranked.totals),
        largest_baskets=[{"basket": key, "size": size} for key, size in catalog.largest_baskets(ranked.sizes(), SHOWN)],
        commonest_items=_commonest_items(baskets),
        thresholds=_try_thresholds(baskets),
        **_customer_figures(baskets),
    )


def _customer_figures(baskets: EncodedBaskets) -> dict[str, Any]:
    if (customers := baskets.catalog.customers) is None:
        return {}
    n_lines = int(baskets.item_counts.sum())
    return {
        "customers": customers.n_distinct,
        "guests": int(np.count_nonzero(~customers.present)),
        "repeat_share": (n_lines - int(by_customer(baskets).item_counts.sum())) / max(n_lines, 1),
    }


def _commonest_items(baskets: EncodedBaskets) -> list[dict[str, Any]]:
    catalog, counts = baskets.catalog, baskets.item_counts
    rows = []
    for code in np.argsort(-counts, kind="stable")[: min(SHOWN, baskets.n_items)].tolist():
        label = {} if catalog.labels is None else {"label": catalog.labels[code].as_py()}
        rows.append({"item": catalog.items[code].as_py(), "count": int(counts[code]), **label})
    return rows


def _try_thresholds(baskets: EncodedBaskets) -> list[dict[str, int]]:
    """Count the items and the pairs that reach each threshold, in one scan that keeps none of them."""
    ranked = baskets.ranked
    highest = max(ranked.rank_counts.max(initial=0), THRESHOLDS[0])
    thresholds = [threshold for threshold in THRESHOLDS if threshold <= highest]

    def reaching(counts: Codes, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.array([weights[counts >= threshold].sum() for threshold in thresholds])

    n_items = reaching(ranked.rank_counts, np.ones(len(ranked.rank_counts), np.int64))
    merged, n_twins = _merge_twins(ranked)
    job = Job(EncodedBaskets(merged, baskets.catalog), MiningOptions(min_count=thresholds[0]))
    among_twins = reaching(merged.rank_counts, n_twins * (n_twins - 1) // 2)
    between = map_pairs(
        job, pair_source(job), lambda pairs: reaching(pairs.both, n_twins[pairs.left] * n_twins[pairs.right])
    )
    return [
        {"min_count": threshold, "items": int(items), "pairs": int(pairs)}
        for threshold, items, pairs in zip(thresholds, n_items, sum(between, among_twins), strict=True)
    ]


def _merge_twins(ranked: RankedBaskets) -> tuple[RankedBaskets, NDArray[np.int64]]:
    """Keep one of each group of twins, which are items in exactly the same baskets. Also give each rank's group size.

    Otherwise two equal baskets of thousands of items would give millions of pairs to count one by one.
    """
    n_ranks, n_baskets = len(ranked.rank_items), len(ranked.starts) - 1
    twins = Twins.of(ranked)
    if twins is None:
        return ranked, np.ones(n_ranks, np.int64)
    n_twins = np.bincount(twins.first, minlength=n_ranks)
    # Each rank stands in for an item code here, since an item has different twins in each segment.
    by_rank = replace(ranked, rank_items=np.arange(n_ranks, dtype=np.int32))
    merged = by_rank.recoded(np.ones(n_baskets, np.bool_), kept_codes(n_twins > 0), n_ranks)
    return merged, n_twins[merged.rank_items]
