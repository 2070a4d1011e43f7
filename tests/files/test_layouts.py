"""Each shape of file gives the right baskets, or a refusal whose advice does."""

import ast
import io
import re
from collections import Counter
from itertools import combinations
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import fpcore

INPUTS = Path(__file__).parent / "inputs"
ROLES = {"basket": "order", "item": "sku"}


def pair_counts(baskets):
    return Counter(
        {frozenset([row.left_item, row.right_item]): row.support_count for row in baskets.pairs(min_count=1)}
    )


def counts_in(text):
    """Count the pairs of baskets that are written as in `tea,jam / tea,bun`."""
    return Counter(frozenset(pair) for basket in text.split(" / ") for pair in combinations(basket.split(","), 2))


STANDARD = "tea,jam,bun / tea,jam / tea,bun / jam,oat"
NUMBERED = "1,2,3 / 1,2 / 1,3 / 2,4"


def source(given):
    return io.StringIO(given) if "\n" in given else INPUTS / given


def advice_in(refusal):
    """Return the options that a refusal advises first."""
    value = r"""\w+=(?:\[.*?\]|'(?:\\.|[^'\\])*'|"[^"]*"|\w+)"""
    advised = re.search(rf"[Pp]ass ({value}(?:(?:, | and ){value})*)", str(refusal))[1]
    return {name: ast.literal_eval(text) for name, text in (each.split("=", 1) for each in re.findall(value, advised))}


def guided(given, **options):
    """Follow the advice of each refusal. Return the baskets, and the options that were advised."""
    advised = {}
    for _ in range(4):
        try:
            return fpcore.read_file(source(given), **options | advised), advised
        except fpcore.InputError as refusal:
            advised |= advice_in(refusal)
    raise AssertionError(f"The advice leads nowhere: {advised}")


@pytest.mark.parametrize(
    ("given", "options"),
    [
        *((name, {}) for name in ("onehot01.csv", "onehot_tf.csv", "onehot_yn.csv", "onehot_tq.csv", "onehot.parquet")),
        (",tea,jam,bun,oat\n0,1,1,1,0\n1,1,1,0,0\n2,1,0,1,0\n3,0,1,0,1\n", {}),
        ("TID;tea;jam;bun;oat\n17;1.0;1.0;1.0;\n4;1.0;1.0;;\n9;1.0;;1.0;\n1;;1.0;;1.0\n", {}),
        ("Who bought what\n\nwho,tea,jam,bun,oat\nann,x,x,x,\nbo,x,x,,\ncy,x,,x,\ndi,,x,,x\n", {}),
        ("who,tea,jam,bun,oat\nann,1,1,0,0\nann,0,0,1,0\nbo,1,1,0,0\ncy,1,0,1,0\ndi,0,1,0,1\n", {"basket": "who"}),
        ("order,tea,jam,bun,oat\n7,3,1,1,0\n9,1,2,0,0\n12,1,0,0.5,0\n20,0,1,0,1\n", {"layout": "one_hot"}),
        ("wide.csv", {"item": ["item1", "item2", "item3"]}),
        ("wide.csv", {"basket": "order", "item": ["item1", "item2", "item3"]}),
        ("n,a,b,c\n1,tea,jam,bun\n2,tea,jam\n3,tea,,bun\n4,jam,oat\n", {"item": ["a", "b", "c"]}),
        *(
            (name, options)
            for name in ("jsoncol.csv", "repr.csv", "orders.jsonl")
            for options in (ROLES, {"item": "sku"})
        ),
        ('order,sku\n1,"{tea,jam,bun}"\n2,"{tea,jam}"\n3,"{tea,bun}"\n4,"{jam,oat}"\n', ROLES),
        ("arrays.jsonl", {}),
        ((INPUTS / "orders.jsonl").read_text().replace("\n", "\r") + "\n\r", {"item": "sku"}),
        ("pylists.txt", {}),
        ("parts", ROLES),
        ("parts/*.parquet", ROLES),
        ("two.xlsx", {**ROLES, "sheet": ["2030", "2031"]}),
        ("reordered.csv", ROLES),
        ("header_case.csv", ROLES),
        ("order,sku\n1,tea\n1,jam\n1,bun\n2,tea\n2,jam\nsku,shop,order\ntea,a,3\nbun,a,3\njam,a,4\noat,a,4\n", ROLES),
        ("shopify.csv", {"basket": "Name", "item": "sku"}),
    ],
)
def test_what_needs_no_advice(given, options):
    baskets = fpcore.read_file(source(given), **options)
    assert (len(baskets), pair_counts(baskets)) == (4, counts_in(STANDARD))


