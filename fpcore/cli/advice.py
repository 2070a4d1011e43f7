"""Tells the user how the source was read, how partners were ranked, and why a result is empty."""

from decimal import ROUND_FLOOR, Context

import numpy as np

from fpcore.baskets import Baskets, encoded_baskets
from fpcore.columnar.printable import printable, shortened
from fpcore.columnar.text import python_text
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranking import Ranking
from fpcore.result import Result, mined_table

LOOSEN = "Lower the threshold, or loosen the other options."
#: A suggested share has two significant digits. It is rounded down, so that it still lets the commonest row pass.
SHARE_ROUNDING = Context(prec=2, rounding=ROUND_FLOOR)
#: The first basket is shown by at most this many items, each of at most this many characters.
ITEMS_SHOWN, ITEM_CHARACTERS = 5, 30
PAIR_SIZE = 2


def how_it_was_read(baskets: Baskets) -> str:
    """Return one line from which a user can see that a source was misread, or that rows were dropped."""
    encoded = encoded_baskets(baskets)
    catalog, ranked = encoded.catalog, encoded.ranked
    counts = [_counted(catalog.rows_read, "row"), _counted(len(baskets), "basket")]
    if catalog.segments:
        counts.append(_counted(len(ranked.totals), "segment"))
    counts.append(_counted(encoded.n_items, "item"))
    if catalog.categories is not None:
        counts.append(_counted(len(catalog.categories.values), "category", "categories"))
    if catalog.times is not None and catalog.times.present.any():
        days = catalog.times.micros[catalog.times.present].astype("datetime64[us]").astype("datetime64[D]")
        counts.append(f"from {days.min()} to {days.max()}{'' if catalog.times.zone is None else ' in UTC'}")
    layout = f" as {catalog.layout}" if catalog.layout else ""
    sentences = [f"Read {catalog.source}{layout}: {', '.join(counts)}."]
    if catalog.dropped:
        reasons = (f"{_counted(rows, 'row')} ({reason})" for reason, rows in catalog.dropped.items())
        sentences.append(f"Dropped {', '.join(reasons)}.")
    if len(baskets):
        sentences.append(f"First basket: {_first_basket(encoded)}.")
    return " ".join(sentences)


def _counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def _first_basket(encoded: EncodedBaskets) -> str:
    ranked = encoded.ranked
    # A cell that holds no item lies between each basket and the next.
    start, size = int(ranked.starts[0]), int(ranked.starts[1] - ranked.starts[0]) - 1
    codes = np.sort(ranked.rank_items[ranked.paths[start : start + size]])[:ITEMS_SHOWN]
    items = (python_text(encoded.catalog.items[code].as_py()) for code in codes.tolist())
    shown = ", ".join(f"'{printable(shortened(item, ITEM_CHARACTERS))}'" for item in items)
    return f"{shown} and {size - ITEMS_SHOWN:,} more" if size > ITEMS_SHOWN else shown or "empty"


def how_it_was_ranked(ranking: Ranking) -> str:
    if ranking.evidence is None:
        return f"Ranked by {ranking}."
    return f"{ranking.evidence.summary} To rank the same way again, with no --tune-for, pass --rank-by {ranking}"


def why_empty(baskets: Baskets, result: Result) -> str:
    encoded = encoded_baskets(baskets)
    if not encoded.catalog.rows_read:
        return "No rows were read: the source is empty, or no row meets --where."
    if not len(baskets) or not encoded.n_items:
        return "No item is left, since every row was dropped. Check the columns, and the options that leave rows out."
    arguments = result.run.arguments
    none_pass = f"No {mined_table(result).schema.kind.row_noun} pass"
    if len(result):
        none_pass += ", so the lists hold only best sellers"
    if result.kind == "avoided_pairs":
        return f"{none_pass}. Lower --min-expected or raise --max-q, or read more baskets."
    if result.kind == "counts":
        return "There are no sets to count."
    noun, size = ("itemset", arguments["min_size"]) if result.kind == "itemsets" else ("pair", PAIR_SIZE)
    # The commonest of the large or chosen sets could take far longer to find than the result did.
    # The commonest pair of items says nothing about categories.
    if (
        size > PAIR_SIZE
        or result.kind == "attach_rates"
        or {"left_only", "right_only", "containing"} & arguments.keys()
    ):
        return f"{none_pass}. {LOOSEN}"
    # The miner gives the commonest set of each segment, and `top` then picks among those.
    commonest = next(iter(baskets.itemsets(top=1, min_size=size).top(1)), None)
    if commonest is None:
        return f"{none_pass} at any threshold, since no basket has two items. {_why_single_items(encoded)}"
    count, share = commonest.support_count, commonest.support
    if count >= arguments.get("min_count", 0) and share >= arguments.get("min_support", 0):
        return f"{none_pass}, though some are common enough. {LOOSEN}"
    threshold = f"--min-count {count}"
    if result.kind != "partners":
        threshold += f" (--min-support {SHARE_ROUNDING.create_decimal(repr(share)):f})"
    return f"{none_pass}. The commonest {noun} is in {count:,} baskets, so the threshold must go down to {threshold}."


def _why_single_items(encoded: EncodedBaskets) -> str:
    if encoded.catalog.has_keys:
        return "Check that --basket names the order and not the line. If a cell holds several items, give --item-sep."
    return "If a line holds several items, give the character between them with --sep."
