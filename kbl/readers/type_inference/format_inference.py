"""Inference of the cell format of an attribute from the columns of its training sources."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kbl.model.attributes import Attribute, Kind
from kbl.model.cell_formats import DEFAULT_CELL_FORMAT, CellFormat, DateOrder, DecimalMark
from kbl.model.literals import format_number
from kbl.readers.raw import RawColumn
from kbl.readers.type_inference import dates
from kbl.readers.type_inference.cell_errors import format_declaration
from kbl.readers.type_inference.numbers import MISSING_VALUE_TEXTS, find_all_units, find_unit
from kbl.support.errors import Problem

_MAX_CODE_WIDTH = 99  # the limit of the option `digits`
_MARK_NAMES: frozendict[str, DecimalMark] = frozendict({".": "point", ",": "comma"})


def infer_source_formats(
    attribute: Attribute, raw_columns: Sequence[RawColumn], problems: list[Problem]
) -> list[CellFormat]:
    """Return the format of each of `raw_columns`. The declared options of `attribute` take precedence.

    A source whose cells do not prove an option has the value that the other sources agree on.
    """
    declared = attribute.cell_format
    match attribute.kind:
        case Kind.INTEGER | Kind.NUMBER:
            unit = declared.unit or _infer_unit(raw_columns)
            if declared.decimal:
                return [replace(declared, unit=unit)] * len(raw_columns)
            marks = _infer_decimal_marks(attribute, raw_columns, problems)
            return [CellFormat(decimal=mark, unit=unit) for mark in marks]
        case Kind.DATE | Kind.TIMESTAMP:
            has_zone = attribute.kind is Kind.TIMESTAMP and _has_utc_offsets(raw_columns)
            orders = _infer_date_orders(raw_columns)
            return [
                declared.with_defaults(CellFormat(order=order, zone="utc" if has_zone else None)) for order in orders
            ]
        case Kind.NOMINAL if attribute.open and not attribute.values:
            return [declared.with_defaults(CellFormat(digits=_infer_code_width(raw_columns)))] * len(raw_columns)
    return [declared] * len(raw_columns)


def merge_source_formats(declared: CellFormat, source_formats: Sequence[CellFormat]) -> CellFormat:
    """Return the format of new rows: each option comes from the first source that has it, unless it is the default."""
    merged = DEFAULT_CELL_FORMAT
    for source_format in source_formats:
        merged = merged.with_defaults(source_format)
    if merged.decimal == "point":
        merged = replace(merged, decimal=declared.decimal)
    if len({source_format.order for source_format in source_formats}) > 1:
        merged = replace(merged, order=None)
    return merged


def _infer_unit(raw_columns: Sequence[RawColumn]) -> str | None:
    """Return the predominant unit symbol, or None if no cell has one."""
    cell_counts: Counter[str] = Counter()
    for column in raw_columns:
        if column.cell_format.unit:
            cell_counts[column.cell_format.unit] += len(column.data)
        units = find_all_units(column.texts or ())
        if len(units) == 1:
            cell_counts[units.pop()] += len(column.data)
        elif units:
            for value, cell_count in zip(column.values, column.text_counts):
                if value and (unit := find_unit(value)):
                    cell_counts[unit] += cell_count
    return max(cell_counts, key=cell_counts.__getitem__, default=None)


def _infer_decimal_marks(
    attribute: Attribute, raw_columns: Sequence[RawColumn], problems: list[Problem]
) -> list[DecimalMark | None]:
    proven_marks = list(map(_get_proven_mark, raw_columns))
    all_marks = {mark for mark in proven_marks if mark}
    if not all_marks and any(column.decimal_comma for column in raw_columns):
        all_marks = {"comma"}
    marks = []
    for column, mark in zip(raw_columns, proven_marks):
        if column.texts is None and not column.is_parsed_from_text:  # typed numbers have no decimal mark
            mark = None
        elif mark is None and column.decimal_comma:
            mark = "comma"
        elif mark is None and len(all_marks) == 1:
            [mark] = all_marks
        elif mark is None and (code := column.parsed_numbers.ambiguous_index) is not None:
            problems += _check_ambiguous_mark(attribute, column, code, has_conflict=bool(all_marks))
            mark = "point"
        marks.append(mark)
    return marks


def _get_proven_mark(column: RawColumn) -> DecimalMark | None:
    if column.texts is None:
        if not column.is_parsed_from_text or column.is_integral:
            return None
        return "comma" if column.decimal_comma else "point"
    parsed = column.parsed_numbers
    return _MARK_NAMES[parsed.decimal_mark] if parsed.is_mark_proven else None


def _check_ambiguous_mark(attribute: Attribute, column: RawColumn, code: int, has_conflict: bool) -> list[Problem]:
    """Return the problems of a cell such as `1,250`, whose decimal mark no other cell proves."""
    row = column.find_first_row(code)
    declaration = format_declaration(replace(attribute, kind=Kind.NUMBER), "decimal: point")
    hint = f"declare its decimal mark, point or comma: {declaration}"
    if has_conflict or column.is_decimal_mark_ambiguous:
        return [column.make_problem(row, "has a mark that could be decimal or separate thousands", hint)]
    if "," in (column.values[code] or ""):
        reason = f"is read as {format_number(column.parsed_numbers.numbers[code] or 0)}"
        return [column.make_problem(row, reason, hint, "warning")]
    return []


def _infer_date_orders(raw_columns: Sequence[RawColumn]) -> list[DateOrder | None]:
    orders = [dates.infer_date_order(filter(None, column.values)) for column in raw_columns]
    proven_orders = {order for order in orders if order}
    return [*proven_orders] * len(orders) if len(proven_orders) == 1 else orders


def _has_utc_offsets(raw_columns: Sequence[RawColumn]) -> bool:
    """Return whether the first known timestamp has a UTC offset."""
    for column in raw_columns:
        if column.texts is None:
            return column.cell_format.zone is not None
        for value in column.values:
            if value and value.casefold() not in MISSING_VALUE_TEXTS:
                return dates.has_utc_offset(value)
    return False


def _infer_code_width(raw_columns: Sequence[RawColumn]) -> int | None:
    """Return the width of the digit codes in the sources that have leading zeros, if it is the same for all."""
    widths = set()
    for column in raw_columns:
        if not column.is_identifier and any(value and value[0] == "0" and len(value) > 1 for value in column.values):
            widths |= {len(value) for value in column.values if value and value.isdecimal()}
    return widths.pop() if len(widths) == 1 and 1 < min(widths) <= _MAX_CODE_WIDTH else None
