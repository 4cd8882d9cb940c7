"""The year, month and weekday of a day since 1970, in the Gregorian calendar.

The functions use only `+ - * /` and the `floor` that they are given, so they compute with numbers and arrays, and also
build the expressions of an export. They count years from 1 March, so that a leap day is the last of its year.
"""

from collections.abc import Callable
from typing import Any

type Floor = Callable[[Any], Any]

_DAYS_BEFORE_EPOCH = 719_468  # from 1 March of the year 0
_DAYS_PER_400_YEARS = 146_097
_DAYS_PER_4_YEARS = 1461
_DAYS_PER_5_MONTHS = 153  # from March to July, and from August to December
_JANUARY_INDEX = 10  # among the months from March


def compute_year(day: Any, floor: Floor) -> Any:
    year, month_index = _split_from_march(day, floor)
    return year + floor(month_index / _JANUARY_INDEX)


def compute_month(day: Any, floor: Floor) -> Any:
    """Return 1 for January to 12 for December."""
    _, month_index = _split_from_march(day, floor)
    return month_index + 3 - floor(month_index / _JANUARY_INDEX) * 12


def compute_weekday(day: Any, floor: Floor) -> Any:
    """Return 1 for Monday to 7 for Sunday, as in ISO 8601. Day 0 is a Thursday."""
    days_since_monday = floor(day) + 3
    return days_since_monday - floor(days_since_monday / 7) * 7 + 1


def _split_from_march(day: Any, floor: Floor) -> tuple[Any, Any]:
    """Return the year that starts on the last 1 March, and the index from 0 of the month in that year."""
    gregorian_day = floor(day) + _DAYS_BEFORE_EPOCH
    century = floor((gregorian_day * 4 + 3) / _DAYS_PER_400_YEARS)
    julian_day = gregorian_day + century - floor(century / 4)  # as if every fourth year were a leap year
    year = floor((julian_day * 4 + 3) / _DAYS_PER_4_YEARS)
    day_of_year = julian_day - floor(year * _DAYS_PER_4_YEARS / 4)
    return year, floor((day_of_year * 5 + 2) / _DAYS_PER_5_MONTHS)


CALENDAR_FUNCTIONS = frozendict(year=compute_year, month=compute_month, weekday=compute_weekday)
