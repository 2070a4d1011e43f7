"""The command and job files take pins, blocks, caps and parents, in every form."""

import csv
import json
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

TEA, JAM, BUN, OAT, PIE, GREEN = range(1, 7)
ORDERS = [[TEA, JAM, BUN], [GREEN, JAM], [TEA, BUN], [JAM, OAT], [TEA, PIE]]
SOURCE = {"table": "lines", "basket": "basket", "item": "sku"}
LISTS = {"categories_file": "aisles.csv", "left_only": str(TEA), "rank_by": "support_count", "output": "lists.csv"}
#: Each form of the same limits. The pin names a variant.
FORMS = {
    "values": {"roll_up": f"{GREEN},{TEA}", "pin": f"{GREEN},{OAT}", "block": f"{TEA},{BUN}"},
    "files": {"roll_up_file": "parents.csv", "pin_file": "pins.csv", "block_file": "blocks.csv"},
    "queries": {
        "roll_up_query": f"SELECT {TEA} AS parent, {GREEN} AS sku UNION ALL SELECT NULL, {JAM}",
        "pin_query": f"SELECT {GREEN} AS product, {OAT} AS partner",
        "block_query": f"SELECT {BUN} AS right_item, 'stale' AS reason, {TEA} AS left_item",
    },
}


@pytest.fixture(autouse=True)
def shop(fpcore):
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("CREATE TABLE lines (basket INTEGER, sku INTEGER)")
        db.executemany("INSERT INTO lines VALUES (?, ?)", [(i, sku) for i, skus in enumerate(ORDERS) for sku in skus])
    Path("aisles.csv").write_text(f"sku,category\n{BUN},bakery\n{PIE},bakery\n{OAT},bakery\n")
    Path("parents.csv").write_text(f"sku,parent\n{GREEN},{TEA}\n")
    Path("pins.csv").write_text(f"{GREEN},{OAT}\n")
    Path("blocks.csv").write_text(f"left_item,right_item\n{TEA},{BUN}\n")


def as_command(keys):
    options = (f"--{key.replace('_', '-')} {shlex.quote(str(value))}" for key, value in (SOURCE | keys).items())
    return f"partners shop.db {' '.join(options)}"


def as_job(keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in (SOURCE | keys).items()]
    Path("job.toml").write_text("\n".join(['source = "shop.db"', "[[result]]", 'command = "partners"', *lines]))
    return "run job.toml"


def column(name):
    return [row[name] for row in csv.DictReader(Path("lists.csv").read_text().splitlines())]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("way", [as_command, as_job])
def test_every_limit_in_every_form(fpcore, way, form):
    fpcore(way(LISTS | FORMS[form] | {"max_per_category": 2}))
    assert column("right_item") == [str(OAT), str(JAM), str(PIE)]
    assert column("support_count") == ["0", "2", "1"]
    assert "left_label" not in Path("lists.csv").read_text()
    fpcore(way(LISTS | FORMS[form] | {"max_per_category": 1}))
    assert column("right_item") == [str(OAT), str(JAM)]


def test_queries_that_find_nothing_limit_nothing(fpcore):
    fpcore(as_job(LISTS))
    plain = Path("lists.csv").read_text()
    fpcore(as_job(LISTS | dict.fromkeys(FORMS["queries"], "SELECT basket, sku FROM lines WHERE sku < 0")))
    assert Path("lists.csv").read_text() == plain


@pytest.mark.parametrize(
    "keys",
    [
        {"roll_up": f'{GREEN},{TEA},"Tea, loose"'},
        {"roll_up_query": f"SELECT {GREEN} AS variant, {TEA} AS product, 'Tea, loose' AS name"},
        {"roll_up_query": f"SELECT 'Tea, loose' AS name, {TEA} AS parent, {GREEN} AS sku", "roll_up": f"{PIE},{BUN}"},
        {"roll_up_file": f'{GREEN},{TEA},"Tea, loose"\n{PIE},{BUN},\n'},
        {"roll_up_file": f'price,label,parent,sku\n3,"Tea, loose",{TEA},{GREEN}\n'},
    ],
)
def test_a_parent_takes_its_label(fpcore, keys):
    if "roll_up_file" in keys:
        Path("parents.csv").write_text(keys["roll_up_file"])
        keys = {"roll_up_file": "parents.csv"}
    fpcore(as_command(LISTS | keys))
    assert set(column("left_label")) == {"Tea, loose"}
    assert str(GREEN) not in column("right_item")


def test_a_wide_file_of_parents_needs_no_label(fpcore):
    Path("parents.csv").write_text(f"price,colour,parent,sku\n3,green,{TEA},{GREEN}\n")
    fpcore(as_command(LISTS | {"roll_up_file": "parents.csv"}))
    assert column("support_count")[:2] == ["2", "2"]
    assert "left_label" not in Path("lists.csv").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pin": "1,2,3"}, "needs a part for each of left_item, right_item"),
        ({"roll_up": "6,1,tea,loose"}, "needs a part for each of sku, parent"),
        ({"block_query": "SELECT sku FROM lines"}, "must be, or include, 'left_item' and 'right_item'"),
        ({"roll_up_query": "SELECT 6 AS sku, 1 AS parent UNION ALL SELECT 6, 2"}, "two parents"),
        ({"pin_query": "SELECT 1 AS a, 2 AS b", "block": "1,2"}, "is in both"),
        ({"max_per_category": 0}, "must be"),
    ],
)
@pytest.mark.parametrize("way", [as_command, as_job])
def test_bad_limits_are_refused(fpcore, way, keys, message):
    assert message in fpcore(way(LISTS | keys), code=(2, 3)).output
    assert not Path("lists.csv").exists()
