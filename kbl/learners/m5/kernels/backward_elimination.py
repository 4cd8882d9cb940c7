"""Backward elimination of terms from a ridge regression, by the sweep operator (Goodnight 1979)."""

import math

import numpy as np

from kbl.learners.m5.kernels.arrays import TIE_MARGIN, LeastSquaresFit
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

# The ridge penalty, in examples, if the terms explain nothing. It falls with the unexplained fraction of the
# variance, so an exact fit is not shrunk.
_RIDGE_WEIGHT = 10.0
_CONSTANT_PENALTY = 2.0
# Where a fit leaves less than this fraction of the variance, a barely significant term is not worth reading.
_CLOSE_FIT_FRACTION = 0.05
_CLOSE_FIT_PENALTY = 4.0
_MIN_DEGREES_OF_FREEDOM = 1e-3


def eliminate_terms(fit: LeastSquaresFit, penalties: Array, min_variance: float) -> tuple[Array, Array, Array]:
    """Kernel: remove the least useful term until none is left. The results are indexed by the number of terms kept.

    Return the coefficients of `fit.terms` (0 where removed), the squared errors, and the estimated squared errors on
    new cases. The estimate is that of M5, error * (n + v) / (n - v), where a term counts half its penalty in v.
    """
    term_count = len(fit.terms)
    total_weight = fit.term_coordinates[0, 0] ** 2

    # The centred cross products of the terms and, in the last row and column, the targets.
    matrix = np.zeros((term_count + 1, term_count + 1))
    for index in range(1, term_count + 1):
        for row in range(term_count + 1):
            for column in range(term_count + 1):
                matrix[row, column] += _get_coordinate(fit, index, row) * _get_coordinate(fit, index, column)
    matrix[-1, -1] += fit.squared_error
    unexplained_fraction = fit.squared_error / matrix[-1, -1] if term_count else 1.0
    extra_penalty = _CLOSE_FIT_PENALTY if unexplained_fraction < _CLOSE_FIT_FRACTION else 0.0
    parameter_count = _CONSTANT_PENALTY / 2
    for index in range(term_count):
        matrix[index, index] *= 1 + _RIDGE_WEIGHT * unexplained_fraction / total_weight
        parameter_count += (penalties[fit.terms[index]] + extra_penalty) / 2
    for index in range(term_count):
        _sweep(matrix, index, 1.0)
    variance = max(matrix[-1, -1] / max(total_weight - term_count - 1, 1.0), min_variance)

    coefficients = np.zeros((term_count + 1, term_count))
    errors = np.empty(term_count + 1)
    estimated_errors = np.empty(term_count + 1)
    is_removed = np.zeros(term_count, np.bool_)
    for size in range(term_count, -1, -1):
        errors[size] = max(matrix[-1, -1], min_variance * total_weight)
        degrees_of_freedom = max(total_weight - parameter_count, _MIN_DEGREES_OF_FREEDOM)
        estimated_errors[size] = errors[size] * (total_weight + parameter_count) / degrees_of_freedom
        weakest, least_loss = -1, math.inf
        for index in range(term_count):
            if not is_removed[index]:
                coefficients[size, index] = matrix[index, -1]
                loss = matrix[index, -1] ** 2 / -matrix[index, index] - penalties[fit.terms[index]] * variance
                if loss < least_loss - TIE_MARGIN * variance:
                    weakest, least_loss = index, loss
        if size:
            _sweep(matrix, weakest, -1.0)
            is_removed[weakest] = True
            parameter_count -= (penalties[fit.terms[weakest]] + extra_penalty) / 2
    return coefficients, errors, estimated_errors


@inline_kernel
def _get_coordinate(fit: LeastSquaresFit, vector: int, column: int) -> float:
    """Return a coordinate of the term at index `column`, or of the targets if that follows the last term."""
    return float(fit.term_coordinates[vector, column + 1] if column < len(fit.terms) else fit.coordinates[vector])


@inline_kernel
def _sweep(matrix: Array, pivot: int, direction: float) -> None:
    """Add the variable `pivot` to the regression if `direction` is 1, and remove it if that is -1."""
    diagonal = matrix[pivot, pivot]
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            if row != pivot and column != pivot:
                matrix[row, column] -= matrix[row, pivot] * matrix[pivot, column] / diagonal
    for index in range(len(matrix)):
        matrix[index, pivot] = matrix[pivot, index] = direction * matrix[index, pivot] / diagonal
    matrix[pivot, pivot] = -1 / diagonal
