"""Refuses keys and items that a spreadsheet or an export has spoilt, once a text file or a sheet has been read."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_numpy, is_text, string_buffers
from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.errors import InputError, warn
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.encoded import EncodedBaskets

#: The key of a line of units or notes, if it has no item.
_NOT_A_KEY = r"(?i)^[^\pL\pN]+$|^[(\[]|^(grand |sub-?)?totals?\b"
_TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal)( general| g.n.ral| result)?:?$|\d total$"
_ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d\d$"
_EXAMPLES_SHOWN = 3


def check_values(baskets: EncodedBaskets) -> None:
    catalog = baskets.catalog
    keys = {name: column.values for name, column in catalog.keys.items() if name != ROW_NUMBER}
    for name, values in {**keys, catalog.item_column: catalog.items}.items():
        if is_text(values.type) and len(values):
            _check_numbers(values, f"Column {name!r} of {catalog.source}")
    if keys:
        _check_totals(baskets, next(iter(keys)))


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(pc.match_substring_regex(texts, pattern))


def _check_numbers(values: pa.Array, column: str) -> None:
    # There may be millions of keys, so a pattern is tried only if its rarest character occurs at all.
    _, data = string_buffers(values)
    if ord("+") in data and len(rounded := _matching(values, _ROUNDED)):
        raise InputError(
            f"{column} has {rounded[0].as_py()!r}: a spreadsheet has rounded its long numbers, so that different ones "
            f"are now the same. Export them again, formatted as text. {OVERRIDE}"
        )
    if ord(".") in data and len(floats := _matching(values, r"^-?\d+\.0+$")):
        both = floats.filter(pc.is_in(pc.replace_substring_regex(floats, r"\.0+$", ""), values)).to_pylist()
        if both:
            raise InputError(
                f"{column} has both {both[0].partition('.')[0]!r} and {both[0]!r}, as when some rows were saved as "
                f"floats. To read them as one, pass float_ids=True. {OVERRIDE}"
            )


def _check_totals(baskets: EncodedBaskets, name: str) -> None:
    """A line of units or totals would count as a basket."""
    column, sizes = baskets.catalog.keys[name], baskets.ranked.sizes()
    found = _matching(column.values.take(as_arrow(column.places[sizes == 0])), _NOT_A_KEY)
    if not len(found) and len(sizes) > 1:
        found = _matching(_without_final_digit(column.values), _TOTAL)
    if len(found):
        key = found[0].as_py()
        condition = '"{}" <> {}'.format(name.replace('"', '""'), "'" + key.replace("'", "''") + "'")
        raise InputError(
            f"{baskets.catalog.source} has a line whose basket is {key!r}, like a line of units or totals. "
            f"Remove it, or pass where={condition!r}. {OVERRIDE}"
        )


def _without_final_digit(keys: pa.Array) -> pa.Array:
    """Most keys end in a digit, and this rules them out far more quickly than a pattern would."""
    offsets, data = string_buffers(keys)
    return keys.take(as_arrow((data.take(offsets[1:] - 1) > ord("9")).nonzero()[0]))


def warn_of_lookalikes(items: pa.Array, source: str) -> None:
    if not is_text(items.type):
        return
    narrow = pc.utf8_normalize(items, "NFKC") if pc.string_is_ascii(items).false_count else items
    folded = pc.utf8_trim(pc.utf8_lower(narrow), " \t.")
    spellings, uses = pc.value_counts(folded).flatten()
    if len(spellings) == len(items):
        return
    alike = spellings.take(as_arrow((as_numpy(uses, np.int64) > 1).nonzero()[0]))
    groups = (items.filter(pc.equal(folded, spelling)).to_pylist() for spelling in alike)
    examples = "; ".join(" and ".join(map(repr, group)) for group in islice(groups, _EXAMPLES_SHOWN))
    warn(
        f"{source} has items that differ only in letter case, in width, or in spaces or dots at their ends "
        f"({len(alike):,} groups, such as {examples}). They are counted apart."
    )
