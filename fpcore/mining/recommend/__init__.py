"""Suggests items for carts, from a table that was mined earlier."""

from fpcore.model.schema import Kind

RECOMMENDATIONS = Kind(
    name="recommendations",
    row_noun="recommendations",
    main_measure="support_count",
    plain_form="{item}",
)
