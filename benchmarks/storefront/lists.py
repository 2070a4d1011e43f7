"""Each item's ten best partners, from loaded baskets and from table to table."""

from functools import partial

import numpy as np
import pyarrow as pa
import similaripy
import sp_matmul_rs
import sparse_dot_topn
from scipy import sparse

import fpcore
from benchmarks import data, databases, peers
from benchmarks.storefront import models, shops
from benchmarks.timing import apart, beside, geometric_mean, judge, measured, race, row, table
from fpcore.runtime.parallel import usable_cpus

N = 10
SIMILARIPY = {"support_count": similaripy.dot_product, "cosine": similaripy.cosine, "jaccard": similaripy.jaccard}


def matrices(lines):
    """Items by baskets, and baskets by items, as the peers like them. Then the items."""
    matrix, items = peers.basket_matrix(lines)
    matrix = sparse.csr_matrix(matrix, dtype=np.float32)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix.T.tocsr(), matrix, items


def with_similaripy(measure, by_item, by_basket):
    """An item is its own best partner there, so it is asked for one more."""
    options = {"verbose": False, "format_output": "csr", "num_threads": usable_cpus()}
    return SIMILARIPY[measure](by_item, by_basket, k=N + 1, **options)


def contenders_for(measure, by_item, by_basket):
    contenders = {"similaripy": partial(with_similaripy, measure, by_item, by_basket)}
    if measure == "cosine":
        by_item = sparse.csr_matrix(by_item.multiply(1 / np.sqrt(by_item.sum(axis=1))), dtype=np.float32)
        by_basket = by_item.T.tocsr()
    if measure != "jaccard":
        for peer in sparse_dot_topn, sp_matmul_rs:
            contenders[peer.__name__] = partial(
                peer.sp_matmul_topn, by_item, by_basket, N + 1, sort=True, n_threads=usable_cpus()
            )
    return contenders


def best_times(contenders, **options):
    return race({name: lambda work=work: (work(), None)[1] for name, work in contenders.items()}, **options)


def by_measure():
    table("Top 10 for each item (milliseconds)", "Baskets", "Measure", "fpcore", "Best peer", "Its time")
    ratios = []
    for name, lines in shops.by_length().items():
        baskets, (by_item, by_basket, _) = shops.baskets_of(lines), matrices(lines)
        for measure in SIMILARIPY:
            ours = {"fpcore": partial(baskets.partners, N, rank_by=measure)}
            times = best_times(ours | contenders_for(measure, by_item, by_basket))
            own = times.pop("fpcore")
            peer = min(times, key=times.get)
            ratios.append(times[peer] / own)
            row(name, measure, 1000 * own, peer, beside(f"{measure} on {name}", 1000 * times[peer], 1000 * own, 2))
    geometric_mean("top 10 against the best peer", ratios, 3)


def against_ourselves():
    table(
        "The slower rankings, as multiples",
        "Baskets",
        "log_likelihood / cosine",
        "p_value / cosine",
        "Tuned / pinned",
        "For carts",
    )
    ratios = []
    for name, lines in shops.by_length().items():
        baskets = shops.baskets_of(shops.timed_lines("online_retail") if name == "long" else shops.with_times(lines))
        for_carts = partial(baskets.partners, 100)
        rankings = {each: each for each in ("cosine", "log_likelihood", "p_value", "auto")}
        rankings["pinned"] = baskets.partners(N).run.ranking
        contenders = {each: partial(baskets.partners, N, rank_by=ranking) for each, ranking in rankings.items()}
        contenders["carts"] = partial(for_carts, tune_for="cart")
        contenders["carts pinned"] = partial(for_carts, rank_by=contenders["carts"]().run.ranking)
        times = best_times(contenders)
        pairs = [("log_likelihood", "cosine"), ("p_value", "cosine"), ("auto", "pinned"), ("carts", "carts pinned")]
        ratios.append([times[slow] / times[fast] for slow, fast in pairs])
        row(name, *ratios[-1])
    means = np.exp(np.log(ratios).mean(axis=0))
    limits = {"log_likelihood": 2, "p_value": 2, "tuning": 4, "tuning for carts": 4}
    row(
        "Geometric mean",
        *(judge(what, mean, at_most=most) for (what, most), mean in zip(limits.items(), means, strict=True)),
    )


def cost_of_cart_lists(contender):
    """The seconds and the bytes that it takes to give each of 10,000 items 100 weights, from loaded baskets."""
    baskets = shops.baskets_of(data.generate(1_000_000, 10_000))
    matrix = models.matrix_of(baskets)
    work = {
        "fpcore": lambda: baskets.partners(100, rank_by="size=0.6,popularity=0.1,prior=10,ridge=60"),
        "EASE": lambda: peers.best_of_each(peers.ease(150, matrix, most_items=None), 100),
    }
    return measured(work[contender])[1:]


def against_ease():
    table("Lists for carts, pinned, at 10,000 items", "Cost", "fpcore", "EASE")
    (seconds, peak), (their_seconds, their_peak) = (apart(cost_of_cart_lists, each) for each in ("fpcore", "EASE"))
    row("Seconds", seconds, beside("time of cart lists", their_seconds, seconds, 10))
    row("GB", peak / 1e9, beside("memory of cart lists", their_peak / 1e9, peak / 1e9, 10))


def similaripy_script(db):
    """ADBC in, ADBC out, to a table with no key and no filled rows."""
    with db.adbc() as connection, connection.cursor() as cursor:
        cursor.execute("SELECT order_id, sku FROM order_lines")
        by_item, by_basket, items = matrices(cursor.fetch_arrow_table())
        best = with_similaripy("cosine", by_item, by_basket).tocoo()
        others = best.row != best.col
        columns = {"left_item": items.take(best.row[others]), "right_item": items.take(best.col[others])}
        cursor.adbc_ingest("item_pairs", pa.table(columns | {"score": best.data[others].astype(np.float64)}))
        connection.commit()


def fpcore_job(db):
    baskets = fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku")
    baskets.partners(N, rank_by="cosine").to_sql(db.url, "item_pairs")


def table_to_table():
    table("Table to keyed table, top 10 by cosine (seconds)", "Baskets", "Database", "fpcore", "ADBC + similaripy")
    ratios = []
    with databases.both() as both:
        for name, lines in shops.by_length().items():
            for db in both:
                db.load(lines)
                times = race({"fpcore": partial(fpcore_job, db), "peer": partial(similaripy_script, db)}, db.drop_pairs)
                ratios.append(times["peer"] / times["fpcore"])
                row(name, db.name, times["fpcore"], f"{times['peer']:.3g} ({ratios[-1]:.1f}x)")
    geometric_mean("table to table against similaripy", ratios, 1.5)


def run():
    by_measure()
    against_ourselves()
    against_ease()
    table_to_table()
