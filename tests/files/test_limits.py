"""Small files that would take a great deal of memory, and workbooks that are damaged."""

import csv
import io
import random
import subprocess
import sys
import zipfile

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


def test_a_damaged_workbook_is_read_or_refused():
    shop_workbook().save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    rng, n_refused = random.Random(0), 0
    for attempt in range(150):
        damaged = bytearray(buffer.getvalue())
        if attempt % 2:
            damaged[rng.randrange(len(damaged))] ^= 0xFF
        else:  # The archive is sound, and the damage is in one of its members.
            with zipfile.ZipFile(repacked := io.BytesIO(), "w") as archive:
                for name, xml in members.items():
                    cut = rng.randrange(len(xml))
                    archive.writestr(name, xml[:cut] + xml[cut + 9 :] if rng.random() < 0.2 else xml)
            damaged = repacked.getvalue()
        try:
            fpcore.read_file(io.BytesIO(damaged), **ROLES)
        except fpcore.InputError:
            n_refused += 1
    assert n_refused > 30
