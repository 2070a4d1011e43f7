"""Reads DuckDB as a stream of Arrow batches, from one statement."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from sqlalchemy import ColumnElement, Text, bindparam, cast, func, literal_column, select, union_all

from fpcore.columnar.arrays import (
    as_arrow,
    as_mask,
    as_numpy,
    empty_batch,
    is_list,
    is_text,
    plain,
    storage,
    text_array,
)
from fpcore.db.base.connection import Link, transaction
from fpcore.db.base.interrupts import raise_held_interrupt
from fpcore.db.base.packing import decode_cell_items, spell_lists, split_cells
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Query
from fpcore.db.base.target import DeclaredType
from fpcore.db.base.values import widened
from fpcore.db.duckdb.driver import AS_RELATION
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.encoder import Encoder
from fpcore.errors import ArgumentError
from fpcore.model.columns import DecodedValues, SqlType
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel

BATCH_ROWS = 1 << 17
_SIGNED_128_BITS, _ANY_128_BITS = pa.decimal128(38, 0), pa.decimal256(39, 0)
#: Arrow would get these types' values as DuckDB's inner bytes, or without their offset. So they are read as text.
_READ_AS_TEXT = ("BIT", "TIME WITH TIME ZONE", "BIGNUM", "VARINT", "GEOMETRY")
_LIST_SUFFIX = re.compile(r"\[\d*\]$")


class _Collation(NamedTuple):
    name: str
    #: A text that only this collation, or one before it in the list, calls equal to `_PROBE`.
    twin: str
    fold: str


_PROBE = "\N{LATIN SMALL LETTER E WITH ACUTE}"
#: The collations that call different texts equal. A column can have several.
_COLLATIONS = (
    _Collation("nocase", _PROBE.upper(), "utf8_lower"),
    _Collation("noaccent", "e", "without_accents"),
    _Collation("nfc", "e\N{COMBINING ACUTE ACCENT}", "nfc"),
)


class DuckDBReader:
    def __init__(self, link: Link, source: Source) -> None:
        self.link, self.source = link, source

    def read(self) -> EncodedBaskets:
        with transaction(self.link):
            return self._read()

    def _read(self) -> EncodedBaskets:
        source, item = self.source, self.source.roles.item
        relation = self._relation(source.query)
        types = dict(zip(source.names, map(str, relation.types), strict=True))
        element_types = {name: _LIST_SUFFIX.sub("", type) for name, type in types.items()}
        if any(type in _READ_AS_TEXT for type in element_types.values()):
            relation = self._relation(select(*map(_readable, source.query.subquery("s").c, types.values())))
        encoder = Encoder(source.roles, str(source))
        with _streamed(relation) as stream:
            has_arrays = is_list(stream.schema.field(source.names.index(item)).type)
            if has_arrays and source.item_sep is not None:
                raise ArgumentError(f"item_sep= splits text, but column {item!r} holds lists.")
            has_cells = source.splits_cells and not has_arrays
            parallel.overlap(encoder.add, self._columns(stream, has_cells))
        if not has_arrays and spell_lists(source, encoder.raw_items()):
            self.source = replace(source, cells_are_lists=True)
            return self._read()

        decoders: dict[str, Decoder] = {}
        sql_types = {}
        for name, type in types.items():
            collations = self._collations(name) if type == "VARCHAR" else []
            decoders[name] = partial(self._decode, name, collations)
            if element_types[name] in ("HUGEINT", "UHUGEINT"):
                decoders[name] = partial(_decode_128_bits, is_signed=element_types[name] == "HUGEINT")
            collation = ".".join(each.name for each in collations) or None
            sql_types[name] = SqlType("duckdb", element_types[name], collation)
        if has_cells:
            decoders[item] = partial(decode_cell_items, source)
            del sql_types[item]
        return encoder.finish(decoders, sql_types)

    def _relation(self, query: Query) -> Any:
        result = self.source.execute(self.link.connection, query.execution_options(**{AS_RELATION: True}))
        return result.context.cursor.relation

    def _columns(self, stream: pa.RecordBatchReader, has_cells: bool) -> Iterator[dict[str, pa.Array]]:
        item = self.source.roles.item
        for batch in _batches(stream):
            raise_held_interrupt()
            columns = dict(zip(self.source.names, batch.columns, strict=True))
            if has_cells:
                cells = plain(columns[item])
                columns[item] = split_cells(self.source, cells if is_text(cells.type) else None)
            yield columns

    def _decode(self, name: str, collations: list[_Collation], raw: pa.Array) -> DecodedValues:
        if not (collations and len(raw)):
            return decode_plain(raw.cast(widened(raw.type)))
        return DecodedValues(raw, same=self._ranks(name, raw), folds=tuple(each.fold for each in collations))

    def _collations(self, name: str) -> list[_Collation]:
        """DuckDB does not say what collation a query's column has, so we see which texts it calls equal."""
        probe, *twins = self._ranks(name, text_array([_PROBE, *(each.twin for each in _COLLATIONS)])).to_pylist()
        found = [each for each, rank in zip(_COLLATIONS, twins, strict=True) if rank == probe]
        return [each for each in found if each.name != "nfc"] or found

    def _ranks(self, name: str, texts: pa.Array) -> pa.Array:
        """Each text's rank in the column's collation, which a union with none of its rows passes on to them."""
        column = self.source.no_rows().subquery("s").c[self.source.names.index(name)]
        # As JSON the texts are one value to the driver, which is slow to convert a list.
        listed = bindparam("fpcore_texts", json.dumps(texts.to_pylist()), Text)
        given = select(cast(cast(listed, DeclaredType("JSON")), DeclaredType("VARCHAR[]")).label("texts")).subquery()
        both = union_all(
            select(column.label("text"), literal_column("0").label("place")),
            select(func.unnest(given.c.texts), func.generate_subscripts(given.c.texts, literal_column("1"))),
        ).subquery("both")
        # A session's `default_order` may be descending.
        ranks = select(func.dense_rank().over(order_by=both.c.text.asc())).order_by(both.c.place.asc())
        with _streamed(self._relation(ranks)) as stream:
            return pa.concat_arrays([batch.column(0) for batch in _batches(stream)])


