"""What `to_sql` writes, and what it refuses."""

import json
import logging
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session

import fpcore
from fpcore.db.base.rows import Rows
from fpcore.model.report import LOG_SCHEMA
from tests.support.databases import not_on
from tests.support.oracle import rows_of, shorthand

OLD = fpcore.from_lists(shorthand("ab*3, bc")).pairs(min_count=1)
NEW = fpcore.from_lists(shorthand("xy*2, yz, xz")).pairs(min_count=1)
EMPTY = fpcore.from_lists(shorthand("a, b")).pairs(min_count=1)
COLUMNS = ", ".join(OLD.columns)


def holds(db, result, table="pairs", where=""):
    return sorted(db.run(f"SELECT {COLUMNS} FROM {table} {where}")) == sorted(rows_of(result))


def create(db, item=None, count="bigint", ratio="double precision", extra=""):
    item = item or db.text
    db.run(
        "DROP TABLE IF EXISTS pairs",
        f"""CREATE TABLE pairs (lift {ratio}, confidence {ratio}, support {ratio}, left_item {item}, right_item {item},
            support_count {count}, left_count {count}, right_count {count} {extra})""",
    )


def test_creates_then_replaces(db):
    first, second = OLD.to_sql(db.url, "pairs"), NEW.to_sql(db.engine, "pairs")
    assert holds(db, NEW)
    assert (first.created, first.rows_written, first.rows_replaced) == (True, 2, 0)
    assert (second.created, second.rows_written, second.rows_replaced, second.baskets) == (False, 3, 2, 4)
    assert list(second.seconds) == ["read", "encode", "build", "mine", "write"]
    assert db.engine.pool.checkedout() == 0


def test_large_results_in_many_batches(db, monkeypatch):
    monkeypatch.setattr("fpcore.db.base.rows.BATCH_ROWS", 300)
    monkeypatch.setattr("fpcore.db.base.rows.WINDOW_ROWS", 1000)
    baskets = fpcore.from_lists([[f'"{n}\\,é' for n in range(70)]])
    for _ in range(2):
        baskets.pairs(min_count=1).to_sql(db.url, "pairs")
        (sets := baskets.itemsets(min_count=1, max_size=2)).to_sql(db.url, "itemsets")
    assert holds(db, baskets.pairs(min_count=1))
    stored = [(n, db.as_list(items)) for n, items in db.run("SELECT id, items FROM itemsets ORDER BY id")]
    assert stored == list(enumerate((row.items for row in sets), 1))


def test_long_labels_travel_in_small_batches(db, monkeypatch):
    monkeypatch.setattr("fpcore.db.base.rows.WINDOW_BYTES", 200_000)
    labels = [letter * 40_000 for letter in "abcdef"]
    frame = pa.table({"basket": [1] * 6, "item": range(6), "name": labels})
    result = fpcore.from_frame(frame, basket="basket", item="item", label="name").pairs(min_count=1)
    assert max(batch.nbytes for batch in Rows(result.to_arrow()).batches()) <= 200_000
    for _ in range(2):
        result.to_sql(db.url, "pairs")
    stored = db.run("SELECT left_item, left_label, right_item, right_label FROM pairs")
    assert sorted(stored) == sorted((row.left_item, row.left_label, row.right_item, row.right_label) for row in result)


def test_labels_measures_and_trees(db):
    db.run("CREATE TABLE lines (basket int, item int, name text)")
    db.insert("lines", [(1, 1, "tea"), (1, 2, None)])
    baskets = fpcore.read_sql(db.url, "lines", basket="basket", item="item", label="name")
    baskets.pairs(min_count=1, measures=["cosine"]).to_sql(db.url, "pairs")
    assert db.run("SELECT cosine, left_label, right_label FROM pairs") == [(1, None, "tea")]
    baskets.itemsets(min_count=1, min_size=2).to_sql(db.url, "itemsets")
    assert [db.as_list(labels) for (labels,) in db.run("SELECT labels FROM itemsets")] == [["tea", None]]
    baskets.tree(min_count=1).to_sql(db.url, "tree")
    assert db.run("SELECT item FROM tree ORDER BY node") == [(None,), (1,), (2,)]


