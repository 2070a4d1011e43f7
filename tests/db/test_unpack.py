"""The kernels that split packed chunks, against Python's own parsers."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fpcore.db.base._unpack import parse_hex, parse_json_integers, split, split_json

pytestmark = pytest.mark.kernel

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

#: Numbers of every length, since the kernels take eight digits at a time.
INTEGERS = st.integers(0, 63).flatmap(lambda bits: st.integers(-(2**bits), 2**bits - 1)) | st.sampled_from(
    [-(2**63), 2**63 - 1, 10**8, 10**8 - 1, 16**8, 16**8 - 1, 10**16]
)
TEXTS = st.text('an1-,"\\[]\0\né😀', max_size=12)
OTHERS = st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.lists(INTEGERS, max_size=2)


def as_json(values):
    return bytearray(json.dumps(values, separators=",:", ensure_ascii=False), "utf-8")


def with_nulls(values, present):
    found = zip(values.view(np.int64).tolist(), present, strict=True)
    return [value if is_there else None for value, is_there in found]


@seeded
@given(st.lists(st.none() | INTEGERS))
def test_integers_read_back(numbers):
    in_hex = ",".join("" if number is None else f"{number % 2**64:x}" for number in numbers)
    assert with_nulls(*parse_hex(in_hex.encode(), len(numbers))) == numbers
    assert with_nulls(*parse_json_integers(as_json(numbers))) == numbers


@seeded
@given(st.lists(st.none() | INTEGERS), TEXTS | OTHERS, st.lists(st.none() | INTEGERS))
def test_one_value_that_is_no_integer_is_noticed(before, other, after):
    assert parse_json_integers(as_json([*before, other, *after])) is None


@seeded
@given(st.lists(st.none() | INTEGERS | TEXTS))
def test_json_values_read_back(values):
    data = as_json(values)
    assert [json.loads(data[start : end - 1]) for start, end in pairwise(split_json(data))] == values


@seeded
@given(st.lists(INTEGERS | TEXTS), OTHERS, st.lists(INTEGERS | TEXTS))
def test_one_value_that_cannot_be_split_is_noticed(before, other, after):
    assert split_json(as_json([*before, other, *after])) is None


@seeded
@given(st.lists(st.sampled_from(b"\1\1\0\2\x81\xffabxxxx"), max_size=50).map(bytes), st.integers(0, 50))
def test_splitting_finds_exactly_the_separators(data, wrong_count):
    ends = [place + 1 for place, byte in enumerate(data) if byte == 1]
    assert split(data, 1, len(ends)).tolist() == [0, *ends]
    assert wrong_count == len(ends) or split(data, 1, wrong_count) is None


@seeded
@given(st.text('[],"\\nul-19. é', max_size=20), st.sampled_from(["{}", "[{}]"]))
def test_damaged_json_gives_nothing_outside_of_it(text, form):
    data = bytearray(form.format(text), "utf-8")
    if (offsets := split_json(data)) is not None:
        assert all(0 < start < end <= len(data) for start, end in pairwise(offsets))
    if (parsed := parse_json_integers(data)) is not None:
        assert all(len(array) <= data.count(b",") + 1 for array in parsed)
    assert len(parse_hex(bytes(data), 30)[0]) == 30
