"""The steps from raw values to grouped baskets, each against plain Python."""

import json
import random
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest

from fpcore.columnar._take import take_runs
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.ordering import order_by
from fpcore.db.base._unpack import parse_hex, parse_json_integers, split
from fpcore.encoding.coded_rows import CodedRows

pytestmark = pytest.mark.kernel

VALUES = {
    "narrow": lambda rng: rng.randrange(90_000),
    "wide": lambda rng: rng.randrange(-300, 300) << 32 | rng.randrange(300),
    "now and then wide": lambda rng: rng.randrange(50) + (rng.random() < 0.0002) * (1 << 32 | 1),
    "bytes": lambda rng: rng.choice([b"", b"\0" * 7, b"x" * 14, b"y" * 40]) + rng.randbytes(rng.randrange(3)),
}


@pytest.mark.parametrize("make", VALUES.values(), ids=VALUES)
def test_codes_go_by_first_sight(make):
    rng, codes, expected = random.Random(1), ColumnCodes("column"), {}
    for size in (1, 5, 40, 3000, 150_000):
        values = [make(rng) for _ in range(size)]
        assert codes.encode(pa.array(values)).tolist() == [expected.setdefault(each, len(expected)) for each in values]
    assert codes.distinct().to_pylist() == list(expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint64])
def test_order_by(dtype):
    limits = np.iinfo(dtype)
    for seed in range(200):
        rng = random.Random(seed)
        n, keys = rng.choice([0, 1, 2, 64, 300]), []
        for _ in range(rng.randint(1, 4)):
            span = (1 << rng.randint(0, limits.bits)) - 1
            low = rng.choice([limits.min, limits.max - span, rng.randint(limits.min, limits.max - span)])
            pool = [low, low + span, *(low + rng.randint(0, span) for _ in range(4))]
            keys.append(rng.choices(pool, k=n))
        found = order_by(*(np.array(key, dtype) for key in keys))
        assert found.tolist() == sorted(range(n), key=lambda row: [key[row] for key in keys]), seed


def test_unpacking_numbers_of_every_length():
    for seed in range(300):
        rng = random.Random(seed)
        numbers = [rng.choice([None, 1, 1, 1, -1]) for _ in range(rng.randint(1, 9))]
        numbers = [sign and sign * rng.getrandbits(rng.randint(0, 63)) for sign in numbers]
        numbers += rng.choice([[], [-(2**63)], [2**63 - 1], [10**8], [16**8]])
        in_hex = ",".join("" if number is None else f"{number % 2**64:x}" for number in numbers)
        in_json = bytearray(json.dumps(numbers, separators=",:"), "ascii")
        for values, present in (parse_hex(in_hex.encode(), len(numbers)), parse_json_integers(in_json)):
            found = zip(values.view(np.int64).tolist(), present, strict=True)
            assert [value if is_there else None for value, is_there in found] == numbers
    for other in ("[1.5]", "[1e9]", '["1"]', "[12345678.0,1]", '[1,"é"]'):
        assert parse_json_integers(bytearray(other, "utf-8")) is None


def test_splitting():
    for seed in range(300):
        rng = random.Random(seed)
        data = bytes(rng.choices(b"\1\1\0\2\x81\xffabc" + b"x" * rng.choice([0, 30]), k=rng.randrange(40)))
        ends = [place + 1 for place, byte in enumerate(data) if byte == 1]
        assert split(data, 1, len(ends)).tolist() == [0, *ends]
        assert all(split(data, 1, n) is None for n in {0, len(ends) // 2, len(ends) + 1} - {len(ends)})


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_taking_runs(dtype):
    for seed in range(100):
        rng = random.Random(seed)
        runs = [rng.choices(range(256), k=rng.choice([0, 1, 7, 8, 9, 32, 33, 70])) for _ in range(rng.randint(1, 6))]
        picks = rng.choices(range(len(runs)), k=rng.randrange(12))
        given = np.cumsum([0, *map(len, runs)]), np.concatenate(runs).astype(dtype)
        offsets, cells = take_runs(*given, np.array(picks, np.int32))
        assert [run.tolist() for run in np.split(cells, offsets)[1:-1]] == [runs[pick] for pick in picks]


@pytest.mark.parametrize("cpus", [1, 3])
def test_grouping(monkeypatch, cpus):
    monkeypatch.setattr("fpcore.runtime.parallel.usable_cpus", lambda: cpus)
    monkeypatch.setattr("fpcore.runtime.parallel.ROWS_PER_THREAD", 1)
    for seed in range(30):
        rng = np.random.default_rng(seed)
        n_baskets = rng.choice([1, 3, 500])
        new_baskets, new_items = (
            rng.integers(-1, n, n, np.int32) if rng.random() < 0.5 else None for n in (n_baskets, 9)
        )
        rows, expected = CodedRows(), defaultdict(list)
        for size in rng.choice([0, 1, 100, 5000], 4):
            baskets, items = rng.integers(-1, n_baskets, size, np.int32), rng.integers(-1, 9, size, np.int32)
            baskets = np.sort(baskets) if seed % 2 else baskets
            rows.add(baskets, items)
            for basket, item in zip(baskets, items, strict=True):
                basket = basket if new_baskets is None or basket < 0 else new_baskets[basket]
                expected[basket].append(item if new_items is None or item < 0 else new_items[item])
        grouped = rows.group(n_baskets, new_baskets, new_items)
        assert grouped.no_basket == len(expected.pop(-1, []))
        assert grouped.no_item == sum(items.count(-1) for items in expected.values())
        for basket in range(n_baskets):
            found = grouped.paths[grouped.starts[basket] : grouped.starts[basket + 1] - 1]
            assert sorted(found) == sorted(item for item in expected[basket] if item >= 0)
