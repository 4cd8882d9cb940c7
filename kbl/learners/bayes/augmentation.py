"""The edges between attributes of a tree-augmented classifier (Friedman, Geiger and Goldszmidt, 1997).

They are a maximum spanning forest. An edge weighs what it adds to the marginal likelihood, so that one which the
examples do not support is left out.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
lazy import networkx as nx
lazy from scipy.special import gammaln, xlogy

from kbl.learners.bayes.estimation import BACKOFF_EXAMPLE_COUNT
from kbl.model.columns import Array
from kbl.probability.estimation import count_states
from kbl.support.diagnostics import report_progress

_MAX_LINKED_COUNT = 100  # the attributes that tell most about the class; every pair of them is counted
_MAX_TABLE_SIZE = 100_000  # entries; a larger table could not be read or estimated


def find_augmenting_edges(codes: Array, weights: Array, state_counts: Sequence[int]) -> list[tuple[int, int, float]]:
    """Return each edge as its parent, its child and its gain in nats. Variable 0 is the class."""
    relevance = {
        variable: _compute_information(count_states(codes, state_counts, [0, variable], weights)[None])
        for variable in range(1, len(codes))
    }
    ranked = sorted(relevance, key=lambda variable: -relevance[variable])[:_MAX_LINKED_COUNT]
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(ranked)
    for first, second in combinations(ranked, 2):
        if second == ranked[-1]:
            report_progress("weighing edges", ranked.index(first), len(ranked))
        if state_counts[0] * state_counts[first] * state_counts[second] <= _MAX_TABLE_SIZE:
            gain = _compute_edge_gain(count_states(codes, state_counts, [0, first, second], weights))
            if gain > 0:
                graph.add_edge(first, second, weight=gain)
    forest = nx.maximum_spanning_tree(graph)
    roots = (min(component, key=ranked.index) for component in nx.connected_components(forest))
    edges = (*nx.bfs_edges(forest, root) for root in roots)
    return [(parent, child, forest.edges[parent, child]["weight"]) for parent, child in edges]


def _compute_information(counts: Array) -> float:
    """Return the mutual information of the last two axes given the first, in nats, times the total count."""
    parts = (counts, counts.sum(axis=(1, 2)), counts.sum(axis=1), counts.sum(axis=2))
    joint, total, first, second = (float(xlogy(part, part).sum()) for part in parts)
    return joint + total - first - second


def _compute_edge_gain(counts: Array) -> float:
    """Return the logarithm of the Bayes factor for a dependence of the last two axes, given the first."""
    first, second = (counts.sum(axis=axis, keepdims=True) + 1 for axis in (2, 1))
    prior = first * second / (first.sum(axis=1, keepdims=True) * second.sum(axis=2, keepdims=True))
    prior *= BACKOFF_EXAMPLE_COUNT * np.sqrt(counts[0].size)

    def compute_log_evidence(axes: tuple[int, ...]) -> float:
        summed_prior = prior.sum(axis=axes)
        return float((gammaln(counts.sum(axis=axes) + summed_prior) - gammaln(summed_prior)).sum())

    return (
        compute_log_evidence(())
        + compute_log_evidence((1, 2))
        - compute_log_evidence((1,))
        - compute_log_evidence((2,))
    )
