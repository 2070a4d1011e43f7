"""Each test takes the advice out of a message, and follows it."""

import re
from functools import partial

import pyarrow as pa
import pytest

from fpcore import ArgumentError, from_frame
from fpcore.model.measures import ALL_MEASURES, OF_CHANCE, OF_VALUES

LINES = pa.table({"order": [1, 1, 1, 2, 2, 3, 3, 4], "sku": list("abcabacd"), "v": range(1, 9)})
CSV = "order,sku,v\n" + "".join("{order},{sku},{v}\n".format(**row) for row in LINES.to_pylist())
SOURCE = "lines.csv --basket order --item sku"
BASKETS = from_frame(LINES, basket="order", item="sku", value="v", category="sku", customer="order")
METHODS = {
    "pairs": partial(BASKETS.pairs, min_count=1, directed=True),
    "rules": partial(BASKETS.rules, min_count=1, min_confidence=0),
    "itemsets": partial(BASKETS.itemsets, min_count=1),
    "partners": BASKETS.partners,
    "attach_rates": partial(BASKETS.attach_rates, min_count=1),
    "avoided_pairs": BASKETS.avoided_pairs,
}


def followed(mine, use, measure):
    """Use a result by the measure. If that is refused, add the measure or take another, as the message says."""
    try:
        return use(mine(), measure)
    except ArgumentError as error:
        advice = str(error).partition(". ")[2]
    names = re.findall(r"'(\w+)'", advice)
    assert ("value=" in advice) == ("measures=" in advice and measure in OF_VALUES)
    assert ("customer=" in advice) == ("measures=" in advice and measure == "customers")
    return use(mine(measures=names) if "measures=" in advice else mine(), names[0])


@pytest.mark.parametrize("method", METHODS)
def test_ranking_by_a_measure_that_the_result_lacks(method):
    for measure in ALL_MEASURES:
        assert followed(METHODS[method], lambda result, name: result.top(1, name), measure).kind == method


@pytest.mark.parametrize("method", ["pairs", "rules"])
def test_recommending_by_a_measure_that_the_result_lacks(method):
    for measure in ALL_MEASURES:
        assert len(followed(METHODS[method], lambda result, name: result.recommend(["a"], 1, name), measure)) == 1


def test_confidence_with_pairs_in_value_order():
    with pytest.raises(ArgumentError, match="replace orient= with directed=True"):
        BASKETS.pairs(min_count=1, min_confidence=1, orient="value")
    assert len(BASKETS.pairs(min_count=1, min_confidence=1, directed=True)) == 2


@pytest.fixture
def command(fpcore, tmp_path):
    (tmp_path / "lines.csv").write_text(CSV)
    return fpcore


@pytest.mark.parametrize("measure", OF_CHANCE)
@pytest.mark.parametrize("option", ["--measures", "--rank-by"])
def test_rules_with_a_measure_of_chance(command, option, measure):
    job = f"rules {SOURCE} --top 2 {option}"
    (other,) = re.findall(r"Use '(\w+)' in its place", command(f"{job} {measure}", 2).stderr)
    assert other in command(f"{job} {other}").stdout


@pytest.mark.parametrize("measure", ["adjusted_lift", "q_value", "jaccard", "right_value"])
def test_sorting_by_a_column_that_was_not_asked_for(command, measure):
    job = f"pairs {SOURCE} --min-count 1 --max-q 1 --sort {measure}"
    refusal = command(job, 2).stderr
    (advice,) = re.findall(r"with (--measures \S+) to add it", refusal)
    assert measure in command(f"{job} {advice} {'--value v' if '--value' in refusal else ''}").stdout


def test_a_tuned_ranking_beside_a_pinned_one(command):
    found = command(f"evaluate {SOURCE} --share 0.5 --tune-for cart --rank-by auto --rank-by lift")
    (pin,) = re.findall(r"with no --tune-for, pass (--rank-by \S+)", found.stderr)
    assert "lift" in found.stdout
    assert "left_item" in command(f"partners {SOURCE} {pin}").stdout
