"""What is particular to MySQL and MariaDB. The tests that every database shares run on them too."""

import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import sqlalchemy as sa

import fpcore
from fpcore.model.report import LOG_SCHEMA
from tests.db.test_to_sql import NEW, OLD, create, holds
from tests.support import oracle, servers
from tests.support.oracle import rows_of
from tests.support.servers import wait_until

only_mysql = pytest.mark.parametrize("my", ["mysql"], indirect=True)
only_mariadb = pytest.mark.parametrize("my", ["mariadb"], indirect=True)


def read(db, source="lines", **arguments):
    return fpcore.read_sql(db, source, **{"basket": "basket", "item": "item"} | arguments)


def items_of(baskets):
    return sorted(row.items[0] for row in baskets.itemsets(min_count=1, max_size=1))


@pytest.fixture
def account(my):
    """A login with no privileges, as its name and a URL."""
    url = sa.make_url(my.url)
    name = url.database[-30:]
    my.run(f"CREATE USER {name} IDENTIFIED BY 'hunter2'")
    yield name, url.set(username=name, password="hunter2")
    my.run(f"DROP USER {name}")


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("bigint unsigned", [1, 2**64 - 1]),
        ("mediumint", [-(2**23), 7]),
        ("int(5) zerofill", [7, 8]),
        ("float", [1000001.0, 1000002.0]),
        ("double", [0.1 + 0.2, 1e300]),
        ("decimal(50,2)", [Decimal("0.10"), Decimal(f"{10**45}.99")]),
        ("date", [date(1960, 1, 1), date(2024, 2, 29)]),
        ("datetime(3)", [datetime(1960, 1, 1), datetime(2024, 2, 29, 1, 2, 3, 4000)]),
        ("time", ["-100:00:00", "12:00:00"]),
        ("year", [1999, 2024]),
        ("bit(9)", [1, 511]),
        ("varbinary(9)", [b"\0'", b"\xfe\xff"]),
        ("binary(2)", [b"\0'", b"\xfe\xff"]),
        ("enum('z', 'it''s')", ["it's", "z"]),
        ("varchar(9) CHARSET latin1", ["\\ÿ", "þ%s:x"]),
        ("text CHARSET utf16", ["", "\0\U0001f600"]),
    ],
)
def test_items_keep_their_values(my, chunking, type, values):
    my.load([values, []] * 70, type)
    my.run("CREATE VIEW seen AS SELECT * FROM lines")
    for table, source in enumerate(["lines", "seen", sa.text("SELECT * FROM lines")]):
        pairs = read(my.url, source).pairs(min_count=1, orient="value")
        assert [row[:3] for row in rows_of(pairs)] == [(*values, 70)]
        for _ in range(2):
            pairs.to_sql(my.url, f"pairs{table}")
        assert items_of(read(my.url, f"pairs{table}", basket="lift", item="right_item")) == values[1:]


def test_json_is_read_as_lists_from_any_query(my, chunking):
    carts = [["tea", "jam"], ["thé", "tea", "jam"]] * 40
    my.load(carts)
    my.run("CREATE TABLE carts (basket int, item json)")
    my.run("INSERT INTO carts SELECT basket, json_arrayagg(item) FROM lines GROUP BY basket")
    queries = [
        "SELECT * FROM carts",
        "SELECT basket, json_arrayagg(item) AS item FROM lines GROUP BY basket",
        "SELECT basket, json_extract(item, '$') AS item FROM carts",
        "SELECT * FROM carts WHERE basket < 9 UNION ALL SELECT * FROM carts WHERE basket >= 9",
    ]
    for query in queries:
        assert rows_of(read(my.url, sa.text(query)).pairs(min_count=1)) == oracle.pairs(carts, 1), query


def test_a_json_value_is_text(my):
    my.load([['"a"', '"A"', '"é"']], "json")
    read(my.url).pairs(min_count=1).to_sql(my.url, "pairs")
    assert my.run("SELECT count(*) FROM pairs") == [(3,)]
    assert items_of(read(my.url)) == ['"A"', '"a"', '"é"']


