"""Each measure against its textbook form, and at its edges."""

import math
import random
from typing import get_args

import numpy as np
import pytest
from scipy import stats

import fpcore
from fpcore.model.measures import DEFINITIONS, Counts, MeasureName, comparable

pytestmark = pytest.mark.kernel

INF = math.inf


def measured(both, only_left, only_right, neither):
    baskets = fpcore.from_lists([["l", "r"]] * both + [["l"]] * only_left + [["r"]] * only_right + [[]] * neither)
    (pair,) = baskets.pairs(min_count=1, right_only=["r"], measures=list(DEFINITIONS))
    (rule,) = baskets.rules(min_count=1, min_confidence=0, right_only=["r"], measures=list(DEFINITIONS))
    assert pair[2:] == rule[2:]
    return pair._asdict()


@pytest.mark.parametrize("cells", [(30, 10, 20, 140), (2, 40, 30, 9), (1, 1, 1, 1)])
def test_textbook_values(cells):
    a, b, c, d = cells
    n, table = sum(cells), [[a, b], [c, d]]
    both, left, right = a / n, (a + b) / n, (a + c) / n
    expected = {
        "leverage": both - left * right,
        "conviction": (1 - right) / (1 - both / left),
        "jaccard": a / (a + b + c),
        "cosine": both / math.sqrt(left * right),
        "kulczynski": (both / left + both / right) / 2,
        "all_confidence": min(both / left, both / right),
        "zhang": (both / left - c / (c + d)) / max(both / left, c / (c + d)),
        "certainty": (both / left - right) / (1 - right),
        "imbalance": abs(b - c) / (a + b + c),
        "odds_ratio": a * d / (b * c),
        "phi": stats.pearsonr([1] * (a + b) + [0] * (c + d), [1] * a + [0] * b + [1] * c + [0] * d).statistic,
        "chi_squared": stats.chi2_contingency(table, correction=False).statistic,
        "log_likelihood": stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic,
        "p_value": stats.fisher_exact(table, alternative="greater").pvalue,
        "basket_total": n,
    }
    assert {name: measured(*cells)[name] for name in expected} == pytest.approx(expected)


EDGES = {  # always together; the right item in every basket; both in every basket; the left item in every basket
    "leverage": (0.25, 0, 0, 0),
    "conviction": (INF, INF, INF, 1),
    "jaccard": (1, 0.5, 1, 0.5),
    "cosine": (1, math.sqrt(0.5), 1, math.sqrt(0.5)),
    "kulczynski": (1, 0.75, 1, 0.75),
    "all_confidence": (1, 0.5, 1, 0.5),
    "zhang": (1, 0, 0, 0),
    "certainty": (1, 0, 0, 0),
    "imbalance": (0, 0.5, 0, 0.5),
    "odds_ratio": (INF, 1, 1, 1),
    "phi": (1, 0, 0, 0),
    "chi_squared": (4, 0, 0, 0),
    "log_likelihood": (8 * math.log(2), 0, 0, 0),
    "p_value": (1 / 6, 1, 1, 1),
    "basket_total": (4, 4, 4, 4),
}


@pytest.mark.parametrize("name", EDGES)
def test_edges(name):
    tables = [(2, 0, 0, 2), (2, 0, 2, 0), (4, 0, 0, 0), (2, 2, 0, 0)]
    assert tuple(measured(*cells)[name] for cells in tables) == pytest.approx(EDGES[name])


def of_counts(name, rows):
    return DEFINITIONS[name](Counts(*np.array(rows, np.int64).T))


def test_p_values_are_the_exact_fractions():
    rng = random.Random(0)
    rows = []
    for total in [1, 2, 5, 31, 33, 200, 2047, 2049, 6000] * 12:
        left, right = (int(total ** rng.random()) for _ in "lr")
        rows.append((rng.randint(max(left + right - total, 1), min(left, right)), left, right, total))

    def exact(both, left, right, total):
        ways = sum(math.comb(left, k) * math.comb(total - left, right - k) for k in range(both, min(left, right) + 1))
        return ways / math.comb(total, right)

    assert of_counts("p_value", rows) == pytest.approx([exact(*row) for row in rows], rel=1e-12, abs=1e-307)


@pytest.mark.parametrize("both", [1, 9_700, 10_000, 10_001, 10_300, 13_000])
def test_p_values_of_a_hundred_million_baskets(both):
    expected = stats.hypergeom.sf(both - 1, 10**8, 10**6, 10**6)
    assert of_counts("p_value", [(both, 10**6, 10**6, 10**8)]) == pytest.approx([expected], rel=1e-6, abs=0)


def test_equal_values_tie():
    assert len(set(of_counts("cosine", [(7, 1231, 49, 25_900), (10, 1231, 100, 25_900)]))) == 1
    huge = [(333_333_331 * n, 1_999_999_999, 333_333_337 * n, 1_999_999_999 + 2) for n in (1, 3, 5)]
    assert len(set(of_counts("lift", huge))) == 1


@pytest.mark.parametrize("value", [1 / 3, 1.0, 0.999_999_999_999_9, 2e-300 / 3, 7e15 / 3, -200 / 3, 1e-5, 0.0, INF])
def test_other_measures_are_compared_at_twelve_digits(value):
    below, same, above, apart = comparable("phi", value * np.array([1 - 1e-15, 1, 1 + 1e-15, 1 + 3e-11]))
    assert below == same == above == pytest.approx(float(f"{value:.12g}"), rel=1e-15, abs=0)
    assert (apart != same) == (value not in (0, INF))


def test_the_literal_type_lists_every_measure():
    assert set(get_args(MeasureName)) >= set(DEFINITIONS)
