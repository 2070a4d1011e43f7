"""Each measure against its textbook form, and at its edges."""

import math

import pytest
from scipy import stats

import fpcore
from fpcore.model.measures import DEFINITIONS

INF = math.inf


def measured(both, only_left, only_right, neither):
    baskets = fpcore.from_lists([["l", "r"]] * both + [["l"]] * only_left + [["r"]] * only_right + [[]] * neither)
    (pair,) = baskets.pairs(min_count=1, right_only=["r"], measures=DEFINITIONS)
    (rule,) = baskets.rules(min_count=1, min_confidence=0, right_only=["r"], measures=DEFINITIONS)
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
