"""Keeping a result in a file, and writing a frame of one's own."""

import json
from fractions import Fraction
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import fpcore
from tests.support.oracle import rows_of, shorthand
from tests.support.storefront import in_stores, shop

RELEASED = Path(__file__).parents[1] / "released"
STORES = in_stores({store: shop(seed)[0] for seed, store in enumerate("bcd")}).with_categories(shop(1)[1])
LATER = in_stores({store: shop(seed)[0][1:] for seed, store in enumerate("bcd")})
MINERS = {
    "partners": lambda: STORES.partners(3, right_only=range(6), category_rule="different"),
    "p-values": lambda: STORES.partners(3, rank_by="p_value"),
    "pairs": lambda: STORES.pairs(min_count=1, min_confidence=Fraction(1, 2)),
    "rules": lambda: STORES.rules(min_count=1, min_confidence=0.5, max_size=3),
    "itemsets": lambda: STORES.itemsets(min_count=2).top(5),
    "tree": lambda: STORES.tree(min_count=2),
    "recommendations": lambda: STORES.partners().recommend(STORES),
    "evaluation": lambda: STORES.partners().evaluate(LATER),
}


@pytest.mark.parametrize("name", MINERS)
def test_a_result_comes_back_whole(tmp_path, lite, name):
    result = MINERS[name]()
    result.to_file(tmp_path / "result.parquet")
    back = fpcore.read_result(tmp_path / "result.parquet")
    assert (back.kind, back.run, repr(back)) == (result.kind, result.run, repr(result))
    assert back.to_arrow().equals(result.to_arrow())
    result.to_sql(lite.url, "first")
    back.to_sql(lite.url, "second")
    first, second = (lite.run(f"SELECT * FROM pragma_table_info('{table}')") for table in ("first", "second"))
    assert first == second
    if result.kind in ("partners", "pairs", "rules"):
        assert rows_of(back.recommend(STORES)) == rows_of(result.recommend(STORES)) != []
        assert rows_of(back.evaluate(LATER)) == rows_of(result.evaluate(LATER))


def test_a_stored_result_keeps_its_sources_equality(tmp_path):
    (tmp_path / "baskets.txt").write_text("caf\xe9,bun\ncaf\xe9,bun,tea\n", "utf-8")
    fpcore.read_file(tmp_path / "baskets.txt").partners(1, fill=False).to_file(tmp_path / "result.parquet")
    assert [row.item for row in fpcore.read_result(tmp_path / "result.parquet").recommend(["cafe\u0301"])] == ["bun"]


def test_the_first_releases_files(lite):
    pairs, rules = (fpcore.read_result(RELEASED / f"28f721d.{kind}.parquet") for kind in ("pairs", "rules"))
    assert (pairs.kind, rules.kind) == ("pairs", "rules")
    for result in (pairs, rules):
        assert result.to_arrow().equals(parquet.read_table(RELEASED / f"28f721d.{result.kind}.parquet"))
        assert result.to_sql(lite.url, result.kind).rows_written == len(result) > 0
        with pytest.raises(fpcore.ArgumentError, match="Mine it again"):
            result.evaluate(fpcore.from_lists([["tea", "jam"]]))
    assert [row.item for row in rules.recommend(["oat"])] == ["jam"]


@pytest.mark.parametrize("path", sorted(RELEASED.glob("325a19d.*.parquet")), ids=lambda path: path.stem)
def test_the_second_releases_files(tmp_path, lite, path):
    stored = fpcore.read_result(path)
    stored.to_file(tmp_path / "again.parquet")
    for result in (stored, fpcore.read_result(tmp_path / "again.parquet")):
        assert result.to_arrow().equals(parquet.read_table(path))
        assert result.to_sql(lite.url, "stored").rows_written == len(result) > 0
        assert (result.run.source, result.run.baskets) == ("order_lines", stored.run.baskets)
        if offers := {"partners": ["jam", "tea"], "pairs": ["jam"], "rules": ["jam"]}.get(result.kind):
            assert [row.item for row in result.recommend(["oat"])] == offers
            assert result.evaluate(fpcore.from_lists([["tea", "jam"]]))[0].best_sellers == 1


