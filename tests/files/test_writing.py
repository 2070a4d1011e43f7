"""Files that we write."""

import csv
import gzip
import json

import pytest
from pyarrow import parquet

import fpcore
from tests.support.oracle import rows_of

AWKWARD = ["=1+1", 'say "hi", twice', "007", "line\nbreak", "é\\", "<r>x</r>", "http://example.com"]
RULES = fpcore.from_lists([AWKWARD, AWKWARD[:2]]).rules(
    min_count=1, min_confidence=0, max_size=3, measures=["conviction"]
)
PAIRS = fpcore.from_lists([AWKWARD, AWKWARD[:2]]).pairs(min_count=1)


@pytest.mark.parametrize("result", [PAIRS, RULES, PAIRS.top(0)])
def test_written_files_read_back_exactly(tmp_path, result):
    for name in ("r.parquet", "r.jsonl", "R.CSV.GZ"):
        result.to_file(tmp_path / name, exact_text=True)
    assert parquet.read_table(tmp_path / "r.parquet") == result.to_arrow()
    assert (
        list(map(json.loads, (tmp_path / "r.jsonl").read_text("utf-8").splitlines())) == result.to_arrow().to_pylist()
    )
    with gzip.open(tmp_path / "R.CSV.GZ", "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    parse = json.loads if result is RULES else str
    assert header == result.columns
    assert [(*map(parse, row[:2]), *map(float, row[2:])) for row in rows] == rows_of(result)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "r.xlsx").write_text("old")
    with pytest.raises(fpcore.TargetError, match="longer than a cell"):
        fpcore.from_lists([["a", "x" * 40_000]]).pairs(min_count=1).to_file(tmp_path / "r.xlsx")
    with pytest.raises(fpcore.TargetError, match="Could not write"):
        PAIRS.to_file(tmp_path / "nowhere" / "r.csv")
    with pytest.raises(fpcore.ArgumentError, match=r"\.parquet"):
        PAIRS.to_file(tmp_path / "r.pickle")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.xlsx", "old")]


@pytest.mark.parametrize(("name", "sep"), [("r.csv", ","), ("r.tsv", "\t")])
def test_csv_cells_that_would_run_get_a_quote(tmp_path, name, sep):
    formulas = ["=1+1", "=", '=HYPERLINK("x", "y")', "+1+1", "-2+3", "@SUM(A1)", "-cmd|' /C calc'!A0", "-a\n=1"]
    harmless = ["-5", "+44", "@ann", "-1.5e-3", "-", "@café", "a=b", "'=1"]
    result = fpcore.from_lists([[item, "z"] for item in formulas + harmless]).itemsets(min_count=1, max_size=1)
    result.to_file(tmp_path / name)  # A list starts with a bracket, so nothing is changed and nothing warns.
    result = fpcore.from_lists([[item, "z"] for item in formulas + harmless]).pairs(min_count=1)
    with pytest.warns(UserWarning, match=f"cells changed: {len(formulas)}\\).*exact_text") as caught:
        result.to_file(tmp_path / name)
    with open(tmp_path / name, encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file, delimiter=sep)
    assert len(caught) == 1
    assert {cell for row in rows for cell in row[:2]} == {"z", *harmless, *("'" + item for item in formulas)}
