"""Parsing of dates and timestamps in common formats."""

import math
import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import lru_cache

from kbl.model.cell_formats import DateOrder
from kbl.model.literals import to_epoch_days
from kbl.model.times import MAX_TIMESTAMP, MIN_TIMESTAMP, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from kbl.readers.type_inference.clock_times import read_exact_time
from kbl.readers.type_inference.numbers import MISSING_VALUE_TEXTS, CellError, convert_to_ascii

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = frozendict(
    (spelling, month)
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name[:3], name[:4], name)  # sep, sept, september
)
_TIME_AND_ZONE = re.compile(
    r"(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?) ?"
    r"(?P<zone>Z|(?:UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?)",
    re.IGNORECASE | re.ASCII,
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATE_FORMATS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",  # 2021-03-04
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",  # 20210304
        rf"{_WEEKDAY}{_DAY}[-/ ]?(?P<month>[a-z]+)\.?,?[-/ ]?{_YEAR}",  # Thu, 4 Mar 2021
        rf"{_WEEKDAY}(?P<month>[a-z]+)\.?[-/ ]{_DAY},?[-/ ]{_YEAR}",  # March 4th, 2021
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",  # 4.3.2021
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # 04.03.21
        rf"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2{_YEAR}",  # 04/03/2021 or 03/04/2021
    )
]
_VERSION_NUMBER = re.compile(r"\d\d?\.\d\d?\.\d\d?|\d{4}\.(?:\d\.\d+|\d\d\.\d)")  # 10.11.12, or 2021.3.4
_MAX_TIMESTAMP_LENGTH = 60  # bounds regex backtracking
_MONTHS_PER_YEAR = 12
_CACHED_TIME_COUNT = SECONDS_PER_DAY
_CACHED_DATE_COUNT = 2**14  # the days of 45 years


def read_date(text: str, order: str | None = None, first_year: int | None = None) -> float:
    """Return the days since 1970-01-01, or NaN for an unknown value. Of a timestamp, it is the written date."""
    if text.casefold() in MISSING_VALUE_TEXTS:
        return math.nan
    date_text, time_text = _split_time(text)
    days = _read_days(date_text, order, first_year)
    _read_clock(time_text)  # raises for an invalid time
    return days


def read_timestamp(
    text: str, order: str | None = None, first_year: int | None = None, zone: str | None = None
) -> float:
    """Return the seconds since 1970-01-01T00:00, or NaN for an unknown value. With `zone`, the result is in UTC."""
    if text.casefold() in MISSING_VALUE_TEXTS:
        return math.nan
    date_text, time_text = _split_time(text)
    midnight = int(_read_days(date_text, order, first_year)) * SECONDS_PER_DAY
    clock_seconds, has_offset = _read_clock(time_text)
    check_zone(has_offset, zone)
    seconds = float(midnight + clock_seconds)
    if not MIN_TIMESTAMP <= seconds < MAX_TIMESTAMP + 1:
        raise CellError("is outside the years 1 to 9999")
    return seconds


def check_zone(has_offset: bool, zone: str | None) -> None:
    """Raise `CellError` unless a timestamp has a UTC offset exactly if its column has a `zone`."""
    if has_offset and not zone:
        hint = "write local times without an offset; if all timestamps have one"
        raise CellError("has a UTC offset, but the column holds local times", hint, "zone: utc")
    if zone and not has_offset:
        raise CellError("has no UTC offset, but the column is in UTC", "add one, such as Z or +01:00")


def has_utc_offset(text: str) -> bool:
    match = _TIME_AND_ZONE.fullmatch(_split_time(text)[1])
    return bool(match and match["zone"])


def looks_like_date(text: str) -> bool:
    """Return whether `text` has the syntax of a date or timestamp, and not also that of a version number."""
    date_text, _ = _split_time(text)
    return _match_date(date_text) is not None and not _VERSION_NUMBER.fullmatch(text)