def test_an_infinite_measure_is_kept_or_refused(db):
    result = fpcore.from_lists([[1, 2]]).pairs(min_count=1, measures=["conviction"])
    if db.kind == "mysql":
        with pytest.raises(fpcore.TargetError, match="conviction has an infinite value"):
            result.to_sql(db.url, "pairs")
        assert db.tables() == []
    else:
        result.to_sql(db.url, "pairs")
        assert db.run("SELECT conviction FROM pairs") == [(float("inf"),)]


def test_best_partners_are_keyed_for_lookup(db):
    report = fpcore.from_lists(shorthand("abc*2, d")).pairs(min_count=1, per_item=1).to_sql(db.url, "partners")
    assert db.primary_key("partners") == ["left_item", "rank"]
    assert "3 of 4 items have partners" in str(report)


def test_partners_show_their_ranking_and_filled_rows_count_as_none(db):
    partners = fpcore.from_lists(shorthand("ab*2, c")).partners(1)
    report = partners.to_sql(db.url, "partners", log="runs")
    ranking = str(partners.run.ranking)
    assert report.ranking == partners.run.ranking
    assert report.to_dict()["ranking"] == ranking
    assert f"Ranked by {ranking}. {report.ranking.evidence.summary}" in str(report)
    assert ranking in str(db.run("SELECT arguments FROM runs"))
    assert db.run("SELECT left_item FROM partners WHERE filled") == [("c",)]
    with pytest.raises(fpcore.TargetError, match="has only filled rows"):
        fpcore.from_lists(shorthand("a, b")).partners(1).to_sql(db.url, "partners")


def test_awkward_names(db):
    name = '"x""; DROP TABLE y; -- 5% :z"'
    for result in (OLD, NEW):
        result.to_sql(db.url, name, partition={'a" :b %s': "'"})
    assert holds(db, NEW, name)


def test_what_hangs_on_the_table_survives(db):
    create(db, extra=", loaded_at timestamp DEFAULT CURRENT_TIMESTAMP")
    db.run("CREATE VIEW shown AS SELECT * FROM pairs", "CREATE INDEX by_right ON pairs (right_item)")
    if db.is_postgres:
        db.run("COMMENT ON TABLE pairs IS 'kept'", "GRANT SELECT ON pairs TO PUBLIC")
    for result in (OLD, NEW):
        result.to_sql(db.url, "pairs")
    assert holds(db, NEW, "shown", "WHERE loaded_at IS NOT NULL")
    assert db.indexes("pairs") == ["by_right"]
    if db.is_postgres:
        assert db.run(
            "SELECT obj_description('pairs'::regclass), has_table_privilege('public', 'pairs', 'SELECT')"
        ) == [("kept", True)]


def test_if_exists_fail(db):
    OLD.to_sql(db.url, "pairs", if_exists="fail")
    with pytest.raises(fpcore.TargetError, match="it exists"):
        NEW.to_sql(db.url, "pairs", if_exists="fail")
    with pytest.raises(fpcore.ArgumentError, match="if_exists"):
        NEW.to_sql(db.url, "pairs", if_exists="append")
    assert holds(db, OLD)


def test_no_rows_never_replace_some(db):
    for result in (EMPTY, EMPTY, OLD):
        result.to_sql(db.url, "pairs")
    with pytest.raises(fpcore.TargetError, match="allow_empty=True"):
        EMPTY.to_sql(db.url, "pairs")
    assert holds(db, OLD)
    EMPTY.to_sql(db.url, "pairs", allow_empty=True)
    assert holds(db, EMPTY)


def test_partitions_are_replaced_one_at_a_time(db):
    january, february = ({"month": date(2024, month, 1)} for month in (1, 2))
    OLD.to_sql(db.url, "pairs", partition=january)
    EMPTY.to_sql(db.url, "pairs", partition=february)
    OLD.to_sql(db.url, "pairs", partition=february, if_exists="fail")
    assert NEW.to_sql(db.url, "pairs", partition={"month": "2024-02-01"}).rows_replaced == 2
    for result, options, message in [
        (EMPTY, {"partition": january}, "allow_empty"),
        (NEW, {"partition": january, "if_exists": "fail"}, "has rows for partition"),
        (NEW, {}, "also has 'month'"),
        (NEW, {"partition": {"month": None}}, "missing value"),
        (NEW, {"partition": {"lift": 1}}, "two columns called 'lift'"),
    ]:
        with pytest.raises(fpcore.FPCoreError, match=message):
            result.to_sql(db.url, "pairs", **options)
    assert holds(db, OLD, where="WHERE month = '2024-01-01'")
    assert holds(db, NEW, where="WHERE month = '2024-02-01'")


