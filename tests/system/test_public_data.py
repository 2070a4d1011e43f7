"""Known answers on the public data sets, as pyfim, SciPy and the published lists give them."""

import csv
import gzip
from functools import cache

import pyarrow.compute as pc
import pytest

import fpcore
from tests.db.test_sql_files import query
from tests.support.oracle import counts_of

pytestmark = pytest.mark.filterwarnings("ignore:.*letter case")


@cache
def fimi(data, name):
    return fpcore.read_file(data / "fimi" / f"{name}.dat.gz")


def total(result):
    return len(result), pc.sum(result.to_arrow()["support_count"]).as_py()


@pytest.mark.parametrize(
    ("name", "min_count", "expected"),
    [
        ("chess", 1600, (1_261_227, 366_529, 11_209)),
        ("mushroom", 400, (3_771_727, 13_130, 1_477)),
        ("connect", 40_000, (23_981_183, 71_990, 2_195)),
        ("retail", 5, (1_506_775, 504_142, 212_923)),
        ("T10I4D100K", 100, (27_532, 26_806, 4_054)),
        ("BMS-WebView-1", 36, (461_521, 64_762, 15_179)),
    ],
)
def test_itemsets(data, name, min_count, expected):
    baskets = fimi(data, name)
    assert sum(baskets.count_itemsets(min_count=min_count).values()) == expected[0]
    assert (
        tuple(len(baskets.itemsets(min_count=min_count, kind=kind)) for kind in ("all", "closed", "maximal"))
        == expected
    )


@pytest.mark.parametrize(("kind", "code"), [("all", "fpg"), ("closed", "fpc"), ("maximal", "fpm")])
def test_published_lists(data, kind, code):
    with gzip.open(data / "reference" / f"T10I4D100K_{code}_mf-100.dat.gz", "rt") as lines:
        published = {
            tuple(sorted(words[:-1])): int(words[-1].strip("()")) for words in map(str.split, lines) if words[:-1]
        }
    assert counts_of(fimi(data, "T10I4D100K").itemsets(min_count=100, kind=kind)) == published


def test_retail(data):
    baskets = fimi(data, "retail")
    assert [len(baskets.pairs(min_count=n)) for n in (20, 3, 2)] == [22_374, 433_297, 918_669]
    assert len(baskets.rules(min_count=10, min_confidence=0.5)) == 241_246


def test_online_retail(data):
    baskets = fpcore.read_file(data / "online_retail.csv.gz", basket="InvoiceNo", item="StockCode", label="Description")
    assert len(baskets) == 25_900
    assert total(baskets.pairs(min_count=100)) == (8_150, 1_187_621)
    assert total(baskets.pairs(min_count=10)) == (850_782, 19_552_384)
    (first,) = baskets.pairs(top=1)
    assert (*first[:5], first.right_label) == ("22386", "85099B", 833, 1231, 2135, "JUMBO BAG RED RETROSPOT")
    assert baskets.summary().largest_baskets[0] == {"basket": "573585", "size": 1_110}
    with pytest.raises(fpcore.TooManyResults, match="573585"):
        baskets.itemsets(min_count=10)


def test_groceries_as_people_saved_it(data):
    folder = data / "files"
    baskets = fpcore.read_file(folder / "groceries.csv")
    pairs = baskets.pairs(min_count=10)
    assert (len(pairs), len(baskets.itemsets(min_count=10))) == (2_981, 13_492)
    assert len(baskets.rules(min_count=10, min_confidence=0.5)) == 5_668
    assert total(fpcore.read_file(folder / "groceries_blankheader.csv").pairs(min_count=10)) == total(pairs)
    assert len(fpcore.read_file(folder / "groceries_padded.csv")) == 9_834
    counted = folder / "groceries_header_countcol.csv"
    with pytest.raises(fpcore.InputError, match=r"skip_rows=1 and skip_columns=1"):
        fpcore.read_file(counted)
    with pytest.raises(fpcore.InputError, match=r"item count.* skip_columns=1"):
        fpcore.read_file(counted, skip_rows=1)
    assert total(fpcore.read_file(counted, skip_rows=1, skip_columns=1).pairs(min_count=10)) == total(pairs)


@pytest.mark.parametrize("db", ["sqlite", "psycopg"], indirect=True)
@pytest.mark.parametrize(("name", "min_count", "expected"), [("online_retail", 100, 8_150), ("retail", 20, 22_374)])
def test_table_to_table_is_the_self_join(data, db, name, min_count, expected):
    if name == "retail":
        with gzip.open(data / "fimi" / "retail.dat.gz", "rt") as file:
            lines, type = [(n, int(item)) for n, line in enumerate(file) for item in line.split()], "bigint"
    else:
        with gzip.open(data / "online_retail.csv.gz", "rt", encoding="utf-8") as file:
            lines, type = (
                [tuple(row[:2]) for row in csv.reader(file)][1:],
                'text COLLATE "C"' if db.is_postgres else "text",
            )
    db.run(f"CREATE TABLE order_lines (order_id {type}, sku {type})")
    db.insert("order_lines", lines)
    db.run("ANALYZE")
    fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku").pairs(min_count=min_count).to_sql(
        db.url, "item_pairs"
    )
    stored = db.run("SELECT * FROM item_pairs")
    assert len(stored) == expected
    assert sorted(stored) == sorted(query(db, "self_join", min_count=min_count))
