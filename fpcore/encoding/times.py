"""Reads times, alike for `time=` and `where=`, and the bounds that a user sets on them.

No Arrow kernel that looks a zone up is called here, because Arrow has no database of zones on Windows.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_doubles, as_mask, as_numpy, is_number, is_text, null_unless
from fpcore.columnar.conversion import convert
from fpcore.columnar.text import plain_text
from fpcore.columnar.values import is_missing
from fpcore.encoding.parsing import filled_texts, parse_numbers, unread_marks
from fpcore.errors import ArgumentError, InputError

MICROSECOND = timedelta(microseconds=1)
NAIVE = pa.timestamp("us")
_AWARE = pa.timestamp("us", "UTC")
_SECOND = timedelta(seconds=1) // MICROSECOND
_DAY = timedelta(days=1) // MICROSECOND
_EPOCH = datetime(1970, 1, 1)
#: A format that gives a time outside these years has misread it, as when milliseconds are taken for seconds.
_FIRST_YEAR, _LAST_YEAR = 1700, 2199
_OFFSET = r"(?P<offset>Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)$"
_LONGEST_OFFSET = len("+00:00")
_ISO_DATE = r"^\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[T ]\d\d[\d:.]*"
#: Arrow's `strptime` reads these directives rightly on every platform. Python's reads the others.
_ARROW_DIRECTIVES = set("YymbBdaAHIpMS")

#: The format of seconds since 1970.
_EPOCH_SECONDS = "%s"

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


def as_timestamps(name: str, values: pa.Array, time_format: str | None) -> pa.Array:
    """A time column's values as timestamps in microseconds. Blank text is NULL."""
    type = values.type
    if not len(values):
        return pa.nulls(0, pa.timestamp("us", getattr(type, "tz", None)))
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        # One format may be given for several files or sheets, so it is no error that these values need none.
        try:
            return values.cast(
                options=pc.CastOptions(pa.timestamp("us", getattr(type, "tz", None)), allow_time_truncate=True)
            )
        except pa.ArrowInvalid as error:
            raise InputError(f"Column {name!r} holds a time that is out of range. Leave it out with where=.") from error
    if not (is_text(type) or (is_number(type) and time_format is not None)):
        raise InputError(
            f"Column {name!r} holds {type}, and time= needs dates, timestamps or text. "
            "For numbers such as 20260131, give time_format='%Y%m%d'. For seconds since 1970, give time_format='%s'."
        )
    texts = filled_texts(plain_text(values))
    timestamps = parse_times(name, texts, time_format)
    for place in np.flatnonzero(unread_marks(texts, timestamps)):
        advice = " Day and month are never guessed: give their order with time_format=, such as '%d/%m/%Y %H:%M'."
        raise InputError(
            f"Column {name!r} holds {texts[place].as_py()!r}, which is not {expected_time(time_format)}."
            + (advice if time_format is None else "")
        )
    return timestamps


def expected_time(time_format: str | None) -> str:
    """What `parse_times` reads, in words that follow "is not"."""
    if time_format is None:
        return "an ISO 8601 time such as 2026-01-31 14:05"
    form = "seconds since 1970" if time_format == _EPOCH_SECONDS else f"time_format={time_format!r}"
    return f"a time in {form} between the years {_FIRST_YEAR} and {_LAST_YEAR}"


def parse_times(name: str, texts: pa.Array, time_format: str | None) -> pa.Array:
    """Filled texts as timestamps, with NULL for each that is none. The zone is the offset that they share, or UTC."""
    if time_format is None:
        return _parse_iso(name, texts)
    timestamps = _parse_formatted(texts, _checked_format(time_format))
    micros = as_numpy(timestamps, np.int64)
    first, end = (_micros_of(datetime(year, 1, 1)) for year in (_FIRST_YEAR, _LAST_YEAR + 1))
    return as_arrow(micros, timestamps.type, as_mask(timestamps.is_valid()) & (first <= micros) & (micros < end))