@pytest.mark.parametrize("key", ["PRIMARY KEY", "UNIQUE"])
def test_a_history_whose_month_has_a_default_is_not_wiped(db, key):
    create(db, extra=f", month int DEFAULT 0, {key} (month, left_item, right_item)")
    with pytest.raises(fpcore.TargetError, match="also has 'month'"):
        NEW.to_sql(db.url, "pairs")


def test_a_history_with_no_key_is_not_wiped(db):
    create(db, extra=", region int DEFAULT 0, day date DEFAULT '2000-01-01'")
    for day in (1, 2):
        OLD.to_sql(db.url, "pairs", partition={"region": 1, "day": date(2024, 1, day)})
    for partition in ({}, {"region": 1}):
        with pytest.raises(fpcore.TargetError, match="day holds several values"):
            NEW.to_sql(db.url, "pairs", partition=partition)
    assert [NEW.to_sql(db.url, "pairs", partition={"region": 2}).rows_replaced for _ in range(2)] == [0, 3]
    assert db.run("SELECT count(*) FROM pairs") == [(7,)]


@pytest.mark.parametrize(
    ("column", "slices"),
    [
        ("date DEFAULT (now())", [date(2024, 1, 1), date(2024, 1, 2)]),
        ("varchar(20) DEFAULT 'random_forest'", ["random_forest", "lift"]),
        ("varchar(20) DEFAULT 'now'", ["now", "then"]),
        ("varchar(20) DEFAULT 'uuid'", ["1", "2"]),
        ("timestamp DEFAULT CURRENT_TIMESTAMP", [datetime(2024, 1, 1, 9), datetime(2024, 1, 1, 9, 10)]),
        ("bigint DEFAULT 0", [2024010109, 2024010110]),
    ],
)
def test_a_history_is_not_wiped_whatever_its_default(db, column, slices):
    create(db, extra=f", slice {column}")
    for value in slices:
        OLD.to_sql(db.url, "pairs", partition={"slice": value})
    with pytest.raises(fpcore.TargetError, match="slice holds several values"):
        NEW.to_sql(db.url, "pairs")
    assert db.run("SELECT count(*) FROM pairs") == [(2 * len(OLD),)]


@pytest.mark.parametrize(
    ("default", "minute"),
    [("strftime('%s', 'now')", 60), ("strftime('%s', 'now') * 1000", 60_000), ("julianday('now')", 1 / 1440)],
)
def test_times_that_are_numbers(lite, default, minute):
    create(lite, extra=f", made numeric DEFAULT ({default})")
    OLD.to_sql(lite.url, "pairs")
    lite.run(f"UPDATE pairs SET made = made - {minute} WHERE support_count = 1")
    OLD.to_sql(lite.url, "pairs")
    lite.run(f"UPDATE pairs SET made = made - {60 * minute} WHERE support_count = 1")
    with pytest.raises(fpcore.TargetError, match="made holds several values"):
        OLD.to_sql(lite.url, "pairs")


def test_stamps_in_any_date_style_and_uuids_that_name_a_slice(pg):
    create(pg, extra=f", made timestamptz DEFAULT clock_timestamp(), run uuid DEFAULT '{UUID(int=0)}'")
    with pg.engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL DateStyle = German")
        assert [OLD.to_sql(connection, "pairs").rows_replaced for _ in range(2)] == [0, len(OLD)]
    OLD.to_sql(pg.url, "pairs", partition={"run": UUID(int=1)})
    with pytest.raises(fpcore.TargetError, match="run holds several values"):
        OLD.to_sql(pg.url, "pairs")


