"""Item names that would do harm if a page, a spreadsheet or a picture took them for anything but text."""

import pyarrow as pa

import fpcore

NAMES = [
    "</script><b>bold</b>",
    '"><img src=x onerror=alert(1)>',
    "<!-- $title ${rows}",
    "=1+1",
    "@SUM(A1)",
    "-5",
    "$x^{$",
    "שלום עולם",
    "😀 smile",
    'say "hi", twice',
    "007",
    "<r>x</r>",
    "a_x0041_b & c",
]


def shop(names=NAMES):
    """One basket that holds every name, as the labels of the items 0, 1, 2 and so on."""
    table = pa.table({"basket": [1] * len(names), "item": range(len(names)), "name": names})
    return fpcore.from_frame(table, basket="basket", item="item", label="name")
