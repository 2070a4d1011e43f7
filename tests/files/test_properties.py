"""Random files: both ways of parsing text agree, and no layout or format ever gives other pairs."""

import csv
import io
import json
import random
import zipfile
from collections import Counter
from datetime import datetime, time
from itertools import combinations
from unittest import mock

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import python_calamine
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import fpcore
from fpcore.files import basket_lines
from fpcore.files.text import blocks, delimited
from fpcore.files.workbooks import plain_cells, sheets
from tests.support.choices import seeds
from tests.support.oracle import rows_of

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=len(seeds(200)))
pytestmark = pytest.mark.filterwarnings("ignore:.*letter case")

FIELDS = [
    "a",
    "b",
    "7",
    "é",
    "",
    " ",
    "\xa0",
    " a",
    "NULL",
    '"NULL"',
    '"a"',
    ' "b"',
    '"a"b',
    '""',
    '7"',
    "sku",
    "Order",
]
ODD_FIELDS = ['"', '"a\nb"', '"a,b"', '"a;""b"" c"', "\ufeff", "\t", "\x1c", "\u2028", "\\N", "\r", "\udcff"]
ODD_FIELDS += ['","', '""""', '" "', '"" ', " NULL", '"NULL" ', " [7]"]
LINE_ENDS = st.sampled_from(["\n"] * 6 + ["\r\n", "\r", "\n\n"])
FLAG = st.sampled_from(["0", "0", "1", "", "", " ", "no", "no", "n", "NULL", "00", "10", '"1"'])
FIELD = st.sampled_from(FIELDS * 4 + ODD_FIELDS)


def outcome(text, options):
    try:
        baskets = fpcore.read_file(io.BytesIO(text.encode(errors="surrogateescape")), **options)
    except fpcore.FPCoreError as refusal:
        return str(refusal)
    return baskets.summary(), rows_of(baskets.pairs(min_count=1))


def assert_both_ways_agree(text, block_bytes, **options):
    with mock.patch.object(blocks, "BLOCK_BYTES", block_bytes):
        in_blocks = outcome(text, options)
    with (
        mock.patch.object(delimited._BlockParser, "parse", return_value=None),
        mock.patch.object(delimited._FlagParser, "parse", return_value=None),
        mock.patch.object(basket_lines.BasketLines, "_parse_block", return_value=None),
    ):
        assert outcome(text, options) == in_blocks


