"""The checks of a write, and several writes in one transaction."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

import fpcore
from fpcore import ArgumentError, CheckFailed, Checks, TargetError
from fpcore.db.write import TableWrite, write_tables
from fpcore.result import mined_table
from tests.db.test_released import RELEASES, load
from tests.support.databases import not_on

BASKETS = [["tea", "bun", "jam"], ["tea", "bun"], ["tea", "jam"], ["oat"]]
ANY_CHURN = Checks(max_churn=0.999)


def pairs(copies=1):
    return fpcore.from_lists(BASKETS * copies).pairs(min_count=1)


def timed(*times):
    lines = pa.table({"id": [n for n in range(len(times)) for _ in "ab"], "sku": ["a", "b"] * len(times)})
    lines = lines.append_column("at", pa.array([each for each in times for _ in "ab"]))
    return fpcore.from_frame(lines, basket="id", item="sku", time="at").pairs(min_count=1)


def test_a_fallen_feed_is_refused_and_is_no_baseline(db):
    assert "max_drop had nothing to compare with" in str(pairs(100).to_sql(db.url, "p", log="runs"))
    before = db.run("SELECT * FROM p")
    for dry_run in (True, False, False):
        with pytest.raises(CheckFailed, match=r"baskets fell by 76%.* 400 to 96.* allows 75%.*checks=False"):
            pairs(24).to_sql(db.url, "p", log="runs", dry_run=dry_run)
    assert db.run("SELECT * FROM p") == before
    assert db.run("SELECT count(*) FROM runs") == [(1,)]
    assert pairs(25).to_sql(db.url, "p", log="runs").checks == {"max_drop": 0.75}
    assert pairs(1).to_sql(db.url, "p", log="runs", checks=False).checks == {}
    assert pairs(1).to_sql(db.url, "p", log="runs").checks == {"max_drop": 0}


def test_a_drop_is_measured_within_a_partition(db):
    def drop(copies, store):
        partition = {"store": store, "day": date(2026, 1, 1)}
        report = pairs(copies).to_sql(db.url, "p", partition=partition, log="runs", checks=Checks(max_drop=0.99))
        return report.checks["max_drop"]

    assert [drop(10, "small"), drop(100, "large"), drop(10, "small"), drop(50, "large")] == [None, 0, 0, 0.5]
    assert drop(40, "new") == 0.2


def test_a_respelt_table_keeps_its_last_run(db):
    pairs(100).to_sql(db.url, "p", log="runs")
    in_full = {"postgres": "public.p", "mysql": f"{db.engine.url.database}.p"}.get(db.kind, "MAIN.P")
    assert pairs(50).to_sql(db.url, in_full, log="runs").checks == {"max_drop": 0.5}
    assert pairs(25).to_sql(db.url, "p", log="runs").checks == {"max_drop": 0.5}
    if db.is_postgres:
        db.run("CREATE SCHEMA other")
        for other in ("other.p", "P"):
            assert pairs().to_sql(db.url, other, log="runs").checks == {"max_drop": None}


def test_where_the_default_applies(lite):
    def write(result, table="p", **options):
        return result.to_sql(lite.url, table, log="runs", **options).checks

    write(pairs(100))
    assert write(pairs(), "other") == {"max_drop": None}
    assert write(pairs(), "history", partition={"day": 1}) == {}
    assert write(fpcore.from_lists(BASKETS).tree(min_count=1), "tree") == {}
    assert write(pairs().recommend(["tea"]), "offers") == {}
    assert fpcore.write_sql(pairs().to_arrow(), lite.url, "f", key=["left_item", "right_item"], log="runs").checks == {}
    with pytest.raises(CheckFailed, match="max_drop"):
        write(pairs(), checks=Checks(max_churn=0.5))
    assert write(pairs(), checks=Checks(max_drop=1)) == {}


def test_an_empty_result_is_refused_as_empty(lite):
    pairs().to_sql(lite.url, "p", log="runs")
    with pytest.raises(TargetError, match="allow_empty") as refusal:
        fpcore.from_lists([]).pairs(min_count=1).to_sql(lite.url, "p", log="runs")
    assert not isinstance(refusal.value, CheckFailed)


def test_churn_goes_by_items_and_not_by_ranks_ids_or_orientation(db):
    before = fpcore.from_lists([["a", "b", "c"], ["a", "b"], ["a"], ["d", "e"]])
    after = fpcore.from_lists([["a", "b", "c"], ["c", "b"], ["c"], ["d", "f"]])
    methods = {
        "pairs": (lambda baskets: baskets.pairs(min_count=1), 1 / 4),
        "partners": (lambda baskets: baskets.partners(2, rank_by="cosine", fill=False), 2 / 8),
        "itemsets": (lambda baskets: baskets.itemsets(min_count=1, min_size=1), 2 / 10),
        "rules": (lambda baskets: baskets.rules(min_count=1, min_confidence=0), 2 / 11),
    }
    for table, (mine, share) in methods.items():
        assert mine(before).to_sql(db.url, table, checks=ANY_CHURN).checks == {"max_churn": None}
        with pytest.raises(CheckFailed, match="are not in the new result, and max_churn= allows 10%"):
            mine(after).to_sql(db.url, table, log="runs", checks=Checks(max_churn=0.1))
        assert mine(after).to_sql(db.url, table, checks=Checks(max_churn=share)).checks == {"max_churn": share}
    assert "runs" not in db.tables()


KEYS = [
    pa.array(['é"\\,\n%', "2026-01-01", "007", "\U0001f375", ""]),
    pa.array(["2026-01-01", "2026-01-02"]),
    pa.array([-(2**63), 2**63 - 1, 7]),
    pa.array([0.5, 7.0, 1e20]),
    pa.array([Decimal("1.50"), Decimal("12345678901234567890.10")]),
    pa.array([True, False]),
    pa.array([date(2026, 1, 1), date(1999, 12, 31)]),
    pa.array([time(1, 2), time(1, 2, 3, 400)]),
    pa.array([datetime(2026, 1, 1), datetime(2026, 1, 1, 1, 2, 3, 400)]),
    pa.array([datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 7, 1, 1, 2, 3, 400, tzinfo=UTC)]),
    pa.array([UUID(int=1).bytes, UUID(int=2**127).bytes], pa.uuid()),
    pa.array([b"\xff\0", b"a"]),
]


def test_churn_with_keys_of_every_type(db):
    for number, keys in enumerate(KEYS):
        frame = pa.table({"rank": keys, "n": range(len(keys))})
        fpcore.write_sql(frame, db.url, f"t{number}", key="rank")
        report = fpcore.write_sql(frame[1:], db.url, f"t{number}", key="rank", checks=ANY_CHURN)
        assert report.checks == {"max_churn": 1 / len(keys)}, keys.type


@pytest.mark.parametrize(
    "items", [[1, 2, 3], ['"],\\', "[", "é"], [b"\xff", b"a", b"b"], [date(2026, 1, day) for day in (1, 2, 3)]]
)
def test_churn_with_lists_of_other_types(db, items):
    fpcore.from_lists([items]).itemsets(min_count=1, min_size=2).to_sql(db.url, "t")
    report = fpcore.from_lists([items[:2]]).itemsets(min_count=1, min_size=2).to_sql(db.url, "t", checks=ANY_CHURN)
    assert report.checks == {"max_churn": 0.75}


def test_churn_in_a_partition_of_a_table_with_other_types(db):
    db.run("CREATE TABLE t (day integer, code integer, size char(5))")
    frame = pa.table({"code": ["7", "8"], "size": ["small", "large"]})
    for rows, day, share in ((frame, 1, None), (frame[:1], 2, None), (frame[:1], 2, 0), (frame[:1], 1, 0.5)):
        report = fpcore.write_sql(rows, db.url, "t", key=["code", "size"], partition={"day": day}, checks=ANY_CHURN)
        assert report.checks == {"max_churn": share}


def test_churn_of_many_rows(lite):
    frame = pa.table({"sku": [f"[sku], {n}" for n in range(100_000)]})
    fpcore.write_sql(frame, lite.url, "t", key="sku")
    assert fpcore.write_sql(frame[1:], lite.url, "t", key="sku", checks=ANY_CHURN).checks == {"max_churn": 1e-5}


def test_churn_of_more_rows_than_a_packet_holds(my, monkeypatch):
    monkeypatch.setattr("fpcore.db.mysql.connection.PACKED_BYTES", "2048")
    monkeypatch.setattr("fpcore.db.mysql.write.PACKED_BYTES", "2048")
    frame = pa.table({"a": range(4000), "b": [f"sku {n}" for n in range(4000)]})
    fpcore.write_sql(frame, my.url, "t", key=["a", "b"])
    assert fpcore.write_sql(frame[1000:], my.url, "t", key=["a", "b"], checks=ANY_CHURN).checks == {"max_churn": 0.25}


def test_filled_rows(lite):
    partners = fpcore.from_lists(BASKETS).partners(2)
    with pytest.raises(CheckFailed, match="25% of the rows are filled"):
        partners.to_sql(lite.url, "p", checks=Checks(max_filled=0.2))
    report = partners.to_sql(lite.url, "p", checks=Checks(max_filled=0.25))
    assert report.filled_share == report.checks["max_filled"] == 0.25


@pytest.mark.parametrize("zone", [None, UTC])
def test_freshness(lite, tmp_path, zone):
    now, checks = datetime.now(zone), Checks(fresh_within=timedelta(hours=36))
    timed(now - timedelta(3), now + timedelta(30)).to_file(tmp_path / "stale.parquet")
    with pytest.raises(CheckFailed, match=r"is 72.* hours old, and fresh_within= allows 36 hours"):
        fpcore.read_result(tmp_path / "stale.parquet").to_sql(lite.url, "p", checks=checks)
    latest = now - timedelta(hours=35)
    facts = json.loads(json.dumps(timed(now - timedelta(3), latest).to_sql(lite.url, "p", checks=checks).to_dict()))
    assert facts["latest_basket"] == latest.isoformat()
    assert facts["checks"]["fresh_within"] == pytest.approx(35 * 3600, abs=4000)


def test_a_few_orders_dated_ahead_do_not_freshen_a_feed(lite):
    def write(*days_ago):
        times = (date.today() - timedelta(days) for days in days_ago)
        return timed(*times).to_sql(lite.url, "p", checks=Checks(fresh_within=timedelta(hours=36)))

    until_last_week = [*range(8, 60)] * 100
    with pytest.raises(CheckFailed, match=f"stray dates aside, the latest basket, at {date.today() - timedelta(8)}"):
        write(*until_last_week, 4, 1, 1)
    write(*until_last_week, *[1] * 30)  # The shop has opened again.
    write(*[*range(3, 60)] * 10, 1)  # A small shop has a slow day.
    write(*[*range(2, 60)] * 100, 1)  # The day has only begun.


def test_a_date_counts_as_its_end(lite):
    checks = Checks(fresh_within=timedelta(hours=25))
    timed(date.today() - timedelta(1)).to_sql(lite.url, "p", checks=checks)
    with pytest.raises(CheckFailed):
        timed(date.today() - timedelta(3), date(9999, 12, 31)).to_sql(lite.url, "p", checks=checks)


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        (lambda: Checks(max_drop=30), "at most 1"),
        (lambda: Checks(fresh_within=36), "timedelta"),
        (lambda: Checks(max_drop=0.5), "needs log="),
        (lambda: Checks(max_filled=0.5), "never filled"),
        (lambda: Checks(fresh_within=timedelta(1)), "time="),
        (lambda: {"max_drop": 0.5}, "fpcore.Checks"),
    ],
)
def test_unfit_checks_are_refused_before_connecting(tmp_path, checks, message):
    with pytest.raises(ArgumentError, match=message):
        pairs().to_sql(tmp_path / "shop.db", "p", checks=checks())
    assert not list(tmp_path.iterdir())


def test_a_role_that_may_not_measure(pg, role):
    name, url = role
    pairs(100).to_sql(pg.url, "p", log="runs")
    pg.run(f"GRANT INSERT, DELETE ON p TO {name}", f"GRANT INSERT ON runs TO {name}")
    for checks in (Checks(max_drop=0.5), Checks(max_drop=1, max_churn=0.5)):
        with pytest.raises(TargetError, match="needs SELECT"):
            pairs().to_sql(url, "p", log="runs", checks=checks)
    with pytest.warns(UserWarning, match="max_drop= needs SELECT on runs"):
        assert pairs().to_sql(url, "p", log="runs").checks == {}


def test_several_tables_change_together_or_not_at_all(db):
    def write(*results):
        defaults = Checks(max_drop=0.3, max_churn=0.6)
        writes = [
            TableWrite(mined_table(result), table, log="runs", default_checks=defaults)
            for result, table in zip(results, "abc", strict=False)
        ]
        return write_tables(writes, db.url)

    assert [report.created for report in write(pairs(10), pairs(10))] == [True, True]
    before = db.run("SELECT * FROM a")
    with pytest.raises(CheckFailed, match="written to b"):
        write(pairs(11), pairs(5), pairs(11))
    length = "(9)" if db.kind == "mysql" else ""
    db.run(f"CREATE UNIQUE INDEX one_row_a_count ON runs (target{length}, baskets)")
    with pytest.raises(TargetError):  # The second table's row in the log is refused, after the first table is filled.
        write(pairs(11), pairs(10), pairs(11))
    assert (db.tables(), db.run("SELECT * FROM a")) == (["a", "b", "runs"], before)
    assert [report.checks["max_churn"] for report in write(pairs(11), pairs(11), pairs(11))] == [0, 0, None]


def test_two_results_into_one_table(lite):
    with pytest.raises(ArgumentError, match="twice"):
        write_tables([TableWrite(mined_table(pairs()), name) for name in ("p", "main.P")], lite.url)


@not_on("duckdb", "mysql")
@pytest.mark.parametrize("release", RELEASES)
def test_an_earlier_releases_log_is_compared_with(db, release):
    load(db, release)
    ((kind, table),) = db.run("SELECT kind, target FROM fpcore_runs WHERE target IN ('also_bought', 'partners')")
    db.run("UPDATE fpcore_runs SET baskets = 1000", f"DROP TABLE {table}")
    baskets = fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku")
    with pytest.raises(CheckFailed, match="from 1,000 to"):
        getattr(baskets, kind)(min_count=1).to_sql(db.url, table, log="fpcore_runs")


def test_steps_count_in_their_order(db):
    def sequences(*items):
        lines = pa.table({"who": [1, 1], "day": [date(2026, 1, 1), date(2026, 1, 2)], "sku": items})
        return fpcore.from_frame(lines, item="sku", customer="who", time="day").sequences(min_customers=1)

    sequences("a", "b").to_sql(db.url, "t")
    assert sequences("a", "b").to_sql(db.url, "t", checks=ANY_CHURN).checks == {"max_churn": 0}
    assert sequences("b", "a").to_sql(db.url, "t", checks=ANY_CHURN).checks == {"max_churn": 1 / 3}
