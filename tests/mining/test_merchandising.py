"""Pins, blocks, caps and variants, with all the other limits at once, against brute force."""

import random

import pyarrow as pa
import pytest

import fpcore
from tests.mining.test_partners import either_scan, some_limits  # noqa: F401
from tests.mining.test_recommend import assert_recommends, some_carts
from tests.support import oracle, storefront
from tests.support.choices import seeds
from tests.support.oracle import rows_of
from tests.support.storefront import assert_close, in_stores, shop, some_edits

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.filterwarnings("ignore:(carts?|left_only|right_only|parents)= has no match"),
]

LISTS = [["tea", "jam", "bun"], ["tea", "jam"], ["tea", "bun"], ["jam", "oat"]]
AISLES = {"tea": "drinks", "jam": "pantry", "bun": "bakery", "oat": "pantry", "new": "pantry"}


def edited_shop(seed):
    rng, (lists, categories) = random.Random(seed), shop(seed, n_items=[14, 40][seed % 2])
    n = rng.choice([1, 2, 3, 6, 10**12])
    return lists, categories, n, some_limits(rng) | some_edits(rng, {*oracle.ranks(lists), *categories}, n)


def stored(result, tmp_path):
    result.to_file(tmp_path / "lists.parquet", allow_empty=True)
    return fpcore.read_result(tmp_path / "lists.parquet")


@pytest.mark.usefixtures("either_scan")
@pytest.mark.parametrize("rank_by", ["support_count", "cosine", "leverage", "log_likelihood", "p_value"])
def test_lists(rank_by, monkeypatch):
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 10)
    for seed in seeds(60):
        lists, categories, n, limits = edited_shop(seed)
        baskets = fpcore.from_lists(lists).with_categories(categories)
        found = baskets.partners(n, rank_by=rank_by, threads=1 + seed % 3, **limits)
        assert_close(found, storefront.partners(lists, n, rank_by, categories, **limits))


def test_capped_lists_of_several_threads_merge(monkeypatch):
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 10)
    monkeypatch.setattr("fpcore.mining.partners.top.FEW_PAIRS_PER_PLACE", 0)
    rng = random.Random(1)
    lists = [[int(200 ** rng.random()) for _ in range(rng.choice([2, 5, 60]))] for _ in range(200)]
    categories = {item: int(5 ** rng.random()) for item in range(200)}
    baskets = fpcore.from_lists(lists).with_categories(categories)
    for n in (5, 12):
        expected = storefront.partners(lists, n, "cosine", categories, max_per_category=2)
        found = baskets.partners(n, rank_by="cosine", max_per_category=2, threads=3, max_results=len(expected))
        assert_close(found, expected)


def test_segments():
    for seed in seeds(30):
        lists, categories, n, limits = edited_shop(seed)
        stores = {0: shop(seed + 1)[0], 1: lists, 2: shop(seed + 2)[0]}
        found = in_stores(stores).with_categories(categories).partners(n, rank_by="cosine", **limits)
        each = {store: storefront.partners(lists, n, "cosine", categories, **limits) for store, lists in stores.items()}
        assert_close(found, [(store, *row) for store in stores for row in each[store]])


def test_pins_keep_their_scores_in_a_weighted_ranking():
    baskets, ranking = fpcore.from_lists(shop(3, n_items=60)[0]), "size=1,popularity=0.3,prior=5"
    plain = [row for row in baskets.partners(99, rank_by=ranking, fill=False) if row.rank in (4, 7)]
    pinned = baskets.partners(2, rank_by=ranking, pin=[(row.left_item, row.right_item) for row in plain], min_count=9)
    assert {(row[0], *row[2:]) for row in pinned} >= {(row[0], *row[2:]) for row in plain} != set()


@pytest.mark.parametrize("rank_by", ["cosine", "leverage", "p_value", "size=1"])
def test_carts_and_hit_rates_from_variants(rank_by, tmp_path):
    """The lists are mined from variants that are rolled up, and then given carts of variants."""
    for seed in seeds(40):
        lists, categories, n, limits = edited_shop(seed)
        limits.pop("left_only", None)
        rng, rank = random.Random(seed), oracle.ranks(lists)
        parents = {1000 * size + item: item for item in {*rank, *categories} for size in (1, 2) if item % 2 == 0}

        def in_sizes(lists, rng=rng, parents=parents):
            sized = [[item + 1000 * rng.randrange(3) * (item + 1000 in parents) for item in each] for each in lists]
            return fpcore.from_lists(sized)

        baskets = in_sizes(lists).roll_up(parents).with_categories(categories)
        result = baskets.partners(n, rank_by=rank_by, **limits)
        rows = rows_of(result)
        assert rows == rows_of(
            fpcore.from_lists(lists).with_categories(categories).partners(n, rank_by=rank_by, **limits)
        )
        if not rows:
            continue
        result = stored(result, tmp_path) if seed % 2 else result
        for_carts = {name: value for name, value in limits.items() if name not in ("pin", "min_count")}

        def expected(cart, n, for_carts=for_carts, rows=rows, rank=rank, categories=categories, **cap):
            return storefront.from_partners(rows, set(cart), n, rank, rank_by, categories, **for_carts | cap)

        assert_recommends(result, expected, seed)
        assert_recommends(result, lambda cart, n: expected(cart, n, max_per_category=2), seed, max_per_category=2)
        carts = some_carts(seed)
        assert rows_of(result.recommend(in_sizes(carts))) == rows_of(result.recommend(fpcore.from_lists(carts)))
        tasks = storefront.hit_rates(
            carts,
            2,
            lambda cart: [row[0] for row in expected(cart, 2)],
            [],
            lambda a, rows=rows: [r[2] for r in rows if r[0] == a],
        )
        rates = [sum(scores) / len(scores) for scores, _, _ in tasks.values()]
        assert [row.hit_rate for row in result.evaluate(in_sizes(carts), 2)] == pytest.approx(rates)


