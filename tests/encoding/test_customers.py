"""`customer=`: each basket's customer, baskets by customer, and splits that keep a customer whole."""

import io
import random
from collections import Counter, defaultdict
from itertools import combinations

import pyarrow as pa
import pytest

import fpcore
from fpcore.baskets import encoded_baskets
from tests.support.choices import seeds
from tests.support.oracle import rows_of

COLUMNS = {"basket": "id", "item": "sku", "customer": "who"}


def random_lines(seed):
    rng, rows = random.Random(seed), []
    for order in range(60):
        who, store = rng.choice([None, *range(1, 12)]), rng.choice("ab")
        for line in range(rng.randint(1, 4)):
            named = who if line == 0 or rng.random() < 0.5 else None
            rows.append(
                {
                    "store": store,
                    "id": order,
                    "who": named,
                    "sku": rng.choice([None, *range(8)]),
                    "paid": rng.randint(1, 9),
                }
            )
    rng.shuffle(rows)
    return rows


def read(rows, **options):
    return fpcore.from_frame(pa.Table.from_pylist(rows), **COLUMNS, **options)


def customers_of(baskets):
    catalog = encoded_baskets(baskets).catalog
    values = [*catalog.customers.values.to_pylist(), None]
    return {catalog.basket_key(basket): values[place] for basket, place in enumerate(catalog.customers.places)}


@pytest.mark.parametrize("seed", seeds(10))
def test_baskets_by_customer_against_brute_force(seed):
    rows = random_lines(seed)
    owners = {row["id"]: row["who"] for row in rows if row["who"]}
    paid = defaultdict(Counter)
    for row in rows:
        paid[row["store"], owners.get(row["id"], -row["id"])][row["sku"]] += row["paid"]
    counts, values = Counter(), Counter()
    for (store, _), items in paid.items():
        for left, right in combinations(sorted(items.keys() - {None}), 2):
            counts[store, left, right] += 1
            values[store, left, right] += items[left]

    baskets = read(rows, by="store", value="paid")
    merged = baskets.by_customer()
    pairs = merged.pairs(min_count=1, orient="value", measures=["left_value"])
    assert len(merged) == len(paid)
    assert {row[:3]: (row.support_count, row.left_value) for row in pairs} == {
        pair: (counts[pair], values[pair]) for pair in counts
    }
    lines = {(row["id"], row["sku"]) for row in rows if row["sku"] is not None}
    summary, n_firsts = baskets.summary(), sum(len(items.keys() - {None}) for items in paid.values())
    assert (summary.customers, summary.guests) == (len(set(owners.values())), 60 - len(owners))
    assert summary.repeat_share == pytest.approx(1 - n_firsts / len(lines))


def test_every_source_gives_the_same_customers(db, tmp_path):
    rows = random_lines(0)
    expected = customers_of(read(rows))
    assert None in expected.values()
    fpcore.write_sql(pa.Table.from_pylist([row | {"n": n} for n, row in enumerate(rows)]), db.url, "lines", key="n")
    assert customers_of(fpcore.read_sql(db.url, "lines", **COLUMNS)) == expected
    text = "id,who,sku\n" + "".join(f"{row['id']},{row['who'] or ''},s{row['sku']}\n" for row in rows)
    as_text = {str(order): who and str(who) for order, who in expected.items()}
    assert customers_of(fpcore.read_file(io.StringIO(text), **COLUMNS)) == as_text


def test_a_guests_order_is_not_filled_with_the_customer_above():
    text = "id,who,sku\n1,c1,tea\n,,jam\n2,,tea\n,,bun\n"
    assert customers_of(fpcore.read_file(io.StringIO(text), **COLUMNS, fill_down=True)) == {"1": "c1", "2": None}


@pytest.mark.parametrize("rows_between", [0, 300_000])
def test_a_basket_with_two_customers_is_refused(rows_between):
    between = [{"id": 2, "who": None, "sku": "tea"}] * rows_between
    rows = [{"id": 1, "who": "c1", "sku": "tea"}, *between, {"id": 1, "who": "c2", "sku": "jam"}]
    with pytest.raises(fpcore.InputError, match=r"basket 1 has two customers.*basket=\['who', 'id'\]"):
        read(rows)


@pytest.mark.parametrize("key", [0, -1, "guest", "Guest", "0", "Walk-in", "(none)", "N/A"])
def test_a_key_that_may_stand_for_guests(key):
    other = "c1" if isinstance(key, str) else 1
    rows = [{"id": order, "who": who, "sku": "tea"} for order, who in enumerate([key, key, other])]
    with pytest.warns(UserWarning, match="NULLIF.*null_values="):
        read(rows)
    assert len(read([*rows, {"id": 9, "who": other, "sku": "tea"}]).by_customer()) == 2


def test_a_split_keeps_each_customer_whole_in_any_order_of_rows():
    rows = random_lines(1)
    past, held_out = (customers_of(side) for side in read(rows).split(share=0.5))
    assert set(past.values()) & set(held_out.values()) == {None}
    assert customers_of(read(rows[::-1]).split(share=0.5)[1]) == held_out
    sides = [read(each).by_customer().split(share=0.5)[1] for each in (rows, rows[::-1])]
    assert rows_of(sides[0].pairs(min_count=1)) == rows_of(sides[1].pairs(min_count=1))
    assert set(customers_of(sides[0]).values()) == set(held_out.values())


def test_customers_are_the_key_of_their_baskets():
    rows = [
        {"id": 1, "who": "c1", "sku": "tea"},
        {"id": 2, "who": None, "sku": "tea"},
        {"id": 3, "who": "c2", "sku": "jam"},
    ]
    merged = read(rows).by_customer()
    offers = fpcore.from_lists([["tea", "jam"]]).partners().recommend(merged)
    assert [(row.who, row.item) for row in offers] == [("c1", "jam"), ("c2", "tea")]
    assert offers.run.rows_dropped == {"guest, in the carts": 1}
    with pytest.warns(UserWarning, match="no match among the baskets for 'c9'"):
        assert len(merged.filter(exclude_baskets=["c1", "c9"])) == 2
    with pytest.raises(fpcore.ArgumentError, match="by_customer needs each basket's customer"):
        fpcore.from_lists([["tea"]]).by_customer()


@pytest.mark.parametrize(("other", "written"), [(8.0, ["7", "8"]), (8.5, ["7.0", "8.5"])])
def test_keys_that_guests_made_floats_are_whole_again(other, written):
    lines = pa.table({"id": [1, 2, 3], "sku": ["a"] * 3, "who": [7.0, other, float("nan")], "day": ["2026-01-01"] * 3})
    with pytest.warns(UserWarning, match="defaults"):
        offers = fpcore.from_frame(lines, **COLUMNS, time="day").customer_offers(1, for_customers=[7.0, other])
    assert [str(row.customer) for row in offers] == written


def test_joined_baskets_say_why_they_have_no_times():
    lines = pa.table({"id": [1], "sku": ["a"], "who": [7], "day": ["2026-01-01"]})
    with pytest.raises(fpcore.ArgumentError, match="leave out by_customer"):
        fpcore.from_frame(lines, **COLUMNS, time="day").by_customer().followed_by(min_customers=1)


@pytest.mark.parametrize(("other", "advice"), [("7.0", "float_ids=True"), ("4.47911E+11", "rounded")])
def test_customers_that_an_export_spoilt_are_refused(other, advice):
    with pytest.raises(fpcore.InputError, match=f"'who'.*{advice}"):
        fpcore.read_file(io.StringIO(f"id,sku,who\n1,a,7\n2,a,{other}\n"), **COLUMNS)
