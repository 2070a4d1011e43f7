"""`where=` on files and frames."""

import io
import struct
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo, reset_tzpath

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fpcore
from fpcore.columnar.text import plain_text

TEXT = """order,sku,qty,Unit Price,day,note
1,a,10,0.5,2026-01-31 09:00,it's :x
2,b,9, 2.50 ,2026-02-01,
C3,c,-1,3,2025-12-31T23:59:59,NULL
9007199254740993,d,,NaN,2026-02-02,007
"""


def items_of(baskets):
    return "".join(sorted(row.items[0] for row in baskets.itemsets(min_count=1, max_size=1)))


def kept(where, text=TEXT, **params):
    return items_of(fpcore.read_file(io.StringIO(text), basket="order", item="sku", where=where, params=params))


def read_cells(cells, where=None, params=None, **options):
    """Read a file whose column x has these cells, in the rows of the items a, b, c and so on."""
    text = "order,sku,x\n" + "".join(f'{sku},{sku},"{cell}"\n' for sku, cell in zip("abcdef", cells, strict=False))
    return fpcore.read_file(io.StringIO(text), basket="order", item="sku", where=where, params=params, **options)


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
        ("qty > '.5' AND qty < '+10'", {}, "b"),
        ("qty >= '9.' AND qty < '1e1'", {}, "b"),
        ("qty * 2 > '18.4'", {}, "a"),
        ("-qty > 0", {}, "c"),
        ("qty // 2 = 4", {}, "b"),
        ("greatest(qty, 9.5) = 9.5", {}, "bcd"),
        ("CASE WHEN sku = 'a' THEN 0 ELSE qty END > 0", {}, "b"),
        (":since IS NULL OR day >= :since", {"since": None}, "abcd"),
        ("CAST(qty AS TEXT) > '5'", {}, "b"),
        ('CAST(qty AS DOUBLE) > "Unit Price"', {}, "ab"),
        ("CAST(day AS DATE) = '2026-01-31'", {}, "a"),
        ("CAST(CAST(day AS TIMESTAMP) AS TIME) > '08:00'", {}, "ac"),
        ("day IN :days", {"days": [date(2026, 2, 1)]}, "b"),
        ("day < :until", {"until": np.datetime64("2026-02-01")}, "ac"),
        ("strftime(day, '%Y') = '2025'", {}, "c"),
        ('"order" > 1 AND "order" NOT LIKE \'C%\'', {}, "bd"),
        ("\"order\" < 2 OR sku = 'c'", {}, "ac"),
        ("CASE WHEN sku = 'c' THEN false ELSE \"order\" > 1 END", {}, "bd"),
    ],
)
def test_conditions(where, params, expected):
    assert kept(where, **params) == expected


@pytest.mark.parametrize(
    ("cells", "time_format", "where"),
    [
        (["02/01/2026", "01/02/2026"], "%d/%m/%Y", "x > '2026-01-15'"),
        (["20-12-2025", "05-01-2026"], "%d-%m-%Y", "x >= '01-01-2026'"),
        (["20-12-2025", "05-01-2026"], "%d-%m-%Y", "x = '2026-01-05'"),
        (["20-12-2025", "05-01-2026"], "%d-%m-%Y", "strptime(x, '%d-%m-%Y') >= DATE '2026-01-01'"),
        (["1/2/2026 9:05 AM", "1/2/2026 1:05 PM"], "%m/%d/%Y %H:%M %p", "hour(x) > 12"),
        ([1767225599, 1767225600], "%s", "x >= '2026-01-01'"),
        ([1767225599, 1767225600], "%s", "x >= 1767225600"),
        ([20251231, 20260101], "%Y%m%d", "x >= DATE '2026-01-01'"),
    ],
)
def test_the_time_column_is_read_by_its_format(cells, time_format, where):
    options = {"time": "x", "time_format": time_format, "where": where}
    assert items_of(read_cells(cells, **options)) == "b"
    assert (
        items_of(
            fpcore.from_frame(pa.table({"n": [1, 2], "sku": ["a", "b"], "x": cells}), basket="n", item="sku", **options)
        )
        == "b"
    )


