"""What an expert would write in place of each feature. Each function takes order lines and a minimum count.

Run as a program, this is the command's peer, so each function imports only the libraries that it needs.
"""

import csv
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from benchmarks import data

MIDYEAR = datetime(2025, 7, 1)
LARGEST_BASKET, SEGMENT_MIN_COUNT = 50, 5
#: EASE inverts a dense matrix, so it gets only this many of the commonest items.
EASE_ITEMS = 4000


def _sql(lines, query):
    import duckdb

    return duckdb.from_arrow(lines).query("lines", query).to_arrow_table()


def _matrix(lines):
    from benchmarks.peers import basket_matrix

    return basket_matrix(lines)


def _keyed(orders, items):
    return pa.table({"order_id": orders, "sku": items})


def _cells(matrix, rows, columns):
    cells = matrix.tocoo()
    return pa.table({"left_item": rows.take(cells.row), "right_item": columns.take(cells.col), "score": cells.data})


def pairs(lines, n):
    from benchmarks.peers import scipy_pairs

    return scipy_pairs(lines, n)


def all_pairs(lines, _):
    return pairs(lines, 2)


def top_pairs(lines, n):
    return pairs(lines, n).sort_by([("support_count", "descending")])[:100]


def per_item(lines, n):
    both_ways = "SELECT left_item, right_item, lift FROM lines UNION ALL SELECT right_item, left_item, lift FROM lines"
    best = "row_number() OVER (PARTITION BY left_item ORDER BY lift DESC) <= 5"
    return _sql(pairs(lines, n), f"SELECT * FROM ({both_ways}) QUALIFY {best}")


def small_baskets(lines, n):
    sizes = lines.group_by("order_id").aggregate([("sku", "count_distinct")])
    kept = sizes.filter(pc.field("sku_count_distinct") <= LARGEST_BASKET)
    return pairs(lines.join(kept, "order_id", join_type="left semi"), n)


def by_store(lines, _):
    """Each store gets its own items, so that one product serves all stores."""
    skus = pc.binary_join_element_wise(lines["store"].cast(pa.string()), lines["sku"], "/")
    return pairs(_keyed(lines["order_id"], skus), SEGMENT_MIN_COUNT)


def labelled(lines, n):
    """It takes any name of an item, where fpcore finds the commonest."""
    names, found = lines.group_by("sku").aggregate([("name", "one")]), pairs(lines, n)
    for side in ("left", "right"):
        labels = names["name_one"].take(pc.index_in(found[f"{side}_item"], names["sku"]))
        found = found.append_column(f"{side}_label", labels)
    return found


def by_category(lines, n):
    return pairs(_keyed(lines["order_id"], lines["category"]), n)


def by_customer(lines, n):
    return pairs(_keyed(lines["customer"], lines["sku"]), n)


def rolled_up(lines, n):
    parents = arrow_csv.read_csv("parents.csv")
    return pairs(_keyed(lines["order_id"], parents["parent"].take(pc.index_in(lines["sku"], parents["item"]))), n)


def attach_rates(lines, n):
    (matrix, items), (aisles, categories) = _matrix(lines), _matrix(_keyed(lines["order_id"], lines["category"]))
    return _cells(matrix.T @ aisles, items, categories).filter(pc.field("score") >= n)


def avoided_pairs(lines, _):
    """It takes chance to be independence, and tests nothing. fpcore fits a model, and tests each pair."""
    matrix, items = _matrix(lines)
    counts, total = matrix.sum(0), matrix.shape[0]
    common = np.flatnonzero(counts * counts.max() >= 5 * total)
    matrix, expected = matrix[:, common], np.outer(counts[common], counts[common]) / total
    left, right = np.triu((expected >= 5) & ((matrix.T @ matrix).toarray() < expected / 2), 1).nonzero()
    return pa.table({"left_item": items.take(common[left]), "right_item": items.take(common[right])})


