"""A packing is how one column travels: the database joins many rows into a few values, and we split them again."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from fpcore.model.columns import DecodedValues, SqlType


class Packing(ABC):
    """One column's SQL for packing, and the code that undoes it. Several threads may unpack at once."""

    #: How many SQL expressions `aggregates` gives.
    n_aggregates = 1

    @abstractmethod
    def aggregates(self, column: str) -> list[str]:
        """Return the SQL aggregates that together hold the values of `column`."""

    @abstractmethod
    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        """Turn the aggregates' values into a raw value for each row, in whatever form is cheapest to number."""

    @abstractmethod
    def decode(self, raw: pa.Array) -> DecodedValues:
        """Say what the distinct raw values mean. The read's transaction is still open."""

    def sql_type(self) -> SqlType | None:
        """Return the type that a result table should give these values. It is asked for after the last row."""
        return None

    def cell_texts(self, raw: pa.Array) -> pa.Array | None:
        """Return the raw values as text, or None if they are not of a type that could spell a list."""
        return None


def prefer_integers(values: list[Any]) -> list[Any]:
    """Show 1.0 as 1 where a column holds both, as one of SQLite's may."""
    integers = {value for value in values if isinstance(value, int)}
    return [int(value) if isinstance(value, float) and value in integers else value for value in values]
