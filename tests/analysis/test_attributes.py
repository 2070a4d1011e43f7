"""On a table of attributes, chance keeps each value in its column."""

import csv
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import fpcore
from tests.analysis.support import by_key, corrected

N_ROWS = 6000
SHARES = {"a": [0.5, 0.5], "b": [0.9, 0.07, 0.03], "c": [0.4, 0.3, 0.2, 0.1], "d": [1 / 3] * 3, "e": [0.7, 0.2, 0.1]}
CHANCE = ["expected_count", "q_value"]


def survey(seed, blanks=None, is_linked=False, shares=SHARES):
    """Independent columns of text, with None for a blank. If linked, `c=1` often brings `d=2`."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.choice(len(of), N_ROWS, p=of) for name, of in shares.items()}
    if is_linked:
        columns["d"][(columns["c"] == 1) & (rng.random(N_ROWS) < 0.4)] = 2
    by_row = rng.choice([0.02, 0.6], N_ROWS)
    rates = {None: [0] * 5, "by column": [0, 0.1, 0.5, 0.2, 0.3], "by row": [by_row] * 5}[blanks]
    return {
        name: np.where(rng.random(N_ROWS) < rate, None, values.astype(str)).tolist()
        for (name, values), rate in zip(columns.items(), rates, strict=False)
    }


def named(columns):
    return {name: [value and f"{name}={value}" for value in values] for name, values in columns.items()}


def as_frame(columns, folder=None, **options):
    return fpcore.from_frame(pa.table(columns), layout="attributes", **options)


def written(columns, folder):
    with open(folder / "survey.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return folder / "survey.csv"


def as_file(columns, folder):
    return fpcore.read_file(written(columns, folder), layout="attributes")


def as_one_hot(columns, folder):
    cells = named(columns).values()
    flags = {item: [cell == item for cell in column] for column in cells for item in set(column) - {None}}
    return fpcore.from_frame(pa.table(flags))


def as_item_columns(columns, folder):
    return fpcore.read_file(written(named(columns), folder), item=list(columns))


def as_lists(columns, folder):
    return fpcore.from_lists([list(filter(None, row)) for row in zip(*named(columns).values(), strict=True)])


def findings(baskets, before=None):
    results = [baskets.pairs(min_count=1, max_q=0.05), baskets.avoided_pairs()]
    results += [baskets.compare(before, min_count=1, max_q=0.05)] if before else []
    return [{tuple(sorted((row.left_item, row.right_item))) for row in result} for result in results]


def expectations(baskets):
    rows = by_key(baskets.pairs(min_count=1, orient="value", measures=CHANCE), 2)
    return {pair: row["expected_count"] for pair, row in rows.items()}


@pytest.mark.parametrize("read", [as_frame, as_file, as_one_hot, as_item_columns, as_lists])
@pytest.mark.parametrize("blanks", [None, "by column", "by row"])
def test_only_linked_columns_are_found(read, blanks, tmp_path):
    other_shares = SHARES | {"a": [0.9, 0.1], "c": [0.1, 0.2, 0.2, 0.3, 0.2]}
    plain, before = read(survey(1, blanks), tmp_path), read(survey(2, shares=other_shares), tmp_path)
    assert findings(plain, before) == [set(), set(), set()]
    linked, avoided, changed = findings(read(survey(3, blanks, is_linked=True), tmp_path), before)
    assert ("c=1", "d=2") in linked & changed and ("c=1", "d=0") in avoided
    assert {(left[0], right[0]) for left, right in linked | avoided | changed} == {("c", "d")}


@pytest.mark.usefixtures("many_threads")
def test_a_full_table_is_tested_for_independence_across_columns_in_each_segment():
    columns = survey(4, is_linked=True)
    columns["shop"] = ["N" if value == "0" else "S" for value in columns["e"]]
    baskets, cells = as_frame(columns, by="shop"), {name: np.array(values) for name, values in columns.items()}
    more, fewer = {}, {}
    for shop in "NS":
        marks = {(name, v): (cells[name] == v)[cells["shop"] == shop] for name in SHARES for v in "0123"}
        figures = {
            (shop, "=".join(left), "=".join(right)): ((one & other).sum(), one.sum() * other.mean())
            for (left, one), (right, other) in combinations(marks.items(), 2)
            if left[0] != right[0] and one.any() and other.any()
        }
        q = corrected({pair: stats.poisson.sf(n - 1, mean) for pair, (n, mean) in figures.items()})
        more |= {pair: pytest.approx((mean, q[pair])) for pair, (n, mean) in figures.items() if n}
        figures = {pair: (n, mean) for pair, (n, mean) in figures.items() if mean >= 50}
        q = corrected({pair: stats.poisson.cdf(n, mean) for pair, (n, mean) in figures.items()})
        fewer |= {pair: pytest.approx((mean, q[pair])) for pair, (n, mean) in figures.items() if q[pair] <= 0.4}

    def of(result):
        return {pair: tuple(row[name] for name in CHANCE) for pair, row in by_key(result, 3).items()}

    assert of(baskets.pairs(min_count=1, orient="value", measures=CHANCE)) == more
    assert of(baskets.avoided_pairs(min_expected=50, max_q=0.4)) == fewer != {}


def test_names_and_values_that_hold_the_separator():
    a, b, c, *_ = survey(5).values()
    columns = {"k": [f"v=x{value}" for value in a], "k=v": b, "=": [f"={value}=" for value in c]}
    assert findings(as_frame(columns)) == [set(), set()]
    with pytest.raises(fpcore.InputError, match="both give the item 'k=v=1'"):
        as_frame({"k": ["v=1"], "k=v": ["1"]})


def test_item_columns_are_attributes_only_if_they_share_no_value():
    columns = {name: [f"{value}{name}" for value in values] for name, values in survey(6).items()}
    assert findings(fpcore.from_frame(pa.table(columns), item=list(columns))) == [set(), set()]
    columns["a"][-1] = "0b"
    baskets, lists = fpcore.from_frame(pa.table(columns), item=list(columns)), zip(*columns.values(), strict=True)
    assert expectations(baskets) == expectations(fpcore.from_lists(list(lists)))


@pytest.mark.parametrize("blanks", [None, "by row"])
def test_parts_of_a_table_are_tables(blanks):
    days = [date(2026, 1, 1) + timedelta(row % 30) for row in range(N_ROWS)]
    baskets = as_frame(survey(7, blanks) | {"day": days}, time="day")
    assert findings(*baskets.split(share=0.4)) == findings(*baskets.split(last=timedelta(9))) == [set()] * 3
    later = baskets.filter(since="2026-01-12", exclude_items=["a=0", "c=1", "c=3"])
    assert findings(later, baskets.filter(until="2026-01-12")) == [set()] * 3


def test_excluding_items_changes_no_other_expectation():
    baskets = as_frame(survey(8, "by row", is_linked=True))
    rest = baskets.filter(exclude_items=["a=0", "a=1", "c=0", "c=2", "c=3", "d=0", "d=1"])
    assert expectations(rest).items() <= expectations(baskets).items()
    assert findings(rest) == [{("c=1", "d=2")}, set()]


def test_a_few_rows_with_one_key_are_still_a_table():
    keys = [row - (row % 100 == 1) for row in range(N_ROWS)]
    assert findings(as_frame(survey(9) | {"id": keys}, basket="id")) == [set(), set()]


def test_more_columns_than_a_word_has_bits():
    columns = np.random.default_rng(10).integers(0, 2, (70, 2000))
    assert findings(as_frame({f"q{place}": values for place, values in enumerate(columns)})) == [set(), set()]


def test_substitutes_among_other_items_are_no_table():
    held = np.random.default_rng(11).random((3000, 12)) < 0.7
    held[:, [1, 3, 5]] &= ~held[:, [0, 2, 4]]
    _, avoided = findings(fpcore.from_lists([np.flatnonzero(row).tolist() for row in held]))
    assert {(0, 1), (2, 3), (4, 5)} <= avoided


@pytest.mark.parametrize("columns", [{"a": ["x", "y"]}, {"a": pa.nulls(2, pa.string()), "b": pa.nulls(2, pa.string())}])
def test_tables_with_no_pair(columns):
    assert findings(as_frame(columns)) == [set(), set()]
