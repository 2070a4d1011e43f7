"""Makes `qty > 0` compare numbers where `qty` is text, as every column of a text file is.

It works on DuckDB's own parse tree, in which it wraps each such use of a column in a conversion.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from fpcore.errors import ArgumentError

Node = dict[str, Any]
#: Returns an expression's SQL type, and its value if that is constant text.
Describe = Callable[[Node], tuple[str, Any]]
#: Returns the expression that calls a macro on a column.
Call = Callable[[str, Node], Node]

#: DuckDB would call NaN greater than any number, and take `01/02/03` for a day of the year 1.
MACROS = r"""
    CREATE MACRO as_number(x) AS nullif(CAST(x AS DOUBLE), 'NaN'::DOUBLE);
    CREATE MACRO as_long_number(x) AS CAST(x AS DECIMAL(38, 10));
    CREATE MACRO as_time(x) AS
        CAST(CASE WHEN x NOT SIMILAR TO '\d{4}.*' THEN error('it is not an ISO date') ELSE x END AS TIMESTAMP)
"""

_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "^", "abs", "round", "floor", "ceil", "sign", "sqrt"}
_DATE_PARTS = {"year", "quarter", "month", "week", "day", "dayofweek", "isodow", "hour", "date_part", "date_trunc"}
_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM")
_MEMBERSHIPS = ("COMPARE_IN", "COMPARE_NOT_IN", "OPERATOR_COALESCE")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")


def nodes_in(tree: Any) -> Iterator[Node]:
    """Yield every node of a parse tree, each before those below it."""
    pending = [tree]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            yield part
            pending.extend(part.values())
        elif isinstance(part, list):
            pending.extend(part)


def convert_text_columns(condition: Node, texts: set[str], describe: Describe, call: Call) -> None:
    """Change the tree so that each column in `texts` is converted wherever it meets a number or a date."""
    for node in reversed(list(nodes_in(condition))):
        operands = _operands(node)
        columns = [each for each in operands if ".".join(each.get("column_names", ())).casefold() in texts]
        others = [each for each in operands if not any(each is column for column in columns)]
        if columns and (macro := _conversion(node, columns, others, describe)):
            for column in columns:
                converted = call(macro, column)
                column.clear()
                column.update(converted)


def _operands(node: Node) -> list[Node]:
    if "class" not in node:
        return []
    sides = [node[side] for side in ("left", "right", "input", "lower", "upper") if side in node]
    # DuckDB 2 keeps a function's operands in "arguments", and DuckDB 1 in "children".
    return sides + node.get("children", []) + [argument["expression"] for argument in node.get("arguments", [])]


def _conversion(node: Node, columns: list[Node], others: list[Node], describe: Describe) -> str | None:
    """Return the macro that the text columns among a node's operands need, if any."""
    function = node.get("function_name", "").lower()
    if function in _DATE_PARTS:
        return "as_time"
    is_ordering = node["class"] in ("COMPARISON", "BETWEEN") and node["type"] not in _EQUALITIES
    is_equality = node["type"] in _EQUALITIES + _MEMBERSHIPS or function == "contains"
    if not (is_ordering or is_equality or function in _ARITHMETIC):
        return None
    if is_ordering and not others:
        names = " and ".join(repr(column["column_names"][0]) for column in columns)
        raise ArgumentError(f"where= compares {names}, which are text. CAST one to DOUBLE, TIMESTAMP or TEXT.")
    macros = [_conversion_to(*describe(other), is_ordering) for other in others]
    return next(filter(None, macros), "as_number" if function in _ARITHMETIC else None)


def _conversion_to(sql_type: str, text: str | None, is_ordering: bool) -> str | None:
    """Text such as `'5'` or `'2026-01-01'` counts as a number or a date only where it is a bound."""
    if sql_type.startswith(("DATE", "TIMESTAMP", "INTERVAL")):
        return "as_time"
    if re.match(r"U?(BIG|HUGE)INT", sql_type):  # A double would round a key of more than 15 digits.
        return "as_long_number"
    if re.match(r"U?(TINYINT|SMALLINT|INTEGER)|DECIMAL|FLOAT|DOUBLE", sql_type):
        return "as_number"
    if is_ordering and isinstance(text, str):
        return "as_number" if _NUMBER.fullmatch(text) else "as_time" if _ISO_DATE.fullmatch(text) else None
    return None
