"""A result table as lines of text, a batch at a time."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from string import Formatter

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, list_offsets, string_buffers, text_array, text_scalar
from fpcore.columnar.text import as_json, as_text, join
from fpcore.model.mined import MinedTable
from fpcore.runtime import parallel

BATCH_ROWS = 1 << 15


def _lines(table: pa.Table, parts: Callable[[pa.RecordBatch], list[str | pa.Array]]) -> Iterator[bytes]:
    def render(batch: pa.RecordBatch) -> bytes:
        offsets, data = string_buffers(join(*parts(batch), "\n"))
        return data[offsets[0] : offsets[-1]].tobytes()

    batches, threads = [batch for batch in table.to_batches(BATCH_ROWS) if len(batch)], parallel.usable_cpus()
    for first in range(0, len(batches), 2 * threads):
        yield from parallel.run(render, batches[first : first + 2 * threads], threads)


def _between(separator: str, columns: list[pa.Array]) -> list[str | pa.Array]:
    return [part for column in columns for part in (separator, column)][1:]


def delimited(table: pa.Table, sep: str) -> Iterator[bytes]:
    """CSV with quotes only where they are needed. NULL is empty, and a list is a JSON array."""

    def field(column: pa.Array) -> pa.Array:
        texts = as_text(column)
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            awkward = pc.match_substring_regex(texts, rf'[{sep}"\r\n]|^\s|\s$|^$')
            if awkward.true_count:
                texts = pc.if_else(awkward, join('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
        return _or(texts, "")

    names = pa.table([text_array([name]) for name in table.column_names], table.column_names)
    return chain.from_iterable(
        _lines(each, lambda batch: _between(sep, list(map(field, batch.columns)))) for each in (names, table)
    )


def json_lines(table: pa.Table) -> Iterator[bytes]:
    def parts(batch: pa.RecordBatch) -> list[str | pa.Array]:
        keys = [
            f"{',' if place else '{'}{json.dumps(name, ensure_ascii=False)}:"
            for place, name in enumerate(batch.column_names)
        ]
        return [
            *(part for key, column in zip(keys, batch.columns, strict=True) for part in (key, as_json(column))),
            "}",
        ]

    return _lines(table, parts)


def plain(mined: MinedTable) -> Iterator[bytes]:
    """Just the items and the count, after any segment values. Nothing is quoted."""

    def text(column: pa.Array) -> pa.Array:
        if isinstance(column, pa.ListArray):
            lists = pa.ListArray.from_arrays(as_arrow(list_offsets(column)), as_text(column.flatten()))
            return pc.binary_join(lists, text_scalar(","))
        return _or(as_text(column), "NULL")

    def parts(batch: pa.RecordBatch) -> list[str | pa.Array]:
        line = [part for name in mined.schema.by for part in (text(batch[name]), "|")]
        for literal, name, _, _ in Formatter().parse(mined.schema.kind.plain_form):
            line += [literal, text(batch[name])]
        return line

    return _lines(mined.rows, parts)


def _or(texts: pa.Array, missing: str) -> pa.Array:
    return texts.fill_null(text_scalar(missing)) if texts.null_count else texts
