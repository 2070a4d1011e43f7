"""Values from elsewhere are all matched in one way, which is the reader's."""

import io

import pandas as pd
import pytest

import fpcore

NO_BREAK, PLAIN = "tea\N{NO-BREAK SPACE}250g", "tea 250g"
COMPOSED, DECOMPOSED = "caf\xe9", "cafe\u0301"


def from_text(item, **options):
    return fpcore.read_file(io.StringIO(f"id,sku\n1,{item}\n1,jam\n2,bun\n"), basket="id", item="sku", **options)


def from_lists(item):
    return fpcore.from_lists([[item, "jam"], ["bun"]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("read", [from_text, from_lists])
@pytest.mark.parametrize(
    ("sold", "named"),
    [(PLAIN, NO_BREAK), (NO_BREAK, PLAIN), (COMPOSED, DECOMPOSED), ("5012345678900", 5012345678900.0)],
)
def test_every_list_finds_the_item(tmp_path, read, sold, named):
    baskets, column = read(sold), pd.Series([named, None])
    assert len(baskets.filter(exclude_items=column).pairs(min_count=1)) == 0
    assert [row.right_item for row in baskets.pairs(min_count=1, right_only=column)] == [sold]
    assert [row.support_count for row in baskets.count([[named, "jam"]])] == [1]
    aisles = baskets.with_categories({named: "drinks"}).by_category()
    assert [row.items for row in aisles.itemsets(min_count=1)] == [["drinks"]]
    pairs = baskets.pairs(min_count=1)
    pairs.to_file(tmp_path / "pairs.parquet")
    for result in (pairs, fpcore.read_result(tmp_path / "pairs.parquet")):
        for cart in ([named], fpcore.from_lists([[named]])):
            assert [row.item for row in result.recommend(cart)] == ["jam"]
    earlier = from_lists(named) if isinstance(named, str) else from_lists(sold)
    assert [(row.support_count_before, row.support_count) for row in baskets.compare(earlier, min_count=1)] == [(1, 1)]


def test_texts_that_a_source_keeps_apart_stay_apart():
    baskets = fpcore.from_lists([[PLAIN], [NO_BREAK], [NO_BREAK]])
    assert [row.support_count for row in baskets.count([[PLAIN], [NO_BREAK]])] == [1, 2]


def test_float_ids_hold_for_lists_too():
    assert from_text("11.0", float_ids=True).count([["11.0"], ["11"]]).to_arrow()["support_count"].to_pylist() == [1, 1]


def test_a_category_has_one_name_however_it_is_spelt():
    baskets = from_lists("tea").with_categories({"tea": COMPOSED, "bun": DECOMPOSED})
    assert [row.support_count for row in baskets.by_category().itemsets(min_count=1)] == [2]


def ignoring_case(db):
    if db.is_postgres:
        db.run("CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    return "text COLLATE any_case" if db.is_postgres else "text COLLATE NOCASE"


@pytest.mark.parametrize("collated", ["past", "later"])
def test_segments_are_matched_under_either_sources_collation(tmp_path, db, collated):
    text, baskets = ignoring_case(db), {}
    for number, (table, store) in enumerate({"past": "North", "later": "north"}.items()):
        db.run(
            f"CREATE TABLE {table} (store {text if table == collated else 'text'}, id int, sku text)",
            f"INSERT INTO {table} VALUES ('{store}', {number}, 'tea'), ('{store}', {number}, 'jam')",
        )
        baskets[table] = fpcore.read_sql(db.url, table, basket="id", item="sku", by="store")
    pairs = baskets["past"].pairs(min_count=1)
    pairs.to_file(tmp_path / "pairs.parquet")
    for result in (pairs, fpcore.read_result(tmp_path / "pairs.parquet")):
        assert [row.hit_rate for row in result.evaluate(baskets["later"])] == [1, 1]
    assert [row.support_count_before for row in baskets["later"].compare(baskets["past"], min_count=1)] == [1]