@pytest.mark.parametrize(
    ("given", "options", "advised", "expected"),
    [
        ("nohead.csv", {"basket": "1", "item": "2"}, "header", STANDARD),
        ("joined.csv", ROLES, "item_sep", STANDARD),
        ("joined_bar.csv", ROLES, "item_sep", STANDARD),
        ("order,sku\n1,1 2 3\n2,1 2\n3,1 3\n4,2 4\n", ROLES, "item_sep", NUMBERED),
        ("T1: tea, jam, bun\nT2: tea, jam\nT3: tea, bun\nT4: jam, oat\n", {}, "sep item_sep", STANDARD),
        (
            "0,1,2,3\ntea,jam,bun,NaN\ntea,jam,NaN,NaN\ntea,bun,NaN,NaN\njam,oat,NaN,NaN\n",
            {"layout": "baskets"},
            "null_values",
            STANDARD,
        ),
        ("tea^jam^bun\ntea^jam\ntea^bun\njam^oat\n", {}, "sep", STANDARD),
        ("orders.jsonl", {}, "item", STANDARD),
        ("Exported,today\nBy,ann\n\ntea,jam,bun\ntea,jam\ntea,bun\njam,oat\n", {}, "skip_rows", STANDARD),
        ("shopify.csv", {"basket": "Id", "item": "sku"}, "fill_down", STANDARD),
        ("shopify.csv", {"basket": "Name", "item": "sku", "by": "Source"}, "fill_down", STANDARD),
        (
            "shopify.csv",
            {"basket": "Name", "item": "sku", "where": "Status = 'paid'"},
            "basket fill_down",
            STANDARD[:-10],
        ),
        ("two.xlsx", ROLES, "sheet", STANDARD),
        ("totals.csv", ROLES, "where", STANDARD),
        ("floatids.csv", ROLES, "float_ids", "11,12 / 11,12 / "),
    ],
    ids=lambda value: str(value)[:40],
)
def test_advice_leads_to_the_right_baskets(given, options, advised, expected):
    baskets, followed = guided(given, **options)
    assert set(followed) >= set(advised.split())
    assert (len(baskets), pair_counts(baskets)) == (expected.count("/") + 1, counts_in(expected))


NO_HEADER = {"header": False, "basket": "1", "item": "2"}


