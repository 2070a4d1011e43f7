"""Each way to mine, from a frame, a file and both databases, and by the command.

A peer's work is the same from any source, so it is timed once, and the time to fetch its columns is added.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

import fpcore
from benchmarks import databases
from benchmarks.sweep import scripts
from benchmarks.sweep.cases import ROLES, best_times, command, each_size, flags, script, shop_lines
from benchmarks.timing import judge, row

MONTH = timedelta(days=30)
#: The column of `shop_lines` for each role.
COLUMNS = {"customer": "customer", "time": "ordered_at", "by": "store", "category": "category"}
COLUMNS |= {"value": "price", "label": "name"}
SETS_COUNTED, EDITS = 1000, 100


class Feature(NamedTuple):
    #: It takes the baskets and the minimum count.
    mine: Callable
    #: The command's arguments, in which N is the minimum count.
    arguments: str
    peer: Callable
    roles: tuple[str, ...] = ()
    #: Whether the peer's rows are defined alike, so that their number must agree.
    is_alike: bool = True


def with_edits(baskets, _):
    pins, blocks = pl.read_csv("pins.csv"), pl.read_csv("blocks.csv")
    return baskets.partners(rank_by="cosine", pin=pins, block=blocks, max_per_category=2)


def compared(baskets, n, **options):
    return baskets.filter(since=scripts.MIDYEAR).compare(baskets.filter(until=scripts.MIDYEAR), min_count=n, **options)


def evaluated(baskets, _):
    past, held_out = baskets.split(share=0.2)
    return past.partners(rank_by="cosine").evaluate(held_out)


def bundles(baskets, n):
    return baskets.itemsets(min_count=n, min_size=2, max_size=2, measures=["value"]).top(10, "value", distinct=True)


FEATURES = {
    "pairs": Feature(lambda b, n: b.pairs(min_count=n), "pairs --min-count N", scripts.pairs),
    "top pairs": Feature(lambda b, n: b.pairs(top=100), "pairs --top 100", scripts.top_pairs),
    "per_item": Feature(
        lambda b, n: b.pairs(min_count=n, per_item=5, rank_by="lift"),
        "pairs --min-count N --per-item 5 --rank-by lift",
        scripts.per_item,
    ),
    "summary": Feature(lambda b, n: b.summary(), "summary", scripts.all_pairs, is_alike=False),
    "filter": Feature(
        lambda b, n: b.filter(max_basket_size=scripts.LARGEST_BASKET).pairs(min_count=n),
        f"pairs --min-count N --max-basket-size {scripts.LARGEST_BASKET}",
        scripts.small_baskets,
    ),
    "segments": Feature(
        lambda b, n: b.pairs(min_count=scripts.SEGMENT_MIN_COUNT),
        f"pairs --min-count {scripts.SEGMENT_MIN_COUNT}",
        scripts.by_store,
        ("by",),
    ),
    "labels": Feature(lambda b, n: b.pairs(min_count=n), "pairs --min-count N", scripts.labelled, ("label",)),
    "values": Feature(
        lambda b, n: b.pairs(min_count=n, measures=["left_value", "right_value"]),
        "pairs --min-count N --measure left_value --measure right_value",
        scripts.pairs_by_value,
        ("value",),
    ),
    "bundles": Feature(
        bundles,
        "itemsets --min-count N --min-size 2 --max-size 2 --measure value --sort value --limit 10 --distinct",
        scripts.bundles,
        ("value",),
    ),
    "by_category": Feature(
        lambda b, n: b.by_category().pairs(min_count=n),
        "pairs --min-count N --by-category",
        scripts.by_category,
        ("category",),
    ),
    "attach_rates": Feature(
        lambda b, n: b.attach_rates(min_count=n),
        "attach-rates --min-count N",
        scripts.attach_rates,
        ("category",),
        is_alike=False,
    ),
    "avoided_pairs": Feature(lambda b, n: b.avoided_pairs(), "avoided-pairs", scripts.avoided_pairs, is_alike=False),
    "compare": Feature(
        compared, f"compare --min-count N --since {scripts.MIDYEAR:%F}", scripts.compare, ("time",), is_alike=False
    ),
    "compare on support": Feature(
        partial(compared, on="support"),
        f"compare --min-count N --since {scripts.MIDYEAR:%F} --on support",
        scripts.compare,
        ("time",),
        is_alike=False,
    ),
    "count": Feature(lambda b, n: b.count(scripts.sets_to_count()), "count --sets-file sets.txt", scripts.count),
    "min_customers": Feature(
        lambda b, n: b.pairs(min_customers=n), "pairs --min-customers N", scripts.pairs_of_customers, ("customer",)
    ),
    "q_value for repeat buyers": Feature(
        lambda b, n: b.pairs(min_count=n, max_q=0.05),
        "pairs --min-count N --max-q 0.05",
        scripts.pairs_of_customers,
        ("customer",),
        is_alike=False,
    ),
    "by_customer": Feature(
        lambda b, n: b.by_customer().pairs(min_count=n),
        "pairs --min-count N --by-customer",
        scripts.by_customer,
        ("customer",),
    ),
    "customer_offers": Feature(
        lambda b, n: b.customer_offers(), "customer-offers", scripts.customer_offers, ("customer", "time")
    ),
    "followed_by": Feature(
        lambda b, n: b.followed_by(within=MONTH, min_customers=n),
        "followed-by --within 30d --min-customers N",
        scripts.followed_by,
        ("customer", "time"),
    ),
    "sequences": Feature(
        lambda b, n: b.sequences(within=MONTH, min_customers=n, max_size=2),
        "sequences --within 30d --min-customers N --max-size 2",
        scripts.followed_by,
        ("customer", "time"),
        is_alike=False,
    ),
    "partners": Feature(
        lambda b, n: b.partners(rank_by="cosine"), "partners --rank-by cosine", scripts.partners, is_alike=False
    ),
    "as_lists": Feature(
        lambda b, n: b.partners(rank_by="cosine").as_lists(),
        "partners --rank-by cosine --as-lists",
        scripts.partners,
        is_alike=False,
    ),
    "pins, blocks and a cap": Feature(
        with_edits,
        "partners --rank-by cosine --pin-file pins.csv --block-file blocks.csv --max-per-category 2",
        scripts.partners,
        ("category",),
        is_alike=False,
    ),
    "roll_up": Feature(
        lambda b, n: b.roll_up(pl.read_csv("parents.csv")).pairs(min_count=n),
        "pairs --min-count N --roll-up-file parents.csv",
        scripts.rolled_up,
    ),
    "weights for carts, tuned": Feature(
        lambda b, n: b.partners(100, tune_for="cart"),
        "partners -n 100 --tune-for cart",
        scripts.cart_weights,
        ("category", "time"),
        is_alike=False,
    ),
    "recommend": Feature(
        lambda b, n: fpcore.read_result("partners.parquet").recommend(b),
        "recommend partners.parquet",
        scripts.recommend,
        is_alike=False,
    ),
    "evaluate": Feature(evaluated, "evaluate --rank-by cosine", scripts.evaluate, is_alike=False),
    "itemsets": Feature(lambda b, n: b.itemsets(min_count=n), "itemsets --min-count N", scripts.itemsets),
    "closed": Feature(
        lambda b, n: b.itemsets(min_count=n, kind="closed"), "itemsets --min-count N --kind closed", scripts.closed
    ),
    "maximal": Feature(
        lambda b, n: b.itemsets(min_count=n, kind="maximal"), "itemsets --min-count N --kind maximal", scripts.maximal
    ),
    "containing": Feature(
        lambda b, n: b.itemsets(min_count=n, containing=[Path("item.txt").read_text()]),
        "itemsets --min-count N --containing-file item.txt",
        scripts.containing,
        is_alike=False,
    ),
    "count_itemsets": Feature(
        lambda b, n: b.count_itemsets(min_count=n),
        "itemsets --min-count N --count",
        scripts.count_itemsets,
        is_alike=False,
    ),
    "rules": Feature(
        lambda b, n: b.rules(min_count=n, min_confidence=0.5), "rules --min-count N --min-confidence 0.5", scripts.rules
    ),
}


def write_files(lines):
    """The source, and the small files that some features take. A variant's parent is its code less the last digit."""
    arrow_csv.write_csv(lines, "lines.csv", arrow_csv.WriteOptions(quoting_style="none"))
    skus = pc.value_counts(lines["sku"]).sort("descending", by="counts").field("values")
    arrow_csv.write_csv(pa.table({"item": skus, "parent": pc.utf8_slice_codeunits(skus, 0, -1)}), "parents.csv")
    for name, some in (("pins.csv", skus[:EDITS]), ("blocks.csv", skus[-EDITS:])):
        arrow_csv.write_csv(pa.table({"item": some[:-1], "partner": some[1:]}), name)
    Path("sets.txt").write_text("".join(f"{a},{b}\n" for a, b in pairwise(skus[:SETS_COUNTED].to_pylist())))
    Path("item.txt").write_text(skus[0].as_py())
    fpcore.from_frame(lines, **ROLES).partners(rank_by="cosine").to_file("partners.parquet")


