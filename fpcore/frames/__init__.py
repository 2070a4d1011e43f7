"""Reads baskets from pandas, Polars and Arrow frames."""
