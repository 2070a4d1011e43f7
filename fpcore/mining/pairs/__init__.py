"""Pairs of items that occur together, counted along the FP-tree's header lists."""
