"""Reads SQLite in packed chunks: one JSON array a column, which keeps NULLs, types and any text apart."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, TableClause, exc, false, func, select, text, true, union_all

from fpcore.columnar.arrays import as_arrow, as_text_type, string_buffers, strings_from
from fpcore.db.base._unpack import parse_json_integers, split_json
from fpcore.db.base.connection import always_in_transaction
from fpcore.db.base.failures import error_code
from fpcore.db.base.packed import (
    CHUNK_BITS,
    Chunk,
    Chunks,
    NeedsSaferPacking,
    PackedReader,
    SourceChanged,
    TooLargeForOneChunk,
)
from fpcore.db.base.sql import CrossJoin, Prefixed, Query, run, sql_column
from fpcore.db.base.transaction import pragma
from fpcore.db.base.twins import Twin
from fpcore.encoding.canonical import column_array
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import DecodedValues, SqlType

#: A table is read in about 40 ranges, within these bounds. Small ones keep a small job's memory small.
RANGE_ROWS = 20_000, 100_000

# A tag keeps the storage class. A real that is not whole has no exact text, and is left to look irregular.
_TAGGED = (
    "CASE typeof({0}) WHEN 'text' THEN 't' || {0} WHEN 'blob' THEN 'b' || hex({0}) WHEN 'real' THEN "
    "CASE WHEN {0} = CAST({0} AS INTEGER) THEN 'r' || CAST({0} AS INTEGER) ELSE 0.5 END ELSE {0} END"
)
_UNTAG: dict[str, Callable[[str], Any]] = {"t": str, "b": bytes.fromhex, "r": lambda whole: float(int(whole))}
# From 3.45 a blob that happens to be valid JSONB is no longer an error, so it is made to look irregular.
_PLAIN = "{0}" if sqlite3.sqlite_version_info < (3, 45) else "CASE WHEN {0} >= x'' THEN 0.5 ELSE {0} END"
# Text that a JSON function made would be packed as the value that it spells. Joining it to nothing makes it plain.
_UNMARKED = "CASE typeof({0}) WHEN 'text' THEN {0} || '' WHEN 'blob' THEN 0.5 ELSE {0} END"

_JOIN_ELEMENTS = (
    "LEFT JOIN json_each(CASE WHEN json_type({0}) NOT IN ('array', 'null') THEN 'malformed' ELSE {0} END) e ON 1 = 1"
)

# If a collation calls any two of these equal, the database is asked about the real values.
_PROBES = ["a", "A", "a ", " a", "\xe1", "\xc1", "a\u0301", "a-", "a1", "a01", "\xdf", "ss"]


class SqliteReader(PackedReader):
    def lock_source(self) -> None:
        """The first read of a database file starts its snapshot, and refreshes the connection's copy of its schema."""
        self.given.execute(self.link.connection, self.given.query.where(false())).close()

    def prepare(self) -> None:
        roles, table = self.source.roles, self.source.table
        self.integer_columns: dict[str, bool] = {}
        self.rowid = ""
        calls_json = any(re.match("json|->", str(step.p4)) for step in self._explain("", self.source.query))
        self.usual_form = _UNMARKED if calls_json else _PLAIN
        declared: dict[str, str] = {}
        if table is not None:
            types = "SELECT lower(name), type FROM pragma_table_xinfo(\0, \0)"
            declared = dict(run(self.link.connection, types, table.name, table.schema).all())
        for name in self.source.names:
            type = declared.get(name.lower(), "")
            if re.fullmatch(r"[\w ]+(\([\d, ]+\))?", type) and type.upper() != "ANY":
                self.sql_types[name] = SqlType("sqlite", type)
        if not roles.basket:
            if roles.label:
                raise ArgumentError("label= needs one item a row, so it needs basket= too.")
            self.sql_types.pop(roles.item, None)
            self.source = self.source.unnested(
                "e.value", lambda query, lists: query.suffix_with(_JOIN_ELEMENTS.format(lists))
            )
        elif table is not None and sqlite3.sqlite_version_info >= (3, 37):
            self.rowid = next((name for name in ("rowid", "_rowid_", "oid") if name not in declared), "")
            self._choose_ranges()
        if self.ranges is None:
            # A plus keeps outer queries from converting values, such as '007' in a UNION with an integer column.
            columns = [sql_column(f"+c{i}").label(f"c{i}") for i in range(len(self.source.names))]
            self.source = replace(self.source, query=select(*columns).select_from(self.source.query.subquery("given")))
            self.one_chunk = self._streamed(self.source.query, CHUNK_BITS) is None

    def _choose_ranges(self) -> None:
        connection, table = self.link.connection, self.source.table
        assert table is not None
        listed = run(connection, "SELECT schema, type = 'table' AND NOT wr FROM pragma_table_list(\0)", table.name)
        homes = {schema: plain for schema, plain in listed if table.schema in (None, schema)}
        if not self.rowid or list(homes.values()) != [1]:
            return
        # Another connection has other attached databases, and its functions may answer differently.
        self.alone = "main" not in homes
        if self.source.filtered:
            steps = self._explain("QUERY PLAN", self.source.query)
            if len(steps) > 1 or not steps[0][-1].startswith("SCAN"):
                return
            self.alone |= bool(re.search(r"(?i)\w\(|current_", str(self.source.query.whereclause)))

        cuts = self._cuts(table.sql)
        self.ranges = [
            {"fpcore_first": first, "fpcore_last": end - 1} for first, end in pairwise([-(2**63), *cuts, 2**63])
        ]

    def _cuts(self, table: str) -> Sequence[int]:
        """The rowids at which ranges start, after the first."""
        connection, rowid, (fewest, most) = self.link.connection, self.rowid, RANGE_ROWS
        ends = f"SELECT (SELECT min({rowid}) FROM {table}), (SELECT max({rowid}) FROM {table})"
        low, high = run(connection, ends).one()
        if low is None or high - low < fewest:
            return []
        # Counting all the rows takes a scan, so some short runs of rowids show whether one in eight is in use.
        starts = range(low, high, (high - low) // 32 + 1)
        runs = (f"(SELECT count(*) FROM {table} WHERE {rowid} BETWEEN {at} AND {at + 255})" for at in starts)
        if run(connection, f"SELECT {' + '.join(runs)}").scalar() >= len(starts) * 256 // 8:
            size = min(max((high - low) // 40, fewest), most)
            return range(low + size, high, size)
        cuts = []
        step = f"SELECT {rowid} FROM {table} WHERE {rowid} >= \0 ORDER BY {rowid} LIMIT 1 OFFSET {fewest}"
        while (low := run(connection, step, low).scalar()) is not None:
            cuts.append(low)
        return cuts

    def aggregates(self) -> list[str]:
        forms = [_TAGGED if name in self.careful else self.usual_form for name in self.source.names]
        return [f"json_group_array({form.format(f'c{i}')})" for i, form in enumerate(forms)]

    def unpack(self, chunk: Chunk) -> list[pa.Array]:
        return [self._unpack(name, packed) for name, packed in zip(self.source.names, chunk, strict=True)]

    def _unpack(self, name: str, packed: str | bytes) -> pa.Array:
        data = bytearray(packed, "utf-8") if isinstance(packed, str) else bytearray(packed)
        if self.integer_columns.get(name, True) and name not in self.careful:
            integers = parse_json_integers(data)
            if integers and not integers[1].any():
                return pa.nulls(len(integers[0]))
            # The first chunk with a value decides whether the column is kept as numbers or as JSON text.
            if self.integer_columns.setdefault(name, integers is not None):
                if integers is None:
                    raise NeedsSaferPacking(name)
                return as_arrow(integers[0], present=integers[1])
        offsets = split_json(data)
        if offsets is None:
            raise NeedsSaferPacking(name)
        data[-1:] = b","  # so that the last value looks as it does elsewhere
        return strings_from(offsets, data)

    def decode(self, name: str, raw: pa.Array) -> DecodedValues:
        if not len(raw):
            # With no value and no declared type to go by, a new result table must take whatever comes later.
            declared = self.sql_types.setdefault(name, SqlType("sqlite", ""))
            return DecodedValues(raw.cast(pa.int64() if "INT" in declared.name.upper() else pa.string()))
        if raw.type == pa.int64():
            return DecodedValues(raw)
        offsets, data = string_buffers(raw)
        if name not in self.careful and (data[offsets[:-1]] == ord('"')).all() and not (data == ord("\\")).any():
            texts = as_text_type(pc.binary_slice(raw, 1, -2))
            return DecodedValues(texts, same=self._rank(name, texts) if self._collates(name) else None)

        values = json.loads(b"[" + data.tobytes()[:-1] + b"]")
        if name in self.careful:
            values = [_UNTAG[value[0]](value[1:]) if isinstance(value, str) else value for value in values]
        integers = {value for value in values if isinstance(value, int)}
        values = [int(value) if value in integers else value for value in values]  # 1.0 is 1 where both occur
        groups: list[Any] = values
        if any(isinstance(value, str) for value in values) and self._collates(name):
            ranks = self._rank(name, pa.array([value if isinstance(value, str) else None for value in values]))
            groups = [
                (rank,) if isinstance(value, str) else value
                for value, rank in zip(values, ranks.to_pylist(), strict=True)
            ]
        numbers: dict[Any, int] = {}
        same = np.array([numbers.setdefault(group, len(numbers)) for group in groups], np.int64)
        return DecodedValues(column_array(self.source.roles, name, values), same=as_arrow(same))

    def _collates(self, name: str) -> bool:
        """Whether the column's collation calls different texts equal. A built-in one is noted for the result."""
        ranks = self._ranks(name, _PROBES)
        known = ("NOCASE", "ascii_lower") if ranks[0] == ranks[1] else ("RTRIM", "ascii_rtrim_whitespace")
        if len(set(ranks)) == len(ranks) - 1 and ranks[0] in ranks[1:3]:
            self.sql_types[name] = SqlType("sqlite", getattr(self.sql_types.get(name), "name", "TEXT"), *known)
        return len(set(ranks)) < len(ranks)

    def _rank(self, name: str, texts: pa.Array) -> pa.Array:
        return as_arrow(np.array(self._ranks(name, texts.to_pylist()), np.int64))

    def _ranks(self, name: str, texts: Sequence[str | None]) -> list[int]:
        """Rank texts under the column's collation, which a compound query takes from its first part."""
        rows = self.source.query.subquery("s")
        no_rows = select(rows.c[self.source.names.index(name)].label("v"), sql_column("0").label("n")).where(false())
        given = select(sql_column("value"), sql_column("key")).select_from(
            func.json_each(json.dumps(texts, ensure_ascii=False))
        )
        both = union_all(no_rows, given).subquery("both")
        query = select(func.dense_rank().over(order_by=both.c.v)).order_by(both.c.n)
        return list(self.source.execute(self.link.connection, query).scalars())

    def in_chunks(self, rows: Query, bits: int) -> Query:
        """Best as the rows come, else from a stored copy, and only then sorted."""
        query = self._streamed(rows, bits)
        if query is None:
            query = self._unsorted(rows.limit(2**62), bits)  # a LIMIT has them stored
        return super().in_chunks(rows, bits) if query is None else query

    def _streamed(self, rows: Query, bits: int) -> Query | None:
        """None unless the rows pass straight into the chunks, and are the same there."""
        # Merged into a join, a condition such as random() > 0 would be tested once.
        calls_functions = any(opcode.startswith("Function") for _, opcode, *_ in self._explain("", rows))
        if calls_functions or (query := self._unsorted(rows, bits)) is None:
            return None
        steps = self._explain("QUERY PLAN", query)
        return None if any(re.match("MATERIALIZE|CO-ROUTINE|COMPOUND", step[-1]) for step in steps) else query

    def _unsorted(self, rows: Query, bits: int) -> Query | None:
        """Any grouping of the rows is right, and this one takes no sort, which would cost ten times the packing.

        SQLite takes an expression over a table of one row to be in order already, and starts a group whenever it
        changes. The catalog's first row serves as that table. None if there is no such row, or SQLite would sort.
        """
        if (first := run(self.link.connection, "SELECT min(rowid) FROM main.sqlite_master").scalar()) is None:
            return None
        catalog, mask = TableClause("sqlite_master", schema="main").alias("one"), 2**bits - 1
        query = (
            select(*map(sql_column, self.aggregates()))
            .select_from(CrossJoin(catalog, rows.subquery("s"), true()))
            .where(text(f"one.rowid = {first}"))
            .group_by(text(f"random() & {mask} = one.rowid & {mask}"))
        )
        steps = self._explain("QUERY PLAN", query)
        return None if any(parent == 0 and "FOR GROUP BY" in detail for _, parent, _, detail in steps) else query

    def _explain(self, what: str, query: Query) -> Sequence[Any]:
        return self.source.execute(self.link.connection, Prefixed(f"EXPLAIN {what}", query)).all()

    def range_query(self) -> Query:
        return self.packed(self.source.query.where(text(f"{self.rowid} BETWEEN :fpcore_first AND :fpcore_last")))

    def snapshot(self, stack: ExitStack, n_twins: int) -> list[Twin]:
        """Two connections see the same if nothing was committed from before the first began until the second had."""
        connection = self.link.connection
        if (
            not n_twins
            or self.source_changed
            or self.alone
            or not self.link.driver.execute("PRAGMA database_list").fetchone()[2]
        ):
            return []
        if always_in_transaction(self.link.driver):  # its snapshot may be older than this call
            return []
        others = [stack.enter_context(connection.engine.connect()) for _ in range(n_twins)]
        drivers: list[Any] = [other.connection.driver_connection for other in others]
        # The proof needs a snapshot that starts after the others are watching. The plan holds if the schema does.
        planned_schema = _read_pragma(self.link.driver, "schema_version")
        self.link.driver.execute("ROLLBACK")
        self.link.driver.execute("BEGIN")
        try:
            for driver in drivers:
                # Waiting behind a writer that waits for the first connection would stall both.
                stack.enter_context(pragma(driver, "busy_timeout", 0))
            for driver in (self.link.driver, *drivers):
                stack.enter_context(pragma(driver, "cache_size", 32))  # a scan reads each page once
            before = [_read_pragma(driver, "data_version") for driver in drivers]
            _read_pragma(self.link.driver, "schema_version")
            for other, driver in zip(others, drivers, strict=True):
                other.begin()
                if not driver.in_transaction:
                    driver.execute("BEGIN")
                    stack.callback(_roll_back, driver)
                _read_pragma(driver, "schema_version")
            after = [_read_pragma(driver, "data_version") for driver in drivers]
        except (sqlite3.OperationalError, exc.OperationalError):
            others = []
        if _read_pragma(self.link.driver, "schema_version") != planned_schema:
            raise SourceChanged
        return [partial(self._twin, other) for other in others] if others and before == after else []

    @contextmanager
    def _twin(self, other: Connection) -> Iterator[Connection | None]:
        assert self.source.table is not None
        # This also fails, harmlessly, if the connection may not cross threads.
        homes = run(other, "SELECT schema FROM pragma_table_list(\0)", self.source.table.name).scalars().all()
        yield other if homes == ["main"] else None

    def chunks(self, connection: Connection, query: Query, params: dict[str, int]) -> Chunks:
        try:
            with connection.execute(query, {**self.source.params, **params}) as result:
                yield from result
        except exc.DBAPIError as error:
            said = str(error.orig)
            if "JSON cannot hold BLOB" in said:
                raise NeedsSaferPacking(*self.source.names) from error
            if error_code(error) == "SQLITE_TOOBIG" and self.ranges is None and self.one_chunk:
                raise TooLargeForOneChunk from error
            if said.startswith("Could not decode"):
                raise InputError(f"Some text in {self.source} is not valid UTF-8.") from None
            if "malformed JSON" in said and not self.source.roles.basket:
                item = self.source.roles.item
                raise ArgumentError(f"basket= is needed, since {item!r} does not hold JSON arrays.") from error
            raise


def _read_pragma(driver: sqlite3.Connection, name: str) -> Any:
    return driver.execute(f"PRAGMA {name}").fetchone()[0]


def _roll_back(driver: sqlite3.Connection) -> None:
    if driver.in_transaction:
        driver.execute("ROLLBACK")