@pytest.mark.parametrize(
    ("cells", "where", "params", "expected"),
    [
        ([2**53, 2**53 + 1], "x = 9007199254740993", {}, "b"),
        ([1, 12345678901234567, 12345678901234568], "x NOT IN (1, 12345678901234567)", {}, "c"),
        ([1, 12345678901234567, 12345678901234568], "x NOT IN :keys", {"keys": [1, 12345678901234567]}, "c"),
        ([12345678901234567, 12345678901234568], "x > '12345678901234567'", {}, "b"),
        ([10**30, 10**30 + 1, "0.5"], f"x > {10**30}", {}, "b"),
        (["0.10", "0.11"], "3 * x <= 0.30", {}, "a"),
        (["0.10", "0.11"], "3 * x <= :most", {"most": 0.3}, "a"),
        (["0.10", "0.11"], "x * x * x IN (0.001, 0.00133)", {}, "a"),
        (["0.100000000000000", "0.11"], "x + 0.2 = 0.3", {}, "a"),
        (["0.1", "0.1000000000000000000001"], "x > 0.1", {}, "b"),
        (["0.3", "0.30000000000000004", "5.551115123125783e-17"], "x > 0.3 OR x < 1e-16", {}, "bc"),
        (["0.10", "0.30000000000000004", "1e300", "1234567"], "x * x <= 0.01", {}, "a"),
        ([12345678901234567, 12345678901234568, "1e-300"], "x <> 12345678901234567", {}, "bc"),
        (["+5", "5.", ".5e1", "005", "5.1"], "x = 5", {}, "abcd"),
    ],
)
def test_numbers_are_compared_exactly(cells, where, params, expected):
    assert items_of(read_cells(cells, where, params)) == expected


NEW_YORK = ZoneInfo("America/New_York")
MOMENTS = [datetime(2026, 1, 31, 23, 30, tzinfo=NEW_YORK) + timedelta(hours=hours) for hours in (-6, 0, 1)]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(MOMENTS, pa.timestamp("ms", "America/New_York")),
        pa.array(MOMENTS, pa.timestamp("ns", "+05:30")),
        [moment.isoformat() for moment in MOMENTS],
        [moment.strftime("%Y-%m-%d %H:%M:%S %z") for moment in MOMENTS],
        [MOMENTS[0].isoformat(), MOMENTS[1].isoformat(), MOMENTS[2].astimezone(UTC).isoformat()],
    ],
    ids=["named zone", "fixed zone", "one offset", "spaced offset", "another offset in the last batch"],
)
@pytest.mark.parametrize("since", ["2026-02-01", date(2026, 2, 1), "2026-02-01T05:00:00Z", MOMENTS[1]], ids=str)
def test_zones_count_as_in_filter(monkeypatch, column, since):
    monkeypatch.setattr("fpcore.encoding.layouts.where.JOINED_ROWS", 1)
    rows = pa.table({"n": [1, 2, 3], "sku": list("abc"), "x": column})
    expected = items_of(fpcore.from_frame(rows, basket="n", item="sku", time="x").filter(since=since))
    found = fpcore.from_frame(rows.to_reader(1), basket="n", item="sku", where="x >= :since", params={"since": since})
    assert items_of(found) == expected


def test_parts_of_a_time_are_local_and_two_columns_meet_as_instants():
    # Clocks in New York went forward at 07:00 UTC.
    moments = [datetime(2026, 3, 8, 6, 59, tzinfo=UTC), datetime(2026, 3, 8, 7, tzinfo=UTC)]
    x = pa.array(moments, pa.timestamp("s", "America/New_York"))
    rows = pa.table({"n": [1, 2], "sku": ["a", "b"], "x": x, "y": ["2026-03-08 08:00+01"] * 2})
    for where in "hour(x) = 3", "x >= y", "y - x < INTERVAL 1 SECOND", f"epoch(x) = {moments[1].timestamp()}":
        assert items_of(fpcore.from_frame(rows, basket="n", item="sku", where=where)) == "b"


