"""What SQLite says that it would do for a query."""

from typing import Any, NamedTuple

from sqlalchemy import Connection

from fpcore.db.base.source import Source
from fpcore.db.base.sql import Prefixed, Query


class Instruction(NamedTuple):
    """A row of EXPLAIN. For a function call, `p4` starts with the function's name."""

    address: int
    opcode: str
    p1: int
    p2: int
    p3: int
    p4: Any
    p5: int
    comment: str | None


class PlanStep(NamedTuple):
    """A row of EXPLAIN QUERY PLAN."""

    id: int
    parent: int
    unused: int
    detail: str


def instructions(connection: Connection, source: Source, query: Query) -> list[Instruction]:
    return [Instruction(*row) for row in source.execute(connection, Prefixed("EXPLAIN", query))]


def plan_steps(connection: Connection, source: Source, query: Query) -> list[PlanStep]:
    return [PlanStep(*row) for row in source.execute(connection, Prefixed("EXPLAIN QUERY PLAN", query))]
