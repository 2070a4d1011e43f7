"""Reads a time column, and the bounds that a user sets on it."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_mask, as_numpy, is_number, is_text, text_scalar
from fpcore.columnar.conversion import convert
from fpcore.columnar.text import plain_text
from fpcore.columnar.values import is_missing
from fpcore.errors import ArgumentError, InputError

MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
#: ISO 8601 text that ends in a time of day with an offset from UTC.
_WITH_OFFSET = r"[T ]\d\d[\d:.]*(?P<offset>Z|[+-]\d\d(?::?\d\d)?)$"


def as_timestamps(name: str, values: pa.Array, time_format: str | None) -> pa.Array:
    """A time column's values, none of them NULL, as timestamps in microseconds."""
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
    if time_format is not None and (is_text(type) or is_number(type)):
        return _parse_formatted(name, pc.utf8_trim_whitespace(plain_text(values)), time_format)
    if is_text(type):
        return _parse_iso(name, pc.utf8_trim_whitespace(values))
    raise InputError(
        f"Column {name!r} holds {type}, and time= needs dates, timestamps or text. "
        "For numbers such as 20260131, give time_format='%Y%m%d'. For seconds since 1970, give time_format='%s'."
    )


def _parse_iso(name: str, texts: pa.Array) -> pa.Array:
    offsets = pc.struct_field(pc.extract_regex(texts, _WITH_OFFSET), "offset")
    zone = None if offsets.null_count == len(texts) else _common_zone(offsets.drop_null())
    # Arrow refuses the digits past a microsecond, which some systems write.
    texts = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1")
    timestamps = _cast_or_none(texts, pa.timestamp("us", zone))
    if timestamps is not None:
        return timestamps
    if zone is not None and offsets.null_count:
        aware, naive = texts.filter(offsets.is_valid())[0].as_py(), texts.filter(offsets.is_null())[0].as_py()
        raise InputError(
            f"Column {name!r} mixes times that have a zone, such as {aware!r}, with others, such as {naive!r}. "
            "Give them all a zone, or none."
        )
    while len(texts) > 1:
        half = len(texts) // 2
        is_sound = _cast_or_none(texts[:half], pa.timestamp("us", zone)) is not None
        texts = texts[half:] if is_sound else texts[:half]
    raise InputError(
        f"Column {name!r} holds {texts[0].as_py()!r}, which is not an ISO 8601 time such as 2026-01-31 14:05. "
        "Day and month are never guessed: give their order with time_format=, such as '%d/%m/%Y %H:%M'."
    )


def _cast_or_none(values: pa.Array, type: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        return values.cast(type)
    return None


def _common_zone(offsets: pa.Array) -> str:
    """The zone of text with these offsets: the one offset that they share, or else UTC."""
    zones = {
        datetime.fromisoformat(f"2000-01-01T00:00{offset}").strftime("%z")
        for offset in offsets.unique().to_pylist()
        if offset[1:3] < "24"
    }
    if len(zones) != 1 or (zone := zones.pop()) == "+0000":
        return "UTC"
    return f"{zone[:3]}:{zone[3:]}"


def _parse_formatted(name: str, texts: pa.Array, time_format: str) -> pa.Array:
    def refuse(text: str) -> NoReturn:
        raise InputError(f"Column {name!r} holds {text!r}, which is not a time in time_format={time_format!r}.")

    def parse_one(text: str) -> int:
        try:
            return _micros_of(datetime.strptime(text, time_format))
        except (ValueError, re.error):  # The second is for a format that has a field twice.
            refuse(text)

    if time_format == "%s":
        seconds = convert(texts, pa.float64())
        timestamps = pc.round(pc.multiply(seconds, text_scalar("1e6").cast(pa.float64())))
        timestamps = convert(timestamps, pa.int64()).cast(pa.timestamp("us", "UTC"))
    elif "%f" in time_format:  # Arrow's parser knows no fractions of a second.
        micros = np.fromiter(map(parse_one, texts.to_pylist()), np.int64)
        timestamps = as_arrow(micros, pa.timestamp("us", "UTC" if "%z" in time_format else None))
    else:
        timestamps = pc.strptime(texts, time_format, "us", error_is_null=True)
        for text in texts.filter(_may_be_misread(texts, timestamps)).to_pylist():
            parse_one(text)
    if timestamps.null_count:
        refuse(texts.filter(timestamps.is_null())[0].as_py())
    return timestamps


def _may_be_misread(texts: pa.Array, timestamps: pa.Array) -> pa.Array:
    """Marks what Python's strict parser must check. Arrow's takes 30 February for 2 March, and 26 for the year 26."""
    late_day = as_mask(pc.match_substring_regex(texts, "29|30|31"))
    early_day = as_numpy(pc.day(timestamps), np.int64) <= 3
    early_year = as_numpy(pc.year(timestamps), np.int64) < 1000
    return as_arrow(((late_day & early_day) | early_year).view(np.uint8)).cast(pa.bool_())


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
