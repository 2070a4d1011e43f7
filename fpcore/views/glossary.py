"""Puts a result into plain words: its items' names, what its columns mean, and how it came about."""

from dataclasses import replace
from typing import Any, TypeAlias

import pyarrow as pa

from fpcore.columnar.printable import printable
from fpcore.columnar.text import python_text
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Schema, Term, Unit
from fpcore.model.sharing import shared_run
from fpcore.version import VERSION

Row: TypeAlias = dict[str, Any]
STEP_JOINT = " → "

_BEFORE = "in the earlier period"
TERMS = {
    "support_count": Term("Baskets", "How many baskets hold all the items of the row.", Unit.COUNT),
    "customers": Term(
        "Customers",
        "How many customers have a basket with all the items of the row. A guest's counts as one.",
        Unit.COUNT,
    ),
    "left_count": Term("Baskets with left", "How many baskets hold the left side.", Unit.COUNT, is_directional=True),
    "right_count": Term("Baskets with right", "How many baskets hold the right side.", Unit.COUNT, is_directional=True),
    "basket_total": Term("All baskets", "How many baskets there are, in the row's segment if it has one.", Unit.COUNT),
    "size": Term("Size", "How many items the set has.", Unit.COUNT),
    "support": Term("Support", "The share of all baskets that hold all the items of the row.", Unit.SHARE),
    "confidence": Term(
        "Confidence",
        "Of the baskets that hold the left side, the share that also hold the right.",
        Unit.SHARE,
        is_directional=True,
    ),
    "lift": Term(
        "Lift",
        "How many times as often the two sides meet as they would if they were unrelated. 1 means no link. "
        "Large baskets raise it for every pair, and it is unsteady where the count is small.",
        Unit.RATIO,
    ),
    "expected_count": Term(
        "Expected baskets",
        "How many baskets would hold both by chance, if every basket kept its size and every item its count.",
        Unit.AMOUNT,
    ),
    "adjusted_lift": Term(
        "Adjusted lift",
        "How many times as often the two meet as chance would give, allowing for the sizes of the baskets. "
        "1 means no link.",
        Unit.RATIO,
    ),
    "support_count_before": Term("Baskets before", f"How many baskets held both {_BEFORE}.", Unit.COUNT),
    "support_before": Term("Support before", f"The share of all baskets that held both {_BEFORE}.", Unit.SHARE),
    "adjusted_lift_before": Term("Adjusted lift before", f"The adjusted lift {_BEFORE}.", Unit.RATIO),
    "p_value": Term(
        "p-value",
        "The chance that unrelated sides would meet this often or more. Lower is surer. "
        "It does not allow for the number of rows that were tested.",
        Unit.PROBABILITY,
    ),
    "q_value": Term(
        "q-value",
        "The share of flukes to expect among the rows with this value or a lower one. Lower is surer.",
        Unit.PROBABILITY,
    ),
    "left_value": Term(
        "Value of left", "The left side's value in the baskets that hold both.", Unit.AMOUNT, is_directional=True
    ),
    "right_value": Term(
        "Value of right", "The right side's value in the baskets that hold both.", Unit.AMOUNT, is_directional=True
    ),
    "value": Term("Value", "The value of the set's items in the baskets that hold all of them.", Unit.AMOUNT),
    "leverage": Term("Leverage", "The share of baskets with both sides, less the share if they were unrelated."),
    "conviction": Term(
        "Conviction",
        "How many times as often the left would come without the right if they were unrelated. 1 means no link.",
        is_directional=True,
    ),
    "jaccard": Term("Jaccard", "Of the baskets that hold either side, the share that hold both.", Unit.SHARE),
    "cosine": Term("Cosine", "The geometric mean of the confidence in the two directions, from 0 to 1."),
    "kulczynski": Term("Kulczynski", "The mean of the confidence in the two directions, from 0 to 1."),
    "all_confidence": Term("All-confidence", "The lower of the confidence in the two directions.", Unit.SHARE),
    "zhang": Term(
        "Zhang",
        "The link's strength, from -1 (never together) through 0 (no link) to 1.",
        Unit.SCORE,
        is_directional=True,
    ),
    "certainty": Term(
        "Certainty",
        "How much of the way the left side moves the right side's chance towards certainty. 0 means no link.",
        is_directional=True,
    ),
    "imbalance": Term("Imbalance", "How unequally common the two sides are, from 0 (equal) to 1."),
    "odds_ratio": Term("Odds ratio", "The odds of one side with the other, over its odds without. 1 means no link."),
    "phi": Term("Phi", "The correlation of the two sides, from -1 through 0 (no link) to 1."),
    "chi_squared": Term("Chi-squared", "The evidence that the sides are linked, whether they attract or avoid."),
    "log_likelihood": Term("Log-likelihood", "The G statistic: the evidence that the sides attract or avoid."),
    "score": Term("Score", "The value by which each list is ranked. Higher is better.", is_directional=True),
    "rank": Term("Rank", "The row's place in its list, where 1 is best.", Unit.COUNT, is_directional=True),
    "filled": Term(
        "Filled", "Whether the row comes from the best sellers or the category, and not from shared baskets."
    ),
    "task": Term("Task", "What was to be guessed: from one item another of its basket, or from a cart a hidden item."),
    "hit_rate": Term("Hit rate", "The share of held-out purchases that were among those suggested.", Unit.SHARE),
    "low": Term("Low", "The lower end of the hit rate's 95% interval.", Unit.SHARE),
    "high": Term("High", "The upper end of the hit rate's 95% interval.", Unit.SHARE),
    "best_sellers": Term("Best sellers", "The hit rate of the best sellers, of all time or of late.", Unit.SHARE),
    "coverage": Term("Coverage", "The share of all items that were ever suggested.", Unit.SHARE),
    "baskets": Term("Baskets", "How many held-out baskets were scored.", Unit.COUNT),
    "count": Term("Baskets", "How many baskets pass through the node.", Unit.COUNT),
}
#: A change with a higher q-value than this is shown as one that could be chance.
SURE_Q_VALUE = 0.05
#: These arguments steer how a job runs, and have no bearing on its rows.
MECHANICAL_ARGUMENTS = ("threads", "max_results")
_WITH_CUSTOMERS = "The q-values allow for them, so one household's habit is no finding."
_WITHOUT_CUSTOMERS = (
    "No customers were read, so the q-values take each basket for a different buyer. "
    "One household's habit can then pass for a finding."
)