@pytest.mark.parametrize("type", ["varchar(8)", "char(8)", "enum"])
def test_a_new_table_takes_values_that_the_sources_type_would_not(db, type):
    a, b, never_sold = "a", "b", "never-sold-code"
    if type == "enum" and db.is_postgres:
        db.run("CREATE TYPE code AS ENUM ('a', 'b')")
    enum = {"postgres": "code", "sqlite": "text"}.get(db.kind, "ENUM('a', 'b')")
    type = enum if type == "enum" else type
    db.run(f"CREATE TABLE lines (basket int, item {type}, name {type}, kind {type})")
    db.insert("lines", [(basket, item, item, item) for basket in (1, 2) for item in (a, b)])
    baskets = fpcore.read_sql(db.url, "lines", basket="basket", item="item", label="name", category="kind")
    regrouped = baskets.with_categories({a: a, b: never_sold, never_sold: a})
    with pytest.warns(UserWarning, match=never_sold):
        counts = baskets.count([[a, never_sold]])
    results = {
        "partners": regrouped.partners(3, fill=True, rank_by="lift"),
        "attach": regrouped.attach_rates(min_count=1),
        "categories": regrouped.by_category().pairs(min_count=1),
        "counts": counts,
    }
    for table, result in results.items():
        assert [result.to_sql(db.url, table).rows_replaced for _ in range(2)] == [0, len(result)]
        assert never_sold in str(db.run(f"SELECT * FROM {table}")), table


def test_extra_columns_that_stamp_each_row_are_no_history(db):
    stamps = {
        "sqlite": "n integer PRIMARY KEY, u text DEFAULT (hex(randomblob(8))), made text DEFAULT CURRENT_TIMESTAMP",
        "postgres": "n serial, m int GENERATED ALWAYS AS IDENTITY, u uuid DEFAULT gen_random_uuid(), "
        "made timestamptz DEFAULT clock_timestamp(), note json DEFAULT '{}'",
        "duckdb": "u uuid DEFAULT uuid(), made timestamp DEFAULT now()",
        "mysql": "n serial, u char(36) DEFAULT (uuid()), made datetime DEFAULT CURRENT_TIMESTAMP",
    }[db.kind]
    storage = "" if db.kind == "duckdb" else "STORED"
    create(db, extra=f", {stamps}, twice bigint GENERATED ALWAYS AS (2 * support_count) {storage}")
    OLD.to_sql(db.url, "pairs")
    db.run("UPDATE pairs SET made = '2000-01-01 23:59:00'")
    db.run("UPDATE pairs SET made = '2000-01-02 00:02:00' WHERE support_count = 1")
    NEW.to_sql(db.url, "pairs")
    assert holds(db, NEW)


@pytest.mark.parametrize("key", ["day", "(day - DATE '2000-01-01')"])
def test_a_declared_partition_key_needs_its_value(pg, key):
    create(pg, extra=", day date DEFAULT CURRENT_DATE")
    pg.run(f"CREATE TABLE days (LIKE pairs INCLUDING DEFAULTS) PARTITION BY RANGE ({key})")
    pg.run("CREATE TABLE any_day PARTITION OF days DEFAULT")
    OLD.to_sql(pg.url, "days", partition={"day": date(2024, 1, 1)})
    with pytest.raises(fpcore.TargetError, match="also has 'day'"):
        NEW.to_sql(pg.url, "days")
    assert holds(pg, OLD, "days")


def test_an_extra_column_that_cannot_be_read_may_be_a_history(pg, role):
    name, url = role
    create(pg, extra=", day date DEFAULT CURRENT_DATE, at timestamp DEFAULT now()")
    pg.run(f"GRANT INSERT, DELETE ON pairs TO {name}")
    with pytest.raises(fpcore.TargetError, match=r"column day .* Grant SELECT"):
        NEW.to_sql(url, "pairs")
    pg.run(f"GRANT SELECT (day, at) ON pairs TO {name}")
    NEW.to_sql(url, "pairs")
    assert holds(pg, NEW)


def test_a_table_that_others_inherit_from_is_refused(pg):
    OLD.to_sql(pg.url, "pairs")
    pg.run("CREATE TABLE archive () INHERITS (pairs)")
    with pytest.raises(fpcore.TargetError, match="also empty archive"):
        NEW.to_sql(pg.url, "pairs")


