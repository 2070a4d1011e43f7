"""What categories lend to rare and new items, the fitted weights for carts, and fill by recent sales."""

import random
import sqlite3
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import fpcore
from tests.mining.test_merchandising import edited_shop, stored
from tests.mining.test_tuning import dated
from tests.support import storefront
from tests.support.choices import seeds
from tests.support.oracle import rows_of, shorthand
from tests.support.storefront import in_stores, shop

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:(carts?|left_only|right_only)= has no match")]

BOTH = fpcore.Ranking(size=0.6, popularity=0.1, prior=5, category=20, ridge=3)


def scores_of(result):
    return {(row.left_item, row.right_item): row.score for row in result if row.score}


def test_lent_scores_follow_the_formula():
    for seed in seeds(20):
        lists, categories = shop(seed)
        baskets = [set(items) for items in lists]
        counts, n = Counter(item for basket in baskets for item in basket), len(baskets)

        def score(a, b, baskets=baskets, counts=counts, categories=categories, n=n):
            def both(item):
                return sum(item != b and {item, b} <= basket for basket in baskets)

            alike = [item for item in counts if categories.get(item) == categories.get(a) is not None]
            share = sum(map(both, alike)) / (sum(counts[item] for item in alike) + 100)
            total = both(a) + 5 * counts[b] / n + 20 * share if both(a) or share else 0
            return total / (counts[a] + 30 + 20) / (counts[b] + 30) ** 0.3

        expected = {(a, b): score(a, b) for a in {*counts, *categories} for b in counts if a != b and score(a, b)}
        mine = fpcore.from_lists(lists).with_categories(categories).partners
        found = mine(99, rank_by="popularity=0.3,prior=5,category=20")
        assert scores_of(found) == pytest.approx(expected, rel=1e-5)
        for row in found:
            assert row.support_count == sum({row.left_item, row.right_item} <= basket for basket in baskets)
            assert row.filled == (row.support_count == 0)
        unfilled = mine(99, rank_by="popularity=0.3,prior=5,category=20", fill=False)
        assert scores_of(unfilled) == scores_of(row for row in found if not row.filled)


def test_fitted_weights_solve_the_regression(monkeypatch):
    """At the optimum, a weight's gradient is zero, or else the weight is zero and would do better below that."""
    monkeypatch.setattr("fpcore.mining.partners.evidence.SWEEPS", 200)
    monkeypatch.setattr("fpcore.mining.partners.evidence.PLAIN_SHARE", 0)
    for seed in seeds(10):
        lists = shop(seed)[0]
        items = sorted({item for basket in lists for item in basket})
        held = np.array([[item in basket for item in items] for basket in lists], float)
        scores = scores_of(fpcore.from_lists(lists).partners(99, rank_by="ridge=2"))
        weights, gram = np.array([[scores.get((a, b), 0) for b in items] for a in items]), held.T @ held
        gradients = gram @ weights - gram + (2 + gram.diagonal() / 4)[:, None] * weights
        np.fill_diagonal(gradients, 0)
        assert gradients[weights > 0] == pytest.approx(0, abs=0.01)
        assert weights.any() and gradients.min() > -0.01


def test_items_that_say_the_same_share_one_weight():
    """Four parts of one kit are one reason for x, and a weaker one than e is for y."""
    baskets = fpcore.from_lists(shorthand("abcd*700, abcdx*300, e*400, ey*600"))
    assert baskets.partners(9, rank_by="size=0").recommend(list("abcde"), n=1)[0].item == "x"
    assert baskets.partners(9, tune_for="cart").recommend(list("abcde"), n=1)[0].item == "y"


def test_limits_cut_the_lists_and_change_no_score(monkeypatch):
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 10)
    for seed in seeds(50):
        lists, categories, n, limits = edited_shop(seed)
        baskets = fpcore.from_lists(lists).with_categories(categories)
        shared = {name: limits[name] for name in ("min_count", "fill") if name in limits}
        every = baskets.partners(99, rank_by=BOTH, **shared)
        found = baskets.partners(n, rank_by=BOTH, threads=1 + seed % 3, **limits)
        pins, blocks = set(limits.get("pin") or ()), set(limits.get("block") or ())
        rule = {name: limits.get(name) for name in ("right_only", "category_rule")}
        for left in {row.left_item for row in found}:
            own = [row for row in found if row.left_item == left]
            expected = [row for row in own if (left, row.right_item) in pins]
            for row in every:
                pair, category = (row.left_item, row.right_item), categories.get(row.right_item)
                n_alike = sum(categories.get(each.right_item) == category is not None for each in expected)
                is_open = pair not in pins | blocks and n_alike < (limits.get("max_per_category") or 99)
                if row.left_item == left and is_open and storefront.allows(*pair, categories, **rule):
                    expected.append(row)
            assert [row[2:] for row in own] == [row[2:] for row in expected[:n]]
            for row in own:
                assert row.support_count == sum({left, row.right_item} <= set(basket) for basket in lists)


