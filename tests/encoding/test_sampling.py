"""Baskets chosen by a hash."""

import random
from collections import Counter
from datetime import datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from fpcore.encoding.lists import read_lists
from fpcore.encoding.subsets import split_baskets
from fpcore.model.sampling import basket_hashes
from tests.encoding.support import contents, encode


def keyed(keys):
    return encode({"basket": keys, "item": ["a"] * len(keys)}, batch_rows=1000)


@pytest.mark.parametrize(
    "key, text",
    [
        ([70], "70"),
        ([70.0], "70"),
        ([Decimal("70.00")], "70"),
        ([datetime(2026, 1, 2, 3, 4, 50)], "2026-01-02 03:04:50"),
        (pa.array([UUID(int=77).bytes], pa.uuid()), str(UUID(int=77))),
    ],
)
def test_a_key_hashes_as_its_text(key, text):
    assert (
        basket_hashes(keyed(key), "x") == basket_hashes(keyed([text]), "x") != basket_hashes(keyed([text + "0"]), "x")
    )


def test_a_share_is_even_stable_and_independent_of_other_salts():
    past, held_out = split_baskets(keyed(range(4000)), share=0.25)
    assert 900 < len(held_out) < 1100 and len(past) + len(held_out) == 4000
    _, fewer = split_baskets(keyed(range(1999, -1, -1)), share=0.25)
    assert contents(fewer).keys() == {key for key in contents(held_out) if key < 2000}
    assert 0.2 < (basket_hashes(held_out, "other") < 2**62).mean() < 0.3


def test_baskets_with_no_key_split_alike_in_any_order():
    rng = random.Random(1)
    lists = [rng.sample("abcd", rng.randrange(3)) for _ in range(2000)]
    held = []
    for _ in range(2):
        rng.shuffle(lists)
        held.append(Counter(map(frozenset, contents(split_baskets(read_lists(lists), share=0.5)[1]).values())))
    assert held[0] == held[1]
    assert all(0.3 < held[0][basket] / n < 0.7 for basket, n in Counter(map(frozenset, lists)).items())
