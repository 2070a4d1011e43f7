"""Numbering, ordering and picking values, each against plain Python."""

import random

import numpy as np
import pyarrow as pa
import pytest

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import as_flags, as_mask
from fpcore.columnar.codes import ColumnCodes, ObjectCodes
from fpcore.columnar.ordering import order_by
from tests.support.choices import seeds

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
    for seed in seeds(200):
        rng = random.Random(seed)
        n, keys = rng.choice([0, 1, 2, 64, 300]), []
        for _ in range(rng.randint(1, 4)):
            span = (1 << rng.randint(0, limits.bits)) - 1
            low = rng.choice([limits.min, limits.max - span, rng.randint(limits.min, limits.max - span)])
            pool = [low, low + span, *(low + rng.randint(0, span) for _ in range(4))]
            keys.append(rng.choices(pool, k=n))
        found = order_by(*(np.array(key, dtype) for key in keys))
        assert found.tolist() == sorted(range(n), key=lambda row: [key[row] for key in keys]), seed


def test_taking_runs():
    for seed in seeds(100):
        rng = random.Random(seed)
        runs = [rng.choices(range(256), k=rng.choice([0, 1, 7, 8, 9, 32, 33, 70])) for _ in range(rng.randint(1, 6))]
        picks = rng.choices(range(len(runs)), k=rng.randrange(12))
        given = np.cumsum([0, *map(len, runs)]), np.concatenate(runs).astype(np.int32)
        offsets, cells = take_runs(*given, np.array(picks, np.int32))
        assert [run.tolist() for run in np.split(cells, offsets)[1:-1]] == [runs[pick] for pick in picks]


def test_objects_are_numbered_by_pythons_equality():
    codes = ObjectCodes("column")
    assert codes.encode(["a", 1, None]).tolist() == [0, 1, 2]
    assert codes.encode(iter([1.0, "1", "a"])).tolist() == [1, 3, 0]
    assert codes.distinct() == ["a", 1, None, "1"]


@pytest.mark.parametrize("first", [0, 3, 8, 13, 21])
def test_flags_and_masks_agree_from_any_bit(first):
    marks = np.random.default_rng(first).random(21) < 0.5
    assert as_flags(marks).to_pylist() == marks.tolist()
    assert as_mask(as_flags(marks)[first:]).tolist() == marks[first:].tolist()
