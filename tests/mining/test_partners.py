"""Each item's best partners, against brute force."""

import random
from functools import partial

import pyarrow as pa
import pytest

import fpcore
from tests.support import storefront
from tests.support.choices import maybe, seeds
from tests.support.oracle import rows_of, shorthand
from tests.support.storefront import assert_close, in_stores, shop

pytestmark = pytest.mark.kernel


@pytest.fixture(params=[0, 10**9], ids=["half rows", "whole rows"])
def either_scan(request, monkeypatch):
    monkeypatch.setattr("fpcore.mining.partners.top.FEW_PAIRS_PER_PLACE", request.param)


def some_limits(rng):
    return maybe(
        rng,
        min_count=[2, 3],
        left_only=[[0], [0, 1, 5, 90], list(range(12))],
        right_only=[[1], [0, 2, 3, 7, 91], list(range(1, 30))],
        category_rule=["same", "different"],
        fill=[False],
    )


@pytest.mark.parametrize("rank_by", storefront.MEASURES)
def test_every_argument(either_scan, rank_by):
    for seed in seeds(40):
        rng, (lists, categories) = random.Random(seed), shop(seed, n_items=[14, 60][seed % 2])
        n, limits = rng.choice([1, 2, 3, 20, 10**12]), some_limits(rng)
        found = fpcore.from_lists(lists).with_categories(categories).partners(n, rank_by=rank_by, **limits)
        assert_close(found, storefront.partners(lists, n, rank_by, categories, **limits))
        assert found.run.items_with_partners == len({row.left_item for row in found if not row.filled})


@pytest.mark.parametrize("rank_by", ["support_count", "cosine", "jaccard", "log_likelihood", "p_value"])
def test_many_items_on_several_threads(either_scan, monkeypatch, rank_by):
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 10)
    rng = random.Random(1)
    lists = [[int(400 ** rng.random()) for _ in range(rng.choice([2, 3, 5, 30]))] for _ in range(120)]
    expected = storefront.partners(lists, 4, rank_by)
    for threads in (1, 3):
        assert_close(fpcore.from_lists(lists).partners(4, rank_by=rank_by, threads=threads), expected)


@pytest.mark.parametrize("rank_by", ["size=0.6,popularity=0.1,prior=30", "support_count", "lift", "p_value"])
def test_twins_get_the_lists_that_they_would_if_each_were_scanned(either_scan, monkeypatch, rank_by):
    for seed in seeds(12):
        rng, (lists, categories) = random.Random(seed), shop(seed)
        stores = {"a": [*lists, range(5, 100), range(80, 120, 2)], "b": [range(60, 100)]}
        baskets = in_stores(stores).with_categories({item: "yz"[item % 2] for item in range(60, 110)} | categories)
        limits = some_limits(rng) | maybe(rng, max_per_category=[1], block=[[(70, 61), (70, 63), (5, 60)]])
        job = partial(baskets.partners, rng.choice([1, 3]), rank_by=rank_by, **limits)
        expected = list(job())
        with monkeypatch.context() as patch:
            patch.setattr("fpcore.mining.itemsets.plan.LONG_BASKET", 10)
            assert list(job()) == expected, seed


def test_segments(either_scan):
    for seed in seeds(25):
        rng, categories = random.Random(seed), shop(seed)[1]
        stores, limits = {store: shop(seed * 7 + store)[0] for store in range(3)}, some_limits(rng)
        found = in_stores(stores).with_categories(categories).partners(3, rank_by="cosine", **limits)
        each = {store: storefront.partners(lists, 3, "cosine", categories, **limits) for store, lists in stores.items()}
        assert_close(found, [(store, *row) for store in stores for row in each[store]])


def test_a_weighted_ranking_treats_each_segment_on_its_own(either_scan):
    stores = {store: shop(store)[0] for store in range(4)}
    ranking = "size=1,popularity=0.3,prior=5"
    apart = [(store, *row) for store in stores for row in fpcore.from_lists(stores[store]).partners(3, rank_by=ranking)]
    assert rows_of(in_stores(stores).partners(3, rank_by=ranking)) == apart


def test_both_scans_give_the_same_weighted_lists(monkeypatch):
    baskets, found = fpcore.from_lists(shop(3, n_items=60)[0]), []
    for few_pairs in (0, 10**9):
        monkeypatch.setattr("fpcore.mining.partners.top.FEW_PAIRS_PER_PLACE", few_pairs)
        found.append(rows_of(baskets.partners(5, rank_by="size=1,popularity=0.3,prior=5")))
    assert found[0] == found[1] != []


