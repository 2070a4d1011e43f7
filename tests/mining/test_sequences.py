"""`followed_by` and `sequences`: against brute force, on known answers, against chance, and on bad input."""

import gzip
import random
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import combinations
from statistics import median

import numpy as np
import pyarrow as pa
import pytest

import fpcore
from fpcore.errors import ArgumentError, InputError, TooManyResults
from tests.support.choices import seeds

pytestmark = pytest.mark.kernel
DAY = 86_400 * 10**6


def shop(customers, days, items, **more):
    """Order lines, where each customer's lines of one day are a basket unless `order` says otherwise."""
    times = pa.array(np.asarray(days, np.int64) * DAY, pa.timestamp("us"))
    columns = {"order": np.arange(len(times)), "who": customers, "at": times, "sku": items} | more
    roles = {"by": "store"} if "store" in more else {}
    return fpcore.from_frame(pa.table(columns), basket="order", item="sku", customer="who", time="at", **roles)


def story(*histories):
    """Each history is a text such as "0:ab 3:c", which has a and b on day 0, and c on day 3."""
    steps = [(who, *step.split(":")) for who, history in enumerate(histories, 1) for step in history.split()]
    return shop(*zip(*((who, int(day), item) for who, day, items in steps for item in items), strict=True))


def random_shop(seed):
    """Some baskets, and each store's histories as lists of (day, items). It has guests, repeats and equal times."""
    rng, rows, histories = random.Random(seed), [], defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
    for order in range(rng.randint(5, 45)):
        store, who, day = rng.choice("xxy"), rng.choice([None, *range(1, 6)]) if order else 1, rng.randrange(8)
        for item in rng.choices("abcde", [5, 4, 3, 2, 1], k=rng.choice([1, 1, 2, 3])):
            rows.append((who, day, item, order, store))
            if who is not None:
                histories[store][who][day].add(item)
    rng.shuffle(rows)
    who, days, items, orders, stores = zip(*rows, strict=True)
    by_store = {store: [sorted(days.items()) for days in each.values()] for store, each in sorted(histories.items())}
    return shop(who, days, items, order=orders, store=stores), by_store


def days(limit):
    return None if limit is None else timedelta(days=limit)


def follows(earlier, later, limit):
    return earlier < later and (limit is None or later - earlier <= limit)


def brute_followers(histories, limit):
    gaps, buyers = defaultdict(list), Counter()
    for history in histories:
        buyers.update({item for _, items in history for item in items})
        first_gaps = {}
        for (t, lefts), (u, rights) in combinations(history, 2):
            for pair in ((left, right) for left in lefts for right in rights if follows(t, u, limit)):
                first_gaps.setdefault(pair, u - t)
        for pair, gap in first_gaps.items():
            gaps[pair].append(gap)
    rows = [
        (a, b, len(each), buyers[a], len(each) / buyers[a], len(gaps.get((b, a), ())), median(each))
        for (a, b), each in gaps.items()
    ]
    return sorted(rows, key=lambda row: (-row[2], row[0], row[1]))


def brute_sequences(histories, limit, least, most_size):
    counts = Counter()
    for history in histories:
        matches = set()
        for day, items in history:
            parts = [part for size in range(1, len(items) + 1) for part in combinations(sorted(items), size)]
            heads = {(), *(steps for steps, end in matches if follows(end, day, limit))}
            longer = [(*head, part) for head in heads for part in parts]
            matches |= {(steps, day) for steps in longer if sum(map(len, steps)) <= most_size}
        counts.update({steps for steps, _ in matches})
    return [
        (
            [list(step) for step in steps],
            sum(map(len, steps)),
            n,
            n / len(histories),
            n / counts[steps[:-1]] if len(steps) > 1 else None,
        )
        for steps, n in sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
        if n >= least
    ]


