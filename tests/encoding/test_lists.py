"""What from_lists takes and refuses."""

import tracemalloc

import numpy as np
import pytest

import fpcore

FLAGS = [[1, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize("rows", [FLAGS, np.array(FLAGS), np.array(FLAGS, bool), np.array(FLAGS, float), np.eye(2)])
def test_a_one_hot_table_is_refused(rows):
    with pytest.raises(fpcore.InputError, match="use from_frame"):
        fpcore.from_lists(rows)


def test_the_items_0_and_1_are_not_flags():
    assert len(fpcore.from_lists([[0, 1], [1, 0]])) == len(fpcore.from_lists([[0, 1, 1, 0], [1, 0]])) == 2


def test_records_are_refused():
    with pytest.raises(fpcore.InputError, match="Basket 0 is a mapping"):
        fpcore.from_lists([{"order": 1, "sku": "tea"}])


def test_a_huge_first_basket_sets_no_more_memory_aside():
    lists = [list(range(100_000)), *([[1, 2]] * 100_000)]
    tracemalloc.start()
    try:
        fpcore.from_lists(lists)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50 << 20
