"""Exact inference on arrays: posteriors, likelihoods, expected counts and samples of unknown cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kbl.model.columns import Array
from kbl.probability.elimination import MAX_FACTOR_SIZE, Bucket, expand_axes, iter_batches
from kbl.probability.tables import ConditionalTable


def compute_posteriors(
    tables: Sequence[ConditionalTable], codes: Array, query: int, max_factor_size: int = MAX_FACTOR_SIZE
) -> Array:
    """Return the distribution of `query` for each example. It is all zeros where the evidence is impossible."""
    codes, inverse = _find_distinct_examples(codes)
    posteriors = np.empty((codes.shape[1], tables[query].state_count))
    for batch in iter_batches(tables, codes, query=query, max_factor_size=max_factor_size):
        log_evidence, (bucket,) = batch.eliminate()
        posteriors[batch.rows] = (bucket.compute_conditional() * (log_evidence > -np.inf)).T
    return posteriors[inverse]


def _find_distinct_examples(codes: Array) -> tuple[Array, Array]:
    """Return the distinct columns of `codes`, and the index among those of each of its columns."""
    if codes.shape[1] <= 1:
        return codes, np.arange(codes.shape[1])
    records = np.ascontiguousarray(codes.T).view(np.dtype((np.void, len(codes) * codes.itemsize))).ravel()
    _, first_indices, inverse = np.unique(records, return_index=True, return_inverse=True)
    return codes[:, first_indices], inverse


def compute_log_likelihoods(tables: Sequence[ConditionalTable], codes: Array) -> Array:
    """Return the natural logarithm of the probability of each example's known cells."""
    log_likelihoods = np.empty(codes.shape[1])
    for batch in iter_batches(tables, codes):
        log_likelihoods[batch.rows], _ = batch.eliminate()
    return log_likelihoods


def compute_expected_counts(
    tables: Sequence[ConditionalTable], codes: Array, weights: Array
) -> tuple[list[Array], Array]:
    """Return the expected counts in the shape of each table, and the log-likelihood of each example.

    An impossible example adds no counts.
    """
    counts = [np.zeros(table.entries.shape) for table in tables]
    log_likelihoods = np.empty(codes.shape[1])
    for batch in iter_batches(tables, codes, required=range(len(tables))):
        log_evidence, buckets = batch.eliminate(keeps_buckets=True)
        log_likelihoods[batch.rows] = log_evidence
        marginals = _Marginals(buckets, weights[batch.rows] * (log_evidence > -np.inf))
        for variable in batch.relevant:
            axes, hidden, observed_codes = batch.get_view(variable)
            arranged_counts = counts[variable].transpose(axes)
            if observed_codes:
                indices: Any = (..., *observed_codes)
                np.add.at(arranged_counts, indices, marginals.compute(hidden))
            else:
                arranged_counts += marginals.compute(hidden).sum(axis=-1)
    return counts, log_likelihoods


class _Marginals:
    """The weighted posteriors of all buckets, from a pass against the elimination order."""

    def __init__(self, buckets: Sequence[Bucket], weights: Array) -> None:
        self._weights = weights
        self._beliefs: dict[int, tuple[tuple[int, ...], Array]] = {}
        for bucket in reversed(buckets):
            separator = bucket.scope[1:]
            belief = bucket.compute_conditional() * expand_axes(self.compute(separator), separator, bucket.scope)
            self._beliefs[bucket.scope[0]] = bucket.scope, belief

    def compute(self, scope: tuple[int, ...]) -> Array:
        """Return the weighted posterior of `scope`, which is the scope of a factor or of a message."""
        if not scope:
            return self._weights
        bucket_scope, belief = self._beliefs[scope[0]]
        return belief.sum(axis=tuple(axis for axis, variable in enumerate(bucket_scope) if variable not in scope))


def sample_unknown_cells(tables: Sequence[ConditionalTable], codes: Array, random: np.random.Generator) -> Array:
    """Return `codes` with the unknown cells of each example drawn from their joint posterior."""
    completed = codes.copy()
    for batch in iter_batches(tables, codes, required=range(len(tables))):
        _, buckets = batch.eliminate(keeps_buckets=True)
        samples = batch.codes.copy()
        for (variable, *separator), log_product, _ in reversed(buckets):
            columns = np.arange(len(batch.rows)) % log_product.shape[-1]
            log_weights = log_product[:, *samples[separator], columns]
            draws = (log_weights + random.gumbel(size=log_weights.shape)).argmax(axis=0)
            samples[variable] = np.where(samples[variable] < 0, draws, samples[variable])
        completed[:, batch.rows] = samples
    return completed
