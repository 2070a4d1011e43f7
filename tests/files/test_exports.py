"""Exports as tills and shops save them: money, times, nested records, quantities in cells, and ARFF."""

import ast
import json
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from io import StringIO
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from pyarrow import parquet

import fpcore
from fpcore import ArgumentError, InputError
from fpcore.baskets import encoded_baskets
from fpcore.files.text import blocks
from tests.encoding.support import contents
from tests.encoding.test_times import times_of
from tests.support.choices import seeds

INPUTS = Path(__file__).parent / "inputs"
ROLES = {"basket": "order", "item": "sku"}
PARIS = ZoneInfo("Europe/Paris")


def advice_in(error):
    """Each argument, with its value, that a refusal says to pass."""
    found = re.findall(r"(?:[Pp]ass|or) (\w+)=('[^']*'|\[[^\]]*\]|\"[^\"]*\"|'.*')(?=[. ,])", str(error))
    return [{name: ast.literal_eval(value)} for name, value in found]


def refusal(read, *source, **options):
    with pytest.raises(InputError) as raised:
        read(*source, **options)
    return raised.value


def items_of(baskets):
    return sorted(sorted(items) for items in contents(encoded_baskets(baskets)).values())


def moments(baskets):
    return [moment for _, moment in sorted(times_of(encoded_baskets(baskets)).items())]


def values(baskets):
    pairs = baskets.pairs(min_count=1, measures=["left_value", "right_value"])
    sides = (sorted([(row.left_item, row.left_value), (row.right_item, row.right_value)]) for row in pairs)
    return dict(tuple(zip(*each, strict=True)) for each in sides)


def one_each(options, **columns):
    """A basket for each row."""
    n_rows = len(next(iter(columns.values())))
    return fpcore.from_frame(pa.table({"order": range(n_rows), "sku": ["a"] * n_rows, **columns}), **ROLES, **options)


def total(cells, **options):
    lines = pa.table({"order": [1] * (len(cells) + 1), "sku": ["a"] * len(cells) + ["b"], "x": [*cells, None]})
    return values(fpcore.from_frame(lines, **ROLES, value="x", **options))["a", "b"][0]


def test_dollars():
    assert values(fpcore.read_file(INPUTS / "dollars.csv", **ROLES, value="net")) == {("jam", "tea"): (1198, 3.5)}


def test_a_decimal_comma_is_asked_for():
    options = {**ROLES, "value": "total"}
    (advice,) = advice_in(refusal(fpcore.read_file, INPUTS / "decimal_comma.csv", **options))
    assert values(fpcore.read_file(INPUTS / "decimal_comma.csv", **options, **advice))["jam", "tea"] == (12, 10)


@pytest.mark.parametrize("cell", ["1,200", "1.200 €"])
def test_the_advice_gives_both_readings(cell):
    assert {total([cell, "3"], **advice) for advice in advice_in(refusal(total, [cell, "3"]))} == {1203, Decimal("4.2")}


@pytest.mark.parametrize(
    "cells, decimal, expected",
    [
        (["1,200", "0.5"], None, "1200.5"),
        (["1.200", "1e2", ".5"], None, "101.7"),
        (["₹1,23,456.50"], None, "123456.5"),
        (["CHF 1'200.50", "CHF -1"], None, "1199.5"),
        (["$ (4.50)", "'-1", "2-", "\N{MINUS SIGN}$1", "$-1", "+$20"], None, "10.5"),
        (["kr. 1.200,50", "3 kr"], ",", "1203.5"),
        (["\uffe5\uff14\uff0e\uff15"], None, "4.5"),
        (["$.50", "-$.25", "($.05)", "$ .01", ".5", " $-   ", "$ -", "$1"], None, "1.71"),
        (["$4.50 USD", "1 USD"], None, "5.5"),
        (["Rs.50", "Rs. .5", "Rs. -"], None, "50.5"),
        ([",50 €", "- €", "\N{EN DASH} €", "1 €"], ",", "1.5"),
        (["R$ 0,50", " ", "NaN"], ",", "0.5"),
    ],
)
def test_money(cells, decimal, expected):
    assert total(cells, decimal=decimal) == Decimal(expected)


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize(
    "cell", ["SKU12", "2 DOZ", "50¢", "5%", "4,-", "(4", "-(4)", "1-2", "1,2,3", "1 2", "$", "$4€", "-", "$.", "1 .5"]
)
def test_near_misses_of_money_are_refused(cell, decimal):
    assert cell[-1] in str(refusal(total, [cell], decimal=decimal))


