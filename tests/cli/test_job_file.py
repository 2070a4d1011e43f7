"""A job file's keys, and how its mistakes are refused."""

import json
import logging
import pickle
import sqlite3
from contextlib import closing
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pytest
from pyarrow import parquet
from sqlalchemy import Engine, event

from fpcore import ArgumentError, CheckFailed, TargetError, read_sql, run_job
from fpcore.cli.demo import make_shop
from fpcore.cli.messages import shell_word
from fpcore.cli.options.values import moment

TOP = 'source = "shop.db"\ntable = "order_lines"\nbasket = "order_id"\nitem = "sku"\ntime = "ordered_on"\n'
PAIRS = 'command = "pairs"\nmin_count = 5\ninto = "pairs"\n'
PAIRS_FILE = 'command = "pairs"\nmin_count = 5\noutput = "pairs.csv"\n'
PARTNERS = 'command = "partners"\nn = 3\nrank_by = "cosine"\ninto = "lists"\n'


def job(*results, top=TOP, path="job.toml"):
    Path(path).write_text(top + "".join(f"[[result]]\n{each}\n" for each in results), "utf-8")
    return path


def rows(sql, path="shop.db"):
    with closing(sqlite3.connect(path)) as shop, shop:
        return shop.execute(sql).fetchall()


def tables(path="shop.db"):
    return {name for (name,) in rows("SELECT name FROM sqlite_master WHERE type = 'table'", path)}


@pytest.fixture
def shop(fpcore):
    make_shop("shop.db")


@pytest.fixture
def statements():
    sent = []

    def note(connection, cursor, sql, *_):
        sent.append(sql)

    event.listen(Engine, "before_cursor_execute", note)
    yield sent
    event.remove(Engine, "before_cursor_execute", note)


def test_a_job_gives_what_its_commands_give(fpcore, shop):
    stock = "SELECT sku FROM products WHERE in_stock"
    partners = PARTNERS + f'right_only_query = "{stock}"\nfill = false'
    pairs = PAIRS_FILE + 'measures = ["jaccard", "cosine"]\ndirected = true\nsort = "lift"\nlimit = 9'
    top = TOP + 'since = 2026-02-01\nexclude_item = ["milk", "tea"]\nwhere = "store = :store"\nparam.store = "north"\n'
    reports = json.loads(fpcore(f"run {job(partners, pairs, top=top)} --json").stdout)
    assert [(each["kind"], Path(each["target"]).name) for each in reports] == [
        ("partners", "lists"),
        ("pairs", "pairs.csv"),
    ]
    source = (
        "shop.db --table order_lines --basket order_id --item sku --time ordered_on --since 2026-02-01 "
        "--exclude-item milk --exclude-item tea --where 'store = :store' --param store=north"
    )
    fpcore(f"partners {source} -n 3 --rank-by cosine --right-only-query '{stock}' --no-fill --into same")
    assert rows("SELECT * FROM lists") == rows("SELECT * FROM same") != []
    fpcore(f"pairs {source} --min-count 5 --measures jaccard,cosine --directed --sort lift --limit 9 -o same.csv")
    assert Path("pairs.csv").read_text() == Path("same.csv").read_text()
    assert rows("SELECT target FROM fpcore_runs") == [("lists",)]


def test_the_source_is_read_once(shop, monkeypatch, capsys, caplog):
    reads = []
    monkeypatch.setattr("fpcore.read_sql", lambda *args, **named: reads.append(named) or read_sql(*args, **named))
    others = [
        'command = "compare"\nsince = 2026-03-01\nmin_count = 5\ninto = "changes"',
        'command = "evaluate"\nrank_by = "cosine"\ninto = "rates"',
        'command = "attach-rates"\nmin_count = 5\ncategories_query = "SELECT sku, category FROM products"\ninto = "a"',
    ]
    with caplog.at_level(logging.INFO, "fpcore"):
        reports = run_job(job(PARTNERS, *others, PAIRS, top=TOP + 'value = "order_id"\n'))
    assert len(reads) == 1
    assert [report.target for report in reports] == ["lists", "changes", "rates", "a", "pairs"]
    assert rows("SELECT min(left_value) > 0 FROM pairs") == [(1,)]
    assert capsys.readouterr() == ("", "")
    assert "Read order_lines" in caplog.text


