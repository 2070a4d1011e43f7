"""Brute-force partners, recommendations and hit rates, straight from their definitions."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import permutations

import pyarrow as pa

import fpcore
from tests.support import oracle


def twelve_digits(value):
    return float(f"{value:.12g}")


def _g_statistic(a, left, right, total):
    cells = [(a, left, right), (left - a, left, total - right), (right - a, total - left, right)]
    cells.append((total - left - right + a, total - left, total - right))
    return 2 * sum(o * math.log1p((o * total - row * column) / (row * column)) for o, row, column in cells if o)


def _fisher(a, left, right, total):
    ways = sum(math.comb(left, k) * math.comb(total - left, right - k) for k in range(a, min(left, right) + 1))
    return ways / math.comb(total, right)


def _odds(a, left, right, total):
    top, bottom = a * (total - left - right + a), (left - a) * (right - a)
    return Fraction(top, bottom) if bottom else math.inf if top else 1


#: Each measure's value, from the four counts.
MEASURES = {
    "support_count": lambda a, left, right, total: a,
    "confidence": lambda a, left, right, total: Fraction(a, left),
    "lift": lambda a, left, right, total: Fraction(a * total, left * right),
    "leverage": lambda a, left, right, total: Fraction(a * total - left * right, total**2),
    "jaccard": lambda a, left, right, total: Fraction(a, left + right - a),
    "cosine": lambda a, left, right, total: math.sqrt(Fraction(a * a, left * right)),
    "imbalance": lambda a, left, right, total: Fraction(abs(left - right), left + right - a),
    "odds_ratio": _odds,
    "log_likelihood": _g_statistic,
    "p_value": _fisher,
}


def goodness(measure, value):
    """Higher is better, and values that tie are equal."""
    value = twelve_digits(value) if measure in ("log_likelihood", "p_value") else value
    return -value if measure == "p_value" else value


def allows(left, right, categories, right_only=None, category_rule=None):
    is_same = categories.get(left) is not None and categories.get(left) == categories.get(right)
    return (right_only is None or right in right_only) and (
        category_rule is None or is_same == (category_rule == "same")
    )


#: The score of a pin that has an unsold item, where that is not 0.
UNSOLD_SCORES = {"p_value": 1, "odds_ratio": 1}


def capped(items, categories, most, pins=()):
    """The pins, and then each item whose category is not full yet."""
    kept = list(pins)
    for item in items:
        category = categories.get(item)
        if most is None or category is None or sum(categories.get(each) == category for each in kept) < most:
            kept.append(item)
    return kept


def some_edits(rng, items, n):
    """Some of the arguments `pin`, `block` and `max_per_category`. The commonest items get most of them."""
    items = sorted(items)
    pairs = list(permutations(items, 2))
    pairs = rng.choices(pairs, [1 / (1 + items.index(left)) for left, _ in pairs], k=rng.choice([4, 40]))
    block, pin = pairs[::2], []
    for pair in pairs:
        if pair not in block and sum(left == pair[0] for left, _ in pin) < n:
            pin.append(pair)
    edits = {"pin": pin, "block": block, "max_per_category": rng.choice([1, 1, 2, 3])}
    return {name: value for name, value in edits.items() if rng.random() < 0.8}


def partners(
    baskets, n, rank_by, categories=None, min_count=1, left_only=None, right_only=None, category_rule=None, fill=True,
    score=None, pin=(), block=(), max_per_category=None,
):  # fmt: skip
    """The rows in their order. `score(left, right)` stands in for the measure."""
    categories, rank = categories or {}, oracle.ranks(baskets)
    counts = Counter(item for basket in baskets for item in set(basket))
    together = Counter(pair for basket in baskets for pair in permutations(set(basket), 2))
    rows = []
    pin = [pair for pair in dict.fromkeys(pin) if right_only is None or pair[1] in right_only]
    for left in [*rank, *sorted((categories.keys() | {left for left, _ in pin}) - rank.keys())]:
        if left_only is not None and left not in left_only:
            continue
        rights = [
            right for right in rank if right != left and allows(left, right, categories, right_only, category_rule)
        ]
        pins = [right for first, right in pin if first == left]
        rights = [right for right in rights if (left, right) not in block and right not in pins]
        scores = {
            right: score(left, right)
            if score
            else MEASURES[rank_by](together[left, right], counts[left], counts[right], len(baskets))
            for right in rights + pins
            if together[left, right] >= min_count or (right in pins and counts[left] and counts[right])
        }
        best = sorted(
            scores.keys() - pins,
            key=lambda right: (-goodness(rank_by, scores[right]), -together[left, right], rank[right]),
        )
        best += [right for right in rights if fill and right not in scores]
        scores = dict.fromkeys(pins, UNSOLD_SCORES.get(rank_by, 0)) | scores
        for place, right in enumerate(capped(best, categories, max_per_category, pins)[:n], 1):
            rows.append((left, place, right, float(scores.get(right, 0)), together[left, right], right not in scores))
    return rows


def from_partners(rows, cart, n, rank, rank_by, categories=None, fill=True, block=(), max_per_category=None, **limits):
    """A cart's (item, score) pairs, from the rows of `partners`."""
    # An unsold item that is pinned comes after those that sold, in the order of the rows.
    places = {
        item: place for place, item in enumerate(dict.fromkeys([*rank, *(row[i] for i in (0, 2) for row in rows)]))
    }
    real = [row for row in rows if not row[5]]
    offers = [row for row in real if row[0] in cart and row[2] not in cart]
    if rank_by in ("p_value", "odds_ratio"):
        offers.sort(key=lambda row: (-goodness(rank_by, row[3]), -row[4], places[row[2]]))
        scores = {}
        for row in offers:
            scores.setdefault(row[2], row[3])
        best = list(scores)
    else:
        scores = {row[2]: sum(each[3] for each in offers if each[2] == row[2]) for row in offers}
        best = sorted(scores, key=lambda item: (-twelve_digits(scores[item]), places[item]))
    known = places.keys() | {left for left, _ in block}
    lefts = [item for item in cart if item in known] or [None]
    for item in rank if fill else ():
        if (
            item not in cart
            and item not in scores
            and any(allows(left, item, categories or {}, **limits) for left in lefts)
        ):
            best.append(item)
    best = [item for item in best if not any((held, item) in block for held in cart)]
    return [(item, scores.get(item, 0.0)) for item in capped(best, categories or {}, max_per_category)[:n]]


