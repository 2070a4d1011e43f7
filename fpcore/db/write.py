"""Writes a result to a table, all or nothing."""

import logging
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal
from typing import Any

import pyarrow as pa
from sqlalchemy import URL, Engine

from fpcore.columnar.arrays import empty_batch
from fpcore.columnar.values import is_missing, ordered_array
from fpcore.db.base.connection import Database, Link
from fpcore.db.base.failures import public_name
from fpcore.db.base.rows import ROW_ID, Rows
from fpcore.db.base.sql import TableName
from fpcore.db.base.target import Target
from fpcore.db.connect import as_connectable, connect, database_name, missing_file
from fpcore.db.dialects import dialect_of
from fpcore.db.urls import engine_for
from fpcore.errors import ArgumentError, InputError, TargetError
from fpcore.model.inputs import InputTable
from fpcore.model.mined import MinedTable
from fpcore.model.report import FRAME_KIND, LOG_JSON_COLUMNS, LOG_NULLABLE_COLUMNS, LOG_SCHEMA, Report
from fpcore.runtime.arguments import check_choice, check_number

logger = logging.getLogger(__name__)

_LONGEST_LOCK_TIMEOUT = 1_000_000
_IN_MEMORY = ":memory:"


def write_table(
    result: MinedTable,
    db: Database,
    table: str,
    *,
    if_exists: str,
    partition: Mapping[str, Any] | None,
    allow_empty: bool,
    log: str | None,
    lock_timeout: float,
    dry_run: bool,
) -> Report:
    """Create the table or replace its rows, as `Result.to_sql` describes."""
    started = time.perf_counter()
    partition = {} if partition is None else partition
    write = _Write(
        result,
        is_opened_by_name=isinstance(db, str | os.PathLike | URL),
        rows=_result_rows(result, partition),
        table=TableName.parse(table),
        log=None if log is None else TableName.parse(log),
        partition=dict(partition),
        may_replace=check_choice("if_exists", if_exists, ("replace", "fail")) == "replace",
        allow_empty=allow_empty,
        lock_timeout=check_number("lock_timeout", lock_timeout, most=_LONGEST_LOCK_TIMEOUT),
        dry_run=dry_run,
        started=started,
    )
    if write.log == write.table:
        raise TargetError(f"log= names {write.table}, which is the result's own table. Give the log another name.")
    connectable = as_connectable(db, may_create=True)
    if isinstance(connectable, Engine) and (path := missing_file(connectable)):
        report = write.to_new_file(connectable, path, is_callers_engine=connectable is db)
    else:
        report = write.to(connectable)
    report.seconds["write"] = time.perf_counter() - started
    logger.info("%s", report)
    return report


@dataclass(frozen=True)
class _Write:
    """One call's checked arguments, and the steps that carry it out."""

    result: MinedTable
    #: Whether `db` is a URL or a path, so that nothing outlives the call but what the database stores.
    is_opened_by_name: bool
    rows: Rows
    table: TableName
    log: TableName | None
    partition: dict[str, Any]
    may_replace: bool
    allow_empty: bool
    lock_timeout: float
    dry_run: bool
    started: float

    def to_new_file(self, engine: Engine, path: str, *, is_callers_engine: bool) -> Report:
        """Try the write in memory first, so that neither a refusal nor a dry run leaves a file behind.

        Deleting the file afterwards would not do, since another writer might have opened it by then.
        """
        if not os.access(os.path.dirname(path) or os.curdir, os.W_OK):
            raise TargetError(f"Could not create {path!r}: its folder does not exist, or cannot be written to.")
        in_memory = engine_for(engine.url.set(database=_IN_MEMORY, query={}))
        if self.dry_run:
            return replace(self.to(in_memory), database=public_name(engine.url))
        # A caller's engine may attach other files as it connects, and memory would lack their schemas.
        names_a_schema = any(name and name.schema for name in (self.table, self.log))
        if not (is_callers_engine and names_a_schema):
            replace(self, dry_run=True).to(in_memory)
        return self.to(engine)

    def to(self, db: Database) -> Report:
        with connect(db, TargetError, f"write {self.table}", may_create=True) as link:
            target_class = dialect_of(link.connection).target
            if target_class is None or link.policy.writing is None:
                raise _unwritable(link)
            with ExitStack() as after_transaction, link.policy.writing(link, self.lock_timeout, not self.dry_run):
                if self.is_opened_by_name:
                    self._check_lasts(link)
                return self._in_transaction(link, target_class, after_transaction)

    def _check_lasts(self, link: Link) -> None:
        """Refuse to write what would vanish when our connection closes."""
        dialect, url = dialect_of(link.connection), link.connection.engine.url
        for name in filter(None, (self.table, self.log)):
            if name.schema and name.schema.lower() == dialect.temporary_schema:
                raise TargetError(f"{name} is temporary, and would vanish. Name another table, or pass a Connection.")
        is_trial = url.database == _IN_MEMORY
        if dialect.opened_file and not is_trial and not os.path.isfile(dialect.opened_file(link) or ""):
            raise TargetError(
                f"Nothing was written: {public_name(url)} is not a {dialect.title} database in a file, so the rows "
                "would vanish. Name one that is, or use to_file()."
            )

    def _in_transaction(self, link: Link, target_class: type[Target[Any]], after_transaction: ExitStack) -> Report:
        def opened(name: TableName, rows: Rows, *, exclusive: bool) -> Target[Any]:
            name = name.seen_from(link.connection)
            table = target_class(
                link, name, rows, after_transaction, lock_timeout=self.lock_timeout, dry_run=self.dry_run
            )
            table.open(exclusive=exclusive)
            return table

        target = opened(self.table, self.rows, exclusive=True)
        if not target.is_new and any(_is_table(target, each) for each in self.result.inputs.tables):
            raise target.refuse("it is a table that the baskets were read from. Write to another.")
        if not (target.is_new or self.may_replace or self.partition):
            raise target.refuse("it exists, and if_exists='fail'.")
        # The log is opened before any row changes, since in some databases creating a table commits.
        log = None if self.log is None else opened(self.log, _log_rows(), exclusive=False)
        replaced = target.clear()
        if replaced:
            self._check_replacing(target, replaced)
        if not self.dry_run:
            target.fill()
        report = self._report(target, replaced)
        if log is not None:
            log.append(_log_rows(report))
        return report

    def _check_replacing(self, target: Target[Any], replaced: int) -> None:
        if not self.may_replace:
            raise target.refuse(f"it has rows for partition {self.partition}, and if_exists='fail'.")
        if self.result.has_findings or self.allow_empty:
            return
        if self.result.schema.kind.name == FRAME_KIND:
            raise target.refuse(f"the frame is empty, and would replace {replaced:,} rows. Pass allow_empty=True.")
        empty = "has only filled rows" if len(self.result) else "is empty"
        raise target.refuse(
            f"the result {empty}, and would replace {replaced:,} rows. It comes from {self.result.run.baskets:,} "
            "baskets: check the source and the thresholds, or pass allow_empty=True."
        )

    def _report(self, target: Target[Any], replaced: int) -> Report:
        run = self.result.run
        run = replace(run, seconds=run.seconds | {"write": time.perf_counter() - self.started})
        return Report(
            **{field.name: getattr(run, field.name) for field in fields(run)},
            kind=self.result.schema.kind.name,
            database=public_name(target.link.connection.engine.url),
            target=str(target.name),
            partition=self.partition,
            created=target.is_new,
            rows_written=len(self.result),
            rows_replaced=replaced,
            dry_run=self.dry_run,
        )


