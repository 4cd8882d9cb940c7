"""Errors in user input, each with a position, a message and a hint."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from types import ModuleType
from typing import Any, Literal, Protocol

from kbl.support.text_layout import get_display_width

type Severity = Literal["error", "warning", "note"]

_EXCERPT_CONTEXT_CHARACTERS = 70  # characters shown on each side of a caret
_MAX_SUGGESTION_CANDIDATES = 20_000  # names searched for a suggestion
_MAX_LISTED_CHOICES = 15


@dataclass(frozen=True, slots=True)
class Position:
    """A location in a source. `line` and `column` start at 1, and 0 means unknown."""

    source: str
    line: int = 0
    column: int = 0
    width: int = 1
    text: str = field(default="", repr=False, compare=False)  # the whole source, for the excerpt

    def __str__(self) -> str:
        return ":".join([self.source, *(str(number) for number in (self.line, self.column) if number)])

    def format_excerpt(self) -> list[str]:
        """Return the source line and a line of carets under it, or an empty list if `text` is unavailable."""
        lines = self.text.split("\n", self.line)
        if not (self.text and self.column and 0 < self.line <= len(lines)):
            return []
        line = lines[self.line - 1].replace("\t", " ")
        start = self.column - 1
        line = "".join(
            character if character.isprintable() else " " for character in line[: start + _EXCERPT_CONTEXT_CHARACTERS]
        )
        prefix = line[max(0, start - _EXCERPT_CONTEXT_CHARACTERS) : start]
        carets = "^" * max(1, get_display_width(line[start : start + self.width]))
        return [prefix + line[start:], " " * get_display_width(prefix) + carets]


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    position: Position | None = None
    hint: str | None = None
    severity: Severity = "error"
    pending: bool = False  # a later statement could resolve it, as by defining a predicate that is called
    routine: bool = False  # it reports a documented default, so it is logged and does not become a Python warning

    def __str__(self) -> str:
        location = f"{self.position}: " if self.position else ""
        hint = f"; {self.hint}" if self.hint else ""
        excerpt = self.position.format_excerpt() if self.position else []
        return "\n    ".join([f"{location}{self.severity}: {self.message}{hint}", *excerpt])

    def format_message(self) -> str:
        """Return the position, message and hint on one line."""
        prefix = f"{self.position}: " if self.position else ""
        suffix = f"; {self.hint}" if self.hint else ""
        return prefix + self.message + suffix

    def to_dict(self) -> dict[str, Any]:
        position = self.position or Position("")
        location = {"file": position.source or None, "line": position.line or None, "column": position.column or None}
        return {"severity": self.severity, "message": self.message, "hint": self.hint, **location}


class KblError(ValueError):
    """Invalid input. `problems` holds every independent error that was found."""

    def __init__(self, message: str, position: Position | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.problems: tuple[Problem, ...] = (Problem(message, position, hint),)

    @classmethod
    def from_problems(cls, problems: Iterable[Problem]) -> KblError:
        error = cls("")
        error.problems = tuple(problems)
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class LimitError(KblError):
    """A resource limit was reached, so the answer is unknown."""


class NotApplicable(KblError):
    """A learner cannot work on this knowledge base; `compare` lists it with the reason."""


@contextmanager
def collect_problems(problems: list[Problem], position: Position | None = None) -> Iterator[None]:
    """Catch a `KblError` and append its problems to `problems`. `position` is the default for those without one."""
    try:
        yield
    except KblError as error:
        problems.extend(replace(problem, position=problem.position or position) for problem in error.problems)


def suggest_name(name: str, known_names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return a hint with the closest of `known_names`, or None if no similarity to `name` reaches `cutoff`."""
    names_by_casefold = {
        known_name.casefold(): known_name for known_name in islice(known_names, _MAX_SUGGESTION_CANDIDATES)
    }
    matches = difflib.get_close_matches(name.casefold(), names_by_casefold, n=1, cutoff=cutoff)
    return f"did you mean {names_by_casefold[matches[0]]!r}?" if matches else None


def format_choices(name: str, known_names: Iterable[str]) -> str | None:
    """Return a hint that suggests a similar name, or else lists `known_names` if they are few."""
    names = list(known_names)
    if suggestion := suggest_name(name, names):
        return suggestion
    return f"choose from {', '.join(names)}" if 0 < len(names) <= _MAX_LISTED_CHOICES else None


def make_unknown_name_error(
    category: str, name: str, known_names: Iterable[str], position: Position | None = None
) -> KblError:
    return KblError(f"unknown {category} {name!r}", position, format_choices(name, known_names))


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise a `KblError` that says how to install the optional dependency group `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        hint = f'in kbl\'s checkout, run: pip install ".[{extra}]"'
        raise KblError(f"this needs {module}, which is not installed", hint=hint) from error


class PositionedText(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def position(self) -> Position: ...


def check_distinct(words: Iterable[PositionedText]) -> None:
    """Raise `KblError` at the first of `words` that repeats an earlier one."""
    seen = set()
    for word in words:
        if word.text in seen:
            raise KblError(f"{word.text!r} is listed twice", word.position)
        seen.add(word.text)
