"""Association rules, made by splitting each frequent itemset into a left and a right side."""

from fpcore.model.measures import DEFINITIONS, OF_VALUES
from fpcore.model.schema import Kind

RULES = Kind(
    name="rules",
    row_noun="rules",
    main_measure="support_count",
    plain_form="{left_items}->{right_items}:{support_count}",
    pictures=("bars", "scatter"),
    makes_offers=True,
    optional_measures=(*DEFINITIONS, *OF_VALUES),
)
