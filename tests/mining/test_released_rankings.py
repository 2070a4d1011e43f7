"""A ranking that was pinned under 0.2.0 gives the rows that it gave then, and the same offers for carts."""

import hashlib
import itertools
import random
from datetime import datetime, timedelta
from functools import cache

import pyarrow as pa
import pytest

import fpcore

N_ITEMS = 150
LIMITS = [
    {"n": 5},
    {"n": 60},
    {"n": 8, "min_count": 3, "category_rule": "different"},
    {"n": 8, "fill": False, "left_only": range(0, N_ITEMS, 7), "right_only": range(0, N_ITEMS, 2)},
    {"n": 4, "category_rule": "same"},
]
#: What `digest` gave for each ranking at commit 325a19d. Never work these out anew from later code.
DIGESTS = {
    "size=0": "d9247c04b756",
    "size=1.25,popularity=0.1,prior=30": "68b6704e5567",
    "size=1.25,popularity=0.1,prior=30,half_life=40,trend=0.25": "2bc8b60332ae",
    "size=0.6,popularity=0.35,prior=10,half_life=40,trend=0.25": "7cb4f5bad19e",
    "size=2,prior=30,half_life=7,trend=0.5": "1abeedfc8d53",
    "size=0,popularity=0.5,prior=10,half_life=1,trend=0.5": "d52dc2aa95f1",
    "size=3,popularity=1,prior=1000": "9398e1e7712e",
    "size=1,trend=2": "d7e80f6213a5",
    "support_count": "d64526cc5118",
    "confidence": "82475447d8f8",
    "cosine": "dfe87347b997",
    "lift": "836fcce66df8",
    "jaccard": "9fd000331d71",
    "log_likelihood": "eb56679e4c77",
    "p_value": "0dd180d789fb",
}


@cache
def shop(by):
    """Two stores whose tastes drift. A few products were never sold."""
    draw, lines = random.Random(0).random, []
    for order in range(1500):
        time, centre = datetime(2026, 1, 1) + timedelta(hours=order), int(N_ITEMS * draw() ** 3) + order // 300
        for _ in range(1 + int(12 * draw() ** 3)):
            item = centre + int(4 * draw()) if draw() < 0.6 else int(N_ITEMS * draw() ** 4)
            lines.append({"store": order % 2, "order": order, "item": item % N_ITEMS, "time": time})
    baskets = fpcore.from_frame(pa.Table.from_pylist(lines), basket="order", item="item", time="time", by=by)
    return baskets.with_categories({item: item // 9 for item in range(5, N_ITEMS + 5)})


def digest(ranking):
    rows = []
    for by, limits in itertools.product([None, "store"], LIMITS):
        lists = shop(by).partners(rank_by=ranking, **limits)
        rows += [*lists, *lists.recommend(shop(by).filter(since="2026-03-01"), n=3)]
    cells = [f"{cell:.9g}" if isinstance(cell, float) else repr(cell) for row in rows for cell in row]
    return hashlib.sha256(",".join(cells).encode()).hexdigest()[:12]


@pytest.mark.parametrize("ranking", DIGESTS)
def test_a_released_ranking_gives_its_rows(ranking):
    assert digest(ranking) == DIGESTS[ranking]
