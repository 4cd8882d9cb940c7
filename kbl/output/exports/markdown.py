"""Markdown export: a decision table for each result."""

from kbl.model.literals import format_number
from kbl.model.text_format import format_percent, join_paragraphs
from kbl.output.display_text import format_amount
from kbl.output.exports._decision_table import Cell, DecisionTable, TableColumn, build_decision_tables
from kbl.output.exports._request import ExportRequest
from kbl.output.markdown_text import escape_inline_markup
from kbl.support.text_layout import align_columns, get_display_width

_NUMERIC_ROLES = ("count", "fraction", "error")
_MIN_DELIMITER_WIDTH = 3


def write(request: ExportRequest) -> str:
    return join_paragraphs([*_list_paragraphs(table) for table in build_decision_tables(request)]) + "\n"


def _list_paragraphs(table: DecisionTable) -> list[list[str]]:
    paragraphs = [[f"## {escape_inline_markup(table.title)}"], [table.instructions], _format_table(table.columns)]
    if table.definitions:
        paragraphs += [["Definitions:"], [f"    {line}" for line in table.definitions]]  # a code block is literal
    return paragraphs


def _format_table(columns: list[TableColumn]) -> list[str]:
    alignments = "".join(">" if column.role in _NUMERIC_ROLES else "<" for column in columns)
    text_columns = []
    for column, alignment in zip(columns, alignments):
        heading, cells = escape_inline_markup(column.heading), [_format_cell(cell, column) for cell in column.cells]
        width = max(_MIN_DELIMITER_WIDTH, *map(get_display_width, [heading, *cells]))
        text_columns.append([heading, "-" * (width - 1) + (":" if alignment == ">" else "-"), *cells])
    rows = (["", *row, ""] for row in zip(*text_columns))
    return [line.lstrip() for line in align_columns(rows, f"<{alignments}", " | ")]


def _format_cell(cell: Cell, column: TableColumn) -> str:
    if cell is None or isinstance(cell, str):
        return escape_inline_markup(cell or "")
    if column.role == "error":
        return format_number(cell)
    return format_percent(cell) if column.role == "fraction" else format_amount(cell)
