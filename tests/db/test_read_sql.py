"""Sources, filters and access patterns for `read_sql`."""

import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session, aliased

import fpcore
from tests.support import oracle, servers
from tests.support.oracle import rows_of, shorthand
from tests.support.servers import unavailable, wait_until

RANDOM = random.Random(5)
BASKETS = [[f"i{int(30 ** RANDOM.random())}" for _ in range(RANDOM.randint(0, 6))] for _ in range(400)]
EXPECTED = oracle.pairs(BASKETS, 2)
LINES = sa.Table("lines", sa.MetaData(), sa.Column("basket", sa.BigInteger), sa.Column("item", sa.Text))


def pairs(db, source="lines", **arguments):
    baskets = fpcore.read_sql(db, source, **{"basket": "basket", "item": "item"} | arguments)
    return rows_of(baskets.pairs(min_count=2))


def test_every_kind_of_db_and_source(db, chunking):
    db.load(BASKETS)
    db.run("CREATE VIEW seen AS SELECT * FROM lines")
    sources = [
        "lines",
        "seen",
        LINES,
        sa.select(LINES),
        sa.text("SELECT * FROM lines -- all of it"),
        sa.text("SELECT * FROM lines;"),
    ]
    # DuckDB's own connections are the ones that commit by themselves, and they have a test of their own.
    autocommit = db.engine if db.kind == "duckdb" else db.engine.execution_options(isolation_level="AUTOCOMMIT")
    with db.engine.connect() as connection, autocommit.connect() as autocommitting, Session(db.engine) as session:
        for given in (db.url, db.engine, autocommit, connection, autocommitting, session):
            for source in sources:
                assert pairs(given, source) == EXPECTED
    # A read does not wait long for a further connection that is slow to open.
    wait_until(lambda: db.engine.pool.checkedout() == 0)


def test_where(db, chunking):
    db.load(BASKETS)
    expected = oracle.pairs(BASKETS[:100] + BASKETS[300:], 2)
    either = sa.or_(LINES.c.basket < 100, LINES.c.basket >= 300)
    wanted = [*range(100), *range(300, 400)]
    assert pairs(db.url, where="basket < :low OR basket >= :high", params={"low": 100, "high": 300}) == expected
    assert pairs(db.url, where="lines.basket IN :wanted", params={"wanted": wanted}) == expected
    assert pairs(db.url, where="basket % 300 < 100 AND coalesce(item, '') LIKE '%' -- why not") == expected
    assert pairs(db.url, where="basket IN (SELECT basket FROM lines WHERE basket % 300 < 100)") == expected
    for source in ("lines", LINES, sa.select(LINES)):
        assert pairs(db.url, source, where=either) == expected
    query = sa.text("SELECT * FROM lines WHERE basket < :low OR basket >= :high").bindparams(low=100)
    assert pairs(db.url, query, params={"high": 300}) == expected
    with pytest.raises(fpcore.ArgumentError, match="not the source"):
        pairs(db.url, where=sa.table("other", sa.column("x")).c.x == 1)


def test_missing_values(db):
    db.run("CREATE TABLE lines (basket int, item text)")
    db.insert("lines", [(1, "a"), (1, None), (2, "a"), (2, None), (None, "b"), (3, None)])
    baskets = fpcore.read_sql(db.url, "lines", basket="basket", item="item")
    assert len(baskets) == 3
    assert oracle.counts_of(baskets.itemsets(min_count=1)) == {("a",): 2}
    assert baskets.summary().rows_dropped == {"missing basket or segment": 1, "missing item": 3}


def test_blank_text_is_a_missing_time_or_value(db):
    db.run("CREATE TABLE lines (basket int, item text, sold text, price text)")
    rows = [(1, "a", "", "1.50"), (1, "b", "2026-01-02", ""), (2, "a", "  ", " "), (2, "b", "", "2")]
    db.insert("lines", rows)
    baskets = fpcore.read_sql(db.url, "lines", basket="basket", item="item", time="sold", value="price")
    (pair,) = baskets.pairs(min_count=2, measures=["left_value", "right_value"])
    assert {pair.left_item: pair.left_value, pair.right_item: pair.right_value} == {"a": 1.5, "b": 2}
    assert len(baskets.filter(until="2027-01-01")) == 1


