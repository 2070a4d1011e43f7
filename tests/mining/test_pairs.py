"""Pairs against brute force, on seeded inputs."""

import random
from collections import Counter

import pytest

import fpcore
from tests.support import oracle
from tests.support.choices import maybe, seeds, some
from tests.support.oracle import random_baskets, rows_of

pytestmark = pytest.mark.kernel


def test_pairs():
    for seed in seeds(300):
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
    for seed in seeds(40):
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
