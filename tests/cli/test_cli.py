"""The command."""

import csv
import json
import os
import re
import subprocess
import sys
from datetime import date
from importlib.util import find_spec
from pathlib import Path

import pytest

from fpcore.cli.messages import shell_word
from tests.cli.conftest import COMMAND, EXAMPLE, LINES
from tests.support import servers
from tests.support.oracle import shorthand


def test_the_worked_example(fpcore):
    assert fpcore("pairs example.txt --min-count 2 --format plain").stdout == "B,A:3\nC,A:2\nC,B:2\nE,A:2\n"
    assert fpcore("tree example.txt --min-count 2 --format plain").stdout == (
        "0->NULL:0:1:0:0\n1->A:5:2:0:0\n2->B:3:3:5:1\n3->C:2:4:0:2\n4->E:1:0:0:3\n5->E:1:0:0:1\n"
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("pairs --min-support 0.6 --directed", "A,B:3 B,A:3"),
        ("pairs --min-count 2 --min-lift 1.1 --orient value", "B,C:2"),
        ("pairs --min-count 2 --per-item 1 --rank-by lift --right-only B --right-only C", "A,B:3 B,C:2 C,B:2"),
        ("pairs --top 1 --exclude-item B", "C,A:2"),
        ("pairs --min-count 2 --max-basket-size 3", "B,A:2"),
        ("pairs --min-count 2 --exclude-basket 1 --threads 1", "B,A:2"),
        ("pairs --min-count 2 --sort lift --limit 1", "C,B:2"),
        ("itemsets --min-count 2 --kind maximal --containing C", "A,B,C:2"),
        ("itemsets --top 1 --min-size 2 --max-size 2", "A,B:3"),
        ("rules --min-count 2 --min-confidence 1 --left-only C --max-right-size 0 --min-lift 1.1 --sort lift", None),
        ("rules --top 1 --rank-by lift --min-count 2 --left-only B", "B->C:2"),
        ("pairs --min-count 2 --left-only E", "E,A:2"),
        ("rules --min-count 2 --min-confidence 1 --right-only B --non-redundant", "C->B:2"),
    ],
)
def test_options(fpcore, arguments, expected):
    found = fpcore(f"{arguments} example.txt --format plain").stdout.split()
    assert found == expected.split() if expected else sorted(found) == ["C->A,B:2", "C->B:2"]


def test_formats(fpcore):
    pairs = "pairs - --top 1 --measures jaccard,basket_total"
    assert fpcore(pairs, input=EXAMPLE).stdout.splitlines()[1] == "B,A,3,3,5,0.6,1.0,1.0,0.6,5"
    assert json.loads(fpcore(f"{pairs} --json", input=EXAMPLE).stdout)["jaccard"] == 0.6
    assert fpcore("tree example.txt --min-count 3 --format table").stdout == "root\n└─ A: 5\n   └─ B: 3\n"
    assert '[label="a\\"];\\\\: 1"]' in fpcore("tree --min-count 1 --format dot --sep ,", input='a"];\\\n').stdout
    assert fpcore("itemsets example.txt --min-count 2 --count").stdout == "size,itemsets\n1,4\n2,4\n3,1\n"
    assert json.loads(fpcore("summary example.txt --json").stdout)["baskets"] == 5
    assert "Largest baskets" in fpcore("summary example.txt").stdout


def test_files_and_pictures(fpcore, tmp_path):
    fpcore("pairs example.txt --top 2 -o out.tsv --plot out.svg --dry-run")
    assert not list(tmp_path.glob("out.*"))
    fpcore("pairs example.txt --top 2 -o out.tsv --plot out.svg --plot-style heatmap")
    assert (tmp_path / "out.tsv").read_text().splitlines()[1].startswith("B\tA\t3")
    assert "<svg" in (tmp_path / "out.svg").read_text()


def test_an_empty_result_says_how_low_to_go(fpcore):
    assert "--min-count 3 (--min-support 0.6)" in fpcore("pairs example.txt --min-count 9").stderr
    thirds = "a,b\na,b\nc\n"
    assert "(--min-support 0.66)" in fpcore("pairs - --min-count 9", input=thirds).stderr
    assert fpcore("pairs - --min-support 0.66 --format plain", input=thirds).stdout == "b,a:2\n"
    assert "other options" in fpcore("pairs example.txt --min-count 2 --min-lift 9").stderr


