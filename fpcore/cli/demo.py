"""`fpcore demo`: the main job, on a made-up shop."""

import os
import random
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import click

import fpcore
from fpcore.errors import TargetError
from fpcore.result import mined_table
from fpcore.runtime.atomic import path_text
from fpcore.views.display import as_table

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
TABLES = {
    "order_lines": "order_id INTEGER, sku TEXT, name TEXT, store TEXT, ordered_on DATE",
    "products": "sku TEXT PRIMARY KEY, name TEXT, category TEXT, in_stock BOOLEAN",
}
QUERY = "SELECT * FROM item_pairs WHERE 'pasta' IN (left_item, right_item) ORDER BY lift DESC LIMIT 3"


def order_lines() -> Iterator[tuple[int, str, str, str, str]]:
    """Make the same orders every time. Each is most of a meal, and one or two other things."""
    rng = random.Random(1)
    for order in range(1, ORDERS + 1):
        meal = [item for item in rng.choice(MEALS) if rng.random() < CHANCE_OF_PART]
        store, day = rng.choice(["north", "south"]), FIRST_DAY + timedelta(order // ORDERS_A_DAY)
        for item in meal + rng.sample(ODDS_AND_ENDS, rng.randint(1, 2)):
            yield order, item, item.title(), store, str(day)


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
                shop.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
                shop.execute(f"DELETE FROM {table}")
            shop.executemany("INSERT INTO order_lines VALUES (?, ?, ?, ?, ?)", order_lines())
            shop.executemany("INSERT INTO products VALUES (?, ?, ?, ?)", products())
    except sqlite3.Error as error:
        raise TargetError(f"Could not make the demo at {path!r}: {error}. Give another path.") from error


def run_demo(path: str) -> None:
    make_shop(path_text(path))
    click.echo(f"Made a shop in {path}. This mines its order lines and writes the pairs back:\n")
    click.echo(f'    baskets = fpcore.read_sql({path!r}, "order_lines", basket="order_id", item="sku")')
    click.echo(f'    baskets.pairs(min_count=5).to_sql({path!r}, "item_pairs")\n')
    pairs = fpcore.read_sql(path, "order_lines", basket="order_id", item="sku").pairs(min_count=5)
    click.echo(f"{pairs.to_sql(path, 'item_pairs')}\n\n{as_table(mined_table(pairs))}\n")
    click.echo(f'What goes with pasta?\n\n    sqlite3 {shlex.quote(path)} "{QUERY}"\n')
    with closing(sqlite3.connect(path)) as shop:
        for left, right, count, *_, lift in shop.execute(QUERY):
            click.echo(f"{left} + {right}: {count} orders, {lift:.1f} times as many as by chance")
