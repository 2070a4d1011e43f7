"""Order lines from a Parquet file."""

from pyarrow import parquet

from fpcore.columnar.arrays import is_text
from fpcore.encoding.batches import read_batches
from fpcore.files.source import FileSource
from fpcore.model.columns import Roles, find_columns
from fpcore.model.encoded import EncodedBaskets


def read_parquet(source: FileSource, roles: Roles) -> EncodedBaskets:
    schema = parquet.read_schema(source.path)
    columns = [schema.names[place] for place in find_columns(roles.names, schema.names, source.name).values()]
    # A dictionary is quick to read only if the file has kept to one, which shows in how little room a row takes.
    metadata = parquet.read_metadata(source.path)
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_row_groups else ()
    small = {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < 3 * chunk.num_values}
    texts = [name for name in columns if name in small and is_text(schema.field(name).type)]
    with parquet.ParquetFile(source.path, metadata=metadata, read_dictionary=texts) as file:
        return read_batches(
            file.schema_arrow, file.iter_batches(1 << 20, columns=list(dict.fromkeys(columns))), roles, source.name
        )
