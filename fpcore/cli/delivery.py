"""Sends results where the options ask: to tables, files, pictures or standard output."""

import json
import os
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from fpcore.cli.messages import say, shows_progress
from fpcore.cli.options.declare import IdleOption
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import default_database
from fpcore.columnar.text import python_text
from fpcore.errors import ArgumentError, require
from fpcore.files.output import lines
from fpcore.files.output.write import SEPARATORS, TITLED_ENDINGS, check_output
from fpcore.model.checks import Checks
from fpcore.model.mined import MinedTable
from fpcore.model.top import best_first, check_rank_by, shown_by
from fpcore.result import Result, mined_table
from fpcore.runtime.arguments import check_choice, check_title
from fpcore.runtime.atomic import check_writable, replacing_together
from fpcore.runtime.progress import status

if TYPE_CHECKING:
    from fpcore.db.write import TableWrite
    from fpcore.model.report import Report

#: These checks compare a result with a table or with its log.
TABLE_CHECKS = ("max_drop", "max_churn")
#: `--limit` may keep more rows than a picture can show. Its title then says how many it has.
MOST_ROWS_DRAWN = 500
#: A table shows this many rows, unless `--limit` says otherwise.
TABLE_ROWS = 25


class Delivery:
    """Sends a result to its targets. The constructor checks the options, and that the files can be written."""

    def __init__(self, output: Output, source_files: Sequence[str], source_database: str | None) -> None:
        self.order, self.printing, self.files = output.order, output.printing, output.files
        self.table, self.safeguards = output.table, output.safeguards
        self.allow_empty, self.dry_run = bool(self.safeguards.allow_empty), bool(self.safeguards.dry_run)
        self.as_lists = bool(output.as_lists)
        self.checks = Checks(**self.safeguards.limits.given())
        self.source_files = source_files
        self.paths = [path for path in (self.files.output, self.files.plot) if path is not None]
        self.reorders = self.order.sort is not None or bool(self.order.worst or self.order.distinct)
        self.is_stored = self.table.into is not None or self.files.output is not None
        self.prints_rows = self.printing.format is not None or not self.is_stored
        self._refuse_idle_options()
        self._check_files(source_files)
        self.database = self._target_database(source_database)
        if self.database and _identity(self.database) in map(os.path.realpath, self.paths):
            raise ArgumentError("--into-db names a file that --output or --plot would replace. Give that another name.")
        #: The write of an empty result, once `check_against` has seen one.
        self.rehearsed_write: TableWrite | None = None

    def _refuse_idle_options(self) -> None:
        if self.table.into is None:
            self.table.write.refuse("needs --into")
            for name in self.checks.limits.keys() & TABLE_CHECKS:
                raise IdleOption.of(name, "needs --into")
        if self.table.write.log is None and "max_drop" in self.checks.limits:
            raise IdleOption.of("max_drop", "compares this run with the last one in the log, so it needs log=")
        if not self.is_stored and self.files.plot is None:
            self.safeguards.refuse("needs something to write: --into, -o or --plot")
        if self.files.plot is None:
            self.files.picture.refuse("needs --plot")
        if self.printing.format is not None and self.files.output is not None:
            raise ArgumentError("--format is for printed rows, and -o prints none. The file's ending picks its format.")
        if self.printing.as_json and self.printing.format not in (None, "jsonl"):
            raise ArgumentError(f"Give --json or --format {self.printing.format}, not both.")
        keeps_order = self.prints_rows or self.files.output is not None or self.files.plot is not None
        if self.order.limit is None and not self.order.distinct and not keeps_order:
            self.order.refuse("needs --limit here, since a table's rows have no order")

    def _check_files(self, source_files: Sequence[str]) -> None:
        ending = None if self.files.output is None else check_output(self.files.output, source_files).ending
        if self.files.exact_text and ending not in SEPARATORS:
            raise IdleOption.of("exact_text", "is for -o with a .csv or .tsv file. No other output alters any text")
        check_title(self.files.title)
        #: A title that is meant for the picture does not stop a file that has none.
        self.file_title = self.files.title if ending in TITLED_ENDINGS else None
        if self.files.title is not None and self.file_title is None and self.files.plot is None:
            raise IdleOption.of("title", "is for --plot, or for -o with an .html or .xlsx file")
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
        if self.as_lists:
            try:
                sample = sample.as_lists()
            except ArgumentError as error:
                raise IdleOption.of("as_lists", f"does not suit this result. {str(error).rstrip('.')}") from None
        schema = mined_table(sample).schema
        if self.printing.format == "dot" and not schema.kind.is_tree:
            raise ArgumentError("--format dot draws only a tree. For a picture of other results, use --plot.")
        if self.reorders and schema.kind.is_tree:
            raise ArgumentError("--sort, --worst and --distinct do not apply to a tree.")
        if self.reorders:
            check_rank_by(schema, self.order.sort, "sort")
        if self.files.plot is not None and not schema.kind.pictures:
            raise ArgumentError(f"--plot has no picture for {schema.kind.row_noun}.")
        if self.files.picture.style is not None:
            check_choice("style", self.files.picture.style, schema.kind.pictures)
        for name, reason in self.checks.unfit_for(mined_table(sample)).items():
            raise IdleOption.of(name, f"cannot check this result, since {reason}. Leave it out")
        self.rehearsed_write = self.table_write(sample)

    def send(self, result: Result) -> None:
        """Write the one result of a command, and print its reports or its rows."""
        for number, report in enumerate(publish({self: result}) if self.is_stored or self.paths else ()):
            if number == 0 and self.printing.as_json and self.is_stored:
                print_json(report.to_dict())
            elif report.database and not self.prints_rows:  # A reader of the rows would take it for one of them.
                print_text(str(report))
            elif report.database or report.target == self.files.output:
                say(str(report))
            elif self.dry_run:
                say(f"Would draw {report.target}.")
        if self.prints_rows:
            self._print(mined_table(self._sorted(result)))

    def _sorted(self, result: Result) -> Result:
        result = result.as_lists() if self.as_lists else result
        if not self.reorders:
            return result
        order = self.order
        n = order.limit if order.distinct and order.limit else len(result)
        rank_by = order.sort or shown_by(mined_table(result))
        return result.top(n, rank_by, worst=bool(order.worst), distinct=bool(order.distinct))

    def kept(self, result: Result) -> Result:
        """Return the rows that are to be written, in their order."""
        result = self._sorted(result)
        return Result(best_first(mined_table(result), self.order.limit)) if self.order.limit else result

    def table_write(self, kept: Result, default_checks: Checks | None = None) -> "TableWrite | None":
        if self.table.into is None:
            return None
        from fpcore.db.write import DEFAULT_CHECKS, TableWrite

        write = self.table.write
        return TableWrite(
            mined_table(kept),
            self.table.into,
            if_exists=write.if_exists or "replace",
            partition={name: value.plain_meaning() for name, value in (write.partition or {}).items()},
            allow_empty=self.allow_empty,
            log=write.log,
            checks=self.safeguards.checks is not False and self.checks,
            default_checks=default_checks or DEFAULT_CHECKS,
        )

    def write_files(self, result: Result, kept: Result) -> list["Report"]:
        """Check and write the file of rows and the picture."""
        from fpcore.model.report import Report

        mined = mined_table(kept)
        checks = Checks() if self.safeguards.checks is False else self.checks
        reports = [Report.of_file(mined, each, checks.judge(mined, each), dry_run=self.dry_run) for each in self.paths]
        if (path := self.files.output) is not None:
            check_output(path, result=mined_table(result), allow_empty=self.allow_empty)
            if not self.dry_run:
                kept.to_file(
                    path, title=self.file_title, allow_empty=self.allow_empty, exact_text=bool(self.files.exact_text)
                )
        if (path := self.files.plot) is not None:
            rows = min(self.order.limit, MOST_ROWS_DRAWN) if self.order.limit else None
            drawn, picture = result if mined.schema.kind.is_tree else kept, self.files.picture.given()
            drawn.plot(
                None if self.dry_run else path, **picture, n=rows, title=self.files.title, allow_empty=self.allow_empty
            )
        return reports

    def _print(self, mined: MinedTable) -> None:
        usual_format = "table" if sys.stdout.isatty() else "csv"
        format = self.printing.format or ("jsonl" if self.printing.as_json else usual_format)
        _print_rows(mined, format, self.order.limit)