@pytest.mark.parametrize(
    "cells, decimal", [(["0,500"], "."), (["0.500"], ","), (["4.50"], ","), (["1,50", "2.50"], None)]
)
def test_the_other_mark_is_refused(cells, decimal):
    assert "decimal mark" in str(refusal(total, cells, decimal=decimal))


def test_a_workbooks_own_numbers_keep_their_value(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    pytest.importorskip("python_calamine")
    for row in ["order", "sku", "price", "kg"], [1, "a", "2,00 €", 1.125], [1, "b", 2.5, 2]:
        book.active.append(row)
    book.save(tmp_path / "till.xlsx")
    baskets = fpcore.read_file(tmp_path / "till.xlsx", **ROLES, value="price", quantity="kg", decimal=",")
    assert values(baskets) == {("a", "b"): (2.25, 5)}


def test_two_currencies_are_refused_until_one_is_kept():
    assert "'$' and '€'" in str(refusal(total, ["$1", "2 €"]))
    assert "'CAD' and 'USD'" in str(refusal(total, ["$1 USD", "$2 CAD"]))
    assert "'$' and '€'" in str(refusal(one_each, {"where": "x > 0"}, x=["$1", "2 €"]))
    assert total(["$1", "2 €"], where="x LIKE '$%' OR x IS NULL") == 1


def test_where_reads_money_as_value_does():
    cells = ["1.200,00 €", "2,50 €", "(3,00 €)"]
    (advice,) = advice_in(refusal(one_each, {"where": "x > 0"}, x=cells))
    for where, kept in ("x > 0", 2), ("x > 2.5", 1), ("x >= '2,50 €'", 2), ("x < '2.6'", 2):
        assert len(one_each({"where": where, **advice}, x=cells)) == kept
    with pytest.raises(ArgumentError, match="two numbers"):
        one_each({"where": "x < '1.200'", **advice}, x=cells)


@pytest.mark.parametrize("seed", seeds(30))
def test_random_amounts_give_their_sum_or_a_refusal(seed):
    rng = random.Random(seed)
    mark, places = rng.choice(".,"), rng.choice([0, 2, 3])
    gap = rng.choice(["", " ", "\u202f", "'", "," if mark == "." else "."])
    form = rng.choice(["{}", "${}", "{} €", "{}\xa0zł", "USD {}"])
    negative = rng.choice(["-{}", "({})", "{}-"])
    amounts = [Decimal(rng.randrange(-(10**size), 10**size)).scaleb(-places) for size in rng.choices(range(2, 9), k=4)]
    cells = [form.format(f"{abs(each):,f}".translate({ord(","): gap, ord("."): mark})) for each in amounts]
    cells = [negative.format(cell) if amount < 0 else cell for cell, amount in zip(cells, amounts, strict=True)]
    assert total(cells, decimal=mark) == sum(amounts)
    assert len(one_each({"where": "x > 5", "decimal": mark}, x=cells)) == sum(amount > 5 for amount in amounts)
    if (gap, places, form) != (".", 0, "{}"):  # A bare 1.234 is a plain number.
        try:
            assert total(cells) == sum(amounts)
        except InputError as error:
            assert {"decimal": mark} in advice_in(error)


@pytest.mark.parametrize(
    "name, column, expected",
    [
        ("excel_serial.csv", "day", [datetime(2026, 1, 1)]),
        ("epoch_ms.csv", "ts", [datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 3, 1, tzinfo=UTC)]),
    ],
)
@pytest.mark.parametrize("wrong", [{}, {"time_format": "%d/%m/%Y"}, {"time_unit": "days"}])
def test_the_unit_that_fits_is_named(name, column, expected, wrong):
    options = {**ROLES, "time": column}
    (advice,) = advice_in(refusal(fpcore.read_file, INPUTS / name, **options, **wrong))
    assert moments(fpcore.read_file(INPUTS / name, **options, **advice)) == expected


def test_two_forms_of_date():
    path, options = INPUTS / "two_date_forms.csv", {**ROLES, "time": "at"}
    (first,) = advice_in(refusal(fpcore.read_file, path, **options))
    _, month_first = advice_in(refusal(fpcore.read_file, path, **options, **first))
    expected = [datetime(2026, 4, 19, 8, 46), datetime(2026, 4, 7, 22, 30)]
    assert moments(fpcore.read_file(path, **options, **month_first)) == expected
    assert len(fpcore.read_file(path, **options, **month_first, where="\"at\" < '2026-04-10'")) == 1


