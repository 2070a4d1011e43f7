"""Keeps the rest of a mined table in its rows' metadata, so that a Parquet file holds all of it.

Files outlive releases, so this spells out its format and does not follow the classes' fields. It is format 3. Format 2
named every item, and had nothing of the baskets. Format 1 had no metadata. Later releases must read every earlier one.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.columnar.equality import Equality
from fpcore.errors import InputError
from fpcore.model.columns import SqlType
from fpcore.model.lists import kind_of_lists
from fpcore.model.mined import MinedTable, Run
from fpcore.model.mined_items import MinedItems, VariantHashes
from fpcore.model.offer_ranking import TEXT_START, OfferRanking
from fpcore.model.pair_filter import ItemPairs, PairFilter
from fpcore.model.ranking import Evidence, Ranking
from fpcore.model.sales import Sales
from fpcore.model.schema import Column, Kind, Role, Schema
from fpcore.model.sharing import shared_column, shared_items, shared_run

FORMAT = 3
METADATA_KEY = b"fpcore"
#: Parquet readers refuse a footer of about 100 MB, and it holds the metadata twice. Mined items past this are left out.
MOST_ITEM_BYTES = 32 << 20

_RUN_FIELDS = ("source", "rows_read", "rows_dropped", "baskets", "items", "arguments", "seconds", "items_with_partners")


def as_stored(mined: MinedTable) -> pa.Table:
    """The rows, with the schema, the run and the mined items as JSON in their metadata."""
    schema, run, ranking = mined.schema, shared_run(mined), mined.run.ranking
    facts = {
        "format": FORMAT,
        "kind": schema.kind.name,
        "main_measure": schema.kind.main_measure,
        "columns": [_column_as_json(shared_column(column)) for column in schema.columns],
        "rows": len(mined),
        "key": schema.key,
        "is_ranked": schema.is_ranked,
        "is_directed": schema.is_directed,
        "ranked_by": schema.ranked_by,
        "is_worst_first": schema.is_worst_first,
        "run": {name: getattr(run, name) for name in _RUN_FIELDS},
        "has_times": run.has_times,
        "latest_basket": run.latest_basket and run.latest_basket.isoformat(),
        "ranking": ranking and str(ranking),
        "evidence": ranking and ranking.evidence and asdict(ranking.evidence),
        "filled_rows": None if mined.filled_rows is None else _pack({"filled": mined.filled_rows.view(np.uint8)}),
        "filled_items": None if mined.filled_items is None else _pack({"filled": mined.filled_items}),
        "assortment": schema.kind.offers
        and mined.mined_items
        and _items_as_json(shared_items(mined, mined.mined_items)),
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
        if schema.holds_lists:
            schema = replace(schema, kind=kind_of_lists(schema.kind, schema.key))
        filled_items = _unpack(facts["filled_items"])["filled"] if facts.get("filled_items") else None
        text = facts["ranking"]
        ranking = text and (OfferRanking if text.startswith(TEXT_START) else Ranking).parse(text)
        if facts["evidence"]:
            ranking = replace(ranking, evidence=Evidence(**facts["evidence"]))
        latest = datetime.fromisoformat(facts["latest_basket"]) if facts.get("latest_basket") else None
        run = Run(**facts["run"], ranking=ranking, has_times=facts.get("has_times", False), latest_basket=latest)
        n_rows = facts["rows"]
        mined_items = facts["assortment"] and _items_from_json(facts["assortment"])
        filled_rows = facts["filled_rows"] and as_numpy(_unpack(facts["filled_rows"])["filled"], np.bool_)
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise InputError(f"The record of how {source} was mined is damaged: {error!r}.") from error
    if table.column_names != [column.name for column in schema.columns] or len(table) != n_rows:
        raise InputError(
            f"The rows or columns of {source} were changed after fpcore wrote it. Read it as a plain frame."
        )
    rows = table.replace_schema_metadata()
    return MinedTable(rows, schema, run, mined_items=mined_items, filled_rows=filled_rows, filled_items=filled_items)


def _column_as_json(column: Column) -> dict[str, Any]:
    sql_type = column.sql_type and [column.sql_type.dialect, column.sql_type.name, column.sql_type.collation]
    return {
        "name": column.name,
        "role": (Role.DETAIL if column.role is Role.RANK else column.role).value,
        "sql_type": sql_type,
        "label": column.label,
        "nullable": column.nullable,
        "measure": column.measure,
    }


def _column_from_json(facts: dict[str, Any]) -> Column:
    sql_type = facts["sql_type"] and SqlType(*facts["sql_type"])
    # The format has no role for a place in a list, which it holds as a detail that is called "rank".
    role = Role.RANK if (facts["role"], facts["name"]) == (Role.DETAIL.value, "rank") else Role(facts["role"])
    return Column(facts["name"], role, sql_type, facts["label"], facts["nullable"], facts["measure"])


def _items_as_json(mined: MinedItems) -> dict[str, Any] | None:
    allowed, sales = mined.allowed, mined.sales
    may_be_right = None if allowed.may_be_right is None else allowed.may_be_right.view(np.uint8)
    tables = {
        "by_item": _pack({"items": mined.items, "labels": mined.labels}),
        "unnamed": _pack({"hashes": mined.unnamed}),
        "by_code": _pack({"may_be_right": may_be_right, "categories": allowed.categories}),
        "blocks": _pack({"blocking": allowed.blocks.lefts, "blocked": allowed.blocks.rights}),
        "variants": _pack(dict(zip(("variants", "parents"), mined.variants or (), strict=False))),
        "by_rank": _pack({"items": mined.rank_items, "recent_ranks": sales and sales.recent_ranks}),
        "segment_ranks": _pack({"ranks": mined.segment_ranks}),
        "segments": _pack(mined.segments),
        "fingerprints": _pack({"untimed": sales and sales.untimed}),
        "timed_fingerprints": _pack({"timed": sales and sales.timed}),
    }
    if sum(map(len, tables.values())) > MOST_ITEM_BYTES:
        return None
    return (
        tables
        | _equality_as_json(mined.equality)
        | {
            "segment_equalities": {name: _equality_as_json(each) for name, each in mined.segment_equalities.items()},
            "category_rule": allowed.category_rule,
            "max_per_category": allowed.max_per_category,
            "fills": mined.fills,
            "knows_best_sellers": mined.knows_best_sellers,
        }
    )


def _items_from_json(facts: dict[str, Any]) -> MinedItems:
    by_item, by_rank = _unpack(facts["by_item"]), _unpack(facts["by_rank"])
    # Format 2 has none of these tables. It has the columns of the first in `by_item`.
    later = ("by_code", "unnamed", "blocks", "variants", "fingerprints", "timed_fingerprints")
    columns = by_item | {
        name: column for table in later if table in facts for name, column in _unpack(facts[table]).items()
    }

    def numbers(name: str, dtype: type, among: Mapping[str, pa.Array] = columns) -> Any:
        return as_numpy(among[name], dtype) if name in among else None

    untimed = numbers("untimed", np.uint64)
    return MinedItems(
        items=by_item["items"],
        rank_items=as_numpy(by_rank["items"], np.int32),
        segment_ranks=as_numpy(_unpack(facts["segment_ranks"])["ranks"], np.int64),
        labels=by_item.get("labels"),
        unnamed=as_numpy(columns.get("hashes", pa.nulls(0, pa.uint64())), np.uint64),
        variants=VariantHashes(numbers("variants", np.uint64), numbers("parents", np.int32))
        if "variants" in columns
        else None,
        segments=_unpack(facts["segments"]),
        equality=_equality_from_json(facts),
        segment_equalities={
            name: _equality_from_json(each) for name, each in facts.get("segment_equalities", {}).items()
        },
        allowed=PairFilter(
            may_be_right=numbers("may_be_right", np.bool_),
            category_rule=facts["category_rule"],
            categories=numbers("categories", np.int32),
            blocks=ItemPairs(numbers("blocking", np.int32), numbers("blocked", np.int32))
            if "blocked" in columns
            else ItemPairs(),
            max_per_category=facts.get("max_per_category"),
        ),
        fills=facts["fills"],
        knows_best_sellers=facts["knows_best_sellers"],
        origin=None
        if untimed is None
        else Sales(untimed, numbers("timed", np.uint64), numbers("recent_ranks", np.int32, by_rank)),
    )


def _equality_as_json(equality: Equality) -> dict[str, Any]:
    return {"folds": equality.folds, "spellings": dict(equality.spellings)}


def _equality_from_json(facts: dict[str, Any]) -> Equality:
    return Equality(tuple(facts["folds"]), facts["spellings"])


def _pack(columns: Mapping[str, pa.Array | np.ndarray | None]) -> str:
    """Those of the columns that are given, as an Arrow stream in zlib and then Base64. zlib's checksum shows damage."""
    given = {name: column for name, column in columns.items() if column is not None}
    arrays = [as_arrow(column) if isinstance(column, np.ndarray) else column for column in given.values()]
    batch, sink = pa.RecordBatch.from_arrays(arrays, list(given)), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return base64.b64encode(zlib.compress(sink.getvalue(), level=1)).decode()


def _unpack(text: str) -> dict[str, pa.Array]:
    batch = pa.ipc.open_stream(zlib.decompress(base64.b64decode(text))).read_next_batch()
    batch.validate(full=True)
    return dict(zip(batch.schema.names, batch.columns, strict=True))
