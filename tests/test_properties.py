"""The miners against brute force, on seeded inputs."""

import random
from collections import Counter

import oracle
import pyarrow as pa
import pytest
from oracle import counts_of, random_baskets, rows_of

import fpcore

pytestmark = pytest.mark.kernel
KINDS = ["all", "closed", "maximal"]


def some(rng, baskets, most):
    items = sorted({item for basket in baskets for item in basket}) or [7]
    return rng.sample(items, rng.randint(1, min(most, len(items)))) + [5000] * (rng.random() < 0.05)


def maybe(rng, **choices):
    """About half of these arguments, each with one of its values."""
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.45}


def wide_baskets(seed, n_items):
    """Baskets where about `n_items` items are frequent with one rare item, and a few patterns recur."""
    rng = random.Random(seed)
    patterns = [rng.sample(range(n_items), min(n_items, rng.randint(2, 7))) for _ in range(6)]
    baskets = [[item, (item * 7 + 1) % n_items, -1, -2] for item in range(n_items) for _ in range(2)]
    for _ in range(rng.choice([30, 400])):
        basket = rng.sample(range(n_items), 3) + [item for item in rng.choice(patterns) if rng.random() < 0.9]
        baskets.append(basket + rng.choice([[-1], [-2], []]))
    baskets += [[item] for item in range(n_items) for _ in range(2 * len(baskets) * (seed % 2))]
    return baskets


def test_pairs():
    for seed in range(300):
        rng, baskets = random.Random(seed), random_baskets(seed)
        arguments = maybe(rng, min_lift=[0.9, 1, 1.2])
        if rng.random() < 0.25:
            arguments["orient"] = "value"
        else:
            arguments |= maybe(rng, min_confidence=[0.5, 0.75, 1], directed=[True], right_only=[some(rng, baskets, 4)])
        min_count, top = rng.randint(1, 5), rng.randint(1, 12)
        loaded = fpcore.from_lists(baskets)
        expected = oracle.pairs(baskets, min_count, **arguments)
        assert rows_of(loaded.pairs(min_count=min_count, **arguments)) == expected, seed
        assert rows_of(loaded.pairs(min_count=min_count, top=top, **arguments)) == expected[:top], seed
        assert rows_of(loaded.pairs(top=top, **arguments)) == oracle.pairs(baskets, 1, **arguments)[:top], seed


@pytest.mark.parametrize("rank_by", ["support_count", "confidence", "lift", "jaccard", "conviction", "p_value"])
def test_best_partners(rank_by):
    for seed in range(40):
        rng, baskets = random.Random(seed), random_baskets(seed, most_items=12)
        loaded, rank, per_item = fpcore.from_lists(baskets), oracle.ranks(baskets), rng.randint(1, 6)
        arguments = {
            "min_count": 2,
            "measures": [rank_by],
            **maybe(rng, right_only=[some(rng, baskets, 6)], min_lift=[1]),
        }
        sign = 1 if rank_by == "p_value" else -1
        every = sorted(
            loaded.pairs(directed=True, **arguments),
            key=lambda r: (rank[r.left_item], sign * getattr(r, rank_by), -r.support_count, rank[r.right_item]),
        )
        places, expected = Counter(), []
        for pair in every:
            places[pair.left_item] += 1
            if places[pair.left_item] <= per_item:
                expected.append({**pair._asdict(), "rank": places[pair.left_item]})
        result = loaded.pairs(per_item=per_item, rank_by=rank_by, **arguments)
        assert result.to_arrow().to_pylist() == expected, seed
        assert result.run.items_with_partners == len(places)


def test_pairs_of_many_rare_items():
    """So few counters are touched that the kernel walks the paths again in place of sweeping."""
    rng = random.Random(0)
    baskets = [[rng.randrange(3000), *rng.sample(range(3000, 3040), 2)] for _ in range(4000)]
    baskets += [[item, item + 1] for item in range(0, 3000, 2)] * 2
    assert rows_of(fpcore.from_lists(baskets).pairs(min_count=2)) == oracle.pairs(baskets, 2)


def check_itemsets(rng, baskets, min_count, kind):
    loaded = fpcore.from_lists(baskets)
    for arguments in ({}, maybe(rng, min_size=[2, 3], max_size=[3, 4, 6], containing=[some(rng, baskets, 2)])):
        expected = oracle.itemsets(baskets, min_count, kind, **arguments)
        result = loaded.itemsets(min_count=min_count, kind=kind, threads=3, **arguments)
        assert counts_of(result) == expected
        assert loaded.itemsets(min_count=min_count, kind=kind, threads=1, **arguments).to_arrow() == result.to_arrow()

        top = rng.choice([1, 3, 10, 100])
        best = counts_of(loaded.itemsets(min_count=min_count, kind=kind, top=top, **arguments))
        assert best.items() <= expected.items()
        assert sorted(best.values(), reverse=True) == sorted(expected.values(), reverse=True)[:top]
    if kind == "all":
        max_size = rng.choice([None, 1, 2, 4])
        sizes = Counter(map(len, oracle.frequent(baskets, min_count, max_size)))
        assert loaded.count_itemsets(min_count=min_count, max_size=max_size) == sizes


