"""Measures how a run differs from the last one: how far its feed fell, and how many of the table's rows it lacks.

For the latter, the server sends each telling column of the old rows as one JSON array. Both sides' rows then become
64-bit hashes of their values' text, so that the table's column types do not matter.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fpcore.columnar._codebook import Codebook
from fpcore.columnar.arrays import (
    as_arrow,
    group_of_each,
    is_list,
    is_text,
    list_sizes,
    places_in_groups,
    starts_of,
    strings_from,
)
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.conversion import convert
from fpcore.columnar.text import each_distinct, join, plain_text, python_text
from fpcore.db.base.sql import Query
from fpcore.db.base.target import Target
from fpcore.db.base.values import is_binary
from fpcore.model.checks import NOTHING_TO_COMPARE, Finding, as_words
from fpcore.model.mined import MinedTable
from fpcore.model.sampling import Hashes, mix, value_hashes
from fpcore.model.schema import Role, Schema

#: The columns of the run log that `drop` reads.
DROP_COLUMNS = ("logged_at", "kind", "source", "target", "partition", "baskets", "rows_read")
_COMMA, _OPEN, _CLOSE, _QUOTE = b',[]"'


def drop(log: Target, target: Target, result: MinedTable, partition: Mapping[str, Any]) -> Finding:
    """The larger of the shares by which the baskets and the rows read have fallen, since the last run like this.

    That is the last run of this partition, such as a store. A new partition, such as a day, has the last of any.
    """
    if log.is_new:
        return NOTHING_TO_COMPARE
    run, columns = result.run, log.table.c
    query: Query = (
        sa.select(columns.target, columns.partition, columns.baskets, columns.rows_read)
        .where(columns.kind == result.schema.kind.name, columns.source == run.source)
        .order_by(columns.logged_at.desc())
    )
    spellings = _spellings(target)
    earlier = [row for row in log.execute(query) if target.column_key(row.target) in spellings]
    if not earlier:
        return NOTHING_TO_COMPARE
    logged = json.loads(json.dumps(dict(partition), default=python_text))
    last = next((row for row in earlier if _json_value(row.partition) == logged), earlier[0])
    counts = {"baskets": (int(last.baskets), run.baskets), "rows read": (int(last.rows_read), run.rows_read)}
    shares = {noun: max(before - now, 0) / max(before, 1) for noun, (before, now) in counts.items()}
    noun = max(shares, key=shares.__getitem__)
    before, now = counts[noun]
    share = shares[noun]
    return Finding(share, f"the {noun} fell by {as_words(share)} since the last run, from {before:,} to {now:,}")


def _spellings(target: Target) -> set[str]:
    """The names under which the log may know the table, which in the default schema are two."""
    name, default = target.name, target.link.connection.dialect.default_schema_name
    is_in_default = name.schema is None or target.column_key(name.schema) == target.column_key(default or "")
    schemas = (None, default) if is_in_default else (name.schema,)
    return {target.column_key(str(name._replace(schema=schema))) for schema in schemas}


def _json_value(stored: Any) -> Any:
    """Only some drivers parse a JSON column."""
    return json.loads(stored) if isinstance(stored, str | bytes) else stored


def churn(target: Target, result: MinedTable) -> Finding:
    """The share of the rows to be replaced that are not in the result."""
    if target.is_new:
        return NOTHING_TO_COMPARE
    schema = result.schema
    columns = [result.rows.schema.field(name) for name in schema.telling_columns]
    old = [
        _row_hashes([_parsed(text, column.type) for text, column in zip(texts, columns, strict=True)], schema, columns)
        for texts in target.old_values(columns)
        if texts[0] not in (None, "[]")
    ]
    n_old = sum(map(len, old))
    if not n_old:
        return NOTHING_TO_COMPARE
    known = Codebook()
    for batch in result.rows.select(schema.telling_columns).to_batches():
        known.encode_integers(_row_hashes(batch.columns, schema, columns).view(np.int64))
    n_new = known.size
    n_gone = sum(int(np.count_nonzero(known.encode_integers(hashes.view(np.int64)) >= n_new)) for hashes in old)
    share = n_gone / n_old
    noun = "listed items" if schema.holds_lists else "rows"
    return Finding(share, f"{as_words(share)} of its {noun} ({n_gone:,} of {n_old:,}) are not in the new result")


def _parsed(cells: str, type: pa.DataType) -> pa.Array:
    """A JSON array's values as text, in lists as deep as those of `type`. Arrow's parser takes only short lines."""
    has_escapes = "\\" in cells
    if has_escapes:  # After this, every quote begins or ends a string.
        cells = cells.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
    data = np.frombuffer(cells.encode(), np.uint8)
    marks = np.flatnonzero((data == _COMMA) | (data == _OPEN) | (data == _CLOSE) | (data == _QUOTE))
    is_quote = data[marks] == _QUOTE
    marks = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    texts = pc.ascii_ltrim(strings_from(marks, data).view(pa.large_string()), "[, \n")
    signs = data[marks[:-1]]
    is_open, is_close = signs == _OPEN, signs == _CLOSE
    depths = np.cumsum(is_open.astype(np.int8) - is_close, dtype=np.int8)
    # A value follows each comma and each opening bracket, unless the list is empty.
    is_value = ~is_close & (data[marks[:-1] + 1] != _CLOSE)

    def values_at(depth: int, type: pa.DataType) -> pa.Array:
        is_here = is_value & (depths == depth)
        if not is_list(type):
            return texts if is_here.all() else texts.take(as_arrow(np.flatnonzero(is_here)))
        inner = np.flatnonzero(is_value & (depths == depth + 1))
        offsets = np.append(np.searchsorted(inner, np.flatnonzero(is_here)), len(inner))
        return pa.LargeListArray.from_arrays(as_arrow(offsets), values_at(depth + 1, type.value_type))

    if has_escapes:
        texts = each_distinct(texts, lambda text: json.loads(text) if text.startswith('"') else text)
    else:
        texts = pc.ascii_trim(texts, '"')
    return values_at(1, type)


def _row_hashes(arrays: Sequence[pa.Array], schema: Schema, columns: Sequence[pa.Field]) -> Hashes:
    rows = items = np.zeros(len(arrays[0]), np.uint64)
    for values, column in zip(arrays, columns, strict=True):
        if schema.holds_lists and is_list(column.type):  # Each of its items counts as the row that it was.
            return mix(np.repeat(rows, list_sizes(values)) + _hashes(values.flatten(), column.type.value_type))
        hashes = _hashes(values, column.type)
        if schema[column.name].role is Role.ITEM and not schema.is_directed:
            items = items + mix(hashes)  # Such a pair turns round when its rarer item becomes the commoner.
        else:
            rows = mix(rows + hashes)
    return rows + items


def _hashes(values: pa.Array, type: pa.DataType) -> Hashes:
    """A hash of each value as a `type`. The order of items does not count, but that of their lists does."""
    if not is_list(type):
        if is_text(type):
            return value_hashes(values)
        codes = ColumnCodes("values")
        places = codes.encode(values)
        return np.append(value_hashes(_spelled(codes.distinct(), type)), np.uint64(0))[places]
    sizes, elements = list_sizes(values), _hashes(values.flatten(), type.value_type)
    if is_list(type.value_type):
        elements = elements + places_in_groups(group_of_each(sizes)).astype(np.uint64)
    return np.diff(np.append(np.uint64(0), np.cumsum(mix(elements)))[starts_of(sizes)])


def _spelled(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The text that each value would have in `type`, however the database spells it."""
    texts = plain_text(values).cast(pa.string())
    if values.type == type or is_binary(type):
        return texts
    if pa.types.is_integer(type) or pa.types.is_time(type):
        return pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d*[1-9])0+)$", r"\1")
    if pa.types.is_timestamp(type) and type.tz:  # A database that stores no zone has the time in UTC.
        texts = pc.if_else(pc.match_substring_regex(texts, r":\d\d.*[Z+-]"), texts, join(texts, "Z"))
    return pc.coalesce(plain_text(convert(texts, type)).cast(pa.string()), texts)
