"""Limits, memory caps, leaks and fork."""

import subprocess
import sys
import textwrap
from decimal import Decimal
from math import comb

import numpy as np
import pyarrow as pa
import pytest

import fpcore

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets resource limits")

PRELUDE = """
import os, re, resource, threading
import numpy as np, pyarrow as pa, fpcore

def status(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

def cap(megabytes):
    # The miners are imported when they are first used, which must not be once memory has run out.
    baskets = fpcore.from_lists([range(9)] * 9000)
    baskets.rules(min_count=1, min_confidence=0), baskets.pairs(min_count=1), baskets.itemsets(min_count=1)
    resource.setrlimit(resource.RLIMIT_DATA, (status("VmData") * 1024 + megabytes * 2**20, -1))
"""


def in_a_new_process(code, *arguments):
    run = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code), *arguments], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_ROWS", "rows"),
        ("MAX_BASKETS", "baskets"),
        ("MAX_ITEMS", "distinct items"),
        ("MAX_BASKET_SIZE", "items in one basket"),
    ],
)
def test_past_a_limit_comes_a_refusal(monkeypatch, limit, message):
    lists = [list(range(11))] * 11
    monkeypatch.setattr(f"fpcore.model.limits.{limit}", 10)
    for read in (lambda: fpcore.from_lists(lists), lambda: fpcore.from_frame(pa.table({"cart": lists}), item="cart")):
        with pytest.raises(fpcore.LimitExceeded, match=f"more than 10 {message}"):
            read()


def test_an_endless_source_is_refused(monkeypatch):
    monkeypatch.setattr("fpcore.model.limits.MAX_ROWS", 1000)
    with pytest.raises(fpcore.LimitExceeded):
        fpcore.from_lists([iter(int, 1)])


def test_products_of_large_counts_do_not_wrap():
    (pair,) = fpcore.from_lists([[1, 2]] * 70_000 + [[]] * 70_000).pairs(min_count=1, measures=["phi", "leverage"])
    assert pair[2:] == (70_000, 70_000, 70_000, 0.5, 1.0, 2.0, 1.0, 0.25)


def test_a_basket_of_100_000_items():
    baskets = fpcore.from_lists([range(100_000), range(50_000), [0, 1]])
    assert sorted(row.size for row in baskets.itemsets(min_count=1, kind="closed")) == [2, 50_000, 100_000]
    assert [row.size for row in baskets.itemsets(min_count=2, kind="maximal")] == [50_000]
    assert baskets.count_itemsets(min_count=1, max_size=1) == {1: 100_000}
    assert len(baskets.tree(min_count=1)) == 100_001
    for method in (baskets.pairs, baskets.itemsets):
        with pytest.raises(fpcore.TooManyResults, match="100,000 items"):
            method(min_count=1)


def test_equal_baskets_of_a_million_items():
    """A task for each item would take a million million steps."""
    n = 1_000_000
    sparse = [[-item, -item - 1] for item in range(1, 2000)]
    baskets = fpcore.from_lists([range(n)] * 2 + sparse * 2)
    assert baskets.count_itemsets(min_count=2, max_size=3) == {1: n + 2000, 2: comb(n, 2) + 1999, 3: comb(n, 3)}
    for kind in ("closed", "maximal"):
        assert [row.size for row in baskets.itemsets(min_count=2, kind=kind, min_size=3)] == [n]


