"""The command on every kind of database."""

import json

import pytest

from tests.support.databases import not_on

pytestmark = not_on()
SALES = "--table sales --basket basket --item item"


@pytest.fixture
def shop(db):
    db.run(f"CREATE TABLE sales (basket integer, item {db.text}, version {db.text}, sold_on date)")
    db.insert(
        "sales",
        [
            (1, "a", "1.1", "2026-01-01"),
            (1, "b", "1.1", "2026-01-01"),
            (2, "a", "1.10", "2026-02-01"),
            (2, "c", "1.10", "2026-02-01"),
            (10, "b", "2", "2026-03-01"),
            (10, "c", "2", "2026-03-01"),
        ],
    )
    return db


def test_table_to_table_with_a_stock_list(fpcore, shop):
    job = (
        f"partners {SALES} --time sold_on --until 2026-03-01 --no-fill --into lists --partition day=2026-03-01 "
        "--right-only-query 'SELECT DISTINCT item FROM sales WHERE item <> :gone' --param gone=a --log runs --json"
    )
    for replaced in (0, 2):
        report = json.loads(fpcore(job, env={"FPCORE_URL": shop.url}).stdout)
        assert (report["baskets"], report["rows_written"], report["rows_replaced"]) == (2, 2, replaced)
    assert sorted(shop.run("SELECT left_item, right_item FROM lists")) == [("a", "b"), ("a", "c")]
    assert shop.run("SELECT count(*) FROM runs") == [(2,)]


@pytest.mark.parametrize(
    ("where", "value", "items"),
    [
        ("basket > :v", "v=3", "bc"),
        ("version = :v", "v:text=1.10", "ac"),
        ("basket + 0 > :v", "v:number=3", "bc"),
        ("sold_on < :v", "v=2026-02-01", "ab"),
        ("sold_on < :v", "v:date=2026-02-01", "ab"),
        ("version = :v", "v=1.10", None),
    ],
)
def test_parameters(fpcore, shop, where, value, items):
    job = f"itemsets {shop.url} {SALES} --min-count 1 --max-size 1 --format plain --where '{where}' --param {value}"
    if items is None and shop.kind == "sqlite":
        assert "Give the type" in fpcore(job, 2).stderr
    else:
        assert sorted(fpcore(job).stdout.split()) == [f"{item}:1" for item in items or "ac"]
