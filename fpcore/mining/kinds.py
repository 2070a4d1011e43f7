"""Every kind of result, by its name. A result that was stored in a file finds its kind again here."""

from fpcore.mining.evaluate import EVALUATION
from fpcore.mining.itemsets import ITEMSETS
from fpcore.mining.pairs import PAIRS
from fpcore.mining.partners import PARTNERS
from fpcore.mining.recommend import RECOMMENDATIONS
from fpcore.mining.rules import RULES
from fpcore.mining.tree import TREE

KINDS = {kind.name: kind for kind in (PAIRS, ITEMSETS, RULES, TREE, PARTNERS, RECOMMENDATIONS, EVALUATION)}
