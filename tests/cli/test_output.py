"""What the command writes, and what it refuses to overwrite."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.cli.conftest import COMMAND, EXAMPLE

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and /dev/stdin")


def query(sql):
    with closing(sqlite3.connect("out.db")) as database:
        return database.execute(sql).fetchall()


@posix_only
@pytest.mark.parametrize("output", ["-o in.csv", "-o ./soft.csv", "-o hard.csv", "--plot soft.png"])
def test_the_source_is_never_the_output(fpcore, tmp_path, output):
    source = tmp_path / "in.csv"
    source.write_text(EXAMPLE)
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "soft.png").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    refusal = fpcore(f"pairs in.csv --top 1 {output}", 4).stderr
    assert refusal.startswith("Error")
    assert "reads that file" in refusal
    assert source.read_text() == EXAMPLE


@posix_only
def test_redirected_input_is_never_the_output(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text(EXAMPLE)
    with source.open() as file:
        run = subprocess.run([*COMMAND, "pairs", "--top", "1", "-o", source], stdin=file, capture_output=True)
    assert (run.returncode, source.read_text()) == (4, EXAMPLE)


@pytest.mark.parametrize("output", ["-o nope/x.csv", "--plot nope/x.png"])
def test_a_dry_run_checks_the_folder(fpcore, output):
    assert "no folder" in fpcore(f"pairs example.txt --top 1 --dry-run {output}", 4).stderr


def test_sort_and_limit_apply_to_every_target(fpcore, tmp_path):
    job = "pairs example.txt --min-count 2 --sort lift --limit 1"
    assert fpcore(f"{job} -o out.csv").stdout == ""
    assert [line[:4] for line in (tmp_path / "out.csv").read_text().splitlines()] == ["left", "C,B,"]
    assert "Wrote 1 " in fpcore(f"{job} --into pairs --into-db out.db").stdout
    assert query("SELECT left_item, right_item FROM pairs") == [("C", "B")]
    fpcore(f"{job} --plot out.svg")
    assert [item for item in "ABCE" if f">{item}</text>" in (tmp_path / "out.svg").read_text()] == ["B", "C"]


def test_worst_starts_from_the_other_end(fpcore):
    assert fpcore("itemsets example.txt --min-count 1 --max-size 1 --worst --limit 1 --format plain").stdout == "D:1\n"


def test_an_empty_result_replaces_a_file_only_if_allowed(fpcore, tmp_path):
    fpcore("pairs example.txt --min-count 2 -o out.csv")
    before = (tmp_path / "out.csv").read_text()
    for dry_run in ("", "--dry-run"):
        assert "--allow-empty" in fpcore(f"pairs example.txt --min-count 9 -o out.csv {dry_run}", 4).stderr
    assert (tmp_path / "out.csv").read_text() == before
    fpcore("pairs example.txt --min-count 9 -o out.csv --allow-empty")
    assert (tmp_path / "out.csv").read_text().count("\n") == 1


def test_formulas_are_guarded_only_in_a_csv_file(fpcore, tmp_path):
    job, baskets = "pairs - --top 1 --sep , --orient value", "=1+1,b\n"
    assert "\n=1+1,b," in fpcore(job, input=baskets).stdout
    assert "--exact-text" in fpcore(f"{job} -o out.csv", input=baskets).stderr
    assert "\n'=1+1,b," in (tmp_path / "out.csv").read_text()
    fpcore(f"{job} -o out.csv --exact-text", input=baskets)
    assert "\n=1+1,b," in (tmp_path / "out.csv").read_text()


def test_a_partition_is_typed_plainly_or_as_told(fpcore):
    values = "--partition a=12 --partition b=012 --partition c:text=12 --partition d:number=1.5 --partition e=1.10"
    fpcore(f"pairs example.txt --top 1 --into pairs --into-db out.db {values}")
    assert query("SELECT a, b, c, d, e FROM pairs") == [(12, "012", "12", 1.5, "1.10")]


def test_a_picture_of_one_segment(fpcore, tmp_path):
    (tmp_path / "lines.csv").write_text("order,sku,store\n1,tea,1\n1,jam,1\n2,oat,2\n2,bun,2\n")
    job = "pairs lines.csv --basket order --item sku --by store --min-count 1 --plot out.svg"
    fpcore(f"{job} --segment 2")
    drawn = (tmp_path / "out.svg").read_text()
    assert (">oat<" in drawn, ">tea<" in drawn) == (True, False)
    assert "Choose from '1', '2'" in fpcore(f"{job} --segment 3 --dry-run", 2).stderr


def test_a_duckdb_file_by_its_path(fpcore):
    pytest.importorskip("duckdb")
    fpcore("itemsets example.txt --min-count 3 --into sets --into-db shop.duckdb")
    assert fpcore("itemsets shop.duckdb --table sets --item items --top 2 --format plain").stdout == "A:2\nB:2\n"


def test_the_report_of_a_write_stays_out_of_the_printed_rows(fpcore):
    printed = fpcore("pairs example.txt --top 1 --into pairs --into-db out.db --format plain")
    assert printed.stdout == "B,A:3\n"
    assert "Wrote 1 " in printed.stderr


def test_a_file_never_replaces_the_database_that_is_written(fpcore):
    failed = fpcore("pairs example.txt --min-count 1 --into pairs --into-db sqlite:///x.csv -o x.csv", code=2)
    assert "--into-db names a file" in failed.stderr
