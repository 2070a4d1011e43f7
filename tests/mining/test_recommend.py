"""Recommendations and hit rates, against brute force."""

import random
import statistics
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pyarrow as pa
import pytest

import fpcore
from tests.support import oracle, storefront
from tests.support.choices import maybe, seeds
from tests.support.oracle import rows_of, shorthand
from tests.support.storefront import assert_close, in_stores, shop

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:carts?= has no match")]


def some_carts(seed):
    rng = random.Random(seed)
    return [[0, 1], [], *([rng.choice([*range(12), 90, 500]) for _ in range(rng.randint(1, 6))] for _ in range(12))]


def partners_case(seed, rank_by):
    """A result, what it should recommend for a cart, and its best sellers."""
    rng, (lists, categories) = random.Random(seed), shop(seed)
    limits = maybe(rng, right_only=[[0, 2, 3, 7, 91]], category_rule=["same", "different"], fill=[False])
    baskets = fpcore.from_lists(lists).with_categories(categories)
    result = baskets.partners(rng.choice([1, 3, 20]), rank_by=rank_by, **limits, **maybe(rng, min_count=[2]))
    rank = oracle.ranks(lists)

    def expected(cart, n):
        return storefront.from_partners(rows_of(result), set(cart), n, rank, rank_by, categories, **limits)

    return result, expected, [item for item in rank if item in limits.get("right_only", rank)]


def best_row_case(seed, method):
    rng, lists = random.Random(seed), shop(seed)[0]
    baskets, rank_by = fpcore.from_lists(lists), rng.choice(["confidence", "lift"])
    limits = {"min_count": 1, "min_confidence": rng.choice([0, 0.3])} | maybe(rng, right_only=[[0, 2, 3, 7]])
    if method == "rules":
        result = baskets.rules(**limits, max_size=4, max_right_size=rng.choice([1, 2]))
        offers = [(set(row.left_items), item, row) for row in result for item in row.right_items]
    else:
        result = baskets.pairs(**limits)
        both_ways = {row[:2]: row for row in baskets.pairs(**limits, directed=True)}
        turned = [] if "right_only" in limits else [row[1::-1] for row in result if row[1::-1] in both_ways]
        offers = [({left}, right, both_ways[left, right]) for left, right in [*(row[:2] for row in result), *turned]]
    offers.sort(key=lambda offer: (-getattr(offer[2], rank_by), -offer[2].support_count))

    def expected(cart, n):
        best = {}
        for needed, item, row in offers:
            if needed <= set(cart) and item not in cart:
                best.setdefault(item, (item, row.support_count, row.confidence, row.lift))
        return list(best.values())[:n]

    sellers = [item for item in oracle.ranks(lists) if item in limits.get("right_only", [item])]
    return result, expected, sellers, rank_by


def assert_recommends(result, expected, seed, **options):
    carts, n = some_carts(seed), [1, 3, 50][seed % 3]
    many = result.recommend(fpcore.from_lists(carts), n, **options)
    rows = [(key, rank, *row) for key, cart in enumerate(carts) for rank, row in enumerate(expected(cart, n), 1)]
    assert_close(many, rows)
    for cart in carts[:4]:
        assert_close(result.recommend(cart, n, **options), expected(cart, n))


def assert_hit_rates(result, expected, sellers, seed, partners_of, **options):
    held_out, n = some_carts(seed + 1), [1, 2, 5][seed % 3]
    tasks = storefront.hit_rates(held_out, n, lambda cart: [row[0] for row in expected(cart, n)], sellers, partners_of)
    rows = []
    for task, (scores, baseline, offered) in tasks.items():
        mean, reach = statistics.fmean(scores), 1.959963984540054 * statistics.stdev(scores) / len(scores) ** 0.5
        interval = max(mean - reach, 0.0), min(mean + reach, 1.0)
        rows.append((task, mean, *interval, statistics.fmean(baseline), len(offered) / result.run.items, len(scores)))
    assert_close(result.evaluate(fpcore.from_lists(held_out), n, **options), rows)


@pytest.mark.parametrize("rank_by", ["support_count", "cosine", "leverage", "p_value", "odds_ratio", "size=1"])
def test_from_partners(rank_by):
    for seed in seeds(40):
        result, expected, sellers = partners_case(seed, rank_by)
        assert_recommends(result, expected, seed)
        rows = rows_of(result)
        assert_hit_rates(result, expected, sellers, seed, lambda a, rows=rows: [row[2] for row in rows if row[0] == a])