@pytest.mark.parametrize(
    "own", ["by_customer = true", "by_category = true", "until = 2026-02-01", "max_basket_size = 3", "by = 'store'"]
)
def test_a_result_is_the_same_beside_another(shop, own):
    top = TOP + 'customer = "customer_id"\ncategories_query = "SELECT sku, category FROM products"\n'
    results = [PAIRS_FILE, PAIRS_FILE.replace("pairs.csv", "own.csv") + own]

    def written(*jobs):
        reports = [report for each in jobs for report in run_job(job(*each, top=top))]
        return {report.target: Path(report.target).read_text() for report in reports}

    alone = written(results[:1], results[1:])
    assert len(set(alone.values())) == 2
    assert written(results) == written(results[::-1]) == alone


def test_a_key_at_the_top_is_for_each_result_that_takes_it(shop):
    top = TOP + 'min_count = 200\nn = 2\nlog = "runs"\nmax_filled = 0.99\nmax_churn = 0.5\nparam = {few = 3}\n'
    lists = PARTNERS.replace("n = 3", 'right_only_query = "SELECT sku FROM products LIMIT :few"\nas_lists = true')
    lists, pairs, file = run_job(
        job(lists + "min_count = false", PAIRS, PAIRS_FILE.replace("min_count = 5", ""), top=top)
    )
    assert [each.arguments["min_count"] for each in (lists, pairs, file)] == [1, 5, 200]
    assert [set(each.checks) for each in (lists, pairs, file)] == [
        {"max_drop", "max_churn", "max_filled"},
        {"max_drop", "max_churn"},
        set(),
    ]
    assert rows("SELECT max(json_array_length(items)) FROM lists") == [(2,)]
    assert tables() == {"order_lines", "products", "lists", "pairs", "runs"}


def test_a_result_with_no_log_passes_over_the_jobs_max_drop(shop):
    lists, pairs = run_job(job(PARTNERS, PAIRS + "log = false", top=TOP + "max_drop = 0.1\nparam = {}\n"))
    assert ("max_drop" in lists.checks, "max_drop" in pairs.checks) == (True, False)


def test_what_a_job_says(fpcore, shop):
    top, tuned = TOP + 'customer = "customer_id"\n', 'command = "partners"\ninto = "lists"\n'
    followers = 'command = "followed-by"\nper_item = 1\noutput = "next.csv"'
    said = fpcore(f"run {job(tuned, followers, top=top)}")
    assert "Wrote 27 ordered pairs to" in said.stdout
    pin = said.stderr.partition(", pass ")[2].splitlines()[0]
    assert run_job(job(tuned + pin))[0].checks["max_churn"] == 0


def test_no_log_and_no_default_checks(shop):
    by_month = PAIRS.replace('"pairs"\n', '"pairs"\npartition = {month = 2026-01-01, shop = "007"}\n', 1)
    lists, pairs = run_job(job(PARTNERS, by_month, top=TOP + "log = false\n"))
    assert (set(lists.checks), pairs.checks) == ({"max_churn"}, {})
    assert pairs.partition == {"month": date(2026, 1, 1), "shop": "007"}
    assert "fpcore_runs" not in tables()


@pytest.mark.parametrize("source", ["shop.db", "sqlite:///shop.db", "${SHOP}.db", "sqlite:///${URI}?uri=true"])
def test_paths_are_relative_to_the_file(fpcore, monkeypatch, source):
    folder = Path("night [1]")
    folder.mkdir()
    make_shop(str(folder / "shop.db"))
    (folder / "stock.txt").write_text("pasta\n")
    (folder / "day1.txt").write_text("a,b\na,b\n")
    monkeypatch.setenv("SHOP", "shop")
    monkeypatch.setenv("URI", f"file:/{(folder / 'shop.db').absolute().as_posix().lstrip('/')}")
    of_files = 'command = "pairs"\ntop = 1\noutput = "${SHOP}.parquet"\nsource = ["day*.txt"]\n'
    of_files += "".join(f"{key} = false\n" for key in ("table", "basket", "item", "time"))
    lists = PARTNERS + 'right_only_file = "stock.txt"\ninto_db = "${SHOP}2.db"'
    run_job(job(lists, PAIRS, of_files, top=TOP.replace("shop.db", source), path=folder / "job.toml"))
    assert rows("SELECT DISTINCT right_item FROM lists", folder / "shop2.db") == [("pasta",)]
    assert "pairs" in tables(folder / "shop.db")
    assert parquet.read_table(folder / "${SHOP}.parquet")["support_count"].to_pylist() == [2]


