"""Names and statements as SQL text."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sqlalchemy import ColumnClause, Connection, Executable, Join, Select, literal_column, text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import ClauseElement

from fpcore.errors import ArgumentError

_PART = r'"(?:[^"\0]|"")+"|[^."\0][^.\0]*'


if TYPE_CHECKING:
    Query = Select[*tuple[Any, ...]]
else:  # SQLAlchemy 2.0 takes only one type argument
    Query = Select


def sql_column(sql: str) -> ColumnClause[Any]:
    return literal_column(sql)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class TableName(NamedTuple):
    schema: str | None
    name: str

    @classmethod
    def parse(cls, given: str) -> Self:
        """`name` or `schema.name`, in exact letter case. Double quotes protect a part that has a dot."""
        match = re.fullmatch(rf"(?:({_PART})\.)?({_PART})", given) if isinstance(given, str) else None
        if not match:
            raise ArgumentError(f'{given!r} is not a table name, such as lines, sales.lines or "odd.name".')
        schema, name = (part[1:-1].replace('""', '"') if part and part[0] == '"' else part for part in match.groups())
        return cls(schema, name)

    def seen_from(self, connection: Connection) -> Self:
        """After the connection's `schema_translate_map`, with which one engine serves several tenants."""
        schemas = connection.get_execution_options().get("schema_translate_map") or {}
        return self._replace(schema=schemas.get(self.schema, self.schema))

    @property
    def sql(self) -> str:
        return ".".join(quote(part) for part in self if part is not None)

    def __str__(self) -> str:
        return ".".join(part for part in self if part is not None)


def run(connection: Connection, sql: str, *values: Any) -> Any:
    """Run SQL in which `\\0` stands for each value in turn. No name can hold that character."""
    if not values:
        return connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
    first, *rest = sql.replace(":", "\\:").split("\0")
    statement = first + "".join(f"(:value{i}){part}" for i, part in enumerate(rest))
    return connection.execute(text(statement), {f"value{i}": value for i, value in enumerate(values)})


class Prefixed(Executable, ClauseElement):
    """A query after some words, such as EXPLAIN, with its parameters still bound."""

    inherit_cache = False

    def __init__(self, words: str, query: ClauseElement) -> None:
        self.words, self.query = words, query


@compiles(Prefixed)
def _compile_prefixed(element: Prefixed, compiler: Any, **options: Any) -> str:
    sql = f"{element.words} {compiler.process(element.query, **options)}"
    compiler._result_columns = []  # the answer does not have the query's columns
    return sql


class CrossJoin(Join):
    """SQLite keeps the left side of a CROSS JOIN as the outer loop."""

    inherit_cache = True


@compiles(CrossJoin)
def _compile_cross_join(join: CrossJoin, compiler: Any, **options: Any) -> str:
    options |= {"asfrom": True, "from_linter": None}
    return f"{compiler.process(join.left, **options)} CROSS JOIN {compiler.process(join.right, **options)}"
