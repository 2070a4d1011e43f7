"""Writes results to tables, all or nothing."""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, fields, replace
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal
from functools import cached_property
from itertools import permutations
from typing import Any

import pyarrow as pa
from sqlalchemy import URL, Engine

from fpcore.columnar.arrays import empty_batch
from fpcore.columnar.values import is_missing, ordered_array
from fpcore.db.base.changes import DROP_COLUMNS, churn, drop
from fpcore.db.base.connection import Database, Link
from fpcore.db.base.failures import public_name
from fpcore.db.base.rows import ROW_ID, Rows
from fpcore.db.base.sql import TableName
from fpcore.db.base.target import Target
from fpcore.db.connect import as_connectable, connect, database_name, missing_file
from fpcore.db.dialects import dialect_of
from fpcore.db.urls import engine_for
from fpcore.errors import ArgumentError, InputError, TargetError, warn
from fpcore.model.checks import Checks, Figure
from fpcore.model.inputs import InputTable
from fpcore.model.mined import MinedTable
from fpcore.model.report import FRAME_KIND, LOG_JSON_COLUMNS, LOG_NULLABLE_COLUMNS, LOG_SCHEMA, Report
from fpcore.runtime.arguments import check_choice, check_number

logger = logging.getLogger(__name__)

_LONGEST_LOCK_TIMEOUT = 1_000_000
_IN_MEMORY = ":memory:"
DEFAULT_CHECKS = Checks(max_drop=0.75)


@dataclass(frozen=True)
class TableWrite:
    """A result and its table, with the arguments that `Result.to_sql` describes. Making one checks them.

    The result may be an empty one of the same kind, to check the arguments before anything is read.
    """

    result: MinedTable
    table: str
    _: KW_ONLY
    if_exists: str = "replace"
    partition: Mapping[str, Any] | None = None
    allow_empty: bool = False
    log: str | None = None
    checks: Checks | bool | None = None
    #: Limits for the checks that `checks` does not name. One that does not suit this write is left out.
    default_checks: Checks = DEFAULT_CHECKS

    def __post_init__(self) -> None:
        check_choice("if_exists", self.if_exists, ("replace", "fail"))
        _ = self.rows  # Making them checks the partition.
        if self.log_name == self.name:
            raise TargetError(f"log= names {self.name}, which is the result's own table. Give the log another name.")
        if not isinstance(self.checks, Checks | bool | None):
            raise ArgumentError(f"checks= must be a fpcore.Checks or False, not {self.checks!r}.")
        self.named_checks.refuse_unfit(self.result)
        if self.log is None and "max_drop" in self.named_checks.limits:
            raise ArgumentError("max_drop= compares this run with the last one in the log, so it needs log=.")

    @cached_property
    def rows(self) -> Rows:
        return _result_rows(self.result, {} if self.partition is None else self.partition)

    @property
    def name(self) -> TableName:
        return TableName.parse(self.table)

    @property
    def log_name(self) -> TableName | None:
        return None if self.log is None else TableName.parse(self.log)

    @property
    def named_checks(self) -> Checks:
        return self.checks if isinstance(self.checks, Checks) else Checks()

    @property
    def all_checks(self) -> Checks:
        if self.checks is False or self.partition or not self.result.schema.kind.is_steady:
            return self.named_checks
        defaults = replace(self.default_checks, max_drop=None) if self.log is None else self.default_checks
        return self.named_checks.with_defaults(defaults)


