"""`fpcore partners`, `recommend` and `evaluate` give what the library gives."""

import csv
import io
import json
from datetime import timedelta

import pytest

from fpcore import read_result, read_sql
from fpcore.cli.demo import make_shop

SHOP = "shop.db --table order_lines --basket order_id --item sku"


@pytest.fixture
def baskets(fpcore):
    make_shop("shop.db")
    return read_sql("shop.db", "order_lines", basket="order_id", item="sku", time="ordered_on")


def rows(printed):
    return list(csv.DictReader(io.StringIO(printed.stdout)))


def hit_rates(printed):
    return [(row["ranking"], row["task"], float(row["hit_rate"])) for row in rows(printed)]


def test_partners_follow_stock_and_categories(fpcore, baskets):
    job = (
        f"partners {SHOP} -n 2 --rank-by support_count --left-only parmesan --left-only pesto "
        "--categories-query 'SELECT * FROM products' --category-rule different "
        "--right-only-query 'SELECT sku FROM products WHERE in_stock'"
    )
    found = [(row["left_item"], row["right_item"], row["filled"]) for row in rows(fpcore(job))]
    assert found[:3] == [
        ("parmesan", "tomato sauce", "false"),
        ("parmesan", "pasta", "false"),
        ("pesto", "milk", "true"),
    ]
    assert len(rows(fpcore(f"{job} --no-fill"))) == 2


def test_the_printed_ranking_pins_the_same_lists(fpcore, baskets):
    job = f"partners {SHOP} --time ordered_on"
    tuned = fpcore(f"{job} --tune-for cart")
    ranking = tuned.stderr.split("--rank-by ")[1].strip()
    assert fpcore(f"{job} --rank-by {ranking}").stdout == tuned.stdout
    assert json.loads(fpcore(f"{job} --rank-by {ranking} -o out.csv --json").stdout)["ranking"] == ranking


def test_lists_of_only_best_sellers_are_empty(fpcore, baskets):
    fpcore(f"partners {SHOP} --into lists")
    said = fpcore(f"partners {SHOP} --into lists --min-count 9999", 4).stderr
    assert "only best sellers" in said
    assert "--allow-empty" in said


@pytest.mark.parametrize("mining", ["partners", "pairs --min-count 5", "rules --min-count 5 --min-confidence 0.3"])
def test_recommend(fpcore, baskets, tmp_path, mining):
    fpcore(f"{mining} {SHOP} -o stored.parquet")
    stored = read_result("stored.parquet")
    (tmp_path / "cart.txt").write_text("basil\n")
    one = rows(fpcore("recommend stored.parquet --cart pasta --cart-file cart.txt -n 2"))
    assert [row["item"] for row in one] == [row.item for row in stored.recommend(["pasta", "basil"], 2)]
    assert {row["item"] for row in one} == {"parmesan", "tomato sauce"}
    many = rows(fpcore(f"recommend stored.parquet {SHOP} -n 1"))
    expected = [(row.order_id, row.item) for row in stored.recommend(baskets, 1)]
    assert [(int(row["order_id"]), row["item"]) for row in many] == expected
    assert f"Wrote {len(many):,} " in fpcore(f"recommend stored.parquet {SHOP} -n 1 --into offers").stdout


def test_evaluate_sets_rankings_side_by_side(fpcore, baskets):
    past, held_out = baskets.split(last=timedelta(weeks=3))
    expected = [
        (ranking, row.task, row.hit_rate)
        for ranking in ("auto", "lift")
        for row in past.partners(5, rank_by=ranking).evaluate(held_out, 2)
    ]
    job = f"evaluate {SHOP} --time ordered_on --last 3w -n 2 --partners 5 --rank-by auto --rank-by lift"
    assert hit_rates(fpcore(job)) == expected
    assert "Wrote 4 " in fpcore(f"{job} --into rates").stdout
    assert fpcore(f"{job} --format plain").stdout.startswith("auto,item:0.")


def test_evaluate_holds_out_two_weeks_or_a_fifth(fpcore, baskets):
    for option, split in (("--time ordered_on", {"last": timedelta(14)}), ("", {"share": 0.2})):
        assert f"holding out {len(baskets.split(**split)[1])}." in fpcore(f"evaluate {SHOP} {option}").stderr


def test_evaluate_a_stored_result(fpcore, baskets):
    fpcore(f"pairs {SHOP} --time ordered_on --until 2026-03-01 --min-count 2 -o stored.parquet")
    expected = read_result("stored.parquet").evaluate(baskets.filter(since="2026-03-01"), rank_by="lift")
    found = fpcore(f"evaluate {SHOP} --time ordered_on --since 2026-03-01 --result stored.parquet --rank-by lift")
    assert hit_rates(found) == [("lift", row.task, row.hit_rate) for row in expected]
    assert (
        "were mined for this result"
        in fpcore(f"evaluate {SHOP} --until 2026-03-01 --time ordered_on --result stored.parquet", code=3).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("partners missing.txt --category-rule same", 2, "--categories-file"),
        ("partners missing.txt --rank-by cosine --tune-for cart", 2, "needs --rank-by auto"),
        ("partners missing.txt --rank-by cosin", 2, "'cosine'"),
        ("evaluate missing.txt --rank-by auto --rank-by cosin", 2, "'cosine'"),
        ("evaluate missing.txt --last 14d", 2, "--time"),
        ("evaluate missing.txt --time day --last 3 --share 0.1", 2, "or --last, such as 14d."),
        ("evaluate missing.txt --time day --last 0", 2, "Give one such as 14d"),
        ("recommend stored.parquet --cart pasta --rank-by lift", 2, "Give --rank-by when you mine them."),
        ("evaluate missing.txt --last soon", 2, "such as 14d"),
        ("evaluate missing.txt --result stored.parquet --share 0.5", 2, "--share does not go with --result"),
        (f"evaluate {SHOP} --time ordered_on --last 999", 3, "none is left to mine"),
        ("recommend stored.parquet example.txt --cart A", 2, "not both"),
        ("recommend stored.parquet --cart A -o stored.parquet", 4, "that file"),
        ("recommend stored.parquet example.txt", 3, "carts"),
        ("recommend example.txt --cart A", 3, "example.txt"),
    ],
)
def test_refusals(fpcore, baskets, arguments, code, message):
    baskets.partners(rank_by="cosine").to_file("stored.parquet")
    assert message in fpcore(arguments, code).stderr.splitlines()[-1]


@pytest.mark.parametrize("by", ["", "--by store"])
def test_whole_lists_for_items_and_for_carts(fpcore, baskets, by):
    partners = f"partners {SHOP} {by} -n 2 --rank-by lift"
    fpcore(f"{partners} -o partners.parquet")
    offers = f"recommend partners.parquet {SHOP} {by} -n 2"
    for job, item in ((partners, "right_item"), (offers, "item")):
        listed = [each for row in rows(fpcore(f"{job} --as-lists")) for each in json.loads(row["items"])]
        assert listed == [row[item] for row in rows(fpcore(job))]
    assert "->" in fpcore(f"{partners} --as-lists --format plain --limit 1").stdout
    assert "scores" in fpcore(f"{partners} --as-lists --format table").stdout