@pytest.mark.parametrize("seed", seeds(40))
def test_followers_against_brute_force(seed, monkeypatch):
    if seed % 5 == 0:
        monkeypatch.setattr("fpcore.mining.sequences.followers._MOST_KEPT", 3)
    (baskets, stores), limit, least = random_shop(seed), [None, 1, 2, 4][seed % 4], 1 + seed % 3
    everything = [(store, *row) for store, each in stores.items() for row in brute_followers(each, limit)]
    found = baskets.followed_by(within=days(limit), min_customers=least)
    assert [tuple(row)[:-2] for row in found] == [row for row in everything if row[3] >= least]
    assert all(0 < row.adjusted_lift < np.inf and 0 <= row.q_value <= 1 for row in found)

    aisles = {"a": 1, "b": 1, "c": 2, "d": 2, "e": 1}
    filters = {"left_only": list("abd"), "right_only": list("abce"), "category_rule": "same", "min_confidence": 0.5}
    some = baskets.with_categories(aisles).followed_by(within=days(limit), min_customers=least, **filters)
    assert list(some) == [
        row
        for row in found
        if row.left_item in "abd" and row.right_item in "abce" and row.confidence >= 0.5
        if aisles[row.left_item] == aisles[row.right_item]
    ]

    for rank_by, sign in {"customers": -1, "median_days": 1, "adjusted_lift": -1, "q_value": 1}.items():
        lists = defaultdict(list)
        for row in sorted(found, key=lambda row: (sign * round(getattr(row, rank_by), 10), -row.customers)):
            lists[row.store, -row.left_customers, row.left_item].append(row)
        best = baskets.followed_by(within=days(limit), min_customers=least, per_item=2, rank_by=rank_by)
        assert list(best) == [(*row, i + 1) for key in sorted(lists) for i, row in enumerate(lists[key][:2])]


@pytest.mark.parametrize("seed", seeds(40))
def test_sequences_against_brute_force(seed):
    (baskets, stores), limit, least = random_shop(seed), [None, 1, 2, 4][seed % 4], 1 + seed % 3
    everything = {store: brute_sequences(each, limit, least, 5) for store, each in stores.items()}
    shared = {"within": days(limit), "min_customers": least, "max_size": 5}
    sold = {item for each in stores.values() for history in each for _, items in history for item in items}
    rng = random.Random(seed)
    for _ in range(6):
        starts, ends = (rng.choice([None, rng.sample(sorted(sold), rng.randint(1, 2))]) for _ in range(2))
        min_size, top, share = rng.choice([1, 1, 2, 4]), rng.choice([None, None, 1, 7]), rng.choice([None, 0.5])
        wanted = {
            store: [
                (store, *row)
                for row in rows
                if row[1] >= min_size and row[3] >= (share or 0)
                if set(row[0][0]) & set(starts or sold) and set(row[0][-1]) & set(ends or sold)
            ]
            for store, rows in everything.items()
        }
        found = baskets.sequences(
            **shared, starts_with=starts, ends_with=ends, min_size=min_size, top=top, min_support=share
        )
        assert list(found) == [row for rows in wanted.values() for row in rows[:top]]


def test_a_first_match_that_is_too_early_does_not_hide_the_second():
    baskets = story("0:a 10:a 12:b 14:c", "0:a 2:b 9:b 10:c", "0:a 3:b")
    found = {str(row.steps): row.customers for row in baskets.sequences(min_customers=1, within=days(2))}
    assert (found["[['a'], ['b']]"], found["[['b'], ['c']]"], found["[['a'], ['b'], ['c']]"]) == (2, 2, 1)
    (row,) = baskets.followed_by(min_customers=1, within=days(2), left_only=["a"])
    assert (row.right_item, row.customers, row.left_customers, row.median_days) == ("b", 2, 3, 2)
    assert len(baskets.followed_by(min_customers=1, within=days(2) - timedelta(microseconds=1), left_only=["a"])) == 0
    assert len(baskets.followed_by(min_customers=1, within=timedelta.max)) == len(baskets.followed_by(min_customers=1))


