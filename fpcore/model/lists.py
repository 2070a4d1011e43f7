"""Folds a ranked table into one row for each list, and unfolds it again."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import (
    as_arrow,
    as_doubles,
    as_mask,
    as_numpy,
    group_of_each,
    list_sizes,
    places_in_groups,
    starts_of,
    take_or_null,
)
from fpcore.columnar.codes import row_codes
from fpcore.columnar.equality import find
from fpcore.errors import ArgumentError
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Kind, Role, Schema, check_names

ITEMS, SCORES, LABELS = "items", "scores", "labels"
#: Lists are made this many at a time, so that their text fits Arrow's 32-bit offsets.
_LISTS_AT_ONCE = 1 << 15


def as_lists(mined: MinedTable) -> MinedTable:
    """One row for each list, with its items in the order of their ranks."""
    schema, rank = mined.schema, mined.schema.rank_column
    if rank is None:
        raise ArgumentError(
            "as_lists needs rows that have a rank, as those of partners and of pairs with per_item= do. "
            f"These {schema.kind.row_noun} have none."
        )
    key = tuple(name for name in schema.key if name != rank)
    owners = [replace(schema[name], label=None) for name in (*schema.by, *key)]
    check_names(owners, reserved=(ITEMS, SCORES, LABELS))
    item, score = schema[schema.names(Role.ITEM)[-1]], schema[_score_column(mined)]

    rows, filled = mined.rows, mined.filled()
    list_numbers = row_codes(rows.select([column.name for column in owners]))
    places = list_numbers.astype(np.int64) << 32 | as_numpy(rows[rank].combine_chunks(), np.int64)
    if (np.diff(places) < 0).any():  # The rows were sorted after they were mined.
        order = np.argsort(places)
        rows, filled = rows.take(as_arrow(order)), None if filled is None else filled[order]
    starts = starts_of(np.bincount(list_numbers))

    def batch(first: int, end: int) -> pa.RecordBatch:
        some, offsets = rows[starts[first] : starts[end]], (starts[first : end + 1] - starts[first]).astype(np.int32)
        scores = some[score.name].combine_chunks()
        elements = [some[item.name].combine_chunks(), as_arrow(as_doubles(scores), present=as_mask(scores.is_valid()))]
        elements += [some[item.label].combine_chunks()] if item.label else []
        arrays = [some[column.name].combine_chunks().take(as_arrow(offsets[:-1])) for column in owners]
        arrays += [pa.ListArray.from_arrays(as_arrow(offsets), each) for each in elements]
        return pa.RecordBatch.from_arrays(arrays, [column.name for column in columns])

    columns = (
        *owners,
        replace(item, name=ITEMS, label=item.label and LABELS),
        Column(SCORES, Role.SCORES, measure=score.measure_name),
        *([Column(LABELS, Role.LABEL, nullable=True)] if item.label else []),
    )
    n_lists = len(starts) - 1
    bounds = [*range(0, max(n_lists, 1), _LISTS_AT_ONCE), n_lists]
    return MinedTable(
        pa.Table.from_batches([batch(first, end) for first, end in pairwise(bounds)]),
        Schema(kind_of_lists(schema.kind, key), columns, key, is_ranked=True),
        replace(mined.run, arguments=mined.run.arguments | {"as_lists": True}),
        mined.inputs,
        filled_items=None
        if filled is None
        else pa.LargeListArray.from_arrays(as_arrow(starts), as_arrow(filled.view(np.uint8))),
    )


def kind_of_lists(kind: Kind, key: tuple[str, ...]) -> Kind:
    """The kind keeps its name, so that the run log and the checks treat lists as the rows that they came from."""
    plain_form = ",".join(f"{{{name}}}" for name in key) + f"->{{{ITEMS}}}"
    return replace(kind, row_noun="lists", plain_form=plain_form, pictures=(), offers=None, optional_measures=())


def as_rows(lists: MinedTable) -> MinedTable:
    """One row for each item of each list, for a view that ranks and filters rows."""
    schema, owners = lists.schema, group_of_each(list_sizes(lists.rows[ITEMS].combine_chunks()))
    has_labels = schema[ITEMS].label is not None
    own = {
        ITEMS: replace(schema[ITEMS], name="item", label="label" if has_labels else None),
        SCORES: replace(schema[SCORES], name="score", role=Role.MEASURE),
    } | ({LABELS: replace(schema[LABELS], name="label")} if has_labels else {})
    keys = (*schema.by, *schema.key)
    rows = lists.rows.select(keys).take(as_arrow(owners)).append_column("rank", as_arrow(places_in_groups(owners) + 1))
    for name, column in own.items():
        rows = rows.append_column(column.name, lists.rows[name].combine_chunks().flatten())
    columns = [*(schema[name] for name in keys), Column("rank", Role.RANK), *own.values()]
    if has_labels and (owner := schema[keys[-1]]).role is Role.ITEM:  # Its label is known if some list holds it.
        places = find(rows[owner.name].combine_chunks(), rows["item"].combine_chunks())
        rows = rows.append_column("left_label", take_or_null(rows["label"].combine_chunks(), places))
        columns = [replace(each, label="left_label") if each is owner else each for each in columns]
        columns.append(replace(own[LABELS], name="left_label"))
    kind = replace(schema.kind, row_noun="listed items", main_measure="score")
    filled = None if lists.filled_items is None else as_numpy(lists.filled_items.flatten(), np.bool_)
    unfolded = Schema(kind, tuple(columns), (*schema.key, "rank"), is_ranked=True)
    return MinedTable(rows, unfolded, lists.run, filled_rows=filled)


def _score_column(mined: MinedTable) -> str:
    """The measure that ordered each list. The `rank_by` in the run of a cart's offers is not their own."""
    schema, main = mined.schema, mined.schema.kind.main_measure
    is_mined = len(schema.names(Role.ITEM)) > 1
    return (is_mined and schema.first_measure(mined.run.arguments.get("rank_by", main))) or main
