"""Conversion of raw cells to the values of a numeric attribute, in a given cell format."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from kbl.model.attributes import Attribute, Kind
from kbl.model.cell_formats import PERCENT, CellFormat
from kbl.model.columns import UNKNOWN, Array, Column
from kbl.model.literals import format_word
from kbl.model.times import MAX_TIMESTAMP, MIN_TIMESTAMP, SECONDS_PER_DAY
from kbl.readers.raw import RawColumn, are_integers
from kbl.readers.type_inference import clock_times, dates, numbers
from kbl.readers.type_inference.cell_errors import report_cell_error, report_cell_errors, report_invalid_cells
from kbl.readers.type_inference.numbers import CellError
from kbl.support.errors import Problem

FLOAT_DIGITS = 15  # decimals with at most this many digits are distinct as floats
_ISO_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ][0-2]\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_LOCAL_ISO_TIMESTAMPS = re.compile(rf"(?:{_ISO_TIMESTAMP}\n)*+", re.ASCII)
_ZONED_ISO_TIMESTAMPS = re.compile(rf"(?:{_ISO_TIMESTAMP}(?:Z|[-+]\d\d(?::?\d\d)?)\n)*+", re.ASCII)
_SECOND_FRACTION = re.compile(r"(?<=:\d\d[.,])\d+|(?<=\.)\d+(?= ?[sS])")
_EXPONENT_OR_NON_DIGIT = re.compile(r"[eE].*|\D")


def convert_numeric(
    attribute: Attribute, raw_columns: Sequence[RawColumn], formats: Sequence[CellFormat], problems: list[Problem]
) -> Column:
    """Concatenate `raw_columns`, each parsed in its own format. An open integer is widened to fit."""
    data = concatenate(
        [_read_cells(attribute, column, cell_format, problems) for column, cell_format in zip(raw_columns, formats)]
    )
    has_integer_type = all(column.has_integer_type for column in raw_columns)
    if attribute.may_widen and not (has_integer_type or are_integers(data)):
        attribute = replace(attribute, kind=Kind.NUMBER, may_widen=False)
    # NaN represents unknown. The other marks, whose codes are lower, need a separate array.
    if not any(column.texts is not None and column.data.min(initial=0) < UNKNOWN for column in raw_columns):
        return Column(attribute, data)
    codes = concatenate([np.zeros(len(column.data)) if column.texts is None else column.data for column in raw_columns])
    marks = np.where(np.isnan(data), np.minimum(codes, UNKNOWN), 0)
    return Column(attribute, data, marks.astype(np.int8))


def concatenate(arrays: list[Array]) -> Array:
    """Concatenate `arrays`, without copying a single one."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _read_cells(attribute: Attribute, column: RawColumn, cell_format: CellFormat, problems: list[Problem]) -> Array:
    """Return a number for each cell, with NaN for one that is unknown or invalid."""
    if column.texts is None and _fits_typed_numbers(attribute, column, cell_format):
        values = _convert_typed_numbers(attribute, column, cell_format, problems)
        return _mask_outside_domain(attribute, column, values, problems)
    column = column.to_text_column()
    text_values, errors = _parse_texts(attribute, column, cell_format)
    if attribute.kind is not Kind.DATE:
        errors |= _find_merged_values(attribute, column.values, text_values)
    report_cell_errors(attribute, column, errors, problems)
    values = _mask_outside_domain(attribute, column, np.array(text_values, float), problems)
    return column.expand_to_cells(values.tolist(), np.nan, float)


def _fits_typed_numbers(attribute: Attribute, column: RawColumn, cell_format: CellFormat) -> bool:
    """Return whether the numbers of `column` are used as they are, and not parsed from their text."""
    if attribute.temporal:
        is_timestamp_as_date = (column.number_kind, attribute.kind) == (Kind.TIMESTAMP, Kind.DATE)
        return column.number_kind is attribute.kind or is_timestamp_as_date
    if column.is_parsed_from_text and column.decimal_comma != (cell_format.decimal == "comma"):
        return column.is_integral and cell_format.decimal is None
    return column.number_kind is Kind.NUMBER


