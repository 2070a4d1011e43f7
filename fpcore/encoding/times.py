"""Reads times, alike for `time=` and `where=`, and the bounds that a user sets on them.

No Arrow kernel that looks a zone up is called here, because Arrow has no database of zones on Windows.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_doubles, as_mask, as_numpy, is_number, is_text, null_unless, text_array
from fpcore.columnar.conversion import convert
from fpcore.columnar.text import join, plain_text
from fpcore.columnar.values import is_missing
from fpcore.encoding.parsing import filled_texts, parse_numbers, unread_marks
from fpcore.encoding.time_formats import EPOCH_SECONDS, checked_format, directives_of, formats_like
from fpcore.errors import ArgumentError, InputError
from fpcore.model.catalog import BasketTimes
from fpcore.model.notation import Notation, TimeUnit
from fpcore.model.times import DAY, MICROSECOND, SECOND

NAIVE = pa.timestamp("us")
_AWARE = pa.timestamp("us", "UTC")
_EPOCH = datetime(1970, 1, 1)
#: A format that gives a time outside these years has misread it, as when milliseconds are taken for seconds.
_FIRST_YEAR, _LAST_YEAR = 1700, 2199
_OFFSET = r"(?P<offset>Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)$"
_UTC_LETTERS = {"UTC", "GMT", "Z"}
_LONGEST_OFFSET = len("+00:00")
_ISO_DATE = r"^\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"[T ]\d\d[\d:.]*"
#: Arrow's `strptime` reads these directives rightly on every platform. Python's reads the others.
_ARROW_DIRECTIVES = set("YymbBdaAHIpMS")
#: Unlike a day and a month, none of these can be taken for another.
_USUAL_CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%Hh%M", "%H:%M:%S.%f")
#: Advice is tried on this many of a column's texts.
_TEXTS_TRIED = 2000


class ShopTimes(BasketTimes):
    """Times in the zone that the user named, so that a bound with no zone is taken to be in it."""


class _Unit(NamedTuple):
    micros: int
    #: What the number 0 stands for. Only a count of the time that has passed has a zone.
    start: datetime
    #: Times are rounded to this many microseconds, since a fraction of a day is not exact.
    step: int = 1
    #: A number of this other unit would give a plausible time in this one too.
    lookalikes: tuple[TimeUnit, ...] = ()


_UNITS: dict[TimeUnit, _Unit] = {
    "s": _Unit(SECOND, _EPOCH.replace(tzinfo=UTC)),
    "ms": _Unit(1000, _EPOCH.replace(tzinfo=UTC), lookalikes=("s",)),
    "us": _Unit(1, _EPOCH.replace(tzinfo=UTC), lookalikes=("s", "ms")),
    "excel": _Unit(DAY, datetime(1899, 12, 30), step=1000),
    "days": _Unit(DAY, _EPOCH, step=1000, lookalikes=("excel",)),
}
#: A number falls between these years in one unit at most.
_LIKELY_YEARS = 1991, 2059


def as_timestamps(name: str, values: pa.Array, notation: Notation) -> pa.Array:
    """A time column's values as timestamps in microseconds. Blank text is NULL."""
    type = values.type
    if not len(values):
        return pa.nulls(0, pa.timestamp("us", notation.time_zone or getattr(type, "tz", None)))
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        # One format may be given for several files or sheets, so it is no error that these values need none.
        options = pc.CastOptions(pa.timestamp("us", getattr(type, "tz", None)), allow_time_truncate=True)
        try:
            return in_zone(values.cast(options=options), notation.time_zone)
        except pa.ArrowInvalid as error:
            raise InputError(f"Column {name!r} holds a time that is out of range. Leave it out with where=.") from error
    if not (is_text(type) or is_number(type)):
        raise InputError(f"Column {name!r} holds {type}, and time= needs dates, timestamps, text or numbers.")
    texts = filled_texts(plain_text(values))
    timestamps = parse_times(name, texts, notation)
    for place in np.flatnonzero(unread_marks(texts, timestamps)):
        text = texts[place].as_py()
        raise InputError(
            f"Column {name!r} holds {text!r}, which is not {expected_time(notation)}. {_advice(text, texts, notation)}"
        )
    for other in _UNITS[notation.time_unit].lookalikes if notation.time_unit else ():
        if _are_likely(texts, other):
            raise InputError(
                f"Column {name!r} holds numbers such as {texts.drop_null()[0].as_py()}, which are of no likely year in "
                f"the unit {notation.time_unit!r}. Pass time_unit={other!r}."
            )
    return timestamps


