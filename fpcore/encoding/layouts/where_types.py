"""Finds out which columns a condition reads as numbers or times, where they are text as in every text file.

Each such use is pointed at a *view*: the column as `value=` or `time=` would parse it. Bounds in quotes go through
the same parsers. So DuckDB converts no text unasked, and only compares values that already have their types.
"""

import re
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, NoReturn

import pyarrow as pa

from fpcore.columnar.arrays import is_number, is_text, text_array
from fpcore.encoding.layouts.where_columns import Form, View, read_numbers, read_times
from fpcore.encoding.layouts.where_sql import Node, Sandbox, column_of, columns_in, nodes_in, operands_of, overwrite
from fpcore.encoding.parsing import decimal_advice
from fpcore.encoding.times import NAIVE, expected_time
from fpcore.errors import ArgumentError
from fpcore.model.columns import Roles, quote
from fpcore.model.notation import Notation

_ORDERINGS = {
    *("compare_lessthan", "compare_lessthanorequalto", "compare_greaterthan", "compare_greaterthanorequalto"),
    *("compare_between", "compare_not_between", "greatest", "least"),
}
#: The operands of these have one type too, but it may be text.
_EQUALITIES = {
    *("compare_equal", "compare_notequal", "compare_distinct_from", "compare_not_distinct_from", "compare_in"),
    *("compare_not_in", "contains", "list_contains", "operator_coalesce", "nullif", "case_expr"),
}
_ARITHMETIC = {
    *("+", "-", "*", "/", "//", "%", "**", "^", "mod", "pow", "power", "sqrt", "exp", "ln", "log"),
    *("abs", "sign", "round", "floor", "ceil", "ceiling", "trunc"),
}
_DATE_PARTS = {
    *("year", "quarter", "month", "week", "day", "dayofweek", "isodow", "hour", "minute", "dayname", "monthname"),
    *("date_part", "date_trunc", "date_diff", "strftime"),
}
#: These give a time that is in the zone of their operands.
_KEEPS_ZONE = {"+", "-", "operator_coalesce", "nullif", "case_expr", "greatest", "least"}
#: These take a time with its zone. Any other function sees the local time.
_TAKES_ZONE = {"timezone", "epoch", "epoch_ms", "epoch_us", "epoch_ns"}
_TIME_FORMS = (Form.LOCAL_TIME, Form.INSTANT)
_BEFORE_OFFSET = r"(\d:\d\d[\d:.]*) ?[+-][\d:]+\s*$"
_ISO_TIME = expected_time(Notation())
_LITERALS = ("CONSTANT", "PARAMETER")


class _Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    #: A date, or a bound at midnight, which can be compared with a time in any zone.
    DATE = auto()
    NAIVE = auto()
    AWARE = auto()
    INTERVAL = auto()
    OTHER = auto()


