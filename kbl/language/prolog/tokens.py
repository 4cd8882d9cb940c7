"""The tokens of Prolog text, and the values of its numbers and quoted atoms."""

import re
import sys
from typing import NamedTuple

from kbl.model.terms import parse_numeral

_ESCAPE = r"\\(?:x[0-9a-fA-F]+\\?|[0-7]+\\?|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[c\n]\s*|.)"
LAYOUT = r"(?:\s+|%[^\n]*|/\*[\s\S]*?\*/|\A\#![^\n]*)*+"  # white space, comments and a shebang line
_TOKEN = re.compile(
    rf"""{LAYOUT}(?:
      (?P<end>\.(?=[\s%]|\Z))
    | (?P<character>0'(?:{_ESCAPE}|''|[^\n]))
    | (?P<radix>0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|[0-9]{{1,2}}'[0-9a-zA-Z]+)
    | (?P<number>[0-9]+(?:_[0-9]+)*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)
    | (?P<word>\w[\w\u0300-\u167f]*)
    | (?P<quoted>'(?:[^'\\\n]|''|{_ESCAPE})*+')
    | (?P<string>"(?:[^"\\\n]|""|{_ESCAPE})*+")
    | (?P<codes>`(?:[^`\\\n]|``|{_ESCAPE})*+`)
    | (?P<punctuation>[()\[\]{{}},|])
    | (?P<symbol>[!;]|(?!/\*)[-+*/\\^<>=~:.?@\#&$]+)
    | (?P<eof>\Z)
    | (?P<invalid>/\*|.)
    )""",
    re.VERBOSE,
)
_CHARACTER_BY_ESCAPE = frozendict(
    zip("abefnrstv\\'\"`", "\a\b\x1b\f\n\r \t\v\\'\"`", strict=True),
)
_SURROGATES = range(0xD800, 0xE000)


class Token(NamedTuple):
    kind: str  # the name of a group of `_TOKEN`
    text: str
    start: int
    end: int


def read_token(text: str, offset: int) -> Token:
    """Return the first token at or after `offset`."""
    match = _TOKEN.match(text, offset)
    assert match and match.lastgroup
    return Token(match.lastgroup, match[match.lastgroup], *match.span(match.lastgroup))


def parse_number(token: Token) -> int | float:
    """Return the value of a `number`, `radix` or `character` token. Raise ValueError if it has none."""
    if token.kind == "character":
        return ord(unquote(f"'{token.text[2:]}'") or " ")
    if token.kind == "radix":
        radix, separator, digits = token.text.partition("'")
        return int(digits, int(radix)) if separator else int(token.text, 0)
    number = parse_numeral(re.sub(r"_|^0+(?=\d)", "", token.text))
    if isinstance(number, str):
        raise ValueError("it is out of range")
    return number


def unquote(literal: str) -> str:
    r"""Return the text between the quotes of `literal`. Raise ValueError for an invalid escape sequence.

    >>> unquote(r"'it''s \x41\ '")
    "it's A "
    """
    return re.sub(f"{_ESCAPE}|{literal[0] * 2}", _decode_escape, literal[1:-1])


def _decode_escape(match: re.Match[str]) -> str:
    code = match[0][1:]
    if code in _CHARACTER_BY_ESCAPE:
        return _CHARACTER_BY_ESCAPE[code]
    if code[0] in "c\n":
        return ""
    digits = code.lstrip("xuU").rstrip("\\")
    if not digits or code[0] not in "xuU01234567":
        raise ValueError(f"{match[0]} is not an escape sequence")
    code_point = int(digits, 8 if code[0].isdigit() else 16)
    if code_point > sys.maxunicode or code_point in _SURROGATES:
        raise ValueError(f"{match[0]} is not a character")
    return chr(code_point)
