"""`followed_by` and `sequences` go to every table and file. A sequence's steps are a list of lists."""

import csv
import json
from datetime import date
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
import sqlalchemy as sa

import fpcore
from tests.db.test_sql_files import query

STEPS = [[["a"]], [["a"], ["b"]], [["a"], ["b", 'c"\\é']], [["a"], ['c"\\é']], [["b"]], [["b", 'c"\\é']], [['c"\\é']]]
ROWS = [(who, f"2024-05-0{day}", item) for who in (1, 2) for day, item in [(1, "a"), (3, "b"), (3, 'c"\\é')]]
ROLES = {"item": "sku", "customer": "who", "time": "seen"}


def events(items=None, **roles):
    who, seen, skus = zip(*ROWS, strict=True)
    names = [None if sku == "b" else sku.upper() for sku in skus]
    table = pa.table({"who": who, "seen": seen, "sku": pa.array(items * 2 if items else skus), "name": names})
    return fpcore.from_frame(table, **ROLES, **roles)


def stored(db, column):
    cells = [cell for (cell,) in db.run(f"SELECT {column} FROM journeys ORDER BY id")]
    return [json.loads(cell) if isinstance(cell, str) else cell for cell in cells]


def test_steps_go_to_a_table_and_are_replaced(db):
    db.run("CREATE TABLE clicks (who integer, seen varchar(10), sku varchar(9))")
    db.insert("clicks", ROWS)
    found = fpcore.read_sql(db.url, "clicks", **ROLES).sequences(min_customers=2)
    assert found.to_sql(db.url, "journeys").created
    assert found.to_sql(db.url, "journeys", checks=fpcore.Checks(max_churn=0)).rows_replaced == len(STEPS)
    assert stored(db, "steps") == STEPS
    assert stored(db, "confidence") == [None, 1, 1, 1, None, None, None]
    with pytest.raises(fpcore.CheckFailed, match="2 of 7"):
        found[:5].to_sql(db.url, "journeys", checks=fpcore.Checks(max_churn=0.1))


@pytest.mark.parametrize(
    "items",
    [
        [1, 2, 2**40],
        [Decimal("1.5"), Decimal("2.25"), Decimal(3)],
        [date(2020, 1, day) for day in (1, 2, 3)],
        [b"\x00", b"a", b"\xff"],
    ],
)
def test_steps_of_other_types_with_labels(db, items):
    found = events(items, label="name").sequences(min_customers=2, min_size=3)
    found.to_sql(db.url, "journeys")
    assert found.to_sql(db.url, "journeys", checks=fpcore.Checks(max_churn=0)).rows_replaced == 1
    assert [list(map(len, steps)) for steps in stored(db, "steps")] == [[1, 2]]
    assert stored(db, "labels") == [[["A"], [None, 'C"\\É']]]


def test_a_column_that_cannot_hold_steps_is_refused(db):
    if not db.has_arrays:
        pytest.skip("its lists are text")
    figures = "size bigint, customers bigint, support float8, confidence float8"
    db.run(f"CREATE TABLE journeys (id bigint, steps text[], {figures})")
    with pytest.raises(fpcore.TargetError, match="column steps must"):
        events().sequences(min_customers=2).to_sql(db.url, "journeys")


def test_followers_go_to_a_table(db):
    events().followed_by(per_item=1).to_sql(db.url, "bought_next")
    assert db.run("SELECT left_item, right_item, customers, median_days FROM bought_next") == [("a", "b", 2, 2)]
    assert db.primary_key("bought_next") == ["left_item", "rank"]


@pytest.mark.parametrize("db", ["sqlite", "psycopg"], indirect=True)
@pytest.mark.parametrize(("method", "table"), [("followed_by", "bought_next"), ("sequences", "sequences")])
def test_the_ddl_is_what_to_sql_creates(db, method, table):
    result = getattr(events(), method)(min_customers=2)
    query(db, table)
    assert not result.to_sql(db.url, table).created
    assert result.to_sql(db.url, "made").created
    columns = sa.inspect(db.engine).get_columns
    one, other = ([(c["name"], repr(c["type"]), c["nullable"]) for c in columns(name)] for name in (table, "made"))
    assert (one, db.primary_key(table)) == (other, db.primary_key("made"))


def test_steps_go_to_files_and_come_back_from_parquet(tmp_path):
    found = events(label="name").sequences(min_customers=2)
    for ending in ("csv", "jsonl", "parquet"):
        found.to_file(tmp_path / f"found.{ending}")
    with (tmp_path / "found.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [json.loads(row["steps"]) for row in csv.DictReader(file)] == STEPS
    assert [json.loads(line)["steps"] for line in (tmp_path / "found.jsonl").read_bytes().splitlines()] == STEPS
    assert list(fpcore.read_result(tmp_path / "found.parquet")) == list(found)


def test_steps_of_uuids_go_to_pandas():
    pytest.importorskip("pandas")
    items = pa.array([UUID(int=number).bytes for number in (1, 2, 3)] * 2, pa.uuid())
    who, seen, _ = zip(*ROWS, strict=True)
    found = fpcore.from_frame(pa.table({"who": who, "seen": seen, "sku": items}), **ROLES).sequences(top=1)
    assert found.to_pandas()["steps"].tolist() == [[[UUID(int=1)]]]
