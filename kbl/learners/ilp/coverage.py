"""Running a clause's body on many goals at once, with a join for each literal."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from kbl.learners.ilp.literals import ORDER_TESTS, WILDCARD, Body, get_atom, is_call, is_comparison, list_variables
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.ilp.relations import FactIndex, get_known_mask
from kbl.logic.columnar.constants import Codes, to_magnitudes
from kbl.logic.columnar.keys import Columns
from kbl.model.columns import Array, Mask
from kbl.model.terms import Struct, Term, Var
from kbl.support.errors import LimitError

MAX_BINDING_COUNT = 4_000_000


@dataclass(frozen=True)
class Bindings:
    """The ways in which some literals hold: a row for each, with the index of its goal."""

    goal_indices: Array
    columns: dict[Var, Codes]

    def take(self, rows: Array) -> Self:
        return type(self)(self.goal_indices[rows], {variable: codes[rows] for variable, codes in self.columns.items()})


def compare_columns(operator: str, left: Codes, right: Codes) -> Mask:
    """Return the mask of the rows in which a comparison holds. None holds of an unknown."""
    if operator in ORDER_TESTS:
        return ORDER_TESTS[operator](to_magnitudes(left), to_magnitudes(right))
    return (left == right if operator == "=" else left != right) & get_known_mask([left, right])


def is_runnable(problem: InductionProblem, body: Body) -> bool:
    """Return whether each literal has its inputs bound, and at least one variable, by the head or earlier literals."""
    bound = set(problem.head_variables)
    for literal in body:
        inputs = variables = list_variables(literal)
        if is_call(literal):
            terms = (literal.args[index] for index in problem.relations[literal.signature].input_indices)
            inputs = [term for term in terms if isinstance(term, Var)]
        if bound.isdisjoint(variables) or not bound.issuperset(inputs):
            return False
        bound.update(variables)
    return True


def compute_coverage(problem: InductionProblem, body: Body, goals: Columns) -> Mask:
    """Return the mask of the `goals` of the target that `body` proves. Raise `KblError` if that cannot be decided."""
    mask = np.zeros(len(goals[0]), bool)
    mask[find_bindings(problem, body, goals).goal_indices] = True
    return mask


def find_bindings(problem: InductionProblem, body: Body, goals: Columns, outputs: Collection[Var] = ()) -> Bindings:
    """Return the values of `outputs` for which `body`, which must be runnable, holds of each of `goals`."""
    bindings = Bindings(np.arange(len(goals[0])), dict(zip(problem.head_variables, goals)))
    for index, literal in enumerate(body):
        problem.budget.charge_cells(len(bindings.goal_indices) * len(bindings.columns))
        needed = {*outputs, *(*list_variables(later) for later in body[index + 1 :])}
        if is_call(literal) and not bindings.columns.keys() >= needed.intersection(literal.args):
            bindings = _join_facts(problem, bindings, literal)
        else:
            bindings = bindings.take(np.flatnonzero(_test_literal(problem, bindings, literal)))
    return bindings


def _test_literal(problem: InductionProblem, bindings: Bindings, literal: Struct) -> Mask:
    if is_comparison(literal):
        return compare_columns(literal.name, *(_get_column(problem, bindings, term) for term in literal.args))
    index, keys = _look_up(problem, bindings, get_atom(literal))
    return (index.contains(keys) == is_call(literal)) & get_known_mask(keys)


def _join_facts(problem: InductionProblem, bindings: Bindings, atom: Struct) -> Bindings:
    index, keys = _look_up(problem, bindings, atom)
    if not index.is_determinate and index.count_matches(keys).sum() > MAX_BINDING_COUNT:
        raise LimitError(f"{atom} has more than {MAX_BINDING_COUNT:,} solutions")
    rows, facts = index.find_matches(keys)
    problem.budget.charge_cells(len(rows) * len(bindings.columns))
    joined = bindings.take(rows)
    for term, codes in zip(atom.args, index.columns):
        if isinstance(term, Var) and term != WILDCARD and term not in bindings.columns:
            joined.columns[term] = codes[facts]
    return joined


def _look_up(problem: InductionProblem, bindings: Bindings, atom: Struct) -> tuple[FactIndex, Columns]:
    """Return the index on the bound arguments of `atom`, and their values."""
    key_indices = tuple(
        index for index, term in enumerate(atom.args) if not isinstance(term, Var) or term in bindings.columns
    )
    keys = [_get_column(problem, bindings, atom.args[index]) for index in key_indices]
    return problem.relations[atom.signature].get_index(key_indices, keys), keys


def _get_column(problem: InductionProblem, bindings: Bindings, term: Term) -> Codes:
    if isinstance(term, Var):
        return bindings.columns[term]
    return np.full(len(bindings.goal_indices), problem.pool.encode_term(term))
