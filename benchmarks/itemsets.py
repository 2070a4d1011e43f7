"""Itemsets and rules, against the best of pyfim's variants on each case."""

import time
from collections import Counter
from functools import partial

import fim
import mlxtend.frequent_patterns
import pandas as pd
import rusket
from mlxtend.preprocessing import TransactionEncoder

import fpcore
from benchmarks import data
from benchmarks.timing import apart, geometric_mean, judge, race, row, table

VARIANTS = [partial(fim.fpgrowth, algo="s"), partial(fim.fpgrowth, algo="c"), fim.eclat]
#: pyfim's code for each job, and the target.
JOBS = {"all": ("s", 5), "closed": ("c", 3), "maximal": ("m", 2), "rules": ("r", 5)}
CONFIDENCE = 0.8
#: At their low counts the dense sets have tens of millions of rules, so rules use these.
LOW_FOR_RULES = {"chess": 1900, "mushroom": 1000, "connect": 55_000}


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
    compare("Counting on one thread", "all", 3, counting_against_pyfim)
    for job, (_, target) in JOBS.items():
        compare(f"From lists to {job}", job, target, partial(against_pyfim, job=job))
    threads()
    other_peers()
