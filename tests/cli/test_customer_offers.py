"""`fpcore customer-offers`, and `fpcore evaluate --kind`."""

import csv
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from fpcore import read_result, read_sql
from fpcore.cli.demo import make_shop

ROLES = {"basket": "order_id", "item": "sku", "time": "ordered_on", "customer": "customer_id"}
SOURCE = "shop.db --table order_lines " + " ".join(f"--{role} {name}" for role, name in ROLES.items())


@pytest.fixture
def baskets(fpcore):
    make_shop("shop.db")
    return read_sql("shop.db", "order_lines", **ROLES)


def test_the_command_gives_the_librarys_rows_and_a_text_that_pins_them(fpcore, baskets):
    Path("who.csv").write_text("email,customer_id\na@example.com,1002\nb@example.com,7\n")
    command = f"customer-offers {SOURCE} -n 2 --kind new --within 2w --for-customers-file who.csv --for-customers 1001"
    command += " --right-only-query \"SELECT sku FROM products WHERE category = 'pantry'\""
    ranking = fpcore(f"{command} -o first.parquet").stderr.split("--rank-by ")[1].split()[0]
    fpcore(f"{command} --rank-by {ranking} -o pinned.parquet")
    pantry = ["cereal", "chocolate", "jam", "pasta", "rice", "sugar"]
    offers = baskets.customer_offers(
        2, kind="new", within=timedelta(14), right_only=pantry, for_customers=[7, 1001, 1002]
    )
    assert list(read_result("first.parquet")) == list(read_result("pinned.parquet")) == list(offers)
    assert {row.customer for row in offers} == {7, 1001, 1002}


def test_evaluate_holds_out_the_stretch_that_is_predicted(fpcore, baskets):
    (row,) = csv.DictReader(fpcore(f"evaluate {SOURCE} --kind again --within 21d -n 3").stdout.splitlines())
    past, held_out = baskets.split(last=timedelta(21))
    (expected,) = past.customer_offers(3, kind="again", within=timedelta(21)).evaluate(held_out, 3)
    assert (row["task"], float(row["ndcg"]), int(row["customers"])) == ("again", expected.ndcg, expected.customers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("customer-offers --time ordered_on", "Name its column with --customer"),
        ("customer-offers --customer customer_id", "Name its column with --time"),
        ("evaluate --kind new --share 0.2", "--share does not go with --kind"),
        ("evaluate --kind new --tune-for cart", "--tune-for does not go with --kind"),
        ("evaluate --kind new --time ordered_on --customer customer_id --sort lift", "is not a column"),
        ("evaluate --within 7d", "--within needs --kind"),
    ],
)
def test_mistakes_are_refused_before_the_read(fpcore, options, message):
    assert message in fpcore(f"{options} absent.csv --basket order_id --item sku", code=2).stderr


def test_a_job_writes_a_table_and_a_workbook(fpcore, baskets):
    openpyxl = pytest.importorskip("openpyxl")
    keys = {"source": "shop.db", "table": "order_lines", **ROLES}
    result = '[[result]]\ncommand = "customer-offers"\nn = 2\nwithin = "14d"\nfor_customers = [1001]\n'
    top = "".join(f'{name} = "{value}"\n' for name, value in keys.items())
    Path("job.toml").write_text(f'{top}{result}into = "offers"\n{result}output = "offers.xlsx"\n')
    fpcore("run job.toml")
    offers = baskets.customer_offers(2, within=timedelta(14), for_customers=[1001])
    _, *rows = openpyxl.load_workbook("offers.xlsx").active.values
    with closing(sqlite3.connect("shop.db")) as shop:
        assert shop.execute("SELECT * FROM offers").fetchall() == rows == list(offers)
