"""Three ways to propose a split without fitting its children. Each finds a structure that the others can miss."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from kbl.learners.m5.encoding import TrainingSet
from kbl.learners.m5.kernels.arrays import TIE_MARGIN, Examples, LeastSquaresFit
from kbl.learners.m5.kernels.split_search import score_splits
from kbl.model.columns import Array, Mask

type Criterion = Literal["target", "residuals", "interaction"]

# In units of the residual variance, like the penalties of terms.
_SPLIT_PENALTY = 30.0
_SPLIT_PENALTY_PER_LOG_FEATURE = 3.0
_SUBSET_PENALTY_FACTOR = 2  # a split chooses its subset afresh at each node, and a term in one fixed order
_INTERACTION_PENALTY = 6.0  # per feature, so that many small gains by chance do not add up to one

_MIN_TARGET_FRACTION = 0.5  # of the target's variance; a split that explains less is no jump
_MAX_INTERACTION_FEATURES = 50  # the search for interactions takes time quadratic in the number of features


class Candidate(NamedTuple):
    criterion: Criterion
    feature: int
    is_left: Mask  # by bin
    explained_fractions: Array  # by feature: how much of the variance its best split explains

    @property
    def explained_fraction(self) -> float:
        return float(self.explained_fractions[self.feature])


@dataclass(frozen=True, eq=False)
class SplitProposer:
    training_set: TrainingSet
    min_leaf: float

    @cached_property
    def penalties(self) -> Array:
        """The penalty for a split of each feature."""
        value_penalties = _SUBSET_PENALTY_FACTOR * self.training_set.subset_penalties
        feature_count = max(len(value_penalties), 1)
        return value_penalties + (_SPLIT_PENALTY + _SPLIT_PENALTY_PER_LOG_FEATURE * math.log(feature_count))

    def propose_splits(self, examples: Examples, fit: LeastSquaresFit) -> Iterator[list[Candidate | None]]:
        """Yield rounds of candidates. The second is costly, and is needed only if none of the first is useful."""
        yield [self._propose_by_target(examples, fit), self._propose_by_residuals(examples, fit)]
        yield [self._propose_by_interaction(examples, fit.residuals)]

    def _propose_by_target(self, examples: Examples, fit: LeastSquaresFit) -> Candidate | None:
        """Return the split that most reduces the variance of the target, as in M5, if it looks like a jump."""
        if not len(fit.terms):  # the residuals are the deviations, so they give the same candidate
            return None
        deviations = examples.targets - fit.coordinates[0] * fit.basis[0]
        candidate = self._find_best_split("target", examples, fit.basis[:1], deviations)
        return candidate if candidate and candidate.explained_fraction >= _MIN_TARGET_FRACTION else None

    def _propose_by_residuals(self, examples: Examples, fit: LeastSquaresFit) -> Candidate | None:
        """Return the split whose sides most need different coefficients for the terms of `fit`."""
        return self._find_best_split("residuals", examples, fit.basis, fit.residuals)

    def _propose_by_interaction(self, examples: Examples, residuals: Array) -> Candidate | None:
        """Return the split whose sides most need opposite coefficients for a feature that has no effect overall."""
        if examples.values.shape[1] > _MAX_INTERACTION_FEATURES:
            return None
        columns = examples.values[:, (examples.values != examples.values[0]).any(axis=0)]
        columns -= examples.weights @ columns / examples.weights.sum()
        columns /= np.sqrt(examples.weights @ columns**2)
        return self._find_best_split("interaction", examples, columns.T.copy(), residuals, _INTERACTION_PENALTY)

    def _find_best_split(
        self, criterion: Criterion, examples: Examples, basis: Array, residuals: Array, vector_penalty: float = 0.0
    ) -> Candidate | None:
        """Return the split that explains most of `residuals` beyond its penalty, if any does."""
        weight = float(examples.weights.sum())
        error = float((residuals * residuals) @ examples.weights)
        gains, is_left = self.training_set.select_kernel(score_splits)(
            examples, self.training_set.layout, basis, residuals, self.min_leaf, vector_penalty * error / weight
        )
        fractions = gains / error
        net_fractions = fractions - self.penalties / (weight + self.penalties)
        best_fraction = net_fractions.max(initial=0)
        if not best_fraction > 0:
            return None
        feature = int((net_fractions >= best_fraction * (1 - TIE_MARGIN)).argmax())
        return Candidate(criterion, feature, is_left, fractions)
