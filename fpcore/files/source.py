"""A file to read: its bytes or its lines, from the start, as often as needed."""

import codecs
import csv
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, BinaryIO

import pyarrow as pa

from fpcore.errors import ArgumentError, InputError
from fpcore.files.failures import reading

FileLike = str | os.PathLike[str] | BinaryIO
#: A line's number, from 1, and its fields.
NumberedRow = tuple[int, list[str]]

#: A URL, even after `Path` has dropped a slash from it, a login, or a connection string.
_ADDRESS = re.compile(r"^[\w+.-]{2,}:/|://|^[^\\/]{2,}:.*@|(password|pwd)\s*=", re.IGNORECASE)

_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"BZh91AY": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    **{bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)},  # skippable frames
    b"\x04\x22\x4d\x18": "lz4",
    b"\xfd7zXZ\0": "xz",
    b"PK\3\4": "zip",
    b"PAR1\x15": "parquet",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"SQLite format 3\0": "sqlite",
}


@dataclass(frozen=True)
class FileSource:
    path: Path
    name: str
    #: "text", a compression, "parquet" or "workbook".
    format: str
    encoding: str
    skip_rows: int
    #: The user's own file, of which `path` may be a copy.
    origin: Path | None

    def has_suffix(self, suffix: str) -> bool:
        return suffix in Path(self.name.lower()).suffixes

    def open(self) -> Any:
        """The bytes, decompressed."""
        if self.format == "text":
            return self.path.open("rb")
        if self.format == "xz":
            return lzma.open(self.path)
        if self.format != "zip":
            return pa.input_stream(self.path, self.format)
        with zipfile.ZipFile(self.path) as archive:
            members = [
                name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")
            ]
            if len(members) != 1:
                raise InputError(f"{self.name} holds {len(members)} files. Unpack the one to read.")
            return archive.open(members[0])

    @contextmanager
    def lines(self) -> Iterator[Iterator[str]]:
        """The lines after `skip_rows`, with their ends."""
        with io.TextIOWrapper(self.open(), self.encoding, newline="") as text:
            first = text.readline().removeprefix("\ufeff")
            yield map(self._without_nul, islice(chain(filter(None, [first]), text), self.skip_rows, None))

    def _without_nul(self, line: str) -> str:
        if "\0" in line:
            raise InputError(
                f"{self.name} has NUL characters, so it is damaged or is not {self.encoding.upper()} text. "
                "If it is UTF-16, pass encoding='utf-16-le'."
            )
        return line

    def head(self, characters: int = 1 << 18) -> list[str]:
        found = []
        with self.lines() as lines:
            for line in lines:
                found.append(line)
                if (characters := characters - len(line)) < 0:
                    break
        return found

    def rows(self, sep: str) -> Generator[NumberedRow, None, None]:
        with self.lines() as lines:
            ended: list[bool] = []
            reader = csv.reader(_noting_the_end(lines, ended), delimiter=sep, skipinitialspace=True)
            number = self.skip_rows + 1
            try:
                for fields in reader:
                    if ended:  # only an open quote makes the reader look past the last line
                        raise csv.Error("a quote is never closed")
                    yield number, fields
                    number = self.skip_rows + reader.line_num + 1
            except csv.Error as error:
                raise InputError(f"Line {number} of {self.name} does not parse: {error}. Check its quotes.") from error


def _noting_the_end(lines: Iterator[str], ended: list[bool]) -> Iterator[str]:
    yield from lines
    ended.append(True)


@contextmanager
def open_source(file: FileLike, encoding: str | None, skip_rows: int) -> Iterator[FileSource]:
    """Errors of reading and decoding in the block become `InputError`."""
    encoding = _text_encoding(encoding or "utf-8")
    if not (isinstance(file, str | os.PathLike) or hasattr(file, "read")):
        raise ArgumentError(f"read_file takes a path or an open file, not a {type(file).__name__}.")
    name = _name_of(file)
    with reading(name, encoding), ExitStack() as stack:
        path = _on_disk(file, stack)
        yield FileSource(path, name, _format_of(path, name), encoding, skip_rows, _origin(file))


def _text_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)  # This refuses codecs such as hex, which `codecs.lookup` knows.
    except (LookupError, TypeError, ValueError):
        raise ArgumentError(f"encoding={encoding!r} is not a text encoding. Try 'cp1252' or 'utf-16'.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _name_of(file: FileLike) -> str:
    """Return what messages call the file, which is never anything that may hold a password."""
    if not isinstance(file, str | os.PathLike):
        name = getattr(file, "name", None)
        return name if isinstance(name, str) and not _ADDRESS.search(name) else "a stream"
    if _ADDRESS.search(str(file)) and not os.path.exists(file):
        raise ArgumentError("read_file takes a path, not a URL or a connection string. For a database, use read_sql.")
    return "standard input" if file == "-" else str(file)


def _origin(file: FileLike) -> Path | None:
    """Return the resolved path of the file behind a path or a stream, or None for a pipe or a buffer."""
    if isinstance(file, str | os.PathLike) and file != "-":
        paths = [os.path.expanduser(file)]
    else:
        stream: Any = sys.stdin if file == "-" else file
        try:
            paths = [f"/dev/fd/{stream.fileno()}", str(getattr(stream, "name", ""))]
        except (AttributeError, OSError):
            return None
    resolved = (os.path.realpath(path) for path in paths)
    return next((Path(path) for path in resolved if os.path.isfile(path) and not path.startswith("/dev/fd/")), None)


def _on_disk(file: FileLike, stack: ExitStack) -> Path:
    """A pipe can be read only once, so it is copied to a temporary file."""
    stream: IO[Any]
    if isinstance(file, str | os.PathLike):
        if file != "-" and Path(file).expanduser().is_file():
            return Path(file).expanduser()
        stream = sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb"))  # noqa: SIM115
    else:
        stream = io.BytesIO(file.read().encode()) if isinstance(file, io.TextIOBase) else file
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fpcore-")), "input")
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _format_of(path: Path, name: str) -> str:
    with path.open("rb") as file:
        start = file.read(16)
    start = start[:3] + b"9" + start[4:] if start.startswith(b"BZh") else start  # any block size
    format = next((format for signature, format in _SIGNATURES.items() if start.startswith(signature)), "text")
    if format == "sqlite":
        raise ArgumentError(f"{name} is a SQLite database. Use read_sql, or name a table with --table.")
    if format == "zip":
        with zipfile.ZipFile(path) as archive:
            return "workbook" if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()) else format
    return format
