"""The `left_value` and `right_value` of pairs and rules, and the `value` of itemsets."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes
from fpcore.errors import ArgumentError
from fpcore.mining.job import Job
from fpcore.mining.layout import ItemLists
from fpcore.mining.sets.trie import RankSets, sum_sets
from fpcore.model.amounts import Amounts, Limbs
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import OF_VALUES


def check_values(baskets: EncodedBaskets, measures: Collection[str]) -> None:
    """Refuse the measures if one is a value, and the baskets have none."""
    wanted = [name for name in OF_VALUES if name in measures]
    if wanted and baskets.amounts is None:
        raise ArgumentError(
            f"{wanted[0]} needs each line's value. Name its column with value= when you read the baskets."
        )


def pair_values(job: Job, lefts: Codes, rights: Codes) -> dict[str, pa.Array]:
    """For pairs of ranks, each item's value over the baskets that hold both."""
    amounts = _amounts_of(job)
    return _as_columns(amounts, sum_sets(job, RankSets.of_pairs(lefts, rights), amounts.limbs))


def joined_sides(lefts: ItemLists, rights: ItemLists) -> tuple[ItemLists, Codes]:
    """Each rule's set, which is its right side after its left, and where each side starts among those items."""
    n_rules = len(lefts.offsets) - 1
    offsets = np.concatenate([lefts.offsets[:-1], rights.offsets.astype(np.int64) + len(lefts.codes)])
    in_turn = np.arange(2 * n_rules, dtype=np.int32).reshape(2, n_rules).T.ravel()
    side_offsets, codes = take_runs(offsets, np.concatenate([lefts.codes, rights.codes]), in_turn)
    return ItemLists(side_offsets[::2], codes), side_offsets


def rule_values(job: Job, segments: Codes, lefts: ItemLists, rights: ItemLists) -> dict[str, pa.Array]:
    """For rules between lists of item codes, each side's value over the baskets that hold both sides."""
    amounts, (sets, side_offsets) = _amounts_of(job), joined_sides(lefts, rights)
    by_element = sum_sets(job, RankSets.of_items(job.ranked, segments, sets), amounts.limbs)
    return _as_columns(amounts, np.add.reduceat(by_element, side_offsets[:-1]))


def set_values(job: Job, sets: RankSets) -> pa.Array:
    """Each set's value over the baskets that hold all of it. The calling thread does the work of its own batch."""
    amounts = _amounts_of(job)
    by_element = sum_sets(job, sets, amounts.limbs, on_threads=False)
    return amounts.as_column(np.add.reduceat(by_element, sets.offsets[:-1]))


def _amounts_of(job: Job) -> Amounts:
    assert job.baskets.amounts is not None, "check_values checks this before any work is done."
    return job.baskets.amounts


def _as_columns(amounts: Amounts, by_side: Limbs) -> dict[str, pa.Array]:
    return {"left_value": amounts.as_column(by_side[0::2]), "right_value": amounts.as_column(by_side[1::2])}
