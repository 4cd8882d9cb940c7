"""Recursive programs. A recursive clause has one call of the target, as its last literal, with every argument bound.

Clauses are proposed by looking that call up among the goals that are known to hold. That would accept a loop, so a
program is judged only by running it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

import numpy as np

from kbl.learners.covering.bitsets import convert_mask_to_bitset
from kbl.learners.ilp.beam_search import BeamSearch, Candidate, Objective
from kbl.learners.ilp.binding_tables import BindingTable, Variable, get_support
from kbl.learners.ilp.clause_search import ClauseSearch
from kbl.learners.ilp.conditions import Condition, ConditionSet
from kbl.learners.ilp.coverage import compute_coverage, find_bindings
from kbl.learners.ilp.literals import Body, find_unbound_variables, list_variables
from kbl.learners.ilp.problem import InductionProblem
from kbl.learners.ilp.programs import ClausePool, Program, ProgramSelector, TestedClause
from kbl.learners.ilp.relations import concatenate_rows, get_known_mask, take_rows
from kbl.logic.columnar.joins import semi_join
from kbl.logic.columnar.keys import Columns
from kbl.model.columns import Array, Mask
from kbl.model.terms import Struct
from kbl.support.errors import KblError, LimitError

_TABLE_COUNT = 6  # with one join, in which recursive calls are sought
_MAX_STEP_LITERALS = 3  # that lead from the head to the recursive call
_MAX_SUBGOAL_ROWS = 100_000  # looked up for one table
_MAX_CALL_COUNT = 5000
_SHORT_PROPOSAL_COUNT, _BEST_PROPOSAL_COUNT = 5, 3
_COMBINED_COUNT = 4  # this many of the shortest proposals, and of those that do best alone, are tried together
_BASE_CLAUSE_COUNT = 6  # from each source
_MIN_KNOWN_ODDS = 4  # of a clause's answers being right, for them to count as known
_BEAM_WIDTH = 2
_STRICTNESS = 3
_MIN_DEPTH_LIMIT, _MAX_DEPTH_LIMIT = 50, 1000
_MAX_GOALS_PER_EXAMPLE = 300
_MIN_GOAL_LIMIT = 20_000
_EDGE_WORK = 0.5


def find_recursive_program(
    problem: InductionProblem, search: ClauseSearch, pool: ClausePool, program: Program
) -> Program:
    """Return the best program that has recursive clauses, or `program` if none is better."""
    selector = ProgramSelector(problem)
    objective = search.make_objective(np.zeros(problem.example_count, bool), _STRICTNESS)
    base_clauses = _list_base_clauses(search, objective, pool, program)
    proposals = _propose_recursive_clauses(problem, search, objective, base_clauses)

    @cache
    def run_program(indices: frozenset[int]) -> Program | None:
        recursive_bodies = tuple(proposals[index] for index in sorted(indices))
        try:
            clauses = run_recursion(problem, recursive_bodies, base_clauses)
        except KblError:  # an unfinished run says nothing about any example
            return None
        return selector.improve(selector.make_program([], recursive_bodies), clauses)

    alone = {index: result for index in range(len(proposals)) if (result := run_program(frozenset([index])))}
    best = sorted(alone, key=lambda index: alone[index].bits)
    shortest = sorted(best, key=lambda index: len(proposals[index]))
    combined = dict.fromkeys([*shortest[:_COMBINED_COUNT], *best[:_COMBINED_COUNT]])
    beam: dict[frozenset[int], Program] = {frozenset(): selector.make_program([])}
    while beam and not (program.recursive_bodies and program.error_count == 0):
        extensions = {
            indices | {index}: extended
            for indices, parent in beam.items()
            for index in combined
            if (extended := run_program(indices | {index})) and extended.is_better_than(parent)
        }
        beam = dict(sorted(extensions.items(), key=lambda item: item[1].bits)[:_BEAM_WIDTH])
        program = min([program, *beam.values()], key=lambda candidate: candidate.bits)
    return program


def _list_base_clauses(
    search: ClauseSearch, objective: Objective, pool: ClausePool, program: Program
) -> list[TestedClause]:
    """Return the shortest clauses of `program` and the most precise of those that have one condition.

    One of the latter may cover a single positive, as `zero(X)` does, which no other search would keep.
    """
    beam_search = BeamSearch(search.root, objective)
    candidates = beam_search.refine(beam_search.make_root()._replace(options=search.root.conditions))
    candidates.sort(key=lambda c: (c.false_positives / c.true_positives, c.length, -c.true_positives))
    singles = candidates[:_BASE_CLAUSE_COUNT]
    completed = [*_complete_base_clause(search.root, candidate) for candidate in singles]
    simple = [pool.add(candidate.build_body(search.root.table)) for candidate in [*singles, *completed]]
    shortest = sorted(program.clauses, key=lambda clause: clause.length)[:_BASE_CLAUSE_COUNT]
    return list(dict.fromkeys(filter(None, [*simple, *shortest])))


def _complete_base_clause(conditions: ConditionSet, candidate: Candidate) -> list[Candidate]:
    """Return `candidate` with the shortest condition that binds its other head variables and loses no positive.

    No negative example may call for it, yet `last(List, _) :- tail(List, [])` would end a recursion with any answer.
    """
    head = conditions.table.problem.head
    if not find_unbound_variables(head, candidate.build_body(conditions.table)):
        return []
    extensions = (
        candidate._replace(conditions=(*candidate.conditions, condition), support=candidate.support | condition.support)
        for condition in sorted(conditions.conditions, key=lambda entry: entry.length + entry.support.bit_count())
        if not candidate.positive_rows & ~condition.positive_rows
    )
    return list(islice((c for c in extensions if not find_unbound_variables(head, c.build_body(conditions.table))), 1))


def _propose_recursive_clauses(
    problem: InductionProblem, search: ClauseSearch, objective: Objective, base_clauses: Sequence[TestedClause]
) -> list[Body]:
    """Return the shortest and the best clauses whose recursive call separates the examples, and specialisations."""
    starts: list[tuple[float, ConditionSet, Candidate]] = []
    for conditions in [search.root, *islice(search.iter_children([search.root], objective, 0), _TABLE_COUNT)]:
        beam_search = BeamSearch(conditions, objective)
        root = beam_search.make_root()._replace(options=_list_recursive_calls(conditions, base_clauses))
        starts += [(beam_search.score_candidate(c).tolerant, conditions, c) for c in beam_search.refine(root)]

    starts.sort(key=lambda entry: -entry[0])
    # Running a clause usually covers more than the lookup shows, so a short one need only save some bits here.
    useful = [entry for entry in starts if entry[0] + entry[2].length * objective.code.literal_bits > 0]
    shortest = sorted(useful, key=lambda entry: entry[2].length)[:_SHORT_PROPOSAL_COUNT]
    best = [entry for entry in starts[:_BEST_PROPOSAL_COUNT] if entry[0] > 0]
    bodies = []
    for score, conditions, start in [*shortest, *best]:
        for candidate in [start, *(_specialize(conditions, objective, start) if score > 0 else ())]:
            body = candidate.build_body(conditions.table)
            bodies.append(tuple(sorted(body, key=lambda literal: literal.signature == problem.target)))
    return list(dict.fromkeys(bodies))


def _specialize(conditions: ConditionSet, objective: Objective, start: Candidate) -> list[Candidate]:
    """Return `start` with its best further condition, and with its best conjunction of them."""
    start = start._replace(options=conditions.conditions)
    results = BeamSearch(conditions, objective).find_best(start, _BEAM_WIDTH, 0)
    ranked = [candidate for _, candidate in sorted(results, key=lambda result: -result[0].strict)]
    return [
        next(candidate for candidate in ranked if len(candidate.conditions) <= len(start.conditions) + 1),
        ranked[0],
    ]


def _list_recursive_calls(conditions: ConditionSet, base_clauses: Sequence[TestedClause]) -> list[Condition]:
    """Return the calls of the target as conditions that hold where the subgoal is known to, and is not the head."""
    table = conditions.table
    problem = table.problem
    calls = list(islice(_iter_recursive_arguments(table), _MAX_SUBGOAL_ROWS // len(table)))
    if not calls:
        return []
    subgoals = concatenate_rows([[variable.codes for variable in arguments] for arguments in calls])
    heads = concatenate_rows([take_rows(problem.examples, table.example_indices)] * len(calls))
    is_head = np.all([subgoal == head for subgoal, head in zip(subgoals, heads)], axis=0)
    masks = (_mark_known_goals(problem, subgoals, base_clauses) & ~is_head).reshape(len(calls), len(table))
    return conditions.make_conditions(
        (Struct(problem.target[0], tuple(variable.term for variable in arguments)), mask, get_support(arguments))
        for arguments, mask in zip(calls, masks)
    )


def _iter_recursive_arguments(table: BindingTable) -> Iterator[tuple[Variable, ...]]:
    """Yield the arguments of the recursive calls that use the table's joins, shortest first."""
    choices = table.iter_arguments(
        table.problem.bias.get_types(table.problem.target), table.variables, set(table.variables)
    )
    for arguments in sorted(islice(choices, _MAX_CALL_COUNT), key=lambda arguments: get_support(arguments).bit_count()):
        support = get_support(arguments)
        if support.bit_count() <= _MAX_STEP_LITERALS and support | table.required_literals == support:
            yield arguments


