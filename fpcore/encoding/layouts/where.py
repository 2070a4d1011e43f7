"""Keeps the rows that meet `where=`, a batch at a time. DuckDB parses and evaluates the SQL, cut off from all files."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, is_text
from fpcore.encoding.layouts.table import Batch, Positions, Table
from fpcore.encoding.layouts.where_types import MACROS, Node, convert_text_columns, nodes_in
from fpcore.errors import ArgumentError, InputError, require
from fpcore.model.columns import Roles, find_column, find_columns
from fpcore.runtime.arguments import list_parameters

#: DuckDB gets at most this many rows at once, which bounds the memory of the decoded columns.
PART_ROWS = 1 << 20

_SANDBOX = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
}
#: Quoted text and comments, which stay as they are, or else a parameter as in `qty > :least`.
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--.*|/\*(?s:.*?)\*/|(?<![:\w]):([^\W\d]\w*)""")
_POSITION = "(position)"
#: SQL's own words that DuckDB parses as if they were columns.
_KEYWORDS = ("current_date", "current_timestamp", "current_time", "localtime", "localtimestamp")


class RowFilter:
    """One condition, for one table. Close it after use."""

    def __init__(self, table: Table, where: str, params: Mapping[str, Any] | None, roles: Roles) -> None:
        self._duckdb = require("duckdb", "duckdb")
        self._table, self._roles = table, roles
        self._params = {name: _as_python(value) for name, value in (params or {}).items()}
        list_parameters(where, self._params)  # DuckDB takes the lists as they are, so only the check is needed.
        self._connection = self._duckdb.connect(config=_SANDBOX)
        self._connection.execute(f"{MACROS}; SET enable_progress_bar = false; SET lock_configuration = true")
        self._condition = _PARAMETER.sub(lambda match: f"${match[1]}" if match[1] else match[0], where)
        tree = self._parse()
        _check_parameters(tree, self._params)
        #: The places of the columns that the condition reads, by the names that it calls them.
        self.places = _find_columns_in(tree, table)
        self._queries: dict[pa.Schema, str] = {}

    def close(self) -> None:
        self._connection.close()

    def filter(self, batches: Iterable[Batch], places: list[int]) -> Iterator[Batch]:
        """Return the matching rows of the columns at `places`."""
        for batch in batches:
            for first in range(0, len(batch) or 1, PART_ROWS):
                part = batch.part(first, first + PART_ROWS) if len(batch) > PART_ROWS else batch
                yield part.take(self._matching_rows(part), places)

    def _parse(self) -> Node:
        # Text that parses both bare and in brackets is one expression: it can neither close them nor add a clause.
        for condition in (f"({self._condition}\n)", self._condition):
            tree = self._serialize(f'SELECT "{_POSITION}" FROM batch WHERE {condition}')
            if tree["error"] or len(tree["statements"]) != 1:
                raise ArgumentError(f"where= must be one SQL condition: {tree.get('error_message', 'it has a ;')}.")
        if any(node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION") for node in nodes_in(_condition_of(tree))):
            raise ArgumentError(
                "where= sees one row at a time, and cannot read a table or a file. Use params= instead."
            )
        return tree

    def _serialize(self, sql: str) -> Node:
        return json.loads(self._connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])

    def _to_sql(self, tree: Node) -> str:
        return self._connection.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]

    def _matching_rows(self, batch: Batch) -> Positions:
        columns = {name: self._table.values(batch, place) for name, place in self.places.items()}
        rows = pa.table({_POSITION: as_arrow(np.arange(len(batch), dtype=np.int64)), **columns})
        with self._sql_errors():
            if rows.schema not in self._queries:
                self._queries[rows.schema] = self._typed_query(rows)
            query = self._queries[rows.schema]
            try:
                return self._run(query, rows)
            except (self._duckdb.DataError, self._duckdb.InvalidInputException) as error:
                self._run(query, rows[:0])  # This fails too if the fault is in the condition and not in a cell.
                row = self._first_failing_row(query, rows)
                cells = ", ".join(f"{name} is {column[row].as_py()!r}" for name, column in columns.items())
                raise InputError(
                    f"where= fails on {batch.locate(row)}, in which {cells[:200]}: {_first_line(error)}. Mend the "
                    "cell, or say in the condition how to read it, with TRY_CAST, replace or strptime."
                ) from error

    def _typed_query(self, rows: pa.Table) -> str:
        """Return the query, in which text that is compared with a number or a date is converted to one."""

        def describe(expression: Node) -> tuple[str, Any]:
            """Return an expression's SQL type, and its value where all columns are NULL."""
            tree = self._serialize(
                "SELECT typeof(x), CASE WHEN typeof(x) LIKE 'VARCHAR%' THEN x END FROM (SELECT 1 AS x FROM batch)"
            )
            inner = tree["statements"][0]["node"]["from_table"]["subquery"]["node"]
            inner["select_list"] = [expression | {"alias": "x"}]
            nulls = pa.table([pa.nulls(1, type) for type in rows.schema.types], schema=rows.schema)
            return self._execute(self._to_sql(tree), nulls, _parameters_in(expression)).fetchall()[0]

        def call(macro: str, column: Node) -> Node:
            name, time, time_format = column["column_names"][-1], self._roles.time or "", self._roles.time_format
            arguments = _quoted(name, '"')
            if macro == "as_time" and time_format is not None and name.casefold() == time.casefold():
                macro, arguments = "strptime", arguments + ", " + _quoted(time_format, "'")
            return self._serialize(f"SELECT {macro}({arguments})")["statements"][0]["node"]["select_list"][0]

        tree = self._parse()
        texts = {field.name.casefold() for field in rows.schema if is_text(field.type)}
        convert_text_columns(_condition_of(tree), texts, describe, call)
        return self._to_sql(tree)

    def _execute(self, query: str, rows: pa.Table, parameters: Iterable[str]) -> Any:
        self._connection.register("batch", _Stream(rows))
        return self._connection.execute(query, {name: self._params[name] for name in parameters})

    def _run(self, query: str, rows: pa.Table) -> Positions:
        return np.asarray(self._execute(query, rows, self._params).fetchnumpy()[_POSITION], np.intp)

    def _first_failing_row(self, query: str, rows: pa.Table) -> int:
        first, last = 0, len(rows)
        while last - first > 1:
            middle = (first + last) // 2
            try:
                self._run(query, rows[first:middle])
                first = middle
            except self._duckdb.Error:
                last = middle
        return first

    @contextmanager
    def _sql_errors(self) -> Iterator[None]:
        try:
            yield
        except self._duckdb.Error as error:
            raise ArgumentError(
                f"where= cannot be applied to {self._table.source}: {_first_line(error)}. "
                "Where a column's type is not plain from what it is compared with, CAST it."
            ) from error


