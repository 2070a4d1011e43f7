"""Encodes rows with no reader, and shows encoded baskets as Python values."""

import pyarrow as pa

from fpcore.encoding.encoder import Encoder
from fpcore.model.columns import Roles


def encode(columns, basket="basket", item="item", batch_rows=7, **roles):
    table = pa.table(columns)
    encoder = Encoder(Roles.of(basket, item, **roles), "a test")
    for batch in table.to_batches(batch_rows):
        encoder.add(dict(zip(batch.schema.names, batch.columns, strict=True)))
    return encoder.finish()


def contents(baskets):
    """Each basket's items, by its key."""
    ranked, items = baskets.ranked, baskets.catalog.items.to_pylist()
    return {
        baskets.catalog.basket_key(basket): {
            items[ranked.rank_items[rank]]
            for rank in ranked.paths[ranked.starts[basket] : ranked.starts[basket + 1] - 1]
        }
        for basket in range(len(baskets))
    }
