"""Structure search: greedy equivalence search (Chickering, 2002), iterated from perturbations of its result.

As in XGES (Nazaret and Blei, 2024), each step prefers a deletion to a reversal, and a reversal to an insertion.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kbl.learners.bayesnet.equivalence_class import EquivalenceClass
from kbl.learners.bayesnet.score import GraphScore
from kbl.learners.bayesnet.variable_sets import VariableSet, list_members
from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress

type Graph = Sequence[VariableSet]  # the parents of each variable
type Move = tuple[int, float, int, int, VariableSet]  # kind, loss, other variable, child, the child's parents before

_DELETION, _REVERSAL, _INSERTION = range(3)  # the kinds of move, in order of preference
_GAIN_DIGITS = 4  # gains that agree to this many decimals are tied, and the lower indices win
_MIN_GAIN = 10**-_GAIN_DIGITS


@dataclass(frozen=True)
class Constraints:
    required: Graph  # acyclic
    allowed: Graph  # includes `required`
    max_parents: int  # unless more are required

    def are_satisfied_by(self, graph: Graph) -> bool:
        return all(
            parents == required
            or (
                parents & required == required
                and parents & allowed == parents
                and parents.bit_count() <= self.max_parents
            )
            for parents, required, allowed in zip(graph, self.required, self.allowed)
        )


class StructureSearch:
    def __init__(self, score: GraphScore, constraints: Constraints) -> None:
        self._score = score
        self._constraints = constraints
        self._score_family = cache(score.score_family)
        self._get_gains = cache(self._compute_gains)
        self._get_moves = cache(self._find_moves)

    def find_graph(self) -> Graph:
        """Return the best graph found. Where the score allows, edges point from lower indices to higher ones."""
        start = EquivalenceClass.from_graph(self._constraints.required)
        assert start is not None
        report_progress("searching for the structure")
        best = self._climb(start)
        tried: set[tuple[int, ...]] = set()
        previous = None
        while best is not previous:
            previous = best
            for variable in range(len(best.parents)):
                report_progress("improving the structure", variable, len(best.parents))
                context = _describe_context(best, variable)
                if best.compelled_parents[variable] and context not in tried:
                    tried.add(context)
                    candidate = self._climb_from_root(best, variable)
                    if self._is_better(candidate.parents, best.parents):
                        best = candidate
        return self._choose_member(best)

    def _climb_from_root(self, current: EquivalenceClass, root: int) -> EquivalenceClass:
        """Reverse the edges into `root`, climb without giving it parents, and then climb freely.

        Greedy search often gives a variable as parents those that should be its children. No single move undoes that.
        """
        graph = list(current.parents)
        for parent in list_members(graph[root] & ~self._constraints.required[root]):
            graph[root] ^= 1 << parent
            if graph[parent].bit_count() < self._constraints.max_parents:
                graph[parent] |= 1 << root & self._constraints.allowed[parent]
        perturbed = EquivalenceClass.from_graph(graph)
        return self._climb(self._climb(perturbed, root)) if perturbed else current

    def _climb(self, current: EquivalenceClass, root: int | None = None) -> EquivalenceClass:
        """Apply the best move until none raises the score. No move adds a parent to `root`."""
        while successor := next(self._iter_successors(current, root), None):
            current = successor
        return current

    def _iter_successors(self, current: EquivalenceClass, root: int | None) -> Iterator[EquivalenceClass]:
        for kind, _, other, child, parents in sorted(self._list_moves(current)):
            if kind != _DELETION and (child == root or current.has_path(child, other, parents, kind == _REVERSAL)):
                continue
            reoriented = current.reorient(current.parents, child, parents)
            if kind == _REVERSAL:
                reoriented = current.reorient(reoriented, other, current.compelled_parents[other])
            for graph in reoriented, list(current.parents):  # reorientation may violate a constraint
                graph[child] ^= 1 << other
                graph[other] &= ~(1 << child)
                is_valid = self._constraints.are_satisfied_by(graph) and self._is_better(graph, current.parents)
                if is_valid and (successor := EquivalenceClass.from_graph(graph)):
                    yield successor

    def _list_moves(self, current: EquivalenceClass) -> list[Move]:
        """Return the moves that raise the score. Some may close a cycle."""
        compelled = current.compelled_parents
        moves = []
        for child, successors in enumerate(current.compelled_children):
            successor_parents = tuple([compelled[other] for other in list_members(successors)])
            for parents in current.list_parent_sets(child):
                moves += self._get_moves(child, parents, current.neighbours[child], successors, successor_parents)
        return moves

    def _find_moves(
        self,
        child: int,
        parents: VariableSet,
        neighbours: VariableSet,
        successors: VariableSet,
        successor_parents: Graph,
    ) -> list[Move]:
        """Return the moves that change `parents`. `successor_parents` has the compelled parents of each successor."""
        gains = self._get_gains(child, parents)
        changeable = (
            parents | self._constraints.allowed[child] & ~(neighbours | successors)
        ) & ~self._constraints.required[child]
        moves = [
            (_DELETION if parents >> other & 1 else _INSERTION, -gains.item(other), other, child, parents)
            for other in np.flatnonzero(gains > 0).tolist()
            if changeable >> other & 1
        ]
        for other, other_parents in zip(list_members(successors), successor_parents):
            if (gain := gains.item(other) + self._get_gains(other, other_parents).item(child)) > _MIN_GAIN:
                moves.append((_REVERSAL, -gain, other, child, parents))
        return moves

    def _compute_gains(self, child: int, parents: VariableSet) -> Array:
        """Return the gain from adding each variable to `parents`, or from removing it if it is one."""
        gains = self._score.compute_gains(child, parents)
        if parents.bit_count() >= self._constraints.max_parents:
            gains[:] = -np.inf
        for parent in list_members(parents):
            gains[parent] = self._score_family(child, parents ^ 1 << parent) - self._score_family(child, parents)
        return gains.round(_GAIN_DIGITS)

    def _is_better(self, graph: Graph, other: Graph) -> bool:
        changed = [child for child, parents in enumerate(graph) if parents != other[child]]
        gains = [self._score_family(child, graph[child]) - self._score_family(child, other[child]) for child in changed]
        return sum(gains) > _MIN_GAIN

    def _choose_member(self, best: EquivalenceClass) -> Graph:
        """Direct each group of reversible edges away from its lowest variable that the constraints allow."""
        graph = best.parents
        for variable in reversed(range(len(graph))):
            reoriented = best.reorient(graph, variable, best.compelled_parents[variable])
            if self._constraints.are_satisfied_by(reoriented):
                graph = reoriented
        return graph


def _describe_context(current: EquivalenceClass, variable: int) -> tuple[int, ...]:
    """Return a key that changes with the edges into `variable` and into the variables adjacent to it."""
    adjacent = current.compelled_parents[variable] | current.compelled_children[variable] | current.neighbours[variable]
    return variable, adjacent, *[current.compelled_parents[other] for other in list_members(adjacent | 1 << variable)]
