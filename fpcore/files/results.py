"""Opens a Parquet file that holds a result."""

import os
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from fpcore.errors import ArgumentError, InputError, hide_passwords
from fpcore.files.failures import reading

_PARQUET_SIGNATURE = b"PAR1"


def read_result_table(path: str | os.PathLike[str]) -> tuple[pa.Table, str]:
    """The file's table with its metadata, and what messages call the file."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"read_result takes the path of a Parquet file, not a {type(path).__name__}.")
    name = hide_passwords(os.fspath(path))
    with reading(name), Path(path).expanduser().open("rb") as file:
        if file.read(len(_PARQUET_SIGNATURE)) != _PARQUET_SIGNATURE:
            raise InputError(f"{name} is not Parquet. Only a result that was written as .parquet can be read back.")
        return parquet.ParquetFile(file).read(), name
