"""Workbook output. A value that a workbook cannot hold exactly is stored as text."""

import io
import math
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Any

lazy import xlsxwriter

from kbl.output.source_cells import MAX_NUMERAL_INTEGER, format_source_cell, get_source_cells, parse_numeral_cells
from kbl.readers.raw import RawTable
from kbl.support.diagnostics import report_progress
from kbl.support.errors import LimitError

type _Cell = tuple[str, Any, str | None]  # the worksheet's method that writes it, its value and its number format

_WORKBOOK_CREATION_TIME = datetime(1980, 1, 1)  # constant, so that the output is reproducible
_FIRST_DATE = date(1900, 3, 1)  # spreadsheets disagree on the serial numbers of earlier dates
_TIME_RESOLUTION_MICROSECONDS = 1000
_MAX_DECIMAL_PLACES = 30  # of a number format
_DATE_COLUMN_WIDTH = 23  # characters of the longest format; a narrower column shows ####


class _ExactFloat(float):
    """A float that XlsxWriter stores with all 17 significant digits. It formats any other with 16."""

    __slots__ = ()

    def __format__(self, format_spec: str) -> str:
        return repr(self)


def open_workbook(buffer: io.BytesIO) -> Any:
    """Return a workbook that is written to `buffer` when it is closed. Equal content gives equal bytes."""
    workbook = xlsxwriter.Workbook(buffer, {"in_memory": True})
    workbook.set_properties({"created": _WORKBOOK_CREATION_TIME})
    return workbook


def write_text(sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any) -> int:
    """Store `text` as it is, and return XlsxWriter's status, which is 0 if it fits."""
    if text.startswith("<r>") and text.endswith("</r>"):  # `write_string` would copy it into the file as XML
        arguments = [text[0], text[1], text[2:], *([cell_format] if cell_format else [])]
        return sheet.write_rich_string(row_index, column_index, *arguments)
    return sheet.write_string(row_index, column_index, text, cell_format)


def encode_xlsx(partitions: Iterable[RawTable]) -> Iterator[bytes]:
    """Yield a workbook with one sheet that holds all `partitions`."""
    buffer = io.BytesIO()
    with open_workbook(buffer) as workbook:
        sheet = workbook.add_worksheet("predictions")
        sheet.freeze_panes(1, 0)
        get_format = cache(lambda number_format: workbook.add_format({"num_format": number_format}))
        start_row = 1  # below the header
        for partition in partitions:
            for column_index, column in enumerate(partition.columns):
                report_progress("writing the workbook", column_index, len(partition.columns))
                source_cells = get_source_cells(column)
                cells = (parse_numeral_cells(column, source_cells) or source_cells).encode(_make_cell, None).tolist()
                if any(method == "write_datetime" for method, _, _ in filter(None, cells)):
                    sheet.set_column(column_index, column_index, _DATE_COLUMN_WIDTH)
                indexed_cells = [(0, _make_cell(column.name)), *enumerate(cells, start_row)]
                for row_index, cell in reversed(indexed_cells):  # last row first, so that an overflow fails at once
                    if cell is None:
                        continue
                    method, value, number_format = cell
                    cell_format = number_format and get_format(number_format)
                    write_cell = partial(write_text, sheet) if method == "write_string" else getattr(sheet, method)
                    if write_cell(row_index, column_index, value, cell_format) != 0:
                        hint = "a sheet holds 1,048,576 rows, 16,384 columns and 32,767 characters a cell; write .csv"
                        message = f"row {row_index:,} of column {column.name!r} does not fit in a workbook"
                        raise LimitError(message, hint=hint)
            start_row += len(partition)
    yield buffer.getvalue()


def _make_cell(value: Any) -> _Cell:
    match value:
        case str():
            return "write_string", value, None
        case bool():
            return "write_boolean", value, None
        case int() if abs(value) <= MAX_NUMERAL_INTEGER:
            return "write_number", value, None
        case float() if math.isfinite(value):
            return "write_number", _ExactFloat(value), "0.0" if value.is_integer() else None
        case Decimal() if value.is_finite() and Decimal(f"{float(value):.15g}") == value:
            decimal_places = min(-int(value.as_tuple().exponent), _MAX_DECIMAL_PLACES)
            return "write_number", float(value), f"0.{'0' * decimal_places}" if decimal_places > 0 else None
        case date() | time() | timedelta() if number_format := _get_temporal_format(value):
            return "write_datetime", value, number_format
    return "write_string", format_source_cell(value), None


def _get_temporal_format(value: date | time | timedelta) -> str | None:
    """Return the number format that shows all of `value`, or None if a workbook cannot hold it."""
    if isinstance(value, date) and value.toordinal() < _FIRST_DATE.toordinal():
        return None
    if isinstance(value, timedelta):
        number_format, microseconds, is_supported = "[h]:mm:ss", value.microseconds, value.days >= 0
    elif isinstance(value, datetime):
        number_format, microseconds, is_supported = "yyyy-mm-dd hh:mm:ss", value.microsecond, value.tzinfo is None
    elif isinstance(value, time):
        number_format, microseconds, is_supported = "hh:mm:ss", value.microsecond, value.tzinfo is None
    else:
        return "yyyy-mm-dd"
    if not is_supported or microseconds % _TIME_RESOLUTION_MICROSECONDS:
        return None
    return f"{number_format}.000" if microseconds else number_format
