"""Weighted impurity from running sums, for kernels that update one class count at a time.

Weighted impurity is entropy or Gini impurity times the weight, so it is additive over branches. It depends on the
class counts only through the sum of one term per class: count * log2(count) for entropy, and count ** 2 for Gini.
"""

import math
from functools import cache

import numpy as np

from kbl.learners.trees.kernels.arrays import SplitSettings
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

_TABLE_SIZE = 1 << 15


@cache
def get_x_log_x_table() -> Array:
    integers = np.arange(_TABLE_SIZE, dtype=float)
    return integers * np.log2(np.maximum(integers, 1))


@inline_kernel
def x_log_x(x: float, settings: SplitSettings) -> float:
    index = int(x) & (_TABLE_SIZE - 1)
    if index == x:
        return float(settings.x_log_x_table[index])
    return x * math.log2(x) if x > 0 else 0.0


@inline_kernel
def compute_term(count: float, settings: SplitSettings) -> float:
    return count * count if settings.use_gini else x_log_x(count, settings)


@inline_kernel
def finish_impurity(weight: float, term_sum: float, settings: SplitSettings) -> float:
    """Return the weighted impurity of class counts that sum to `weight` and whose terms sum to `term_sum`."""
    if settings.use_gini:
        return weight - term_sum / weight if weight > 0 else 0.0
    return x_log_x(weight, settings) - term_sum


@inline_kernel
def compute_impurity(class_counts: Array, settings: SplitSettings) -> tuple[float, float]:
    """Return the total weight of `class_counts` and their weighted impurity."""
    weight = term_sum = 0.0
    for class_index in range(len(class_counts)):
        weight += class_counts[class_index]
        term_sum += compute_term(class_counts[class_index], settings)
    return weight, finish_impurity(weight, term_sum, settings)


@inline_kernel
def compute_binary_split_info(left: float, right: float, unknown: float, settings: SplitSettings) -> float:
    """Return the entropy of the weights on the left, on the right and with an unknown value."""
    total = left + right + unknown
    bits = x_log_x(total, settings) - x_log_x(left, settings) - x_log_x(right, settings) - x_log_x(unknown, settings)
    return bits / total
