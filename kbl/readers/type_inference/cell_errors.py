"""Reporting of invalid cells, with their positions."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.cell_formats import DEFAULT_CELL_FORMAT
from kbl.model.columns import Mask
from kbl.readers.grid import MAX_REPORTED_PROBLEMS
from kbl.readers.raw import RawColumn
from kbl.readers.type_inference.numbers import CellError
from kbl.support.errors import Problem
from kbl.support.text_layout import format_count


def report_invalid_cells(
    column: RawColumn, invalid_mask: Mask, reason: str, problems: list[Problem], get_hint: Callable[[int], str | None]
) -> None:
    """Append an error for the first row of each distinct invalid value, up to a limit. The last counts the rest."""
    if not invalid_mask.any():
        return
    invalid_rows = np.flatnonzero(invalid_mask)
    _, first_indices = np.unique(column.data[invalid_rows], return_index=True)
    reported_rows = invalid_rows[np.sort(first_indices)][:MAX_REPORTED_PROBLEMS].tolist()
    problems += [column.make_problem(row, reason, get_hint(row)) for row in reported_rows]
    if unreported_count := len(invalid_rows) - len(reported_rows):
        message = f"{problems[-1].message} (and {format_count(unreported_count, 'more cell')} like it)"
        problems[-1] = replace(problems[-1], message=message)


def report_cell_errors(
    attribute: Attribute, column: RawColumn, errors: Mapping[int, CellError], problems: list[Problem]
) -> None:
    """Report `errors`, which are keyed by the codes of the texts of `column`, in groups of equal reason."""
    codes_by_reason: dict[str, list[int]] = {}
    for code, error in errors.items():
        codes_by_reason.setdefault(error.reason, []).append(code)
    for codes in list(codes_by_reason.values())[:MAX_REPORTED_PROBLEMS]:
        report_cell_error(attribute, column, np.isin(column.data, codes), errors[codes[0]], problems)


def report_cell_error(
    attribute: Attribute, column: RawColumn, invalid_mask: Mask, error: CellError, problems: list[Problem]
) -> None:
    hint = f"{error.hint}, declare: {format_declaration(attribute, error.option)}" if error.option else error.hint
    report_invalid_cells(column, invalid_mask, error.reason, problems, lambda row: hint)


def format_declaration(attribute: Attribute, option: str) -> str:
    """Return the declaration of `attribute` with `option`, such as `order: dmy`, as its cell format."""
    return f"{replace(attribute, cell_format=DEFAULT_CELL_FORMAT)} ({option})"
