"""Opens a file to be read as often as needed, and tells its compression and its format from its first bytes."""

import io
import json
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa

from fpcore.errors import ArgumentError, Hinted, InputError
from fpcore.files.failures import reading
from fpcore.files.paths import FileLike, name_of

Format = Literal["text", "JSON Lines", "Parquet", "workbook", "ARFF"]

#: How many bytes tell a format. Comments may come before what marks an ARFF file.
_START_BYTES = 1 << 16

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY|\x17rE)",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # The second is a skippable frame.
    "lz4": rb"\x04\x22\x4d\x18",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK\x03\x04",
}
_LOAD = "Load it with pandas or Polars, and use from_frame."
_EXPORT = "Export it as CSV or Parquet."
_UNPACK = "Unpack it first."
_ITEMS_ONLY = "Write each basket on a line, with only its items."
_SPMF_COMMENTS = r"(\s*+[@#%][^\n]*+)*+\s*+"
#: Each format's first bytes, and what to do with it.
_OTHER_BINARY = {
    "an Arrow or Feather file": (rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff", _LOAD),
    "an ORC file": (rb"ORC[\0-\x08\n\x11].{0,64}\0", _LOAD),
    "an Avro file": (rb"Obj\x01", _LOAD),
    "an HDF5 file": (rb"\x89HDF", _LOAD),
    "a pickle": (rb"\x80[\x02-\x05]", _LOAD),
    "a NumPy file": (rb"\x93NUMPY", _LOAD),
    "an SPSS file": (rb"\$FL[23]@", _LOAD),
    "an R data file": (rb"(RD[XA]\d\n)?X\n\0\0\0", _EXPORT),
    "a DuckDB database": (rb".{8}DUCK.\0", "Read it as a database, by a duckdb:/// URL."),
    "a PDF file": (rb"%PDF-", _EXPORT),
    "a tar archive": (rb".{257}ustar(\0|  \0)", _UNPACK),
    "a 7z or RAR archive": (rb"7z\xbc\xaf|Rar!\x1a", _UNPACK),
}
_OTHER_TEXT = {
    "SPMF's format for utilities": (_SPMF_COMMENTS + r"[\d ]++:-?[\d.]++:[-\d. :]++\r?(\n|$)", _ITEMS_ONLY),
    "SPMF's format for sequences": (_SPMF_COMMENTS + r"[^\n]* -1 +-2\b", _ITEMS_ONLY),
    "LIBSVM's format": (r"[-+\d.]+( \d+:[-\d.e]+){2,}\s*\n", _ITEMS_ONLY),
    "Matrix Market format": (r"%%MatrixMarket", _EXPORT),
    "XML or HTML": (r"(?i)\s*<(\?xml|!doctype|html|table)", "If it was downloaded, fetch the raw file. " + _EXPORT),
    "a Git LFS pointer": (r"version https://git-lfs", "Fetch the file itself with `git lfs pull`."),
    "an SQL dump": (r"-- (MySQL|MariaDB) dump|--\s+-- PostgreSQL|PRAGMA \w+=", "Restore it, and read the database."),
}
_ARFF = r"(?i)(\s*+%[^\n]*+)*+\s*+@relation\s"
_JSON_DOCUMENT = re.compile(
    r"""\s* (?: \[ \s* (?: \[\s*["'\d\]] | \{\s*["'] )           # a list of lists or of objects
              | [\[{] \s*\n\s* "                                # a bracket on a line of its own
              | \{ \s* (?: "(?:\\.|[^"\\\n])*" | '[^'\n]*' ) \s*:  # an object
            )""",
    re.VERBOSE,
)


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
            format = _format_of(stream.read(_START_BYTES), name, encoding)
    if source.compression and format in ("Parquet", "workbook"):
        raise InputError(f"{name} is a {format} file inside a {source.compression} file. Unpack it first.")
    return replace(source, format=format)


def _compression(path: Path, name: str) -> str | None:
    with path.open("rb") as file:
        compression = _compression_of(file.read(16))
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


def _compression_of(start: bytes) -> str | None:
    return next((name for name, signature in _COMPRESSIONS.items() if re.match(signature, start)), None)


def _format_of(start: bytes, name: str, encoding: str) -> Format:
    """Tell the format from the first bytes, once they are decompressed."""
    if start.startswith(b"PAR1\x15"):
        return "Parquet"
    if start.startswith((b"\xd0\xcf\x11\xe0", b"PK\3\4")):
        return "workbook"
    if start.startswith(b"SQLite format 3\0"):
        raise ArgumentError(
            Hinted(f"{name} is a SQLite database.", python="Use read_sql.", command="Name a table with --table.")
        )
    text = start.decode(encoding, "replace").removeprefix("\ufeff")
    if re.match(_ARFF, text):
        return "ARFF"
    found = [(format, fix) for format, (mark, fix) in _OTHER_BINARY.items() if re.match(mark, start, re.DOTALL)]
    found += [(format, fix) for format, (mark, fix) in _OTHER_TEXT.items() if re.match(mark, text)]
    for format, fix in found:
        raise InputError(f"{name} is {format}, which fpcore does not read. {fix}")
    if not _JSON_DOCUMENT.match(text):
        return "text"
    if _starts_with_an_object(text):
        return "JSON Lines"
    raise InputError(
        f"{name} is one JSON document or Python value, which fpcore does not read. Write it as JSON Lines, with a "
        "list or an object on each line (jq -c '.[]' does that), or load it and use from_lists or from_frame."
    )


def _starts_with_an_object(text: str) -> bool:
    line, line_end, _ = text.lstrip().replace("\r", "\n").partition("\n")
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return line.startswith('{"') and not line_end  # The line may be longer than what was looked at.
