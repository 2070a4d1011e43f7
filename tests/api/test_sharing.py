"""A file tells its reader no more than its rows, and what recommending and evaluating need."""

import base64
import gzip
import json
import pickle
import re
import zipfile
import zlib
from datetime import date, timedelta

import pyarrow as pa
import pytest
from pyarrow import parquet

import fpcore
from tests.support.oracle import rows_of

ENDINGS = ["parquet", "html", "xlsx", "csv", "tsv", "jsonl", "csv.gz", "svg"]
ORDERS = {
    "north": [["tea", "jam", "hidden-sku"]] * 3 + [["tea", "bun"], ["tea", "rare-sku"]],
    "southern-store": [["southern-sku", "tea"]],
}
AISLES = {"tea": "drinks", "jam": "spreads", "bun": "bakery", "hidden-sku": "hidden-aisle", "southern-sku": "drinks"}
STOCK = ["tea", "jam", "bun", "hidden-sku", "southern-sku"]
MINERS = {
    "pairs": lambda baskets: baskets.pairs(min_count=1, right_only=STOCK),
    "rules": lambda baskets: baskets.rules(min_count=1, min_confidence=0, left_only=STOCK),
    "partners": lambda baskets: baskets.partners(
        2, rank_by="support_count", right_only=STOCK, category_rule="different"
    ),
    "offers": lambda baskets: baskets.pairs(min_count=1, right_only=STOCK).recommend(["jam"]),
    "itemsets": lambda baskets: baskets.itemsets(min_count=1),
}


def unpacked(path):
    """All the bytes that a curious reader could get out of the file."""
    parts = [path.read_bytes()]
    if path.suffix == ".gz":
        parts.append(gzip.decompress(parts[0]))
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as archive:
            parts += map(archive.read, archive.namelist())
    if path.suffix == ".parquet":
        table = parquet.read_table(path)
        parts += [repr(table.to_pylist()).encode(), *table.schema.metadata.values()]
    for part in parts:  # The list grows, so that what was packed twice is unpacked twice.
        for text in re.findall(rb"[A-Za-z0-9+/]{16,}=*", part):
            try:
                parts.append(base64.b64decode(text))
                parts.append(zlib.decompress(parts[-1]))
            except (ValueError, zlib.error):
                continue
    return b"\n".join(parts).decode(errors="replace")


@pytest.fixture
def baskets(tmp_path):
    path = tmp_path / "private-folder" / "orders.csv"
    path.parent.mkdir()
    lines = [
        f"{store},order-key-{number},{sku},Name of {sku}\n"
        for store, orders in ORDERS.items()
        for number, order in enumerate(orders)
        for sku in order
    ]
    path.write_text("store,order,sku,name\n" + "".join(lines))
    read = fpcore.read_file(path, basket="order", item="sku", label="name", by="store")
    return read.with_categories(AISLES).filter(exclude_items=["hidden-sku"])


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kind", MINERS)
def test_no_file_holds_what_was_left_out(tmp_path, baskets, kind, ending):
    best, path = MINERS[kind](baskets).top(1), tmp_path / f"result.{ending}"
    if ending != "svg":
        best.to_file(path)
    elif kind != "offers":
        best.plot(path)
    else:
        pytest.skip("offers have no picture")
    text = unpacked(path)
    assert "Name of tea" in text
    assert re.findall("hidden-|southern-|rare-sku|private-folder|order-key", text) == []


WITH_CUSTOMERS = {
    "pairs": lambda baskets: baskets.pairs(min_customers=1, measures=["q_value"]),
    "itemsets": lambda baskets: baskets.itemsets(min_customers=1),
    "rules": lambda baskets: baskets.rules(min_customers=1, min_confidence=0),
    "compare": lambda baskets: baskets.compare(baskets, min_count=1),
    "avoided": lambda baskets: baskets.avoided_pairs(min_expected=0.01, max_q=None),
    "by customer": lambda baskets: baskets.by_customer().partners(),
}


@pytest.mark.parametrize("kind", WITH_CUSTOMERS)
def test_no_result_holds_a_customers_key(tmp_path, kind):
    lines = [
        {"order": number, "who": f"customer-key-{number % 3}", "sku": sku}
        for number, order in enumerate([*ORDERS["north"], ["jam", "bun"]])
        for sku in order
    ]
    baskets = fpcore.from_frame(pa.Table.from_pylist(lines), basket="order", item="sku", customer="who")
    result = WITH_CUSTOMERS[kind](baskets)
    assert b"customer-key" not in pickle.dumps(result)
    for ending in ENDINGS:
        path = tmp_path / f"result.{ending}"
        (result.plot if ending == "svg" else result.to_file)(path)
        text = unpacked(path)
        assert "tea" in text
        assert "customer-key" not in text


