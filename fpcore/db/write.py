"""Writes a result to a table, all or nothing."""

import logging
import os
import time
from collections.abc import Mapping
from dataclasses import asdict
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from fpcore.columnar.values import is_missing, ordered_array
from fpcore.db.base.connection import Database, Link
from fpcore.db.base.sql import TableName
from fpcore.db.base.target import Rows, Target
from fpcore.db.connect import as_connectable, connect, missing_file
from fpcore.db.dialects import dialect_of
from fpcore.errors import ArgumentError, InputError, TargetError
from fpcore.model.columns import SqlType
from fpcore.model.mined import MinedTable
from fpcore.model.report import LOG_JSON_COLUMNS, Report
from fpcore.runtime.arguments import check_choice, check_number

logger = logging.getLogger(__name__)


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
    started = time.perf_counter()
    partition = partition or {}
    name, log_name = TableName.parse(table), None if log is None else TableName.parse(log)
    replace = check_choice("if_exists", if_exists, ("replace", "fail")) == "replace"
    lock_timeout = check_number("lock_timeout", lock_timeout, most=1_000_000)
    rows = _rows(result, partition)
    db = as_connectable(db, may_create=True)
    path = missing_file(db) if dry_run else None
    if path and os.access(os.path.dirname(path) or ".", os.W_OK):
        db = "sqlite://"  # a dry run creates no file

    with (
        connect(db, TargetError, f"write {name}", may_create=True) as link,
        _writing(link, lock_timeout, not dry_run),
    ):
        target = _target(link, name, rows)
        created = _open(target, exclusive=True)
        if not (created or replace or partition):
            raise target.refuse("it exists, and if_exists='fail'.")
        replaced = 0 if created else _clear(target, dry_run)
        if replaced and not replace:
            raise target.refuse(f"it has rows for partition {dict(partition)}, and if_exists='fail'.")
        if replaced and not result.has_findings and not allow_empty:
            raise target.refuse(
                f"the result is empty, and would replace {replaced:,} rows. It comes from {result.run.baskets:,} "
                "baskets: check the source and the thresholds, or pass allow_empty=True."
            )
        if not dry_run:
            _fill(target, created)
        run = asdict(result.run)
        run["seconds"]["write"] = time.perf_counter() - started
        report = Report(
            **run,
            kind=result.schema.kind.name,
            target=str(target.name),
            partition=dict(partition),
            created=created,
            rows_written=len(result),
            rows_replaced=replaced,
            dry_run=dry_run,
        )
        if log_name is not None:
            types = dict.fromkeys(LOG_JSON_COLUMNS, SqlType("postgresql", "jsonb"))
            entry = Rows(report.log_row(), sql_types=types, nullable=frozenset({"items_with_partners"}))
            log_target = _target(link, log_name, entry)
            _fill(log_target, _open(log_target, exclusive=False))
    report.seconds["write"] = time.perf_counter() - started
    logger.info("%s", report)
    return report


def _rows(result: MinedTable, partition: Mapping[str, Any]) -> Rows:
    if not isinstance(partition, Mapping) or not all(isinstance(name, str) and name for name in partition):
        raise ArgumentError(f"partition= must map column names to values, not {partition!r}.")
    names = [
        name.casefold() for name in (*partition, *result.rows.column_names, *([] if result.schema.key else ["id"]))
    ]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ArgumentError(
            f"The table would have two columns called {repeated[0]!r}. Rename the one in partition= or by=."
        )
    try:
        # SQLite keeps a decimal as text, where 1.5 and 1.50 would be two slices.
        plain = {
            name: value.normalize(Context(MAX_PREC)) if isinstance(value, Decimal) else value
            for name, value in partition.items()
        }
        constants = {name: ordered_array("Values in partition=", [value]) for name, value in plain.items()}
    except InputError as error:
        raise ArgumentError(str(error)) from error
    if any(map(is_missing, partition.values())):
        raise ArgumentError("partition= cannot hold a missing value, since it is part of the key.")
    return Rows(
        result.rows,
        key=(*partition, *result.schema.by, *(result.schema.key or ["id"])),
        sql_types={column.name: column.sql_type for column in result.schema.columns if column.sql_type},
        nullable=frozenset(column.name for column in result.schema.columns if column.nullable),
        constants=constants,
        id_place=None if result.schema.key else len(result.schema.by),
    )


def _writing(link: Link, lock_timeout: float, keep: bool) -> Any:
    if dialect_of(link.connection).target is None or link.policy.writing is None:
        raise ArgumentError(
            f"to_sql writes to Postgres (psycopg or psycopg2) and SQLite, not {link.connection.engine.url.drivername}. "
            "Use to_arrow() or to_pandas() with that database's own loader."
        )
    return link.policy.writing(link, lock_timeout, keep)


def _target(link: Link, name: TableName, rows: Rows) -> Target:
    target = dialect_of(link.connection).target
    assert target is not None
    return target(link, name.seen_from(link.connection), rows)


def _open(target: Target, *, exclusive: bool) -> bool:
    """Find or create the table, and check that the rows fit it. Returns whether it is new."""
    created = not target.find(exclusive=exclusive)
    if created:
        target.create()
    target.check_columns()
    target.check_values()
    return created


def _clear(target: Target, dry_run: bool) -> int:
    """Delete the rows that the new ones replace, and return how many there were."""
    has_triggers = target.check_delete()
    tests = [target.equals(name, value) for name, value in target.rows.constants.items()]
    old_rows = f"FROM {target.name.sql}" + (" WHERE " if tests else "") + " AND ".join(sql for sql, _ in tests)
    values = [value for _, value in tests]
    if dry_run:
        return target.run(f"SELECT count(*) {old_rows}", *values).scalar()
    deleted = target.run(f"DELETE {old_rows}", *values).rowcount
    if has_triggers and target.run(f"SELECT count(*) {old_rows}", *values).scalar():
        raise target.refuse("a trigger kept some of the old rows from being deleted.")
    return deleted


def _fill(target: Target, created: bool) -> None:
    taken, given = target.insert(created=created), len(target.rows.table)
    if taken != given:
        raise target.refuse(f"a trigger or a conflict rule kept only {taken:,} of the {given:,} rows.")
