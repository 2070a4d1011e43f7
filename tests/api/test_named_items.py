"""Items that come from another library's columns find the mined ones."""

from decimal import Decimal
from uuid import UUID

import polars as pl
import pyarrow as pa
import pytest

import fpcore

ONE, TWO = UUID(int=1), UUID(int=2)
WIDEST_INTEGER = getattr(pl, "Int128", pl.Int64)


@pytest.mark.parametrize(
    ("items", "named"),
    [
        (["1.10", "1.1"], [Decimal("1.10")]),
        (["1.10", "2"], pa.array([Decimal("1.10")])),
        ([ONE, TWO], pl.Series([ONE.bytes])),
        ([1, 2], pl.Series([1], dtype=WIDEST_INTEGER)),
        ([1, 2], pl.DataFrame({"sku": pl.Series([1], dtype=WIDEST_INTEGER)})),
    ],
)
def test_they_are_converted(items, named):
    assert [row.right_item for row in fpcore.from_lists([items]).pairs(min_count=1, right_only=named)] == items[:1]
