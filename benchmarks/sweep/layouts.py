"""Each layout of file, small and large, beside Polars with SciPy, and a filtered CSV beside DuckDB with SciPy."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.io import arff

import fpcore
from benchmarks import data, peers
from benchmarks.sweep.cases import COLUMNS, ROLES, SEED, each_size, order_lines, report

WORKBOOK_ROWS = 200_000
US_TIME = "%m/%d/%Y %H:%M"
NESTED = {"basket": "order_id", "item": "line_items.sku"}
ONE_HOT_ITEMS, ITEM_COLUMNS, ATTRIBUTES, PARTS = 2000, 12, 20, 8
FILTER_TARGET = 1.5
#: Formatted money and dates may take this many times as long as plain ones.
FORMATTED_LIMIT = 1.5


def count_pairs(lines, min_count):
    return len(peers.scipy_pairs(lines.to_arrow(compat_level=pl.CompatLevel.oldest()), min_count))


def carts_of(lines):
    return lines.group_by("order_id").agg(pl.col("sku").unique())


def unpivoted(wide):
    return wide.unpivot(index="order_id", value_name="sku").drop_nulls("sku")


def answers_of(lines):
    return pl.from_numpy(np.random.default_rng(SEED).integers(0, 8, (len(lines) // ATTRIBUTES, ATTRIBUTES)))


def count_attribute_pairs(answers, min_count):
    cells = unpivoted(answers.with_row_index("order_id"))
    return count_pairs(cells.select("order_id", sku=pl.format("{}={}", "variable", "sku")), min_count)


def orders_of(lines):
    return lines.with_columns(qty=1).group_by("order_id").agg(line_items=pl.struct("sku", "qty"))


def records_of(orders):
    return orders.explode("line_items").select("order_id", pl.col("line_items").struct.field("sku"))


def sales_of(lines):
    """Each order has its own minute of one year, and the prices, such as $1,234.50, take up to 20,000 values."""
    cents = pl.Series(np.random.default_rng(SEED).integers(1, 20_000, len(lines)) * 10)
    minutes = (pl.col("order_id").hash(SEED) % (365 * 24 * 60)).cast(pl.Int64)
    amounts = (cents / 100).cast(pl.Decimal(9, 2)).cast(pl.String).str.replace(r"(\d)(\d{3})\.", "$1,$2.")
    return lines.with_columns(net="$" + amounts, at=pl.datetime(2026, 1, 1) + pl.duration(minutes=minutes))


def with_duckdb(path, condition):
    def peer(min_count):
        with duckdb.connect() as connection:
            sales = connection.sql(f"SELECT order_id, sku FROM read_csv('{path}') WHERE {condition}").to_arrow_table()
        return len(peers.scipy_pairs(sales, min_count))

    return {**ROLES, "where": condition}, peer


# Each case writes its file, and returns fpcore's arguments and the peer's way to the number of pairs.


def plain(lines, path):
    lines.write_csv(path)
    return ROLES, lambda min_count: count_pairs(pl.read_csv(path), min_count)


def one_hot(lines, path):
    """It has a sixth of the others' baskets, since each takes 4 KB."""
    cells = data.generate(len(lines) // 6, ONE_HOT_ITEMS, seed=SEED)
    matrix, _ = peers.basket_matrix(cells)
    pl.from_numpy(matrix.astype(np.int8).toarray()).write_csv(path)

    def peer(min_count):
        flags = pl.read_csv(path, schema={f"column_{n}": pl.Int8 for n in range(matrix.shape[1])})
        return len(peers.scipy_counts(sparse.csr_array(flags.to_numpy()).astype(np.int32), min_count)[0])

    return {}, peer


def attributes(lines, path):
    answers_of(lines).write_csv(path)
    return {"layout": "attributes"}, lambda n: count_attribute_pairs(pl.read_csv(path, infer_schema=False), n)


def item_columns(lines, path):
    columns = {f"item{n + 1}": pl.col("sku").list.get(n, null_on_oob=True) for n in range(ITEM_COLUMNS)}
    carts_of(lines).select("order_id", **columns).write_csv(path)
    return {"item": list(columns)}, lambda min_count: count_pairs(unpivoted(pl.read_csv(path)), min_count)


def joined_cells(lines, path):
    carts_of(lines).with_columns(pl.col("sku").list.join("|")).write_csv(path)

    def peer(min_count):
        return count_pairs(pl.read_csv(path).with_columns(pl.col("sku").str.split("|")).explode("sku"), min_count)

    return {**ROLES, "item_sep": "|"}, peer


def json_cells(lines, path):
    carts_of(lines).with_columns(sku=pl.format('["{}"]', pl.col("sku").list.join('", "'))).write_csv(path)

    def peer(min_count):
        carts = pl.read_csv(path).with_columns(pl.col("sku").str.json_decode(pl.List(pl.String)))
        return count_pairs(carts.explode("sku"), min_count)

    return ROLES, peer


def json_lines(lines, path):
    carts_of(lines).write_ndjson(path)
    return ROLES, lambda min_count: count_pairs(pl.read_ndjson(path).explode("sku"), min_count)


def nested_lines(lines, path):
    orders_of(lines).write_ndjson(path)
    return NESTED, lambda min_count: count_pairs(records_of(pl.read_ndjson(path)), min_count)


def no_header(lines, path):
    lines.write_csv(path, include_header=False)

    def peer(min_count):
        return count_pairs(pl.read_csv(path, has_header=False, new_columns=lines.columns), min_count)

    return {"header": False, "basket": "1", "item": "2"}, peer


def first_lines_only(lines, path):
    first_key = pl.when(pl.col("order_id").is_first_distinct()).then("order_id")
    lines.sort("order_id").with_columns(order_id=first_key).write_csv(path)

    def peer(min_count):
        return count_pairs(pl.read_csv(path).with_columns(pl.col("order_id").forward_fill()), min_count)

    return {**ROLES, "fill_down": True}, peer


def several_files(lines, path):
    path.mkdir()
    for number, part in enumerate(lines.iter_slices(1 + len(lines) // PARTS)):
        part.write_parquet(path / f"{number}.parquet")
    return ROLES, lambda min_count: count_pairs(pl.read_parquet(path), min_count)


def filtered(lines, path):
    lines.with_columns(qty=np.random.default_rng(SEED).integers(-1, 12, len(lines))).write_csv(path)
    return with_duckdb(path, "qty > 0")


def distinct_floats(lines, path):
    lines.with_columns(weight=np.random.default_rng(SEED).normal(2, 1, len(lines))).write_csv(path)
    return with_duckdb(path, "weight > 0.5")


def counted_items(lines, path):
    carts_of(lines).with_columns(sku="2x " + pl.col("sku").list.join(", 1x ")).write_csv(path)

    def peer(min_count):
        pieces = pl.read_csv(path).with_columns(pl.col("sku").str.split(", ")).explode("sku")
        return count_pairs(pieces.with_columns(pl.col("sku").str.replace(r"^\d+x ", "")), min_count)

    return {**ROLES, "item_sep": ","}, peer


def nested_parquet(lines, path):
    orders_of(lines).write_parquet(path)
    return NESTED, lambda min_count: count_pairs(records_of(pl.read_parquet(path)), min_count)


def weka(lines, path):
    answers = answers_of(lines).to_numpy()
    declared = "".join(f"@attribute q{place} {{0,1,2,3,4,5,6,7}}\n" for place in range(ATTRIBUTES))
    np.savetxt(path, answers, "%d", ",", header=f"@relation survey\n{declared}@data", comments="")

    def peer(min_count):
        cells = pl.from_pandas(pd.DataFrame(arff.loadarff(path)[0])).cast(pl.String)
        return count_attribute_pairs(cells, min_count)

    return {}, peer


def money_and_dates(lines, path):
    sales_of(lines).write_csv(path, datetime_format=US_TIME)

    def peer(min_count):
        amounts = pl.col("net").str.replace_all("[$,]", "").cast(pl.Decimal(9, 2))
        return count_pairs(pl.read_csv(path).with_columns(amounts, pl.col("at").str.to_datetime(US_TIME)), min_count)

    return {**ROLES, "value": "net", "time": "at", "time_format": US_TIME}, peer


def workbook(lines, path):
    with path.open("wb") as file:
        lines[:WORKBOOK_ROWS].write_excel(file)
    return ROLES, lambda min_count: count_pairs(pl.read_excel(path), min_count)


def dated_workbook(lines, path):
    options, peer = workbook(sales_of(lines).select(*ROLES.values(), pl.col("at").dt.date()), path)
    return {**options, "time": "at"}, peer


CASES = {
    "a CSV of order lines": plain,
    "a CSV with no header": no_header,
    "a CSV filled down": first_lines_only,
    "a CSV of money and dates": money_and_dates,
    f"a one-hot CSV of up to {ONE_HOT_ITEMS:,} columns": one_hot,
    "a CSV of attributes": attributes,
    f"a CSV of {ITEM_COLUMNS} item columns": item_columns,
    "a CSV of joined items": joined_cells,
    "a CSV of joined items with quantities": counted_items,
    "a CSV of JSON arrays": json_cells,
    "a filtered CSV": filtered,
    "a CSV filtered on distinct floats": distinct_floats,
    "JSON Lines": json_lines,
    "nested JSON Lines": nested_lines,
    "nested Parquet": nested_parquet,
    f"{PARTS} Parquet files": several_files,
    "ARFF": weka,
    f"a workbook of up to {WORKBOOK_ROWS:,} rows": workbook,
    "the same with dates": dated_workbook,
}


def contenders(case, lines, path, min_count):
    options, peer = case(pl.from_arrow(lines), path)
    return {
        "fpcore": lambda: len(fpcore.read_file(path, **options).pairs(min_count=min_count)),
        "DuckDB + SciPy" if "where" in options else "Polars + SciPy": lambda: peer(min_count),
    }


def formatted_reads(lines):
    """The peer is our own read of the same values, written plainly."""
    sales = sales_of(pl.from_arrow(lines))
    sales.write_csv("formatted.csv", datetime_format=US_TIME)
    sales.with_columns(pl.col("net").str.replace_all("[$,]", "")).write_csv("plain.csv", datetime_format="%F %T")

    def read(name, **options):
        return len(fpcore.read_file(name, **ROLES, value="net", time="at", **options))

    return {"fpcore": lambda: read("formatted.csv", time_format=US_TIME), "plain": lambda: read("plain.csv")}


def run():
    for size in each_size("Pairs from each layout of file", *COLUMNS):
        lines = order_lines(size)
        for name, case in CASES.items():
            target = size.target(FILTER_TARGET) if case is filtered else 1
            report(name, size, contenders(case, lines, Path(case.__name__), size.min_count), target)
        report("reading money and dates", size, formatted_reads(lines), 1 / FORMATTED_LIMIT)
