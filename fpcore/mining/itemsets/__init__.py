"""Frequent itemsets, found by FP-growth. `_search.pyx` holds the search."""

from fpcore.model.schema import Kind

ITEMSETS = Kind(
    name="itemsets",
    row_noun="itemsets",
    main_measure="support_count",
    plain_form="{items}:{support_count}",
    pictures=("bars",),
)
