"""Keeps the rows that meet `where=`, a batch at a time. DuckDB parses and evaluates the SQL."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, plain, without_views
from fpcore.columnar.values import without_numpy
from fpcore.encoding.layouts.table import SAMPLE_ROWS, Batch, Positions, Table
from fpcore.encoding.layouts.where_columns import Form, Parsed, View, read_numbers, read_times
from fpcore.encoding.layouts.where_sql import Node, Query, Sandbox, nodes_in, parameters_in, select_of
from fpcore.encoding.layouts.where_types import TypedCondition
from fpcore.encoding.parsing import decimal_advice, refuse_two_currencies
from fpcore.encoding.times import expected_time, local_times
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import Roles, find_column, find_columns, quote
from fpcore.runtime.arguments import PARAMETER, list_parameters

#: DuckDB gets at most this many rows at once, which bounds the memory of the decoded columns.
PART_ROWS = 1 << 20
#: Smaller batches are joined up to this many rows, since each costs a query and a parse of its distinct cells.
JOINED_ROWS = 1 << 17
#: Where this share of the first cells are distinct, finding a batch's repeats takes longer than parsing them.
_NEARLY_ALL = 0.99

#: Quoted text, comments and a slice's end, which stay as they are, or else a parameter.
_QUOTED_OR_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--.*|/\*(?s:.*?)\*/|:\d|""" + PARAMETER.pattern)
_ADVICE = "Mend the cell, or say in the condition how to read it, with TRY_CAST, replace or strptime."
_TIME_ADVICE = " Or name the column as time=, and give its time_format= or time_unit=."
_POSITION = "(position)"
#: SQL's own words that DuckDB parses as if they were columns.
_KEYWORDS = ("current_date", "current_timestamp", "current_time", "localtime", "localtimestamp")


@dataclass(frozen=True)
class _Part:
    """Some rows, with the columns that the condition reads."""

    batch: Batch
    condition: TypedCondition
    #: The columns that are read as they are, and those that are parsed.
    plain: dict[str, pa.Array]
    views: dict[View, Parsed]


