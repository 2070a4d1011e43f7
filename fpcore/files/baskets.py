"""One basket a line, from text files or sheets. A basket's key is its line number."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, list_offsets, starts_of
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.encoding.layouts.joined import in_turn
from fpcore.encoding.layouts.table import Batch, Batches
from fpcore.errors import InputError
from fpcore.files.fields import NumberedRow, raw_fields
from fpcore.files.header import BATCH_FIELDS
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import Roles
from fpcore.model.encoded import EncodedBaskets

#: The place of a batch's only column.
_LISTS = 0


def basket_batch(lists: pa.Array, numbers: NDArray[np.int64], source: str) -> Batch:
    return Batch({_LISTS: lists}, numbers, "line {} of " + source)


def basket_batches(rows: Iterable[NumberedRow], skip_columns: int, source: str, check_layout: bool) -> Batches:
    """Gather rows into batches. A blank row is no basket, and the empty fields that pad a row are no items."""
    numbers: list[int] = []
    baskets: list[list[str]] = []
    n_fields = 0
    for number, fields in rows:
        if not (text := "".join(fields).strip()):
            continue
        if check_layout and "\n" in text:
            raise InputError(
                f"An item on line {number} of {source} runs over several lines. Check its quotes. {OVERRIDE}"
            )
        while not fields[-1].strip(" "):
            fields.pop()
        numbers.append(number)
        baskets.append(fields[skip_columns:] if skip_columns else fields)
        if (n_fields := n_fields + len(fields)) >= BATCH_FIELDS:
            yield _batch_of(baskets, numbers, source)
            numbers, baskets, n_fields = [], [], 0
    yield _batch_of(baskets, numbers, source)


def _batch_of(baskets: Sequence[list[str]], numbers: Sequence[int], source: str) -> Batch:
    offsets = starts_of(np.fromiter(map(len, baskets), np.int64, len(baskets))).astype(np.int32)
    lists = pa.ListArray.from_arrays(as_arrow(offsets), raw_fields(list(chain.from_iterable(baskets))))
    return basket_batch(lists, np.array(numbers, np.int64), source)


def encode_basket_lines(files: Iterable[Batches], source: str, decode: Decoder) -> EncodedBaskets:
    encoder = Encoder(Roles((), "item"), source)
    with closing(in_turn(files)) as batches:
        for batch in batches:
            for keys, items in _order_lines(batch):
                encoder.add({ROW_NUMBER: keys, "item": items})
    return encoder.finish({"item": decode})


def _order_lines(batch: Batch) -> Iterator[tuple[pa.Array, pa.Array]]:
    lists = batch.column(_LISTS)
    keys, sizes = np.asarray(batch.numbers) + batch.key_offset, np.diff(list_offsets(lists))
    yield as_arrow(np.repeat(keys, sizes)), lists.flatten()
    if len(empty := keys[sizes == 0]):  # A basket with no item still counts.
        yield as_arrow(empty), pa.nulls(len(empty))
