"""Detection of undeclared columns on which rules would not generalize: identifiers, free text and dates."""

import math
import re
from collections.abc import Sequence

import numpy as np

from kbl.model.attributes import Kind
from kbl.model.columns import Array, Column
from kbl.readers.raw import factorize_numbers
from kbl.readers.type_inference.column_names import is_identifier_name, is_index_name, is_run_name
from kbl.readers.type_inference.dates import looks_like_date
from kbl.readers.type_inference.domains import SAMPLE_SIZE, matches_mostly
from kbl.readers.type_inference.numbers import is_numeral

# The reasons for excluding a column, as they appear in messages.
IDENTIFIER = "an identifier"
ROW_NUMBERS = "row numbers"  # an identifier by its cells alone, so it may also be a quantity
FREE_TEXT = "free text"
DATES = "dates"

_MIN_IDENTIFIER_ROWS = 10  # fewer rows can be distinct by chance
_MIN_INDEX_ROWS = 3
_MIN_INCREASING_FRACTION = 2 / 3  # of an index; shuffled integers increase in at most half of the rows
_MIN_FREE_TEXT_VALUES = 5
_MIN_FREE_TEXT_WORDS = 5  # per value, on average
_FIRST_CJK_CHARACTER = "\u3000"
_CJK_CHARACTERS_PER_WORD = 2
_FIRST_ROW_NUMBERS = frozenset({0, 1, *(10**exponent + offset for exponent in range(2, 10) for offset in (0, 1))})
_MEASUREMENT = re.compile(r"-?\d[\d.,]* ?(?:[kmµ]?g|lbs?|oz|[ckm]m|ft|m[lL]|°[CF]?|km/h|mph|kWh?|[kMG]B|[kMG]?Hz)")
_MAX_CHANGE_FRACTION = 0.5  # sorted classes change between adjacent rows at most half as often as shuffled ones


def find_exclusion_reason(column: Column, is_unnamed: bool = False, is_lookup_table: bool = False) -> str | None:
    """Return why rules on `column` would not generalize, or None.

    `is_unnamed` says that its header cell is blank. In a lookup table, whose target is not a class, distinct texts
    are what the answers are looked up by.
    """
    name = column.attribute.name
    if (is_unnamed or is_index_name(name)) and _is_frame_index(column):
        return IDENTIFIER
    match column.attribute.kind:
        case Kind.DATE | Kind.TIMESTAMP:
            return DATES
        case Kind.INTEGER if is_identifier_name(name):
            return IDENTIFIER if len(column) >= _MIN_IDENTIFIER_ROWS and _are_distinct(column.data) else None
        case Kind.INTEGER if (not is_lookup_table or is_run_name(name)) and _is_row_number(column):
            return ROW_NUMBERS
        case Kind.NOMINAL:
            reason = _find_nominal_exclusion_reason(column)
            is_lookup_key = reason == IDENTIFIER and is_lookup_table and not is_identifier_name(name)
            return None if is_lookup_key else reason
    return None


def are_measurements(column: Column) -> bool:
    """Return whether the values of a nominal `column` are numbers with a physical unit, such as `7 kg`."""
    sample = column.attribute.values[:SAMPLE_SIZE]
    return bool(sample) and all(map(_MEASUREMENT.fullmatch, sample))


def find_unnamed_columns(names: Sequence[str]) -> list[str]:
    """Return the leading `names` that readers generate for blank header cells, or none if there is no header."""
    count = next((index for index, name in enumerate(names) if name != f"column{index + 1}"), 0)
    return list(names[:count])


def _is_row_number(column: Column) -> bool:
    """Return whether the cells count up by one from a first row number, such as 0, 1 or 1001."""
    data = column.data
    if column.attribute.kind is not Kind.INTEGER or len(data) < _MIN_IDENTIFIER_ROWS:
        return False
    return data[0] in _FIRST_ROW_NUMBERS and data[-1] - data[0] == len(data) - 1 and bool((np.diff(data) == 1).all())


def are_sorted_by_class(labels: Column) -> bool:
    """Return whether the order of the rows predicts their classes."""
    if labels.attribute.numeric:
        return False
    codes = labels.data[labels.known]
    if len(codes) < _MIN_IDENTIFIER_ROWS:
        return False
    shares = np.bincount(codes) / len(codes)
    expected_change_count = len(codes) * (1 - float((shares**2).sum()))
    change_count = int(np.count_nonzero(codes[1:] != codes[:-1]))
    return 0 < change_count <= math.floor(_MAX_CHANGE_FRACTION * expected_change_count)


def _is_frame_index(column: Column) -> bool:
    """Return whether the cells are distinct, or are integers that mostly increase, as in concatenated frames."""
    if len(column) < _MIN_INDEX_ROWS or not column.known.all():
        return False
    if column.attribute.kind is Kind.INTEGER:
        increase_count = int(np.count_nonzero(np.diff(column.data) > 0))
        return increase_count >= _MIN_INCREASING_FRACTION * (len(column) - 1) or _are_distinct(column.data)
    return column.attribute.kind is Kind.NOMINAL and len(column.attribute.values) == len(column)


def _are_distinct(numbers: Array) -> bool:
    _, distinct_numbers = factorize_numbers(numbers)
    return len(distinct_numbers) == len(numbers)


def _find_nominal_exclusion_reason(column: Column) -> str | None:
    attribute = column.attribute
    sample = attribute.values[:SAMPLE_SIZE]
    if attribute.open and matches_mostly(lambda text: looks_like_date(text) and not is_numeral(text), sample):
        return DATES
    known_count = np.count_nonzero(column.known)
    if not known_count or len(attribute.values) <= known_count / 2:
        return None
    distinct_count = np.count_nonzero(np.bincount(column.data[column.known]))
    is_mostly_distinct = distinct_count > known_count / 2 and distinct_count >= _MIN_FREE_TEXT_VALUES
    if is_mostly_distinct and sum(map(_estimate_word_count, sample)) >= _MIN_FREE_TEXT_WORDS * len(sample):
        return FREE_TEXT
    return IDENTIFIER if distinct_count == known_count >= _MIN_IDENTIFIER_ROWS else None


def _estimate_word_count(text: str) -> float:
    """Return the approximate number of words, also for scripts that have no spaces."""
    cjk_count = sum(character >= _FIRST_CJK_CHARACTER for character in text)
    return len(text.split()) + cjk_count / _CJK_CHARACTERS_PER_WORD
