"""Parsing of times of day and durations in common formats."""

import math
import re
from decimal import Decimal

from kbl.model.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from kbl.readers.type_inference.numbers import MISSING_VALUE_TEXTS, CellError, convert_to_ascii

_HOURS_PER_HALF_DAY = 12
_TIME = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE | re.ASCII,
)
_AMOUNT = r"\d{1,18}(?:\.\d+)?"
_SECONDS_BY_UNIT = frozendict(
    weeks=7 * SECONDS_PER_DAY, days=SECONDS_PER_DAY, hours=SECONDS_PER_HOUR, minutes=SECONDS_PER_MINUTE, seconds=1
)
_UNIT_DURATION = re.compile(  # 1h30m, or 2 weeks 3 days
    rf"(?P<sign>[-+]?)(?=\d)(?:(?P<weeks>{_AMOUNT}) ?weeks?,? ?)?(?:(?P<days>{_AMOUNT}) ?(?:d|[Dd]ays?),? ?)?"
    rf"(?:(?P<hours>{_AMOUNT}) ?(?:h|hrs?|[Hh]ours?),? ?)?(?:(?P<minutes>{_AMOUNT}) ?(?:m|mins?|[Mm]inutes?),? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?(?:s|secs?|[Ss]econds?))?",
    re.ASCII,
)
_ISO_DURATION = re.compile(  # P40DT1H30M
    rf"(?P<sign>[-+]?)P(?=T?\d)(?:(?P<weeks>{_AMOUNT})W)?(?:(?P<days>{_AMOUNT})D)?"
    rf"(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?",
    re.ASCII,
)
_CLOCK_DURATION = re.compile(  # 36:15, or -1 days +23:00:00 as pandas writes it, in which the days have their own sign
    r"(?:(?P<signed_days>-?\d{1,18}) days?,? )?(?P<sign>[-+]?)"
    r"(?P<hours>\d{1,18}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?",
    re.ASCII,
)


def read_time(text: str) -> float:
    """Return the seconds since midnight, or NaN for an unknown value.

    >>> read_time("8:05"), read_time("08:05:00"), read_time("12:30 AM")
    (29100.0, 29100.0, 1800.0)
    """
    if text.casefold() in MISSING_VALUE_TEXTS:
        return math.nan
    return float(read_exact_time(convert_to_ascii(text)))


def read_exact_time(text: str) -> int | Decimal:
    """Return the seconds since midnight, without rounding. Raise `CellError` if `text` is not a time of day."""
    match = _TIME.fullmatch(text)
    if not match or not (match["minute"] or match["half"]):
        raise CellError("is not a time such as 09:30")
    hour = int(match["hour"])
    if hour > (_HOURS_PER_HALF_DAY if match["half"] else 23):
        raise CellError("is not a time from 00:00 to 23:59")
    if match["half"]:
        hour = hour % _HOURS_PER_HALF_DAY + (_HOURS_PER_HALF_DAY if match["half"] in "pP" else 0)
    second_text = match["second"] or "0"
    seconds = int(second_text) if second_text.isdecimal() else Decimal(second_text.replace(",", "."))
    return hour * SECONDS_PER_HOUR + int(match["minute"] or 0) * SECONDS_PER_MINUTE + seconds


def read_duration(text: str) -> float:
    """Return the seconds of a duration, or NaN for an unknown value.

    >>> read_duration("1h30m"), read_duration("90 min"), read_duration("PT1H30M"), read_duration("0 days 01:30:00")
    (5400.0, 5400.0, 5400.0, 5400.0)
    """
    if text.casefold() in MISSING_VALUE_TEXTS:
        return math.nan
    if text == "0":
        return 0.0
    text = convert_to_ascii(text)
    match = _UNIT_DURATION.fullmatch(text) or _CLOCK_DURATION.fullmatch(text) or _ISO_DURATION.fullmatch(text)
    if not match:
        raise CellError("is not a duration such as 40d or 1h30m")
    fields = match.groupdict("0")
    seconds = sum(Decimal(fields.get(unit, "0")) * unit_seconds for unit, unit_seconds in _SECONDS_BY_UNIT.items())
    if fields["sign"] == "-":
        seconds = -seconds
    return float(seconds + int(fields.get("signed_days", "0")) * SECONDS_PER_DAY)