@pytest.mark.parametrize(
    ("top", "result", "words"),
    [
        (
            "",
            PAIRS + "min_cuont = 3",
            "result 2 of job.toml: pairs does not have the key 'min_cuont'",
        ),
        ("", PAIRS + "min-lift = 3", "Did you mean 'min_lift'"),
        ("", PAIRS + "[result.limits]", "the key 'limits'"),
        ("[checks]", PAIRS, "'checks' must be true or false"),
        ("fresh = {}", PAIRS, "the key 'fresh'"),
        ("", PAIRS + "top = {}", "'top' takes"),
        ("fresh_within = 36", PAIRS, "needs a unit, as in 36h or 36d"),
        ("log = false\nmax_drop = 0.5", PAIRS, "max_drop compares"),
        ("", PAIRS + "n = 3", "the key 'n'"),
        ("", PAIRS + "json = true", "the key 'json'"),
        ("fresh_whitin = '3d'", PAIRS, "the key 'fresh_whitin'. Did you mean 'fresh_within'"),
        ("min_expected = 3", PAIRS, "None of the results has the key 'min_expected'"),
        ("plot_style = 'bars'", PAIRS, "plot_style needs plot."),
        ("param.day = 3", PAIRS, "param gives a value for :day"),
        ("into_db = '${NOT_SET}'", PAIRS, "'into_db' needs the variable 'NOT_SET'"),
        ("", PAIRS + "source = '${EMPTY}'", "'source' needs the variable 'EMPTY'"),
        ("", PAIRS + "max_filled = 0.5", "max_filled cannot check this result"),
        ("", 'command = "evaluate"\ninto = "rates"\nmax_filled = 0.5', "max_filled cannot check this result"),
        ("", PAIRS + "time = false\nfresh_within = '1d'", "fresh_within cannot check this result"),
        ("since = '9d'", PAIRS + "time = false", "since needs time"),
        ("", PAIRS + "as_lists = true", "as_lists does not suit"),
        ("", PAIRS_FILE + "max_churn = 0.5", "max_churn needs into."),
        ("", PAIRS + "log = false\nmax_drop = 0.5", "max_drop compares"),
        ("", PAIRS + "max_drop = 30", "max_drop must be a number"),
        ("", PARTNERS.replace("lists", "LISTS"), "into: lists would be written twice"),
        ("", PARTNERS + "into_db = 'sqlite:///./shop.db'", "into: lists would be written twice"),
        ("", PAIRS.replace('into = "pairs"', "into = 'fpcore_runs'\nlog = false"), "would be written twice"),
        ("output = 'both.csv'", PAIRS, "its own output"),
        ("", 'command = "pairs"\nmin_count = 5', "Give it into, output or plot"),
        ("", "into = 'pairs'", "'command' is missing"),
        ("", "command = 'summary'", "no command 'summary'"),
        ("", "command = 'recommend'\ninto = 'offers'", "'result' is missing"),
        ("", PAIRS + "dry_run = true", "'dry_run' is for the whole job"),
        ("", PAIRS + "directed = 'yes'", "'directed' must be true or false"),
        ("", PAIRS + "top = true", "'top' takes"),
        ("", PAIRS + "top = [1, 2]", "'top' takes"),
        ("", PAIRS + "top.k = 1", "'top' takes"),
        ("", PAIRS + "right_only = []", "'right_only' takes"),
        ("", PAIRS + "top = 1.5", "'top' is not valid"),
        ("since = 365", PAIRS, "'since' is not valid"),
        ("", PAIRS + "top = 1\nper_item = 1", "use sort with limit."),
        ("", PAIRS + "into = 'again'", "not TOML"),
    ],
)
def test_a_mistake_is_refused_by_its_key_before_anything_is_read(
    fpcore, shop, monkeypatch, statements, top, result, words
):
    monkeypatch.setenv("EMPTY", "")
    job(PARTNERS, result, top=f"{TOP}{top}\n")
    assert words in fpcore("run job.toml", 2).stderr
    with pytest.raises(ArgumentError) as refusal:
        run_job("job.toml")
    assert words in str(pickle.loads(pickle.dumps(refusal.value)))
    assert not statements


def test_what_is_no_job(fpcore):
    assert "Could not read" in fpcore("run missing.toml", 3).stderr
    assert "[[result]]" in fpcore(f"run {job(top=TOP + '[result]')}", 2).stderr
    job(PAIRS, top=TOP.replace("shop.db", "host=db password=hunter2"))
    assert "hunter2" not in fpcore("run job.toml", 2).output


def test_a_result_does_not_replace_the_table_of_its_own_list(fpcore, shop):
    run_job(job(PARTNERS))
    before, listed = rows("SELECT * FROM lists"), "SELECT right_item FROM lists WHERE rank = 1"
    with pytest.raises(TargetError, match="a list or the baskets"):
        run_job(job(PARTNERS + f'right_only_query = "{listed}"'), checks=False)
    source = "shop.db --table order_lines --basket order_id --item sku"
    assert "a list or" in fpcore(f"partners {source} --exclude-item-query '{listed} LIMIT 1' --into lists", 4).stderr
    assert rows("SELECT * FROM lists") == before
    assert len(run_job(job(PARTNERS, PAIRS + f'exclude_item_query = "{listed} LIMIT 1"'))) == 2


