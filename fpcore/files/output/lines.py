"""Turns a table into blocks of UTF-8 lines, a batch of rows at a time and on several threads."""

import json
from collections.abc import Callable, Iterator
from string import Formatter
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, list_offsets, string_buffers, text_array, text_scalar
from fpcore.columnar.printable import FORMULA_START, HARMLESS_FORMULA
from fpcore.columnar.text import as_json, as_text, join
from fpcore.model.mined import MinedTable
from fpcore.runtime import parallel

BATCH_ROWS = 1 << 15
#: This many batches a thread are turned into text at once, which bounds the memory that waits to be written.
BATCHES_PER_THREAD = 2

#: A batch's lines, as the constants and the columns of text that are joined to make them.
Parts: TypeAlias = list[str | pa.Array]


class FormulaGuard:
    """Puts a ' before text that a spreadsheet would run as a formula, and counts the cells that it changes."""

    def __init__(self) -> None:
        self._counts: list[int] = []  # Threads can append to a list without a lock.

    @property
    def count(self) -> int:
        return sum(self._counts)

    def defuse(self, texts: pa.Array) -> pa.Array:
        is_harmless = pc.match_substring_regex(texts, HARMLESS_FORMULA)
        formulas = pc.and_not(pc.match_substring_regex(texts, FORMULA_START), is_harmless)
        self._counts.append(formulas.true_count)
        return pc.if_else(formulas, join("'", texts), texts)


def delimited(table: pa.Table, sep: str, guard: FormulaGuard | None = None) -> Iterator[bytes]:
    """Yield CSV with quotes only where they are needed. NULL is empty, and a list is a JSON array."""

    def parts(batch: pa.RecordBatch) -> Parts:
        first, *others = (_csv_fields(column, sep, guard) for column in batch.columns)
        return [first, *(part for fields in others for part in (sep, fields))]

    headings = pa.table([text_array([name]) for name in table.column_names], table.column_names)
    yield from _render_lines(headings, parts)
    yield from _render_lines(table, parts)


def json_lines(table: pa.Table) -> Iterator[bytes]:
    """Yield one JSON object a line."""

    def parts(batch: pa.RecordBatch) -> Parts:
        line: Parts = []
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            line += ["," if line else "{", json.dumps(name, ensure_ascii=False) + ":", as_json(column)]
        return [*line, "}"]

    return _render_lines(table, parts)


def plain(mined: MinedTable) -> Iterator[bytes]:
    """Yield each row in its kind's plain form, after any segment values. Nothing is quoted."""

    def parts(batch: pa.RecordBatch) -> Parts:
        line = [part for name in mined.schema.by for part in (_plain_text(batch[name]), "|")]
        for literal, name, _, _ in Formatter().parse(mined.schema.kind.plain_form):
            line += [literal, _plain_text(batch[name])] if name else [literal]
        return line

    return _render_lines(mined.rows, parts)


def joined_lists(lists: pa.ListArray, separator: str, step_separator: str) -> pa.Array:
    """Turn each list into one text, with `separator` between items, and `step_separator` between a sequence's steps."""
    elements = lists.flatten()
    if isinstance(elements, pa.ListArray):
        elements, separator = joined_lists(elements, separator, step_separator), step_separator
    texts = pa.ListArray.from_arrays(as_arrow(list_offsets(lists)), as_text(elements))
    return pc.binary_join(texts, text_scalar(separator))


def _render_lines(table: pa.Table, parts: Callable[[pa.RecordBatch], Parts]) -> Iterator[bytes]:
    """Yield a block of lines for each batch of rows, in order."""

    def render(batch: pa.RecordBatch) -> bytes:
        offsets, data = string_buffers(join(*parts(batch), "\n"))
        return data[offsets[0] : offsets[-1]].tobytes()

    batches = [batch for batch in table.to_batches(BATCH_ROWS) if len(batch)]
    threads = parallel.threads_for(len(table))
    at_once = BATCHES_PER_THREAD * threads
    for first in range(0, len(batches), at_once):
        yield from parallel.run(render, batches[first : first + at_once], threads)


def _csv_fields(column: pa.Array, sep: str, guard: FormulaGuard | None) -> pa.Array:
    texts = as_text(column)
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    needs_quotes = rf'[{sep}"\r\n]|^\s|\s$|^$'
    # Most columns need neither quotes nor the guard, and one pass shows that.
    if not is_number and pc.match_substring_regex(texts, f"{needs_quotes}|{FORMULA_START}").true_count:
        texts = guard.defuse(texts) if guard else texts
        quoted = join('"', pc.replace_substring(texts, '"', '""'), '"')
        texts = pc.if_else(pc.match_substring_regex(texts, needs_quotes), quoted, texts)
    return _fill_null(texts, "")


def _plain_text(column: pa.Array) -> pa.Array:
    return joined_lists(column, ",", "->") if isinstance(column, pa.ListArray) else _fill_null(as_text(column), "NULL")


def _fill_null(texts: pa.Array, missing: str) -> pa.Array:
    return texts.fill_null(text_scalar(missing)) if texts.null_count else texts