def test_other_tables_are_refused(db):
    db.load(shorthand("ab"))
    db.run("CREATE VIEW seen AS SELECT * FROM lines")
    with pytest.raises(fpcore.TargetError, match=r"lacks 'left_item', .* also has 'basket', 'item'"):
        NEW.to_sql(db.url, "lines")
    with pytest.raises(fpcore.TargetError, match="view"):
        NEW.to_sql(db.url, "seen")
    with pytest.raises(fpcore.TargetError, match="nowhere"):
        NEW.to_sql(db.url, "nowhere.pairs")
    assert len(db.run("SELECT * FROM lines")) == 2


@pytest.mark.parametrize(
    "source",
    [
        "offers",
        sa.text("SELECT basket, item FROM offers"),
        sa.text("WITH kept AS (SELECT o.* FROM offers o) SELECT * FROM kept"),
        sa.select(sa.table("offers", sa.column("basket"), sa.column("item"))),
    ],
    ids=["table", "text", "with", "select"],
)
def test_the_carts_table_is_refused(db, source):
    lists = fpcore.from_lists([["tea", "jam"], ["jam", "bun"]]).partners()
    lists.recommend(fpcore.from_lists([["tea"]]), n=1).to_sql(db.url, "offers")
    offers = lists.recommend(fpcore.read_sql(db.url, source, basket="basket", item="item"))
    with pytest.raises(fpcore.TargetError, match="the baskets were read from"):
        offers.to_sql(db.url, "offers")
    assert db.run("SELECT item FROM offers") == [("jam",)]


def test_the_earlier_baskets_table_is_refused(lite):
    now = fpcore.from_lists([["tea", "jam"], ["tea", "bun"]])
    now.compare(now, min_count=1).to_sql(lite.url, "changes")
    earlier = fpcore.read_sql(lite.url, "changes", basket="right_item", item="left_item")
    with pytest.raises(fpcore.TargetError, match="the baskets were read from"):
        now.compare(earlier, min_count=1).to_sql(lite.url, "changes")


def test_a_querys_own_table_is_no_input(lite):
    lite.run("CREATE TABLE other (id int)")
    lists = fpcore.from_lists([["tea", "jam"]]).partners()
    query = sa.text("WITH offers AS (SELECT 0 AS basket, 'tea' AS item) SELECT * FROM offers")
    for replaced in (0, 1):
        offers = lists.recommend(fpcore.read_sql(lite.url, query, basket="basket", item="item"))
        assert offers.to_sql(lite.url, "offers").rows_replaced == replaced


def test_the_source_table_is_refused(db, tmp_path):
    NEW.to_sql(db.url, "pairs")
    again = fpcore.read_sql(db.url, "pairs", basket="left_item", item="right_item").pairs(min_count=1)
    schema = {"postgres": "public", "mysql": db.engine.url.database}.get(db.kind, "main")
    for table in ("pairs", f"{schema}.pairs"):
        with pytest.raises(fpcore.TargetError, match="the baskets were read from"):
            again.to_sql(db.engine, table, allow_empty=True)
    assert holds(db, NEW)
    for _ in range(2):
        again.to_sql(db.url, "others")
        again.to_sql(tmp_path / "elsewhere.db", "pairs")


def pair_of(*items):
    return fpcore.from_lists([items, items, [items[0]]]).pairs(min_count=1)


def test_types_that_would_change_a_value_are_refused(db):
    cases = [({"item": "bigint"}, ["007", "8"]), ({"item": "text"}, [7, 8]), ({"count": "text"}, ["a", "b"])]
    cases += [({"item": "real"}, [2**53 + 1, 1]), ({"item": "numeric"}, ["1e3", "2"])]
    if db.kind in ("postgres", "mysql"):
        cases += [({"item": "varchar(3)"}, ["abcd", "b"]), ({"item": "varchar(3)"}, ["abc ", "b"])]
        cases += [({"item": "char(3)"}, ["a" if db.is_postgres else "a ", "b"])]
    if db.has_arrays:
        cases += [({"item": "uuid"}, ["a", "b"]), ({"item": "text[]"}, ["a", "b"])]
    if db.kind != "sqlite":
        cases += [({"item": "smallint"}, [40000, 1]), ({"item": "numeric(4,1)"}, [0.25, 1.0])]
        cases += [({"item": "integer"}, [7.5, 8.0]), ({"item": "integer"}, [Decimal("7.5"), Decimal(8)])]
        cases += [({"item": "date"}, [1, 2]), ({"item": "date"}, [datetime(2024, 1, 1, 12), datetime(2024, 1, 2)])]
        cases += [({"ratio": "float4"}, ["a", "b"]), ({"ratio": "bigint"}, ["a", "b"])]
    for types, items in cases:
        create(db, **types)
        with pytest.raises(fpcore.TargetError, match="column "):
            pair_of(*items).to_sql(db.url, "pairs")


