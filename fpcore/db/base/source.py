"""The rows to read, as one query, whatever form the user gave them in."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Executable,
    FromClause,
    MetaData,
    SelectBase,
    Subquery,
    Table,
    TableClause,
    TextClause,
    bindparam,
    column,
    false,
    inspect,
    select,
    text,
    type_coerce,
)
from sqlalchemy.sql import visitors
from sqlalchemy.sql.util import ClauseAdapter
from sqlalchemy.types import NullType

from fpcore.db.base.sql import Query, TableName, sql_column
from fpcore.errors import ArgumentError, InputError, suggest
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import Roles


@dataclass(frozen=True)
class Source:
    roles: Roles
    #: The columns of `names`, labelled c0, c1, ... so that SQL around it needs no quoting.
    query: Query
    names: tuple[str, ...]
    params: Mapping[str, Any]
    relation: FromClause
    #: The table or view, if the source is one.
    table: TableName | None
    filtered: bool

    @classmethod
    def of(cls, source: Any, roles: Roles, where: Any, params: Mapping[str, Any] | None) -> Self:
        if not isinstance(params, Mapping | None):
            raise ArgumentError(f"params= must map names to values, not be a {type(params).__name__}.")
        params = dict(params or {})
        if isinstance(where, str):
            where = text(where)
        if isinstance(where, TextClause):
            where = _rewritten(where, "({}\n)", params)
        elif hasattr(where, "__clause_element__"):
            where = where.__clause_element__()
        if not isinstance(where, TextClause | ColumnElement | None):
            raise ArgumentError(f"where= must be SQL text or a SQLAlchemy expression, not {where!r}.")

        relation = _relation(source, roles, where, params)
        by_name = {each.name: each for each in relation.c} | dict(relation.c.items())
        for name in roles.names:
            if name not in by_name:
                raise InputError(f"The source has no column {name!r}. {suggest(name, by_name)}")
            if name not in relation.c.keys() and sum(each.name == name for each in relation.c) > 1:  # noqa: SIM118
                raise InputError(f"More than one of the source's columns is called {name!r}. Pass a select() of one.")
        # Without their SQLAlchemy types, values come as the database holds them on every path.
        columns = [type_coerce(by_name[name], NullType()).label(f"c{i}") for i, name in enumerate(roles.names)]
        query = select(*columns).select_from(relation)
        if where is not None:
            query = query.where(_on_columns_of(relation, where))
            if len(query.get_final_froms()) > 1:
                raise ArgumentError("where= uses a table that is not the source. Pass a select() that joins them.")
        named = TableName(relation.schema, relation.name) if isinstance(relation, TableClause) else None
        return cls(roles, query, roles.names, params, relation, named, where is not None)

    def seen_from(self, connection: Connection) -> Self:
        """With the name that the table has there, for the SQL that does not go through SQLAlchemy's compiler."""
        translated = self.table and isinstance(self.relation, Table) and self.table.seen_from(connection)
        return replace(self, table=translated) if translated else self

    def unnested(self, element: str, pad: Callable[[Query, str], Query], first_row: str = "0") -> Self:
        """A row for each element of the item column's lists. With no basket column, the old rows are numbered.

        `element` is SQL for the elements of the column `{}`. `pad` completes the query, so that an empty list gives
        one NULL.
        """
        names, query = self.names, self.query
        if not self.roles.basket:
            query = query.add_columns(sql_column(f"{first_row} + row_number() OVER ()").label(f"c{len(names)}"))
            names = (*names, ROW_NUMBER)
        rows, at = query.subquery("lists"), names.index(self.roles.item)
        elements = sql_column(element.format(lists := f"lists.c{at}")).label(f"c{at}")
        columns = [elements if i == at else each for i, each in enumerate(rows.c)]
        padded = pad(select(*columns).select_from(rows), lists).subquery("elements")
        return replace(self, query=select(*list(padded.c)[: len(names)]), names=names)

    def __str__(self) -> str:
        """No SQL text, which might hold secrets."""
        return str(self.table or "a query")

    def execute(self, connection: Connection, statement: Executable) -> Any:
        try:
            return connection.execute(statement, self.params)
        except (OverflowError, ValueError) as error:
            raise ArgumentError(f"The driver cannot send a value in params=: {error}") from error

    def explain_missing_names(self, connection: Connection) -> None:
        """Raise an error with the near misses if the table, or one of the columns, is not there."""
        if self.table is None:
            probe = select(sql_column("*")).select_from(self.relation).where(false())
            known = list(self.execute(connection, probe).keys())
        else:
            inspector, (schema, name) = inspect(connection), self.table
            if schema is not None and not inspector.has_schema(schema):
                raise InputError(f"There is no schema {schema!r}. {suggest(schema, inspector.get_schema_names())}")
            if not inspector.has_table(name, schema):
                tables = inspector.get_table_names(schema) + inspector.get_view_names(schema)
                raise InputError(f"There is no table or view {str(self)!r}. {suggest(name, tables)}")
            known = [each["name"] for each in inspector.get_columns(name, schema)]
        fold = str.lower if connection.dialect.name == "sqlite" else str
        for name in self.names:
            if fold(name) not in map(fold, known):
                raise InputError(f"There is no column {name!r} in {self}. {suggest(name, known)}")


