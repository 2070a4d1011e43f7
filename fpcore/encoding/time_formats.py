"""Checks the `strptime` formats that a user gives, and finds those that could fit a text."""

import calendar
import re
from typing import Any

from fpcore.errors import ArgumentError

#: The format of seconds since 1970.
EPOCH_SECONDS = "%s"

_DIRECTIVE = re.compile(r"%[-_#]?(.?)")
#: These directives are spelled out, because each platform knows other ones or reads them by its locale.
_SHORTHANDS = {
    "F": "%Y-%m-%d",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "c": "%a %b %d %H:%M:%S %Y",
    "e": "%d",
    "h": "%b",
    "k": "%H",
    "l": "%I",
    "P": "%p",
}
#: The directives that give each field of a time. A format gives a field once at most.
_FIELDS = {
    "year": "YyG",
    "month": "mbBj",
    "day": "dj",
    "week": "VUW",
    "weekday": "aAuw",
    "hour": "HI",
    "half of the day": "p",
    "minute": "M",
    "second": "S",
    "fraction": "f",
    "zone": "zZ",
}
#: Each of the first directives means nothing without one of the second.
_NEEDS = (
    ("M", "HI", "%M is the minute, and needs an hour. The month is %m"),
    ("d", "mbB", "%d needs a month, such as %m"),
    ("I", "p", "%I needs %p, for AM or PM. The hour of a 24-hour clock is %H"),
    ("p", "HI", "%p needs an hour, %I"),
    ("f", "S", "%f needs the seconds, %S"),
    ("G", "V", "%G is the year of an ISO week, and needs %V. The calendar's year is %Y"),
    ("V", "G", "%V is an ISO week, and needs its year, %G"),
    ("VUW", "aAuw", "a week needs a weekday, such as %u"),
    ("HI", "djVUW", "an hour needs a day, such as %d"),
)
#: These turn each part of a time into its directive, in this order, and leave only the short numbers of its date.
_PARTS = (
    (r"(:\d\d|[AP]M) ?(?:Z|[+-]\d\d:?\d\d)$", r"\1%z"),
    (r"(:\d\d|[AP]M) [A-Z]{3,5}$", r"\1 %Z"),
    (r"(:\d\d)\.\d+", r"\1.%f"),
    (r"\d\d?:\d\d:\d\d", "%H:%M:%S"),
    (r"\d\d?([:h])\d\d", r"%H\1%M"),
    (r"(?i)%H(.*)[AP]M", r"%I\1%p"),
    (r"^\d{8}$", "%Y%m%d"),
    (r"^\d{14}$", "%Y%m%d%H%M%S"),
    (r"\d{4}", "%Y"),
)


def directives_of(time_format: str) -> list[str]:
    return [letter for letter in _DIRECTIVE.findall(time_format) if letter != "%"]


def checked_format(time_format: str) -> str:
    """Spell out the format's shorthands. Refuse a field that `strptime` could not use, and so would ignore."""
    spelled = _DIRECTIVE.sub(lambda match: _SHORTHANDS.get(match[1], f"%{match[1]}"), time_format.strip())
    if spelled != EPOCH_SECONDS and (fault := _fault_of(spelled)):
        raise ArgumentError(f"time_format={time_format!r} cannot be meant: {fault}.")
    return spelled


def _fault_of(time_format: str) -> str | None:
    directives = directives_of(time_format)

    def count(letters: str) -> int:
        return sum(letter in letters for letter in directives)

    for letter in directives:
        if letter not in set("".join(_FIELDS.values())):
            return "%s must stand alone" if letter == "s" else f"%{letter} is no field of a time"
    for field, letters in _FIELDS.items():
        if count(letters) > 1:
            return f"it gives the {field} twice. The month is %m, and the minute is %M"
    if not count(_FIELDS["year"]):
        return "it has no year, such as %Y"
    for letters, needed, fault in _NEEDS:
        if count(letters) and not count(needed):
            return fault
    if count("HI") and count("S") and not count("M"):
        return "it has hours and seconds, but no minutes, %M"
    if count("Z") and not time_format.endswith("%Z"):
        return "%Z can only come last. Write the zone's letters in its place"
    return None


def formats_like(text: str) -> list[str]:
    """The formats that a text looks like, for advice. There may be one with the day first and one with the month."""
    form = text.replace("%", "%%")
    names: dict[str, Any] = {
        "%b": calendar.month_abbr,
        "%B": calendar.month_name,
        "%a": calendar.day_abbr,
        "%A": calendar.day_name,
    }
    words = [(rf"(?i)\b({'|'.join(filter(None, each))})\b", directive) for directive, each in names.items()]
    for pattern, directive in (*_PARTS, *words):
        form = re.sub(pattern, directive, form, count=1)
    first, *others = re.split(r"\d\d?", form)
    formats = []
    for order in ["mdy"] if form.startswith("%Y") else ["dmy", "mdy"]:
        lacking = [field for field in order if not re.search({"d": "%d", "m": "%[mbB]", "y": "%Y"}[field], form)]
        if len(lacking) == len(others):
            formats.append(first + "".join(f"%{field}{rest}" for field, rest in zip(lacking, others, strict=True)))
    return [each for each in dict.fromkeys(formats) if not _fault_of(each)]
