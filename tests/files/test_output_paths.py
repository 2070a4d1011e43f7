"""What `to_file` and `plot` do with the path that they are given."""

import gzip
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fpcore
from fpcore.files.output.write import check_output

PAIRS = fpcore.from_lists([["a", "b"]]).pairs(min_count=1)
EMPTY = PAIRS.head(0)
NAMES = ["r.csv", "r.tsv.gz", "r.jsonl", "r.jsonl.zst", "r.parquet", "r.xlsx", "r.html"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


def run_script(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("link", [None, os.link, pytest.param(os.symlink, marks=posix)])
def test_the_source_is_never_the_output(tmp_path, link):
    source = tmp_path / "orders.csv"
    source.write_text("a,b\n")
    table, picture = (tmp_path / "link.csv" if link else source), tmp_path / "link.png"
    if link:
        link(source, table)
    (link or os.link)(source, picture)
    result = fpcore.read_file(source).pairs(min_count=1)
    for attempt in (
        lambda: result.to_file(table),
        lambda: result.plot(picture),
        lambda: check_output(table, ["gone", source]),
    ):
        with pytest.raises(fpcore.TargetError, match="reads that file"):
            attempt()
    assert source.read_text() == table.read_text() == picture.read_text() == "a,b\n"


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_result_replaces_rows_only_if_allowed(tmp_path, name):
    path = tmp_path / name
    PAIRS.to_file(path)
    before = path.read_bytes()
    with pytest.raises(fpcore.TargetError, match="allow_empty"):
        EMPTY.to_file(path)
    assert path.read_bytes() == before
    EMPTY.to_file(path, allow_empty=True)
    assert path.read_bytes() != before
    EMPTY.to_file(path)  # A second empty night loses nothing.
    path.write_text("someone's notes")
    with pytest.raises(fpcore.TargetError, match="allow_empty"):
        EMPTY.to_file(path)


def test_an_empty_result_replaces_a_picture_only_if_allowed(tmp_path):
    path = tmp_path / "r.svg"
    path.write_text("old")
    with pytest.raises(fpcore.TargetError, match="allow_empty"):
        EMPTY.plot(path)
    EMPTY.plot(path, allow_empty=True)
    assert "<svg" in path.read_text("utf-8")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@db/shop",
        "postgresql+psycopg://ann:hunter2@db/shop.csv",
        Path("s3://ann:hunter2@bucket/r.png"),
        "Host=db;Password=hunter2",
        "ann:hunter2@db/r.csv",
    ],
)
def test_a_url_is_refused_and_never_shown(url):
    for write in (PAIRS.to_file, PAIRS.plot):
        with pytest.raises(fpcore.ArgumentError, match="not a URL") as caught:
            write(url)
        assert "hunter2" not in str(caught.value)


@posix
def test_paths_that_cannot_be_written_are_found_without_writing(tmp_path):
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    (tmp_path / "folder.csv").mkdir()
    for name, message in {"loop.csv": "symbolic link", "folder.csv": "is a folder", "no/r.csv": "no folder"}.items():
        for attempt in (check_output, PAIRS.to_file):
            with pytest.raises(fpcore.TargetError, match=message):
                attempt(tmp_path / name)
    check_output(tmp_path / "good.csv")
    assert sorted(os.listdir(tmp_path)) == ["folder.csv", "loop.csv"]


@pytest.mark.skipif(sys.platform != "win32", reason="other systems can replace a file that is open")
def test_a_file_that_is_open_is_refused_without_writing(tmp_path):
    PAIRS.to_file(path := tmp_path / "r.csv")
    with path.open("rb"):
        for attempt in (check_output, PAIRS.to_file):
            with pytest.raises(fpcore.TargetError, match="has it open"):
                attempt(path)
    PAIRS.to_file(path)
    assert os.listdir(tmp_path) == ["r.csv"]


@posix
def test_a_replaced_file_keeps_its_owner_and_mode(tmp_path):
    path = tmp_path / ("r" * 250 + ".csv")
    path.write_text("old")
    path.chmod(0o640)
    os.utime(path, (0, 0))
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    PAIRS.to_file(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert after.st_mtime > 0


@posix
def test_a_link_stays_and_its_own_name_picks_the_format(tmp_path):
    (tmp_path / "monday.csv.gz").write_bytes(gzip.compress(b"old"))
    (tmp_path / "latest.csv").symlink_to("monday.csv.gz")
    PAIRS.to_file(tmp_path / "latest.csv")
    assert (tmp_path / "latest.csv").is_symlink()
    assert (tmp_path / "latest.csv").read_text().startswith("left_item,")


@posix
@pytest.mark.parametrize(("name", "start"), [("r.csv", b"left_item"), ("r.parquet", b"PAR1"), ("r.xlsx", b"PK")])
def test_a_pipe_is_written_to_and_stays(tmp_path, name, start):
    os.mkfifo(pipe := tmp_path / name)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        PAIRS.to_file(pipe)
    assert received.result().startswith(start)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


@posix
def test_sigterm_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "r.csv").write_text("old")
    script = """
import signal, sys
from fpcore.runtime.atomic import replacing
with replacing(sys.argv[1]) as file:
    file.write(b"half")
    signal.raise_signal(signal.SIGTERM)
"""
    assert run_script(script, tmp_path / "r.csv").returncode == -signal.SIGTERM
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("r.csv", "old")]


@posix
def test_a_full_disk_is_one_clear_error(tmp_path):
    script = """
import resource, sys
import fpcore, xlsxwriter
many, few = (fpcore.from_lists([range(items)]).pairs(min_count=1) for items in (90, 2))
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for result, name in ((many, "r.csv"), (many, "r.csv.gz"), (many, "r.parquet"), (many, "r.xlsx"), (few, "r.xlsx")):
    try:
        result.to_file(f"{sys.argv[1]}/{name}")
    except fpcore.TargetError as error:
        print(error)
"""
    finished = run_script(script, tmp_path)
    assert (finished.stdout.count("File too large"), finished.stderr) == (5, "")
    assert not os.listdir(tmp_path)
