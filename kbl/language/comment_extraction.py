"""Assignment of the comments of a source to the statements, rules, clauses and table rows that they stand beside."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lark import Token

from kbl.language.statements import (
    CommentRecord,
    Comments,
    Include,
    Statement,
    TableBlock,
    WrittenBlock,
    WrittenResult,
    WrittenRules,
)
from kbl.model.literals import format_comments
from kbl.model.provenance import STALE_MESSAGE
from kbl.model.results import Result
from kbl.readers.block_lexer import BlockLexer
from kbl.support.errors import KblError

_RULE_START_TERMINALS = ("RULE_NAME", "ELSE", "LSQB", "SELECTORS")
_OPERAND_PREFIXES = ("_THEN_FORMULA", "PLUS", "MINUS", "TIMES", "POWER", "COMMA", "LPAR")  # in a formula
_CLAUSE_END_TERMINALS = ("STOP", "FACT")
_LINE_REMAINDER = re.compile(r"[^\S\n]*(#.*)?(\n|\Z)")


@dataclass
class _CommentBuffer:
    """The comments of one statement or part, in order. An empty line is a blank line between them."""

    lines: list[str] = field(default_factory=list)
    trailing_count: int = 0  # of those that follow code on their line
    is_last_trailing: bool = False

    def add_lines(self, lines: Sequence[str]) -> None:
        for line in lines:
            if line or (self.lines and self.lines[-1]):
                self.lines.append(line)
                self.is_last_trailing = False

    def add_trailing(self, comment: str) -> None:
        if comment:
            self.lines.append(comment)
            self.trailing_count += 1
            self.is_last_trailing = True

    def to_comments(self) -> Comments:
        """Return the comments for a printed form of one line, which has room for one trailing comment."""
        if self.is_last_trailing and self.trailing_count == 1:
            return Comments(tuple(self.lines[:-1]), self.lines[-1])
        return Comments(tuple(self.lines))


class CommentExtractor:
    """Takes the statements of `text` in order, and collects a record for each that has comments."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._offset = 0  # the start of the text that has not been searched
        self._carried_lines: list[str] = []  # from a statement that is not saved, for the next one
        self.records: list[CommentRecord] = []

    def add_statements(self, statements: list[Statement], tokens: Sequence[Token]) -> list[Statement]:
        """Record the comments of `tokens` for the first of the `statements` that they give, and return those.

        The comments of a rule set's rules are stored on the rules.
        """
        statement = statements[0] if statements else None
        tokens = [token for token in tokens if token.type != "_END"]
        is_first = not self._offset
        line_remainder = _LINE_REMAINDER.match(self._text, tokens[-1].end_pos or 0)
        if line_remainder and not self._carried_lines and self._text.find("#", self._offset, line_remainder.end()) < 0:
            self._offset = line_remainder.end()  # most statements of a large file have no comment
            return statements
        leading_lines = self._take_lines_until(tokens[0].start_pos or 0)
        if is_first:
            leading_lines = self._split_header(leading_lines, is_whole=tokens[0].type in ("_KBL", "_INCLUDE"))
        if line_remainder and self._text.find("#", tokens[0].start_pos, line_remainder.end()) < 0:
            tokens = tokens[-1:]  # a large block usually has comments only above it
        buffers = self._collect_buffers(tokens, [*self._carried_lines, *leading_lines])
        self._carried_lines = []
        if statement is None or isinstance(statement, Include):
            self._carried_lines = [*buffer.lines for buffer in buffers]
            return statements
        if isinstance(statement, Result | WrittenResult):
            _remove_generated_lines(buffers[0].lines, statement)
        own_comments, *part_comments = (buffer.to_comments() for buffer in buffers)
        closing_comments = part_comments.pop() if part_comments else Comments()
        if (
            isinstance(statement, WrittenRules) and part_comments
        ):  # on the rules, they follow an edit that reorders them
            rules = (replace(rule, comments=comments) for rule, comments in zip(statement.rules, part_comments))
            statement = replace(statement, rules=tuple(rules))
            part_comments = []
        comments_by_line = dict(_iter_body_comments(statement))
        comments_by_line |= {0: own_comments, **dict(enumerate(part_comments, 1))}
        if closing_comments:
            comments_by_line[CommentRecord.CLOSING_LINE] = closing_comments
        self.records += (
            CommentRecord(statement, line, comments) for line, comments in comments_by_line.items() if comments
        )
        return [statement, *statements[1:]]

    def finish(self) -> list[CommentRecord]:
        """Return all records, the last for the comments after the last statement."""
        self._add_unattached(
            [*self._carried_lines, *self._take_lines_until(len(self._text))], CommentRecord.CLOSING_LINE
        )
        return self.records

    def _split_header(self, lines: list[str], is_whole: bool) -> list[str]:
        """Record the header of the file, which ends at the first blank line below a comment. Return the other lines."""
        buffer = _CommentBuffer()
        buffer.add_lines(lines)
        lines = buffer.lines
        header_length = len(lines) if is_whole else lines.index("") if "" in lines else 0
        self._add_unattached(lines[:header_length], 0)
        return lines[header_length:]

    def _add_unattached(self, lines: list[str], line: int) -> None:
        buffer = _CommentBuffer()
        buffer.add_lines(lines)
        if text := "\n".join(buffer.lines).strip():
            self.records.append(CommentRecord(None, line, Comments(tuple(text.split("\n")))))

    def _take_lines_until(self, end: int) -> list[str]:
        """Return the whole lines, each blank or a comment, from the current offset to `end`."""
        *lines, last_line = (line.strip() for line in self._text[self._offset : end].split("\n"))
        return [*lines, last_line] if last_line else lines

    def _collect_buffers(self, tokens: Sequence[Token], leading_lines: list[str]) -> list[_CommentBuffer]:
        """Return a buffer for the statement and, if it is a block, for each rule or clause and the closing brace."""
        part_starts = find_part_starts(tokens)
        buffers = [_CommentBuffer()]
        buffers[0].add_lines(leading_lines)
        for index, token in enumerate(tokens):
            if index in part_starts:
                buffers.append(_CommentBuffer())
            if index:
                lines = self._take_lines_until(token.start_pos or 0)
                if index in part_starts and any(lines) and not lines[0]:  # a blank line starts a section of the block
                    buffers[-1].lines.append("")
                buffers[-1].add_lines(lines if index in part_starts else list(filter(None, lines)))
            if token.type == "TABLE":
                buffers[-1].add_trailing(token[1 : token.index("\n")].strip())
            buffers[-1].add_trailing(self._take_trailing_comment(token))
        return buffers

    def _take_trailing_comment(self, token: Token) -> str:
        """Return the comment that directly follows `token`, and move past its line if no code follows."""
        self._offset = token.end_pos or 0
        match = _LINE_REMAINDER.match(self._text, self._offset)
        if match is None:
            return ""
        self._offset = match.end()
        return match[0].strip()


