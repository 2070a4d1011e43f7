"""Workbooks that we write, read back by two other libraries."""

from datetime import date
from decimal import Decimal
from uuid import UUID

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

import fpcore
from tests.support import hostile
from tests.support.shops import lines


@pytest.fixture
def written(tmp_path):
    def write(result):
        result.to_file(tmp_path / "r.xlsx")
        return openpyxl.load_workbook(tmp_path / "r.xlsx")

    return write


def calamine_rows(folder):
    return CalamineWorkbook.from_path(folder / "r.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_names_come_first_and_lists_are_plain_text(written):
    rows = [(1, "a", "Apple"), (1, "b", "Bread"), (1, "c", None), (2, "a", "Apple")]
    baskets = lines(rows, "basket item name", basket="basket", item="item", label="name")
    rules = baskets.rules(min_count=1, min_confidence=0, right_only=["a"], measures=["conviction"])
    headings, *cells = written(rules)["Rules"].values
    assert sorted(headings) == sorted(rules.columns)
    assert headings[:2] + headings[-2:] == ("left_labels", "right_labels", "left_items", "right_items")
    assert ("Bread, c", "Apple", 1, 1, 2, 0.5, 1, 1, "inf", "b, c", "a") in cells


def test_the_sheet_has_a_filter_widths_and_formats(written):
    sheet = written(fpcore.from_lists([["a name that is rather long for a column", "b"]]).pairs(min_count=1)).active
    assert (sheet.auto_filter.ref, sheet.freeze_panes, sheet.dimensions) == ("A1:H2", "A2", "A1:H2")
    assert sheet.column_dimensions["B"].width > 39 > sheet.column_dimensions["A"].width
    formats = [cell.number_format for cell in sheet[2]]
    assert formats == ["@", "@", "#,##0", "#,##0", "#,##0", "0.00%", "0.00%", "#,##0.00"]


def test_a_sheet_says_how_the_result_came_about(written):
    rows = [(1, "a", "=x"), (1, "b", "=x"), (2, "a", None)]
    result = lines(rows, "basket item =shop", basket="basket", item="item", by="=shop").pairs(min_count=1, min_lift=0.5)
    book = written(result)
    facts = dict(book["About"].values)
    assert (facts["Rows read"], facts["Setting: min_lift"], facts["Segmented by"]) == ("3", "0.5", "=shop")
    assert facts["Rows dropped"].startswith("1 (")
    assert "1 means no link" in facts["lift"]
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


def test_text_stays_text(written, tmp_path):
    names = [*hostile.NAMES, "two\r\nlines\x01", " padded ", "http://example.com"]
    pairs = hostile.shop(names).pairs(min_count=1)
    _, *rows = written(pairs).active
    assert {cell.data_type for row in rows for cell in row[:2]} == {"s"}
    assert [row[:2] for row in calamine_rows(tmp_path)[1:]] == [[row.left_label, row.right_label] for row in pairs]


@pytest.mark.parametrize(
    ("items", "cells"),
    [
        ([7, 10**15 + 1], (7, "1000000000000001")),
        ([date(2026, 1, 2), date(2026, 1, 3)], ("2026-01-02", "2026-01-03")),
        ([Decimal("1.10"), Decimal("2.50")], ("1.10", "2.50")),
        ([UUID(int=1), UUID(int=2)], (str(UUID(int=1)), str(UUID(int=2)))),
    ],
)
def test_identifiers_are_never_rounded(written, items, cells):
    _, row = written(fpcore.from_lists([items]).pairs(min_count=1)).active.values
    assert set(row[:2]) == set(cells)


def test_many_batches_keep_their_order_and_exact_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr("fpcore.files.output.workbook.BATCH_ROWS", 7)
    pairs = fpcore.from_lists([range(12), range(5), range(3)]).pairs(min_count=1)
    pairs.to_file(tmp_path / "r.xlsx")
    assert calamine_rows(tmp_path) == [pairs.columns, *map(list, pairs)]


def test_null_is_an_empty_cell(written):
    _, root, node = written(fpcore.from_lists([["a"]]).tree(min_count=1)).active.values
    assert (root[1], node[1]) == (None, "a")


def test_decimal_values_are_numbers(written):
    rows = [(1, "a", Decimal("1.25")), (1, "b", Decimal("2.50"))]
    baskets = lines(rows, "basket item revenue", basket="basket", item="item", value="revenue")
    *_, (*_, left, right) = written(baskets.pairs(min_count=1, measures=["left_value", "right_value"])).active.values
    assert {left, right} == {1.25, 2.5}


@pytest.mark.parametrize("title", ["=1+1 & <b>", "<r>Bundles</r>", "007"])
def test_a_title_is_text_above_the_headings(tmp_path, title):
    fpcore.from_lists([["a", "b"]]).pairs(min_count=1).to_file(tmp_path / "r.xlsx", title=title)
    book = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert (book.active["A1"].value, book.active["A1"].data_type, book.properties.title) == (title, "s", title)
    assert (book.active["A2"].value, book.active.auto_filter.ref) == ("left_item", "A2:H3")


def test_a_title_does_not_pass_for_a_row(tmp_path):
    baskets, path = fpcore.from_lists([["a", "b"]]), tmp_path / "r.xlsx"
    for min_count in (2, 2, 1):
        baskets.pairs(min_count=min_count).to_file(path, title="Pairs")
    with pytest.raises(fpcore.TargetError, match="allow_empty"):
        baskets.pairs(min_count=2).to_file(path, title="Pairs")


@pytest.mark.parametrize("name, title", [("r.csv", "A"), ("r.parquet", "A"), ("r.xlsx", " "), ("r.html", 7)])
def test_a_title_that_cannot_be_shown_is_refused(tmp_path, name, title):
    with pytest.raises(fpcore.ArgumentError, match="title="):
        fpcore.from_lists([["a", "b"]]).pairs(min_count=1).to_file(tmp_path / name, title=title)
    assert not (tmp_path / name).exists()
