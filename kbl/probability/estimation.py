"""Estimation of conditional tables for a given graph: by counting, and by EM where cells are unknown."""

import math
from collections.abc import Container, Mapping, Sequence

import numpy as np

from kbl.model.columns import Array
from kbl.probability.tables import ConditionalTable, Parents
from kbl.support.diagnostics import report_progress
lazy from kbl.probability.inference import compute_expected_counts

MAX_EM_ITERATIONS = 50

_EM_TOLERANCE = 1e-4  # the relative change of the incomplete examples' log-likelihood at which EM stops


def count_states(codes: Array, state_counts: Sequence[int], variables: Sequence[int], weights: Array | None) -> Array:
    """Return the contingency table of `variables`, over the examples that know all of them.

    >>> count_states(np.array([[0, 1, 1, -1], [0, 1, 1, 0]]), [2, 2], [0, 1], None).tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """
    shape = [state_counts[variable] for variable in variables]
    cells = codes[list(variables)]
    is_known = (cells >= 0).all(axis=0)
    indices = np.ravel_multi_index(tuple(cells), shape, mode="clip")
    return np.bincount(indices, is_known if weights is None else is_known * weights, math.prod(shape)).reshape(shape)


def normalise_counts(parents: Sequence[int], counts: Array, smoothing: float) -> ConditionalTable:
    """Return the table (count + smoothing) / (row total + smoothing * states). A row without weight is uniform."""
    smoothed = counts + smoothing
    smoothed[smoothed.sum(axis=-1) == 0] = 1
    return ConditionalTable(tuple(parents), smoothed / smoothed.sum(axis=-1, keepdims=True))


def estimate_tables(
    codes: Array,
    state_counts: Sequence[int],
    parents: Parents,
    *,
    weights: Array | None = None,
    smoothing: float = 1.0,
    fixed_tables: Mapping[int, ConditionalTable] = frozendict(),
    max_iterations: int = MAX_EM_ITERATIONS,
) -> list[ConditionalTable]:
    """Return a table for each variable. Those in `fixed_tables` are returned as they are.

    Each table starts from the examples that know its whole family. If any cell is unknown, up to `max_iterations`
    steps of expectation-maximisation follow (Lauritzen, 1995), so that every known cell counts.
    """

    def count_families(examples: Array, example_weights: Array | None) -> list[Array]:
        families = ([*parents[variable], variable] for variable in range(len(parents)))
        return [count_states(examples, state_counts, family, example_weights) for family in families]

    def maximise(counts: Sequence[Array]) -> list[ConditionalTable]:
        return [
            fixed_tables.get(variable) or normalise_counts(parents[variable], family_counts, smoothing)
            for variable, family_counts in enumerate(counts)
        ]

    tables = maximise(count_families(codes, weights))
    is_incomplete = (codes < 0).any(axis=0)
    if not is_incomplete.any():
        return tables

    _break_symmetry(tables, codes, fixed_tables)
    weights = np.ones(codes.shape[1]) if weights is None else weights
    complete_counts = count_families(codes, weights * ~is_incomplete)
    incomplete_codes, incomplete_weights = codes[:, is_incomplete], weights[is_incomplete]
    previous = -math.inf
    for iteration in range(max_iterations):
        report_progress("estimating tables by EM", iteration, max_iterations)
        expected_counts, log_likelihoods = compute_expected_counts(tables, incomplete_codes, incomplete_weights)
        tables = maximise(list(map(np.add, complete_counts, expected_counts)))
        log_likelihood = float(np.nan_to_num(log_likelihoods, neginf=0) @ incomplete_weights)
        if abs(log_likelihood - previous) <= _EM_TOLERANCE * abs(log_likelihood):
            break
        previous = log_likelihood
    return tables


def _break_symmetry(tables: list[ConditionalTable], codes: Array, fixed: Container[int]) -> None:
    """Randomise the tables that involve a variable without any known cell. From uniform ones, EM would not move."""
    is_latent = (codes < 0).all(axis=1)
    random = np.random.default_rng(0)
    for variable, table in enumerate(tables):
        if variable not in fixed and is_latent[[*table.parents, variable]].any():
            tables[variable] = normalise_counts(table.parents, random.random(table.entries.shape), smoothing=0)