def test_types_that_keep_every_value_are_taken(db):
    for types, items, stored in [
        (
            {"item": "integer", "count": "integer", "ratio": "numeric(30,20)" if db.kind != "duckdb" else "double"},
            [7, 8],
            (8, 7),
        ),
        ({"item": "bigint"}, ["7", "8"], (8, 7)),
        ({"item": "integer"}, [7.0, 8.0], (8, 7)),
        ({"item": "bigint"}, [Decimal("7.0"), Decimal("8.0")], (8, 7)),
        ({"item": "varchar(3)"}, ["abc", "b"], ("b", "abc")),
    ]:
        create(db, **types)
        pair_of(*items).to_sql(db.url, "pairs")
        ((*found, support),) = db.run("SELECT left_item, right_item, support_count, support FROM pairs")
        assert (*found, float(support)) == (*stored, 2, 2 / 3)


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
@not_on("duckdb")
def test_a_cascading_delete_is_refused(db, action):
    create(db, extra=", PRIMARY KEY (left_item, right_item)")
    key = f"FOREIGN KEY (a, b) REFERENCES pairs (left_item, right_item) ON DELETE {action}"
    db.run(f"CREATE TABLE notes (a {db.text}, b {db.text}, {key})")
    with pytest.raises(fpcore.TargetError, match="cascade into notes"):
        NEW.to_sql(db.url, "pairs")