def infer_date_order(texts: Iterable[str]) -> DateOrder | None:
    """Return the order that the first date with a day above 12 proves, or None."""
    for text in texts:
        if "/" not in text[:3] and "-" not in text[:3]:  # the first field has over two characters
            continue
        fields = _match_date(_split_time(text)[0]) or {}
        if "first" in fields and (order := _get_proven_order(int(fields["first"]), int(fields["second"]))):
            return order
    return None


def _get_proven_order(first: int, second: int) -> DateOrder | None:
    if second <= _MONTHS_PER_YEAR < first:
        return "dmy"
    if first <= _MONTHS_PER_YEAR < second:
        return "mdy"
    return None


def _split_time(text: str) -> tuple[str, str]:
    """Return the text of the date, and that of the time and zone that follow it, which may be empty."""
    text = convert_to_ascii(text)
    colon_index = text.find(":")
    if colon_index < 0 or len(text) > _MAX_TIMESTAMP_LENGTH:
        return text, ""
    date_and_separator = text[:colon_index].rstrip("0123456789")
    if not date_and_separator.endswith((" ", "T", "t")):
        return text, ""
    return date_and_separator[:-1].rstrip(", "), text[len(date_and_separator) :]


@lru_cache(_CACHED_TIME_COUNT)
def _read_clock(text: str) -> tuple[int | Decimal, bool]:
    """Return the seconds from midnight to a time, less its UTC offset, and whether it has one."""
    if not text:
        return 0, False
    match = _TIME_AND_ZONE.fullmatch(text)
    if match is None:
        raise CellError("does not end in a time such as 09:30 or 09:30:15+01:00")
    offset = int(match["hours"] or 0) * SECONDS_PER_HOUR + int(match["minutes"] or 0) * SECONDS_PER_MINUTE
    if match["sign"] == "-":
        offset = -offset
    return read_exact_time(match["time"]) - offset, bool(match["zone"])


@lru_cache(_CACHED_DATE_COUNT)
def _match_date(text: str) -> dict[str, str] | None:
    if len(text) > _MAX_TIMESTAMP_LENGTH:
        return None
    for pattern in _DATE_FORMATS:
        if match := pattern.fullmatch(text):
            fields = match.groupdict()
            month = fields.get("month", "1")
            return fields if month.isdecimal() or month.lower() in _MONTH_NUMBERS else None
    return None


@lru_cache(_CACHED_DATE_COUNT)
def _read_days(text: str, order: str | None, first_year: int | None) -> float:
    fields = _match_date(text)
    if fields is None:
        raise CellError("is not a date such as 2021-03-04")
    if "day" in fields:
        day, month = int(fields["day"]), int(_MONTH_NUMBERS.get(fields["month"].lower(), fields["month"]))
    else:
        day, month = _order_day_and_month(int(fields["first"]), int(fields["second"]), order)
    year = _read_year(fields["year"], first_year)
    try:
        return to_epoch_days(date(year, month, day))
    except ValueError:
        reason = f"is not a date in the order {order}" if order and "first" in fields else "is not a date"
        raise CellError(reason) from None


def _order_day_and_month(first: int, second: int, order: str | None) -> tuple[int, int]:
    order = order or _get_proven_order(first, second)
    if order is None and first != second and max(first, second) <= _MONTHS_PER_YEAR:
        hint = "write dates as 2021-03-04; or, with dmy for the day first and mdy for the month first"
        raise CellError("could have the day or the month first", hint, "order: dmy")
    return (second, first) if order == "mdy" else (first, second)


def _read_year(text: str, first_year: int | None) -> int:
    if len(text) > 2:
        return int(text)
    if first_year is None:
        hint = "write all four digits; or, with the earliest year that two digits can mean"
        raise CellError("has a two-digit year, so its century is unknown", hint, "first_year: 1950")
    return first_year + (int(text) - first_year) % 100
