"""`fpcore demo`: the main job, on a made-up shop."""

import random
import shlex
import sqlite3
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
QUERY = "SELECT * FROM item_pairs WHERE 'pasta' IN (left_item, right_item) ORDER BY lift DESC LIMIT 3"


def make_shop(path: str) -> None:
    rng = random.Random(1)
    lines = []
    for order in range(1, 2001):
        meal = [item for item in rng.choice(MEALS) if rng.random() < 0.7]
        store, day = rng.choice(["north", "south"]), str(date(2026, 1, 1) + timedelta(order // 23))
        lines += [
            (order, item, item.title(), store, day) for item in meal + rng.sample(ODDS_AND_ENDS, rng.randint(1, 2))
        ]
    is_new = not Path(path).exists()
    try:
        with closing(sqlite3.connect(path)) as shop, shop:
            if not is_new and shop.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise TargetError(f"{path} exists and is not the demo's. Give another path.")
            shop.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            shop.execute(
                "CREATE TABLE IF NOT EXISTS order_lines (order_id INTEGER, sku TEXT, name TEXT, "
                "store TEXT, ordered_on DATE)"
            )
            shop.execute("DELETE FROM order_lines")
            shop.executemany("INSERT INTO order_lines VALUES (?, ?, ?, ?, ?)", lines)
    except sqlite3.Error as error:
        raise TargetError(f"Could not make the demo at {path}: {error}. Give another path.") from error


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
