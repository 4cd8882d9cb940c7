"""The limits of the parsers."""

from kbl.support.errors import LimitError, Position

MAX_SOURCE_BYTES = 2_000_000_000  # of a .kbl, .pl or JSON source, whose statements take many times that in memory
MAX_NESTING = 100
MAX_DIGITS = 300  # keeps an integer within the range of a float
MAX_ARITY = 99_999
MAX_SYNTAX_ERRORS = 50
MAX_HINTED_PROBLEMS = 100  # each hint searches all known names


def make_nesting_error(position: Position | None) -> LimitError:
    return LimitError(
        f"this is nested more than {MAX_NESTING} deep, which is the limit", position, "split it into parts"
    )
