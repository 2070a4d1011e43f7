"""A shop whose customers have habits, and the features of customers' offers in plain Python."""

from collections import defaultdict
from datetime import timedelta
from math import log, log1p

import numpy as np
import pyarrow as pa

import fpcore


def read(lines, **roles):
    table = lines if isinstance(lines, pa.Table) else pa.Table.from_pylist(lines)
    return fpcore.from_frame(table, basket="order", item="sku", **{"time": "time", "customer": "who"} | roles)


def habits(customers, items=200, days=196):
    """Each customer has a pace, one of eight tastes, and five favourites."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(customers), 1 + rng.poisson(rng.gamma(3, 2, customers)))
    orders = np.repeat(np.arange(len(who)), 1 + rng.poisson(4, len(who)))

    def to_taste(buyers):
        skus = (items * rng.random(buyers.shape) ** 2).astype(int)
        return np.where(rng.random(buyers.shape) < 0.6, skus // 8 * 8 + buyers % 8, skus)

    favourites = to_taste(np.arange(customers).repeat(5)).reshape(-1, 5)[who[orders], rng.integers(5, size=len(orders))]
    skus = np.where(rng.random(len(orders)) < 0.3, favourites, to_taste(who[orders]))
    times = np.datetime64("2026-01-01", "s") + rng.integers(days, size=len(who)) * 86_400
    return pa.table({"order": orders, "who": who[orders] + 100, "time": times[orders], "sku": skus})


def features_of(lines, within):
    """By (store, customer) and then by each of the store's items: the features, the times bought, the days since."""
    lines = [line for line in lines if line["who"] is not None and line["time"] is not None]
    now, stores = max(line["time"] for line in lines), defaultdict(lambda: defaultdict(dict))
    for line in lines:
        age = (now - line["time"]) / timedelta(1)
        stores[line["store"]][line["who"]].setdefault(line["order"], (age, set()))[1].add(line["sku"])
    found = {}
    for store, customers in stores.items():
        histories = {who: History(list(baskets.values())) for who, baskets in customers.items()}
        items = item_features(list(histories.values()), within)
        for who, history in histories.items():
            found[store, who] = {
                sku: (
                    features | history.features(within) | (history.features_of(sku, within) if ages else {}),
                    len(ages),
                    min(ages, default=None),
                )
                for sku, features in items.items()
                for ages in [history.ages_of.get(sku, [])]
            }
    return found


def decayed(ages, half_life):
    return sum(0.5 ** (age / half_life) for age in ages)


class History:
    def __init__(self, baskets):
        self.baskets, self.ages = baskets, [age for age, _ in baskets]
        skus = set().union(*(skus for _, skus in baskets))
        self.ages_of = {sku: [age for age, held in baskets if sku in held] for sku in skus}

    def steps(self, age):
        return len({other for other in self.ages if other < age})

    def features(self, within):
        n, line_ages = len(self.ages), [age for ages in self.ages_of.values() for age in ages]
        recent = decayed(map(self.steps, self.ages), 3)
        return {
            "base": 1,
            "baskets": log(n),
            "basket_size": log((len(line_ages) + 1) / n),
            "variety": log((len(self.ages_of) + 1) / (len(line_ages) + 1)),
            "absence": log1p(min(self.ages)),
            "pace": log1p(within * (n - 1) / (max(self.ages) + within)),
            **{f"baskets_{days}d": log(decayed(self.ages, days) + 0.1) for days in (28, 112)},
            "recent_size": log((decayed(map(self.steps, line_ages), 3) + 1) / recent),
            "recent_new": log((decayed((self.steps(max(ages)) for ages in self.ages_of.values()), 3) + 1) / recent),
        }

    def features_of(self, sku, within):
        ages = self.ages_of[sku]
        last, first = min(ages), max(ages)

        def share(steps):
            return (decayed(map(self.steps, ages), steps) + 0.1) / (decayed(map(self.steps, self.ages), steps) + 1)

        return {
            "times": log(len(ages)),
            "once": len(ages) == 1,
            "in_last": last == min(self.ages),
            "days_since": log1p(last),
            "steps_since": log1p(self.steps(last)),
            "steps_since_first": log1p(self.steps(first)),
            "too_soon": log1p(max((first - last) / max(len(ages) - 1, 1) - last - within, 0)),
            "share": share(15),
            **{f"share_{steps}": log(share(steps)) for steps in (3, 15)},
            **{f"times_{days}d": log(decayed(ages, days) + 0.1) for days in (28, 112)},
        }


def item_features(histories, within):
    all_ages, buyers = [age for history in histories for age in history.ages], defaultdict(list)
    for history in histories:
        for sku in history.ages_of:
            buyers[sku].append(history)
    repeats = {sku: sum(len(each.ages_of[sku]) - 1 for each in own) for sku, own in buyers.items()}
    chances = {sku: sum(each.steps(max(each.ages_of[sku])) for each in own) for sku, own in buyers.items()}
    usual = (sum(repeats.values()) + 1) / (sum(chances.values()) + 30)

    def rise(ages, newest):
        """In the stretch that ends at the age `newest`."""
        sales, baskets = (sum(0 <= age - newest < within for age in each) for each in (ages, all_ages))
        return log((sales + 3) / (len(ages) / len(all_ages) * baskets + 3))

    has_year = max(all_ages) >= 364 + within
    found = {}
    for sku, own in buyers.items():
        ages, firsts = [age for each in own for age in each.ages_of[sku]], [max(each.ages_of[sku]) for each in own]
        share = len(ages) / len(all_ages)
        found[sku] = features = {
            "sales": log(share),
            "buyers": log(len(own) / len(histories)),
            "non_buyers": log(1 - len(own) / (len(histories) + 1)),
            "repeat_rate": log((repeats[sku] + 30 * usual) / (chances[sku] + 30)),
        }
        for days in (1, 5, 28):
            features[f"sales_{days}d"] = log((decayed(ages, days) + 0.1 + share) / (decayed(all_ages, days) + 1))
            features[f"first_sales_{days}d"] = log((decayed(firsts, days) + 1) / (decayed(all_ages, days) + 1))
        features["season"] = rise(ages, 364 - within) - rise(ages, 364) if has_year else 0
    return found
