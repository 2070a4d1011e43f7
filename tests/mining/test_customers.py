"""The measure `customers` and `min_customers=`, against SQL."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import combinations

import pyarrow as pa
import pytest
from pyarrow import csv

import fpcore
from tests.support.choices import seeds

N_ITEMS = 7
HOLDERS = """
    SELECT store, wanted, count(*), count(DISTINCT who) + sum(who IS NULL)
    FROM (SELECT store, who, sum(DISTINCT 1 << sku) AS held FROM lines GROUP BY store, id)
    JOIN sets ON held & wanted = wanted GROUP BY store, wanted
"""


def read(lines, **options):
    return fpcore.from_frame(pa.Table.from_pylist(lines), basket="id", item="sku", customer="who", **options)


def shop(seed):
    """Baskets with habits, guests and segments, and each (store, set)'s baskets and customers."""
    rng, lines = random.Random(seed), []
    habits = {who: rng.sample(range(N_ITEMS), 3) for who in [None, *range(1, 7)]}
    for order in range(50):
        who, store = rng.choice(list(habits)), rng.choice("aab")
        skus = rng.choices(range(N_ITEMS), k=rng.randint(1, 3)) + habits[who][: rng.choice([0, 2, 3])]
        lines += [{"store": store, "id": order, "who": who, "sku": sku} for sku in skus]
    rng.shuffle(lines)
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("CREATE TABLE lines (store, id, who, sku); CREATE TABLE sets (wanted)")
        db.executemany("INSERT INTO lines VALUES (:store, :id, :who, :sku)", lines)
        db.executemany("INSERT INTO sets VALUES (?)", [(bits,) for bits in range(1, 1 << N_ITEMS)])
        counts = {
            (store, frozenset(sku for sku in range(N_ITEMS) if bits >> sku & 1)): (baskets, customers)
            for store, bits, baskets, customers in db.execute(HOLDERS)
        }
    return read(lines, by="store"), counts, rng


@pytest.fixture(params=["few candidates", "many candidates"])
def candidates(request, monkeypatch):
    if request.param == "many candidates":
        monkeypatch.setattr("fpcore.mining.itemsets.widespread.MANY_CANDIDATES", 3)
        monkeypatch.setattr("fpcore.mining.itemsets.recording.BATCH_ROWS", 5)


def first_of_each(rows, n, key):
    seen = Counter()
    return [row for row in rows if seen.update([key(row)]) or seen[key(row)] <= n]


@pytest.mark.parametrize("seed", seeds(8))
def test_pairs(seed):
    baskets, counts, rng = shop(seed)
    least = rng.randint(2, 4)
    found = baskets.pairs(min_count=1, measures=["customers"])
    assert {
        (row.store, frozenset({row.left_item, row.right_item})): (row.support_count, row.customers) for row in found
    } == {(store, items): figures for (store, items), figures in counts.items() if len(items) == 2}
    passing = [row for row in found if row.customers >= least]
    assert list(baskets.pairs(min_customers=least)) == passing
    assert list(baskets.pairs(min_customers=least, top=3)) == first_of_each(passing, 3, lambda row: row.store)
    for rank_by in "lift", "customers":
        lists = baskets.pairs(min_count=1, per_item=N_ITEMS, rank_by=rank_by, measures=["customers"])
        best = first_of_each([row for row in lists if row.customers >= least], 2, lambda row: row[:2])
        kept = baskets.pairs(min_customers=least, per_item=2, rank_by=rank_by)
        assert [row._replace(rank=0) for row in kept] == [row._replace(rank=0) for row in best]


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_itemsets(seed, kind, candidates):
    baskets, counts, rng = shop(seed)
    min_count, least = rng.choice([None, 4]), rng.randint(1, 4)
    passing = {
        key: (n, customers) for key, (n, customers) in counts.items() if n >= (min_count or 0) and customers >= least
    }
    options = {
        "min_size": rng.choice([1, 2]),
        "max_size": rng.choice([None, 2]),
        "containing": rng.choice([[], [], [1]]),
    }

    def is_wanted(store, items):
        larger = [passing[other, more][0] for other, more in passing if other == store and more > items]
        is_of_kind = {"all": True, "closed": passing[store, items][0] not in larger, "maximal": not larger}[kind]
        is_sized = options["min_size"] <= len(items) <= (options["max_size"] or N_ITEMS)
        return is_of_kind and is_sized and items.issuperset(options["containing"])

    def mined(**more):
        rows = baskets.itemsets(min_count=min_count, min_customers=least, kind=kind, **options, **more)
        return [((row.store, frozenset(row.items)), (row.support_count, row.customers)) for row in rows]

    expected = {key: figures for key, figures in passing.items() if is_wanted(*key)}
    assert Counter(mined()) == Counter(expected.items())
    best = mined(top=3)
    assert set(best) <= set(expected.items())
    ranked = sorted((store, -n) for (store, _), (n, _) in expected.items())
    assert sorted((store, -n) for (store, _), (n, _) in best) == first_of_each(ranked, 3, lambda row: row[0])
    for row in baskets.itemsets(min_count=2, kind=kind, measures=["customers"]):
        assert row.customers == counts[row.store, frozenset(row.items)][1]