def test_an_empty_table_gives_the_usual_types(db):
    db.run("CREATE TABLE lines (basket text, item bigint, store text)")
    for by in (None, "store"):
        result = fpcore.read_sql(db.url, "lines", basket="basket", item="item", by=by).pairs(min_support=0.1)
        assert len(result) == 0
        assert str(result.to_arrow().schema.field("left_item").type) == "int64"


def test_composite_keys_segments_and_labels(db, chunking):
    db.run("CREATE TABLE lines (store text, day int, receipt int, item text, name text)")
    rows = [
        (f"s{n % 2}", n // 2 % 7, n // 14, item, f"{item}!")
        for n, items in enumerate(BASKETS)
        for item in items or [None]
    ]
    db.insert("lines", [*rows, (None, 1, 1, "i1", "rare name"), ("s0", None, 1, "i1", None)])
    assert pairs(db.url, basket=["store", "day", "receipt"]) == EXPECTED
    by_store = [(f"s{n}", *row, f"{row[0]}!", f"{row[1]}!") for n in (0, 1) for row in oracle.pairs(BASKETS[n::2], 2)]
    assert pairs(db.url, basket=["day", "receipt"], by="store", label="name") == by_store
    assert pairs(db.url, basket=["store", "day", "receipt"], by="store", label="name") == by_store


def test_lists_as_baskets(db, chunking):
    db.run(f"CREATE TABLE carts (items {'text[]' if db.is_postgres else 'json'}, n int)")
    lists = [basket if db.is_postgres else str(basket).replace("'", '"') for basket in BASKETS]
    db.insert("carts", [(items, n % 2) for n, items in enumerate([*lists, None])])
    assert pairs(db.url, "carts", basket=None, item="items") == oracle.pairs([*BASKETS, []], 2)
    assert pairs(db.url, "carts", basket=None, item="items", by="n", where="n = 1") == [
        (1, *row) for row in oracle.pairs(BASKETS[1::2], 2)
    ]
    with pytest.raises(fpcore.ArgumentError, match="basket= is needed"):
        pairs(db.url, "carts", basket=None, item="n")


@pytest.mark.parametrize("source", ["carts", "seen"])
def test_lists_go_by_their_position_or_their_key(db, chunking, source):
    db.run(f"CREATE TABLE carts (n int, items {'int[]' if db.is_postgres else 'json'})")
    db.run("CREATE VIEW seen AS SELECT * FROM carts")
    lists = [list(range(n % 9)) for n in range(900)] + [random.Random(1).sample(range(9, 10**6), 3000)]
    db.insert("carts", [(n // 2, items if db.is_postgres else str(items)) for n, items in enumerate(lists)])
    with db.engine.connect() as connection:
        for given in (db.url, connection):
            baskets = fpcore.read_sql(given, source, item="items").filter(exclude_baskets=[0, 8, 899])
            kept = [items for n, items in enumerate(lists) if n not in (0, 8, 899)]
            assert rows_of(baskets.pairs(min_count=150)) == oracle.pairs([set(c) & {*range(9)} for c in kept], 150)
    joined = [set(one + other) for one, other in zip(lists[:-1:2], lists[1::2], strict=True)]
    assert pairs(db.url, source, basket="n", item="items", where="n < 450") == oracle.pairs(joined, 2)
    assert len(fpcore.read_sql(db.url, source, item="items", where="n < 0")) == 0


def test_awkward_names(db, chunking):
    db.load(BASKETS)
    db.run(
        'CREATE TABLE "Odd. ""50%"" :name" AS SELECT basket AS "Order Id", item AS "it:em %s", 1 AS rowid FROM lines'
    )
    assert pairs(db.url, '"Odd. ""50%"" :name"', basket="Order Id", item="it:em %s") == EXPECTED


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "line"}, "no table or view 'line'. Did you mean 'lines'"),
        ({"source": "nowhere.lines"}, "no schema 'nowhere'"),
        ({"item": "Itme"}, "no column 'Itme' in lines. Did you mean 'item'"),
        ({"source": sa.text("SELECT * FROM lines"), "item": "itme"}, "no column 'itme'.*'item'"),
        ({"source": LINES, "by": "bsket"}, "no column 'bsket'.*'basket'"),
        ({"source": "SELECT * FROM lines"}, r"sqlalchemy\.text"),
        ({"params": [1]}, "must map names"),
        ({"where": "nonsense > 1"}, "nonsense"),
        ({"where": "basket > :low"}, "low"),
    ],
)
def test_bad_sources(db, arguments, message):
    db.load(shorthand("ab*2"))
    with db.engine.begin() as connection:
        with pytest.raises(fpcore.FPCoreError, match=message) as caught:
            pairs(connection, **arguments)
        assert not isinstance(caught.value, fpcore.TransientError)
        assert len(pairs(connection)) == 1  # the caller's transaction is still usable


