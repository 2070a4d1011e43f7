"""Frequent itemsets, found by FP-growth. `_search.pyx` holds the search."""
