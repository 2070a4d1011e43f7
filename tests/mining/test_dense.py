"""The table of all pairs gives what the FP-tree gives."""

import random

import pytest

import fpcore
from fpcore.baskets import encoded_baskets
from fpcore.mining.dense import pair_table
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from tests.support import oracle
from tests.support.choices import seeds
from tests.support.oracle import rows_of
from tests.support.storefront import in_stores, shop

pytestmark = pytest.mark.kernel
MINERS = {
    "pairs": lambda baskets: baskets.pairs(min_count=3, threads=3),
    "top": lambda baskets: baskets.pairs(top=5),
    "partners": lambda baskets: baskets.partners(3, rank_by="cosine", min_count=2, right_only=range(9), threads=3),
}


def force(monkeypatch, *, table):
    monkeypatch.setattr("fpcore.mining.dense._is_quicker", lambda job, n_pairs: table)
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 50)


@pytest.mark.parametrize("table", [True, False])
@pytest.mark.parametrize("n_baskets", [1, 64, 65, 300, 7680, 16_000])
def test_either_side_of_each_word_and_block(monkeypatch, n_baskets, table):
    force(monkeypatch, table=table)
    rng = random.Random(n_baskets)
    lists = [[0, 1, *(item for item in range(2, 9) if rng.random() < 0.5)] for _ in range(n_baskets)]
    for threads in (1, 2):
        assert rows_of(fpcore.from_lists(lists).pairs(min_count=1, threads=threads)) == oracle.pairs(lists, 1)


@pytest.mark.parametrize("miner", MINERS.values(), ids=MINERS)
def test_segments(monkeypatch, miner):
    for seed in seeds(15):
        stores = in_stores({store: shop(seed * 5 + store, 30, 150)[0] for store in range(4)})
        results = []
        for table in (True, False):
            force(monkeypatch, table=table)
            results.append(rows_of(miner(stores)))
        assert results[0] == results[1] != []


def test_only_dense_data_gets_a_table():
    def has_table(lists):
        return pair_table(Job(encoded_baskets(fpcore.from_lists(lists)), MiningOptions(min_count=1))) is not None

    rng = random.Random(0)
    assert has_table([rng.sample(range(100), 20) for _ in range(1000)])
    assert not has_table([rng.sample(range(3000), 5) for _ in range(1000)])