class RowFilter:
    """One condition, for one table. Close it after use."""

    def __init__(self, table: Table, where: str, params: Mapping[str, Any] | None, roles: Roles) -> None:
        self._table, self._roles = table, roles
        params = {name: _as_python(value) for name, value in (params or {}).items()}
        list_parameters(where, params)  # DuckDB takes the lists as they are, so only the check is needed.
        self._sandbox = Sandbox(params)
        self._tree = self._parse(
            _QUOTED_OR_PARAMETER.sub(lambda match: f"${match[1]}" if match[1] else match[0], where)
        )
        _check_parameters(self._tree, params)
        #: The places of the columns that the condition reads, by the names that it calls them.
        self.places = _find_columns_in(self._tree, table)
        self._places = {name.casefold(): place for name, place in self.places.items()}
        self._conditions: dict[pa.Schema, TypedCondition] = {}
        self._queries: dict[tuple[object, ...], Query] = {}
        #: The zone of each column of times, by the cells so far.
        self._zones: dict[str, str | None] = {}

    def close(self) -> None:
        self._sandbox.close()

    def filter(self, batches: Iterable[Batch], places: list[int]) -> Iterator[Batch]:
        """Return the matching rows of the columns at `places`."""
        waiting: list[_Part] = []
        for batch in _resized(batches):
            waiting.append(self._read(batch))
            while waiting and not self._may_change_zone(waiting[-1]):
                yield self._matching(waiting.pop(0), places)
        for part in waiting:
            yield self._matching(part, places)

    def _parse(self, condition: str) -> Node:
        # Text that parses both bare and in brackets is one expression: it can neither close them nor add a clause.
        for text in (f"({condition}\n)", condition):
            statement = self._sandbox.parse(f"SELECT 1 FROM batch WHERE {text}")
            if statement["error"] or len(statement["statements"]) != 1:
                raise ArgumentError(
                    f"where= must be one SQL condition: {statement.get('error_message', 'it has a ;')}."
                )
        tree = select_of(statement)["where_clause"]
        if any(node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION") for node in nodes_in(tree)):
            raise ArgumentError(
                "where= sees one row at a time, and cannot read a table or a file. Use params= instead."
            )
        return tree

    def _read(self, batch: Batch) -> _Part:
        head = batch.part(0, 1)
        schema = pa.schema({name: self._values(head, name).type for name in self._places})
        if schema not in self._conditions:
            with self._sql_errors():
                self._conditions[schema] = TypedCondition(self._sandbox, self._tree, schema, self._roles)
        condition = self._conditions[schema]
        columns = {name: self._values(batch, name) for name in condition.plain_columns}
        return _Part(batch, condition, columns, {view: self._view(batch, condition, view) for view in condition.views})

    def _values(self, batch: Batch, name: str) -> pa.Array:
        return self._table.values(batch, self._places[name])

    def _view(self, batch: Batch, condition: TypedCondition, view: View) -> Parsed:
        place = self._places[view.column]
        cells, notation = batch.column(place), condition.notation_of(view.column)
        if pa.types.is_timestamp(cells.type):
            parsed = read_times(view.column, cells, notation)
        else:
            raw, indices = _to_parse(cells)
            distinct = self._table.decoder(place)(raw).values
            if view.form is Form.NUMBER:
                parsed = read_numbers(distinct, notation.decimal)
                condition.currencies[view.column] |= parsed.currencies
                refuse_two_currencies(view.column, condition.currencies[view.column])
                return parsed.take(indices)
            parsed = read_times(view.column, distinct, notation).take(indices)
        if parsed.values.null_count < len(batch):
            self._note_zone(view.column, parsed.values.type.tz)
        return parsed

    def _note_zone(self, column: str, zone: str | None) -> None:
        known = self._zones.setdefault(column, zone)
        if (known is None) != (zone is None):
            raise InputError(
                f"Column {column!r} mixes times that have a zone with others. Name the others' zone with time_zone=."
            )
        if known != zone:
            self._zones[column] = "UTC"

    def _may_change_zone(self, part: _Part) -> bool:
        """Whether local times must wait. Text is in the zone of its offset only if no later row has another one."""
        return self._roles.notation.time_zone is None and any(
            view.form is Form.LOCAL_TIME
            and self._zones.get(view.column) not in (None, "UTC")
            and not pa.types.is_timestamp(part.batch.cells[self._places[view.column]].type)
            for view in part.views
        )

    def _check_zones(self, condition: TypedCondition) -> None:
        for rule in condition.zone_rules:
            columns = sorted(rule.columns & self._zones.keys())
            # Given the shop's zone, a column can meet a time of either kind.
            are_zoned = set() if self._roles.notation.time_zone else {self._zones[name] is not None for name in columns}
            if len(rule.others | are_zoned) > 1:
                zones = "".join(f" The zone of {name!r} is {self._zones[name] or 'not given'}." for name in columns)
                raise ArgumentError(
                    f"where= compares a time that has a zone with one that has none.{zones} Give a bound a zone, as "
                    "in '2026-01-31 14:05Z', only if its column has one. A date, or current_date, fits either."
                )

    def _matching(self, part: _Part, places: list[int]) -> Batch:
        self._check_zones(part.condition)
        columns = {_POSITION: as_arrow(np.arange(len(part.batch), dtype=np.int64)), **part.plain}
        for view, parsed in part.views.items():
            columns[view.name] = parsed.values
            if view.form is not Form.NUMBER:
                zone = self._zones.get(view.column) if view.form is Form.LOCAL_TIME else None
                columns[view.name] = local_times(parsed.values, zone)
            if parsed.floats is not None:
                columns[View(view.column, Form.FLOAT).name] = parsed.floats
            if parsed.unread is not None:
                columns[view.unread_name] = parsed.unread
        rows = pa.table(columns)
        with self._sql_errors():
            for view, parsed in part.views.items():
                if parsed.unread is not None:
                    undecided = self._run(part, "($1) IS NULL", rows.filter(parsed.unread))
                    if len(undecided):
                        self._refuse_cell(part, view, undecided[0])
            return part.batch.take(self._run(part, "$1", rows), places)

    def _run(self, part: _Part, test: str, rows: pa.Table) -> Positions:
        """Return the positions of the rows that pass a test, in which $1 is the condition."""
        key = (part.condition, test, *rows.column_names)
        if key not in self._queries:
            statement = f"SELECT {quote(_POSITION)} FROM batch WHERE {test}"
            self._queries[key] = self._sandbox.query(statement, part.condition.guarded(rows.column_names))
        query, duckdb = self._queries[key], self._sandbox.duckdb
        try:
            return self._positions(query, rows)
        except (duckdb.DataError, duckdb.InvalidInputException) as error:
            self._positions(query, rows[:0])  # This fails too if the fault is in the condition and not in a cell.
            row = rows[_POSITION][self._first_failing_row(query, rows)].as_py()
            cells = ", ".join(f"{name} is {self._cell(part, name, row)}" for name in self.places)
            raise InputError(
                f"where= fails on {part.batch.locate(row)}, in which {cells}: {_first_line(error)}. {_ADVICE}"
            ) from error

    def _positions(self, query: Query, rows: pa.Table) -> Positions:
        return np.asarray(self._sandbox.run(query, rows).fetchnumpy()[_POSITION], np.intp)

    def _cell(self, part: _Part, name: str, row: int) -> str:
        return f"{self._values(part.batch.part(row, row + 1), name.casefold())[0].as_py()!r:.100}"

    def _refuse_cell(self, part: _Part, view: View, row: int) -> NoReturn:
        name = next(name for name in self.places if name.casefold() == view.column)
        notation = part.condition.notation_of(view.column)
        if view.form is Form.NUMBER:
            cell = self._values(part.batch.part(row, row + 1), view.column)[0].as_py()
            expected = "a number such as 1234.5, of up to 38 digits"
            advice = decimal_advice(str(cell), notation.decimal) or _ADVICE
        else:
            expected, advice = expected_time(notation), _ADVICE + _TIME_ADVICE
        raise InputError(
            f"where= fails on {part.batch.locate(row)}, in which {name} is {self._cell(part, name, row)}: "
            f"it is not {expected}. {advice}"
        )

    def _first_failing_row(self, query: Query, rows: pa.Table) -> int:
        first, last = 0, len(rows)
        while last - first > 1:
            middle = (first + last) // 2
            try:
                self._positions(query, rows[first:middle])
                first = middle
            except self._sandbox.duckdb.Error:
                last = middle
        return first

    @contextmanager
    def _sql_errors(self) -> Iterator[None]:
        try:
            yield
        except self._sandbox.duckdb.Error as error:
            raise ArgumentError(
                f"where= cannot be applied to {self._table.source}: {_first_line(error)}. "
                "Where a column's type is not plain from what it is compared with, CAST it."
            ) from error


def _to_parse(cells: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """Return the distinct cells with each cell's place among them, or the cells themselves if hardly any repeat."""
    if not pa.types.is_dictionary(cells.type) or len(cells.dictionary) > len(cells):
        cells = plain(cells)
        if len(cells[:SAMPLE_ROWS].unique()) > _NEARLY_ALL * SAMPLE_ROWS:
            return cells, None
        cells = cells.dictionary_encode()
    return without_views(cells.dictionary), cells.indices


def _resized(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Return the same rows, in batches that are neither small nor huge."""

    def form_of(batch: Batch) -> tuple[object, ...]:
        return batch.origin, batch.key_offset, [cells.type for cells in batch.cells.values()]

    for _, alike in groupby(batches, form_of):
        run: list[Batch] = []
        n_rows = 0
        for batch in alike:
            if run and n_rows + len(batch) > JOINED_ROWS:
                yield _joined(run)
                run, n_rows = [], 0
            # Batches with dictionaries of their own cannot always be joined.
            if len(batch) > JOINED_ROWS or any(pa.types.is_dictionary(cells.type) for cells in batch.cells.values()):
                yield from (batch.part(first, first + PART_ROWS) for first in range(0, len(batch) or 1, PART_ROWS))
            else:
                run.append(batch)
                n_rows += len(batch)
        if run:
            yield _joined(run)


def _joined(batches: list[Batch]) -> Batch:
    cells = {place: pa.concat_arrays([batch.column(place) for batch in batches]) for place in batches[0].cells}
    return replace(batches[0], cells=cells, numbers=np.concatenate([batch.row_numbers() for batch in batches]))


def _as_python(value: Any) -> Any:
    """DuckDB takes no NumPy number, no collection but a list or a tuple, and not every kind of zone."""
    value = without_numpy(value)
    if isinstance(value, datetime) and value.tzinfo is not None:
        return value.astimezone(UTC)
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return value
    return list(map(_as_python, value))


def _check_parameters(tree: Node, params: Mapping[str, Any]) -> None:
    used = parameters_in(tree)
    for name in sorted(used - params.keys()):
        raise ArgumentError(f"where= uses :{name}, but params= gives it no value.")
    for name in params.keys() - used:
        raise ArgumentError(f"params= gives {name!r}, but where= has no :{name}.")


def _find_columns_in(tree: Node, table: Table) -> dict[str, int]:
    for node in nodes_in(tree):  # A dotted path is one column.
        if "column_names" in node and (path := ".".join(node["column_names"])) in table.names:
            node["column_names"] = [path]
    references = (node["column_names"][0] for node in nodes_in(tree) if "column_names" in node)
    # DuckDB's names ignore letter case, so each is given to it once.
    spellings = {name.casefold(): name for name in references}.values()
    names = [name for name in spellings if name.lower() not in _KEYWORDS or find_column(name, table.names) is not None]
    return find_columns(names, table.names, table.source)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].partition("Error: ")[2].rstrip(".!")[:300]
