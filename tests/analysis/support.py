"""Random shops, and plain Python versions of the analyst's measures."""

import random
from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np
import pyarrow as pa
from scipy import stats

from fpcore.baskets import Baskets
from tests.encoding.support import encode

CATEGORY_OF = {"a": "x", "b": "x", "c": "y", "d": "y", "e": "z", "f": "x"}


def random_lines(seed, items="abcdefgh", shops="NS"):
    """Order lines of (shop, basket, item, value), with repeated lines, negative values and NULLs."""
    rng = random.Random(seed)
    weights = [rng.random() ** 2 + 0.05 for _ in items]
    return [
        (shop, basket, item, rng.choice([None, -3, 1, 20, 2**40]))
        for basket in range(rng.choice([8, 60, 150]))
        for shop in [rng.choice(shops)]
        for item in rng.choices(items, weights, k=rng.randint(1, 6))
    ]


def read(lines, by=None):
    columns = dict(zip(["shop", "basket", "item", "value"], zip(*lines, strict=True), strict=True))
    return Baskets(encode(columns, by=by, value="value", batch_rows=100))


def segments_of(lines, by=None):
    """Each segment's baskets, as each item's value. A segment's key is a tuple, which is empty without `by`."""
    segments = defaultdict(lambda: defaultdict(Counter))
    for shop, basket, item, value in lines:
        segments[(shop,) if by else ()][basket][item] += value or 0
    return {key: list(baskets.values()) for key, baskets in sorted(segments.items())}


def by_key(result, n_key_columns):
    """A result's rows as dictionaries, by their first columns."""
    rows = result.to_arrow().to_pylist()
    keyed = {
        tuple(tuple(v) if isinstance(v, list) else v for v in list(row.values())[:n_key_columns]): row for row in rows
    }
    assert len(keyed) == len(rows)
    return keyed


def count(baskets, items):
    return sum(all(item in basket for item in items) for basket in baskets)


def expected_counts(baskets):
    """The model's expectation for each pair, from a list of every basket that there could be."""
    items = sorted({item for basket in baskets for item in basket})
    possible = np.array(list(product([0, 1], repeat=len(items))))
    sizes = possible.sum(1)
    n_of_size = np.bincount(list(map(len, baskets)), minlength=len(items) + 1)
    counts, factors = np.array([count(baskets, [item]) for item in items]), np.ones(len(items))
    for _ in range(400):
        weights = np.prod(factors**possible, axis=1)
        copies = weights * (n_of_size / np.bincount(sizes, weights))[sizes]
        factors *= counts / (copies @ possible)
    together = (possible.T * copies) @ possible
    return {(items[a], items[b]): together[a, b] for a, b in combinations(range(len(items)), 2)}


def by_polynomials(held, pairs):
    """The model's expectation for these pairs, for more items than `expected_counts` can list the baskets of.

    The weight of all the baskets of one size is a coefficient of the product of (1 + factor * t) over the items.
    """
    n_items, counts = held.shape[1], held.sum(0)
    sizes, n_of_size = np.unique(held.sum(1), return_counts=True)

    def log_weights(log_factors, left_out):
        """For each row of marks, each size's weight without the marked items. The last entry serves the size -1."""
        weights = np.full((len(left_out), sizes[-1] + 2), -np.inf)
        weights[:, 0] = 0
        for added in np.where(left_out, -np.inf, log_factors).T:
            weights[:, 1:-1] = np.logaddexp(weights[:, 1:-1], weights[:, :-2] + added[:, None])
        return weights

    def expected(log_factors, sets):
        marks = np.eye(n_items, dtype=bool)[sets].any(1)
        weights = log_weights(log_factors, np.vstack([marks, np.zeros(n_items, bool)]))
        with_set = log_factors[sets].sum(1, keepdims=True) + weights[:-1, sizes - sets.shape[1]]
        return np.exp(with_set - weights[-1, sizes])

    distinct, firsts, class_of_item = np.unique(counts, return_index=True, return_inverse=True)
    log_factors = np.where(distinct > 0, np.log(distinct + 1.0), -1000)
    for _ in range(100):
        chances = expected(log_factors[class_of_item], firsts[:, None])
        shortfalls = distinct - chances @ n_of_size
        if abs(shortfalls).max() < 1e-6:
            return (expected(log_factors[class_of_item], np.array(pairs)) @ n_of_size).tolist()
        log_factors += np.clip(0.8 * shortfalls / ((chances * (1 - chances)) @ n_of_size + 1e-9), -1, 1)
    raise AssertionError("The plain fit did not converge.")


def corrected(p_values):
    return (
        dict(zip(p_values, stats.false_discovery_control(np.fromiter(p_values.values(), float)), strict=True))
        if p_values
        else {}
    )


def shuffled(baskets, items, rng, rounds=20):
    """New baskets with the same sizes and counts, by curveball trades. Each round pairs off all the baskets."""
    held = np.zeros((baskets.max() + 1, items.max() + 1), bool)
    held[baskets, items] = True
    for _ in range(rounds):
        one, other = rng.permutation(len(held))[: len(held) // 2 * 2].reshape(2, -1)
        trade, item = np.nonzero(held[one] != held[other])
        goes_to_one = held[one[trade], item][np.argsort(trade + rng.random(len(trade)))]
        held[one[trade], item], held[other[trade], item] = goes_to_one, ~goes_to_one
    return np.nonzero(held)


def from_arrays(baskets, items):
    return Baskets(encode(pa.table({"basket": baskets, "item": items}), batch_rows=10**6))
