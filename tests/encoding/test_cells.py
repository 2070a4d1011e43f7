"""Cells that hold several items."""

import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fpcore
from fpcore.encoding.layouts.cells import decode_elements, holds_lists, split_lists


def items_in(*cells):
    lists = split_lists(pa.array(cells), "cart").to_pylist()
    items = iter(decode_elements(pa.array([each for row in lists for each in row or []], pa.string())).values)
    return [[item for _ in row or [] if (item := next(items).as_py()) is not None] for row in lists]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.text("ab ,'\"\\[]{}\n\0é😀null"), max_size=4), min_size=1, max_size=4),
    st.sampled_from([repr, json.dumps, lambda items: repr(tuple(items)), lambda items: json.dumps(items, indent=1)]),
)
def test_any_list_of_text_reads_back(lists, write):
    assert items_in(*map(write, lists)) == lists


def test_other_spellings():
    assert items_in("[1, 10]", "[]", None, "null", "[2,null]") == [[1, 10], [], [], [], [2]]
    assert items_in('{tea,"a, b",NULL}', "[green tea, 007]", "{'x'}") == [["tea", "a, b"], ["green tea", "007"], ["x"]]


@pytest.mark.parametrize("cells", [["[SALE]"], ["(2, 3)"], ["[a, b] mug"], ['["a"]', "tea"], ['{"a": 1}'], [1], [None]])
def test_what_is_no_column_of_lists(cells):
    assert not holds_lists(pa.array(cells))


def test_a_cell_that_is_no_list():
    with pytest.raises(fpcore.InputError, match="'tea' is not a list"):
        items_in('["a"]', "tea")
