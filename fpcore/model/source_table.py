"""Names the database table that baskets were read from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceTable:
    """A table that was read, and that no sink may therefore overwrite."""

    #: The database's name, or its file's path.
    database: str
    schema: str | None
    name: str
    #: The item column. A table of the same name that lacks it is another table.
    item: str
