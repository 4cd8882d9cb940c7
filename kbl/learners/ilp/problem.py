"""A learning problem, with every constant encoded."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbl.learners.covering.bitsets import convert_bitset_to_mask
from kbl.learners.ilp.bias import Bias
from kbl.learners.ilp.budget import Budget
from kbl.learners.ilp.relations import Relation
from kbl.logic.columnar.constants import ConstantPool
from kbl.logic.columnar.keys import Columns
from kbl.model.columns import Mask
from kbl.model.terms import Signature, Struct, Var


@dataclass(frozen=True, eq=False)
class InductionProblem:
    target: Signature
    examples: Columns  # one for each argument of the target; the positives come first
    positive_count: int
    assumed_count: int  # of the negatives, the last that many come from the closed-world assumption
    relations: Mapping[Signature, Relation]
    bias: Bias
    pool: ConstantPool
    budget: Budget
    max_literals: int  # in a body
    allows_negation: bool
    allows_recursion: bool
    seed: int

    @property
    def example_count(self) -> int:
        return len(self.examples[0])

    @property
    def negative_count(self) -> int:
        return self.example_count - self.positive_count

    def count_covered(self, coverage: int) -> tuple[int, int]:
        """Return the numbers of positive and of negative examples in `coverage`, which has a bit for each example."""
        false_positives = (coverage >> self.positive_count).bit_count()
        return coverage.bit_count() - false_positives, false_positives

    def mark_errors(self, coverage: int) -> Mask:
        return convert_bitset_to_mask(coverage, self.example_count) != self.positive_mask

    @cached_property
    def positive_mask(self) -> Mask:
        return np.arange(self.example_count) < self.positive_count

    @cached_property
    def head_variables(self) -> tuple[Var, ...]:
        return tuple(map(make_variable, range(self.target[1])))

    @cached_property
    def head(self) -> Struct:
        return Struct(self.target[0], self.head_variables)


def make_variable(number: int) -> Var:
    return Var(f"V{number}")