def test_a_mistyped_path_creates_no_file(tmp_path):
    for db in (
        tmp_path / "shpo.db",
        f"sqlite:///{tmp_path}/shpo.db",
        sa.create_engine(f"sqlite:///{tmp_path}/shpo.db"),
    ):
        with pytest.raises(fpcore.InputError, match=r"no SQLite database at .*shpo\.db"):
            pairs(db)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("postgresql://etl:hunter2@127.0.0.1:{port}/shop", fpcore.TransientError),
        ("postgresql+psycopg2://etl:hunter2@127.0.0.1:{port}/shop", fpcore.TransientError),
        ("postgres://127.0.0.1:{port}/shop?password=hunter2", fpcore.TransientError),
        ("postgresql://etl:a@hunter2@127.0.0.1:{port}/shop", fpcore.FPCoreError),
        ("postgresql://etl:hunter2@127.0.0.1:port/shop", fpcore.ArgumentError),
        ("postgrasql://etl:hunter2@127.0.0.1/shop", fpcore.ArgumentError),
        ("postgresql:/etl:hunter2@127.0.0.1/shop", fpcore.ArgumentError),
        ("host=127.0.0.1 password=hunter2", fpcore.ArgumentError),
    ],
)
def test_bad_urls_show_no_password(url, error):
    if "{port}" in url:
        pytest.importorskip("psycopg2" if "psycopg2" in url else "psycopg")
    with pytest.raises(error) as caught:
        pairs(url.format(port=servers.free_port()))
    assert "hunter2" not in f"{caught.value} {caught.value.__cause__}"


def test_a_missing_driver_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(fpcore.MissingExtra, match=r'pip install "fpcore\[postgres\]"'):
        pairs("postgresql+psycopg://127.0.0.1/no_driver")


def test_a_missing_database_is_not_worth_retrying(pg):
    with pytest.raises(fpcore.InputError, match="does not exist"):
        pairs(sa.make_url(pg.url).set(database="absent"))


def test_the_callers_uncommitted_rows_and_temporary_tables(db, small_chunks):
    with db.engine.connect() as connection:
        connection.exec_driver_sql("CREATE TEMPORARY TABLE lines (basket bigint, item text)")
        connection.execute(
            LINES.insert(), [{"basket": n, "item": i} for n, items in enumerate(BASKETS) for i in items or [None]]
        )
        settings = {
            "sqlite": "PRAGMA busy_timeout",
            "postgres": "SELECT current_setting('jit'), current_setting('enable_seqscan')",
            "duckdb": "SELECT txid_current()",
            "mysql": "SELECT @@group_concat_max_len",
        }[db.kind]
        before = connection.exec_driver_sql(settings).all()
        assert pairs(connection) == EXPECTED
        assert connection.exec_driver_sql(settings).all() == before
        assert pairs(connection) == EXPECTED


@pytest.mark.parametrize("borrowed", [False, True])
@pytest.mark.parametrize("source", ["lines", "seen"])
def test_one_snapshot_while_others_write(db, small_chunks, borrowed, source):
    """Each commit moves every basket's second item on by one, so a mixed read shows several pairs."""
    key = ", id serial PRIMARY KEY" if db.kind == "mysql" else ""  # There, only a table with a key is read in ranges.
    db.run(
        *["PRAGMA journal_mode = WAL"] if db.kind == "sqlite" else [],
        f"CREATE TABLE lines (basket int, item int {key})",
        f"INSERT INTO lines (basket, item) SELECT n % 1000, CASE WHEN n > 1000 THEN 1 ELSE 0 END "
        f"FROM {db.series(2000)}",
        "CREATE VIEW seen AS SELECT * FROM lines",
    )
    done = threading.Event()

    def churn():
        while not done.wait(0.003):
            with db.engine.begin() as writer:
                writer.exec_driver_sql(
                    "INSERT INTO lines (basket, item) SELECT basket, -item FROM lines WHERE item > 0"
                )
                writer.exec_driver_sql("DELETE FROM lines WHERE item > 0")
                writer.exec_driver_sql("UPDATE lines SET item = 1 - item WHERE item < 0")

    seen = set()
    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        try:
            while len(seen) < 6 and not churning.done():  # If the writer fails, no new pair will ever come.
                with db.engine.connect() as connection:
                    (pair,) = pairs(connection if borrowed else db.url, source)
                assert pair[2:5] == (1000, 1000, 1000)
                seen.add(pair[0])
        finally:
            done.set()
    churning.result()


