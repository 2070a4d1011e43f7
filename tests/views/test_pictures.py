"""Pictures of results: what they draw, what they claim, and that every name can be read."""

from itertools import combinations
from typing import get_args
from uuid import UUID
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pytest
from matplotlib.colors import to_hex

import fpcore
from fpcore.mining.kinds import KINDS
from fpcore.model.schema import PictureStyle
from fpcore.views.pictures.canvas import BLUE, GREY, MOST_PIXELS, ORANGE
from fpcore.views.plot import PAINTERS
from tests.support import hostile
from tests.support.shops import lines
from tests.views.periods import AFTER, BEFORE, CATEGORIES

LONG_NAMED = fpcore.from_lists(
    [[f"$a_{int(40 ** ((n * k) % 97 / 97))}$ rather long name of a product" for k in range(1, 6)] for n in range(300)]
)
STYLES = [
    ("pairs", {}, "network"),
    ("pairs", {}, "heatmap"),
    ("pairs", {}, "bars"),
    ("itemsets", {"max_size": 3}, "bars"),
    ("rules", {"min_confidence": 0.5, "max_size": 3}, "bars"),
    ("rules", {"min_confidence": 0.5, "max_size": 3}, "scatter"),
    ("tree", {}, "tree"),
]


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def assert_legible(figure):
    figure.draw_without_rendering()
    axes = figure.axes[0]
    labels = [*figure.texts, *axes.texts, *(axes.get_legend().texts if axes.get_legend() else [])]
    labels += [label for label in axes.get_yticklabels() if axes.axison and "%" not in label.get_text()]
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert len(boxes) >= 5
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


@pytest.mark.parametrize(("method", "arguments", "style"), STYLES)
def test_no_label_overlaps_another_or_the_edge(method, arguments, style):
    figure = getattr(LONG_NAMED, method)(min_count=2, **arguments).plot(style=style)
    assert method in figure.get_suptitle()
    assert_legible(figure)
    nothing_passes = getattr(LONG_NAMED, method)(min_count=999, **arguments).plot(style=style).get_suptitle()
    assert nothing_passes == ("FP-tree" if method == "tree" else f"No {method} pass the thresholds")


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently does not support")
@pytest.mark.parametrize(("method", "arguments", "style"), STYLES)
def test_names_stay_text(tmp_path, method, arguments, style):
    names = ["$x^{$", "</svg><b>", "😀 שלום", "\x1b" + "x" * 40_000]
    getattr(hostile.shop(names), method)(min_count=1, **arguments).plot(tmp_path / "picture.svg", style=style)
    assert "$x^{$" in "".join(ElementTree.parse(tmp_path / "picture.svg").getroot().itertext())


def test_every_style_has_a_painter_and_a_type():
    assert {style for kind in KINDS.values() for style in kind.pictures} <= set(PAINTERS) == set(get_args(PictureStyle))


