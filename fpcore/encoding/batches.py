"""Encodes order lines that are in Arrow batches already, as those of frames and Parquet files are."""

from collections.abc import Iterable

import pyarrow as pa

from fpcore.columnar.arrays import is_list
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.encoder import Encoder
from fpcore.errors import ArgumentError
from fpcore.model.columns import Roles, find_columns
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel

BATCH_ROWS = 1 << 17


def read_batches(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    roles: Roles,
    source: str,
    decoders: dict[str, Decoder] | None = None,
) -> EncodedBaskets:
    fields = {name: schema.field(place) for name, place in find_columns(roles.names, schema.names, source).items()}
    if not roles.basket and not is_list(fields[roles.item].type):
        raise ArgumentError(f"basket= is needed, since column {roles.item!r} does not hold lists.")
    encoder = Encoder(roles, source)
    encoder.add({name: pa.nulls(0, field.type) for name, field in fields.items()})  # the types, should no row come
    for batch in batches:
        # Rows that are baskets are numbered as they come, so they must come in order.
        threads = parallel.threads_for(len(batch), min(parallel.usable_cpus(), len(fields))) if roles.basket else 1
        parts = [
            {name: batch[field.name][first : first + BATCH_ROWS] for name, field in fields.items()}
            for first in range(0, len(batch), BATCH_ROWS)
        ]
        parallel.run(encoder.add, parts, threads)
    return encoder.finish(decoders)
