"""Impurity, majority class and errors of class counts. The last axis of `counts` is the class.

The tree kernels update impurity incrementally instead; see `trees.kernels.impurity_terms`.
"""

import numpy as np

from kbl.model.columns import Array

_TIE_TOLERANCE = 1e-9  # class weights within this fraction of each other are tied
_MIN_DIVISOR = 1e-300  # so that the proportions of an empty node are 0


def compute_entropy(counts: Array) -> Array:
    """Return the entropy in bits.

    >>> round(float(compute_entropy(np.array([9, 5]))), 4)
    0.9403
    """
    proportions = _compute_proportions(counts)
    return (-proportions * np.log2(np.where(proportions > 0, proportions, 1))).sum(axis=-1)


def compute_weighted_entropy(counts: Array) -> Array:
    """Return the entropy times the total weight: the bits that encode the classes of all examples."""
    return compute_entropy(counts) * counts.sum(axis=-1)


def compute_gini(counts: Array) -> Array:
    """Return the Gini impurity: the probability that two examples drawn with replacement differ in class."""
    proportions = _compute_proportions(counts)
    return (proportions * (1 - proportions)).sum(axis=-1)


def find_majority_classes(counts: Array) -> Array:
    """Return the index of the heaviest class in each row of a matrix, the first on a tie."""
    return (counts >= _get_majority_weights(counts)[:, None] * (1 - _TIE_TOLERANCE)).argmax(axis=1)


def count_leaf_errors(counts: Array) -> Array:
    """Return the weight outside the majority class in each row of a matrix."""
    return sum_rows(counts) - _get_majority_weights(counts)


def sum_rows(counts: Array) -> Array:
    return np.einsum("ij->i", counts)  # faster than `sum` on short rows


def _get_majority_weights(counts: Array) -> Array:
    return counts[np.arange(len(counts)), counts.argmax(axis=1)]  # faster than `max` on short rows


def _compute_proportions(counts: Array) -> Array:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), _MIN_DIVISOR)
