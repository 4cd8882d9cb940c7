"""The best split of each feature, scored by how much of a fit's residual variance it would explain.

Each side of a split may change the coordinate of every basis vector. The score treats those changes as independent,
which they are over the whole node. With only the constant in the basis, it is the reduction of variance.
"""

import numpy as np

from kbl.learners.m5.kernels.arrays import TIE_MARGIN, BinLayout, Examples
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, kernel

_RIDGE_WEIGHT = 3.0  # in examples: it keeps a side on which a basis vector is nearly 0 from scoring by chance


def score_splits(
    examples: Examples, layout: BinLayout, basis: Array, residuals: Array, min_leaf: float, vector_penalty: float
) -> tuple[Array, Array]:
    """Kernel: return the gain of each feature's best split, and a mask of the bins on the left of those splits."""
    all_sums = _sum_by_bin(examples, layout, basis, residuals)
    total_weight = examples.weights.sum()
    ridge = _RIDGE_WEIGHT / total_weight
    totals = np.zeros(all_sums.shape[1])
    for index in range(layout.starts[min(1, len(layout.is_numeric))]):  # the bins of any one feature
        _add(totals, all_sums[index])

    gains = np.zeros(len(layout.is_numeric))
    is_left = np.zeros(len(all_sums), np.bool_)
    for feature in range(len(gains)):
        sums = all_sums[layout.starts[feature] : layout.starts[feature + 1]]
        order = _order_nominal_bins(sums, ridge) if layout.is_nominal[feature] else np.arange(len(sums))
        left_sums = np.zeros(sums.shape[1])
        left_count = 0
        for rank in range(len(order)):
            if sums[order[rank], -1] > 0:
                _add(left_sums, sums[order[rank]])
                if min(left_sums[-1], total_weight - left_sums[-1]) >= min_leaf:
                    gain = _compute_gain(left_sums, totals, ridge, vector_penalty)
                    if gain > gains[feature] * (1 + TIE_MARGIN):
                        gains[feature], left_count = gain, rank + 1
        for rank in range(left_count):
            is_left[layout.starts[feature] + order[rank]] = True
    return gains, is_left


@kernel
def _sum_by_bin(examples: Examples, layout: BinLayout, basis: Array, residuals: Array) -> Array:
    """Return for each bin two sums per basis vector q, of q * residual and of q * q, and then its weight."""
    amounts = np.empty(2 * len(basis) + 1)
    sums = np.zeros((len(layout.knots), len(amounts)))
    for row in range(len(examples.weights)):
        weight = amounts[-1] = examples.weights[row]
        for vector in range(len(basis)):
            amounts[2 * vector] = weight * basis[vector, row] * residuals[row]
            amounts[2 * vector + 1] = weight * basis[vector, row] ** 2
        for feature in range(examples.bins.shape[1]):
            _add(sums[examples.bins[row, feature]], amounts)
    return sums


@kernel
def _order_nominal_bins(sums: Array, ridge: float) -> Array:
    """Return the order of the bins by their coefficient of one basis vector: that on which they differ most."""
    best_column, best_gain = 0, 0.0
    for column in range(0, sums.shape[1] - 1, 2):
        gain = 0.0
        for index in range(len(sums)):
            gain += sums[index, column] ** 2 / (sums[index, column + 1] + ridge)
        if gain > best_gain * (1 + TIE_MARGIN):
            best_column, best_gain = column, gain
    coefficients = np.empty(len(sums))
    for index in range(len(sums)):
        coefficients[index] = sums[index, best_column] / (sums[index, best_column + 1] + ridge)
    return np.argsort(coefficients)


@inline_kernel
def _compute_gain(left_sums: Array, totals: Array, ridge: float, vector_penalty: float) -> float:
    """Return the sum over the basis vectors, each of norm 1, of the part of its gain above `vector_penalty`."""
    gain = 0.0
    for index in range(0, len(left_sums) - 1, 2):
        product, left_norm = left_sums[index], left_sums[index + 1]
        left_gain = product**2 / (left_norm + ridge)
        right_gain = (totals[index] - product) ** 2 / (1 - left_norm + ridge)
        gain += max(left_gain + right_gain - totals[index] ** 2 - vector_penalty, 0.0)
    return gain


@inline_kernel
def _add(total: Array, amounts: Array) -> None:
    for index in range(len(total)):
        total[index] += amounts[index]
