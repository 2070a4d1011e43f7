"""Keys that join rows of different baskets are refused, and keys whose baskets really span days are not."""

import io
import random
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

import fpcore
from tests.files.test_layouts import advice_in, counts_in, pair_counts

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

START = datetime(2026, 1, 1)
ROLES = {"basket": "ticket", "item": "sku", "time": "at"}


def as_file(rows, key="ticket"):
    return io.StringIO(f"{key},sku,at\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))


def as_frame(rows):
    return pa.table(list(zip(*rows, strict=True)), ["ticket", "sku", "at"])


def with_key(key, items=("bun", "egg", "oil")):
    return [("1", "tea", START), ("1", "jam", START), *((key, item, START) for item in items)]


def till(n_days):
    """Each day's numbers start again from 0."""
    days = [START + timedelta(day) for day in range(n_days)]
    return [(number, f"{kind}{number}", at) for at in days for number in range(5) for kind in "ab"]


def stays():
    """A year of stays of up to nine days, which overlap."""
    rng = random.Random(1)
    return [
        (stay, f"drug{rng.randrange(30)}", START + timedelta(stay + day))
        for stay in range(365)
        for day in range(rng.randrange(1, 10))
    ]


@pytest.mark.parametrize(
    "key", ["NA", "n/a", "#N/A", "(not set)", "(blank)", "<NA>", "nan", "None", "null", "-", "?", "Guest", "undefined"]
)
def test_a_placeholder_is_no_key(key):
    rows = [*with_key(key), ("unknown", "ham", START), ("unknown", "rye", START), ("NULL", "fig", START)]
    with pytest.raises(fpcore.InputError, match=r"3 items.*null_values=.*check_layout=False") as refusal:
        fpcore.read_file(as_file(rows), **ROLES)
    baskets = fpcore.read_file(as_file(rows), **ROLES, **advice_in(refusal.value))
    assert (len(baskets), pair_counts(baskets)) == (1, counts_in("tea,jam"))
    assert len(fpcore.read_file(as_file(rows), **ROLES, check_layout=False)) == 3


@pytest.mark.parametrize("key", ["NA", ""])
def test_a_frame_is_told_to_use_where(key):
    with pytest.raises(fpcore.InputError) as refusal:
        fpcore.from_frame(as_frame(with_key(key)), **ROLES)
    assert len(fpcore.from_frame(as_frame(with_key(key)), **ROLES, **advice_in(refusal.value))) == 1


def test_a_placeholder_among_numbers():
    frame = pytest.importorskip("pandas").DataFrame({"ticket": [1, 1, "NA", "NA", "NA"], "sku": list("abcde")})
    with pytest.raises(fpcore.InputError, match="'NA'"):
        fpcore.from_frame(frame, basket="ticket", item="sku")


def test_the_advice_spares_an_item_that_is_spelt_as_the_placeholder():
    rows = [*with_key("NA", "wxyz"), ("1", "NA", START)]
    with pytest.raises(fpcore.InputError) as refusal:
        fpcore.read_file(as_file(rows), **ROLES)
    assert pair_counts(fpcore.read_file(as_file(rows), **ROLES, **advice_in(refusal.value))) == counts_in("tea,jam,NA")


def test_keys_that_only_look_like_placeholders():
    for rows in with_key("NA", "xy"), with_key("NAB"), with_key("0"), with_key("2", ["NA", "egg", "oil"]):
        assert len(fpcore.read_file(as_file(rows), **ROLES)) == 2
    assert len(fpcore.read_file(as_file(with_key("NA")), basket=["ticket", "at"], item="sku")) == 2
    assert len(fpcore.read_file(as_file(with_key("NA")), basket="at", item="sku", by="ticket")) == 2


@pytest.mark.parametrize("key", ["0", "-1", "0.0"])
def test_a_giant_basket_under_a_number_that_may_stand_for_no_key(key):
    with pytest.warns(UserWarning, match="200 items"):
        assert len(fpcore.read_file(as_file(with_key(key, range(200))), **ROLES)) == 2


@pytest.mark.parametrize(
    "rows, n_baskets",
    [
        (till(2), 10),
        (till(15), 75),
        (sorted(till(40)), 200),
        (random.Random(1).sample(till(15), 150), 75),
        ([(1, "tea", START), (1, "bun", START + timedelta(59))], 2),
    ],
    ids=["two days", "a fortnight", "sorted by key", "shuffled", "one run"],
)
def test_numbers_that_are_used_again(rows, n_baskets):
    for read, make in (fpcore.read_file, as_file), (fpcore.from_frame, as_frame):
        with pytest.raises(fpcore.InputError, match=r"rows on 2026-01-01 .*check_layout=False") as refusal:
            read(make(rows), **ROLES)
        assert len(read(make(rows), **ROLES | advice_in(refusal.value))) == n_baskets


MIDNIGHT = [(key, item, START + timedelta(minutes=at)) for item, at in (("a", -5), ("b", 5)) for key in range(9)]
ALL_DAY = [(key, item, START + timedelta(hours=at)) for item, at in (("a", 7), ("b", 22)) for key in range(9)]
ORDERS = [(key, item, START + timedelta(key)) for key in range(50) for item in "ab"]
REFUNDED = ORDERS + [(key, "a", START + timedelta(key + 40)) for key in range(0, 50, 10)]
ONE_WEEK = [(key, f"drug{day}", START + timedelta(day)) for key in range(9) for day in range(7)]


@pytest.mark.parametrize("order", ["key", "item", "time"])
@pytest.mark.parametrize("rows", [stays(), MIDNIGHT, ALL_DAY, REFUNDED], ids=["stays", "midnight", "tabs", "refunds"])
def test_baskets_that_last_are_read_in_any_order(rows, order):
    rows = sorted(rows, key=lambda row: row[["key", "item", "time"].index(order)])
    assert len(fpcore.read_file(as_file(rows), **ROLES)) == len({key for key, _, _ in rows})


def test_a_week_in_one_run_of_rows_is_one_basket():
    assert len(fpcore.read_file(as_file(ONE_WEEK), **ROLES)) == 9


@pytest.mark.parametrize("key", ["CustomerID", "customer_id", "Member_number", "user", "household_key", "Patient No."])
def test_a_person_comes_back(key):
    assert len(fpcore.read_file(as_file(till(40), key), **ROLES | {"basket": key})) == 5


def test_a_persons_ticket_does_not():
    with pytest.raises(fpcore.InputError, match="come back"):
        fpcore.read_file(as_file(till(40), "customer_ticket"), **ROLES | {"basket": "customer_ticket"})


@pytest.mark.parametrize("rows, message", [(with_key("NA"), "NULLIF"), (till(40), "come back")], ids=["NA", "till"])
def test_a_database_only_warns(tmp_path, rows, message):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
        db.execute("CREATE TABLE lines (ticket TEXT, sku TEXT, at TEXT)")
        db.executemany("INSERT INTO lines VALUES (?, ?, ?)", [tuple(map(str, row)) for row in rows])
    with pytest.warns(UserWarning, match=message):
        baskets = fpcore.read_sql(f"sqlite:///{tmp_path / 'shop.db'}", "lines", **ROLES)
    assert len(baskets) == len({key for key, _, _ in rows})
