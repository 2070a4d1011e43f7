"""Periods, categories, and lists from files and queries."""

import re

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from tests.cli.conftest import LINES
from tests.support.oracle import shorthand

ITEMS = "itemsets --min-count 1 --max-size 1 --format plain"
DATED = "order,sku,day\n1,a,31/01/2026\n2,b,01/02/2026\n3,c,28/02/2026\n4,d,01/03/2026\n"


def test_a_period(fpcore, tmp_path):
    (tmp_path / "dated.csv").write_text(DATED)
    job = f"{ITEMS} dated.csv --basket order --item sku"
    period = "--since 2026-02-01 --until 2026-03-01T00:00"
    assert sorted(fpcore(f"{job} --time day --time-format %d/%m/%Y {period}").stdout.split()) == ["b:1", "c:1"]
    assert "--time-format" in fpcore(f"{job} --time day {period}", 3).stderr
    assert "--since needs --time" in fpcore(f"{job} {period}", 2).stderr
    assert "such as 2026-01-31" in fpcore(f"{job} --time day --since 01/02/2026", 2).stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "\ufeffA\r\n\r\n B \r\n"),
        ("list.csv", "item\nA\nB\n"),
        ("list.csv", "product\nA\nB\n"),
        ("list.csv", "A\nB\n"),
        ("list.tsv", "price\tItem\n1\tA\n2\tB\n"),
        ("list.csv", "Stock, in May\n\nprice;item\n1,5;A\n2;B\n"),
        ("list.csv.gz", "item\nA\nB\n"),
        ("list.txt.gz", "A\nB\n"),
        ("list.jsonl", '{"item": "A"}\n{"item": "B"}\n'),
        ("list.arff", "@relation stock\n@attribute item {A,B}\n@data\nA\nB\n"),
        ("list.parquet", "product\nA\nB"),
        ("list.xlsx", "Stock\n\nitem\nA\nB"),
        ("list.xlsx", "A\nB"),
    ],
)
def test_a_list_from_a_file(fpcore, name, text):
    if name.endswith(".parquet"):
        heading, *values = text.split()
        parquet.write_table(pa.table({heading: values}), name)
    elif name.endswith(".xlsx"):
        with xlsxwriter.Workbook(name) as book:
            book.add_worksheet().write_column(0, 0, text.split("\n"))
    else:
        with pa.output_stream(name) as file:
            file.write(text.encode())
    found = fpcore(f"{ITEMS} example.txt --exclude-item-file {name} --exclude-item C")
    assert sorted(found.stdout.split()) == ["D:1", "E:2"]
    assert "Warning" not in found.stderr


@pytest.mark.parametrize(
    ("source_encoding", "list_encoding", "spelling"),
    [("cp1252", "cp1252", "café"), ("utf-16", "utf-16", "café"), ("cp1252", "utf-8", "cafe\u0301")],
)
def test_a_list_is_in_utf8_or_the_encoding_of_the_source(fpcore, tmp_path, source_encoding, list_encoding, spelling):
    (tmp_path / "shop.txt").write_text("café,tea\ntea\n", source_encoding)
    (tmp_path / "list.csv").write_text(f"item\n{spelling}\n", list_encoding)
    assert fpcore(f"{ITEMS} shop.txt --encoding {source_encoding} --exclude-item-file list.csv").stdout == "tea:2\n"


def test_categories_that_look_alike_get_a_warning(fpcore, tmp_path):
    (tmp_path / "aisles.csv").write_text("item,category\nA,Drinks\nB,DRINKS\n")
    assert "'DRINKS' and 'Drinks'" in fpcore(f"{ITEMS} example.txt --categories-file aisles.csv").stderr


