"""The last step of every encoding: rank the grouped rows, and account for those that were dropped."""

import logging
import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.model.catalog import Catalog
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets

log = logging.getLogger(__name__)

#: The reason under which rows with a blank in their key are reported.
NO_BASKET = "missing basket or segment"


@dataclass(frozen=True)
class GroupedRows:
    """Item codes, basket by basket, laid out as in `RankedBaskets`. A basket may still repeat an item."""

    paths: Codes
    starts: NDArray[np.uint32]
    #: How many rows were left out for want of a basket or a segment.
    no_basket: int
    #: How many rows were left out for want of an item.
    no_item: int


def finish_encoding(
    rows: GroupedRows,
    segment_baskets: NDArray[np.int64],
    catalog_codes: Codes | None,
    catalog: Catalog,
    *,
    started: float,
    read_seconds: float,
) -> EncodedBaskets:
    """Rank the rows in place. `catalog_codes` is as for `RankedBaskets.of`.

    Of the time since `started`, what was not spent on reading is reported as encoding.
    """
    ranked = RankedBaskets.of(rows.paths, rows.starts, segment_baskets, len(catalog.items), catalog_codes)
    by_reason = {
        NO_BASKET: rows.no_basket,
        "missing item": rows.no_item,
        "repeated item": len(rows.paths) - len(ranked.paths),
    }
    dropped = {reason: int(n_rows) for reason, n_rows in by_reason.items() if n_rows}
    seconds = {"read": read_seconds, "encode": time.perf_counter() - started - read_seconds}
    baskets = EncodedBaskets(ranked, replace(catalog, dropped=dropped, seconds=seconds))
    log.info("Read %d rows in %d baskets from %s; dropped %s", catalog.rows_read, len(baskets), catalog.source, dropped)
    return baskets
