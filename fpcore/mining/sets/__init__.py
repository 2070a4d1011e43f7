"""Counts the baskets that hold given sets of items, and adds up those items' values in them."""

from fpcore.model.schema import Kind

COUNTS = Kind(
    name="counts",
    row_noun="sets",
    main_measure="support_count",
    plain_form="{items}:{support_count}",
    pictures=("bars",),
)
