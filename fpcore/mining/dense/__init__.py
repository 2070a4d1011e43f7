"""Counts pairs by intersecting bitsets, where there are few items and each is in many baskets."""
