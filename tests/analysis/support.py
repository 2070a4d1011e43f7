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


def approximate_counts(baskets):
    """The approximation for many items, fitted with a factor for every basket and every item."""
    items = sorted({item for basket in baskets for item in basket})
    held = np.array([[item in basket for item in items] for basket in baskets if basket], float)
    x, y = np.ones((len(held), 1)), np.ones((1, len(items)))
    for _ in range(1500):
        x = held.sum(1, keepdims=True) / (y / (1 + x * y)).sum(1, keepdims=True)
        y = held.sum(0, keepdims=True) / (x / (1 + x * y)).sum(0, keepdims=True)
    p = (x * y / (1 + x * y))[held.sum(1) > 1]
    v = p * (1 - p)
    return {
        (items[a], items[b]): np.maximum(p[:, a] * p[:, b] - v[:, a] * v[:, b] / v.sum(1), 0).sum()
        for a, b in combinations(range(len(items)), 2)
    }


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
