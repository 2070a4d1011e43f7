"""What the mining commands do with their options: read, mine, then write or print."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from typing import Any

import click

import fpcore
from fpcore import display, formats
from fpcore.arguments import one_of
from fpcore.baskets import Baskets
from fpcore.errors import ArgumentError, require
from fpcore.files.write import writer_for
from fpcore.measures import DEFINITIONS
from fpcore.result import Result
from fpcore.textual import python_text

TABLE_ROWS = 25

Options = dict[str, Any]


def _take(given: Options, names: str) -> Options:
    """Remove these options, and return those that were set."""
    taken = {name: given.pop(name, None) for name in names.split()}
    return {name: value for name, value in taken.items() if value not in (None, (), {})}


def _refuse_any(options: Options, reason: str) -> None:
    if options:
        raise ArgumentError(f"{next(iter(options))}= {reason}.")


def _typed(text: str) -> Any:
    """A whole number or a date, if that is plainly what the text is."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else text


class Reading:
    def __init__(self, given: Options) -> None:
        self.roles = _take(given, "basket item by label")
        self.sql = _take(given, "table query where params")
        self.file = _take(given, "sep encoding skip_rows skip_columns sheet check_layout")
        self.filters = _take(given, "exclude_items exclude_baskets max_basket_size")
        default = os.environ.get("FPCORE_URL", "") if self.sql else "" if sys.stdin.isatty() else "-"
        self.source: str = given.pop("source") or default
        if not self.source:
            raise ArgumentError("Give a source: a file, or a database with --table. Its URL may be in $FPCORE_URL.")
        if self.sql or "://" in self.source:
            _refuse_any(self.file, "is for files, not databases")
            if ("table" in self.sql) == ("query" in self.sql) or "item" not in self.roles:
                raise ArgumentError("A database needs --item, --basket, and either --table or --query.")

    def read(self) -> Baskets:
        progress = sys.stderr.isatty()
        if self.sql:
            from sqlalchemy import text

            sql = dict(self.sql)
            if "://" not in self.source or self.source.startswith(
                "sqlite"
            ):  # which calls any text greater than any number
                sql["params"] = {
                    name: json.loads(value) if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", value) else value
                    for name, value in sql.get("params", {}).items()
                }
            rows = sql.pop("table", None) or text(sql.pop("query"))
            baskets = fpcore.read_sql(self.source, rows, **self.roles, **sql, progress=progress)
        else:
            baskets = fpcore.read_file(self.source, **self.roles, **self.file, progress=progress)
        filters = dict(self.filters)
        if len(self.roles.get("basket", ())) > 1 and "exclude_baskets" in filters:
            filters["exclude_baskets"] = [key.split(",") for key in filters["exclude_baskets"]]
        return baskets.filter(**filters) if filters else baskets


def summarise(given: Options) -> None:
    summary = Reading(given).read().summary()
    click.echo(json.dumps(asdict(summary), default=python_text) if given["as_json"] else repr(summary))


