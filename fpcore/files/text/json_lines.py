"""JSON Lines: a table with an object on each line."""

import json
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any, Literal, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from fpcore.columnar.arrays import as_mask
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Batches, Table
from fpcore.errors import InputError
from fpcore.files.fields import unify_spellings
from fpcore.files.source import FileSource
from fpcore.files.text.blocks import blocks_of, lines_of, parse_ahead
from fpcore.files.text.head import first_lines
from fpcore.model.columns import DecodedValues


class JsonLinesTable(Table):
    """Its columns are the keys on its first lines, which also give their types. Text is never taken for a date."""

    def __init__(self, source: FileSource, options: TableOptions) -> None:
        self._source = source
        self._needs_every_key = options.needs_every_column
        self._first = _objects_in(first_lines(source, 0), 1, source.name)
        super().__init__(source.name, list(dict.fromkeys(key for row in self._first for key in row)))

    def batches(self, places: Sequence[int]) -> Batches:
        names = [self.names[place] for place in places]
        schema = pa.schema([(name, self._type_of(name, [row.get(name) for row in self._first])) for name in names])
        line = 1
        parse = partial(_parse, schema=schema, other_keys="error" if self._needs_every_key else "ignore")
        parsed = parse_ahead(parse, blocks_of(self._source, 0), self._source)
        with self._source.reading(), closing(parsed):
            for block, rows in parsed:
                if isinstance(rows, pa.ArrowInvalid):
                    self._refuse(block, line, rows)
                n_lines = len(lines_of(block)) if b"\r" in block else block.count(b"\n")
                numbers = line + self._filled_lines(block, n_lines, len(rows))
                cells = {place: rows[name].combine_chunks() for place, name in zip(places, names, strict=True)}
                yield Batch(cells, numbers, "line {} of " + self.source)
                line += n_lines

    def decoder(self, place: int) -> Decoder:
        return self._decode

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        return unify_spellings(decoded)

    def _decode(self, raw: pa.Array) -> DecodedValues:
        return unify_spellings(decode_plain(raw))

    def _refuse(self, block: bytearray, first_line: int, error: pa.ArrowInvalid) -> NoReturn:
        objects = _objects_in(lines_of(block).to_pylist(), first_line, self.source)
        if self._needs_every_key and (new_keys := set().union(*objects) - set(self.names)):
            raise InputError(
                f"{self.source} has the key {min(new_keys)!r}, but not on its first lines, which give the columns. "
                "Put every key on the first line, or name the columns of items with item=."
            )
        fault = str(error).partition(" in row")[0]
        raise InputError(f"Could not read {self.source} from line {first_line} on: {fault}. Use one type for each key.")

    def _filled_lines(self, block: bytearray, n_lines: int, n_rows: int) -> np.ndarray:
        if n_lines == n_rows:
            return np.arange(n_lines)
        filled = np.flatnonzero(as_mask(pc.match_substring_regex(lines_of(block), r"\S")))
        if len(filled) != n_rows:
            raise InputError(f"{self.source} must have one JSON object on each line.")
        return filled

    def _type_of(self, name: str, values: list[Any]) -> pa.DataType:
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {list}:
            return pa.list_(self._type_of(name, [element for each in values if each for element in each]))
        for allowed, type_ in (
            ({str}, pa.string()),
            ({bool}, pa.bool_()),
            ({int}, pa.int64()),
            ({int, float}, pa.float64()),
        ):
            if kinds <= allowed:
                return type_
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise InputError(f"{name!r} in {self.source} must hold numbers, text or lists of one of those, not {found}.")


def _parse(block: bytearray, schema: pa.Schema, other_keys: Literal["ignore", "error"]) -> pa.Table | pa.ArrowInvalid:
    """Return the block's rows, or the error, which only the thread that counts the lines can word."""
    widened = pa.schema([field.with_type(pa.float64()) if field.type == pa.int64() else field for field in schema])
    read_options = arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    errors = []
    # A price can be a whole number on all the first lines.
    for attempt in (schema, widened):
        parse_options = arrow_json.ParseOptions(explicit_schema=attempt, unexpected_field_behavior=other_keys)
        try:
            return _narrowed(arrow_json.read_json(pa.py_buffer(block), read_options, parse_options), schema)
        except pa.ArrowInvalid as error:
            errors.append(error)
    return errors[0]


def _narrowed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Give back their type to the widened columns that hold only whole numbers. One too large for that is an error."""
    for place, field in enumerate(schema):
        column = rows[field.name]
        if column.type != field.type and pc.all(pc.equal(column, pc.floor(column))).as_py() is not False:
            rows = rows.set_column(place, field, column.cast(field.type))
    return rows


def _objects_in(lines: Sequence[str], first_line: int, source: str) -> list[dict[str, Any]]:
    objects = []
    for number, line in enumerate(lines, first_line):
        try:
            objects += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise InputError(f"Line {number} of {source} is not JSON: {getattr(error, 'msg', error)}.") from error
        if objects and not isinstance(objects[-1], dict):
            raise InputError(f"Line {number} of {source} is not a JSON object, as its first line is.")
    return objects
