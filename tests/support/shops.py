"""Small baskets that many tests share."""

import pyarrow as pa

import fpcore


def lines(rows, names, **roles):
    return fpcore.from_frame(pa.table(list(zip(*rows, strict=True)), names.split()), **roles)
