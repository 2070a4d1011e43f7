"""`Result`: mined rows, and the ways to look at them and write them."""

from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from fpcore.arguments import whole
from fpcore.best import best_rows, recommendations
from fpcore.columns import SqlType
from fpcore.errors import require

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.figure import Figure

    from fpcore.db.connection import Database
    from fpcore.db.report import Report


@dataclass(frozen=True)
class Run:
    """How a result came about."""

    source: str
    rows_read: int
    #: By reason.
    rows_dropped: dict[str, int]
    baskets: int
    items: int
    #: The mining method's, thresholds included.
    arguments: dict[str, Any]
    #: By stage.
    seconds: dict[str, float]
    #: Under `per_item`, how many items got at least one partner.
    items_with_partners: int | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Rows of pairs, itemsets, rules or tree nodes. Iterating gives named tuples."""

    _table: pa.Table
    kind: str
    run: Run
    #: The segment columns, which come first.
    by: tuple[str, ...] = ()
    #: The columns that tell a segment's rows apart; empty where a table needs a row number for that.
    key: tuple[str, ...] = ()
    #: The source database's type for the item and segment columns. For lists, the type of an element.
    sql_types: Mapping[str, SqlType] = field(default_factory=dict)
    #: The rows' order is itself what to show, so displays do not put the commonest first.
    is_ranked: bool = False

    @property
    def columns(self) -> list[str]:
        return self._table.column_names

    def __len__(self) -> int:
        return self._table.num_rows

    def __iter__(self) -> Iterator[Any]:
        row: Any = namedtuple("Row", self.columns, rename=True)  # type: ignore[misc]
        for batch in self._table.to_batches(4096):
            yield from map(row, *(column.to_pylist() for column in batch.columns))

    def __repr__(self) -> str:
        from fpcore.display import as_table

        return as_table(self)

    def _repr_html_(self) -> str:
        from fpcore.display import as_html

        return as_html(self)

    def top(self, n: int = 10, rank_by: str | None = None) -> "Result":
        """The `n` best rows, best first, by a column of this result: `support_count` unless another is named."""
        return replace(self, _table=best_rows(self._table, whole("n", n, least=0), rank_by), is_ranked=True)

    def head(self, n: int = 10) -> "Result":
        """The first `n` rows."""
        return replace(self, _table=self._table[: whole("n", n, least=0)])

    def recommend(self, cart: Iterable[Any], n: int = 5, rank_by: str = "confidence") -> "Result":
        """Up to `n` items to suggest for a cart (in each segment), best first, from pairs or rules.

        Each comes once, with the measures of its best pair or rule, and none is already in the cart.
        """
        table = recommendations(
            self._table, self.kind, self.by, self.run.arguments, cart, whole("n", n), rank_by, self._fold
        )
        item_type = self.sql_types.get("left_item") or self.sql_types.get("left_items")
        sql_types = {**self.sql_types, "item": item_type} if item_type else {}
        return Result(table, "recommendations", self.run, self.by, ("item",), sql_types, is_ranked=True)

    @property
    def _fold(self) -> str | None:
        return next((type.fold for name, type in self.sql_types.items() if name not in self.by), None)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        return self._table

    def to_pandas(self) -> "pandas.DataFrame":
        pandas = require("pandas", "pandas")
        # PyArrow cannot turn lists of UUIDs into objects, so those stay Arrow columns.
        uuid_lists = pa.list_(pa.uuid())
        return self._table.to_pandas(
            integer_object_nulls=True, types_mapper={uuid_lists: pandas.ArrowDtype(uuid_lists)}.get
        )

    def to_polars(self) -> "polars.DataFrame":
        return require("polars", "polars").from_arrow(self._table, rechunk=False)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write `.csv`, `.tsv`, `.parquet`, `.jsonl` or `.xlsx`. The file appears whole or not at all."""
        from fpcore.files.write import write_file

        write_file(self._table, path)

    def to_sql(
        self,
        db: "Database",
        table: str,
        *,
        if_exists: Literal["replace", "fail"] = "replace",
        partition: Mapping[str, Any] | None = None,
        allow_empty: bool = False,
        log: str | None = None,
        lock_timeout: float = 60,
        dry_run: bool = False,
        progress: bool = False,
    ) -> "Report":
        """Create the table, or replace its rows, in one transaction. The table itself is never dropped.

        `partition` adds constant columns, and replaces only the rows that have those values. No rows
        replace some only with `allow_empty`. `log` names a table that gets one row a run. A lock that is
        not granted within `lock_timeout` seconds is a `TransientError`. `dry_run` checks the target
        and changes nothing.
        """
        from fpcore.db.write import write_result
        from fpcore.progress import status

        with status(f"Writing {len(self):,} rows", progress):
            return write_result(self, db, table, if_exists, partition or {}, allow_empty, log, lock_timeout, dry_run)

    def plot(
        self, path: str | PathLike[str] | None = None, *, style: str | None = None, n: int | None = None
    ) -> "Figure":
        """Draw the best rows, and save the picture if given a path.

        Pairs are a `"network"` or a `"heatmap"`. `n` overrides how many rows are drawn.
        """
        require("matplotlib", "plot")
        from fpcore.plot import draw

        return draw(self, path, style, n)
