"""Turns command-line text into values. Nothing else in the command does."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, Self

import click

from fpcore.model.notation import named_zone

#: The types that `NAME:TYPE=VALUE` can give.
TYPES: dict[str, Callable[[str], Any]] = {
    "text": str,
    "number": lambda text: number(text),
    "date": lambda text: _before_today(text) or date.fromisoformat(text),
}
#: A whole number of more digits than this may not fit in 64 bits.
MOST_DIGITS = 18


def number(text: str) -> int | float:
    """Read a whole number as one, so that the library can tell a count from a share and advise on a mix-up."""
    with suppress(ValueError):
        return int(text)
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.") from None


def moment(text: str) -> date:
    """Read a date, or a date and time, in ISO 8601, or a length of time before today."""
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(text)
    if earlier := _before_today(text):
        return earlier
    raise click.BadParameter(
        f"{text!r} is not a date such as 2026-01-31, a time such as 2026-01-31T08:00, or an age such as 365d."
    )


def _before_today(text: str) -> date | None:
    """Read `365d` as that long before today's midnight. It needs its unit, since `2026` is more likely a year."""
    with suppress(click.BadParameter, OverflowError):
        if text[-1:].isalpha():
            context = click.get_current_context(silent=True)
            zone = context and context.params.get("time_zone")
            length, today = age(text), datetime.now(named_zone(zone) if isinstance(zone, str) else None).date()
            return datetime.combine(today, time.min) - length if length.seconds else today - length
    return None


def duration(text: str) -> timedelta:
    """Read a length of time such as `14d`. A bare number is of days."""
    if match := re.fullmatch(r"([0-9]{1,6}) *([a-z]*)", text.lower()):
        count, unit = match.groups()
        for name in ("days", "hours", "weeks", "minutes", "seconds"):
            if name.startswith(unit) and unit != "m":  # That could mean months.
                return timedelta(**{name: int(count)})
    raise click.BadParameter(f"{text!r} is not a length of time such as 14d, 2w, 12h or 5min.")


def age(text: str) -> timedelta:
    """Read a length of time that needs its unit, since a limit of 36 days would hide that hours were meant."""
    if text.strip().isdigit():
        raise click.BadParameter(f"{text!r} needs a unit, as in {text.strip()}h or {text.strip()}d.")
    return duration(text)


@dataclass(frozen=True)
class Value:
    """The value in `NAME=VALUE`."""

    text: str
    #: The value in the type that the user gave it, if any.
    typed: Any = None

    def plain_meaning(self) -> Any:
        """Return a date or a whole number if the text is plainly one and has no other type, and else the text."""
        if self.typed is not None:
            return self.typed
        if re.fullmatch(r"\d{4}-\d\d-\d\d", self.text, re.ASCII):
            with suppress(ValueError):
                return date.fromisoformat(self.text)
        return int(self.text) if re.fullmatch(rf"0|-?[1-9][0-9]{{0,{MOST_DIGITS - 1}}}", self.text) else self.text

    def as_given(self) -> Any:
        """Return the value in its given type, or else the text."""
        return self.text if self.typed is None else self.typed

    def possible_meanings(self) -> list[Any]:
        """Return the value in its given type, or else the text, followed by the number that it may stand for."""
        if self.typed is not None:
            return [self.typed]
        if re.fullmatch(rf"-?(0|[1-9][0-9]{{0,{MOST_DIGITS - 1}}}|)(\.[0-9]+)?(?<=[0-9])(e[-+]?[0-9]+)?", self.text):
            return [self.text, number(self.text)]
        return [self.text]


@dataclass(frozen=True)
class ValueList:
    """A list of items or baskets, of which those in a file or from a query are not loaded yet."""

    values: tuple[str, ...]
    file: str | None
    query: str | None

    @classmethod
    def of(cls, values: tuple[str, ...], file: str | None, query: str | None) -> Self | None:
        return cls(values, file, query) if values or file is not None or query is not None else None

    @property
    def files(self) -> list[str]:
        return [] if self.file is None else [self.file]


def assignments(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> dict[str, Value] | None:
    """Read the repeats of an option of the form `NAME=VALUE` or `NAME:TYPE=VALUE`."""
    values = {}
    for assignment in given:
        left, equals, text = assignment.partition("=")
        name, colon, type_name = left.partition(":")
        if not (name and equals):
            raise click.BadParameter("it must have the form NAME=VALUE, or NAME:TYPE=VALUE.")
        if name in values:
            raise click.BadParameter(f"{name!r} is given twice.")
        if colon and type_name not in TYPES:
            raise click.BadParameter(f"the type of {name!r} must be one of {', '.join(TYPES)}.")
        try:
            values[name] = Value(text, TYPES[type_name](text) if colon else None)
        except (ValueError, click.BadParameter):
            raise click.BadParameter(f"the value of {name!r} is not a {type_name}.") from None
    return values or None


def comma_separated(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[str] | None:
    """Read the names in all the repeats of an option, each of which may hold several."""
    return [name.strip() for names in given for name in names.split(",")] or None
