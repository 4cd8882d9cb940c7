"""Compilation of the control constructs. Each solves its goals in a table of their own."""

from dataclasses import replace

from kbl.logic.aggregates import parse_aggregate
from kbl.logic.builtins import INDEXED_NAMES
from kbl.logic.engine import plan_steps
from kbl.logic.engine.step_builder import StepBuilder
from kbl.logic.engine.tabling import BatchTask
from kbl.model.terms import Struct, Term, Var, get_variables, make_conjunction, to_goals


def compile_branches(builder: StepBuilder, goal_index: int, goal: Struct) -> BatchTask:
    """Compile a disjunction or an if-then-else, whose branches are the alternatives of its table."""
    call = builder.make_inline_call(goal, _get_needed_outputs(builder, goal))
    call = replace(call, keeps_duplicates=builder.resolvent.table.keeps_duplicates)
    return builder.make_call_step(goal_index, call, call.inputs, call.outputs)


def compile_distinct(builder: StepBuilder, goal_index: int, witness: Term, body: Term) -> BatchTask:
    """Compile a goal with one solution for each value of `witness`."""
    outputs = [variable for variable in get_variables(witness) if variable not in builder.layout.columns]
    call = builder.make_inline_call(body, outputs)
    return builder.make_call_step(goal_index, call, call.inputs, call.outputs)


def compile_first_solution(builder: StepBuilder, goal_index: int, body: Term) -> BatchTask:
    """Compile `once` or a condition. Its derivations are traced, to tell which solution Prolog finds first."""
    call = builder.make_inline_call(body, _get_needed_outputs(builder, body))
    if not call.outputs:
        return builder.make_call_step(goal_index, call, call.inputs, ())
    table = builder.planner.get_table(call, is_traced=True)
    project_key = builder.layout.project_terms(call.inputs)
    get_continuation = builder.make_continuation_factory(
        [*(None for _ in call.inputs), *call.outputs], goal_index, table
    )
    selection = plan_steps.FirstSolution(project_key, table, builder.program, get_continuation)
    return plan_steps.StratifiedCall(project_key, table, selection, get_max_depth=builder.planner.count_tables)


def compile_negation(builder: StepBuilder, goal: Term) -> BatchTask:
    call = builder.make_inline_call(goal, outputs=[])
    table = builder.planner.get_table(call, is_traced=False)
    project_key = builder.layout.project_terms(call.inputs)
    negation = plan_steps.NegationFilter(project_key, table, builder.make_ground_continuation([]))
    return plan_steps.StratifiedCall(project_key, table, negation, get_max_depth=builder.planner.count_tables)


def compile_aggregation(builder: StepBuilder, goal: Struct) -> BatchTask:
    """Compile `findall` or `aggregate_all`. A list is sorted by the indices in enumerated lists, and then by value."""
    _, body, result = goal.args
    aggregate = parse_aggregate(goal)
    goals = list(to_goals(body))
    solution_indices = []
    for index, subgoal in enumerate(goals):
        if (
            aggregate.is_list
            and subgoal.signature in INDEXED_NAMES
            and not builder.program.is_defined(subgoal.signature)
        ):
            solution_indices.append(builder.planner.make_fresh_variable())
            goals[index] = Struct(
                INDEXED_NAMES[subgoal.signature], (*subgoal.args, solution_indices[-1]), subgoal.position
            )
    outputs = [] if aggregate.name == "count" else [*solution_indices, aggregate.template]
    if aggregate.is_arithmetic:
        outputs = [builder.planner.make_fresh_variable()]
        goals.append(Struct("is", (*outputs, aggregate.template), goal.position))

    call = builder.make_inline_call(make_conjunction(goals), outputs)
    table = builder.planner.get_table(replace(call, keeps_duplicates=True), is_traced=False)
    project_key = builder.layout.project_terms(call.inputs)
    aggregation = plan_steps.Aggregation(project_key, table, aggregate, builder.make_continuation_factory([result]))
    return plan_steps.StratifiedCall(project_key, table, aggregation, get_max_depth=builder.planner.count_tables)


def _get_needed_outputs(builder: StepBuilder, goal: Term) -> list[Var]:
    """Return the unbound variables of `goal` whose values the rest of the resolvent uses."""
    used_later = get_variables(*builder.resolvent.goals.values())
    needed = builder.get_shared_variables() | builder.program.get_bindable_variables(goal).intersection(used_later)
    return [
        variable for variable in get_variables(goal) if variable in needed and variable not in builder.layout.columns
    ]
