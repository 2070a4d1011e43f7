"""Itemsets and rules, against the best of pyfim's variants on each case."""

import statistics
import time
from collections import Counter
from functools import partial

import fim
import mlxtend.frequent_patterns
import numpy as np
import pandas as pd
import pyarrow as pa
import rusket
from mlxtend.preprocessing import TransactionEncoder

import fpcore
from benchmarks import data
from benchmarks.timing import apart, geometric_mean, judge, measured, race, row, table

VARIANTS = [partial(fim.fpgrowth, algo="s"), partial(fim.fpgrowth, algo="c"), fim.eclat]
#: pyfim's code for each job, and the target.
JOBS = {"all": ("s", 6), "closed": ("c", 3.5), "maximal": ("m", 3), "rules": ("r", 6)}
CONFIDENCE = 0.8
#: At their low counts the dense sets have tens of millions of rules, so rules use these.
LOW_FOR_RULES = {"chess": 1900, "mushroom": 1000, "connect": 55_000}
#: A data set, a low count, and an item to have on the right side.
ONE_RIGHT_ITEM = [
    ("online_retail", 30, "POST"),
    ("online_retail", 10, "POST"),
    ("retail", 3, 41),
    ("groceries", 2, "whole milk"),
    ("mushroom", 400, 2),
    ("chess", 1300, 1),
]
#: The size of a basket that is added to groceries ten times, and the arguments of `rules`.
OUTLIERS = [
    (22, {"min_lift": 1000, "max_right_size": None}),
    (24, {"min_lift": 1000}),
    (24, {"min_lift": 2}),
    (24, {"non_redundant": True}),
    (22, {"non_redundant": True, "max_right_size": None}),
    (24, {"top": 10}),
    (24, {"top": 10, "rank_by": "lift"}),
    (40, {"right_only": ["whole milk"]}),
]
MEGABYTE = 1 << 20


def ours(lists, job, min_count, **options):
    baskets = fpcore.from_lists(lists)
    if job == "rules":
        return len(baskets.rules(min_count=min_count, min_confidence=CONFIDENCE, **options))
    return len(baskets.itemsets(min_count=min_count, kind=job, **options))


def pyfim(variant, lists, job, min_count):
    """It leaves out sets of items that are in every basket, so its total is not compared."""
    options = (
        {"conf": 100 * CONFIDENCE, "mode": "o", "zmin": 2, "report": "abhscl"} if job == "rules" else {"report": "as"}
    )
    variant(lists, target=JOBS[job][0], supp=-min_count, **options)


def against_pyfim(lists, job, min_count):
    times = race(
        {"fpcore": partial(ours, lists, job, min_count)}
        | {n: partial(pyfim, variant, lists, job, min_count) for n, variant in enumerate(VARIANTS)},
        rounds=5,
        seconds=0.7,
    )
    return times.pop("fpcore"), min(times.values())


def counting_against_pyfim(lists, min_count):
    """pyfim cannot keep baskets loaded, so a run that finds nothing frequent is subtracted."""
    baskets = fpcore.from_lists(lists)

    def count(variant, least):
        variant(lists, supp=-least, report="#")

    contenders = {n: partial(count, variant, min_count) for n, variant in enumerate(VARIANTS)}
    contenders["load"] = partial(count, fim.eclat, len(lists) + 1)
    times = race(
        contenders | {"fpcore": lambda: sum(baskets.count_itemsets(min_count=min_count, threads=1).values())}, seconds=1
    )
    mine, load = times.pop("fpcore"), times.pop("load")
    return mine, min(times.values()) - load


def from_one_hot(miner, name, min_count):
    """Their seconds with the one-hot frame of the frequent items already made."""
    lists = data.lists(name)
    counts = Counter(item for basket in lists for item in basket)
    lists = [[item for item in basket if counts[item] >= min_count] for basket in lists]
    encoder = TransactionEncoder().fit(lists)
    frame = pd.DataFrame(encoder.transform(lists), columns=list(map(str, encoder.columns_)))
    mine = {"rusket": rusket.fpgrowth, "mlxtend": mlxtend.frequent_patterns.fpgrowth}[miner]
    started = time.perf_counter()
    mine(frame, min_support=(min_count - 0.5) / len(lists))
    return time.perf_counter() - started


def cases(job):
    for name, (high, low) in data.THRESHOLDS.items():
        lists = data.lists(name)
        for min_count in (high, LOW_FOR_RULES.get(name, low) if job == "rules" else low):
            yield name, lists, min_count


def compare(title, job, target, contest):
    table(f"{title} (milliseconds)", "Data", "Minimum count", "fpcore", "pyfim", "Ratio")
    ratios = []
    for name, lists, min_count in cases(job):
        mine, theirs = contest(lists, min_count=min_count)
        ratios.append(theirs / mine)
        row(name, min_count, 1000 * mine, round(1000 * theirs), judge(f"{title}, {name} at {min_count}", ratios[-1], 1))
    geometric_mean(title, ratios, target)


