"""The one place where a failure of the file system, an archive or a parser becomes one of our errors."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from fpcore.errors import FPCoreError, InputError, suggest

#: The `zipfile` module raises RuntimeError for an encrypted member, and its subclass for an unknown compression.
_UNREADABLE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowException)


@contextmanager
def reading(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turn whatever stops the block from reading the file called `name` into an `InputError`."""
    try:
        yield
    except (FPCoreError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding.upper()} text. Give its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from error
    except FileNotFoundError as error:
        raise InputError(f"There is no file {name!r}.{_near_miss(Path(name))}") from error
    except _UNREADABLE as error:
        raise InputError(f"Could not read {name}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def reading_with_library(name: str) -> Iterator[None]:
    """Like `reading`, around a call to a library that may raise anything at a damaged file, a Rust panic included."""
    try:
        yield
    except (FPCoreError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        raise InputError(f"Could not read {name}: {error}. If it is damaged or locked, save it again.") from error


def _near_miss(path: Path) -> str:
    advice = suggest(path.name, os.listdir(path.parent)) if os.access(path.parent, os.R_OK | os.X_OK) else ""
    return f" {advice}" if advice.startswith("Did") else ""
