"""Joins the distinct values of two columns into one ordered list."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, inverse
from fpcore.columnar.equality import Equality, find
from fpcore.columnar.ordering import sort_order


@dataclass(frozen=True)
class JoinedValues:
    values: pa.Array
    #: The place in `values` of each of our values.
    ours: Codes
    #: The place in `values` of each of their values, or -1 for a NULL.
    theirs: Codes


def join_values(ours: pa.Array, theirs: pa.Array, equality: Equality) -> JoinedValues:
    """Our values, which are distinct and in order, with those of theirs that we lack. Both have the same type."""
    is_new = (find(theirs, ours, equality) < 0) & as_mask(theirs.is_valid())
    new = theirs.take(as_arrow(np.flatnonzero(is_new)))
    new = new.take(as_arrow(sort_order(new)))
    # Of the spellings that our source would call equal, the least stands for all.
    folded = equality.fold(new)
    new = new.take(as_arrow(np.flatnonzero(find(folded, folded) == np.arange(len(new)))))

    values = pa.concat_arrays([ours, new])
    order = sort_order(values)
    if (np.diff(order[order < len(ours)]) < 0).any():
        # Our source has an order of its own, as an enum does. It says nothing of the new values, so they come last.
        order = np.arange(len(values))
    values = values.take(as_arrow(order))
    return JoinedValues(values, inverse(order)[: len(ours)], find(theirs, values, equality))
