"""A table to write to: the steps and refusals that all dialects share, and those that each supplies."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.schema import CreateTable
from sqlalchemy.types import UserDefinedType

from fpcore.columnar.printable import shortened
from fpcore.db.base.connection import Link
from fpcore.db.base.rows import Rows
from fpcore.db.base.sql import Query, TableName, run
from fpcore.errors import TargetError
from fpcore.model.columns import SqlType

#: How a dialect describes a column's type.
TypeT = TypeVar("TypeT")

_TEXT_LITERAL = re.compile("'[^']*'")
_ANY_CALL = re.compile(r'(?<!\w)(?!cast\b)\w+"?\(', re.IGNORECASE)
_ROW_FUNCTION = re.compile(r'\b(nextval|\w*uuid\w*|sys_guid|rand|random|randomblob|\w*random_bytes)"?\(', re.IGNORECASE)
_TIME_TYPE = re.compile("timestamp|datetime", re.IGNORECASE)
_EPOCH_DEFAULT = re.compile(r"epoch\w*\s*(\(|from)|date_part\('epoch|unix_timestamp\(|strftime\('%s'")
#: A time since 1970 is in the first of these units that puts it before the year 5000 or so.
_TICKS_A_SECOND, _LATEST_SECOND = (1, 10**3, 10**6, 10**9), 10**11
#: Rows whose times all lie within this span are taken for the rows of one write.
_ONE_WRITE = timedelta(minutes=5)


class DeclaredType(UserDefinedType[Any]):
    """A type as the database's own DDL spells it. SQLAlchemy passes its values on unchanged."""

    cache_ok = True

    def __init__(self, sql: str) -> None:
        self.sql = sql


@compiles(DeclaredType)
def _compile_declared_type(type: DeclaredType, compiler: Any, **options: Any) -> str:
    return type.sql.replace("%", "%%") if "format" in compiler.dialect.paramstyle else type.sql


@dataclass(frozen=True)
class TableColumn(Generic[TypeT]):
    """A column of an existing table."""

    name: str
    type: TypeT
    #: The type as DDL spells it.
    declared_type: str
    #: The SQL of its default, if it has one.
    default: str | None = None
    #: Whether the database works out each row's value, as for an identity or a generated column.
    is_automatic: bool = False
    #: Whether the table is declared to be sliced by it: it is a partition key, or part of a longer unique key.
    slices_table: bool = False
    is_readable: bool = True

    @property
    def differs_by_row(self) -> bool:
        """Whether the database gives each row a value of its own, as for a serial, a UUID or a generated column."""
        calls = _TEXT_LITERAL.sub("", self.default or "")
        makes_uuids = self.declared_type.lower() == "uuid" and _ANY_CALL.search(calls)
        return bool(self.is_automatic or makes_uuids or _ROW_FUNCTION.search(calls))

    def seconds(self, text: str) -> float:
        """The time that a value's text stands for. It raises `ValueError` if it is no time."""
        default = (self.default or "").lower()
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            if ":" in text:  # A bare number can look like a date.
                return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        if _EPOCH_DEFAULT.search(default):
            number = float(text)
            return next((number / each for each in _TICKS_A_SECOND if number / each < _LATEST_SECOND), number)
        if "julianday(" in default:
            return float(text) * timedelta(days=1).total_seconds()
        raise ValueError(text)