def compare(lines, n):
    """It counts the pairs of both halves of the year, and tests nothing."""
    is_late = pc.field("ordered_at") >= MIDYEAR
    late, early = (pairs(lines.filter(half), n) for half in (is_late, ~is_late))
    return pa.concat_tables([late, early])


def count(lines, _):
    matrix, items = _matrix(lines)
    places = {sku: place for place, sku in enumerate(items.to_pylist())}
    left, right = np.array([[places[sku] for sku in each] for each in sets_to_count()]).T
    matrix = matrix.tocsc()
    return pa.table({"count": matrix[:, left].multiply(matrix[:, right]).sum(0)})


def sets_to_count():
    return list(csv.reader(Path("sets.txt").read_text().splitlines()))


def pairs_by_value(lines, n):
    query = f"""
        WITH sold AS (SELECT order_id, sku, sum(price) AS value FROM lines GROUP BY ALL)
        SELECT a.sku AS one, b.sku AS other, count(*), sum(a.value) AS own, sum(b.value) AS others
        FROM sold a JOIN sold b ON a.order_id = b.order_id AND a.sku < b.sku
        GROUP BY ALL HAVING count(*) >= {n} ORDER BY own + others DESC"""
    return _sql(lines, query)


def bundles(lines, n):
    """Ten pairs that do not overlap, by value."""
    found, kept, taken = pairs_by_value(lines, n), [], set()
    for pair in zip(found["one"].to_pylist(), found["other"].to_pylist(), strict=True):
        if taken.isdisjoint(pair):
            taken.update(pair)
            kept.append(pair)
    return kept[:10]


def pairs_of_customers(lines, n):
    query = f"""
        SELECT a.sku, b.sku FROM lines a JOIN lines b ON a.order_id = b.order_id AND a.sku < b.sku
        GROUP BY ALL HAVING count(DISTINCT a.customer) >= {n}"""
    return _sql(lines, query)


def followed_by(lines, n):
    """The counts alone, with no reverse count, median or chance. Of the sequences, they are those of two steps."""
    query = f"""
        WITH bought AS (SELECT DISTINCT customer, ordered_at, sku FROM lines)
        SELECT a.sku, b.sku, count(DISTINCT a.customer) AS customers FROM bought a JOIN bought b
        ON a.customer = b.customer AND b.ordered_at > a.ordered_at AND b.ordered_at <= a.ordered_at + INTERVAL 30 DAY
        GROUP BY ALL HAVING customers >= {n}"""
    return _sql(lines, query)


def _float_matrix(lines):
    from scipy import sparse

    matrix, items = _matrix(lines)
    return sparse.csr_matrix(matrix, dtype=np.float32), items


def _top_ten(matrix):
    from sparse_dot_topn import sp_matmul_topn

    units = matrix.multiply(1 / np.sqrt(np.maximum(matrix.sum(0), 1))).tocsr()
    best = sp_matmul_topn(units.T.tocsr(), units, 11, sort=True, n_threads=-1)
    best.setdiag(0)  # An item is its own best partner.
    best.eliminate_zeros()
    return best


def partners(lines, _):
    """The top ten by cosine, with no filling, pins, blocks, caps or tuning."""
    matrix, items = _float_matrix(lines)
    return _cells(_top_ten(matrix), items, items)


def evaluate(lines, _):
    """It scores only the product page's task, and no best sellers. fpcore does all of that."""
    matrix, _ = _float_matrix(lines)
    is_held = np.arange(matrix.shape[0]) % 5 == 0
    lists, held = _top_ten(matrix[~is_held]).sign(), matrix[is_held & (matrix.getnnz(1) > 1)]
    sizes = held.getnnz(1)
    return [[np.mean((held @ lists).multiply(held).sum(1).A1 / (sizes * (sizes - 1)))]]


