"""The choice among laws. Each is written as a formula and scored as printed, on all examples."""

from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.law.fitting import Fit
from kbl.learners.law.simplification import count_nodes, iter_formulas
from kbl.learners.law.variables import Variables
from kbl.model.formulas import Formula, list_required_operands
from kbl.model.numeric_predictions import ErrorSummary

_REWRITING_TOLERANCE = 1e-11
_EXACT_TOLERANCE = 1e-9  # of each row, relative to its target value plus the median one


class Candidate(NamedTuple):
    formula: Formula
    node_count: int
    errors: ErrorSummary
    law: Fit
    is_exact: bool


def write_candidate(law: Fit, variables: Variables, task: Task, simplify: bool) -> Candidate | None:
    """Return `law` as a formula, or None if it is undefined for an example whose variables are known.

    With `simplify`, it is the smallest rewriting that computes the same values in floating point.
    """
    examples = task.examples

    def evaluate(formula: Formula) -> np.ndarray:
        return np.broadcast_to(formula.evaluate(examples.get_column), len(examples))

    formulas = iter_formulas(law.expression, variables.operands, variables.sample.is_positive.tolist())
    formula = next(formulas)
    predictions = evaluate(formula)
    is_undefined = np.isnan(predictions)
    for attribute in list_required_operands(formula):
        is_undefined &= examples.get_column(attribute).known
    if is_undefined.any():
        return None

    tolerance = _REWRITING_TOLERANCE * variables.sample.target_scale
    for rewriting in sorted(formulas, key=count_nodes) if simplify else ():
        if count_nodes(rewriting) >= count_nodes(formula):
            break
        values = evaluate(rewriting)
        if np.allclose(values, predictions, _REWRITING_TOLERANCE, tolerance, equal_nan=True):
            formula, predictions = rewriting, values
    actual = task.numeric_labels.data
    errors = ErrorSummary.from_values(predictions, actual, examples.weights)
    typical_size = np.median(np.abs(actual[actual != 0])) if actual.any() else 0
    is_exact = bool(np.nanmax(np.abs(predictions - actual) - _EXACT_TOLERANCE * (np.abs(actual) + typical_size)) <= 0)
    return Candidate(formula, count_nodes(formula), errors, law, is_exact)


def choose_candidate(candidates: list[Candidate], max_nodes: int | None) -> Candidate:
    """Return the smallest exact formula within `max_nodes`, or else the one with the shortest description."""
    smallest = min(candidates, key=lambda candidate: candidate.node_count)
    allowed = [candidate for candidate in candidates if max_nodes is None or candidate.node_count <= max_nodes]
    if exact := [candidate for candidate in allowed if candidate.is_exact]:
        return min(exact, key=lambda candidate: candidate.node_count)
    return min(allowed, key=lambda candidate: candidate.law.length, default=smallest)