@pytest.mark.parametrize("method", ["pairs", "rules"])
def test_from_pairs_and_rules(method):
    for seed in seeds(40):
        result, expected, sellers, rank_by = best_row_case(seed, method)
        assert_recommends(result, expected, seed, rank_by=rank_by)

        def partners_of(item, expected=expected):
            return [row[0] for row in expected([item], 99)]

        assert_hit_rates(result, expected, sellers, seed, partners_of if method == "pairs" else None, rank_by=rank_by)


@pytest.mark.parametrize(
    "mine",
    [
        lambda baskets: baskets.partners(3, rank_by="cosine"),
        lambda baskets: baskets.pairs(min_count=1),
        lambda baskets: baskets.rules(min_count=1, min_confidence=0.2, max_size=3),
    ],
)
def test_each_segment_serves_its_own_carts(mine):
    stores = {store: shop(seed)[0] for seed, store in enumerate("bcd")}
    carts = {store: some_carts(seed) for seed, store in enumerate("abd")}
    apart = {store: mine(fpcore.from_lists(stores[store])) for store in "bd"}
    result = mine(in_stores(stores))
    with pytest.warns(UserWarning, match="14 of 42 carts are in a segment that was not mined"):
        offers = result.recommend(in_stores(carts), 2)
    assert offers.columns[:4] == ["store", "order", "rank", "item"]
    assert rows_of(offers) == [(s, *row) for s in apart for row in apart[s].recommend(fpcore.from_lists(carts[s]), 2)]
    rates = rows_of(result.evaluate(in_stores(carts), 2))
    assert {row[2] for row in rates if row[0] == "a"} == {0}
    expected = [(s, *row) for s in apart for row in apart[s].evaluate(fpcore.from_lists(carts[s]), 2)]
    assert [row for row in rates if row[0] != "a"] == expected
    with pytest.raises(fpcore.ArgumentError, match="by='store' too"):
        result.recommend(fpcore.from_lists([[0]]))


def test_carts_are_converted_to_the_mined_type():
    partners = fpcore.from_lists([[7, 8], [9]]).partners(1, fill=False)
    assert [row[:3] for row in partners.recommend(fpcore.from_lists([["007"], ["7"]]))] == [(1, 1, 8)]
    assert [row.item for row in partners.recommend(cart=["7"])] == [8]


def test_offers_are_written_under_their_key(db):
    frame = pa.table({"cart": ["z", "y", "y"], "sku": ["a", "a", "b"]})
    offers = (
        fpcore.from_lists(shorthand("ab*2, ac"))
        .partners()
        .recommend(fpcore.from_frame(frame, basket="cart", item="sku"))
    )
    offers.to_sql(db.url, "offers")
    assert db.run('SELECT cart, "rank", item FROM offers ORDER BY 1, 2') == [
        ("y", 1, "c"),
        ("z", 1, "b"),
        ("z", 2, "c"),
    ]


def test_many_batches_and_many_threads():
    lists = shop(3)[0]
    partners, carts = fpcore.from_lists(lists).partners(5), some_carts(3)
    with ThreadPoolExecutor(4) as pool:
        each = list(pool.map(lambda cart: rows_of(partners.recommend(cart, 2)), carts * 10))[: len(carts)]
    expected = [(key, rank, *row) for key in range(14_000) for rank, row in enumerate(each[key % len(carts)], 1)]
    assert rows_of(partners.recommend(fpcore.from_lists(carts * 1000), 2)) == expected


def test_bad_input():
    baskets = fpcore.from_lists(shorthand("ab*2, ac"))
    partners, strangers = baskets.partners(), fpcore.from_lists(shorthand("xy"))
    for use in (partners.recommend, partners.evaluate):
        with pytest.raises(fpcore.InputError, match=r"such as 'x'.* such as 'a'"):
            use(strangers)
    with pytest.warns(UserWarning, match="cart= has no match"):
        partners.recommend(["x"])
    with pytest.raises(fpcore.InputError, match="None of the 1 held-out baskets has two items"):
        partners.evaluate(fpcore.from_lists([["a"]]))
    with pytest.raises(fpcore.ArgumentError, match="evaluate takes Baskets"):
        partners.evaluate([["a", "b"]])
    with pytest.raises(fpcore.ArgumentError, match="by their score"):
        partners.recommend(["a"], rank_by="lift")
    with pytest.raises(fpcore.ArgumentError, match="not itemsets"):
        baskets.itemsets(min_count=1).recommend(["a"])
    with pytest.raises(fpcore.ArgumentError, match="'Rank' has the name of a result column"):
        partners.recommend(fpcore.from_frame(pa.table({"Rank": [1], "sku": ["a"]}), basket="Rank", item="sku"))