@pytest.mark.parametrize(
    ("given", "chosen", "expected"),
    [
        *((name, NO_HEADER, STANDARD) for name in ("nohead.csv", "nohead_hex.csv")),
        ("nohead_numeric.csv", NO_HEADER, "11,12,13 / 11,12 / 11,13 / 12,14"),
        *(
            (name, ROLES, STANDARD)
            for name in ("joined.csv", "joined_bar.csv", "jsoncol.csv", "reordered.csv", "header_case.csv")
        ),
        ("attrs.csv", {"layout": "attributes"}, "smoker=yes,sporty=no / smoker=no,sporty=yes / smoker=yes,sporty=no"),
        (
            "attrs2.data",
            {"layout": "attributes"},
            "1=e,2=x,3=s,4=n / 1=p,2=x,3=n,4=s / 1=e,2=b,3=s,4=s / 1=p,2=b,3=n,4=n",
        ),
        ("tea,jam,bun,oat\n3,1,1,0\n1,2,0,0\n1,0,1,0\n0,1,0,1\n", {"layout": "one_hot"}, STANDARD),
        ("1,1,1,0\n1,1,0,0\n1,0,1,0\n0,1,0,1\n", {"header": False, "layout": "one_hot"}, NUMBERED),
        ("wide.csv", {"item": ["item1", "item2", "item3"]}, STANDARD),
        ("pandas_header.csv", {"layout": "baskets"}, STANDARD),
        ("0,1,2\n1,2,3\n1,2,\n1,3,\n2,4,\n", {"item": ["0", "1", "2"]}, NUMBERED),
        (",0,1,2\n0,tea,jam,bun\n1,tea,jam,\n2,tea,bun,\n3,jam,oat,\n", {"item": ["0", "1", "2"]}, STANDARD),
        (
            "0,1,2\n" + "tea,jam,bun\ntea,jam,\n" * 3000,
            {"layout": "baskets"},
            " / ".join(["tea,jam,bun / tea,jam"] * 3000),
        ),
        (
            "tea,jam,bun,oat\n" + "tea,jam,bun,\ntea,jam,,\ntea,,bun,\n,jam,,oat\n" * 3,
            {"layout": "baskets"},
            " / ".join([STANDARD] * 3),
        ),
        ('"tea,jam,bun"\n"tea,jam"\n"tea,bun"\n"jam,oat"\n', {"header": False, "item": "1", "item_sep": ","}, STANDARD),
        ('Products\n"tea,jam,bun"\n"tea,jam"\n"tea,bun"\n"jam,oat"\n', {"item": "Products", "item_sep": ","}, STANDARD),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_table_is_refused_until_its_layout_is_given(given, chosen, expected):
    with pytest.raises(fpcore.InputError, match="is a table"):
        fpcore.read_file(source(given))
    baskets, _ = guided(given, **chosen)
    assert (len(baskets), pair_counts(baskets)) == (expected.count("/") + 1, counts_in(expected))


def test_a_refusal_shows_each_column_with_a_value():
    with pytest.raises(fpcore.InputError, match="'1': '1'\n  '2': 'tea'\n- For order lines"):
        fpcore.read_file(INPUTS / "nohead.csv", header=False)
    with pytest.raises(fpcore.InputError, match=r"(?s)'Item Name': 'fox pin, enamel, gift'.*'Order ID': '501'"):
        fpcore.read_file(INPUTS / "titles_with_commas.csv")


@pytest.mark.parametrize("options", [{}, {"basket": "Transaction ID", "item": "Item Name"}], ids=str)
def test_no_advice_splits_a_title_into_its_words(options):
    with pytest.raises(fpcore.InputError, match="basket=") as refusal:
        fpcore.read_file(INPUTS / "titles_with_commas.csv", **options)
    assert "item_sep=','" not in str(refusal.value)


def test_titles_with_commas_are_items():
    baskets = fpcore.read_file(INPUTS / "titles_with_commas.csv", basket="Order ID", item="Item Name")
    assert (len(baskets), max(pair_counts(baskets).values())) == (4, 2)


def test_rows_of_equal_length_can_be_baskets():
    assert pair_counts(fpcore.read_file(source("a,b\nc,d\n" * 10), layout="baskets")) == counts_in(
        " / ".join(["a,b / c,d"] * 10)
    )
    assert len(fpcore.read_file(source("tea,jam\njam,bun\ntea,bun\nbun,oat\n"))) == 4


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ("utility.txt", {}, "SPMF's format for utilities"),
        ("1 -1 2 3 -1 -2\n2 -1 -2\n", {"sep": " "}, "SPMF's format for sequences"),
        ("q.basket", {}, "Orange"),
        ('[\n  ["tea", "jam"],\n  ["tea"]\n]\n', {}, "one JSON document"),
        ('[{"order": 1, "sku": "tea"}]\n', ROLES, "one JSON document"),
        ("['tea', 'jam'],\n['tea'],\n", {}, "start like lists"),
        ("<!DOCTYPE html>\n<html>\n", {}, "HTML"),
        ("order,sku\n1,['tea' 'jam']\n2,['tea']\n", ROLES, "not every cell is a JSON array"),
        ("stray_quote.csv", ROLES, "Line 2 .* line 8"),
        ('order,sku,name\n1,tea,"Mug\n1,jam,plain\n2,bun,Frame 7"\n', ROLES, "Line 2 .* line 4"),
        ('order,sku\n1,"[1, 2]"\n2,tea\n3,[3]\n', ROLES, "'tea' is not a list"),
        ("tea,jam,bun\n1,1,0\n0,oops,1\n1,0,1\n", {}, "For a column for each item, pass layout='one_hot'"),
        ("1,['tea', 'jam']\n2,['tea', 'bun']\n", {"skip_columns": 1}, "cut at their commas"),
        ("sci.csv", ROLES, r"5\.31E\+12.*rounded"),
        ("order,sku\n1,tea\nid,product,sku\n2,x,tea\norder,item,qty\n", ROLES, "Line 3"),
        ("tea,jam,bun\n" + "1,1,0\n" * 3000 + "1,2,0\n", {}, "'2' in line 3002 .*layout='one_hot'"),
        ("tea,jam\n1,-1\n", {"layout": "one_hot"}, "'-1' in line 2"),
        ('{"sku": ["tea"]}\n{"sku": ["jam"\n', {"item": "sku"}, "Line 2 .* not JSON"),
        ('{"sku": [1]}\n' * 3000 + '{"sku": ["a"]}\n', {"item": "sku"}, "one type for each key"),
        ('{"order": 1, "sku": 1.5}\n{"order": 1.5, "sku": 1e16, "a": NaN}\n', ROLES, "Line 2 .* NaN. Write null"),
        ("onehot01.csv", {"label": "tea"}, "needs one item a row"),
        ("onehot.parquet", {"sep": ";"}, "sep= is for text files"),
        ("pylists.txt", {"layout": "one-hot"}, "layout= must be"),
        ("nbsp.txt", {"where": "1 = 1"}, "where= needs named columns"),
        ("pylists.txt", {"where": "1 = 1"}, "where= needs named columns"),
        ("nothing*.csv", {}, "none matches"),
        ("orders.json*", {}, "not one-hot"),
        ("onehot*", {}, "one format"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals(given, options, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        fpcore.read_file(source(given), **options)


def test_spmf_comments_are_no_baskets():
    baskets = fpcore.read_file(INPUTS / "spmf.dat")
    assert (len(baskets), pair_counts(baskets)) == (4, counts_in(NUMBERED))
    assert pair_counts(fpcore.read_file(source("#tea @ann\n#tea\n"), sep=" ")) == counts_in("#tea,@ann")


def test_returns_are_filtered_out():
    baskets = fpcore.read_file(INPUTS / "returns.csv", **ROLES, where="qty > 0")
    assert (len(baskets), pair_counts(baskets)) == (2, counts_in("tea,jam"))


def test_rows_with_no_segment_are_reported():
    summary = fpcore.read_file(INPUTS / "nullseg.csv", **ROLES, by="region").summary()
    assert (summary.rows_read, sum(summary.rows_dropped.values())) == (6, 2)


@pytest.mark.parametrize("cell", ['"N/A"', '" N/A "', ' "N/A"', "N/A", '"NULL"'])
def test_a_named_null_is_missing_with_quotes_too(cell):
    text = f'"order","sku"\n"1","tea"\n"1","jam"\n"1",{cell}\n{cell},"bun"\n{cell},"egg"\n'
    assert pair_counts(fpcore.read_file(source(text), **ROLES, null_values=["N/A", "NULL"])) == counts_in("tea,jam")
    lines = f'"tea",{cell},"jam"\n'
    assert pair_counts(fpcore.read_file(source(lines), null_values=["N/A", "NULL"])) == counts_in("tea,jam")


def test_null_is_missing_unless_it_is_quoted():
    baskets = fpcore.read_file(INPUTS / "nulltext.csv", **ROLES)
    assert (len(baskets), pair_counts(baskets)) == (2, counts_in("tea,jam / tea,jam"))
    text = 'order,sku\n1,"NULL"\n1, NULL\n1,NA\n1,tea\n'
    assert pair_counts(fpcore.read_file(source(text), **ROLES)) == counts_in("NULL,NA,tea")
    assert pair_counts(fpcore.read_file(source(text), **ROLES, null_values=["NA"])) == counts_in("NULL,tea")


def test_text_is_never_merged_as_numbers():
    assert pair_counts(fpcore.read_file(source("order,sku\n1,1.1\n1,1.10\n"), **ROLES)) == counts_in("1.1,1.10")


def test_a_no_break_space_is_a_space():
    top = fpcore.read_file(INPUTS / "nbsp.txt").itemsets(min_count=3)
    assert {tuple(row.items): row.support_count for row in top} == {("green tea",): 3, ("jam",): 3}


def test_names_with_commas_are_not_taken_for_several_items():
    text = 'order,sku\n1,"Shirt, red"\n1,"Cap, red"\n2,"Shirt, blue"\n'
    assert len(pair_counts(fpcore.read_file(source(text), **ROLES))) == 1


def test_parquet_files_joined_end_to_end():
    joined = b"".join(path.read_bytes() for path in sorted((INPUTS / "parts").iterdir()))
    with pytest.raises(fpcore.InputError, match="joined end to end"):
        fpcore.read_file(io.BytesIO(joined), **ROLES)


def test_columns_of_several_files_are_matched_by_name(tmp_path):
    (tmp_path / "a[1].csv").write_text("order,sku\n1,tea\n1,jam\n1,bun\n2,tea\n")
    (tmp_path / "b.csv").write_text("SKU;note;Order\njam;;2\ntea;;3\nbun;;3\njam;;4\noat;;4\n")
    (tmp_path / "_SUCCESS").write_text("")
    (tmp_path / "Desktop.ini").write_text("[ViewState]\n")
    for path in (tmp_path, tmp_path / "*.csv", [tmp_path / "a[1].csv", tmp_path / "b.csv"]):
        assert pair_counts(fpcore.read_file(path, **ROLES)) == counts_in(STANDARD)
    with pytest.raises(fpcore.InputError, match=r"no column 'note' in .*a\[1\]"):
        fpcore.read_file(tmp_path, **ROLES, where="note IS NULL")
    with pytest.raises(fpcore.ArgumentError, match="twice"):
        fpcore.read_file([tmp_path, tmp_path / "b.csv"], **ROLES)


def test_the_lines_of_several_files_are_different_baskets():
    for name in ("nbsp.txt", "onehot01.csv", "arrays.jsonl"):
        assert len(fpcore.read_file([io.BytesIO((INPUTS / name).read_bytes()) for _ in range(3)])) == 12


def test_parquet_files_whose_types_differ(tmp_path):
    for name, order_type, sku_type in [("a", pa.int16(), pa.string()), ("b", pa.int64(), pa.large_string())]:
        parquet.write_table(
            pa.table({"order": pa.array([1], order_type), "sku": pa.array([name], sku_type)}), tmp_path / name
        )
    assert pair_counts(fpcore.read_file(tmp_path, **ROLES)) == counts_in("a,b")


def test_json_keeps_text_that_looks_like_a_date_and_prices_that_start_whole():
    lines = '{"order": 1, "sku": "2026-01-02", "price": 1}\n' * 3000 + '\n{"order": 1, "sku": "tea", "price": 0.5}\n'
    assert pair_counts(fpcore.read_file(source(lines), **ROLES, where="price > 0")) == counts_in("2026-01-02,tea")


@pytest.mark.parametrize("in_two_files", [False, True])
@pytest.mark.parametrize(
    "prices, total",
    [
        ([', "price": 1'], 3002.5),
        ([', "price": null'], 2.5),
        ([""], 2.5),
        ([', "price": null', ', "price": 1'], 3002.5),
    ],
    ids=["whole", "null", "left out", "null and then whole"],
)
def test_json_takes_a_type_from_far_down(prices, total, in_two_files, monkeypatch):
    monkeypatch.setattr("fpcore.files.text.blocks.BLOCK_BYTES", 1 << 14)
    start = "".join(f'{{"order": 1, "sku": "tea"{price}}}\n' * 3000 for price in prices)
    end = '{"order": 1, "sku": "jam", "price": 2.5}\n'
    files = [source(start + end.replace("2.5", "0")), source(end)] if in_two_files else source(start + end)
    (pair,) = fpcore.read_file(files, **ROLES, value="price").pairs(min_count=1, measures=["left_value", "right_value"])
    assert pair.left_value + pair.right_value == total


@pytest.mark.parametrize("other", ["TEA", " tea ", "tea.", "\uff54\uff45\uff41"])
def test_items_that_look_alike_stay_apart_with_a_warning(other):
    with pytest.warns(UserWarning, match="1 groups.*counted apart"):
        baskets = fpcore.read_file(source(f'{{"sku": ["tea", "{other}"]}}\n'), item="sku")
    assert pair_counts(baskets) == {frozenset(["tea", other]): 1}


def test_empty_text_in_json_is_missing_as_in_csv():
    rows = [("1", "tea"), ("1", "jam"), ("1", ""), ("", "bun"), ("", "oat")]
    as_json = "".join(f'{{"order": "{order}", "sku": "{sku}"}}\n' for order, sku in rows)
    for text in (as_json, "order,sku\n" + "\n".join(map(",".join, rows))):
        baskets = fpcore.read_file(source(text), **ROLES)
        assert (pair_counts(baskets), sum(baskets.summary().rows_dropped.values())) == (counts_in("tea,jam"), 3)


def test_json_lists_that_start_empty_and_whole_numbers_with_a_point():
    lines = '{"sku": []}\n' * 3000 + '{"sku": [1, 2]}\n'
    assert pair_counts(fpcore.read_file(source(lines), item="sku")) == {frozenset([1, 2]): 1}
    (pair,) = fpcore.read_file(source('{"order": 1, "sku": 1}\n' * 3000 + '{"order": 1, "sku": 2.0}\n'), **ROLES).pairs(
        min_count=1
    )
    assert {repr(pair.left_item), repr(pair.right_item)} == {"1", "2"}


@pytest.mark.parametrize("n_lines", [1, 3000])
@pytest.mark.parametrize("other", ["2.5", "2.0", str(2**63)])
def test_json_never_rounds_a_key(other, n_lines):
    keys = [12345678901234567] * n_lines + [12345678901234568, other]
    with pytest.raises(fpcore.InputError, match="would be rounded"):
        fpcore.read_file(source("".join(f'{{"order": {key}, "sku": "tea"}}\n' for key in keys)), **ROLES)


@pytest.mark.parametrize("layout", ["one_hot", "attributes"])
@pytest.mark.parametrize(
    "text",
    [
        '{"tea": 1, "jam": 1}\n' * 3000 + '{"tea": 1, "Bun": 1}\n',
        "tea,jam\n" + "1,1\n" * 3000 + "tea,jam,Bun\n1,0,1\n",
    ],
    ids=["JSON Lines", "joined exports"],
)
def test_a_column_of_items_that_starts_far_down_is_not_lost(text, layout):
    with pytest.raises(fpcore.InputError, match="'Bun'"):
        fpcore.read_file(source(text), layout=layout)
    assert len(fpcore.read_file(source(text), layout=layout, item=["tea", "jam"])) == 3001


def test_lists_after_an_empty_file():
    baskets = fpcore.read_file([source("\n"), source("[1, 2]\n")])
    assert pair_counts(baskets) == {frozenset([1, 2]): 1}


def test_lists_have_no_columns_to_skip():
    with pytest.raises(fpcore.ArgumentError, match="skip_columns= needs columns"):
        fpcore.read_file(source("[1, 2, 3]\n"), skip_columns=1)


@pytest.mark.parametrize("block_bytes", [20, 1000])
@pytest.mark.parametrize("repeats_key", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"basket": ["Id", "code"], "where": "code = 'SALE'"},
        {"basket": ["code", "Id"], "where": "code = 'SALE'"},
        {"basket": "Id", "by": "code"},
    ],
    ids=str,
)
def test_cells_are_not_filled_from_the_order_before(options, repeats_key, block_bytes, monkeypatch):
    monkeypatch.setattr("fpcore.files.text.blocks.BLOCK_BYTES", block_bytes)
    orders = [(1, "SALE", "tea", "jam"), (2, "", "oat", "bun"), (3, "SALE", "tea", "jam"), (4, "", "oat", "bun")]
    lines = (f"{key},{code},{a}\n {key if repeats_key else ''},,{b}\n" for key, code, a, b in orders)
    baskets = fpcore.read_file(source("Id,code,sku\n" + "".join(lines)), item="sku", fill_down=True, **options)
    assert (len(baskets), pair_counts(baskets)) == (2, counts_in("tea,jam / tea,jam"))


def test_an_order_does_not_take_the_time_of_the_one_before():
    frame = pa.table({"order": [1, None, 2, None], "sku": list("abcd"), "day": ["2026-01-01", None, None, None]})
    baskets = fpcore.from_frame(frame, **ROLES, time="day", fill_down=True)
    assert pair_counts(baskets.filter(since="2026-01-01")) == counts_in("a,b")


def test_a_segment_that_is_given_once_for_many_orders_is_not_lost_in_silence():
    with pytest.warns(UserWarning, match="2 rows"):
        fpcore.read_file(source("shop,order,sku\nN,1,tea\n,2,jam\n,3,bun\n"), **ROLES, by="shop", fill_down=True)


def test_cells_are_not_filled_from_the_file_before():
    files = [source("order,sku\n1,tea\n,jam\n"), source("order,sku\n,bun\n2,oat\n")]
    baskets = fpcore.read_file(files, **ROLES, fill_down=True)
    assert (pair_counts(baskets), sum(baskets.summary().rows_dropped.values())) == (counts_in("tea,jam"), 1)


def test_both_spellings_of_an_accent_are_one_item_in_several_columns_of_json():
    lines = '{"a": "cafe\u0301", "b": "tea"}\n{"a": "tea", "b": "caf\xe9"}\n'
    assert list(pair_counts(fpcore.read_file(source(lines), item=["a", "b"])).values()) == [2]


def test_a_quoted_null_may_have_spaces_after_it():
    assert pair_counts(fpcore.read_file(source('order,sku\n1,"NULL" \n1,tea\n'), **ROLES)) == counts_in("NULL,tea")


@pytest.mark.parametrize("step", [1, -1])
def test_a_column_of_one_file_never_stands_for_two_of_another(step):
    files = [source("tea,jam\n1,1\n"), source("tea,jam,Tea\n1,0,1\n")]
    with pytest.raises(fpcore.InputError, match="one to one"):
        fpcore.read_file(files[::step], layout="one_hot")
