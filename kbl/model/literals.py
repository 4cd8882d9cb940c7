"""Formatting and parsing of names, values, numbers and dates. Formatted text parses back to the same value."""

import re
from datetime import date, timedelta

EPOCH = date(1970, 1, 1)  # dates are held as days since this one
MAX_EXACT_INTEGER = 2**53  # every integer up to this size is a float
QUOTED_TEXT = r'"(?:[^"\\]|\\.)*"'  # the pattern of what `quote` returns

_IDENTIFIER_PATTERN = re.compile(r"\w[\w\u0300-\u167f]*")
_WORD_PATTERN = re.compile(r"-?\w(?:[\w\u0300-\u167f.-]|(?<=[0-9][eE])\+)*")
_CHARACTER_BY_ESCAPE = {'"': '"', "\\": "\\", "n": "\n", "r": "\r", "t": "\t"}
_ESCAPE_BY_CHARACTER = {character: "\\" + letter for letter, character in _CHARACTER_BY_ESCAPE.items()}
_ESCAPE_SEQUENCE = r'\\(["\\nrt]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})'  # surrogates are excluded


def quote(text: str) -> str:
    """Return `text` as a double-quoted string literal."""

    def escape_character(character: str) -> str:
        needs_code_point = not character.isprintable() and character <= "\uffff"
        return _ESCAPE_BY_CHARACTER.get(character, f"\\u{ord(character):04x}" if needs_code_point else character)

    return '"' + "".join(map(escape_character, text)) + '"'


def unquote(token: str) -> str:
    """Return the text of the bare or quoted `token`. A backslash that starts no escape sequence is literal."""
    if not token.startswith('"'):
        return str(token)
    return re.sub(
        _ESCAPE_SEQUENCE, lambda match: _CHARACTER_BY_ESCAPE.get(match[1]) or chr(int(match[1][1:], 16)), token[1:-1]
    )


def format_word(text: str) -> str:
    """Return a name or value in the syntax of declarations and selectors, where `-` and `.` need no quotes."""
    return text if _WORD_PATTERN.fullmatch(text) else quote(text)


def format_identifier(text: str) -> str:
    """Return a name in the syntax of formulas."""
    return text if _IDENTIFIER_PATTERN.fullmatch(text) and not text[0].isdigit() else quote(text)


def format_number(value: float) -> str:
    """Return the shortest text that parses back to `value`."""
    return str(int(value)) if isinstance(value, int) or _is_exact_integer(value) else repr(float(value))


def normalize_number(value: float) -> float:
    """Return an integral `value` as an int, so that it is printed and stored without `.0`."""
    return int(value) if _is_exact_integer(value) else float(value)


def _is_exact_integer(value: float) -> bool:
    return abs(value) <= MAX_EXACT_INTEGER and value == int(value)


def format_date(days: float) -> str:
    return (EPOCH + timedelta(days=days)).isoformat()


def to_epoch_days(day: date) -> float:
    return float((day - EPOCH).days)


def format_comments(lines: tuple[str, ...] | list[str]) -> list[str]:
    """Return `lines`, which may contain line breaks, as `#` comments."""
    return [f"# {part}".rstrip() for line in lines for part in line.splitlines() or [""]]