def test_guests_are_left_out_and_reported():
    baskets = shop([1, 1, None, None], [0, 1, 0, 1], list("abab"))
    for result in (baskets.followed_by(min_customers=1), baskets.sequences(min_support=1, min_size=2)):
        assert [row.customers for row in result] == [1]
        assert result.run.rows_dropped == {"guest": 2}
    with pytest.raises(InputError, match="guests"):
        shop(pa.nulls(2, pa.int64()), [0, 1], list("ab")).sequences(top=1)


def test_nothing_frequent_gives_the_usual_columns():
    baskets, nothing = story("0:a 1:b", "0:c"), shop(pa.array([], pa.int64()), [], pa.array([], pa.string()))
    for each in (baskets, nothing):
        assert each.sequences(min_customers=2).columns == ["steps", "size", "customers", "support", "confidence"]
        assert len(each.sequences(min_customers=2, top=3)) == len(each.followed_by(min_customers=2, max_q=0.5)) == 0


def spmf(path):
    rows = []
    with gzip.open(path, "rt") as lines:
        for who, line in enumerate(lines, 1):
            steps = line.split("-2")[0].split("-1")
            rows += [(who, day, int(item)) for day, step in enumerate(steps) for item in step.split()]
    return shop(*zip(*rows, strict=True))


@pytest.mark.parametrize(
    ("name", "least", "patterns", "longer"),
    [("sign", 292, 518, 458), ("leviathan", 292, 3698, 3612), ("bms1", 120, 798, 530), ("quest_c10t2.5", 4000, 16, 4)],
)
def test_known_sequences(data, name, least, patterns, longer):
    baskets = spmf(data / "sequences" / f"{name}.spmf.gz")
    found = baskets.sequences(min_customers=least, threads=2)
    assert (len(found), len(baskets.sequences(min_customers=least, min_size=2))) == (patterns, longer)
    assert list(baskets.sequences(top=patterns - 3)) == list(found)[:-3]
    assert list(baskets.sequences(min_customers=least, threads=1)) == list(found)


def test_zakis_example(data):
    lines = [line.split() for line in (data / "sequences" / "zaki.txt").read_text().splitlines()]
    baskets = shop(*zip(*((who, int(day), item) for who, day, _, *items in lines for item in items), strict=True))
    assert len(baskets.sequences(min_customers=2)) == 18
    found = baskets.followed_by(within=days(10), min_customers=2)
    assert sorted(row.left_item + row.right_item for row in found) == ["BA", "DB", "DF", "FA"]


def test_known_followers(data):
    pytest.importorskip("duckdb")
    roles = {"basket": "InvoiceNo", "item": "StockCode", "customer": "CustomerID", "time": "InvoiceDate"}
    baskets = fpcore.read_file(data / "online_retail.csv.gz", **roles, where="Quantity > 0")
    month = {(row.left_item, row.right_item): row for row in baskets.followed_by(within=days(30), min_customers=10)}
    assert (len(month), sum(row.customers for row in month.values())) == (69_261, 980_019)
    row, again = month["22386", "85099B"], month["85099B", "85099B"]
    assert (row.customers, row.left_customers, row.reverse_customers, round(row.median_days, 4)) == (
        69,
        372,
        72,
        19.2076,
    )
    assert (again.customers, round(again.median_days, 4)) == (109, 20.0306)
    ever = baskets.followed_by(min_customers=10, threads=2).to_arrow()
    assert (len(ever), ever["customers"].to_numpy().sum()) == (603_797, 10_410_716)


def unlinked_lines(rng, n_customers=800):
    """Customers of very unequal appetite, who all draw from the same items of very unequal fame."""
    who = np.repeat(np.arange(1, n_customers + 1), np.ceil(rng.lognormal(2.5, 1, n_customers)).astype(int))
    fame = 1 / np.arange(3, 203)
    return who, rng.integers(0, 20, len(who)) * 5, rng.choice(len(fame), len(who), p=fame / fame.sum())


