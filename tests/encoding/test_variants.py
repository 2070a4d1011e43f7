"""`roll_up` makes each variant its parent."""

import pyarrow as pa
import pytest

import fpcore
from tests.support.oracle import rows_of

LINES = pa.table(
    {
        "order": [1, 1, 1, 2, 2, 3, 3, 4],
        "sku": [11, 12, 20, 13, 20, 13, 30, 13],
        "name": ["Tee S", "Tee M", "Cap", "Tee L", "Cap", "Tee L", "Mug", "Tee L"],
        "aisle": ["tops", "tops", "hats", "sale", "hats", "sale", "home", "sale"],
        "paid": [1, 2, 4, 8, 16, 32, 64, 128],
    }
)
TEES = {11: 10, 12: 10, 13: 10}


def read(**columns):
    return fpcore.from_frame(LINES, basket="order", item="sku", **columns)


def labels(baskets):
    return {row.left_item: row.left_label for row in baskets.partners()}


def test_a_parent_counts_once_in_a_basket_and_values_add_up():
    found = read(value="paid").roll_up(TEES).pairs(min_count=2, measures=["left_value", "right_value"])
    assert [(row.left_item, row.right_item, row.right_count, row.right_value) for row in found] == [(20, 10, 4, 11)]
    assert found.run.rows_dropped == {"repeated parent": 1}


def test_a_parent_takes_the_category_of_most_variants_whichever_comes_first():
    aisles = LINES.select(["sku", "aisle"])
    for baskets in (read(category="aisle").roll_up(TEES), read().roll_up(TEES).with_categories(aisles)):
        assert [row.support_count for row in baskets.by_category().count([["tops"], ["hats"]])] == [4, 2]
        assert {row.left_item for row in baskets.partners()} == {10, 20, 30}


def test_labels():
    assert labels(read(label="name").roll_up(TEES)) == {10: "Tee L", 20: "Cap", 30: "Mug"}
    frame = pa.table({"sku": [11, 12, 13, 20, 30], "parent": [10, 10, 10, 2, None], "label": ["Tee", *[None] * 4]})
    assert labels(read(label="name").roll_up(frame)) == {10: "Tee", 2: "Cap", 30: "Mug"}
    assert labels(read().roll_up(frame)) == {10: "Tee", 2: None, 30: None}


def test_a_parent_that_is_text_makes_all_items_text():
    lists = read().roll_up(dict.fromkeys(TEES, "tee")).partners(1)
    assert [(row.left_item, row.right_item) for row in lists] == [("tee", "20"), ("20", "tee"), ("30", "tee")]
    assert [row.item for row in lists.recommend([12], 1)] == ["20"]


def test_lists_of_items_may_name_variants():
    lists = read().roll_up(TEES).partners(right_only=[12, 30], pin=[(11, 30)], left_only=[13, 20])
    assert [(row.left_item, row.right_item) for row in lists] == [(10, 30), (20, 10), (20, 30)]


def test_roll_ups_follow_one_another():
    lists = read().roll_up(TEES).roll_up({10: 1, 20: 1, 30: 30}).partners()
    assert rows_of(lists) == rows_of(read().roll_up(dict.fromkeys([*TEES, 20], 1)).partners())
    assert [row.item for row in lists.recommend([11])] == [30]


def test_an_excluded_parent_stays_excluded():
    baskets = read().filter(exclude_items=[20]).roll_up({11: 20, 12: 20})
    assert {row.left_item for row in baskets.partners()} == {13, 30}


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        (pa.table({"sku": [11, 11], "parent": [10, 9]}), "The variant 11 has two parents, 10 and 9"),
        ({11: 12, 12: 10}, "The parent of 11, 12, is itself a variant of 10"),
        ({11: 12, 12: 11}, "is itself a variant"),
        ([11, 10], "not a list"),
        (LINES, "not a frame of 5 columns"),
    ],
)
def test_bad_parents(parents, message):
    with pytest.raises((fpcore.InputError, fpcore.ArgumentError), match=message):
        read().roll_up(parents)


def test_parents_for_other_items_get_a_warning():
    with pytest.warns(UserWarning, match="no match among the items for 77"):
        assert rows_of(read().roll_up({77: 7}).partners()) == rows_of(read().partners())
