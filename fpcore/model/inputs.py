"""The files and tables that a result was made from. No sink may overwrite one of them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class InputTable:
    #: The database's name, or its file's path.
    database: str
    schema: str | None
    name: str
    #: The item column. A table of the same name that lacks it is another table.
    item: str


@dataclass(frozen=True)
class Inputs:
    files: tuple[Path, ...] = ()
    tables: tuple[InputTable, ...] = ()

    def __or__(self, other: "Inputs") -> "Inputs":
        return Inputs((*self.files, *other.files), (*self.tables, *other.tables))