def write_tables(
    writes: Sequence[TableWrite], db: Database, *, lock_timeout: float = 60, dry_run: bool = False
) -> list[Report]:
    """Create each table or replace its rows, in one transaction. All are opened and checked before any changes."""
    transaction = _Transaction(
        writes,
        is_opened_by_name=isinstance(db, str | os.PathLike | URL),
        lock_timeout=check_number("lock_timeout", lock_timeout, most=_LONGEST_LOCK_TIMEOUT),
        dry_run=dry_run,
        started=time.perf_counter(),
    )
    check_distinct_tables(writes)
    connectable = as_connectable(db, may_create=True)
    if isinstance(connectable, Engine) and (path := missing_file(connectable)):
        reports = transaction.to_new_file(connectable, path, is_callers_engine=connectable is db)
    else:
        reports = transaction.to(connectable)
    for report in reports:
        report.seconds["write"] = time.perf_counter() - transaction.started
        logger.info("%s", report)
    return reports


def check_distinct_tables(writes: Sequence[TableWrite]) -> None:
    """Refuse two writes to one database whose names may mean one table."""
    for first, second in permutations(writes, 2):
        for other in filter(None, (second.name, second.log_name)):
            schemas = {schema.lower() for schema in (first.name.schema, other.schema) if schema is not None}
            if first.name.name.lower() == other.name.lower() and len(schemas) <= 1:
                raise ArgumentError(f"{first.name} would be written twice. Give each result a table of its own.")


@dataclass(frozen=True)
class _Transaction:
    """The steps that carry out some writes to one database."""

    writes: Sequence[TableWrite]
    #: Whether `db` is a URL or a path, so that nothing outlives the call but what the database stores.
    is_opened_by_name: bool
    lock_timeout: float
    dry_run: bool
    started: float

    @property
    def _names(self) -> list[TableName]:
        return [name for write in self.writes for name in (write.name, write.log_name) if name]

    def to_new_file(self, engine: Engine, path: str, *, is_callers_engine: bool) -> list[Report]:
        """Try the write in memory first, so that neither a refusal nor a dry run leaves a file behind.

        Deleting the file afterwards would not do, since another writer might have opened it by then.
        """
        if not os.access(os.path.dirname(path) or os.curdir, os.W_OK):
            raise TargetError(f"Could not create {path!r}: its folder does not exist, or cannot be written to.")
        in_memory = engine_for(engine.url.set(database=_IN_MEMORY, query={}))
        if self.dry_run:
            return [replace(report, database=public_name(engine.url)) for report in self.to(in_memory)]
        # A caller's engine may attach other files as it connects, and memory would lack their schemas.
        names_a_schema = any(name.schema for name in self._names)
        if not (is_callers_engine and names_a_schema):
            replace(self, dry_run=True).to(in_memory)
        return self.to(engine)

    def to(self, db: Database) -> list[Report]:
        tables = ", ".join(str(write.name) for write in self.writes)
        with connect(db, TargetError, f"write {tables}", may_create=True) as link:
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
        for name in self._names:
            if name.schema and name.schema.lower() == dialect.temporary_schema:
                raise TargetError(f"{name} is temporary, and would vanish. Name another table, or pass a Connection.")
        is_trial = url.database == _IN_MEMORY
        if dialect.opened_file and not is_trial and not os.path.isfile(dialect.opened_file(link) or ""):
            raise TargetError(
                f"Nothing was written: {public_name(url)} is not a {dialect.title} database in a file, so the rows "
                "would vanish. Name one that is, or use to_file()."
            )

    def _in_transaction(
        self, link: Link, target_class: type[Target[Any]], after_transaction: ExitStack
    ) -> list[Report]:
        def opened(name: TableName, rows: Rows, *, exclusive: bool) -> Target[Any]:
            name = name.seen_from(link.connection)
            table = target_class(
                link, name, rows, after_transaction, lock_timeout=self.lock_timeout, dry_run=self.dry_run
            )
            table.open(exclusive=exclusive)
            return table

        # Writers that lock their tables in one order cannot deadlock.
        targets = {
            write.name: _checked(opened(write.name, write.rows, exclusive=True), write)
            for write in sorted(self.writes, key=lambda write: str(write.name))
        }
        log_names = sorted({write.log_name for write in self.writes if write.log_name}, key=str)
        logs: dict[TableName | None, Target[Any]] = {
            name: opened(name, _log_rows(), exclusive=False) for name in log_names
        }
        figures = [_judge(write, targets[write.name], logs.get(write.log_name)) for write in self.writes]
        for table in (*targets.values(), *logs.values()):
            table.settle()
        reports = []
        for write, checks in zip(self.writes, figures, strict=True):
            target = targets[write.name]
            replaced = _clear(target, write)
            if not self.dry_run:
                target.fill()
            reports.append(self._report(write, target, replaced, checks))
            if write.log_name:
                logs[write.log_name].append(_log_rows(reports[-1]))
        return reports

    def _report(self, write: TableWrite, target: Target[Any], replaced: int, checks: dict[str, Figure]) -> Report:
        run = write.result.run
        run = replace(run, seconds=run.seconds | {"write": time.perf_counter() - self.started})
        return Report(
            **{field.name: getattr(run, field.name) for field in fields(run)},
            kind=write.result.schema.kind.name,
            row_noun=write.result.schema.kind.row_noun,
            database=public_name(target.link.connection.engine.url),
            target=str(target.name),
            partition=dict(write.partition or {}),
            created=target.is_new,
            rows_written=len(write.result),
            rows_replaced=replaced,
            dry_run=self.dry_run,
            filled_share=write.result.filled_share,
            checks=checks,
        )


