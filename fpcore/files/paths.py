"""From what the user gave as `path` to the files that it means."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from fpcore.errors import ArgumentError, Hinted, InputError, hide_passwords
from fpcore.files.failures import reading

#: A path, `"-"` for standard input, or an open file.
FileLike = str | os.PathLike[str] | BinaryIO
Files = FileLike | Sequence[FileLike]

#: A URL, even after `Path` has dropped a slash from it.
_URL = re.compile(r"^[\w+.-]{2,}:/|://")
#: Windows leaves these hidden files in the folders that it shows.
_WINDOWS_FILES = ("desktop.ini", "thumbs.db")


def files_in(given: Files) -> list[FileLike]:
    """Return the files of a path, a folder, a glob or a list of those. A folder's and a glob's are sorted."""
    entries: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    if not entries:
        raise ArgumentError("read_file got an empty list of files.")
    return [file for entry in entries for file in _expand(entry)]


def name_of(file: FileLike) -> str:
    """Return what messages call the file, which is never anything that may hold a password."""
    if isinstance(file, str | os.PathLike):
        if file == "-":
            return "standard input"
        return os.path.join(file, "") if os.path.isdir(os.path.expanduser(file)) else str(file)
    name = getattr(file, "name", None)
    return name if isinstance(name, str) and not _is_address(name) else "a stream"


def _is_address(text: str) -> bool:
    return bool(_URL.search(text)) or hide_passwords(text) != text


def _expand(entry: FileLike) -> Sequence[FileLike]:
    if not isinstance(entry, str | os.PathLike):
        if not hasattr(entry, "read"):
            raise ArgumentError(f"read_file takes a path or an open file, not a {type(entry).__name__}.")
        return [entry]
    path = os.path.expanduser(entry)
    if os.path.isdir(path):
        return _in_folder(path)
    if entry == "-" or os.path.lexists(path):
        return [entry]
    if _is_address(path):
        raise ArgumentError(
            Hinted(
                "A file is named by its path, not a URL or a connection string.",
                python="For a database, use read_sql.",
                command="For a database, give its URL as the only source, with --table.",
            )
        )
    if "\0" in path:
        raise ArgumentError(f"A path cannot hold a NUL character, as {path!r} does.")
    if not re.search(r"[*?[]", path):
        return [entry]
    matches = sorted(glob.glob(path, recursive=True))
    if not matches:
        raise InputError(f"There is no file {path!r}, and none matches it as a pattern.")
    files = (file for match in matches for file in (_in_folder(match) if os.path.isdir(match) else [match]))
    return list(dict.fromkeys(map(os.path.normpath, files)))


def _in_folder(folder: str) -> list[str]:
    """List the files at any depth. Names such as `_SUCCESS`, `.DS_Store` and Excel's `~$lock` are not data."""

    def is_data(name: str) -> bool:
        return not name.startswith((".", "_", "~$")) and name.lower() not in _WINDOWS_FILES

    def fail(error: OSError) -> None:
        raise error

    files = []
    with reading(folder):
        for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
            folders[:] = filter(is_data, folders)
            files += [str(Path(parent, name)) for name in names if is_data(name)]
    if not files:
        raise InputError(f"The folder {folder!r} holds no file to read.")
    return sorted(files)