@pytest.mark.parametrize(("name", "start"), [("p.PNG", b"\x89PNG"), ("p.pdf", b"%PDF"), ("p.jpg", b"\xff\xd8")])
def test_the_ending_picks_the_format(tmp_path, name, start):
    fpcore.from_lists([["a", "b"]]).pairs(min_count=1).plot(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_directed_network_draws_as_many_pairs_as_it_says():
    figure = LONG_NAMED.pairs(min_count=2, directed=True).plot()
    ends = {frozenset(map(tuple, line.get_path().vertices[::2])) for line in figure.axes[0].patches}
    assert (figure.get_suptitle(), len(ends)) == ("The 30 commonest pairs", 30)


def test_a_ranked_result_is_drawn_and_titled_by_its_ranking():
    baskets = fpcore.from_lists([["common", "usual"]] * 9 + [["rare", "scarce"]])
    best = baskets.pairs(min_count=1).top(2, rank_by="lift")
    assert best.plot().get_suptitle() == "The 2 pairs with the highest lift"
    assert baskets.pairs(top=2).plot().get_suptitle() == "The 2 commonest pairs"
    assert sorted(texts(best.plot(n=1))) == ["rare", "scarce"]
    assert baskets.pairs(min_count=1).plot().get_suptitle() == "All 2 pairs"
    assert len(LONG_NAMED.pairs(min_count=2).top(40).plot().axes[0].patches) == 40


def test_a_heatmap_is_centred_on_chance_and_hides_no_pair():
    a, b, c, d = (UUID(int=number) for number in range(4))
    pairs = fpcore.from_lists([[a, b]] * 9 + [[c, d]] * 8 + [[a, c]]).pairs(min_count=1)
    (cells,) = pairs.plot(style="heatmap", n=2).axes[0].collections  # The third pair picks no item, and is still shown.
    assert sorted(cells.get_array().compressed()) == sorted([pair.lift for pair in pairs] * 2)
    assert cells.norm(1) == pytest.approx(0.5)


def test_rules_are_read_from_left_to_right():
    rules = fpcore.from_lists([["tea", "milk"], ["milk"]]).rules(min_count=1, min_confidence=1)
    figure = rules.plot()
    figure.draw_without_rendering()
    line = sorted(figure.axes[0].texts, key=lambda text: text.get_window_extent().x0)
    assert [text.get_text() for text in line[:3]] == ["tea", "→", "milk"]
    assert {"100%", "Confidence", "Lift"} <= set(texts(figure))


def test_a_scatter_names_dots_that_stand_apart():
    axes = LONG_NAMED.rules(min_count=2, min_confidence=0.2, max_size=3).plot(style="scatter").axes[0]
    places = [axes.transData.transform(text.get_position()) for text in axes.texts]
    assert len(places) == len(axes.get_legend().texts) >= 4
    assert min(np.linalg.norm(one - other) for one, other in combinations(places, 2)) > 30


def test_a_choice_of_segment():
    rows = [(1, "a", 2025), (1, "b", 2025), *((basket, item, 2026) for basket in (2, 3) for item in "cd")]
    pairs = lines(rows, "basket item year", basket="basket", item="item", by="year").pairs(min_count=1)
    assert set(texts(pairs.plot())) == {"c", "d"}
    for segment in (2025, "2025", [2025], {"year": 2025}):
        figure = pairs.plot(segment=segment)
        assert set(texts(figure)) == {"a", "b"}
        assert figure.get_suptitle().endswith("Only year=2025")
    for segment, message in [(2024, "Did you mean '202"), ([1, 2], "one value for each"), ({"day": 1}, "of year")]:
        with pytest.raises(fpcore.ArgumentError, match=message):
            pairs.plot(segment=segment)
    with pytest.raises(fpcore.ArgumentError, match="by="):
        LONG_NAMED.pairs(min_count=9).plot(segment="north")


def test_partner_lists_keep_their_order_and_mark_best_sellers():
    partners = fpcore.from_lists([["tea", "milk"]] * 3 + [["tea", "bun"], ["jam"]]).partners(3, rank_by="confidence")
    figure = partners.plot(n=1)
    assert texts(figure) == ["tea", "milk", "75.0%", "bun", "25.0%", "jam", "best seller"]
    assert figure.get_suptitle() == "The partners of the leading 1 of 4 items"
    assert len(partners.plot(style="network").axes[0].patches) == 2  # A filled row is no link.
    assert_legible(LONG_NAMED.partners().plot())


def test_an_evaluation_shows_each_rate_beside_that_of_the_best_sellers():
    past, held_out = LONG_NAMED.split(share=0.5)
    evaluation = past.partners().evaluate(held_out, n=3)
    figure = evaluation.plot()
    rates = [rate for row in evaluation for rate in (row.hit_rate, row.best_sellers)]
    assert [bar.get_width() for bar in figure.axes[0].patches] == rates
    assert [tuple(line.get_xdata()) for line in figure.axes[0].lines] == [(row.low, row.high) for row in evaluation]
    assert_legible(figure)
    assert figure.get_suptitle().startswith("How often the first 3 suggestions")


def test_a_huge_picture_has_a_bounded_number_of_pixels():
    figure = fpcore.from_lists([[2 * n, 2 * n + 1] for n in range(150)]).pairs(min_count=1).plot(style="heatmap", n=150)
    assert figure.bbox.width * figure.bbox.height == pytest.approx(MOST_PIXELS)


def test_a_comparison_colours_only_the_changes_that_are_sure():
    comparison = AFTER.compare(BEFORE, min_count=5).top(20)
    figure = comparison.plot()
    *_, dots = figure.axes[0].collections
    colours = {
        (row.left_item, row.right_item): to_hex(colour)
        for row, colour in zip(comparison, dots.get_facecolors(), strict=True)
    }
    assert [colours[pair] for pair in [("lemon", "tea"), ("milk", "tea"), ("bread", "jam")]] == [ORANGE, BLUE, GREY]
    assert {"Baskets\nbefore", "Baskets"} <= set(texts(figure))
    assert_legible(figure)


def test_avoided_pairs_are_set_against_chance():
    avoided = BEFORE.avoided_pairs().top(20)
    figure = avoided.plot()
    lengths = [row.expected_count for row in avoided] + [row.support_count for row in avoided]
    assert [bar.get_width() for bar in figure.axes[0].patches] == lengths
    assert_legible(figure)


def test_attach_rates_are_drawn_as_rates_and_counted_sets_are_all_drawn():
    rates = BEFORE.with_categories(CATEGORIES).attach_rates(min_count=1)
    assert texts(rates.plot(n=1)) == ["milk", "tea", "66.7%", "bakery", "33.3%"]
    assert_legible(rates.plot(style="bars"))
    assert {"tea", "lemon + tea"} <= set(texts(BEFORE.count([["tea"], ["tea", "lemon"]]).plot()))


def test_a_slice_of_the_worst_rows_is_titled_by_what_is_drawn():
    later_rows = LONG_NAMED.pairs(min_count=2).top(10, worst=True)[1:]
    assert later_rows.plot(style="bars", n=3).get_suptitle() == "The 3 commonest of 9 pairs"


def test_the_default_segment_has_the_best_row_by_the_chosen_ranking():
    carts = {"store": ["busy", "busy", "busy", "quiet", "quiet"], "skus": [["a", "b"]] * 4 + [["c"]]}
    pairs = fpcore.from_frame(pa.table(carts), item="skus", by="store").pairs(min_count=1)
    assert pairs.plot(style="bars").get_suptitle().endswith("store=busy")
    assert pairs.top(2, "lift").plot(style="bars").get_suptitle().endswith("store=quiet")


def test_a_tree_that_lacks_some_parents_is_refused():
    with pytest.raises(fpcore.ArgumentError, match="Draw the whole tree"):
        fpcore.from_lists([["a", "b"]]).tree(min_count=1)[::2].plot()


def test_what_is_bought_next_is_drawn_with_its_wait_and_its_reverse():
    from matplotlib.text import Text

    rows = [(who, day, item) for who in (1, 2) for day, item in [("2024-05-01", "pot"), ("2024-05-08", "tea")]]
    events = lines(rows, "who day sku", item="sku", customer="who", time="day")
    followers = events.followed_by(min_customers=1)
    for result, style, texts in [
        (followers, "bars", {"pot", "→", "tea", "In\nreverse", "Days\nafter", "7.00"}),
        (followers, "lists", {"pot", "tea"}),
        (followers, "network", {"pot", "tea"}),
        (events.sequences(min_customers=1), "bars", {"pot → tea"}),
    ]:
        assert texts <= {text.get_text() for text in result.plot(style=style).findobj(Text)}


@pytest.mark.parametrize("style", ["network", "heatmap"])
def test_an_infinite_adjusted_lift_can_be_drawn(style):
    rows = [{"key": n, "a": "xyz"[n % 3], "b": "pq"[n % 2]} for n in range(300)] + [{"key": 0, "a": "y", "b": "p"}]
    table = fpcore.from_frame(pa.Table.from_pylist(rows), layout="attributes", basket="key")
    pairs = table.pairs(min_count=1, measures=["adjusted_lift"])
    assert pairs.top(1, "adjusted_lift")[0].adjusted_lift == np.inf
    assert_legible(pairs.plot(style=style))


@pytest.mark.parametrize("style", ["network", "heatmap", "bars"])
def test_a_title_stays_text_and_fits_and_the_key_says_what_is_drawn(style):
    title = "$x^2$ WIDE WORDS FOR A MANAGER\x1b " * 5
    pairs = AFTER.pairs(min_count=5)
    figure = pairs.plot(style=style, title=title)
    assert figure.get_suptitle().split() == title.replace("\x1b", "\\x1b").split()
    assert figure.get_supxlabel().startswith(pairs.plot(style=style).get_suptitle())
    assert_legible(figure)


def test_only_the_adjusted_lift_is_set_against_chance():
    plain, adjusted = AFTER.pairs(min_count=5), AFTER.pairs(min_count=5, measures=["adjusted_lift"])
    assert "chance" not in plain.plot(style="heatmap").axes[1].get_ylabel()
    cells, scale = adjusted.plot(style="heatmap").axes
    assert scale.get_ylabel() == "Adjusted lift: times as often as chance"
    assert set(cells.collections[0].get_array().compressed()) == {pair.adjusted_lift for pair in adjusted}


def test_pairs_that_passed_a_test_are_shown_by_strength_unless_the_user_chose():
    tested = AFTER.pairs(min_count=5, max_q=1, measures=["adjusted_lift"])
    strongest, commonest = tested.top(1, "adjusted_lift")[0], tested.top(1)[0]
    assert strongest != commonest == tested[0]
    assert repr(tested).splitlines()[1].split()[:2] == [strongest.left_item, strongest.right_item]
    assert tested.plot(n=2).get_suptitle().endswith("with the highest adjusted lift")
    assert AFTER.pairs(min_count=5, max_q=1).plot(n=2).get_suptitle().endswith("with the highest lift")
    assert AFTER.pairs(top=2, max_q=1).plot().get_suptitle() == "The 2 commonest pairs"
    assert tested.top(2, distinct=True).plot().get_suptitle() == "The 2 commonest non-overlapping pairs"


def test_a_comparison_on_support_draws_the_supports():
    changes = AFTER.compare(BEFORE, on="support", min_count=5)
    *_, rings, dots = changes.plot().axes[0].collections
    assert rings.get_offsets()[:, 0].tolist() == [row.support_before for row in changes]
    assert dots.get_offsets()[:, 0].tolist() == [row.support for row in changes]
