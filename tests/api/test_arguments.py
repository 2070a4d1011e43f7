"""The public functions hand their arguments on by name, so one that nothing takes would be ignored in silence."""

import inspect

import pytest

import fpcore
from fpcore import Baskets, Result
from fpcore.db.frame_table import frame_table
from fpcore.db.write import TableWrite, write_tables
from fpcore.encoding.layouts.options import TableOptions
from fpcore.files.options import FileOptions
from fpcore.mining.avoided import AvoidedOptions
from fpcore.mining.compare import CompareOptions
from fpcore.mining.customer_offers.miner import CustomerOfferOptions
from fpcore.mining.options import ItemsetOptions, MiningOptions, PairOptions, PartnerOptions, RuleOptions
from fpcore.mining.sequences.options import FollowerOptions, SequenceOptions
from fpcore.model.columns import Roles

TAKERS = {
    fpcore.read_sql: [Roles.of, TableOptions],
    fpcore.read_file: [Roles.of, TableOptions, FileOptions.of],
    fpcore.from_frame: [Roles.of, TableOptions],
    fpcore.write_sql: [frame_table, Result.to_sql],
    Result.to_sql: [TableWrite, write_tables],
    Baskets.partners: [PartnerOptions],
    Baskets.customer_offers: [CustomerOfferOptions],
    Baskets.pairs: [PairOptions],
    Baskets.attach_rates: [MiningOptions],
    Baskets.avoided_pairs: [AvoidedOptions],
    Baskets.compare: [CompareOptions],
    Baskets.count: [MiningOptions],
    Baskets.itemsets: [ItemsetOptions],
    Baskets.rules: [RuleOptions],
    Baskets.followed_by: [FollowerOptions],
    Baskets.sequences: [SequenceOptions],
    Baskets.count_itemsets: [ItemsetOptions],
    Baskets.tree: [MiningOptions],
}


@pytest.mark.parametrize("function", TAKERS, ids=lambda function: function.__name__)
def test_every_keyword_is_taken(function):
    parameters = inspect.signature(function).parameters.values()
    keywords = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    taken = {name for taker in TAKERS[function] for name in inspect.signature(taker).parameters}
    assert keywords - taken <= {"progress"}
