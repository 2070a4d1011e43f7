"""Values, categories, chance, given sets and comparisons."""

import csv
import io
from pathlib import Path

import pytest

SALES = """\
order,sku,aisle,price,n,day,store
1,tea,drinks,2.50,2,2026-01-05,n
1,jam,pantry,3,1,2026-01-05,n
2,tea,drinks,2.50,1,2026-02-05,s
2,jam,pantry,3,1,2026-02-05,s
3,tea,drinks,2.50,1,2026-03-05,s
3,jam,pantry,3,1,2026-03-05,s
4,tea,drinks,2.50,1,2026-03-06,s
4,oat,pantry,1,1,2026-03-06,s
"""
SOURCE = "sales.csv --basket order --item sku"


@pytest.fixture(autouse=True)
def sales(fpcore):
    Path("sales.csv").write_text(SALES)


def columns(printed, *names):
    return [tuple(row[name] for name in names) for row in csv.DictReader(io.StringIO(printed.stdout))]


def test_values(fpcore):
    job = f"pairs {SOURCE} --top 1 --value price --quantity n"
    assert columns(fpcore(job), "left_item", "left_value", "right_value") == [("jam", "9.00", "10.00")]
    assert "left_value" not in fpcore(f"{job} --measures right_value").stdout


def test_values_of_rules(fpcore):
    rules = fpcore(f"rules {SOURCE} --top 1 --left-only jam --value price --quantity n")
    assert columns(rules, "left_value", "right_value") == [("9.00", "10.00")]


def test_categories(fpcore):
    job = f"{SOURCE} --category aisle --min-count 1"
    assert fpcore(f"pairs {job} --by-category --exclude-item oat --format plain").stdout == "pantry,drinks:3\n"
    rates = columns(fpcore(f"attach-rates {job}"), "item", "category", "support_count")
    assert sorted(rates) == [("jam", "drinks", "3"), ("oat", "drinks", "1"), ("tea", "pantry", "4")]


def test_chance(fpcore):
    shop = "".join(f"{drink},{food}\n" for drink in ("tea", "coffee") for food in ("bun", "pie")) * 50
    source = "- --layout baskets"
    assert fpcore(f"avoided-pairs {source} --format plain", input=shop).stdout == "bun,pie:0\ncoffee,tea:0\n"
    assert "--min-expected" in fpcore(f"avoided-pairs {source} --min-expected 999", input=shop).stderr
    shop += "salt,lime\n" * 20
    assert fpcore(f"pairs {source} --min-count 1 --max-q 1e-9 --format plain", input=shop).stdout == "salt,lime:20\n"


def test_count(fpcore):
    Path("sets.txt").write_text('oat, jam\n\n"tea"\n')
    counts = fpcore(f"count {SOURCE} --set tea,jam --sets-file sets.txt")
    assert columns(counts, "size", "support_count") == [("2", "3"), ("2", "0"), ("1", "4")]
    fpcore(f"itemsets {SOURCE} --min-count 3 --min-size 2 -o sets.parquet")
    assert columns(fpcore(f"count {SOURCE} --where \"store = 's'\" --sets-file sets.parquet"), "support_count") == [
        ("2",)
    ]
    fpcore(f"count {SOURCE} --sets-file sets.parquet -o sets.parquet", 4)


@pytest.mark.parametrize(
    ("options", "before", "now"),
    [
        ("--time day --since 2026-03-01", "2", "1"),
        ("--time day --since 2026-03-01 --before-since 2026-02-01", "1", "1"),
        ("--time day --since 2026-02-01 --until 2026-03-06 --before-until 2026-01-31T12:00", "1", "2"),
        ("--where 'store = :now' --before-where 'store = :then' --param now=s --param then=n", "1", "2"),
    ],
)
def test_compare(fpcore, options, before, now):
    changes = fpcore(f"compare {SOURCE} --min-count 1 {options}")
    assert ("jam", before, now) in columns(changes, "left_item", "support_count_before", "support_count")
    assert [line.split(":")[0] for line in changes.stderr.splitlines()] == ["Now", "Before"]


def test_compare_in_a_database(fpcore, db):
    db.load([["a", "b"], ["a", "b"], ["a", "b"], ["a", "c"]])
    job = f"compare {db.url} --table lines --basket basket --item item --min-count 2 --into changes"
    fpcore(f"{job} --where 'basket >= :first' --before-where 'basket < :first' --param first=2")
    assert db.run("SELECT right_item, support_count_before, support_count FROM changes") == [("b", 2, 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pairs x.csv --top 1 --by-category", "--category"),
        ("pairs x.csv --top 1 --measures left_value", "--value"),
        ("pairs x.csv --top 1 --quantity n", "--value"),
        ("partners x.csv --value price", "No such option"),
        ("attach-rates x.csv --min-count 1", "--categories-file"),
        ("attach-rates x.csv --min-count 1 --category aisle --by-category", "--by-category leaves no items"),
        ("count x.csv", "--set"),
        ("count x.csv --set ,", "no item"),
        ("compare x.csv --min-count 1", "Say what to compare"),
        ("compare x.csv --time day --since 2026-03-01", "threshold"),
        ("compare x.csv --min-count 1 --before-until 2026-03-01", "--time"),
        ("compare x.csv --min-count 1 --time day --before-until 2026-03-01", "overlap"),
        ("compare x.csv --min-count 1 --time day --since 2026-02-01 --before-until 2026-03-01", "overlap"),
        ("compare x.csv --min-count 1 --time day --since 2026-02-01 --before-since 2026-03-01", "--before-until too"),
        ("compare x.csv --time day --before-since 2026-02-01 --before-until 2026-01-01", "than --before-until. Swap"),
        ("compare x.csv --min-count 1 --before-where 'n = 1'", "needs --where"),
        ("compare - --min-count 1 --where 'n = 2' --before-where 'n = 1'", "standard input"),
    ],
)
def test_refusals_come_before_reading(fpcore, arguments, message):
    assert message in fpcore(arguments, 2).stderr


def test_bundles(fpcore):
    job = f"itemsets {SOURCE} --min-count 1 --min-size 2 --value price --quantity n --sort value"
    assert columns(fpcore(job), "value") == [("19.00",), ("3.50",)]
    assert columns(fpcore(f"{job} --distinct"), "value") == [("19.00",)]
    assert columns(fpcore(f"{job} --distinct --worst --limit 5"), "value") == [("3.50",)]
    assert "Wrote 1 " in fpcore(f"{job} --distinct --into bundles --into-db shop.db").output
    assert "--count" in fpcore(f"itemsets {SOURCE} --min-count 1 --value price --count", code=2).stderr


def test_a_comparison_on_support(fpcore):
    changes = fpcore(f"compare {SOURCE} --time day --since 2026-03-01 --min-count 1 --on support")
    assert ("jam", "1.0", "0.5") in columns(changes, "left_item", "support_before", "support")


def test_a_title_goes_wherever_it_can_be_shown(fpcore):
    job = f"pairs {SOURCE} --min-count 1 --title 'Spring & summer'"
    fpcore(f"{job} -o pairs.html")
    fpcore(f"{job} -o pairs.csv --plot pairs.svg")
    assert all("Spring &amp; summer" in Path(name).read_text("utf-8") for name in ("pairs.html", "pairs.svg"))
    for rest in ("", "-o pairs.csv"):
        assert "--title is for --plot" in fpcore(f"{job} {rest}", code=2).stderr
