"""Every kind of result, by its name. A result that was stored in a file finds its kind again here."""

from fpcore.mining.attach import ATTACH_RATES
from fpcore.mining.avoided import AVOIDED_PAIRS
from fpcore.mining.compare import COMPARISON
from fpcore.mining.evaluate import EVALUATION
from fpcore.mining.itemsets import ITEMSETS
from fpcore.mining.pairs import PAIRS
from fpcore.mining.partners import PARTNERS
from fpcore.mining.recommend import RECOMMENDATIONS
from fpcore.mining.rules import RULES
from fpcore.mining.sets import COUNTS
from fpcore.mining.tree import TREE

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
