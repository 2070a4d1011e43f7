"""What a workbook, a page and a run say about how their rows came about."""

import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import csv

import fpcore
from fpcore.cli import main
from fpcore.result import mined_table
from fpcore.views.glossary import provenance, term_for

LINES = pa.table({"order": [1, 1, 1, 1, 2, 2, 3, 3], "sku": ["a", "b", "c", "secret", "a", "b", "a", "c"]})
ROLES = {"basket": "order", "item": "sku"}
BASKETS = fpcore.from_frame(LINES, **ROLES)


def facts(result):
    return dict(provenance(mined_table(result)))


def test_the_about_sheet_gives_the_sort_and_says_that_a_condition_applied(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip("duckdb")
    csv.write_csv(LINES, tmp_path / "lines.csv")
    job = ["pairs", str(tmp_path / "lines.csv"), "--basket", "order", "--item", "sku", "--min-count", "1"]
    options = ["--where", "sku <> 'secret'", "--sort", "lift", "--limit", "2", "-o", str(tmp_path / "p.xlsx")]
    assert CliRunner().invoke(main, job + options).exit_code == 0
    about = dict(openpyxl.load_workbook(tmp_path / "p.xlsx")["About"].values)
    assert (about["Sorted by"], about["Rows kept"]) == ("lift, best first", "the first 2")
    assert "Condition" in about
    assert "Setting: rank_by" not in about
    assert "secret" not in str(about)


def test_every_reader_says_that_a_condition_applied(tmp_path):
    pytest.importorskip("duckdb")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
        db.execute("CREATE TABLE lines AS SELECT 1 AS \"order\", 'a' AS sku")
    for read, source in [(fpcore.from_frame, [LINES]), (fpcore.read_sql, [tmp_path / "shop.db", "lines"])]:
        assert "Condition" not in facts(read(*source, **ROLES).pairs(min_count=1))
        baskets = read(*source, **ROLES, where="sku <> 'secret'")
        run = baskets.filter(max_basket_size=9).itemsets(min_count=1).run
        assert run.arguments["where"] is True
        assert "secret" not in str(run)
        assert BASKETS.partners().recommend(baskets).run.arguments["where, in the carts"] is True


def test_q_values_say_whether_they_allow_for_repeat_buyers():
    known = fpcore.from_frame(LINES.append_column("who", [[7] * len(LINES)]), **ROLES, customer="who")
    for baskets, has_customers in (BASKETS, False), (known, True):
        assert "Repeat buyers" not in facts(baskets.pairs(min_count=1))
        for result in baskets.pairs(min_count=1, max_q=1), baskets.avoided_pairs():
            assert ("each basket for a different buyer" not in facts(result)["Repeat buyers"]) == has_customers
        assert ("a different buyer" not in term_for(mined_table(result), "q_value").meaning) == has_customers


def test_each_cut_is_told_and_only_the_last_sort():
    kept = BASKETS.pairs(min_count=1).top(4, "lift", worst=True).top(4, "confidence").head(3)
    assert facts(kept)["Sorted by"] == "confidence, best first"
    assert facts(kept)["Rows kept"] == "the 4 worst by lift, then the first 3"
    for carts in (["a"], BASKETS):
        assert not {"Sorted by", "Rows kept"} & facts(kept.recommend(carts)).keys()


def test_a_run_lists_only_the_arguments_that_applied():
    assert "rank_by" not in BASKETS.rules(min_count=1, min_confidence=0).run.arguments
    assert BASKETS.rules(top=1, rank_by="lift").run.arguments["rank_by"] == "lift"
    lists = BASKETS.pairs(min_count=1, per_item=1).run.arguments
    assert lists["rank_by"] == "support_count"
    assert not {"orient", "directed"} & lists.keys()
    assert BASKETS.partners().run.arguments["tune_for"] == "item"
    assert "tune_for" not in BASKETS.partners(rank_by="lift").run.arguments
