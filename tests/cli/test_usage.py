"""No option is ignored or misread, and each mistake gets one message."""

import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import click
import pytest

from fpcore import ArgumentError, Baskets, from_lists
from fpcore.cli import main
from fpcore.cli.messages import in_flags
from fpcore.errors import Hinted, warn
from fpcore.runtime.parallel import capped
from tests.cli.conftest import COMMAND, LINES
from tests.support.servers import wait_until

SINGLE_OPTIONS = [
    (name, option)
    for name, command in main.commands.items()
    for option in command.get_params(click.Context(command))
    if isinstance(option, click.Option) and option.opts and not (option.multiple or option.is_flag)
]


def test_a_second_value_for_any_single_option_is_refused(fpcore):
    assert len(SINGLE_OPTIONS) > 50
    for name, option in SINGLE_OPTIONS:
        refusal = fpcore(f"{name} {option.opts[0]} 1 {option.opts[-1]} 2", 2).stderr
        assert f"{option.opts[0]} can be given only once" in refusal


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--check-layout --no-check-layout", "only once"),
        ("--into t --into-db x.db --partition a=1 --partition a=2", "'a' is given twice"),
        ("--into t --into-db x.db --partition a", "NAME=VALUE"),
        ("--into t --into-db x.db --partition a:int=1", "one of text, number, date"),
        ("--into t --into-db x.db --partition a:date=soon", "is not a date"),
        ("--into t --into-db x.db --sort lift", "--sort needs --limit"),
        ("--dry-run", "--dry-run needs something to write"),
        ("--allow-empty", "--allow-empty needs something to write"),
        ("-o x.csv --if-exists fail", "--if-exists needs --into"),
        ("--into-db x.db", "--into-db needs --into"),
        ("--plot-style heatmap", "needs --plot"),
        ("--plot x.png --plot-style pie", "--plot-style must be"),
        ("--exact-text", "--exact-text is for -o"),
        ("--exact-text -o x.parquet", "--exact-text is for -o"),
        ("-o x.csv --format jsonl", "-o prints none"),
        ("--json --format csv", "not both"),
        ("--worst", "--top finds only the best rows"),
        ("--format dot", "only a tree"),
        ("--min-lift many", "'many' is not a number"),
        ("-o ''", "must end in"),
        ("--no-such-option", "fpcore pairs --help"),
    ],
)
def test_bad_usage_is_refused_before_reading(fpcore, arguments, message):
    refusal = fpcore(f"pairs missing.txt --top 1 {arguments}", 2).stderr
    assert message in refusal
    assert refusal.count("\n") == 1


@pytest.mark.parametrize("option", ["--kind closed", "--limit 1", "-o x.csv", "--format csv", "--max-results 9"])
def test_counting_takes_no_option_for_rows(fpcore, option):
    assert "--count" in fpcore(f"itemsets example.txt --min-count 1 --count {option}", 2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "pairs example.txt --top 1 -o postgresql://etl:hunter2@db.invalid/shop",
        "pairs example.txt --top 1 -o postgresql://etl:hunter2@db.invalid/shop.csv",
        "pairs example.txt --top 1 --plot postgresql://etl:hunter2@db.invalid/shop.png",
        "pairs example.txt postgresql://etl:hunter2@db.invalid/shop --top 1",
        "pairs example.txt --top postgresql://etl:hunter2@db.invalid/shop",
        "pairs example.txt --top 1 --orient postgresql://etl:hunter2@db.invalid/shop",
        "pairs example.txt --top 1 --sort postgresql://db.invalid/shop?password=hunter2",
        "pairs 'Host=db;Password=hunter2' --top 1",
        "postgresql://etl:hunter2@db.invalid/shop",
        "demo postgresql://etl:hunter2@db.invalid/shop",
        "demo 'Host=db;Password=hunter2'",
    ],
)
def test_no_message_or_file_name_shows_a_password(fpcore, tmp_path, arguments):
    result = fpcore(arguments, code=(2, 3))
    assert result.stderr.startswith("Error")
    assert "hunter2" not in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["example.txt"]