def find_part_starts(tokens: Sequence[Token]) -> set[int]:
    """Return the indices of the tokens that start a rule or a clause of a block, and that of its closing brace."""
    if tokens[0].type not in ("_RULES", "_CLAUSES", "_CASE"):
        return set()
    body_start = 1 + next(index for index, token in enumerate(tokens) if token.type == "LBRACE")
    starts = {body_start, len(tokens) - 1}
    is_after_arrow = False
    for index, token in enumerate(tokens[body_start:-1], body_start):
        if token.type in _CLAUSE_END_TERMINALS:
            starts.add(index + 1)
        elif token.type in ("_THEN", "_THEN_FORMULA"):
            is_after_arrow = True
        elif is_after_arrow and token.type in _RULE_START_TERMINALS and tokens[index - 1].type not in _OPERAND_PREFIXES:
            starts.add(index)
            is_after_arrow = False
    return starts


def _remove_generated_lines(lines: list[str], result: Result | WrittenResult) -> None:
    """Remove the notes and the trace that kbl wrote from `lines`, since saving writes them again."""
    is_stale = result.provenance and result.provenance.is_stale  # format 1 says so in a comment
    for line in format_comments([*result.trace, *result.notes, *([STALE_MESSAGE] if is_stale else [])]):
        if line.strip() in lines:
            lines.remove(line.strip())
    while lines and not lines[0]:
        del lines[0]


def _iter_body_comments(statement: Statement) -> Iterator[tuple[int, Comments]]:
    """Yield the comments of a body that is one token, each with its line in the printed block."""
    if isinstance(statement, TableBlock):
        yield from _iter_row_comments(statement)
    elif isinstance(statement, WrittenBlock):
        line_number = 1
        pending_lines: list[str] = []
        for line in statement.lines:
            if line.tokens:
                yield line_number, Comments(tuple(pending_lines), line.comment)
                line_number += 1
                pending_lines = []
            elif line.comment:
                pending_lines.append(line.comment)
        yield CommentRecord.CLOSING_LINE, Comments(tuple(pending_lines))


def _iter_row_comments(block: TableBlock) -> Iterator[tuple[int, Comments]]:
    """Yield the comments above each row of a table, with its line in the printed block. The header is line 1."""
    if "#" not in block.text:
        return
    line_number = 1
    pending_lines: list[str] = []
    with suppress(KblError):  # the table reader reports an invalid row
        for line in BlockLexer(block.text, block.position).iter_lines():
            if any(line.tokens):
                yield line_number, Comments(tuple(pending_lines))
                line_number += 1
                pending_lines = []
            elif not line.tokens and line.text.strip():
                pending_lines.append(line.text.strip())
    yield CommentRecord.CLOSING_LINE, Comments(tuple(pending_lines))
