"""The reader for CSV and TSV.

Arrow parses a large, rectangular file, and the `csv` module any other. Arrow's import would dominate the time for a
small file, and it supports neither ragged rows nor a space before a quote.
"""

from dataclasses import replace

from kbl.readers import grid
from kbl.readers.formats._csv_dialect import detect_dialect
from kbl.readers.formats._csv_layout import CsvLayout, Record, detect_layout, iter_records, select_data_records
from kbl.readers.formats._orange_header import apply_embedded_header
from kbl.readers.raw import RawColumn, RawTable, factorize_cells, make_line_locator
from kbl.readers.table_input import TableInput
from kbl.readers.text import normalize_line_endings
lazy from kbl.readers.formats import _arrow_csv
lazy from kbl.readers.formats._stray_quotes import reject_joined_rows
lazy from kbl.support.spreadsheet_formulas import unescape_formula


def read(table_input: TableInput) -> RawTable:
    dialect = detect_dialect(table_input.utf8_content, table_input.options)
    if table_input.is_large:
        layout = detect_layout(table_input, dialect, sample_only=True)
        if columns := _parse_with_arrow(table_input, layout):
            return _build_table(table_input, layout, columns)
    layout = detect_layout(table_input, dialect)
    return _build_table(table_input, layout, _parse_with_csv_module(table_input, layout))


def _parse_with_arrow(table_input: TableInput, layout: CsvLayout) -> list[RawColumn] | None:
    """Return the columns, or None if the file is not rectangular."""
    is_new_cases = table_input.options.is_new_cases
    if is_new_cases and len(layout.column_names) == 1:  # Arrow skips the empty lines, which are rows here
        return None
    columns = _arrow_csv.read_columns(table_input.utf8_content, layout)
    if columns is None:
        return None
    if not is_new_cases:
        columns = grid.drop_empty_rows(columns)
    locate_row = table_input.make_lazy_locator(lambda table_input: _read_data_records(table_input, layout))
    return [replace(column, locate_row=locate_row) for column in columns]


def _parse_with_csv_module(table_input: TableInput, layout: CsvLayout) -> list[RawColumn]:
    records = _read_data_records(table_input, layout)
    rows = [cells for _, cells in records]
    locate_row = make_line_locator(table_input.source_name, [line_number for line_number, _ in records])

    # Trailing delimiters, in the header or in a row, are ignored.
    width = len(layout.column_names)
    min_width = width
    while table_input.options.has_header and min_width and not layout.column_names[min_width - 1]:
        min_width -= 1
    for row in rows:
        if len(row) != width and len(row) >= min_width and not "".join(row[width:]).strip():
            row[:] = (row + [""] * width)[:width]

    grid.check_row_widths(rows, width, locate_row, f"put quotes around a value that holds {layout.dialect.delimiter!r}")
    return [
        RawColumn(name, *factorize_cells(cells), locate_row=locate_row)
        for name, cells in zip(layout.column_names, grid.transpose_rows(rows, width))
    ]


def _read_data_records(table_input: TableInput, layout: CsvLayout) -> list[Record]:
    records = iter_records(table_input, layout.dialect)
    return select_data_records(records, table_input, layout.header_line_number, len(layout.column_names))


def _build_table(table_input: TableInput, layout: CsvLayout, columns: list[RawColumn]) -> RawTable:
    if layout.dialect.quote == '"' and table_input.utf8_content.find(b'"') >= 0:
        reject_joined_rows(columns, layout.dialect.delimiter)
    if table_input.utf8_content.find(b"'") >= 0:
        columns = list(map(_unescape_formulas, columns))
    columns = [
        replace(
            column,
            name=normalize_line_endings(column.name),
            decimal_comma=layout.decimal_comma,
            is_decimal_mark_ambiguous=layout.is_decimal_mark_ambiguous,
        )
        for column in columns
    ]
    return apply_embedded_header(grid.build_table(columns, table_input, layout.title_rows))


def _unescape_formulas(column: RawColumn) -> RawColumn:
    """Return `column` without the apostrophes that kbl's own CSV output puts before formulas."""
    texts = column.texts
    if texts and "'" in "".join(texts):
        texts = list(map(unescape_formula, texts))
    return replace(column, name=unescape_formula(column.name), texts=texts)
