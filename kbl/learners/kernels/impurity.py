"""Information gain on whole columns, in NumPy."""

from typing import Any, NamedTuple, Self

import numpy as np

from kbl.learners.kernels.class_statistics import compute_entropy
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import MARKS, UNKNOWN, Array, Column

GAIN_DIGITS = 9  # gains are compared at this precision, so that rounding errors do not break ties
GAIN_TOLERANCE = 1e-9

_MAX_MULTIWAY_VALUES = 12  # an integer attribute with a wider range is never split by value


def _compute_xlog2x(counts: Any) -> Any:
    """Return `counts * log2(counts)` elementwise, with 0 for a count of 0."""
    return counts * np.log2(np.where(counts > 0, counts, 1))


class BinarySplit(NamedTuple):
    """A split of sorted examples into a prefix and a suffix."""

    prefix_length: int
    gain: float


class SortedExamples(NamedTuple):
    """The examples whose value of a numeric attribute is known, in ascending order of that value."""

    values: Array
    labels: Array
    weights: Array

    @classmethod
    def from_arrays(cls, values: Array, labels: Array, weights: Array) -> Self:
        """Sort the examples by `values`, and drop those whose value is NaN."""
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        return cls(values[order], labels[order], weights[order])

    def get_slice(self, start: int | None, stop: int | None) -> SortedExamples:
        return SortedExamples(self.values[start:stop], self.labels[start:stop], self.weights[start:stop])

    def count_classes(self) -> Array:
        """Return the total weight of each class code."""
        return np.bincount(self.labels, self.weights)

    def find_boundaries(self) -> Array:
        """Return the indices at which the value is greater than the previous one."""
        return np.flatnonzero(self.values[1:] > self.values[:-1]) + 1

    def find_best_split(self) -> BinarySplit | None:
        """Return the split of highest information gain (the lowest on a tie), or None if all values are equal."""
        boundaries = self.find_boundaries()
        if not len(boundaries):
            return None
        prefix_impurities = _compute_prefix_impurities(self.labels, self.weights)
        suffix_impurities = _compute_prefix_impurities(self.labels[::-1], self.weights[::-1])[::-1]
        reductions = prefix_impurities[-1] - prefix_impurities[boundaries - 1] - suffix_impurities[boundaries]
        gains = reductions / self.weights.sum()
        best_index = int(np.argmax(gains >= gains.max() - GAIN_TOLERANCE))
        return BinarySplit(int(boundaries[best_index]), max(0.0, float(gains[best_index])))


def _compute_prefix_impurities(labels: Array, weights: Array) -> Array:
    """Return weight times class entropy for each prefix, in time independent of the number of classes."""
    order = np.argsort(labels, kind="stable")
    class_totals = np.bincount(labels, weights)
    class_offsets = np.cumsum(class_totals) - class_totals
    running_weights = np.empty(len(labels))  # the weight of each example's class, up to and including the example
    running_weights[order] = np.cumsum(weights[order]) - class_offsets[labels[order]]
    increments = _compute_xlog2x(running_weights) - _compute_xlog2x(running_weights - weights)
    return _compute_xlog2x(np.cumsum(weights)) - np.cumsum(increments)


def compute_information_gain(column: Column, labels: Array, weights: Array) -> float:
    """Return the information gain of `column`, scaled by the fraction of the weight whose value is known.

    A symbolic column is split by value, and a numeric one at its best threshold.
    """
    if column.attribute.numeric:
        examples = SortedExamples.from_arrays(column.data, labels, weights)
        split = examples.find_best_split()
        return float(split.gain * examples.weights.sum() / weights.sum()) if split else 0.0
    known_mask = column.known
    value_codes = column.data[known_mask].astype(np.int64)
    class_codes = labels[known_mask]
    known_weights = weights[known_mask]
    joint_codes = np.unique(value_codes * (int(labels.max()) + 1) + class_codes, return_inverse=True)[1]
    value_entropy, class_entropy, joint_entropy = (
        compute_entropy(np.bincount(codes, known_weights)) for codes in (value_codes, class_codes, joint_codes)
    )
    return max(0.0, value_entropy + class_entropy - joint_entropy) * float(known_weights.sum() / weights.sum())


def compute_gain_ratio(column: Column, labels: Array, weights: Array) -> float:
    """Return the information gain of `column` divided by the entropy of its split.

    An integer column with a narrow range scores the better of a split by value and a binary split.
    """
    if not column.attribute.numeric:
        split_entropy = compute_entropy(np.bincount(column.data.astype(np.int64) + len(MARKS), weights))
        return float(compute_information_gain(column, labels, weights) / split_entropy if split_entropy > 0 else 0.0)
    examples = SortedExamples.from_arrays(column.data, labels, weights)
    split = examples.find_best_split()
    if split is None:
        return 0.0
    weight_below = examples.weights[: split.prefix_length].sum()
    weight_above = examples.weights[split.prefix_length :].sum()
    split_entropy = compute_entropy(np.array([weight_below, weight_above]))
    binary_ratio = float(split.gain * (weight_below + weight_above) / weights.sum() / split_entropy)
    if column.attribute.kind is Kind.INTEGER and examples.values[-1] - examples.values[0] < _MAX_MULTIWAY_VALUES:
        codes = np.where(column.known, column.data - examples.values[0], UNKNOWN).astype(np.int8)
        return max(binary_ratio, compute_gain_ratio(Column(Attribute("", Kind.NOMINAL), codes), labels, weights))
    return binary_ratio
