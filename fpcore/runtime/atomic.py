"""Writes a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fpcore.errors import TargetError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if the block succeeds."""
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name.lower()}")  # its ending picks the format
    try:
        try:
            scratch.touch()
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            with scratch.open("ab") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise TargetError(f"Could not write {path}: {error.strerror or error}.") from error
