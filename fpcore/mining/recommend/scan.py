"""Suggests items for one cart, by scanning the mined rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, empty_batch, first_of_each
from fpcore.columnar.codes import ColumnCodes, TupleCodes
from fpcore.columnar.equality import Equality, places_in
from fpcore.columnar.ordering import order_by
from fpcore.columnar.values import as_list
from fpcore.errors import ArgumentError
from fpcore.mining.recommend import RECOMMENDATIONS
from fpcore.model.measures import DEFINITIONS, Counts
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role, Schema
from fpcore.model.top import check_rank_by, losses_of


def recommend(mined: MinedTable, cart: Iterable[Any], n: int, rank_by: str) -> MinedTable:
    table, kind, by = mined.rows, mined.schema.kind.name, mined.schema.by
    if kind not in ("pairs", "rules"):
        raise ArgumentError(f"recommend() works on pairs and rules, not on {kind}.")
    check_rank_by(mined.schema, rank_by)
    item_type = mined.schema[mined.schema.names(Role.ITEM)[0]].sql_type
    equality = Equality((item_type.fold,) if item_type and item_type.fold else ())
    cart = as_list(cart, "cart")

    def in_cart(items: pa.Array) -> NDArray[np.bool_]:
        codes = ColumnCodes("item")
        encoded = codes.encode(items)
        return np.isin(encoded, places_in("cart", cart, codes.distinct(), equality))

    firing = []
    for batch in table.to_batches() or [empty_batch(table.schema)]:
        if kind == "rules":
            lefts = batch["left_items"]
            unmet = np.bincount(
                pc.list_parent_indices(lefts).to_numpy()[~in_cart(lefts.flatten())], minlength=len(batch)
            )
            firing.append(_one_right_item_a_row(batch.filter(unmet == 0)))
            continue
        firing.append(batch.filter(in_cart(batch["left_item"])))
        if not mined.schema.is_directed:
            turned = _turned(batch.filter(in_cart(batch["right_item"])))
            firing.append(
                turned.filter(turned["confidence"].to_numpy() >= float(mined.run.arguments.get("min_confidence", 0)))
            )
    rows = pa.Table.from_batches(firing).combine_chunks()
    rows = rows.filter(~in_cart(rows["right_item"].combine_chunks()))
    rows = rows.take(np.lexsort((losses_of(rows, "support_count"), losses_of(rows, rank_by))))

    def number(names: tuple[str, ...]) -> NDArray[np.int32]:
        columns = [ColumnCodes(name).encode(rows[name].combine_chunks()) for name in names]
        return TupleCodes(len(names)).encode(columns) if names else np.zeros(len(rows), np.int32)

    best = np.sort(np.unique(number((*by, "right_item")), return_index=True)[1])
    segments = number(by)[best]
    order = order_by(segments)
    rows = rows.take(best[order][first_of_each(segments[order], n)])
    names = {"right_item": "item", "right_label": "label"}
    measures = [name for name in ("support_count", "confidence", "lift", rank_by) if name in rows.column_names]
    kept = [*by, *(name for name in names if name in rows.column_names), *dict.fromkeys(measures)]
    rows = rows.select(kept).rename_columns([name if name in by else names.get(name, name) for name in kept])
    label = "label" if "right_label" in kept else None
    columns = [*(mined.schema[name] for name in by), Column("item", Role.ITEM, item_type, label)]
    columns += [Column(label, Role.LABEL, nullable=True)] if label else []
    columns += [Column(name, Role.MEASURE) for name in dict.fromkeys(measures)]
    return replace(mined, rows=rows, schema=Schema(RECOMMENDATIONS, tuple(columns), ("item",), is_ranked=True))


def _one_right_item_a_row(rules: pa.RecordBatch) -> pa.RecordBatch:
    rows = rules.take(pc.list_parent_indices(rules["right_items"]))
    for name in {"right_items", "right_labels"} & set(rules.column_names):
        rows = rows.append_column(name[:-1], rules[name].flatten())
    return rows.select(sorted(rows.column_names))


def _turned(pairs: pa.RecordBatch) -> pa.RecordBatch:
    """The same pairs in the other direction."""
    columns = dict(zip(pairs.column_names, pairs.columns, strict=True))
    for part in ("item", "label"):
        if f"left_{part}" in columns:
            columns[f"left_{part}"], columns[f"right_{part}"] = pairs[f"right_{part}"], pairs[f"left_{part}"]
    both, left, right = (pairs[name].to_numpy() for name in ("support_count", "left_count", "right_count"))
    # Exact: the support is the nearest double to a ratio of integers below 2**31.
    counts = Counts(both, right, left, np.rint(both / pairs["support"].to_numpy()).astype(np.int64))
    columns |= {name: as_arrow(DEFINITIONS[name](counts)) for name in columns.keys() & DEFINITIONS.keys()}
    return pa.RecordBatch.from_pydict(columns)
