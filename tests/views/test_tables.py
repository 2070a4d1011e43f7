"""Results as tables for terminals and notebooks."""

from tests.support.shops import lines


def test_dropped_rows_are_counted_with_their_reason():
    rows = [(1, "a", "north"), (1, "b", "north"), (2, "a", None), (2, "b", None)]
    result = lines(rows, "basket item region", basket="basket", item="item", by="region").pairs(min_count=1)
    (reason,) = result.run.rows_dropped
    for shown in (repr(result), result._repr_html_()):
        assert f"2 rows dropped: {reason}" in shown


def test_huge_labels_are_cut():
    rows = [(1, "a", "x" * 40_000), (1, "b", "\x1b[2J" * 10_000)]
    result = lines(rows, "basket item name", basket="basket", item="item", label="name").pairs(min_count=1)
    for shown in (repr(result), result._repr_html_()):
        assert len(shown) < 3000
        assert "x…" in shown
        assert "\x1b" not in shown
