"""Chooses the rows that a picture shows, and words its title so that it says just that."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import storage
from fpcore.columnar.text import as_text, python_text
from fpcore.errors import ArgumentError, suggest
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Unit
from fpcore.model.top import NO_SHARED_ITEM, shown_by, top_rows
from fpcore.views.glossary import Row, term_for

#: If the user has cut a result to at most this many best rows, a picture shows them all.
MOST_CHOSEN_ROWS = 60


def one_segment(result: MinedTable, segment: Any) -> MinedTable:
    """Keep the rows of the named segment, or else of the one that has the best row. Values are matched as text."""
    by = result.schema.by
    if segment is None:
        best = _best(result, 1)
        wanted = {name: as_text(best[name].combine_chunks())[0].as_py() for name in by}
    else:
        wanted = _segment_texts(by, segment)
    rows = result.rows
    for name, text in wanted.items():
        texts = as_text(rows[name].combine_chunks())
        rows = rows.filter(pc.equal(texts, text))
        if not len(rows):
            known = texts.unique().to_pylist()
            raise ArgumentError(f"No row of this result has {name}={text!r}. {suggest(text, known)}")
    return result.with_rows(rows)


def _segment_texts(by: tuple[str, ...], segment: Any) -> dict[str, str]:
    if not by:
        raise ArgumentError("segment= needs a result with segments. Read the baskets with by=.")
    if isinstance(segment, Mapping):
        values = [segment[name] for name in by] if set(segment) == set(by) else []
    else:
        values = list(segment) if isinstance(segment, list | tuple) else [segment]
    if len(values) != len(by):
        raise ArgumentError(f"segment= must give one value for each of {', '.join(by)}, not {segment!r}.")
    return {name: python_text(value) for name, value in zip(by, values, strict=True)}


def chosen_ranking(result: MinedTable) -> str | None:
    """Return the measure by which the user has already picked the best rows, if they have."""
    arguments = result.run.arguments
    if result.schema.ranked_by or not arguments.get("top"):
        return result.schema.ranked_by
    asked = arguments.get("rank_by", result.schema.kind.main_measure)
    return asked if asked in result.schema.names(Role.MEASURE) else None


def ranking_of(result: MinedTable) -> str:
    return chosen_ranking(result) or shown_by(result)


def measure_with_length(result: MinedTable) -> str:
    """Return the measure for bars to show: the ranking's, unless that is a test's outcome, which has no length."""
    ranking = ranking_of(result)
    if term_for(result, ranking).unit is Unit.PROBABILITY:
        return result.schema.first_measure("adjusted_lift", "lift", result.schema.kind.counting.whole) or ranking
    return ranking


def row_count(result: MinedTable, n: int | None, usual: int) -> int:
    """Decide how many rows to draw."""
    if n is None and chosen_ranking(result) and len(result) <= MOST_CHOSEN_ROWS:
        return len(result)
    return n or usual


def best_rows(result: MinedTable, n: int) -> list[Row]:
    return _best(result, n).to_pylist()


def _best(result: MinedTable, n: int) -> pa.Table:
    return result.rows[:n] if result.schema.ranked_by else top_rows(result, n, ranking_of(result)).rows


def title_for(result: MinedTable, shown: int, noun: str | None = None, *, gives_total: bool = True) -> str:
    """Say which rows are drawn. A result that was cut to its best rows has no total worth giving."""
    noun = noun or result.schema.kind.row_noun
    if any(cut.endswith(NO_SHARED_ITEM) for cut in result.run.arguments.get("kept", ())):
        noun = f"non-overlapping {noun}"
    gives_total = gives_total and not chosen_ranking(result)
    if gives_total and shown == len(result):
        return f"All {shown:,} {noun}"
    total = f" of {len(result):,}" if gives_total else ""
    ranking, is_worst_first = ranking_of(result), result.schema.is_worst_first
    if ranking == result.schema.kind.counting.whole:
        return f"The {shown:,} {'rarest' if is_worst_first else 'commonest'}{total} {noun}"
    extreme = "lowest" if result.schema.is_lowest_first(ranking) != is_worst_first else "highest"
    return f"The {shown:,}{total} {noun} with the {extreme} {term_for(result, ranking).heading.lower()}"


def without_fillers(result: MinedTable) -> MinedTable:
    """Drop the best sellers that only complete a list, since no basket need link them to its item."""
    filled = result.schema.filled_flag
    return result.with_rows(result.rows.filter(~pc.field(filled))) if filled else result


def is_among(result: MinedTable, side: str, items: list[Any]) -> pa.Array:
    """Mark the rows whose item on this side is one of `items`."""
    column = result.rows[side].combine_chunks()
    wanted = [getattr(item, "bytes", item) for item in items]  # A UUID is stored as its bytes.
    return pc.is_in(storage(column), pa.array(wanted, storage(column).type))


def numbers(rows: list[Row], name: str) -> np.ndarray:
    """Return a measure of these rows as doubles, with NaN for NULL."""
    return np.array([row[name] for row in rows], np.float64)
