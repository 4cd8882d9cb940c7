"""The plan step that solves goals by backtracking, in the two cases where tabling does badly.

Goals that fill in one partial term, as the clues of a logic puzzle do, would need a plan for each state of the term.
`once` would need every solution of its goal, of which there may be infinitely many.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from kbl.logic.builtins import BUILTIN_MODES, DISTINCT_SOLUTIONS
from kbl.logic.engine.plan_steps import ContinuationFactory, continue_with_answer
from kbl.logic.engine.row_layout import RowLayout
from kbl.logic.engine.step_builder import StepBuilder
from kbl.logic.engine.tabling import Agenda, BatchTask
from kbl.logic.program import LogicProgram
from kbl.logic.relations import Projection, Row
from kbl.logic.unification import substitute
from kbl.model.terms import ANONYMOUS_PREFIX, NIL, Struct, Term, Var, get_variables, make_conjunction, to_goals
from kbl.support.errors import KblError
lazy from kbl.logic.engine.backtracking import BacktrackingSearch, SearchAbandoned, is_searchable

_MIN_UNBOUND_VARIABLES = 4  # a term with fewer has at most eight partial states, which are cheap to plan


@dataclass(frozen=True, eq=False)
class BacktrackingCall:
    """Extend each row with the solutions of `goals`. Once a search is abandoned, the query's rows go to `fallback`."""

    program: LogicProgram
    goals: Sequence[Struct]
    inputs: Sequence[Var]
    outputs: Sequence[Var]
    project_inputs: Projection
    max_solutions: int | None
    keeps_duplicates: bool
    is_traced: bool  # each solution is followed by a ground copy, on which the goals run again to be recorded
    get_continuation: ContinuationFactory
    fallback: BatchTask

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        for row in rows:
            solutions = self._find_solutions(agenda, row) if agenda.counter.allows_backtracking else None
            if solutions is None:
                agenda.schedule_rows(self.fallback, [row])
                continue
            for solution in solutions if self.keeps_duplicates else dict.fromkeys(solutions):
                answer = solution.args + _skolemize(solution).args if self.is_traced else solution.args
                continue_with_answer(agenda, self.get_continuation, [row], answer)

    def _find_solutions(self, agenda: Agenda, row: Row) -> list[Struct] | None:
        search = BacktrackingSearch(self.program, agenda.counter, counts_solutions=self.keeps_duplicates)
        solutions = search.iter_solutions(self.goals, dict(zip(self.inputs, self.project_inputs(row))), self.outputs)
        try:
            return list(islice(solutions, self.max_solutions))
        except SearchAbandoned, KblError:  # in the planned order of goals, the error may not arise
            agenda.counter.allows_backtracking = False
            return None


def has_partial_term(builder: StepBuilder) -> bool:
    """Return whether a remaining goal passes a compound term with many unbound variables to a predicate."""
    goals = (
        goal
        for goal in builder.resolvent.goals.values()
        if goal.signature in builder.program.rules or goal.signature in BUILTIN_MODES
    )
    arguments = (argument for goal in goals for argument in goal.args if isinstance(argument, Struct))
    return any(
        len(set(get_variables(term)).difference(builder.layout.columns)) >= _MIN_UNBOUND_VARIABLES for term in arguments
    )


def compile_pure_goals(builder: StepBuilder) -> BatchTask | None:
    """Return the step that searches for the goals before any order-sensitive one, or None if none is searchable."""
    program, bound = builder.program, builder.layout.columns
    entries = takewhile(lambda entry: not program.is_order_sensitive(entry[1], bound), builder.resolvent.goals.items())
    goals = {index: goal for index, goal in entries if is_searchable(program, goal)}
    return _compile_search(builder, goals, max_solutions=None) if goals else None


def compile_once(builder: StepBuilder, goal_index: int) -> BatchTask | None:
    """Return the step that stops at the first solution of a `once` goal, or None if that is not searchable."""
    body = make_conjunction(to_goals(builder.resolvent.goals[goal_index].args[0]))
    if not is_searchable(builder.program, body):
        return None
    return _compile_search(builder, {goal_index: body}, max_solutions=1)


def _compile_search(builder: StepBuilder, goals: Mapping[int, Struct], max_solutions: int | None) -> BatchTask:
    """Return the step that solves `goals`, which take the place of the resolvent's goals at their indices."""
    program, resolvent, bound = builder.program, builder.resolvent, builder.layout.columns
    variables = get_variables(*goals.values())
    inputs = [variable for variable in variables if variable in bound]
    outputs = [variable for variable in variables if variable not in bound]
    fallback = builder.planner.make_task(
        replace(resolvent, allows_backtracking=False), RowLayout(dict(bound), builder.layout.width)
    )

    other_goals = {index: goal for index, goal in resolvent.goals.items() if index not in goals}
    if resolvent.trace:
        copies: dict[Var, Term] = {variable: builder.planner.make_fresh_variable() for variable in outputs}
        ground_goals = {index: substitute(goal, copies) for index, goal in goals.items()}
        if max_solutions:  # the goal of `once` is one premise, even if it is a conjunction
            ground_goals = {index: Struct(DISTINCT_SOLUTIONS[0], (NIL, goal)) for index, goal in ground_goals.items()}
        builder.resolvent = replace(resolvent, goals=ground_goals | other_goals, had_partial_term=False)
        targets = [*outputs, *copies.values()]
    else:
        builder.resolvent = replace(resolvent, goals=other_goals, had_partial_term=False)
        used_variables = get_variables(*resolvent.outputs, *other_goals.values())
        outputs = [variable for variable in outputs if variable in used_variables]
        targets = [*outputs]
    return BacktrackingCall(
        program,
        list(goals.values()),
        inputs,
        outputs,
        builder.layout.project_terms(inputs),
        max_solutions=max_solutions,
        keeps_duplicates=resolvent.table.keeps_duplicates,
        is_traced=resolvent.trace is not None,
        get_continuation=builder.make_continuation_factory(targets),
        fallback=fallback,
    )


def _skolemize(term: Struct) -> Struct:
    """Return the term with a new constant, which prints as `_`, for each variable."""
    return substitute(term, {variable: Struct(ANONYMOUS_PREFIX + variable.name) for variable in get_variables(term)})