def test_postgres_relations(pg, chunking):
    pg.load(BASKETS)
    pg.run(
        'CREATE SCHEMA "Sales"',
        'CREATE TABLE "Sales".parts (basket bigint, item text) PARTITION BY RANGE (basket)',
        'CREATE TABLE few PARTITION OF "Sales".parts FOR VALUES FROM (0) TO (30)',
        'CREATE TABLE many PARTITION OF "Sales".parts DEFAULT',
        'INSERT INTO "Sales".parts SELECT * FROM lines',
        "CREATE MATERIALIZED VIEW stored AS SELECT * FROM lines",
        "CREATE TABLE parent (LIKE lines)",
        "CREATE TABLE heir () INHERITS (parent)",
        "INSERT INTO heir SELECT * FROM lines",
    )
    for source in ("Sales.parts", '"Sales"."parts"', "stored", "parent"):
        assert pairs(pg.url, source) == EXPECTED


def test_postgres_privileges(pg, role, chunking):
    name, url = role
    pg.load(BASKETS)
    pg.run("ALTER TABLE lines ADD price int", f"ALTER ROLE {name} SET default_transaction_read_only = on")
    with pytest.raises(fpcore.InputError, match="permission denied"):
        pairs(url)
    pg.run(f"GRANT SELECT (basket, item) ON lines TO {name}")
    assert pairs(url) == EXPECTED
    pg.run(f"GRANT SELECT ON lines TO {name}")
    assert pairs(url) == EXPECTED
    pg.run("ALTER TABLE lines ENABLE ROW LEVEL SECURITY", "CREATE POLICY early ON lines USING (basket < 200)")
    assert pairs(url) == oracle.pairs(BASKETS[:200], 2)


@pytest.mark.parametrize("pool_size", [1, 3])
def test_through_pgbouncer(pg, small_chunks, pool_size):
    if not servers.find_program("pgbouncer"):
        unavailable("PgBouncer is not installed")
    pg.load(BASKETS)
    with servers.pgbouncer(sa.make_url(pg.url), pool_size) as url:
        engine = sa.create_engine(url)
        for db in [url, engine] * 7:
            fpcore.read_sql(db, "lines", basket="basket", item="item").pairs(min_count=2).to_sql(
                db, "pairs", log="runs"
            )
        engine.dispose()
    assert sorted(pg.run("SELECT * FROM pairs")) == sorted(EXPECTED)


def test_sqlite_relations(lite, chunking):
    lite.load(BASKETS)
    lite.run(
        "CREATE TABLE keyed (basket, item, n, PRIMARY KEY (item, n)) WITHOUT ROWID",
        "INSERT INTO keyed SELECT basket, item, rowid FROM lines WHERE item IS NOT NULL",
        "CREATE TABLE sparse (id INTEGER PRIMARY KEY, basket, item)",
        "INSERT INTO sparse SELECT (rowid - 600) * 9000000000000000, basket, item FROM lines",
    )
    assert pairs(lite.url, "keyed") == oracle.pairs([basket for basket in BASKETS if basket], 2)
    assert pairs(lite.url, "main.SPARSE", item="ITEM") == EXPECTED
    assert pairs(lite.url.replace("///", "///file:") + "?mode=ro&uri=true") == EXPECTED
    one_thread = sa.create_engine(lite.url, connect_args={"check_same_thread": True})
    assert pairs(one_thread) == EXPECTED
    one_thread.dispose()


@pytest.mark.parametrize("pool", [sa.SingletonThreadPool, sa.StaticPool])
def test_an_in_memory_engine_never_ends_the_callers_transaction(pool):
    engine = sa.create_engine("sqlite://", poolclass=pool)
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE lines (basket, item)")
        connection.exec_driver_sql("INSERT INTO lines VALUES (1, 'a'), (1, 'b'), (2, 'a'), (2, 'b')")
        with pytest.raises(fpcore.ArgumentError, match="pass that Connection"):
            pairs(engine)
        connection.commit()
    assert pairs(engine) == oracle.pairs(shorthand("ab*2"), 2)
    engine.dispose()


