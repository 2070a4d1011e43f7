"""The report of a write, and its row in the run log."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from fpcore.columnar.text import python_text
from fpcore.model.mined import Run
from fpcore.version import VERSION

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
LOG_JSON_COLUMNS = ("partition", "arguments", "rows_dropped", "seconds")


@dataclass(frozen=True, kw_only=True)
class Report(Run):
    """What `to_sql` did, or under `dry_run` would do. It holds no URL, SQL text or query parameter."""

    kind: str
    target: str
    partition: dict[str, Any]
    created: bool
    rows_written: int
    rows_replaced: int
    dry_run: bool

    def to_dict(self) -> dict[str, Any]:
        """The fields, as JSON can hold them."""
        return json.loads(json.dumps(asdict(self), default=python_text))

    def __str__(self) -> str:
        did = f"{'Would write' if self.dry_run else 'Wrote'} {self.rows_written:,} {self.kind} to {self.target}"
        replaced = "a new table" if self.created else f"in place of {self.rows_replaced:,} rows"
        dropped = "".join(f", {rows:,} dropped ({reason})" for reason, rows in self.rows_dropped.items())
        partners = (
            ""
            if self.items_with_partners is None
            else f" {self.items_with_partners:,} of {self.items:,} items have partners."
        )
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in self.seconds.items())
        read = f"from {self.baskets:,} baskets: {self.rows_read:,} rows read{dropped}"
        return f"{did} ({replaced}), {read}.{partners} Seconds: {stages}."

    def log_row(self) -> pa.Table:
        row = self.to_dict() | {"logged_at": datetime.now(UTC), "version": VERSION}
        row |= {name: json.dumps(row[name]) for name in LOG_JSON_COLUMNS}
        return pa.Table.from_pylist([row], LOG_SCHEMA)
