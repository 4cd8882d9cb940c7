"""Greedy elimination orders (Koller and Friedman, "Probabilistic Graphical Models", 2009, section 9.4.3).

The treewidth heuristics of networkx ignore the number of states, which determines the size of a factor.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

type Neighbours = dict[int, set[int]]  # an undirected graph

_MIN_SIZE_FOR_SECOND_HEURISTIC = 200_000  # entries; below it, elimination takes less time than a second search


class EliminationOrder(NamedTuple):
    variables: list[int]
    largest_size: int  # the number of entries in the largest factor
    total_size: int  # the number of entries in all factors


def connect_scopes(scopes: Iterable[Sequence[int]]) -> Neighbours:
    """Return the graph that links each two variables that share a scope."""
    graph: Neighbours = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    for variable, neighbours in graph.items():
        neighbours.remove(variable)
    return graph


def find_elimination_order(
    graph: Neighbours, state_counts: Mapping[int, int], last: int | None, example_count: int
) -> EliminationOrder:
    """Return an order of all variables of `graph` that ends with `last`, by minimum weight or weighted minimum fill."""

    def compute_weight(remaining: Neighbours, variable: int) -> int:
        return state_counts[variable] * math.prod([state_counts[other] for other in remaining[variable]])

    def compute_fill(remaining: Neighbours, variable: int) -> int:
        pairs = combinations(remaining[variable], 2)
        return sum(state_counts[one] * state_counts[other] for one, other in pairs if other not in remaining[one])

    def eliminate_greedily(compute_cost: Callable[[Neighbours, int], int]) -> EliminationOrder:
        remaining = {variable: set(neighbours) for variable, neighbours in graph.items()}
        costs = {variable: compute_cost(remaining, variable) for variable in remaining}
        heap = sorted((variable == last, cost, variable) for variable, cost in costs.items())
        sizes: dict[int, int] = {}
        while heap:
            _, cost, variable = heapq.heappop(heap)
            if variable in sizes or cost != costs[variable]:
                continue
            sizes[variable] = compute_weight(remaining, variable)
            neighbours = remaining.pop(variable)
            for neighbour in neighbours:
                remaining[neighbour] |= neighbours
                remaining[neighbour] -= {neighbour, variable}
            for neighbour in neighbours:
                costs[neighbour] = compute_cost(remaining, neighbour)
                heapq.heappush(heap, (neighbour == last, costs[neighbour], neighbour))
        return EliminationOrder(list(sizes), max(sizes.values(), default=1), sum(sizes.values()))

    order = eliminate_greedily(compute_weight)
    if order.total_size * example_count < _MIN_SIZE_FOR_SECOND_HEURISTIC:
        return order
    return min(order, eliminate_greedily(compute_fill), key=lambda candidate: candidate.total_size)
