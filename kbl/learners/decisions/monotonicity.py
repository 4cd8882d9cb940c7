"""Monotone policies. A falling rule list is monotone in an attribute if each of its bounds on it points the same way.

A greater value can then only satisfy more rules, and so only reach an earlier tier.
"""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum

import numpy as np

from kbl.knowledge import graphs
from kbl.learners.base import Task
from kbl.learners.preprocessing.pipeline import StepResult
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.conditions import make_condition
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Mask
from kbl.model.literals import format_word
from kbl.model.rules import include_operands
from kbl.support.errors import KblError, make_unknown_name_error

_NAME_SEPARATOR = "+"
_ORDER_HINT = "declare an order for its values, such as {low < medium < high}"


class Direction(Enum):
    INCREASING = "monotonic_increasing"
    DECREASING = "monotonic_decreasing"


type Directions = Mapping[str, Direction]  # by attribute name


def parse_directions(task: Task, increasing: str, decreasing: str) -> Directions:
    """Return the direction of each attribute that the two options name."""
    attributes = task.knowledge.attributes
    directions: dict[str, Direction] = {}
    for direction, text in ((Direction.INCREASING, increasing), (Direction.DECREASING, decreasing)):
        names = [text] if text in attributes else [name.strip() for name in text.split(_NAME_SEPARATOR) if text]
        for name in names:
            if name not in attributes:
                raise make_unknown_name_error("attribute", name, attributes)
            _check_attribute(task, attributes[name], direction)
            if directions.setdefault(name, direction) is not direction:
                raise KblError(f"{name!r} is in both monotonic_increasing and monotonic_decreasing")
    return directions


def _check_attribute(task: Task, attribute: Attribute, direction: Direction) -> None:
    setting = f"{direction.value}={attribute.name}"
    if attribute.name == task.labels.attribute.name:
        raise KblError(f"{setting} names the target", hint="name an attribute that rules may test")
    if not (attribute.has_order or attribute.kind is Kind.BOOLEAN):
        raise KblError(f"{setting} names an attribute without an order", hint=_ORDER_HINT)
    if attribute.name not in task.knowledge.source:
        raise KblError(f"{setting} names a derived attribute", hint="name the attributes that it is derived from")


def drop_dependent_attributes(task: Task, directions: Directions) -> StepResult:
    """Remove the attributes that are derived from one in `directions`, because they may move either way with it."""

    def is_dependent(attribute: Attribute) -> bool:
        operands = include_operands([attribute])
        if any(not operand.formula and operand.name not in task.knowledge.attributes for operand in operands):
            return True  # a concept of the theory, which is not in the dependency graph
        nodes = [("attribute", operand.name) for operand in operands]
        inputs = {*nodes, *graphs.find_reachable(task.knowledge.dependencies, nodes)}
        return attribute.name not in directions and any(("attribute", name) in inputs for name in directions)

    dependent = [attribute for attribute in task.attributes if directions and is_dependent(attribute)]
    if not dependent:
        return StepResult(task)
    names = ", ".join(format_word(attribute.name) for attribute in dependent)
    attributes = tuple(attribute for attribute in task.attributes if attribute not in dependent)
    return StepResult(
        replace(task, attributes=attributes), (f"not used, since they may depend on a monotone attribute: {names}",)
    )


def find_monotone_conditions(candidate_tests: CandidateTests, directions: Directions) -> Mask:
    """Return whether each condition respects `directions`."""
    is_allowed = np.ones(2 * len(candidate_tests.tests), bool)
    if not directions:
        return is_allowed
    for index, test in enumerate(candidate_tests.tests):
        if test.codes and (direction := directions.get(candidate_tests.domains[test.attribute_index].attribute.name)):
            is_upper_bound = test.codes[0] == 0
            is_allowed[make_condition(index, int(is_upper_bound == (direction is Direction.DECREASING)))] = False
    return is_allowed


def describe_directions(label: str, directions: Directions) -> str:
    clauses = (
        f"never {'falls' if direction is Direction.INCREASING else 'rises'} as {format_word(name)} rises"
        for name, direction in directions.items()
    )
    return f"monotone: the risk of {format_word(label)} {' and '.join(clauses)}"
