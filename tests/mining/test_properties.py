"""The miners against brute force, on seeded inputs."""

import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import fpcore
from fpcore.mining.rules.index import FingerprintTerms
from tests.support import oracle
from tests.support.choices import maybe, seeds, some
from tests.support.oracle import counts_of, random_baskets, rows_of

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:.*has no match among the items")]
KINDS = ["all", "closed", "maximal"]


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
    for seed in seeds(150):
        rng = random.Random(seed)
        check_itemsets(rng, random_baskets(seed), rng.randint(1, 6), kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_items", [8, 9, 10, 11, 13, 14, 15, 16, 17, 31, 32, 33, 48, 49, 62, 63, 64, 65, 66, 130])
def test_itemsets_either_side_of_each_switch(kind, n_items):
    for seed in seeds(2):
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


@pytest.mark.parametrize("kind", KINDS)
def test_itemsets_with_one_task_for_all_twins(kind, monkeypatch):
    monkeypatch.setattr("fpcore.mining.itemsets.plan.LONG_BASKET", 0)
    for seed in seeds(40):
        rng = random.Random(seed)
        twins = [[item, -item - 100] if item % 2 else [item] for item in range(1000)]
        baskets = [[twin for item in basket for twin in twins[item]] for basket in random_baskets(seed, 6, 8)]
        check_itemsets(rng, baskets, rng.randint(1, 2), kind)


def rule_filters(rng, baskets, most_allowed):
    return maybe(
        rng, min_lift=[1, 1.1, 2], max_size=[2, 3, 4], max_right_size=[2, None], non_redundant=[True],
        left_only=[some(rng, baskets, most_allowed)], right_only=[some(rng, baskets, most_allowed)],
    )  # fmt: skip


@pytest.mark.parametrize("anchor_share", [0, 1], ids=["seldom anchored", "always anchored"])
def test_rules(anchor_share, monkeypatch):
    monkeypatch.setattr("fpcore.mining.rules.search.MOST_ANCHOR_SHARE", anchor_share)
    for seed in seeds(250):
        rng, baskets = random.Random(seed), random_baskets(seed, most_items=7)
        arguments = {"min_count": rng.randint(1, 5), "min_confidence": rng.choice([0, 0.5, 0.75, 1])}
        arguments |= rule_filters(rng, baskets, 6)
        result = fpcore.from_lists(baskets).rules(**arguments)
        assert sorted(rows_of(result)) == oracle.rules(baskets, **arguments), seed


@pytest.mark.parametrize("n_items", [12, 60, 70])
def test_rules_of_a_pruned_search(n_items, monkeypatch):
    monkeypatch.setattr("fpcore.mining.rules.search.MOST_ANCHOR_SHARE", 0.5)
    for seed in range(0, 16, 2):
        rng, baskets = random.Random(seed), wide_baskets(seed, n_items)
        arguments = {"min_count": 2, "min_confidence": 0.3, **rule_filters(rng, baskets, n_items)}
        arguments[rng.choice(["left_only", "right_only"])] = [-1, *some(rng, baskets, rng.choice([2, n_items]))]
        loaded = fpcore.from_lists(baskets)
        result = loaded.rules(threads=3, **arguments)
        assert sorted(rows_of(result)) == oracle.rules(baskets, **arguments), seed
        assert loaded.rules(threads=1, **arguments).to_arrow() == result.to_arrow()


def test_non_redundant_rules_without_the_long_itemsets(monkeypatch):
    monkeypatch.setattr("fpcore.mining.rules.search.MANY_ITEMSETS", 0)
    for seed in seeds(60):
        rng, baskets = random.Random(seed), random_baskets(seed, most_items=8, most_baskets=8)
        arguments = {"min_count": 1, "min_confidence": 0.3, "non_redundant": True, **maybe(rng, max_right_size=[2])}
        assert sorted(rows_of(fpcore.from_lists(baskets).rules(**arguments))) == oracle.rules(baskets, **arguments)


def test_rules_after_their_fingerprints_clash(monkeypatch):
    draw = FingerprintTerms.draw
    seen = []

    def alike_at_first(job, seed):
        seen.append(seed)
        prints = draw(job, seed)
        return prints if seed else prints._replace(items=np.ones_like(prints.items))

    monkeypatch.setattr(FingerprintTerms, "draw", alike_at_first)
    baskets = oracle.shorthand("abc*2, ab, bc, c")
    assert sorted(rows_of(fpcore.from_lists(baskets).rules(min_count=1, min_confidence=0))) == oracle.rules(
        baskets, 1, 0
    )
    assert seen == [0, 1]


#: Each measure of a row of `oracle.rules`, as an exact number.
RULE_SCORES = {
    "support_count": lambda both, left, right: both,
    "confidence": lambda both, left, right: Fraction(both, left),
    "lift": lambda both, left, right: Fraction(both, left * right),
    "cosine": lambda both, left, right: Fraction(both * both, left * right),
}


@pytest.mark.parametrize("rank_by", RULE_SCORES)
def test_top_rules(rank_by, monkeypatch):
    monkeypatch.setattr("fpcore.mining.rules.splitting.BATCH_ROWS", 8)
    monkeypatch.setattr("fpcore.mining.rules.commonest.FEW_TIES", 1)

    def order(rule):
        score = RULE_SCORES[rank_by](rule.both, rule.left_count, rule.right_count)
        return -score, -rule.both, len(rule.left + rule.right), rule.left, rule.right

    for seed in seeds(70):
        rng, baskets = random.Random(seed), random_baskets(seed, most_items=7)
        arguments = maybe(rng, min_count=[2, 4], min_confidence=[0.5, 1]) | rule_filters(rng, baskets, 6)
        top = rng.choice([1, 2, 10, 1000])
        expected = sorted(oracle.rules(baskets, **{"min_count": 1, "min_confidence": 0, **arguments}), key=order)
        result = fpcore.from_lists(baskets).rules(top=top, rank_by=rank_by, **arguments)
        assert rank_by in result.columns
        assert [rule[: len(oracle.Row._fields)] for rule in rows_of(result)] == expected[:top], seed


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
    "rules for an item": lambda baskets: baskets.rules(min_count=1, min_confidence=0.2, right_only=[1, 4]),
    "rules from an item": lambda baskets: baskets.rules(min_count=2, min_confidence=0, left_only=[2], min_lift=1.1),
    "commonest rules": lambda baskets: baskets.rules(top=3, min_confidence=0.9),
    "best rules": lambda baskets: baskets.rules(top=3, rank_by="lift"),
    "tree": lambda baskets: baskets.tree(min_count=2),
}


@pytest.mark.parametrize("miner", MINERS.values(), ids=MINERS)
def test_each_segment_is_mined_on_its_own(miner):
    for seed in seeds(12):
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
