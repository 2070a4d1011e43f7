"""The commands. Each is a function whose parameters are its groups of options, and whose docstring is its help."""

from fpcore.cli.commands.analysis import attach_rates, avoided_pairs, compare, count
from fpcore.cli.commands.first_look import demo, summary
from fpcore.cli.commands.mining import itemsets, pairs, rules, tree
from fpcore.cli.commands.storefront import evaluate, partners, recommend

#: In the order in which `--help` lists them.
COMMANDS = [
    demo,
    summary,
    pairs,
    itemsets,
    rules,
    tree,
    partners,
    recommend,
    evaluate,
    attach_rates,
    avoided_pairs,
    count,
    compare,
]