def test_joins_subqueries_and_mapped_classes(db):
    class Base(DeclarativeBase):
        pass

    class Line(Base):
        __tablename__ = "lines"
        basket = sa.Column(sa.Integer, primary_key=True)
        item = sa.Column(sa.Text, primary_key=True)
        kind = sa.Column(sa.Text)
        __mapper_args__: ClassVar = {"polymorphic_on": "kind"}

    class Sale(Line):
        __mapper_args__: ClassVar = {"polymorphic_identity": "sale"}

    db.run("CREATE TABLE lines (basket int, item text, kind text)", "CREATE TABLE sold AS SELECT 1 AS n, 'x' AS kind")
    db.insert("lines", [(1, "a", "sale"), (1, "b", "sale"), (2, "c", "return")])
    lines, sold = Line.__table__, sa.table("sold", sa.column("n"), sa.column("kind"))
    joined = lines.join(sold, lines.c.basket == sold.c.n)

    def total(source, **arguments):
        return len(fpcore.read_sql(db.url, source, basket="basket", item="item", **arguments))

    assert total(Line) == 2
    assert total(Sale) == total(aliased(Sale)) == total(joined) == total(Line, where=Line.kind == "sale") == 1
    assert total("lines", where=sa.exists().where(sold.c.n == lines.c.basket)) == 1
    assert total(sa.select(lines), where=lines.c.basket.in_(sa.select(sold.c.n))) == 1
    with pytest.raises(fpcore.InputError, match="More than one"):
        total(joined, by="kind")
    with pytest.raises(fpcore.ArgumentError, match="subquery"):
        total(sa.select(lines), where=lines.c.basket.in_(sa.select(lines.c.basket)))
    with pytest.raises(fpcore.ArgumentError, match="no one engine"):
        pairs(Session(binds={Base: db.engine}))


def test_a_tenants_engine_reads_and_writes_its_own_schema(pg, chunking):
    pg.load(BASKETS)
    pg.run("CREATE SCHEMA tenant", "ALTER TABLE lines SET SCHEMA tenant", "CREATE TABLE lines (basket int, item text)")
    engine = pg.engine.execution_options(schema_translate_map={None: "tenant"})
    assert pairs(engine) == pairs(engine, LINES) == EXPECTED
    fpcore.from_lists(BASKETS).pairs(min_count=2).to_sql(engine, "pairs", log="runs")
    assert sorted(sa.inspect(pg.engine).get_table_names("tenant")) == ["lines", "pairs", "runs"]


