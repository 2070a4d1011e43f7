"""Each customer's offers, against plain Python."""

import math
import pickle
import random
from collections import Counter, defaultdict
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

import fpcore
from fpcore.baskets import encoded_baskets
from fpcore.mining.customer_offers import fitting
from fpcore.mining.customer_offers.affinity import find_links
from fpcore.mining.customer_offers.defaults import DEFAULTS
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.model.customers import known_in_time
from fpcore.model.offer_ranking import OfferRanking
from tests.support.choices import seeds
from tests.support.offers import features_of, habits, read

START, MONTH = datetime(2026, 1, 1), timedelta(days=28)
KINDS = ["again", "new", "any"]
PINNED = OfferRanking(28.0, DEFAULTS)


def random_lines(seed):
    """Two stores, with guests, baskets that share a time or have none, and a history of over a year."""
    rng, lines = random.Random(seed), []
    for order in range(rng.randint(20, 120)):
        who, store = rng.choice([None, *range(1, 12)]), rng.choice("ns")
        time = None if rng.random() < 0.05 else START + timedelta(days=rng.randrange(0, 420, 6))
        for sku in {int(rng.triangular(0, 25, 0)) for _ in range(rng.randint(1, 6))}:
            lines.append({"order": order, "who": who, "store": store, "time": time, "sku": sku})
    return lines


def lists_of(result):
    lists = defaultdict(list)
    for row in result:
        lists[getattr(row, "store", None), row.customer].append(row)
    return lists


def links_of(baskets):
    """By store and item, each partner's two scores; and by store, customer and item, that item's say."""
    known = known_in_time(encoded_baskets(baskets), "test")
    purchases, catalog, ranked = Purchases(known, int(known.catalog.times.micros.max())), known.catalog, known.ranked
    found, stores = find_links(purchases, 1), catalog.segments["store"].take(ranked.rank_segments).to_pylist()
    skus = catalog.items.take(ranked.rank_items).to_pylist()
    links = {
        (stores[rank], skus[rank]): {skus[item]: scores for item, *scores in part.tolist()}
        for rank, part in enumerate(np.split(found.links, found.starts[1:-1]))
    }
    buyers = catalog.customers.values.take(purchases.histories.customers[purchases.owners]).to_pylist()
    owned = zip(purchases.ranks, buyers, found.says.tolist(), strict=True)
    return links, {(stores[rank], who, skus[rank]): say for rank, who, say in owned}


@pytest.mark.kernel
@pytest.mark.parametrize("seed", seeds(12))
def test_lists_are_the_best_of_all_items(seed):
    rng, lines, kind = random.Random(seed), random_lines(seed), KINDS[seed % 3]
    weights = {part: {name: rng.uniform(-0.2, 0.3) for name in each} for part, each in DEFAULTS.items()}
    n, allowed = rng.choice([1, 3, 40]), rng.sample(range(25), rng.choice([12, 25]))
    baskets = read(lines, by="store")
    result = baskets.customer_offers(n, kind=kind, right_only=allowed, rank_by=OfferRanking(28.0, weights))
    lists, (links, says) = lists_of(result), links_of(baskets)
    assert list(lists) == sorted(lists)

    def affinity(store, who, sku, without=None):
        parts = [
            say * np.array(links[store, own].get(sku, (0, 0)))
            for (*whose, own), say in says.items()
            if whose == [store, who] and own != without
        ]
        by_basket, by_customer = np.log1p(sum(parts, np.zeros(2)))
        return weights["new"]["by_basket"] * by_basket + weights["new"]["by_customer"] * by_customer

    for (store, who), pairs in features_of(lines, 28).items():
        chances = {}
        for sku, (features, times, _) in pairs.items():
            part = "again" if times else "new"
            score = sum(weights[part].get(name, 0) * value for name, value in features.items())
            if sku in allowed and kind in (part, "any"):
                chances[sku] = 1 / (1 + math.exp(-score - (0 if times else affinity(store, who, sku))))
        rows = lists.pop((store, who), [])
        assert [row.rank for row in rows] == list(range(1, min(n, len(chances)) + 1))
        assert len({row.item for row in rows}) == len(rows)
        assert [row.probability for row in rows] == pytest.approx(sorted(chances.values())[::-1][:n], rel=1e-3)
        for row in rows:
            assert row.probability == pytest.approx(chances[row.item], rel=1e-3)
            assert (row.times_bought, row.days_since) == pairs[row.item][1:]
            own = [] if row.times_bought else [sku for sku, (_, times, _) in pairs.items() if times]
            losses = {sku: affinity(store, who, row.item) - affinity(store, who, row.item, sku) for sku in own}
            assert (losses | {None: 0})[row.because] == pytest.approx(max([0, *losses.values()]), abs=1e-9)
    assert not lists
    assert result.run.rows_dropped["guest"] == sum(line["who"] is None for line in lines)


