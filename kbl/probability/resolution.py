"""The checks of a written network, and its conversion to variables and tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.block_lines import BlockToken
from kbl.model.columns import Array
from kbl.model.literals import format_word
from kbl.probability.syntax import FORBID, REQUIRE, WrittenFamily, WrittenNetwork, WrittenRow
from kbl.probability.variables import Variable
from kbl.support.errors import KblError, Position, check_distinct, format_choices
from kbl.support.text_layout import format_count

_SUM_TOLERANCE = 0.0101  # admits 0.33, 0.33, 0.33
_MAX_PARENT_COUNT = 30  # an array has at most 64 axes
_PROBABILITY_HINT = "write decimals with commas between them, like: 0.333, 0.667"
_INTERVAL_HINT = "write ascending intervals like: <=30, >30 and <=50, >50"


def resolve_variable(attribute: Attribute, states: Sequence[BlockToken]) -> Variable:
    """Return the variable with the written `states`, or with the attribute's values if none is written."""
    if not states:
        return Variable(attribute, attribute.values)
    if attribute.numeric:
        return _resolve_intervals(attribute, states)
    check_distinct(states)
    for state in states:
        if not (attribute.open or state.text in attribute.codes):
            hint = format_choices(state.text, attribute.values)
            raise KblError(f"{state.text!r} is not a value of {attribute.name}", state.position, hint)
    return Variable(attribute, tuple(state.text for state in states))


def _resolve_intervals(attribute: Attribute, states: Sequence[BlockToken]) -> Variable:
    cuts: list[float] = []
    for state in states[:-1]:
        try:
            cut = attribute.parse_value(state.text.rpartition("<=")[2].strip())
        except ValueError:
            cut = math.nan
        if not (cuts[-1] if cuts else -math.inf) < cut < math.inf:
            raise KblError(
                f"{state.text!r} is not the next interval of {attribute.name}", state.position, _INTERVAL_HINT
            )
        cuts.append(cut)
    variable = Variable.from_cuts(attribute, cuts)
    for state, expected in zip(states, variable.states):
        if _normalise_state(attribute, state.text) != expected:
            raise KblError(f"expected the interval {expected}, got {state.text!r}", state.position, _INTERVAL_HINT)
    return variable


def _normalise_state(attribute: Attribute, text: str) -> str:
    """Return `text` as `Variable.states` would spell it: an interval such as `> 1.50` becomes `>1.5`."""
    if not attribute.numeric:
        return text
    tests = []
    for test in "".join(text.split()).split("and"):
        bound = test.lstrip("<=>")
        try:
            tests.append(test.removesuffix(bound) + attribute.format_value(attribute.parse_value(bound)))
        except ValueError:
            return text
    return " and ".join(tests)


def resolve_entries(family: WrittenFamily, variables: Mapping[str, Variable]) -> Array:
    """Return the table of `family`. It must have one row for each combination of its parents' states, in any order."""
    variable = variables[family.name.text]
    parents = [variables[parent.text] for parent in family.parents]
    if not family.states:
        hint = "end this line with a colon and the state of each column"
        raise KblError(f"the table of {variable.name} does not name its states", family.name.position, hint)
    rows: dict[tuple[int, ...], list[float]] = {}
    for row in family.rows:
        key = _resolve_parent_states(row, variable, parents)
        if key in rows:
            raise KblError(f"{variable.name} has a second row{_describe_row(parents, key)}", row.position)
        rows[key] = _resolve_probabilities(row, variable)
    shape = [len(parent.states) for parent in parents]
    entries = []
    for key in product(*map(range, shape)):
        if key not in rows:
            raise KblError(f"{variable.name} has no row{_describe_row(parents, key)}", family.name.position)
        entries.append(rows[key])
    return np.array(entries).reshape(*shape, -1)


def _describe_row(parents: Sequence[Variable], codes: Sequence[int]) -> str:
    return " for " + ", ".join(map(Variable.format_assignment, parents, codes)) if parents else ""


def _resolve_parent_states(row: WrittenRow, variable: Variable, parents: Sequence[Variable]) -> tuple[int, ...]:
    if len(row.parent_states) != len(parents):
        state_count = format_count(len(row.parent_states), "state")
        message = f"{variable.name} has {format_count(len(parents), 'parent')}, but this row gives {state_count}"
        raise KblError(message, row.position, "a row has a state for each parent, and then the probabilities")
    codes = []
    for parent, state in zip(parents, row.parent_states):
        code = parent.codes.get(_normalise_state(parent.attribute, state.text))
        if code is None:
            hint = format_choices(state.text, parent.states) or f"list the states of {parent.name} on its variable line"
            raise KblError(f"{state.text!r} is not a state of {parent.name}", state.position, hint)
        codes.append(code)
    return tuple(codes)


def _resolve_probabilities(row: WrittenRow, variable: Variable) -> list[float]:
    probabilities = list(map(_parse_probability, row.entries))
    if len(probabilities) != len(variable.states):
        entry_count = format_count(len(probabilities), "probability", "probabilities")
        state_count = format_count(len(variable.states), "state")
        raise KblError(f"{variable.name} has {state_count}, but this row has {entry_count}", row.position)
    if abs((total := math.fsum(probabilities)) - 1) > _SUM_TOLERANCE:
        raise KblError(f"this row of {variable.name} sums to {total:.6g}, not 1", row.position)
    return probabilities


def _parse_probability(token: BlockToken) -> float:
    try:
        probability = float(token.text)
    except ValueError:
        probability = math.nan
    if not 0 <= probability <= 1:
        raise KblError(f"expected a probability from 0 to 1, got {token.text!r}", token.position, _PROBABILITY_HINT)
    return probability


def check_graph(network: WrittenNetwork) -> None:
    """Raise `KblError` if the edges of `network` repeat, contradict each other or form a cycle."""
    check_distinct(family.name for family in network.families)
    edges: dict[tuple[str, str], Position] = {}
    for family in network.families:
        check_distinct(family.parents)
        if len(family.parents) > _MAX_PARENT_COUNT:
            raise KblError(f"a variable may have at most {_MAX_PARENT_COUNT} parents", family.name.position)
        edges |= {(parent.text, family.name.text): parent.position for parent in family.parents}
    fixed_names = {family.name.text for family in network.families}
    for constraint in network.constraints:
        edge = constraint.parent.text, constraint.child.text
        if constraint.keyword == REQUIRE and edge not in edges:
            if edge[1] in fixed_names:
                message = f"{_format_path(edge)} is required, but the variable line of {edge[1]} has no such parent"
                raise KblError(message, constraint.parent.position)
            edges[edge] = constraint.parent.position
    edge_by_pattern: dict[tuple[str | None, ...], tuple[str, str]] = {}  # None stands for any variable
    for edge in edges:
        for pattern in product((edge[0], None), (edge[1], None)):
            edge_by_pattern.setdefault(pattern, edge)
    for constraint in network.constraints:
        ends = tuple(end.text if end.is_word else None for end in (constraint.parent, constraint.child))
        if constraint.keyword == FORBID and (forbidden := edge_by_pattern.get(ends)):
            raise KblError(f"{_format_path(forbidden)} is both required and forbidden", constraint.parent.position)
    _check_acyclic(edges)


def _check_acyclic(edges: Mapping[tuple[str, str], Position]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in edges:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        last_position = max((edges[edge] for edge in pairwise(cycle)), key=lambda position: position.line)
        raise KblError(f"the graph has a cycle: {_format_path(cycle)}", last_position) from None


def _format_path(names: Iterable[str]) -> str:
    return " -> ".join(map(format_word, names))
