"""Reads Parquet files: a table of baskets, or a stored result."""

import mmap
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from fpcore.columnar.arrays import is_text
from fpcore.encoding.layouts.table import Batches, Table, numbered_batches
from fpcore.errors import ArgumentError, InputError, hide_passwords
from fpcore.files.failures import reading
from fpcore.files.source import FileSource
from fpcore.runtime import parallel

BATCH_ROWS = 1 << 20
#: A batch of many columns has fewer rows, so that it holds about this many cells.
BATCH_CELLS = 1 << 23
#: A column of text that takes fewer bytes than this for each row has kept to its dictionary.
DICTIONARY_ROW_BYTES = 3
#: The end of one file and the start of the next.
_SEAM = b"\0PAR1PAR1"

_PARQUET_SIGNATURE = b"PAR1"


class ParquetTable(Table):
    def __init__(self, source: FileSource, types: defaultdict[str, set[pa.DataType]]) -> None:
        """`types` gathers each column's types in all the files that are read together."""
        self._source, self._types = source, types
        with source.reading(), pa.OSFile(os.fspath(source.path)) as file:
            self._metadata = parquet.ParquetFile(file).metadata
            self._schema = self._metadata.schema.to_arrow_schema()
            _refuse_joined_files(source, self._metadata)
        super().__init__(source.name, self._schema.names)
        for field in self._schema:
            types[field.name.casefold()].add(_value_type(field.type))

    def batches(self, places: Sequence[int]) -> Batches:
        fields = {place: self._schema.field(place) for place in places}
        names = [field.name for field in fields.values()]
        if len(set(names)) < len(names):
            raise InputError(f"Some columns of {self.source} have the same name. Rename them.")
        casts = {place: type for place, field in fields.items() if (type := self._common_type(field)) is not None}
        batch_rows = min(BATCH_ROWS, 1 + BATCH_CELLS // max(1, len(places)))
        options = {"metadata": self._metadata, "read_dictionary": self._dictionary_columns(fields), "pre_buffer": False}
        is_large = parallel.threads_for(self._metadata.num_rows * len(names)) > 1
        use_threads = is_large and parallel.arrow_may_use_threads()
        with self._source.reading(), pa.OSFile(os.fspath(self._source.path)) as file:
            stream = parquet.ParquetFile(file, **options).iter_batches(
                batch_rows, columns=names, use_threads=use_threads
            )
            in_order = (rows.select(names) for rows in stream) if self._metadata.num_rows else ()
            for batch in numbered_batches(in_order, pa.schema(fields.values()), places, self.source):
                widened = {place: batch.cells[place].cast(type) for place, type in casts.items()}
                yield replace(batch, cells={**batch.cells, **widened})

    def _common_type(self, field: pa.Field) -> pa.DataType | None:
        """Return the type that holds the column's values in every file, if that is not this file's."""
        types = self._types[field.name.casefold()]
        if len(types) == 1:
            return None
        try:
            schemas = [pa.schema({"column": type}) for type in types]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException as error:
            found = " and ".join(sorted(map(str, types)))
            raise InputError(f"Column {field.name!r} must have one type in all the files, not {found}.") from error

    def _dictionary_columns(self, fields: Mapping[int, pa.Field]) -> list[str]:
        """A dictionary is quick to read only if the file has kept to one, in which case a row takes little room."""
        texts = {field.name for field in fields.values() if is_text(field.type)}
        if not texts or not self._metadata.num_row_groups:
            return []
        chunks = map(self._metadata.row_group(0).column, range(self._metadata.num_columns))
        small = {
            chunk.path_in_schema
            for chunk in chunks
            if chunk.total_uncompressed_size < DICTIONARY_ROW_BYTES * chunk.num_values
        }
        return sorted(texts & small)


def open_tables(sources: Sequence[FileSource]) -> list[Table]:
    types: defaultdict[str, set[pa.DataType]] = defaultdict(set)
    return [ParquetTable(source, types) for source in sources]


def _value_type(type: pa.DataType) -> pa.DataType:
    return type.value_type if pa.types.is_dictionary(type) else type


def _refuse_joined_files(source: FileSource, metadata: parquet.FileMetaData) -> None:
    """After `cat`, the last file's footer describes only part of the bytes, and another file ends within the rest."""
    described = metadata.serialized_size
    if metadata.num_row_groups and metadata.num_columns:
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        described += (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size
    with source.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(_SEAM, 0, max(0, len(data) - described) + len(_SEAM) - 1) >= 0:
            raise InputError(
                f"{source.name} is several Parquet files joined end to end, which cannot be read. "
                "Give the files themselves, as a list, a folder or a glob."
            )


def read_result_table(path: str | os.PathLike[str]) -> tuple[pa.Table, str]:
    """The file's table with its metadata, and what messages call the file."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"read_result takes the path of a Parquet file, not a {type(path).__name__}.")
    name = hide_passwords(os.fspath(path))
    with reading(name), Path(path).expanduser().open("rb") as file:
        if file.read(len(_PARQUET_SIGNATURE)) != _PARQUET_SIGNATURE:
            raise InputError(f"{name} is not Parquet. Only a result that was written as .parquet can be read back.")
        return parquet.ParquetFile(file).read(), name