def _mark_known_goals(problem: InductionProblem, goals: Columns, base_clauses: Sequence[TestedClause]) -> Mask:
    """Return the mask of the `goals` that are positive examples, or that a precise clause proves, except negatives."""
    rows = np.flatnonzero(get_known_mask(goals))
    mask = semi_join(goals, take_rows(problem.examples, problem.positive_mask))
    for clause in base_clauses:
        true_positives, false_positives = problem.count_covered(clause.coverage)
        if true_positives > _MIN_KNOWN_ODDS * false_positives:
            with suppress(KblError):
                mask[rows] |= compute_coverage(problem, clause.body, take_rows(goals, rows))
    return mask & ~semi_join(goals, take_rows(problem.examples, ~problem.positive_mask))


def run_recursion(
    problem: InductionProblem, recursive_bodies: Sequence[Body], base_clauses: Sequence[TestedClause]
) -> list[TestedClause]:
    """Return each of `base_clauses` with the examples that it proves together with `recursive_bodies`.

    An example is proved if it leads to a subgoal that the base clause proves. Raise `LimitError` past the limits.
    """
    goals, callers, callees = _build_goal_graph(problem, recursive_bodies)
    proved_by = np.zeros(len(goals[0]), np.int64)  # a bit for each base clause
    for index, clause in enumerate(base_clauses):
        proved_by[compute_coverage(problem, clause.body, goals)] |= 1 << index
    while len(edges := np.flatnonzero(proved_by[callees] & ~proved_by[callers])):
        problem.budget.charge_cells(len(callers))
        np.bitwise_or.at(proved_by, callers[edges], proved_by[callees[edges]])
    proved_examples = proved_by[: problem.example_count]
    return [
        clause._replace(coverage=convert_mask_to_bitset(proved_examples >> index & 1 == 1))
        for index, clause in enumerate(base_clauses)
    ]