def _checked(target: Target[Any], write: TableWrite) -> Target[Any]:
    if not target.is_new and any(_is_table(target, each) for each in write.result.inputs.tables):
        raise target.refuse("it is a table that a list or the baskets were read from. Write to another.")
    if not target.is_new and write.if_exists == "fail" and not write.partition:
        raise target.refuse("it exists, and if_exists='fail'.")
    target.check_old_rows()
    if _objection(write):
        _clear(target, write)  # Either there are no rows to delete, or the write is refused before any check is judged.
    return target


def _clear(target: Target[Any], write: TableWrite) -> int:
    replaced = target.clear()
    if replaced and (objection := _objection(write, replaced)):
        raise target.refuse(objection)
    return replaced


def _objection(write: TableWrite, replaced: int = 0) -> str | None:
    """Why the write may not replace any rows, if it may not."""
    result = write.result
    if write.if_exists == "fail":
        return f"it has rows for partition {write.partition}, and if_exists='fail'."
    if result.has_findings or write.allow_empty:
        return None
    if result.schema.kind.name == FRAME_KIND:
        return f"the frame is empty, and would replace {replaced:,} rows. Pass allow_empty=True."
    empty = "has only filled rows" if len(result) else "is empty"
    return (
        f"the result {empty}, and would replace {replaced:,} rows. It comes from {result.run.baskets:,} "
        "baskets: check the source and the thresholds, or pass allow_empty=True."
    )


def _judge(write: TableWrite, target: Target[Any], log: Target[Any] | None) -> dict[str, Figure]:
    """Each check's figure. It raises `CheckFailed` if one is past its limit."""

    def may_measure(check: str, table: Target[Any], columns: Sequence[str]) -> bool:
        if check not in checks.limits:
            return False
        if table.is_new or all(table.column(name).is_readable for name in columns):
            return True
        cause = f"{check}= needs SELECT on {table.name}, which this role lacks. Grant it, or give {check}=1."
        if check in write.named_checks.limits:
            raise target.refuse(cause)
        warn(f"A default check was skipped: {cause}")
        return False

    checks, result, comparisons = write.all_checks, write.result, {}
    if log is not None and may_measure("max_drop", log, DROP_COLUMNS):
        comparisons["max_drop"] = drop(log, target, result, write.partition or {})
    if may_measure("max_churn", target, (*target.rows.constants, *result.schema.telling_columns)):
        comparisons["max_churn"] = churn(target, result)
    return checks.judge(result, str(target.name), comparisons)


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
