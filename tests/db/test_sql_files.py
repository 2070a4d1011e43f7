"""Runs every file in sql/."""

import json
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa

import fpcore
from tests.support.databases import not_on
from tests.support.oracle import random_baskets, rows_of, shorthand

pytestmark = not_on("duckdb", "mysql")

FOLDER = Path(__file__).parents[2] / "sql"
BASKETS = fpcore.from_lists(shorthand("abec, abc, ad, ab, ae"))


def query(db, name, **params):
    own = FOLDER / f"{name}.{'postgres' if db.is_postgres else 'sqlite'}.sql"
    statement = (own if own.exists() else FOLDER / f"{name}.sql").read_text()
    code = "\n".join(line for line in statement.splitlines() if not line.startswith("--"))
    with db.engine.begin() as connection:
        for each in filter(str.strip, code.split(";")):
            result = connection.execute(sa.text(each), params)
        return [tuple(row) for row in result] if result.returns_rows else None


def lists(db, values):
    return values if db.is_postgres else json.dumps(values, separators=(",", ":"))


@pytest.mark.parametrize(("kind", "table"), [("pairs", "item_pairs"), ("itemsets", "itemsets"), ("rules", "rules")])
def test_the_ddl_is_what_to_sql_creates(db, kind, table):
    result = getattr(BASKETS, kind)(min_count=2, **{"min_confidence": 0} if kind == "rules" else {})
    query(db, kind)
    assert not result.to_sql(db.url, table).created
    assert result.to_sql(db.url, "made").created
    inspector = sa.inspect(db.engine)

    def shape(name):
        columns = [(each["name"], repr(each["type"]), each["nullable"]) for each in inspector.get_columns(name)]
        return (
            columns,
            inspector.get_pk_constraint(name)["constrained_columns"],
            sorted(db.run(f"SELECT * FROM {name}")),
        )

    assert shape(table) == shape("made")


def test_self_join(db):
    db.load(random_baskets(11, most_items=12, most_baskets=200), "int")
    db.run("CREATE VIEW order_lines AS SELECT basket AS order_id, item AS sku FROM lines")
    ours = rows_of(fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku").pairs(min_count=3))
    assert ours
    assert query(db, "self_join", min_count=3) == ours


def test_partners(db):
    BASKETS.pairs(min_count=2).to_sql(db.url, "item_pairs")
    assert query(db, "partners", item="b") == [("a", 3, 1.0, 1.0), ("c", 2, 2 / 3, 5 / 3)]


def test_rising_pairs(db):
    january, february = date(2024, 1, 1), date(2024, 2, 1)
    for month, baskets in ((january, "ab*2, cd*5, ef"), (february, "ab*4, cd*2, ef*2")):
        result = fpcore.from_lists(shorthand(baskets)).pairs(min_count=2, orient="value")
        result.to_sql(db.url, "pair_history", partition={"month": month})
    assert query(db, "rising_pairs", earlier=str(january), later=str(february)) == [
        ("a", "b", 0.25, 0.5, 0.25, "rose"),
        ("e", "f", None, 0.25, None, "was below the threshold"),
    ]


def test_rules_for_cart(db):
    BASKETS.rules(min_count=2, min_confidence=0.65).to_sql(db.url, "rules")
    fired = query(db, "rules_for_cart", cart=lists(db, ["b", "d"]))
    assert [row[:3] for row in fired] == [
        (lists(db, ["b"]), lists(db, ["a"]), 1),
        (lists(db, ["b"]), lists(db, ["c"]), 2 / 3),
    ]


def test_itemsets_with_item(db):
    BASKETS.itemsets(min_count=2).to_sql(db.url, "itemsets")
    assert query(db, "itemsets_with_item", item="e") == [(lists(db, ["e"]), 2), (lists(db, ["a", "e"]), 2)]
