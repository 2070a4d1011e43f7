"""Tells a user when a name that they gave matches nothing, and what they may have meant."""

import difflib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_mask, is_text, text_scalar
from fpcore.columnar.equality import Equality, find
from fpcore.columnar.text import plain_text, python_text
from fpcore.columnar.values import Named, is_missing
from fpcore.errors import warn

_NAMES_SHOWN = 3
#: Python compares a name with at most this many others to find a misspelling, which takes about a tenth of a second.
_MOST_COMPARED = 20_000
_LOOSELY = Equality(("utf8_trim_whitespace", "without_accents", "utf8_lower"))


def warn_of_misses(
    argument: str, wanted: Named, missed: NDArray[np.bool_], noun: str, values: pa.Array, labels: pa.Array | None = None
) -> None:
    """Give one warning for the marked names, which match no `noun`. It offers a near miss in `values` or `labels`."""
    places = np.flatnonzero(missed)
    names = (
        [wanted[place] for place in places] if isinstance(wanted, list) else wanted.take(as_arrow(places)).to_pylist()
    )
    names = [name for name in names if not is_missing(name)]
    if not names:
        return
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN]))
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    hints = (_hint(name, values, labels) for name in names[:_NAMES_SHOWN])
    warn(f"{argument}= has no match among the {noun}s for {shown}{more}. {next(filter(None, hints), '')}".rstrip())


def _hint(name: Any, values: pa.Array, labels: pa.Array | None) -> str | None:
    """A sentence on what `name` may have been meant for."""
    if pa.types.is_union(values.type) or isinstance(name, tuple | list) or not len(values):
        return None
    text, texts = python_text(name).encode(errors="replace").decode(), plain_text(values)

    def meant(place: int) -> str:
        label = None if labels is None else labels[place].as_py()
        return f"Did you mean {values[place].as_py()!r}{'' if label is None else f', whose label is {label!r}'}?"

    columns = [texts] if labels is None else [texts, plain_text(labels)]
    for column in columns:
        if (place := int(find([text], column, _LOOSELY)[0])) >= 0:
            return meant(place)
    if "," in text and (find(text.split(","), texts, _LOOSELY) >= 0).any():
        return "Give each name on its own: a comma does not separate them."
    if "*" in text or "%" in text:
        return "Names are matched whole, and not as patterns."
    # Numbers, dates and the like are not misspelt: one that looks alike is just another value.
    for column in columns if is_text(values.type) else columns[1:]:
        if (similar := _most_similar(text, column)) is not None:
            return meant(similar)
    return None


def _most_similar(text: str, texts: pa.Array) -> int | None:
    folded = pc.utf8_lower(texts.fill_null(text_scalar("").cast(texts.type)))
    places = np.arange(len(texts))
    if len(places) > _MOST_COMPARED:
        places = np.flatnonzero(as_mask(pc.starts_with(folded, text.lower()[:2])))[:_MOST_COMPARED]
    candidates = folded.take(as_arrow(places)).to_pylist()
    close = difflib.get_close_matches(text.lower(), candidates, n=1)
    return int(places[candidates.index(close[0])]) if close else None
