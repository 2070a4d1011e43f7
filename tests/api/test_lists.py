"""`Result.as_lists`: its rows, its files and its tables."""

import json
import warnings
from collections import defaultdict
from datetime import date

import pyarrow as pa
import pytest

import fpcore
from fpcore import ArgumentError, CheckFailed, Checks, TargetError
from tests.conftest import database_fixture
from tests.support.databases import FLAVOURS
from tests.support.oracle import shorthand

every_database = database_fixture("db", FLAVOURS)

LINES = pa.Table.from_pylist(
    [
        {
            "id": number,
            "sku": item,
            "name": None if item == "d" else item.upper(),
            "store": number % 2,
            "day": date(2026, 1, 1 + number),
        }
        for number, basket in enumerate(shorthand("abec, abc, ad, ab, ae, bc, f"))
        for item in basket
    ]
)
PLAIN = fpcore.from_frame(LINES, basket="id", item="sku")
BY_STORE = fpcore.from_frame(LINES, basket="id", item="sku", label="name", by="store")
with warnings.catch_warnings(action="ignore"):  # The history is short, and a key of 0 looks like the guests'.
    BUYERS = fpcore.from_frame(LINES, basket="id", item="sku", label="name", customer="store", time="day")
    OFFERS = BUYERS.customer_offers(3, for_customers=[0, 1, 2])
#: Each result, with its key and the columns that become `items`, `scores` and `labels`.
RANKED = {
    "partners": (PLAIN.partners(3), ["left_item"], ["right_item", "score"]),
    "sorted": (PLAIN.partners(3).top(9, worst=True), ["left_item"], ["right_item", "score"]),
    "reversed": (PLAIN.partners(3)[::-1], ["left_item"], ["right_item", "score"]),
    "empty": (PLAIN.partners(3).head(0), ["left_item"], ["right_item", "score"]),
    "pairs": (PLAIN.pairs(min_count=1, per_item=2, rank_by="lift"), ["left_item"], ["right_item", "lift"]),
    "segments": (BY_STORE.partners(2), ["store", "left_item"], ["right_item", "score", "right_label"]),
    "offers": (OFFERS, ["customer"], ["item", "probability", "label"]),
    "followers": (
        BUYERS.followed_by(per_item=2, rank_by="confidence"),
        ["left_item"],
        ["right_item", "confidence", "right_label"],
    ),
    "carts": (BY_STORE.partners(2).recommend(BY_STORE), ["store", "id"], ["item", "score", "label"]),
}


@pytest.mark.parametrize("name", RANKED)
def test_lists_hold_the_rows_and_go_to_every_file(name, tmp_path, monkeypatch):
    monkeypatch.setattr("fpcore.model.lists._LISTS_AT_ONCE", 2)
    result, key, elements = RANKED[name]
    expected = defaultdict(lambda: [[] for _ in elements])
    for row in sorted(result.to_arrow().to_pylist(), key=lambda row: row["rank"]):
        for column, values in zip(elements, expected[tuple(row[each] for each in key)], strict=True):
            values.append(row[column])
    lists = result.as_lists()
    assert lists.columns == [*key, *["items", "scores", "labels"][: len(elements)]]
    assert sorted(map(tuple, lists)) == sorted((*owner, *values) for owner, values in expected.items())
    for ending in ("csv", "jsonl", "xlsx", "html", "parquet"):
        lists.to_file(tmp_path / f"lists.{ending}")
    assert list(map(json.loads, (tmp_path / "lists.jsonl").read_text().splitlines())) == lists.to_arrow().to_pylist()
    again = fpcore.read_result(tmp_path / "lists.parquet")
    assert (list(again), repr(again), again._repr_html_()) == (list(lists), repr(lists), lists._repr_html_())


def test_lists_are_checked_as_their_rows(db, tmp_path):
    before, after = BY_STORE.partners(3), BY_STORE.partners(2)
    after.as_lists().to_file(tmp_path / "lists.parquet")
    before.to_sql(db.url, "as_rows")
    before.as_lists().to_sql(db.url, "as_lists")
    checks = Checks(max_churn=0.9, max_filled=0.9)
    figures = after.to_sql(db.url, "as_rows", checks=checks).checks
    assert min(figures.values()) > 0
    with pytest.raises(CheckFailed, match="listed items"):
        after.as_lists().to_sql(db.url, "as_lists", checks=Checks(max_churn=0.1))
    assert fpcore.read_result(tmp_path / "lists.parquet").to_sql(db.url, "as_lists", checks=checks).checks == figures
    assert db.primary_key("as_lists") == ["store", "left_item"]
    stored = [(*row[:2], *map(db.as_list, row[2:])) for row in db.run("SELECT * FROM as_lists")]
    assert sorted(stored) == sorted(map(tuple, after.as_lists()))


def test_a_preview_rounds_the_scores():
    lists = fpcore.from_lists([["a", "b"], ["a", "c"]]).partners(rank_by="cosine").as_lists()
    assert "0.7071, 0.7071\n" in repr(lists)


def test_lists_of_customers(db):
    checks = Checks(max_churn=0.5)
    for result, table in ((OFFERS, "as_rows"), (OFFERS.as_lists(), "as_lists")):
        result.to_sql(db.url, table)
        assert result[: len(result) * 2 // 3].to_sql(db.url, table, checks=checks).checks == {"max_churn": 1 / 3}


def test_lists_that_are_all_filled_replace_nothing(lite):
    lists = PLAIN.partners(3).as_lists()
    assert "Wrote 6 lists to lists" in str(lists.to_sql(lite.url, "lists"))
    with pytest.raises(TargetError, match="only filled rows"):
        lists[-1:].to_sql(lite.url, "lists")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lists: PLAIN.pairs(min_count=1).as_lists(), "per_item="),
        (lambda lists: lists.as_lists(), "These lists have none"),
        (lambda lists: lists.top(1), "without as_lists"),
        (lambda lists: lists.recommend(["a"]), "lists"),
        (lambda lists: lists.plot(), "lists"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ArgumentError, match=message):
        call(PLAIN.partners(2).as_lists())
