"""Reading and writing of the table blocks of a `.kbl` file. A quoted cell is a literal value."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from kbl.model import literals
from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import Column
from kbl.model.payoffs import Payoffs
from kbl.model.tables import Table
from kbl.readers import grid
from kbl.readers.block_cells import format_block_cell, format_block_column, make_block_column
from kbl.readers.block_lexer import BlockLexer, BlockLine, parse_quoted
from kbl.readers.raw import RawTable
from kbl.readers.type_inference.conversion import convert_columns
from kbl.readers.type_inference.domains import convert_undeclared
from kbl.readers.type_inference.exclusion import find_exclusion_reason
from kbl.support.errors import KblError, Position, Problem
from kbl.support.text_layout import align_columns

_INLINE_COMMENT = re.compile(r"\s#\D|^#\s")  # `no  # checked`, but not `flat #5`
_INDENT = "  "


def read_block(text: str, position: Position) -> RawTable:
    """Read the text between a block's braces. It starts at `position`, and `position.text` is the whole file."""
    lexer = BlockLexer(text, position)
    lines = [line for line in lexer.iter_lines() if any(line.tokens)]
    if not lines:
        raise KblError("the block has no header", position, "its first line names the columns")
    header, *body = lines
    width = len(header.tokens)

    def locate_cell(column_index: int, row: int) -> Position:
        return lexer.locate_token(body[row], column_index)

    rows = [line.tokens for line in body]
    for row in rows:
        while len(row) > width and not row[-1]:  # trailing commas
            row.pop()
    _check_delimiters(lexer, lines)
    _check_inline_comments(lexer, lines)
    grid.check_row_widths(rows, width, partial(locate_cell, 0), "put quotes around a value that holds a comma")
    columns = [
        replace(make_block_column(_parse_column_name(name, index), tokens), locate_row=partial(locate_cell, index))
        for index, (name, tokens) in enumerate(zip(header.tokens, grid.transpose_rows(rows, width)))
        if name or any(tokens)
    ]
    return RawTable(columns, lexer.locate_token(header, 0))


def _check_delimiters(lexer: BlockLexer, lines: Sequence[BlockLine]) -> None:
    """Raise `KblError` if semicolons, tabs or full-width commas are used as delimiters."""
    header = lines[0]
    if len(header.tokens) == 1 and re.match(r'[^"]*[;\t]', header.tokens[0]):
        hint = "put commas between them, or keep the table in a file and use `examples from`"
        raise KblError("semicolons and tabs do not separate the cells of a block", lexer.locate_token(header, 0), hint)
    expected_width = max(2, *(len(line.tokens) for line in lines))  # one column may be an unsplit row
    for line in lines:
        is_short = len(line.tokens) < expected_width
        if is_short and any(grid.FULL_WIDTH_COMMA in token and parse_quoted(token) is None for token in line.tokens):
            offset = lexer.text.index(grid.FULL_WIDTH_COMMA, line.offset)
            grid.reject_full_width_comma(line.text, lexer.locate_offset(offset))


def _check_inline_comments(lexer: BlockLexer, lines: Sequence[BlockLine]) -> None:
    """Raise `KblError` if an unquoted cell could end with a comment."""
    hint = "give a comment a line of its own, or put quotes around the cell"
    problems = (
        Problem(
            f"the # in {token!r} could start a comment or be part of the cell", lexer.locate_token(line, index), hint
        )
        for line in lines
        if "#" in line.text
        for index, token in enumerate(line.tokens)
        if _INLINE_COMMENT.search(token) and parse_quoted(token) is None
    )
    if reported_problems := list(islice(problems, grid.MAX_REPORTED_PROBLEMS)):
        raise KblError.from_problems(reported_problems)


def _parse_column_name(token: str, column_index: int) -> str:
    if (text := parse_quoted(token)) is not None:
        return text
    return token or f"column{column_index + 1}"


def write_block(table: Table, roles: Roles) -> str:
    """Return the indented and aligned lines between the braces, which `read_block` reads as the same table."""
    columns = {name: format_block_column(column) for name, column in table.columns.items()}
    if roles.key:
        columns = {roles.key: [format_block_cell(name) for name in table.row_names], **columns}
    if roles.weights:
        columns[roles.weights] = list(map(literals.format_number, table.get_weights().tolist()))
    header = list(map(format_block_cell, columns))
    return "\n".join(_format_rows([header, *zip(*columns.values())]))


def is_excluded_without_declaration(column: Column) -> bool:
    """Return whether `column` would be excluded from learning if it were written to a block without a declaration."""
    name = column.attribute.name
    raw_column = make_block_column(name, format_block_column(column))
    return find_exclusion_reason(convert_undeclared(name, [raw_column], problems=[])) is not None


def _format_rows(rows: Sequence[Sequence[str]]) -> list[str]:
    delimited_rows = ([*(f"{token}," for token in row[:-1]), *row[-1:]] for row in rows)
    return [_INDENT + line for line in align_columns(delimited_rows, gap=" ")]


def align_block(text: str) -> str:
    """Return the block with its rows indented and aligned. Comments and blank lines are preserved."""
    lines = list(BlockLexer(text, Position("block", 1)).iter_lines())
    formatted_rows = iter(_format_rows([line.tokens for line in lines if line.tokens]))
    return "\n".join(next(formatted_rows) if line.tokens else (_INDENT + line.text.strip()).rstrip() for line in lines)


def read_payoffs(raw_table: RawTable) -> Payoffs:
    """Convert a table whose first column names the actions, and whose other columns are classes."""
    if len(raw_table.columns) < 2 or not len(raw_table):
        message = "payoffs need a header such as 'action, yes, no' and a row for each action"
        raise KblError(message, raw_table.position)
    action_column, *class_columns = raw_table.columns
    actions = action_column.expand_to_cells(action_column.values, None).tolist()
    problems = [
        action_column.make_problem(row, "does not name a new action")
        for row, action in enumerate(actions)
        if action is None or action in actions[:row]
    ]
    class_amounts = [
        convert_columns(Attribute(column.name, Kind.NUMBER), [column], problems).data for column in class_columns
    ]
    if not problems:
        for column, amounts in zip(class_columns, class_amounts):
            problems += [column.make_problem(int(row), "is not an amount") for row in np.flatnonzero(np.isnan(amounts))]
    if problems:
        raise KblError.from_problems(problems)
    rows = tuple(tuple(map(literals.normalize_number, row)) for row in np.transpose(class_amounts).tolist())
    return Payoffs(tuple(actions), tuple(raw_table.column_names[1:]), rows)
