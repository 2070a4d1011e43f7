"""`Result`: mined rows, and the ways to look at them, use them and write them.

Each method imports its sink, its view or its recommender only when it is called, which keeps start-up short.
"""

from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow
from fpcore.columnar.values import as_list
from fpcore.errors import ArgumentError, require
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import MeasureName
from fpcore.model.mined import MinedTable, Run
from fpcore.model.schema import Role
from fpcore.model.top import top_rows
from fpcore.runtime.arguments import call_with, check_int
from fpcore.runtime.progress import status

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.figure import Figure

    from fpcore.db.base.connection import Database
    from fpcore.mining.partners.offers import Index
    from fpcore.model.checks import Checks
    from fpcore.model.report import Report
    from fpcore.model.schema import PictureStyle

#: Iterating makes Python objects of this many rows at a time.
ROWS_AT_ONCE = 4096


class BasketsBase:
    """The base of `Baskets`, which this module cannot name, since `Baskets` makes results."""

    def __init__(self, encoded: EncodedBaskets) -> None:
        self._encoded = encoded


class Result:
    """The rows that a mining method found. Iterating gives named tuples, and a slice gives a `Result`.

    >>> pairs = baskets.pairs(min_count=1)
    >>> len(pairs), len(pairs[:3]), pairs[0].support_count
    (4, 3, 2)
    """

    def __init__(self, mined: MinedTable) -> None:
        self._mined = mined
        self._indexes: dict[tuple[str | None, int | None], Index] = {}

    def __reduce__(self) -> tuple[type["Result"], tuple[MinedTable]]:
        return Result, (self._mined,)  # The indexes hold C memory, and are built again when they are needed.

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
        for batch in self._mined.rows.to_batches(ROWS_AT_ONCE):
            yield from map(row, *(column.to_pylist() for column in batch.columns))

    def __getitem__(self, rows: int | slice) -> Any:
        if not isinstance(rows, slice | int | np.integer):
            raise ArgumentError(f"A result takes a row number or a slice, not {rows!r}. For columns, use to_pandas().")
        if not isinstance(rows, slice):
            place = range(len(self))[rows]
            return next(iter(self[place : place + 1]))
        chosen, table = range(len(self))[rows], self._mined.rows
        if chosen.step == 1 and chosen.start == 0:
            return self.head(len(chosen))
        if chosen.step == 1:
            table = table.slice(chosen.start, len(chosen))
        else:
            table = table.take(as_arrow(np.arange(chosen.start, chosen.stop, chosen.step)))
        # These are no longer the best rows by any measure, so no picture's title may say that they are.
        schema = replace(self._mined.schema, ranked_by=None, is_worst_first=False)
        return Result(replace(self._mined.with_rows(table, rows), schema=schema))

    def __repr__(self) -> str:
        from fpcore.views.display import as_table

        return as_table(self._mined)

    def _repr_html_(self) -> str:
        from fpcore.views.display import as_html

        return as_html(self._mined)

    def top(
        self, n: int = 10, rank_by: MeasureName | str | None = None, *, worst: bool = False, distinct: bool = False
    ) -> "Result":
        """The `n` best rows, best first, or with `worst` the other end.

        `rank_by` is one of this result's columns. By default it is the count, or for partners the score.
        `distinct` skips each row that shares an item with a better one that was kept, in the same segment.

        >>> [(row.left_item, row.right_item) for row in baskets.pairs(min_count=1).top(1, "lift", worst=True)]
        [('bun', 'jam')]
        >>> [(row.left_item, row.right_item) for row in baskets.pairs(min_count=1).top(2, "lift", distinct=True)]
        [('bun', 'tea'), ('oat', 'jam')]
        """
        return Result(top_rows(self._mined, check_int("n", n, least=0), rank_by, worst=worst, distinct=distinct))

    def head(self, n: int = 10) -> "Result":
        """The first `n` rows.

        >>> len(baskets.pairs(min_count=1).head(2))
        2
        """
        return Result(self._mined.head(check_int("n", n, least=0)))

    def as_lists(self) -> "Result":
        """One row for each list of a ranked result: its key, `items` and `scores`, and `labels` if there are labels.

        >>> [(row.left_item, row.items) for row in baskets.pairs(min_count=1, per_item=2).as_lists().head(1)]
        [('jam', ['tea', 'bun'])]
        """
        from fpcore.model.lists import as_lists

        return Result(as_lists(self._mined))

    def recommend(
        self,
        carts: BasketsBase | Iterable[Any] | None = None,
        n: int = 5,
        rank_by: MeasureName | None = None,
        *,
        cart: Iterable[Any] | None = None,
        max_per_category: int | None = None,
    ) -> "Result":
        """Up to `n` items to suggest for one cart, or for each of some `Baskets`. No cart is offered what it holds.

        From partners, an item's score is the sum over the cart, unless the scores are p-values or may be infinite.
        Then, and from pairs and rules, an item's best row counts. For those, `rank_by` is by default the confidence.
        One cart may also be given as `cart=`. The blocks and the `max_per_category` of `partners` hold for the whole
        cart, unless another cap is given here.

        >>> [row.item for row in baskets.pairs(min_count=1).recommend(["bun"])]
        ['tea', 'jam']
        >>> carts = fpcore.from_lists([["bun"], ["oat"]])
        >>> [(row.basket, row.item) for row in baskets.partners().recommend(carts, n=1)]
        [(0, 'tea'), (1, 'jam')]
        """
        from fpcore.mining.partners.recommend import recommend_for_cart, recommend_for_carts

        if (carts is None) == (cart is None):
            raise ArgumentError("recommend takes one cart, such as ['tea', 'jam'], or Baskets.")
        cap = None if max_per_category is None else check_int("max_per_category", max_per_category)
        n, index = check_int("n", n), self._index(rank_by, cap)
        if isinstance(carts, BasketsBase):
            return Result(recommend_for_carts(index, carts._encoded, n))
        return Result(recommend_for_cart(index, as_list(cart if carts is None else carts, "cart"), n))

    def evaluate(self, held_out: BasketsBase, n: int = 10, rank_by: MeasureName | None = None) -> "Result":
        """How often the first `n` suggestions were really bought, in baskets that were not mined.

        The `item` task is a product page, and the `cart` task hides each item of a basket in turn. Each hit rate comes
        with a 95% interval, and beside that of the best sellers. A hit rate favours popular items, and is no measure
        of extra sales.

        Customers' offers get their precision, recall and NDCG instead, on the held-out baskets of `split(last=)`.

        >>> held_out = fpcore.from_lists([["tea", "bun"], ["jam", "oat"]])
        >>> [(row.task, row.hit_rate, row.best_sellers) for row in baskets.partners().evaluate(held_out, n=1)]
        [('item', 0.5, 0.25), ('cart', 0.5, 0.25)]
        """
        if not isinstance(held_out, BasketsBase):
            raise ArgumentError(f"evaluate takes Baskets, such as those from split(), not a {type(held_out).__name__}.")
        if self._mined.schema.names(Role.CUSTOMER):
            from fpcore.mining.customer_offers.evaluate import evaluate_offers

            return Result(evaluate_offers(self._mined, held_out._encoded, check_int("n", n), rank_by))
        from fpcore.mining.partners.evaluate import evaluate

        return Result(evaluate(self._index(rank_by), held_out._encoded, check_int("n", n)))

    def _index(self, rank_by: str | None, max_per_category: int | None = None) -> "Index":
        from fpcore.mining.partners.offers import Index

        if not isinstance(rank_by, str | None):
            raise ArgumentError(f"rank_by= must be the name of a column, not {rank_by!r}.")
        if (rank_by, max_per_category) not in self._indexes:
            self._indexes[rank_by, max_per_category] = Index(self._mined, rank_by, max_per_category)
        return self._indexes[rank_by, max_per_category]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._mined.rows.__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        """The rows as a PyArrow table, with no copy.

        >>> baskets.pairs(min_count=2).to_arrow()["left_item"].to_pylist()
        ['tea', 'bun']
        """
        return self._mined.rows

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows as a pandas frame. It needs `fpcore[pandas]`.

        >>> baskets.pairs(min_count=2).to_pandas().shape
        (2, 8)
        """
        pandas = require("pandas", "pandas")
        # PyArrow cannot turn lists of UUIDs into objects, so those stay Arrow columns.
        uuid_lists = (pa.list_(pa.uuid()), pa.list_(pa.list_(pa.uuid())))
        return self._mined.rows.to_pandas(
            integer_object_nulls=True, types_mapper={type: pandas.ArrowDtype(type) for type in uuid_lists}.get
        )

    def to_polars(self) -> "polars.DataFrame":
        """The rows as a Polars frame. It needs `fpcore[polars]`.

        >>> baskets.pairs(min_count=2).to_polars().shape
        (2, 8)
        """
        return require("polars", "polars").from_arrow(self._mined.rows, rechunk=False)

    def to_file(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        allow_empty: bool = False,
        exact_text: bool = False,
    ) -> None:
        """Write a file in the format that its name ends in. The file appears whole or not at all.

        An empty result replaces an existing file only with `allow_empty`. In `.csv` and `.tsv`, text that a
        spreadsheet would run as a formula gets a leading `'`, unless `exact_text`. Only `.html` and `.xlsx` take
        a `title`.

        >>> baskets.pairs(min_count=1).to_file("pairs.csv")
        """
        from fpcore.files.output.write import write_file

        write_file(self._mined, path, title=title, allow_empty=allow_empty, exact_text=exact_text)

    def to_sql(
        self,
        db: "Database",
        table: str,
        *,
        if_exists: Literal["replace", "fail"] = "replace",
        partition: Mapping[str, Any] | None = None,
        allow_empty: bool = False,
        log: str | None = None,
        checks: "Checks | bool | None" = None,
        lock_timeout: float = 60,
        dry_run: bool = False,
        progress: bool = False,
    ) -> "Report":
        """Create the table, or replace its rows, in one transaction. The table itself is never dropped.

        `partition` adds constant columns, and replaces only the rows that have those values. An empty result may
        replace rows only with `allow_empty`. `log` names a table that gets one row for each run. A lock that is not
        granted within `lock_timeout` seconds is a `TransientError`. `dry_run` checks the target and changes nothing.

        `checks` are limits that keep a broken feed from being published. With `log` and no `partition`, the default is
        `Checks(max_drop=0.75)`. `checks=False` turns them all off.

        >>> baskets.pairs(min_count=1).to_sql("shop.db", "item_pairs").rows_written
        4
        """
        from fpcore.db.write import TableWrite, write_tables

        write = call_with(TableWrite, locals(), result=self._mined)
        with status(f"Writing {len(self):,} rows", progress):
            return write_tables([write], db, lock_timeout=lock_timeout, dry_run=dry_run)[0]

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        *,
        style: "PictureStyle | None" = None,
        n: int | None = None,
        segment: Any = None,
        title: str | None = None,
        allow_empty: bool = False,
    ) -> "Figure":
        """Draw the best rows, and save the picture if a path is given. `n` overrides how many rows are drawn.

        Each kind of result has its own styles. A picture shows one `segment`, by default the one with the best row.
        A `title` replaces the usual one. An empty result replaces an existing picture only with `allow_empty`.

        >>> figure = baskets.pairs(min_count=1).plot("pairs.png", style="heatmap")
        """
        require("matplotlib", "plot")
        from fpcore.views.plot import draw

        return draw(self._mined, path, style, n, segment=segment, title=title, allow_empty=allow_empty)


def mined_table(result: Result) -> MinedTable:
    """The plain table inside a result, for the front ends that hand it to a view or a sink."""
    return result._mined