def sources(lines, both):
    """Each source as fpcore reads it, given the roles, and as a peer fetches it, given the columns."""
    frame = lines.to_pandas()
    found = {
        "pandas": (partial(fpcore.from_frame, frame), lambda columns: pa.table(frame[columns])),
        "CSV": (partial(fpcore.read_file, "lines.csv"), partial(scripts.read_csv, "lines.csv")),
    }
    for db in both:
        db.load(lines)
        found[db.name] = (
            partial(fpcore.read_sql, db.url, "order_lines"),
            lambda columns, db=db: scripts.fetch(db.url, f"SELECT {', '.join(columns)} FROM order_lines"),
        )
    return found


@cache
def seconds_to_fetch(fetch, size, *columns):
    return best_times({"fetch": lambda: len(fetch(list(columns)))}, size, seconds=0.2)["fetch"]


def report(name, feature, lines, sources, size):
    n = size.min_count
    roles = ROLES | {role: COLUMNS[role] for role in feature.roles}
    columns = list(roles.values())

    def contender(work):
        return lambda: len(work()) if feature.is_alike else work() is None

    work = {source: lambda read=read: feature.mine(read(**roles), n) for source, (read, _) in sources.items()}
    work["peer"] = partial(feature.peer, lines.select(columns), n)
    times = best_times({key: contender(each) for key, each in work.items()}, size, seconds=0.2)
    theirs = {source: times["peer"] + seconds_to_fetch(fetch, size, *columns) for source, (_, fetch) in sources.items()}
    arguments = [n if word == "N" else word for word in feature.arguments.split()]
    cold = {"command": command(*arguments, "lines.csv", *flags(roles))}
    times |= best_times(cold | {"script": script("lines.csv", columns, n, feature.peer)}, size, seconds=0.2)
    theirs["command"] = times["script"]
    ratios = {key: judge(f"{name} through {key}, {size.rows:,} rows", theirs[key] / times[key], 1) for key in theirs}
    row(name, *(f"{1000 * times[key]:,.0f} ({ratio})" for key, ratio in ratios.items()))


def run():
    with databases.both() as both:
        for size in each_size("Features", "Feature", "pandas", "CSV", *(db.name for db in both), "The command, CSV"):
            lines = shop_lines(size)
            write_files(lines)
            readers = sources(lines, both)
            for name, feature in FEATURES.items():
                report(name, feature, lines, readers, size)
