"""Offers for many carts, and for one."""

import timeit
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

import fpcore
from benchmarks.storefront import shops
from benchmarks.storefront.lists import best_times
from benchmarks.timing import geometric_mean, row, table
from fpcore.runtime.parallel import usable_cpus

CARTS, OFFERS, PARTNERS = 100_000, 5, 100
#: The peer keeps a cart's own items out of its offers by giving them this score.
HELD = -1e6


def carts_from(lines):
    """Carts of one to ten items, each taken from consecutive order lines."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 11, CARTS)
    carts = np.repeat(np.arange(CARTS), sizes)
    places = (
        rng.integers(len(lines) - 10, size=CARTS)[carts] + np.arange(len(carts)) - (np.cumsum(sizes) - sizes)[carts]
    )
    return pa.table({"order_id": carts, "sku": lines["sku"].take(places)})


def as_matrices(model, carts):
    items = pc.unique(model["left_item"])

    def places(column):
        return pc.index_in(column, items).to_numpy()

    cells = model["score"].to_numpy().astype(np.float32), (places(model["left_item"]), places(model["right_item"]))
    scores = sparse.csr_matrix(cells, (len(items), len(items))) + HELD * sparse.eye(len(items), dtype=np.float32)
    held = sparse.csr_matrix(
        (np.ones(len(carts), np.float32), (carts["order_id"], places(carts["sku"]))), (CARTS, len(items))
    )
    held.data[:] = 1
    return held, sparse.csr_matrix(scores, dtype=np.float32)


def run():
    columns = "Baskets", "fpcore", "sparse_dot_topn", "Building the index, once", "One cart, in microseconds"
    table(f"{CARTS:,} carts, top {OFFERS}, from {PARTNERS} partners an item (milliseconds)", *columns)
    ratios = []
    for name, lines in shops.by_length().items():
        model, cart_lines = shops.baskets_of(lines).partners(PARTNERS, rank_by="cosine"), carts_from(lines)
        carts, one = fpcore.from_frame(cart_lines, basket="order_id", item="sku"), cart_lines["sku"][:4].to_pylist()
        indexing = timeit.timeit(partial(model.recommend, one), number=1)
        held, scores = as_matrices(model.to_arrow(), cart_lines)
        peer = partial(sp_matmul_topn, held, scores, OFFERS, threshold=0, sort=True, n_threads=usable_cpus())
        times = best_times({"fpcore": partial(model.recommend, carts, OFFERS), "peer": peer})
        ratios.append(times["peer"] / times["fpcore"])
        one_cart = min(timeit.repeat(partial(model.recommend, one), number=1000, repeat=3)) / 1000
        row(
            name,
            1000 * times["fpcore"],
            f"{1000 * times['peer']:.0f} ({ratios[-1]:.1f}x)",
            1000 * indexing,
            1e6 * one_cart,
        )
    geometric_mean("carts against sparse_dot_topn", ratios, 1.5)
