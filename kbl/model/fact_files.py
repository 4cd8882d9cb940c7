"""The facts that a table file supplies. A saved file refers to the table instead of copying its rows."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from kbl.model.fact_tables import FactTable
from kbl.model.literals import format_word, quote
from kbl.model.terms import Clause, Signature, Struct

CURRENT_DIRECTORY = Path()


@dataclass(frozen=True, kw_only=True)
class FactFile(Clause):
    """A `facts ... from` statement: one entry of a theory that stands for a fact for each row of `table`.

    Its `head` is no fact. It gives the predicate and the position, and its arguments are the names of the columns.
    """

    table: FactTable = field(repr=False)
    path: Path = field(compare=False)  # absolute
    options: tuple[str, ...] = field(default=(), compare=False)  # the words that follow the path, such as `no header`

    @property
    def predicate(self) -> str:
        return self.head.name

    def iter_facts(self) -> Iterator[Clause]:
        return (Clause(Struct(self.predicate, row, self.position)) for row in self.table)

    def __str__(self) -> str:
        return self.format_statement(CURRENT_DIRECTORY)

    def format_statement(self, directory: Path) -> str:
        """Return the statement as a file in `directory` writes it."""
        try:
            path = Path(os.path.relpath(self.path, directory.resolve()))
        except ValueError:  # Windows has no relative path between two drives
            path = self.path
        return " ".join(["facts", format_word(self.predicate), "from", quote(path.as_posix()), *self.options])


def format_entries(theory: Iterable[Clause], directory: Path) -> list[str]:
    """Return the statements of `theory` for a file in `directory`."""
    return [entry.format_statement(directory) if isinstance(entry, FactFile) else str(entry) for entry in theory]


def iter_clauses(theory: Iterable[Clause]) -> Iterator[Clause]:
    """Yield the clauses of `theory`, with a fact for each row of a fact file."""
    for entry in theory:
        yield from entry.iter_facts() if isinstance(entry, FactFile) else [entry]


def count_facts(theory: Iterable[Clause]) -> int:
    return sum(len(entry.table) if isinstance(entry, FactFile) else not entry.body for entry in theory)


@dataclass(frozen=True)
class ExpandedClauses(Sequence[Clause]):
    """The clauses of a predicate that has a fact file. The facts become objects only while they are iterated over."""

    entries: Sequence[Clause]

    def __iter__(self) -> Iterator[Clause]:
        return iter_clauses(self.entries)

    def __len__(self) -> int:
        return count_facts(self.entries) + sum(bool(entry.body) for entry in self.entries)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def group_clauses(theory: Iterable[Clause]) -> dict[Signature, Sequence[Clause]]:
    """Return the clauses of each predicate, including the rows of its fact files."""
    entries_by_signature: dict[Signature, list[Clause]] = {}
    for signature, entries in groupby(theory, attrgetter("head.signature")):
        entries_by_signature.setdefault(signature, []).extend(entries)
    return {
        signature: ExpandedClauses(entries) if FactFile in map(type, entries) else entries
        for signature, entries in entries_by_signature.items()
    }


def get_entries(clauses: Sequence[Clause]) -> Sequence[Clause]:
    """Return a group of `group_clauses` with each fact file as one entry."""
    return clauses.entries if isinstance(clauses, ExpandedClauses) else clauses
