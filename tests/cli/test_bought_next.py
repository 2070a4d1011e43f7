"""`fpcore followed-by` and `fpcore sequences`."""

from pathlib import Path

import pytest

from tests.cli.test_analysis import columns

LOG = """\
host,at,alarm,name
1,2026-01-05 08:00,d,Disk
1,2026-01-05 08:04,w,Write
1,2026-01-05 08:04,x,Exit
2,2026-01-05 09:00,d,Disk
2,2026-01-05 09:05,w,Write
2,2026-01-05 09:30,x,Exit
"""
SOURCE = "log.csv --item alarm --customer host --time at"


@pytest.fixture(autouse=True)
def log(fpcore):
    Path("log.csv").write_text(LOG)


def test_followed_by(fpcore):
    def pairs(options):
        return fpcore(f"followed-by {SOURCE} {options} --format plain").stdout.split()

    assert pairs("--min-customers 2") == ["d->w:2", "d->x:2"]
    assert pairs("--min-customers 2 --within 5min") == ["d->w:2"]
    assert pairs("--min-customers 1 --within 299s --right-only w") == ["d->w:1"]
    assert pairs("--per-item 1 --rank-by median_days --min-confidence 0.6") == ["d->w:2"]
    labelled = fpcore(f"followed-by {SOURCE} --label name --per-item 1 --left-only w")
    assert columns(labelled, "left_label", "right_label", "rank") == [("Write", "Exit", "1")]


def test_sequences(fpcore):
    def patterns(options):
        return fpcore(f"sequences {SOURCE} {options} --format plain").stdout.split()

    assert patterns("--min-support 0.5 --min-size 3") == ["d->w->x:1", "d->w,x:1"]
    assert patterns("--top 2 --starts-with d --ends-with x --max-size 3") == ["d->x:2", "d->w->x:1"]


def test_an_empty_result_says_what_to_try(fpcore):
    assert "lengthen --within" in fpcore(f"followed-by {SOURCE} --min-customers 3").stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("followed-by missing.csv --item a --time t --min-customers 1", "with --customer"),
        ("sequences missing.csv --item a --customer c --top 1", "with --time"),
        (f"followed-by {SOURCE}", "--min-customers"),
        (f"sequences {SOURCE} --top 1 --within 1m", "such as 14d"),
        (f"sequences {SOURCE} --top 1 --within 0", "a positive length of time"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_read(fpcore, command, message):
    assert message in fpcore(command, 2).stderr


def test_events_have_no_pairs(fpcore):
    log = "who,day,sku\n1,2026-01-01,tea\n1,2026-01-01,jam\n"
    command = "pairs - --item sku --customer who --time day --top 1"
    assert "read as an event. Give --basket" in fpcore(command, input=log).stderr
    assert "jam" in fpcore(f"{command} --basket who --basket day", input=log).stdout