def _is_table(target: Target[Any], read: InputTable) -> bool:
    """The column check has already refused most tables that were read."""
    schemas = {target.column_key(schema) for schema in (read.schema, target.name.schema) if schema is not None}
    # A name with no schema may mean any schema on the search path.
    is_same_name = target.column_key(read.name) == target.column_key(target.name.name) and len(schemas) <= 1
    return is_same_name and target.has_column(read.item) and read.database == database_name(target.link.connection)


def _unwritable(link: Link) -> ArgumentError:
    dialect, given = dialect_of(link.connection), link.connection.dialect
    if not dialect.drivers:
        return ArgumentError(
            f"fpcore cannot write to {given.name}. Use to_arrow() or to_pandas() with that database's own loader."
        )
    driver = f"{given.driver} for asyncio" if given.is_async else given.driver
    return ArgumentError(
        f"fpcore cannot write to {dialect.title} through {driver}. "
        f"Pass a path, or a URL that starts with {given.name}://, and it will choose a blocking driver."
    )


def _result_rows(result: MinedTable, partition: Mapping[str, Any]) -> Rows:
    schema, constants = result.schema, _partition_values(partition)
    row_id = () if schema.key else (ROW_ID,)
    names = [name.casefold() for name in (*constants, *result.rows.column_names, *row_id)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ArgumentError(f"The table would have two columns called {repeated[0]!r}. Rename one of them.")
    return Rows(
        result.rows,
        key=(*constants, *schema.by, *schema.key, *row_id),
        sql_types={column.name: column.sql_type for column in schema.columns if column.sql_type},
        nullable=frozenset(column.name for column in schema.columns if column.nullable),
        constants=constants,
        id_place=len(schema.by) if row_id else None,
    )


def _partition_values(partition: Mapping[str, Any]) -> dict[str, pa.Array]:
    if not isinstance(partition, Mapping) or not all(isinstance(name, str) and name for name in partition):
        raise ArgumentError(f"partition= must map column names to values, not {partition!r}.")
    try:
        arrays = {
            name: ordered_array("Values in partition=", [_in_one_form(value)]) for name, value in partition.items()
        }
    except InputError as error:
        raise ArgumentError(str(error)) from error
    if any(map(is_missing, partition.values())):
        raise ArgumentError("partition= cannot hold a missing value, since it is part of the key.")
    return arrays


def _in_one_form(value: Any) -> Any:
    if isinstance(value, Decimal):  # SQLite keeps a decimal as text, where 1.5 and 1.50 would be two slices.
        return value.normalize(Context(MAX_PREC))
    return str(value) if isinstance(value, timedelta) else value  # Not every database can have a duration in a key.


def _log_rows(report: Report | None = None) -> Rows:
    """The report's row for the run log, or else only the log's columns."""
    batch = empty_batch(LOG_SCHEMA) if report is None else report.log_row()
    return Rows(pa.Table.from_batches([batch]), nullable=LOG_NULLABLE_COLUMNS, json_columns=LOG_JSON_COLUMNS)