@pytest.mark.parametrize(
    "roles",
    [
        {"basket": "order", "item": "sku"},
        {"basket": "order", "item": "sku", "by": "note", "fill_down": True},
        {"item": "sku", "item_sep": " "},
        {"item": ["sku", "note"]},
        {"layout": "attributes"},
    ],
    ids=["order lines", "fill_down", "item_sep", "item columns", "attributes"],
)
@settings(seeded, max_examples=len(seeds(100)))
@given(
    st.lists(st.tuples(st.lists(FIELD, min_size=3, max_size=3) | st.lists(FIELD, max_size=4), LINE_ENDS), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([8, 30, 1 << 20]),
)
@example([(["a", "a", " "], "\n")], ",", 8)
@example([(['","', "", '","'], "\n")], ",", 8)
@example([(["a", "a" * 200_000, "b"], "\n")], ",", 1 << 20)
def test_blocks_and_rows_read_a_table_alike(roles, rows, sep, block_bytes):
    text = "".join(sep.join(fields) + end for fields, end in [(["order", "note", "sku"], "\n"), *rows])
    assert_both_ways_agree(text, block_bytes, sep=sep, check_layout=False, **roles)


@seeded
@given(
    st.lists(st.tuples(st.lists(FIELD, max_size=4), LINE_ENDS), max_size=8),
    st.sampled_from(", \t^"),
    st.sampled_from([8, 30, 1 << 20]),
    st.fixed_dictionaries({"skip_rows": st.integers(0, 2), "skip_columns": st.integers(0, 1)}),
)
def test_blocks_and_rows_read_baskets_alike(rows, sep, block_bytes, skips):
    text = "".join(sep.join(fields) + end for fields, end in rows)
    assert_both_ways_agree(text, block_bytes, sep=sep, check_layout=False, **skips)


@seeded
@given(
    st.lists(st.tuples(st.lists(FLAG, min_size=5, max_size=5) | st.lists(FLAG, max_size=6), LINE_ENDS), max_size=6),
    st.sampled_from([8, 30, 1 << 20]),
)
def test_blocks_and_rows_read_flags_alike(rows, block_bytes):
    text = "".join(",".join(fields) + end for fields, end in [(["tea", "jam", "bun", "oat", "rye"], "\n"), *rows])
    assert_both_ways_agree(text, block_bytes, sep=",", layout="one_hot", check_layout=False)


FILES = 60
WORDS = ["0", "1", "2", "", " ", "yes", "no", "a", "b", "order", "sku", "NaN", "T1", "[1]", '"a,b"', "x=1", "#", "1.0"]
OPTIONS = {
    "layout": ["baskets", "one_hot", "attributes"],
    "basket": ["order", "1"],
    "item": ["sku", "2", ["a", "b"], ["1", "2"]],
    "by": ["a"],
    "item_sep": ["|"],
    "header": [False],
    "fill_down": [True],
    "skip_rows": [1],
    "skip_columns": [1, 3],
    "sep": [" "],
}


@pytest.mark.parametrize("seed", seeds(10))
def test_any_text_is_read_or_refused(seed):
    rng, kinds = random.Random(seed), Counter()
    for _ in range(FILES):
        words, widths = rng.sample(WORDS, rng.randint(2, 8)), rng.choice([[1], [2], [3], [5], [1, 2, 4]])
        rows = [rng.choices(words, k=rng.choice(widths)) for _ in range(rng.choice([0, 1, 2, 4, 12]))]
        header = rng.choice([[], [["order", "sku", "a", "b", "c"][: widths[-1]]]])
        options = {name: rng.choice(OPTIONS[name]) for name in rng.sample(list(OPTIONS), rng.choice([0, 0, 1, 2, 3]))}
        kinds[type(outcome("\n".join(map(",".join, header + rows)), options))] += 1
    assert kinds.keys() == {str, tuple}


def test_threads_keep_the_lines_in_order(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    monkeypatch.setattr("fpcore.runtime.parallel.usable_cpus", lambda: 3)
    text = "order,sku,note\n" + "".join(f'{n},tea,"one\ntwo"\n,jam,\n,bun,plain\n' for n in range(200))
    baskets = fpcore.read_file(io.StringIO(text), basket="order", item="sku", fill_down=True)
    assert [row.support_count for row in baskets.pairs(min_count=1)] == [200] * 3
    with pytest.raises(fpcore.InputError, match="Line 802 "):
        fpcore.read_file(io.StringIO(text + "1,2,3,4\n" * 100), basket="order", item="sku", fill_down=True)


PLAIN_CELLS = ["tea", " jam ", "a&b <c> 'd' \"e\" &lt;", "é", "007", "NULL", "", None, 7, -3, 0, 10**14, 2.5, -0.1]
OTHER_CELLS = ["_x0041_", "a\rb", "a\x01b", "=A1", 1e-5, 10**17, True, datetime(1900, 1, 2), time(3, 4), "(rich)"]


@pytest.mark.parametrize("seed", seeds(40))
def test_the_quick_way_reads_a_sheet_as_the_library_does(seed):
    """With `constant_memory`, each cell holds its own text."""
    rng = random.Random(seed)
    with xlsxwriter.Workbook(
        buffer := io.BytesIO(), {"default_date_format": "yyyy-mm-dd", "constant_memory": seed % 4 > 1}
    ) as book:
        sheet, top, left = book.add_worksheet(), rng.randrange(3), rng.choice([0, 1, 26])
        styles = [None, None, book.add_format({"num_format": '#,##0 "days";[Red]-0'}), book.add_format({"bold": True})]
        sheet.write_row(top, left, ["order", "note", "sku"])
        for row in range(top + 1, top + 12):
            sheet.write(row, left, rng.choice([1, 2, "x"]))
            for column, may_be_other in [(left + 1, True), (left + 2, seed % 2 and row == top + 5)]:
                cell = rng.choice(OTHER_CELLS if may_be_other else PLAIN_CELLS)
                if cell == "(rich)":
                    sheet.write_rich_string(row, column, "green ", styles[-1], "tea")
                else:
                    sheet.write(row, column, cell, None if may_be_other else rng.choice(styles))

    def read():
        baskets = fpcore.read_file(io.BytesIO(buffer.getvalue()), basket="order", item="sku", check_layout=False)
        return baskets.summary(), rows_of(baskets.pairs(min_count=1))

    with mock.patch.object(sheets, "_cells", wraps=sheets._cells) as library:
        quickly = read()
    assert library.called == bool(seed % 2)
    with mock.patch.object(sheets, "_plain_sheets", return_value={}):
        assert read() == quickly


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize(
    ("number_format", "is_plain"),
    [
        *((each, True) for each in [0, 4, 14, 15, 20, 22, "0.00%", "yyyy-mm-dd;@", "[$-409]m/d/yy\\ h:mm\\ AM/PM;@"]),
        *((each, False) for each in [46, "[h]:mm", 'd "days"']),
    ],
)
def test_the_quick_way_shows_numbers_and_dates_as_the_library_does(number_format, is_plain, date_1904):
    rng = random.Random(0)
    usual = [61, 2_958_465, *(rng.randrange(61, 60_000) + rng.randrange(86_400) / 86_400 for _ in range(200))]
    edges = [0, 0.5, 1e-4, 9e-5, -3.5, 59, 60, 60.5, 46e3 + 1e-9, 46e3 - 1e-9, 46e3 + 1e-8, 2_958_466, 1e8 + 0.5]
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"date_1904": date_1904}) as book:
        book.add_worksheet("s").write_column(0, 0, usual + edges, book.add_format({"num_format": number_format}))

    with zipfile.ZipFile(buffer) as archive:
        plain = plain_cells.read_plain_cells(archive, "s", plain_cells.read_shared_parts(archive))
    shown = [text for (text,) in plain.first_rows(0, plain.n_rows)]
    buffer.seek(0)
    cells = sheets._cells(python_calamine.CalamineWorkbook.from_filelike(buffer), "s", with_merges=False)
    assert all(text in (None, sheets._text(cell)) for text, (cell,) in zip(shown, cells, strict=True))
    assert date_1904 or (None not in shown[: len(usual)]) == is_plain


