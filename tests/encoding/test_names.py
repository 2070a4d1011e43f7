"""Items and baskets that a user names."""

import warnings
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import fpcore
from tests.support.shops import lines


@pytest.fixture
def shop():
    rows = [("C1", "POST", "POSTAGE"), ("C1", "1", "Green tea"), ("A2", "2", None), ("A2", "1", None)]
    return lines(rows, "order sku name", basket="order", item="sku", label="name")


def test_columns_and_frames_of_one_column_are_lists(shop):
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    column = {"sku": [1, 2]}
    frames = [pa.table(column), pd.DataFrame(column), pl.DataFrame(column), pl.LazyFrame(column)]
    series = [pd.Series(["1", "2"], dtype=dtype) for dtype in (None, object, "category")]
    for items in [*frames, *series, pl.Series(["1", "2"]), pa.chunked_array([[1], [2]]), np.array([1, 2])]:
        assert shop.filter(exclude_items=items).summary().items == 1
        assert len(shop.pairs(min_count=1, right_only=items)) == 3
    for other in pd.DataFrame({"sku": [1], "stock": [0]}), {"1": 0}:
        with pytest.raises(fpcore.ArgumentError, match="exclude_items= takes a list"):
            shop.filter(exclude_items=other)
        with pytest.raises(fpcore.ArgumentError, match="right_only= takes a list"):
            shop.pairs(min_count=1, right_only=other)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda shop: shop.filter(exclude_items=["POSTAGE", "1"]), "'POSTAGE'. Did you mean 'POST', whose label"),
        (lambda shop: shop.filter(exclude_items=["post"]), "Did you mean 'POST'"),
        (lambda shop: shop.filter(exclude_items=["gren tea"]), "Did you mean '1'"),
        (lambda shop: shop.filter(exclude_baskets=["C*"]), "among the baskets.*not as patterns"),
        (lambda shop: shop.pairs(min_count=1, right_only=["1,2"]), "right_only=.*comma"),
        (lambda shop: shop.itemsets(min_count=1, containing=["1", "9"]), "containing=.*'9'"),
    ],
)
def test_a_name_that_matches_nothing_gets_one_warning(shop, call, message):
    with pytest.warns(UserWarning, match=message) as caught:
        call(shop)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_stock_list_may_name_unsold_items(shop):
    with warnings.catch_warnings(action="error"):
        assert len(shop.pairs(min_count=1, right_only=["2", "never sold"])) == 1


def test_either_spelling_names_an_item(tmp_path):
    path = tmp_path / "lines.csv"
    path.write_text("order,sku\n1,caf\u00e9\n2,cafe\u0301\n2,tea\n", encoding="utf-8")
    baskets = fpcore.read_file(path, basket="order", item="sku")
    for spelling in "caf\u00e9", "cafe\u0301":
        assert baskets.filter(exclude_items=[spelling]).summary().items == 1


def test_naive_and_aware_times_are_not_merged():
    with pytest.raises(fpcore.InputError, match="cannot be ordered together"):
        fpcore.from_lists([[datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)]])
