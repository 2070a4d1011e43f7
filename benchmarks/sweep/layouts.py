"""Each layout of file, small and large, beside Polars with SciPy, and a filtered CSV beside DuckDB with SciPy."""

import duckdb
import numpy as np
import polars as pl
from scipy import sparse

import fpcore
from benchmarks import data, peers
from benchmarks.sweep.cases import MIN_COUNT, ROLES, SEED
from benchmarks.timing import judge, race, row

SMALL_ROWS, SMALL_MIN_COUNT = 20_000, 5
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


# Each case writes its file, and returns fpcore's arguments and the peer's way to the number of pairs.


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
    answers = np.random.default_rng(SEED).integers(0, 8, (len(lines) // ATTRIBUTES, ATTRIBUTES))
    pl.from_numpy(answers).write_csv(path)

    def peer(min_count):
        cells = unpivoted(pl.read_csv(path, infer_schema=False).with_row_index("order_id"))
        return count_pairs(cells.select("order_id", sku=pl.format("{}={}", "variable", "sku")), min_count)

    return {"layout": "attributes"}, peer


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
    orders = lines.with_columns(qty=1).group_by("order_id").agg(line_items=pl.struct("sku", "qty"))
    orders.write_ndjson(path)

    def peer(min_count):
        records = pl.read_ndjson(path).explode("line_items")
        return count_pairs(records.select("order_id", pl.col("line_items").struct.field("sku")), min_count)

    return {"basket": "order_id", "item": "line_items.sku"}, peer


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

    def peer(min_count):
        with duckdb.connect() as connection:
            sales = connection.sql(f"SELECT order_id, sku FROM read_csv('{path}') WHERE qty > 0").to_arrow_table()
        return len(peers.scipy_pairs(sales, min_count))

    return {**ROLES, "where": "qty > 0"}, peer


CASES = {
    f"a one-hot CSV of up to {ONE_HOT_ITEMS:,} columns": one_hot,
    "a CSV of attributes": attributes,
    f"a CSV of {ITEM_COLUMNS} item columns": item_columns,
    "a CSV of joined items": joined_cells,
    "a CSV of JSON arrays": json_cells,
    "JSON Lines": json_lines,
    "nested JSON Lines": nested_lines,
    "a CSV with no header": no_header,
    "a CSV filled down": first_lines_only,
    f"{PARTS} Parquet files": several_files,
    "a filtered CSV": filtered,
}


def contenders(case, lines, path, min_count):
    options, peer = case(pl.from_arrow(lines), path)
    return {
        "fpcore": lambda: len(fpcore.read_file(path, **options).pairs(min_count=min_count)),
        "DuckDB + SciPy" if case is filtered else "Polars + SciPy": lambda: peer(min_count),
    }


def formatted_reads(lines, folder):
    """Each order has its own minute of one year, and the prices take 20,000 values."""
    cents = pl.Series(np.random.default_rng(SEED).integers(1, 20_000, len(lines)) * 10)
    minutes = (pl.col("order_id").hash(SEED) % (365 * 24 * 60)).cast(pl.Int64)
    sales = pl.from_arrow(lines).with_columns(
        net=(cents / 100).cast(pl.Decimal(9, 2)).cast(pl.String),
        at=pl.datetime(2026, 1, 1) + pl.duration(minutes=minutes),
    )
    sales.write_csv(folder / "plain.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    money = sales.with_columns(net="$" + pl.col("net").str.replace(r"(\d)(\d{3})\.", "$1,$2."))
    money.write_csv(folder / "formatted.csv", datetime_format="%m/%d/%Y %H:%M")

    def read(name, **options):
        return len(fpcore.read_file(folder / name, **ROLES, value="net", time="at", **options))

    return {
        "formatted": lambda: read("formatted.csv", time_format="%m/%d/%Y %H:%M"),
        "plain": lambda: read("plain.csv"),
    }


def run(lines, folder):
    times = race(formatted_reads(lines, folder), rounds=3, seconds=1.5)
    ratio = judge("reading formatted money and dates", times["plain"] / times["formatted"], 1 / FORMATTED_LIMIT)
    row("read", "a CSV of money and dates", 1000 * times["formatted"], f"plain {1000 * times['plain']:.0f}", ratio)
    small = data.generate(SMALL_ROWS, SMALL_ROWS // 20, seed=SEED, shuffle=True, text=True)
    for size, some_lines, min_count in (("", lines, MIN_COUNT), (", small", small, SMALL_MIN_COUNT)):
        for name, case in CASES.items():
            path = folder / f"{case.__name__}-{len(some_lines)}"
            times = race(contenders(case, some_lines, path, min_count), rounds=3, seconds=1.5)
            ours, (peer, theirs) = times.pop("fpcore"), times.popitem()
            ratio = judge(f"pairs through {name}{size}", theirs / ours, FILTER_TARGET if case is filtered else 1)
            row("pairs", name + size, 1000 * ours, f"{peer} {1000 * theirs:.0f}", ratio)
