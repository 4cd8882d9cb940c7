"""Detection of the layout of delimited text: its header, row names and decimal mark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from kbl.readers import grid, header
from kbl.readers.formats._csv_dialect import SAMPLE_BYTES, CsvDialect, allow_spaces_before_quotes
from kbl.readers.table_input import TableInput
from kbl.readers.type_inference.numbers import has_decimal_commas, is_numeral, parse_number
from kbl.support.errors import KblError

_SAMPLE_ROWS = 1000
_MIN_UNQUOTED_ROW_NAMES = 3  # fewer long rows are likelier to be errors
_SENTINEL_LINE = "\0"  # follows the last line, so it ends up inside a cell only if a quote is unclosed


type Record = tuple[int, list[str]]  # the number of a row's first line, and its cells


@dataclass(frozen=True)
class CsvLayout:
    dialect: CsvDialect
    column_names: list[str]
    title_rows: list[list[str]]
    header_line_number: int  # 0 if there is no header
    sample: list[Record]  # the first data rows
    decimal_comma: bool
    is_decimal_mark_ambiguous: bool


def iter_records(table_input: TableInput, dialect: CsvDialect, *, sample_only: bool = False) -> Iterator[Record]:
    """Yield the records, blank ones included, parsed by the `csv` module. `sample_only` stops after `SAMPLE_BYTES`."""
    content = table_input.utf8_content[:SAMPLE_BYTES] if sample_only else table_input.utf8_content
    records = _parse_records(table_input, allow_spaces_before_quotes(dialect, content))
    if not sample_only:
        return records
    last_line_number = len(bytes(content).splitlines()) + (table_input.options.header_row or 0)
    return chain(islice(records, 1), takewhile(lambda record: record[0] <= last_line_number, records))


def _parse_records(table_input: TableInput, dialect: CsvDialect) -> Iterator[Record]:
    lines = table_input.iter_lines()
    if dialect.delimiter == " ":
        lines = (line.rstrip() + "\n" for line in lines)
    reader = dialect.split_lines(chain(lines, [_SENTINEL_LINE]))
    line_number = 1
    for cells in reader:
        if not cells or not cells[-1].endswith(_SENTINEL_LINE):
            yield line_number, cells
        elif cells != [_SENTINEL_LINE]:
            hint = 'write a quote inside quotes as ""'
            raise KblError("a quote is never closed", table_input.get_position(line_number), hint)
        line_number = reader.line_num + 1


def drop_blank_records(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if any(map(str.strip, record[1])))


def select_data_records(
    records: Iterable[Record], table_input: TableInput, header_line_number: int, width: int
) -> list[Record]:
    """Return the records below the header. Blank rows are kept only among new cases, where each needs an answer.

    An empty line is a row only in a table of one column, and only above another row.
    """
    records = (record for record in records if record[0] > header_line_number)
    if not table_input.options.is_new_cases:
        return list(drop_blank_records(records))
    if width > 1:
        return [
            (line_number, cells if any(map(str.strip, cells)) else (cells + [""] * width)[:width])
            for line_number, cells in records
            if len(cells) > 1 or any(map(str.strip, cells))
        ]
    data_records = list(records)
    while data_records and not data_records[-1][1]:
        data_records.pop()
    return [(line_number, cells or [""]) for line_number, cells in data_records]


def detect_layout(table_input: TableInput, dialect: CsvDialect, *, sample_only: bool = False) -> CsvLayout:
    """Return the layout of the first `_SAMPLE_ROWS` records. `sample_only` also limits them to `SAMPLE_BYTES`."""
    all_records = _read_sample(table_input, dialect, sample_only)
    records = list(drop_blank_records(all_records))
    if not records:
        raise KblError("the file is empty, so there are no examples", table_input.get_position())
    line_numbers = [line_number for line_number, _ in records]
    rows = [cells for _, cells in records]

    if table_input.options.header_row is None and _has_row_names(records, table_input, dialect):
        header_index, column_names, first_data_index = 0, grid.trim_cells(rows[0]), 1
    else:
        header_index, column_names, first_data_index = header.locate_header(rows, line_numbers, table_input)
    if len(column_names) == 1:
        grid.reject_full_width_comma(column_names[0], table_input.get_position(line_numbers[header_index]))
    if first_data_index and _has_row_names(records[header_index:], table_input, dialect):
        column_names = ["", *column_names]

    header_line_number = line_numbers[header_index] if first_data_index else 0
    data_cells = list(chain.from_iterable(rows[first_data_index:]))
    is_semicolon = dialect.delimiter == ";"
    decimal_comma = dialect.delimiter != "," and has_decimal_commas(data_cells, accept_ambiguous=is_semicolon)
    return CsvLayout(
        dialect=dialect,
        column_names=column_names,
        title_rows=rows[:header_index],
        header_line_number=header_line_number,
        sample=select_data_records(all_records, table_input, header_line_number, len(column_names)),
        decimal_comma=decimal_comma,
        is_decimal_mark_ambiguous=is_semicolon and not decimal_comma and _has_only_ambiguous_points(data_cells),
    )


def _has_only_ambiguous_points(cells: Iterable[str]) -> bool:
    """Return whether a numeral has a point, and every such point could separate thousands."""
    numerals = [cell for cell in map(str.strip, cells) if "." in cell and is_numeral(cell)]
    return bool(numerals) and all(parse_number(numeral, decimal_mark=",") is not None for numeral in numerals)


def _read_sample(table_input: TableInput, dialect: CsvDialect, sample_only: bool) -> list[Record]:
    """Return the first records: `_SAMPLE_ROWS` that are not blank from the header on, and the blank ones among them."""
    header_row = table_input.options.header_row or 0
    records = []
    row_count = 0
    for line_number, cells in iter_records(table_input, dialect, sample_only=sample_only):
        records.append((line_number, cells))
        row_count += line_number >= header_row and any(map(str.strip, cells))
        if row_count == _SAMPLE_ROWS:
            break
    return records


def _has_row_names(records: list[Record], table_input: TableInput, dialect: CsvDialect) -> bool:
    """Return whether the first record is a header that omits a first column of row names, as R's `write.table` does."""
    header_cells, *rows = (cells for _, cells in records)
    if not rows or any(len(row) != len(header_cells) + 1 for row in rows):
        return False
    row_names = {row[0] for row in rows}
    if len(row_names) < len(rows) or not any(row[-1].strip() for row in rows) or header.has_name_above_numbers(rows):
        return False
    first_data_line = next(islice(table_input.iter_lines(), records[1][0] - 1, None))
    if first_data_line.startswith('"') and (len(header_cells) > 1 or all(map(str.isdecimal, row_names))):
        return True
    # Without quotes, an extra comma is likelier to be part of a value.
    return (
        dialect.delimiter != ","
        and len(header_cells) > 1
        and len(rows) >= _MIN_UNQUOTED_ROW_NAMES
        and (all(map(str.isdecimal, row_names)) or header.has_name_above_numbers([["", *header_cells], *rows]))
    )
