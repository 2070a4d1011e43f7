"""Other ways to get the pairs, each written as its expert would. All give fpcore's eight columns, or more.

The sweep times a new process that imports this module, so libraries other than SciPy are imported where they are used.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

SELF_JOIN = (Path(__file__).parents[1] / "sql" / "self_join.sql").read_text()
#: EASE inverts a dense matrix, so for hit rates it is given only this many of the commonest items.
MOST_EASE_ITEMS = 5000


def basket_matrix(lines):
    """A baskets-by-items matrix of ones, and the items."""
    baskets, items = (lines[name].dictionary_encode().combine_chunks() for name in ("order_id", "sku"))
    cells = np.ones(len(lines), np.int32), (baskets.indices.to_numpy(), items.indices.to_numpy())
    matrix = sparse.csr_array(cells, shape=(len(baskets.dictionary), len(items.dictionary)))
    matrix.data[:] = 1
    return matrix, items.dictionary


def scipy_counts(matrix, min_count):
    """Rare items go first. Returns each pair's left column, right column and count, and every item's count."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    kept = np.flatnonzero(counts >= min_count)
    frequent = matrix[:, kept] if len(kept) < len(counts) else matrix
    together = frequent.T @ frequent
    cells = np.flatnonzero(together.data >= min_count)
    left, right = np.searchsorted(together.indptr, cells, "right") - 1, together.indices[cells]
    once = left > right
    return kept[left[once]], kept[right[once]], together.data[cells[once]].astype(np.int64), counts


def scipy_pairs(lines, min_count):
    matrix, items = basket_matrix(lines)
    left, right, both, counts = scipy_counts(matrix, min_count)
    total, lefts, rights = matrix.shape[0], counts[left], counts[right]
    columns = {"left_item": items.take(left), "right_item": items.take(right)}
    columns |= {"support_count": both, "left_count": lefts, "right_count": rights}
    return pa.table(
        columns | {"support": both / total, "confidence": both / lefts, "lift": both * total / (lefts * rights)}
    )


def ease(penalty, matrix, n=None, most_items=MOST_EASE_ITEMS):
    """All the weights, whatever `n` is. It is quicker than `numpy.linalg.inv`, since it uses Cholesky's factors."""
    from scipy import linalg

    matrix = matrix[:, :most_items]
    gram = (matrix.T @ matrix).toarray(order="F")
    gram[np.diag_indices_from(gram)] += penalty
    weights, _ = linalg.lapack.spotri(linalg.cholesky(gram, overwrite_a=True), overwrite_c=True)
    weights += np.triu(weights, 1).T
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def best_of_each(weights, n):
    """Each row's `n` highest weights, as a sparse matrix."""
    if sparse.issparse(weights):
        return weights
    n = min(n, len(weights))
    places = np.argpartition(weights, -n, axis=1)[:, -n:]
    best = np.take_along_axis(weights, places, axis=1)
    return sparse.csr_matrix((best.ravel(), places.ravel(), np.arange(len(weights) + 1) * n), weights.shape)


def duckdb_pairs(source, min_count, lines=None):
    """`source` is SQL for rows of order_id and sku. It may name the Arrow table `lines`."""
    import duckdb

    sql = f"""
        WITH distinct_lines AS MATERIALIZED (SELECT DISTINCT order_id, sku FROM {source}),
        items AS MATERIALIZED (
            SELECT sku, count(*) AS n, CAST(row_number() OVER () AS int) AS code
            FROM distinct_lines GROUP BY sku HAVING n >= {min_count}),
        coded AS MATERIALIZED (SELECT order_id, code FROM distinct_lines JOIN items USING (sku)),
        counted AS (
            SELECT l.code AS one, r.code AS other, count(*) AS n
            FROM coded l JOIN coded r ON l.order_id = r.order_id AND l.code > r.code
            GROUP BY ALL HAVING n >= {min_count}),
        total AS (SELECT count(DISTINCT order_id) AS n FROM distinct_lines)
        SELECT l.sku AS left_item, r.sku AS right_item, counted.n AS support_count,
            l.n AS left_count, r.n AS right_count,
            counted.n / total.n AS support, counted.n / l.n AS confidence, counted.n * total.n / (l.n * r.n) AS lift
        FROM counted JOIN items l ON l.code = one JOIN items r ON r.code = other, total"""
    with duckdb.connect(config={"memory_limit": "12GB"}) as connection:
        connection.execute("SET enable_progress_bar = false")
        if lines is not None:
            connection.register("lines", lines)
        return connection.sql(sql).to_arrow_table()


def fastapriori_pairs(frame, min_count):
    import fastapriori

    found = fastapriori.find_associations(
        frame, "order_id", "sku", min_support=(min_count - 0.5) / frame["order_id"].nunique(), sorted_by=None
    )
    return found[found["item_A"] < found["item_B"]]


def arrow_script(db, min_count, miner=scipy_pairs):
    """ADBC in, ADBC out, to a table with no key."""
    with db.adbc() as connection, connection.cursor() as cursor:
        cursor.execute("SELECT order_id, sku FROM order_lines")
        pairs = miner(cursor.fetch_arrow_table(), min_count)
        cursor.adbc_ingest("item_pairs", pairs)
        connection.commit()
    return len(pairs)


def duckdb_script(db, min_count):
    return arrow_script(db, min_count, lambda lines, min_count: duckdb_pairs("lines", min_count, lines))


def pandas_script(db, min_count):
    import pandas as pd

    engine = db.engine()
    pairs = fastapriori_pairs(pd.read_sql("SELECT order_id, sku FROM order_lines", engine), min_count)
    pairs.iloc[:, :8].to_sql("item_pairs", engine, index=False)
    return len(pairs)


def self_join(db, min_count):
    import sqlalchemy as sa

    code = "\n".join(line for line in SELF_JOIN.splitlines() if not line.startswith("--"))
    *steps, last = filter(str.strip, code.replace(":min_count", str(min_count)).split(";"))
    tuning = (
        ["SET work_mem = '1GB'", "SET temp_buffers = '1GB'"]
        if db.name == "Postgres"
        else ["PRAGMA temp_store = MEMORY", "PRAGMA cache_size = -1000000"]
    )
    with db.engine().begin() as connection:
        for sql in [*tuning, *steps, f"CREATE TABLE item_pairs AS {last}"]:
            connection.execute(sa.text(sql))
        return connection.execute(sa.text("SELECT count(*) FROM item_pairs")).scalar()
