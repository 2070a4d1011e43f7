"""Values from elsewhere are converted only where that changes none of them."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from fpcore.columnar.conversion import convert
from fpcore.columnar.equality import Equality, find

DAY = datetime(2026, 1, 2)


@pytest.mark.parametrize(
    "values, type, expected",
    [
        (["7", "007", "+7", "7.0", "-3", "x", "", None, "9" * 20], pa.int64(), [7, None, None, None, -3] + [None] * 4),
        ([7, "8", 9.0, 9.5, True, 300, -1, 2**70, (1,)], pa.uint8(), [7, 8, 9] + [None] * 6),
        (["a", "\udcff", "b"], pa.string(), ["a", None, "b"]),
        ([2**64 - 1, 1], pa.uint64(), [2**64 - 1, 1]),
        (
            [7, 8.0, "007", date(2026, 1, 2), UUID(int=1)],
            pa.string(),
            ["7", "8", "007", "2026-01-02", str(UUID(int=1))],
        ),
        (["1.5", 2, 0.1, "0.125", "01", 10**9], pa.decimal128(5, 2), [Decimal("1.5"), 2, Decimal("0.1")] + [None] * 3),
        ([Decimal("7.00"), Decimal("7.50")], pa.int32(), [7, None]),
        ([2**53 + 1, 2, "0.5"], pa.float64(), [None, 2, 0.5]),
        ([DAY, DAY.replace(hour=1), "2026-01-02", 5], pa.date32(), [DAY.date(), None, DAY.date(), None]),
        ([DAY, DAY.replace(tzinfo=UTC)], pa.timestamp("s"), [DAY, None]),
        ([str(UUID(int=1)), "x", UUID(int=2)], pa.uuid(), [UUID(int=1), None, UUID(int=2)]),
        (pa.array(["7", "x", "7"]).dictionary_encode(), pa.int16(), [7, None, 7]),
        (pa.array([7, None]), pa.large_string(), ["7", None]),
    ],
)
def test_convert(values, type, expected):
    converted = convert(values, type)
    assert converted.type == type and converted.to_pylist() == expected


def test_an_exact_match_comes_before_the_sources_equality():
    values = pa.array(["MILK", "Straße", "cafe\u0301", "milk"])
    wanted = ["milk", "Milk", "strasse", "caf\u00e9", "tea"]
    assert find(wanted, values).tolist() == [3, -1, -1, 2, -1]
    assert find(wanted, values, Equality(("nfc", "utf8_lower"), {"strasse": "Straße"})).tolist() == [3, 0, 1, 2, -1]
