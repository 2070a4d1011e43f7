"""`where=` on files and frames."""

import io
from datetime import date, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fpcore

TEXT = """order,sku,qty,Unit Price,day,note
1,a,10,0.5,2026-01-31 09:00,it's :x
2,b,9, 2.50 ,2026-02-01,
C3,c,-1,3,2025-12-31T23:59:59,NULL
9007199254740993,d,,NaN,2026-02-02,007
"""


def kept(where, text=TEXT, **params):
    baskets = fpcore.read_file(io.StringIO(text), basket="order", item="sku", where=where, params=params)
    return "".join(sorted(row.items[0] for row in baskets.itemsets(min_count=1, max_size=1)))


@pytest.mark.parametrize(
    ("where", "params", "expected"),
    [
        ("qty > 9", {}, "a"),
        ("0 < QTY", {}, "ab"),
        ("qty BETWEEN -1 AND 9.5", {}, "bc"),
        ("qty IN (9, 10.0)", {}, "ab"),
        ("qty > :least", {"least": 9}, "a"),
        ("qty > :least", {"least": "9"}, "a"),
        ("coalesce(qty, 0) >= 0", {}, "abd"),
        ('qty * "Unit Price" > 5', {}, "b"),
        ('"unit price" > 1', {}, "bc"),
        ("qty > 0 AND qty LIKE '1%'", {}, "a"),
        ("\"order\" NOT LIKE 'C%' -- no cancellations", {}, "abd"),
        ("sku <> 'c' AND TRY_CAST(\"order\" AS BIGINT) = 9007199254740993", {}, "d"),
        ("day >= '2026-02-01'", {}, "bd"),
        ("day < :until", {"until": date(2026, 2, 1)}, "ac"),
        ("day > :since", {"since": datetime(2026, 1, 31, 8)}, "abd"),
        ("day < DATE '2026-02-02' - INTERVAL 1 DAY", {}, "ac"),
        ("day > current_date - 36500", {}, "abcd"),
        ("year(day) = 2025", {}, "c"),
        ("note IS NULL", {}, "bc"),
        ("note = 'it''s :x' OR note = :code", {"code": "007"}, "ad"),
        ("sku IN :wanted", {"wanted": ["a", "d"]}, "ad"),
        ("qty IN :wanted", {"wanted": [9, -1]}, "bc"),
        ("position(sku IN :letters) > 0", {"letters": "ad"}, "ad"),
        ("qty::integer = 9", {}, "b"),
        ("false", {}, ""),
    ],
)
def test_conditions(where, params, expected):
    assert kept(where, **params) == expected


def test_the_time_column_is_read_by_its_format():
    text = io.StringIO("order,sku,day\n1,a,02/01/2026\n2,b,01/02/2026\n")
    baskets = fpcore.read_file(
        text, basket="order", item="sku", time="day", time_format="%d/%m/%Y", where="day > '2026-01-15'"
    )
    assert [row.items for row in baskets.itemsets(min_count=1)] == [["b"]]


def test_long_keys_are_compared_exactly():
    assert kept('"order" = 9007199254740993', "order,sku\n9007199254740992,a\n9007199254740993,b\n") == "b"


@pytest.mark.parametrize(
    ("where", "text", "message"),
    [
        ('"order" > 1', TEXT, "line 4 .*'C3'"),
        ("qty > 0", "order,sku,qty\n\n" + "1,a,1\n" * 5000 + '1,a,"1,5"\n', "line 5003 .*'1,5'"),
        ("day >= '2026-01-01'", "order,sku,day\n1,a,01/02/03\n", "line 2 .*not an ISO date"),
    ],
    ids=["key", "decimal comma", "date"],
)
def test_a_cell_that_is_no_number_or_date(where, text, message):
    with pytest.raises(fpcore.InputError, match=message):
        kept(where, text)


@pytest.mark.parametrize(
    ("where", "params", "message"),
    [
        ("qty = 0) OR (qty = 9", {}, "one SQL condition"),
        ("true; SELECT 1", {}, "one SQL condition"),
        ("true UNION SELECT 0", {}, "one SQL condition"),
        ("true LIMIT 1", {}, "one SQL condition"),
        ("", {}, "one SQL condition"),
        ("qty > (SELECT avg(qty) FROM batch)", {}, "one row at a time"),
        ("qty > day", {}, "CAST one"),
        ("qyt > 0", {}, "Did you mean 'qty'"),
        ("nope(qty)", {}, "cannot be applied"),
        ("qty > :least", {}, "no value"),
        ("sku IN :wanted", {"wanted": "a,d"}, "needs a list"),
        ("qty > 0", {"least": 1}, "no :least"),
    ],
)
def test_refusals(where, params, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        kept(where, **params)


def test_the_condition_cannot_read_another_file(tmp_path):
    (other := tmp_path / "other.csv").write_text("sku\na\n")
    for source in (f"'{other}'", f"read_csv('{other}')"):
        with pytest.raises(fpcore.ArgumentError, match="cannot read a table or a file"):
            kept(f"sku IN (SELECT sku FROM {source})")
    assert kept("NOT current_setting('enable_external_access')") == "abcd"


LINES = pa.table({"n": [1, 1, 1, 2], "sku": list("abca"), "qty": [1.0, 2.0, float("nan"), -1.0], "shop": list("xxxy")})


@pytest.mark.parametrize(
    "make",
    [
        lambda: LINES.to_reader(1),
        LINES.to_pandas,
        lambda: LINES.to_pandas().astype({"shop": "category"}).set_index("qty"),
        lambda: pl.from_arrow(LINES).lazy(),
        lambda: duckdb.from_arrow(LINES),
    ],
)
def test_frames(make):
    baskets = fpcore.from_frame(make(), basket="n", item="sku", where="qty > 0 AND shop = :shop", params={"shop": "x"})
    assert (len(baskets), len(baskets.pairs(min_count=1))) == (1, 1)


def test_a_one_hot_frame():
    frame = pd.DataFrame({"tea": [1, 1, 0], "jam": [1, 0, 1], "bun": [0, 1, 1]}).astype(pd.SparseDtype(int, 0))
    baskets = fpcore.from_frame(frame, where="tea = 1")
    assert (len(baskets), len(baskets.pairs(min_count=1))) == (2, 2)


def test_python_lists_and_numpy_parameters():
    frame = pd.DataFrame({"cart": [[7, 8], [8, 9], [7]], "n": [1, 2, 3]})
    params = {"item": frame["cart"][0][0], "wanted": frame["n"].to_numpy()[:2]}
    baskets = fpcore.from_frame(frame, item="cart", where="list_contains(cart, :item) AND n IN :wanted", params=params)
    assert [row.items for row in baskets.itemsets(min_count=1, min_size=2)] == [[7, 8]]