@pytest.mark.parametrize("seed", seeds(12))
def test_rules(seed, candidates):
    baskets, counts, rng = shop(seed)
    least = rng.randint(2, 4)
    options = {
        "min_confidence": 0.4,
        "max_size": rng.choice([None, None, 3]),
        "max_right_size": rng.choice([1, None]),
        "non_redundant": rng.choice([False, True]),
        **rng.choice([{}, {}, {"right_only": [1, 2]}, {"left_only": [0, 1, 2], "right_only": [3, 4]}]),
    }
    found = list(baskets.rules(min_count=1, measures=["customers"], **options))
    assert [row.customers for row in found] == [
        counts[row.store, frozenset(row.left_items + row.right_items)][1] for row in found
    ]
    assert sorted(baskets.rules(min_customers=least, **options)) == sorted(
        row for row in found if row.customers >= least
    )
    for rank_by in "support_count", "lift", "customers":
        ranked = baskets.rules(min_count=1, top=10**6, rank_by=rank_by, measures=["customers"], **options)
        best = first_of_each([row for row in ranked if row.customers >= least], 3, lambda row: row.store)
        assert list(baskets.rules(min_customers=least, top=3, rank_by=rank_by, **options)) == best


def test_one_households_long_list_does_not_swamp_the_search():
    orders = [("household", range(100, 160))] * 9 + [(who, [1, 2, 3]) for who in "abc"]
    baskets = read([{"id": n, "who": who, "sku": sku} for n, (who, skus) in enumerate(orders) for sku in skus])
    subsets = sorted(list(items) for size in (1, 2, 3) for items in combinations([1, 2, 3], size))
    for top in None, 7:
        assert sorted(row.items for row in baskets.itemsets(min_customers=3, top=top)) == subsets
        assert len(baskets.rules(min_customers=3, min_confidence=1, top=top)) == (top or 9)
    assert len(baskets.itemsets(min_customers=4)) == len(baskets.rules(min_customers=4, top=1)) == 0
    assert len(baskets.itemsets(min_customers=3, max_results=7)) == 7
    with pytest.raises(fpcore.TooManyResults):
        baskets.itemsets(min_customers=3, max_results=6)


@pytest.mark.parametrize("method, options", [("pairs", {}), ("itemsets", {}), ("rules", {"min_confidence": 0})])
def test_customers_must_be_read_and_asked_for(method, options):
    plain, known = (
        getattr(each, method) for each in (fpcore.from_lists([[1, 2]]), read([{"id": 1, "who": 5, "sku": 1}]))
    )
    columns = plain(min_count=1, **options).to_arrow().column_names
    assert known(min_count=1, **options).to_arrow().column_names == columns
    assert known(min_customers=1, **options).to_arrow().column_names == [*columns, "customers"]
    for asked in {"min_customers": 1}, {"min_count": 1, "measures": ["customers"]}:
        with pytest.raises(fpcore.ArgumentError, match="Name its column with customer="):
            plain(**asked, **options)
    for asked in {"min_customers": 0}, {"min_customers": 0.5}, {"min_count": 1, "measures": ["buyers"]}:
        with pytest.raises(fpcore.ArgumentError, match=r"min_customers|measures="):
            known(**asked, **options)


@pytest.mark.filterwarnings("ignore:.*letter case")
def test_known_answers(data):
    options = csv.ConvertOptions(column_types={"InvoiceNo": pa.string()})
    lines = csv.read_csv(data / "online_retail.csv.gz", convert_options=options)
    sold = lines.filter(lines["Quantity"].to_numpy() > 0)
    pairs = fpcore.from_frame(sold, basket="InvoiceNo", item="StockCode", customer="CustomerID").pairs(
        min_customers=100
    )
    first = next(iter(pairs))
    assert (first.left_item, first.right_item, first.support_count, first.customers) == ("22386", "85099B", 825, 534)
    assert len(pairs) == 5725
