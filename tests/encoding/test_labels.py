"""Finding each item's name."""

from tests.support.shops import lines


def test_each_item_takes_its_commonest_name():
    rows = [
        (1, "a", "z"),
        (2, "a", "z"),
        (3, "a", "y"),
        *[(4, "a", None)] * 5,
        (1, "b", "q"),
        (2, "b", "p"),
        (1, "c", None),
    ]
    baskets = lines(rows, "n item name", basket="n", item="item", label="name")
    assert [row.labels for row in baskets.itemsets(min_count=1, min_size=3)] == [["z", "p", None]]
    assert baskets.rules(min_count=1, min_confidence=0).columns[-2:] == ["left_labels", "right_labels"]
    assert "left_label" in repr(baskets.pairs(min_count=1))