_TIMES = {_Kind.DATE, _Kind.NAIVE, _Kind.AWARE}
#: The kind of an SQL type is that of the first pattern that it matches. A list has the kind of its elements.
_KINDS = (
    (r".*VARCHAR|ENUM", _Kind.TEXT),
    (r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?\b|DECIMAL|FLOAT|DOUBLE", _Kind.NUMBER),
    (r"DATE", _Kind.DATE),
    (r"TIMESTAMP WITH TIME ZONE", _Kind.AWARE),
    (r"TIMESTAMP", _Kind.NAIVE),
    (r"INTERVAL", _Kind.INTERVAL),
    (r"", _Kind.OTHER),
)


@dataclass
class _Operand:
    node: Node
    sql_type: str
    #: Its value as text, if it is a single value that reads no column.
    bound: str | None

    @property
    def kind(self) -> _Kind:
        kind = next(kind for pattern, kind in _KINDS if re.match(pattern, self.sql_type))
        return _Kind.DATE if kind is _Kind.NAIVE and (self.bound or "").endswith(" 00:00:00") else kind


class ZoneRule(NamedTuple):
    """Times that are compared must all have a zone, or all have none. For text, only the cells can tell."""

    columns: frozenset[str]
    #: Whether each of the other times that they meet has a zone.
    others: frozenset[bool]


class TypedCondition:
    """A condition whose columns and bounds have their types. `schema` has its columns, named in lower case."""

    def __init__(self, sandbox: Sandbox, condition: Node, schema: pa.Schema, roles: Roles) -> None:
        self._sandbox = sandbox
        self._types = dict(zip(schema.names, schema.types, strict=True))
        self._time, self._notation = (roles.time or "").casefold(), roles.notation
        self._amounts = {name.casefold() for name in roles.factors}
        self._views: dict[str, View] = {}
        self.zone_rules: list[ZoneRule] = []
        #: The currencies of the bounds that each column meets. Whoever reads its cells adds theirs.
        self.currencies: defaultdict[str, set[str]] = defaultdict(set)
        self._tree = deepcopy(condition)
        for node in reversed([node for node in nodes_in(self._tree) if "class" in node]):
            self._type_operands(node)
        self.views = self._views_in(self._tree)
        #: The columns that are also, or only, read as they are.
        self.plain_columns = sorted(columns_in(self._tree) & self._types.keys())

    def notation_of(self, column: str) -> Notation:
        return self._notation if column == self._time else self._notation.for_other_columns()

    def guarded(self, names: list[str]) -> Node:
        """The condition for a batch that has these columns, which tell whether it has unread cells or floats.

        A comparison that reads an unread cell is NULL. So the condition is true or false only if that cell cannot
        change it, whatever order DuckDB evaluates it in.
        """
        tree = deepcopy(self._tree)
        pending = [tree]
        while pending:
            node = pending.pop()
            reads: Node | list[Node] = node
            if node["class"] in ("CONJUNCTION", "CASE") or node["type"] == "OPERATOR_NOT":
                pending.extend(operands_of(node))
                reads = [check["when_expr"] for check in node.get("case_checks", [])]
            self._guard(node, self._views_in(reads), names)
        return tree

    def _guard(self, node: Node, views: list[View], names: list[str]) -> None:
        numbers = [view for view in views if view.form is Form.NUMBER]
        floats = {view.name: View(view.column, Form.FLOAT).name for view in numbers}
        if floats := {exact: double for exact, double in floats.items() if double in names}:
            in_doubles = deepcopy(node)
            for each in nodes_in(in_doubles):
                if column_of(each) in floats:
                    each["column_names"] = [floats[each["column_names"][0]]]
            is_float = " OR ".join(f"{quote(exact)} IS NULL" for exact in floats)
            overwrite(node, self._sandbox.expression(f"CASE WHEN {is_float} THEN $1 ELSE $2 END", in_doubles, node))
        if is_unread := " OR ".join(quote(view.unread_name) for view in views if view.unread_name in names):
            overwrite(node, self._sandbox.expression(f"CASE WHEN {is_unread} THEN NULL ELSE $1 END", node))

    def _views_in(self, tree: Node | list[Node]) -> list[View]:
        return [self._views[name] for name in sorted(columns_in(tree)) if name in self._views]

    def _type_operands(self, node: Node) -> None:
        operation, operands = _operation_of(node), operands_of(node)
        cast = self._describe([node])[0].kind if node["class"] == "CAST" else None
        if operation not in _TAKES_ZONE and cast is not _Kind.AWARE:
            self._point([each for each in operands if self._has_zone(each)], Form.LOCAL_TIME)
        if operation in _DATE_PARTS:
            self._point([each for each in operands if self._may_be_time(each)], Form.LOCAL_TIME)
        elif cast in (_Kind.DATE, _Kind.NAIVE):
            self._type_cast_to_time(*self._describe(operands), is_strict=not node["try_cast"])
        elif operation in _ARITHMETIC:
            self._type_arithmetic(operation, self._describe(operands))
            if operation == "//" and self._views_in(node):  # DuckDB would keep the fraction of a decimal.
                overwrite(node, self._sandbox.expression("trunc($1)", node))
        elif operation in _ORDERINGS | _EQUALITIES:
            self._type_comparison(operation in _ORDERINGS, self._describe(operands))

    def _type_arithmetic(self, operation: str, operands: list[_Operand]) -> None:
        if operation in ("+", "-") and {each.kind for each in operands} & {*_TIMES, _Kind.INTERVAL}:
            self._as_times(operands)
        else:
            # As in value=, a float counts as the decimal that it prints as.
            self._point([each.node for each in operands if pa.types.is_floating(self._type_of(each.node))], Form.NUMBER)
            self._as_numbers(operands)

    def _type_comparison(self, is_ordering: bool, all_operands: list[_Operand]) -> None:
        operands = [each for each in all_operands if "NULL" not in each.sql_type]
        if len(operands) == 1 < len(all_operands):
            return
        kinds = {each.kind for each in operands}
        columns = {column_of(each.node) for each in operands}
        bounds = [each.bound for each in operands if each.kind is _Kind.TEXT and each.bound is not None]
        are_times = bool(bounds) and all(self._parse_time(bound, self._time in columns) for bound in bounds)
        if kinds & _TIMES or (are_times and self._time in columns and not self._notation.is_iso):
            self._as_times(operands)
        elif _Kind.NUMBER in kinds:
            self._as_numbers(operands)
        elif not is_ordering or _Kind.TEXT not in kinds or any(map(_is_cast_to_text, operands)):
            return
        elif kinds & {_Kind.OTHER, _Kind.INTERVAL} and len(bounds) == sum(each.kind is _Kind.TEXT for each in operands):
            return  # DuckDB reads these bounds as the other operand's type, such as a time of day.
        elif are_times or self._time in columns:
            self._as_times(operands)
        elif bounds or columns & self._amounts:
            self._as_numbers(operands)
        else:
            self._refuse_text(operands)

    def _as_numbers(self, operands: list[_Operand]) -> None:
        meets_floats = any(
            each.sql_type == "DOUBLE" and each.bound is None and not self._views_in(each.node) for each in operands
        )
        for each in operands:
            is_fraction = each.node["class"] in _LITERALS and each.sql_type.startswith(("DOUBLE", "DECIMAL"))
            if each.bound is not None and (each.kind is _Kind.TEXT or (is_fraction and not meets_floats)):
                currencies = self._write_number(each, each.bound)
                for name in columns_in([other.node for other in operands]):
                    self.currencies[self._column_behind(name)] |= currencies
            elif self._is_text_column(each.node):
                self._point([each.node], Form.NUMBER)
            elif each.kind is _Kind.TEXT and columns_in(each.node):
                self._refuse_text([each])

    def _write_number(self, operand: _Operand, bound: str) -> frozenset[str]:
        """Write a bound, which is a plain number or is written as the cells are, and return its currency."""
        texts, decimal = text_array([bound]), self._notation.decimal if operand.kind is _Kind.TEXT else None
        plain, parsed = read_numbers(texts, None), read_numbers(texts, decimal)
        if parsed.unread is not None:
            parsed = plain
        elif plain.unread is None and plain.values.to_pylist() != parsed.values.to_pylist():
            raise ArgumentError(f"where= has the bound {bound!r}, which could be two numbers. Write it without quotes.")
        if parsed.floats is not None:
            overwrite(operand.node, self._sandbox.expression(f"CAST('{parsed.floats[0].as_py()}' AS DOUBLE)"))
        elif (number := parsed.values[0].as_py()) is not None:
            digits, scale = f"{number:f}", parsed.values.type.scale
            sql_type = f"DECIMAL({min(len(digits), parsed.values.type.precision)}, {scale})"
            overwrite(operand.node, self._sandbox.expression(f"CAST('{digits}' AS {sql_type})"))
        elif operand.kind is _Kind.TEXT:
            advice = decimal_advice(bound, decimal) or (
                "Write it as one of those. To compare text in the order of its letters, CAST one side AS TEXT."
            )
            raise ArgumentError(
                f"where= has the bound {bound!r}, which is neither a number such as 1234.5 nor {_ISO_TIME}. {advice}"
            )
        return parsed.currencies

    def _as_times(self, operands: list[_Operand]) -> None:
        is_formatted = self._time in map(self._column_behind, columns_in([each.node for each in operands]))
        zoned: list[Node] = []
        others: set[bool] = set()
        for each in operands:
            if each.kind is _Kind.TEXT and each.bound is not None:
                each = self._write_time(each.node, each.bound, is_formatted)
            elif self._may_be_time(each.node):
                self._point([each.node], Form.LOCAL_TIME)
            elif each.kind is _Kind.TEXT and columns_in(each.node):
                self._refuse_text([each])
            views = self._time_views_under(each.node)
            zoned += views
            if not views and each.kind in (_Kind.NAIVE, _Kind.AWARE):
                others.add(each.kind is _Kind.AWARE)
        columns = frozenset(view.column for view in self._views_in(zoned))
        self.zone_rules.append(ZoneRule(columns, frozenset(others)))
        if True in others or (len(columns) > 1 and self._notation.time_zone is None):
            for node in zoned:
                self._point([node], Form.INSTANT)

    def _time_views_under(self, operand: Node) -> list[Node]:
        """The uses of time columns whose zone is the operand's own."""
        found, pending = [], [operand]
        while pending:
            node = pending.pop()
            if _operation_of(node) in _KEEPS_ZONE:
                pending.extend(operands_of(node))
            elif (view := self._views.get(column_of(node) or "")) and view.form in _TIME_FORMS:
                found.append(node)
        return found

    def _parse_time(self, bound: str, is_formatted: bool) -> str | None:
        """A bound as an SQL literal. It is ISO 8601, or is written as the `time=` column is."""
        literals = set()
        for notation in {Notation(), replace(self._notation, time_zone=None) if is_formatted else Notation()}:
            times = read_times("where=", text_array([bound]), notation).values
            if not times.null_count:
                clock = times.view(NAIVE).cast(pa.string())[0].as_py()
                literals.add(f"TIMESTAMPTZ '{clock}+00'" if times.type.tz else f"TIMESTAMP '{clock}'")
        if len(literals) > 1:
            raise ArgumentError(
                f"where= has the bound {bound!r}, which is one time in ISO 8601 and another in time_format=. "
                "Write it as in DATE '2026-01-31'."
            )
        return next(iter(literals), None)

    def _write_time(self, node: Node, bound: str, is_formatted: bool) -> _Operand:
        if (literal := self._parse_time(bound, is_formatted)) is None:
            raise ArgumentError(f"where= has the bound {bound!r}, which is not {_ISO_TIME}. Write it so.")
        overwrite(node, self._sandbox.expression(literal))
        return self._describe([node])[0]

    def _type_cast_to_time(self, operand: _Operand, *, is_strict: bool) -> None:
        """Keep offsets from DuckDB's cast to a type with no zone. Some versions apply them, and others drop them."""
        if is_strict and self._may_be_time(operand.node):
            self._point([operand.node], Form.LOCAL_TIME)
        elif operand.sql_type == "VARCHAR" and operand.bound is None:
            without_offset = rf"regexp_replace($1, '{_BEFORE_OFFSET}', '\1')"
            overwrite(operand.node, self._sandbox.expression(without_offset, operand.node))
        elif operand.sql_type == "VARCHAR" and re.search(_BEFORE_OFFSET, operand.bound or ""):
            raise ArgumentError(f"where= casts {operand.bound!r} to a type that has no zone. Leave the type out.")

    def _refuse_text(self, operands: list[_Operand]) -> NoReturn:
        names = " and ".join(map(repr, sorted(columns_in([each.node for each in operands]))))
        raise ArgumentError(
            f"where= compares text from {names or 'its bounds'}, and cannot tell how it is meant. "
            "CAST one side to DECIMAL(18, 6), TIMESTAMP, TIME or TEXT."
        )

    def _type_of(self, node: Node) -> pa.DataType:
        return self._types.get(column_of(node) or "", pa.null())

    def _has_zone(self, node: Node) -> bool:
        type = self._type_of(node)
        return pa.types.is_timestamp(type) and bool(type.tz or self._notation.time_zone)

    def _is_text_column(self, node: Node) -> bool:
        return is_text(self._type_of(node))

    def _may_be_time(self, node: Node) -> bool:
        has_format = not self.notation_of(column_of(node) or "").is_iso
        return self._is_text_column(node) or (has_format and is_number(self._type_of(node)))

    def _column_behind(self, name: str) -> str:
        return self._views[name].column if name in self._views else name

    def _point(self, uses: list[Node], form: Form) -> None:
        for node in uses:
            view = View(self._column_behind(column_of(node) or ""), form)
            self._views[view.name] = view
            node["column_names"] = [view.name]

    def _describe(self, nodes: list[Node]) -> list[_Operand]:
        """Ask DuckDB for the types of some expressions, and for the values of those that read no column."""
        views = {name: NAIVE if view.form in _TIME_FORMS else pa.decimal128(19) for name, view in self._views.items()}
        types = self._types | views
        nulls = pa.table({name: pa.nulls(1, type) for name, type in (types or {"none": pa.null()}).items()})
        facts = ", ".join(
            f"[typeof(${number}), {'NULL' if columns_in(node) & types.keys() else f'CAST(${number} AS TEXT)'}]"
            for number, node in enumerate(nodes, 1)
        )
        query = self._sandbox.query("SELECT $1 FROM batch", self._sandbox.expression(f"[{facts}]", *nodes))
        return [
            _Operand(node, sql_type, None if sql_type.endswith("]") else text)
            for node, (sql_type, text) in zip(nodes, self._sandbox.run(query, nulls).fetchall()[0][0], strict=True)
        ]


def _operation_of(node: Node) -> str:
    return (node.get("function_name") or node.get("comparison_type") or node["type"]).lower()


def _is_cast_to_text(operand: _Operand) -> bool:
    return operand.kind is _Kind.TEXT and operand.node["class"] in ("CAST", "COLLATE")
