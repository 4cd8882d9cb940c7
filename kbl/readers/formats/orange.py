"""The reader for Orange's `.tab`: TSV with header rows of names, types and flags, or with names such as `cD#play`."""

from kbl.readers import grid, header
from kbl.readers.formats import delimited
from kbl.readers.formats._csv_dialect import CsvDialect
from kbl.readers.formats._csv_layout import Record, drop_blank_records, iter_records, select_data_records
from kbl.readers.formats._orange_header import apply_declarations, apply_name_prefixes, is_flag_cell, is_type_cell
from kbl.readers.raw import RawColumn, RawTable, factorize_cells, make_line_locator
from kbl.readers.table_input import TableInput

_MAX_HEADER_ROWS = 3


def read(table_input: TableInput) -> RawTable:
    all_records = list(iter_records(table_input, CsvDialect("\t")))
    records = list(drop_blank_records(all_records))
    header_index = header.find_header([cells for _, cells in records]) if records else 0
    header_rows = _parse_header(records[header_index : header_index + _MAX_HEADER_ROWS])
    if not header_rows:
        return apply_name_prefixes(delimited.read(table_input))
    names, types = header_rows[:2]
    flags = header_rows[2] if len(header_rows) == _MAX_HEADER_ROWS else []

    types_line_number, _ = records[header_index + 1]
    flags_line_number = records[header_index + 2][0] if flags else types_line_number + 1
    data_records = select_data_records(all_records, table_input, flags_line_number, len(names))
    rows = [cells + [""] * (len(names) - len(cells)) for _, cells in data_records]  # Orange omits trailing empty cells
    locate_row = make_line_locator(table_input.source_name, [line_number for line_number, _ in data_records])
    grid.check_row_widths(rows, len(names), locate_row)
    columns = [
        RawColumn(name, *factorize_cells(cells), locate_row=locate_row)
        for name, cells in zip(names, grid.transpose_rows(rows, len(names)))
    ]
    title_rows = [cells for _, cells in records[:header_index]]
    table = grid.build_table(columns, table_input, title_rows)
    return apply_declarations(table, dict(zip(names, types)), dict(zip(names, flags)))


def _parse_header(records: list[Record]) -> list[list[str]]:
    """Return the rows of names, types and (unless it is blank) flags, or [] if `records` are not such a header."""
    rows = [grid.trim_cells(cells) for _, cells in records]
    if len(rows) < 2 or not all(map(is_type_cell, rows[1])):
        return []
    if len(rows) == 2 or all(map(is_flag_cell, rows[2])):
        return rows
    _, types_line_number, next_line_number = (line_number for line_number, _ in records)
    has_blank_flag_row = next_line_number > types_line_number + 1
    return rows[:2] if has_blank_flag_row else []
