"""Picks the best rows of a result table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.arrays import as_arrow, as_numpy, empty_batch, first_of_each, starts_of
from fpcore.codes import ColumnCodes, TupleCodes
from fpcore.errors import ArgumentError, suggest
from fpcore.measures import DEFINITIONS, LOWEST_FIRST, Counts
from fpcore.ordering import order_by
from fpcore.values import listed, places_in


def _losses(table: pa.Table, rank_by: str | None) -> NDArray[np.float64]:
    """A column as doubles where lower is better."""
    rankable = [name for name in table.column_names if name in (*DEFINITIONS, "size", "count")]
    rank_by = rank_by or ("support_count" if "support_count" in rankable else "count")
    if rank_by not in rankable:
        fix = (
            f"Mine with measures=[{rank_by!r}] to add it."
            if rank_by in DEFINITIONS
            else suggest(str(rank_by), rankable)
        )
        raise ArgumentError(f"rank_by={rank_by!r} is not a column of this result. {fix}")
    values = as_numpy(table[rank_by].combine_chunks().cast(pa.float64()), np.float64)
    return values if rank_by in LOWEST_FIRST else -values


def _take(table: pa.Table, rows: NDArray[np.int64]) -> pa.Table:
    """Like `Table.take`, which would first join all the chunks into one."""
    order = np.argsort(rows)
    batches = table.to_batches()
    starts = starts_of(np.array([len(batch) for batch in batches]))
    parts = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    taken = [batch.take(as_arrow(part - start)) for batch, part, start in zip(batches, parts, starts, strict=False)]
    return pa.Table.from_batches(taken, table.schema).take(as_arrow(np.argsort(order)))


def best_rows(table: pa.Table, n: int, rank_by: str | None) -> pa.Table:
    """The `n` best rows, best first. Ties keep the table's order."""
    losses = _losses(table, rank_by)
    rows = np.arange(len(losses)) if n >= len(losses) else np.flatnonzero(losses <= np.partition(losses, n)[n])
    return _take(table, rows[np.argsort(losses[rows], kind="stable")[:n]])


def recommendations(
    table: pa.Table,
    kind: str,
    by: tuple[str, ...],
    arguments: Mapping[str, Any],
    cart: Iterable[Any],
    n: int,
    rank_by: str,
    fold: str | None,
) -> pa.Table:
    if kind not in ("pairs", "rules"):
        raise ArgumentError(f"recommend() works on pairs and rules, not on {kind}.")
    cart = listed(cart)

    def in_cart(items: pa.Array) -> NDArray[np.bool_]:
        codes = ColumnCodes("item")
        encoded = codes.encode(items)
        return np.isin(encoded, places_in("cart", cart, codes.distinct(), fold))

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
        if not (arguments.get("directed") or "per_item" in arguments or "right_only" in arguments):
            turned = _turned(batch.filter(in_cart(batch["right_item"])))
            firing.append(turned.filter(turned["confidence"].to_numpy() >= float(arguments.get("min_confidence", 0))))
    rows = pa.Table.from_batches(firing).combine_chunks()
    rows = rows.filter(~in_cart(rows["right_item"].combine_chunks()))
    rows = rows.take(np.lexsort((_losses(rows, "support_count"), _losses(rows, rank_by))))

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
    return rows.select(kept).rename_columns([name if name in by else names.get(name, name) for name in kept])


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