@pytest.mark.parametrize(
    ("message", "spelt"),
    [
        ("Give min_count= or top=.", "Give --min-count or --top."),
        ("Pass skip_rows=2, or sep=';'.", "Pass --skip-rows 2, or --sep ';'."),
        ("It has more than max_results=1,000 rows.", "It has more than --max-results 1,000 rows."),
        ("Pass allow_empty=True or check_layout=False.", "Pass --allow-empty or --no-check-layout."),
        ("Pass header=False, basket='1', item='2'.", "Pass --no-header --basket '1' --item '2'."),
        ("Give basket=, by= and label=.", "Give --basket, --by and --label."),
        ("Pass basket=['a', 'b'].", "Pass --basket 'a' --basket 'b'."),
        (r"Pass null_values=['NA', '\\N'].", r"Pass --null-value 'NA' --null-value '\N'."),
        (r"""Pass where='"id" <> \'NA\''.""", """Pass --where '"id" <> '"'"'NA'"'"''."""),
        ("The file's item=5/x.csv and 'x item=5' aren't read.", None),
        ("Line 3 of parts/item=5 is bad, as is kind=3.", None),
    ],
)
def test_only_arguments_are_spelt_as_flags(monkeypatch, message, spelt):
    monkeypatch.setattr("fpcore.cli.messages._ON_WINDOWS", False)
    assert in_flags(message, main.commands["pairs"], ()) == (spelt or message)


def test_advice_on_windows_has_double_quotes(monkeypatch):
    monkeypatch.setattr("fpcore.cli.messages._ON_WINDOWS", True)
    advice = in_flags("""Pass skip_rows=2, sep=';' or where='"id" > 0'.""", main.commands["pairs"], ())
    assert advice == 'Pass --skip-rows 2 --sep ";" or --where """id"" > 0".'


@pytest.mark.parametrize("path", ["item=5/x.csv", "item=5", "my item=5 x.csv"])
def test_a_path_is_not_spelt_as_a_flag(fpcore, path):
    assert path in fpcore(f"pairs '{path}' --top 1", 3).stderr


OWN_WORDS = ["use read_sql", "min_count=3 x", "x top=3", "it's (sep=';') in filter()", "by="]


@pytest.mark.parametrize("name", OWN_WORDS)
@pytest.mark.parametrize("source", ["in/{}.csv", "in/*.csv", "in", "*"])
def test_a_files_name_comes_out_as_it_is(fpcore, name, source):
    Path("example.txt").unlink()
    Path("in").mkdir()
    Path(f"in/{name}.csv").write_text("order,sku\n1,tea\n1,jam,bun,4\n")
    said = fpcore(f'pairs "{source.format(name)}" --basket order --item sku --top 1', 3).stderr
    assert f"{name}.csv" in said


@pytest.mark.parametrize("name", OWN_WORDS)
def test_columns_items_and_values_come_out_as_they_are(fpcore, name):
    Path("lines.csv").write_text(f"order,sku,{name}\n1,{name},{name}\n1,jam,{name}\n")
    job = "pairs lines.csv --basket order --top 1 --item"
    assert repr(name) in fpcore(f"{job} nothing", 3).stderr
    assert repr(name) in fpcore(f'{job} sku --time "{name}"', 3).stderr
    assert name in fpcore(f'{job} sku "--output={name}/pairs.csv"', 4).stderr
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.execute(f'CREATE TABLE pairs ("{name}" TEXT)')
    assert name in fpcore(f"{job} sku --into pairs --into-db shop.db", 4).stderr


def test_a_hint_has_the_words_of_python_or_of_the_command(fpcore, monkeypatch):
    with pytest.raises(ArgumentError, match=r"or top=, not both.* use Result\.top\(\)\.$") as refusal:
        from_lists([["a", "b"]]).pairs(top=1, per_item=1)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
    said = fpcore("pairs example.txt --top 1 --per-item 1", 2).stderr
    assert said.endswith("or --top, not both. To pick the best rows afterwards, use --sort with --limit.\n")
    monkeypatch.setattr(Baskets, "summary", lambda _: warn(Hinted("Try sep=.", python="Call.", command="Run.")))
    assert "Warning: Try --sep. Run.\n" in fpcore("summary example.txt").stderr


def test_a_message_cannot_steer_the_terminal(fpcore):
    said = fpcore("pairs - --top 1 --sep ,", input="a\x1b[2J,b\n", color=True).stderr
    assert r"'a\x1b[2J', 'b'" in said


@pytest.mark.parametrize("command", ["summary", "pairs --top 1"])
def test_threads_caps_reading_too_and_only_for_the_command(fpcore, monkeypatch, command):
    monkeypatch.delenv("FPCORE_THREADS", raising=False)
    seen = []
    monkeypatch.setattr("fpcore.read_file", lambda *_, **__: seen.append(capped(64)) or from_lists([]), raising=False)
    fpcore(f"{command} example.txt --threads 3")
    assert (seen, capped(64)) == ([3], 64)


