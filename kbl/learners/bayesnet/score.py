"""The score of a graph: quotient normalised maximum likelihood (Silander et al., 2018), less a penalty per edge.

A family scores L(parents and child) - L(parents), where L is the maximum log-likelihood of a set of columns taken as
one, less a penalty on its size. Equivalent graphs therefore score the same.
"""

import math
from collections.abc import Sequence

import numpy as np

from kbl.learners.bayesnet.counting import StateCounter
from kbl.learners.bayesnet.variable_sets import VariableSet, list_members
from kbl.model.columns import Array

# A table must have fewer entries for each example than this. A column that names the examples is then linked to none.
_MAX_ENTRIES_PER_EXAMPLE = 2
_SPARSITY_WEIGHT = 0.25  # it removed most edges between random columns, and changed no graph of 5,000 examples


class GraphScore:
    """Scores families on complete examples, in nats. Each set of variables is counted at most once."""

    def __init__(self, codes: Array, state_counts: Sequence[int], weights: Array | None, edge_penalty: float) -> None:
        """An edge costs `edge_penalty` times the logarithm of the number of variables."""
        self._counter = StateCounter(codes, state_counts, weights)
        self._state_counts = np.array(state_counts, float)
        self._example_count = codes.shape[1]
        self._total_weight = float(codes.shape[1] if weights is None else weights.sum())
        self._edge_cost = edge_penalty * math.log(len(state_counts))
        self._extension_scores: dict[VariableSet, Array] = {}
        self._set_scores: dict[VariableSet, float] = {0: self._total_weight * math.log(self._total_weight)}

    def score_family(self, child: int, parents: VariableSet) -> float:
        likelihood = self._score_set(parents | 1 << child) - self._score_set(parents)
        return likelihood - self._edge_cost * parents.bit_count()

    def compute_gains(self, child: int, parents: VariableSet) -> Array:
        """Return the change in the score from adding each variable to `parents`; -inf where it cannot be added."""
        family = parents | 1 << child
        gains = self._score_extensions(family) - self._score_extensions(parents)
        gains -= self._score_set(family) - self._score_set(parents) + self._edge_cost
        members = list(list_members(family))
        entry_counts = self._state_counts * self._state_counts[members].prod()
        gains[entry_counts >= _MAX_ENTRIES_PER_EXAMPLE * max(self._example_count, self._total_weight)] = -np.inf
        gains[members] = -np.inf
        return gains

    def _score_set(self, variables: VariableSet) -> float:
        if variables not in self._set_scores:
            members = list_members(variables)
            last = next((member for member in members if variables ^ 1 << member in self._extension_scores), members[0])
            self._set_scores[variables] = self._score_extensions(variables ^ 1 << last).item(last)
        return self._set_scores[variables]

    def _score_extensions(self, variables: VariableSet) -> Array:
        """Return L of `variables` with each other variable. The entries of its own members have no meaning."""
        if variables not in self._extension_scores:
            members = list(list_members(variables))
            counts = self._counter.count(members)
            terms = (counts * np.log(counts + (counts == 0))).sum(axis=0)
            cell_counts = self._state_counts * self._state_counts[members].prod()
            penalties = compute_penalty(self._total_weight, cell_counts)
            self._extension_scores[variables] = np.bincount(self._counter.variables, terms) - penalties
        return self._extension_scores[variables]


def compute_penalty(example_count: float, cell_counts: Array) -> Array:
    """Return the regret, and a term that matters only with few examples per cell, where regret alone admits noise."""
    return compute_regret(example_count, cell_counts) + _SPARSITY_WEIGHT * cell_counts**2 / example_count


def compute_regret(example_count: float, cell_counts: Array) -> Array:
    """Return the minimax regret of multinomials, by the approximation of Szpankowski and Weinberger (2012)."""
    ratio = cell_counts / example_count
    root = 0.5 + np.sqrt(0.25 + 1 / ratio)
    return example_count * (np.log(ratio) + (ratio + 2) * np.log(root) - 1 / root) - 0.5 * np.log(root + 2 / ratio)