class _Stream:
    """Shows DuckDB a table as a plain Arrow stream. Given the table itself, it would import `pyarrow.dataset`."""

    def __init__(self, rows: pa.Table) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__
        self.__arrow_c_schema__ = rows.schema.__arrow_c_schema__


def _as_python(value: Any) -> Any:
    """DuckDB takes no NumPy number, and no collection but a list or a tuple."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return value
    return list(map(_as_python, value))


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _condition_of(tree: Node) -> Node:
    return tree["statements"][0]["node"]["where_clause"]


def _parameters_in(tree: Node) -> set[str]:
    return {node["identifier"] for node in nodes_in(tree) if node.get("class") == "PARAMETER"}


def _check_parameters(tree: Node, params: Mapping[str, Any]) -> None:
    used = _parameters_in(tree)
    for name in sorted(used - params.keys()):
        raise ArgumentError(f"where= uses :{name}, but params= gives it no value.")
    for name in params.keys() - used:
        raise ArgumentError(f"params= gives {name!r}, but where= has no :{name}.")


def _find_columns_in(tree: Node, table: Table) -> dict[str, int]:
    references = (node["column_names"][0] for node in nodes_in(_condition_of(tree)) if "column_names" in node)
    # DuckDB's names ignore letter case, so each is given to it once.
    spellings = {name.casefold(): name for name in references}.values()
    names = [name for name in spellings if name.lower() not in _KEYWORDS or find_column(name, table.names) is not None]
    return find_columns(names, table.names, table.source)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].partition("Error: ")[2].rstrip(".!")[:300]
