"""Any frame goes into a table with the guarantees of a result."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
import sqlalchemy as sa

import fpcore
from fpcore.db.frame_table import frame_table

MOMENT = datetime(2024, 2, 29, 23, 59, 58, 123456)


def write(columns, db, key="k", **options):
    return fpcore.write_sql(pa.table(columns), db.url, "own", key=key, **options)


def stored(db):
    return [value for (value,) in db.run("SELECT v FROM own ORDER BY k")]


def same(found, value):
    """Whether the database gave back the value, or the text in which it keeps such values."""
    if isinstance(found, str) and not isinstance(value, str):
        return json.loads(found) == value if isinstance(value, list) else found == str(value)
    if isinstance(found, timedelta):
        found = (datetime.min + found).time()
    if isinstance(value, datetime) and value.tzinfo and not found.tzinfo:
        return found.replace(tzinfo=UTC) == value
    return (bytes(found) if isinstance(found, memoryview) else found) == value


COLUMNS = [
    (pa.bool_(), [True, False]),
    (pa.int8(), [-128, 127]),
    (pa.uint8(), [0, 255]),
    (pa.uint32(), [0, 2**32 - 1]),
    (pa.int64(), [-(2**63), 2**63 - 1]),
    (pa.uint64(), [0, 2**63 - 1]),
    (pa.float32(), [0.5, -2.0]),
    (pa.float64(), [0.1 + 0.2, 5e-324]),
    (pa.decimal128(22, 2), [Decimal("12345678901234567890.10"), Decimal("-0.01")]),
    (pa.string(), ["", "é'\"\\\n%s\U0001f600"]),
    (pa.large_string(), ["007", "a "]),
    (pa.string_view(), ["a", "more than twelve bytes long"]),
    (pa.dictionary(pa.int8(), pa.string()), ["x", "y"]),
    (pa.binary(), [b"", b"\0\xff'"]),
    (pa.date32(), [date(1969, 12, 31), date(2024, 2, 29)]),
    (pa.date64(), [date(1969, 12, 31), date(2024, 2, 29)]),
    (pa.time64("ns"), [time(0, 0, 1), MOMENT.time()]),
    (pa.timestamp("ns"), [datetime(1960, 1, 1), MOMENT]),
    (pa.timestamp("us", "+05:30"), [datetime(1960, 1, 1, tzinfo=UTC), MOMENT.replace(tzinfo=UTC)]),
    (pa.null(), [None, None]),
    (pa.list_(pa.int32()), [[], [1, None, 3]]),
    (pa.large_list(pa.large_string()), [["a", '"'], [None]]),
    (pa.list_view(pa.float64()), [[0.5], [1.0, 2.0]]),
    (pa.list_(pa.bool_(), 2), [[True, False], [None, True]]),
]


def test_ordinary_types_with_nulls(db):
    arrays = [pa.array([second, first, None, second], type)[1:] for type, (first, second) in COLUMNS]
    arrays.append(pa.array([UUID(int=1).bytes, None, UUID(int=2).bytes], pa.uuid()))
    expected = [[first, None, second] for _, (first, second) in COLUMNS] + [[UUID(int=1), None, UUID(int=2)]]
    columns = {f"v{i}": pa.chunked_array([array[:1], array[1:]]) for i, array in enumerate(arrays)}
    selected = [  # Older DuckDB versions need pytz to return a time with its zone.
        f"{name} AT TIME ZONE 'UTC'" if db.kind == "duckdb" and getattr(column.type, "tz", None) else name
        for name, column in columns.items()
    ]
    for created in (True, False):
        assert write({"k": [1, 2, 3], **columns}, db).created == created
        rows = db.run(f"SELECT {', '.join(selected)} FROM own ORDER BY k")
        for array, found, values in zip(arrays, zip(*rows, strict=True), expected, strict=True):
            assert all(same(*each) for each in zip(found, values, strict=True)), (array.type, found)


def test_nan_is_missing(db):
    write({"k": [1, 2], "v": [float("nan"), 1.5]}, db)
    assert stored(db) == [None, 1.5]


def test_the_key_partition_and_log(db):
    columns = {"b": ["x", "x"], "k": [2, 1], "v": [True, False]}
    for day in (1, 2, 2):
        report = write(columns, db, ["k", "b"], partition={"day": day}, log="runs")
    assert str(report).startswith("Wrote 2 rows to own (in place of 2 rows) in ")
    assert "baskets" not in str(report)
    assert stored(db) == [False, False, True, True]
    assert db.run("SELECT DISTINCT kind, source, rows_written FROM runs") == [("frame", "a frame", 2)]
    with pytest.raises(sa.exc.IntegrityError):
        db.run("INSERT INTO own (day, b, k) VALUES (1, 'x', 1)")


def test_an_empty_frame_replaces_nothing(db):
    full = pa.table({"k": [1], "v": [Decimal("1.5")]})
    write(full[:0], db)
    write(full, db)
    with pytest.raises(fpcore.TargetError, match="the frame is empty"):
        write(pa.Table.from_batches([], full.schema), db)
    write(full[:0], db, allow_empty=True)
    assert stored(db) == []


def test_decimals_go_into_a_numeric_column_if_it_keeps_them(db):
    db.run("CREATE TABLE own (k int, v decimal(10, 2))")
    write({"k": [1], "v": [Decimal("19.90")]}, db)
    with pytest.raises(fpcore.TargetError, match="would not keep"):
        write({"k": [1], "v": [Decimal("0.12345678901234567890")]}, db)
    assert list(map(float, stored(db))) == [19.9]


@pytest.mark.parametrize("value", ["012\v", "\v012", Decimal("1234567890123456800.0")])
def test_values_that_a_numeric_sqlite_column_would_change(lite, value):
    lite.run("CREATE TABLE own (k int, v numeric)")
    with pytest.raises(fpcore.TargetError, match="would not keep"):
        write({"k": [1], "v": [value]}, lite)


@pytest.mark.parametrize(
    ("columns", "key", "message"),
    [
        ({"sku": [1]}, "Sku", "no column 'Sku' for key=. Did you mean 'sku'"),
        ({"k": [1]}, [], "key must name"),
        ({"k": [1]}, None, "key must name"),
        ({"k": [1, None]}, "k", "missing in 1 of the rows"),
        ({"k": [1.0, float("nan")]}, "k", "missing in 1 of the rows"),
        ({"k": [[1]]}, "k", "holds lists"),
        ({"k": ["a", "b", "b"]}, "k", "has the key {'k': 'b'}"),
        ({"k": [1, 1, 2, 1], "j": [1, 2, 2, 2]}, ["k", "j"], "has the key {'k': 1, 'j': 2}"),
        ({"k": [1], "v": [{"a": 1}]}, "k", "'v' holds struct"),
        ({"k": [1], "v": [[[1]]]}, "k", "'v' holds lists of list"),
        ({"k": [1], "v": pa.array([1], pa.timestamp("ns"))}, "k", "finer than a microsecond"),
        ({"k": [1], "": [1]}, "k", "a name of its own"),
    ],
)
def test_frames_that_cannot_be_written(columns, key, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        frame_table(pa.table(columns), key)