def _convert_typed_numbers(
    attribute: Attribute, column: RawColumn, cell_format: CellFormat, problems: list[Problem]
) -> Array:
    try:
        if attribute.kind is Kind.TIMESTAMP:
            dates.check_zone(column.cell_format.zone is not None, cell_format.zone)
        elif not attribute.temporal:
            numbers.check_unit(column.cell_format.unit, cell_format.unit)
    except CellError as error:
        invalid_mask = ~np.isnan(column.data) if attribute.temporal else np.abs(column.data) > 0
        report_cell_error(attribute, column, invalid_mask, error, problems)
        return np.where(invalid_mask, np.nan, column.data)
    if attribute.kind is Kind.DATE and column.number_kind is Kind.TIMESTAMP:
        return np.floor(column.data / SECONDS_PER_DAY)
    return column.data


def _mask_outside_domain(attribute: Attribute, column: RawColumn, values: Array, problems: list[Problem]) -> Array:
    """Return `values` with NaN for those outside the domain. They are one per text, or one per typed cell."""

    def get_hint(row: int) -> str | None:
        return "7% is 0.07" if PERCENT in (column.get_text(row) or "") else None

    invalid_masks = {"is not a finite number": np.isinf(values)}
    if attribute.kind is Kind.INTEGER and not attribute.may_widen and not are_integers(values):
        invalid_masks["is not an integer"] = np.floor(values) < values
    if attribute.low is not None or attribute.high is not None:
        low = -np.inf if attribute.low is None else attribute.low
        high = np.inf if attribute.high is None else attribute.high
        invalid_masks[f"is outside its domain, {attribute.format_domain()}"] = (values < low) | (values > high)
    for reason, invalid_mask in invalid_masks.items():
        if np.count_nonzero(invalid_mask):
            cell_mask = invalid_mask if column.texts is None else column.expand_to_cells(invalid_mask, False, bool)
            report_invalid_cells(column, cell_mask, reason, problems, get_hint)
            values = np.where(invalid_mask, np.nan, values)
    return values


def _parse_texts(
    attribute: Attribute, column: RawColumn, cell_format: CellFormat
) -> tuple[Sequence[float | None], dict[int, CellError]]:
    """Return the value of each text, and the errors by the codes of their texts."""
    if attribute.kind is Kind.TIMESTAMP and (seconds := _parse_iso_timestamps(column.values, cell_format)):
        return seconds, {}
    if not attribute.temporal and _is_plain_in_format(column, cell_format):
        return column.parsed_numbers.numbers, {}

    read_cell = make_cell_reader(attribute.kind, cell_format)
    values = []
    errors = {}
    for code, text in enumerate(column.values):
        try:
            values.append(math.nan if text is None else read_cell(text))
        except CellError as error:
            values.append(math.nan)
            errors[code] = error
    if not attribute.temporal:
        errors |= _find_mark_conflicts(column, cell_format) | _find_currency_conflicts(column, cell_format, values)
    return values, errors


def make_cell_reader(kind: Kind, cell_format: CellFormat) -> Callable[[str], float]:
    """Return the function that parses one trimmed cell of the numeric `kind`, or raises `CellError`."""
    match kind:
        case Kind.DATE:
            return partial(dates.read_date, order=cell_format.order, first_year=cell_format.first_year)
        case Kind.TIMESTAMP:
            return partial(
                dates.read_timestamp, order=cell_format.order, first_year=cell_format.first_year, zone=cell_format.zone
            )
        case Kind.TIME:
            return clock_times.read_time
        case Kind.DURATION:
            return clock_times.read_duration
    return partial(numbers.read_number, decimal=cell_format.decimal, unit=cell_format.unit)


def _parse_iso_timestamps(texts: Sequence[str | None], cell_format: CellFormat) -> list[float] | None:
    """Return the seconds if all `texts` are ISO 8601 timestamps, or None. It is the fast path for large files."""
    pattern = _ZONED_ISO_TIMESTAMPS if cell_format.zone else _LOCAL_ISO_TIMESTAMPS
    if not pattern.fullmatch("\n".join(filter(None, texts)) + "\n"):
        return None
    try:
        if cell_format.zone:
            seconds = np.array([datetime.fromisoformat(text).timestamp() if text else math.nan for text in texts])
        else:
            seconds = _convert_to_seconds(np.array(texts, "datetime64[us]"))
    except ValueError:
        return None
    return seconds.tolist() if np.nanmin(seconds) >= MIN_TIMESTAMP and np.nanmax(seconds) <= MAX_TIMESTAMP else None


