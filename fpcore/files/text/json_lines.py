"""JSON Lines: a table with an object on each line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from contextlib import closing, suppress
from functools import partial
from typing import Any, Literal, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from fpcore.columnar.arrays import as_mask, null_unless, text_scalar
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.layouts.nested import dotted_names, find_paths
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Batches, Table
from fpcore.errors import InputError, suggest
from fpcore.files.fields import unify_spellings
from fpcore.files.source import FileSource
from fpcore.files.text.blocks import blocks_of, lines_of, parse_ahead
from fpcore.files.text.head import first_lines
from fpcore.model.columns import DecodedValues, find_column, folded_name

OtherKeys = Literal["ignore", "error"]
#: The keys that lead into an object, outermost first.
Fields = tuple[str, ...]

#: From here on, a float cannot tell one whole number from the next.
_EXACT_BELOW = 2**53
#: PyArrow 27 reads no line of a million bytes, whatever the size of its blocks.
_ARROW_LINE_BYTES = 999_000


class TypesChanged(Exception):
    """A later line has shown that a key needs another type, so that the read must start again."""


class KeyTypes:
    """The type that holds each key's values so far, in all of the files. Text is never taken for a date."""

    def __init__(self) -> None:
        #: A value of each kind, by the key's folded name.
        self._examples: defaultdict[str, dict[object, Any]] = defaultdict(dict)
        #: The paths that are read within each key's objects, by its folded name. Other fields may have any type.
        self.paths: defaultdict[str, set[Fields]] = defaultdict(set)

    def learn(self, objects: Sequence[dict[str, Any]]) -> None:
        examples: dict[tuple[str, object], Any] = {}
        nested = {key for key in set().union(*objects) if folded_name(key) in self.paths}
        for row in objects:
            for key, value in row.items():
                kind: object = frozenset(map(type, value)) if isinstance(value, list) else type(value)
                examples[key, _shape_of(value) if key in nested else kind] = value
        for (key, kind), value in examples.items():
            self._examples[folded_name(key)][kind] = value

    def schema(self, names: Sequence[str], source: str) -> pa.Schema:
        def type_of(name: str) -> pa.DataType:
            key = folded_name(name)
            return _type_of(list(self._examples[key].values()), name, source, self.paths.get(key, set()))

        return pa.schema([(name, type_of(name)) for name in names])

    def refuse_unseen_paths(self, names: Sequence[str], source: str) -> None:
        for name in names:
            for fields in self.paths.get(folded_name(name), ()):
                values = list(self._examples[folded_name(name)].values())
                for field in fields:
                    known = _fields_of(values)
                    if known and find_column(field, list(known)) is None:
                        path = ".".join([name, *fields])
                        raise InputError(f"There is no column {path!r} in {source}. {suggest(field, known)}")
                    values = known.get(field, [])


def _shape_of(value: Any) -> object:
    """Something that is equal for two values if they have the same keys and types throughout."""
    if isinstance(value, dict):
        return tuple((key, _shape_of(each)) for key, each in value.items())
    return frozenset(map(_shape_of, value)) if isinstance(value, list) else type(value)


def _fields_of(values: Iterable[Any]) -> dict[str, list[Any]]:
    """Each key's values in some objects, or lists of objects."""
    fields = defaultdict(list)
    for record in (each for value in values for each in (value if isinstance(value, list) else [value])):
        for key, value in record.items() if isinstance(record, dict) else ():
            fields[key].append(value)
    return fields


