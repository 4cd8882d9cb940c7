"""Programs, and the choice of the one with the least description length from a pool of clauses.

This follows the combine stage of Popper (Cropper and Hocquette, 2023), with local search in place of a solver.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from kbl.learners.covering.bitsets import convert_mask_to_bitset
from kbl.learners.ilp.coverage import compute_coverage
from kbl.learners.ilp.description_length import DescriptionLength, compute_clause_length
from kbl.learners.ilp.literals import Body
from kbl.learners.ilp.problem import InductionProblem
from kbl.support.errors import KblError

_MIN_IMPROVEMENT = 1e-6  # in bits, above rounding errors


class TestedClause(NamedTuple):
    body: Body
    length: float
    coverage: int  # a bit for each example


def unite_coverage(clauses: Iterable[TestedClause]) -> int:
    return reduce(or_, (clause.coverage for clause in clauses), 0)


@dataclass(frozen=True)
class Program:
    clauses: tuple[TestedClause, ...]
    bits: float  # its description length
    error_count: int
    recursive_bodies: tuple[Body, ...] = ()  # the coverage of `clauses` includes what they prove through these

    @property
    def bodies(self) -> list[Body]:
        return [*(clause.body for clause in self.clauses), *self.recursive_bodies]

    def is_better_than(self, other: Program) -> bool:
        return self.bits < other.bits - _MIN_IMPROVEMENT


class ClausePool:
    """The clauses that have been found so far, tested on all examples."""

    def __init__(self, problem: InductionProblem) -> None:
        self._problem = problem
        self._tested: dict[Body, TestedClause | None] = {}
        self._shortest_by_coverage: dict[int, TestedClause] = {}

    @property
    def clauses(self) -> list[TestedClause]:
        return list(self._shortest_by_coverage.values())

    def add(self, body: Body) -> TestedClause | None:
        """Test a clause and keep it. Return None if it meets an error or a limit on some example."""
        if body not in self._tested:
            try:
                coverage = convert_mask_to_bitset(compute_coverage(self._problem, body, self._problem.examples))
            except KblError:
                self._tested[body] = None
            else:
                clause = self._tested[body] = TestedClause(body, compute_clause_length(body), coverage)
                shortest = self._shortest_by_coverage.get(coverage, clause)
                self._shortest_by_coverage[coverage] = min(shortest, clause, key=lambda entry: entry.length)
        return self._tested[body]


class ProgramSelector:
    def __init__(self, problem: InductionProblem) -> None:
        self._problem = problem
        self.code = DescriptionLength(problem, problem.positive_count, problem.negative_count)

    def make_program(self, clauses: Sequence[TestedClause], recursive_bodies: tuple[Body, ...] = ()) -> Program:
        length = sum(clause.length for clause in clauses)
        length += sum(map(compute_clause_length, recursive_bodies))
        true_positives, false_positives = self._problem.count_covered(unite_coverage(clauses))
        bits = float(self.code.compute_total_bits(length, true_positives, false_positives))
        error_count = self._problem.positive_count - true_positives + false_positives
        return Program(tuple(clauses), bits, error_count, recursive_bodies)

    def improve(self, program: Program, pool: Sequence[TestedClause]) -> Program:
        """Add, drop or exchange one clause at a time, for as long as that shortens the description."""
        while True:
            subsets = [
                program.clauses,
                *([c for c in program.clauses if c is not dropped] for dropped in program.clauses),
            ]
            neighbors = [*subsets, *([*subset, self._find_best_addition(subset, pool)] for subset in subsets if pool)]
            best = min((self.make_program(n, program.recursive_bodies) for n in neighbors), key=lambda p: p.bits)
            if not best.is_better_than(program):
                return program
            program = best

    def _find_best_addition(self, clauses: Sequence[TestedClause], pool: Sequence[TestedClause]) -> TestedClause:
        self._problem.budget.charge(100 + len(pool) * (1 + self._problem.example_count / 4000))
        coverage = unite_coverage(clauses)
        counts = np.array([self._problem.count_covered(coverage | clause.coverage) for clause in pool])
        return pool[self.code.compute_total_bits(np.array([clause.length for clause in pool]), *counts.T).argmin()]
