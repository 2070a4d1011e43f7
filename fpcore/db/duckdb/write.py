"""Writes to DuckDB, which scans our Arrow table where it lies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from fpcore.db.base.target import DeclaredType, TableColumn, Target
from fpcore.db.base.values import element_type, list_depth, sql_texts
from fpcore.db.duckdb.driver import visible_tables
from fpcore.model.columns import quote

_VIEW = "fpcore_rows"
_IN_TABLE = "database_name = \0 AND schema_name = \0 AND table_name = \0"
_COLUMNS = f"SELECT column_name, data_type, column_default FROM duckdb_columns() WHERE {_IN_TABLE}"
_IN_LONGER_KEYS = f"""
SELECT unnest(constraint_column_names) FROM duckdb_constraints()
WHERE {_IN_TABLE} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE') AND len(constraint_column_names) > 1
"""
_DEFINITION = f"SELECT sql FROM duckdb_tables() WHERE {_IN_TABLE}"


class DuckDBTarget(Target[str]):
    """The transaction's lock has already shut fpcore's other writers out."""

    def _catalog_entry(self) -> Any:
        """The catalog's row for whatever has the table's name, if anything has."""
        tables = visible_tables(self.link.connection, self.name.schema)
        return next((table for table in tables if table.name.lower() == self.name.name.lower()), None)

    def find(self, *, exclusive: bool) -> bool:
        entry = self._catalog_entry()
        if entry is not None and entry.is_view:
            raise self.refuse("it is a view, not a table.")
        return entry is not None

    def describe(self) -> list[TableColumn[str]]:
        entry = self._catalog_entry()
        names = (entry.catalog, entry.schema, entry.name)
        in_longer_keys = self.run(_IN_LONGER_KEYS, *names).scalars().all()
        definition = self.run(_DEFINITION, *names).scalar()
        return [
            TableColumn(
                name,
                type,
                declared_type=type,
                default=default,
                # The catalog shows a generated column's expression as its default, and only the DDL tells them apart.
                is_automatic=any(f"{each} {type} GENERATED ALWAYS" in definition for each in (name, quote(name))),
                slices_table=name in in_longer_keys,
            )
            for name, type, default in self.run(_COLUMNS, *names).all()
        ]

    def new_type(self, column: pa.Field) -> str:
        if column.name in self.rows.json_columns:
            return "JSON"
        source = self.source_type(column.name)
        if source is None or self.inherited_type(column.name) is None:
            return self._natural_types[column.name]
        if pa.types.is_list(column.type):
            return source.name + "[]" * list_depth(column.type)
        return f"{source.name} COLLATE {source.collation}" if source.collation else source.name

    def holds(self, type: str, column: pa.Field) -> bool:
        natural = self._natural_types[column.name]
        declared = type + "[]" * list_depth(column.type)
        return natural == declared or self._changed_value(column, natural, declared) is None

    @cached_property
    def _natural_types(self) -> dict[str, str]:
        """The type in which DuckDB sees each of our columns."""
        with self._as_view(pa.Table.from_batches([], self.rows.schema)):
            types = [column.column_type for column in self.run(f"DESCRIBE {_VIEW}").all()]
        return dict(zip(self.rows.schema.names, types, strict=True))

    def check_delete(self) -> None:
        """DuckDB's foreign keys never cascade, so there is nothing to refuse."""

    def check_values(self) -> None:
        for column in self.rows.schema:
            natural, declared = self._natural_types[column.name], self.column(column.name).type
            if natural != declared and (changed := self._changed_value(column, natural, declared)) is not None:
                raise self.refuse_change(column.name, changed)

    def _changed_value(self, column: pa.Field, natural: str, declared: str) -> str | None:
        """The text of a value that would not survive a cast to the declared type and back, if there is one."""
        if (depth := list_depth(column.type)) != declared.count("[]"):
            wanted = ("not be a list", "be a list of single values", "be a list of lists")[depth]
            raise self.refuse(f"column {column.name} must {wanted}.")
        natural, declared = natural.replace("[]", ""), declared.replace("[]", "")
        round_trip = f"TRY_CAST(TRY_CAST(c0 AS {declared}) AS {natural})"
        # A number comes back from text unchanged, but a reader would get the text.
        is_changed = "c0 IS NOT NULL" if declared == "VARCHAR" else f"{round_trip} IS DISTINCT FROM c0"
        values = pa.chunked_array(self.rows.chunks(column.name), element_type(column.type))
        with self._as_view(pa.Table.from_arrays([values], [column.name])):
            found = self.run(f"SELECT CAST(c0 AS VARCHAR) FROM {_VIEW} WHERE {is_changed} LIMIT 1").scalars().all()
        return found[0] if found else None

    def literal(self, name: str, value: pa.Array) -> sa.ColumnElement[Any]:
        # Arrow needs pandas to make a Python time that has a zone, and DuckDB needs pytz to take one.
        plain = (sql_texts(value) if getattr(value.type, "tz", None) else value)[0].as_py()
        return sa.cast(sa.literal(plain, DeclaredType("")), DeclaredType(self.column(name).type))

    def as_json_array(self, values: sa.ColumnElement[Any], column: pa.Field) -> sa.ColumnElement[Any]:
        type = self.column(column.name).type
        if type == "BLOB":
            values = sa.func.concat("\\x", sa.func.lower(sa.func.hex(values)))
        elif type == "BLOB[]":
            values = sa.literal_column(f"['\\x' || lower(hex(item)) FOR item IN {quote(column.name)}]")
        elif type == "BLOB[][]":
            step = "['\\x' || lower(hex(item)) FOR item IN step]"
            values = sa.literal_column(f"[{step} FOR step IN {quote(column.name)}]")
        elif type != "JSON":
            values = sa.cast(values, DeclaredType("VARCHAR" + "[]" * type.count("[]")))
        return sa.cast(sa.func.to_json(sa.func.list(values)), DeclaredType("VARCHAR"))

    def insert(self) -> int:
        names = ", ".join(map(quote, self.rows.schema.names))
        with self._as_view(pa.Table.from_batches(self.rows.batches(), self.rows.schema)):
            return self.run(f"INSERT INTO {self.name.sql} ({names}) SELECT * FROM {_VIEW}").rowcount

    @contextmanager
    def _as_view(self, table: pa.Table) -> Iterator[None]:
        """Let SQL see the table as `_VIEW`, with the columns c0, c1 and so on."""
        native = self.link.driver.native
        native.register(_VIEW, table.rename_columns([f"c{place}" for place in range(table.num_columns)]))
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # After a failed statement, the rollback takes the view away.
                native.unregister(_VIEW)