def term_for(mined: MinedTable, name: str) -> Term:
    """Look a column up. The user's own columns keep their names, even if a measure has the same one."""
    column = mined.schema[name]
    if column.role not in (Role.MEASURE, Role.RANK, Role.DETAIL, Role.FILLED):
        return Term(name, "")
    is_whole = pa.types.is_integer(mined.rows.schema.field(name).type)
    unknown = Term(name.replace("_", " ").capitalize(), "", Unit.COUNT if is_whole else Unit.SCORE)
    # The main measure may be a score that holds another measure, and is then explained as that one.
    measure = column.measure_name if name == mined.schema.kind.main_measure else name
    term = mined.schema.kind.terms.get(name) or TERMS.get(measure, unknown)
    if measure == "q_value" and not mined.run.arguments.get("customer"):
        return replace(term, meaning=f"{term.meaning} {_WITHOUT_CUSTOMERS}")
    return term


def provenance(mined: MinedTable) -> list[tuple[str, str]]:
    """List what was read and dropped, and the settings. Like the run itself, this holds no URL, SQL or parameter."""
    run = shared_run(mined)
    facts = [("Source", printable(run.source)), ("Rows read", f"{run.rows_read:,}")]
    settings = {name: value for name, value in run.arguments.items() if name not in MECHANICAL_ARGUMENTS}
    if settings.pop("where", False):
        facts.append(("Condition", "A filter applied: only the rows that met a where condition were used."))
    has_customers = settings.pop("customer", False)
    if "max_q" in settings or "q_value" in (settings.get("rank_by"), *mined.schema.names(Role.MEASURE)):
        facts.append(("Repeat buyers", _WITH_CUSTOMERS if has_customers else _WITHOUT_CUSTOMERS))
    facts += [("Rows dropped", f"{rows:,} ({reason})") for reason, rows in run.rows_dropped.items()]
    facts += [("Baskets", f"{run.baskets:,}"), ("Items", f"{run.items:,}")]
    if mined.schema.by:
        facts.append(("Segmented by", ", ".join(mined.schema.by)))
    facts.append(("Result", f"{len(mined):,} {mined.schema.kind.row_noun}"))
    if (sort := settings.pop("sort", None)) is not None:
        facts.append(("Sorted by", f"{sort}, {'worst' if settings.pop('worst', False) else 'best'} first"))
    if kept := settings.pop("kept", None):
        facts.append(("Rows kept", ", then ".join(kept)))
    facts += [(f"Setting: {name}", _setting_text(value)) for name, value in settings.items() if value != []]
    return [*facts, ("Made by", f"fpcore {VERSION}")]


def _setting_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def names_first(schema: Schema) -> list[str]:
    """Order the columns for reading: each side's labels take its place, and the codes behind them go last."""
    labelled = [column.name for column in schema.columns if column.label]
    return [column.label or column.name for column in schema.columns if column.role is not Role.LABEL] + labelled


def item_names(schema: Schema, row: Row, side: str) -> list[str]:
    """Name the items on one side of a row, each by its label where it has one."""
    label_column = schema[side].label
    items = flat_list(row[side])
    labels = flat_list(row[label_column]) if label_column else [None] * len(items)
    names = (item if label is None else label for item, label in zip(items, labels, strict=True))
    return ["" if name is None else printable(python_text(name).strip()) for name in names]


def with_joints(names: list[str], items: Any, joint: str, arrow: str = STEP_JOINT) -> list[str]:
    """Put `joint` before each of the names of `items` but the first, or `arrow` if it starts a sequence's step."""
    steps = items if isinstance(items, list) and any(isinstance(step, list) for step in items) else [names]
    joints = [joint if place else arrow for step in steps for place in range(len(step))]
    return names[:1] + [before + name for before, name in zip(joints[1:], names[1:], strict=True)]


def key_name(row: Row, columns: tuple[str, ...]) -> str:
    """Name a segment, a cart or a customer by its values in these columns."""
    return ", ".join(printable(f"{name}={python_text(row[name])}") for name in columns)


def flat_list(value: Any) -> list[Any]:
    """Return the items in a cell, which may hold one, a list or a list of lists."""
    return [item for part in value for item in flat_list(part)] if isinstance(value, list) else [value]
