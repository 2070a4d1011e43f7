"""Seeded choices of arguments for the property tests."""

import math
import os

#: A run that only repeats the tests on another build or platform can try a share of the seeds.
SHARE_OF_SEEDS = float(os.environ.get("FPCORE_TEST_SEEDS", "1"))
#: No generated basket has this item.
UNKNOWN_ITEM = 5000


def seeds(n):
    return range(math.ceil(n * SHARE_OF_SEEDS))


def some(rng, baskets, most):
    """Up to `most` of the baskets' items, and now and then one that they lack."""
    items = sorted({item for basket in baskets for item in basket}) or [7]
    chosen = rng.sample(items, rng.randint(1, min(most, len(items))))
    return [*chosen, UNKNOWN_ITEM] if rng.random() < 0.05 else chosen


def maybe(rng, **choices):
    """About half of these arguments, each with one of its values."""
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.45}