def _convert_to_seconds(timestamps: Array) -> Array:
    """Return the seconds since 1970. Whole seconds are converted apart, so that they are exact in every year."""
    whole_seconds = timestamps.astype("datetime64[s]")
    exact_timestamps = whole_seconds if np.array_equal(whole_seconds, timestamps, equal_nan=True) else timestamps
    return (exact_timestamps - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _is_plain_in_format(column: RawColumn, cell_format: CellFormat) -> bool:
    """Return whether `column.parsed_numbers`, which inference has cached, holds the values in `cell_format`."""
    parsed = column.parsed_numbers
    has_format_mark = (parsed.decimal_mark == ",") == (cell_format.decimal == "comma")
    if not has_format_mark or parsed.failure_count:
        return False
    if cell_format.unit == PERCENT:
        return all(PERCENT in text for text in column.values if text)
    return numbers.find_all_units(column.texts or ()) <= {cell_format.unit}


def _find_mark_conflicts(column: RawColumn, cell_format: CellFormat) -> dict[int, CellError]:
    """Return an error for each text such as `1,250` in a source that shows the other decimal mark than its format."""
    parsed = column.parsed_numbers
    source_mark = "comma" if parsed.decimal_mark == "," else "point"
    format_mark = cell_format.decimal or "point"
    if source_mark == format_mark or not (parsed.is_mark_proven or column.decimal_comma):
        return {}
    reason = f"is ambiguous: the attribute has a decimal {format_mark}, but this table has a decimal {source_mark}"
    error = CellError(reason, f"write the table with a decimal {format_mark}; or", f"decimal: {source_mark}")
    return {code: error for code, text in enumerate(column.values) if numbers.has_ambiguous_mark(text)}


def _find_currency_conflicts(
    column: RawColumn, cell_format: CellFormat, values: Sequence[float]
) -> dict[int, CellError]:
    """Return an error for each currency other than the first, in a column whose format has no unit."""
    if cell_format.unit:
        return {}
    errors = {}
    first_unit = None
    for code, (text, value) in enumerate(zip(column.values, values)):
        if text and abs(value) > 0 and (unit := numbers.find_unit(text)):
            first_unit = first_unit or unit
            try:
                numbers.check_unit(unit, first_unit)
            except CellError as error:
                errors[code] = error
    return errors


def _find_merged_values(
    attribute: Attribute, texts: Sequence[str | None], values: Sequence[float | None]
) -> dict[int, CellError]:
    """Return an error for each text that denotes another value than an earlier text, but parses to the same float."""
    errors = {}
    hint = f"round the values, or declare: attribute {format_word(attribute.name)}: {{...}}"
    for code, earlier_code in find_float_collisions(texts, values, attribute.temporal):
        errors[code] = CellError(f"and {texts[earlier_code]!r} differ by less than a 64-bit float can hold", hint)
    return errors


def find_float_collisions(
    texts: Sequence[str | None], values: Sequence[float | None], is_temporal: bool = False
) -> list[tuple[int, int]]:
    """Return the pairs of a later and an earlier index whose `values` are equal, but whose `texts` differ in digits."""
    if is_temporal and not any(text and ("." in text or "," in text) for text in texts):
        return []
    if max(map(len, filter(None, texts)), default=0) <= FLOAT_DIGITS or len(set(values)) == len(values):
        return []

    def get_digits(index: int) -> str:
        text = texts[index] or ""
        if is_temporal:
            return "".join(_SECOND_FRACTION.findall(text)).rstrip("0")
        return _EXPONENT_OR_NON_DIGIT.sub("", text).strip("0")

    first_indices: dict[float, int] = {}
    collisions = []
    for index, value in enumerate(values):
        if value is not None and math.isfinite(value):
            first_index = first_indices.setdefault(value, index)
            if first_index != index and get_digits(first_index) != get_digits(index):
                collisions.append((index, first_index))
    return collisions
