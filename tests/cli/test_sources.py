"""Periods, categories, and lists from files and queries."""

import pyarrow as pa
import pytest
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
        ("list.parquet", None),
    ],
)
def test_a_list_from_a_file(fpcore, tmp_path, name, text):
    if text is None:
        parquet.write_table(pa.table({"product": ["A", "B"]}), name)
    else:
        (tmp_path / name).write_bytes(text.encode())
    found = fpcore(f"{ITEMS} example.txt --exclude-item-file {name} --exclude-item C")
    assert sorted(found.stdout.split()) == ["D:1", "E:2"]
    assert "Warning" not in found.stderr


def test_a_list_keeps_its_leading_zeros(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("item\n007\n")
    assert fpcore(f"{ITEMS} - --sep , --exclude-item-file list.csv", input="007,7\n").stdout == "7:1\n"


@pytest.mark.parametrize(
    ("content", "message"), [(None, "No such file"), (b"a,b\n1,2\n", "'item'"), (b"item\n\xff\n", "UTF-8")]
)
def test_a_bad_list_file(fpcore, tmp_path, content, message):
    if content:
        (tmp_path / "list.csv").write_bytes(content)
    assert message in fpcore("pairs example.txt --top 1 --right-only-file list.csv", 3).stderr


def test_a_list_file_is_never_the_output(fpcore, tmp_path):
    (tmp_path / "list.csv").write_text("item\nA\n")
    fpcore("pairs example.txt --top 1 --right-only-file list.csv -o list.csv", 4)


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
