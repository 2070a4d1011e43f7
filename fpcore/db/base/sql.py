"""Names and statements as SQL text."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sqlalchemy import ColumnClause, Connection, Executable, Select, literal_column, text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import ClauseElement

from fpcore.errors import ArgumentError
from fpcore.model.columns import quote

#: A schema's or a table's name, in double quotes or bare.
_PART = r'"(?:[^"\0]|"")+"|[^."\0][^.\0]*'
#: The same in a query's text.
_NAME = r'(?:\w+|"[^"]+"|`[^`]+`)'


if TYPE_CHECKING:
    Query = Select[*tuple[Any, ...]]
else:  # SQLAlchemy 2.0 takes only one type argument.
    Query = Select


def sql_column(sql: str) -> ColumnClause[Any]:
    """Return SQL text as a column of a select()."""
    return literal_column(sql)


def _unquote(part: str) -> str:
    return part[1:-1].replace('""', '"') if part.startswith('"') else part


class TableName(NamedTuple):
    schema: str | None
    name: str

    @classmethod
    def parse(cls, given: str) -> Self:
        """Read `name` or `schema.name`, in exact letter case. Double quotes protect a part that has a dot."""
        match = re.fullmatch(rf"(?:({_PART})\.)?({_PART})", given) if isinstance(given, str) else None
        if not match:
            raise ArgumentError(f'{given!r} is not a table name, such as lines, sales.lines or "odd.name".')
        schema, name = match.groups()
        return cls(schema and _unquote(schema), _unquote(name))

    def seen_from(self, connection: Connection) -> Self:
        """Apply the connection's `schema_translate_map`, with which one engine serves several tenants."""
        schemas = connection.get_execution_options().get("schema_translate_map") or {}
        return self._replace(schema=schemas.get(self.schema, self.schema))

    @property
    def sql(self) -> str:
        return ".".join(quote(part) for part in self if part is not None)

    def __str__(self) -> str:
        return ".".join(part for part in self if part is not None)


def tables_in_sql(sql: str) -> list[TableName]:
    """Return the tables that a query names after FROM or JOIN, bar those that it defines itself."""

    def plain(name: str) -> str:
        return name[1:-1] if name[0] in '"`' else name.lower()

    own = [TableName(None, plain(name)) for name in re.findall(rf"(?i)(?<!\w)({_NAME})\s+as\s*\(", sql)]
    named = re.findall(rf"(?i)\b(?:from|join)\s+(?:({_NAME})\.)*({_NAME})", sql)
    tables = [TableName(plain(schema) if schema else None, plain(name)) for schema, name in named]
    return [table for table in tables if table not in own]


def run(connection: Connection, sql: str, *values: Any) -> Any:
    """Run SQL in which `\\0` stands for each value in turn. No name can hold that character."""
    if not values:
        return connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
    first, *rest = sql.replace(":", "\\:").split("\0")
    statement = first + "".join(f"(:value{i}){part}" for i, part in enumerate(rest))
    return connection.execute(text(statement), {f"value{i}": value for i, value in enumerate(values)})


class Prefixed(Executable, ClauseElement):
    """A query after some words, such as EXPLAIN, with its parameters still bound.

    SQLAlchemy may give the answer's columns the query's names, so take them by position.
    """

    inherit_cache = False

    def __init__(self, words: str, query: ClauseElement) -> None:
        self.words, self.query = words, query


@compiles(Prefixed)
def _compile_prefixed(element: Prefixed, compiler: Any, **options: Any) -> str:
    return f"{element.words} {compiler.process(element.query, **options)}"
