"""Writes to SQLite, many rows to a statement."""

import sqlite3
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_numpy, is_text
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.text import as_json, as_text
from fpcore.db.base.sql import quote
from fpcore.db.base.target import Column, Target, column_list

STATEMENT_ROWS = 128

_NUMBER = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"
_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


def _storage_class(type: pa.DataType) -> str:
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return "INTEGER"
    if pa.types.is_binary(type) or pa.types.is_large_binary(type) or pa.types.is_fixed_size_binary(type):
        return "BLOB"
    return "REAL" if pa.types.is_floating(type) else "TEXT"


def _affinity(declared: str) -> str:
    """SQLite's own rules, in their order."""
    marks = {"INT": "INTEGER", "CHAR": "TEXT", "CLOB": "TEXT", "TEXT": "TEXT", "BLOB": "BLOB"}
    marks |= {"REAL": "REAL", "FLOA": "REAL", "DOUB": "REAL"}
    return next(
        (affinity for mark, affinity in marks.items() if mark in declared.upper()), "NUMERIC" if declared else "BLOB"
    )


def _parameters(column: pa.Array) -> list[Any]:
    if isinstance(column, pa.ListArray):
        return as_json(column).to_pylist()
    if column.type in (pa.int64(), pa.float64()) and not column.null_count:
        return as_numpy(column, np.int64 if column.type == pa.int64() else np.float64).tolist()
    codes = ColumnCodes("parameters")
    encoded = codes.encode(column)
    values = codes.distinct()
    values = as_text(values) if _storage_class(column.type) == "TEXT" else values
    return np.array([*values.to_pylist(), None], object).take(encoded).tolist()


class SqliteTarget(Target):
    """BEGIN IMMEDIATE has already shut other writers out."""

    def fold(self, name: str) -> str:
        return name.lower()

    def _catalog(self) -> str:
        return f"{quote(self.home)}.sqlite_master"

    def find(self, *, exclusive: bool) -> bool:
        attached = self.run("SELECT name FROM pragma_database_list ORDER BY name <> 'temp', seq").scalars().all()
        for home in attached if self.name.schema is None else [self.name.schema]:
            self.home = home
            sql = f"SELECT type FROM {self._catalog()} WHERE name = \0 COLLATE NOCASE AND type <> 'trigger'"
            if kind := self.run(sql, self.name.name).scalar():
                if kind != "table":
                    raise self.refuse(f"it is a{'n' * (kind == 'index')} {kind}, not a table.")
                self._describe()
                return True
        self.home = self.name.schema or "main"
        return False

    def _describe(self) -> None:
        found = self.run(
            "SELECT name, type, dflt_value, pk FROM pragma_table_info(\0, \0)", self.name.name, self.home
        ).all()
        lone_key = sum(pk > 0 for *_, pk in found) == 1
        longer_keys = """SELECT c.name FROM pragma_index_list(\0, \0) i, pragma_index_info(i.name, \0) c
            WHERE i."unique" AND (SELECT count(*) FROM pragma_index_info(i.name, \0)) > 1"""
        in_longer_key = self.run(longer_keys, self.name.name, *[self.home] * 3).scalars().all()
        strict = (
            sqlite3.sqlite_version_info >= (3, 37)
            and self.run(
                "SELECT strict FROM pragma_table_list(\0) WHERE schema = \0", self.name.name, self.home
            ).scalar()
        )
        self.columns = {
            name.lower(): Column(
                "" if strict and type.upper() == "ANY" else type,
                default is not None or (lone_key and pk and type.upper() == "INTEGER"),
                name in in_longer_key,
            )
            for name, type, default, pk in found
        }

    def create(self) -> None:
        types = []
        for column in self.schema:
            type, source = _storage_class(column.type), self.rows.sql_types.get(column.name)
            if source and source.dialect == "sqlite" and not pa.types.is_list(column.type):
                keeps_values = self._changed(column.name, column.type, source.name) is None
                type = (source.name if keeps_values else type) + (
                    f" COLLATE {source.collation}" if source.collation else ""
                )
            types.append(type)
        key = f", PRIMARY KEY ({column_list(self.rows.key)})" if self.rows.key else ""
        options = " WITHOUT ROWID" if len(self.rows.key) > 1 else ""
        self.run(f"CREATE TABLE {self.name.sql} ({self.definitions(types)}{key}){options}")
        self._describe()

    def check_delete(self) -> bool:
        referrer = self.run(
            f"""SELECT min(t.name) FROM {self._catalog()} t, pragma_foreign_key_list(t.name, \0) k
            WHERE t.type = 'table' AND k."table" = \0 COLLATE NOCASE
                AND k.on_delete IN ('CASCADE', 'SET NULL', 'SET DEFAULT')""",
            self.home,
            self.name.name,
        ).scalar()
        if referrer:
            raise self.refuse(f"deleting its rows would cascade into {referrer} through a foreign key.")
        triggers = f"SELECT count(*) FROM {self._catalog()} WHERE type = 'trigger' AND tbl_name = \0 COLLATE NOCASE"
        return bool(self.run(triggers, self.name.name).scalar())

    def check_values(self) -> None:
        for column in self.schema:
            declared = self.columns[column.name.lower()].type
            if (changed := self._changed(column.name, column.type, declared)) is not None:
                raise self.changed_value(column.name, declared, changed)

    def _changed(self, name: str, type: pa.DataType, declared: str) -> Any:
        """A value that the declared type's affinity would turn into another, if there is one."""
        stored, affinity = _storage_class(type), _affinity(declared)
        numeric = affinity in ("INTEGER", "NUMERIC")
        harmless = affinity in (stored, "BLOB") or stored == "BLOB" or (numeric and stored != "TEXT")
        if (harmless and type != pa.uint64()) or pa.types.is_list(type):
            return None
        values = self.rows.distinct(name)[1]
        if type == pa.uint64() and harmless:
            values = values.filter(pc.greater_equal(values, pa.scalar(2**63, type)))
        elif stored == "TEXT":
            texts = values if is_text(type) else as_text(values)
            values = texts.filter(pc.match_substring_regex(texts, _NUMBER))
            values = values.filter(pc.invert(pc.match_substring_regex(values, _PLAIN_INTEGER))) if numeric else values
        return values[0].as_py() if len(values) else None

    def equals(self, name: str, value: pa.Array) -> tuple[str, Any]:
        return f"{self.name.sql}.{quote(name)} = \0", _parameters(value)[0]

    def insert(self, *, created: bool) -> int:
        driver, width = self.link.driver, len(self.schema)
        step = width * max(min(STATEMENT_ROWS, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width), 1)
        # OR ABORT overrides a table's own conflict rule, which might drop rows or end the caller's transaction.
        head = f"INSERT OR ABORT INTO {self.name.sql} ({column_list(self.schema.names)}) VALUES "
        row, taken = f"({','.join('?' * width)})", 0
        with closing(driver.cursor()) as cursor:
            for batch in self.rows.batches(in_key_order=True):
                values: list[Any] = [None] * (len(batch) * width)
                for place, column in enumerate(batch.columns):
                    values[place::width] = _parameters(column)
                whole = len(values) - len(values) % step
                for size, span in ((step, range(0, whole, step)), (width, range(whole, len(values), width))):
                    if span:
                        cursor.executemany(
                            head + ",".join([row] * (size // width)), (values[at : at + size] for at in span)
                        )
                        taken += cursor.rowcount
        return taken