def test_a_result_table_has_the_sources_type_and_collation(my):
    my.load([["Milk", "tea"]], "varchar(20) COLLATE latin1_general_ci")
    read(my.url).pairs(min_count=1).to_sql(my.url, "pairs")
    assert my.run("SHOW FULL COLUMNS FROM pairs")[0][1:3] == ("varchar(20)", "latin1_general_ci")


def test_zero_dates_are_missing(my):
    my.run(
        "SET sql_mode = ''",
        "CREATE TABLE lines (basket int, item date)",
        "INSERT INTO lines VALUES (1, 0), (1, 20240102)",
    )
    baskets = read(my.url)
    assert items_of(baskets) == [date(2024, 1, 2)]
    assert baskets.summary().rows_dropped == {"missing item": 1}


@pytest.mark.parametrize("collation", ["utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin", "latin1_swedish_ci"])
def test_equal_text_is_what_the_server_calls_equal(my, collation):
    spellings = ["Milk", "milk", "milk ", "mílk", " milk", "ss", "ß", "s", "ä", "a", "", " "]
    my.run(f"CREATE TABLE lines (basket varchar(9) COLLATE {collation}, item varchar(9) COLLATE {collation})")
    my.insert("lines", [(text, text) for text in spellings])
    ((n_distinct,),) = my.run("SELECT count(DISTINCT item) FROM lines")
    baskets = read(my.url)
    assert len(baskets) == len(items_of(baskets)) == n_distinct < len(spellings)


def test_an_item_is_named_by_any_equal_spelling(my):
    my.load([["Milk", "tea"], ["milk", "tea"]], "varchar(9) COLLATE utf8mb4_general_ci")
    for spelling in ("milk", "MÍLK "):
        assert items_of(read(my.url).filter(exclude_items=[spelling])) == ["tea"]


def test_long_texts_with_a_common_prefix_stay_apart(my, chunking):
    items = [f"{'x' * 1100}{n}" for n in range(10)]
    my.load([items] * 20)
    assert items_of(read(my.url)) == items


def test_text_from_elsewhere_is_never_merged_in_a_key(my):
    items = ["Milk", "milk", "milk ", "mílk"]
    fpcore.from_lists([items]).pairs(min_count=1, per_item=1).to_sql(my.url, "pairs")
    assert sorted(item for (item,) in my.run("SELECT left_item FROM pairs")) == items
    assert my.run("SELECT count(*) FROM pairs WHERE left_item = 'milk'") == [(1,)]


def test_a_key_that_is_too_long_is_refused(my):
    with pytest.raises(fpcore.TargetError, match=r"of type varchar\(384\), would not keep"):
        fpcore.from_lists([["a" * 385, "b"]]).pairs(min_count=1).to_sql(my.url, "pairs")
    assert my.tables() == []


@pytest.mark.parametrize("limit", range(1100, 1112))
def test_packed_values_that_are_cut_short_are_read_again(my, monkeypatch, limit):
    """The limits put the cut inside the last value, at its edges, and just past it."""
    monkeypatch.setattr("fpcore.db.mysql.connection.PACKED_BYTES", str(limit))
    baskets = [[f"item {n:04}"] for n in range(111)]
    my.load(baskets)
    assert items_of(read(my.url)) == [item for (item,) in baskets]


def test_a_value_that_no_chunk_can_hold_is_refused(my, monkeypatch):
    monkeypatch.setattr("fpcore.db.mysql.connection.PACKED_BYTES", "1024")
    my.load([["x" * 2000]])
    with pytest.raises(fpcore.LimitExceeded, match="max_allowed_packet"):
        read(my.url)


