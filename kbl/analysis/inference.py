"""Questions to a network: its evidence as a user writes it, and the posteriors of a table of evidence rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.columns import UNKNOWN, Array, Column
from kbl.model.formulas import compute_column
from kbl.probability.inference import compute_posteriors
from kbl.probability.network import Network
from kbl.probability.posteriors import Evidence
from kbl.probability.variables import Variable
from kbl.readers.case_syntax import parse_case, to_case_problem
from kbl.readers.raw import format_cell, make_raw_column
from kbl.readers.type_inference.conversion import convert_cases
from kbl.support.diagnostics import warn
from kbl.support.errors import KblError, Problem
from kbl.support.text_layout import format_count
from kbl.tasks.unsupervised.examples import encode_examples, has_cells

type EvidenceInput = str | Mapping[str, Any]


def read_evidence(network: Network, evidence: EvidenceInput, query: int | None = None) -> Evidence:
    """Return the states that `evidence` gives, as `a=x,b=y` or as a mapping. `?` and None observe nothing.

    As in a row of a table, a derived variable other than `query` is observed if all that it is computed from is given.
    """
    cells = parse_case(evidence) if isinstance(evidence, str) else dict(evidence)
    indices = map(network.get_index, cells)
    codes = {index: _read_state(network.variables[index], cell) for index, cell in zip(indices, cells.values())}
    for index, variable in enumerate(network.variables):
        if variable.attribute.formula and index != query and index not in codes:
            column = _compute_given_column(variable.attribute, cells)
            codes[index] = UNKNOWN if column is None else int(variable.encode(column)[0])
    return {index: code for index, code in codes.items() if code != UNKNOWN}


def _compute_given_column(attribute: Attribute, cells: Mapping[str, Any]) -> Column | None:
    """Return the one cell of `attribute`, or None unless `cells` give it or each of its operands as a value."""
    if attribute.name in cells:
        problems: list[Problem] = []
        column = convert_cases(
            attribute, make_raw_column(attribute.name, [format_cell(cells[attribute.name])]), problems
        )
        return None if any(problem.severity == "error" for problem in problems) else column
    if not attribute.formula:
        return None
    operands = {}
    for operand in attribute.formula.iter_attributes():
        if (operand_column := _compute_given_column(operand, cells)) is None:
            return None
        operands[operand.name] = operand_column
    return compute_column(attribute, lambda operand: operands[operand.name], 1)


def _read_state(variable: Variable, cell: Any) -> int:
    """Return the code of a state's name, or of a value in any spelling that a table's cell may have."""
    text = format_cell(cell)
    if text in variable.codes:
        return variable.codes[text]
    if text is None or text == "?":
        return UNKNOWN
    problems: list[Problem] = []
    column = convert_cases(variable.attribute, make_raw_column(variable.name, [text]), problems)
    code = int(variable.encode(column)[0])
    errors = [to_case_problem(problem) for problem in problems if problem.severity == "error"]
    if variable.attribute.numeric and errors:
        raise KblError.from_problems(errors)
    if code == UNKNOWN:
        raise variable.make_state_error(text)
    return code


@dataclass(frozen=True, eq=False)
class PosteriorTable:
    """The posterior of `variable` in each row of a table. A row whose evidence is impossible has only NaN."""

    network: str
    variable: str
    states: Sequence[str]
    probabilities: Array  # a row for each case, and a column for each state

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, row: int) -> dict[str, float] | None:
        probabilities = self.probabilities[row]
        return None if np.isnan(probabilities[0]) else dict(zip(self.states, probabilities.tolist()))

    def to_dict(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "variable": self.variable,
            "posteriors": [self[row] for row in range(len(self))],
        }


class RowInference:
    """Computes the posterior of the variable `query` for successive batches of rows. Its own column is not evidence."""

    def __init__(self, network: Network, query: int, evidence: Evidence, max_factor_size: int) -> None:
        """`evidence` applies to every row, in place of its cells."""
        self._network = network
        self._query = query
        self._evidence = evidence
        self._max_factor_size = max_factor_size
        self.variable = network.variables[query]
        self._batches = [np.empty((0, len(self.variable.states)))]

    def infer_batch(self, cases: KnowledgeBase) -> Array:
        variables = self._network.variables
        if not any(has_cells(cases, variable.attribute) for variable in variables if variable != self.variable):
            raise KblError(f"the table has no column of evidence for {self._network.name}")
        codes = encode_examples(cases, variables)
        codes[self._query] = UNKNOWN
        for index, code in self._evidence.items():
            codes[index] = code
        posteriors = compute_posteriors(self._network.tables, codes, self._query, self._max_factor_size)
        posteriors[~posteriors.any(axis=1)] = np.nan
        self._batches.append(posteriors)
        return posteriors

    def collect(self) -> PosteriorTable:
        probabilities = np.concatenate(self._batches)
        if len(rows := np.flatnonzero(np.isnan(probabilities[:, 0]))):
            row_count = format_count(len(rows), "row")
            warn(f"no posterior for {row_count} with impossible evidence; the first is row {rows[0] + 1}")
        return PosteriorTable(self._network.name, self.variable.name, self.variable.states, probabilities)
