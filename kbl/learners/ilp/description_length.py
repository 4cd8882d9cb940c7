"""The minimum description length criterion: the bits of a program, plus the bits of the labels given its answers."""

from typing import Any

import numpy as np

from kbl.learners.ilp.literals import WILDCARD, Body, get_atom
from kbl.learners.ilp.problem import InductionProblem
from kbl.logic.builtins import EQUAL, NOT
from kbl.model.terms import Struct, Var

_LITERAL_BITS = 2.5  # of 2.5, 3.5 and 4.8, the best in cross-validation on three noisy tasks
_MIN_AFFORDABLE_LITERALS = 25  # with few examples a literal is cheaper, so that the labels can pay for this many

# Lengths are in literals. The fractions make the search prefer connected, positive literals on variables.
HEAD_LENGTH = 1.0
_EQUATION_LENGTH = 0.25  # it is printed as a shared variable or a constant, and not as a literal
_CONSTANT_LENGTH = 0.5
_NEGATION_LENGTH = 0.25
_WILDCARD_LENGTH = 0.05


# Among many candidates, some literal excludes any one example by chance. So a single false positive among many true
# ones is kept as an exception, unless the plainest kind of literal excludes it.
_LONE_EXCEPTION_LENGTH = 1.02
_MIN_POSITIVES_FOR_EXCEPTION = 15


def compute_literal_length(literal: Struct) -> float:
    length = _EQUATION_LENGTH if literal.signature == EQUAL else 1.0
    if literal.signature == NOT:
        length += _NEGATION_LENGTH
    for term in get_atom(literal).args:
        if not isinstance(term, Var):
            length += _CONSTANT_LENGTH
        elif term is WILDCARD:
            length += _WILDCARD_LENGTH
    return length


def compute_clause_length(body: Body) -> float:
    return HEAD_LENGTH + sum(map(compute_literal_length, body))


class DescriptionLength:
    """The code for a set of examples. Its methods take counts, or arrays of them."""

    def __init__(self, problem: InductionProblem, positive_count: int, negative_count: int) -> None:
        self.positive_count = positive_count
        self.negative_count = negative_count
        counts = np.arange(problem.example_count + 1)
        self._entropy_terms = counts * np.log2(np.maximum(counts, 1))
        all_label_bits = self._compute_label_bits(problem.positive_count, problem.negative_count)
        self.literal_bits = min(_LITERAL_BITS, all_label_bits / _MIN_AFFORDABLE_LITERALS)
        self._baseline_bits = self._compute_label_bits(positive_count, negative_count)

    def _compute_label_bits(self, positive_count: Any, negative_count: Any) -> Any:
        terms = self._entropy_terms
        return terms[positive_count + negative_count] - terms[positive_count] - terms[negative_count]

    def compute_saving(self, true_positives: Any, false_positives: Any) -> Any:
        """Return the bits of the labels that are saved by knowing which examples are covered.

        They are negative if the covered examples are the less often positive.
        """
        covered_bits = self._compute_label_bits(true_positives, false_positives)
        uncovered_bits = self._compute_label_bits(
            self.positive_count - true_positives, self.negative_count - false_positives
        )
        sign = np.sign(true_positives * self.negative_count - false_positives * self.positive_count)
        return sign * (self._baseline_bits - covered_bits - uncovered_bits)

    def compute_total_bits(self, length: Any, true_positives: Any, false_positives: Any) -> Any:
        """Return the bits of a program of `length` literals, and of the labels."""
        is_lone_exception = (false_positives == 1) & (true_positives >= _MIN_POSITIVES_FOR_EXCEPTION)
        saving = self.compute_saving(true_positives, false_positives - is_lone_exception)
        return (length + _LONE_EXCEPTION_LENGTH * is_lone_exception) * self.literal_bits + self._baseline_bits - saving
