"""The options of mining, from an Arrow table."""

from functools import partial
from itertools import pairwise

import duckdb
import fim
import pyarrow as pa
import pyarrow.compute as pc

import fpcore
from benchmarks import data, peers
from benchmarks.bought_next import MONTH, self_join, with_customers
from benchmarks.offers import shops as offer_shops
from benchmarks.offers import speed as offer_speed
from benchmarks.sweep.cases import ITEMS, MIN_COUNT, ROLES, report

CUSTOMERS = 20_000
BEST_PARTNERS = """
    SELECT * FROM (SELECT left_item, right_item, lift FROM pairs
        UNION ALL SELECT right_item, left_item, lift FROM pairs)
    QUALIFY row_number() OVER (PARTITION BY left_item ORDER BY lift DESC) <= 5"""
PAIRS_OF_CUSTOMERS = f"""
    SELECT a.sku, b.sku FROM lines a JOIN lines b ON a.order_id = b.order_id AND a.sku < b.sku
    GROUP BY ALL HAVING count(DISTINCT a.customer) >= {MIN_COUNT}"""
PAIRS_BY_VALUE = f"""
    WITH sold AS (SELECT order_id, sku, sum(price) AS value FROM lines GROUP BY ALL)
    SELECT a.sku, b.sku FROM sold a JOIN sold b ON a.order_id = b.order_id AND a.sku < b.sku
    GROUP BY ALL HAVING count(*) >= {MIN_COUNT} ORDER BY sum(a.value + b.value) DESC"""


def choosing(lines):
    read = partial(fpcore.from_frame, lines, **ROLES)
    counts = partial(peers.scipy_pairs, lines, MIN_COUNT)
    report(
        ("per_item", "Arrow"),
        {
            "fpcore": lambda: len(read().pairs(min_count=MIN_COUNT, per_item=5, rank_by="lift")),
            "SciPy + DuckDB": lambda: len(duckdb.from_arrow(counts()).query("pairs", BEST_PARTNERS).to_arrow_table()),
        },
    )
    report(
        ("top pairs", "Arrow"),
        {
            "fpcore": lambda: len(read().pairs(top=100)),
            "SciPy": lambda: len(counts().sort_by([("support_count", "descending")])[:100]),
        },
    )
    report(
        ("summary", "Arrow"),
        {"fpcore": lambda: read().summary() and None, "SciPy": lambda: peers.scipy_pairs(lines, 2) and None},
    )
    sizes = lines.group_by("order_id").aggregate([("sku", "count_distinct")])
    report(
        ("filter, pairs", "Arrow"),
        {
            "fpcore": lambda: len(read().filter(max_basket_size=50).pairs(min_count=MIN_COUNT)),
            "SciPy": lambda: len(
                peers.scipy_pairs(
                    lines.join(sizes.filter(pc.field("sku_count_distinct") <= 50), "order_id", join_type="left semi"),
                    MIN_COUNT,
                )
            ),
        },
    )


def segments(lines):
    """The peer gives each store its own items, so that one product serves all stores."""
    lines = lines.append_column("store", pc.utf8_slice_codeunits(lines["order_id"], -2))

    def theirs():
        skus = pc.binary_join_element_wise(lines["store"], lines["sku"], "/")
        return len(peers.scipy_pairs(pa.table({"order_id": lines["order_id"], "sku": skus}), 5))

    ours = partial(fpcore.from_frame, lines, by="store", **ROLES)
    report(("pairs by 100 stores", "Arrow"), {"fpcore": lambda: len(ours().pairs(min_count=5)), "SciPy": theirs})


def labels(lines):
    """The peer takes any name of an item, where fpcore finds the commonest."""
    lines = lines.append_column("name", pc.binary_join_element_wise("The product called", lines["sku"], " "))

    def theirs():
        names, pairs = lines.group_by("sku").aggregate([("name", "one")]), peers.scipy_pairs(lines, MIN_COUNT)
        for side in ("left", "right"):
            found = names["name_one"].take(pc.index_in(pairs[f"{side}_item"], names["sku"]))
            pairs = pairs.append_column(f"{side}_label", found)
        return len(pairs)

    ours = partial(fpcore.from_frame, lines, label="name", **ROLES)
    report(("pairs with labels", "Arrow"), {"fpcore": lambda: len(ours().pairs(min_count=MIN_COUNT)), "SciPy": theirs})


def customers(lines):
    """An order's customer is the last four digits of its key."""
    lines = lines.append_column("customer", pc.utf8_slice_codeunits(lines["order_id"], -4))
    ours = partial(fpcore.from_frame, lines, customer="customer", **ROLES)
    report(
        ("min_customers", "Arrow"),
        {
            "fpcore": lambda: len(ours().pairs(min_customers=MIN_COUNT)),
            "DuckDB": lambda: len(duckdb.from_arrow(lines).query("lines", PAIRS_OF_CUSTOMERS).to_arrow_table()),
        },
    )
    by_customer = pa.table({"order_id": lines["customer"], "sku": lines["sku"]})
    report(
        ("by_customer, pairs", "Arrow"),
        {
            "fpcore": lambda: len(ours().by_customer().pairs(min_count=MIN_COUNT)),
            "SciPy": lambda: len(peers.scipy_pairs(by_customer, MIN_COUNT)),
        },
    )


