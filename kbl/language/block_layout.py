"""The standard layout of the body of a `network` or `decision` block, in which indentation has a meaning."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from kbl.model.block_lines import BlockLine, BlockToken, iter_block_lines
from kbl.support.errors import Position
from kbl.support.text_layout import align_columns

INDENT = "  "
_NUMERAL = re.compile(r"[-+.0-9eE]+")


class _Line(NamedTuple):
    level: int  # of indentation, from 0
    cells: list[str]  # the text between commas and arrows, with each comma; an arrow is a cell of its own
    comment: str


def format_block_body(text: str, start: Position) -> list[str]:
    """Return the lines of `text` with one indent for each level, even spaces, and the rows of each table aligned."""
    block_lines = list(iter_block_lines(text, start))
    lines = [
        _Line(level, _split_cells(line.tokens, line_text), line.comment)
        for line, level, line_text in zip(block_lines, _list_levels(block_lines), text.split("\n"))
    ]
    formatted_lines = []
    for column_count, group in groupby(lines, _count_table_columns):
        members = list(group)
        rows = [line.cells for line in members]
        for line, code in zip(members, align_columns(rows, gap=" ") if column_count else map(" ".join, rows)):
            content = "  ".join(filter(None, [code, line.comment]))
            formatted_lines.append(INDENT * (line.level + 1) + content if content else "")
    return formatted_lines


def _count_table_columns(line: _Line) -> int:
    """Return the number of cells in a row of probabilities, and 0 for any other line."""
    return len(line.cells) if line.level and line.cells and _NUMERAL.fullmatch(line.cells[-1]) else 0


def _list_levels(lines: Sequence[BlockLine]) -> list[int]:
    """Return the number of lines that each line is indented below. A comment has the level of the code after it."""
    levels: list[int] = []
    open_indents: list[int] = []
    for index, line in enumerate(lines):
        if line.tokens:
            while open_indents and open_indents[-1] >= line.indent:
                open_indents.pop()
            levels += [len(open_indents)] * (index + 1 - len(levels))
            open_indents.append(line.indent)
    return levels + [0] * (len(lines) - len(levels))


def _split_cells(tokens: Sequence[BlockToken], line_text: str) -> list[str]:
    """Return the cells of a line. A gap within a cell becomes one space, since a state may be several tokens."""
    cells = [""]
    for token, spelling in zip(tokens, _iter_spellings(tokens, line_text)):
        if token.is_sign(","):
            cells[-1] += ","
            cells.append("")
        elif token.is_sign("->"):
            cells += ["->", ""]
        else:
            cells[-1] += spelling
    return [cell.strip() for cell in cells if cell]


def _iter_spellings(tokens: Sequence[BlockToken], line_text: str) -> Iterator[str]:
    """Yield each token as it is written, after one space if any precedes it."""
    for token in tokens:
        start = token.position.column - 1
        gap = " " if line_text[start - 1 : start].isspace() else ""
        yield gap + line_text[start : start + token.position.width]