def _readable(column: ColumnElement[Any], type: str) -> ColumnElement[Any]:
    if _LIST_SUFFIX.sub("", type) not in _READ_AS_TEXT:
        return column
    return cast(column, DeclaredType("VARCHAR[]" if _LIST_SUFFIX.search(type) else "VARCHAR"))


def _decode_128_bits(raw: pa.Array, *, is_signed: bool) -> DecodedValues:
    """DuckDB gives the bits as a decimal that may overflow, or else as bytes. Past 38 digits, values become text."""
    if not len(raw):
        return DecodedValues(pa.nulls(0, _SIGNED_128_BITS))
    low, high = as_numpy(storage(raw), "V16").view(np.int64).reshape(-1, 2).T
    sign = np.where(is_signed & (high < 0), -1, 0)
    numbers = as_arrow(np.column_stack((low, high, sign, sign)), _ANY_128_BITS, as_mask(raw.is_valid()))
    with suppress(pa.ArrowInvalid):
        return DecodedValues(numbers.cast(_SIGNED_128_BITS))
    return DecodedValues(numbers.cast(pa.string()), order=numbers)


@contextmanager
def _streamed(relation: Any) -> Iterator[pa.RecordBatchReader]:
    """The relation's rows. While the stream is open, its connection can run nothing else, not even a rollback."""
    reader_of = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader  # The name before 1.5.
    with reader_of(BATCH_ROWS) as stream:
        yield stream


def _batches(stream: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """The stream's batches, after an empty one that gives the types even if no row comes."""
    yield empty_batch(stream.schema)
    try:
        yield from stream
    except (OSError, pa.ArrowInvalid) as error:  # A query that fails midway reaches us as Arrow's error.
        raise duckdb.Error(str(error)) from error