def mine(method: str, given: Options) -> None:
    reading = Reading(given)
    as_json = given.pop("as_json")
    showing = _take(given, "format sort limit")
    files = _take(given, "output plot style")
    writing = _take(given, "into into_db if_exists partition allow_empty log lock_timeout dry_run")
    arguments = _take(given, " ".join(given))
    if "measures" in arguments:
        arguments["measures"] = [name.strip() for names in arguments["measures"] for name in names.split(",")]
    if arguments.get("max_right_size") == 0:
        arguments["max_right_size"] = None
    if method == "count_itemsets":
        listing = _take(arguments, "kind containing min_size top max_results")
        _refuse_any(listing | showing | files | writing, "does not go with --count")

    # Find bad usage now, not after a long read.
    trial = getattr(fpcore.from_lists([]), method)(**arguments)
    if method == "tree":
        _refuse_any(_take(showing, "sort"), "does not apply to a tree")
    elif "sort" in showing:
        one_of("sort", showing["sort"], [name for name in trial.columns if name in DEFINITIONS or name == "size"])
    dry_run = writing.get("dry_run")
    target = _target(writing, reading)
    if "output" in files:
        writer_for(files["output"])
    if "plot" in files:
        require("matplotlib", "plot")
    else:
        _refuse_any(_take(files, "style"), "needs --plot")

    baskets = reading.read()
    result = getattr(baskets, method)(**arguments, progress=sys.stderr.isatty())
    if method == "count_itemsets":
        _print_counts(result, as_json)
        return
    if not len(result):
        click.echo(_why_empty(baskets, method, arguments), err=True)
    if "plot" in files and not dry_run:
        result.plot(files["plot"], style=files.get("style"))
    if "output" in files and not dry_run:
        result.to_file(files["output"])
    if target:
        report = result.to_sql(*target, **writing, progress=sys.stderr.isatty())
        click.echo(json.dumps(report.to_dict()) if as_json else str(report))
    elif "output" in files:
        said = f"{'Would write' if dry_run else 'Wrote'} {len(result):,} {result.kind} to {files['output']}."
        facts = asdict(result.run) | {"target": files["output"], "rows_written": len(result), "dry_run": bool(dry_run)}
        click.echo(json.dumps(facts) if as_json else said, err=not as_json)
    if showing or not (target or "output" in files):
        showing.setdefault("format", "jsonl" if as_json else "table" if sys.stdout.isatty() else "csv")
        _show(result, **showing)


def _target(writing: Options, reading: Reading) -> tuple[str, str] | None:
    """The database and the table to write to. What is left of `writing` is for `to_sql`."""
    if "into" not in writing:
        writing.pop("dry_run", None)
        _refuse_any(writing, "needs --into")
        return None
    fallback = reading.source if reading.sql else os.environ.get("FPCORE_URL")
    database = writing.pop("into_db", None) or os.environ.get("FPCORE_TARGET_URL") or fallback
    if not database:
        raise ArgumentError("The source is a file, so --into needs --into-db: a URL or a SQLite file's path.")
    writing["partition"] = {name: _typed(value) for name, value in writing.get("partition", {}).items()}
    return database, writing.pop("into")


def _why_empty(baskets: Baskets, method: str, arguments: Options) -> str:
    if not len(baskets):
        return "No baskets were read."
    thing, least_size = ("itemset", arguments.get("min_size", 1)) if method == "itemsets" else ("pair", 2)
    loosen = "Lower the threshold, or loosen the other options."
    if (
        least_size > 2 or {"left_only", "right_only"} & arguments.keys()
    ):  # the commonest of those could take hours to find
        return f"No {method} pass. {loosen}"
    best = baskets.itemsets(top=1, min_size=least_size, containing=arguments.get("containing")).top(1)
    for row in best:
        if row.support_count < arguments.get("min_count", 0) or row.support < arguments.get("min_support", 0):
            return (
                f"No {method} pass. The commonest {thing} is in {row.support_count:,} baskets, so the threshold "
                f"must go down to --min-count {row.support_count} (--min-support {row.support!r})."
            )
        return f"No {method} pass, though some are common enough. {loosen}"
    return f"No {method} pass at any threshold: no basket has {least_size} such items. Check how it was read."


def _print_counts(counts: dict[int, int], as_json: bool) -> None:
    sys.set_int_max_str_digits(0)
    click.echo(
        json.dumps(counts) if as_json else "\n".join(["size,itemsets", *(f"{size},{n}" for size, n in counts.items())])
    )


def _show(result: Result, format: str, sort: str | None = None, limit: int | None = None) -> None:
    if sort:
        result = result.top(len(result), sort)
    if format == "table" and result.kind != "tree":
        click.echo(
            display.as_table(
                result, limit or TABLE_ROWS, shutil.get_terminal_size().columns if sys.stdout.isatty() else None
            )
        )
        return
    result = display.best_first(result, limit) if limit else result
    table = result.to_arrow()
    blocks: Iterable[bytes]
    if format in ("table", "dot"):
        blocks = (
            f"{line}\n".encode() for line in (display.tree_dot if format == "dot" else display.tree_drawing)(result)
        )
    elif format == "plain":
        blocks = formats.plain(table, result.kind, result.by)
    else:
        blocks = formats.delimited(table, ",") if format == "csv" else formats.json_lines(table)
    sys.stdout.buffer.writelines(blocks)
