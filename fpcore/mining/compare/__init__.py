"""Compares the pairs of two sets of baskets, such as two periods, and tests which associations changed."""

from fpcore.model.schema import Kind

COMPARISON = Kind(
    name="comparison",
    row_noun="compared pairs",
    main_measure="q_value",
    plain_form="{left_item},{right_item}:{support_count_before},{support_count}",
    pictures=("changes",),
)
