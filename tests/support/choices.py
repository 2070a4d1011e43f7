"""Seeded choices of arguments for the property tests."""


def some(rng, baskets, most):
    items = sorted({item for basket in baskets for item in basket}) or [7]
    return rng.sample(items, rng.randint(1, min(most, len(items)))) + [5000] * (rng.random() < 0.05)


def maybe(rng, **choices):
    """About half of these arguments, each with one of its values."""
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.45}