@pytest.mark.parametrize("kind", KINDS)
def test_itemsets(kind):
    for seed in range(150):
        rng = random.Random(seed)
        check_itemsets(rng, random_baskets(seed), rng.randint(1, 6), kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_items", [8, 9, 10, 11, 13, 14, 15, 16, 17, 31, 32, 33, 48, 49, 62, 63, 64, 65, 66, 130])
def test_itemsets_either_side_of_each_switch(kind, n_items):
    for seed in range(2):
        check_itemsets(random.Random(seed), wide_baskets(seed, n_items), 2, kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_items", [11, 13, 14, 15, 18])
def test_itemsets_of_dense_baskets(kind, n_items):
    rng = random.Random(n_items)
    baskets = [[item for item in range(n_items) if rng.random() < 0.7] for _ in range(3500)]
    check_itemsets(rng, baskets, 700, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_itemsets_of_sparse_baskets(kind):
    rng = random.Random(1)
    baskets = [[int(900 ** rng.random()) for _ in range(rng.randint(1, 7))] for _ in range(3000)]
    check_itemsets(rng, baskets, 3, kind)


def test_rules():
    for seed in range(250):
        rng, baskets = random.Random(seed), random_baskets(seed, most_items=7)
        arguments = {"min_count": rng.randint(1, 5), "min_confidence": rng.choice([0, 0.5, 0.75, 1])}
        arguments |= maybe(
            rng, min_lift=[1, 1.1], max_size=[2, 3, 4], max_right_size=[2, None], non_redundant=[True],
            left_only=[some(rng, baskets, 6)], right_only=[some(rng, baskets, 6)],
        )  # fmt: skip
        result = fpcore.from_lists(baskets).rules(**arguments)
        assert sorted(rows_of(result)) == oracle.rules(baskets, **arguments), seed


MINERS = {
    "pairs": lambda baskets: baskets.pairs(min_support=0.2, min_count=2),
    "top pairs": lambda baskets: baskets.pairs(top=3),
    "partners": lambda baskets: baskets.pairs(min_count=1, per_item=2, rank_by="lift"),
    "itemsets": lambda baskets: baskets.itemsets(min_support=0.3),
    "closed": lambda baskets: baskets.itemsets(min_count=2, kind="closed"),
    "maximal": lambda baskets: baskets.itemsets(min_support=0.2, kind="maximal"),
    "top itemsets": lambda baskets: baskets.itemsets(top=4, min_size=2),
    "containing": lambda baskets: baskets.itemsets(min_count=1, containing=[1]),
    "rules": lambda baskets: baskets.rules(min_support=0.3, min_confidence=0.6),
    "tree": lambda baskets: baskets.tree(min_count=2),
}


@pytest.mark.parametrize("miner", MINERS.values(), ids=MINERS)
def test_each_segment_is_mined_on_its_own(miner):
    for seed in range(12):
        stores = {
            store: [[item % 6 for item in basket] for basket in random_baskets(seed * 10 + store)] or [[]]
            for store in range(5)
        }
        lines = [
            (store, key, item)
            for store in stores
            for key, items in enumerate(stores[store])
            for item in items or [None]
        ]
        random.Random(seed).shuffle(lines)
        frame = pa.table(list(zip(*lines, strict=True)), ["store", "key", "item"])
        together = miner(fpcore.from_frame(frame, basket="key", item="item", by="store"))
        assert rows_of(together) == [
            (store, *row) for store in stores for row in miner(fpcore.from_lists(stores[store]))
        ]


def test_row_order_and_threads_change_nothing():
    rng = random.Random(3)
    baskets = [[int(300 ** rng.random()) for _ in range(rng.randint(1, 12))] for _ in range(20_000)]
    shuffled = [rng.sample(basket, len(basket)) for basket in rng.sample(baskets, len(baskets))]

    def results(lists, threads):
        loaded, common = fpcore.from_lists(lists), {"min_count": 10, "threads": threads}
        mined = [loaded.itemsets(kind=kind, **common) for kind in KINDS]
        mined += [
            loaded.pairs(**common),
            loaded.rules(min_confidence=0.3, **common),
            loaded.itemsets(top=500, **common),
        ]
        return [result.to_arrow() for result in mined]

    assert results(baskets, 1) == results(shuffled, 2) == results(shuffled, 7)
