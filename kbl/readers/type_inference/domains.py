"""Inference of an undeclared column's domain."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kbl.model import literals
from kbl.model.attributes import BOOLEANS, NUMBER_KINDS, Attribute, Kind
from kbl.model.cell_formats import CellFormat
from kbl.model.columns import Column
from kbl.model.times import SECONDS_PER_DAY
from kbl.readers.raw import RawColumn, are_integers, factorize_numbers, make_open_domain
from kbl.readers.type_inference.clock_times import read_duration, read_time
from kbl.readers.type_inference.column_names import is_code_name
from kbl.readers.type_inference.conversion import convert_columns
from kbl.readers.type_inference.dates import looks_like_date
from kbl.readers.type_inference.numbers import (
    MISSING_VALUE_TEXTS,
    CellError,
    is_digit_code,
    is_long_integer,
    parse_number,
)
from kbl.readers.type_inference.numeric_conversion import find_float_collisions
from kbl.support.errors import Problem

SAMPLE_SIZE = 200  # texts that are parsed to decide whether to parse the whole column
_DIGIT = re.compile(r"\d")
_BOOLEAN_TEXTS = frozenset({*BOOLEANS, *MISSING_VALUE_TEXTS})

# Words among numbers are errors unless the numbers are few enough, and repeated enough, to be category labels.
_MAX_LABEL_COUNT = 10
_MAX_LABEL_COUNT_FOR_SINGLE_TYPO = 2
_MIN_ROWS_PER_LABEL = 2
_DAMAGED_NUMBER = re.compile(r"[*_'`]?[-+]?[0-9][0-9.,]*[-*_'`,;:!?]")  # 5-, but not a label such as 3+ or <5
_ALPHANUMERIC_CODE = re.compile(r"[^\W\d_].*[0-9].*")  # V57, or PC 17599
_MIN_ALPHANUMERIC_CODES = 3  # so many distinct ones show that the digit strings beside them are codes too

_MAX_PADDED_WIDTH = 2  # hours, days and months are padded to this width
_MAX_DENSE_PADDED_WIDTH = 3  # wider numbers, such as days of the year, count as padded if they fill half their range
_SINGLE_LETTER_UNIT = re.compile(r"[0-9.]+ ?[ms]")  # 5m may be metres, and 20s a decade
_MIN_CONTINUOUS_VALUES = 10


def convert_undeclared(
    name: str,
    raw_columns: Sequence[RawColumn],
    problems: list[Problem],
    labels: Column | None = None,
    is_target: bool = False,
) -> Column:
    """Return the column in the narrowest kind that fits its cells. The classes of a target keep their spelling."""
    column = convert_to_inferred_type(name, raw_columns, problems, is_target)
    if column is None:
        return convert_columns(make_open_domain(name), raw_columns, problems, labels)
    return column


def convert_to_inferred_type(
    name: str, raw_columns: Sequence[RawColumn], problems: list[Problem], is_target: bool = False
) -> Column | None:
    """Return the column in a numeric or boolean kind, or None if it is nominal."""
    column = None
    text_columns = [column for column in raw_columns if column.texts is not None]
    first_values = _drop_missing(value for column in text_columns for value in column.values[:SAMPLE_SIZE])
    typed_kind = next((column.number_kind for column in raw_columns if column.texts is None), None)
    if typed_kind in (Kind.DATE, Kind.TIMESTAMP):
        column = _convert_calendar_values(name, raw_columns, problems)
    elif typed_kind in (Kind.TIME, Kind.DURATION):
        column = convert_columns(Attribute(name, typed_kind), raw_columns, problems)
    elif typed_kind or _are_mostly_numbers(text_columns, first_values):
        if _is_numeric(name, raw_columns, problems, keeps_padding=is_target or is_code_name(name)):
            column = convert_columns(Attribute(name, Kind.INTEGER, may_widen=True), raw_columns, problems)
    elif first_values and all(map(_is_boolean, text_columns)):
        column = convert_columns(Attribute(name, Kind.BOOLEAN, BOOLEANS), raw_columns, problems)
    elif not any(map(_DIGIT.search, first_values)):  # every date, time and duration has a digit
        return None
    elif matches_mostly(looks_like_date, first_values):
        column = _convert_calendar_values(name, raw_columns, problems)
    elif not is_target and (kind := _infer_clock_kind(text_columns, first_values)):
        column = convert_columns(Attribute(name, kind), raw_columns, problems)
    return column


def matches_mostly(predicate: Callable[[str], bool], texts: Sequence[str]) -> bool:
    """Return whether there are `texts`, and at least half of them satisfy `predicate`."""
    return bool(texts) and 2 * sum(map(predicate, texts)) >= len(texts)


def _are_mostly_numbers(columns: Sequence[RawColumn], first_values: Sequence[str]) -> bool:
    """Return whether at least half of `first_values` are numbers, or at least half of a sample of the cells."""
    number_texts = set(filter(_is_number, first_values))
    if matches_mostly(number_texts.__contains__, first_values):
        return True
    if not number_texts and all(len(column.values) <= SAMPLE_SIZE for column in columns):  # no other text is left
        return False
    return matches_mostly(cache(_is_number), _drop_missing([*_sample_cells(column) for column in columns]))


def _sample_cells(column: RawColumn) -> list[str | None]:
    step = len(column.data) // SAMPLE_SIZE + 1
    return [column.values[code] for code in column.data[::step].tolist() if code >= 0]


def _drop_missing(values: Iterable[str | None]) -> list[str]:
    return [value for value in values if value and value.casefold() not in MISSING_VALUE_TEXTS]


def _is_number(text: str) -> bool:
    if not _DIGIT.search(text):
        return text.casefold() in MISSING_VALUE_TEXTS
    return parse_number(text) is not None or parse_number(text, decimal_mark=",") is not None


def _is_boolean(column: RawColumn) -> bool:
    return all(value is None or value.casefold() in _BOOLEAN_TEXTS for value in column.values)


def _is_numeric(name: str, raw_columns: Sequence[RawColumn], problems: list[Problem], keeps_padding: bool) -> bool:
    """Return whether mostly numeric cells are numbers, and not codes or labels. Conversion reports any typos."""
    text_columns = [column for column in raw_columns if column.texts is not None]
    if not text_columns:
        return True
    number_arrays = [
        column.data if column.texts is None else np.array(column.parsed_numbers.numbers, float)
        for column in raw_columns
    ]
    has_fractions = any((np.floor(numbers) < numbers).any() for numbers in number_arrays)
    for column in text_columns:
        code = _find_digit_code(column, has_fractions, keeps_padding)
        if code is not None:
            hint = f"to learn from it as numbers, declare: attribute {literals.format_word(name)}: number"
            row = column.find_first_row(code)
            problems.append(column.make_problem(row, "is a code, so the column is nominal", hint, "note"))
            return False

    failures = [
        (column, code)
        for column in text_columns
        if column.parsed_numbers.failure_count
        for code, number in enumerate(column.parsed_numbers.numbers)
        if number is None and not _is_number(column.values[code] or "")
    ]
    if not failures:
        return True
    number_count = sum(int(np.count_nonzero(~np.isnan(numbers))) for numbers in number_arrays)
    row_count = sum(len(column.data) for column in raw_columns)
    if _are_typos(failures, number_count, row_count):
        return True
    column, code = failures[0]
    reason = "is not a number, so the column is nominal"
    hint = f"correct it, or declare {name!r}"
    problems.append(column.make_problem(column.find_first_row(code), reason, hint, "warning"))
    return False


def _find_digit_code(column: RawColumn, has_fractions: bool, keeps_padding: bool) -> int | None:
    """Return the code of a text that a float does not preserve, such as `007`, or None."""
    if collisions := find_float_collisions(column.values, column.parsed_numbers.numbers):
        return collisions[0][0]
    if has_fractions:
        return None
    code = next((code for code, value in enumerate(column.values) if value and is_digit_code(value)), None)
    if code is None or keeps_padding or is_long_integer(column.values[code] or ""):
        return code
    return None if _are_padded_numbers(_drop_missing(column.values)) else code


def _are_padded_numbers(texts: Sequence[str]) -> bool:
    """Return whether digit strings with leading zeros are magnitudes, such as the hours `00` to `23`."""
    digit_strings = {text for text in texts if text.isdecimal()}
    width = max(map(len, digit_strings))
    if width > _MAX_DENSE_PADDED_WIDTH:
        return False
    numbers = set(map(int, digit_strings))
    if len(numbers) < len(digit_strings):  # such as 1 beside 01
        return False
    is_dense = len(numbers) > _MAX_LABEL_COUNT and 2 * len(numbers) >= max(numbers) - min(numbers)
    return width <= _MAX_PADDED_WIDTH or is_dense


def _are_typos(failures: Sequence[tuple[RawColumn, int]], value_count: int, row_count: int) -> bool:
    """Return whether `failures`, the texts that do not parse beside `value_count` that do, are errors."""
    if any(code in column.literal_codes for column, code in failures):
        return False
    texts = [column.values[code] or "" for column, code in failures]
    if sum(bool(_ALPHANUMERIC_CODE.fullmatch(text)) for text in texts) >= _MIN_ALPHANUMERIC_CODES:
        return False
    if value_count > _MAX_LABEL_COUNT:
        return True
    if value_count <= _MAX_LABEL_COUNT_FOR_SINGLE_TYPO:
        return False
    is_single_cell = sum(column.text_counts[code] for column, code in failures) == 1
    has_repeated_labels = row_count >= _MIN_ROWS_PER_LABEL * (value_count + len(failures))
    return is_single_cell or not has_repeated_labels or all(map(_DAMAGED_NUMBER.fullmatch, texts))


def _convert_calendar_values(name: str, raw_columns: Sequence[RawColumn], problems: list[Problem]) -> Column | None:
    """Return timestamps, or dates if every time is midnight. Return None, with a warning, if a cell is neither."""
    cell_problems: list[Problem] = []
    column = convert_columns(Attribute(name, Kind.TIMESTAMP), raw_columns, cell_problems)
    if cell_problems:
        has_times = any(":" in text for raw_column in raw_columns for text in raw_column.texts or ())
        if not has_times:  # the hint names the kind to declare
            cell_problems = _collect_date_problems(name, raw_columns) or cell_problems
        message = f"{cell_problems[0].message}, so the column is nominal"
        problems.append(replace(cell_problems[0], message=message, severity="warning"))
        return None
    cell_format = column.attribute.cell_format
    days = column.data / SECONDS_PER_DAY
    if cell_format.zone or not are_integers(days):
        return column
    return Column(Attribute(name, Kind.DATE, cell_format=CellFormat(order=cell_format.order)), days, column.marks)


def _collect_date_problems(name: str, raw_columns: Sequence[RawColumn]) -> list[Problem]:
    problems: list[Problem] = []
    convert_columns(Attribute(name, Kind.DATE), raw_columns, problems)
    return problems


def _infer_clock_kind(columns: Sequence[RawColumn], sample: Sequence[str]) -> Kind | None:
    """Return TIME or DURATION if the cells, apart from typos, have that kind, or else None."""
    if all(map(_SINGLE_LETTER_UNIT.fullmatch, sample)):
        return None
    text_count = sum(len(column.values) for column in columns)
    failures_by_kind = {}
    for kind, read_cell in ((Kind.TIME, read_time), (Kind.DURATION, read_duration)):
        if matches_mostly(partial(_can_read, read_cell), sample):
            failures_by_kind[kind] = [
                (column, code)
                for column in columns
                for code, value in enumerate(column.values)
                if value and not _can_read(read_cell, value)
            ]
            if not failures_by_kind[kind]:
                return kind
    if not failures_by_kind:
        return None
    kind = min(failures_by_kind, key=lambda kind: len(failures_by_kind[kind]))
    failures = failures_by_kind[kind]
    value_count = text_count - len(failures)
    row_count = sum(len(column.data) for column in columns)
    return kind if value_count > _MAX_LABEL_COUNT and _are_typos(failures, value_count, row_count) else None


def _can_read(read_cell: Callable[[str], float], text: str) -> bool:
    try:
        read_cell(text)
    except CellError:
        return False
    return True


def convert_to_classes(column: Column) -> Column:
    """Return a column of integers as a nominal column. Any other column is returned unchanged.

    So is a continuous one, which has many distinct values, and more than twice the square root of its row count.
    """
    if column.attribute.kind not in NUMBER_KINDS or not are_integers(column.data):
        return column
    codes, numbers = factorize_numbers(column.data)
    if len(numbers) >= _MIN_CONTINUOUS_VALUES and len(numbers) > 2 * math.sqrt(len(codes)):
        return column
    if column.marks is not None:
        codes = np.where(column.marks < 0, column.marks, codes)
    return Column(make_open_domain(column.attribute.name, map(literals.format_number, numbers)), codes)