@pytest.mark.parametrize("limit", [None, 20])
def test_chance_is_calibrated(limit):
    n_with_findings = 0
    for seed in seeds(20):
        found = shop(*unlinked_lines(np.random.default_rng(seed))).followed_by(within=days(limit), min_customers=1)
        lifts = found.to_arrow()["adjusted_lift"].to_numpy()
        expected = found.to_arrow()["customers"].to_numpy() / lifts
        assert np.median(lifts[expected >= 10]) == pytest.approx(1, abs=0.05)
        assert np.median(lifts[np.argsort(-expected)[:50]]) == pytest.approx(1, abs=0.05)
        n_with_findings += found.to_arrow()["q_value"].to_numpy().min() <= 0.05
    assert n_with_findings <= 2


@pytest.mark.parametrize("seed", [134, 757, 943, 1479])
def test_the_nested_windows_of_a_few_histories_give_no_finding(seed):
    rng = np.random.default_rng(seed)
    n, n_items = rng.choice([3, 20, 200, 3000]), rng.choice([1, 2, 5, 30, 80])
    fame = rng.dirichlet(np.ones(n_items) * rng.choice([0.1, 5]))
    who, when = rng.integers(1, rng.choice([2, 4, 40]), n), rng.integers(0, rng.choice([2, 5, 50]), n)
    found = shop(who, when, rng.choice(n_items, n, p=fame)).followed_by(
        min_customers=1, within=days([None, 2][seed % 2])
    )
    assert min(row.q_value for row in found) > 0.05


def test_a_planted_order_is_found_and_its_reverse_is_not():
    rng = np.random.default_rng(0)
    who, when, items = unlinked_lines(rng)
    buyers, first_days = np.arange(1, 61), rng.integers(0, 90, 60)
    planted = [*buyers, *buyers], [*first_days, *first_days + 7], [900] * 60 + [901] * 60
    baskets = shop(*(np.append(*both) for both in zip((who, when, items), planted, strict=True)))
    (row,) = baskets.followed_by(within=days(20), min_customers=3, max_q=0.05)
    assert (row.left_item, row.right_item, row.customers, row.reverse_customers, row.median_days) == (
        900,
        901,
        60,
        0,
        7,
    )
    assert row in list(baskets.followed_by(within=days(20), min_customers=3))


def test_the_order_of_rows_and_the_threads_change_nothing():
    rng = np.random.default_rng(1)
    columns = unlinked_lines(rng, 2500)
    order = rng.permutation(len(columns[0]))
    one, other = shop(*columns), shop(*(column[order] for column in columns))
    for method in ("followed_by", "sequences"):
        options = {"min_customers": 60, "within": days(10)}
        assert list(getattr(one, method)(**options, threads=1)) == list(getattr(other, method)(**options, threads=3))


def test_one_customer_with_too_many_pairs_gets_advice_that_works(monkeypatch):
    monkeypatch.setattr("fpcore.mining.sequences.followers.limits.DEFAULT_MAX_RESULTS", 1000)

    def followers(n_items, **options):
        """Customer 1 buys every item in turn, and then each has a second buyer."""
        baskets = shop([1] * n_items + [*range(2, n_items + 2)], [*range(n_items)] * 2, [*range(n_items)] * 2)
        return len(baskets.followed_by(**{"per_item": 1, "max_results": 1000, **options}))

    assert followers(89) == 88
    with pytest.raises(TooManyResults, match=r"Customer 1 .* 4,005 pairs .* limit is 4,000.*min_customers= to 2"):
        followers(90)
    assert followers(90, within=days(10)) == followers(90, max_results=1002) == 89
    assert followers(632, min_customers=2) == 0
    with pytest.raises(TooManyResults, match=r"limit is 200,000. Leave that customer out when you read, shorten"):
        followers(633, min_customers=2)


