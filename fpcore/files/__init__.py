"""Reads baskets from files: `read.py` is the way in. `output/` writes results to files."""
