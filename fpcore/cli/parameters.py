"""Gives each `--param` a type, without guessing.

The other databases read a text parameter as the type that it is compared with. SQLite does so only for
some columns: elsewhere it holds any text to be greater than any number. So there `2026` may select one set of rows as
text and another as a number. Where the rows are the same both ways, the type does not matter. Where they are not,
only the user knows which is meant.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from fpcore.cli.options.declare import IdleOption
from fpcore.cli.options.source import Sql
from fpcore.cli.options.values import Value
from fpcore.errors import ArgumentError
from fpcore.runtime.arguments import PARAMETER

#: Each value that could be text or a number doubles the ways to read the SQL. Past this many, types must be given.
MOST_UNSURE = 4

#: Tells whether a table (or, given None, a query) has rows, given a condition (or the query) and its parameters.
HasRows = Callable[[str | None, str, Mapping[str, Any]], bool]


def is_sqlite(database: str) -> bool:
    from fpcore.db.urls import parse_url

    return parse_url(database, may_create=False).get_backend_name() == "sqlite"


def as_subquery(query: str) -> str:
    """Put a query in brackets, without its semicolon. The line ends first, since the query may end in a comment."""
    return f"({query.strip().rstrip(';')}\n)"


@dataclass(frozen=True)
class Parameters:
    given: Mapping[str, Value]

    def used_in(self, *statements: str | None) -> "Parameters":
        used = {name for sql in statements if sql for name in PARAMETER.findall(sql)}
        return Parameters({name: value for name, value in self.given.items() if name in used})

    def refuse_unused(self, *statements: str | None) -> None:
        for name in self.given.keys() - self.used_in(*statements).given.keys():
            raise IdleOption.of("params", f"gives a value for :{name}, which no --where or query has", entry=name)

    def values(self, need_types: bool = False) -> dict[str, Any]:
        """Return each value in its given type, or else as text. With `need_types`, a possible number is refused."""
        if need_types and self.unsure_names:
            raise self.type_needed()
        return {name: value.as_given() for name, value in self.given.items()}

    @property
    def unsure_names(self) -> list[str]:
        """The names of the values that could be text or a number."""
        return [name for name, value in self.given.items() if len(value.possible_meanings()) > 1]

    def type_needed(self) -> ArgumentError:
        names = self.unsure_names
        return ArgumentError(
            f"The value of {' and of '.join(f':{name}' for name in names)} could be text or a number, and the two can "
            f"select different rows. Give the type: --param {names[0]}:text=VALUE or --param {names[0]}:number=VALUE."
        )


def check_types_do_not_matter(sql: Sql, parameters: Parameters, has_rows: HasRows) -> None:
    """Ask SQLite for the rows on which the values' possible types disagree, and refuse if there are any."""
    if not parameters.unsure_names:
        return
    if len(parameters.unsure_names) > MOST_UNSURE:
        raise parameters.type_needed()
    readings = list(product(*(value.possible_meanings() for value in parameters.given.values())))
    params = {
        f"{name}_{number}": meaning
        for number, reading in enumerate(readings)
        for name, meaning in zip(parameters.given, reading, strict=True)
    }
    if sql.query is None:
        first, *others = _numbered(f"(({sql.where}\n) IS TRUE)", len(readings))
        differences = " OR ".join(f"{first} <> {other}" for other in others)
    else:
        rows = f"SELECT * FROM {as_subquery(sql.query)} WHERE ({sql.where or 'TRUE'}\n)"
        first, *others = _numbered(rows, len(readings))
        sides = [side for other in others for side in ((first, other), (other, first))]
        differences = " UNION ALL ".join(f"SELECT * FROM ({left} EXCEPT {right})" for left, right in sides)
    if has_rows(sql.table, differences, params):
        raise parameters.type_needed()


def _numbered(sql: str, copies: int) -> list[str]:
    """Return copies of the SQL, each with its own parameters: `:name_0`, `:name_1` and so on."""
    return [PARAMETER.sub(rf":\g<1>_{number}", sql) for number in range(copies)]
