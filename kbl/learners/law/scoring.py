"""The description length of an expression and of its residuals, in nats. The search minimises their sum."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kbl.learners.law.constants import SIMPLE_FREQUENCIES, get_coefficient_code, get_exponent_code
from kbl.learners.law.expressions import IDENTITY, PERIODIC_FUNCTIONS, Sum, iter_terms
from kbl.learners.law.sample import Sample

PRECISION = 1e-11  # a smaller relative error is rounding in floating point, and earns nothing
MIN_LAW_R2 = 0.95  # a formula that explains less is a trend and not a law

_LONG_NUMBER_LENGTH = 12.0  # a coefficient of four digits exceeds it
_TERM_LENGTH = 2.0
_FUNCTION_LENGTHS = frozendict(
    {IDENTITY: 1.0, "exp": 4.0, "sin": 4.0, "cos": 4.0, "log": 6.0, "tanh": 8.0, "asin": 8.0}
)
_NESTED_FUNCTION_LENGTH = 10.0  # for a function within another, which is rare in laws
_IRREGULAR_EXPONENT_LENGTH = 4.0
_EXPONENT_TOLERANCE = 0.1
_IRREGULAR_FREQUENCY_LENGTH = 8.0
_FREQUENCY_TOLERANCE = 0.03

# The noise of a row is proportional to hypot(prediction, floor * target_scale). The first floor is absolute noise, and
# the last is relative noise on all but the smallest values.
_NOISE_FLOORS = np.array([[1e3], [0.3], [0.03], [0.001]])
_RELATIVE_NOISE_LENGTHS = np.array([0, 3, 3, 3])


class NoiseModel(NamedTuple):
    residual_length: float
    row_scales: np.ndarray  # they turn residuals into values of equal variance, relative to the target's size


def fit_noise_model(sample: Sample, predictions: np.ndarray) -> NoiseModel:
    """Return the Gaussian noise, between absolute and relative, under which the residuals are likeliest."""
    weights = sample.relative_weights
    relative_predictions = predictions / sample.target_scale
    variances = (relative_predictions**2 + _NOISE_FLOORS**2) / (1 + _NOISE_FLOORS**2)
    squared_residuals = (sample.target / sample.target_scale - relative_predictions) ** 2
    mean_squares = (squared_residuals / variances) @ weights / len(sample) + PRECISION**2
    lengths = (len(sample) * np.log(mean_squares) + np.log(variances) @ weights) / 2 + _RELATIVE_NOISE_LENGTHS
    best = lengths.argmin()
    length = float(lengths[best]) if np.isfinite(lengths[best]) else np.inf
    return NoiseModel(length, np.sqrt(weights / variances[best]) / sample.target_scale)


def compute_structure_length(expression: Sum) -> float:
    """Return the length of `expression` without its numbers."""
    return sum(
        _TERM_LENGTH + sum(_FUNCTION_LENGTHS[factor.function] for factor in term.factors)
        for term in iter_terms(expression)
    )


def estimate_complexity(expression: Sum) -> float:
    """Return the length that `expression` would have if its exponents and frequencies were rounded to simple values.

    The further one is from such a value, the more it adds. This tells a part of a law from a mere approximation.
    """
    length = compute_structure_length(expression)
    for term in iter_terms(expression):
        for exponent in *term.exponents, *(factor.power for factor in term.factors if factor.power != 1):
            nearest = round(2 * exponent) / 2
            length += get_exponent_code().get_length(nearest)
            length += _IRREGULAR_EXPONENT_LENGTH * min(1, abs(exponent - nearest) / _EXPONENT_TOLERANCE)
        for factor in term.factors:
            if factor.function != IDENTITY:
                inner_factors = [*inner.factors for inner in iter_terms(factor.argument)]
                length += _NESTED_FUNCTION_LENGTH * sum(inner.function != IDENTITY for inner in inner_factors)
        for angle in [*factor.argument for factor in term.factors if factor.function in PERIODIC_FUNCTIONS]:
            if all(abs(abs(angle.coefficient) / value - 1) > _FREQUENCY_TOLERANCE for value in SIMPLE_FREQUENCIES):
                length += _IRREGULAR_FREQUENCY_LENGTH
    return length


def count_long_numbers(expression: Sum) -> int:
    """Return how many coefficients, exponents and powers are so long that each may have been tuned to one row."""
    return sum(length > _LONG_NUMBER_LENGTH for length in _iter_number_lengths(expression))


def can_interpolate(expression: Sum, row_count: int) -> bool:
    """Return whether `expression` has enough numbers to pass through `row_count` rows that follow no law."""
    coefficient_count = sum(abs(term.coefficient) != 1 for term in iter_terms(expression))
    return max(coefficient_count, 2 * count_long_numbers(expression)) >= row_count


def _iter_number_lengths(expression: Sum) -> Iterator[float]:
    for term in iter_terms(expression):
        yield get_coefficient_code().get_length(term.coefficient)
        yield from map(get_exponent_code().get_length, (*term.exponents, *(factor.power for factor in term.factors)))


def compute_expression_length(expression: Sum) -> float:
    return compute_structure_length(expression) + sum(_iter_number_lengths(expression))