def _parse_iso(name: str, texts: pa.Array) -> pa.Array:
    for type in NAIVE, _AWARE:
        with suppress(pa.ArrowInvalid):
            texts.drop_null()[:1].cast(type)  # A cast that fails still reads every text, and slowly.
            return texts.cast(type) if type == NAIVE else _in_common_zone(texts.cast(type), texts)
    # Arrow refuses the digits past a microsecond and a space before the offset, which some systems write.
    tidied = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1")
    tidied = pc.replace_substring_regex(tidied, " ([Z+-])", r"\1")
    naive, aware = (
        convert(null_unless(pc.match_substring_regex(tidied, pattern), tidied), type)
        for pattern, type in ((f"{_ISO_DATE}({_ISO_CLOCK})?$", NAIVE), (_ISO_DATE + _ISO_CLOCK + _OFFSET, _AWARE))
    )
    with_zone, without_zone = texts.filter(aware.is_valid()), texts.filter(naive.is_valid())
    if len(with_zone) and len(without_zone):
        raise InputError(
            f"Column {name!r} mixes times that have a zone, such as {with_zone[0].as_py()!r}, with others, such as "
            f"{without_zone[0].as_py()!r}. Give them all a zone, or none."
        )
    return _in_common_zone(aware, with_zone) if len(with_zone) else naive


def _in_common_zone(instants: pa.Array, texts: pa.Array) -> pa.Array:
    endings = pc.utf8_slice_codeunits(texts, -_LONGEST_OFFSET).unique().drop_null()
    return instants.view(pa.timestamp("us", _common_zone(_final_offsets(endings))))


def _final_offsets(texts: pa.Array) -> NDArray[np.int64]:
    """The offset from UTC that ends each text, in microseconds. It is 0 for a text that has none."""
    offsets = pc.struct_field(pc.extract_regex(texts, _OFFSET), "offset").dictionary_encode(null_encoding="encode")
    micros = [-_micros_of(datetime.fromisoformat(f"{_EPOCH}{each or ''}")) for each in offsets.dictionary.to_pylist()]
    return np.array(micros, np.int64)[as_numpy(offsets.indices, np.int32)]


def _common_zone(offsets: NDArray[np.int64]) -> str:
    """The zone of times with these offsets: the one offset that they share, or else UTC."""
    if not offsets.any() or (offsets != offsets[0]).any():
        return "UTC"
    return str(timezone(int(offsets[0]) * MICROSECOND)).removeprefix("UTC")


def _parse_formatted(texts: pa.Array, time_format: str) -> pa.Array:
    if time_format == _EPOCH_SECONDS:
        numbers = parse_numbers(texts)
        with np.errstate(over="ignore", invalid="ignore"):  # What overflows is outside the years that are kept.
            micros = np.rint(as_doubles(numbers) * _SECOND).astype(np.int64)
        return as_arrow(micros, _AWARE, as_mask(numbers.is_valid()))
    if time_format.endswith("%Z"):  # Letters such as CST name several zones, so the time stays as it is written.
        return _parse_formatted(pc.replace_substring_regex(texts, r"\s*[A-Za-z]+$", ""), time_format[:-2].rstrip())
    if time_format.endswith("%z"):
        clocks = pc.replace_substring_regex(texts, r"\s*" + _OFFSET, "")
        local = _parse_formatted(null_unless(pc.not_equal(clocks, texts), clocks), time_format[:-2].rstrip())
        return _with_offsets(local, _final_offsets(texts))
    if {"H", "p"} <= set(_directives_of(time_format)):  # With %H, strptime would ignore the PM of 1:05 PM.
        by_half_day = _parse_formatted(texts, time_format.replace("%H", "%I"))
        return pc.coalesce(by_half_day, _parse_clocks(texts, time_format).view(by_half_day.type))
    return _parse_clocks(texts, time_format)


def _parse_clocks(texts: pa.Array, time_format: str) -> pa.Array:
    """Parse with Arrow where it can be trusted, and otherwise with Python, which is strict but slow."""
    directives = set(_directives_of(time_format))
    micros, offsets = np.zeros((2, len(texts)), np.int64)
    present = as_mask(texts.is_valid()).copy()
    doubtful = present
    if directives <= _ARROW_DIRECTIVES:
        timestamps = pc.strptime(texts, time_format, "us", error_is_null=True)
        micros, present = as_numpy(timestamps, np.int64).copy(), as_mask(timestamps.is_valid()).copy()
        # Arrow takes 30 February for 2 March.
        late_day = as_mask(pc.match_substring_regex(texts, "29|30|31"))
        doubtful = present & late_day & (as_numpy(pc.day(timestamps), np.int64) <= 3)
    places = np.flatnonzero(doubtful)
    for place, text in zip(places, texts.take(as_arrow(places)).to_pylist(), strict=True):
        try:
            moment = datetime.strptime(text, time_format)
            micros[place] = _micros_of(moment.replace(tzinfo=None))
            offsets[place] = (moment.utcoffset() or timedelta()) // MICROSECOND
        except ValueError:
            present[place] = False
    local = as_arrow(micros, NAIVE, present)
    return _with_offsets(local, offsets) if "z" in directives else local


