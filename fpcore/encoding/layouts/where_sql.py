"""DuckDB, cut off from all files and from the machine's zone, and the parse trees that it gives."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from fpcore.errors import require

Node = dict[str, Any]

_SANDBOX = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
}
_SETTINGS = (
    "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false; SET lock_configuration = true"
)


class Sandbox:
    """Parses, prints and evaluates expressions over the rows of one batch. Close it after use."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        self.duckdb = require("duckdb", "duckdb")
        self._params = params
        self._connection = self.duckdb.connect(config=_SANDBOX)
        self._connection.execute(_SETTINGS)

    def close(self) -> None:
        self._connection.close()

    def parse(self, statement: str) -> Node:
        return json.loads(self._connection.execute("SELECT json_serialize_sql(?)", [statement]).fetchall()[0][0])

    def expression(self, sql: str, *parts: Node) -> Node:
        """Parse an expression, and put `parts` in the places of $1, $2 and so on."""
        tree = select_of(self.parse(f"SELECT {sql}"))["select_list"][0]
        for node in [node for node in nodes_in(tree) if node.get("class") == "PARAMETER"]:
            overwrite(node, parts[int(node["identifier"]) - 1])
        return tree

    def query(self, statement: str, expression: Node) -> "Query":
        """Return a statement in which the expression takes the place of $1."""
        tree = self.parse(statement)
        overwrite(next(node for node in nodes_in(tree) if node.get("class") == "PARAMETER"), expression)
        sql = self._connection.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]
        return Query(sql, {name: self._params[name] for name in parameters_in(expression)})

    def run(self, query: "Query", rows: pa.Table) -> Any:
        """Run a query, which calls the rows `batch`."""
        self._connection.register("batch", _Stream(rows))
        return self._connection.execute(query.sql, query.params)


class Query(NamedTuple):
    sql: str
    params: dict[str, Any]


class _Stream:
    """Shows DuckDB a table as a plain Arrow stream. Given the table itself, it would import `pyarrow.dataset`."""

    def __init__(self, rows: pa.Table) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__
        self.__arrow_c_schema__ = rows.schema.__arrow_c_schema__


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


def select_of(statement: Node) -> Node:
    return statement["statements"][0]["node"]


def operands_of(node: Node) -> list[Node]:
    """The expressions that an operator or a function takes, or that a CASE chooses among."""
    sides = [
        node[side] for side in ("left", "right", "input", "lower", "upper", "child", "else_expr") if node.get(side)
    ]
    # DuckDB 2 keeps a function's operands in "arguments", and DuckDB 1 in "children".
    arguments = node.get("children", []) + [argument["expression"] for argument in node.get("arguments", [])]
    return sides + arguments + [check["then_expr"] for check in node.get("case_checks", [])]


def column_of(node: Node) -> str | None:
    """The name of the column that a node is, in lower case, since DuckDB's names ignore case."""
    return node["column_names"][0].casefold() if "column_names" in node else None


def columns_in(tree: Any) -> set[str]:
    return {name for node in nodes_in(tree) if (name := column_of(node))}


def parameters_in(tree: Node) -> set[str]:
    return {node["identifier"] for node in nodes_in(tree) if node.get("class") == "PARAMETER"}


def overwrite(node: Node, other: Node) -> None:
    contents = dict(other)
    node.clear()
    node.update(contents)