@pytest.mark.parametrize("seed", seeds(6))
def test_evaluate(seed):
    lines, kind, n = [line for line in random_lines(seed) if line["time"]], KINDS[seed % 3], 3
    past, held_out = read(lines, by="store").split(last=timedelta(days=150))
    cut, allowed = max(line["time"] for line in lines) - timedelta(days=150), range(1, 25)
    offers = past.customer_offers(5, kind=kind, right_only=allowed, for_customers=range(2, 12), rank_by=PINNED)
    early = [line for line in lines if line["time"] <= cut and line["who"]]
    now, scores = max(line["time"] for line in early), defaultdict(list)
    for (store, who), rows in lists_of(offers).items():
        sold = [line for line in early if line["store"] == store]
        counts = Counter(line["sku"] for line in sold)
        recent = Counter(line["sku"] for line in sold if line["time"] > now - timedelta(days=14))
        own = Counter(line["sku"] for line in sold if line["who"] == who)
        last = {line["sku"]: line["time"] for line in sorted(sold, key=lambda line: line["time"]) if line["who"] == who}
        of_kind = {sku for sku in range(25) if kind in ("any", "again" if sku in own else "new")}
        later = [line for line in lines if line["time"] > cut and (line["store"], line["who"]) == (store, who)]
        if bought := {line["sku"] for line in later} & of_kind:
            ranks = [row.rank for row in rows[:n] if row.item in bought]
            ideal = sum(1 / math.log2(place + 2) for place in range(min(n, len(bought))))
            sellers = sorted(of_kind & {*allowed} & {*counts}, key=lambda sku: (-recent[sku], -counts[sku], sku))
            habit = sorted({*own} & {*allowed}, key=lambda sku: (-own[sku], now - last[sku], -counts[sku], sku))
            ndcg = sum(1 / math.log2(rank + 1) for rank in ranks) / ideal
            baselines = [len(bought.intersection(each[:n])) / n for each in (sellers, habit)]
            scores[store].append([len(ranks) / n, len(ranks) / len(bought), ndcg, *baselines])
    rows = offers.evaluate(held_out, n)
    assert " ".join(rows.columns[1:]) == "task precision low high recall ndcg best_sellers own_favourites customers"
    assert [(row.store, row.task, row.customers) for row in rows] == [(s, kind, len(scores[s])) for s in sorted(scores)]
    for row in rows:
        *means, favourites = np.mean(scores[row.store], axis=0)
        assert [row.precision, row.recall, row.ndcg, row.best_sellers] == pytest.approx(means)
        assert row.own_favourites == (None if kind == "new" else pytest.approx(favourites))
        assert row.low <= row.precision <= row.high
    assert list(offers.top(len(offers), "times_bought").evaluate(held_out, n)) == list(rows)


@pytest.fixture(scope="module")
def shop():
    lines = habits(customers=2500)
    past, held_out = read(lines).split(last=MONTH)
    return lines, past, held_out, past.customer_offers()


@pytest.mark.parametrize("kind", KINDS)
def test_each_fifth_is_calibrated_and_the_baselines_are_beaten(shop, kind):
    lines, past, held_out, _ = shop
    offers, cut = past.customer_offers(kind=kind), max(lines["time"].to_pylist()) - MONTH
    bought = {(line["who"], line["sku"]) for line in lines.to_pylist() if line["time"] > cut}
    ordered = {who for who, _ in bought}
    outcomes = [(row.probability, (row.customer, row.item) in bought) for row in offers if row.customer in ordered]
    for fifth in np.array_split(sorted(outcomes), 5):
        probability, share = fifth.mean(axis=0)
        assert probability == pytest.approx(share, rel=0.2)
    (row,) = offers.evaluate(held_out)
    assert row.precision > max(row.best_sellers, row.own_favourites or 0)
    assert "were fitted on" in offers.run.ranking.evidence.summary


@pytest.mark.kernel
def test_rows_depend_on_neither_order_nor_threads_nor_pinning(shop):
    lines, past, _, offers = shop
    shuffled, _ = read(lines.take(np.random.default_rng(0).permutation(len(lines)))).split(last=MONTH)
    for other in (
        shuffled.customer_offers(threads=3),
        past.customer_offers(rank_by=offers.run.ranking, threads=1),
        past.customer_offers(rank_by=str(offers.run.ranking)),
    ):
        assert other.to_arrow().equals(offers.to_arrow())
        assert other.run.ranking == offers.run.ranking


