"""Files as people save them."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date, time

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import fpcore
from tests.support import oracle
from tests.support.oracle import rows_of

LISTS = [["007", "NA", "crème"], ["007", "NA"], ["7", "NA", "crème"], ["007"]]
EXPECTED = oracle.pairs(LISTS, 1)
TABLE = [["order", "sku", "note"], *([str(n), item, "x"] for n, items in enumerate(LISTS) for item in items)]
ROLES = {"basket": "order", "item": "sku"}


def text(rows, sep=",", end="\n", field="{}"):
    return "".join(sep.join(map(field.format, row)) + end for row in rows)


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("inside.csv", data)
    return buffer.getvalue()


def workbook(*sheets, merge=None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([int(cell) if cell.isdigit() and cell != "007" else cell for cell in row])
    if merge:
        sheet.merge_cells(merge)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


FORMS = {
    "clean": text,
    "bom": lambda rows: "\ufeff" + text(rows),
    "crlf": lambda rows: text(rows, end="\r\n"),
    "cr": lambda rows: text(rows, end="\r"),
    "no last line end": lambda rows: text(rows)[:-1],
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "excel's hint": lambda rows: "sep=;\n" + text(rows, ";"),
    "quotes": lambda rows: text(rows, field='"{}"'),
    "spaces": lambda rows: text(rows, field=" {}\xa0"),
    "spaces and quotes": lambda rows: text(rows, ", ", field='"{}"'),
    "padded": lambda rows: text(rows, end=",,\n"),
    "some padded": lambda rows: text(rows[:2]) + text(rows[2:], end=",,\n"),
    "empty rows": lambda rows: "\n" + text(rows, end="\n\n,,\n  \n"),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "bzip2": lambda rows: bz2.compress(text(rows).encode(), 1),
    "xz": lambda rows: lzma.compress(text(rows).encode()),
    "zstd": lambda rows: pa.compress(text(rows).encode(), "zstd", asbytes=True),
    "zip": lambda rows: zipped(text(rows)),
    "xlsx": workbook,
}
TABLE_FORMS = {
    "title": lambda rows: "Sales, by order\n\n" + text(rows),
    "title in a sheet": lambda rows: workbook([["Sales"], [], *rows], [["Notes"]]),
    "merged cells": lambda rows: workbook(rows, merge="A2:A4"),
    "letter case": lambda rows: text([[" ORDER", "Sku", "note"], *rows[1:]]),
    "bars": lambda rows: text(rows, "|"),
    "short rows": lambda rows: text(rows[:3]) + text(row[:2] for row in rows[3:]),
    "two exports joined": lambda rows: text(rows[:4] + rows[:1] + rows[4:]),
    "two sheets joined": lambda rows: workbook(rows[:4] + rows[:1] + rows[4:]),
    "line breaks in a note": lambda rows: text(rows).replace("x\n", '"one\n9,two,""3"""\n'),
    "inch marks": lambda rows: text(rows).replace("x\n", '12" record\n'),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="input", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_of(fpcore.read_file(tmp_path / name, **options).pairs(min_count=1))

    return read


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_one_basket_a_line(read, form, monkeypatch):
    for block_bytes in (1 << 20, 7, 16, 23):
        monkeypatch.setattr("fpcore.files.text.blocks.BLOCK_BYTES", block_bytes)
        assert read(form(LISTS)) == EXPECTED


def test_a_quote_far_down_a_basket_file(read):
    assert read("a,b\nb\n" * 3000 + '"c,d",a\n') == oracle.pairs([["a", "b"], ["b"]] * 3000 + [["c,d", "a"]], 1)


@pytest.mark.parametrize("form", (FORMS | TABLE_FORMS).values(), ids=FORMS | TABLE_FORMS)
def test_tables(read, form, monkeypatch):
    for block_bytes in (1 << 20, 7, 16, 23):
        monkeypatch.setattr("fpcore.files.text.blocks.BLOCK_BYTES", block_bytes)
        assert read(form(TABLE), **ROLES) == EXPECTED


def test_other_sources(read, tmp_path):
    assert read(text(LISTS, "  "), "input.dat") == read(text(LISTS, " "), sep=" ") == EXPECTED
    assert rows_of(fpcore.read_file(io.BytesIO(text(TABLE).encode()), **ROLES).pairs(min_count=1)) == EXPECTED
    parquet.write_table(
        pa.table(list(zip(*TABLE[1:], strict=True)), ["Order", "sku", "note"]), tmp_path / "p", row_group_size=2
    )
    assert read((tmp_path / "p").read_bytes(), **ROLES) == EXPECTED
    parquet.write_table(pa.table({"cart": LISTS}), tmp_path / "p")
    assert read((tmp_path / "p").read_bytes(), item="cart") == EXPECTED
    assert read(workbook(TABLE[:2], TABLE), sheet="Sheet2", **ROLES) == EXPECTED
    assert read("", "empty.txt") == read("order,sku\n", **ROLES) == []


