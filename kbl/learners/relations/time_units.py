"""Recognition of time columns, and of the unit in which each states a time."""

import re

from kbl.learners.relations.schema import SchemaColumn
from kbl.logic.columnar.constants import to_magnitudes
from kbl.model.attributes import Kind
from kbl.model.columns import Array
from kbl.readers.type_inference.column_names import is_code_name, split_words
from kbl.readers.type_inference.dates import looks_like_date
from kbl.readers.type_inference.domains import SAMPLE_SIZE, matches_mostly

# Any other unit is one of _EPOCH_SCALES, or the name of a counted period, such as `week`.
SHORT_NUMERAL = "YYMMDD numbers"
MONTHS = "YYYYMM numbers"
TEXT = "text"
_CALENDAR = "dates"
_LONG_NUMERAL = "YYYYMMDD numbers"
_TIMESTAMP_NUMERAL = "YYYYMMDDhhmmss numbers"
_NUMBER = "plain numbers"

_EPOCH_SCALES = frozendict(
    {"Unix seconds": 1, "Unix milliseconds": 10**3, "Unix microseconds": 10**6, "Unix nanoseconds": 10**9}
)
_MIN_EPOCH_SECONDS, _MAX_EPOCH_SECONDS = 315_532_800, 4_102_444_800  # the years 1980 and 2100
_MIN_YEAR, _MAX_YEAR = 1800, 2200

_MOMENT_WORDS = frozenset({"date", "datetime", "timestamp", "ts", "epoch", "at", "on", "dt", "日期"})
_PERIOD_WORDS = frozenset({"time", "step", "period", "day", "week", "month", "year"})
# With a regular past participle such as `created`, these suggest a time if the values do too.
_EVENT_WORDS = _MOMENT_WORDS | _PERIOD_WORDS | {"unix", "unixtime", "when", "start", "end", "paid", "sent", "seen"}

_YEAR = r"(?:19|20)\d\d"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Periods of a year, such as 2024-03, 2024-W10 and March 2024, and timestamps in formats that no reader parses.
_PERIOD_TEXT = re.compile(
    rf"{_YEAR}(?:[-/](?:0[1-9]|1[0-2])|[- ]?[wq]\d\d?)|(?:{_MONTH_NAME}|q[1-4]|0[1-9]|1[0-2])[-/ ]{_YEAR}",
    re.IGNORECASE,
)
_TIMESTAMP_TEXT = re.compile(rf"(?=.*{_YEAR})(?=.*\d:\d\d).{{,40}}|{_YEAR}\d{{4}}[t _]\d{{4,6}}z?", re.IGNORECASE)


def find_time_unit(column: SchemaColumn) -> str | None:
    """Return how `column` states a time, or None if neither its cells nor its name suggest one."""
    if column.kind in (Kind.DATE, Kind.TIMESTAMP):
        return _CALENDAR
    if is_code_name(column.name) or not len(column.distinct_codes):
        return None
    words = split_words(column.name) or [""]
    has_moment_name = words[-1] in _MOMENT_WORDS or words[0] == "date"
    if column.kind is Kind.NOMINAL:
        return _find_text_unit(column, has_moment_name)
    if column.kind not in (Kind.INTEGER, Kind.NUMBER):
        return None
    has_event_name = any(word in _EVENT_WORDS or word.endswith("ed") for word in words)
    if column.kind is Kind.INTEGER and (
        unit := _find_numeral_unit(column.distinct_codes, has_moment_name, has_event_name)
    ):
        return unit
    if has_event_name and (unit := _find_epoch_unit(to_magnitudes(column.distinct_codes))):
        return unit
    if has_moment_name:
        return _NUMBER
    return words[-1] if words[-1] in _PERIOD_WORDS else None


def is_moment(column: SchemaColumn) -> bool:
    """Return whether `column` holds points in time, as opposed to counted periods or anything else."""
    return find_time_unit(column) not in (None, *_PERIOD_WORDS)


def get_comparison_unit(column: SchemaColumn) -> str:
    """Return the unit of `column` as a time column. Two columns compare if it is the same, and is not `TEXT`."""
    if column.kind is Kind.NOMINAL:
        return TEXT
    unit = find_time_unit(column)
    return _NUMBER if unit is None or unit in _PERIOD_WORDS else unit


def _find_text_unit(column: SchemaColumn, has_moment_name: bool) -> str | None:
    """Return the unit of unparsed times, such as dates of unknown order, or `050310` under a date's name."""

    def is_time_text(text: str) -> bool:
        return has_moment_name if text.isdigit() else looks_like_date(text) or bool(_TIMESTAMP_TEXT.fullmatch(text))

    texts = list(map(str, column.pool.decode(column.distinct_codes[-SAMPLE_SIZE:])))
    if matches_mostly(is_time_text, texts):
        return TEXT
    return MONTHS if matches_mostly(lambda text: bool(_PERIOD_TEXT.fullmatch(text)), texts) else None


def _find_numeral_unit(numbers: Array, has_moment_name: bool, has_event_name: bool) -> str | None:
    """Return the unit of sorted integers whose digits are all the fields of a date."""
    if _are_dates(numbers, _MIN_YEAR, _MAX_YEAR):
        return _LONG_NUMERAL
    if _are_dates(numbers // 1_000_000, _MIN_YEAR, _MAX_YEAR):
        return _TIMESTAMP_NUMERAL
    min_year = 0 if has_moment_name else 10  # a leading zero was lost
    if numbers[-1] >= 10_000 and _are_dates(numbers, min_year, 99):
        return SHORT_NUMERAL
    return MONTHS if has_event_name and _are_dates(numbers * 100 + 1, _MIN_YEAR, _MAX_YEAR) else None


def _are_dates(numbers: Array, min_year: int, max_year: int) -> bool:
    years, months, days = numbers // 10_000, numbers // 100 % 100, numbers % 100
    is_valid = (years >= min_year) & (years <= max_year) & (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    return bool(is_valid.all())


def _find_epoch_unit(numbers: Array) -> str | None:
    """Return the unit in which the positive `numbers` are Unix times. Zero and -1 are common marks of a missing one."""
    numbers = numbers[numbers > 0]
    for unit, scale in _EPOCH_SCALES.items():
        if len(numbers) and numbers.min() / scale >= _MIN_EPOCH_SECONDS and numbers.max() / scale < _MAX_EPOCH_SECONDS:
            return unit
    return None