@pytest.mark.parametrize(
    ("cells", "where", "message"),
    [
        (["20-12-2025"], "x >= '01-01-2026'", "neither a number"),
        (["10,00"], "x >= '2,00'", "neither a number"),
        (["€10.00"], "x >= '$2.00'", "one currency"),
        (["tea"], "x BETWEEN 'a' AND 'm'", "AS TEXT"),
        (["10"], "trim(x) > '5'", "CAST one"),
        (["5.4"], "trim(x) = 5", "CAST one"),
        (["10"], "x > ANY (SELECT '5')", "CAST one"),
        (["10"], "(x, 1) > ('5', 1)", "CAST one"),
        (["n/a"], "coalesce(x, 0) = 0", "line 2 .*'n/a'"),
        (["n/a"], "(x > 0) IS NOT TRUE", "line 2 .*'n/a'"),
        (["9" * 60], "x > 0", "38 digits"),
        (["01/02/03"], "CAST(x AS DATE) < DATE '2026-01-01'", "line 2 .*ISO 8601"),
        (["2026-01-01"], "x > DATE '2025-01-01' AND x BETWEEN '2025-01-01' AND 'soon'", "bound 'soon'|neither"),
        (["2026-01-01 10:00Z"], "x > '2026-01-01 09:00'", "has a zone"),
        (["2026-01-01 10:00"], "x > '2026-01-01 09:00Z'", "has a zone"),
        (["2026-01-01 10:00"], "x > TIMESTAMP '2026-01-01 09:00:00-05:00'", "Leave the type out"),
    ],
)
def test_what_could_keep_the_wrong_rows_is_refused(cells, where, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        read_cells(cells, where)


@pytest.mark.parametrize("type", [pa.float32(), pa.float64()])
def test_floats_count_as_they_print(type):
    rows = pa.table({"n": [1, 2, 3], "sku": list("abc"), "x": pa.array([0.1, 0.11, float("inf")], type)})
    for where in "3 * x > 3 * :least", "x > :least":
        assert items_of(fpcore.from_frame(rows, basket="n", item="sku", where=where, params={"least": 0.1})) == "bc"


@pytest.mark.parametrize("cast", ["CAST(x AS TIMESTAMP)", "TRY_CAST(x AS TIMESTAMP)", "trim(x)::TIMESTAMP"])
def test_a_cast_gives_the_local_time(cast):
    assert items_of(read_cells([moment.isoformat() for moment in MOMENTS], f"{cast} >= '2026-02-01'")) == "c"


def test_a_zone_that_only_python_knows(tmp_path):
    """On Windows, that is every zone."""
    header = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4)  # One offset, with a name of four bytes.
    (tmp_path / "Shop").write_bytes(header + struct.pack(">lbb", -5 * 3600, 0, 0) + b"EST\0")
    reset_tzpath([str(tmp_path)])
    try:
        rows = pa.table({"n": [1, 2, 3], "sku": list("abc"), "x": pa.array(MOMENTS, pa.timestamp("us", "Shop"))})
        baskets = fpcore.from_frame(rows, basket="n", item="sku", time="x", where="hour(x) <> 17")
        assert items_of(baskets.filter(until="2026-02-01")) == "b"
        assert plain_text(rows["x"].chunk(0))[1].as_py() == "2026-02-01 04:30:00Z"
    finally:
        reset_tzpath()


def test_a_bound_that_two_formats_read_differently():
    with pytest.raises(fpcore.ArgumentError, match="one time in ISO 8601 and another"):
        read_cells(["2026-31-01"], "x > '2026-01-02'", time="x", time_format="%Y-%d-%m")


@pytest.mark.parametrize(
    ("where", "text", "message"),
    [
        ('"order" > 1', TEXT, "line 4 .*'C3'"),
        ("qty > 0", "order,sku,qty\n\n" + "1,a,1\n" * 5000 + '1,a,"1,5"\n', "line 5003 .*'1,5'"),
        ("day >= '2026-01-01'", "order,sku,day\n1,a,01/02/03\n", "line 2 .*not an ISO 8601"),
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


@pytest.mark.parametrize(
    ("cell", "where"),
    [
        (lambda n: n / 7 + 1e-3, "x >= 100"),
        (lambda n: f"${n}.50", "x > 700"),
        (lambda n: datetime(2026, 1, 1) + timedelta(seconds=n), "x >= '2026-01-01 00:11:40'"),
    ],
)
def test_cells_that_never_repeat_are_read_like_any_others(cell, where):
    text = "order,sku,x\n0,a,\n" + "".join(f"{n},a,{cell(n)}\n" for n in range(1, 3000))
    assert len(fpcore.read_file(io.StringIO(text), basket="order", item="sku", where=where)) == 2300
    with pytest.raises(fpcore.InputError, match=r"line 3002 .* 'soon'"):
        kept(where, text + "3000,a,soon\n")
