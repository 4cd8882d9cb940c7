"""Static checks of clauses: the errors that can be found without running them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

lazy import networkx as nx

from kbl.logic.aggregates import parse_aggregate
from kbl.logic.arithmetic import evaluate_expression, get_scalar_function
from kbl.logic.builtins import (
    AGGREGATIONS,
    ARITHMETIC_SIGNATURES,
    BUILTINS,
    GROUPED_AGGREGATE,
    OPERATOR_SIGNATURES,
    get_evaluated_args,
)
from kbl.logic.program import LogicProgram
from kbl.logic.relations import Relation
from kbl.model.terms import (
    CONTROL_CONSTRUCTS,
    Clause,
    Signature,
    Struct,
    Term,
    Var,
    format_atom,
    format_signature,
    get_variables,
    iter_called_goals,
    iter_goal_tree,
    iter_subterms,
    iter_variables,
    to_goals,
)
from kbl.support.errors import Position, Problem, collect_problems, suggest_name
lazy from kbl.logic.refusals import find_refusal

__all__ = ["BUILTINS", "check_clauses", "check_goals", "make_singleton_warning"]

_MAX_SUGGESTIONS = 100  # each compares an unknown name with every known one


def check_clauses(
    clauses: Sequence[Clause], external_signatures: Collection[Signature], domain_values: Iterable[str] = ()
) -> list[Problem]:
    """Return every problem in `clauses`, which may also call the predicates in `external_signatures`.

    `domain_values` are the attributes' values, which a capitalised word may have been meant to name.
    """
    problems = [
        Problem(f"{format_signature(clause.head.signature)} cannot be redefined", clause.position)
        for clause in clauses
        if clause.head.signature in OPERATOR_SIGNATURES
    ]
    rules = [clause for clause in clauses if (clause.body or not clause.head.ground) and not clause.is_declaration]
    if not rules:
        return problems

    defined_signatures = {*external_signatures, *(clause.head.signature for clause in clauses)}

    @cache
    def get_atoms_by_casefold() -> dict[str, str]:
        subterms = (*iter_subterms(clause.head, *clause.body) for clause in clauses)
        return {atom.casefold(): atom for atom in (*subterms, *domain_values) if isinstance(atom, str)}

    checker = _GoalChecker(defined_signatures)
    valid_rules = []
    for rule in rules:
        goal_problems = checker.check_goals(rule.body)
        problems += goal_problems
        problems += _check_singleton_variables(rule, get_atoms_by_casefold)
        if not goal_problems:
            valid_rules.append(rule)

    program = LogicProgram(valid_rules, dict.fromkeys(defined_signatures - OPERATOR_SIGNATURES, Relation(list)))
    for rule in valid_rules:
        problems += _check_unbound_variables(rule, program)
    problems += _check_stratification(rules, defined_signatures)
    return problems


def check_goals(goals: Sequence[Struct], defined_signatures: Collection[Signature]) -> list[Problem]:
    """Return a problem for each non-callable goal, undefined predicate and invalid arithmetic expression."""
    return _GoalChecker(defined_signatures).check_goals(goals)


class _GoalChecker:
    def __init__(self, defined_signatures: Collection[Signature]) -> None:
        self._defined_signatures = defined_signatures
        self._suggestion_count = 0

    def check_goals(self, goals: Sequence[Struct]) -> list[Problem]:
        problems: list[Problem] = []
        for goal in goals:
            with collect_problems(problems, goal.position):
                _check_callable(goal, self._defined_signatures)
            for subgoal, _ in iter_called_goals(goal, self._defined_signatures):
                position = subgoal.position or goal.position
                if subgoal.signature in self._defined_signatures and subgoal.signature not in OPERATOR_SIGNATURES:
                    continue
                if subgoal.signature not in BUILTINS:
                    problems.append(self._describe_undefined_predicate(subgoal, position))
                with collect_problems(problems, position):
                    _check_expressions(_list_expressions(subgoal))
        return problems

    @cached_property
    def _arities_by_name(self) -> dict[str, dict[int, None]]:
        arities: dict[str, dict[int, None]] = {}
        for name, arity in (*sorted(self._defined_signatures), *sorted(BUILTINS - OPERATOR_SIGNATURES)):
            arities.setdefault(name, {})[arity] = None
        return arities

    def _describe_undefined_predicate(self, goal: Struct, position: Position | None) -> Problem:
        if arities := list(self._arities_by_name.get(goal.name, ())):
            noun = "argument" if arities == [1] else "arguments"
            expected = " or ".join(map(str, arities))
            return Problem(f"{format_atom(goal.name)} takes {expected} {noun}, not {len(goal.args)}", position)
        if refusal := find_refusal(goal, position):
            return refusal
        self._suggestion_count += 1
        suggestion = (
            suggest_name(goal.name, self._arities_by_name) if self._suggestion_count <= _MAX_SUGGESTIONS else None
        )
        hint = suggestion or "no fact, clause or attribute has that name"
        return Problem(f"unknown predicate {format_signature(goal.signature)}", position, hint, pending=True)


def _list_expressions(goal: Struct) -> Sequence[Term]:
    """Return the terms that a built-in goal evaluates. Raise KblError if it names an unknown aggregate."""
    if goal.signature in ARITHMETIC_SIGNATURES:
        return get_evaluated_args(goal)
    if goal.signature in (*AGGREGATIONS, GROUPED_AGGREGATE) and (aggregate := parse_aggregate(goal)).is_arithmetic:
        return [aggregate.template]
    return ()


def _check_callable(goal: Term, defined_signatures: Collection[Signature]) -> None:
    """Raise KblError if a control construct has a variable or a number where it needs a goal."""
    for subgoal, _ in iter_goal_tree(goal, defined_signatures):
        if (construct := CONTROL_CONSTRUCTS.get(subgoal.signature)) and subgoal.signature not in defined_signatures:
            arguments = (subgoal.args[index] for index in construct.goal_indices)
            to_goals(*(argument for argument in arguments if not isinstance(argument, Struct)))


def _check_expressions(expressions: Sequence[Term]) -> None:
    """Raise KblError for an unknown operator, or for an atom that is not a date."""
    for subterm in iter_subterms(*expressions):
        if isinstance(subterm, Struct):
            get_scalar_function(subterm)
        elif isinstance(subterm, str):
            evaluate_expression(subterm)


def _check_singleton_variables(
    clause: Clause, get_atoms_by_casefold: Callable[[], Mapping[str, str]]
) -> Iterator[Problem]:
    """Yield a warning for each variable that occurs once, or an error if it is a capitalised known atom."""
    for variable, occurrence_count in Counter(iter_variables(clause.head, *clause.body)).items():
        name = variable.name
        if occurrence_count > 1 or name.startswith("_"):
            continue
        position = variable.position or clause.position
        if len(name) > 1 and (atom := get_atoms_by_casefold().get(name.casefold())):
            message = f"{name} starts with a capital, so it is a variable and matches anything"
            yield Problem(message, position, f"did you mean {format_atom(atom)}? If not, write _{name}")
        else:
            yield make_singleton_warning(variable, position)


def make_singleton_warning(variable: Var, position: Position | None) -> Problem:
    name = variable.name
    hint = f'write {format_atom(name.lower())} or "{name}" for a constant, or _{name} for any value'
    return Problem(f"{name} is a variable that appears only once, so it matches anything", position, hint, "warning")


def _check_unbound_variables(clause: Clause, program: LogicProgram) -> Iterator[Problem]:
    """Yield a problem for each built-in goal whose input is unbound even if the caller binds the whole head."""
    head_variables = get_variables(clause.head)
    reported: set[Var] = set()
    for goal, unbound in program.find_blocked_goals(clause.body, head_variables, head_variables):
        unreported = [variable for variable in unbound if variable not in reported]
        if unreported and not program.is_defined(goal.signature) and not _may_succeed_blocked(goal, program):
            variable = unreported[0]
            position = variable.position or goal.position
            yield Problem(f"{variable} has no value in {goal}", position, "add a goal that binds it")
        reported.update(unbound, program.get_bindable_variables(goal))


def _may_succeed_blocked(goal: Struct, program: LogicProgram) -> bool:
    """Return whether the analysis may be too strict about the goal, because it cannot see into a call or a term."""
    calls = (part for part, _ in iter_called_goals(goal))
    return program.is_aggregation(goal) or any(part.signature in program.rules for part in calls)


def _check_stratification(rules: Sequence[Clause], defined_signatures: Collection[Signature]) -> Iterator[Problem]:
    """Yield a problem for each call on a cycle that is under `not`, in a condition or in an aggregation."""
    calls = [
        (rule, subgoal, is_enclosed)
        for rule in rules
        for goal in rule.body
        for subgoal, is_enclosed in iter_called_goals(goal, defined_signatures)
    ]
    enclosed_calls = [(rule, goal) for rule, goal, is_enclosed in calls if is_enclosed]
    if not enclosed_calls:
        return

    call_graph = nx.DiGraph((rule.head.signature, goal.signature) for rule, goal, _ in calls)
    components = nx.strongly_connected_components(call_graph)
    component_indices = {signature: index for index, component in enumerate(components) for signature in component}
    for rule, goal in enclosed_calls:
        caller, callee = rule.head.signature, goal.signature
        if component_indices[caller] == component_indices[callee]:
            cycle = [caller, *nx.shortest_path(call_graph, callee, caller)]
            message = f"recursion through not or findall: {' -> '.join(map(format_signature, cycle))}"
            hint = "a predicate cannot depend on its own failure, which a condition, forall and an aggregate also test"
            yield Problem(message, goal.position or rule.position, hint)
