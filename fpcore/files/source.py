"""A file to read: its bytes or its lines, from the start, as often as needed."""

import codecs
import csv
import io
import lzma
import os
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

from fpcore.errors import ArgumentError, FPCoreError, InputError, suggest

FileLike = str | os.PathLike[str] | BinaryIO
#: A line's number, from 1, and its fields.
NumberedRow = tuple[int, list[str]]

_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"BZh91AY": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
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
    try:
        encoding = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
    except LookupError:
        raise ArgumentError(f"encoding={encoding!r} is not an encoding. Try 'cp1252' or 'utf-16'.") from None
    if not (isinstance(file, str | os.PathLike) or hasattr(file, "read")):
        raise ArgumentError(f"read_file takes a path or an open file, not a {type(file).__name__}.")
    name = (
        "standard input"
        if file == "-"
        else str(file if isinstance(file, str | os.PathLike) else getattr(file, "name", "a stream"))
    )
    if "://" in name:
        raise ArgumentError("read_file takes a path, not a URL. For a database, use read_sql.")
    try:
        with ExitStack() as stack:
            path = _on_disk(file, stack)
            yield FileSource(path, name, _format_of(path, name), encoding, skip_rows)
    except FPCoreError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding.upper()} text. Give its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from error
    except FileNotFoundError as error:
        folder = Path(name).parent
        nearby = suggest(Path(name).name, os.listdir(folder)) if folder.is_dir() else ""
        raise InputError(f"There is no file {name!r}. {nearby if nearby.startswith('Did') else ''}".strip()) from error
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowInvalid) as error:
        raise InputError(f"Could not read {name}: {getattr(error, 'strerror', None) or error}") from error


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
