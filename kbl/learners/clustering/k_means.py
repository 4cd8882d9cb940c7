"""k-means on points with unknown coordinates, and the weights of the attributes."""

from collections.abc import Sequence
from itertools import batched
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress
from kbl.tasks.clustering.points import Points

_MAX_ITERATIONS = 30
_MAX_BATCH_DISTANCES = 150_000  # from points to centres, of the runs that are refined together
_MIN_SQUARED_DISTANCE = 1e-5  # a point that is nearer to a centre coincides with it, up to rounding
_BASE_RELEVANCE = 0.1  # of an attribute that is independent of all others, where the mean is 1
_RELEVANCE_EXPONENT = 0.25  # a squared distance then weighs an attribute by the root of its relevance


class Partition(NamedTuple):
    labels: Array
    centres: Array
    squared_error: float


def apply_attribute_weights(points: Points) -> Points:
    """Return `points` with more weight on the nominal attributes that go together with others, by the RV coefficient.

    Numbers keep their weight, since correlated ones often just repeat one quantity.
    """
    has_indicators = np.bincount(points.attribute_indices) > 1
    if not has_indicators.any():
        return points
    starts = np.flatnonzero(np.diff(points.attribute_indices, prepend=-1))
    weighted_coordinates = points.coordinates * np.sqrt(points.weights, dtype=np.float32)[:, None]
    covariances = weighted_coordinates.T @ weighted_coordinates
    associations = np.add.reduceat(np.add.reduceat(np.square(covariances, dtype=float), starts), starts, axis=1)
    norms = np.sqrt(np.maximum(np.diag(associations), np.finfo(np.float32).tiny))
    associations /= np.outer(norms, norms)
    relevance = associations.sum(axis=1) - np.diag(associations)
    if relevance.mean() <= 0:
        return points
    factors = (relevance / relevance.mean() + _BASE_RELEVANCE) ** _RELEVANCE_EXPONENT
    return points.scale_attributes(np.where(has_indicators, factors, 1))


def find_partitions(
    points: Points, cluster_counts: Sequence[int], start_count: int, rng: np.random.Generator
) -> list[Partition]:
    """Return the best of `start_count` runs for each count. It has fewer clusters if too few points are distinct."""
    starts = [_choose_centres(points, count, rng) for count in cluster_counts for _ in range(start_count)]
    batch_size = max(1, _MAX_BATCH_DISTANCES // (len(points) * max(cluster_counts, default=1)))
    partitions = [*_refine_centres(points, batch) for batch in batched(starts, batch_size, strict=False)]
    return [min(runs, key=attrgetter("squared_error")) for runs in batched(partitions, start_count, strict=True)]


def _choose_centres(points: Points, count: int, rng: np.random.Generator) -> Array:
    """Choose points that are far from each other, by k-means++ (Arthur and Vassilvitskii, 2007)."""
    rows: list[int] = []
    distances = np.ones(len(points))
    while len(rows) < count and (scores := points.weights * distances * (distances > _MIN_SQUARED_DISTANCE)).any():
        rows.append(
            int(np.searchsorted(np.cumsum(scores), rng.random() * scores.sum(), "right").clip(0, len(points) - 1))
        )
        new_distances = points.compute_squared_distances(points.coordinates[rows[-1:]])[:, 0]
        distances = np.minimum(distances, new_distances) if len(rows) > 1 else new_distances
    return points.coordinates[rows]


def _refine_centres(points: Points, starts: Sequence[Array]) -> list[Partition]:
    """Run Lloyd's algorithm from each of `starts`. The runs share each matrix product, which reads all the points."""
    centres = list(starts)
    labels = [np.full(len(points), -1)] * len(starts)
    distances: dict[int, Array] = {}  # by run, with a row for each centre
    active_runs = list(range(len(starts)))
    for _ in range(_MAX_ITERATIONS):
        report_progress("grouping the examples")
        active_centres = [centres[run] for run in active_runs]
        all_distances = points.compute_squared_distances(np.concatenate(active_centres))
        distances.update(zip(active_runs, _split_like(all_distances.T, active_centres)))
        member_masks = {}  # of the runs that have not converged
        for run in active_runs:
            previous_labels, labels[run] = labels[run], distances[run].argmin(axis=0)
            if not np.array_equal(labels[run], previous_labels):
                member_masks[run] = labels[run] == np.arange(len(centres[run]))[:, None]
        if not member_masks:
            break
        active_runs, masks = list(member_masks), list(member_masks.values())
        for run, means in zip(active_runs, _split_like(points.compute_means(np.concatenate(masks)), masks)):
            centres[run] = means
    return [
        Partition(labels[run], centres[run], float(points.weights @ distances[run].min(axis=0)))
        for run in range(len(starts))
    ]


def _split_like(rows: Array, parts: Sequence[Array]) -> list[Array]:
    """Split `rows` into arrays that are as long as `parts`."""
    return np.split(rows, np.cumsum([len(part) for part in parts])[:-1])
