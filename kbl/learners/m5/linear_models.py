"""The linear models of a node: one for each number of terms, from which pruning takes one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbl.learners.m5.encoding import TrainingSet
from kbl.learners.m5.kernels.arrays import Examples, LeastSquaresFit
from kbl.learners.m5.kernels.backward_elimination import eliminate_terms
from kbl.learners.m5.kernels.forward_selection import evaluate_terms, select_terms
from kbl.model.columns import Array

EXACT_VARIANCE = 1e-14  # of the encoded targets. A fit with no more residual variance is exact.

_MIN_WEIGHT_PER_TERM = 3


@dataclass(eq=False)
class LinearModels:
    """Nested models over encoded examples. Arrays by size are indexed by the number of terms besides the constant."""

    weight: float
    target_mean: float
    terms: Array
    term_coordinates: Array  # as in `LeastSquaresFit`
    coefficients: Array  # by size and term; 0 for a term that the model lacks
    errors: Array  # by size: the squared error on the examples
    estimated_errors: Array  # by size: the squared error expected on as many new cases

    @property
    def term_means(self) -> Array:
        return self.term_coordinates[0, 1:] / float(self.term_coordinates[0, 0])

    @property
    def term_deviations(self) -> Array:
        """The standard deviation of each term."""
        deviations: Array = np.hypot.reduce(self.term_coordinates[1:, 1:], axis=0) / self.term_coordinates[0, 0]
        return deviations

    @property
    def best_size(self) -> int:
        return int(self.estimated_errors.argmin())

    @cached_property
    def best_error(self) -> float:
        return float(self.estimated_errors[self.best_size])

    @property
    def is_exact(self) -> bool:
        return bool(self.errors[-1] <= EXACT_VARIANCE * self.term_coordinates[0, 0] ** 2)

    def compute_errors(self, training_set: TrainingSet, examples: Examples) -> Array:
        """Return the weighted squared error of the best model on each of `examples`."""
        columns = training_set.select_kernel(evaluate_terms)(examples, training_set.layout, self.terms)
        predictions = self.target_mean + self.coefficients[self.best_size] @ (columns - self.term_means[:, None])
        errors: Array = examples.weights * (examples.targets - predictions) ** 2
        return errors


def fit_linear_models(
    training_set: TrainingSet, examples: Examples, max_term_count: int
) -> tuple[LinearModels, LeastSquaresFit]:
    """Select terms forwards, then eliminate them backwards. Also return the fit with all the selected terms."""
    layout, penalties = training_set.layout, training_set.penalties
    weight = float(examples.weights.sum())
    max_term_count = int(min(max_term_count, (weight + 2) // _MIN_WEIGHT_PER_TERM))
    fit = training_set.select_kernel(select_terms)(examples, layout, penalties, max_term_count)
    coefficients, errors, estimated_errors = training_set.select_kernel(eliminate_terms)(fit, penalties, EXACT_VARIANCE)
    models = LinearModels(
        weight=weight,
        target_mean=float(fit.coordinates[0]) / float(fit.term_coordinates[0, 0]),
        terms=fit.terms,
        term_coordinates=fit.term_coordinates,
        coefficients=coefficients,
        errors=errors,
        estimated_errors=estimated_errors,
    )
    return models, fit
