"""Each basket's time, and the subsets that go by it."""

import random
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest

from fpcore import ArgumentError, InputError
from fpcore.encoding.subsets import filter_baskets, split_baskets
from tests.encoding.support import contents, encode
from tests.support.choices import seeds

START = datetime(2026, 1, 1)


def one_each(times, **roles):
    return encode({"basket": range(len(times)), "item": ["a"] * len(times), "at": times}, time="at", **roles)


def times_of(baskets):
    times = baskets.catalog.times
    moments = pa.array(times.micros, pa.timestamp("us", times.zone), mask=~times.present).to_pylist()
    return {baskets.catalog.basket_key(basket): moment for basket, moment in enumerate(moments)}


@pytest.mark.filterwarnings("ignore:until= keeps whole baskets")
@pytest.mark.parametrize("seed", seeds(25))
def test_earliest_times_filters_and_splits(seed):
    rng = random.Random(seed)
    keys = rng.choices([None, *range(12)], k=40)
    moments = [rng.choice([None, START + timedelta(days=(key or 0) % 7 + rng.randrange(3))]) for key in keys]
    columns = {"basket": keys, "item": rng.choices(["a", "b", None], k=40), "at": moments}
    columns["shop"] = [key and key % 3 for key in keys]
    baskets = encode(columns, time="at", by="shop" if seed % 2 else None)
    earliest = {
        key: min((at for other, at in zip(keys, moments, strict=True) if other == key and at), default=None)
        for key in set(keys) - {None}
    }
    assert times_of(baskets) == earliest

    timed = {key: at for key, at in earliest.items() if at}
    since, until = START + timedelta(days=2), START + timedelta(days=6)
    within = filter_baskets(baskets, since=since.date(), until=until)
    assert times_of(within) == {key: at for key, at in timed.items() if since <= at < until}
    past, held_out = split_baskets(baskets, last=timedelta(days=3))
    assert times_of(held_out) == {key: at for key, at in timed.items() if max(timed.values()) - at < timedelta(days=3)}
    assert times_of(past) | times_of(held_out) == timed and len(past) + len(held_out) == len(timed)
    for part in within, past, held_out:
        assert contents(part).items() <= contents(baskets).items()
        assert 40 - sum(part.catalog.dropped.values()) == sum(map(len, contents(part).values()))


@pytest.mark.parametrize(
    "value, time_format, expected",
    [
        ("2026-03-04", None, datetime(2026, 3, 4)),
        (" 2026-03-04T05:06:07.123456789 ", None, datetime(2026, 3, 4, 5, 6, 7, 123456)),
        ("2026-03-04 05:06+02", None, datetime(2026, 3, 4, 3, 6, tzinfo=UTC)),
        ("2026-03-04T05:06:00Z", None, datetime(2026, 3, 4, 5, 6, tzinfo=UTC)),
        ("3/4/2026 5:30", "%d/%m/%Y %H:%M", datetime(2026, 4, 3, 5, 30)),
        ("3/4/26", "%m/%d/%y", datetime(2026, 3, 4)),
        ("04.03.2026 07.25", "%d.%m.%Y %S.%f", datetime(2026, 3, 4, 0, 0, 7, 250000)),
        (20260304, "%Y%m%d", datetime(2026, 3, 4)),
        (86400.5, "%s", datetime(1970, 1, 2, 0, 0, 0, 500000, UTC)),
        (1772582400, "%s", datetime(2026, 3, 4, tzinfo=UTC)),
        ("2026-03-04 05:06:00 -0800", None, datetime(2026, 3, 4, 13, 6, tzinfo=UTC)),
        ("4/3/2026 5:06 +05:30", "%d/%m/%Y %H:%M %z", datetime(2026, 3, 3, 23, 36, tzinfo=UTC)),
        ("Wed Mar 04 05:06:00 +0100 2026", "%a %b %d %T %z %Y", datetime(2026, 3, 4, 4, 6, tzinfo=UTC)),
        ("Mar 4, 2026 5:06 PM PST", "%b %-d, %Y %I:%M %p %Z", datetime(2026, 3, 4, 17, 6)),
        ("3/4/2026 1:05 PM", "%m/%d/%Y %H:%M %p", datetime(2026, 3, 4, 13, 5)),
        ("3/4/2026 12:05 AM", "%m/%d/%Y %H:%M %p", datetime(2026, 3, 4, 0, 5)),
        ("3/4/2026 13:05 PM", "%m/%d/%Y %H:%M %p", datetime(2026, 3, 4, 13, 5)),
        ("2026-W01-1", "%G-W%V-%u", datetime(2025, 12, 29)),
        ("2026-063", "%Y-%j", datetime(2026, 3, 4)),
        ("2026-03", "%Y-%m", datetime(2026, 3, 1)),
        (" ", None, None),
        ("", "%d/%m/%Y %z", None),
        ("", "%s", None),
        (date(2026, 3, 4), None, datetime(2026, 3, 4)),
    ],
)
def test_forms_of_time(value, time_format, expected):
    assert times_of(one_each([value, None], time_format=time_format)) == {0: expected, 1: None}


