"""Sends a result where the options ask: to a table, a file, a picture or standard output."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import click

from fpcore.cli.messages import say
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import default_database
from fpcore.columnar.text import python_text
from fpcore.errors import ArgumentError, require
from fpcore.files.output import lines
from fpcore.files.output.write import SEPARATORS, check_output
from fpcore.model.mined import MinedTable
from fpcore.model.top import best_first, check_rank_by
from fpcore.result import Result, mined_table
from fpcore.runtime.arguments import check_choice
from fpcore.views import display, trees

#: `--limit` may keep more rows than a picture can show. Its title then says how many it has.
MOST_ROWS_DRAWN = 500
#: A table shows this many rows, unless `--limit` says otherwise.
TABLE_ROWS = 25


class Delivery:
    """Sends a result to its targets. The constructor checks the options, and that the files can be written."""

    def __init__(self, output: Output, source_files: Sequence[str], source_database: str | None) -> None:
        self.order, self.printing, self.files = output.order, output.printing, output.files
        self.table, self.safeguards = output.table, output.safeguards
        self.allow_empty = bool(self.safeguards.allow_empty)
        self.reorders = self.order.sort is not None or bool(self.order.worst)
        self.is_stored = self.table.into is not None or self.files.output is not None
        self.prints_rows = self.printing.format is not None or not self.is_stored
        self._refuse_idle_options()
        self._check_files(source_files)
        self.database = self._target_database(source_database)

    def _refuse_idle_options(self) -> None:
        if self.table.into is None:
            self.table.write.refuse("needs --into")
        if not self.is_stored and self.files.plot is None:
            self.safeguards.refuse("needs something to write: --into, -o or --plot")
        if self.files.plot is None:
            self.files.picture.refuse("needs --plot")
        if self.printing.format is not None and self.files.output is not None:
            raise ArgumentError("--format is for printed rows, and -o prints none. The file's ending picks its format.")
        if self.printing.as_json and self.printing.format not in (None, "jsonl"):
            raise ArgumentError(f"Give --json or --format {self.printing.format}, not both.")
        keeps_order = self.prints_rows or self.files.output is not None or self.files.plot is not None
        if self.order.limit is None and not keeps_order:
            self.order.refuse("needs --limit here, since a table's rows have no order")

    def _check_files(self, source_files: Sequence[str]) -> None:
        ending = None if self.files.output is None else check_output(self.files.output, source_files).ending
        if self.files.exact_text and ending not in SEPARATORS:
            raise ArgumentError("--exact-text is for -o with a .csv or .tsv file. No other output alters any text.")
        if self.files.plot is not None:
            require("matplotlib", "plot")
            from fpcore.views.plot import check_picture_path

            check_picture_path(self.files.plot, source_files)

    def _target_database(self, source_database: str | None) -> str:
        if self.table.into is None:
            return ""
        database = self.table.write.into_db
        if database is None:
            database = os.environ.get("FPCORE_TARGET_URL") or source_database or default_database()
        if not database:
            raise ArgumentError("--into needs a database to write to: give its URL or path with --into-db.")
        from fpcore.db.connect import as_connectable

        # This refuses a bad URL or a missing driver, and connects to nothing.
        as_connectable(database, may_create=True)
        return database

    def check_against(self, sample: Result) -> None:
        """Refuse the options that do not suit this kind of result, of which `sample` may be an empty one."""
        schema = mined_table(sample).schema
        if self.printing.format == "dot" and not schema.kind.is_tree:
            raise ArgumentError("--format dot draws only a tree. For a picture of other results, use --plot.")
        if self.reorders and schema.kind.is_tree:
            raise ArgumentError("--sort and --worst do not apply to a tree.")
        if self.order.sort is not None:
            check_rank_by(schema, self.order.sort, "sort")
        if self.files.plot is not None and not schema.kind.pictures:
            raise ArgumentError(f"--plot has no picture for {schema.kind.row_noun}.")
        if self.files.picture.style is not None:
            check_choice("style", self.files.picture.style, schema.kind.pictures)

    def send(self, result: Result) -> None:
        if self.reorders:
            result = result.top(len(result), self.order.sort, worst=bool(self.order.worst))
        mined = mined_table(result)
        kept = Result(best_first(mined, self.order.limit)) if self.order.limit else result
        # In this order, a refusal by any one target leaves both the table and the file of rows as they were.
        if self.files.output is not None:
            check_output(self.files.output, result=mined, allow_empty=self.allow_empty)
        if self.files.plot is not None:
            self._draw(result if mined.schema.kind.is_tree else kept, self.files.plot)
        if self.table.into is not None:
            self._write_table(kept, self.table.into)
        if self.files.output is not None:
            self._write_file(kept, self.files.output)
        if self.prints_rows:
            self._print(mined)

    def _write_table(self, result: Result, table: str) -> None:
        write = self.table.write
        arguments = write.given() | self.safeguards.given()
        arguments.pop("into_db", None)
        arguments["partition"] = {name: value.plain_meaning() for name, value in (write.partition or {}).items()}
        report = result.to_sql(self.database, table, **arguments, progress=sys.stderr.isatty())
        if self.printing.as_json:
            print_json(report.to_dict())
        elif self.prints_rows:  # A program that reads the rows would take the report for one of them.
            say(str(report))
        else:
            print_text(str(report))

    def _write_file(self, result: Result, path: str) -> None:
        dry_run = bool(self.safeguards.dry_run)
        if not dry_run:
            result.to_file(path, allow_empty=self.allow_empty, exact_text=bool(self.files.exact_text))
        if self.printing.as_json and self.table.into is None:
            ranking = result.run.ranking and str(result.run.ranking)
            written = {"ranking": ranking, "target": path, "rows_written": len(result), "dry_run": dry_run}
            print_json(asdict(result.run) | written)
        else:
            noun = mined_table(result).schema.kind.row_noun
            say(f"{'Would write' if dry_run else 'Wrote'} {len(result):,} {noun} to {path}.")

    def _draw(self, result: Result, path: str) -> None:
        rows = min(self.order.limit, MOST_ROWS_DRAWN) if self.order.limit else None
        dry_run = self.safeguards.dry_run
        result.plot(None if dry_run else path, **self.files.picture.given(), n=rows, allow_empty=self.allow_empty)
        if dry_run:
            say(f"Would draw {path}.")

    def _print(self, mined: MinedTable) -> None:
        usual_format = "table" if sys.stdout.isatty() else "csv"
        format = self.printing.format or ("jsonl" if self.printing.as_json else usual_format)
        _print_rows(mined, format, self.order.limit)


def print_json(facts: Mapping[Any, Any]) -> None:
    click.echo(json.dumps(facts, default=python_text))


def print_text(text: str) -> None:
    """Print text for people. A character that the terminal's encoding lacks is spelt as an escape."""
    encoding = sys.stdout.encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def _print_rows(mined: MinedTable, format: str, limit: int | None) -> None:
    if format == "table" and not mined.schema.kind.is_tree:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        print_text(display.as_table(mined, limit or TABLE_ROWS, width))
    else:
        sys.stdout.buffer.writelines(_blocks(best_first(mined, limit) if limit else mined, format))


def _blocks(mined: MinedTable, format: str) -> Iterable[bytes]:
    match format:
        case "csv":
            return lines.delimited(mined.rows, ",")
        case "jsonl":
            return lines.json_lines(mined.rows)
        case "plain":
            return lines.plain(mined)
    drawing = trees.tree_dot(mined) if format == "dot" else trees.tree_drawing(mined)
    return (f"{line}\n".encode() for line in drawing)
