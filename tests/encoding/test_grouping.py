"""Grouping coded rows by basket, against plain Python."""

from collections import defaultdict

import numpy as np
import pytest

from fpcore.encoding.grouping import CodedRows
from tests.support.choices import seeds

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("cpus", [1, 3])
def test_grouping(monkeypatch, cpus):
    monkeypatch.setattr("fpcore.runtime.parallel.usable_cpus", lambda: cpus)
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 1)
    for seed in seeds(30):
        rng = np.random.default_rng(seed)
        n_baskets = rng.choice([1, 3, 500])
        new_baskets, new_items = (
            rng.integers(-1, n, n, np.int32) if rng.random() < 0.5 else None for n in (n_baskets, 9)
        )
        rows, expected = CodedRows(), defaultdict(list)
        for size in rng.choice([0, 1, 100, 5000], 4):
            baskets, items = rng.integers(-1, n_baskets, size, np.int32), rng.integers(-1, 9, size, np.int32)
            baskets = np.sort(baskets) if seed % 2 else baskets
            rows.add(baskets, items)
            for basket, item in zip(baskets, items, strict=True):
                basket = basket if new_baskets is None or basket < 0 else new_baskets[basket]
                expected[basket].append(item if new_items is None or item < 0 else new_items[item])
        grouped = rows.group(n_baskets, new_baskets, new_items)
        assert grouped.no_basket == len(expected.pop(-1, []))
        assert grouped.no_item == sum(items.count(-1) for items in expected.values())
        for basket in range(n_baskets):
            found = grouped.paths[grouped.starts[basket] : grouped.starts[basket + 1] - 1]
            assert sorted(found) == sorted(item for item in expected[basket] if item >= 0)
