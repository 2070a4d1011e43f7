"""The rows to read, as one query, whatever form the user gave them in."""

import re
from collections.abc import Mapping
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
from sqlalchemy.sql.expression import Grouping
from sqlalchemy.sql.util import ClauseAdapter
from sqlalchemy.types import NullType

from fpcore.columnar.values import without_numpy
from fpcore.db.base.sql import Query, TableName, sql_column, tables_in_sql
from fpcore.errors import ArgumentError, InputError, suggest
from fpcore.model.columns import Roles
from fpcore.runtime.arguments import list_parameters

Condition = TextClause | ColumnElement[Any]


def column_label(place: int) -> str:
    """Return the label that `Source.query` gives a column, so that the SQL around it needs no quoting."""
    return f"c{place}"


@dataclass(frozen=True)
class Source:
    """A table, view or query with the user's condition, cut down to the columns that the roles name."""

    roles: Roles
    #: The columns of `names` in order, each under its `column_label`.
    query: Query
    params: Mapping[str, Any]
    #: What the query selects from.
    relation: FromClause
    #: The table or view, if the source is one.
    table: TableName | None
    #: The user's condition, if it was given as SQL text.
    where_text: TextClause | None = None
    #: The text between the items of one cell.
    item_sep: str | None = None
    #: Whether an earlier read has shown that every item cell spells a list.
    cells_are_lists: bool = False

    @classmethod
    def of(
        cls, source: Any, roles: Roles, where: Any, params: Mapping[str, Any] | None, item_sep: str | None = None
    ) -> Self:
        """Check a user's arguments, and build the query from them."""
        if item_sep is not None and not (isinstance(item_sep, str) and item_sep):
            raise ArgumentError(f"item_sep= must be the text between the items of a cell, not {item_sep!r}.")
        params, condition = _checked_params(params), _as_condition(where)
        relation = _as_relation(source, roles, condition, params)
        query = select(*_labelled_columns(relation, roles.names)).select_from(relation)
        if condition is not None:
            query = query.where(_on_columns_of(relation, _bracketed(condition, params)))
            if len(query.get_final_froms()) > 1:
                raise ArgumentError("where= uses a table that is not the source. Pass a select() that joins them.")
        table = TableName(relation.schema, relation.name) if isinstance(relation, TableClause) else None
        where_text = condition if isinstance(condition, TextClause) else None
        return cls(roles, query, params, relation, table, where_text, item_sep)

    @property
    def names(self) -> tuple[str, ...]:
        return self.roles.names

    @property
    def is_filtered(self) -> bool:
        return self.query.whereclause is not None

    @property
    def splits_cells(self) -> bool:
        """Whether the item cells are known to hold several items. With no basket column, only events need not."""
        return self.cells_are_lists or self.item_sep is not None or not (self.roles.basket or self.roles.has_events)

    @property
    def keeps_order(self) -> bool:
        """Whether the rows must come in their order, by which baskets that have no key are known. Events have times."""
        return not (self.roles.basket or self.roles.has_events)

    def __str__(self) -> str:
        """Name the source without any SQL text, which might hold secrets."""
        return str(self.table or "a query")

    def seen_from(self, connection: Connection) -> Self:
        """Give the table the name that it has on this connection, for the SQL that SQLAlchemy does not compile."""
        if self.table is None or not isinstance(self.relation, Table):
            return self
        return replace(self, table=self.table.seen_from(connection))

    def tables_read(self, connection: Connection) -> list[TableName]:
        """Return the source's table, or those that its query names. What lies behind a view is not known."""
        if self.table is not None:
            return [self.table]
        tables = []
        for part in visitors.iterate(self.relation):
            if isinstance(part, TableClause):
                tables.append(TableName(part.schema, part.name).seen_from(connection))
            elif isinstance(part, TextClause):
                tables += tables_in_sql(part.text)
        return tables

    def where_without_brackets(self) -> Query:
        """Return a query of no rows that holds `where_text` between words, and not between brackets."""
        assert self.where_text is not None
        condition = _nested(self.where_text, "CASE WHEN {}\nTHEN 1 END = 1", self.params)
        return select(sql_column("1")).select_from(self.relation).where(condition).limit(0)

    def no_rows(self) -> Query:
        return self.query.where(false())

    def execute(
        self, connection: Connection, statement: Executable, own_params: Mapping[str, Any] | None = None
    ) -> Any:
        """Run a statement that contains the source's query, with the user's parameters and any of our own."""
        try:
            return connection.execute(statement, {**self.params, **(own_params or {})})
        except (OverflowError, ValueError) as error:
            if isinstance(error, UnicodeDecodeError):  # The fault is in the rows, and not in what we sent.
                raise
            raise ArgumentError(f"The driver cannot send a value in params=: {error}") from error