def _relation(source: Any, roles: Roles, where: Any, params: Mapping[str, Any]) -> FromClause:
    columns: list[Any] = [column(name) for name in roles.names]
    if mapper := getattr(entity := inspect(source, raiseerr=False), "mapper", None):
        # Only a select() brings in the join or the filter that makes a subclass.
        source = select(source) if mapper.inherits or getattr(entity, "is_aliased_class", False) else mapper.local_table
    if isinstance(source, str):
        if re.match(r"\s*(select|with)\s", source, re.IGNORECASE):
            raise ArgumentError("The source is a table name. Give a query as sqlalchemy.text(query), or with --query.")
        schema, name = TableName.parse(source)
        # An expression may be written on a Table object for this same table.
        for used in (getattr(each, "table", None) for each in visitors.iterate(where)):
            if isinstance(used, TableClause) and (used.schema, used.name) == (schema, name):
                return used
        return _named_table(schema, name, roles.names)
    if isinstance(source, TextClause):
        return _rewritten(source, "{}\n", params).columns(*columns).subquery("source")
    if isinstance(source, SelectBase):
        return source.subquery("source")
    if isinstance(source, FromClause):
        return source
    raise ArgumentError(f"The source must be a table name, a Table, a select() or a text(), not {source!r}.")


@lru_cache(maxsize=64)
def _named_table(schema: str | None, name: str, columns: tuple[str, ...]) -> Table:
    """SQLAlchemy caches compiled statements by the Table's identity, so a new one each call would fill that cache."""
    return Table(name, MetaData(), *map(Column, columns), schema=schema)


def _on_columns_of(relation: FromClause, where: Any) -> Any:
    """A condition on a query's tables, restated on the query's own columns."""
    if not isinstance(relation, Subquery):
        return where
    # Inside a nested query, such a column might mean the source's row or the whole table.
    for nested in (each for each in visitors.iterate(where) if isinstance(each, SelectBase)):
        for table in (getattr(each, "table", None) for each in visitors.iterate(nested)):
            if table is not None and table is not relation and relation.is_derived_from(table):
                raise ArgumentError("where= has a subquery on the source's own tables. Put it in the select() instead.")
    return ClauseAdapter(relation).traverse(where)


def _rewritten(clause: TextClause, form: str, params: Mapping[str, Any]) -> TextClause:
    """SQL text made safe to nest: no final semicolon, a line end after any comment, and lists after IN expanded."""
    bound: list[Any] = list(clause.get_children())
    lists: list[Any] = [
        bindparam(name, expanding=True)
        for name in re.findall(r"\bin\s+:(\w+)", clause.text, re.IGNORECASE)
        if isinstance(params.get(name), list | tuple) and any(each.key == name for each in bound)
    ]
    return text(form.format(clause.text.strip().rstrip(";"))).bindparams(*bound).bindparams(*lists)