def test_formats_that_disagree_are_refused():
    options = {"time": "at", "time_format": ["%d/%m/%Y", "%m/%d/%Y"]}
    assert "'01/02/2026'" in str(refusal(one_each, options, at=["03/03/2026", "01/02/2026"]))


@pytest.mark.parametrize(
    "cell",
    [
        "Jan 25, 2026 1:05:00 PM PST",
        "25.01.2026 13h05",
        "1/25/26 1:05\u202fPM",
        "Sun 25-Jan-26 13:05",
        "20260125130500",
    ],
)
def test_the_format_that_fits_is_named(cell):
    (advice,) = advice_in(refusal(one_each, {"time": "at"}, at=[cell]))
    assert moments(one_each({"time": "at", **advice}, at=[cell])) == [datetime(2026, 1, 25, 13, 5)]


def each(spell):
    return lambda times: {"at": list(map(spell, times))}


def apart(spell_date, spell_clock):
    return lambda times: {"at": list(map(spell_date, times)), "clock": list(map(spell_clock, times))}


def serial(moment):
    return (moment.replace(tzinfo=None) - datetime(1899, 12, 30)) / timedelta(days=1)


SPELLINGS = [
    ({}, each(lambda at: at.replace(tzinfo=None))),
    ({}, each(lambda at: at.astimezone(UTC))),
    ({}, each(lambda at: at.isoformat() if at.day % 2 else f"{at:%Y-%m-%d %H:%M:%S}")),
    ({"time_unit": "s"}, each(lambda at: int(at.timestamp()))),
    ({"time_unit": "ms"}, each(lambda at: f"{at.timestamp() * 1000:.0f}")),
    ({"time_unit": "us"}, each(lambda at: int(at.timestamp()) * 10**6)),
    ({"time_unit": "excel"}, each(serial)),
    ({"time_unit": "excel", "decimal": ","}, each(lambda at: str(serial(at)).replace(".", ","))),
    ({"time_unit": "days"}, each(lambda at: serial(at) - serial(datetime(1970, 1, 1)))),
    (
        {"time_format": "%d.%m.%Y %T %Z"},
        each(lambda at: f"{at if at.day % 2 else at.astimezone(UTC):%d.%m.%Y %H:%M:%S %Z}"),
    ),
    (
        {"time_format": ["%m/%d/%y %T", "%d-%m-%Y %T"]},
        each(lambda at: at.strftime("%m/%d/%y %H:%M:%S" if at.hour % 2 else "%d-%m-%Y %H:%M:%S")),
    ),
    ({}, apart(datetime.date, datetime.time)),
    ({}, apart(lambda at: str(at.date()), lambda at: f"{at:%I:%M:%S %p}".lstrip("0"))),
    ({"time_format": "%d/%m/%Y %H.%M.%S"}, apart(lambda at: f"{at:%d/%m/%Y}", lambda at: f"{at:%H.%M.%S}")),
    ({"time_format": ["%d/%m/%Y", "%H:%M:%S"]}, apart(lambda at: f"{at:%d/%m/%Y}", lambda at: str(at.time()))),
    ({"time_unit": "excel"}, apart(lambda at: int(serial(at)), lambda at: str(at.time()))),
]


@pytest.mark.parametrize("seed", range(len(SPELLINGS)))
def test_random_times_fall_in_the_same_periods(seed):
    rng = random.Random(seed)
    options, spell = SPELLINGS[seed]
    # The clocks go forward on 29 March.
    start, cut = datetime(2026, 3, 27, tzinfo=UTC), datetime(2026, 3, 30, tzinfo=PARIS)
    times = [(start + timedelta(seconds=rng.randrange(5 * 86400))).astimezone(PARIS) for _ in range(200)]
    columns = spell(times)
    options = {**options, "time": list(columns), "time_zone": "Europe/Paris"}
    baskets, n_later = one_each(options, **columns), sum(at >= cut for at in times)
    assert moments(baskets) == times
    for bound in cut, cut.date(), cut.replace(tzinfo=None):
        assert len(baskets.filter(since=bound)) == n_later
    assert len(one_each({**options, "where": "\"at\" >= '2026-03-30'"}, **columns)) == n_later
    for bound in ["2026-03-30 02:00", "2026-03-30 00:00Z"] if len(columns) == 1 else []:
        kept = one_each({**options, "where": f"\"at\" >= '{bound}'"}, **columns)
        assert len(kept) == sum(at >= cut.replace(hour=2) for at in times)


