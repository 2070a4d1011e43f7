"""A file whose bytes can be read from the start as often as needed."""

import io
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from fpcore.errors import InputError
from fpcore.files.failures import reading
from fpcore.files.formats import START_BYTES, Format, compression_of, format_of
from fpcore.files.paths import FileLike, name_of


@dataclass(frozen=True)
class FileSource:
    path: Path
    #: What messages call the file.
    name: str
    encoding: str
    #: The user's own file, of which `path` may be a copy. A pipe or a buffer has none.
    origin: Path | None
    compression: str | None
    format: Format = "text"

    def has_suffix(self, suffix: str) -> bool:
        return suffix in Path(self.name.lower()).suffixes

    def reading(self) -> AbstractContextManager[None]:
        """Return a context in which a failure to read this file becomes an `InputError`."""
        return reading(self.name, self.encoding)

    def open(self) -> Any:
        """Open the bytes, decompressed."""
        if self.compression is None:
            return self.path.open("rb")
        if self.compression == "xz":
            return lzma.open(self.path)
        if self.compression != "zip":
            return pa.input_stream(self.path, self.compression)
        with zipfile.ZipFile(self.path) as archive:
            members = [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]
            if len(members) != 1:
                raise InputError(f"{self.name} holds {len(members)} files. Unpack it, and read those that you need.")
            return archive.open(members[0])


def open_source(file: FileLike, encoding: str, stack: ExitStack) -> FileSource:
    """Find out what a file is. Any temporary copy of it lasts as long as `stack`."""
    name = name_of(file)
    with reading(name, encoding):
        path = _on_disk(file, stack)
        if isinstance(file, io.TextIOBase):
            encoding = "utf-8"
        source = FileSource(path, name, encoding, _origin(file), _compression(path, name))
        with source.open() as stream:
            format = format_of(stream.read(START_BYTES), name, encoding)
    if source.compression and format in ("Parquet", "workbook"):
        raise InputError(f"{name} is a {format} file inside a {source.compression} file. Unpack it first.")
    return replace(source, format=format)


def _compression(path: Path, name: str) -> str | None:
    with path.open("rb") as file:
        compression = compression_of(file.read(16))
    if compression != "zip":
        return compression
    with zipfile.ZipFile(path) as archive:
        members = set(archive.namelist())
    if "xl/workbook.bin" in members:
        raise InputError(f"{name} is a binary Excel workbook, which fpcore does not read. Save it as .xlsx.")
    return None if members & {"xl/workbook.xml", "content.xml"} else compression


def _origin(file: FileLike) -> Path | None:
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
    if file == "-":
        stream = sys.stdin.buffer
    elif isinstance(file, str | os.PathLike):
        path = Path(os.path.expanduser(file))
        if path.is_file():
            return path
        stream = stack.enter_context(path.open("rb"))
    else:
        stream = io.BytesIO(file.read().encode()) if isinstance(file, io.TextIOBase) else file
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fpcore-")), "input")
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path
