"""C4.5's pessimistic error estimate: the upper confidence limit of a binomial (Quinlan 1993, ch. 4)."""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kbl.learners.trees.kernels.arrays import EPSILON
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

PRUNING_MARGIN = 0.1  # C4.5 prefers the simpler tree unless it is worse by this many estimated errors

_TABULATED_LEVELS = (0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.4)  # C4.5 interpolates between these, 0 and 1
_MAX_Z_SCORE = 4  # C4.5's value at level 0
_CONTINUITY_CORRECTION = 0.5
_SATURATED_ERROR_RATE = 0.67  # C4.5's rate for the remaining weight, when nearly all examples are errors


class ConfidenceLevel(NamedTuple):
    level: float
    z_score: float


@cache
def get_confidence_level(confidence: float) -> ConfidenceLevel:
    """Return `confidence` with its one-sided z-score, interpolated as in C4.5."""
    z_scores = [round(-NormalDist().inv_cdf(level), 2) for level in _TABULATED_LEVELS]
    z_score = np.interp(confidence, [0, *_TABULATED_LEVELS, 1], [_MAX_Z_SCORE, *z_scores, 0])
    return ConfidenceLevel(confidence, float(z_score))


@inline_kernel
def estimate_errors(weight: float, errors: float, confidence: ConfidenceLevel) -> float:
    """Return the upper limit on the errors of a leaf or rule that covers `weight` with `errors` observed.

    >>> confidence = get_confidence_level(0.25)
    >>> round(estimate_errors(6, 0, confidence) / 6, 3), round(estimate_errors(16, 1, confidence), 3)
    (0.206, 2.507)
    """
    level, z = confidence
    if weight <= EPSILON:
        return 0.0
    clamped_errors = max(errors, 1.0)
    corrected = clamped_errors + _CONTINUITY_CORRECTION
    if corrected >= weight:
        added_errors = _SATURATED_ERROR_RATE * (weight - clamped_errors)
    else:  # the upper end of the Wilson score interval
        half_width = z * math.sqrt(corrected * (1 - corrected / weight) + z * z / 4)
        added_errors = weight * (corrected + z * z / 2 + half_width) / (weight + z * z) - clamped_errors
    if errors >= 1:
        return errors + added_errors
    # Below one error, interpolate between the exact limit for no errors and the approximation for one.
    zero_error_limit = weight * (1 - level ** (1 / weight))
    return errors + zero_error_limit + errors * (added_errors - zero_error_limit)


def estimate_node_errors(weights: Array, errors: Array, confidence: ConfidenceLevel) -> Array:
    """Kernel: return `estimate_errors` for each node."""
    estimates = np.empty(len(weights))
    for node in range(len(weights)):
        estimates[node] = estimate_errors(weights[node], errors[node], confidence)
    return estimates
