"""What the two regressions know of an item, of a customer, and of a customer's purchase of an item.

Most features are logarithms of shares or rates, so that one set of default weights suits shops of any size.
"""

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import group_sums
from fpcore.mining.customer_offers.purchases import Purchases, Runs
from fpcore.mining.partners._scorers import weigh_items
from fpcore.mining.partners.weighting import UNIT_WEIGHT

#: Each feature's value in some rows, by the name that its weight has in a ranking's text.
Features = dict[str, NDArray[np.float64]]

#: The half-lives in days by which an item's sales are counted, and a customer's.
ITEM_HALF_LIVES, CUSTOMER_HALF_LIVES = (1, 5, 28), (28, 112)
#: The half-lives in steps by which an item's share of a customer's baskets is counted.
STEP_HALF_LIVES = (3, 15)
#: This is added to a decayed count, so that one that has all but died away has no extreme logarithm.
FLOOR = 0.1
#: An item counts as having this many more sales at its usual rate, and this many more chances to be bought again.
PRIOR_SALES, PRIOR_CHANCES = 3, 30
#: A year of whole weeks, and how much of it at least is taken for one season, in days.
YEAR, SHORTEST_SEASON = 364, 14


def decayed(ages: NDArray, half_life: float) -> NDArray[np.float64]:
    """Weights that halve with age. They are multiples of a power of two, so no sum depends on its terms' order."""
    return np.rint(np.exp2(ages / -half_life) * UNIT_WEIGHT) / UNIT_WEIGHT


def item_features(purchases: Purchases, within_days: float) -> Features:
    """For each rank."""
    ranked, histories, ages = purchases.ranked, purchases.histories, purchases.ages
    segments = ranked.rank_segments

    def by_item(of_purchases: NDArray | None) -> NDArray:
        return np.bincount(purchases.ranks, of_purchases, len(segments))

    def sales_and_baskets(weights: NDArray) -> tuple[NDArray, NDArray]:
        whole = np.empty(len(weights), np.int32)
        whole[histories.baskets] = weights * UNIT_WEIGHT
        sales = weigh_items(ranked.paths, ranked.starts, whole, len(segments))
        return sales / UNIT_WEIGHT, group_sums(whole, ranked.segment_baskets)[segments] / UNIT_WEIGHT

    def rise(weights: NDArray, shares: NDArray) -> NDArray:
        sales, baskets = sales_and_baskets(weights)
        return np.log((sales + PRIOR_SALES) / (shares * baskets + PRIOR_SALES))

    buyers, customers = by_item(None), np.diff(histories.segment_starts)[segments]
    shares = ranked.rank_counts / ranked.totals[segments]
    repeats, chances = ranked.rank_counts - buyers, by_item(purchases.steps_since[purchases.firsts])
    all_repeats, all_chances = (np.bincount(segments, each)[segments] for each in (repeats, chances))
    usual_rate = (all_repeats + 1) / (all_chances + PRIOR_CHANCES)
    features = {
        "sales": np.log(shares),
        "buyers": np.log(buyers / customers),
        "non_buyers": np.log1p(-buyers / (customers + 1)),
        "repeat_rate": np.log((repeats + PRIOR_CHANCES * usual_rate) / (chances + PRIOR_CHANCES)),
    }
    for days in ITEM_HALF_LIVES:
        weights = decayed(ages, days)
        sales, baskets = sales_and_baskets(weights)
        features[f"sales_{days}d"] = np.log((sales + FLOOR + shares) / (baskets + 1))
        features[f"first_sales_{days}d"] = np.log((by_item(weights[purchases.firsts]) + 1) / (baskets + 1))
    # The season compares the stretch ahead, as it was in earlier years, with the stretch before that.
    season = min(max(within_days, SHORTEST_SEASON), YEAR / 2)
    years, oldest = np.rint(ages / YEAR), np.zeros(len(ranked.totals))
    np.maximum.at(oldest, ranked.basket_segments, ages)
    days_ahead = years * YEAR - ages
    is_covered = (years > 0) & (years * YEAR + season <= oldest[ranked.basket_segments])
    is_near = is_covered & (days_ahead > -season) & (days_ahead <= season)
    features["season"] = rise(is_near & (days_ahead > 0), shares) - rise(is_near & (days_ahead <= 0), shares)
    return features


def customer_features(purchases: Purchases, histories: NDArray, within_days: float) -> Features:
    """For each of some histories."""
    baskets, bought = Runs.of(purchases.histories.starts, histories), purchases.of(histories)
    ages, n_baskets = purchases.ages[baskets.places], np.diff(baskets.starts)
    n_lines, breadth = baskets.sums(purchases.sizes[baskets.places]), np.diff(bought.starts)
    first, last = baskets.starts[:-1], baskets.starts[1:] - 1
    features = {
        "base": np.ones(len(histories)),
        "baskets": np.log(n_baskets),
        "basket_size": np.log((n_lines + 1) / n_baskets),
        "variety": np.log((breadth + 1) / (n_lines + 1)),
        "absence": np.log1p(ages[last]),
        "pace": np.log1p(within_days * (n_baskets - 1) / (ages[first] + within_days)),
    }
    for days in CUSTOMER_HALF_LIVES:
        features[f"baskets_{days}d"] = np.log(baskets.sums(decayed(ages, days)) + FLOOR)
    by_step = decayed(purchases.steps_since[baskets.places], STEP_HALF_LIVES[0])
    firsts = decayed(purchases.steps_since[purchases.firsts[bought.places]], STEP_HALF_LIVES[0])
    features["recent_size"] = np.log(
        (baskets.sums(by_step * purchases.sizes[baskets.places]) + 1) / baskets.sums(by_step)
    )
    features["recent_new"] = np.log((bought.sums(firsts) + 1) / baskets.sums(by_step))
    return features


def purchase_features(purchases: Purchases, histories: NDArray, within_days: float) -> Features:
    """For each purchase of some histories."""
    baskets, bought = Runs.of(purchases.histories.starts, histories), purchases.of(histories)
    lines = Runs.of(purchases.line_starts, bought.places)
    counts, firsts, lasts = (each[bought.places] for each in (purchases.counts, purchases.firsts, purchases.lasts))
    days_since, steps_since = purchases.ages[lasts], purchases.steps_since[lasts]
    usual_gap = (purchases.ages[firsts] - days_since) / np.maximum(counts - 1, 1)
    features = {
        "times": np.log(counts),
        "once": (counts == 1).astype(np.float64),
        "in_last": (steps_since == 0).astype(np.float64),
        "days_since": np.log1p(days_since),
        "steps_since": np.log1p(steps_since),
        "steps_since_first": np.log1p(purchases.steps_since[firsts]),
        "too_soon": np.log1p(np.maximum(usual_gap - days_since - within_days, 0)),
    }
    # Each line's basket, among those of these histories. A weight is then worked out once for a whole basket.
    shifts = baskets.starts[:-1] - purchases.histories.starts[histories]
    line_baskets = purchases.lines[lines.places] + shifts[bought.owners][lines.owners]
    for steps in STEP_HALF_LIVES:
        weights = decayed(purchases.steps_since[baskets.places], steps)
        shares = (lines.sums(weights[line_baskets]) + FLOOR) / (baskets.sums(weights) + 1)[bought.owners]
        features[f"share_{steps}"] = np.log(shares)
    features["share"] = shares
    for days in CUSTOMER_HALF_LIVES:
        weights = decayed(purchases.ages[baskets.places], days)
        features[f"times_{days}d"] = np.log(lines.sums(weights[line_baskets]) + FLOOR)
    return features