def test_table_to_table(fpcore, db):
    db.load(shorthand("ab*2, ac"))
    job = f"pairs {LINES} --min-count 1 --into pairs --partition month=2024-01-01 --log runs --json"
    environment = {"FPCORE_URL": db.url}
    assert json.loads(fpcore(f"{job} --dry-run", env=environment).stdout)["dry_run"]
    report = json.loads(fpcore(f"{job} --where 'basket + 0 < :n' --param n:number=2", env=environment).stdout)
    assert (report["created"], report["baskets"], report["rows_written"]) == (True, 2, 1)
    assert db.run("SELECT month, left_item FROM pairs") == [(date(2024, 1, 1) if db.is_postgres else "2024-01-01", "b")]
    assert "--allow-empty" in fpcore(f"{job} --min-lift 9", 4, env=environment).stderr
    fpcore(f"{job} --if-exists fail", 4, env=environment)
    fpcore(
        f"rules {db.url} --query 'SELECT * FROM lines' --basket basket --item item --min-count 2 "
        "--min-confidence 1 --into r --into-db other.db"
    )
    assert fpcore("itemsets other.db --table r --item left_items --top 1 --format plain").stdout == "b:1\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("pairs example.txt", 2, "--min-count"),
        ("pairs example.txt --min-count 0.5", 2, "use --min-support"),
        ("pairs example.txt --top 1 --sort nope", 2, "--sort 'nope' is not a column"),
        ("pairs example.txt --top 1 --log runs", 2, "--log needs --into"),
        ("pairs example.txt --top 1 --into pairs", 2, "--into-db"),
        (f"pairs shop.db {LINES} --top 1 --sep ';'", 2, "--sep is for files"),
        ("pairs exampel.txt --top 1", 3, "Did you mean 'example.txt'"),
        (f"pairs shop.db {LINES} --top 1", 3, "no SQLite database"),
        ("pairs example.txt --top 1 -o nowhere/out.csv", 4, "Could not write"),
        ("itemsets example.txt --min-count 1 --max-results 3", 5, "--max-size"),
        pytest.param(
            *(f"pairs postgresql://etl:hunter2@127.0.0.1:{{port}}/shop {LINES} --top 1", 75, "etl:***@"),
            marks=pytest.mark.skipif(not find_spec("psycopg"), reason="needs a Postgres driver"),
        ),
    ],
)
def test_errors_are_one_line_with_an_exit_code(fpcore, arguments, code, message):
    result = fpcore(arguments.format(port=servers.free_port()), code)
    assert message in result.stderr.replace('"', "'")  # On Windows, an option's value has double quotes.
    assert result.stdout == ""
    assert len([line for line in result.stderr.splitlines() if not line.startswith("Read ")]) == 1


def test_a_missing_extra_names_its_install_command(fpcore, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install "fpcore[plot]"' in fpcore("pairs example.txt --top 1 --plot p.png", 2).stderr


def test_demo(fpcore, tmp_path):
    assert "a new table" in fpcore("demo").stdout
    shown = fpcore("demo").stdout
    assert "pasta + tomato sauce" in shown
    assert "pasta: tomato sauce, parmesan, " in shown
    ours, best_sellers = map(int, re.findall(r"(\d+)%", shown.partition("Mined without")[2]))
    assert ours > best_sellers
    assert "<html" in (tmp_path / "fpcore-demo.html").read_text("utf-8")
    fpcore("demo example.txt", 4)
    assert (tmp_path / "example.txt").read_text() == EXAMPLE


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fpcore", "pairs", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Examples" in run.stdout
    assert run.stdout.index("Writing a table:") < run.stdout.index("--partition")
    assert "click" in run.stderr
    assert not any(name in run.stderr for name in ("pyarrow", "sqlalchemy", "numpy"))


def test_the_shell_and_the_command_leave_a_quoted_word_as_it_is(fpcore):
    words = ["*", "~", "$PATH", "a;b|c", '"unit price" >= 0', "it's", "C:\\my shop\\", 'a\\"b']
    with open("words.txt", "w", newline="") as file:
        csv.writer(file).writerows([word, "tea"] for word in [*words, "jam"])
    options = [part for word in words for part in ("--exclude-item", word)]
    job = [*COMMAND, "itemsets", "words.txt", "--no-check-layout", "--min-count", "1", "--min-size", "2", *options]
    run = subprocess.run(" ".join(map(shell_word, job)), shell=True, capture_output=True, text=True)
    assert len(run.stdout.splitlines()[1:]) == 1 and "jam" in run.stdout, run.stderr


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_output_that_is_redirected_in_a_code_page(fpcore, encoding):
    Path("tea.txt").write_text("茶,thé\n", "utf-8")
    job, env = [*COMMAND, "pairs", "tea.txt", "--top", "1"], {**os.environ, "PYTHONIOENCODING": encoding}
    rows, table = (
        subprocess.run([*job, "--format", format], capture_output=True, env=env, check=True).stdout
        for format in ("csv", "table")
    )
    assert "茶".encode() in rows and b"\r" not in rows
    assert "thé" in table.decode(encoding) and rb"\u8336" in table


def test_a_closed_pipe_is_no_error(tmp_path):
    (tmp_path / "wide.dat").write_text(" ".join(map(str, range(500))))
    with subprocess.Popen(
        [*COMMAND, "pairs", tmp_path / "wide.dat", "--min-count", "1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        assert run.stdout.readline().startswith(b"left_item,")
        run.stdout.close()
        assert b"Error" not in run.stderr.read()
        assert run.wait() == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_table_and_progress(tmp_path):
    (tmp_path / "example.txt").write_text(EXAMPLE)
    screen, terminal = os.openpty()
    code = """if True:
        import time, fpcore.cli
        from fpcore.mining.pairs.miner import PairMiner
        mine = PairMiner.mine
        PairMiner.mine = lambda miner: time.sleep(1.5 * (len(miner.ranked.starts) > 1)) or mine(miner)
        fpcore.cli.main()"""
    arguments = [sys.executable, "-c", code, "pairs", tmp_path / "example.txt", "--top", "1"]
    subprocess.run(
        arguments, stdout=terminal, stderr=terminal, check=True, env={**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    )
    os.write(terminal, b"THE END")
    shown = ""
    while "THE END" not in shown:
        shown += os.read(screen, 1 << 16).decode(errors="replace")
    os.close(screen)
    os.close(terminal)
    assert "Mining 5 baskets" in shown
    assert "left_item  right_item  support_count" in shown