def test_a_cap_on_offers_from_pairs_and_rules(tmp_path):
    for seed in seeds(15):
        lists, categories = shop(seed)
        baskets = fpcore.from_lists(lists).with_categories(categories)
        for result in (baskets.pairs(min_count=1), baskets.rules(min_count=1, min_confidence=0, max_size=3)):
            best = [row.item for row in result.recommend([0, 1], 99)]
            capped = stored(result, tmp_path).recommend([0, 1], 3, max_per_category=1)
            assert [row.item for row in capped] == storefront.capped(best, categories, 1)[:3]


def test_pairs_may_be_a_frame():
    baskets, pins = fpcore.from_lists(LISTS), [("tea", "oat"), ("tea", "bun")]
    frame = pa.table({"sku": ["tea", "tea"], "partner": ["oat", "bun"]})
    for given in (pins, iter(pins), map(list, pins), frame):
        found = baskets.partners(3, pin=given, left_only=["tea"])
        assert [row.right_item for row in found] == ["oat", "bun", "jam"]
        assert found.run.arguments["pin"] == "2 pairs"
    assert rows_of(baskets.partners(pin=frame[:0], block=[])) == rows_of(baskets.partners())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 1, "pin": [("tea", "oat"), ("tea", "bun")]}, "gives 'tea' 2 partners, but a list has only n=1"),
        ({"pin": [("tea", "oat")], "block": [("tea", "oat")]}, r"\('tea', 'oat'\) is in both"),
        ({"pin": [("tea", "tea")]}, "its own partner"),
        ({"pin": ("tea", "oat")}, "'tea' is not such a pair"),
        ({"pin": {"tea": "oat"}}, "not a dict"),
        ({"pin": [("tea", ["oat", "bun"])]}, "one item on each side"),
        ({"block": pa.table({"a": ["tea", "jam"], "b": ["oat", None]})}, "one item on each side"),
        ({"block": pa.table({"a": ["tea"]})}, "not a frame of 1 col"),
        ({"max_per_category": 2}, "needs each item's category"),
        ({"max_per_category": 0}, "max_per_category"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(fpcore.ArgumentError, match=message):
        fpcore.from_lists(LISTS).partners(**arguments)


def test_a_cap_for_a_cart_needs_categories():
    with pytest.raises(fpcore.ArgumentError, match="needs each item's category"):
        fpcore.from_lists(LISTS).partners().recommend(["tea"], max_per_category=1)


@pytest.mark.parametrize("argument", ["pin", "block"])
@pytest.mark.parametrize("name", ["jma", "oat"])
def test_an_unknown_or_excluded_item_gets_one_warning(argument, name):
    baskets = fpcore.from_lists(LISTS).filter(exclude_items=["oat"])
    with pytest.warns(UserWarning, match=f"{argument}= has no match among the items for '{name}'") as caught:
        assert rows_of(baskets.partners(**{argument: [("tea", name), (name, "bun")]})) == rows_of(baskets.partners())
    assert len(caught) == 1


def test_pins_alone_do_not_replace_a_file(tmp_path):
    unsold = fpcore.from_lists([["tea"], ["jam"]]).partners(pin=[("tea", "jam")])
    fpcore.from_lists(LISTS).partners().to_file(tmp_path / "lists.csv")
    with pytest.raises(Exception, match="allow_empty"):
        unsold.to_file(tmp_path / "lists.csv")


def test_a_file_obeys_blocks_and_variants_without_naming_them(tmp_path):
    baskets = fpcore.from_lists(LISTS).with_categories(AISLES).roll_up({"green tea": "tea"})
    result = baskets.partners(left_only=["tea"], block=[("new", "jam"), ("tea", "new")], fill=False)
    read = stored(result, tmp_path)
    assert [row.item for row in read.recommend(["green tea", "new"])] == ["bun"]
    assert sorted(fpcore.result.mined_table(read).mined_items.items.to_pylist()) == ["bun", "jam", "tea"]


@pytest.mark.filterwarnings("ignore:The weights for")
@pytest.mark.parametrize("kind", ["again", "new", "any"])
def test_a_cap_on_each_customers_offers(kind):
    rng, categories = random.Random(0), {item: item % 3 for item in range(18)}
    lines = [(order, order % 9, f"2026-01-{1 + order % 28:02}", rng.randrange(20)) for order in [*range(40)] * 3]
    frame = pa.table(list(zip(*lines, strict=True)), ["order", "who", "day", "sku"])
    baskets = fpcore.from_frame(frame, basket="order", item="sku", time="day", customer="who")
    who = {"kind": kind, "for_customers": range(9 if kind == "again" else 10)}
    every = list(baskets.customer_offers(99, **who))
    for n in (3, 9):
        found = list(baskets.with_categories(categories).customer_offers(n, max_per_category=2, **who))
        for customer in who["for_customers"]:
            best = storefront.capped([row.item for row in every if row.customer == customer], categories, 2)
            assert [(row.rank, row.item) for row in found if row.customer == customer] == list(enumerate(best[:n], 1))