def bundles(lines):
    """Ten sets that do not overlap, by value. They are of two items, since the peer's self-join finds only those."""
    lines = lines.append_column("price", pc.utf8_length(lines["sku"]))

    def ours():
        baskets = fpcore.from_frame(lines, value="price", **ROLES)
        sets = baskets.itemsets(min_count=MIN_COUNT, min_size=2, max_size=2, measures=["value"])
        return len(sets.top(10, "value", distinct=True))

    def theirs():
        taken = set()
        for pair in duckdb.from_arrow(lines).query("lines", PAIRS_BY_VALUE).fetchall():
            if taken.isdisjoint(pair):
                taken.update(pair)
        return min(len(taken) // 2, 10)

    report(("itemsets' value, distinct top", "Arrow"), {"fpcore": ours, "DuckDB": theirs})


def merchandising(lines):
    """The peer only counts the pairs that such lists would be made from. An item's last digit is its category."""
    skus = lines["sku"].unique().to_pylist()
    edits = {"pin": list(pairwise(skus[:100])), "block": list(pairwise(skus[100:200])), "max_per_category": 2}
    read = partial(fpcore.from_frame, lines, **ROLES)
    aisles, parents = {sku: sku[-1] for sku in skus}, {sku: f"{sku[:-1]} family" for sku in skus}
    report(
        ("partners with pins, blocks and a cap", "Arrow"),
        {
            "fpcore": lambda: read().with_categories(aisles).partners(rank_by="cosine", **edits) and None,
            "SciPy": lambda: peers.scipy_pairs(lines, 1) and None,
        },
    )

    def theirs():
        families = pc.utf8_slice_codeunits(lines["sku"], 0, -1)
        return len(peers.scipy_pairs(pa.table({"order_id": lines["order_id"], "sku": families}), MIN_COUNT))

    report(
        ("roll_up, pairs", "Arrow"),
        {"fpcore": lambda: len(read().roll_up(parents).pairs(min_count=MIN_COUNT)), "SciPy": theirs},
    )


def offers():
    """The peer is the quickest of the offers suite's that learn from other customers."""
    rows = offer_shops.generate(CUSTOMERS, n_items=ITEMS)
    shape = CUSTOMERS, rows.item.max() + 1
    report(
        ("customer_offers", "pandas"),
        {"fpcore": lambda: offer_speed.ours(rows) and None, "implicit ALS": lambda: offer_speed.als(rows, shape)},
    )


def bought_next(lines):
    """The peer's self-join gives only the counts, and of the sequences only those of two steps."""
    events = with_customers(lines).drop_columns("order_id")
    read = partial(fpcore.from_frame, events, item="sku", customer="who", time="seen")
    limits = {"within": MONTH, "min_customers": MIN_COUNT}
    theirs = partial(self_join, events, MONTH, MIN_COUNT)
    report(("followed_by", "Arrow events"), {"fpcore": lambda: len(read().followed_by(**limits)), "DuckDB": theirs})
    report(
        ("sequences of two", "Arrow events"),
        {"fpcore": lambda: read().sequences(**limits, max_size=2) and None, "DuckDB": theirs},
    )


def searches(lines):
    read = partial(fpcore.from_frame, lines, **ROLES)
    report(
        ("count_itemsets", "Arrow"),
        {
            "fpcore": lambda: sum(read().count_itemsets(min_count=MIN_COUNT).values()),
            "pyfim eclat": lambda: int(sum(fim.eclat(data.to_lists(lines), supp=-MIN_COUNT, report="#").values())),
        },
    )
    item = pc.value_counts(lines["sku"]).sort("descending", by="counts")[0]["values"].as_py()

    def holders():
        return data.to_lists(lines.filter(pc.field("order_id").isin(lines.filter(pc.field("sku") == item)["order_id"])))

    # The peer mines only the baskets that hold the item. Its sets differ by that item, so totals are not compared.
    report(
        ("itemsets containing an item", "Arrow"),
        {
            "fpcore": lambda: read().itemsets(min_count=MIN_COUNT, containing=[item]) and None,
            "pyfim eclat": lambda: len(fim.eclat(holders(), supp=-MIN_COUNT)),
        },
    )


def run(lines):
    choosing(lines)
    segments(lines)
    labels(lines)
    customers(lines)
    bundles(lines)
    merchandising(lines)
    offers()
    bought_next(lines)
    searches(lines)
