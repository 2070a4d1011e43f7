"""A job file publishes each ordinary night, no broken feed, and never a part of its tables."""

import random
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import date, timedelta

import pytest
from pyarrow import csv

import fpcore
from tests.cli.conftest import COMMAND
from tests.support.servers import wait_until

JOB = """
source = "shop.db"
query = "SELECT * FROM lines WHERE {feed}"
basket = "invoice"
item = "sku"
time = "day"
{top}

[[result]]
command = "pairs"
top = 2000
output = "pairs.csv"
into = "pairs"

[[result]]
command = "partners"
right_only_query = "SELECT sku FROM stock {stock}"
into = "also_bought"
{lists}
"""
#: The data's last day. The tests move it to yesterday.
LAST_DAY = date(2011, 12, 9)


@pytest.fixture(scope="module")
def retail(data, tmp_path_factory):
    """The sales of online_retail, in a SQLite file."""
    columns = ["InvoiceNo", "StockCode", "InvoiceDate", "Quantity"]
    options = csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns[:3], "string"))
    sales = csv.read_csv(data / "online_retail.csv.gz", convert_options=options).to_pydict()
    shift = (date.today() - timedelta(1) - LAST_DAY).days
    path = tmp_path_factory.mktemp("retail") / "shop.db"
    with closing(sqlite3.connect(path)) as shop, shop:
        shop.execute("CREATE TABLE lines (invoice TEXT, sku TEXT, day DATE)")
        insert = f"INSERT INTO lines SELECT ?, ?, date(?, '+{shift} days') WHERE ? > 0"
        shop.executemany(insert, zip(*sales.values(), strict=True))
        shop.execute("CREATE INDEX by_day ON lines (day)")
        shop.execute("CREATE TABLE stock AS SELECT DISTINCT sku FROM lines")
    return path


def night(folder, feed="TRUE", top="", stock="", lists=""):
    (folder / "job.toml").write_text(JOB.format(feed=feed, top=top, stock=stock, lists=lists))
    return fpcore.run_job(folder / "job.toml")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "job.toml"}


@pytest.fixture(scope="module")
def published(retail, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    (folder / "shop.db").write_bytes(retail.read_bytes())
    night(folder, top="fresh_within = '36h'", lists="plot = 'lists.svg'")
    return folder


@pytest.mark.filterwarnings("ignore::UserWarning")  # A broken feed lacks some of the items in stock.
@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"feed": "substr(invoice, -1) % 2 = 0"}, "max_drop"),
        ({"feed": "invoice IN (SELECT DISTINCT invoice FROM lines ORDER BY 1 LIMIT 133)"}, "max_drop"),
        ({"stock": "LIMIT 3"}, "max_churn"),
        ({"top": "fresh_within = '36h'\nuntil = '3d'"}, "fresh_within"),
    ],
    ids=["half the feed", "133 baskets", "3 items in stock", "three days stale"],
)
def test_a_broken_feed_changes_nothing(published, fault, check):
    before = contents(published)
    with pytest.raises(fpcore.CheckFailed, match=check):
        night(published, **fault, lists="plot = 'lists.svg'")
    assert contents(published) == before


@pytest.mark.filterwarnings("ignore::UserWarning")  # A window lacks some of the items in stock.
def test_sixty_ordinary_nights_raise_no_alarm(retail, tmp_path):
    (tmp_path / "shop.db").write_bytes(retail.read_bytes())
    window = "day >= :first AND day < :next"
    figures = []
    for age in range(60, -1, -1):
        reports = night(tmp_path, window, f"param = {{'first:date' = '{age + 90}d', 'next:date' = '{age}d'}}")
        figures += [report.checks for report in reports if report.database and not report.created]
    assert len(figures) == 2 * 60
    assert round(max(each["max_drop"] for each in figures), 2) == 0.01
    assert max(each["max_churn"] for each in figures) < 0.45


TABLES = ("first", "second", "third")


@pytest.mark.parametrize("db", ["sqlite", "psycopg"], indirect=True)
def test_a_killed_job_leaves_all_its_tables_old_or_all_new(db, tmp_path):
    """Each run adds one to every count, so the tables say which run wrote them."""
    rng, items = random.Random(0), [f"item {number}" for number in range(150)]
    db.load([items])
    results = "".join(f"[[result]]\ncommand = 'pairs'\ninto = '{table}'\n" for table in TABLES)
    path = tmp_path / "job.toml"
    path.write_text(f"source = '{db.url}'\ntable = 'lines'\nbasket = 'basket'\nitem = 'item'\nmin_count = 1\n{results}")

    def run_for(seconds):
        """Kill the job this long after it has read, and return how long it lived from then."""
        with subprocess.Popen([*COMMAND, "run", path], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
            assert job.stderr.readline().startswith(b"Read ")
            started = time.monotonic()
            wait_until(lambda: job.poll() is not None or time.monotonic() - started > seconds)
            job.kill()
        return time.monotonic() - started

    def state():
        """Return each table's rows and counts, from one snapshot."""
        selects = (f"SELECT count(*), min(support_count), max(support_count) FROM {table}" for table in TABLES)
        return set(db.run(" UNION ALL ".join(selects)))

    fpcore.run_job(path)
    whole_run = run_for(float("inf"))
    n_pairs = len(items) * (len(items) - 1) // 2
    for run in range(2, 8):
        db.insert("lines", [(run, item) for item in items])
        run_for(rng.uniform(0, whole_run))
        ((rows, least, most),) = state()
        assert (rows, least) == (n_pairs, most)
    fpcore.run_job(path)
    assert state() == {(n_pairs, 7, 7)}