def test_a_tree_for_each_of_many_segments():
    n = np.arange(400_000)
    baskets = fpcore.from_frame(
        pa.table({"store": n // 2, "key": n // 2, "item": n}), basket="key", item="item", by="store"
    )
    assert len(baskets.tree(min_count=1)) == 600_000


def with_outlier(n_items):
    """Some ordinary baskets, and ten copies of one that has `n_items` other items."""
    return fpcore.from_lists([[-1, -2]] * 60 + [[-1]] * 30 + [range(n_items)] * 10)


@pytest.mark.parametrize(
    ("arguments", "n_rules"),
    [
        ({"right_only": [-2]}, 1),
        ({"right_only": [-1, -2]}, 2),
        ({"left_only": [-2]}, 1),
        ({"left_only": [0, 1]}, 3 * 58 + 2),
        ({"min_lift": 11, "max_right_size": None}, 0),
        ({"non_redundant": True}, 60 * 59 + 2),
        ({"max_size": 2}, 60 * 59 + 2),
    ],
)
def test_filters_spare_rules_the_subsets_of_an_outlier(arguments, n_rules):
    assert len(with_outlier(60).rules(min_count=10, min_confidence=0.5, **arguments)) == n_rules


def test_the_commonest_rules_need_no_long_subset_of_an_outlier():
    rules = [(rule.left_items, rule.right_items) for rule in with_outlier(60).rules(top=4)]
    assert [(*left, *right) for left, right in rules] == [(-2, -1), (-1, -2), (0, 1), (0, 2)]


def test_too_many_right_sides_to_try(monkeypatch):
    monkeypatch.setattr("fpcore.model.limits.DEFAULT_MAX_RESULTS", 100_000)
    with pytest.raises(fpcore.TooManyResults, match=r"400,000 rules to try.*lower max_right_size="):
        with_outlier(13).rules(
            min_count=10, min_confidence=0.5, non_redundant=True, max_right_size=None, max_results=100_000
        )


@linux_only
def test_too_many_rules_are_refused_before_they_are_kept():
    (growth,) = in_a_new_process("""
        baskets = fpcore.from_lists([range(19), []])
        baskets.rules(min_count=1, min_confidence=0, max_size=3)
        before = status("VmHWM")
        try:
            baskets.rules(min_count=1, min_confidence=0, min_lift=1, max_results=4_000_000)
        except fpcore.TooManyResults:
            print(status("VmHWM") - before)
    """)
    assert int(growth) < 100 * 1024


@linux_only
@pytest.mark.parametrize("kind", ["all", "maximal"])
def test_threads_share_the_root(kind):
    """A root of its own for each of the 64 threads would take 380 MB."""
    (growth,) = in_a_new_process(f"""
        rows = np.arange(2_500_000)
        items = np.random.default_rng(0).integers(64, size=len(rows))
        baskets = fpcore.from_frame(pa.table({{"key": rows // 5, "item": items}}), basket="key", item="item")
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmHWM")
        baskets.itemsets(min_count=1000, kind={kind!r}, threads=64)
        print(status("VmHWM") - before)
    """)
    assert int(growth) < 150 * 1024


@linux_only
def test_explosions_are_refused_within_two_gigabytes():
    assert (
        in_a_new_process("""
        for mine in (
            lambda: fpcore.from_lists([range(40)] * 2).itemsets(min_count=2),
            lambda: fpcore.from_lists([range(25)]).rules(min_count=1, min_confidence=0.5),
            lambda: fpcore.from_lists([range(20)]).rules(min_count=1, min_confidence=0, max_right_size=None),
            lambda: fpcore.from_lists([n for n in range(40) if n != gap] for gap in range(40)).itemsets(min_count=1),
        ):
            try:
                mine()
            except fpcore.TooManyResults:
                print(status("VmHWM") < 2 * 2**20)
    """)
        == ["True"] * 4
    )


@linux_only
@pytest.mark.parametrize(
    "job",
    [
        "fpcore.from_lists([range(9000)]).pairs(min_count=1)",
        "fpcore.from_lists([range(25)]).itemsets(min_count=1)",
        "fpcore.from_lists([n for n in range(40) if n != gap] for gap in range(40))"
        ".itemsets(min_count=1, kind='closed')",
        "fpcore.from_lists([range(15)]).rules(min_count=1, min_confidence=0, max_right_size=None)",
        "fpcore.from_lists(iter(lambda: [1] * 1000, None))",
    ],
)
def test_running_out_of_memory_is_a_memory_error(job):
    assert in_a_new_process(f"""
        cap(150)
        try:
            {job}
        except MemoryError:
            print("refused")
        print(len(fpcore.from_lists([[1, 2]]).pairs(min_count=1, threads=1)))
    """) == ["refused", "1"]


@linux_only
def test_two_million_items_under_a_memory_cap():
    assert in_a_new_process("""
        n = np.arange(4_000_000)
        lines = pa.table({"basket": n // 2, "item": n % 2_000_000})
        cap(1500)
        print(len(fpcore.from_frame(lines, basket="basket", item="item").pairs(min_count=2)))
    """) == ["1000000"]


@linux_only
def test_200_jobs_leak_nothing(db):
    db.run(
        "CREATE TABLE lines (basket int, item text)",
        f"INSERT INTO lines SELECT n / 9, 'i' || (n % 97 * n % 131) FROM {db.series(9000)}",
    )
    heap, threads, files = in_a_new_process(
        """
        import ctypes, gc, sys
        import fpcore.db.postgres.ranges, fpcore.db.sqlite.chunks
        fpcore.db.postgres.ranges.RANGE_PAGES, fpcore.db.sqlite.chunks.RANGE_ROWS = (8, 8), (2000, 2000)
        mallinfo = ctypes.CDLL(None).mallinfo2
        fields = [(f"f{n}", ctypes.c_size_t) for n in range(10)]
        mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": fields})

        def after(jobs):
            for _ in range(jobs):
                baskets = fpcore.read_sql(sys.argv[1], "lines", basket="basket", item="item")
                baskets.pairs(min_count=1, per_item=2).to_sql(sys.argv[1], "pairs")
                baskets.itemsets(min_count=9, kind="maximal"), baskets.itemsets(top=9), baskets.tree(min_count=9)
                baskets.rules(min_count=12, min_confidence=0.5), baskets.count_itemsets(min_count=12)
                try:
                    baskets.itemsets(min_count=1, max_results=9)
                except fpcore.TooManyResults:
                    pass
            gc.collect()
            info = mallinfo()
            in_use = info.f4 + info.f7 + pa.total_allocated_bytes()
            return np.array([in_use, threading.active_count(), len(os.listdir("/proc/self/fd"))])

        before = after(20)
        print(*after(200) - before)
        """,
        db.url,
    )
    assert int(heap) < 200 * 2000
    assert (threads, files) == ("0", "0")


@linux_only
def test_it_works_after_fork(lite):
    lite.load([range(300)] * 200, "int")
    assert (
        in_a_new_process(
            """
        import multiprocessing, sys

        def job(_):
            return fpcore.read_sql(sys.argv[1], "lines", basket="basket", item="item").pairs(min_count=1)

        job(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*map(len, pool.map(job, range(2))))
        """,
            lite.url,
        )
        == ["44850"] * 2
    )


@pytest.mark.parametrize("value", [10**400, Decimal("sNaN")], ids=["huge", "signalling"])
def test_a_ratio_that_is_no_double_is_refused(value):
    with pytest.raises(fpcore.ArgumentError, match="min_lift="):
        fpcore.from_lists([[1, 2]]).pairs(min_count=1, min_lift=value)
