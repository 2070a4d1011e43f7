"""With `customer=` and `time=` but no `basket=`, each row is a basket, from every source."""

import io
import random
from collections import Counter

import pyarrow as pa
import pytest

import fpcore
from fpcore.baskets import encoded_baskets
from fpcore.errors import ArgumentError

ROLES = {"item": "page", "customer": "who", "time": "seen"}
RANDOM = random.Random(0)
PAGES = ["home", "disk full, retrying", "disk full", "a|b", "7", None]
EVENTS = [
    (RANDOM.choice([None, *range(1, 9)]), f"2024-03-{RANDOM.randint(10, 20)} 08:00:00", RANDOM.choice(PAGES))
    for _ in range(400)
]


def events_of(baskets):
    encoded = encoded_baskets(baskets)
    catalog, cells = encoded.catalog, encoded.ranked.cell_items()[encoded.ranked.starts[:-1]]
    customers, items = [*catalog.customers.values.to_pylist(), None], [*catalog.items.to_pylist(), None]
    times = catalog.times.values.take(catalog.times.places).to_pylist()
    assert encoded.ranked.longest == 1
    rows = zip(catalog.customers.places, times, cells, strict=True)
    return Counter((customers[who] and int(customers[who]), str(time), items[item]) for who, time, item in rows)


def test_from_a_database(db, chunking):
    db.run("CREATE TABLE clicks (who integer, seen varchar(19), page varchar(40))")
    db.insert("clicks", EVENTS)
    assert events_of(fpcore.read_sql(db.url, "clicks", **ROLES)) == Counter(EVENTS)
    labelled = fpcore.read_sql(db.url, "clicks", item="who", customer="page", time="seen", label="seen")
    assert len(labelled) == len(EVENTS)
    with pytest.raises(ArgumentError, match="basket= is needed"):
        fpcore.read_sql(db.url, "clicks", item="page", customer="who")


def test_cells_that_spell_lists_are_still_baskets(db):
    db.run("CREATE TABLE visits (who integer, seen varchar(19), page varchar(40))")
    db.insert("visits", [(1, "2024-03-10", '["a", "b"]'), (2, "2024-03-11", '["b", "a"]')])
    assert [row.support_count for row in fpcore.read_sql(db.url, "visits", **ROLES).pairs(min_count=1)] == [2]


def test_messages_with_commas_are_not_taken_for_joined_items():
    pages = ["disk full, retrying", "disk full, giving up", "link down, retrying"]
    table = pa.table({"who": [1, 1, 2], "seen": ["2024-03-10", "2024-03-11", "2024-03-11"], "page": pages})
    assert len(fpcore.from_frame(table, **ROLES).sequences(min_customers=1, max_size=1)) == 3


def test_from_frames_and_files():
    table = pa.table(list(zip(*EVENTS, strict=True)), ["who", "seen", "page"])
    assert events_of(fpcore.from_frame(table, **ROLES)) == Counter(EVENTS)
    lines = "".join(f'{who or ""},{seen},"{page or ""}"\n' for who, seen, page in EVENTS)
    assert events_of(fpcore.read_file(io.StringIO(f"who,seen,page\n{lines}"), **ROLES)) == Counter(EVENTS)
