"""Brute-force answers, straight from the definitions, and seeded inputs to compare them on."""

import random
from collections import Counter, namedtuple
from fractions import Fraction
from itertools import combinations

#: A pair or a rule, with its usual columns.
Row = namedtuple("Row", "left right both left_count right_count support confidence lift")


def shorthand(text):
    """`"ab*2, c"` is the baskets ab, ab and c."""
    parts = [part.strip().partition("*") for part in text.split(",")]
    return [list(items) for items, _, times in parts for _ in range(int(times or 1))]


def random_baskets(seed, most_items=9, most_baskets=40):
    """Small skewed baskets, with repeats, empty ones and items that go together."""
    rng = random.Random(seed)
    n_items = rng.randint(1, most_items)
    chances = [rng.choice([0.1, 0.3, 0.6, 0.9, 1.0]) for _ in range(n_items)]
    values = rng.sample(range(-5, 1000), n_items)
    baskets = []
    for _ in range(rng.randint(0, most_baskets)):
        basket = [value for value, chance in zip(values, chances, strict=True) if rng.random() < chance]
        if values[0] in basket and seed % 2:
            basket.append(values[-1])
        rng.shuffle(basket)
        baskets.append(basket if rng.random() > 0.05 else [])
    return baskets


def holders_of(baskets):
    """Each item's baskets, as the bits of an integer."""
    holders = {}
    for number, basket in enumerate(baskets):
        for item in basket:
            holders[item] = holders.get(item, 0) | 1 << number
    return holders


def frequent(baskets, min_count, max_size=None):
    """Every frequent itemset, as a sorted tuple, with its count."""
    holders = holders_of(baskets)
    items = sorted(item for item in holders if holders[item].bit_count() >= min_count)
    every_basket = (1 << len(baskets)) - 1
    found, level = {}, {(): every_basket}
    while level and len(next(iter(level))) != max_size:
        level = {
            (*itemset, item): both
            for itemset, held in level.items()
            for item in items
            if (not itemset or item > itemset[-1]) and (both := held & holders[item]).bit_count() >= min_count
        }
        found |= {itemset: held.bit_count() for itemset, held in level.items()}
    return found


def itemsets(baskets, min_count, kind="all", min_size=1, max_size=None, containing=()):
    """The itemsets of a kind, with their counts."""
    found = frequent(baskets, min_count)
    beaten = set()  # These have a superset that is frequent, or for closed sets as common.
    for itemset, count in found.items() if kind != "all" else ():
        for subset in combinations(itemset, len(itemset) - 1):
            if kind == "maximal" or found.get(subset) == count:
                beaten.add(subset)
    return {
        itemset: count
        for itemset, count in found.items()
        if itemset not in beaten
        and min_size <= len(itemset) <= (max_size or len(itemset))
        and set(containing) <= set(itemset)
    }


def row(left, right, both, left_count, right_count, total):
    lift = both * total / (left_count * right_count)
    return Row(left, right, both, left_count, right_count, both / total, both / left_count, lift)


def ranks(baskets):
    """Each item's place in order of falling count, with ties in value order."""
    counts = Counter(item for basket in baskets for item in set(basket))
    return {item: rank for rank, item in enumerate(sorted(counts, key=lambda item: (-counts[item], item)))}


def pairs(baskets, min_count, min_confidence=0, min_lift=0, directed=False, orient="rarer", right_only=None):
    """The rows in their order."""
    found, rank = frequent(baskets, min_count, 2), ranks(baskets)
    rows = []
    for pair in (itemset for itemset in found if len(itemset) == 2):
        one_way = pair if orient == "value" else sorted(pair, key=rank.get, reverse=True)
        for left, right in [pair, pair[::-1]] if directed or right_only is not None else [one_way]:
            made = row(left, right, found[pair], found[(left,)], found[(right,)], len(baskets))
            if (
                made.confidence >= min_confidence
                and made.lift >= min_lift
                and (right_only is None or right in right_only)
            ):
                rows.append(made)
    return sorted(rows, key=lambda made: (-made.both, rank[made.left], rank[made.right]))


def rules(
    baskets, min_count, min_confidence, min_lift=0, max_size=None, max_right_size=1,
    left_only=None, right_only=None, non_redundant=False,
):  # fmt: skip
    """The rows, sorted."""
    found = frequent(baskets, min_count, max_size)

    def confidence(left, right):
        return Fraction(found[tuple(sorted(left + right))], found[left])

    rows = []
    for itemset, count in found.items():
        for size in range(1, min(len(itemset) - 1, max_right_size or len(itemset)) + 1):
            for right in combinations(itemset, size):
                left = tuple(item for item in itemset if item not in right)
                made = row(list(left), list(right), count, found[left], found[right], len(baskets))
                smaller = (part for n in range(1, len(left)) for part in combinations(left, n))
                if (
                    made.confidence >= min_confidence
                    and made.lift >= min_lift
                    and (left_only is None or set(left) <= set(left_only))
                    and (right_only is None or set(right) <= set(right_only))
                    and not (
                        non_redundant and any(confidence(part, right) >= confidence(left, right) for part in smaller)
                    )
                ):
                    rows.append(made)
    return sorted(rows)


def rows_of(result):
    return [tuple(each) for each in result]


def counts_of(result):
    """An itemsets result as the oracle gives it. Fails on a repeated itemset."""
    counts = {tuple(each.items): each.support_count for each in result}
    assert len(counts) == len(result)
    return counts
