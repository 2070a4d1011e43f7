"""The main job, from a table of order lines to a new pairs table, on MariaDB and DuckDB."""

import tempfile
from contextlib import closing
from functools import partial

import connectorx
import duckdb
import pyarrow as pa
import pymysql

import fpcore
from benchmarks import data, peers
from benchmarks.timing import beside, race, row, table
from tests.support import servers

#: The data and the minimum count.
CASES = [("online_retail", 100), ("retail", 20), ("retail", 3)]
MARIADB_TARGET, DUCKDB_TARGET = 2, 4
DROP_PAIRS = "DROP TABLE IF EXISTS item_pairs"


def job(db, min_count):
    baskets = fpcore.read_sql(db, "order_lines", basket="order_id", item="sku")
    return baskets.pairs(min_count=min_count).to_sql(db, "item_pairs").rows_written


def run_on_mariadb(url, *statements):
    with closing(connect_to_mariadb(url)) as connection, connection.cursor() as cursor:
        for sql in statements:
            cursor.execute(sql)


def connect_to_mariadb(url):
    return pymysql.connect(
        host=url.host, port=url.port, user=url.username, password=url.password, database=url.database
    )


def insert_into_mariadb(url, name, rows, first_columns=()):
    """Make a table of these rows. PyMySQL's `executemany` sends many rows to a statement, which is its bulk insert."""
    types = {column.name: _mariadb_type(column.type) for column in rows.schema}
    columns = ", ".join([*first_columns, *(f"{name} {type}" for name, type in types.items())])
    insert = f"INSERT INTO {name} ({', '.join(types)}) VALUES ({', '.join(['%s'] * len(types))})"
    with closing(connect_to_mariadb(url)) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {name} ({columns})")
        cursor.executemany(insert, list(zip(*(column.to_pylist() for column in rows.columns), strict=True)))
        connection.commit()


def _mariadb_type(type):
    if pa.types.is_integer(type):
        return "bigint"
    # With a collation that ignores case, the peer would count more items than the table has.
    return "double" if pa.types.is_floating(type) else "varchar(100) COLLATE utf8mb4_bin"


def connectorx_script(url, min_count):
    """connectorx in, SciPy, and the driver's bulk insert out, to a table with no key."""
    address = url.set(drivername="mysql").render_as_string(hide_password=False)
    lines = connectorx.read_sql(address, "SELECT order_id, sku FROM order_lines", return_type="arrow")
    pairs = peers.scipy_pairs(lines, min_count)
    insert_into_mariadb(url, "item_pairs", pairs)
    return len(pairs)


def duckdb_self_join(path, min_count):
    """The SQL of `sql/self_join.sql`, to a table with no key."""
    code = "\n".join(line for line in peers.SELF_JOIN.splitlines() if not line.startswith("--"))
    *steps, last = filter(str.strip, code.replace(":min_count", str(min_count)).split(";"))
    with duckdb.connect(path) as connection:
        for sql in steps:
            connection.execute(sql)
        return connection.execute(f"CREATE TABLE item_pairs AS {last}").fetchone()[0]


def duckdb_coded_self_join(path, min_count):
    """The self-join that is tuned for DuckDB, which joins on small integer codes."""
    with duckdb.connect(path) as connection:
        pairs = peers.duckdb_pairs("lines", min_count, connection.table("order_lines").to_arrow_table())
        connection.from_arrow(pairs).create("item_pairs")
    return len(pairs)


def run_on_duckdb(path, sql, lines=None):
    with duckdb.connect(path) as connection:
        if lines is not None:
            connection.register("lines", lines)
        connection.execute(sql)


def compare(case, ours, rivals, drop_pairs, target):
    """Print fpcore's time beside that of the quickest rival."""
    times = race({"fpcore": ours, **rivals}, drop_pairs, rounds=5, seconds=6)
    peer = min(rivals, key=times.get)
    row(*case, times["fpcore"], peer, beside(f"{peer}, {case}", times[peer], times["fpcore"], target))


def on_mariadb(url, name, lines, min_count):
    run_on_mariadb(url, "DROP TABLE IF EXISTS order_lines")
    insert_into_mariadb(url, "order_lines", lines, ["id serial PRIMARY KEY"])
    run_on_mariadb(url, "ANALYZE TABLE order_lines")
    rivals = {"connectorx script": partial(connectorx_script, url, min_count)}
    drop_pairs = partial(run_on_mariadb, url, DROP_PAIRS)
    compare([f"{name}, {min_count}", "MariaDB"], partial(job, url, min_count), rivals, drop_pairs, MARIADB_TARGET)


def on_duckdb(path, name, lines, min_count):
    run_on_duckdb(path, "CREATE OR REPLACE TABLE order_lines AS FROM lines", lines)
    joins = {"self-join": duckdb_self_join, "coded self-join": duckdb_coded_self_join}
    rivals = {peer: partial(join, path, min_count) for peer, join in joins.items()}
    drop_pairs = partial(run_on_duckdb, path, DROP_PAIRS)
    compare([f"{name}, {min_count}", "DuckDB"], partial(job, path, min_count), rivals, drop_pairs, DUCKDB_TARGET)


def run():
    table(
        "Table to table on other databases (seconds)", "Data, minimum count", "Database", "fpcore", "Peer", "Its time"
    )
    with servers.mariadb("innodb-buffer-pool-size=1G") as url, tempfile.TemporaryDirectory() as folder:
        run_on_mariadb(url, "CREATE DATABASE IF NOT EXISTS fpcore_benchmark")
        for name, min_count in CASES:
            on_mariadb(url.set(database="fpcore_benchmark"), name, data.lines(name), min_count)
            on_duckdb(f"{folder}/shop.duckdb", name, data.lines(name), min_count)
        run_on_mariadb(url, "DROP DATABASE fpcore_benchmark")
