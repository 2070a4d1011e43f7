"""How good the lists are on the last stretch of each shop, beside peers that were tuned on the stretch before."""

import numpy as np

from benchmarks import timing
from benchmarks.offers import peers, shops

N = 10
#: A peer is tuned on this many customers at most.
TUNING_CUSTOMERS = 2000
#: For each kind: the measure, the target for the geometric mean, and the least for any one set.
TARGETS = {"any": ("ndcg", 1.08, 0.99), "new": ("precision", 1.10, 0.97)}
CONTROL = "groceries_members"
TAFENG_RECALL = 0.155
#: In each fifth of the offers, the mean probability must be within this share of the share that was bought.
CALIBRATION = 0.2


class Trial:
    """Judges lists apart from fpcore, over the known customers who bought something of the kind in the last stretch."""

    def __init__(self, rows, within, kind, shape):
        past, later = shops.split(rows, within)
        self.past = peers.Past(past, shape)
        self.bought = peers.Past(later[later.customer.isin(past.customer)], shape).owned
        self.barred = self.past.owned if kind == "new" else None
        if kind == "new":
            self.bought = self.bought - self.bought.multiply(self.barred)
        self.customers = np.flatnonzero(self.bought.getnnz(axis=1))

    def judge(self, lists, customers):
        bought = self.bought[customers]
        hits, n_bought = bought[np.arange(len(lists))[:, None], lists].toarray(), bought.getnnz(axis=1)
        gains = 1 / np.log2(np.arange(2, N + 2))
        return {
            "precision": float(hits.mean()),
            "recall": float(np.mean(hits.sum(axis=1) / n_bought)),
            "ndcg": float(np.mean(hits @ gains / gains.cumsum()[np.minimum(n_bought, N) - 1])),
        }

    def judge_peer(self, peer, settings, most=None):
        customers = np.random.default_rng(0).permutation(self.customers)[:most]
        return self.judge(peers.lists_of(peer(self.past, **settings), customers, N, self.barred), customers)


def trials(name, kind):
    """The trial on the last stretch, and that on the one before."""
    rows, within = shops.lines(name), shops.WITHIN[name]
    shape = rows.customer.max() + 1, rows.item.max() + 1
    return Trial(rows, within, kind, shape), Trial(shops.split(rows, within)[0], within, kind, shape)


def tuned_peers(trial, earlier, kind):
    measure, found = TARGETS[kind][0], {}
    for name, (peer, choices) in peers.PEERS[kind].items():
        figures = [earlier.judge_peer(peer, settings, TUNING_CUSTOMERS)[measure] for settings in choices]
        found[name] = trial.judge_peer(peer, choices[np.argmax(figures)])[measure]
    return found


def offers_for(name, kind, past):
    return shops.baskets_of(past).customer_offers(N, kind=kind, within=shops.WITHIN[name]).to_pandas()


def compare(kind):
    measure, target, least = TARGETS[kind]
    timing.table(f'`kind="{kind}"`: {measure} at {N}', "Data", *peers.PEERS[kind], "fpcore", "Over the best", "Recall")
    ratios = []
    for name in shops.WITHIN:
        trial, earlier = trials(name, kind)
        theirs, offers = tuned_peers(trial, earlier, kind), offers_for(name, kind, trial.past.rows)
        lists = offers.pivot(index="customer", columns="rank", values="item").loc[trial.customers].to_numpy()
        ours = trial.judge(lists, trial.customers)
        ratio = ours[measure] / max(theirs.values())
        shown = timing.judge(f"{kind} offers on {name}", ratio, 0 if name == CONTROL else least)
        timing.row(name, *theirs.values(), ours[measure], shown, ours["recall"])
        if name != CONTROL:
            ratios.append(ratio)
        if (name, kind) == ("tafeng", "any"):
            timing.judge("recall on tafeng, over its target", ours["recall"] / TAFENG_RECALL, 1)
    timing.geometric_mean(f"{kind} offers", ratios, target)


def calibration():
    fifths = ["Lowest fifth", "2nd", "3rd", "4th", "Highest"]
    timing.table("Mean probability over the share that was bought", "Data", "Kind", *fifths)
    for name, within in shops.WITHIN.items():
        past, later = shops.split(shops.lines(name), within)
        bought = later[["customer", "item"]].drop_duplicates().assign(bought=1)
        for kind in ("again", "new", "any"):
            offers = offers_for(name, kind, past).merge(bought, how="left").sort_values("probability", kind="stable")
            offers = offers[offers.customer.isin(later.customer)]
            sums = offers.groupby(np.arange(len(offers)) * len(fifths) // len(offers))[["probability", "bought"]].sum()
            what, bounds = f"calibration of {kind} on {name}", (1 - CALIBRATION, 1 + CALIBRATION)
            timing.row(name, kind, *(timing.judge(what, each, *bounds) for each in sums.probability / sums.bought))


def run():
    for kind in TARGETS:
        compare(kind)
    calibration()