def test_two_columns_with_gaps():
    baskets = one_each({"time": ["day", "at"]}, day=["2026-01-02", None, "2026-01-03"], at=["9:05", "9:05", ""])
    assert moments(baskets) == [datetime(2026, 1, 2, 9, 5), None, datetime(2026, 1, 3)]
    assert "time of day" in str(refusal(one_each, {"time": ["day", "at"]}, day=[date(2026, 1, 2)], at=["25:00"]))
    assert "alone" in str(refusal(one_each, {"time": ["day", "at"]}, day=["2026-01-02 10:00"], at=[time(9)]))


def test_another_zones_letters_are_refused():
    options = {"time": "at", "time_format": "%F %R %Z", "time_zone": "Europe/Paris"}
    assert "Europe/Paris" in str(refusal(one_each, options, at=["2026-01-02 10:00 PST"]))


@pytest.mark.parametrize(
    "options",
    [{"time_zone": "Paris"}, {"time_zone": 1}, {"decimal": ";"}, {"time_unit": "s"}, {"time": ["a", "b", "c"]}],
)
def test_bad_arguments(options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        one_each(options, x=[1])


ORDERS = [
    {"id": 1, "buyer": {"mail": "a"}, "lines": [{"sku": "tea", "n": 1, "set": {"net": "$2"}}, {"sku": "jam", "n": 2}]},
    {"id": 2, "buyer": None, "lines": []},
    {"id": 3, "buyer": {"mail": "a"}, "lines": None},
    {"id": 4, "buyer": {"mail": "b"}, "lines": [{"sku": "jam", "n": -1, "set": {"net": "$3"}}, {"sku": "tea", "n": 3}]},
]


@pytest.fixture(params=["JSON Lines", "Parquet", "pandas", "polars"])
def read_orders(request, tmp_path):
    path, table = tmp_path / "orders", pa.Table.from_pylist(ORDERS)
    if request.param == "JSON Lines":
        path.write_text("\n".join(map(json.dumps, ORDERS)))
    elif request.param == "Parquet":
        parquet.write_table(table, path)
    else:
        frame = pytest.importorskip(request.param).DataFrame(ORDERS if request.param == "pandas" else table)
        return lambda **options: fpcore.from_frame(frame, **options)
    return lambda **options: fpcore.read_file(path, **options)


def test_paths_in_every_role(read_orders):
    assert items_of(read_orders(item="lines.sku")) == [[], [], ["jam", "tea"], ["jam", "tea"]]
    baskets = read_orders(
        basket="id", item="lines.sku", value="lines.set.net", quantity="lines.n", customer="buyer.mail"
    )
    assert values(baskets) == {("jam", "tea"): (-3, 2)}
    assert encoded_baskets(baskets).catalog.customers.n_distinct == 2
    for where in "lines.n > 0", '"lines.n" > 0':
        assert items_of(read_orders(item="lines.sku", where=where)) == [["jam", "tea"], ["tea"]]


def test_paths_that_are_refused(read_orders):
    assert "Did you mean 'sku'" in str(refusal(read_orders, item="lines.skus"))
    with pytest.raises(ArgumentError, match="once for each item"):
        read_orders(item="lines.sku", value="id")
    with pytest.raises(ArgumentError, match="does not lead into"):
        read_orders(basket="lines.sku", item="buyer.mail")


def test_nested_lines():
    path = INPUTS / "nested.jsonl"
    assert "'line_items.sku'" in str(refusal(fpcore.read_file, path, item="line_items"))
    assert items_of(fpcore.read_file(path, item="line_items.sku")) == [["jam", "tea"]] * 2


def test_lists_in_lists_and_a_column_of_the_very_name():
    orders = [
        {"id": 1, "lines": [{"sku": "a"}, {"sku": "b"}]},
        {"id": 2, "lines": []},
        {"id": 3, "lines": [{"sku": "c"}]},
    ]
    days = pa.Table.from_pylist([{"orders": orders[:2], "orders.x": "own"}, {"orders": orders[2:], "orders.x": "own"}])
    baskets = fpcore.from_frame(days, basket="orders.id", item="orders.lines.sku", by="orders.x")
    assert items_of(baskets) == [[], ["a", "b"], ["c"]]


def test_fields_may_show_their_types_far_down(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 14)
    rows = [{"lines": []}] * 6000 + [{"lines": [{"sku": "a", "n": 1, "other": 1}]}] * 2000
    rows += [{"lines": [{"sku": "a", "n": 0.5, "other": "x"}, {"sku": "b", "n": None}, {"sku": ""}]}]
    baskets = fpcore.read_file(StringIO("\n".join(map(json.dumps, rows))), item="lines.sku", value="lines.n")
    assert values(baskets) == {("a", "b"): (0.5, 0)}


def test_quantities_before_names():
    baskets = fpcore.read_file(INPUTS / "quantity_prefix.csv", item="Product(s)", item_sep=",")
    assert items_of(baskets) == [["Jam", "Tea"], ["Jam", "Tea"], ["Salt, Pepper and Oil"]]


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["1 x 2x4 Stud|12 x Nail|Screw", None, ""], [[], [], ["2x4 Stud", "Nail|Screw"]]),
        (["2x4 Stud|Nail"], [["2x4 Stud", "Nail"]]),
        (["4x Zoom|Bag", "Bag|Strap"], [["4x Zoom", "Bag"], ["Bag", "Strap"]]),
    ],
)
def test_names_that_look_like_quantities(cells, expected):
    assert items_of(fpcore.from_frame(pa.table({"x": cells}), item="x", item_sep="|")) == expected


