"""The text form of one case, `a=x,b=y`, and the errors in its names and values."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kbl.model.literals import QUOTED_TEXT, format_word, unquote
from kbl.support.errors import KblError, LimitError, Problem

_NAME_VALUE_PAIR = rf"\s*+({QUOTED_TEXT}|[^=,]++)\s*=\s*+({QUOTED_TEXT}|[^,]*+)\s*(?:,\s*|\Z)"

MAX_ARGUMENT_LENGTH = 1_000_000  # characters; enough for a case with 20,000 columns


def check_argument_length(text: str, subject: str) -> None:
    if len(text) > MAX_ARGUMENT_LENGTH:
        raise LimitError(f"{subject} may have at most {MAX_ARGUMENT_LENGTH:,} characters, got {len(text):,}")


def parse_case(text: str) -> dict[str, str]:
    """Parse `make=audi,part=door` into a dict. A name or value that contains `,` or `=` must be in double quotes."""
    check_argument_length(text, "a case")
    pair_pattern = re.compile(_NAME_VALUE_PAIR)
    case = {}
    offset = 0
    while offset < len(text):
        match = pair_pattern.match(text, offset)
        if match is None:
            hint = 'write it like make=audi,part="door, left"'
            raise KblError(f"cannot read {text[offset:]!r} in the case", hint=hint)
        tokens = map(str.rstrip, match.groups())
        name, value = (unquote(token) if re.fullmatch(QUOTED_TEXT, token) else token for token in tokens)
        if name in case:
            raise KblError(f"the case gives {name!r} twice")
        case[name] = value
        offset = match.end()
    return case


def format_case(case: Mapping[str, str | None]) -> str:
    """Return `case` in the syntax of `parse_case`."""
    return ",".join(
        f"{format_word(name)}={'?' if value is None else format_word(value)}" for name, value in case.items()
    )


def to_case_problem(problem: Problem) -> Problem:
    """Return `problem`, which concerns the only cell of a column, without its row and its position."""
    return replace(problem, message=problem.message.replace("in row 1 of column", "for"), position=None)


def make_non_input_error(name: str, input_names: Iterable[str], *, is_target: bool) -> KblError:
    """Return the error for a case that gives the attribute `name`, which is the target or else derived."""
    reason = "is the target" if is_target else "is derived"
    return KblError(f"{name!r} {reason}, so it is no part of a case", hint=f"give {', '.join(input_names)}")
