"""Keeps the rest of a mined table in its rows' metadata, so that a Parquet file holds all of it.

Files outlive releases, so this spells out its format and does not follow the classes' fields. It is format 2; format 1
had no metadata. Later releases must read every earlier format.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.columnar.equality import Equality
from fpcore.errors import InputError
from fpcore.model.assortment import Assortment
from fpcore.model.columns import SqlType
from fpcore.model.mined import MinedTable, Run
from fpcore.model.pair_filter import PairFilter
from fpcore.model.ranking import Evidence, Ranking
from fpcore.model.schema import Column, Kind, Role, Schema

FORMAT = 2
METADATA_KEY = b"fpcore"
#: Parquet readers refuse a footer of about 100 MB, and it holds the metadata twice. A larger assortment is left out.
MOST_ASSORTMENT_BYTES = 32 << 20

_RUN_FIELDS = ("source", "rows_read", "rows_dropped", "baskets", "items", "arguments", "seconds", "items_with_partners")


def as_stored(mined: MinedTable) -> pa.Table:
    """The rows, with the schema, the run and the assortment as JSON in their metadata."""
    schema, ranking = mined.schema, mined.run.ranking
    facts = {
        "format": FORMAT,
        "kind": schema.kind.name,
        "main_measure": schema.kind.main_measure,
        "columns": [_column_as_json(column) for column in schema.columns],
        "rows": len(mined),
        "key": schema.key,
        "is_ranked": schema.is_ranked,
        "is_directed": schema.is_directed,
        "ranked_by": schema.ranked_by,
        "is_worst_first": schema.is_worst_first,
        "run": {name: getattr(mined.run, name) for name in _RUN_FIELDS},
        "ranking": ranking and str(ranking),
        "evidence": ranking and ranking.evidence and asdict(ranking.evidence),
        "filled_rows": None
        if mined.filled_rows is None
        else _pack({"filled": as_arrow(mined.filled_rows.view(np.uint8))}),
        "assortment": mined.assortment and _assortment_as_json(mined.assortment),
    }
    return mined.rows.replace_schema_metadata({METADATA_KEY: json.dumps(facts)})


def has_metadata(table: pa.Table) -> bool:
    return METADATA_KEY in (table.schema.metadata or {})


def from_stored(table: pa.Table, kinds: Mapping[str, Kind], source: str) -> MinedTable:
    try:
        facts = json.loads(table.schema.metadata[METADATA_KEY])
        if facts["format"] > FORMAT or facts["kind"] not in kinds:
            raise InputError(f"{source} was written by a later release of fpcore. Upgrade fpcore to read it.")
        schema = Schema(
            kind=replace(kinds[facts["kind"]], main_measure=facts["main_measure"]),
            columns=tuple(map(_column_from_json, facts["columns"])),
            key=tuple(facts["key"]),
            **{name: facts[name] for name in ("is_ranked", "is_directed", "ranked_by", "is_worst_first")},
        )
        ranking = facts["ranking"] and Ranking.parse(facts["ranking"])
        if facts["evidence"]:
            ranking = replace(ranking, evidence=Evidence(**facts["evidence"]))
        n_rows, run = facts["rows"], Run(**facts["run"], ranking=ranking)
        assortment = facts["assortment"] and _assortment_from_json(facts["assortment"])
        filled_rows = facts["filled_rows"] and as_numpy(_unpack(facts["filled_rows"])["filled"], np.bool_)
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise InputError(f"The record of how {source} was mined is damaged: {error!r}.") from error
    if table.column_names != [column.name for column in schema.columns] or len(table) != n_rows:
        raise InputError(
            f"The rows or columns of {source} were changed after fpcore wrote it. Read it as a plain frame."
        )
    return MinedTable(table.replace_schema_metadata(), schema, run, assortment=assortment, filled_rows=filled_rows)


def _column_as_json(column: Column) -> dict[str, Any]:
    sql_type = column.sql_type and [column.sql_type.dialect, column.sql_type.name, column.sql_type.collation]
    return {
        "name": column.name,
        "role": column.role.value,
        "sql_type": sql_type,
        "label": column.label,
        "nullable": column.nullable,
        "measure": column.measure,
    }


def _column_from_json(facts: dict[str, Any]) -> Column:
    sql_type = facts["sql_type"] and SqlType(*facts["sql_type"])
    return Column(facts["name"], Role(facts["role"]), sql_type, facts["label"], facts["nullable"], facts["measure"])


def _assortment_as_json(assortment: Assortment) -> dict[str, Any] | None:
    allowed = assortment.allowed
    by_item = {
        "items": assortment.items,
        "labels": assortment.labels,
        "may_be_right": None if allowed.may_be_right is None else as_arrow(allowed.may_be_right.view(np.uint8)),
        "categories": None if allowed.categories is None else as_arrow(allowed.categories),
    }
    tables = {
        "by_item": _pack({name: array for name, array in by_item.items() if array is not None}),
        "by_rank": _pack({"items": as_arrow(assortment.rank_items)}),
        "segment_ranks": _pack({"ranks": as_arrow(assortment.segment_ranks)}),
        "segments": _pack(assortment.segments),
    }
    if sum(map(len, tables.values())) > MOST_ASSORTMENT_BYTES:
        return None
    return tables | {
        "folds": assortment.equality.folds,
        "spellings": dict(assortment.equality.spellings),
        "category_rule": allowed.category_rule,
        "fills": assortment.fills,
        "knows_best_sellers": assortment.knows_best_sellers,
    }


def _assortment_from_json(facts: dict[str, Any]) -> Assortment:
    by_item = _unpack(facts["by_item"])
    allowed = PairFilter(
        may_be_right=as_numpy(by_item["may_be_right"], np.bool_) if "may_be_right" in by_item else None,
        category_rule=facts["category_rule"],
        categories=as_numpy(by_item["categories"], np.int32) if "categories" in by_item else None,
    )
    return Assortment(
        items=by_item["items"],
        rank_items=as_numpy(_unpack(facts["by_rank"])["items"], np.int32),
        segment_ranks=as_numpy(_unpack(facts["segment_ranks"])["ranks"], np.int64),
        labels=by_item.get("labels"),
        segments=_unpack(facts["segments"]),
        equality=Equality(tuple(facts["folds"]), facts["spellings"]),
        allowed=allowed,
        fills=facts["fills"],
        knows_best_sellers=facts["knows_best_sellers"],
    )


def _pack(columns: Mapping[str, pa.Array]) -> str:
    """Columns of one length, as an Arrow stream in zlib and then Base64. zlib's checksum shows any damage."""
    batch, sink = pa.RecordBatch.from_arrays(list(columns.values()), list(columns)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return base64.b64encode(zlib.compress(sink.getvalue(), level=1)).decode()


def _unpack(text: str) -> dict[str, pa.Array]:
    batch = pa.ipc.open_stream(zlib.decompress(base64.b64decode(text))).read_next_batch()
    batch.validate(full=True)
    return dict(zip(batch.schema.names, batch.columns, strict=True))
