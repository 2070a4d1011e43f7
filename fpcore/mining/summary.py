"""A first look at some baskets, for choosing a threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from fpcore.mining.pairs.miner import scan_pairs, share_out
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel

SHOWN = 5


@dataclass(frozen=True)
class Summary:
    source: str
    rows_read: int
    #: By reason.
    rows_dropped: dict[str, int]
    baskets: int
    items: int
    segments: int
    #: Each with its `basket` key and `size`.
    largest_baskets: list[dict[str, Any]]
    #: Each with its `item`, `count` and, if there are names, `label`.
    commonest_items: list[dict[str, Any]]
    #: Each with a `min_count`, and the `items` and `pairs` that reach it, over all segments.
    thresholds: list[dict[str, int]]

    def __repr__(self) -> str:
        segments = f" in {self.segments:,} segments" if self.segments != 1 else ""
        lines = [f"{self.source}: {self.rows_read:,} rows, {self.baskets:,} baskets{segments}, {self.items:,} items"]
        sections = {
            "Rows dropped": [f"{rows:>12,}  {reason}" for reason, rows in self.rows_dropped.items()],
            "Largest baskets (items, key)": [f"{row['size']:>12,}  {row['basket']}" for row in self.largest_baskets],
            "Commonest items (baskets, item)": [
                f"{row['count']:>12,}  {row['item']}  {row.get('label') or ''}".rstrip() for row in self.commonest_items
            ],
            f"{'min_count':>12}{'items':>14}{'pairs':>14}": [
                f"{row['min_count']:>12,}{row['items']:>14,}{row['pairs']:>14,}" for row in self.thresholds
            ],
        }
        for title, rows in sections.items():
            lines += ["", title, *rows] if rows else []
        return "\n".join(lines)


def summarise(baskets: EncodedBaskets) -> Summary:
    ranked, catalog = baskets.ranked, baskets.catalog
    counts = np.bincount(ranked.rank_items, ranked.rank_counts, len(catalog.items)).astype(np.int64)
    commonest = []
    for code in np.argsort(-counts, kind="stable")[: min(SHOWN, np.count_nonzero(counts))].tolist():
        label = {} if catalog.labels is None else {"label": catalog.labels[code].as_py()}
        commonest.append({"item": catalog.items[code].as_py(), "count": int(counts[code]), **label})
    return Summary(
        source=catalog.source,
        rows_read=catalog.rows_read,
        rows_dropped=dict(catalog.dropped),
        baskets=len(ranked.starts) - 1,
        items=int(np.count_nonzero(counts)),
        segments=len(ranked.totals),
        largest_baskets=[{"basket": key, "size": size} for key, size in catalog.largest_baskets(ranked.sizes(), SHOWN)],
        commonest_items=commonest,
        thresholds=_try_thresholds(baskets),
    )


def _try_thresholds(baskets: EncodedBaskets) -> list[dict[str, int]]:
    """Count the pairs at 2, 5, 10, 50, 100 and so on, in one scan that keeps none of them."""
    ranked = baskets.ranked
    highest = ranked.rank_counts.max(initial=0)
    thresholds = [n for n in (2, *(m * 10**e for e in range(9) for m in (5, 10))) if n <= max(highest, 2)]
    job = Job(baskets, MiningOptions(min_count=thresholds[0]))
    forest = job.build_forest()

    def reaching(counts: Codes) -> NDArray[np.int64]:
        return np.array([np.count_nonzero(counts >= threshold) for threshold in thresholds])

    none = reaching(np.empty(0, np.int32))
    runs = parallel.run(
        lambda ranks: sum((reaching(pairs.both) for pairs in scan_pairs(job, forest, ranks)), none),
        share_out(job),
        job.threads,
        job.stop,
    )
    return [
        {"min_count": threshold, "items": int(items), "pairs": int(pairs)}
        for threshold, items, pairs in zip(thresholds, reaching(ranked.rank_counts), sum(runs, none), strict=True)
    ]
