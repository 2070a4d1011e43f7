"""Data frames in and out."""

from datetime import UTC, date, datetime
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import fpcore
from tests.support import oracle
from tests.support.oracle import rows_of, shorthand

LISTS = [*shorthand("abec, abc, ad, aab, ae"), []]
EXPECTED = oracle.pairs(LISTS, 1)
LINES = pa.table(
    list(zip(*[(n, item) for n, items in enumerate(LISTS) for item in items or [None]], (None, "a"), strict=True)),
    ["n", "sku"],
)
ONE_HOT = pd.DataFrame({item: [item in items for items in LISTS] for item in "edcbaz"}, index=[9, 9, 7, 3, 1, 0])


def pandas_with(**dtypes):
    return LINES.to_pandas().astype(dtypes)


ORDER_LINES = {
    "arrow": lambda: LINES,
    "sliced chunks": lambda: pa.concat_tables([LINES[:3], LINES[3:3], LINES[3:]]),
    "reader": lambda: LINES.to_reader(2),
    "object": lambda: pandas_with(n=object, sku=object),
    "nullable": lambda: pandas_with(n="Int64", sku="string"),
    "categorical": lambda: pandas_with(n=pd.CategoricalDtype(range(99)), sku=pd.CategoricalDtype(list("zedcba"))),
    "arrow types": lambda: LINES.to_pandas(types_mapper=pd.ArrowDtype),
    "index": lambda: LINES.to_pandas().set_index("n"),
    "mixed keys": lambda: pandas_with(n=object).replace({"n": {0: "1"}}),
    "polars": lambda: pl.from_arrow(LINES),
    "polars categorical": lambda: pl.from_arrow(LINES).cast({"sku": pl.Categorical}),
    "lazy": lambda: pl.from_arrow(LINES).lazy(),
    "duckdb": lambda: duckdb.from_arrow(LINES),
}


@pytest.mark.parametrize("frame", ORDER_LINES.values(), ids=ORDER_LINES)
def test_order_lines(frame):
    assert rows_of(fpcore.from_frame(frame(), basket="n", item="sku").pairs(min_count=1)) == EXPECTED


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_list_columns(make):
    frame = make({"cart": [*LISTS[:-1], None], "store": ["x"] * 6})
    assert rows_of(fpcore.from_frame(frame, item="cart").pairs(min_count=1)) == EXPECTED
    assert rows_of(fpcore.from_frame(frame, item="cart", by="store").pairs(min_count=1)) == [
        ("x", *row) for row in EXPECTED
    ]


@pytest.mark.parametrize(
    "frame",
    [
        ONE_HOT,
        ONE_HOT.astype(int),
        ONE_HOT.astype(float).replace(0, np.nan),
        ONE_HOT.astype("boolean"),
        ONE_HOT.astype(object),
        ONE_HOT.astype(pd.SparseDtype(bool, False)),
        ONE_HOT.astype(pd.SparseDtype(bool, True)),
        pl.from_pandas(ONE_HOT),
    ],
)
def test_one_hot(frame):
    assert rows_of(fpcore.from_frame(frame).pairs(min_count=1)) == EXPECTED


def test_one_hot_with_segments_and_numbered_columns():
    frame = pd.DataFrame({7: [1, 1, 0], 3: [1, 0, 0], "store": ["x", "x", "y"]})
    baskets = fpcore.from_frame(frame, by="store")
    assert len(baskets) == 3
    assert rows_of(baskets.pairs(min_count=1)) == [("x", 3, 7, 1, 1, 2, 0.5, 1.0, 1.0)]


