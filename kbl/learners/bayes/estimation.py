"""The tables of a Bayes classifier: by counting, and by EM with unlabelled examples (Nigam and others, 2000).

Variable 0 is the class. It is the first parent of each other variable, which may have one more.
"""

from collections.abc import Sequence

import numpy as np

from kbl.model.columns import Array
from kbl.probability.estimation import count_states, normalise_counts
from kbl.probability.inference import compute_posteriors
from kbl.probability.tables import ConditionalTable, Parents
from kbl.support.diagnostics import report_progress

# A row for a class and a second parent starts with this many examples, distributed as in the class as a whole.
BACKOFF_EXAMPLE_COUNT = 5.0

_MAX_EM_ITERATIONS = 30
_EM_TOLERANCE = 1e-3  # the mean change of an example's posterior at which EM stops


def count_tables(
    codes: Array, weights: Array, state_counts: Sequence[int], parents: Parents, smoothing: float
) -> list[ConditionalTable]:
    """Return each variable's table from the examples that know its family. The prior is not smoothed."""
    tables = [normalise_counts((), count_states(codes, state_counts, [0], weights), smoothing=0)]
    for variable, family in enumerate(parents[1:], 1):
        table = normalise_counts([0], count_states(codes, state_counts, [0, variable], weights), smoothing)
        if len(family) > 1:
            counts = count_states(codes, state_counts, [*family, variable], weights)
            table = normalise_counts(family, counts + BACKOFF_EXAMPLE_COUNT * table.entries[:, None, :], smoothing=0)
        tables.append(table)
    return tables


def refine_by_em(
    tables: list[ConditionalTable], codes: Array, weights: Array, smoothing: float
) -> tuple[list[ConditionalTable], int]:
    """Return the tables after EM on the examples, of which some have no class, and the number of iterations."""
    state_counts, parents = [table.state_count for table in tables], [table.parents for table in tables]
    is_unlabelled = codes[0] < 0
    unlabelled_codes, unlabelled_weights = codes[:, is_unlabelled], weights[is_unlabelled]
    completed_codes = np.repeat(unlabelled_codes, state_counts[0], axis=1)  # a copy of each example for each class
    completed_codes[0] = np.tile(np.arange(state_counts[0]), len(unlabelled_weights))
    all_codes = np.hstack([codes[:, ~is_unlabelled], completed_codes])
    posteriors = np.zeros((len(unlabelled_weights), state_counts[0]))
    for iteration in range(_MAX_EM_ITERATIONS):
        report_progress("learning from unlabelled examples", iteration, _MAX_EM_ITERATIONS)
        previous, posteriors = posteriors, compute_posteriors(tables, unlabelled_codes, 0)
        if np.abs(posteriors - previous).sum(axis=1).mean() < _EM_TOLERANCE:
            return tables, iteration
        all_weights = np.concatenate([weights[~is_unlabelled], (posteriors * unlabelled_weights[:, None]).ravel()])
        tables = count_tables(all_codes, all_weights, state_counts, parents, smoothing)
    return tables, _MAX_EM_ITERATIONS
