"""Counts the baskets that hold given sets of items, and adds up those items' values in them."""