@pytest.mark.parametrize(
    ("frame", "roles", "message"),
    [
        (LINES, {}, "not one-hot.*basket= and item="),
        (LINES, {"item": "sku"}, "basket= is needed"),
        (LINES, {"basket": "n", "item": "skus"}, "Did you mean 'sku'"),
        (pd.DataFrame({"n": [1, 1], "sku": [1, "a"]}), {"basket": "n", "item": "sku"}, "cannot be ordered"),
        (pa.table({"n": [1], "sku": [{"a": 1}]}), {"basket": "n", "item": "sku"}, "as in 'sku.a'"),
        (LISTS, {}, "from_lists"),
    ],
)
def test_refusals(frame, roles, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        fpcore.from_frame(frame, **roles)


def test_an_empty_frame_keeps_its_types():
    result = fpcore.from_frame(LINES[:0], basket="sku", item="n").pairs(min_count=1)
    assert result.to_arrow().schema.field("left_item").type == pa.int64()


def test_frames_out():
    result = fpcore.from_lists(LISTS).pairs(min_count=1)
    assert list(result.to_pandas().itertuples(index=False)) == result.to_polars().rows() == EXPECTED
    assert duckdb.sql("SELECT * FROM result").fetchall() == EXPECTED


def test_python_objects_are_neither_merged_nor_cut():
    def read(**columns):
        return fpcore.from_frame(pd.DataFrame(columns), basket="n" if "n" in columns else None, item="sku")

    assert len(read(n=[date(2020, 1, 1), datetime(2020, 1, 1, 5), datetime(2020, 1, 1, 6)], sku=["a"] * 3)) == 3
    ids = [UUID(int=1), UUID(int=2)]
    sets = read(sku=[frozenset(ids), ids, None]).itemsets(min_count=2, min_size=2)
    assert [row.items for row in sets] == list(sets.to_pandas()["items"]) == [ids]
    (pair,) = fpcore.from_lists([[pd.Timestamp(1), pd.Timestamp(2)]]).pairs(min_count=1)
    assert pair[:2] == (pd.Timestamp(2), pd.Timestamp(1))
    with pytest.raises(fpcore.InputError, match="Python objects"):
        fpcore.from_frame(pl.DataFrame({"n": [1, 1], "sku": ids}), basket="n", item="sku")


def test_periods_as_segments():
    frame = pd.DataFrame({"month": pd.PeriodIndex(["2020-01"], freq="M"), "cart": [["a"]]})
    assert [row.month for row in fpcore.from_frame(frame, item="cart", by="month").itemsets(top=1)] == ["2020-01"]


def segments(values):
    frame = pd.DataFrame({"by": values, "cart": [["a"]] * len(values)})
    return [row.by for row in fpcore.from_frame(frame, item="cart", by="by").itemsets(min_count=1)]


def test_categoricals_keep_their_values():
    assert segments(pd.Categorical(pd.PeriodIndex(["2026-01", None], freq="M"))) == ["2026-01"]
    assert segments(pd.cut([1, 7], [0, 5, 10])) == ["(0, 5]", "(5, 10]"]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_naive_and_aware_times_are_not_mixed(dtype):
    times = pd.Series([datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)], dtype=object).astype(dtype)
    with pytest.raises(fpcore.InputError, match="cannot be ordered"):
        segments(times)


@pytest.mark.parametrize("kind", ["run ends", "decimal32", "decimal64"])
def test_newer_arrow_types(kind):
    numbers = pa.array([1, 1, 2], pa.int8())
    if kind != "run ends" and not hasattr(pa, kind):
        pytest.skip(f"this PyArrow has no {kind}")
    column = pc.run_end_encode(pa.array([1, 1, 2])) if kind == "run ends" else numbers.cast(pa.decimal128(9, 2))
    column = column if kind == "run ends" else column.cast(getattr(pa, kind)(9, 2))
    frame = pa.table({"one": column, "other": [7, 8, 7]})
    assert [row[:3] for row in fpcore.from_frame(frame, basket="one", item="other").pairs(min_count=1)] == [(8, 7, 1)]
    assert [row[:3] for row in fpcore.from_frame(frame, basket="other", item="one").pairs(min_count=1)] == [(2, 1, 1)]


def test_only_the_needed_columns_of_a_polars_frame_are_computed():
    frame = pl.from_arrow(LINES).with_columns(huge=pl.col("n").cast(getattr(pl, "Int128", pl.Int64)))
    lazy = frame.lazy().with_columns(fails=pl.col("sku").cast(pl.Int64))
    for source, basket in [(frame, "n"), (frame, "huge"), (lazy, "n")]:
        assert rows_of(fpcore.from_frame(source, basket=basket, item="sku").pairs(min_count=1)) == EXPECTED


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_advice_for_other_tables_works(make):
    def items(columns, advice):
        with pytest.raises(fpcore.InputError, match=f"layout='{advice}'"):
            fpcore.from_frame(make(columns))
        return [row.items for row in fpcore.from_frame(make(columns), layout=advice).itemsets(min_count=2)]

    assert sorted(items({"sex": ["m", "m"], "age": [30, 30], "pet": [True, None]}, "attributes")) == [
        ["age=30"],
        ["age=30", "sex=m"],
        ["sex=m"],
    ]
    assert items({"order_id": [7, 9], "tea": [3, 1], "jam": [0, 2]}, "one_hot") == [["tea"]]


def test_item_columns_that_pandas_gave_different_types():
    frame = pd.DataFrame({"a": [1, 2], "b": [2, np.nan], "c": [np.nan, np.nan]})
    assert [row[:3] for row in fpcore.from_frame(frame, item=["a", "b", "c"]).pairs(min_count=1)] == [(1, 2, 1)]