SEEDS = seeds(25)
VOCABULARIES = [
    ["tea", "jam", "bun", "oat", "green tea", "crème", "milk", "rye"],
    [str(number) for number in range(1, 12)],
    ["A1", "B2", "C3", "85123A", "007", "x-1"],
    ["nuts, salted", '7" single', "a;b", "it's", "tea", "jam"],
]


def order_lines(baskets, rng):
    rows = [[f"{100 + n}", item] for n, basket in enumerate(baskets) for item in basket]
    return [["order", "sku"], *rng.sample(rows, len(rows))], {"basket": "order", "item": "sku"}


def first_lines_only(baskets, _):
    rows = [[None if at else f"{100 + n}", item] for n, basket in enumerate(baskets) for at, item in enumerate(basket)]
    return [["order", "sku"], *rows], {"basket": "order", "item": "sku", "fill_down": True}


def one_hot(baskets, rng):
    items = sorted({item for basket in baskets for item in basket} | {"unsold", "unseen"})
    no, yes = rng.choice([("0", "1"), ("False", "True"), ("no", "yes"), ("?", "t"), (None, "x")])
    return [items, *([yes if item in basket else no for item in items] for basket in baskets)], {"layout": "one_hot"}


def item_columns(baskets, _):
    names = [f"item{n + 1}" for n in range(max(2, *map(len, baskets)))]
    rows = [[f"{100 + n}", *basket, *[None] * (len(names) - len(basket))] for n, basket in enumerate(baskets)]
    return [["order", *names], *rows], {"item": names}


