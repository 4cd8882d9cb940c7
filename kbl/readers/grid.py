"""Extraction of a table from a grid of cells that may also contain titles, totals, and empty rows and columns."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kbl.model.columns import Mask
from kbl.readers.raw import RawColumn, RawTable, RowLocator, format_cell
from kbl.readers.table_input import TableInput
from kbl.readers.type_inference.numbers import parse_number
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, Position, Problem
from kbl.support.text_layout import format_count

type Row = Sequence[Any]

MAX_REPORTED_PROBLEMS = 10  # per column, or for the row widths of one file
FULL_WIDTH_COMMA = "，"

_MAX_TITLE_LENGTH = 60  # characters in a message
_TOTAL_LABELS = frozenset({"total", "totals", "grand total", "sum", "summe", "合计", "总计"})
_HEADER_UNDERLINE = re.compile(r":?-{3,}:?")
_TOTAL_TOLERANCE = 0.01  # relative, because the summands may have been rounded


def trim_cells(row: Row) -> list[str]:
    """Return the cells as text without surrounding whitespace. Null becomes the empty string."""
    return [(cell if type(cell) is str else format_cell(cell) or "").strip() for cell in row]


def check_row_widths(rows: Sequence[Row], width: int, locate_row: RowLocator, long_row_hint: str | None = None) -> None:
    """Raise `KblError` if a row does not have exactly `width` cells."""
    invalid_indices = [index for index, row in enumerate(rows) if len(row) != width]
    if not invalid_indices:
        return
    problems = []
    for index in invalid_indices[:MAX_REPORTED_PROBLEMS]:
        cell_count = len(rows[index])
        message = (
            f"row {index + 1} has {format_count(cell_count, 'cell')}, but the table has {format_count(width, 'column')}"
        )
        hint = long_row_hint if cell_count > width else "write ? for an unknown value"
        problems.append(Problem(message, locate_row(index), hint))
    if unreported_count := len(invalid_indices) - len(problems):
        message = f"{format_count(unreported_count, 'more row')} with the wrong number of cells"
        problems.append(Problem(message, problems[-1].position))
    raise KblError.from_problems(problems)


def reject_full_width_comma(text: str, position: Position) -> None:
    if FULL_WIDTH_COMMA in text:
        raise KblError("the full-width comma '，' does not separate cells", position, "type ',' instead")


def transpose_rows(rows: Sequence[Row], width: int) -> list[Row]:
    """Return the `width` columns of `rows`, also if there are no rows."""
    return list(zip(*rows)) or [()] * width


def build_table(columns: Sequence[RawColumn], table_input: TableInput, title_rows: Sequence[Row] = ()) -> RawTable:
    """Return the table without empty rows and columns, repeated headers and a final row of totals.

    Its notes list what was skipped. An unnamed column is named by its number.
    New cases keep their empty rows and their totals.
    """
    position = table_input.get_position()
    if not table_input.options.has_header:  # named first, so that a name means the same column in every file
        is_filled = [not column.get_blank_mask().all() for column in columns]
        keeps_empty_columns = table_input.options.is_new_cases
        columns = [column for column, filled in zip(_name_columns(columns), is_filled) if filled or keeps_empty_columns]
    columns = [column for column in columns if column.name or not column.get_blank_mask().all()]
    if not columns:
        raise KblError("there is no table here, so there are no examples", position)
    _reject_duplicate_names(columns, position)
    if not table_input.options.is_new_cases:
        columns = drop_empty_rows(columns)

    skipped_parts = []
    if title := next((cell for row in title_rows for cell in trim_cells(row) if cell), None):
        skipped_parts.append(f"the title above the header: {title[:_MAX_TITLE_LENGTH]!r}")
    drop_mask = _get_repeated_header_mask(columns)
    if drop_mask.any():
        skipped_parts.append(f"{format_count(int(drop_mask.sum()), 'repeat')} of the header")
    if _has_header_underline(columns):
        skipped_parts.append("the dashes below the header")
        drop_mask[0] = True
    has_totals_row = _has_totals_row(columns)
    keeps_totals_row = has_totals_row and table_input.options.is_new_cases
    if keeps_totals_row:
        skipped_parts.append("the values of the last row, which holds totals")
    elif has_totals_row:
        skipped_parts.append("the last row, which holds totals")
        drop_mask[-1] = True

    notes = [Problem(f"skipped {part}", position, severity="note") for part in skipped_parts]
    return RawTable(
        _drop_rows(_name_columns(columns), drop_mask), position, notes=tuple(notes), has_totals_row=keeps_totals_row
    )


def _name_columns(columns: Sequence[RawColumn]) -> list[RawColumn]:
    return [
        column if column.name else replace(column, name=f"column{index + 1}") for index, column in enumerate(columns)
    ]


def _reject_duplicate_names(columns: Sequence[RawColumn], position: Position) -> None:
    name_counts = Counter(column.name for column in columns if column.name)
    if duplicates := [name for name, name_count in name_counts.items() if name_count > 1]:
        hint = f"rename one, or give {format_parameter('header', 'none')} if the table has no header"
        raise KblError.from_problems(Problem(f"two columns are named {name!r}", position, hint) for name in duplicates)


def drop_empty_rows(columns: list[RawColumn]) -> list[RawColumn]:
    """Return `columns` without the rows in which every cell is blank."""
    empty_mask = _match_rows(RawColumn.get_blank_mask, columns)
    if empty_mask.any():  # in a numeric column, both an empty cell and `?` are NaN, so check the source text
        candidate_rows = np.flatnonzero(empty_mask)
        text_columns = [column.take(candidate_rows).to_text_column() for column in columns]
        empty_mask[candidate_rows] = _match_rows(RawColumn.get_blank_mask, text_columns)
    return _drop_rows(columns, empty_mask)


def _drop_rows(columns: list[RawColumn], drop_mask: Mask) -> list[RawColumn]:
    if not drop_mask.any():
        return columns
    remaining_rows = np.flatnonzero(~drop_mask)
    return [column.take(remaining_rows) for column in columns]


def _match_rows(get_mask: Callable[[RawColumn], Mask], columns: Sequence[RawColumn]) -> Mask:
    """Return the conjunction of `get_mask` over `columns`. Those with few texts are cheapest and are tested first."""
    row_mask = np.ones(len(columns[0].data), bool)
    for column in sorted(columns, key=lambda column: len(column.texts or ())):
        if not row_mask.any():
            break
        row_mask &= get_mask(column)
    return row_mask


def _get_repeated_header_mask(columns: Sequence[RawColumn]) -> Mask:
    if len(columns) == 1:  # a single cell can equal the column name by chance
        return np.zeros(len(columns[0].data), bool)
    return _match_rows(_get_column_name_mask, columns)


def _get_column_name_mask(column: RawColumn) -> Mask:
    if column.texts is None or column.name not in column.values:
        return np.zeros(len(column.data), bool)
    return column.expand_to_cells([value == column.name for value in column.values], False, bool)


def _has_header_underline(columns: Sequence[RawColumn]) -> bool:
    """Return whether every cell of the first row is a run of dashes, as in a Markdown table."""
    if len(columns) == 1 or not len(columns[0].data):
        return False
    return all(_HEADER_UNDERLINE.fullmatch(column.get_text(0) or "") for column in columns)


def _has_totals_row(columns: Sequence[RawColumn]) -> bool:
    """Return whether the last row has a unique label such as Total, then only numbers and blanks, and a column sum."""
    label_column, *other_columns = columns
    if not len(label_column.data) or (label_column.get_text(-1) or "").lower().rstrip(":") not in _TOTAL_LABELS:
        return False
    last_cells = [column.get_text(-1) for column in other_columns]
    is_label_unique = label_column.text_counts[label_column.data[-1]] == 1
    has_blank = None in last_cells
    is_numeric = None not in map(parse_number, last_cells)
    return is_label_unique and has_blank and is_numeric and any(map(_ends_with_sum, other_columns))


def _ends_with_sum(column: RawColumn) -> bool:
    numbers = (
        column.data if column.texts is None else column.expand_to_cells(column.parsed_numbers.numbers, np.nan, float)
    )
    summands = numbers[:-1]
    return len(summands) > 1 and math.isclose(np.nansum(summands), numbers[-1], rel_tol=_TOTAL_TOLERANCE)
