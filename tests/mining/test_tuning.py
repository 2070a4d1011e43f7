"""The weighted rankings, and how one is chosen."""

import json
import random
from collections import Counter
from datetime import datetime, timedelta
from itertools import permutations

import pyarrow as pa
import pytest

import fpcore
from fpcore.mining.partners.tuning import DEFAULTS
from tests.support.choices import seeds
from tests.support.oracle import rows_of, shorthand
from tests.support.storefront import shop

pytestmark = pytest.mark.kernel
START = datetime(2026, 1, 1)


def dated(orders, seed=0):
    """`Baskets` from (day, items) pairs, with their lines shuffled."""
    lines = [
        (order, item, None if day is None else START + timedelta(day))
        for order, (day, items) in enumerate(orders)
        for item in items
    ]
    random.Random(seed).shuffle(lines)
    frame = pa.table(list(zip(*lines, strict=True)), ["order", "item", "time"])
    return fpcore.from_frame(frame, basket="order", item="item", time="time")


def scores_by_the_formula(orders, ranking):
    latest = max(day for day, _ in orders)

    def weigh(freshness):
        weights = [(4 / (max(len(items), 2) + 2)) ** ranking.size * freshness(latest - day) for day, items in orders]
        unit = sum(weight * len(items) for weight, (_, items) in zip(weights, orders, strict=True))
        unit /= sum(len(items) for _, items in orders)
        totals = Counter()
        for weight, (_, items) in zip(weights, orders, strict=True):
            totals.update(dict.fromkeys([(), *items, *permutations(items, 2)], weight / unit))
        return totals

    n, recent = (
        weigh(lambda age: (1 + (2**0.5 - 1) * age / ranking.half_life) ** -2),
        weigh(lambda age: 0.5 ** (age / 4)),
    )

    def score(a, b):
        share = n[b] / n[()]
        rise = (recent[b] + 30) / (share * recent[()] + 30)
        return (n[a, b] + ranking.prior * share) / (n[a] + 30) / (n[b] + 30) ** ranking.popularity * rise**ranking.trend

    return {pair: score(*pair) for pair in n if isinstance(pair, tuple) and pair}


def test_scores_follow_the_formula():
    ranking = fpcore.Ranking(size=1.25, popularity=0.3, prior=7, half_life=9, trend=0.5)
    for seed in seeds(20):
        rng = random.Random(seed)
        orders = [(rng.randint(0, 30), set(items)) for items in shop(seed)[0] if items]
        expected = scores_by_the_formula(orders, ranking)
        every = dated(orders).partners(99, rank_by=ranking, fill=False)
        assert {(row.left_item, row.right_item): row.score for row in every} == pytest.approx(expected, rel=1e-3)
        together = Counter(pair for _, items in orders for pair in permutations(items, 2))
        assert {(row.left_item, row.right_item): row.support_count for row in every} == together
        assert rows_of(dated(orders).partners(2, rank_by=ranking, fill=False)) == [
            row for row in every if row.rank <= 2
        ]


def changing_tastes(n_orders=6000, change_at=75):
    """A hundred days in which each item has a favourite partner, which is another from the day of the change."""
    rng, orders = random.Random(0), []
    for order in range(n_orders):
        day, item = 100 * order / n_orders, rng.randrange(40)
        orders.append((day, [item, 100 + (item + (day > change_at)) % 40]))
    return orders


@pytest.mark.parametrize("tune_for", ["item", "cart"])
def test_tuning_follows_a_change_of_taste(tune_for):
    past, held_out = dated(changing_tastes()).split(last=timedelta(5))
    tuned = past.partners(1, tune_for=tune_for)
    ranking = tuned.run.ranking
    assert 0 < ranking.half_life < 40
    assert ranking.evidence.hit_rate > ranking.evidence.default_hit_rate + 0.3
    assert "of the latest baskets" in ranking.evidence.summary
    assert tuned.evaluate(held_out, 1)[0].hit_rate > 0.9
    assert past.partners(1, rank_by="cosine").evaluate(held_out, 1)[0].hit_rate < 0.1