def test_segments_lend_and_fit_apart():
    for seed in seeds(10):
        stores, categories = {store: shop(seed + store)[0] for store in range(3)}, shop(seed)[1]
        found = in_stores(stores).with_categories(categories).partners(4, rank_by=BOTH)
        for store, lists in stores.items():
            alone = in_stores({store: lists}).with_categories(categories).partners(4, rank_by=BOTH)
            assert [row for row in found if row[0] == store] == rows_of(alone)


def seasons():
    """Bunting sold all summer. Of late, baubles sell with tinsel, and necklaces with earrings."""
    summer = [(day % 100, ["bunting", "plates"]) for day in range(900)]
    winter = [["red bauble", "tinsel"], ["gold bauble", "tinsel"], ["long necklace", "earrings"]]
    orders = summer + [(200 + day % 10, items) for day in range(60) for items in winter]
    items = {item for _, items in orders for item in items} | {"new bauble", "new necklace", "new hat"}
    return dated(orders).with_categories({item: item.split()[-1] for item in items})


@pytest.mark.parametrize("tune_for", ["item", "cart"])
def test_new_products_follow_their_category_and_the_season(tune_for, tmp_path):
    tuned = seasons().partners(2, tune_for=tune_for)
    firsts = {row.left_item: row for row in tuned if row.rank == 1 and row.left_item.startswith("new")}
    assert {item: (row.right_item, row.filled, row.score > 0) for item, row in firsts.items()} == {
        "new bauble": ("tinsel", True, True),
        "new necklace": ("earrings", True, True),
        "new hat": ("tinsel", True, False),
    }
    assert rows_of(seasons().partners(2, rank_by=str(tuned.run.ranking))) == rows_of(tuned)
    for result in tuned, stored(tuned, tmp_path):
        assert result.recommend(["new necklace"], n=1)[0].item == "earrings"
        assert [row.item for row in result.recommend(["new hat"], n=2)] == ["tinsel", "earrings"]
    of_all_time = seasons().partners(2, rank_by=replace(tuned.run.ranking, recent_fill=0))
    assert [row.item for row in of_all_time.recommend(["new hat"], n=2)] == ["bunting", "plates"]


def test_the_storefronts_query_gives_the_scores_of_recommend(tmp_path):
    lists, categories = shop(5, n_items=40)
    result = fpcore.from_lists(lists).with_categories(categories).partners(8, rank_by=BOTH)
    assert any(row.filled and row.score for row in result)
    result.to_sql(f"sqlite:///{tmp_path}/shop.db", "also_bought")
    query = (Path(__file__).parents[2] / "sql" / "also_bought_for_cart.sql").read_text()
    carts = [random.Random(seed).sample(sorted({row.left_item for row in result}), 3) for seed in range(30)]
    db = sqlite3.connect(tmp_path / "shop.db")
    db.execute("CREATE TABLE cart_lines (cart_id, sku)")
    db.executemany("INSERT INTO cart_lines VALUES (?, ?)", [(n, sku) for n, cart in enumerate(carts) for sku in cart])
    for n, cart in enumerate(carts):
        totals = [total for _, total in db.execute(query, {"cart": n})]
        assert totals == pytest.approx([row.score for row in result.recommend(cart, n=5)], rel=1e-12)
    db.close()


def test_order_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 100)
    rng, categories = random.Random(2), {item: item % 17 for item in range(520)}
    orders = [(rng.uniform(0, 90), [int(500 ** rng.random()) for _ in range(rng.randint(1, 9))]) for _ in range(3000)]
    one, other = (dated(orders, seed).with_categories(categories) for seed in (1, 2))
    for options in {}, {"rank_by": replace(BOTH, half_life=9, trend=0.5, recent_fill=1)}:
        assert one.partners(20, threads=1, **options).to_arrow() == other.partners(20, threads=3, **options).to_arrow()
    past, held_out = one.split(last=timedelta(9))
    assert past.partners(tune_for="cart").evaluate(held_out)[1].hit_rate > 0.2


@pytest.mark.parametrize(
    ("rank_by", "message"),
    [("category=30", "with_categories"), ("recent_fill=1", "time="), ("recent_fill=0.5", "must be 0 or 1")],
)
def test_a_ranking_that_the_baskets_cannot_serve(rank_by, message):
    with pytest.raises(fpcore.ArgumentError, match=message):
        fpcore.from_lists([["tea", "jam"]]).partners(rank_by=rank_by)