def _checked_params(params: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(params, Mapping | None):
        raise ArgumentError(f"params= must map names to values, not be a {type(params).__name__}.")
    return {name: without_numpy(value) for name, value in (params or {}).items()}


def _as_condition(where: Any) -> Condition | None:
    if isinstance(where, str):
        return text(where)
    if not isinstance(where, TextClause) and hasattr(where, "__clause_element__"):
        where = where.__clause_element__()
    if not isinstance(where, TextClause | ColumnElement | None):
        raise ArgumentError(f"where= must be SQL text or a SQLAlchemy expression, not {where!r}.")
    return where


def _bracketed(condition: Condition, params: Mapping[str, Any]) -> Condition:
    """Keep an OR in the user's condition from swallowing the conditions that we add after it."""
    return _nested(condition, "({}\n)", params) if isinstance(condition, TextClause) else Grouping(condition)


def _as_relation(source: Any, roles: Roles, condition: Condition | None, params: Mapping[str, Any]) -> FromClause:
    source = _without_orm(source)
    if isinstance(source, str):
        return _table_named(source, roles, condition)
    if isinstance(source, TextClause):
        columns: list[Any] = [column(name) for name in roles.names]
        return _nested(source, "{}\n", params).columns(*columns).subquery("source")
    if isinstance(source, SelectBase):
        return source.subquery("source")
    if isinstance(source, FromClause):
        return source
    raise ArgumentError(f"The source must be a table name, a Table, a select() or a text(), not {source!r}.")


def _without_orm(source: Any) -> Any:
    """Replace a mapped class with its table or its query."""
    entity = inspect(source, raiseerr=False)
    if (mapper := getattr(entity, "mapper", None)) is None:
        return source
    # Only a select() brings in the join or the filter that makes a subclass.
    return select(source) if mapper.inherits or getattr(entity, "is_aliased_class", False) else mapper.local_table


def _table_named(given: str, roles: Roles, condition: Condition | None) -> TableClause:
    if re.match(r"\s*(select|with)\s", given, re.IGNORECASE):
        raise ArgumentError("The source is a table name. Give a query as sqlalchemy.text(query), or with --query.")
    name = TableName.parse(given)
    # The condition may be written on a Table object for this same table.
    for used in _tables_in(condition):
        if isinstance(used, TableClause) and TableName(used.schema, used.name) == name:
            return used
    return _cached_table(name, roles.names)


@lru_cache(maxsize=64)
def _cached_table(name: TableName, columns: tuple[str, ...]) -> Table:
    """SQLAlchemy caches compiled statements by the Table's identity, so a new one each call would fill that cache."""
    return Table(name.name, MetaData(), *map(Column, columns), schema=name.schema)


def _tables_in(clause: Any) -> list[FromClause]:
    """Return the table of each column that the clause uses."""
    tables = (getattr(element, "table", None) for element in visitors.iterate(clause))
    return [table for table in tables if table is not None]


def _labelled_columns(relation: FromClause, names: tuple[str, ...]) -> list[ColumnElement[Any]]:
    by_key = dict(relation.c.items())  # In a join, a key is the table's name and the column's together.
    by_name = {each.name: each for each in relation.c} | by_key
    for name in names:
        if name not in by_name:
            raise InputError(f"The source has no column {name!r}. {suggest(name, by_name)}")
        if name not in by_key and sum(each.name == name for each in relation.c) > 1:
            raise InputError(f"More than one of the source's columns is called {name!r}. Pass a select() of one.")
    # Without their SQLAlchemy types, values come as the database holds them on every path.
    return [type_coerce(by_name[name], NullType()).label(column_label(place)) for place, name in enumerate(names)]


def _on_columns_of(relation: FromClause, condition: Condition) -> Any:
    """Restate a condition on a query's tables in terms of the query's own columns."""
    if not isinstance(relation, Subquery):
        return condition
    # Inside a nested query, such a column might mean the source's row or the whole table.
    for nested in (each for each in visitors.iterate(condition) if isinstance(each, SelectBase)):
        if any(table is not relation and relation.is_derived_from(table) for table in _tables_in(nested)):
            raise ArgumentError("where= has a subquery on the source's own tables. Put it in the select() instead.")
    return ClauseAdapter(relation).traverse(condition)


def _nested(clause: TextClause, form: str, params: Mapping[str, Any]) -> TextClause:
    """Put SQL text into `form`, without its final semicolon and with any list after IN expanded.

    The form must end the line after the text, which may finish with a comment.
    """
    bound: list[Any] = list(clause.get_children())
    lists: list[Any] = [
        bindparam(name, expanding=True)
        for name in list_parameters(clause.text, params)
        if any(each.key == name for each in bound)
    ]
    return text(form.format(clause.text.strip().rstrip(";"))).bindparams(*bound).bindparams(*lists)
