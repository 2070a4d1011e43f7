"""Small files that would take a great deal of memory, and workbooks that are damaged."""

import csv
import io
import random
import subprocess
import sys
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

import fpcore

ROLES = {"basket": "order", "item": "sku"}
CAPPED = """
import io, re, resource, sys, fpcore, python_calamine

fpcore.read_file(io.BytesIO(b"a,b\\nc\\n"))
used = int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 400 * 2**20, -1))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print(len(fpcore.read_file(path)))
    except fpcore.LimitExceeded as refusal:
        print(refusal)
"""


def read_under_a_cap(*paths):
    if sys.platform != "linux":
        pytest.skip("reads /proc and sets resource limits")
    run = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()


def shop_workbook():
    book = openpyxl.Workbook()
    for row in [["order", "sku"], [1, "tea"], [1, "jam"], [2, "tea"]]:
        book.active.append(row)
    return book


def test_an_endless_line_is_refused(tmp_path):
    for name, start, character in [("letters", b"", b"a"), ("commas", b"", b","), ("late", b"a,b\nc\n" * 9000, b",")]:
        frames = [pa.compress(part, "zstd", asbytes=True) for part in (start, character * 2**24)]
        (tmp_path / name).write_bytes(frames[0] + frames[1] * 200)
    assert ["more than 16 MiB" in line for line in read_under_a_cap(*tmp_path.iterdir())] == [True] * 3


def test_a_long_field_is_read_and_leaves_pythons_limit_alone():
    text = '1,tea,"{}\n"\n1,jam,\n'.format("x" * (csv.field_size_limit() + 1))
    assert len(fpcore.read_file(io.StringIO(text), header=False, basket="1", item="2").pairs(min_count=1)) == 1
    assert csv.field_size_limit() < 2**20


def test_a_quote_that_is_never_closed_gives_its_line_in_a_long_file():
    text = 'order,sku\n1,"tea\n' + f"2,{'x' * 1000}\n" * 20_000
    with pytest.raises(fpcore.InputError, match=r"Line 2 .* Check its quotes"):
        fpcore.read_file(io.StringIO(text), basket="order", item="sku")


def test_a_stray_cell_is_refused(tmp_path):
    for cell in ("XFD1048576", "AZ1048576", "Z1048576"):
        book = shop_workbook()
        book.create_sheet("Notes")[cell] = 1
        book.save(tmp_path / f"{cell}.xlsx")
    paths = list(tmp_path.iterdir())
    for path, line in zip(paths, read_under_a_cap(*paths), strict=True):
        assert f"Sheet 'Notes' of {path} reaches to {path.stem}" in line
        assert len(fpcore.read_file(path, sheet="Sheet", **ROLES)) == 2


def test_a_far_cell_that_is_only_formatted_does_not_count(tmp_path):
    book = shop_workbook()
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "shop.xlsx")
    assert len(fpcore.read_file(tmp_path / "shop.xlsx", **ROLES)) == 2
    assert len(fpcore.read_file(tmp_path / "shop.xlsx", check_layout=False)) == 4


def test_the_memory_of_a_one_hot_file_follows_its_ones(tmp_path):
    """Its 120 million cells would fill the cap even as 32-bit codes."""
    rows = np.full((500, 2000, 2), list(b"0,"), np.uint8)
    rows[np.arange(500), np.arange(500), 0], rows[:, -1] = ord("1"), list(b"1\n")
    header = ",".join(f"item {n}" for n in range(2000)).encode() + b"\n"
    frames = [pa.compress(part, "zstd", asbytes=True) for part in (header, rows.tobytes())]
    (tmp_path / "flags").write_bytes(frames[0] + frames[1] * 120)
    assert read_under_a_cap(tmp_path / "flags") == ["60000"]


def test_a_damaged_workbook_is_refused_or_read_whole():
    shop_workbook().save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    rng, n_refused = random.Random(0), 0
    for attempt in range(150):
        damaged = bytearray(buffer.getvalue())
        if attempt % 2:
            damaged[rng.randrange(len(damaged))] ^= 0xFF
        else:  # The archive is sound, and a member lacks a few bytes, or the sheet its end.
            with zipfile.ZipFile(repacked := io.BytesIO(), "w") as archive:
                for name, xml in members.items():
                    cut = rng.randrange(len(xml))
                    rest = b"" if "worksheets" in name else xml[cut + 9 :]
                    archive.writestr(name, xml[:cut] + rest if rng.random() < 0.2 else xml)
            damaged = repacked.getvalue()
        try:
            baskets = fpcore.read_file(io.BytesIO(damaged), **ROLES)
        except fpcore.InputError:
            n_refused += 1
        else:
            found = [(row.items, row.support_count) for row in baskets.itemsets(min_count=1)]
            assert sorted((sorted(items), n) for items, n in found) == [(["jam"], 1), (["jam", "tea"], 1), (["tea"], 2)]
    assert 30 < n_refused < 120


def test_rows_of_formulas_with_no_value_leave_a_sheets_columns_level():
    """The library does not count such rows, and a date column is read by the library."""
    book = openpyxl.Workbook()
    rows = [["order", "sku", "note"], [1, date(2026, 1, 2)], [1, date(2026, 1, 3)], *[[None, None, "=1+1"]] * 50]
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    pairs = fpcore.read_file(io.BytesIO(buffer.getvalue()), **ROLES).pairs(min_count=1, orient="value")
    assert [tuple(row)[:3] for row in pairs] == [("2026-01-02", "2026-01-03", 1)]
    assert (pairs.run.rows_read, pairs.run.rows_dropped) == (2, {})
