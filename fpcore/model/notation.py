"""How a source writes its numbers and its times."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from fpcore.errors import ArgumentError
from fpcore.runtime.arguments import check_choice

DecimalMark = Literal[".", ","]
TimeUnit = Literal["s", "ms", "us", "excel", "days"]

#: A format's time of day begins at its hour.
_DATE_AND_CLOCK = re.compile(r"(?s)(.*?)(?:(?<!%)[\s,T])*(%[-_#]?[HIklTXRr].*)?")


@dataclass(frozen=True)
class Notation:
    #: None means a point, in a column that cannot be read otherwise.
    decimal: DecimalMark | None = None
    #: The `strptime` formats of the time column. With none, and no unit, it is in ISO 8601.
    time_formats: tuple[str, ...] = ()
    #: The formats of the time of day, where that has a column of its own.
    clock_formats: tuple[str, ...] = ()
    time_unit: TimeUnit | None = None
    time_zone: str | None = None

    @classmethod
    def of(cls, *, decimal: Any, time_format: Any, time_unit: Any, time_zone: Any) -> Self:
        """The notation that a user's arguments give, once those are checked."""
        formats = time_format if isinstance(time_format, list | tuple) else [time_format]
        if time_format is not None and not (formats and all(isinstance(each, str) and "%" in each for each in formats)):
            raise ArgumentError(
                f"time_format= must be a format such as '%d/%m/%Y %H:%M', or a list of them, not {time_format!r}."
            )
        if decimal is not None:
            check_choice("decimal", decimal, get_args(DecimalMark))
        if time_unit is not None:
            check_choice("time_unit", time_unit, get_args(TimeUnit))
        return cls(
            decimal=decimal,
            time_formats=() if time_format is None else tuple(dict.fromkeys(formats)),
            time_unit=time_unit,
            time_zone=None if time_zone is None else named_zone(time_zone).key,
        )

    @property
    def is_iso(self) -> bool:
        return not self.time_formats and self.time_unit is None

    def for_two_columns(self) -> Self:
        """Cut each format into a date's and a time of day's."""
        dates, clocks = [], []
        for match in filter(None, map(_DATE_AND_CLOCK.fullmatch, self.time_formats)):
            date, clock = match.groups("")
            if re.search("%[zZ]", match[0]):
                raise ArgumentError("Two time= columns cannot hold a zone. Leave it out, and name it with time_zone=.")
            dates.append(date)
            clocks.append(clock)
        return replace(self, time_formats=tuple(filter(None, dates)), clock_formats=tuple(filter(None, clocks)))

    def for_other_columns(self) -> "Notation":
        """What holds for the columns that `time=` does not name."""
        return Notation(self.decimal, time_zone=self.time_zone)


def named_zone(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(name.key if isinstance(name, ZoneInfo) else name)
    except (KeyError, OSError, TypeError, ValueError):
        raise ArgumentError(f"time_zone= must be a zone's name, such as 'Europe/Paris', not {name!r}.") from None
