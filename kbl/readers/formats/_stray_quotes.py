"""Detection of two stray quotes in delimited text, which join the rows between them into one cell."""

from collections.abc import Sequence

from kbl.readers.raw import RawColumn
from kbl.support.errors import KblError


def reject_joined_rows(columns: Sequence[RawColumn], delimiter: str) -> None:
    """Raise `KblError` if every cell that spans lines consists of whole rows, and one clearly does."""
    multiline_cells = [
        (column_index, code, text.splitlines())
        for column_index, column in enumerate(columns)
        if "\n" in (concatenation := "".join(column.texts or ())) or "\r" in concatenation
        for code, text in enumerate(column.texts or ())
        if "\n" in text or "\r" in text
    ]
    width = len(columns)
    if width == 1 or not all(_are_whole_rows(lines, index, width, delimiter) for index, _, lines in multiline_cells):
        return
    for column_index, code, lines in multiline_cells:
        has_inner_row = len(lines) > 2
        if has_inner_row or delimiter == "\t" or _has_known_cell(lines, column_index, columns, delimiter):
            column = columns[column_index]
            message = f"a quote in column {column.name!r} joins {len(lines)} whole rows into one cell"
            hint = 'if the quote is part of the value, put quotes around the value and write it as ""'
            raise KblError(message, column.locate_row(column.find_first_row(code)), hint)


def _are_whole_rows(lines: list[str], column_index: int, width: int, delimiter: str) -> bool:
    """Return whether each line would have `width` cells if the quotes around `lines` were ordinary characters."""
    inner_lines = list(filter(None, lines[1:-1]))
    expected_counts = [width - 1 - column_index, *[width - 1] * len(inner_lines), column_index]
    return [line.count(delimiter) for line in (lines[0], *inner_lines, *lines[1:][-1:])] == expected_counts


def _has_known_cell(lines: list[str], column_index: int, columns: Sequence[RawColumn], delimiter: str) -> bool:
    """Return whether a piece of the first or last line is a value of the column to which it would belong."""
    following_cells = zip(lines[0].split(delimiter)[1:], columns[column_index + 1 :])
    preceding_cells = zip(lines[-1].split(delimiter)[:-1], columns)
    return any(
        cell in (column.texts or ()) or (cell.isdecimal() and (column.get_text(0) or "").isdecimal())
        for cell, column in (*following_cells, *preceding_cells)
        if cell
    )
