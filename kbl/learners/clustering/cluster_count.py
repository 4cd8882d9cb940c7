"""The choice of the number of clusters: that whose separation most exceeds what data without clusters gives.

The reference data has the size and the unknown cells of the examples. Its symbols are shuffled. Its numbers keep their
rank correlations, but each has a single mode, so that neither skew nor a trend counts as clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from kbl.learners.clustering.k_means import Partition, apply_attribute_weights, find_partitions
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.tables import Table
from kbl.support.ranks import compute_relative_ranks
from kbl.tasks.clustering.points import PointEncoder, Points

MAX_CHOSEN_COUNT = 10

_REFERENCE_COUNT = 6
_START_COUNT = 3
_MIN_EXCESS = 0.02  # of the silhouette over that of the references, beyond the allowance for chance
_MIN_EXCESS_SHARE = 0.85  # of the greatest excess, at which fewer clusters are preferred
_CHANCE_DEVIATIONS = 3.0
_CLEAR_LEAD = 0.1  # over every reference; it suffices where their local optima make the deviation large
_MIN_MEAN_CLUSTER_SIZE = 3
_BIN_COUNT = 12  # of the histogram that is rearranged; a number with fewer distinct values is shuffled as a symbol


@dataclass(frozen=True)
class CountScore:
    cluster_count: int
    silhouette: float
    reference: float  # the mean silhouette of the reference data
    best_reference: float
    deviation: float  # the pooled standard deviation

    @property
    def excess(self) -> float:
        return self.silhouette - self.reference

    @property
    def is_significant(self) -> bool:
        has_clear_lead = self.silhouette > self.best_reference + _CLEAR_LEAD
        return has_clear_lead or self.excess > _MIN_EXCESS + _CHANCE_DEVIATIONS * self.deviation


def score_cluster_counts(
    examples: Table, attributes: Sequence[Attribute], rng: np.random.Generator
) -> list[CountScore]:
    counts = range(2, min(MAX_CHOSEN_COUNT, len(examples) // _MIN_MEAN_CLUSTER_SIZE) + 1)

    def compute_silhouettes(table: Table) -> list[float]:
        points = apply_attribute_weights(PointEncoder(table, attributes).encode(table))
        return [
            _compute_silhouette(points, partition) for partition in find_partitions(points, counts, _START_COUNT, rng)
        ]

    silhouettes = compute_silhouettes(examples)
    references = np.array(
        [compute_silhouettes(_make_reference(examples, attributes, rng)) for _ in range(_REFERENCE_COUNT)]
    )
    deviation = float(np.sqrt(references.var(axis=0, ddof=1).mean())) if counts else 0.0
    means, maxima = references.mean(axis=0).tolist(), references.max(axis=0).tolist()
    return [CountScore(*entry, deviation) for entry in zip(counts, silhouettes, means, maxima)]


def choose_cluster_count(scores: Sequence[CountScore]) -> int:
    """Return the least count whose excess is significant and near the greatest, or 1 if none is significant."""
    significant = [score for score in scores if score.is_significant]
    required_excess = _MIN_EXCESS_SHARE * max((score.excess for score in significant), default=0)
    return next((score.cluster_count for score in significant if score.excess >= required_excess), 1)


def _compute_silhouette(points: Points, partition: Partition) -> float:
    """Return the mean of 1 - (distance to the nearest centre) / (distance to the second nearest)."""
    if len(partition.centres) < 2:
        return 0.0
    nearest, second = np.sqrt(np.sort(points.compute_squared_distances(partition.centres), axis=1)[:, :2]).T
    return float(
        np.average(
            np.divide(second - nearest, second, out=np.zeros_like(nearest), where=second > 0), weights=points.weights
        )
    )


def _make_reference(examples: Table, attributes: Sequence[Attribute], rng: np.random.Generator) -> Table:
    columns = [examples[attribute.name] for attribute in attributes]
    continuous = [column for column in columns if column.attribute.numeric and len(np.unique(column.data)) > _BIN_COUNT]
    reference = examples.with_columns(column.take(rng.permutation(len(examples))) for column in columns)
    if not continuous:
        return reference
    scores = np.column_stack([_compute_normal_scores(column) for column in continuous])
    correlated = rng.normal(size=(len(examples), min(scores.shape))) @ np.linalg.qr(scores, mode="r")
    return reference.with_columns(map(_draw_unimodal, continuous, ndtr(correlated).T))


def _compute_normal_scores(column: Column) -> Array:
    """Return the normal quantile of each cell's rank, scaled to a norm of 1. An unknown cell has 0."""
    ranks = compute_relative_ranks(column.data, np.sort(column.data[column.known]))
    scores = np.where(column.known, ndtri(ranks), 0)
    normalised: Array = scores / np.linalg.norm(scores)
    return normalised


def _draw_unimodal(column: Column, quantiles: Array) -> Column:
    """Return the `quantiles` of the histogram of `column`, with its bars sorted to rise and then fall."""
    values = column.data[column.known] / 2  # halved, so that the range cannot overflow
    counts, edges = np.histogram((values - values.min()) / (values.max() - values.min()), _BIN_COUNT)
    mode = counts.argmax()
    counts = np.concatenate([np.sort(counts[:mode]), np.sort(counts[mode:])[::-1]])
    drawn = np.interp(quantiles, np.append(0, np.cumsum(counts)) / counts.sum(), edges)
    return Column(column.attribute, np.where(column.known, drawn, np.nan))
