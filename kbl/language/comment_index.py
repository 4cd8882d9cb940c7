"""Insertion of the user's comments into the printed statements that they belong to."""

import re
from collections import defaultdict
from collections.abc import Iterable

from kbl.language.statements import CommentRecord, Comments
from kbl.model.literals import QUOTED_TEXT

# Statements that are identified by their start, because printing may merge several or change the remainder.
_STATEMENT_PREFIX = re.compile(
    rf"attribute (?:{QUOTED_TEXT}|[^\s:]+)|(?:target|key|weights|ignore|immutable|examples|payoffs)(?= (?!:-))"
)
_BLOCK_INDENT = "  "


def get_statement_key(text: str) -> str:
    """Return what identifies the printed statement `text`, unless that is a result."""
    prefix = _STATEMENT_PREFIX.match(text)
    return prefix[0] if prefix else text


def get_result_key(name: str) -> str:
    return f"result {name}"


class CommentIndex:
    """Comments by the key of a statement and a line of its printed form. Each can be taken once."""

    def __init__(self) -> None:
        self.header = Comments()
        self._footer = Comments()
        self._comments: dict[str, dict[int, Comments]] = defaultdict(dict)
        self._required_keys: set[str] = set()

    def add(self, key: str, line: int, comments: Comments, is_required: bool = True) -> None:
        """Add `comments`. If they are required and no printed statement has `key`, they go to the footer."""
        self._comments[key][line] = self._comments[key].get(line, Comments()).merge(comments)
        if is_required:
            self._required_keys.add(key)

    def add_to_footer(self, comments: Comments) -> None:
        self._footer = self._footer.merge(comments)

    def attach_all(self, statements: Iterable[str]) -> list[str]:
        """Return each of the printed `statements` with its comments."""
        if not self._comments:
            return list(statements)
        return [self.attach(get_statement_key(text), text) for text in statements]

    def attach(self, key: str, text: str, preamble: Iterable[str] = ()) -> str:
        """Return the statement `text` with the comments of `key`. The lines of `preamble` directly precede it."""
        comments_by_line = self._comments.pop(key, {})
        lines = text.split("\n") if comments_by_line else [text]
        own_comments = comments_by_line.pop(0, Comments())
        for index, comments in comments_by_line.items():
            is_inner_line = 0 < index < len(lines) - 1
            if is_inner_line or (index == CommentRecord.CLOSING_LINE and len(lines) > 1):
                above = (_BLOCK_INDENT + line if line else "" for line in comments.above)
                lines[index] = "\n".join([*above, comments.append_trailing(lines[index])])
            else:  # the block has lost that line
                own_comments = own_comments.merge(comments)
        lines[0] = own_comments.append_trailing(lines[0])
        return "\n".join([*own_comments.above, *preamble, *lines])

    def take_footer(self) -> list[str]:
        """Return the lines for the end of the file, with the required comments that no statement has taken."""
        for key in [key for key in self._comments if key in self._required_keys]:
            for comments in self._comments.pop(key).values():
                self.add_to_footer(comments)
        return self._footer.lines
