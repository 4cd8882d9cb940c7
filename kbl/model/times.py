"""Formatting and parsing of times of day, timestamps and durations, which are held as float seconds.

Formatted text parses back to the same float. A parser raises `ValueError` for any other syntax.
"""

import re
from datetime import date, timedelta
from decimal import Decimal

from kbl.model.literals import EPOCH, to_epoch_days

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400
MIN_EPOCH_DAY = to_epoch_days(date.min)
MAX_EPOCH_DAY = to_epoch_days(date.max)
MIN_TIMESTAMP = MIN_EPOCH_DAY * SECONDS_PER_DAY
MAX_TIMESTAMP = (MAX_EPOCH_DAY + 1) * SECONDS_PER_DAY - 1

# The steps to which a threshold or an example value in seconds is rounded, coarsest first: 1d, 6h, 1h, 30m, 15m, ...
ROUNDING_STEPS = (SECONDS_PER_DAY, 6 * SECONDS_PER_HOUR, SECONDS_PER_HOUR, 1800, 900, 300, SECONDS_PER_MINUTE, 15, 5, 1)

_SECONDS_BY_UNIT = frozendict(d=SECONDS_PER_DAY, h=SECONDS_PER_HOUR, m=SECONDS_PER_MINUTE, s=1)
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_DURATION = re.compile(r"[-+]?(?=[0-9])" + "".join(rf"(?:(?P<{unit}>{_AMOUNT}){unit})?" for unit in _SECONDS_BY_UNIT))
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")


def parse_time(text: str) -> float:
    """Return the seconds since midnight of `9:30`, `09:30:15` or `09:30:15.25`."""
    return float(_parse_exact_time(text))


def parse_timestamp(text: str) -> float:
    """Return the seconds since 1970-01-01T00:00 of `2024-03-04T09:15`. A date alone is its midnight."""
    date_text, separator, time_text = text.partition("T")
    seconds = (date.fromisoformat(date_text) - EPOCH).days * SECONDS_PER_DAY
    return float(seconds + _parse_exact_time(time_text) if separator else seconds)


def parse_duration(text: str) -> float:
    """Return the seconds of `40d`, `1h30m` or `-0.5s`."""
    match = _DURATION.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not a duration")
    seconds = sum(Decimal(amount) * _SECONDS_BY_UNIT[unit] for unit, amount in match.groupdict("0").items())
    return float(-seconds if text.startswith("-") else seconds)


def format_time(seconds: float) -> str:
    """Return `09:30`, with the seconds and their fraction only if they are not zero."""
    return _format_exact_time(_to_decimal(seconds))


def format_timestamp(seconds: float) -> str:
    days = int(seconds // SECONDS_PER_DAY)
    time_text = _format_exact_time(_to_decimal(seconds) - days * SECONDS_PER_DAY)
    return f"{EPOCH + timedelta(days=days)}T{time_text}"


def format_duration(seconds: float) -> str:
    """Return `40d` or `1h30m`, without the units whose amount is zero."""
    whole_seconds, fraction = _split_fraction(_to_decimal(abs(seconds)))
    days, whole_seconds = divmod(whole_seconds, SECONDS_PER_DAY)
    hours, whole_seconds = divmod(whole_seconds, SECONDS_PER_HOUR)
    minutes, whole_seconds = divmod(whole_seconds, SECONDS_PER_MINUTE)
    amounts = (days, hours, minutes, f"{whole_seconds}{fraction}")
    text = "".join(f"{amount}{unit}" for amount, unit in zip(amounts, _SECONDS_BY_UNIT) if str(amount) != "0")
    sign = "-" if seconds < 0 else ""
    return sign + (text or "0s")


def _parse_exact_time(text: str) -> Decimal:
    match = _TIME.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not a time of day")
    hours, minutes, seconds = match.groups("0")
    return int(hours) * SECONDS_PER_HOUR + int(minutes) * SECONDS_PER_MINUTE + Decimal(seconds)


def _format_exact_time(seconds: Decimal) -> str:
    whole_seconds, fraction = _split_fraction(seconds)
    minutes, whole_seconds = divmod(whole_seconds, SECONDS_PER_MINUTE)
    text = f"{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{whole_seconds:02}{fraction}" if whole_seconds or fraction else text


def _to_decimal(seconds: float) -> Decimal:
    """Return the shortest decimal that converts back to `seconds`."""
    return Decimal(repr(float(seconds)))


def _split_fraction(seconds: Decimal) -> tuple[int, str]:
    """Return the integer part of non-negative `seconds`, and the fraction as text such as `.25`, or an empty text."""
    fraction_digits = f"{seconds:f}".partition(".")[2].rstrip("0")
    return int(seconds), f".{fraction_digits}" if fraction_digits else ""
