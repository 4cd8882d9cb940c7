"""One case, written as `a=x,b=y` or as a mapping. Its values are read as the cells of a table of new cases are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kbl.analysis.cases.observed_cases import get_observed_attributes, may_be_omitted
from kbl.analysis.explanation import UNNAMED_CASE
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.training_histograms import find_training_values
from kbl.model.attributes import Attribute
from kbl.model.columns import Column
from kbl.model.literals import format_word
from kbl.model.results import Result
from kbl.model.tables import Table
from kbl.readers.case_syntax import format_case, make_non_input_error, parse_case, to_case_problem
from kbl.readers.raw import format_cell, make_raw_column
from kbl.readers.type_inference.conversion import convert_cases
from kbl.readers.type_inference.unseen_values import find_unseen_values
from kbl.support.diagnostics import report_problems, warn
from kbl.support.errors import KblError, Problem, collect_problems, make_unknown_name_error

type CaseInput = str | Mapping[str, Any]


@dataclass(frozen=True)
class Case:
    """The values of some attributes. One that is absent is not given, which differs from unknown."""

    columns: Mapping[str, Column] = frozendict()  # each has one cell
    cells: Mapping[str, Any] = frozendict()  # as they were written, with the key and the unused attributes
    key: str | None = None

    def __or__(self, other: Case) -> Case:
        return Case({**self.columns, **other.columns}, {**self.cells, **other.cells}, other.key or self.key)

    def split(self) -> list[Case]:
        """Return a case for each cell."""
        return [
            Case({name: self.columns[name]} if name in self.columns else {}, {name: cell}, self.key)
            for name, cell in self.cells.items()
        ]

    def __str__(self) -> str:
        texts = {name: format_cell(cell) for name, cell in self.cells.items()}
        return format_case({name: None if text == "?" else text for name, text in texts.items()})


class CaseReader:
    """Reads the cases that `result` is to classify."""

    def __init__(self, kb: KnowledgeBase, result: Result) -> None:
        self._kb = kb
        self._result = kb.attach_dependencies(result)
        self.attributes = {attribute.name: attribute for attribute in get_observed_attributes(kb)}
        self.input_names = [name for name in kb.get_input_columns([result]) if name in self.attributes]

    def read_case(self, case: CaseInput) -> Case:
        """Return `case` with its values converted, or raise all of its errors. `?` and None are unknown."""
        cells = parse_case(case) if isinstance(case, str) else case
        problems: list[Problem] = []
        columns = {}
        for name, cell in cells.items():
            with collect_problems(problems):
                if name in self.attributes:
                    columns[name], warnings = self.convert_cell(name, cell)
                    report_problems(warnings)
                else:
                    self._check_unused_name(name)
        if problems:
            raise KblError.from_problems(problems)
        key_name = self._kb.roles.key
        return Case(columns, dict(cells), format_cell(cells.get(key_name)) if key_name else None)

    def convert_cell(self, name: str, cell: Any) -> tuple[Column, list[Problem]]:
        """Return `cell` as a column of the attribute `name`, and any warnings, as for an unseen value."""
        attribute = self.attributes[name]
        raw_column = make_raw_column(name, [cell.item() if isinstance(cell, np.integer | np.float64) else cell])
        problems: list[Problem] = []
        column = convert_cases(attribute, raw_column, problems)
        if name in self.input_names:
            problems += find_unseen_values(attribute, raw_column, column, partial(find_training_values, [self._result]))
        problems = list(map(to_case_problem, problems))
        if errors := [problem for problem in problems if problem.severity == "error"]:
            raise KblError.from_problems(errors)
        return (replace(column, attribute=attribute) if attribute.may_widen else column), problems

    def to_knowledge(self, case: Case) -> KnowledgeBase:
        """Return the knowledge base about `case` alone, in which an attribute that is not given is unknown."""
        columns = {name: Column.make_unknown(attribute, 1) for name, attribute in self.attributes.items()}
        if target := self._kb.target:
            columns[target.name] = Column.make_unknown(target, 1)
        return self._kb.with_cases(Table({**columns, **case.columns}, 1, np.array([case.key or UNNAMED_CASE], object)))

    def get_notes(self, case: Case) -> list[str]:
        """Return the assumptions that `to_knowledge` makes about `case`."""
        if self._result.key and case.key is None:
            return [f"The case has no {format_word(self._result.key)}, so no fact about a named example applies to it."]
        return []

    def get_attribute(self, name: str) -> Attribute:
        """Return the observed attribute `name`, or raise an error that says why a case has none."""
        kb = self._kb
        if name in self.attributes:
            return self.attributes[name]
        if name in kb.attributes:
            raise make_non_input_error(name, self.input_names, is_target=name == kb.roles.target)
        raise make_unknown_name_error("attribute", name, self.attributes)

    def _check_unused_name(self, name: str) -> None:
        """Accept the key, an ignored column, or a name that a saved model may have omitted. Raise for any other."""
        kb = self._kb
        if name in (kb.roles.key, kb.roles.weights, *kb.roles.ignored):
            return
        if may_be_omitted(kb, self._result, name):
            warn(f"{self._result.name} does not use {name!r}")
        else:
            self.get_attribute(name)