def test_one_long_history_costs_no_square_and_no_stack():
    n = 100_000
    crawler = shop([1] * n + [2, 2], [*range(n), 0, 1], [*range(n), 5, 9])
    assert [(row.left_item, row.right_item) for row in crawler.followed_by(min_customers=2)] == [(5, 9)]
    assert len(crawler.sequences(min_customers=2)) == 3
    with pytest.raises(TooManyResults, match="min_customers="):
        crawler.followed_by(min_customers=1, max_results=10**6)
    pacing = shop([1] * n, range(n), np.arange(n) % 7)
    assert len(pacing.followed_by(min_customers=1)) == len(pacing.sequences(min_customers=1, max_size=2)) - 7 == 49
    assert len(shop([1] * 3000, range(3000), [0] * 3000).sequences(min_customers=1, within=days(1))) == 3000
    with pytest.raises(TooManyResults, match="max_size="):
        shop([1] * 6000, range(6000), [0] * 6000).sequences(min_customers=1)


def test_billions_of_patterns_are_refused_long_before_they_are_listed():
    twins = shop(np.repeat(np.arange(1, 201), 60), np.tile(np.arange(60), 200), np.tile(np.arange(60), 200))
    with pytest.raises(TooManyResults, match=r"far more .* at 200 of 200 customers"):
        twins.sequences(min_support=1)
    assert len(twins.sequences(top=5, min_size=58)) == 5
    assert len(twins.sequences(min_support=1, min_size=59)) == 61
    assert len(twins.sequences(min_support=1, ends_with=[3])) == len(twins.sequences(min_support=1, starts_with=[56]))
    with pytest.raises(TooManyResults, match="max_results=1,829"):
        twins.sequences(min_support=1, max_size=2, max_results=1829)
    assert len(twins.sequences(min_support=1, max_size=2, max_results=1830)) == 1830


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("followed_by", {}, "needs a threshold"),
        ("followed_by", {"min_customers": 0.5}, "min_customers= must be a whole number"),
        ("followed_by", {"min_customers": 1, "within": 30}, "within= must be a positive"),
        ("followed_by", {"min_customers": 1, "rank_by": "q_value"}, "needs per_item="),
        ("followed_by", {"per_item": 1, "rank_by": "lift"}, "rank_by= must be"),
        ("sequences", {}, "needs a threshold"),
        ("sequences", {"min_support": 10}, "use min_customers="),
        ("sequences", {"top": 1, "within": "30d"}, "within= must be a positive"),
        ("sequences", {"top": 1, "within": timedelta(0)}, "within= must be a positive"),
        ("sequences", {"top": 1, "min_size": 3, "max_size": 2}, "above max_size"),
    ],
)
def test_bad_arguments(method, options, message):
    with pytest.raises(ArgumentError, match=message):
        getattr(story("0:a 1:b"), method)(**options)


@pytest.mark.parametrize("method", ["followed_by", "sequences"])
@pytest.mark.parametrize(("given", "missing"), [({"time": "at"}, "customer="), ({"customer": "who"}, "time=")])
def test_both_need_customers_and_times(method, given, missing):
    table = pa.table({"id": [1], "sku": ["a"], "who": [1], "at": ["2024-01-01"]})
    with pytest.raises(ArgumentError, match=f"{method} needs .* {missing}"):
        getattr(fpcore.from_frame(table, basket="id", item="sku", **given), method)(min_customers=1)


@pytest.mark.parametrize(("clock", "waits"), [("", [30]), (" 09:00", [])])
def test_dates_are_whole_days_apart_across_a_change_of_the_clocks(clock, waits):
    lines = pa.table({"who": [1, 1, 1], "sku": list("abc"), "at": [f"2026-10-10{clock}", f"2026-11-09{clock}", None]})
    events = fpcore.from_frame(lines, item="sku", customer="who", time="at", time_zone="America/Chicago")
    assert [row.median_days for row in events.followed_by(within=timedelta(30), min_customers=1)] == waits