def test_dropped_rows_are_said(fpcore, tmp_path):
    (tmp_path / "lines.csv").write_text("order,sku,region\n1,a,n\n1,b,n\n2,a,\n2,b,\n3,c,s\n")
    for output in ("", "-o out.csv"):
        said = fpcore(f"pairs lines.csv --basket order --item sku --by region --top 1 {output}").stderr
        assert "5 rows, 2 baskets, 2 segments, 3 items. Dropped 2 rows (missing basket or segment)." in said
        assert "First basket: 'a', 'b'." in said


@pytest.fixture
def versions(lite):
    lite.run("CREATE TABLE lines (basket integer, item text, version text, day text)")
    rows = [(1, "a", "1.1", "2025-06-01"), (2, "b", "1.10", "2026-06-01"), (10, "c", "2", "2026-07-01")]
    lite.insert("lines", rows)
    return f"itemsets {lite.url} --basket basket --item item --min-count 1 --format plain"


@pytest.mark.parametrize("rows", ["--table lines --where {!r}", '--query "SELECT * FROM lines WHERE {};"'])
@pytest.mark.parametrize(
    ("where", "value", "meant", "items"),
    [
        ("version = :v", "1.10", "text", "b"),
        ("strftime('%Y', day) >= :v", "2026", "text", "bc"),
        ("basket + 0 < :v", "3", "number", "ab"),
    ],
)
def test_a_parameter_whose_type_matters_needs_one(fpcore, versions, rows, where, value, meant, items):
    job = f"{versions} {rows.format(where)}"
    assert f"--param v:{meant}=" in fpcore(f"{job} --param v={value}", 2).stderr
    assert sorted(fpcore(f"{job} --param v:{meant}={value}").stdout.split()) == [f"{item}:1" for item in items]


@pytest.mark.parametrize("rows", ["--table lines --where {!r}", '--query "SELECT * FROM lines WHERE {}"'])
def test_a_parameter_whose_type_does_not_matter_needs_none(fpcore, versions, rows):
    where = rows.format("basket BETWEEN :low AND :high AND version = :v AND day > :day")
    found = fpcore(f"{versions} {where} --param low=2 --param high=10 --param v=2 --param day=2026-01-01")
    assert found.stdout == "c:1\n"


def test_parameters_that_need_different_types_are_noticed(fpcore, versions):
    """As two texts or as two numbers, these select no row."""
    where = "--where \"basket + 0 = :n AND strftime('%Y', day) = :y\""
    assert "Give the type" in fpcore(f"{versions} --table lines {where} --param n=2 --param y=2026", 2).stderr


def test_an_unused_parameter_is_refused(fpcore):
    assert ":stroe" in fpcore(f"pairs x.db {LINES} --top 1 --where 'a = :store' --param stroe=1", 2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_stops_the_job_cleanly(tmp_path):
    (tmp_path / "wide.dat").write_text(" ".join(map(str, range(1000))))
    job = [*COMMAND, "pairs", tmp_path / "wide.dat", "--min-count", "1"]
    with subprocess.Popen(job, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.readline()  # The job cannot end, since nobody reads the rest of its rows.
        run.send_signal(signal.SIGTERM)
        _, said = run.communicate()
    assert (run.returncode, said.splitlines()[-1]) == (143, b"Terminated.")


def open_files(pid):
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # The process may have closed the file since the folder was listed.
            yield os.readlink(descriptor)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_sigterm_ends_a_query_that_waits_in_c(lite):
    lite.run("CREATE TABLE lines (basket, item)")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i AS b, i FROM n WHERE i < 0"
    job = [*COMMAND, "pairs", lite.url, "--query", endless, "--basket", "b", "--item", "i", "--top", "1"]
    with subprocess.Popen(job, stderr=subprocess.PIPE) as run:
        try:
            wait_until(lambda: any(name.endswith(".db") for name in open_files(run.pid)))
            time.sleep(0.5)  # The query starts soon after the file is opened.
            run.send_signal(signal.SIGTERM)
            _, said = run.communicate(timeout=30)
        finally:
            run.kill()
    assert (run.returncode, said.splitlines()[-1]) == (143, b"Terminated.")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_standard_output(fpcore):
    with open("/dev/full", "w") as full:
        run = subprocess.run([*COMMAND, "pairs", "example.txt", "--top", "1"], stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 4
    assert b"No space left" in run.stderr.splitlines()[-1]
