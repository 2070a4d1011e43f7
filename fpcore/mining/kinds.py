"""Every kind of result. One that was stored in a file finds its kind again here, by name."""

from fpcore.model.measures import ALL_MEASURES, DEFINITIONS, OF_VALUES
from fpcore.model.schema import Counting, Kind, OfferForm, TreeLinks

PAIRS = Kind(
    name="pairs",
    row_noun="pairs",
    main_measure="support_count",
    plain_form="{left_item},{right_item}:{support_count}",
    pictures=("network", "heatmap", "bars"),
    offers=OfferForm.PAIRS,
    optional_measures=ALL_MEASURES,
    smallest_set=2,
)
ITEMSETS = Kind(
    name="itemsets",
    row_noun="itemsets",
    main_measure="support_count",
    plain_form="{items}:{support_count}",
    pictures=("bars",),
    smallest_set=1,
)
RULES = Kind(
    name="rules",
    row_noun="rules",
    main_measure="support_count",
    plain_form="{left_items}->{right_items}:{support_count}",
    pictures=("bars", "scatter"),
    offers=OfferForm.RULES,
    optional_measures=(*DEFINITIONS, *OF_VALUES),
    smallest_set=2,
)
TREE = Kind(
    name="tree",
    row_noun="nodes",
    main_measure="count",
    plain_form="{node}->{item}:{count}:{child}:{next}:{parent}",
    pictures=("tree",),
    links=TreeLinks(node="node", parent="parent", sibling="next"),
    smallest_set=1,
)
PARTNERS = Kind(
    name="partners",
    row_noun="partners",
    main_measure="score",
    plain_form="{left_item}->{right_item}:{support_count}",
    pictures=("lists", "network"),
    offers=OfferForm.LISTS,
    smallest_set=2,
)
RECOMMENDATIONS = Kind(
    name="recommendations",
    row_noun="recommendations",
    main_measure="support_count",
    plain_form="{item}",
)
EVALUATION = Kind(
    name="evaluation",
    row_noun="hit rates",
    main_measure="hit_rate",
    plain_form="{task}:{hit_rate}",
    pictures=("intervals",),
    counting=Counting(whole="baskets"),
)
ATTACH_RATES = Kind(
    name="attach_rates",
    row_noun="attach rates",
    main_measure="support_count",
    plain_form="{item},{category}:{support_count}",
    pictures=("lists", "bars"),
)
AVOIDED_PAIRS = Kind(
    name="avoided_pairs",
    row_noun="avoided pairs",
    main_measure="q_value",
    plain_form="{left_item},{right_item}:{support_count}",
    pictures=("gaps",),
    advice_if_empty="Lower min_expected= or raise max_q=, or read more baskets.",
)
COUNTS = Kind(
    name="counts",
    row_noun="sets",
    main_measure="support_count",
    plain_form="{items}:{support_count}",
    pictures=("bars",),
    advice_if_empty="Give some sets to count.",
)
COMPARISON = Kind(
    name="comparison",
    row_noun="compared pairs",
    main_measure="q_value",
    plain_form="{left_item},{right_item}:{support_count_before},{support_count}",
    pictures=("changes",),
)

KINDS = {
    kind.name: kind
    for kind in (
        PAIRS,
        ITEMSETS,
        RULES,
        TREE,
        PARTNERS,
        RECOMMENDATIONS,
        EVALUATION,
        ATTACH_RATES,
        AVOIDED_PAIRS,
        COUNTS,
        COMPARISON,
    )
}