def test_a_dry_run_changes_nothing(fpcore, shop):
    job(PARTNERS + "plot = 'lists.png'", PAIRS_FILE, PAIRS + "into_db = 'other.db'")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert fpcore("run job.toml --dry-run").stdout.count("Would write") == 4
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_refusal_in_one_database_leaves_the_other(shop):
    rows("CREATE TABLE pairs (other TEXT)", "other.db")
    with pytest.raises(TargetError, match="also has 'other'"):
        run_job(job(PARTNERS, PAIRS_FILE, PAIRS + "into_db = 'other.db'"))
    assert tables() == {"order_lines", "products"}
    assert sorted(path.name for path in Path().iterdir()) == ["example.txt", "job.toml", "other.db", "shop.db"]


def test_fresh_within_guards_files_and_can_be_overruled(fpcore, shop):
    job(PAIRS_FILE, top=TOP + "fresh_within = '36h'\n")
    said = fpcore("run job.toml", 6).stderr
    assert "fresh_within allows 36 hours" in said
    assert "--no-checks" in said
    with pytest.raises(CheckFailed, match="checks=False"):
        run_job("job.toml")
    assert not Path("pairs.csv").exists()
    assert "Wrote" in fpcore("run job.toml --no-checks").stdout
    assert len(run_job("job.toml", checks=False)) == 1


def test_an_evaluation_is_as_fresh_as_its_feed(shop):
    shift = "julianday('now', 'localtime') - (SELECT julianday(max(ordered_on)) FROM order_lines)"
    rows(f"UPDATE order_lines SET ordered_on = date(julianday(ordered_on) + {shift})")
    (report,) = run_job(job('command = "evaluate"\ninto = "rates"', top=TOP + "fresh_within = '36h'\n"))
    assert report.checks["fresh_within"] < timedelta(days=1)


def test_the_commands_own_checks(fpcore, shop):
    lists = "partners shop.db --table order_lines --basket order_id --item sku --rank-by lift --into lists --as-lists"
    fpcore(lists)
    assert "--max-churn allows 10%" in fpcore(f"{lists} -n 1 --max-churn 0.1", 6).stderr
    fpcore(f"{lists} -n 1 --max-churn 0.1 --no-checks")
    assert rows("SELECT max(json_array_length(items)) FROM lists") == [(1,)]


def test_a_length_of_time_is_a_date(fpcore):
    today = date.today()
    assert [moment(text) for text in ("365d", "2w", "0d")] == [today - timedelta(days) for days in (365, 14, 0)]
    assert moment("6h") == datetime.combine(today, time.min) - timedelta(hours=6)
    days = [today - timedelta(age) for age in range(6)]
    Path("days.csv").write_text("id,sku,day\n" + "".join(f"{day}x,{sku},{day}\n" for day in days for sku in "ab"))
    pairs = "pairs days.csv --basket id --item sku --time day --top 1 --format plain"
    assert fpcore(f"{pairs} --since 3d --until 0d").stdout.endswith(":3\n")
    assert fpcore(f"{pairs} --where 'day >= :first' --param first:date=1d").stdout.endswith(":2\n")
    for text in ("365", "999999w", "1y"):
        assert "such as 365d" in fpcore(f"{pairs} --since {text}", 2).stderr


def test_the_demos_job_runs_and_is_never_replaced(fpcore):
    assert f"fpcore run {shell_word('fpcore-demo.toml')}" in fpcore("demo").stdout
    assert [report.checks["max_churn"] for report in run_job("fpcore-demo.toml") if report.database] == [0, 0]
    Path("fpcore-demo.toml").write_text("# Mine")
    fpcore("demo")
    assert Path("fpcore-demo.toml").read_text() == "# Mine"


def test_half_a_folder_is_refused_wherever_the_job_is_started(fpcore, tmp_path):
    Path("feed").mkdir()
    for day in range(4):
        Path(f"feed/{day}.txt").write_text("a,b\n" * 5)
    run_job(job(PAIRS, top="source = 'feed'\nlayout = 'baskets'\ninto_db = 'out.db'\n"))
    for day in range(2):
        Path(f"feed/{day}.txt").unlink()
    with pytest.raises(CheckFailed, match="max_drop"):
        run_job(tmp_path / "job.toml")
