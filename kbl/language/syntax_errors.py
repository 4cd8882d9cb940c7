"""Messages and hints for syntax errors, in terms of the language instead of terminal names."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from lark import Token

from kbl.language.keywords import KEYWORDS
from kbl.support.errors import Position, Problem, suggest_name

_KEYWORD_SIMILARITY_CUTOFF = 0.7

# In the order in which a message lists them. The other terminals are rarely intended, so messages omit them.
_TERMINAL_DESCRIPTIONS = {
    "WORD": "a name or value",
    "NAME": "a name or value",
    "PATH": "a file name in double quotes",
    "RELATION": "a comparison such as '='",
    "IN": "'in'",
    "IS_KNOWN": "'is unknown'",
    "TABLE": "'{'",
    "_FROM": "'from'",
    "_FOR": "'for'",
    "COLON": "':'",
    "EQUAL": "'='",
    "_TO": "'..'",
    "COMMA": "','",
    "LSQB": "'['",
    "ELSE": "'else'",
    "_THEN": "'->'",
    "_IF": "':-'",
    "SLASH": "'/'",
    "LBRACE": "'{'",
    "RPAR": "')'",
    "RSQB": "']'",
    "RBRACE": "'}'",
    "STOP": "'.'",
    "_END": "the end of the line",
}
_ASCII_EQUIVALENTS = {
    "。": ".",
    "、": ",",
    "“": '"',
    "”": '"',
    "‘": '"',
    "’": '"',
    "【": "[",
    "】": "]",
    "《": "<",
    "》": ">",
}
_ASCII_EQUIVALENTS |= {"「": '"', "」": '"', "—": "-", "–": "-", "−": "-", "≤": "<=", "≥": ">=", "≠": "!=", "→": "->"}
_CHARACTER_HINTS = {
    "!": "there is no cut, so write ( If -> Then ; Else ); 'not equal' is != in a selector and \\= in a clause",
    "%": "a comment starts with #, and a value with % needs double quotes",
    "'": "text is quoted with double quotes",
    "\\": "the operators that start with a backslash are \\=, \\== and \\+",
    '"': "the closing quote is missing on this line",
}
# Hints for prose, spreadsheet and SQL syntax in a rule. Each pattern matches "<last token> <offending text>".
_RULE_HINTS = {
    r".*\d /": "write a date like 2021-03-04",
    r".*\d ,|.* [$€£¥]": "write a number plainly, like 1200.5",
    r".* (and|&)": "give each test its own brackets, like [a = x][b > 1]",
    r".* (or|[|,])": "list values like [a in {x, y}], or write a rule for each alternative",
    r"[<>=]+ [<>=]": "the comparisons are =, !=, <, <=, > and >=",
    r".* note": 'a note follows the class and its counts, in double quotes: -> yes note "text"',
    r".* (if|when|then)|.*\] =": "write a rule like [a = x][b > 1] -> yes",
}


def make_syntax_problem(
    position: Position, offending_text: str, expected: Collection[str], preceding: Sequence[Token]
) -> Problem:
    """Return the problem for a syntax error at `position`, where the terminals `expected` were acceptable.

    `offending_text` is empty if the statement ends early. `preceding` are the statement's tokens before the error.
    """
    if (
        preceding
        and preceding[0].type == "NAME"
        and len(preceding) == 1
        and (hint := suggest_name(preceding[0], KEYWORDS, _KEYWORD_SIMILARITY_CUTOFF))
    ):
        keyword_position = Position(
            position.source, preceding[0].line or 0, preceding[0].column or 0, len(preceding[0]), position.text
        )
        if preceding[0] in KEYWORDS:
            return Problem(f"this {preceding[0]} statement is incomplete", keyword_position)
        return Problem(f"no statement starts with {str(preceding[0])!r}", keyword_position, hint)
    if offending_text and (replacement := _get_ascii_equivalent(offending_text[0])):
        name = unicodedata.name(offending_text[0]).lower().removeprefix("fullwidth ")
        width_prefix = "full-width " if unicodedata.east_asian_width(offending_text[0]) in "FW" else ""
        return Problem(f"{offending_text[0]!r} is the {width_prefix}{name}", position, f"type {replacement!r} instead")
    if offending_text == "{" and "TABLE" in expected:
        return Problem("a table starts on the line after '{' and ends at a line that holds only '}'", position)
    if "RSQB" in expected:  # a second comparison, as in [1 < a < 5], is rarely what was meant
        expected = set(expected) - {"RELATION"}
    descriptions = list(
        dict.fromkeys(text for terminal, text in _TERMINAL_DESCRIPTIONS.items() if terminal in expected)
    )
    if "NAME" in expected:
        descriptions = ["a statement" if "FACT" in expected and not preceding else "a name or value"]
    alternatives = (
        f"{', '.join(descriptions[:-1])} or {descriptions[-1]}"
        if len(descriptions) > 1
        else "".join(descriptions) or "nothing more"
    )
    if not offending_text:
        return Problem(f"expected {alternatives}", position)
    return Problem(
        f"expected {alternatives}, not {offending_text!r}", position, _find_hint(position, offending_text, preceding)
    )


def _find_hint(position: Position, offending_text: str, preceding: Sequence[Token]) -> str | None:
    if offending_text == "%" and preceding and preceding[-1].line == position.line and preceding[-1][-1].isdigit():
        return "write a percentage as a fraction, like 0.07 for 7%"
    if preceding and preceding[0].type in ("_RULES", "_NEVER"):
        for pattern, hint in _RULE_HINTS.items():
            if re.fullmatch(pattern, f"{preceding[-1]} {offending_text}", re.IGNORECASE):
                return hint
    follows_word = (
        preceding and preceding[-1].type in ("WORD", "NAME", "NUMBER") and preceding[-1].line == position.line
    )
    needs_quotes = follows_word and offending_text[0] not in "[](){},:-"
    return _CHARACTER_HINTS.get(
        offending_text[0], "a name or value with spaces or signs needs double quotes" if needs_quotes else None
    )


def get_offending_text(text: str, start: int) -> str:
    """Return the word or character at the offset `start`, or an empty string at the end of a line."""
    match = re.compile(r"\w{1,40}|.|").match(text, start)
    return match[0] if match else ""


def _get_ascii_equivalent(character: str) -> str | None:
    """Return the ASCII punctuation that `character` resembles, or None."""
    normalized = unicodedata.normalize("NFKC", character)
    is_punctuation_variant = normalized != character and normalized.isascii() and not normalized.isalnum()
    return _ASCII_EQUIVALENTS.get(character, normalized if is_punctuation_variant else None)
