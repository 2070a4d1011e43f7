"""Hands a user's arguments on, and checks them. Each refusal says what is allowed."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from typing import Any, TypeVar

from fpcore.errors import ArgumentError, Hinted

#: A parameter in SQL, as in `qty > :least`.
PARAMETER = re.compile(r"(?<![:\w\\]):(\w+)")
MOST_TITLE_CHARACTERS = 200

T = TypeVar("T")
_signature = cache(inspect.signature)


def call_with(function: Callable[..., T], arguments: Mapping[str, Any], **others: Any) -> T:
    """Call a function with those of the arguments that it has a parameter for.

    A public function gives its `locals()`, so that only its signature has to spell out each of its many arguments.
    """
    taken = {name: arguments[name] for name in _signature(function).parameters if name in arguments}
    return function(**taken | others)


def check_int(name: str, value: Any, least: int = 1, most: int | None = None, hint: str = "") -> int:
    """The argument as an int, if it is a whole number in the range. `hint` is added to the refusal."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{name}= must be a whole number, {least} or more, not {value!r}.{hint}")
    if most is not None and int(value) > most:
        raise ArgumentError(f"{name}= can be at most {most:,}, not {value:,}.")
    return int(value)


def check_number(name: str, value: Any, most: float = math.inf, above_zero: bool = False, hint: str = "") -> float:
    """The argument as a float, if it is a number from zero to `most`. `hint` is added to the refusal."""
    number = math.nan
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError, ValueError):  # The value is too large for a float, or a signalling NaN.
            number = float(value)
    if not 0 <= number <= most or (above_zero and number == 0):
        allowed = ("above 0" if above_zero else "0 or more") + (f" and at most {most:g}" if most < math.inf else "")
        raise ArgumentError(f"{name}= must be a number {allowed}, not {value!r}.{hint}")
    return number


def check_length(name: str, value: Any) -> timedelta:
    """The argument, if it is a positive length of time."""
    if not isinstance(value, timedelta) or value <= timedelta(0):
        cause = f"{name}= must be a positive length of time, not {str(value)!r}. Give one such as"
        raise ArgumentError(Hinted(cause, python="timedelta(days=14).", command="14d."))
    return value


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """The argument, if it is one of the choices."""
    if value not in choices:
        raise ArgumentError(f"{name}= must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_title(title: Any) -> None:
    """Refuse a title that a page, a workbook or a picture could not show. None asks for the usual one."""
    if title is not None and not (isinstance(title, str) and title.strip() and len(title) <= MOST_TITLE_CHARACTERS):
        raise ArgumentError(f"title= must be text of 1 to {MOST_TITLE_CHARACTERS} characters, not {title!r}.")


def list_parameters(sql: str, params: Mapping[str, Any]) -> list[str]:
    """The names of the lists that follow IN. Text there is refused, since DuckDB would search it for a substring."""
    names = re.findall(r"\bin\s+:(\w+)", sql, re.IGNORECASE)
    texts = [name for name in names if isinstance(params.get(name), str)]
    if texts and not re.search(r"\bposition\s*\(", sql, re.IGNORECASE):  # The IN of position() does take text.
        raise ArgumentError(f"IN :{texts[0]} needs a list, and was given text. For one value, write = :{texts[0]}.")
    return [name for name in names if isinstance(params.get(name), list | tuple)]
