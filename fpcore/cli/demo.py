"""`fpcore demo`: the main job, on a made-up shop."""

import json
import os
import random
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import fpcore
from fpcore.baskets import Baskets
from fpcore.cli.delivery import print_text
from fpcore.cli.messages import shell_word
from fpcore.errors import TargetError
from fpcore.result import Result
from fpcore.runtime.atomic import path_text, replacing

#: Marks the file as the demo's own, so that a second run may refill it.
APPLICATION_ID = int.from_bytes(b"fpco")
MEALS = [
    ["pasta", "tomato sauce", "parmesan", "basil"],
    ["bread", "butter", "jam"],
    ["coffee", "milk", "sugar"],
    ["tortilla chips", "salsa", "beer", "limes"],
    ["cereal", "milk", "bananas"],
    ["rice", "curry paste", "coconut milk", "limes"],
]
ODDS_AND_ENDS = ["apples", "batteries", "chocolate", "eggs", "soap", "tea", "water", "yogurt"]
CATEGORIES = {
    "bakery": ["bread", "tortilla chips"],
    "dairy": ["butter", "eggs", "milk", "parmesan", "yogurt"],
    "drinks": ["beer", "coffee", "tea", "water"],
    "household": ["batteries", "soap"],
    "pantry": ["cereal", "chocolate", "jam", "pasta", "rice", "sugar"],
    "produce": ["apples", "bananas", "basil", "limes"],
    # Nobody has bought the pesto yet.
    "sauces": ["coconut milk", "curry paste", "pesto", "salsa", "tomato sauce"],
}
OUT_OF_STOCK = ["basil", "batteries"]
ORDERS, ORDERS_A_DAY, FIRST_DAY = 2000, 23, date(2026, 1, 1)
#: The chance that a shopper buys each part of a meal.
CHANCE_OF_PART = 0.7
#: Each customer likes two meals and two other things. Each liked item makes an order this many times as likely theirs.
CUSTOMERS, LIKING, GUESTS_SHARE = range(1001, 1301), 4, 0.1
TABLES = {
    "order_lines": "order_id INTEGER, sku TEXT, name TEXT, store TEXT, ordered_on DATE, customer_id INTEGER",
    "products": "sku TEXT PRIMARY KEY, name TEXT, category TEXT, in_stock BOOLEAN",
}
LIST_LENGTH, LISTS_SHOWN, HELD_OUT = 3, ["pasta", "coffee", "pesto"], timedelta(days=14)
#: The name is fixed, so that the page replaces no file but an earlier demo's.
EXPLORER = "fpcore-demo.html"
JOB = """\
# The keys are the commands' options. Those up here are for every result.
source = {shop}  # or a URL, or "${{SHOP_URL}}"
table = "order_lines"
basket = "order_id"
item = "sku"
time = "ordered_on"
# since = "365d"
# fresh_within = "36h"

[[result]]
command = "partners"
n = {length}
right_only_query = "SELECT sku FROM products WHERE in_stock"
categories_query = "SELECT sku, category FROM products"
category_rule = "different"
into = "also_bought"
output = "{page}"

[[result]]
command = "pairs"
min_count = 5
into = "item_pairs"
"""
QUERY = (
    "SELECT left_item, right_item, support_count, lift FROM item_pairs "
    "WHERE 'pasta' IN (left_item, right_item) ORDER BY lift DESC LIMIT 3"
)