def test_a_customer_with_no_basket_gets_the_recent_best_sellers():
    lines = [("a", 0, "old"), ("b", 1, "old"), ("c", 2, "old"), ("a", 60, "tea"), ("b", 61, "tea"), ("c", 62, "jam")]
    rows = [{"order": day, "who": who, "time": START + timedelta(day), "sku": sku} for who, day, sku in lines]
    offers = read(rows).customer_offers(2, for_customers=["z", "b", "z", None], rank_by=PINNED)
    assert [row.customer for row in offers] == ["b", "b", "z", "z"]
    assert [tuple(row)[2:] for row in offers[2:]] == [("tea", None, 0, None, None), ("jam", None, 0, None, None)]
    assert offers.run.arguments["for_customers"] == "4 customers"
    with pytest.warns(UserWarning, match="no match among the customers for 'z'"):
        again = read(rows).customer_offers(kind="again", for_customers=["z", "b"], rank_by=PINNED)
    assert {row.customer for row in again} == {"b"}
    with pytest.warns(UserWarning, match="no match among the customers for 'c'"):
        read(rows).filter(until="2026-01-03").customer_offers(kind="again", for_customers=["b", "c"], rank_by=PINNED)


@pytest.mark.parametrize(("days", "cause"), [(500, "needs 750"), (300, "needs 450"), (28, "customers ordered both")])
def test_too_little_history_keeps_the_default_weights(days, cause):
    with pytest.warns(UserWarning, match=f"are the defaults.*too short or too thin.*{cause}"):
        offers = read(random_lines(1)).customer_offers(within=timedelta(days))
    assert offers.run.ranking.weights == DEFAULTS
    assert all(0 <= row.probability <= 1 for row in offers) and len(offers) == 100


def test_a_fit_is_kept_only_if_it_beats_the_defaults():
    rng = np.random.default_rng(0)
    features = {"base": np.ones(4000)} | {f"noise{number}": 9 * rng.normal(size=4000) for number in range(30)}
    sample = fitting.Examples(features, np.arange(4000, dtype=np.int32), rng.random(4000) < 0.5)
    right = dict.fromkeys(features, 0.0)
    assert fitting.fit(sample, right) is None
    assert fitting.fit(sample, right | {"base": -6.0})["base"] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n= must be"),
        ({"kind": "old"}, "kind= must be 'again' or 'new' or 'any'"),
        ({"within": 28}, "positive length"),
        ({"within": timedelta(0)}, "positive length"),
        ({"within": timedelta.max}, "at most 100 years"),
        ({"rank_by": "lift"}, "ranking of an earlier run"),
        ({"rank_by": fpcore.Ranking(size=1)}, "ranking of an earlier run"),
        ({"rank_by": "within_days=28,again.times=nan,new.base=1"}, "ranking of an earlier run"),
        ({"rank_by": "within_days=28,again.times=1"}, "lacks the weights for kind='any'"),
        ({"rank_by": "within_days=28,again.tmes=1,new.base=1"}, "Did you mean 'again.times'"),
        ({"rank_by": PINNED, "within": timedelta(7)}, "probabilities for 28 days"),
        ({"rank_by": PINNED, "for_customers": ["x"]}, "must hold values of type int64"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(fpcore.ArgumentError, match=message):
        read(random_lines(0)).customer_offers(**arguments)


def test_bad_input(shop):
    lines = random_lines(0)
    for missing in ("customer", "time"):
        with pytest.raises(fpcore.ArgumentError, match=f"Name its column with {missing}="):
            read(lines, **{missing: None}).customer_offers()
    for column, message in (("who", "are guests'"), ("time", "no customer's basket has one")):
        table = pa.Table.from_pylist(lines)
        blank = table.drop_columns(column).append_column(column, pa.nulls(len(table), table[column].type))
        with pytest.raises(fpcore.InputError, match=message):
            read(blank).customer_offers()
    with pytest.raises(fpcore.InputError, match="dated 2099-01-01 or later"):
        read([*lines, lines[0] | {"order": -1, "who": 1, "time": datetime(2099, 1, 1)}]).customer_offers()
    with pytest.raises(fpcore.TooManyResults, match="Lower n="):
        read(lines).customer_offers(rank_by=PINNED, max_results=5)


def test_what_cannot_be_evaluated(shop, tmp_path):
    lines, past, held_out, offers = shop
    offers.to_file(tmp_path / "offers.parquet")
    for restored in (fpcore.read_result(tmp_path / "offers.parquet"), pickle.loads(pickle.dumps(offers))):
        assert restored.to_arrow().equals(offers.to_arrow())
        assert restored.run.ranking == offers.run.ranking
        with pytest.raises(fpcore.ArgumentError, match="lose when they are read back"):
            restored.evaluate(held_out)
    with pytest.raises(fpcore.InputError, match="lists already know them"):
        offers.evaluate(read(lines))
    some, others = past.split(share=0.5)
    with pytest.raises(fpcore.InputError, match=r"split\(share=\) are other customers'"):
        some.customer_offers(rank_by=PINNED).evaluate(others)