@pytest.mark.parametrize("ending", ["parquet", "html", "xlsx"])
def test_no_file_names_a_folder_that_was_read_or_an_excluded_step(tmp_path, ending):
    folders = [tmp_path / "private-folder", tmp_path / "other"]
    for folder in folders:
        folder.mkdir()
        (folder / "log.csv").write_text("who,day,sku\n1,2026-01-01,tea\n1,2026-01-02,hidden-sku\n1,2026-01-03,tea\n")
    for source in (folders[0], f"{folders[0]}/", folders):
        events = fpcore.read_file(source, customer="who", time="day", item="sku").filter(exclude_items=["hidden-sku"])
        ends = ["tea", "hidden-sku"]
        events.sequences(min_customers=1, starts_with=ends, ends_with=ends).to_file(tmp_path / f"result.{ending}")
        text = unpacked(tmp_path / f"result.{ending}")
        assert "a folder" in text
        assert re.findall("hidden-|private-folder", text) == []


def test_an_item_that_cannot_be_offered_is_not_named(tmp_path, baskets):
    baskets.pairs(min_count=1).top(1).to_file(tmp_path / "pairs.parquet")
    assert "Name of bun" not in unpacked(tmp_path / "pairs.parquet")
    baskets.partners(1).head(1).to_file(tmp_path / "filled.parquet")
    assert "Name of bun" in unpacked(tmp_path / "filled.parquet")


def test_an_excluded_item_is_not_even_recognised(tmp_path, baskets):
    MINERS["partners"](baskets).to_file(tmp_path / "lists.parquet")
    with pytest.warns(UserWarning, match="no match among the mined items for 'hidden-sku'"):
        fpcore.read_result(tmp_path / "lists.parquet").recommend(["tea", "rare-sku", "hidden-sku"])


def test_a_pickle_holds_no_basket(baskets):
    assert b"order-key" not in pickle.dumps(baskets.pairs(min_count=1))


def test_an_enum_does_not_spell_out_the_catalogue(tmp_path, duck):
    duck.run(
        "CREATE TABLE lines (id int, sku ENUM('tea', 'jam', 'hidden-sku'))",
        "INSERT INTO lines VALUES (1, 'tea'), (1, 'jam'), (1, 'hidden-sku')",
    )
    baskets = fpcore.read_sql(duck.url, "lines", basket="id", item="sku").filter(exclude_items=["hidden-sku"])
    baskets.pairs(min_count=1).to_file(tmp_path / "pairs.parquet")
    assert "hidden-sku" not in unpacked(tmp_path / "pairs.parquet")


@pytest.mark.parametrize("mine", ["pairs", "partners"])
@pytest.mark.parametrize("sku", [int, "sku {}".format])
def test_a_slice_recommends_and_evaluates_as_before(tmp_path, mine, sku):
    rows = [
        {
            "store": store,
            "id": day,
            "day": date(2026, 1, 1) + timedelta(day),
            "sku": sku((day // 9 + place * step) % 23),
        }
        for step, store in enumerate("abc", 1)
        for day in range(90)
        for place in range(2 + day % 3)
    ]
    baskets = fpcore.from_frame(pa.Table.from_pylist(rows), basket="id", item="sku", time="day", by="store")
    baskets = baskets.with_categories({sku(number): number % 3 for number in range(23)})
    past, held_out = baskets.split(last=timedelta(days=7))
    limits = {"min_count": 1, "category_rule": "different", "right_only": [sku(number) for number in range(4, 23)]}
    whole = getattr(past, mine)(**limits)
    start = [row.store for row in whole].index("b")
    some = whole[start : start + 3]
    for name in ("first", "second"):  # What was read back can be stored again.
        some.to_file(tmp_path / f"{name}.parquet")
        back = fpcore.read_result(tmp_path / f"{name}.parquet")
        assert rows_of(back.recommend([sku(1)], 30)) == [
            row for row in some.recommend([sku(1)], 30) if row.store == "b"
        ]
        rates = [[row for row in each.evaluate(held_out, 10) if row.store == "b"] for each in (back, some)]
        assert rates[0] == rates[1]
        assert rates[0][0].best_sellers > 0
        some = back
    assert json.loads(parquet.read_schema(tmp_path / "second.parquet").metadata[b"fpcore"])["format"] == 3
