"""Every kind of result. One that was stored in a file finds its kind again here, by name."""

from fpcore.model.measures import ALL_MEASURES, DEFINITIONS, OF_ITEMSETS, OF_RULES
from fpcore.model.schema import Counting, Kind, OfferForm, Term, TreeLinks, Unit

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
    optional_measures=OF_ITEMSETS,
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
    optional_measures=(*DEFINITIONS, *OF_RULES),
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
    is_steady=False,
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
    is_steady=False,
)
EVALUATION = Kind(
    name="evaluation",
    row_noun="hit rates",
    main_measure="hit_rate",
    plain_form="{task}:{hit_rate}",
    pictures=("intervals",),
    counting=Counting(whole="baskets"),
    is_steady=False,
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
    is_steady=False,
)
FOLLOWERS = Kind(
    name="followed_by",
    row_noun="ordered pairs",
    main_measure="customers",
    plain_form="{left_item}->{right_item}:{customers}",
    pictures=("bars", "lists", "network"),
    advice_if_empty="Lower min_customers= or lengthen within=, or loosen the other options.",
    counting=Counting(
        "customer",
        whole="customers",
        left="left_customers",
        row_phrase="Bought in this order by",
        item_phrase="Bought by",
        pair_phrase="bought the one and then the other",
    ),
    terms={
        "customers": Term(
            "Customers", "How many customers bought the left item and then the right.", Unit.COUNT, is_directional=True
        ),
        "left_customers": Term("Buyers", "How many customers bought the left item.", Unit.COUNT, is_directional=True),
        "confidence": Term(
            "Confidence",
            "Of the left item's buyers, the share that went on to buy the right.",
            Unit.SHARE,
            is_directional=True,
        ),
        "reverse_customers": Term(
            "In reverse",
            "How many customers bought the two in the other order. If about as many did, it is a taste, not an order.",
            Unit.COUNT,
            is_directional=True,
        ),
        "median_days": Term(
            "Days after",
            "The median wait from the left item to the right.",
            Unit.AMOUNT,
            is_directional=True,
            is_lowest_first=True,
        ),
        "adjusted_lift": Term(
            "Adjusted lift",
            "How many times as often the right item follows as chance would give, allowing for how much the left "
            "item's buyers buy afterwards. 1 means no link.",
            Unit.RATIO,
            is_directional=True,
        ),
    },
)
SEQUENCES = Kind(
    name="sequences",
    row_noun="sequences",
    main_measure="customers",
    plain_form="{steps}:{customers}",
    pictures=("bars",),
    counting=Counting("customer", whole="customers", row_phrase="Bought in this order by", item_phrase="Bought by"),
    terms={
        "size": Term("Size", "How many items the steps have in all.", Unit.COUNT),
        "customers": Term("Customers", "How many customers took these steps, in this order.", Unit.COUNT),
        "support": Term("Support", "The share of all customers who took these steps.", Unit.SHARE),
        "confidence": Term(
            "Confidence", "Of the customers who took the steps before the last, the share that took it too.", Unit.SHARE
        ),
    },
)
CUSTOMER_OFFERS = Kind(
    name="customer_offers",
    row_noun="offers",
    main_measure="probability",
    plain_form="{customer}->{item}:{probability}",
    pictures=("lists",),
    advice_if_empty="Check right_only= and for_customers=, or try another kind=.",
    terms={
        "probability": Term(
            "Probability", "The chance that the customer buys the item in the time ahead, if they order.", Unit.SHARE
        ),
        "times_bought": Term("Times bought", "How many of the customer's baskets held the item.", Unit.COUNT),
        "days_since": Term(
            "Days since",
            "The days from the customer's last purchase of the item to the latest basket of all.",
            Unit.AMOUNT,
            is_lowest_first=True,
        ),
    },
)
OFFER_EVALUATION = Kind(
    name="offer_evaluation",
    row_noun="precisions",
    main_measure="precision",
    plain_form="{task}:{precision}",
    pictures=("intervals",),
    counting=Counting(noun="customer", whole="customers"),
    terms={
        "task": Term("Task", "What was offered: items that the customer had bought before, new ones, or any."),
        "precision": Term("Precision", "The share of the places in a list whose item was then bought.", Unit.SHARE),
        "low": Term("Low", "The lower end of the precision's 95% interval.", Unit.SHARE),
        "high": Term("High", "The upper end of the precision's 95% interval.", Unit.SHARE),
        "recall": Term("Recall", "The share of what a customer then bought that was in their list.", Unit.SHARE),
        "ndcg": Term("NDCG", "Hits, with more credit for a higher place, over the most that a list could have."),
        "best_sellers": Term("Best sellers", "The precision of the recent best sellers.", Unit.SHARE),
        "own_favourites": Term("Own favourites", "The precision of each customer's own commonest items.", Unit.SHARE),
        "customers": Term("Customers", "How many customers' lists were judged.", Unit.COUNT),
    },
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
        CUSTOMER_OFFERS,
        OFFER_EVALUATION,
        FOLLOWERS,
        SEQUENCES,
    )
}