@pytest.mark.parametrize("is_alike", [True, False])
def test_rare_items_lean_on_their_category_only_if_its_items_are_alike(is_alike):
    """Best sellers are most of the hit rate, and no category changes their lists."""
    categories = {f"item {item}": item % 10 for item in range(400)}
    kinds = {name: category if is_alike else item // 40 for item, (name, category) in enumerate(categories.items())}
    rng, lists = random.Random(0), [["bread", "milk"]] * 80_000
    lists += [[name, f"for kind {kinds[name]}" if rng.random() < 0.8 else "milk"] for name in [*kinds] * 3]
    lent = fpcore.from_lists(lists).with_categories(categories).partners(1)
    assert (lent.run.ranking.category > DEFAULTS["item"].category) == is_alike


def test_products_with_no_category_lend_nothing():
    baskets = dated(changing_tastes())
    assert baskets.with_categories({0: None, 99: None}).partners(1).run.ranking == baskets.partners(1).run.ranking


def test_a_pinned_ranking_gives_the_same_rows():
    baskets = dated(changing_tastes())
    tuned = baskets.partners(3)
    for pin in (tuned.run.ranking, str(tuned.run.ranking)):
        pinned = baskets.partners(3, rank_by=pin)
        assert rows_of(pinned) == rows_of(tuned)
        assert pinned.run.ranking == tuned.run.ranking and pinned.run.ranking.evidence is None


def test_near_ties_go_to_the_default():
    default = dated(changing_tastes(50)).partners(1).run.ranking
    assert "too few" in default.evidence.summary
    chosen = dated(changing_tastes(change_at=0)).partners(1).run.ranking
    assert chosen == default and chosen.evidence.rankings_tried > 1


@pytest.mark.parametrize("tune_for", ["item", "cart"])
def test_order_and_threads_change_nothing(monkeypatch, tune_for):
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 100)
    monkeypatch.setattr("fpcore.mining.partners.tuning.LEAST_TRIAL_PAIRS", 1000)
    rng = random.Random(2)
    lists = [[int(500 ** rng.random()) for _ in range(rng.randint(1, 9))] for _ in range(3000)]
    orders = [(rng.uniform(0, 90), items) for items in lists]
    for one, other in [
        (dated(orders, 1), dated(orders, 2)),
        (fpcore.from_lists(lists), fpcore.from_lists(lists[::-1])),
    ]:
        first, second = one.partners(5, tune_for=tune_for, threads=1), other.partners(5, tune_for=tune_for, threads=3)
        assert first.to_arrow() == second.to_arrow()
        assert first.run.ranking.evidence == second.run.ranking.evidence
        assert first.run.ranking.evidence.baskets > 200


def test_an_order_dated_far_ahead_or_not_at_all_changes_little():
    orders = [*changing_tastes(), (27_000, [1, 2]), (None, [3, 4])]
    lists = dated(orders).partners(1, rank_by="size=1,half_life=1", left_only=range(40))
    assert {row.left_item: row.right_item for row in lists} == {item: 100 + (item + 1) % 40 for item in range(40)}


def test_the_weights_of_many_baskets_do_not_overflow():
    best = fpcore.from_lists(shorthand("ab*9000, ac*3000")).partners(2, rank_by="size=1", left_only=["a"])
    assert [row.score for row in best] == pytest.approx([9000 / 12_030, 3000 / 12_030], rel=1e-4)


def test_the_report_and_the_log_show_the_ranking(lite):
    partners = dated(changing_tastes()).partners(1)
    report, text = partners.to_sql(lite.url, "also_bought", log="runs"), str(partners.run.ranking)
    assert text in str(report) and report.to_dict()["ranking"] == text
    ((arguments,),) = lite.run("SELECT arguments FROM runs")
    assert json.loads(arguments).items() >= {"ranking": text, "evidence": partners.run.ranking.evidence.summary}.items()