@pytest.mark.parametrize("name", ["pairs", "rules", "itemsets", "tree"])
def test_a_file_with_no_metadata_is_told_by_its_columns(tmp_path, name):
    result = MINERS[name]()
    parquet.write_table(result.to_arrow(), tmp_path / "old.parquet", use_compliant_nested_type=False)
    back = fpcore.read_result(tmp_path / "old.parquet")
    assert (back.kind, rows_of(back.top(3))) == (name, rows_of(result.top(3)))
    if name == "rules":
        assert rows_of(back.recommend([0, 1])) == rows_of(result.recommend([0, 1])) != []


def test_files_that_are_no_results(tmp_path):
    path = tmp_path / "file.parquet"
    MINERS["pairs"]().to_file(path)
    table = parquet.read_table(path)
    later = json.dumps(json.loads(table.schema.metadata[b"fpcore"]) | {"format": 99})
    tables = {
        "not a result that fpcore wrote": pa.table({"order": [1], "item": ["tea"]}),
        "later release": table.replace_schema_metadata({"fpcore": later}),
        "damaged": table.replace_schema_metadata({"fpcore": "{"}),
        "were changed": table.drop_columns("lift"),
    }
    for message, each in tables.items():
        parquet.write_table(each, path)
        with pytest.raises(fpcore.InputError, match=message):
            fpcore.read_result(path)
    path.write_text("left_item,right_item\n")
    with pytest.raises(fpcore.InputError, match="is not Parquet"):
        fpcore.read_result(path)
    with pytest.raises(fpcore.InputError, match="There is no file"):
        fpcore.read_result(tmp_path / "none.parquet")


@pytest.mark.parametrize(
    "make", [pa.table, pd.DataFrame, lambda columns: pd.DataFrame(columns).set_index("sku"), pl.DataFrame, pl.LazyFrame]
)
def test_write_sql_takes_any_frame(db, make):
    columns = {"sku": ["a", "b"], "margin": [0.5, None]}
    report = fpcore.write_sql(make(columns), db.url, "margins", key="sku", log="runs")
    assert (report.kind, report.rows_written) == ("frame", 2)
    assert db.run("SELECT sku, margin FROM margins ORDER BY 1") == [("a", 0.5), ("b", None)]
    assert db.run("SELECT kind FROM runs") == [("frame",)]


def test_write_sql_refuses_what_is_no_frame(lite):
    with pytest.raises(fpcore.ArgumentError, match="not a list"):
        fpcore.write_sql(shorthand("ab"), lite.url, "t", key="a")
    with pytest.raises(fpcore.InputError, match="cannot be written"):
        fpcore.write_sql(pd.DataFrame({"a": [1, "x"]}), lite.url, "t", key="a")


def test_slices():
    pairs = STORES.pairs(min_count=1)
    rows = rows_of(pairs)
    for part in (slice(3), slice(2, 9), slice(None, None, -2), slice(5, 2), slice(-3, None)):
        assert rows_of(pairs[part]) == rows[part]
    assert pairs[-1] == rows[-1]
    with pytest.raises(IndexError):
        pairs[len(rows)]


def test_no_input_of_a_result_is_overwritten(tmp_path):
    stored, later = tmp_path / "lists.parquet", tmp_path / "later.csv"
    baskets = fpcore.from_lists([["tea", "jam"], ["jam", "bun"]])
    baskets.partners().to_file(stored)
    later.write_text("id,sku\n1,tea\n1,jam\n")
    lists, carts = fpcore.read_result(stored), fpcore.read_file(later, basket="id", item="sku")
    applied = [lists.recommend(carts), lists.evaluate(carts)]
    attempts = {
        stored: [*applied, lists.recommend(["tea"]), lists.top(1)],
        later: [*applied, baskets.compare(carts, min_count=1)],
    }
    for path, results in attempts.items():
        before = path.read_bytes()
        for result in results:
            with pytest.raises(fpcore.TargetError, match="this job reads that file"):
                result.to_file(path)
        assert path.read_bytes() == before
