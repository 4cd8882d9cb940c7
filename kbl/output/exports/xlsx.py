"""Workbook export: a sheet with a decision table for each result."""

import io
import re
from itertools import count
from textwrap import wrap
from typing import Any

from kbl.output.exports._decision_table import Cell, DecisionTable, TableColumn, build_decision_tables
from kbl.output.exports._request import ExportRequest
from kbl.output.xlsx_encoding import open_workbook, write_text
from kbl.support.errors import LimitError
from kbl.support.text_layout import get_display_width

_HEADER_ROW = 3  # below the title, the instructions and a blank row
_MIN_TEXT_WIDTH, _MAX_TEXT_WIDTH = 6, 40  # in characters; longer texts wrap
_COLUMN_PADDING = 4
_LINE_HEIGHT, _MAX_ROW_HEIGHT = 15, 409  # in points
_MAX_SHEET_NAME_LENGTH = 27  # Excel's limit is 31, which leaves room for a number
_SHEET_NAME_FORBIDDEN = re.compile(r"[][:*?/\\']")

_CELL_STYLE = frozendict(border=1, border_color="#BFBFBF", valign="top", text_wrap=True, align="left", indent=1)
_STYLE_BY_ROLE: frozendict[str, dict[str, Any]] = frozendict(
    conclusion={"bold": True, "bg_color": "#E8F1E4"},
    count={"align": "right"},
    error={"align": "right"},
    fraction={"align": "right", "num_format": "0.0%"},
)
_HEADER_STYLE = frozendict(bold=True, font_color="#FFFFFF", bg_color="#34495E")


def write(request: ExportRequest) -> bytes:
    buffer = io.BytesIO()
    tables = build_decision_tables(request)
    with open_workbook(buffer) as workbook:
        for table in tables:
            _write_table(workbook, workbook.add_worksheet(_make_sheet_name(workbook, table.name)), table)
    return buffer.getvalue()


def _make_sheet_name(workbook: Any, result_name: str) -> str:
    stem = _SHEET_NAME_FORBIDDEN.sub("_", result_name)[:_MAX_SHEET_NAME_LENGTH] or "rules"
    used_names = {"history", *(sheet.name.lower() for sheet in workbook.worksheets())}  # Excel reserves the first
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name.lower() not in used_names)


def _write_table(workbook: Any, sheet: Any, table: DecisionTable) -> None:
    def add_style(**properties: Any) -> Any:
        return workbook.add_format(properties)

    _write_cell(sheet, 0, 0, table.title, add_style(bold=True, font_size=14))
    _write_cell(sheet, 1, 0, table.instructions, add_style(font_color="#595959"))
    for column_index, column in enumerate(table.columns):
        properties = {**_CELL_STYLE, **_STYLE_BY_ROLE.get(column.role, {})}
        # With the prefix, a text such as `=1+1` stays text when someone edits the cell.
        number_style, text_style = add_style(**properties), add_style(**properties, quote_prefix=True)
        _write_cell(sheet, _HEADER_ROW, column_index, column.heading, add_style(**properties | _HEADER_STYLE))
        for row_index, cell in enumerate(column.cells, _HEADER_ROW + 1):
            _write_cell(sheet, row_index, column_index, cell, text_style if isinstance(cell, str) else number_style)
        sheet.set_column(column_index, column_index, _measure_width(column))
    for row_index, cells in enumerate(zip(*([column.heading, *column.cells] for column in table.columns)), _HEADER_ROW):
        line_count = max(len(wrap(str(cell), _MAX_TEXT_WIDTH)) for cell in cells)
        if line_count > 1:  # not every spreadsheet fits a row to its wrapped text
            sheet.set_row(row_index, min(line_count * _LINE_HEIGHT, _MAX_ROW_HEIGHT))

    if table.definitions:
        heading_row = _HEADER_ROW + len(table.columns[0].cells) + 2
        _write_cell(sheet, heading_row, 0, "Definitions", add_style(bold=True))
        for row_index, line in enumerate(table.definitions, heading_row + 1):
            _write_cell(sheet, row_index, 0, line, None)
    sheet.freeze_panes(_HEADER_ROW + 1, 0)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(_HEADER_ROW)


def _write_cell(sheet: Any, row_index: int, column_index: int, cell: Cell, style: Any) -> None:
    if isinstance(cell, str):
        status = write_text(sheet, row_index, column_index, cell, style)
    else:
        status = sheet.write(row_index, column_index, cell, style)
    if status != 0:
        message = f"row {row_index + 1:,}, column {column_index + 1:,} of {sheet.name!r} does not fit in a workbook"
        raise LimitError(message, hint="export to markdown or csv instead")


def _measure_width(column: TableColumn) -> int:
    texts = [column.heading, *(cell for cell in column.cells if isinstance(cell, str))]
    return min(max(_MIN_TEXT_WIDTH, *map(get_display_width, texts)), _MAX_TEXT_WIDTH) + _COLUMN_PADDING
