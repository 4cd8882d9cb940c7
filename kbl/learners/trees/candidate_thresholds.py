"""Candidate thresholds that do not depend on how the rows are ordered, repeated or partitioned."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.trees.hashing import hash_words
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.support.jit import select_kernel

_GAP_MARGIN = 0.25  # the fraction at each end of a gap that a threshold avoids, if the gap is known to be empty
_MIN_KERNEL_ROWS = 50_000  # `np.searchsorted` is ten times slower than the kernel, but needs no compilation
_STEPS_PER_ROW = 100  # an overestimate, so that the kernel is always compiled
_BLOCK_SIZE = 512


@dataclass(frozen=True, eq=False)
class BottomKSketch:
    """The distinct numbers with the smallest hashes. Merging the sketches of two partitions gives that of the union."""

    numbers: Array  # up to `capacity + 1`; the extra one shows that the sketch is incomplete
    capacity: int

    @classmethod
    def from_column(cls, column: Column, threshold_count: int) -> BottomKSketch:
        return cls._from_numbers(column.data[column.known], threshold_count + 1)

    @classmethod
    def _from_numbers(cls, numbers: Array, capacity: int) -> BottomKSketch:
        numbers = np.unique(numbers.astype(float, copy=False) + 0.0)  # the addition turns -0.0 into 0.0
        if len(numbers) > capacity + 1:
            numbers = numbers[np.argpartition(hash_words(numbers.view(np.uint64)), capacity)[: capacity + 1]]
        return cls(numbers, capacity)

    def merge(self, other: BottomKSketch) -> BottomKSketch:
        return self._from_numbers(np.concatenate([self.numbers, other.numbers]), self.capacity)

    def choose_thresholds(self, attribute: Attribute) -> Array:
        """Return a round threshold between each two adjacent numbers of the sketch."""
        is_complete = len(self.numbers) <= self.capacity
        margin = _GAP_MARGIN if is_complete else 0.0
        numbers = self.numbers[np.argsort(hash_words(self.numbers.view(np.uint64)))[: self.capacity]]
        gaps = pairwise(np.sort(numbers).tolist())
        return np.array([choose_threshold(attribute, low, high, margin) for low, high in gaps], float)


def assign_bins(column: Column, thresholds: Array) -> Array:
    """Return the number of `thresholds` below each number of `column`, or -1 for a missing value."""
    if len(column) < _MIN_KERNEL_ROWS:
        return np.where(column.known, np.searchsorted(thresholds, column.data), -1)
    bins = np.zeros(len(column), np.int32)
    numbers = np.require(column.data, requirements=["C", "W"])
    select_kernel(_search_bins, _STEPS_PER_ROW * len(bins))(np.append(thresholds, np.inf), numbers, bins)
    return bins


def _search_bins(bounds: Array, numbers: Array, bins: Array) -> None:
    """Kernel: fill `bins`, which must be zero. The binary searches of a block are interleaved to hide latency."""
    for start in range(0, len(numbers), _BLOCK_SIZE):
        block_numbers, block_bins = numbers[start : start + _BLOCK_SIZE], bins[start : start + _BLOCK_SIZE]
        remaining = len(bounds)
        while remaining > 1:
            half = remaining >> 1
            for row in range(len(block_numbers)):
                is_above = bounds[np.uint32(block_bins[row] + half - 1)] < block_numbers[row]
                block_bins[row] += half if is_above else 0
            remaining -= half
        for row in range(len(block_numbers)):
            if np.isnan(block_numbers[row]):
                block_bins[row] = -1
