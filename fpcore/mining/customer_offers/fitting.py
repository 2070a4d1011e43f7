"""Fits the weights on the shop's own latest stretch of time.

The features are taken as they stood before the stretch, for a hashed sample of the customers who then ordered in it. A
fit is drawn towards the default weights, so that whatever the sample leaves open stays as it is there.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each, marks_of
from fpcore.errors import warn
from fpcore.mining.customer_offers.affinity import AFFINITIES
from fpcore.mining.customer_offers.defaults import DEFAULTS
from fpcore.mining.customer_offers.features import Features, customer_features, purchase_features
from fpcore.mining.customer_offers.lists import PARTS, ByProbability, Shop, Shoppers, Weights, probabilities, weighed
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.offer_ranking import OfferRanking
from fpcore.model.ranking import Evidence
from fpcore.model.sampling import basket_hashes
from fpcore.model.times import DAY

#: Each regression is fitted on about this many pairs of a customer and an item, at most.
MOST_ROWS = 300_000
#: For new items these are each customer's best by the default weights: as many as there is room for, in this range.
FEWEST_CANDIDATES, MOST_CANDIDATES = 50, 300
#: With fewer customers, or fewer pairs that were bought or that were not, there is nothing to fit.
FEWEST_CUSTOMERS, FEWEST_OF_EACH_OUTCOME = 20, 20
#: The history must span this many stretches. Before a shorter one's last stretch, the features say little.
SHORTEST_HISTORY = 1.5
#: Moving a weight from its default by 1 must gain half this much log-likelihood.
PULL = 100.0
#: The base rate is all but free, since it differs most among shops.
BASE_PULL = 0.1
#: Newton's method ends when no weight moves by more than the tolerance. No step moves a score by more than the limit.
MOST_STEPS, TOLERANCE, STEP_LIMIT = 50, 1e-3, 4.0
#: A fit is judged on each of this many parts of the customers, as if it had been made without that part.
FOLDS = 4
#: Weights are rounded to this many decimal places, which hides any difference between processors.
DECIMALS = 3
#: The second fit is on each customer's best offers, as many as a list usually has.
USUAL_LIST = 10
BLOCK_ROWS = 128
#: What each regression is for, in a sentence.
SUBJECTS = {"again": "items bought before", "new": "new items"}


@dataclass(frozen=True)
class Examples:
    """Pairs of a customer and an item, and whether each was then bought."""

    features: Features
    #: Each pair's customer, by their place among those sampled.
    owners: Codes
    was_bought: NDArray[np.bool_]

    def best(self, weights: Weights) -> "Examples":
        """Only the pairs that would be in each customer's list."""
        order = np.lexsort((-weighed(self.features, weights), self.owners))
        rows = order[first_of_each(self.owners[order], USUAL_LIST)]
        features = {name: values[rows] for name, values in self.features.items()}
        return Examples(features, self.owners[rows], self.was_bought[rows])


def choose_ranking(
    baskets: EncodedBaskets, now: int, within_days: float, kind: str, threads: int | None
) -> OfferRanking:
    stretch = Stretch(baskets, now, within_days, kind, threads)
    weights: dict[str, Weights] = {}
    sentences, too_few = [], []
    for part in PARTS[kind]:
        weights[part], sample = DEFAULTS[part], stretch.sample(part)
        if sample is None or min(sample.was_bought.sum(), (~sample.was_bought).sum()) < FEWEST_OF_EACH_OUTCOME:
            too_few.append(SUBJECTS[part])
            continue
        customers = f"{len(np.unique(sample.owners)):,} customers' last {within_days:g} days"
        if (fitted := fit(sample, DEFAULTS[part])) is None:
            sentences.append(f"The weights for {SUBJECTS[part]} are the defaults: a fit on {customers} did no better.")
        else:
            # A second fit, on what the first would offer, makes the probabilities right where they are shown.
            weights[part] = fit(sample.best(fitted), fitted) or fitted
            sentences.append(f"The weights for {SUBJECTS[part]} were fitted on {customers}.")
    if too_few:
        sentences.append(
            f"The weights for {' and for '.join(too_few)} are the defaults, so the probabilities are rough: the "
            f"history is too short or too thin, since {stretch.basis}."
        )
    if too_few and len(baskets):
        warn(f"{sentences[-1]} Read a longer history, or shorten within=.")
    return OfferRanking(within_days, weights, Evidence(" ".join(sentences)))