def threads():
    table("Two threads against one (seconds)", "Job", "One", "Two", "Ratio")
    for name, method, arguments in [
        ("chess", "count_itemsets", {"min_count": 500}),
        ("connect", "itemsets", {"min_count": 16_000, "kind": "closed"}),
        ("chess", "itemsets", {"min_count": 900, "kind": "maximal"}),
        ("connect", "itemsets", {"min_count": 42_000}),
        ("retail", "rules", {"min_count": 4, "min_confidence": 0.5}),
        ("online_retail", "count_itemsets", {"min_count": 45}),
    ]:
        mine = partial(getattr(fpcore.from_lists(data.lists(name)), method), **arguments)
        times = race({n: lambda n=n, mine=mine: len(mine(threads=n)) for n in (1, 2)}, rounds=5, seconds=6)
        job = f"{name}: {method}, {', '.join(f'{key}={value}' for key, value in arguments.items())}"
        row(job, times[1], times[2], judge(f"threads, {job}", times[1] / times[2], 1.7 if times[1] > 0.5 else 0))


def rules_for_one_item():
    table("Rules for one item (milliseconds)", "Data", "Minimum count", "Item", "Rules", "Its itemsets", "Ratio")
    ratios = []
    for name, min_count, item in ONE_RIGHT_ITEM:
        baskets = fpcore.from_lists(data.lists(name))
        rules = partial(baskets.rules, min_count=min_count, min_confidence=0.5, right_only=[item])
        itemsets = partial(baskets.itemsets, min_count=min_count, containing=[item])
        # The two give different rows, so neither returns a number for the race to compare.
        times = race({mine: lambda mine=mine: mine() and None for mine in (rules, itemsets)})
        ratios.append(times[rules] / times[itemsets])
        ratio = judge(f"rules for one item, {name} at {min_count}", ratios[-1], at_most=5)
        row(name, min_count, str(item), 1000 * times[rules], 1000 * times[itemsets], ratio)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.3g}x (target at most 5x).")


def with_outlier(size, arguments):
    baskets = fpcore.from_lists(data.lists("groceries") + [[f"outlier {n}" for n in range(size)]] * 10)

    def mine():
        try:
            return len(baskets.rules(min_count=10, min_confidence=0.5, **arguments))
        except fpcore.TooManyResults:
            return "refused"

    return measured(mine)


def outliers():
    table("Rules of groceries with ten equal large baskets", "Their size", "Arguments", "Rules", "Seconds", "Peak MB")
    for size, arguments in OUTLIERS:
        rules, seconds, peak = apart(with_outlier, size, arguments)
        shown = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        judge(f"gigabytes for an outlier of {size}, {shown}", peak / (1024 * MEGABYTE), at_most=1)
        row(size, shown, rules, seconds, peak // MEGABYTE)


def in_many_segments(size):
    lines = np.arange(2 * size)
    frame = pa.table({"store": lines // 2, "order": lines // 2, "sku": lines})
    return partial(fpcore.from_frame(frame, basket="order", item="sku", by="store").tree, min_count=1)


def with_twins(method, size, **arguments):
    baskets = fpcore.from_lists(data.lists("groceries") + [[f"twin {n}" for n in range(size)]] * 2)
    return partial(getattr(baskets, method), min_count=2, **arguments)


def growth():
    table("Ten times the size (milliseconds)", "Job", "20,000", "200,000", "Growth")
    for job, make in {
        "`tree`, by segments": in_many_segments,
        "Closed sets, by the size of two equal baskets": partial(with_twins, "itemsets", kind="closed"),
        "`count_itemsets(max_size=3)`, by the same": partial(with_twins, "count_itemsets", max_size=3),
    }.items():
        small, large = make(20_000), make(200_000)
        times = race({mine: lambda mine=mine: mine() and None for mine in (small, large)})
        row(job, 1000 * times[small], 1000 * times[large], judge(job, times[large] / times[small], at_most=15))


def peak_with_threads(n_threads):
    lines = np.arange(5_000_000)
    frame = pa.table({"order": lines // 5, "sku": np.random.default_rng(0).integers(64, size=len(lines))})
    baskets = fpcore.from_frame(frame, basket="order", item="sku")
    _, _, peak = measured(partial(baskets.itemsets, min_count=2000, threads=n_threads))
    return peak // MEGABYTE


def memory_by_threads():
    table("Itemsets of 64 items in a million baskets", "Threads", "Peak MB")
    for n_threads in (1, 64):
        row(n_threads, apart(peak_with_threads, n_threads))


def other_peers():
    table(
        "All itemsets from a ready one-hot frame (seconds)",
        "Data",
        "Minimum count",
        "fpcore, from lists",
        "rusket",
        "mlxtend",
    )
    for name, (high, _) in data.THRESHOLDS.items():
        mine = race({"fpcore": partial(ours, data.lists(name), "all", high)})["fpcore"]
        row(
            name,
            high,
            mine,
            *(apart(from_one_hot, miner, name, high, seconds=15) or "gave up" for miner in ("rusket", "mlxtend")),
        )


def run():
    compare("Counting on one thread", "all", 3.5, counting_against_pyfim)
    for job, (_, target) in JOBS.items():
        compare(f"From lists to {job}", job, target, partial(against_pyfim, job=job))
    rules_for_one_item()
    outliers()
    growth()
    threads()
    memory_by_threads()
    other_peers()
