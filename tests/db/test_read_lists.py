"""Item columns whose cells hold several items: arrays, JSON, Python lists and separated names."""

import json
import random
from dataclasses import replace

import pytest
import sqlalchemy as sa

import fpcore
from fpcore.db.dialects import dialect_named, dialect_of
from tests.db.test_read_plans import statements_of
from tests.db.test_sql_types import POSTGRES_AS_TEXT, POSTGRES_VALUES, SETUP
from tests.support import oracle
from tests.support.oracle import rows_of

NAMES = ["tea", "jam, red", 'a "bun"', "it's", "é\\", "007"]
RANDOM = random.Random(3)
CARTS = [RANDOM.sample(NAMES, RANDOM.randint(0, 4)) for _ in range(150)]


@pytest.fixture(params=["packed", "plain rows"])
def either_path(request, monkeypatch):
    if request.param == "plain rows":
        monkeypatch.setattr("fpcore.db.read.dialect_of", lambda bind: replace(dialect_of(bind), reader=None))


def load(db, cells, type="text"):
    db.run("DROP VIEW IF EXISTS seen", "DROP TABLE IF EXISTS carts", f"CREATE TABLE carts (id int, items {type})")
    db.run("CREATE VIEW seen AS SELECT * FROM carts")
    db.insert("carts", list(enumerate(cells)))


def pairs(db, source="carts", **arguments):
    return rows_of(fpcore.read_sql(db.url, source, item="items", **arguments).pairs(min_count=1))


def assert_reads_carts(db, type, spell):
    load(db, [None] * 60 + list(map(spell, CARTS)), type)
    for source in ("carts", "seen"):
        for basket in (None, "id"):
            assert pairs(db, source, basket=basket) == oracle.pairs([[]] * 60 + CARTS, 1)


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_text_that_spells_lists(db, small_chunks, either_path, spell):
    assert_reads_carts(db, "text", spell)


def test_json_arrays(db, small_chunks):
    for type in ["json", "jsonb"] if db.is_postgres else ["json"]:
        assert_reads_carts(db, type, json.dumps)


def test_listed_integers_stay_integers(db):
    load(db, ["[1, 20]", "[20,1,3]", "[]"])
    assert pairs(db) == pairs(db, basket="id") == oracle.pairs([[1, 20], [20, 1, 3], []], 1)


def test_a_separator(db, small_chunks, either_path):
    load(db, [" | ".join(cart) for cart in CARTS])
    assert pairs(db, item_sep="|") == pairs(db, "seen", basket="id", item_sep="|") == oracle.pairs(CARTS, 1)
    with pytest.raises(fpcore.InputError, match="item_sep= splits text"):
        fpcore.read_sql(db.url, "carts", item="id", item_sep="|")
    with pytest.raises(fpcore.ArgumentError, match="item_sep= must be"):
        pairs(db, item_sep="")


def test_cells_are_items_unless_every_one_is_a_list(db, small_chunks, either_path):
    def items(**arguments):
        found = fpcore.read_sql(db.url, "carts", item="items", **arguments).itemsets(min_count=1)
        return {item for row in found for item in row.items}

    load(db, ['["a", "b"]'] * 200 + ["tea"])
    assert items(basket="id") == {'["a", "b"]', "tea"}
    with pytest.raises(fpcore.ArgumentError, match="basket= is needed"):
        items()
    assert items(basket="id", where="id < 200") == {"a", "b"}
    assert items(basket="id", where="id < 200", label="id") == {'["a", "b"]'}


def test_postgres_arrays_of_every_type_match_their_unnested_rows(pg, small_chunks):
    pg.run(*SETUP)
    for type, values in [*POSTGRES_VALUES.items(), *POSTGRES_AS_TEXT]:
        name, _, collation = type.partition(" COLLATE ")
        rng = random.Random(type)
        carts = [rng.choices([*map(str, values), None], k=rng.randrange(5)) for _ in range(60)]
        pg.engine.dispose()  # Its prepared statements are for the last type.
        load(pg, [*carts, None], "text[]")
        declared = f"{name}[]" + (f" COLLATE {collation}" if collation else "")
        pg.run("DROP VIEW seen", f"ALTER TABLE carts ALTER items TYPE {declared} USING CAST(items AS {name}[])")
        pg.run(
            f"CREATE VIEW seen AS SELECT id, CAST(e AS {name}) AS items FROM carts LEFT JOIN unnest(items) e ON true"
        )
        assert pairs(pg) == pairs(pg, "seen", basket="id") != [], type


def test_postgres_arrays_of_two_dimensions(pg):
    load(pg, ["{{1,2},{3,NULL}}", "{1,2}"], "int[]")
    assert pairs(pg) == oracle.pairs([[1, 2, 3], [1, 2]], 1)
    with pytest.raises(fpcore.ArgumentError, match="one item a row"):
        pairs(pg, label="id")
    with pytest.raises(fpcore.ArgumentError, match="holds arrays"):
        pairs(pg, item_sep=",")


@pytest.mark.parametrize(
    ("cells", "items"),
    [(["tea", "jam"], ["jam", "tea"]), (['["a", "b"]', '["b"]'], ["a", "b"]), (['["a"]', "tea"], ['["a"]', "tea"])],
)
def test_a_database_with_no_dialect_runs_the_query_once(lite, monkeypatch, cells, items):
    monkeypatch.setattr("fpcore.db.read.dialect_of", lambda _: dialect_named("a warehouse"))
    monkeypatch.setattr("fpcore.db.plain_rows.BATCH_ROWS", 1)
    load(lite, cells)
    statements = statements_of(lite.engine)
    baskets = fpcore.read_sql(lite.engine, sa.text("SELECT * FROM carts"), basket="id", item="items")
    assert sorted(row.items[0] for row in baskets.itemsets(min_count=1, max_size=1)) == items
    assert sum("carts" in sql for sql, _ in statements) == 1
