"""A cut in time leaves no future in the past, and is not led astray by a wrong date."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from fpcore import InputError
from fpcore.encoding.subsets import filter_baskets, split_baskets
from tests.encoding.support import encode

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

START = datetime(2026, 1, 1)
WEEK = timedelta(7)


def on_days(baskets, start=START):
    """Each basket is a list of the days of its rows."""
    rows = [(key, start + timedelta(day)) for key, days in enumerate(baskets) for day in days]
    keys, times = zip(*rows, strict=True)
    return encode({"basket": keys, "item": range(len(rows)), "at": times}, time="at", batch_rows=50)


def one_row_each(days, start=START):
    return on_days([[day] for day in days], start)


def with_late_rows(n_late):
    """A week back from the latest, 100 baskets are past."""
    return on_days([[day, 106] if day < n_late else [day] for day in range(107)])


def test_a_split_is_refused_where_many_past_baskets_reach_into_the_future():
    assert list(map(len, split_baskets(with_late_rows(5), last=WEEK))) == [100, 7]
    with pytest.raises(InputError, match=r"Of 100 baskets .* 6 have .* 2026-01-01 to 2026-04-17"):
        split_baskets(with_late_rows(6), last=WEEK)
    assert sum(map(len, split_baskets(with_late_rows(100), share=0.5))) == 107


def test_last_times_follow_a_filter():
    assert len(split_baskets(filter_baskets(with_late_rows(20), exclude_baskets=range(20)), last=WEEK)[0]) == 80


def test_short_stays_may_cross_the_cut():
    assert list(map(len, split_baskets(on_days([[day, day + 5] for day in range(20)]), last=WEEK))) == [13, 7]


def test_a_filter_only_warns():
    with pytest.warns(UserWarning, match="Of 50 baskets .* 6 have"):
        assert len(filter_baskets(with_late_rows(6), until=START + timedelta(50))) == 50
    assert len(filter_baskets(with_late_rows(6), until=START + timedelta(107))) == 107
    assert len(filter_baskets(on_days([[0.99, 1.01]]), until=START + timedelta(1))) == 1


BUSY_YEAR = [day / 10 for day in range(3650)]


@pytest.mark.parametrize("start", [START, START.replace(tzinfo=UTC)], ids=["naive", "aware"])
@pytest.mark.parametrize(
    "usual, strays",
    [
        ([0, 59, 60], [13209]),
        ([0, 0, 0], [13209]),
        (range(20), [380]),
        (range(100), [13209, 13209, 13600, 2_900_000]),
        (BUSY_YEAR, [390]),
        ([-20454, *BUSY_YEAR], [420]),
    ],
    ids=["tiny", "one day", "a year ahead", "several", "ordered ahead", "1970 too"],
)
def test_stray_dates_are_named(usual, strays, start):
    baskets = one_row_each([*strays, *usual], start)
    with pytest.raises(InputError, match=f"dated {(start + timedelta(strays[0])).date()}") as refusal:
        split_baskets(baskets, last=WEEK)
    mended = filter_baskets(baskets, until=re.search("until='(.*?)'", str(refusal.value))[1])
    assert sum(map(len, split_baskets(mended, last=WEEK))) == len(usual)


@pytest.mark.parametrize(
    "days, last, n_held_out",
    [
        ([0], 7, 1),
        ([0, 1, 59], 7, 1),
        ([0, 365, 730], 7, 1),
        ([-20454, 0, 1], 7, 2),
        ([*BUSY_YEAR, 368], 1, 1),
        ([*BUSY_YEAR, 390], 90, 650),
        ([year * 365 + day / 10 for year in range(3) for day in range(200)], 7, 70),
    ],
    ids=["one", "sparse", "yearly", "1970", "after a weekend", "a long stretch", "seasonal"],
)
def test_ordinary_gaps(days, last, n_held_out):
    assert len(split_baskets(one_row_each(days), last=timedelta(last))[1]) == n_held_out