@pytest.mark.parametrize("event", ["DELETE", "INSERT"])
@not_on("duckdb", "mysql")
def test_a_trigger_that_skips_rows_is_refused(db, event):
    OLD.to_sql(db.url, "pairs")
    action = "BEGIN SELECT RAISE(IGNORE); END"
    if db.is_postgres:
        db.run("CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
        action = "EXECUTE FUNCTION skip()"
    db.run(f"CREATE TRIGGER skip BEFORE {event} ON pairs FOR EACH ROW {action}")
    with pytest.raises(fpcore.TargetError, match="trigger"):
        NEW.to_sql(db.url, "pairs")
    assert holds(db, OLD)


def test_a_temporary_sqlite_trigger_that_keeps_rows_is_refused(lite):
    OLD.to_sql(lite.url, "pairs")
    with lite.engine.begin() as caller:
        caller.exec_driver_sql("CREATE TEMP TRIGGER skip BEFORE DELETE ON pairs BEGIN SELECT RAISE(IGNORE); END")
        with pytest.raises(fpcore.TargetError, match="trigger"):
            NEW.to_sql(caller, "pairs")
    assert holds(lite, OLD)


def test_postgres_privileges_and_row_security(pg, role):
    name, url = role
    OLD.to_sql(pg.url, "pairs")
    pg.run(f"GRANT INSERT, DELETE ON pairs TO {name}", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    NEW.to_sql(url, "pairs")
    pg.run("ALTER TABLE pairs ENABLE ROW LEVEL SECURITY", "CREATE POLICY few ON pairs USING (left_item = 'y')")
    with pytest.raises(fpcore.TargetError, match="row-level security"):
        OLD.to_sql(url, "pairs")
    assert holds(pg, NEW)


def test_a_log_with_row_security(pg, role):
    name, url = role
    OLD.to_sql(pg.url, "pairs", log="runs")
    pg.run(f"GRANT INSERT, DELETE ON pairs, runs TO {name}", "ALTER TABLE runs ENABLE ROW LEVEL SECURITY")
    with pytest.raises(fpcore.TargetError, match="row-level security policy"):
        NEW.to_sql(url, "pairs", log="runs")
    assert holds(pg, OLD)
    pg.run("CREATE POLICY own ON runs FOR INSERT WITH CHECK (target = 'pairs')")
    NEW.to_sql(url, "pairs", log="runs")
    assert pg.run("SELECT rows_written FROM runs ORDER BY logged_at") == [(2,), (3,)]


def test_a_stale_snapshot_is_refused(pg):
    engine = pg.engine.execution_options(isolation_level="REPEATABLE READ")
    for _ in ("the table is created meanwhile", "its rows are replaced meanwhile"):
        with engine.begin() as connection:
            connection.exec_driver_sql("SELECT 1")
            OLD.to_sql(pg.url, "pairs")
            with pytest.raises(fpcore.TargetError, match="REPEATABLE READ snapshot"):
                NEW.to_sql(connection, "pairs")
        assert holds(pg, OLD)
    with engine.begin() as connection:
        connection.exec_driver_sql("SELECT 1")
        pg.run("CREATE TABLE unrelated ()")
        NEW.to_sql(connection, "pairs")
    assert holds(pg, NEW)


def test_an_older_snapshot_keeps_the_old_rows(pg):
    OLD.to_sql(pg.url, "pairs")
    with pg.engine.execution_options(isolation_level="REPEATABLE READ").begin() as reader:
        reader.exec_driver_sql("SELECT 1")
        NEW.to_sql(pg.url, "pairs")
        assert reader.exec_driver_sql("SELECT count(*) FROM pairs").scalar() == len(OLD)


@pytest.mark.parametrize("opener", [sa.Engine.connect, Session])
@not_on("duckdb")
def test_the_caller_commits_or_rolls_back(db, opener):
    if db.kind == "mysql":  # It cannot create a table inside a transaction.
        EMPTY.to_sql(db.url, "pairs")
    tables = db.tables()
    timeout = {
        "sqlite": "PRAGMA busy_timeout",
        "postgres": "SHOW lock_timeout",
        "mysql": "SELECT @@lock_wait_timeout, @@innodb_lock_wait_timeout, @@sql_mode",
    }[db.kind]
    with opener(db.engine) as caller:
        setting = caller.execute(sa.text(timeout)).one()
        OLD.to_sql(caller, "pairs")
        assert caller.execute(sa.text("SELECT count(*) FROM pairs")).scalar() == 2
        caller.rollback()
        assert db.tables() == tables
        assert not tables or holds(db, EMPTY)
        OLD.to_sql(caller, "pairs")
        caller.commit()
        NEW.to_sql(caller, "pairs", lock_timeout=7)
        assert holds(db, OLD)
        assert caller.execute(sa.text(timeout)).one() == setting
        caller.commit()
    assert holds(db, NEW)


@not_on("duckdb")
def test_a_failed_write_is_undone_even_if_the_caller_commits(db):
    create(db, extra=", CHECK (left_item <> 'z')")
    OLD.to_sql(db.url, "pairs")
    db.run("CREATE TABLE own (n int)")
    for own_work in (["SELECT 1"], ["INSERT INTO own VALUES (1)"]):
        with db.engine.begin() as caller:
            caller.exec_driver_sql(*own_work)
            with pytest.raises(fpcore.TargetError, match=r"(?i)constraint"):
                NEW.to_sql(caller, "pairs")
        assert holds(db, OLD)
    assert db.run("SELECT * FROM own") == [(1,)]


@not_on("duckdb")
def test_autocommit_is_still_all_or_nothing(db):
    create(db, extra=", CHECK (left_item <> 'z')")
    engine = sa.create_engine(db.url, isolation_level="AUTOCOMMIT", pool_size=1)
    for borrowed in (False, True):
        db.run("DELETE FROM pairs")
        with engine.connect() as connection:
            OLD.to_sql(connection if borrowed else engine, "pairs")
            with pytest.raises(fpcore.TargetError):
                NEW.to_sql(connection if borrowed else engine, "pairs")
            assert holds(db, OLD)
    with engine.connect() as connection:
        connection.exec_driver_sql("DELETE FROM pairs")
        assert holds(db, EMPTY)  # it still commits by itself
    engine.dispose()


@pytest.mark.skipif(sys.version_info < (3, 12), reason="sqlite3 has autocommit= from Python 3.12")
@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("borrowed", [False, True])
def test_sqlite3_autocommit_modes(lite, small_chunks, autocommit, borrowed):
    lite.load([["a", "b"]] * 200)
    create(lite, extra=", CHECK (left_item <> 'z')")
    engine = sa.create_engine(lite.url, connect_args={"autocommit": autocommit})
    with engine.connect() as connection:
        db = connection if borrowed else engine
        assert len(fpcore.read_sql(db, "lines", basket="basket", item="item")) == 200
        OLD.to_sql(db, "pairs")
        assert holds(lite, EMPTY if borrowed and not autocommit else OLD)
        with pytest.raises(fpcore.TargetError):
            NEW.to_sql(db, "pairs")
        connection.commit()
    assert holds(lite, OLD)
    engine.dispose()


def test_the_log_cannot_be_the_results_table(lite):
    with pytest.raises(fpcore.TargetError, match="the result's own table"):
        NEW.to_sql(lite.url, "pairs", log="pairs")


def test_the_run_log(db, caplog):
    db.load([["a", "b", "b", None]])
    baskets = fpcore.read_sql(
        db.url,
        sa.text("SELECT * FROM lines WHERE 'hunter2' <> :p"),
        basket="basket",
        item="item",
        params={"p": "hunter3"},
    )
    with caplog.at_level(logging.DEBUG, "fpcore"):
        for _ in range(2):
            baskets.pairs(min_count=1).to_sql(db.url, "pairs", log="runs", partition={"day": date(2024, 1, 2)})
    assert "Wrote 1 pairs to pairs" in caplog.text
    with pytest.raises(fpcore.TargetError, match="written to lines"):
        NEW.to_sql(db.url, "unlogged", log="lines")
    assert "unlogged" not in db.tables()
    texts = ", ".join(f'"{column.name}"' for column in LOG_SCHEMA if column.type == pa.string())
    assert "hunter" not in str(db.run(f"SELECT {texts} FROM runs")) + caplog.text
    rows = db.run(
        "SELECT kind, source, rows_read, baskets, rows_written, rows_replaced, rows_dropped, arguments "
        "FROM runs ORDER BY logged_at"
    )
    assert [row[:6] for row in rows] == [("pairs", "a query", 4, 1, 1, 0), ("pairs", "a query", 4, 1, 1, 1)]
    dropped, arguments = (cell if db.is_postgres else json.loads(cell) for cell in rows[0][6:])
    assert dropped == {"missing item": 1, "repeated item": 1}
    assert arguments["min_count"] == 1


def test_a_dry_run_checks_and_changes_nothing(db):
    assert OLD.to_sql(db.url, "pairs", dry_run=True, log="runs").created
    assert db.tables() == []
    OLD.to_sql(db.url, "pairs")
    assert "Would write 3 pairs to pairs (in place of 2 rows)" in str(NEW.to_sql(db.url, "pairs", dry_run=True))
    with pytest.raises(fpcore.TargetError, match="allow_empty"):
        EMPTY.to_sql(db.url, "pairs", dry_run=True)
    assert holds(db, OLD)


def test_equal_partition_values_are_one_slice(db):
    for table, values in enumerate(
        [(Decimal("1.5"), Decimal("1.50")), (Decimal("100"), Decimal("1e2")), (timedelta(1), timedelta(hours=24))]
    ):
        assert [OLD.to_sql(db.url, f"t{table}", partition={"p": value}).rows_replaced for value in values] == [0, 2]


def test_an_empty_first_run_does_not_block_the_next(db):
    db.load([[1, 2]], "int")
    for where in ("basket < 0", "basket = 0"):
        baskets = fpcore.read_sql(db.url, sa.text("SELECT * FROM lines"), basket="basket", item="item", where=where)
        baskets.pairs(min_count=1, right_only=[1, float("nan")]).to_sql(db.url, "pairs", log="runs")
    assert db.run("SELECT left_item, right_item FROM pairs") == [(2, 1)]


def test_a_dry_run_creates_no_sqlite_file(tmp_path):
    assert OLD.to_sql(tmp_path / "new.db", "pairs", dry_run=True).created
    with pytest.raises(fpcore.TargetError):
        OLD.to_sql(tmp_path / "nowhere" / "new.db", "pairs", dry_run=True)
    assert not list(tmp_path.iterdir())