def _with_offsets(local: pa.Array, offsets: NDArray[np.int64]) -> pa.Array:
    present = as_mask(local.is_valid())
    return as_arrow(as_numpy(local, np.int64) - offsets, pa.timestamp("us", _common_zone(offsets[present])), present)


def local_times(timestamps: pa.Array, zone: str | None) -> pa.Array:
    """Timestamps in microseconds as the naive times that a clock in this zone shows."""
    if zone in (None, "UTC"):
        return timestamps.view(NAIVE)
    rules = _as_tzinfo(zone)
    # Python's dates end with the years 1 and 9999.
    limits = _micros_of(datetime.min) + _DAY, _micros_of(datetime.max) - _DAY

    def offsets_at(instants: NDArray[np.int64]) -> NDArray[np.int64]:
        distinct = as_arrow(instants.clip(*limits)).dictionary_encode()
        moments = (_EPOCH.replace(tzinfo=UTC) + each * MICROSECOND for each in distinct.dictionary.to_pylist())
        offsets = [(moment.astimezone(rules).utcoffset() or timedelta()) // MICROSECOND for moment in moments]
        return np.array(offsets, np.int64)[as_numpy(distinct.indices, np.int32)]

    present = as_mask(timestamps.is_valid())
    micros = np.where(present, as_numpy(timestamps, np.int64), 0)
    # Only on a day when the clocks change is each second looked up.
    midnights = micros // _DAY * _DAY
    offsets = offsets_at(midnights)
    changing = offsets != offsets_at(midnights + _DAY)
    offsets[changing] = offsets_at(micros[changing] // _SECOND * _SECOND)
    return as_arrow(micros + offsets, NAIVE, present)


def bound_micros(argument: str, bound: Any, zone: str | None) -> int:
    """A date, a datetime or ISO 8601 text, on the scale of a time column that has this zone."""
    moment = _as_moment(argument, bound)
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time(), None if zone is None else _as_tzinfo(zone))
    if moment.tzinfo is None and zone is not None:
        raise ArgumentError(
            f"{argument}= has no time zone, but the baskets' times have one ({zone}). Give it a zone, or give a date."
        )
    if moment.tzinfo is not None and zone is None:
        raise ArgumentError(f"{argument}= has a time zone, but the baskets' times have none. Leave the zone out.")
    return _micros_of(moment)


def _as_tzinfo(zone: str) -> tzinfo | None:
    """A zone as Arrow names it: an offset such as +02:00, or a name such as Europe/Paris."""
    if zone.startswith(("+", "-")):
        return datetime.strptime(zone, "%z").tzinfo
    return UTC if zone == "UTC" else ZoneInfo(zone)


def _as_moment(argument: str, bound: Any) -> date:
    moment = bound
    if isinstance(bound, np.datetime64):
        moment = (bound if np.datetime_data(bound.dtype)[0] in "YMWD" else bound.astype("datetime64[us]")).item()
    elif isinstance(bound, str):
        for parse in (date.fromisoformat, datetime.fromisoformat):
            with suppress(ValueError):
                return parse(bound)
    if not isinstance(moment, date) or is_missing(moment):
        raise ArgumentError(f"{argument}= must be a date, a datetime or text such as '2026-01-31', not {bound!r}.")
    return moment


def _micros_of(moment: datetime) -> int:
    return (moment - (_EPOCH if moment.tzinfo is None else _EPOCH.replace(tzinfo=UTC))) // MICROSECOND


def _directives_of(time_format: str) -> list[str]:
    return [letter for letter in _DIRECTIVE.findall(time_format) if letter != "%"]


def _checked_format(time_format: str) -> str:
    """Spell out the format's shorthands. Refuse a field that `strptime` could not use, and so would ignore."""
    spelled = _DIRECTIVE.sub(lambda match: _SHORTHANDS.get(match[1], f"%{match[1]}"), time_format.strip())
    if spelled != _EPOCH_SECONDS and (fault := _fault_of(spelled)):
        raise ArgumentError(f"time_format={time_format!r} cannot be meant: {fault}.")
    return spelled


def _fault_of(time_format: str) -> str | None:
    directives = _directives_of(time_format)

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
