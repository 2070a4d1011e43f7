"""Tells a file's compression and format from its first bytes, and refuses by name what fpcore does not read."""

import json
import re
from typing import Literal

from fpcore.errors import ArgumentError, InputError

Format = Literal["text", "JSON Lines", "Parquet", "workbook"]

#: How many bytes tell a format. Comments may come before what marks an ARFF file.
START_BYTES = 1 << 16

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
    "a DuckDB database": (rb".{8}DUCK.\0", "Use read_sql with a duckdb:/// URL."),
    "a PDF file": (rb"%PDF-", _EXPORT),
    "a tar archive": (rb".{257}ustar(\0|  \0)", _UNPACK),
    "a 7z or RAR archive": (rb"7z\xbc\xaf|Rar!\x1a", _UNPACK),
}
_OTHER_TEXT = {
    "Weka's ARFF format": (r"(?i)(\s*+%[^\n]*+)*+\s*+@relation\s", "Save it from Weka as CSV."),
    "SPMF's format for utilities": (_SPMF_COMMENTS + r"[\d ]++:-?[\d.]++:[-\d. :]++\r?(\n|$)", _ITEMS_ONLY),
    "SPMF's format for sequences": (_SPMF_COMMENTS + r"[^\n]* -1 +-2\b", _ITEMS_ONLY),
    "LIBSVM's format": (r"[-+\d.]+( \d+:[-\d.e]+){2,}\s*\n", _ITEMS_ONLY),
    "Matrix Market format": (r"%%MatrixMarket", _EXPORT),
    "XML or HTML": (r"(?i)\s*<(\?xml|!doctype|html|table)", "If it was downloaded, fetch the raw file. " + _EXPORT),
    "a Git LFS pointer": (r"version https://git-lfs", "Fetch the file itself with `git lfs pull`."),
    "an SQL dump": (r"-- (MySQL|MariaDB) dump|--\s+-- PostgreSQL|PRAGMA \w+=", "Restore it, and use read_sql."),
}
_JSON_DOCUMENT = re.compile(
    r"""\s* (?: \[ \s* (?: \[\s*["'\d\]] | \{\s*["'] )           # a list of lists or of objects
              | [\[{] \s*\n\s* "                                # a bracket on a line of its own
              | \{ \s* (?: "(?:\\.|[^"\\\n])*" | '[^'\n]*' ) \s*:  # an object
            )""",
    re.VERBOSE,
)


def compression_of(start: bytes) -> str | None:
    return next((name for name, signature in _COMPRESSIONS.items() if re.match(signature, start)), None)


def format_of(start: bytes, name: str, encoding: str) -> Format:
    """Tell the format from the first bytes, once they are decompressed."""
    if start.startswith(b"PAR1\x15"):
        return "Parquet"
    if start.startswith((b"\xd0\xcf\x11\xe0", b"PK\3\4")):
        return "workbook"
    if start.startswith(b"SQLite format 3\0"):
        raise ArgumentError(f"{name} is a SQLite database. Use read_sql, or name a table with --table.")
    text = start.decode(encoding, "replace").removeprefix("\ufeff")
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
