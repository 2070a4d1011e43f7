"""The checks that keep a broken feed from being published, and their verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from fpcore.errors import ArgumentError, CheckFailed, Hinted
from fpcore.model.mined import MinedTable
from fpcore.runtime.arguments import check_length, check_number

#: A share, or for `fresh_within` an age. It is None where there was nothing to compare with.
Figure = float | timedelta | None


class Finding(NamedTuple):
    """What one check measured."""

    figure: Figure
    #: The figure as a clause, such as "40% of the rows are filled".
    in_words: str


NOTHING_TO_COMPARE = Finding(None, "")


@dataclass(frozen=True)
class Checks:
    """Limits that a write must keep, or else raise `CheckFailed` and change nothing.

    `max_drop` is the share by which the baskets or the rows read may fall since the last run in the log. `max_churn`
    is the share of the old rows that may be missing from the new ones, and `max_filled` the share of the rows that may
    be filled. `fresh_within` is the age that the latest basket may have. None keeps a check's default, and 1 turns a
    share's check off.

    >>> pairs = baskets.pairs(min_count=1)
    >>> _ = pairs.to_sql("shop.db", "checked_pairs")
    >>> pairs.head(3).to_sql("shop.db", "checked_pairs", checks=fpcore.Checks(max_churn=0.5)).checks
    {'max_churn': 0.25}
    """

    max_drop: float | None = None
    max_churn: float | None = None
    max_filled: float | None = None
    fresh_within: timedelta | None = None

    def __post_init__(self) -> None:
        for name in ("max_drop", "max_churn", "max_filled"):
            if (share := getattr(self, name)) is not None:
                object.__setattr__(self, name, check_number(name, share, most=1, hint=" Half is 0.5."))
        if self.fresh_within is not None:
            check_length("fresh_within", self.fresh_within)

    @property
    def limits(self) -> dict[str, Any]:
        """The limit of each check that is on."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: limit for name, limit in given.items() if limit not in (None, 1)}

    def with_defaults(self, defaults: "Checks") -> Self:
        return replace(self, **{name: limit for name, limit in defaults.limits.items() if getattr(self, name) is None})

    def unfit_for(self, mined: MinedTable) -> dict[str, str]:
        """Each check that is on and that such a result cannot have, with the reason. The result may have no rows."""
        kind, reasons = mined.schema.kind, {}
        if kind.is_tree:
            reasons["max_churn"] = "a tree's nodes are numbered anew in each run"
        if mined.filled_share is None:
            reasons["max_filled"] = f"{kind.row_noun} are never filled"
        if not mined.run.has_times:
            reasons["fresh_within"] = "it does not come from baskets that were read with time="
        return {name: reason for name, reason in reasons.items() if name in self.limits}

    def refuse_unfit(self, mined: MinedTable) -> None:
        for name, reason in self.unfit_for(mined).items():
            raise ArgumentError(f"{name}= cannot check this result, since {reason}. Leave it out.")

    def judge(
        self, mined: MinedTable, target: str, comparisons: Mapping[str, Finding] | None = None
    ) -> dict[str, Figure]:
        """Return each check's figure, or raise `CheckFailed`. Only a table has `comparisons`."""
        findings = dict(comparisons or {})
        if "max_filled" in self.limits:
            share = mined.filled_share or 0.0
            findings["max_filled"] = Finding(share, f"{as_words(share)} of the rows are filled")
        if "fresh_within" in self.limits:
            findings["fresh_within"] = _age(mined.run.latest_basket)
        failures = [
            f"{finding.in_words}, and {name}= allows {as_words(self.limits[name])}"
            for name, finding in findings.items()
            if finding.figure is not None and finding.figure > self.limits[name]
        ]
        if failures:
            cause = f"Nothing was written to {target}: {'; '.join(failures)}. Check the source. If all is well,"
            raise CheckFailed(Hinted(cause, python="pass checks=False once.", command="run once with --no-checks."))
        return {name: finding.figure for name, finding in findings.items()}


def _age(latest: datetime | None) -> Finding:
    if latest is None:
        return Finding(timedelta.max, "no basket has a time")
    now = datetime.now(UTC)
    try:
        age = now - latest.astimezone(UTC)  # A naive time is in the machine's zone.
    except (OSError, OverflowError, ValueError):  # The system knows no offset for so distant a year.
        age = now - latest.replace(tzinfo=UTC)
    age, moment = max(age, timedelta(0)), latest.isoformat(" ", "seconds")
    return Finding(age, f"stray dates aside, the latest basket, at {moment}, is {as_words(age)} old")


def as_words(figure: Figure) -> str:
    if figure is None:
        return "had nothing to compare with"
    if isinstance(figure, timedelta):
        return f"{round(figure / timedelta(hours=1), 2):,.10g} hours"
    return f"{100 * figure:.4g}%"
