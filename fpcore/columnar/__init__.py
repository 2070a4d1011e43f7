"""Helpers for Arrow and NumPy columns that know nothing of baskets: numbering, ordering and formatting values."""
