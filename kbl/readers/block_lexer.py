"""The lexer for table blocks: CSV with comment lines, in which a cell written `e"..."` has backslash escapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kbl.model import literals
from kbl.support.errors import KblError, Position

_QUOTED_PATTERN = r'"(?:[^"]|"")*+"|e"(?:[^"\\\n]|\\.)*+"'
_CELL = re.compile(
    rf'[^\S\n]*+(?:(?P<quoted>{_QUOTED_PATTERN})[^\S\n]*+|(?!")(?P<unquoted>[^,\n]*+))(?P<terminator>,|\n|\Z)'
)
_COMMENT = re.compile(r"\s*#(\s.*|#.*)?")


@dataclass(frozen=True, slots=True)
class BlockLine:
    """A logical line, which spans several physical lines if a quoted cell does."""

    offset: int  # in the block
    tokens: list[str]  # the trimmed cells, with their quotes; empty for a comment or a blank line
    text: str


@dataclass(frozen=True, slots=True)
class BlockLexer:
    """Splits the text between a block's braces into tokens, and maps them to positions in the file."""

    text: str
    start_position: Position

    def iter_lines(self) -> Iterator[BlockLine]:
        start = 0
        while start <= len(self.text):
            end = self.text.find("\n", start)
            if end == -1:
                end = len(self.text)
            line = self.text[start:end]
            is_comment_after_brace = start == 0 and line.lstrip().startswith("#")
            if not line.strip() or _COMMENT.fullmatch(line) or is_comment_after_brace:
                tokens = []
            elif '"' in line:
                matches = list(self._match_cells(start))
                tokens = [match["quoted"] or match["unquoted"].strip() for match in matches]
                end = matches[-1].start("terminator")
            else:
                tokens = list(map(str.strip, line.split(",")))
            yield BlockLine(start, tokens, self.text[start:end])
            start = end + 1

    def locate_token(self, line: BlockLine, token_index: int) -> Position:
        match = list(self._match_cells(line.offset))[token_index]
        offset = match.start("quoted" if match["quoted"] else "unquoted")
        return self.locate_offset(offset, width=len(line.tokens[token_index]))

    def locate_offset(self, offset: int, width: int = 1) -> Position:
        line_index = self.text.count("\n", 0, offset)
        line_offset = self.text.rfind("\n", 0, offset) + 1
        first_column = 1 if line_index else max(1, self.start_position.column)
        return replace(
            self.start_position,
            line=self.start_position.line + line_index,
            column=first_column + offset - line_offset,
            width=width,
        )

    def _match_cells(self, offset: int) -> Iterator[re.Match[str]]:
        """Yield a match for each cell of the logical line that starts at `offset`."""
        while match := _CELL.match(self.text, offset):
            yield match
            if match["terminator"] != ",":
                return
            offset = match.end()
        hint = 'close the quote before the next comma, and write a quote inside quotes as ""'
        raise KblError("this cell's quotes do not pair up", self.locate_offset(self.text.index('"', offset)), hint)


def parse_quoted(token: str) -> str | None:
    """Return the text of a quoted token, or None if `token` is not quoted."""
    if not (token.endswith('"') and re.fullmatch(_QUOTED_PATTERN, token)):
        return None
    if token.startswith("e"):
        return literals.unquote(token[1:])
    return token[1:-1].replace('""', '"')
