"""Pictures of results."""

from itertools import combinations

import pytest

import fpcore

LONG_NAMED = fpcore.from_lists(
    [[f"$a_{int(40 ** ((n * k) % 97 / 97))}$ rather long name of a product" for k in range(1, 6)] for n in range(300)]
)


@pytest.mark.parametrize(
    ("method", "arguments", "style"),
    [
        ("pairs", {}, None),
        ("pairs", {}, "heatmap"),
        ("itemsets", {}, None),
        ("rules", {"min_confidence": 0.5}, None),
        ("tree", {}, None),
    ],
)
def test_pictures(tmp_path, method, arguments, style):
    figure = getattr(LONG_NAMED, method)(min_count=2, **arguments).plot(tmp_path / "picture.png", style=style)
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
    assert method in figure.get_suptitle()
    axes = figure.axes[0]
    labels = [*axes.texts, *(axes.get_yticklabels() if axes.axison and method != "rules" else [])]
    labels += [text for legend in figure.legends for text in legend.texts]
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) >= 5
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
    nothing_passes = getattr(LONG_NAMED, method)(min_count=999, **arguments).plot(style=style).get_suptitle()
    assert nothing_passes == ("FP-tree" if method == "tree" else f"No {method} pass the thresholds")
