"""`Result`: mined rows, and the ways to look at them and write them."""

from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from fpcore.errors import require
from fpcore.mining.recommend.scan import recommend
from fpcore.model.mined import MinedTable, Run
from fpcore.model.top import top_rows
from fpcore.runtime.arguments import check_int

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.figure import Figure

    from fpcore.db.base.connection import Database
    from fpcore.model.report import Report


class Result:
    """Rows of pairs, itemsets, rules or tree nodes. Iterating gives named tuples."""

    def __init__(self, mined: MinedTable) -> None:
        self._mined = mined

    @property
    def kind(self) -> str:
        """What the rows are, such as `"pairs"` or `"rules"`."""
        return self._mined.schema.kind.name

    @property
    def run(self) -> Run:
        """How the result came about: what was read and dropped, the arguments and the time taken."""
        return self._mined.run

    @property
    def columns(self) -> list[str]:
        return self._mined.rows.column_names

    def __len__(self) -> int:
        return len(self._mined)

    def __iter__(self) -> Iterator[Any]:
        row: Any = namedtuple("Row", self.columns, rename=True)  # type: ignore[misc]
        for batch in self._mined.rows.to_batches(4096):
            yield from map(row, *(column.to_pylist() for column in batch.columns))

    def __repr__(self) -> str:
        from fpcore.views.display import as_table

        return as_table(self._mined)

    def _repr_html_(self) -> str:
        from fpcore.views.display import as_html

        return as_html(self._mined)

    def top(self, n: int = 10, rank_by: str | None = None) -> "Result":
        """The `n` best rows, best first, by a column of this result: `support_count` unless another is named."""
        return Result(top_rows(self._mined, check_int("n", n, least=0), rank_by))

    def head(self, n: int = 10) -> "Result":
        """The first `n` rows."""
        return Result(self._mined.head(check_int("n", n, least=0)))

    def recommend(self, cart: Iterable[Any], n: int = 5, rank_by: str = "confidence") -> "Result":
        """Up to `n` items to suggest for a cart (in each segment), best first, from pairs or rules.

        Each comes once, with the measures of its best pair or rule, and none is already in the cart.
        """
        return Result(recommend(self._mined, cart, check_int("n", n), rank_by))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._mined.rows.__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        return self._mined.rows

    def to_pandas(self) -> "pandas.DataFrame":
        pandas = require("pandas", "pandas")
        # PyArrow cannot turn lists of UUIDs into objects, so those stay Arrow columns.
        uuid_lists = pa.list_(pa.uuid())
        return self._mined.rows.to_pandas(
            integer_object_nulls=True, types_mapper={uuid_lists: pandas.ArrowDtype(uuid_lists)}.get
        )

    def to_polars(self) -> "polars.DataFrame":
        return require("polars", "polars").from_arrow(self._mined.rows, rechunk=False)

    def to_file(self, path: str | PathLike[str]) -> None:
        """Write `.csv`, `.tsv`, `.parquet`, `.jsonl` or `.xlsx`. The file appears whole or not at all."""
        from fpcore.files.output.write import write_file

        write_file(self._mined, path)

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
        from fpcore.db.write import write_table
        from fpcore.runtime.progress import status

        with status(f"Writing {len(self):,} rows", progress):
            return write_table(
                self._mined,
                db,
                table,
                if_exists=if_exists,
                partition=partition,
                allow_empty=allow_empty,
                log=log,
                lock_timeout=lock_timeout,
                dry_run=dry_run,
            )

    def plot(
        self, path: str | PathLike[str] | None = None, *, style: str | None = None, n: int | None = None
    ) -> "Figure":
        """Draw the best rows, and save the picture if given a path.

        Pairs are a `"network"` or a `"heatmap"`. `n` overrides how many rows are drawn.
        """
        require("matplotlib", "plot")
        from fpcore.views.plot import draw

        return draw(self._mined, path, style, n)


def mined_table(result: Result) -> MinedTable:
    """The plain table inside a result, for the front ends that hand it to a view or a sink."""
    return result._mined
