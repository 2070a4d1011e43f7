"""Kinds that no sink or view has heard of, and which declare only a `Kind` and roles."""

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from fpcore.mining.kinds import KINDS
from fpcore.mining.layout import ItemLists, StepLists, _rows, decode
from fpcore.result import mined_table
from fpcore.stores import read_result
from tests.views.made_up import FOLLOWERS, JOURNEYS, OFFERS


@pytest.mark.parametrize(
    ("result", "style", "texts"),
    [
        (OFFERS, "lists", {"The offers of all 2 customers", "shopper=ann", "Jam", "50.0%"}),
        (FOLLOWERS, "lists", {"Tea", "Jam", "75.0%"}),
        (FOLLOWERS, "bars", {"Buyers", "Tea", "→"}),
        (FOLLOWERS, "network", {"Tea", "Jam"}),
        (JOURNEYS, "bars", {"Tea + Jam → Tea"}),
    ],
)
def test_pictures(result, style, texts):
    pytest.importorskip("matplotlib")
    from matplotlib.text import Text

    drawn = {text.get_text() for text in result.plot(style=style).findobj(Text)}
    assert texts <= drawn


def test_a_kind_says_which_of_its_measures_are_best_when_low():
    assert [row.wait for row in FOLLOWERS.top(2, rank_by="wait")] == [2.5, 7.0]


def test_a_batch_of_sequences_is_cut_and_decoded():
    steps = ItemLists(np.int32([0, 1, 3, 4]), np.int32([1, 0, 1, 0]))
    second = _rows(StepLists(np.int32([0, 1, 3]), steps), slice(1, 2))
    assert decode(pa.array(["j", "t"]), second).to_pylist() == [[["j", "t"], ["j"]]]


def test_steps_are_told_apart_in_tables_and_files(tmp_path):
    assert "Tea, Jam -> Tea" in repr(JOURNEYS)
    JOURNEYS.to_file(tmp_path / "r.xlsx")
    _, first, _ = openpyxl.load_workbook(tmp_path / "r.xlsx").active.values
    assert first == ("Tea, Jam → Tea", 4, "t, j → t")
    JOURNEYS.to_file(tmp_path / "r.jsonl")
    assert '"path":[["t","j"],["t"]]' in (tmp_path / "r.jsonl").read_text()


@pytest.mark.parametrize("result", [OFFERS, FOLLOWERS, JOURNEYS])
def test_roles_come_back_from_parquet(result, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, result.kind, mined_table(result).schema.kind)
    result.to_file(tmp_path / "r.parquet")
    restored = read_result(tmp_path / "r.parquet")
    assert (mined_table(restored).schema, list(restored)) == (mined_table(result).schema, list(result))