class JsonLinesTable(Table):
    """Its columns are the keys on its first lines, and those further down that the options name."""

    def __init__(self, source: FileSource, options: TableOptions, types: KeyTypes) -> None:
        self._source, self._types = source, types
        self._needs_every_key = options.needs_every_column
        self._ids = {
            folded_name(name) for name in (*options.roles.key, options.roles.customer, *options.item_columns) if name
        }
        first = _objects_in(first_lines(source, 0), 1, source.name)
        keys = list(dict.fromkeys(key for row in first for key in row))
        paths = find_paths(options, keys)
        roots = [name.partition(".")[0] for name in dotted_names(options) if name not in paths]
        wanted = [name for name in dict.fromkeys([*options.named_columns, *roots]) if name not in paths]
        later = [name for name in wanted if find_column(name, keys) is None and _has_key(source, name)]
        super().__init__(source.name, keys + later)
        for path in find_paths(options, self.names).values():
            types.paths[folded_name(self.names[path.root])].add(path.fields)
        types.learn(first)

    def batches(self, places: Sequence[int]) -> Batches:
        names = [self.names[place] for place in places]
        schema = self._types.schema(names, self.source)
        line = 1
        other_keys: OtherKeys = "error" if self._needs_every_key else "ignore"
        parse = partial(_parse, schema=schema, other_keys=other_keys, ids=self._ids)
        parsed = parse_ahead(parse, blocks_of(self._source, 0), self._source)
        with self._source.reading(), closing(parsed):
            for block, rows in parsed:
                if isinstance(rows, pa.ArrowInvalid):
                    rows = self._parse_again(block, line, schema, rows)
                n_lines = len(lines_of(block)) if b"\r" in block else block.count(b"\n")
                numbers = line + self._filled_lines(block, n_lines, len(rows))
                cells = {
                    place: self.with_nulls(rows[name].combine_chunks())
                    for place, name in zip(places, names, strict=True)
                }
                yield Batch(cells, numbers, "line {} of " + self.source)
                line += n_lines
        self._types.refuse_unseen_paths(names, self.source)

    def decoder(self, place: int) -> Decoder:
        return self._decode

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        return unify_spellings(decoded)

    def with_nulls(self, cells: pa.Array) -> pa.Array:
        """An empty text is missing, as an empty field of a CSV file is."""
        if cells.type == pa.string() and (is_filled := pc.not_equal(cells, text_scalar(""))).false_count:
            return null_unless(is_filled, cells)
        return cells

    def _decode(self, raw: pa.Array) -> DecodedValues:
        return unify_spellings(decode_plain(raw))

    def _parse_again(self, block: bytearray, first_line: int, schema: pa.Schema, error: Exception) -> pa.Table:
        """Let Python read a block that Arrow refused: for a new type, for a fault, or for a line that is too long."""
        lines = lines_of(block).to_pylist()
        objects = _objects_in(lines, first_line, self.source)
        if self._needs_every_key and (new_keys := set().union(*objects) - set(self.names)):
            raise InputError(
                f"{self.source} has the key {min(new_keys)!r}, but not on its first lines, which give the columns. "
                "Put every key on the first line, or name the columns of items with item=."
            )
        self._types.learn(objects)
        if self._types.schema(schema.names, self.source) != schema:
            raise TypesChanged
        _objects_in(lines, first_line, self.source, parse_constant=_refuse_constant)
        if max(map(len, block.splitlines())) >= _ARROW_LINE_BYTES:
            try:
                rows = pa.Table.from_pylist(objects, schema)
                for name in (name for name in schema.names if folded_name(name) in self._ids):
                    _check_unrounded(name, rows[name])
                return rows
            except (pa.ArrowException, OverflowError, UnicodeError) as other:
                error = other
        fault = str(error).partition(" in row")[0].rstrip(".")
        raise InputError(f"Could not read {self.source} from line {first_line} on: {fault}.")

    def _filled_lines(self, block: bytearray, n_lines: int, n_rows: int) -> np.ndarray:
        if n_lines == n_rows:
            return np.arange(n_lines)
        filled = np.flatnonzero(as_mask(pc.match_substring_regex(lines_of(block), r"\S")))
        if len(filled) != n_rows:
            raise InputError(f"{self.source} must have one JSON object on each line.")
        return filled


