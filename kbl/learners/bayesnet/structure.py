"""Structure learning from examples that may have unknown cells, by stochastic structural EM (after Friedman, 1997)."""

from collections.abc import Sequence

import numpy as np

from kbl.learners.bayesnet.score import GraphScore
from kbl.learners.bayesnet.search import Constraints, StructureSearch
from kbl.learners.bayesnet.variable_sets import list_members
from kbl.model.columns import Array
from kbl.probability.estimation import estimate_tables
from kbl.probability.tables import Parents
lazy from kbl.probability.inference import sample_unknown_cells

_MAX_IMPUTATION_COUNT = 4  # more changed few edges, with up to 30% of the cells unknown


def learn_structure(
    codes: Array, weights: Array | None, constraints: Constraints, edge_penalty: float, seed: int
) -> tuple[Parents, GraphScore]:
    """Return the parents of each variable, and the score that chose them.

    Unknown cells are drawn from their posterior under the graph so far, and the search runs on the completed examples.
    """
    codes, state_counts = _drop_unused_states(codes)

    def search(complete_codes: Array) -> tuple[Parents, GraphScore]:
        score = GraphScore(complete_codes, state_counts, weights, edge_penalty)
        return list(map(list_members, StructureSearch(score, constraints).find_graph())), score

    if codes.min() >= 0:
        return search(codes)
    random = np.random.default_rng(seed)
    parents: Parents = [() for _ in codes]
    for _ in range(_MAX_IMPUTATION_COUNT):
        previous = parents
        tables = estimate_tables(codes, state_counts, previous, weights=weights, max_iterations=0)
        parents, score = search(sample_unknown_cells(tables, codes, random))
        if parents == previous:
            break
    return parents, score


def _drop_unused_states(codes: Array) -> tuple[Array, Sequence[int]]:
    """Renumber the states that occur, so that a declared state without examples does not raise an edge's penalty."""
    renumbered = codes.copy()
    state_counts = []
    for row in renumbered:
        is_known = row >= 0
        ranks = np.cumsum(np.bincount(row[is_known], minlength=1) > 0)
        row[is_known] = ranks[row[is_known]] - 1
        state_counts.append(max(1, int(ranks[-1])))
    return renumbered, state_counts
