"""The lines of a block whose syntax belongs to its model type, as words and signs with their positions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kbl.model.literals import unquote
from kbl.support.errors import KblError, Position

_TAB_WIDTH = 4
_TOKEN = re.compile(
    r"""(?P<word> [-+]?\.?\w (?: [\w\u0300-\u167f.] | -(?!>) | (?<=[0-9][eE])\+ )* | "(?:[^"\\]|\\.)*" )
      | (?P<comment> \#.* )
      | -> | [<>!]= | \S""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class BlockToken:
    """A word, which is a name, value or number without its quotes, or else a sign such as `->` or `:`."""

    text: str
    is_word: bool
    position: Position = field(compare=False)

    def is_sign(self, text: str) -> bool:
        return not self.is_word and self.text == text


@dataclass(frozen=True, slots=True)
class BlockLine:
    indent: int
    tokens: tuple[BlockToken, ...]  # empty if the line is blank or only a comment
    comment: str = field(default="", compare=False)

    @property
    def position(self) -> Position:
        return self.tokens[0].position


def iter_block_lines(text: str, start: Position) -> Iterator[BlockLine]:
    """Yield each line of `text`, which begins on the line of `start`."""
    for line_number, line in enumerate(text.split("\n")[:-1], start.line):
        tokens, comment = [], ""
        for match in _TOKEN.finditer(line):
            position = replace(start, line=line_number, column=match.start() + 1, width=len(match[0]))
            if match[0] == '"':
                raise KblError("the closing quote is missing on this line", position)
            if match["comment"]:
                comment = match[0].rstrip()
            else:
                tokens.append(BlockToken(unquote(match[0]), bool(match["word"]), position))
        expanded_line = line.expandtabs(_TAB_WIDTH)
        yield BlockLine(len(expanded_line) - len(expanded_line.lstrip()), tuple(tokens), comment)
