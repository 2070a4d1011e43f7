"""Pairs of items that occur together, counted along the FP-tree's header lists."""

from fpcore.model.measures import ALL_MEASURES
from fpcore.model.schema import Kind

PAIRS = Kind(
    name="pairs",
    row_noun="pairs",
    main_measure="support_count",
    plain_form="{left_item},{right_item}:{support_count}",
    pictures=("network", "heatmap", "bars"),
    makes_offers=True,
    optional_measures=ALL_MEASURES,
)
