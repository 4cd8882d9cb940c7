"""The reader for workbooks, based on calamine."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from kbl.model.attributes import Kind
from kbl.model.cell_formats import PERCENT, CellFormat
from kbl.model.literals import normalize_number
from kbl.readers import grid, header
from kbl.readers.compression import get_content_suffix
from kbl.readers.formats._orange_header import apply_embedded_header
from kbl.readers.formats._xlsx_parts import SheetDetails, format_code, read_sheet_details
from kbl.readers.raw import RawColumn, RawTable, make_line_locator
from kbl.readers.table_input import TableInput
from kbl.readers.type_inference.numbers import has_decimal_commas
from kbl.readers.type_inference.value_matching import match_names
from kbl.readers.typed_cells import convert_objects
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, make_unknown_name_error

_MARKED_NUMERAL = re.compile("[0-9][.,][0-9]")
_SUFFIXES_WITHOUT_MERGED_CELLS = (".ods", ".xlsb")  # calamine does not read their merged ranges


def read(table_input: TableInput) -> RawTable:
    sheet_rows, details = _read_sheet(table_input)
    # `any` is the fast test, but it is false for a row of zeros.
    row_numbers = [index + 1 for index, row in enumerate(sheet_rows) if any(row) or row.count("") < len(row)]
    rows = [sheet_rows[row_number - 1] for row_number in row_numbers]
    header_index, column_names, first_data_index = header.locate_header(rows, row_numbers, table_input)
    _reject_uncomputed_formulas(details, row_numbers[header_index], table_input)

    data_row_numbers: Sequence[int] = row_numbers[first_data_index:]
    if table_input.options.is_new_cases:  # blank rows above the last are cases too
        data_row_numbers = range(row_numbers[header_index] + bool(first_data_index), row_numbers[-1] + 1)
    data_rows = [sheet_rows[row_number - 1] for row_number in data_row_numbers]
    sample_cells = (cell for row in data_rows[: header.HEADER_SEARCH_ROWS] for cell in row if isinstance(cell, str))
    decimal_comma = has_decimal_commas(sample_cells, accept_ambiguous=False)
    locate_row = make_line_locator(table_input.source_name, data_row_numbers)
    columns = []
    for index, (name, cells) in enumerate(zip(column_names, grid.transpose_rows(data_rows, len(column_names)))):
        column = replace(_make_column(name, cells, decimal_comma), locate_row=locate_row)
        if _holds_percentages(column, index, data_row_numbers, details):
            column = replace(column, cell_format=CellFormat(unit=PERCENT))
        columns.append(column)
    return apply_embedded_header(grid.build_table(columns, table_input, title_rows=rows[:header_index]))


def _make_column(name: str, cells: Sequence[Any], decimal_comma: bool) -> RawColumn:
    """Return the column. The sheet's `decimal_comma` applies only to numerals that are stored as text."""
    values = cells
    if CellError in set(map(type, cells)):  # such as #N/A, which is unknown to a model but is kept in its output
        values = ["" if isinstance(cell, CellError) else cell for cell in cells]
    column = replace(convert_objects(name, values, null_text=""), load_source_cells=partial(_get_source_cells, cells))
    if decimal_comma and any(isinstance(cell, str) and _MARKED_NUMERAL.search(cell) for cell in cells):
        return replace(column, decimal_comma=True)
    return column


def _reject_uncomputed_formulas(details: SheetDetails, first_row_number: int, table_input: TableInput) -> None:
    for (row_index, _), reference in details.uncomputed_cells.items():
        if row_index + 1 >= first_row_number:
            hint = "open the workbook in a spreadsheet program and save it, which computes its formulas"
            position = table_input.get_position(row_index + 1)
            raise KblError(f"the formula in cell {reference} has no stored value", position, hint)


def _holds_percentages(column: RawColumn, column_index: int, row_numbers: Sequence[int], details: SheetDetails) -> bool:
    """Return whether the column is numeric, and the first of its non-zero numbers has a percent format."""
    if not details.percent_cells or column.texts is not None or column.number_kind is not Kind.NUMBER:
        return False
    first_row = int(np.argmax(np.abs(column.data) > 0))
    return (row_numbers[first_row] - 1, column_index) in details.percent_cells


def _get_source_cells(cells: Sequence[Any]) -> list[Any]:
    """Return `cells` with None for an empty one, and int for a whole number, which a workbook stores as a float."""
    return [None if cell == "" else normalize_number(cell) if isinstance(cell, float) else cell for cell in cells]


@contextmanager
def _open_workbook(table_input: TableInput) -> Iterator[Any]:
    """Yield the workbook, and convert calamine's errors in the block to `KblError`."""
    content = table_input.content
    try:
        yield CalamineWorkbook.from_filelike(io.BytesIO(content))
    except KblError, KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic does not derive from Exception
        raise KblError(f"this is not a readable workbook: {error}", table_input.get_position()) from error


def _read_sheet(table_input: TableInput) -> tuple[list[list[Any]], SheetDetails]:
    """Return the rows and the details of the selected sheet.

    A number whose format pads it with zeros becomes that text. A vertically merged cell is copied to each of its rows.
    """
    load_merged_cells = get_content_suffix(table_input.path) not in _SUFFIXES_WITHOUT_MERGED_CELLS
    with _open_workbook(table_input) as workbook:
        sheet = _select_sheet(workbook, table_input, load_merged_cells)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=table_input.options.is_new_cases)
        details = read_sheet_details(table_input.content, sheet.name)
        _apply_code_formats(rows, details)
        merged_ranges = sheet.merged_cell_ranges if load_merged_cells else None
        for (top, left), (bottom, _) in merged_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]  # slices, as a range may lie outside the data
    return rows, details


def _apply_code_formats(rows: list[list[Any]], details: SheetDetails) -> None:
    for (row_index, column_index), code_format in details.code_formats.items():
        if row_index < len(rows) and column_index < len(rows[row_index]):
            cell = rows[row_index][column_index]
            if type(cell) in (int, float) and cell >= 0 and cell.is_integer():
                rows[row_index][column_index] = format_code(int(cell), code_format)


def _select_sheet(workbook: Any, table_input: TableInput, load_merged_cells: bool) -> Any:
    """Return the sheet named `table_input.options.sheet`, or else the only visible, non-empty worksheet."""
    position = table_input.get_position()
    if table_input.options.sheet is None:
        names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet
        ]
    else:
        names = match_names([table_input.options.sheet], workbook.sheet_names)
        if names[0] not in workbook.sheet_names:
            raise make_unknown_name_error("sheet", table_input.options.sheet, workbook.sheet_names, position)
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names)
    non_empty_sheets = list(filter(_has_cells, sheets))
    if len(non_empty_sheets) > 1:
        message = f"the workbook has several filled sheets: {', '.join(repr(sheet.name) for sheet in non_empty_sheets)}"
        hint = f'name one with {format_parameter("sheet")}, or with sheet "NAME" after the path'
        if table_input.options.is_new_cases:
            hint = f"name one with {format_parameter('on_sheet')}"
        raise KblError(message, position, hint)
    if not non_empty_sheets:
        raise KblError("the sheet is empty, so there are no examples", position)
    return non_empty_sheets[0]


def _has_cells(sheet: Any) -> bool:
    return bool(sheet.height) and any(cell != "" for row in sheet.iter_rows() for cell in row)
