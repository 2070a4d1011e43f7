"""The report of a write, and its row in the run log."""

import json
import os
import time
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, text_array
from fpcore.columnar.html_tables import html_table
from fpcore.columnar.text import python_text
from fpcore.model.checks import Figure, as_words
from fpcore.model.mined import MinedTable, Run
from fpcore.model.ranking import Ranking
from fpcore.version import VERSION

#: The kind under which `write_sql` reports and logs a user's own rows.
FRAME_KIND = "frame"

#: Users' log tables exist already, so these columns never change.
LOG_SCHEMA = pa.schema(
    [
        ("logged_at", pa.timestamp("us", "UTC")),
        ("kind", pa.string()),
        ("source", pa.string()),
        ("target", pa.string()),
        ("partition", pa.string()),
        ("arguments", pa.string()),
        ("rows_read", pa.int64()),
        ("rows_dropped", pa.string()),
        ("baskets", pa.int64()),
        ("items", pa.int64()),
        ("items_with_partners", pa.int64()),
        ("rows_written", pa.int64()),
        ("rows_replaced", pa.int64()),
        ("seconds", pa.string()),
        ("version", pa.string()),
    ]
)
LOG_JSON_COLUMNS = frozenset({"partition", "arguments", "rows_dropped", "seconds"})
LOG_NULLABLE_COLUMNS = frozenset({"items_with_partners"})


@dataclass(frozen=True, kw_only=True)
class Report(Run):
    """What a write did, or under `dry_run` would do. It holds no password, SQL text or parameter."""

    kind: str
    #: What the rows are called in a sentence. It is no fact of the write, so `to_dict` leaves it out.
    row_noun: str = field(default="rows", repr=False)
    #: The database's URL, without any secret. The run log leaves it out, and it is empty for a file.
    database: str
    #: The table's name, or the file's path.
    target: str
    partition: dict[str, Any]
    #: Whether the table is new.
    created: bool
    rows_written: int
    #: A file's old rows are not counted.
    rows_replaced: int
    dry_run: bool
    #: The share of the rows that only fill up a list, where the result can have such rows.
    filled_share: float | None = None
    #: What each check measured, by its name: a share, an age, or None where it had nothing to compare with.
    checks: dict[str, Figure] = field(default_factory=dict)

    @classmethod
    def of_file(cls, mined: MinedTable, path: str, checks: dict[str, Figure], *, dry_run: bool) -> Self:
        """The report of a file that is about to be written."""
        return cls(
            **{each.name: getattr(mined.run, each.name) for each in fields(mined.run)},
            kind=mined.schema.kind.name,
            row_noun=mined.schema.kind.row_noun,
            database="",
            target=path,
            partition={},
            created=not os.path.exists(path),
            rows_written=len(mined),
            rows_replaced=0,
            dry_run=dry_run,
            filled_share=mined.filled_share,
            checks=checks,
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields, as JSON can hold them. An age is in seconds."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        values["latest_basket"] = self.latest_basket and self.latest_basket.isoformat()
        values["checks"] = {
            name: figure.total_seconds() if isinstance(figure, timedelta) else figure
            for name, figure in self.checks.items()
        }
        values["ranking"] = None if self.ranking is None else str(self.ranking)
        return json.loads(json.dumps(values, default=python_text))

    def __str__(self) -> str:
        verb = "Would write" if self.dry_run else "Wrote"
        if not self.database:
            return f"{verb} {self.rows_written:,} {self.row_noun} to {self.target}."
        replaced = "a new table" if self.created else f"in place of {self.rows_replaced:,} rows"
        written = f"{verb} {self.rows_written:,} {self.row_noun} to {self.target} ({replaced}) in {self.database}"
        sentences = [written if self.kind == FRAME_KIND else f"{written}, {self._origin()}"]
        if self.items_with_partners is not None:
            sentences.append(f"{self.items_with_partners:,} of {self.items:,} items have partners")
        if self.filled_share:
            sentences.append(f"{as_words(self.filled_share)} of the rows are filled")
        if self.latest_basket is not None:
            sentences.append(f"The latest basket is from {self.latest_basket.isoformat(' ', 'seconds')}")
        if self.checks:
            figures = (f"{name} {as_words(figure)}" for name, figure in self.checks.items())
            sentences.append(f"Checks passed: {', '.join(figures)}")
        if self.ranking is not None:
            if isinstance(self.ranking, Ranking):  # The weights of customers' offers would fill several lines.
                sentences.append(f"Ranked by {self.ranking}")
            if self.ranking.evidence is not None:
                sentences.append(self.ranking.evidence.summary.rstrip("."))
        sentences.append("Seconds: " + ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in self.seconds.items()))
        return ". ".join(sentences) + "."

    def _repr_html_(self) -> str:
        facts = ((name, value) for name, value in self.to_dict().items() if value not in (None, {}))
        return html_table(str(self), ((name, _in_words(value)) for name, value in facts))

    def _origin(self) -> str:
        dropped = "".join(f", {rows:,} dropped ({reason})" for reason, rows in self.rows_dropped.items())
        return f"from {self.baskets:,} baskets: {self.rows_read:,} rows read{dropped}"

    def log_row(self) -> pa.RecordBatch:
        row: dict[str, Any] = self.to_dict() | {"logged_at": time.time_ns() // 1000, "version": VERSION}
        row |= {name: json.dumps(row[name]) for name in LOG_JSON_COLUMNS}
        cells = [_cell(row[column.name], column.type) for column in LOG_SCHEMA]
        return pa.RecordBatch.from_arrays(cells, schema=LOG_SCHEMA)


def _in_words(value: Any) -> Any:
    """Spell out a mapping, such as the arguments, without its braces and quotes."""
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_in_words(each)}" for name, each in value.items() if each is not None)
    return f"{value:.3g}" if isinstance(value, float) else value


def _cell(value: str | int | None, type: pa.DataType) -> pa.Array:
    """An array of the one value. `pyarrow.array` would import pandas, which outlasts a small job."""
    if value is None:
        return pa.nulls(1, type)
    return text_array([value]) if isinstance(value, str) else as_arrow(np.array([value], np.int64), type)
