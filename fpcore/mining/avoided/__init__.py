"""Pairs of items that meet less often than chance would have them, such as substitutes."""

from fpcore.model.schema import Kind

AVOIDED_PAIRS = Kind(
    name="avoided_pairs",
    row_noun="avoided pairs",
    main_measure="q_value",
    plain_form="{left_item},{right_item}:{support_count}",
    pictures=("gaps",),
)