def recommend(lines, _):
    from pyarrow import parquet
    from scipy import sparse
    from sparse_dot_topn import sp_matmul_topn

    (carts, items), model = _float_matrix(lines), parquet.read_table("partners.parquet")
    sides = tuple(pc.index_in(model[side], items).to_numpy() for side in ("left_item", "right_item"))
    weights = sparse.csr_matrix((model["score"].fill_null(0).to_numpy(), sides), (len(items), len(items)), np.float32)
    weights -= 1e9 * sparse.identity(len(items), np.float32)  # No cart is offered what it holds.
    return _cells(sp_matmul_topn(carts, weights, 5, threshold=0, n_threads=-1), lines["order_id"].unique(), items)


def cart_weights(lines, _):
    from benchmarks.peers import best_of_each, ease

    matrix, items = _float_matrix(lines)
    common = np.argsort(-matrix.getnnz(0))[:EASE_ITEMS]
    return _cells(best_of_each(ease(150, matrix[:, common]), 100), items.take(common), items.take(common))


def customer_offers(lines, _):
    """ALS is the quickest of the offers suite's peers that learn from other customers."""
    from implicit.als import AlternatingLeastSquares

    owned, items = _float_matrix(_keyed(lines["customer"], lines["sku"]))
    model = AlternatingLeastSquares(32, 20, alpha=5, random_state=0, use_gpu=False)
    model.fit(owned, show_progress=False)
    offers, scores = model.recommend(np.arange(owned.shape[0]), owned, 10)
    return pa.table({"item": items.take(offers.ravel()), "score": scores.ravel()})


def _pyfim(lines, n, **arguments):
    import fim

    return fim.fpgrowth(data.to_lists(lines), supp=-n, **arguments)


def itemsets(lines, n):
    return _pyfim(lines, n)


def closed(lines, n):
    return _pyfim(lines, n, target="c")


def maximal(lines, n):
    return _pyfim(lines, n, target="m")


def rules(lines, n):
    return _pyfim(lines, n, target="r", conf=50, mode="o", zmin=2, report="abhscl")


def count_itemsets(lines, n):
    return _pyfim(lines, n, report="#").items()


def containing(lines, n):
    """It mines only the baskets that hold the item."""
    holders = lines.filter(pc.field("sku") == Path("item.txt").read_text())["order_id"]
    return _pyfim(lines.filter(pc.field("order_id").isin(holders)), n)


def read_csv(path, columns):
    return arrow_csv.read_csv(path, convert_options=arrow_csv.ConvertOptions(include_columns=columns))


def connect(url):
    if url.startswith("sqlite:///"):
        from adbc_driver_sqlite import dbapi
    else:
        from adbc_driver_postgresql import dbapi
    return dbapi.connect(url.removeprefix("sqlite:///"))


def fetch(url, query):
    with connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(query)
        lines = cursor.fetch_arrow_table()
    if "ordered_at" in lines.column_names:  # SQLite holds times as text.
        return lines.drop_columns("ordered_at").append_column("ordered_at", lines["ordered_at"].cast("timestamp[us]"))
    return lines


def load(url, tables):
    """Replace some tables, which have no keys, in one transaction."""
    with connect(url) as connection, connection.cursor() as cursor:
        for name, rows in tables.items():
            cursor.adbc_ingest(f"their_{name}", rows, mode="replace")
        connection.commit()


def main(source, columns, min_count, *names):
    """From a database, the results go to its tables. From a CSV file, they are printed."""
    is_database, query = "://" in source, f"SELECT {columns} FROM order_lines"
    lines = fetch(source, query) if is_database else read_csv(source, columns.split(","))
    results = {name: globals()[name](lines, int(min_count)) for name in names}
    if is_database:
        load(source, results)
        return
    for rows in results.values():
        if isinstance(rows, pa.Table):
            arrow_csv.write_csv(rows, sys.stdout.buffer)
        else:
            csv.writer(sys.stdout).writerows(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