def order_lines() -> Iterator[tuple[int, str, str, str, str, int | None]]:
    """Make the same orders every time. Each is most of a meal, and one or two other things."""
    rng, buyer_of = random.Random(1), _buyers()
    for order in range(1, ORDERS + 1):
        meal = [item for item in rng.choice(MEALS) if rng.random() < CHANCE_OF_PART]
        store, day = rng.choice(["north", "south"]), FIRST_DAY + timedelta(order // ORDERS_A_DAY)
        items = meal + rng.sample(ODDS_AND_ENDS, rng.randint(1, 2))
        customer = buyer_of(set(items))
        for item in items:
            yield order, item, item.title(), store, str(day), customer


def _buyers() -> Callable[[set[str]], int | None]:
    """A function that draws the customer for an order of some items, or None for a guest."""
    rng = random.Random(2)
    likes = [set().union(*rng.sample(MEALS, 2), rng.sample(ODDS_AND_ENDS, 2)) for _ in CUSTOMERS]

    def buyer_of(items: set[str]) -> int | None:
        if rng.random() < GUESTS_SHARE:
            return None
        return rng.choices(CUSTOMERS, [LIKING ** len(items & liked) for liked in likes])[0]

    return buyer_of


def products() -> Iterator[tuple[str, str, str, bool]]:
    for category, items in CATEGORIES.items():
        for item in items:
            yield item, item.title(), category, item not in OUT_OF_STOCK


def make_shop(path: str) -> None:
    file = Path(path).absolute()  # SQLite takes some relative names, such as :memory:, for no file at all.
    is_new = not os.path.exists(file)
    try:
        with closing(sqlite3.connect(file)) as shop, shop:
            if not is_new and shop.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise TargetError(f"{path} exists and is not the demo's. Give another path.")
            shop.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            for table, columns in TABLES.items():
                shop.execute(f"DROP TABLE IF EXISTS {table}")  # An earlier release's may have other columns.
                shop.execute(f"CREATE TABLE {table} ({columns})")
            shop.executemany("INSERT INTO order_lines VALUES (?, ?, ?, ?, ?, ?)", order_lines())
            shop.executemany("INSERT INTO products VALUES (?, ?, ?, ?)", products())
    except sqlite3.Error as error:
        raise TargetError(f"Could not make the demo at {path!r}: {error}. Give another path.") from error


def run_demo(path: str) -> None:
    make_shop(path_text(path))
    shop = Path(path).absolute()
    print_text(f"Made a shop in {path}. This mines its order lines and writes the pairs back:\n")
    _show_code(
        f'baskets = fpcore.read_sql({path!r}, "order_lines", basket="order_id", item="sku", time="ordered_on")',
        f'baskets.pairs(min_count=5).to_sql({path!r}, "item_pairs")',
    )
    baskets = fpcore.read_sql(shop, "order_lines", basket="order_id", item="sku", time="ordered_on")
    pairs = baskets.pairs(min_count=5)
    print_text(f"{pairs.to_sql(shop, 'item_pairs')}\n\n{pairs!r}\n\nWhat goes with pasta?\n")
    _show_code(f'sqlite3 {shell_word(path)} "{QUERY}"')
    for left, right, count, lift in _rows(shop, QUERY):
        print_text(f"{left} + {right}: {count} orders, {lift:.1f} times as many as by chance")
    _show_also_bought(baskets, path)
    _write_job(Path(path))


def _write_job(shop: Path) -> None:
    path = shop.with_name(f"{shop.stem}.toml")
    if os.path.lexists(path):  # The user may have edited it.
        print_text(f"\nThe job file {path} exists, and is left as it is. To run it:\n")
    else:
        job = JOB.format(shop=json.dumps(shop.name, ensure_ascii=False), length=LIST_LENGTH, page=EXPLORER)
        with replacing(path) as file:
            file.write(job.encode(errors="replace"))
        print_text(f"\nThe job file {path} writes both tables in one transaction, and refuses a broken feed:\n")
    _show_code(f"fpcore run {shell_word(str(path))}")


def _show_also_bought(baskets: Baskets, path: str) -> None:
    shop, page = Path(path).absolute(), str(Path(path).with_name(EXPLORER))
    baskets = baskets.with_categories(dict(_rows(shop, "SELECT sku, category FROM products")))
    in_stock = [sku for (sku,) in _rows(shop, "SELECT sku FROM products WHERE in_stock")]

    def also_bought(baskets: Baskets) -> Result:
        return baskets.partners(LIST_LENGTH, right_only=in_stock, category_rule="different")

    print_text('\nThis makes each product\'s "also bought" list, of what is in stock and from another category:\n')
    _show_code(
        "baskets = baskets.with_categories(category_of_sku)",
        f'lists = baskets.partners({LIST_LENGTH}, right_only=in_stock, category_rule="different")',
        f'lists.to_sql({path!r}, "also_bought")',
        f"lists.to_file({page!r})  # Open this page in a browser to explore them.",
    )
    lists = also_bought(baskets)
    lists.to_sql(shop, "also_bought")
    lists.to_file(page)
    for item in LISTS_SHOWN:
        offered = [row for row in lists if row.left_item == item]
        note = " (from its category, since nobody has bought it yet)" if all(row.filled for row in offered) else ""
        print_text(f"{item}: {', '.join(row.right_item for row in offered)}{note}")

    past, held_out = baskets.split(last=HELD_OUT)
    rates = next(row for row in also_bought(past).evaluate(held_out, LIST_LENGTH) if row.task == "item")
    print_text(
        f"\nMined without the last {HELD_OUT.days} days, such lists have a hit rate of {rates.hit_rate:.0%} on those "
        f"days' orders. The best sellers have {rates.best_sellers:.0%}."
    )


def _show_code(*lines: str) -> None:
    print_text("".join(f"    {line}\n" for line in lines))


def _rows(shop: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(shop)) as connection:
        return connection.execute(query).fetchall()
