"""Rolling a decision tree back: a chance node has the expectation of its branches, and a choice their maximum.

The probabilities at a chance node are conditional on what its path has observed. Paths that reach a node with the same
requisite observations share one `State`, so independent stages and Markov chains take linear time.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import repeat
from typing import NamedTuple, Self

lazy import networkx as nx

from kbl.probability.decision_analysis.nodes import CHANCE, CHOICE, Branch, Node
from kbl.probability.decision_analysis.posterior_cache import Evidence, PosteriorCache, Question
from kbl.probability.decision_analysis.syntax import build_node_graph
from kbl.probability.separation import find_requisite_observations
from kbl.probability.tables import ConditionalTable
from kbl.probability.variables import Variable
from kbl.support.errors import LimitError

MAX_STATE_COUNT = 20_000  # in one rollback; each may need an inference

_RELATIVE_TOLERANCE = 1e-11  # of the largest payoff; a smaller difference of values is rounding error

type Policy = Mapping[State, int]  # the index of the chosen outcome


class State(NamedTuple):
    node: int
    evidence: Evidence


class Transition(NamedTuple):
    """An action, or a state of a chance node's variable."""

    label: str
    payoff: float
    successor: State | None


class Outcome(NamedTuple):
    """A transition that is possible, with its value in one solution."""

    label: str
    probability: float | None  # None for an action
    payoff: float
    successor: State | None
    value: float  # `payoff`, plus the value of `successor`


@dataclass
class Solution:
    """The states that can be reached, each after those that follow it, and an optimal or given policy."""

    values: dict[State, float] = field(default_factory=dict)
    policy: dict[State, int] = field(default_factory=dict)

    @property
    def root(self) -> State:
        return next(reversed(self.values))

    @property
    def value(self) -> float:
        return self.values[self.root]


class Rollback:
    def __init__(
        self, nodes: Sequence[Node], variables: Sequence[Variable], tables: Sequence[ConditionalTable]
    ) -> None:
        self.nodes = nodes
        self.variables = variables
        self.tables = tables
        payoffs = (abs(branch.payoff or 0) for node in nodes for branch in node.branches)
        self.tolerance = _RELATIVE_TOLERANCE * max(payoffs)
        self._indices = {variable.name: index for index, variable in enumerate(variables)}
        self._components = _find_components(tables)
        self._later_variables = self._find_later_variables()
        self._find_requisite = cache(partial(find_requisite_observations, tables))  # `with_table` adds no edge
        self._get_transitions = cache(self._list_transitions)  # these two depend on no table's entries
        self.get_question = cache(self._make_question)
        self._posteriors = PosteriorCache(tables)

    def with_table(self, variable: int, table: ConditionalTable) -> Self:
        """Return the same problem with another table, whose parents are among those of the old one."""
        changed = copy(self)
        changed._posteriors = self._posteriors.with_table(variable, table, self._components[variable])
        changed.tables = changed._posteriors.tables
        return changed

    def solve(self, evidence: Evidence = frozenset(), policy: Policy = frozendict()) -> Solution:
        """Roll back with `evidence` known from the start. A choice is the best one, unless `policy` gives it."""
        solution = Solution()
        values = solution.values

        def evaluate_transition(transition: Transition) -> float:
            successor = transition.successor
            if successor is None:
                return transition.payoff
            return transition.payoff + (values[successor] if successor in values else evaluate_state(successor))

        def evaluate_state(state: State) -> float:
            if len(values) >= MAX_STATE_COUNT:
                message = f"the decision has more than {MAX_STATE_COUNT:,} situations, which is the limit"
                raise LimitError(message, hint="observe fewer variables that depend on each other")
            value = 0.0
            if self.nodes[state.node].kind == CHOICE:
                action_values = [evaluate_transition(transition) for transition in self._get_transitions(state)]
                action = policy[state] if state in policy else self._find_best_action(action_values)
                solution.policy[state] = action
                value = action_values[action]
            else:
                for transition, probability in zip(self._get_transitions(state), self._get_probabilities(state)):
                    if probability > 0:
                        value += probability * evaluate_transition(transition)
            values[state] = value
            return value

        evaluate_state(self._make_state(0, evidence))
        return solution

    def list_outcomes(self, solution: Solution, state: State) -> list[Outcome]:
        """Return each action of a choice, or each possible state of a chance node's variable."""
        is_choice = self.nodes[state.node].kind == CHOICE
        probabilities: Iterable[float | None] = repeat(None) if is_choice else self._get_probabilities(state)
        return [
            Outcome(label, probability, payoff, successor, payoff + (solution.values[successor] if successor else 0))
            for (label, payoff, successor), probability in zip(self._get_transitions(state), probabilities)
            if probability != 0
        ]

    def get_posterior(self, variable: int, evidence: Evidence) -> list[float]:
        return self._posteriors.get_posterior(
            Question(variable, self._restrict_evidence(evidence, frozenset([variable])))
        )

    def _get_probabilities(self, state: State) -> list[float]:
        return self._posteriors.get_posterior(self.get_question(state))

    def _make_question(self, state: State) -> Question:
        """Return the variable of a chance node, with the observations on which its probabilities depend."""
        variable = self._indices[self.nodes[state.node].name]
        return Question(variable, self._restrict_evidence(state.evidence, frozenset([variable])))

    def _make_state(self, node: int, evidence: Evidence) -> State:
        return State(node, self._restrict_evidence(evidence, self._later_variables[node]))

    def _list_transitions(self, state: State) -> list[Transition]:
        def make_transition(label: str, branch: Branch, evidence: Evidence) -> Transition:
            successor = None if branch.successor is None else self._make_state(branch.successor, evidence)
            return Transition(label, branch.payoff or 0, successor)

        node = self.nodes[state.node]
        if node.kind == CHOICE:
            return [make_transition(branch.label or "", branch, state.evidence) for branch in node.branches]
        variable = self._indices[node.name]
        return [
            make_transition(label, node.get_branch(label), state.evidence | {(variable, code)})
            for code, label in enumerate(self.variables[variable].states)
        ]

    def _find_best_action(self, action_values: Sequence[float]) -> int:
        """Return the index of the first action with the highest value."""
        threshold = max(action_values) - self.tolerance
        return [value >= threshold for value in action_values].index(True)

    def _restrict_evidence(self, evidence: Evidence, variables: frozenset[int]) -> Evidence:
        """Return the part of `evidence` that can affect the joint distribution of `variables`."""
        requisite = self._find_requisite(variables, frozenset(observed for observed, _ in evidence))
        return frozenset(observation for observation in evidence if observation[0] in requisite)

    def _find_later_variables(self) -> dict[int, frozenset[int]]:
        """Return, for each node, the variables that are observed at it or after it."""
        graph = build_node_graph(self.nodes)
        later: dict[int, frozenset[int]] = {}
        for index in reversed(list(nx.topological_sort(graph))):
            node = self.nodes[index]
            observed = frozenset([self._indices[node.name]] if node.kind == CHANCE else [])
            later[index] = observed.union(*(later[successor] for successor in graph[index]))
        return later


def _find_components(tables: Sequence[ConditionalTable]) -> dict[int, frozenset[int]]:
    """Return the connected component of each variable. Variables in different components are independent."""
    graph: nx.Graph[int] = nx.Graph({variable: table.parents for variable, table in enumerate(tables)})
    return {
        variable: component for component in map(frozenset, nx.connected_components(graph)) for variable in component
    }