def _build_goal_graph(problem: InductionProblem, recursive_bodies: Sequence[Body]) -> tuple[Columns, Array, Array]:
    """Return the examples followed by their subgoals, and the indices of the caller and the callee of each call."""
    goal_limit = max(_MIN_GOAL_LIMIT, _MAX_GOALS_PER_EXAMPLE * problem.example_count)
    # A recursion that is deeper than there are known values makes up new ones, and is unlikely to end.
    value_count = sum(len(problem.bias.domains[type_name]) for type_name in problem.bias.get_types(problem.target))
    depth_limit = min(_MIN_DEPTH_LIMIT + value_count, _MAX_DEPTH_LIMIT)
    numbers = {goal: number for number, goal in enumerate(zip(*(codes.tolist() for codes in problem.examples)))}
    repeat_count = problem.example_count - len(numbers)  # of the goals that are both positive and negative
    levels, callers, callees = [problem.examples], [], []
    while len(levels[-1][0]):
        first_number = len(numbers) + repeat_count - len(levels[-1][0])
        new_goals = []
        for *steps, call in recursive_bodies:
            arguments = list_variables(call)
            bindings = find_bindings(problem, tuple(steps), levels[-1], arguments)
            if len(levels) > depth_limit or len(numbers) + len(bindings.goal_indices) > goal_limit:
                raise LimitError(f"the recursion exceeds depth {depth_limit:,} or {goal_limit:,} subgoals")
            problem.budget.charge(50 + _EDGE_WORK * len(bindings.goal_indices))
            subgoals = [bindings.columns[variable] for variable in arguments]
            old_count = len(numbers) + repeat_count
            rows = zip(*(codes.tolist() for codes in subgoals))
            subgoal_numbers = np.array([numbers.setdefault(row, len(numbers) + repeat_count) for row in rows], np.int64)
            distinct_numbers, first_rows = np.unique(subgoal_numbers, return_index=True)
            new_goals.append(take_rows(subgoals, first_rows[distinct_numbers >= old_count]))
            callers.append(first_number + bindings.goal_indices)
            callees.append(subgoal_numbers)
        levels.append(concatenate_rows(new_goals))
    return concatenate_rows(levels), np.concatenate(callers), np.concatenate(callees)
