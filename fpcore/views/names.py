"""Finds a result's sides, and names its items and segments as people know them."""

from typing import Any, TypeAlias

from fpcore.columnar.printable import printable
from fpcore.columnar.text import python_text
from fpcore.model.schema import Role, Schema

Row: TypeAlias = dict[str, Any]


def sides(schema: Schema) -> tuple[str, ...]:
    """Return the columns that say what a row is about: two for pairs and rules, left first, and one for itemsets."""
    return schema.names(Role.ITEM, Role.CATEGORY)


def first_present(schema: Schema, *names: str) -> str | None:
    """Return the first of these measures or details that the result has."""
    present = schema.names(Role.MEASURE, Role.DETAIL)
    return next((name for name in names if name in present), None)


def names_first(schema: Schema) -> list[str]:
    """Order the columns for reading: each side's labels take its place, and the codes behind them go last."""
    labelled = [column.name for column in schema.columns if column.label]
    return [column.label or column.name for column in schema.columns if column.role is not Role.LABEL] + labelled


def item_names(schema: Schema, row: Row, side: str) -> list[str]:
    """Name the items on one side of a row, each by its label where it has one."""
    label_column = schema[side].label
    items = _as_list(row[side])
    labels = _as_list(row[label_column]) if label_column else [None] * len(items)
    names = (item if label is None else label for item, label in zip(items, labels, strict=True))
    return ["" if name is None else printable(python_text(name).strip()) for name in names]


def segment_name(schema: Schema, row: Row) -> str:
    return ", ".join(printable(f"{name}={python_text(row[name])}") for name in schema.by)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
