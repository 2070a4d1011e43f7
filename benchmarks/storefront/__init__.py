"""The "also bought" table: how fast it is made and used, and how good its lists are."""

from benchmarks.storefront import carts, hit_rates, lists


def run():
    lists.run()
    carts.run()
    hit_rates.run()