def hit_rates(held_out, n, recommend, sellers, partners_of=None):
    """For each task, the baskets' scores, those of the best sellers, and the items that were offered."""
    tasks = {}
    for task in ["item", "cart"] if partners_of else ["cart"]:
        scores, baseline, offered = [], [], set()
        for basket in (set(basket) for basket in held_out if len(set(basket)) > 1):
            trials = (
                [({a}, b) for a, b in permutations(basket, 2)]
                if task == "item"
                else [(basket - {b}, b) for b in basket]
            )
            lists = [(partners_of(*cart) if task == "item" else recommend(cart))[:n] for cart, _ in trials]
            offered.update(*lists)
            scores.append(sum(b in items for (_, b), items in zip(trials, lists, strict=True)) / len(trials))
            baseline.append(sum(b in [x for x in sellers if x not in cart][:n] for cart, b in trials) / len(trials))
        tasks[task] = scores, baseline, offered
    return tasks


def shop(seed, n_items=14, n_baskets=60):
    """Long-tailed baskets of the items below `n_items`, and categories for most of those and for two unsold items."""
    rng = random.Random(seed)
    n_items = rng.randint(2, n_items)
    baskets = [[0, 1]] + [
        [int((n_items + 1) ** rng.random()) - 1 for _ in range(rng.choice([0, 1, 2, 3, 4, 8]))]
        for _ in range(rng.randint(0, n_baskets))
    ]
    categories = {item: rng.choice("xxyz") for item in [*range(n_items), 90, 91] if item == 0 or rng.random() < 0.8}
    return baskets, categories


def in_stores(stores):
    """`Baskets` by `store`, from each store's lists. Their keys are `order`."""
    lines = [
        (store, order, item)
        for store, lists in stores.items()
        for order, items in enumerate(lists)
        for item in items or [None]
    ]
    random.Random(0).shuffle(lines)
    frame = pa.table(list(zip(*lines, strict=True)), ["store", "order", "item"])
    return fpcore.from_frame(frame, basket="order", item="item", by="store")


def assert_close(rows, expected):
    """Rows are the same, but for the rounding of their doubles."""
    rows, expected = [tuple(row) for row in rows], list(expected)

    def exact(row):
        return [None if isinstance(cell, float) else cell for cell in row]

    assert list(map(exact, rows)) == list(map(exact, expected))
    for row, other in zip(rows, expected, strict=True):
        for cell, wanted in zip(row, other, strict=True):
            assert not isinstance(cell, float) or math.isclose(cell, wanted, rel_tol=1e-9, abs_tol=1e-12), (row, other)