def test_pairs_keep_to_the_same_limits(either_scan):
    for seed in seeds(40):
        rng, (lists, categories) = random.Random(seed), shop(seed)
        limits = {"min_count": 1} | some_limits(rng)
        limits.pop("fill", None)
        baskets = fpcore.from_lists(lists).with_categories(categories)
        expected = storefront.partners(lists, 99, "lift", categories, **limits, fill=False)
        ranked = baskets.pairs(per_item=99, rank_by="lift", **limits)
        assert [(row.left_item, row.rank, row.right_item) for row in ranked] == [row[:3] for row in expected]
        listed = baskets.pairs(directed=True, **limits)
        assert sorted(row[:3] for row in listed) == sorted((row[0], row[2], row[4]) for row in expected)


def test_equal_cosines_go_to_the_higher_count(either_scan):
    lists = [["a", "x"]] * 7 + [["x"]] * 42 + [["a", "y"]] * 10 + [["y"]] * 90 + [["a"]] * 1214
    best = fpcore.from_lists(lists).pairs(min_count=1, per_item=2, rank_by="cosine", left_only=["a"])
    assert [row.right_item for row in best] == ["y", "x"]


def test_p_values_that_underflow_tie(either_scan):
    lists = [["a", "x", "y"]] * 900 + [["a", "y"]] * 100 + [["y"]] * 500 + [["z"]] * 20_000
    best = fpcore.from_lists(lists).partners(2, rank_by="p_value", left_only=["a"])
    assert [(row.right_item, row.score) for row in best] == [("y", 0), ("x", 0)]


def test_labels_and_columns():
    frame = pa.table({"order": [1, 1, 2], "sku": ["a", "b", "c"], "name": ["A", "B", "C"]})
    found = fpcore.from_frame(frame, basket="order", item="sku", label="name").partners(2, rank_by="lift")
    assert found.columns[:6] == ["left_item", "rank", "right_item", "score", "support_count", "filled"]
    assert rows_of(found)[:2] == [("a", 1, "b", 2.0, 1, False, "A", "B"), ("a", 2, "c", 0.0, 0, True, "A", "C")]


def test_the_best_p_values_come_before_filled_rows():
    found = fpcore.from_lists(shorthand("ab*3, cd, c, e")).partners(2, rank_by="p_value")
    assert [(row.left_item, row.filled) for row in found.top(3)] == [("a", False), ("b", False), ("c", False)]


def test_only_filled_rows_count_as_empty(lite):
    fpcore.from_lists(shorthand("ab, c")).partners().to_sql(lite.url, "also_bought")
    with pytest.raises(fpcore.TargetError, match="allow_empty"):
        fpcore.from_lists(shorthand("a, b, c")).partners().to_sql(lite.url, "also_bought")
    assert lite.run("SELECT count(*) FROM also_bought WHERE NOT filled") == [(2,)]


@pytest.mark.parametrize("fill", [True, False])
def test_max_results(fill):
    baskets = fpcore.from_lists([range(30)])
    assert len(baskets.partners(3, fill=fill, max_results=90)) == 90
    with pytest.raises(fpcore.TooManyResults, match="shorter lists"):
        baskets.partners(3, fill=fill, max_results=89)


@pytest.mark.parametrize("lists", [[], [[]], [["a"]]])
def test_nothing_to_list(lists):
    assert len(fpcore.from_lists(lists).partners()) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n= must be"),
        ({"rank_by": "cosin"}, "Did you mean 'cosine'"),
        ({"rank_by": "sise=1"}, "is not a ranking"),
        ({"rank_by": "size=-1"}, "must be a number"),
        ({"rank_by": "size=1,half_life=30"}, "read them with time="),
        ({"tune_for": "cart", "rank_by": "cosine"}, "no effect on a pinned ranking"),
        ({"tune_for": "item", "rank_by": "size=1"}, "no effect on a pinned ranking"),
        ({"tune_for": "page"}, "'item' or 'cart'"),
        ({"category_rule": "same"}, "needs each item's category"),
        ({"fill": "no"}, "True or False"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(fpcore.ArgumentError, match=message):
        fpcore.from_lists(shorthand("ab")).partners(**arguments)


def test_a_ranking_by_a_measure_refuses_the_parameters_that_it_would_ignore():
    with pytest.raises(fpcore.ArgumentError, match="'cosine' takes no size="):
        fpcore.Ranking(measure="cosine", size=2)
