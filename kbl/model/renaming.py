"""Renaming of predicates in clauses, and of attributes in formulas."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from kbl.model.attributes import Attribute
from kbl.model.formulas import Formula, Operand
from kbl.model.selectors import Among, Between
from kbl.model.terms import CONNECTIVES, CONTROL_CONSTRUCTS, Clause, Struct, Term

type NewNames = Mapping[str, str]  # by old name; a name that is absent does not change
type GoalTransform = Callable[[Struct], Struct]

_BINARY_CONNECTIVES = ((",", 2), (";", 2))


def rename_clause(clause: Clause, new_names: NewNames) -> Clause:
    """Return `clause` with the predicates of its head and its goals renamed."""
    return replace(clause, head=_rename_goal(new_names, clause.head), body=rename_goals(clause.body, new_names))


def rename_goals(goals: tuple[Struct, ...], new_names: NewNames) -> tuple[Struct, ...]:
    return map_goals(goals, partial(_rename_goal, new_names))


def _rename_goal(new_names: NewNames, goal: Struct) -> Struct:
    return replace(goal, name=new_names[goal.name]) if goal.name in new_names else goal


def map_goals(goals: tuple[Struct, ...], transform: GoalTransform) -> tuple[Struct, ...]:
    """Return `goals` with `transform` applied to each call, also inside the control constructs."""
    return tuple(_map_goal(goal, transform) for goal in goals)


def _map_goal(goal: Struct, transform: GoalTransform) -> Struct:
    if goal.signature in _BINARY_CONNECTIVES:
        return _map_operands(goal, transform)
    if construct := CONTROL_CONSTRUCTS.get(goal.signature):
        arguments = (
            _map_subgoal(argument, transform) if index in construct.goal_indices else argument
            for index, argument in enumerate(goal.args)
        )
        goal = Struct(goal.name, tuple(arguments), goal.position)
    return goal if goal.signature in CONNECTIVES else transform(goal)


def _map_operands(connective: Struct, transform: GoalTransform) -> Struct:
    """Map a right-nested conjunction or disjunction in a loop, since it may be of any length."""
    chain = [connective]
    while isinstance(right := chain[-1].args[1], Struct) and right.signature in _BINARY_CONNECTIVES:
        chain.append(right)
    mapped = _map_subgoal(right, transform)
    for link in reversed(chain):
        mapped = Struct(link.name, (_map_subgoal(link.args[0], transform), mapped), link.position)
    assert isinstance(mapped, Struct)
    return mapped


def _map_subgoal(term: Term, transform: GoalTransform) -> Term:
    if isinstance(term, str):  # an atom calls the predicate of arity 0
        return transform(Struct(term)).name
    return _map_goal(term, transform) if isinstance(term, Struct) else term


def rename_attribute(attribute: Attribute, new_names: NewNames) -> Attribute:
    """Return `attribute` renamed, with the attributes that its own formula names. Their formulas are not entered."""
    renamed = replace(attribute, name=new_names.get(attribute.name, attribute.name))
    if isinstance(attribute.formula, Formula):
        return replace(renamed, formula=_rename_formula(attribute.formula, new_names))
    return renamed


def _rename_formula(formula: Formula, new_names: NewNames) -> Formula:
    def rename_operand(operand: Operand) -> Operand:
        match operand:
            case Formula():
                return _rename_formula(operand, new_names)
            case Attribute() if operand.name in new_names:
                return replace(operand, name=new_names[operand.name])
            case Among() | Between() if operand.attribute.name in new_names:
                return replace(operand, attribute=replace(operand.attribute, name=new_names[operand.attribute.name]))
        return operand

    return Formula(formula.operator, tuple(map(rename_operand, formula.operands)))
