"""Attach rates: how often each item's baskets hold each other category."""

from fpcore.model.schema import Kind

ATTACH_RATES = Kind(
    name="attach_rates",
    row_noun="attach rates",
    main_measure="support_count",
    plain_form="{item},{category}:{support_count}",
    pictures=("lists", "bars"),
)
