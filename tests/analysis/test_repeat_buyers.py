"""q-values that allow for repeat buyers."""

import random
from collections import Counter
from functools import partial

import pyarrow as pa
import pytest

import fpcore
from tests.support.relabelling import ROLES, findings, public_lines, relabelled

read = partial(fpcore.from_frame, **ROLES)
read_plain = partial(fpcore.from_frame, basket="order_id", item="sku")


def lines_of(orders):
    rows = [
        {"order_id": number, "sku": sku, "customer": customer, "is_later": number % 2 == 1, "store": number % 3 // 2}
        for number, (customer, skus) in enumerate(orders)
        for sku in skus
    ]
    return pa.Table.from_pylist(rows)


def habits(n_customers=150, seed=0):
    """Each customer keeps to a few of 100 items, and to other ones in the later baskets, which are the odd ones."""
    rng, orders = random.Random(seed), []
    for customer in range(1, n_customers + 1):
        usual = [rng.sample(range(100), 6), rng.sample(range(100), 6)]
        orders += [(customer, rng.sample(usual[visit % 2], 4)) for visit in range(rng.choice([2, 10, 80]))]
    return orders


def q_values(baskets):
    earlier, later = (baskets.filter(exclude_baskets=range(first, len(baskets), 2)) for first in (1, 0))
    results = baskets.pairs(min_count=2, measures=["q_value"]), baskets.avoided_pairs(max_q=None)
    return [list(result) for result in (*results, later.compare(earlier, min_count=2))]


def pairs_in(result):
    return [{row.left_item, row.right_item} for row in result]


def test_habits_are_no_findings():
    lines = lines_of(habits())
    assert min(findings(lines, read_plain).values()) > 100
    flukes = Counter(method for seed in range(20) for method, n in findings(relabelled(lines, seed), read).items() if n)
    assert max(flukes.values(), default=0) <= 2


@pytest.mark.parametrize("name", ["online_retail", "coop100"])
def test_relabelled_public_data_has_no_findings(data, name):
    assert findings(relabelled(public_lines(data, name), 0), read) == {"pairs": 0, "avoided_pairs": 0, "compare": 0}


def test_a_pair_of_50_customers_is_found_and_one_households_is_not():
    planted = [(customer, [200, 201]) for customer in range(1, 51)] * 3 + [(999, [300, 301])] * 150
    lines = lines_of(habits() + planted)
    assert {300, 301} in pairs_in(read_plain(lines).pairs(min_count=10, max_q=0.05))
    assert pairs_in(read(lines).pairs(min_count=10, max_q=0.05)) == [{200, 201}]


def test_a_change_in_50_customers_is_found_and_one_households_is_not():
    rng = random.Random(0)
    usual = [(rng.randint(1, 400), rng.sample(range(60), 3)) for _ in range(2000)]
    planted = [(customer, [1, 2]) for customer in range(1, 51)] * 2 + [(7, [3, 4])] * 100
    apart = [(customer, [sku, 60]) for customer, skus in planted for sku in skus]
    before, now = lines_of(usual + apart), lines_of(usual + planted)
    plain, known = (pairs_in(each(now).compare(each(before), min_count=10, max_q=0.05)) for each in (read_plain, read))
    assert [pair for pair in known if 60 not in pair] == [{1, 2}]
    assert {3, 4} in plain
    with pytest.raises(fpcore.ArgumentError, match=r"earlier baskets have no customers.*both sides with customer="):
        read(now).compare(read_plain(before), min_count=10)


def test_substitutes_are_found_among_repeat_buyers():
    rng = random.Random(0)
    orders = [(rng.randint(1, 300), [rng.choice([100, 101]), *rng.sample(range(30), 3)]) for _ in range(3000)]
    assert pairs_in(read(lines_of(orders)).avoided_pairs())[0] == {100, 101}


@pytest.mark.parametrize("guests", [0, 0.5, 1])
def test_with_no_repeat_buyer_nothing_changes(guests):
    rng = random.Random(0)
    lines = lines_of([(None if rng.random() < guests else n + 1, skus) for n, (_, skus) in enumerate(habits())])
    assert q_values(read(lines, by="store")) == q_values(read_plain(lines, by="store"))


def test_neither_the_order_of_the_rows_nor_other_segments_change_a_q_value():
    lines = lines_of(habits(60))
    together = q_values(read(lines, by="store"))
    assert q_values(read(lines[::-1], by="store")) == together
    alone = read(lines.filter(lines["store"].to_numpy() == 1), by="store")
    assert list(alone.pairs(min_count=2, measures=["q_value"])) == [row for row in together[0] if row.store == 1]
    assert list(alone.avoided_pairs(max_q=None)) == [row for row in together[1] if row.store == 1]