def check_apart(deliveries: Sequence[Delivery]) -> None:
    """Refuse two results that share a file or a table, or one whose file another reads."""
    paths = [path for each in deliveries for path in each.paths]
    times_named = Counter(os.path.normcase(os.path.realpath(path)) for path in paths)
    for path in paths:
        if times_named[os.path.normcase(os.path.realpath(path))] > 1:
            raise ArgumentError(f"{path!r} would be written twice. Give each result its own --output and --plot.")
        check_writable(path, [file for each in deliveries for file in each.source_files])
    for writes in _by_database({each: each.rehearsed_write for each in deliveries}):
        from fpcore.db.write import check_distinct_tables

        try:
            check_distinct_tables(list(writes.values()))
        except ArgumentError as error:
            raise ArgumentError(f"Check --into: {error}") from None


def publish(results: Mapping[Delivery, Result], default_checks: Checks | None = None) -> list["Report"]:
    """Write the results, or none if one is refused. Return each one's reports: of its table, its file, its picture."""
    kept = {each: each.kept(result) for each, result in results.items()}
    databases = _by_database({each: each.table_write(kept[each], default_checks) for each in results})
    with replacing_together():
        reports = {each: each.write_files(result, kept[each]) for each, result in results.items()}
        # No transaction spans databases, so the later ones are tried before the first one commits.
        for writes in databases[1:]:
            _write_tables(writes, dry_run=True)
        for writes in databases:
            written = _write_tables(writes, dry_run=any(each.dry_run for each in writes))
            for each, report in zip(writes, written, strict=True):
                reports[each].insert(0, report)
    return [report for each in reports.values() for report in each]


