"""Checks the path of an output file, and writes the file whole or not at all."""

import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fpcore.errors import ArgumentError, Hinted, TargetError, hide_passwords
from fpcore.runtime.termination import unwinding_on_sigterm

FilePath: TypeAlias = str | os.PathLike[str]

#: `Path` turns a URL's two slashes into one. A scheme has two letters or more, so a Windows drive is not one.
URL_START = re.compile(r"\s*[A-Za-z][\w+.:-]+:[/\\]")
#: Windows' error for a file that is open elsewhere.
SHARING_VIOLATION = 32
#: Inside `replacing_together`, it holds the files that wait to take their places.
_waiting: ContextVar[ExitStack | None] = ContextVar("waiting", default=None)


def path_text(path: FilePath) -> str:
    """Return a file's path as text that a message may quote. Anything that could hold a password is refused."""
    text = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(text, str):
        raise ArgumentError(f"The output must be a file's path, not a {type(path).__name__}.")
    if URL_START.match(text) or hide_passwords(text) != text:
        raise ArgumentError(
            Hinted(
                "The output must be a local file's path, not a URL or a connection string.",
                python="To write to a database, use to_sql.",
                command="To write to a database, use --into.",
            )
        )
    if "\0" in text:
        raise ArgumentError("A file's path cannot hold a NUL character.")
    return text


def check_writable(path: FilePath, source_files: Iterable[FilePath] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of the files being read, under any name."""
    text = path_text(path)
    with _as_target_error(text):
        target = _followed(text)
        existing = _status(text)
        if existing is None:
            if not target.parent.is_dir():
                raise TargetError(f"Could not write {text}: there is no folder {target.parent}. Create it first.")
        elif stat.S_ISDIR(existing.st_mode):
            raise TargetError(f"Could not write {text}: it is a folder. Name a file in it.")
        elif any(_is_same_file(existing, source) for source in source_files):
            raise TargetError(f"Could not write {text}: this job reads that file. Choose another name.")
        elif not os.access(os.path.expanduser(text), os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if not _is_stream(existing) and not os.access(target.parent, os.W_OK):
            raise TargetError(f"Could not write {text}: no file can be made in the folder {target.parent}.")
        if sys.platform == "win32" and existing is not None and not _is_stream(existing):
            target.rename(target)  # This fails if the file is open, as in Excel, and then it cannot be replaced either.


def has_content(path: FilePath) -> bool:
    """Tell whether writing to the path would replace a file that holds anything."""
    existing = _status(path)
    return existing is not None and not _is_stream(existing) and existing.st_size > 0


def empty_result_error(path: FilePath, baskets: int) -> TargetError:
    return TargetError(
        f"Did not write {os.fspath(path)}: the result is empty, and would replace a file that is not. It comes from "
        f"{baskets:,} baskets: check the source and the thresholds, or pass allow_empty=True."
    )


@contextmanager
def replacing_together() -> Iterator[None]:
    """Let the files that are written in the block take their places only if all of the block succeeds."""
    with unwinding_on_sigterm(), ExitStack() as waiting:
        waiting.callback(_waiting.reset, _waiting.set(waiting))
        yield


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a scratch file beside `path`, which takes its place if the block succeeds. The block may close it.

    A symbolic link stays, and the file behind it is replaced. A pipe or a device is written to directly.
    """
    text = path_text(path)
    with _as_target_error(text), unwinding_on_sigterm():
        existing = _status(text)
        if _is_stream(existing):
            with open(os.path.expanduser(text), "wb") as stream:
                yield stream
            return
        target = _followed(text)
        scratch = target.with_name(f".fpcore-{os.urandom(8).hex()}.tmp")
        with ExitStack() as own:
            (_waiting.get() or own).enter_context(_moving(scratch, target, text))
            # A file that replaces another is private until it has that one's permissions.
            mode = 0o666 if existing is None else 0o600
            with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as held:
                with open(held.fileno(), "wb", closefd=False) as file:
                    yield file
                os.fsync(held.fileno())
            if existing is not None:
                _inherit_access(scratch, target, existing)


@contextmanager
def _moving(scratch: Path, target: Path, text: str) -> Iterator[None]:
    """Move the scratch file to the target if the block succeeds, and else remove it."""
    try:
        yield
        with _as_target_error(text):
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _followed(text: str) -> Path:
    """Return the path behind any symbolic links."""
    return Path(os.path.realpath(os.path.expanduser(text)))


def _status(path: FilePath) -> os.stat_result | None:
    try:
        return os.stat(os.path.expanduser(path))
    except FileNotFoundError:
        return None


def _is_stream(status: os.stat_result | None) -> bool:
    return status is not None and not stat.S_ISREG(status.st_mode)


def _is_same_file(status: os.stat_result, other: FilePath) -> bool:
    try:
        return os.path.samestat(status, os.stat(os.path.expanduser(other)))
    except (OSError, ValueError):  # A source that cannot be found is for its reader to report.
        return False


def _inherit_access(scratch: Path, target: Path, status: os.stat_result) -> None:
    """Give the scratch file the target's owner, group, mode and access lists, as far as this user may."""
    if hasattr(os, "chown"):
        unchanged = -1
        for owner, group in ((unchanged, status.st_gid), (status.st_uid, unchanged)):
            with suppress(OSError):
                os.chown(scratch, owner, group)
    with suppress(FileNotFoundError, PermissionError):
        shutil.copystat(target, scratch)
    os.utime(scratch)  # copystat copies the times too


@contextmanager
def _as_target_error(text: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_open = getattr(error, "winerror", None) == SHARING_VIOLATION
        cause = "a program has it open. Close it there, or choose another name" if is_open else error.strerror or error
        raise TargetError(f"Could not write {text}: {cause}.") from error
