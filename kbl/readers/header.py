"""Detection of the header in a grid of cells, and of a table that has none."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from kbl.readers.grid import Row, trim_cells
from kbl.readers.options import NO_HEADER
from kbl.readers.table_input import TableInput
from kbl.readers.type_inference.numbers import is_numeral, parse_number
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError

HEADER_SEARCH_ROWS = 60

# Each column multiplies the odds that a row is an example and not the header.
_MIN_EXAMPLE_ODDS = 4  # above the factor of one letter, because a column named y often holds y and n
_NUMBER_FACTOR = 1000  # a number above numbers, or a date above dates
_RECURRING_WORD_FACTOR = 10
_RECURRING_LETTER_FACTOR = 3
_MAX_HEADER_REPEAT_FRACTION = 0.25  # of rows; concatenated files repeat their header less often than this
_YEARS = range(1900, 2101)  # common as column names
_MIN_NUMBERED_COLUMNS = 2  # pandas names unnamed columns 0, 1, ...
_MAX_EXCERPT_CELLS = 4


def locate_header(
    rows: Sequence[Row], row_numbers: Sequence[int], table_input: TableInput
) -> tuple[int, list[str], int]:
    """Return the header's index, the column names, and the index of the first data row.

    `rows` are not blank, and `row_numbers` are their lines in the file or their rows in the sheet.
    """
    header_row = table_input.options.header_row
    if header_row == NO_HEADER:
        return 0, [""] * len(rows[0]), 0
    if header_row is None:
        sample = list(map(trim_cells, rows[:HEADER_SEARCH_ROWS]))  # formatting typed cells is slow, so it is done once
        header_index = find_header(sample)
        if not table_input.options.is_new_cases:  # whose header is checked against the model's columns
            _reject_example_as_header(sample[header_index:], row_numbers[header_index], table_input)
    elif header_row in row_numbers:
        header_index = row_numbers.index(header_row)
    else:
        message = f"{format_parameter('header')} names row {header_row}, which has no cells"
        raise KblError(message, table_input.get_position(header_row), "rows count from 1, and empty rows count too")
    return header_index, trim_cells(rows[header_index]), header_index + 1


def find_header(rows: Sequence[Row]) -> int:
    """Return the index of the header: the first row with about as many non-empty cells as the rows below it."""
    sample = [trim_cells(row) for row in rows[:HEADER_SEARCH_ROWS]]
    cell_counts = [sum(map(bool, row)) for row in sample]
    # The second largest count, so that a single overlong row has no effect.
    typical_count = sorted(cell_counts)[-2:][0] or max(cell_counts)
    half_full_index = next(
        index for index, count in enumerate(cell_counts) if count > typical_count / 2 or count == typical_count
    )
    full_index = next(index for index, count in enumerate(cell_counts) if count >= typical_count)

    # A header above an unnamed index column starts with an empty cell, and a title does not.
    may_be_title = half_full_index < full_index and sample[half_full_index][0]
    if may_be_title and _is_header(sample[full_index], sample[full_index + 1 :]):
        return full_index
    if all(is_numeral(cell) for cell in sample[half_full_index] if cell):  # a data row, so the header is above it
        return next((index for index, count in enumerate(cell_counts) if count), 0)
    return half_full_index


def _is_header(row: list[str], following_rows: list[list[str]]) -> bool:
    """Return whether `row` has the most common width, no numeral, and no cell that recurs in its column."""
    width_counts = Counter(len(other_row) for other_row in following_rows if other_row)
    if not width_counts:
        return False
    [(common_width, _)] = width_counts.most_common(1)
    has_recurring_cell = any(
        cell and cell == other_cell for other_row in following_rows for cell, other_cell in zip(row, other_row)
    )
    return len(row) == common_width and not has_recurring_cell and not any(map(is_numeral, row))


def has_name_above_numbers(rows: Sequence[Row]) -> bool:
    """Return whether a cell of the first row is text and its column holds numbers, so that the row is a header."""
    first_row, *other_rows = map(trim_cells, rows[:HEADER_SEARCH_ROWS])
    return any(_compute_example_factor(cell, cells) == 0 for cell, cells in _pair_with_columns(first_row, other_rows))


def _reject_example_as_header(rows: Sequence[Row], row_number: int, table_input: TableInput) -> None:
    """Raise `KblError` if the first of `rows` resembles the others more than it resembles a header."""
    first_row, *other_rows = map(trim_cells, rows[:HEADER_SEARCH_ROWS])
    if other_rows.count(first_row) <= max(1, _MAX_HEADER_REPEAT_FRACTION * len(other_rows)):
        other_rows = [row for row in other_rows if row != first_row]
    numerals = list(filter(is_numeral, first_row))
    is_numbered = len(numerals) >= _MIN_NUMBERED_COLUMNS and numerals == list(map(str, range(len(numerals))))
    log_odds = 0.0
    for cell, cells in _pair_with_columns(first_row, other_rows):
        factor = 1 if is_numbered and is_numeral(cell) else _compute_example_factor(cell, cells)
        if factor == 0:
            return
        log_odds += math.log(factor)
    if log_odds >= math.log(_MIN_EXAMPLE_ODDS):
        excerpt = ", ".join(map(repr, first_row[:_MAX_EXCERPT_CELLS]))
        message = f"row {row_number} looks like an example, not like column names: {excerpt}"
        hint = (
            f"give {format_parameter('header', 'none')} if the table has no header, "
            f"or the header's row number in {format_parameter('header')}; "
            "in a .kbl file, write `no header` or `header N` after the path"
        )
        raise KblError(message, table_input.get_position(row_number), hint)


def _pair_with_columns(first_row: list[str], other_rows: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Return each known cell of `first_row` with the known cells below it, if there are any."""
    columns = ([cell for cell in cells if cell not in ("", "?")] for cells in zip_longest(*other_rows, fillvalue=""))
    return [(cell, cells) for cell, cells in zip(first_row, columns) if cell not in ("", "?") and cells]


def _compute_example_factor(cell: str, cells: list[str]) -> float:
    """Return how many times likelier `cell` is as a value of the column `cells` than as its name."""
    shape = _get_shape(cell)
    if shape == "number" and _is_year(cell) and not all(map(_is_year, cells)):
        return 1
    shapes = list(map(_get_shape, cells))
    if shape is not None and shapes.count(shape) > len(cells) / 2:
        return _NUMBER_FACTOR
    if cell in cells:
        return _RECURRING_LETTER_FACTOR if len(cell) == 1 else _RECURRING_WORD_FACTOR
    if shapes.count("number") > len(cells) / 2:
        is_unknown_value = parse_number(cell) is not None
        return 1 if is_unknown_value else 0
    # The Good-Turing estimate of the probability of a new value, with Laplace smoothing.
    singleton_count = list(Counter(cells).values()).count(1)
    return (singleton_count + 1) / (len(cells) + 2)


def _get_shape(cell: str) -> str | None:
    """Return "number", or the punctuation of another cell of digits such as a date, or None for text."""
    if is_numeral(cell):
        return "number"
    if re.search(r"[^\W\d]", cell) or not re.search(r"\d", cell):
        return None
    if parse_number(cell) is not None or parse_number(cell, decimal_mark=",") is not None:
        return "number"
    return re.sub(r"\d+", "0", cell)


def _is_year(cell: str) -> bool:
    return len(cell) == len(str(_YEARS.start)) and cell.isdecimal() and int(cell) in _YEARS
