"""The tests find next to nothing where nothing is, and find what was planted."""

import numpy as np
import pytest

from tests.analysis.support import from_arrays, shuffled

#: The number of baskets, the number of items, and a basket's usual size.
SHAPES = {"sparse": (3000, 120, 3), "dense": (800, 30, 9)}


def shop(shape, rng, times=1):
    """Baskets that differ widely in size, of items that differ widely in sales, as arrays of baskets and items."""
    n_baskets, n_items, size = SHAPES[shape]
    popularity = 1 / np.arange(3, n_items + 3)
    rates = np.outer(rng.lognormal(np.log(size), 0.7, times * n_baskets), popularity / popularity.sum())
    return np.nonzero(rng.poisson(rates))


def pairs_in(result):
    return {tuple(sorted((row.left_item, row.right_item))) for row in result}


def plant(baskets, items, pair, rng):
    """Double a pair's count, by swaps that keep each basket's size and each item's count."""
    items = items.copy()
    held = {(basket, item): row for row, (basket, item) in enumerate(zip(baskets, items, strict=True))}
    has_one, has_other = (set(baskets[items == item]) for item in pair)
    wanted, givers = len(has_one & has_other), sorted(has_other - has_one)
    for taker in rng.permutation(sorted(has_one - has_other)):
        spare = [row for row in np.flatnonzero(baskets == taker) if items[row] != pair[0]]
        row = rng.choice(spare) if spare else None
        if wanted and row is not None and (givers[-1], items[row]) not in held:
            giver_row = held[givers.pop(), pair[1]]
            items[row], items[giver_row] = items[giver_row], items[row]
            wanted -= 1
    assert not wanted
    return items


@pytest.mark.parametrize("shape", SHAPES)
def test_shuffled_baskets_give_no_findings(shape):
    rng = np.random.default_rng(1)
    baskets, items = shop(shape, rng)
    linked, avoided, lifts = 0, 0, []
    for _ in range(20):
        baskets, items = shuffled(baskets, items, rng)
        mined = from_arrays(baskets, items)
        linked += len(mined.pairs(min_count=1, max_q=0.05)) > 0
        avoided += len(mined.avoided_pairs()) > 0
        pairs = mined.pairs(min_count=1, measures=["expected_count", "adjusted_lift"]).to_arrow()
        common = np.asarray(pairs["expected_count"]) >= 20
        lifts.extend(np.asarray(pairs["adjusted_lift"])[common])
        assert np.median(np.asarray(pairs["lift"])[common]) > 1.1
    assert linked <= 2 and avoided <= 2
    assert np.median(lifts) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("shape, pair", [("sparse", (8, 11)), ("dense", (24, 28))])
def test_planted_pairs_and_changes_are_found(shape, pair):
    rng = np.random.default_rng(2)
    before = from_arrays(*shop(shape, rng, times=6))
    baskets, items = shop(shape, rng, times=6)
    plain, planted = from_arrays(baskets, items), from_arrays(baskets, plant(baskets, items, pair, rng))
    assert pairs_in(planted.pairs(min_count=1, max_q=0.05)) == {pair}
    assert pairs_in(planted.compare(before, min_count=5, max_q=0.05)) == {pair}
    assert pairs_in(before.compare(planted, min_count=5, max_q=0.05)) == {pair}
    assert len(plain.compare(before, min_count=5, max_q=0.05)) == 0


@pytest.mark.parametrize("shape, pair", [("sparse", (8, 11)), ("dense", (24, 28))])
def test_neither_halves_nor_an_item_that_sells_less_are_a_change(shape, pair):
    rng = np.random.default_rng(3)
    baskets, items = shop(shape, rng, times=8)
    items = plant(baskets, items, pair, rng)
    changes = 0
    for item in 0, 1, *pair:
        is_later = (rng.random(baskets.max() + 1) < 0.5)[baskets]
        earlier = from_arrays(baskets[~is_later], items[~is_later])
        for kept in is_later, is_later & ((items != item) | (rng.random(len(items)) < 0.5)):
            changes += len(from_arrays(baskets[kept], items[kept]).compare(earlier, min_count=5, max_q=0.05))
    assert changes <= 1


def test_many_baskets_of_a_few_departments_give_no_findings():
    held = np.random.default_rng(4).random((200_000, 8)) < [0.6, 0.4, 0.3, 0.2, 0.1, 0.1, 0.05, 0.02]
    baskets = from_arrays(*np.nonzero(held))
    assert len(baskets.pairs(min_count=1, max_q=0.05)) == len(baskets.avoided_pairs()) == 0


@pytest.mark.parametrize("skew", [1, 2])
def test_many_very_small_baskets_of_many_items_give_no_findings(skew):
    # Two items drawn independently, and kept if they differ, are a basket of two with no link in it.
    rng = np.random.default_rng(5)

    def draw(n_baskets, skew):
        popularity = np.arange(1.0, 101) ** -skew
        items = rng.choice(100, (n_baskets, 2), p=popularity / popularity.sum())
        return items[items[:, 0] != items[:, 1]]

    def baskets_of(items):
        return from_arrays(np.arange(items.size) // 2, items.ravel())

    items = draw(400_000, skew)
    baskets = baskets_of(items)
    assert len(baskets.pairs(min_count=1, max_q=0.05)) == len(baskets.avoided_pairs()) == 0
    assert len(baskets.compare(baskets_of(draw(400_000, skew - 0.5)), min_count=20, max_q=0.05)) == 0
    planted = baskets_of(np.vstack([items, np.tile([7, 9], (120, 1))]))
    assert pairs_in(planted.pairs(min_count=1, max_q=0.05)) == {(7, 9)}