def _are_likely(texts: pa.Array, unit: TimeUnit) -> bool:
    """Whether there are texts, and all are numbers that give a recent time in this unit."""
    times = _between_years(_parse_counts(texts.drop_null(), unit), *_LIKELY_YEARS)
    return len(times) > 0 and not times.null_count


def _advice(text: str, texts: pa.Array, notation: Notation) -> str:
    """Name the argument under which one of a column's texts would be read."""
    for unit in _UNITS:
        if _are_likely(text_array([text]), unit):
            return f"It looks like a count in the unit {unit!r}. If it is, pass time_unit={unit!r}."
    some = pa.concat_arrays([text_array([text]).cast(texts.type), texts[:: 1 + len(texts) // _TEXTS_TRIED].drop_null()])
    readings = {form: parse_times("", some, Notation(time_formats=(form,))) for form in formats_like(text)}
    choices = [repr(form) for form, times in readings.items() if not times.null_count] or [
        repr([*notation.time_formats, form] if notation.time_formats else form)
        for form, times in readings.items()
        if times[0].is_valid
    ]
    if not choices:
        return (
            "Give its format, as in time_format='%d/%m/%Y %H:%M', or for a number its time_unit=. Names of months must "
            "be English. If the line is one of units or notes, leave it out with where=."
        )
    return f"Day and month are never guessed: pass {' or '.join(f'time_format={each}' for each in choices)}."


def expected_time(notation: Notation) -> str:
    """What `parse_times` reads, in words that follow "is not"."""
    if notation.is_iso:
        return "an ISO 8601 time such as 2026-01-31 14:05"
    forms = [f"the format {each!r}" for each in notation.time_formats]
    forms += [f"the unit {notation.time_unit!r}"] if notation.time_unit else []
    zone = (
        f" and in the zone {notation.time_zone}" if any("%Z" in each for each in forms) and notation.time_zone else ""
    )
    return f"a time in {' or '.join(forms)} between the years {_FIRST_YEAR} and {_LAST_YEAR}{zone}"


def parse_times(name: str, texts: pa.Array, notation: Notation) -> pa.Array:
    """Filled texts as timestamps, with NULL for each that is none.

    Their zone is the notation's, or else the offset that they share, or UTC.
    """
    zone = notation.time_zone
    if notation.is_iso:
        readings = _parse_iso(texts)
    else:
        readings = [each for form in notation.time_formats for each in _readings(texts, checked_format(form), zone)]
        if notation.time_unit is not None:
            numbers = pc.replace_substring(texts, ",", ".") if notation.decimal == "," else texts
            readings.append(_parse_counts(numbers, notation.time_unit))
        readings = [_between_years(each, _FIRST_YEAR, _LAST_YEAR) for each in readings]
    return _merged(name, texts, [in_zone(each, zone) for each in readings])


def _merged(name: str, texts: pa.Array, readings: list[pa.Array]) -> pa.Array:
    """Each text's time in whichever reading has one. Readings that disagree are refused."""
    times, *others = [each for each in readings if each.null_count < len(each)] or readings[:1]
    for other in others:
        if (times.type.tz is None) != (other.type.tz is None):
            first, second = (texts.filter(each.is_valid())[0].as_py() for each in (times, other))
            raise InputError(
                f"Column {name!r} mixes times that have a zone with others, as in {first!r} and {second!r}. "
                "Name the zone of the others with time_zone=."
            )
        type = times.type if times.type == other.type else _AWARE
        times, other = times.view(NAIVE), other.view(NAIVE)
        if len(disputed := texts.filter(pc.not_equal(times, other))):
            raise InputError(
                f"Column {name!r} holds {disputed[0].as_py()!r}, which two formats read as different times. "
                "Keep only one of those in time_format=."
            )
        times = pc.coalesce(times, other).view(type)
    return times


def _between_years(timestamps: pa.Array, first_year: int, last_year: int) -> pa.Array:
    micros = as_numpy(timestamps, np.int64)
    first, end = (_micros_of(datetime(year, 1, 1)) for year in (first_year, last_year + 1))
    return as_arrow(micros, timestamps.type, as_mask(timestamps.is_valid()) & (first <= micros) & (micros < end))


def _parse_counts(texts: pa.Array, name: TimeUnit) -> pa.Array:
    unit, numbers = _UNITS[name], parse_numbers(texts, None).texts
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is outside the years that are kept.
        steps = np.rint(as_doubles(numbers) * (unit.micros // unit.step))
        micros = (steps * unit.step).clip(-(2**62), 2**62).astype(np.int64) + _micros_of(unit.start)
    return as_arrow(micros, NAIVE if unit.start.tzinfo is None else _AWARE, as_mask(numbers.is_valid()))


def _readings(texts: pa.Array, time_format: str, zone: str | None) -> list[pa.Array]:
    """Parse by one format. Given the shop's zone, a zone's letters must be its own, or else UTC's."""
    times = _parse_formatted(texts, time_format)
    if zone is None or not time_format.endswith("%Z"):
        return [times]
    letters = pc.struct_field(pc.extract_regex(texts, "(?P<letters>[A-Za-z]+)$"), "letters")
    own = {str(datetime(date.today().year, month, 15, tzinfo=ZoneInfo(zone)).tzname()) for month in (1, 7)}
    is_utc, is_own = (pc.is_in(letters, text_array(sorted(each))) for each in (_UTC_LETTERS, own - _UTC_LETTERS))
    return [null_unless(is_utc, times).view(_AWARE), null_unless(is_own, times)]


def read_dates_and_clocks(
    names: tuple[str, ...], dates: pa.Array, clocks: pa.Array, notation: Notation
) -> tuple[pa.Array, NDArray[np.int64]]:
    """The midnight of each date, with no zone, and the microseconds from midnight to each time of day."""
    date_name, clock_name = names
    days = as_timestamps(date_name, dates, replace(notation, time_zone=None))
    days = local_times(days, days.type.tz)
    if (as_numpy(days.drop_null(), np.int64) % DAY).any():
        raise InputError(f"Column {date_name!r} has times of day already, so give it alone as time=.")
    if pa.types.is_time(clocks.type) or pa.types.is_duration(clocks.type):
        type = pa.time64("us") if pa.types.is_time(clocks.type) else pa.duration("us")
        return days, as_numpy(clocks.cast(type, safe=False), np.int64)
    texts = filled_texts(plain_text(clocks))
    micros, unread = np.zeros(len(texts), np.int64), np.flatnonzero(as_mask(texts.is_valid()))
    for form in notation.clock_formats or _USUAL_CLOCKS:
        on_first_day = join(f"{_EPOCH.date()} ", texts.take(as_arrow(unread)).cast(pa.string()))
        times = _parse_formatted(on_first_day, checked_format(f"%Y-%m-%d {form}"))
        micros[unread] = as_numpy(times, np.int64)
        unread = unread[as_mask(times.is_null())]
    for place in unread:
        raise InputError(
            f"Column {clock_name!r} holds {texts[place].as_py()!r}, which is not a time of day such as 14:05. Give "
            "time= the date's column first, and time_format= both formats in one, such as '%d/%m/%Y %H.%M'."
        )
    return days, micros


def _parse_iso(texts: pa.Array) -> list[pa.Array]:
    for type in NAIVE, _AWARE:
        with suppress(pa.ArrowInvalid):
            texts.drop_null()[:1].cast(type)  # A cast that fails still reads every text, and slowly.
            return [texts.cast(type) if type == NAIVE else _in_common_zone(texts.cast(type), texts)]
    # Arrow refuses the digits past a microsecond and a space before the offset, which some systems write.
    tidied = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1")
    tidied = pc.replace_substring_regex(tidied, " ([Z+-])", r"\1")
    naive, aware = (
        convert(null_unless(pc.match_substring_regex(tidied, pattern), tidied), type)
        for pattern, type in ((f"{_ISO_DATE}({_ISO_CLOCK})?$", NAIVE), (_ISO_DATE + _ISO_CLOCK + _OFFSET, _AWARE))
    )
    return [naive, _in_common_zone(aware, texts.filter(aware.is_valid()))]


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
    if time_format == EPOCH_SECONDS:
        return _parse_counts(texts, "s")
    if time_format.endswith("%Z"):  # Letters such as CST name several zones, so the time stays as it is written.
        return _parse_formatted(pc.replace_substring_regex(texts, r"\s*[A-Za-z]+$", ""), time_format[:-2].rstrip())
    if time_format.endswith("%z"):
        clocks = pc.replace_substring_regex(texts, r"\s*" + _OFFSET, "")
        local = _parse_formatted(null_unless(pc.not_equal(clocks, texts), clocks), time_format[:-2].rstrip())
        return _with_offsets(local, _final_offsets(texts))
    if {"H", "p"} <= set(directives_of(time_format)):  # With %H, strptime would ignore the PM of 1:05 PM.
        by_half_day = _parse_formatted(texts, time_format.replace("%H", "%I"))
        return pc.coalesce(by_half_day, _parse_clocks(texts, time_format).view(by_half_day.type))
    return _parse_clocks(texts, time_format)


def _parse_clocks(texts: pa.Array, time_format: str) -> pa.Array:
    """Parse with Arrow where it can be trusted, and otherwise with Python, which is strict but slow."""
    directives = set(directives_of(time_format))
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
    return _shifted(timestamps, NAIVE, lambda utc: utc.replace(tzinfo=UTC).astimezone(rules).utcoffset() or timedelta())


def in_zone(timestamps: pa.Array, zone: str | None) -> pa.Array:
    """Put timestamps in a zone, if one is given. A naive time that its clocks show twice is taken as the first."""
    if zone is None:
        return timestamps
    if timestamps.type.tz is not None:
        return timestamps.view(pa.timestamp("us", zone))
    rules = ZoneInfo(zone)
    return _shifted(timestamps, pa.timestamp("us", zone), lambda local: -(rules.utcoffset(local) or timedelta()))


def _shifted(timestamps: pa.Array, type: pa.DataType, shift_at: Callable[[datetime], timedelta]) -> pa.Array:
    """Move each timestamp by a zone's offset, which `shift_at` gives for its naive value."""
    # Python's dates end with the years 1 and 9999.
    limits = _micros_of(datetime.min) + DAY, _micros_of(datetime.max) - DAY

    def shifts_at(instants: NDArray[np.int64]) -> NDArray[np.int64]:
        distinct = as_arrow(instants.clip(*limits)).dictionary_encode()
        shifts = [shift_at(_EPOCH + each * MICROSECOND) // MICROSECOND for each in distinct.dictionary.to_pylist()]
        return np.array(shifts, np.int64)[as_numpy(distinct.indices, np.int32)]

    present = as_mask(timestamps.is_valid())
    micros = np.where(present, as_numpy(timestamps, np.int64), 0)
    # Only on a day when the clocks change is each second looked up.
    midnights = micros // DAY * DAY
    shifts = shifts_at(midnights)
    changing = shifts != shifts_at(midnights + DAY)
    shifts[changing] = shifts_at(micros[changing] // SECOND * SECOND)
    return as_arrow(micros + shifts, type, present)


def bound_micros(argument: str, bound: Any, times: BasketTimes) -> int:
    """A date, a datetime or ISO 8601 text, on the scale of these times."""
    moment, zone = _as_moment(argument, bound), times.zone
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time(), None if zone is None else _as_tzinfo(zone))
    if moment.tzinfo is None and zone is not None and isinstance(times, ShopTimes):
        moment = moment.replace(tzinfo=_as_tzinfo(zone))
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
