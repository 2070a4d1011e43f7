"""Groups a DataFrame's order lines into baskets, with Spark's own operations."""

import uuid
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, AtomicType, DoubleType, FloatType

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.errors import ArgumentError, InputError
from fpcore.model import limits
from fpcore.model.columns import Roles, find_columns

#: Baskets that are not cached are read once for each step of a job, and the steps then have to agree.
ROWS_CHANGED = "The frame's rows changed while they were mined. Mine rows that no longer change."


def named(name: str) -> Column:
    """The column with exactly this name, in which a dot or a backquote means nothing."""
    return sql.col("`" + name.replace("`", "``") + "`")


def cache(frame: DataFrame) -> bool:
    """Cache the frame if the cluster allows it, as serverless ones do not. Returns whether it did."""
    try:
        frame.persist()
    except PySparkException:
        return False
    return True


def integers(column: pa.ChunkedArray) -> NDArray[np.int64]:
    return as_numpy(column.combine_chunks().cast(pa.int64()), np.int64)


class GroupedBaskets:
    """A frame's baskets. They stay in the cluster, and only their segments come to the driver."""

    def __init__(self, frame: DataFrame, roles: Roles) -> None:
        self.roles = roles
        self.spark = frame.sparkSession
        # The columns get names of our own, so that no user's name can clash with one that is added later.
        key_names = [f"key{place}" for place in range(len(roles.key))]
        self._by_names = key_names[: len(roles.by)]
        lines = _lines(frame, roles, key_names)
        lists = lines.dropna(subset=key_names) if key_names else lines
        if roles.basket:
            lists = lists.groupBy(*key_names).agg(sql.collect_list("item").alias("item"))
        lists = lists.select(*self._by_names, sql.array_distinct("item").alias("items"))
        # Spark would answer from the cache of any earlier frame with an equal plan, even if the source has changed.
        self._lists = lists.where(sql.lit(uuid.uuid4().hex).isNotNull())
        self._is_cached = cache(self._lists)

        #: Each item's commonest label and category, where those were asked for. Ties go to the smallest.
        self.item_details = None
        if roles.per_item:
            details = (sql.mode(role, deterministic=True).alias(role) for role in roles.per_item)
            self.item_details = lines.groupBy("item").agg(*details)

    def unpersist(self) -> None:
        if self._is_cached:
            self._lists.unpersist()

    @cached_property
    def _segments(self) -> pa.Table:
        sizes = sql.count("*").alias("baskets"), sql.coalesce(sql.sum(sql.size("items")), sql.lit(0)).alias("rows")
        segments = self._lists.groupBy(*self._by_names).agg(*sizes).toArrow()
        limits.check_limit(int(integers(segments["baskets"]).sum()), limits.MAX_BASKETS, "baskets")
        return segments

    @property
    def totals(self) -> NDArray[np.int64]:
        """Each segment's basket total."""
        return integers(self._segments["baskets"])

    @property
    def n_rows(self) -> int:
        return int(integers(self._segments["rows"]).sum())

    @property
    def segment_values(self) -> dict[str, pa.Array]:
        """Each `by` column's value for each segment."""
        names = zip(self.roles.by, self._by_names, strict=True)
        return {name: self._segments[own_name].combine_chunks() for name, own_name in names}

    @cached_property
    def numbered(self) -> DataFrame:
        """Each basket's `segment`, by number, and its distinct `items`."""
        if not self._by_names:
            return self._lists.select(sql.lit(0).alias("segment"), "items")
        numbers = as_arrow(np.arange(len(self._segments), dtype=np.int32))
        segments = self.spark.createDataFrame(self._segments.select(self._by_names).append_column("segment", numbers))
        return self._lists.join(sql.broadcast(segments), self._by_names).select("segment", "items")


def _lines(frame: DataFrame, roles: Roles, key_names: list[str]) -> DataFrame:
    """The columns that the roles name, checked and cleaned. `item` is an array of items if there is no basket key."""
    places = find_columns(roles.names, frame.columns, "the frame")
    types: dict[str, Any] = {name: frame.schema[place].dataType for name, place in places.items()}
    if isinstance(types[roles.item], ArrayType) == bool(roles.basket):
        raise ArgumentError("Give basket= and a column of items, or only a column of arrays.")
    if not roles.basket:
        if roles.per_item:
            raise ArgumentError(f"{next(iter(roles.per_item))}= needs one item a row, but {roles.item!r} holds arrays.")
        types[roles.item] = types[roles.item].elementType
    for name in filter(roles.is_shown, roles.names):
        _check_shown(name, types[name])

    def cleaned(name: str) -> Column:
        return _cleaned(named(frame.columns[places[name]]), types[name])

    if roles.basket:
        item = cleaned(roles.item)
    else:
        items = sql.transform(named(frame.columns[places[roles.item]]), lambda each: _cleaned(each, types[roles.item]))
        item = sql.coalesce(sql.array_compact(items), sql.array())
    keys = [cleaned(name).alias(own_name) for name, own_name in zip(roles.key, key_names, strict=True)]
    details = [cleaned(name).alias(role) for role, name in roles.per_item.items()]
    return frame.select(*keys, item.alias("item"), *details)


def _check_shown(name: str, type: Any) -> None:
    """A result's values are compared by Spark and by Arrow, and those agree only on these types."""
    if not isinstance(type, AtomicType) or getattr(type, "collation", "UTF8_BINARY") != "UTF8_BINARY":
        raise InputError(
            f"The column {name!r} must hold numbers, dates or text in the default collation, "
            f"not {type.simpleString()}. Cast it."
        )


def _cleaned(values: Column, type: Any) -> Column:
    """NaN is missing, and the two zeros are one value."""
    if not isinstance(type, FloatType | DoubleType):
        return values
    return sql.when(~sql.isnan(values), values + sql.lit(0).cast(type))