def test_a_list_with_no_heading_keeps_a_value_that_resembles_its_first(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("tea\nTea\ngreen; loose\n")
    shop = "tea,jam\nTea\ngreen; loose,jam\n"
    assert fpcore(f"{ITEMS} - --sep , --exclude-item-file list.csv", input=shop).stdout == "jam:2\n"


def test_a_list_keeps_its_leading_zeros(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("item\n007\n")
    assert fpcore(f"{ITEMS} - --sep , --exclude-item-file list.csv", input="007,7\n").stdout == "7:1\n"


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no file"), (b"a,b\n1,2\n", "'item'"), (b"item\n\xff\n", "UTF-8")]
)
def test_a_bad_list_file(fpcore, tmp_path, content, message):
    if content:
        (tmp_path / "list.csv").write_bytes(content)
    assert message in fpcore("pairs example.txt --top 1 --right-only-file list.csv", 3).stderr


def test_a_list_file_is_never_the_output(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("item\nA\n")
    assert "list.csv" in fpcore("pairs example.txt --top 1 --right-only-file list.csv -o list.csv", 4).stderr
    assert (tmp_path / "list.csv").read_text() == "item\nA\n"


def test_lists_from_queries(fpcore, db):
    db.load(shorthand("ab*2, ac, bc"))
    db.run("CREATE TABLE stock (item text, shelf text)", "INSERT INTO stock VALUES ('b', 'full'), ('c', 'bare')")
    stock = "--right-only-query 'SELECT * FROM stock WHERE shelf = :shelf;' --param shelf=full"
    job = f"pairs {db.url} {LINES} --min-count 1 --format plain"
    assert fpcore(f"{job} {stock} --exclude-basket-query 'SELECT 0'").stdout.split() == ["a,b:1", "c,b:1"]
    fpcore(f"{job} --right-only-query 'DELETE FROM stock RETURNING item'", 3)
    assert db.run("SELECT count(*) FROM stock") == [(2,)]
    from_file = f"pairs - --sep , --min-count 1 --format plain {stock}"
    assert fpcore(from_file, input="a,b\n", env={"FPCORE_URL": db.url}).stdout == "a,b:1\n"
    assert "$FPCORE_URL" in fpcore(from_file, 2, input="a,b\n").stderr


def test_baskets_with_a_key_of_two_columns(fpcore, tmp_path):
    (tmp_path / "lines.csv").write_text("store,receipt,sku\nn,1,a\ns,1,b\ns,2,c\n")
    (tmp_path / "void.csv").write_text("receipt,store\n1,s\n")
    job = f"{ITEMS} lines.csv --basket store --basket receipt --item sku"
    assert fpcore(f"{job} --exclude-basket n,1 --exclude-basket-file void.csv").stdout == "c:1\n"


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("product,aisle\nA,x\nB,x\nC,y\n", ""),
        ("A,x\nB,y\n", ""),
        ("category,price,item\nx,1,A\ny,1,B\n", ""),
        ("aisle,price,item\nx,1,A\ny,1,B\n", "--category aisle"),
    ],
)
def test_categories_from_a_file(fpcore, tmp_path, text, option):
    (tmp_path / "aisles.csv").write_text(text)
    assert "2 categories" in fpcore(f"pairs example.txt --top 1 --categories-file aisles.csv {option}").stderr


def test_an_item_with_two_categories_is_refused(fpcore, tmp_path):
    (tmp_path / "aisles.csv").write_text("item,category\nA,x\nA,y\n")
    assert "'A'" in fpcore("pairs example.txt --top 1 --categories-file aisles.csv", 3).stderr