def test_cells_of_any_type_are_text(read):
    book = openpyxl.Workbook()
    for item in ["sku", "tea", 7, 2.5, True, date(2024, 1, 2), time(3, 4), None]:
        book.active.append(["order" if item == "sku" else 1, item])
    book.save(buffer := io.BytesIO())
    assert read(buffer.getvalue(), **ROLES) == oracle.pairs([["tea", "7", "2.5", "True", "2024-01-02", "03:04:00"]], 1)


def test_both_spellings_of_an_accent_are_one_item(read):
    assert [row[2] for row in read("caf\xe9,tea\ncafe\u0301,tea\n")] == [2]


def test_separators_inside_quotes(read):
    assert read('"a,b";c\nc;"d;e"\n') == oracle.pairs([["a,b", "c"], ["c", "d;e"]], 1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(("rows", "roles"), [(LISTS, {}), (TABLE, ROLES)])
def test_encodings_are_never_guessed(read, encoding, rows, roles):
    with pytest.raises(fpcore.InputError, match="encoding="):
        read(text(rows).encode(encoding), **roles)
    assert read(text(rows).encode(encoding), encoding=encoding, **roles) == EXPECTED


@pytest.mark.parametrize("field", ["{}", '"{}"'])
@pytest.mark.parametrize(("rows", "roles"), [(LISTS, {}), (TABLE, ROLES)])
def test_a_byte_order_mark_is_no_part_of_an_item(read, field, rows, roles):
    for encoding in ("utf-16-le", "utf-16-be", "utf-32-le"):
        assert read(("\ufeff" + text(rows, field=field)).encode(encoding), encoding=encoding, **roles) == EXPECTED


@pytest.mark.parametrize(("rows", "roles"), [(LISTS, {}), (TABLE, ROLES)])
def test_a_stretch_of_zeros_far_down(read, rows, roles):
    with pytest.raises(fpcore.InputError, match="NUL characters"):
        read(text(rows) + text(rows[1:]) * 20_000 + "9,a" + "\0" * 4096 + ",x\n", **roles)


def test_bad_bytes_far_down(read):
    with pytest.raises(fpcore.InputError, match="encoding="):
        read((text(TABLE) + "1,a,x\n" * 50_000 + "2,é,x\n").encode("cp1252"), **ROLES)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (text(TABLE), {}, "basket= and item="),
        (text(row[:2] for row in TABLE[1:]).replace("7", "x"), {}, "pass header=False too"),
        (text([["Item 1", "Item 2", "Item 3"], *LISTS]), {}, "skip_rows=1"),
        ("My baskets\n\n" + text(LISTS), {}, "skip_rows=1"),
        (text([f"T{n}", *items] for n, items in enumerate(LISTS)), {}, "skip_columns=1"),
        ("# Exported today\n" + text(LISTS), {}, "skip_rows=1"),
        ("Values\n" + text(LISTS) * 30 + "rare\n", {}, "skip_rows=1"),
        (text([TABLE[0], ["-", "", "$"], *TABLE[1:]]), ROLES, "units or totals"),
        (text([*TABLE, ["Grand total", "", "9"]]), ROLES, "units or totals"),
        ("2,a,b\n1,a\n3,a,b,c\n", {}, "item count.*skip_columns=1"),
        ("a,b;c\na;b,c\n", {}, "sep="),
        ("1 2 3\n2 3\n", {}, "sep=' '"),
        ('a,b\nb,"c\na,c\n', {}, "Line 2 .* never closed"),
        (text(TABLE) + '9,a,"open\n9,b,x\n', ROLES, "Line 11 .* never closed"),
        (text(TABLE) + "9,nuts, salted,x\n", ROLES, "Line 11 .* 4 fields"),
        (text(TABLE), {"basket": "order", "item": "skus"}, "no column 'skus'.*Did you mean 'sku'"),
        ("order,sku,sku\n1,a,b\n", ROLES, "More than one column"),
        ("", ROLES, "empty"),
        (workbook(TABLE, TABLE), ROLES, "sheet="),
        (gzip.compress(text(TABLE).encode())[:-12], ROLES, "Could not read"),
        (text(TABLE), {"item": "sku"}, "basket= is needed"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(read, content, options, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        read(content, **options)


def test_a_layout_can_be_settled(read):
    numbered = text([["id", "items"], *([str(n), *items] for n, items in enumerate(LISTS))])
    assert read(numbered, skip_rows=1, skip_columns=1) == EXPECTED
    assert len(read("id,sku\na,b\n", check_layout=False)) == 2


def test_a_missing_file(read, tmp_path):
    read("", "orders.csv")
    with pytest.raises(fpcore.InputError, match=r"Did you mean 'orders\.csv'"):
        fpcore.read_file(tmp_path / "order.csv")


def test_letter_case_gets_one_warning(read):
    with pytest.warns(UserWarning, match="'Tea' and 'tea'") as caught:
        assert len(read("Tea,tea,Jam,jam\n")) == 6
    assert len(caught) == 1