def _by_database(writes: Mapping[Delivery, "TableWrite | None"]) -> list[dict[Delivery, "TableWrite"]]:
    groups: dict[str, dict[Delivery, TableWrite]] = defaultdict(dict)
    for delivery, write in writes.items():
        if write is not None:
            groups[_identity(delivery.database)][delivery] = write
    return list(groups.values())


def _identity(database: str) -> str:
    """Return a text that is the same for a database's path and its URL, and for its URLs with different drivers."""
    from fpcore.db.base.failures import public_name
    from fpcore.db.dialects import dialect_of
    from fpcore.db.urls import engine_for, parse_url

    engine = engine_for(parse_url(database, may_create=True))
    path = dialect_of(engine).file_of(engine.url)
    return os.path.realpath(path) if path else f"{public_name(engine.url)} {engine.url.query}"


def _write_tables(writes: Mapping[Delivery, "TableWrite"], dry_run: bool) -> list["Report"]:
    from fpcore.db.write import write_tables

    timeouts = [each.table.write.lock_timeout for each in writes if each.table.write.lock_timeout is not None]
    waiting = {"lock_timeout": max(timeouts)} if timeouts else {}
    with status(f"Writing {sum(len(write.result) for write in writes.values()):,} rows", shows_progress()):
        return write_tables(list(writes.values()), next(iter(writes)).database, **waiting, dry_run=dry_run)


def print_json(facts: Mapping[Any, Any] | Sequence[Any]) -> None:
    click.echo(json.dumps(facts, default=python_text))


def print_text(text: str) -> None:
    """Print text for people. A character that the terminal's encoding lacks is spelt as an escape."""
    encoding = sys.stdout.encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def _print_rows(mined: MinedTable, format: str, limit: int | None) -> None:
    if format == "table" and not mined.schema.kind.is_tree:
        from fpcore.views import display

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
    from fpcore.views import trees

    drawing = trees.tree_dot(mined) if format == "dot" else trees.tree_drawing(mined)
    return (f"{line}\n".encode() for line in drawing)
