"""Paths, streams and archives, whole and damaged."""

import io
import struct
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

import fpcore

BASKETS = b"tea,jam,bun\ntea,jam\ntea,bun\njam,oat\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "baskets.csv").write_bytes(BASKETS)
    return tmp_path / "baskets.csv"


@pytest.mark.skipif(sys.platform != "linux", reason="finds the file behind standard input through /dev/fd")
def test_a_result_never_overwrites_the_file_that_was_read(path, monkeypatch):
    (link := path.with_name("link.csv")).symlink_to(path)
    with path.open("rb") as opened, path.open() as redirected:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.FileIO(redirected.fileno(), closefd=False)))
        for source in (path, link, opened, "-"):
            pairs = fpcore.read_file(source).pairs(min_count=1)
            with pytest.raises(fpcore.FPCoreError):
                pairs.to_file(path)
    assert path.read_bytes() == BASKETS


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize(
    "address", ["postgresql://etl:hunter2@db/shop", "Host=db;Password=hunter2", "etl:hunter2@db/x"]
)
def test_a_password_is_never_shown(kind, address):
    with pytest.raises(fpcore.ArgumentError, match="read_sql") as caught:
        fpcore.read_file(kind(address))
    assert "hunter2" not in str(caught.value)


@pytest.mark.skipif(sys.platform == "win32", reason="making a symbolic link needs a privilege there")
def test_a_loop_of_links(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(fpcore.InputError, match="Could not read"):
        fpcore.read_file(tmp_path / "loop")


@pytest.mark.parametrize("encoding", ["hex", "rot13", "nope", 8])
def test_what_is_no_text_encoding(path, encoding):
    with pytest.raises(fpcore.ArgumentError, match="not a text encoding"):
        fpcore.read_file(path, encoding=encoding)


def test_zstd_that_starts_with_a_skippable_frame():
    skippable = struct.pack("<II", 0x184D2A53, 4) + b"note"
    assert len(fpcore.read_file(io.BytesIO(skippable + pa.compress(BASKETS, "zstd", asbytes=True)))) == 4


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inside.csv", BASKETS)
    return bytearray(buffer.getvalue())


@pytest.mark.parametrize(("offset", "value", "message"), [(8, 1, "encrypted"), (10, 9, "compression method")])
def test_encrypted_and_deflate64_zips(offset, value, message):
    archive = zipped()
    archive[archive.index(b"PK\1\2") + offset] = value
    with pytest.raises(fpcore.InputError, match=message):
        fpcore.read_file(io.BytesIO(archive))


def test_a_damaged_zip_is_read_whole_or_refused():
    for place in range(len(zipped())):
        archive = zipped()
        archive[place] ^= 0xFF
        try:
            assert len(fpcore.read_file(io.BytesIO(archive))) == 4
        except fpcore.InputError:
            continue
