"""Reads plain rows, on any dialect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import func, select

from fpcore.columnar.arrays import as_arrow
from fpcore.db.base.connection import Link
from fpcore.db.base.source import Source
from fpcore.db.base.transaction import transaction
from fpcore.encoding.canonical import column_array
from fpcore.encoding.encoder import Encoder
from fpcore.model.columns import DecodedValues, Roles
from fpcore.model.encoded import EncodedBaskets

BATCH_ROWS = 20_000


class _Column:
    """Numbers the groups of equal values, and keeps one value to show for each."""

    def __init__(self, roles: Roles, name: str) -> None:
        self._roles, self._name = roles, name
        self._codes: dict[Any, int] = {}
        self._shown: list[Any] = []

    def encode(self, groups: Sequence[Any], values: Sequence[Any]) -> pa.Array:
        codes, shown = np.empty(len(values), np.int64), self._shown
        for i, (group, value) in enumerate(zip(groups, values, strict=True)):
            if isinstance(value, memoryview | bytearray):
                group = value = bytes(value)
            codes[i] = code = self._codes.setdefault(group, len(shown))
            if code == len(shown):
                shown.append(value)
            elif isinstance(shown[code], float) or (isinstance(value, str) and value < shown[code]):
                shown[code] = value
        return as_arrow(codes)

    def decode(self, codes: pa.Array) -> DecodedValues:
        return DecodedValues(column_array(self._roles, self._name, [self._shown[code] for code in codes.to_pylist()]))


def read_rows(link: Link, source: Source) -> EncodedBaskets:
    rows = source.query.subquery("s")
    columns = {name: _Column(source.roles, name) for name in source.names}
    encoder = Encoder(source.roles, str(source))
    with transaction(link):
        # Only the database knows which texts its collations call equal, so it numbers them.
        sample = source.execute(link.connection, select(rows).limit(1)).first() or [0] * len(columns)
        groups = [
            func.dense_rank().over(order_by=each) if isinstance(value, str | None) or link.dialect == "sqlite" else each
            for each, value in zip(rows.c, sample, strict=True)
        ]
        query = select(*rows.c, *(group.label(f"g{i}") for i, group in enumerate(groups)))
        with source.execute(link.connection, query.execution_options(yield_per=BATCH_ROWS)) as result:
            for batch in result.partitions():
                fields = list(zip(*batch, strict=True))
                encoder.add(
                    {
                        name: each.encode(fields[len(columns) + i], fields[i])
                        for i, (name, each) in enumerate(columns.items())
                    }
                )
    return encoder.finish({name: each.decode for name, each in columns.items()})
