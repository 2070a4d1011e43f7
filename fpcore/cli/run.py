"""What the mining commands do with their options: read, mine, then write or print."""

import json
import os
import re
import sys
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from typing import Any

import click

import fpcore
from fpcore.cli.options import Options, refuse_any, take
from fpcore.cli.printing import print_counts, show, why_empty
from fpcore.cli.reading import Reading
from fpcore.columnar.text import python_text
from fpcore.errors import ArgumentError, require
from fpcore.files.output.write import check_output
from fpcore.model.measures import DEFINITIONS
from fpcore.result import mined_table
from fpcore.runtime.arguments import check_choice


def _typed(text: str) -> Any:
    """A whole number or a date, if that is plainly what the text is."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else text


def summarise(given: Options) -> None:
    summary = Reading(given).read().summary()
    click.echo(json.dumps(asdict(summary), default=python_text) if given["as_json"] else repr(summary))


def mine(method: str, given: Options) -> None:
    reading = Reading(given)
    as_json = given.pop("as_json")
    showing = take(given, "format sort limit")
    files = take(given, "output plot style")
    writing = take(given, "into into_db if_exists partition allow_empty log lock_timeout dry_run")
    arguments = take(given, " ".join(given))
    if "measures" in arguments:
        arguments["measures"] = [name.strip() for names in arguments["measures"] for name in names.split(",")]
    if arguments.get("max_right_size") == 0:
        arguments["max_right_size"] = None
    if method == "count_itemsets":
        listing = take(arguments, "kind containing min_size top max_results")
        refuse_any(listing | showing | files | writing, "does not go with --count")

    # Find bad usage now, not after a long read.
    trial = getattr(fpcore.from_lists([]), method)(**arguments)
    if method == "tree":
        refuse_any(take(showing, "sort"), "does not apply to a tree")
    elif "sort" in showing:
        check_choice("sort", showing["sort"], [name for name in trial.columns if name in DEFINITIONS or name == "size"])
    dry_run = writing.get("dry_run")
    target = _target(writing, reading)
    if "output" in files:
        check_output(files["output"])
    if "plot" in files:
        require("matplotlib", "plot")
    else:
        refuse_any(take(files, "style"), "needs --plot")

    baskets = reading.read()
    result = getattr(baskets, method)(**arguments, progress=sys.stderr.isatty())
    if method == "count_itemsets":
        print_counts(result, as_json)
        return
    if not len(result):
        click.echo(why_empty(baskets, method, arguments), err=True)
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
        show(mined_table(result), **showing)


def _target(writing: Options, reading: Reading) -> tuple[str, str] | None:
    """The database and the table to write to. What is left of `writing` is for `to_sql`."""
    if "into" not in writing:
        writing.pop("dry_run", None)
        refuse_any(writing, "needs --into")
        return None
    fallback = reading.source if reading.sql else os.environ.get("FPCORE_URL")
    database = writing.pop("into_db", None) or os.environ.get("FPCORE_TARGET_URL") or fallback
    if not database:
        raise ArgumentError("The source is a file, so --into needs --into-db: a URL or a SQLite file's path.")
    writing["partition"] = {name: _typed(value) for name, value in writing.get("partition", {}).items()}
    return database, writing.pop("into")
