"""A class of Markov-equivalent graphs, held as one member and the marks that say which of its edges are reversible."""

from collections.abc import Sequence
from typing import Self

from kbl.learners.bayesnet.variable_sets import VariableSet, list_members


class EquivalenceClass:
    """Each attribute has a set for each variable. An edge is compelled if all members direct it alike."""

    def __init__(self, parents: Sequence[VariableSet], topological_order: Sequence[int]) -> None:
        """Label the edges of the member `parents` by the algorithm of Chickering (1995)."""
        self.parents = parents
        self.compelled_parents = compelled = [0] * len(parents)
        self.compelled_children = children = [0] * len(parents)
        self.neighbours = neighbours = [0] * len(parents)  # those at the other end of a reversible edge
        get_rank = {variable: rank for rank, variable in enumerate(topological_order)}.__getitem__
        for child in topological_order:
            family = parents[child]
            if not family:
                continue
            members = list_members(family)
            last = max(members, key=get_rank)
            is_all_compelled = compelled[last] & ~family or family & ~(parents[last] | 1 << last)
            compelled[child] = family if is_all_compelled else compelled[last]
            neighbours[child] = family ^ compelled[child]
            for parent in members:
                (children if compelled[child] >> parent & 1 else neighbours)[parent] |= 1 << child

    @classmethod
    def from_graph(cls, parents: Sequence[VariableSet]) -> Self | None:
        """Return the class of the graph, or None if it has a cycle."""
        order: list[int] = []
        ordered = 0
        remaining: Sequence[int] = range(len(parents))
        while remaining:
            blocked = []
            for variable in remaining:
                if parents[variable] & ordered == parents[variable]:
                    ordered |= 1 << variable
                    order.append(variable)
                else:
                    blocked.append(variable)
            if len(blocked) == len(remaining):
                return None
            remaining = blocked
        return cls(parents, order)

    def list_parent_sets(self, child: int) -> list[VariableSet]:
        """Return the parents that `child` has in some member: the compelled ones, with any clique of its neighbours."""
        parent_sets = [compelled := self.compelled_parents[child]]
        for neighbour in list_members(self.neighbours[child]):
            compatible = compelled | self.neighbours[neighbour]
            parent_sets += [parents | 1 << neighbour for parents in parent_sets if not parents & ~compatible]
        return parent_sets

    def has_path(self, source: int, target: int, blocked: VariableSet, is_indirect: bool) -> bool:
        """Return whether compelled or reversible edges lead from `source` to `target` without passing `blocked`.

        If `is_indirect`, only a path that ends with a compelled edge from a third variable counts.
        """
        ends = 1 << target
        if is_indirect:
            ends = self.compelled_parents[target] & ~(1 << source)
            blocked |= self.neighbours[target] | 1 << target
        frontier = 1 << source
        while frontier and not frontier & ends:
            blocked |= frontier
            successors = 0
            for variable in list_members(frontier):
                successors |= self.compelled_children[variable] | self.neighbours[variable]
            frontier = successors & ~blocked
        return bool(frontier)

    def reorient(self, member: Sequence[VariableSet], child: int, parents: VariableSet) -> list[VariableSet]:
        """Return an equivalent of `member` in which `child` has `parents`, one of `list_parent_sets(child)`.

        The reversible edges connected to `child` are directed by maximum cardinality search, which adds no collider.
        """
        graph = list(member)
        first = [child, *list_members(parents & self.neighbours[child])]
        visited = frontier = 0

        def count_visited_neighbours(variable: int) -> int:
            return (self.neighbours[variable] & visited).bit_count()

        while first or frontier:
            variable = first.pop() if first else max(list_members(frontier), key=count_visited_neighbours)
            graph[variable] = self.compelled_parents[variable] | self.neighbours[variable] & visited
            visited |= 1 << variable
            frontier = (frontier | self.neighbours[variable]) & ~visited
        return graph