class Target(ABC, Generic[TypeT]):
    """Every method runs inside the write's transaction."""

    def __init__(
        self,
        link: Link,
        name: TableName,
        rows: Rows,
        after_transaction: ExitStack,
        *,
        lock_timeout: float,
        dry_run: bool,
    ) -> None:
        self.link, self.name, self.rows = link, name, rows
        #: What is put here runs once the transaction has ended, for a lock or a table that does not end with it.
        self.after_transaction = after_transaction
        self.lock_timeout, self.dry_run = lock_timeout, dry_run
        self.is_new = False
        self._columns: dict[str, TableColumn[TypeT]] = {}
        self._is_inherited: dict[SqlType, bool] = {}
        self.table = self._table([sa.Column(name, quote=True) for name in rows.schema.names])

    # The steps of a write.

    def open(self, *, exclusive: bool) -> None:
        """Find or create the table, and check that the rows fit it. With `exclusive`, other writers then wait."""
        self.is_new = not self.find(exclusive=exclusive)
        if self.is_new:
            self.create()
        self._columns = {self.column_key(column.name): column for column in self.describe()}
        self._check_columns()
        self.check_values()

    def check_old_rows(self) -> None:
        """Refuse if the old rows cannot be replaced safely."""
        if not self.is_new:
            self.check_delete()
            self._check_history()

    def old_values(self, columns: Sequence[pa.Field]) -> Sequence[Sequence[Any]]:
        """These columns of the rows to be replaced, in parts. A part has a JSON array for each column, or NULL."""
        query: Query = sa.select(*(self.as_json_array(self.table.c[each.name], each) for each in columns))
        query = query.select_from(self.table).where(*self._old_rows())
        return self.execute(self.as_of_now(self.in_parts(query, columns))).all()

    def settle(self) -> None:
        """Create a new table that had to wait, since creating it commits. Every table has been checked by now."""

    def clear(self) -> int:
        """Delete the rows that the new ones replace, and return how many there were. A dry run only counts them."""
        if self.is_new:
            return 0
        count = self.as_of_now(sa.select(sa.func.count()).select_from(self.table).where(*self._old_rows()))
        if self.dry_run:
            return self.execute(count).scalar_one()
        deleted = self.execute(sa.delete(self.table).where(*self._old_rows())).rowcount
        if self.may_have_triggers() and self.execute(count).scalar_one():
            raise self.refuse("a trigger kept some of the old rows from being deleted.")
        return deleted

    def fill(self) -> None:
        """Write the rows in bulk."""
        self._check_taken(self.insert())

    def append(self, row: Rows) -> None:
        """Add one row with the same columns. A plain INSERT works even where a bulk load is not allowed."""
        self.rows = row
        self.check_values()
        (batch,) = row.batches()
        values = {name: self.literal(name, batch[name]) for name in batch.schema.names}
        self._check_taken(self.execute(sa.insert(self.table).values(values).inline()).rowcount)

    # What each dialect supplies.

    @abstractmethod
    def find(self, *, exclusive: bool) -> bool:
        """Whether the table exists. From now on no other writer may create it or, if `exclusive`, write to it."""

    @abstractmethod
    def describe(self) -> list[TableColumn[TypeT]]:
        """The table's columns."""

    @abstractmethod
    def new_type(self, column: pa.Field) -> str:
        """The type that a new table gives to the column, as DDL spells it."""

    @abstractmethod
    def holds(self, type: str, column: pa.Field) -> bool:
        """Whether a type that the source declared would keep every value of the column, or of its lists."""

    @abstractmethod
    def check_delete(self) -> None:
        """Refuse if a DELETE would miss rows or reach other tables."""

    @abstractmethod
    def check_values(self) -> None:
        """Refuse if a column's type would change a value."""

    @abstractmethod
    def literal(self, name: str, value: pa.Array) -> sa.ColumnElement[Any]:
        """The array's one value, as SQL that stands for it in that column."""

    @abstractmethod
    def insert(self) -> int:
        """Write the rows in bulk, and return how many the table took."""

    @abstractmethod
    def as_json_array(self, values: sa.ColumnElement[Any], column: pa.Field) -> sa.ColumnElement[Any]:
        """An aggregate whose text is a JSON array of the values, which stand where `column` is to be written.

        Bytes are spelled `\\x0a`.
        """

    def in_parts(self, query: Query, columns: Sequence[pa.Field]) -> Query:
        """The query for those arrays, grouped so that the server can send each row."""
        return query

    def create(self) -> None:
        self.create_with_key(self.rows.key)

    def may_have_triggers(self) -> bool:
        """Whether a trigger might keep rows from a DELETE. If so, the rows that are left are counted."""
        return True

    def as_of_now(self, query: Query) -> Query:
        """The query, made to see the same rows as a DELETE would."""
        return query

    def time_as_text(self, time: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        """A timestamp as ISO text."""
        return sa.cast(time, sa.Text)

    def column_key(self, name: str) -> str:
        """A form in which two names are equal if the database takes them for the same column."""
        return name.lower()

    # What the dialects build on.

    def run(self, sql: str, *values: Any) -> Any:
        return run(self.link.connection, sql, *values)

    def execute(self, statement: sa.Executable) -> sa.CursorResult[Any]:
        # The name has been through the schema map already, and a statement for one write is not worth caching.
        options = {"schema_translate_map": None, "compiled_cache": None, "preserve_rowcount": True}
        return self.link.connection.execute(statement, execution_options=options)

    def create_with_key(self, key: tuple[str, ...], *own_columns: sa.Column[Any], **dialect_options: Any) -> None:
        columns = [
            sa.Column(
                column.name,
                DeclaredType(self.new_type(column)),
                nullable=column.name in self.rows.nullable,
                autoincrement=False,
                quote=True,
            )
            for column in self.rows.schema
        ]
        parts = [*columns, *own_columns, sa.PrimaryKeyConstraint(*key)]
        self.execute(CreateTable(self._table(parts, **dialect_options)))

    def has_column(self, name: str) -> bool:
        return self.column_key(name) in self._columns

    def column(self, name: str) -> TableColumn[TypeT]:
        return self._columns[self.column_key(name)]

    def source_type(self, name: str) -> SqlType | None:
        """The column's type in the source, if that was a database of this kind."""
        type = self.rows.sql_types.get(name)
        return type if type and type.dialect == self.link.dialect else None

    def inherited_type(self, name: str) -> str | None:
        """The name of the source's type, if a new table can use it.

        An item that comes from a list or a cart may not fit it. Columns that shared a type then all do without it.
        """
        source = self.source_type(name)
        if source is None:
            return None
        if source not in self._is_inherited:
            sharing = [column for column in self.rows.schema if self.source_type(column.name) == source]
            self._is_inherited[source] = all(self.holds(source.name, column) for column in sharing)
        return source.name if self._is_inherited[source] else None

    def refuse(self, cause: str) -> TargetError:
        return TargetError(f"Nothing was written to {self.name}: {cause}")

    def refuse_change(self, name: str, value: Any) -> TargetError:
        shown = shortened(repr(value))
        return self.refuse(
            f"column {name}, of type {self.column(name).declared_type}, would not keep {shown} as it is. "
            "Change the column's type."
        )

    def refuse_cascade(self, referrer: str) -> TargetError:
        return self.refuse(f"deleting its rows would cascade into {referrer} through a foreign key.")

    def _table(self, parts: list[Any], **dialect_options: Any) -> sa.Table:
        schema, name = self.name.schema, self.name.name
        return sa.Table(name, sa.MetaData(), *parts, schema=schema, quote=True, quote_schema=True, **dialect_options)

    def _old_rows(self) -> list[sa.ColumnElement[bool]]:
        return [self.table.c[name] == self.literal(name, value) for name, value in self.rows.constants.items()]

    def _extra_columns(self) -> list[TableColumn[TypeT]]:
        written = set(map(self.column_key, self.rows.schema.names))
        return [column for name, column in self._columns.items() if name not in written]

    def _check_columns(self) -> None:
        missing = [name for name in self.rows.schema.names if not self.has_column(name)]
        unfilled = [
            column.name
            for column in self._extra_columns()
            if column.slices_table or not (column.is_automatic or column.default is not None)
        ]
        faults = [
            f"{verb} {', '.join(map(repr, names))}"
            for verb, names in (("lacks", missing), ("also has", unfilled))
            if names
        ]
        if faults:
            raise self.refuse(
                f"its columns are not this result's: it {' and '.join(faults)}. Choose another table, or alter it. "
                "An extra column needs a default, and one that is part of a key needs a value in partition=."
            )

    def _check_history(self) -> None:
        """Refuse if an extra column shows that the old rows are several slices of a history, and not one result."""
        for column in self._extra_columns():
            if column.differs_by_row:
                continue
            if not column.is_readable:
                raise self.refuse(
                    f"its extra column {column.name} might mark the slices of a history, and this role cannot read "
                    "it to find out. Grant SELECT on that column."
                )
            if self._holds_several_values(column):
                raise self.refuse(
                    f"its extra column {column.name} holds several values, so replacing the rows would wipe a history. "
                    f"Give {column.name} a value in partition=, or delete the rows yourself."
                )

    def _holds_several_values(self, column: TableColumn[TypeT]) -> bool:
        """Whether the old rows differ in the column, other than by the moments at which one write stamped them."""
        values: sa.ColumnElement[Any] = sa.column(sa.quoted_name(column.name, quote=True))
        if _TIME_TYPE.match(column.declared_type):
            ends = [self.time_as_text(end(values)) for end in (sa.func.min, sa.func.max)]
        else:  # Not every type has an order.
            ends = [end(sa.cast(values, sa.Text)) for end in (sa.func.min, sa.func.max)]
        query: Query = sa.select(*ends, sa.func.count() - sa.func.count(values)).select_from(self.table)
        found: Sequence[Any] = self.execute(self.as_of_now(query.where(*self._old_rows()))).one()
        first, last, n_nulls = found
        if first == last or n_nulls:
            return bool(first is not None and n_nulls)
        with suppress(ValueError):
            return abs(column.seconds(last) - column.seconds(first)) > _ONE_WRITE.total_seconds()
        return True

    def _check_taken(self, taken: int) -> None:
        if taken != len(self.rows):
            raise self.refuse(f"a trigger or a conflict rule kept only {taken:,} of the {len(self.rows):,} rows.")