@pytest.mark.parametrize(
    "values, time_format, message",
    [
        (["2026-01-01", "03/04/2026", "2026-01-02"], None, "'03/04/2026'.*never guessed"),
        (["9999-12-31", "2026-02-30"], None, "'2026-02-30'"),
        (["2026-01-01 10:00+01:75"], None, "not an ISO"),
        (["2026-01-01 10:00", "2026-01-01 10:00Z"], None, "mixes times"),
        (["30/02/2026"], "%d/%m/%Y", "'30/02/2026'"),
        (["01/02/26"], "%d/%m/%Y", "'01/02/26'"),
        (["01/13/2026"], "%d/%m/%Y", "'01/13/2026'"),
        ([20260101], None, "time_format="),
        ([1767225600000], "%s", "'1767225600000'.*between the years"),
        (["1e300"], "%s", "'1e300'"),
        (["01/02/2926"], "%d/%m/%Y", "between the years"),
        (["01/02/2026 10:00"], "%d/%m/%Y %H:%M%z", "'01/02/2026 10:00'"),
    ],
)
def test_times_that_are_refused(values, time_format, message):
    with pytest.raises(InputError, match=message):
        one_each(values, time_format=time_format)


@pytest.mark.parametrize(
    "time_format",
    ["%d/%M/%Y", "%F %H:%m", "%F %I:%M", "%F %H:%S", "%d/%m", "%Y-W%V-%u", "%G-%m-%d", "%Y-%W", "%Y %Q", "%s.%f"],
)
def test_formats_that_cannot_be_meant(time_format):
    with pytest.raises(ArgumentError, match="cannot be meant"):
        one_each(["01/02/2026"], time_format=time_format)


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%d %H:%M:%S %z", "%Y-%m-%d %H:%M:%S%z"])
def test_one_offset_is_the_columns_zone(time_format):
    baskets = one_each(["2026-01-31 23:30:00 -0800", ""], time_format=time_format)
    assert contents(filter_baskets(baskets, until="2026-02-01")).keys() == {0}


def test_a_date_is_midnight_in_the_columns_zone():
    moments = [datetime(2026, 6, 30, 21, 59, tzinfo=UTC), datetime(2026, 6, 30, 22, tzinfo=UTC)]
    texts = [moment.astimezone(timezone(timedelta(hours=2))).isoformat() for moment in moments]
    for column in pa.array(moments, pa.timestamp("s", "Europe/Paris")), texts:
        for bound in date(2026, 7, 1), "2026-07-01", np.datetime64("2026-07-01"), moments[1]:
            assert contents(filter_baskets(one_each(column), since=bound)).keys() == {1}
        with pytest.raises(ArgumentError, match="has no time zone"):
            filter_baskets(one_each(column), since=START)


def test_bounds_that_are_refused():
    baskets = one_each([START])
    for bounds, message in [
        ({"until": START.replace(tzinfo=UTC)}, "have none"),
        ({"since": "1/2/2026"}, "must be a date"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "later than"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            filter_baskets(baskets, **bounds)
    with pytest.raises(ArgumentError, match="time="):
        split_baskets(encode({"basket": [1], "item": [1]}), last=timedelta(1))
    for arguments in {}, {"last": 14}, {"share": 1}, {"share": 0.1, "last": timedelta(1)}:
        with pytest.raises(ArgumentError):
            split_baskets(baskets, **arguments)


def test_a_time_beside_lists_and_within_the_key():
    days = [date(2026, 1, 2), date(2026, 1, 1)]
    assert times_of(encode({"item": [["a", "b"], []], "at": days}, None, time="at"))[1] == START
    keyed = encode({"basket": [1, 1], "item": ["a", "b"], "at": days}, ["basket", "at"], time="at")
    assert times_of(keyed)[1, days[1]] == START
