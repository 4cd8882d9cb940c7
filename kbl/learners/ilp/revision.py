"""Small revisions of the clauses of a program: shortening, moving a threshold, and binding a head variable."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import combinations

import numpy as np

from kbl.learners.covering.bitsets import convert_bitset_to_mask
from kbl.learners.ilp.coverage import find_bindings, is_runnable
from kbl.learners.ilp.description_length import DescriptionLength
from kbl.learners.ilp.literals import WILDCARD, Body, count_literals, find_unbound_variables, is_call, is_order_test
from kbl.learners.ilp.problem import InductionProblem
from kbl.logic.columnar.constants import get_kind_masks, to_magnitudes
from kbl.logic.columnar.keys import mark_run_starts
from kbl.model.attributes import Kind
from kbl.model.literals import normalize_number
from kbl.model.terms import Struct, Term, Var, iter_variables
from kbl.support.errors import KblError

_MAX_DECIMALS = 17
_MAX_GUARD_COUNT = 2  # in one clause


def iter_shorter_bodies(problem: InductionProblem, body: Body) -> Iterator[Body]:
    """Yield `body` without each literal, and with each two calls merged, if the result can run."""
    candidates = [body[:index] + body[index + 1 :] for index in range(len(body))]
    occurrence_counts = Counter(iter_variables(problem.head, *body))
    unused = {WILDCARD, *(variable for variable, count in occurrence_counts.items() if count == 1)}
    for first, second in combinations(range(len(body)), 2):
        if merged := _merge_calls(body[first], body[second], unused):
            candidates.append((*body[:first], merged, *body[first + 1 : second], *body[second + 1 :]))
    return (candidate for candidate in candidates if candidate and is_runnable(problem, candidate))


def _merge_calls(first: Struct, second: Struct, unused: Set[Term]) -> Struct | None:
    """Return `load(C, coal, T)` for `load(C, coal, _)` and `load(C, _, T)`, or None if the two differ otherwise."""
    pairs = list(zip(first.args, second.args))
    if first.signature != second.signature or not is_call(first):
        return None
    if any(left != right and unused.isdisjoint([left, right]) for left, right in pairs):
        return None
    return Struct(first.name, tuple(right if left in unused else left for left, right in pairs))


def bind_head_variables(problem: InductionProblem, bodies: Sequence[Body]) -> list[Body]:
    """Return `bodies` with a literal such as `person(A)` for each head variable that no other literal binds.

    Queries can then enumerate the answers. Unless a few such literals achieve that for every clause, none is added.
    """
    bound_bodies = []
    for body in bodies:
        variables = find_unbound_variables(problem.head, body)
        guards = [guard for variable in variables if (guard := _find_guard(problem, variable))]
        if len(guards) < len(variables) or len(guards) > min(
            _MAX_GUARD_COUNT, problem.max_literals - count_literals(body)
        ):
            return list(bodies)
        bound_bodies.append((*guards, *body))
    return bound_bodies


def _find_guard(problem: InductionProblem, variable: Var) -> Struct | None:
    """Return a literal that holds for every value of the type of the head's `variable`, if there is one."""
    type_name = problem.bias.types[problem.target, problem.head_variables.index(variable)]
    for relation in sorted(problem.relations.values(), key=lambda relation: relation.signature[1]):
        name, arity = relation.signature
        for index, codes in enumerate(() if relation.input_indices else relation.columns):
            if (
                problem.bias.types[relation.signature, index] == type_name
                and np.isin(problem.bias.domains[type_name], codes).all()
            ):
                return Struct(name, tuple(variable if i == index else WILDCARD for i in range(arity)))
    return None


def move_thresholds(problem: InductionProblem, code: DescriptionLength, body: Body, other_coverage: int) -> Body:
    """Return `body` with each threshold in the gap that is best, given what the program's other clauses cover."""
    for index, literal in enumerate(body):
        if is_order_test(literal) and not isinstance(literal.args[1], Var):
            with suppress(KblError):
                before, after = body[:index], body[index + 1 :]
                body = (*before, _find_best_bound(problem, code, before + after, literal, other_coverage), *after)
    return body


def _find_best_bound(
    problem: InductionProblem, code: DescriptionLength, body: Body, bound: Struct, other_coverage: int
) -> Struct:
    """Return `bound`, which is `X <= c` or `X > c`, with the threshold that best completes `body`."""
    variable = bound.args[0]
    assert isinstance(variable, Var)
    bindings = find_bindings(problem, body, problem.examples, [variable])
    is_covered = convert_bitset_to_mask(other_coverage, problem.example_count)

    # Loosening the bound admits the examples in the order of their most favourable values.
    keys = to_magnitudes(bindings.columns[variable]) * (1 if bound.name == "<=" else -1)
    rows = np.flatnonzero(~np.isnan(keys) & ~is_covered[bindings.goal_indices])
    rows = rows[np.argsort(keys[rows], kind="stable")]
    rows = rows[np.sort(np.unique(bindings.goal_indices[rows], return_index=True)[1])]
    gaps = np.flatnonzero(mark_run_starts(keys[rows]))[1:]  # the number of examples before each
    if not len(gaps):
        return bound
    new_positives = np.cumsum(bindings.goal_indices[rows] < problem.positive_count)[gaps - 1]
    true_positives = is_covered[: problem.positive_count].sum() + new_positives
    false_positives = is_covered[problem.positive_count :].sum() + gaps - new_positives
    gap = gaps[code.compute_total_bits(0, true_positives, false_positives).argmin()]

    ends = bindings.columns[variable][rows[gap - 1 : gap + 1]]
    ends = ends[np.argsort(to_magnitudes(ends))]
    threshold = _round_midpoint(*to_magnitudes(ends).tolist()) if Kind.NUMBER in get_kind_masks(ends) else None
    return Struct(bound.name, (variable, problem.pool.decode(ends)[0] if threshold is None else threshold))


def _round_midpoint(low: float, high: float) -> Term | None:
    """Return the number of fewest digits near the middle that is at least `low` and below `high`, if there is one.

    >>> _round_midpoint(1.21, 1.48), _round_midpoint(3, 4), _round_midpoint(170, 260)
    (1.3, 3, 200)
    """
    if not math.isfinite(high - low):
        return None
    first_decimals = -math.ceil(math.log10(high - low))
    candidates = (
        round(low / 2 + high / 2, decimals) for decimals in range(first_decimals, first_decimals + _MAX_DECIMALS)
    )
    if high - low == 1 and float(low).is_integer():
        return normalize_number(float(low))
    return next((normalize_number(float(number)) for number in candidates if low <= number < high), None)
