"""What SQLite can tell of a source's column: its declared type, and which texts its collation calls equal."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection, false, func, select, union_all

from fpcore.db.base.source import Source, column_label
from fpcore.db.base.sql import run, sql_column
from fpcore.model.columns import SqlType

# SQLite does not reveal a column's collation. If it calls any two of these equal, it is asked about the real texts.
_PROBES = ["a", "A", "a ", " a", "\xe1", "\xc1", "a\u0301", "a-", "a1", "a01", "\xdf", "ss"]


@dataclass(frozen=True)
class _Collation:
    name: str
    fold: str
    #: The only probes that it calls equal.
    merged_probes: frozenset[str]


_BUILT_IN_COLLATIONS = [
    _Collation("NOCASE", "ascii_lower", frozenset({"a", "A"})),
    _Collation("RTRIM", "ascii_rtrim_whitespace", frozenset({"a", "a "})),
]


def declared_types(connection: Connection, source: Source) -> dict[str, str]:
    """Return the declared type of each column of the source's table or view, by its name in lower case."""
    if source.table is None:
        return {}
    sql = "SELECT name, type FROM pragma_table_xinfo(\0, \0)"
    return {name.lower(): type for name, type in run(connection, sql, source.table.name, source.table.schema)}


@dataclass(frozen=True)
class SqliteColumn:
    connection: Connection
    source: Source
    name: str
    #: It is empty if the column has none.
    declared_type: str
    #: Whether the source calls a JSON function, whose text SQLite marks as JSON.
    may_hold_json: bool

    @property
    def merges_texts(self) -> bool:
        """Whether the column's collation calls some different texts equal."""
        return bool(self._merged_probes)

    def sql_type(self, *, has_text: bool) -> SqlType | None:
        """Return the declared type if it is safe to repeat in DDL, with the collation if that is a built-in one."""
        is_plain = re.fullmatch(r"[\w ]+(\([\d, ]+\))?", self.declared_type) and self.declared_type.upper() != "ANY"
        for collation in _BUILT_IN_COLLATIONS:
            if has_text and collation.merged_probes == self._merged_probes:
                return SqlType("sqlite", self.declared_type if is_plain else "TEXT", collation.name, collation.fold)
        return SqlType("sqlite", self.declared_type) if is_plain else None

    def ranks(self, texts: Sequence[str | None]) -> list[int]:
        """Rank texts under the column's collation, which a compound query takes from its first part."""
        values = self.source.query.subquery("s").c[column_label(self.source.names.index(self.name))]
        no_rows = select(values.label("v"), sql_column("0").label("n")).where(false())
        listed = func.json_each(json.dumps(texts, ensure_ascii=False))
        both = union_all(no_rows, select(sql_column("value"), sql_column("key")).select_from(listed)).subquery("both")
        query = select(func.dense_rank().over(order_by=both.c.v)).order_by(both.c.n)
        return list(self.source.execute(self.connection, query).scalars())

    @cached_property
    def _merged_probes(self) -> frozenset[str]:
        ranks = self.ranks(_PROBES)
        return frozenset(probe for probe, rank in zip(_PROBES, ranks, strict=True) if ranks.count(rank) > 1)