def lists_in_cells(baskets, rng):
    write = rng.choice([json.dumps, repr])
    return [["order", "sku"], *([f"{100 + n}", write(basket)] for n, basket in enumerate(baskets))], {"item": "sku"}


def joined_cells(baskets, _):
    rows = [[f"{100 + n}", "|".join(basket)] for n, basket in enumerate(baskets)]
    return [["order", "sku"], *rows], {"basket": "order", "item": "sku", "item_sep": "|"}


def basket_rows(baskets, _):
    return baskets, {"layout": "baskets", "check_layout": False}


def as_text(sep):
    def read(rows, options):
        csv.writer(text := io.StringIO(), delimiter=sep).writerows(rows)
        return fpcore.read_file(io.StringIO(text.getvalue()), **options, **({"sep": sep} if options else {}))

    return read


def as_workbook(rows, options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return fpcore.read_file(io.BytesIO(buffer.getvalue()), **options)


def as_table(rows):
    return pa.table([pa.array(column, pa.string()) for column in zip(*rows[1:], strict=True)], rows[0])


def as_parquet(rows, options):
    parquet.write_table(as_table(rows), buffer := io.BytesIO(), row_group_size=7)
    return fpcore.read_file(io.BytesIO(buffer.getvalue()), **options)


def as_json_lines(rows, options):
    return fpcore.read_file(io.StringIO("\n".join(map(json.dumps, as_table(rows).to_pylist()))), **options)


ROW_FORMATS = {"csv": as_text(","), "semicolons": as_text(";"), "tabs": as_text("\t"), "xlsx": as_workbook}
TABLE_FORMATS = {
    "parquet": as_parquet,
    "jsonl": as_json_lines,
    "arrow": lambda rows, options: fpcore.from_frame(as_table(rows).to_reader(5), **options),
    "pandas": lambda rows, options: fpcore.from_frame(pd.DataFrame(rows[1:], columns=rows[0]), **options),
    "polars": lambda rows, options: fpcore.from_frame(pl.from_arrow(as_table(rows)).lazy(), **options),
}


def pair_counts(baskets):
    pairs = baskets.pairs(min_count=1)
    return Counter({frozenset([str(row.left_item), str(row.right_item)]): row.support_count for row in pairs})


@pytest.mark.parametrize(
    ("layout", "least_share_read"),
    [
        (one_hot, 1),
        (basket_rows, 0.75),
        *((layout, 0) for layout in (order_lines, first_lines_only, item_columns, lists_in_cells, joined_cells)),
    ],
)
def test_every_layout_and_format_gives_the_same_pairs_or_a_refusal(layout, least_share_read):
    """With its options, each file is read. With none, at least `least_share_read` of each format's files are."""
    n_read = Counter()
    formats = ROW_FORMATS if layout is basket_rows else ROW_FORMATS | TABLE_FORMATS
    for seed in SEEDS:
        rng = random.Random(seed)
        items = rng.choice(VOCABULARIES)
        baskets = [rng.sample(items, rng.randint(1, 5)) for _ in range(rng.choice([4, 9, 40]))]
        expected = len(baskets), Counter(frozenset(pair) for basket in baskets for pair in combinations(basket, 2))
        rows, options = layout(baskets, rng)
        for name, read in formats.items():
            told = read(rows, options)
            assert (len(told), pair_counts(told)) == expected, (seed, name)
            try:
                untold = read(rows, {})
            except fpcore.FPCoreError:
                continue
            assert (len(untold), pair_counts(untold)) == expected, (seed, name)
            n_read[name] += 1
    assert min(n_read[name] for name in formats) >= least_share_read * len(SEEDS)