def test_a_shared_postgres_connection_is_not_rolled_back(pg):
    engine = sa.create_engine(pg.url, poolclass=sa.StaticPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE lines (basket int, item text)")
        with pytest.raises(fpcore.ArgumentError, match="pass that Connection"):
            pairs(engine)
    assert pairs(engine) == []
    engine.dispose()


@pytest.mark.parametrize("begin", ["BEGIN", "BEGIN IMMEDIATE"])
def test_a_sqlite_engine_that_begins_for_itself(lite, small_chunks, begin):
    lite.load(BASKETS)
    engine = sa.create_engine(lite.url, connect_args={"isolation_level": None, "timeout": 60})
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    assert pairs(engine) == EXPECTED
    with lite.engine.connect() as other:
        other.exec_driver_sql("BEGIN IMMEDIATE")
        (release := threading.Timer(0.2, other.rollback)).start()
        fpcore.from_lists(BASKETS).pairs(min_count=2).to_sql(engine, "pairs")
        release.join()
    assert sorted(lite.run("SELECT * FROM pairs")) == sorted(EXPECTED)
    engine.dispose()


@pytest.mark.parametrize("odd_item", [None, -1, 2**32 - 1, 2**32, -(2**63)])
def test_one_odd_integer_among_many(db, small_chunks, odd_item):
    baskets = [[n % 7, n % 5 + 7] for n in range(2000)]
    baskets[1500].append(odd_item)
    db.load(baskets, "bigint")
    assert pairs(db.url) == oracle.pairs([set(basket) - {None} for basket in baskets], 2)
    found = fpcore.read_sql(db.url, "lines", basket="basket", item="item").pairs(min_count=1)
    assert (odd_item is None) != (1 in [row.support_count for row in found])


@pytest.mark.parametrize(("first", "step"), [(1, 1), (-500, 3), (1, 10**6), (2**63 - 2001, 1), (-(2**63), 2**53)])
def test_sqlite_rowids_near_and_far(lite, small_chunks, first, step):
    lite.run("CREATE TABLE lines (id INTEGER PRIMARY KEY, basket int, item int)")
    lite.insert("lines", [(first + n * step, n // 2, n % 2) for n in range(2000)])
    assert [row[:3] for row in pairs(lite.url)] == [(1, 0, 1000)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM lines",
        "SELECT DISTINCT * FROM lines",
        "SELECT * FROM lines UNION ALL SELECT * FROM lines",
        "SELECT basket, item FROM lines GROUP BY basket, item ORDER BY item",
        "SELECT one.basket, s.item FROM (SELECT DISTINCT basket FROM lines) one LEFT JOIN lines s USING (basket)",
    ],
)
def test_sqlite_queries_are_read_in_chunks_with_no_sort_of_ours(lite, small_chunks, query):
    lite.load(BASKETS)
    statements = []
    sa.event.listen(lite.engine, "before_cursor_execute", lambda *given: statements.append(given[2]))
    assert pairs(lite.engine, sa.text(query)) == EXPECTED
    assert pairs(lite.engine, sa.text(f"SELECT * FROM ({query}) WHERE 0")) == []
    assert not any("row_number" in sql for sql in statements)
    if query == "SELECT * FROM lines":  # nor a stored copy
        assert not any("LIMIT" in sql for sql in statements if not sql.startswith("EXPLAIN"))


@pytest.mark.parametrize("types", [("int", "text"), ("text", "int"), ("real", "int"), ("numeric", "")])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM shop UNION ALL SELECT * FROM web",
        "SELECT * FROM shop UNION SELECT * FROM web ORDER BY item",
        "SELECT basket, lower(item) AS item FROM shop UNION ALL SELECT * FROM web",
        "WITH RECURSIVE r AS (SELECT * FROM shop UNION SELECT web.* FROM r, web) SELECT * FROM r",
        "SELECT (SELECT basket FROM shop WHERE 0 UNION ALL SELECT w.basket) AS basket, item FROM web w",
    ],
)
def test_a_sqlite_union_of_unlike_columns_keeps_its_values(lite, chunking, types, query):
    """Storing such rows on the way would convert them to the first column's type."""
    for table, type in zip(("shop", "web"), types, strict=True):
        lite.run(f"CREATE TABLE {table} (basket {type}, item text)")
    lite.insert("shop", [(7, f"shop {n}") for n in range(120)])
    lite.insert("web", [(key, f"web {key!r} {n}") for key in ("007", "7", 2**53, 2**53 + 1) for n in range(2)])
    lite.run(f"CREATE VIEW seen AS {query}")
    baskets = {}
    for basket, item in lite.run("SELECT * FROM seen"):
        baskets.setdefault(basket, []).append(item)
    expected = oracle.pairs(list(baskets.values()), 1)
    for source in ("seen", sa.text(query)):
        assert rows_of(fpcore.read_sql(lite.url, source, basket="basket", item="item").pairs(min_count=1)) == expected


def test_sqlite_json_values_stay_the_text_that_they_are(lite, chunking):
    lite.run("CREATE TABLE lines (basket int, name text, item AS (json_quote(name)))")
    lite.insert("lines", [(n // 2, "ab"[n % 2]) for n in range(200)])
    for source in ("lines", sa.text("SELECT basket, json_quote(name) AS item FROM lines")):
        assert [row[:3] for row in pairs(lite.url, source)] == [('"b"', '"a"', 100)]


@pytest.mark.parametrize("source", ["sample", sa.text("SELECT * FROM lines WHERE random() > 0")])
def test_a_random_sample_is_drawn_row_by_row(lite, chunking, source):
    lite.load([[1]] * 1000, "int")
    lite.run("CREATE VIEW sample AS SELECT * FROM lines WHERE random() > 0")
    assert 350 < len(fpcore.read_sql(lite.url, source, basket="basket", item="item")) < 650


def test_text_after_in_is_refused(db):
    db.load([["a", "ab"]])
    with pytest.raises(fpcore.ArgumentError, match="IN :wanted needs a list"):
        pairs(db.url, where="item IN :wanted", params={"wanted": "ab"})
