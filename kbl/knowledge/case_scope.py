"""The new cases that the engine may see, and the terms that name them.

A goal about a case sees that case and the knowledge base's examples, and never another case of its batch.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property

import numpy as np

from kbl.knowledge.cell_relations import RowSelection
from kbl.model.fact_tables import FactColumn
from kbl.model.tables import Table
from kbl.model.terms import Term, parse_constant
from kbl.support.errors import KblError

_visible_cases: ContextVar[_VisibleCases | None] = ContextVar("visible_cases", default=None)


class MissingExamplesError(KblError):
    """The clauses read other examples than the case, and those are not loaded."""


def get_case_term(cases: Table, row: int) -> Term:
    """Return the key of the case at `row`. A case without one gets a name that no example or fact has."""
    return _to_case_term(cases.get_key(row))


def _to_case_term(key: str | int) -> Term:
    return parse_constant(key) if isinstance(key, str) else f"new case {key + 1}"


@contextmanager
def select_cases(cases: Table, rows: Sequence[int]) -> Iterator[list[Term]]:
    """Hide all of `cases` but `rows` from the engine, and give their names. It has no effect on a table of examples."""
    visible_cases = _VisibleCases(cases, rows)
    with _visible_cases.set(visible_cases):
        yield visible_cases.names


class _VisibleCases:
    def __init__(self, cases: Table, rows: Sequence[int]) -> None:
        self.cases = cases
        keys = rows if cases.keys is None else cases.keys[np.array(rows, int)].tolist()
        self.row_by_name = dict(zip(map(_to_case_term, keys), rows))
        self.names = list(self.row_by_name)

    @cached_property
    def selection(self) -> RowSelection:
        return RowSelection(
            np.fromiter(self.row_by_name.values(), int), FactColumn(np.arange(len(self.names)), self.names)
        )


class CaseScope:
    """The rows of `cases` that `select_cases` has selected, or else all of them."""

    def __init__(self, cases: Table) -> None:
        self._cases = cases

    @cached_property
    def _all_cases(self) -> _VisibleCases:
        return _VisibleCases(self._cases, range(len(self._cases)))

    def _get_visible_cases(self) -> _VisibleCases:
        selected = _visible_cases.get()
        return selected if selected and selected.cases is self._cases else self._all_cases

    @property
    def visible_rows(self) -> Mapping[Term, int]:
        return self._get_visible_cases().row_by_name

    @property
    def terms(self) -> list[Term]:
        return [get_case_term(self._cases, row) for row in range(len(self._cases))]

    @property
    def selection(self) -> RowSelection:
        return self._get_visible_cases().selection

    def find_row(self, term: Term) -> int | None:
        return self.visible_rows.get(term)