#: Each holds the baskets tea,jam / tea,jam,bun / oat.
LAYOUTS = [
    ("1,tea\n1,jam\n2,tea\n2,jam\n2,bun\n3,oat\n", "--no-header --basket 1 --item 2"),
    ("order,a,b,c\n1,tea,jam,\n2,tea,jam,bun\n3,oat,,\n", "--basket order --item a --item b --item c"),
    ("order,skus\n1,tea|jam\n2,tea|jam|bun\n3,oat\n", "--basket order --item skus --item-sep '|'"),
    ("tea,jam,bun,oat\n2,1,0,0\n1,3,1,0\n0,0,0,1\n", "--layout one_hot"),
    ("id,sku\n1,tea\n,jam\n2,tea\n,jam\n,bun\n3,oat\n", "--basket id --item sku --fill-down"),
    ("id,sku\n1,tea\n1,jam\n1,?\n2,tea\n2,jam\n2,bun\n3,oat\n", "--basket id --item sku --null-value ?"),
    ("id,sku\n1,tea\n1.0,jam\n2,tea\n2,jam\n2,bun\n3,oat\n", "--basket id --item sku --float-ids"),
    (
        "id,sku,n\n1,tea,10\n1,jam,2\n1,oat,1\n2,tea,2\n2,jam,2\n2,bun,3\n3,oat,2\n",
        "--basket id --item sku --where 'n >= :least' --param least=2",
    ),
]


@pytest.mark.parametrize(("text", "options"), LAYOUTS)
def test_layouts(fpcore, text, options):
    assert sorted(fpcore(f"{ITEMS} - {options}", input=text).stdout.split()) == ["bun:1", "jam:2", "oat:1", "tea:2"]


def test_the_advice_for_a_table_can_be_pasted(fpcore):
    text = "tea,jam,oat\n2,1,0\n1,3,0\n0,1,1\n"
    advice = re.search(r"for each item, pass (.*)\.", fpcore(f"{ITEMS} -", 3, input=text).stderr)[1]
    assert "jam:3" in fpcore(f"{ITEMS} - {advice}", input=text).stdout.split()


@pytest.mark.parametrize("sources", ["parts/a.csv parts/b.csv", "parts", "'parts/*.csv'"])
def test_several_files(fpcore, tmp_path, sources):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.csv").write_text("order,sku\n1,tea\n")
    (tmp_path / "parts/b.csv").write_text("sku,order\njam,1\n")
    job = f"pairs {sources} --basket order --item sku --top 1"
    assert fpcore(f"{job} --format plain").stdout == "tea,jam:1\n"
    assert fpcore(f"{job} -o parts/b.csv", 4).stderr.startswith("Error")


def test_several_sheets(fpcore):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook("book.xlsx") as book:
        for item in ("tea", "jam", "oat"):
            sheet = book.add_worksheet(item)
            sheet.write_row(0, 0, ["order", "sku"])
            sheet.write_row(1, 0, [1, item])
    job = f"{ITEMS} book.xlsx --basket order --item sku --sheet tea --sheet jam"
    assert sorted(fpcore(job).stdout.split()) == ["jam:1", "tea:1"]


def test_a_database_is_one_source_with_one_item_column(fpcore, lite):
    lite.run("CREATE TABLE lines (basket integer, item text)", "INSERT INTO lines VALUES (1, 'a|b')")
    assert sorted(fpcore(f"{ITEMS} {lite.url} {LINES} --item-sep '|'").stdout.split()) == ["a:1", "b:1"]
    assert "one --item" in fpcore(f"{ITEMS} {lite.url} {LINES} --item other", 2).stderr
    assert "only source" in fpcore(f"{ITEMS} {lite.url} example.txt {LINES}", 2).stderr
    assert "Give a source" in fpcore(f"{ITEMS} ''", 2, input="a,b\n").stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--basket line --item sku", "names the order and not the line"),
        ("--basket order --item sku --where \"sku = 'x'\"", "no row meets --where"),
        ("--basket order --item sku --max-basket-size 1", "every row was dropped"),
    ],
)
def test_an_empty_result_names_its_likely_cause(fpcore, options, cause):
    assert cause in fpcore(f"pairs - --top 1 {options}", input="line,order,sku\n1,1,tea\n2,1,jam\n").stderr