def test_a_late_cell_with_no_quantity_is_refused():
    cells = pa.table({"x": ["1x Tea, 2x Jam"] * 5000 + ["Tea"]})
    assert "Only some cells" in str(refusal(fpcore.from_frame, cells, item="x", item_sep=","))
    assert len(fpcore.from_frame(cells, item="x", item_sep=",", where="x <> 'Tea'")) == 5000


ARFF = """% A comment
@RELATION shop
@attribute 'thé vert' { t}
@attribute jam {t}
{}
@data
"""


def test_arff():
    flags = ARFF.replace("{}", "") + "t,t\n?,t\n"
    assert items_of(fpcore.read_file(StringIO(flags))) == [["jam"], ["jam", "thé vert"]]
    mixed = ARFF.replace("{}", "@attribute total {low, élevé}") + "t,t,low\n?,t,élevé\n?,?,?\n"
    assert items_of(fpcore.read_file(StringIO(mixed))) == [[], ["jam", "thé vert", "total=low"], ["jam", "total=élevé"]]
    assert items_of(fpcore.read_file(INPUTS / "shop.arff", layout="one_hot"))[0] == ["bun", "jam", "tea"]
    quoted = (
        ARFF.replace("{}", r"@attribute to {x,'a b','c, d','Jo\'s'}") + "?,?,x\n?,?,'a b'\n?,?,'c, d'\n?,?,'Jo\\'s'"
    )
    assert items_of(fpcore.read_file(StringIO(quoted))) == [["to=Jo's"], ["to=a b"], ["to=c, d"], ["to=x"]]
    for rows in "{0 t, 1 t}\n", "t\n", "t,f\n":
        assert "as ARFF" in str(refusal(fpcore.read_file, StringIO(ARFF.replace("{}", "") + rows)))


@pytest.mark.parametrize(
    "place, line", [(0, "#,name,EUR"), (0, "(id),(text),"), (2, "Sales of March 2026,,"), (2, "North,,")]
)
def test_a_row_of_units_or_a_title_is_named(place, line):
    lines = ["1,tea,1", "1,jam,2", "2,tea,1", "2,jam,2"]
    text = "\n".join(["order,sku,net", *lines[:place], line, *lines[place:]])
    error = refusal(fpcore.read_file, StringIO(text), **ROLES)
    where = ast.literal_eval(re.search(r"where=(.*)\. If", str(error))[1])
    assert items_of(fpcore.read_file(StringIO(text), **ROLES, value="net", where=where)) == [["jam", "tea"]] * 2


@pytest.mark.parametrize("cell", [json.dumps("x" * 8_000_000), json.dumps(["x" * 40] * 30_000)], ids=["text", "list"])
def test_a_long_json_line(cell, tmp_path):
    path = tmp_path / "long.jsonl"
    path.write_text(f'{{"skus": ["a"]}}\n{{"skus": ["b"], "note": {cell}}}\n{{"skus": ["c"]}}\n')
    assert items_of(fpcore.read_file(path, item="skus")) == [["a"], ["b"], ["c"]]
