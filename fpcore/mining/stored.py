"""Turns a Parquet file's table back into the mined table that was written."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import leaves
from fpcore.columnar.codes import ColumnCodes, row_codes
from fpcore.errors import Hinted, InputError
from fpcore.mining.kinds import ITEMSETS, KINDS, PAIRS, RECOMMENDATIONS, RULES, TREE
from fpcore.model import stored
from fpcore.model.measures import DEFINITIONS
from fpcore.model.mined import MinedTable, Run
from fpcore.model.mined_items import MinedItems
from fpcore.model.schema import Column, Role, Schema

#: Format 1 stored the rows alone. Each of its kinds is known by its first columns after the segments. With those come
#: its key, and the names of its item columns' labels.
_FORMAT_1 = (
    (
        PAIRS,
        ("left_item", "right_item"),
        ("left_item", "right_item"),
        {"left_item": "left_label", "right_item": "right_label"},
    ),
    (RULES, ("left_items", "right_items"), (), {"left_items": "left_labels", "right_items": "right_labels"}),
    (ITEMSETS, ("items", "size"), (), {"items": "labels"}),
    (TREE, ("node", "item", "count"), ("node",), {"item": "label"}),
    (RECOMMENDATIONS, ("item",), ("item",), {"item": "label"}),
)


def restore(table: pa.Table, source: str) -> MinedTable:
    if stored.has_metadata(table):
        return stored.from_stored(table, KINDS, source)
    schema = _infer_schema(table, source)
    baskets = 0
    if len(table) and not schema.by and "support" in table.column_names:
        baskets = round(table["support_count"][0].as_py() / table["support"][0].as_py())
    mined = MinedTable(
        table, schema, Run(source, rows_read=0, rows_dropped={}, baskets=baskets, items=0, arguments={}, seconds={})
    )
    # Plain pairs do not say whether they stand for both directions, nor at what confidence.
    can_recommend = schema.kind.offers is not None and schema.is_directed
    return replace(mined, mined_items=_gather_mined_items(mined)) if can_recommend else mined


def _infer_schema(table: pa.Table, source: str) -> Schema:
    names = table.column_names
    for kind, first_columns, key, labels in _FORMAT_1:
        start = names.index(first_columns[0]) if first_columns[0] in names else len(names)
        if tuple(names[start : start + len(first_columns)]) != first_columns or kind.main_measure not in names:
            continue
        columns = [Column(name, Role.SEGMENT) for name in names[:start]]
        for name in names[start:]:
            if name in labels:
                label = labels[name] if labels[name] in names[start:] else None
                columns.append(Column(name, Role.ITEM, label=label, nullable=kind.is_tree))
            elif name in labels.values():
                columns.append(Column(name, Role.LABEL, nullable=True))
            elif name == "rank":
                columns.append(Column(name, Role.RANK))
            else:
                columns.append(Column(name, Role.MEASURE if name in (*DEFINITIONS, "size", "count") else Role.DETAIL))
        has_lists = "rank" in names[start:]
        return Schema(
            kind,
            tuple(columns),
            ("left_item", "rank") if has_lists else key,
            is_ranked=has_lists or kind in (TREE, RECOMMENDATIONS),
            is_directed=has_lists or kind is not PAIRS,
        )
    raise InputError(
        Hinted(
            f"{source} is not a result that fpcore wrote. To mine a file of order lines,",
            python="use read_file.",
            command="give it as the source.",
        )
    )


def _gather_mined_items(mined: MinedTable) -> MinedItems:
    """The items that occur in the rows. Each segment is given no ranks, since its sales are not known."""
    rows, schema = mined.rows, mined.schema

    def flat(names: list[str]) -> pa.Array:
        return pa.concat_arrays([leaves(rows[name].combine_chunks()) for name in names])

    sides = [schema[name] for name in schema.names(Role.ITEM)]
    items = flat([side.name for side in sides])
    first_uses = pa.array(np.unique(ColumnCodes("item").encode(items), return_index=True)[1])
    labels = flat([side.label for side in sides if side.label]).take(first_uses) if sides[0].label else None
    first_rows = np.zeros(1, np.int64)
    if schema.by:
        first_rows = np.unique(row_codes(rows.select(schema.by)), return_index=True)[1]
    return MinedItems(
        items=items.take(first_uses),
        rank_items=np.zeros(0, np.int32),
        segment_ranks=np.zeros(len(first_rows) + 1, np.int64),
        labels=labels,
        segments={name: rows[name].take(first_rows).combine_chunks() for name in schema.by},
        knows_best_sellers=False,
    )
