"""Runs the manual's examples. Where one shows its output, that must be what it prints."""

import csv
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from fpcore import read_sql
from fpcore.cli import COMMANDS, main
from fpcore.cli.demo import make_shop, products

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_HERE = [
    page for page in PAGES if re.search("```(python|console)", page.read_text("utf-8")) and "spark" not in page.name
]


def examples(page, language):
    """Each example, with the text block that directly follows it, if any."""
    return re.findall(rf"```{language}\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text("utf-8"), re.DOTALL)


def set_up_shop(pg=None):
    make_shop("fpcore-demo.db")
    with closing(sqlite3.connect("fpcore-demo.db")) as shop:
        cursor = shop.execute("SELECT * FROM order_lines")
        header, rows = [column[0] for column in cursor.description], cursor.fetchall()
    with open("orders.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    with open("products.csv", "w", newline="") as file:
        csv.writer(file).writerows([("sku", "name", "category", "in_stock"), *products()])
    Path("example.txt").write_text("A,B,E,C\nA,B,C\nA,D\nA,B\nA,E\n")
    if pg is None:
        return
    pg.run("CREATE TABLE order_lines (order_id int, sku text, name text, store text, ordered_on date, customer_id int)")
    pg.insert("order_lines", rows)
    pg.run("CREATE TABLE products (sku text PRIMARY KEY, name text, category text, in_stock boolean)")
    pg.insert("products", list(products()))


@pytest.mark.parametrize("pg", ["psycopg"], indirect=True)
@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_examples(page, pg, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    set_up_shop(pg)
    for job, _ in examples(page, "toml"):
        Path("nightly.toml").write_text(job, "utf-8")
    monkeypatch.setenv("SHOP_URL", pg.url)
    names = {}
    for code, shown in examples(page, "python"):
        exec(code.replace("postgresql://etl@db/shop", pg.url), names)
        printed = capsys.readouterr().out
        assert not shown or printed == shown
    for session, _ in examples(page, "console"):
        for command, shown in re.findall(r"^\$ fpcore (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(command), env={"FPCORE_URL": pg.url})
            assert result.exit_code == 0, result.output
            assert not shown or result.stdout == shown


def test_the_readmes_questions_have_answers(tmp_path):
    make_shop(str(tmp_path / "shop.db"))
    columns = {"basket": "order_id", "item": "sku", "time": "ordered_on", "customer": "customer_id"}
    baskets = read_sql(tmp_path / "shop.db", "order_lines", **columns)
    names = {"baskets": baskets, "lists": baskets.partners(3)}
    names |= {"february": baskets.filter(until="2026-03-01"), "march": baskets.filter(since="2026-03-01")}
    calls = re.findall(r"\?\]\(.*\) \| `(.*)` \|", (ROOT / "README.md").read_text("utf-8"))
    assert calls
    assert [call for call in calls if not len(eval(call, names))] == []


@pytest.mark.parametrize("command", [each.name for each in COMMANDS if each.name not in ("demo", "run")])
def test_help_leads_with_examples_that_run(command, tmp_path, monkeypatch):
    def fpcore(line):
        result = CliRunner().invoke(main, shlex.split(line))
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    set_up_shop()
    Path("fpcore-demo.db").rename("shop.db")
    fpcore("partners orders.csv --basket order_id --item sku --rank-by cosine -o lists.parquet")
    brief, whole = fpcore(f"{command} -h"), fpcore(f"{command} --help")
    assert len(brief.splitlines()) <= 42
    assert whole.startswith(brief.rpartition("\n\n")[0])
    assert "--encoding" in whole
    lines = re.findall(r"^    fpcore (.*)", brief.replace("\\\n", ""), re.MULTILINE)
    assert list(map(fpcore, lines))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