def test_a_list_of_one_line_needs_no_line_end(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("A")
    assert "A:" not in fpcore(f"{ITEMS} example.txt --exclude-item-file list.csv").stdout


@pytest.mark.parametrize(
    "text",
    [
        "item;price\nA;1,50\nB;2\n",
        "item\tprice\nA\t1\nB\t2\n",
        "\ufeff\r\nitem,price\r\nA,1\r\n  \r\nB,2\r\n",
        '"a;b;c",item\nx,A\ny;z,B\n',
    ],
)
def test_a_list_as_a_spreadsheet_saves_it(fpcore, tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    found = fpcore(f"{ITEMS} example.txt --exclude-item-file list.csv").stdout
    assert found == fpcore(f"{ITEMS} example.txt --exclude-item A --exclude-item B").stdout


def test_a_csv_of_itemsets_is_not_taken_for_lines_of_items(fpcore):
    fpcore("itemsets example.txt --min-count 2 -o sets.csv")
    assert "as .parquet" in fpcore("count example.txt --sets-file sets.csv", 3).stderr


def test_a_list_with_two_item_columns_is_refused(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("item,item\nA,B\n")
    assert "More than one column" in fpcore(f"{ITEMS} example.txt --exclude-item-file list.csv", 3).stderr


@pytest.mark.parametrize("option", ["--set A --exclude-item-file", "--sets-file"])
def test_a_list_in_the_home_of_nobody_is_a_missing_file(fpcore, option):
    assert "no file" in fpcore(f"count example.txt {option} ~no-such-user/list.txt", 3).stderr


def test_a_number_too_large_for_a_list_query(fpcore, lite):
    lite.load(shorthand("ab"))
    query = f"--exclude-item-query 'SELECT :n' --param n:number={2**64}"
    assert "cannot send a value" in fpcore(f"{ITEMS} {lite.url} {LINES} {query}", 2).stderr


def test_a_key_is_a_line_of_csv(fpcore, tmp_path):
    (tmp_path / "lines.csv").write_text('store,receipt,sku\n"Bath, UK",1,a\ns,1,b\ns,2,c\n')
    job = f"{ITEMS} lines.csv --basket store --basket receipt --item sku"
    assert fpcore(f"""{job} --exclude-basket '"Bath, UK",1' --exclude-basket 's, 1'""").stdout == "c:1\n"
    assert "each of store, receipt" in fpcore(f"{job} --exclude-basket s", 2).stderr


def test_a_blank_category_is_none_and_a_quoted_null_is_text(fpcore, tmp_path):
    (tmp_path / "aisles.csv").write_text('item,category\nA, \nB,""\nC,NULL\nD,"NULL"\nE,x\n')
    found = fpcore(f"{ITEMS} example.txt --categories-file aisles.csv --by-category")
    assert sorted(found.stdout.split()) == ["NULL:1", "x:2"]


def test_categories_of_numbered_items_from_a_file_and_a_query(fpcore, lite, tmp_path):
    lite.run("CREATE TABLE lines (basket integer, item integer)", "INSERT INTO lines VALUES (1, 1), (1, 2), (2, 2)")
    (tmp_path / "aisles.csv").write_text("item,category\n1,x\n")
    both = "--categories-file aisles.csv --categories-query 'SELECT 2 AS item, 7 AS category' --by-category"
    assert sorted(fpcore(f"{ITEMS} {lite.url} {LINES} {both}").stdout.split()) == ["7:2", "x:1"]


def test_by_category_a_list_names_categories_and_an_exclusion_items(fpcore, tmp_path):
    (tmp_path / "aisles.csv").write_text("item,category\nA,x\nB,y\nD,z\nE,z\n")
    (tmp_path / "list.csv").write_text("item,category\nD,z\n")
    lists = "--exclude-item-file list.csv --containing-file list.csv"
    assert fpcore(f"{ITEMS} example.txt --categories-file aisles.csv --by-category {lists}").stdout == "z:2\n"