def test_a_segment_column_named_like_a_result_column_is_refused():
    frame = pa.table({"order": [1, 1], "sku": ["a", "b"], "name": ["A", "B"], "label": ["x", "x"]})
    pairs = fpcore.from_frame(frame, basket="order", item="sku", label="name", by="label").pairs(min_count=1)
    with pytest.raises(fpcore.ArgumentError, match="'label' has the name of a result column"):
        pairs.recommend(["a"])


def test_offers_that_are_all_filled_count_as_empty(lite, tmp_path):
    baskets, carts = fpcore.from_lists([[1, 2], [1, 2], [3]]), fpcore.from_lists([[1], [2]])
    offers = baskets.partners(2, rank_by="p_value").recommend(carts)
    assert [row.item for row in offers.top(2)] == [2, 1]
    offers.to_sql(lite.url, "offers")
    offers[1::2].to_file(tmp_path / "filled.parquet")
    for filled in (baskets.partners(min_count=99).recommend(carts), fpcore.read_result(tmp_path / "filled.parquet")):
        with pytest.raises(fpcore.TargetError, match="allow_empty"):
            filled.to_sql(lite.url, "offers")


def test_an_unknown_item_does_not_lift_the_category_rule():
    categories = {"bag": "bags", "tote": "bags", "hat": "hats"}
    baskets = fpcore.from_lists([["bag", "hat"], ["tote"]]).with_categories(categories)
    assert [row.item for row in baskets.partners(category_rule="different").recommend(["bag", "postage"])] == ["hat"]


def test_rows_dropped_from_the_carts_are_reported():
    carts = fpcore.from_frame(pa.table({"cart": [1, None], "sku": [1, 2]}), basket="cart", item="sku")
    offers = fpcore.from_lists([[1, 2]]).partners().recommend(carts)
    assert offers.run.rows_dropped == {"missing basket or segment, in the carts": 1}


@pytest.mark.parametrize("number", [int, float, Decimal])
@pytest.mark.parametrize(("method", "options"), [("pairs", {"directed": True}), ("rules", {"min_confidence": 0})])
def test_offers_are_ranked_by_values_of_any_type(method, options, number):
    lines = pa.table({"order": [1, 1, 1, 2, 2], "sku": list("abcab"), "price": list(map(number, "12913"))})
    baskets = fpcore.from_frame(lines, basket="order", item="sku", value="price")
    mined = getattr(baskets, method)(min_count=1, measures=["right_value"], **options)
    offers = mined.recommend(["a"], rank_by="right_value")
    assert [(row.item, row.right_value) for row in offers] == [("c", 9), ("b", 5)]
    assert offers.to_arrow()["right_value"].type == mined.to_arrow()["right_value"].type


@pytest.mark.parametrize(("rule", "offered"), [("different", ["hat"]), ("same", ["bag", "tote"])])
@pytest.mark.parametrize("cart", ["clutch", "purse", "satchel"])
def test_an_item_with_no_list_keeps_its_category(rule, offered, cart):
    categories = dict.fromkeys(["bag", "tote", "clutch", "purse", "satchel"], "bags") | {"hat": "hats"}
    stores = in_stores({"a": [["bag", "hat"], ["bag", "tote", "purse"]], "b": [["satchel"]]})
    baskets = stores.with_categories(categories).filter(exclude_items=["purse"])
    lists = baskets.partners(category_rule=rule, left_only=["bag"])
    assert [row.item for row in lists.recommend([cart]) if row.store == "a"] == offered
    assert [row.item for row in lists.recommend(in_stores({"a": [[cart]]}))] == offered


def test_an_unknown_item_beside_a_known_one_is_reported():
    pairs = fpcore.from_lists([["tea", "jam"], ["tea", "jam"], ["oat"]]).pairs(min_count=2)
    for carts in (["tea", "oat", "taa"], fpcore.from_lists([["tea", "oat", "taa"]])):
        with pytest.warns(UserWarning, match=r"no match among the mined items for 'taa'\.$"):
            assert [row.item for row in pairs.recommend(carts)] == ["jam"]