def _type_of(values: list[Any], name: str, source: str, paths: Set[Fields] | None) -> pa.DataType:
    """`paths` is None at the end of a path. Within objects, what has had no value yet has Arrow's null type."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list}:
        return pa.list_(_type_of([element for each in values if each for element in each], name, source, paths))
    if not kinds and (paths or paths is None):
        return pa.null()
    if kinds == {dict}:
        known = _fields_of(values)
        if not paths:
            raise InputError(
                f"{name!r} in {source} holds objects, with the keys {', '.join(map(repr, known))}. "
                f"Name one after a dot, as in {'.'.join([name, *known][:2])!r}."
            )
        inner: defaultdict[str, set[Fields]] = defaultdict(set)
        for field, *rest in sorted(paths):
            key = field if (place := find_column(field, list(known))) is None else list(known)[place]
            inner[key] |= {tuple(rest)} - {()}
        return pa.struct({key: _type_of(known[key], f"{name}.{key}", source, inner[key] or None) for key in inner})
    for allowed, type_ in (
        ({str}, pa.string()),
        ({bool}, pa.bool_()),
        ({int}, pa.int64()),
        ({int, float}, pa.float64()),
    ):
        if kinds <= allowed:
            return type_
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise InputError(
        f"{name!r} in {source} must hold numbers, text or lists of one of those, not {found}. "
        "Use one type for each key."
    )


def _has_key(source: FileSource, name: str) -> bool:
    """Look through the whole file, since some exports leave a key out wherever it has no value."""
    spellings = "|".join(re.escape(json.dumps(name, ensure_ascii=escaped)) for escaped in (True, False))
    key = re.compile(rf"(?:{spellings})\s*:".encode())
    with closing(blocks_of(source, 0)) as blocks:
        lines = (line for block in blocks if key.search(block) for line in block.splitlines() if key.search(line))
        for line in lines:
            with suppress(ValueError, RecursionError):  # The read itself reports a broken line, with its number.
                if isinstance(row := json.loads(line), dict) and name in row:
                    return True
    return False


def _parse(block: bytearray, schema: pa.Schema, other_keys: OtherKeys, ids: Set[str]) -> pa.Table | pa.ArrowInvalid:
    """Return the block's rows, or the error, which only the thread that counts the lines can word."""
    widened = pa.schema([field.with_type(pa.float64()) if field.type == pa.int64() else field for field in schema])
    exact = [field.name for field in schema if field.type == pa.int64() or folded_name(field.name) in ids]
    read_options = arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    errors = []
    # A whole number can be written as 3.0, and keeps its type.
    for attempt in (schema, widened):
        parse_options = arrow_json.ParseOptions(explicit_schema=attempt, unexpected_field_behavior=other_keys)
        try:
            rows = arrow_json.read_json(pa.py_buffer(block), read_options, parse_options)
            for name in exact:
                _check_unrounded(name, rows[name])
            return rows if attempt is schema else rows.cast(schema)
        except pa.ArrowInvalid as error:
            errors.append(error)
    return errors[-1]


def _check_unrounded(name: str, column: pa.ChunkedArray) -> None:
    values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
    if pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= _EXACT_BELOW:
        raise pa.ArrowInvalid(f"{name!r} has a number that would be rounded. Write it as text")


def _refuse_constant(word: str) -> NoReturn:
    """Python writes and reads NaN and Infinity, but newer versions of Arrow do not read them."""
    raise ValueError(f"it has {word}. Write null for a missing value")


def _objects_in(lines: Sequence[str], first_line: int, source: str, **options: Any) -> list[dict[str, Any]]:
    objects = []
    for number, line in enumerate(lines, first_line):
        try:
            objects += [json.loads(line, **options)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise InputError(f"Line {number} of {source} is not JSON: {getattr(error, 'msg', error)}.") from error
        if objects and not isinstance(objects[-1], dict):
            raise InputError(f"Line {number} of {source} is not a JSON object, as its first line is.")
    return objects
