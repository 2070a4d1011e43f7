"""The analyst's results go to every sink, and their DDL in sql/ is what `to_sql` creates."""

from decimal import Decimal

import pytest
import sqlalchemy as sa

import fpcore
from tests.analysis.support import CATEGORY_OF, random_lines, read
from tests.db.test_sql_files import query

MINERS = {
    "attach_rates": lambda baskets: baskets.with_categories(CATEGORY_OF).attach_rates(min_count=1),
    "avoided_pairs": lambda baskets: baskets.avoided_pairs(min_expected=1, max_q=1),
    "counts": lambda baskets: baskets.count([["a", "b"], ["a", "b"], ["c"]]),
    "comparison": lambda baskets: baskets.compare(baskets.filter(exclude_items=["a"]), min_count=1),
}


@pytest.mark.parametrize("kind", MINERS)
def test_the_ddl_is_what_to_sql_creates(db, kind):
    result = MINERS[kind](read(random_lines(0)))
    assert result.kind == kind and len(result)
    query(db, kind)
    assert not result.to_sql(db.url, kind).created
    assert result.to_sql(db.url, "made").created
    inspector = sa.inspect(db.engine)

    def shape(table):
        columns = [(each["name"], repr(each["type"]), each["nullable"]) for each in inspector.get_columns(table)]
        rows = db.run(f"SELECT * FROM {table} ORDER BY 1, 2")
        return columns, inspector.get_pk_constraint(table)["constrained_columns"], rows

    assert shape(kind) == shape("made")


@pytest.mark.parametrize("kind", MINERS)
def test_files(tmp_path, kind):
    result = MINERS[kind](read(random_lines(0), "shop"))
    for name in "out.csv", "out.parquet", "out.html":
        result.to_file(tmp_path / name)
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + len(result)
    again = fpcore.read_result(tmp_path / "out.parquet")
    assert again.kind == kind and list(again.top(3, worst=True)) == list(result.top(3, worst=True))


def test_values_from_table_to_table(db):
    db.run("CREATE TABLE sales (basket int, item text, price numeric, units int)")
    db.run(
        "INSERT INTO sales VALUES (1, 'a', 2.5, 2), (1, 'a', 1, -1), (1, 'b', 7, 1), (2, 'a', NULL, 1), (2, 'b', 1, 3)"
    )
    for expected in 10, Decimal("10.0009765625"):
        baskets = fpcore.read_sql(db.url, "sales", basket="basket", item="item", value="price", quantity="units")
        baskets.pairs(min_count=2, orient="value", measures=["left_value", "right_value"]).to_sql(db.url, "worth")
        assert db.run("SELECT left_value, right_value FROM worth") == [(4, expected)]
        db.run("INSERT INTO sales VALUES (2, 'b', 0.0009765625, 1)")