@pytest.mark.parametrize(("first", "step"), [(0, 1), (-(2**63), 2**53), (2**63 - 2000, 1)])
def test_a_keyed_table_is_read_in_ranges(my, small_chunks, first, step):
    my.run("CREATE TABLE lines (id bigint PRIMARY KEY, basket int, item int)")
    my.insert("lines", [(first + n * step, n // 2, n % 2) for n in range(2000)])
    my.run("ANALYZE TABLE lines")
    statements = []
    sa.event.listen(my.engine, "before_cursor_execute", lambda _, __, sql, *___: statements.append(sql))
    assert rows_of(read(my.engine).pairs(min_count=1)) == oracle.pairs([[0, 1]] * 1000, 1)
    assert sum("BETWEEN" in sql for sql in statements) > 10
    assert len(read(my.url, where="basket < 10 OR basket >= 990")) == 20


def test_a_table_with_no_rollback_is_read_and_never_written(my, small_chunks):
    OLD.to_sql(my.url, "pairs", log="runs")
    my.run("ALTER TABLE runs ENGINE = MyISAM")
    with pytest.raises(fpcore.TargetError, match="MyISAM, cannot undo"):
        NEW.to_sql(my.url, "pairs", log="runs")
    with pytest.raises(fpcore.TargetError, match="MyISAM, cannot undo"):
        NEW.to_sql(my.url, "runs")
    assert holds(my, OLD)
    assert len(read(my.url, "runs", basket="kind", item="target")) == 1


def test_a_lax_session_changes_no_value(my):
    lax = "SET sql_mode = 'NO_BACKSLASH_ESCAPES', default_storage_engine = MyISAM"
    engine = my.new_engine(connect_args={"init_command": lax})
    create(my, item="varchar(9) CHARSET latin1")
    with pytest.raises(fpcore.TargetError, match="Incorrect string value"):
        fpcore.from_lists([["茶", "b"]]).pairs(min_count=1).to_sql(engine, "pairs")
    fpcore.from_lists([["a\\'", "b"]]).pairs(min_count=1, orient="value").to_sql(engine, "made")
    assert items_of(read(engine, "made", basket="lift", item="left_item")) == ["a\\'"]
    assert "InnoDB" in my.run("SHOW CREATE TABLE made")[0][1]
    engine.dispose()


def test_no_table_is_created_in_a_callers_transaction(my):
    OLD.to_sql(my.url, "pairs")
    with my.engine.connect() as caller:
        caller.exec_driver_sql("DELETE FROM pairs")
        for table, log in [("new", None), ("pairs", "runs")]:
            with pytest.raises(fpcore.TargetError, match="would commit your transaction"):
                NEW.to_sql(caller, table, log=log)
    assert holds(my, OLD)
    with my.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as caller:
        assert NEW.to_sql(caller, "made", log="runs").created
    assert holds(my, NEW, "made")


def test_a_callers_old_snapshot_hides_no_row_from_the_write(my):
    OLD.to_sql(my.url, "pairs")
    with my.engine.begin() as caller:
        caller.exec_driver_sql("SELECT * FROM pairs").all()
        NEW.to_sql(my.url, "pairs")
        try:
            assert OLD.to_sql(caller, "pairs").rows_replaced == len(NEW)
        except fpcore.TransientError:  # Newer MariaDB servers end such a transaction.
            OLD.to_sql(my.url, "pairs")
    assert holds(my, OLD)


def test_a_writer_waits_for_a_callers_uncommitted_rows(my):
    create(my)
    deleting = "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'DELETE%' AND db = database()"
    with (
        ThreadPoolExecutor() as pool,
        my.engine.connect().execution_options(isolation_level="READ COMMITTED") as caller,
    ):
        OLD.to_sql(caller, "pairs")
        second = pool.submit(NEW.to_sql, my.url, "pairs")
        wait_until(lambda: my.run(deleting))
        caller.commit()
        assert second.result().rows_replaced == len(OLD)
    assert holds(my, NEW)


def test_a_read_that_waits_for_a_swap_sees_all_of_it(my):
    my.load([[1]] * 5, "int")
    my.run("CREATE TABLE fresh LIKE lines")
    waiting = "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%' AND db = database()"
    # After a failure, the loader must let go of its lock before the pool waits for its threads.
    with ThreadPoolExecutor() as pool, my.engine.connect() as loader:
        loader.exec_driver_sql("INSERT INTO fresh SELECT basket + 10, item FROM lines UNION SELECT * FROM lines")
        swap = pool.submit(my.run, "RENAME TABLE lines TO stale, fresh TO lines")
        wait_until(lambda: my.run(waiting))
        reading = pool.submit(read, my.url)
        wait_until(lambda: reading.done() or len(my.run(waiting)) == 2)
        loader.commit()
        swap.result()
        assert len(reading.result()) in (5, 10)


@pytest.mark.parametrize("source", ["lines", "seen", sa.text("SELECT * FROM lines")], ids=["table", "view", "query"])
def test_a_callers_old_snapshot_does_not_read_a_swapped_table_as_empty(my, source):
    my.load([[1]] * 5, "int")
    my.run("CREATE TABLE fresh LIKE lines", "CREATE TABLE other (n int)", "CREATE VIEW seen AS SELECT * FROM lines")
    with my.engine.connect() as caller:
        caller.exec_driver_sql("SELECT * FROM other").all()
        my.run("INSERT INTO fresh SELECT * FROM lines", "RENAME TABLE lines TO stale, fresh TO lines")
        with pytest.raises(fpcore.TransientError, match="new transaction"):
            read(caller, source)
        caller.rollback()
        assert len(read(caller, source)) == 5


@only_mysql
def test_a_callers_old_snapshot_does_not_read_half_of_a_swapped_table(my):
    my.load([[1]] * 5, "int")
    my.run("DO sleep(1)")  # The catalog's times are in whole seconds.
    my.run("CREATE TABLE fresh AS SELECT * FROM lines WHERE basket < 2", "CREATE TABLE other (n int)")
    with my.engine.connect() as caller:
        caller.exec_driver_sql("SELECT * FROM other").all()
        my.run("INSERT INTO fresh SELECT * FROM lines WHERE basket >= 2", "RENAME TABLE lines TO stale, fresh TO lines")
        with pytest.raises(fpcore.TransientError, match="new transaction"):
            read(caller)


def test_a_callers_snapshot_is_read_as_it_is_where_nothing_was_swapped(my):
    my.load([[1]] * 5, "int")
    with my.engine.connect() as caller:
        caller.exec_driver_sql("CREATE TEMPORARY TABLE own AS SELECT * FROM lines WHERE false")
        caller.exec_driver_sql("SELECT * FROM lines").all()
        my.run("INSERT INTO lines VALUES (9, 1)")
        assert len(read(caller)) == 5
        assert len(read(caller, where="basket > 9")) == len(read(caller, "own")) == 0


@pytest.mark.parametrize(("table", "rule"), [("pairs", "CASCADE"), ("paires-é", "SET NULL"), ("pairs", "RESTRICT")])
def test_a_cascade_into_a_table_that_the_account_cannot_see(my, account, table, rule):
    name, url = account
    rows = pa.table({"k": [1]})
    fpcore.write_sql(rows, my.url, table, key="k")
    my.run(f"CREATE TABLE unseen (k bigint, FOREIGN KEY (k) REFERENCES `{table}` (k) ON DELETE {rule})")
    my.run(f"GRANT INSERT, DELETE ON `{table}` TO {name}", f"GRANT PROCESS ON *.* TO {name}")
    if rule == "RESTRICT":
        assert fpcore.write_sql(rows, url, table, key="k").rows_replaced == 1
        return
    my.run("INSERT INTO unseen VALUES (1)")
    with pytest.raises(fpcore.TargetError, match=r"cascade into \w+\.unseen"):
        fpcore.write_sql(rows, url, table, key="k")
    assert my.run("SELECT * FROM unseen") == [(1,)]


def test_a_server_that_requires_primary_keys(my):
    OLD.to_sql(my.url, "pairs", log="usual_runs")
    is_mariadb = "MariaDB" in my.run("SELECT version()")[0][0]
    setting = "innodb_force_primary_key" if is_mariadb else "sql_require_primary_key"
    itemsets = fpcore.from_lists([["a", "b"]]).itemsets(min_count=1)
    my.run(f"SET GLOBAL {setting} = ON")
    try:
        for _ in range(2):
            itemsets.to_sql(my.url, "itemsets", log="runs")
            fpcore.write_sql(pa.table({"k": [1]}), my.url, "own", key="k", log="runs")
    finally:
        my.run(f"SET GLOBAL {setting} = OFF")
    assert [len(row) for row in my.run("SELECT * FROM runs")] == [len(LOG_SCHEMA)] * 4
    assert [name for name, *_ in my.run("SHOW COLUMNS FROM usual_runs")] == LOG_SCHEMA.names


def test_a_first_write_that_fails_leaves_no_table(my):
    with pytest.raises(fpcore.TargetError, match="Duplicate entry"):
        fpcore.write_sql(pa.table({"k": [0.0, -0.0]}), my.url, "own", key="k")
    assert my.tables() == []


def test_a_declared_partition_key_needs_its_value(my):
    create(my, extra=", day int DEFAULT 0")
    my.run("ALTER TABLE pairs PARTITION BY HASH (day) PARTITIONS 2")
    OLD.to_sql(my.url, "pairs", partition={"day": 1})
    with pytest.raises(fpcore.TargetError, match="also has 'day'"):
        NEW.to_sql(my.url, "pairs")


def test_statements_stay_within_the_servers_limit(my):
    ((limit,),) = my.run("SELECT @@max_allowed_packet")
    with pytest.raises(fpcore.TargetError, match="max_allowed_packet"):
        fpcore.write_sql(pa.table({"k": [1], "v": [bytes(limit // 2)]}), my.url, "own", key="k")


def test_the_privileges_that_a_job_needs(my, account, small_chunks):
    name, url = account
    my.run("CREATE TABLE lines (id serial PRIMARY KEY, basket int, item int)")
    my.insert("lines", [(None, n // 2, n % 2) for n in range(400)])
    read(my.url).pairs(min_count=1).to_sql(my.url, "pairs", log="runs")
    grants = ["SELECT (basket, item) ON lines", "INSERT, DELETE ON pairs", "INSERT ON runs"]
    my.run("ANALYZE TABLE lines", *(f"GRANT {grant} TO {name}" for grant in grants))
    assert read(url).pairs(min_count=1).to_sql(url, "pairs", log="runs").rows_replaced == 1
    with pytest.raises(fpcore.TargetError, match="denied"):
        OLD.to_sql(url, "other")


def test_a_wrong_password_is_not_worth_a_retry_and_an_absent_server_is(my, account):
    _, url = account
    for wrong, error in [(url.set(password="hunter3"), fpcore.InputError), (url.set(database="no"), fpcore.InputError)]:
        with pytest.raises(error, match="denied") as caught:
            read(wrong)
        assert "hunter" not in str(caught.value)
    with pytest.raises(fpcore.TransientError):
        read(url.set(host="127.0.0.1", port=servers.free_port()))


@only_mysql
def test_a_new_account_connects_without_tls(my, account, monkeypatch):
    name, url = account
    my.load([[1]], "int")
    my.run(f"GRANT SELECT ON lines TO {name}")
    url = url.set(query={"ssl-mode": "DISABLED"})
    with monkeypatch.context() as patch:
        patch.setattr("pymysql._auth._have_cryptography", False)
        with pytest.raises(fpcore.MissingExtra, match=r"cryptography.*fpcore\[mysql\]"):
            read(url)
    assert len(read(url)) == 1


def is_encrypted(db, options):
    cipher = "SELECT 1 AS basket, variable_value AS item FROM performance_schema.session_status"
    url = f"{sa.make_url(db.url).set(query={}).render_as_string(hide_password=False)}?{options}"
    return items_of(read(url, sa.text(f"{cipher} WHERE variable_name = 'Ssl_cipher'"))) != [""]


@only_mysql
def test_each_ssl_mode_is_as_strong_as_it_says(my):
    """The server has made its own authority, and a certificate that names no host."""
    folder = Path(my.run("SELECT @@datadir")[0][0])
    if not (folder / "ca.pem").exists():
        pytest.skip("the server's certificates are not on this machine")
    authority = f"ssl-ca={folder}/ca.pem"
    assert not is_encrypted(my, "ssl-mode=DISABLED")
    for options in ["ssl-mode=REQUIRED", "sslMode=required", "ssl_mode=PREFERRED", f"sslmode=verify-ca&{authority}"]:
        assert is_encrypted(my, options), options
    assert is_encrypted(my, "ssl_disabled=false")
    client = f"ssl-cert={folder}/client-cert.pem&ssl-key={folder}/client-key.pem&ssl-cipher=HIGH"
    assert is_encrypted(my, f"ssl-mode=REQUIRED&{client}")
    stranger = f"ssl-ca={folder}/client-cert.pem"
    for mode in ["VERIFY_IDENTITY", f"VERIFY_IDENTITY&{authority}", f"VERIFY_CA&{stranger}", f"REQUIRED&{stranger}"]:
        with pytest.raises(fpcore.InputError, match="CERTIFICATE_VERIFY_FAILED"):
            is_encrypted(my, f"ssl-mode={mode}")


@only_mariadb
def test_a_server_with_no_tls_is_refused_where_it_is_required(my):
    if my.run("SELECT @@have_ssl") == [("YES",)]:
        pytest.skip("this server has TLS")
    my.load([[1]], "int")
    url = sa.make_url(my.url)
    assert len(read(url.set(query={"ssl-mode": "PREFERRED"}))) == 1
    for mode in ("REQUIRED", "VERIFY_IDENTITY"):
        with pytest.raises(fpcore.InputError, match="SSL is required"):
            read(url.set(query={"ssl-mode": mode}))


@only_mariadb
def test_options_that_cannot_be_kept_are_refused(my, monkeypatch):
    for options, message in [
        ("ssl-mode=ON", "VERIFY_IDENTITY"),
        ("ssl-mode=VERIFY_CA", "needs the server's authority"),
        ("ssl-mode=REQUIRED&ssl_disabled=true", "could overrule"),
        ("ssl-mode=REQUIRED&sslmode=DISABLED", "two values"),
        ("ssl-mode=VERIFY_CA&ssl-ca=no_such.pem", "Could not use the URL's ssl_ca"),
        ("no_such=1", r"Check the URL's options\.$"),
    ]:
        with pytest.raises(fpcore.ArgumentError, match=message):
            is_encrypted(my, options)
    monkeypatch.setattr("fpcore.db.mysql.tls.OLDEST_PYMYSQL", (99, 0))
    with pytest.raises(fpcore.MissingExtra, match="newer PyMySQL"):
        is_encrypted(my, "ssl-mode=REQUIRED")


def test_a_driver_whose_rows_could_not_be_trusted_is_refused(my, monkeypatch):
    monkeypatch.setattr("fpcore.db.mysql.connection.DRIVERS", {})
    with pytest.raises(fpcore.ArgumentError, match="through PyMySQL or mysqlclient"):
        read(my.engine)


def test_a_server_that_is_too_old(my, monkeypatch):
    for name in ("OLDEST_MYSQL", "OLDEST_MARIADB"):
        monkeypatch.setattr(f"fpcore.db.mysql.connection.{name}", (99, 0))
    with pytest.raises(fpcore.ArgumentError, match=r"99\.0 or later"):
        read(my.url)


@pytest.mark.parametrize("scheme", ["mysql", "mariadb", "mysql+pymysql"])
def test_a_missing_driver_names_its_install_command(monkeypatch, scheme):
    for module in ("pymysql", "MySQLdb"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(fpcore.MissingExtra, match=r'pip install "fpcore\[mysql\]"'):
        read(f"{scheme}://127.0.0.1/no_driver")


def test_learning_the_types_costs_no_scan(my):
    n_rows = 5000
    my.run(f"CREATE TABLE lines AS SELECT n DIV 2 AS basket, n % 2 AS item FROM {my.series(n_rows)}")
    with my.engine.connect() as connection:
        read(connection)
        status = connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read_rnd_next'").one()
    assert n_rows <= int(status.Value) < 2.5 * n_rows  # The server reads the table, and then its own copy of the rows.


def test_an_account_that_may_not_measure_a_check(my, account):
    name, url = account
    pairs = fpcore.from_lists([["a", "b"]]).pairs(min_count=1)
    pairs.to_sql(my.url, "p", log="runs")
    my.run(f"GRANT INSERT, DELETE ON p TO {name}", f"GRANT INSERT ON runs TO {name}")
    with pytest.warns(UserWarning, match="max_drop= needs SELECT on runs"):
        pairs.to_sql(url, "p", log="runs")
    with pytest.raises(fpcore.TargetError, match="max_churn= needs SELECT on p"):
        pairs.to_sql(url, "p", checks=fpcore.Checks(max_churn=0.5))
