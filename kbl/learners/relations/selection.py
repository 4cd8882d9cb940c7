"""Forward selection of features by boosted decision stumps, each of which must beat the best of so many by chance."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import numpy as np

from kbl.learners.relations.features import Feature
from kbl.model.columns import Array, Column

_MAX_ROUNDS = 24
_MAX_CLASSES = 8  # the most frequent ones, each of which is predicted against the rest
_MAX_RETAINED = 400  # candidates that take part after the first round
_BATCH_SIZE = 256
# In units of twice a log likelihood. A feature with one more join or condition is one of many more candidates.
_JOIN_PENALTY = 2.0
_CONDITION_PENALTY = 6.0
_CONDITION_DISCOUNT = 0.9  # so that a condition does not enter a strong feature for the sake of one example
_MAX_THRESHOLD_PER_EXAMPLE = 0.25  # a few examples are never significant, yet a clear split of them is offered
_MIN_RELATIVE_VARIANCE = 1e-9  # of the residuals, below which the target is explained

type Candidate = tuple[Feature | None, Array]  # a feature, or None for an attribute of the examples, and its values


def make_targets(labels: Column) -> list[Array]:
    """Return the numbers to predict: a numeric target, or the indicator of each class."""
    if labels.attribute.numeric:
        return [labels.data]
    codes, counts = np.unique_counts(labels.data)
    codes = codes[np.argsort(-counts, kind="stable")]
    return [(labels.data == code).astype(float) for code in codes[: 1 if len(codes) == 2 else _MAX_CLASSES]]


class _Stumps:
    """Every split of every candidate into lower and higher values. Unknown values are on either side in turn."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        values = np.array([values for _, values in candidates])
        has_unknowns = np.isnan(values).any(axis=1)
        self.candidate_indices = np.concatenate([np.arange(len(values)), np.flatnonzero(has_unknowns)])
        values = np.concatenate([values, -values[has_unknowns]])
        values[np.isnan(values)] = np.inf
        self._order = np.argsort(values, axis=1)
        values = np.take_along_axis(values, self._order, axis=1)
        sizes = np.arange(1, values.shape[1])
        self._variances = sizes * (1 - sizes / values.shape[1])  # of the sum of so many residuals of variance 1
        self._scales = (values[:, 1:] != values[:, :-1]) / self._variances
        condition_counts = np.array([feature.condition_count if feature else 0 for feature, _ in candidates])
        self._discounts = _CONDITION_DISCOUNT ** condition_counts[self.candidate_indices]
        self._penalties = np.array([_compute_penalty(feature) for feature, _ in candidates])[self.candidate_indices]

    def score_splits(self, residuals: Array) -> tuple[Array, Array]:
        """Return the penalised score of the best split in each ordering, and the size of its lower side.

        The score is Bennett's bound on the chance of such a sum, which unlike chi-square holds for a rare class.
        """
        sums = np.cumsum(residuals[self._order[:, :-1]], axis=1)
        statistics = sums**2 * self._scales
        splits = statistics.argmax(axis=1)
        deviations = np.sqrt(statistics.max(axis=1) * self._variances[splits])
        variances = residuals.var() * self._variances[splits]
        bound = np.abs(residuals).max()
        ratios = bound * deviations / variances
        scores = 2 * variances / bound**2 * ((1 + ratios) * np.log1p(ratios) - ratios)
        return scores * self._discounts - self._penalties, splits + 1

    def subtract_means(self, residuals: Array, ordering: int, lower_size: int) -> None:
        for rows in np.split(self._order[ordering], [lower_size]):
            residuals[rows] -= residuals[rows].mean()


def _compute_penalty(feature: Feature | None) -> float:
    if feature is None:
        return 0
    return _JOIN_PENALTY * (len(feature.path) - 1) + _CONDITION_PENALTY * feature.condition_count


class FeatureSelector:
    """Holds the most promising candidates for each of `targets`, and selects among them."""

    def __init__(self, targets: Sequence[Array], attribute_values: Iterable[Array]) -> None:
        self._targets = [target - target.mean() for target in targets if target.min() < target.max()]
        self._attributes: list[Candidate] = [(None, values) for values in attribute_values]
        self._candidates: list[Candidate] = []
        self._scores = np.zeros(0)
        self._fingerprints = {hash(values.tobytes()): -1.0 for _, values in self._attributes}
        self.candidate_count = 0

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        """Add those with new values. Of the ones with conditions, only the best on their own are retained."""
        for batch in batched(filter(self._is_new, candidates), _BATCH_SIZE, strict=False):
            stumps = _Stumps(batch)
            scores = np.full(len(batch), -np.inf)
            for target in self._targets:
                np.maximum.at(scores, stumps.candidate_indices, stumps.score_splits(target)[0])
            self.candidate_count += len(batch)
            self._scores = np.concatenate([self._scores, scores])
            self._candidates += batch
            retained = np.sort(np.argsort(-self._scores, kind="stable")[:_MAX_RETAINED])
            self._candidates, self._scores = [self._candidates[index] for index in retained], self._scores[retained]

    def _is_new(self, candidate: Candidate) -> bool:
        """Return whether the values vary, and differ from those of every earlier candidate that is as simple."""
        feature, values = candidate
        fingerprint, penalty = hash(values.tobytes()), _compute_penalty(feature)
        if self._fingerprints.get(fingerprint, math.inf) <= penalty:
            return False
        self._fingerprints[fingerprint] = penalty
        return not (np.isnan(values).all() or (values == values[0]).all())

    def list_best_features(self, count: int) -> list[Feature]:
        """Return the `count` features that are best on their own."""
        candidates = (self._candidates[index] for index in np.argsort(-self._scores, kind="stable")[:count])
        return [feature for feature, _ in candidates if feature]

    def select_features(self) -> list[Feature]:
        """Return the features that the stumps use, in the order of their first use."""
        candidates = [*self._attributes, *self._candidates]
        if not self._candidates:
            return []
        stumps = _Stumps(candidates)
        indices = [*self._iter_used_indices(stumps, target) for target in self._targets]
        return list(dict.fromkeys(feature for index in indices if (feature := candidates[index][0])))

    def _iter_used_indices(self, stumps: _Stumps, target: Array) -> Iterator[int]:
        threshold = min(2 * math.log(self.candidate_count), _MAX_THRESHOLD_PER_EXAMPLE * len(target))
        residuals = target.copy()
        for _ in range(_MAX_ROUNDS):
            scores, lower_sizes = stumps.score_splits(residuals)
            best = int(scores.round(6).argmax())
            if scores[best] < threshold:
                return
            yield int(stumps.candidate_indices[best])
            stumps.subtract_means(residuals, best, lower_sizes[best])
            if residuals.var() <= _MIN_RELATIVE_VARIANCE * target.var():
                return
