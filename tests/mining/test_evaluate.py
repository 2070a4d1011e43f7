"""`evaluate` refuses what was mined, and sets its rates beside a fair baseline."""

import random
from datetime import date, timedelta

import pyarrow as pa
import pytest

import fpcore

FIRST_DAY = date(2026, 1, 1)


def noise(n_orders, seed=0, first_day=FIRST_DAY):
    rng = random.Random(seed)
    return pa.Table.from_pylist(
        [
            {"order": order, "day": first_day + timedelta(100 * order // n_orders), "sku": sku}
            for order in range(n_orders)
            for sku in rng.sample(range(300), 3)
        ]
    )


def read(lines, **options):
    return fpcore.from_frame(lines, basket="order", item="sku", **options)


@pytest.fixture(params=["in memory", "from a file"])
def kept(request, tmp_path):
    def keep(result):
        if request.param == "in memory":
            return result
        result.to_file(tmp_path / "result.parquet")
        return fpcore.read_result(tmp_path / "result.parquet")

    return keep


def test_mined_baskets_are_refused(kept):
    lines = noise(5000)
    baskets = read(lines, time="day")
    as_text = lines.cast(pa.schema([(name, pa.string()) for name in lines.column_names]))
    lists = kept(baskets.filter(exclude_items=range(100)).partners(rank_by="cosine", fill=False))
    latest = baskets.split(last=timedelta(days=3))[1].filter(exclude_items=range(100))
    for again in (baskets, latest, read(lines), read(as_text, time="day")):
        with pytest.raises(fpcore.InputError, match="100% of the held-out baskets were mined"):
            lists.evaluate(again)


def test_other_baskets_are_judged(kept):
    baskets = read(noise(5000), time="day")
    lists = kept(baskets.filter(until="2026-03-01").pairs(min_count=1))
    same_keys = read(noise(5000, seed=1), time="day")
    next_year = read(noise(5000, first_day=date(2027, 1, 1)), time="day")
    for held_out in (baskets.filter(since="2026-03-01"), baskets.filter(since="2026-02-20"), same_keys):
        assert lists.evaluate(held_out)[0].hit_rate < 0.4
    assert lists.evaluate(next_year)[0].baskets == 5000
    with pytest.raises(fpcore.InputError, match="were mined"):
        lists.evaluate(baskets)


def test_baskets_with_no_key_match_only_as_a_whole(kept):
    orders = [["tea", "jam"], ["tea", "bun"]] * 50
    lists = kept(fpcore.from_lists(orders).partners())
    assert lists.evaluate(fpcore.from_lists(orders[:98]))[0].hit_rate == 1
    one = kept(fpcore.from_lists([["tea", "jam"]]).partners())
    assert one.evaluate(fpcore.from_lists([["tea", "jam", "new"]]))[0].baskets == 1
    for again in (orders, orders[::-1]):
        with pytest.raises(fpcore.InputError, match="were mined"):
            lists.evaluate(fpcore.from_lists(again))


def test_the_baseline_is_the_better_of_all_time_and_recent_best_sellers(kept):
    def orders(*runs):
        days = [(day, skus) for first, last, skus in runs for day in range(first, last)]
        rows = [{"order": day, "day": FIRST_DAY + timedelta(day), "sku": sku} for day, skus in days for sku in skus]
        return read(pa.Table.from_pylist(rows), time="day")

    pairs = kept(
        orders((0, 100, ["fan", "hat"]), (100, 114, ["holly", "ivy"]), (114, 115, ["a", "b"])).pairs(min_count=50)
    )
    for skus, rate in ((["holly", "ivy"], 1), (["fan", "hat"], 1), (["a", "b"], 0)):
        assert [row.best_sellers for row in pairs.evaluate(orders((200, 205, skus)), n=1)] == [rate, rate]
