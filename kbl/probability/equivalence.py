"""Markov equivalence: the edges of a graph whose direction observed data cannot determine."""

from collections.abc import Collection
from itertools import combinations

from kbl.probability.tables import Parents

type Edge = tuple[int, int]  # parent, child


def find_reversible_edges(parents: Parents, known_edges: Collection[Edge] = ()) -> list[Edge]:
    """Return the edges that point the other way in some equivalent graph that has all of `known_edges`.

    Colliders and `known_edges` are directed, and the four rules of Meek (1995) then direct all that follows.

    >>> find_reversible_edges([[], [0], [1]]), find_reversible_edges([[], [], [0, 1]])
    ([(0, 1), (1, 2)], [])
    """
    edges = [(parent, child) for child, family in enumerate(parents) for parent in family]
    adjacent = [set(family) for family in parents]
    for parent, child in edges:
        adjacent[parent].add(child)
    directed = set(known_edges)
    for child, family in enumerate(parents):
        for one, other in combinations(family, 2):
            if other not in adjacent[one]:
                directed |= {(one, child), (other, child)}

    def is_compelled(parent: int, child: int) -> bool:
        if any((other, parent) in directed and other not in adjacent[child] for other in parents[parent]):
            return True
        shared = adjacent[parent] & adjacent[child]
        co_parents = [other for other in shared if (other, child) in directed]
        return (
            any((parent, other) in directed for other in co_parents)
            or any(
                other not in adjacent[one] and not {one, other} <= set(parents[parent])
                for one, other in combinations(co_parents, 2)
            )
            or any(
                (source, other) in directed and source in adjacent[parent]
                for other in co_parents
                for source in set(parents[other]) - adjacent[child]
            )
        )

    while compelled := {edge for edge in edges if edge not in directed and is_compelled(*edge)}:
        directed |= compelled
    return [edge for edge in edges if edge not in directed]
