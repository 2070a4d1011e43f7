"""Chooses the ranking for `partners`, by trying some on baskets that it holds out."""
