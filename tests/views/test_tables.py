"""Results as tables for terminals and notebooks."""

import re

import pytest
from rich.cells import cell_len

from fpcore.columnar.html_tables import html_table
from fpcore.columnar.printable import printable
from fpcore.model.measures import DEFINITIONS
from fpcore.result import mined_table
from fpcore.views.display import as_table
from fpcore.views.glossary import TERMS
from tests.support import hostile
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


LONG_RULES = hostile.shop([f"{word} NAME OF A PRODUCT, 漢字 AND ALL" for word in ("ONE", "TWO", "SIX")]).rules(
    min_count=1, min_confidence=0, measures=["jaccard", "phi"]
)


@pytest.mark.parametrize("width", [60, 80, 120, 400])
def test_names_come_first_and_whole_at_any_width(width):
    best = LONG_RULES.top(99, rank_by="phi")
    headings, *others = as_table(mined_table(best), 99, width).splitlines()
    assert max(map(cell_len, [headings, *others])) <= width
    assert headings.split()[:3] == ["left_labels", "right_labels", "support_count"]
    assert "phi" in headings
    body, _, caption = " ".join(others).partition("(")
    assert body.count("漢字") == sum(len(rule.left_items) + len(rule.right_items) for rule in best)
    assert [name for name in best.columns if name not in headings.split() and name not in caption] == []


def test_a_notebook_gets_the_same_order():
    assert re.findall(r"<th [^>]*>(\w+)", LONG_RULES._repr_html_())[:2] == ["left_labels", "right_labels"]


def test_a_report_shows_its_fields_in_a_notebook(lite):
    shown = LONG_RULES.to_sql(lite.url, "<b>rules")._repr_html_()
    assert re.search(rf">rows_written</td><td [^>]*>{len(LONG_RULES)}<", shown)
    assert "min_count: 1" in shown
    assert "&lt;b&gt;rules" in shown and "<b>" not in shown


def test_an_html_table_escapes_text_and_aligns_numbers():
    table = html_table("<i>", [["<b>", 1234]], ["<u>", "n"])
    assert not re.search("<[ibu]>", table)
    assert 'right">1,234<' in table
    assert 'left">&lt;b&gt;<' in table


def test_only_what_could_steer_a_terminal_is_escaped():
    assert printable("a\x1b[2J\n\u202eb\x9b") == r"a\x1b[2J\n\u202eb\x9b"
    spelled_with_joiners = "👩\u200d🔬 \u0645\u06cc\u200c\u0631\u0648\u0645\u00a0x"
    assert printable(spelled_with_joiners) == spelled_with_joiners


def test_every_measure_is_explained():
    assert set(DEFINITIONS) <= set(TERMS)
