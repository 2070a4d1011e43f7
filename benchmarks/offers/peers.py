"""Other ways to make each customer's list.

A peer takes a `Past` and its settings, and returns a function that gives some customers' scores for every item.
"""

from functools import cached_property
from itertools import product

import numpy as np
from scipy import linalg, sparse

CUSTOMERS_AT_ONCE = 512
#: EASE inverts a dense matrix of the items, so it gets only the commonest.
EASE_ITEMS = 4000
TIFU_GROUPS = 7


class Past:
    def __init__(self, rows, shape):
        self.rows, self.shape = rows, shape
        self.ages = ((rows.time.max() - rows.time) / np.timedelta64(1, "D")).to_numpy()

    def matrix(self, weights):
        """Customers by items, with the sum of a weight for each line."""
        values = np.broadcast_to(weights, len(self.rows)).astype(np.float32)
        return sparse.csr_matrix((values, (self.rows.customer, self.rows.item)), self.shape)

    @cached_property
    def owned(self):
        return self.matrix(1).sign()

    @cached_property
    def places(self):
        """For each line, how many of its customer's baskets came later, and how many there are."""
        baskets = self.rows.drop_duplicates("basket").sort_values(["time", "basket"]).set_index("basket")
        by_customer = baskets.groupby("customer")
        counts = by_customer.cumcount(ascending=False), by_customer.time.transform("size")
        return [each[self.rows.basket].to_numpy() for each in counts]


def best_sellers(past, days):
    sales = np.bincount(past.rows.item, np.where(past.ages < days, 1, 1e-7), past.shape[1]).astype(np.float32)
    return lambda customers: np.tile(sales, (len(customers), 1))


def own_commonest(past, half_life, unit):
    """The best sellers break ties, and fill short lists."""
    counts = past.matrix(0.5 ** ((past.ages if unit == "days" else past.places[0]) / half_life))
    sales = np.bincount(past.rows.item, minlength=past.shape[1]) / len(past.rows)
    return lambda customers: counts[customers].toarray() + 1e-6 * sales


def tifu_knn(past, neighbours, basket_decay, group_decay, own_share):
    """TIFU-KNN (Hu, He, Gao and Zhang, 2020): a decayed count, mixed with the mean of the nearest customers'."""
    later, total = past.places
    n_groups = np.minimum(total, TIFU_GROUPS)
    later_groups = later * n_groups // total
    group_sizes = np.ceil((later_groups + 1) * total / n_groups) - np.ceil(later_groups * total / n_groups)
    vectors = past.matrix(basket_decay**later * group_decay**later_groups / group_sizes / n_groups)
    transposed, squares = vectors.T.tocsr(), np.asarray(vectors.power(2).sum(axis=1)).ravel()
    squares[squares == 0] = np.inf
    k = min(neighbours, np.isfinite(squares).sum() - 1)

    def scores(customers):
        own = vectors[customers]
        distances = squares - 2 * (own @ transposed).toarray()
        distances[np.arange(len(customers)), customers] = np.inf
        nearest = np.argpartition(distances, k - 1)[:, :k].ravel()
        means = sparse.csr_matrix(
            (np.full(len(nearest), 1 / k, np.float32), nearest, np.arange(0, len(nearest) + 1, k)), distances.shape
        )
        return (own_share * own + (1 - own_share) * (means @ vectors)).toarray()

    return scores


def ease(past, penalty):
    """EASE (Steck, 2019): a ridge regression of each item on all the others."""
    items = np.argsort(-past.owned.getnnz(axis=0), kind="stable")[:EASE_ITEMS]
    owned = past.owned[:, items]
    weights = linalg.inv((owned.T @ owned).toarray() + penalty * np.eye(len(items), dtype=np.float32))
    weights = np.ascontiguousarray(weights / -weights.diagonal())
    np.fill_diagonal(weights, 0)

    def scores(customers):
        found = np.full((len(customers), past.shape[1]), -1e9, np.float32)
        found[:, items] = owned[customers] @ weights
        return found

    return scores


def fitted_als(past, factors, regularization):
    from implicit.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, regularization, alpha=5, random_state=0, use_gpu=False)
    model.fit(past.owned, show_progress=False)
    return model


def als(past, **settings):
    model = fitted_als(past, **settings)
    return lambda customers: model.user_factors[customers] @ model.item_factors.T


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


#: For each kind of list, its peers with the settings that are tried.
PEERS = {
    "any": {
        "Own commonest": (
            own_commonest,
            grid(half_life=[3, 10, 30, 100, np.inf], unit=["days", "baskets"]),
        ),
        "TIFU-KNN": (
            tifu_knn,
            grid(neighbours=[300], basket_decay=[0.9, 1], group_decay=[0.4, 0.7, 1], own_share=[0.2, 0.5, 0.8]),
        ),
    },
    "new": {
        "Recent best sellers": (best_sellers, grid(days=[1, 7, 14, 28, 112, np.inf])),
        "EASE": (ease, grid(penalty=[100, 500, 3000])),
        "ALS": (als, grid(factors=[8, 32], regularization=[20, 100])),
    },
}


def lists_of(scores, customers, n, barred=None):
    """Each customer's `n` best items, best first. `barred` has the items that each may not be offered."""
    lists = []
    for first in range(0, len(customers), CUSTOMERS_AT_ONCE):
        some = customers[first : first + CUSTOMERS_AT_ONCE]
        losses = -scores(some)
        if barred is not None:
            losses[barred[some].nonzero()] = np.inf
        best = np.argpartition(losses, n)[:, :n]
        lists.append(np.take_along_axis(best, np.take_along_axis(losses, best, 1).argsort(), 1))
    return np.concatenate(lists)
