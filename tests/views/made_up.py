"""Small results of made-up kinds, whose columns have names that no view knows."""

import pyarrow as pa

from fpcore.model.mined import MinedTable, Run
from fpcore.model.schema import Column, Counting, Kind, Role, Schema, Term, Unit
from fpcore.result import Result

NAMES = {"t": "Tea", "j": "Jam", None: None}
BUYERS = Counting("customer", "buyers", "first_buyers", row_phrase="Bought next by", item_phrase="Bought by")


def _names(items):
    return list(map(_names, items)) if isinstance(items, list) else NAMES[items]


def _result(kind, columns, **shape):
    """`columns` has each column's role and values. Item columns get labels."""
    own = [
        Column(name, role, label=f"{name}_label" if role in (Role.ITEM, Role.REASON) else None)
        for name, (role, _) in columns.items()
    ]
    values = {name: cells for name, (_, cells) in columns.items()}
    labels = {column.label: _names(values[column.name]) for column in own if column.label}
    schema = Schema(kind, (*own, *(Column(name, Role.LABEL) for name in labels)), **shape)
    run = Run("shop", rows_read=9, rows_dropped={}, baskets=6, items=2, arguments={}, seconds={})
    return Result(MinedTable(pa.table(values | labels), schema, run))


OFFERS = _result(
    Kind("offers", "offers", "chance", "{offer}", ("lists",), terms={"chance": Term("Chance", "", Unit.SHARE)}),
    {
        "shopper": (Role.CUSTOMER, ["ann", "ann", "bob"]),
        "rank": (Role.RANK, [1, 2, 1]),
        "offer": (Role.ITEM, ["j", "t", "t"]),
        "chance": (Role.MEASURE, [0.5, 0.25, None]),
        "cause": (Role.REASON, ["t", None, None]),
    },
    key=("shopper", "rank"),
    is_ranked=True,
)
FOLLOWERS = _result(
    Kind(
        "followers",
        "pairs",
        "buyers",
        "{first}->{then}",
        ("lists", "bars", "network"),
        counting=BUYERS,
        terms={"wait": Term("Wait", "The days between.", is_lowest_first=True)},
    ),
    {
        "first": (Role.ITEM, ["t", "t"]),
        "then": (Role.ITEM, ["j", "t"]),
        "buyers": (Role.MEASURE, [3, 2]),
        "first_buyers": (Role.MEASURE, [4, 4]),
        "confidence": (Role.MEASURE, [0.75, 0.5]),
        "wait": (Role.MEASURE, [7.0, 2.5]),
    },
)
JOURNEYS = _result(
    Kind("journeys", "sequences", "buyers", "{path}", ("bars",), counting=BUYERS),
    {"path": (Role.ITEM, [[["t", "j"], ["t"]], [["t"], ["t"]]]), "buyers": (Role.MEASURE, [4, 3])},
)