class Stretch:
    """The shop before its latest stretch, and what its customers then bought."""

    def __init__(self, baskets: EncodedBaskets, now: int, within_days: float, kind: str, threads: int | None) -> None:
        catalog, ranked = baskets.catalog, baskets.ranked
        cut = now - round(within_days * DAY)
        micros = catalog.require_times("within=").micros
        is_late = micros > cut
        self._shop = None
        days = (now - int(micros.min(initial=now))) / DAY
        #: What a fit has to go on, as the end of a sentence.
        self.basis = f"it spans {round(days, 2):g} days, and a fit needs {SHORTEST_HISTORY * within_days:g}"
        if days < SHORTEST_HISTORY * within_days:
            return
        past = Purchases(baskets.select(~is_late), cut)
        late = np.flatnonzero(is_late)
        histories = past.histories_of(ranked.basket_segments[late], catalog.require_customers("within=").places[late])
        self._bought = past.later(baskets, late, histories)
        returned = np.flatnonzero(marks_of(histories, len(past.histories)))
        hashes = basket_hashes(past.baskets, "fitting")[past.histories.baskets[past.histories.starts[returned]]]
        #: The histories that go on in the stretch, in an order that does not depend on the input's.
        self._histories = returned[np.argsort(hashes, kind="stable")].astype(np.int32)
        self.basis = (
            f"{len(returned):,} customers ordered both in the last {within_days:g} days and before them, and a fit "
            f"needs {FEWEST_CUSTOMERS} who then bought, and passed over, {FEWEST_OF_EACH_OUTCOME} such items in all"
        )
        if len(returned) >= FEWEST_CUSTOMERS:
            self._shop = Shop(past, within_days, kind, threads)

    def sample(self, part: str) -> Examples | None:
        if (shop := self._shop) is None:
            return None
        past = shop.purchases
        if part == "again":
            n_rows = np.cumsum(np.diff(past.starts)[self._histories])
            histories = self._histories[: max(int(n_rows.searchsorted(MOST_ROWS)), FEWEST_CUSTOMERS)]
            bought = past.of(histories)
            owners, ranks = bought.owners, past.ranks[bought.places]
            features = purchase_features(past, histories, shop.within_days)
        else:
            histories = self._histories[: MOST_ROWS // FEWEST_CANDIDATES]
            shoppers = Shoppers(past.segments[histories], histories)
            maker = ByProbability(shop, part, np.ones(len(past.ranked.rank_items), np.bool_), {part: DEFAULTS[part]})
            lists = maker.lists(shoppers, maker.sizes(shoppers, min(MOST_ROWS // len(histories), MOST_CANDIDATES)))
            owners, ranks = lists.owners, lists.offers["item"]
            features = {name: np.log1p(lists.offers[name]) for name in AFFINITIES}
        features |= {name: each[ranks] for name, each in shop.items.items()}
        features |= {name: each[owners] for name, each in customer_features(past, histories, shop.within_days).items()}
        return Examples(features, owners, self._bought.places_of(histories[owners], ranks) >= 0)


def fit(sample: Examples, defaults: Weights) -> Weights | None:
    """The fitted weights, or None unless they beat the defaults on customers whom they were not fitted on."""
    names = list(defaults)
    base, start = names.index("base"), np.array(list(defaults.values()))
    # With the other features centred, the base rate can move while they stay.
    means = np.array([0 if name == "base" else sample.features[name].mean() for name in names])
    pulls = np.where(np.arange(len(names)) == base, BASE_PULL, PULL)
    folds = [Fold(sample, np.flatnonzero(sample.owners % FOLDS == fold), defaults, means) for fold in range(FOLDS)]

    moves = np.zeros(len(names))
    for _ in range(MOST_STEPS):
        slopes, curvatures = zip(*(fold.derivatives(moves) for fold in folds), strict=True)
        slope, curvature = sum(slopes) - pulls * moves, sum(curvatures) + np.diag(pulls)
        step = np.linalg.solve(curvature, slope)
        if np.abs(step).max() < TOLERANCE:
            break
        moves += step * STEP_LIMIT / max(np.abs(step @ fold.inputs).max(initial=STEP_LIMIT) for fold in folds)

    # One step of Newton's method without a fold comes close to the fit without it.
    gain = sum(
        fold.log_likelihood(moves + np.linalg.solve(curvature - own_curvature, slope - own_slope))
        - fold.log_likelihood(np.zeros(len(names)))
        for fold, own_slope, own_curvature in zip(folds, slopes, curvatures, strict=True)
    )
    weights = np.round(start + moves, DECIMALS)
    weights[base] = np.round(start[base] + moves[base] - (weights - start) @ means, DECIMALS)
    return dict(zip(names, (weights + 0.0).tolist(), strict=True)) if gain > 0 else None


class Fold:
    """Some rows of a sample. `moves` are how far the weights are from their defaults.

    The rows are in small blocks, the last of them padded with zeros. A product of blocks stays in the cache, and the
    linear algebra library starts no threads of its own for it.
    """

    def __init__(
        self, sample: Examples, rows: NDArray[np.int64], defaults: Weights, means: NDArray[np.float64]
    ) -> None:
        def in_blocks(values: NDArray) -> NDArray:
            return np.pad(values[rows], (0, -len(rows) % BLOCK_ROWS)).reshape(-1, BLOCK_ROWS)

        columns = [in_blocks(sample.features[name]) for name in defaults]
        self.inputs, self.was_bought = np.stack(columns, axis=1), in_blocks(sample.was_bought)
        self.default_scores = np.array(list(defaults.values())) @ self.inputs
        self.inputs -= means[:, np.newaxis] * in_blocks(np.ones(len(sample.owners)))[:, np.newaxis]

    def log_likelihood(self, moves: NDArray[np.float64]) -> float:
        """It is off by a constant, for the padding."""
        scores = self.default_scores + moves @ self.inputs
        return -float(np.logaddexp(0, np.where(self.was_bought, -scores, scores)).sum())

    def derivatives(self, moves: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The log-likelihood's gradient, and its negated Hessian."""
        chances = probabilities(self.default_scores + moves @ self.inputs)
        slope = self.inputs @ (self.was_bought - chances)[..., np.newaxis]
        curvature = (self.inputs * (chances * (1 - chances))[:, np.newaxis]) @ self.inputs.mT
        return slope.sum(axis=0).ravel(), curvature.sum(axis=0)
