"""Contingency tables of one set of variables with every variable at once."""

import math
from collections.abc import Sequence

import numpy as np

from kbl.model.columns import Array

_BINCOUNT_COST = 2  # the time to count one cell with `bincount`, in units of one word's AND and population count
_MAX_CHUNK_SIZE = 50_000  # elements of a temporary array, so that it stays in the CPU cache


class StateCounter:
    """Counts complete examples. The states of all variables form one axis, and `variables` has the owner of each.

    The first state of each variable is never counted, but found by subtraction. Those states start the axis.
    """

    def __init__(self, codes: Array, state_counts: Sequence[int], weights: Array | None) -> None:
        self._codes = codes
        self._state_counts = state_counts
        self._weights = weights
        indices, later_counts = np.arange(len(codes)), np.subtract(state_counts, 1)
        self.variables = np.concatenate([indices, indices.repeat(later_counts)])
        self._boundaries = np.cumsum([0, *later_counts])
        self._bitsets = [_pack_states(row, count) for row, count in zip(codes, state_counts)]
        self._all_examples = _pack_states(np.zeros_like(codes[0]), 1)
        counted_bitsets = np.concatenate([self._all_examples, *(bitsets[1:] for bitsets in self._bitsets)])
        self._counted_words = np.ascontiguousarray(counted_bitsets.T)

    def count(self, variables: Sequence[int]) -> Array:
        """Return the counts, with a row for each combination of states of `variables` that occurs."""
        groups = self._split_examples(variables) if self._weights is None else None
        counts = self._count_codes(variables) if groups is None else self._count_bitsets(groups)
        partial_sums = counts.cumsum(axis=1, dtype=float)[:, self._boundaries]
        first_counts = counts[:, :1] - (partial_sums[:, 1:] - partial_sums[:, :-1])
        return np.concatenate([np.maximum(first_counts, 0), counts[:, 1:]], axis=1)

    def _split_examples(self, variables: Sequence[int]) -> Array | None:
        """Return the bitset of each combination that occurs, or None if there are too many for bitsets to pay."""
        groups = self._all_examples
        for variable in variables:
            groups = (groups[:, np.newaxis] & self._bitsets[variable]).reshape(-1, groups.shape[1])
            groups = groups[groups.any(axis=1)]
            if len(groups) * self._counted_words.size > _BINCOUNT_COST * self._codes.size:
                return None
        return groups

    def _count_bitsets(self, groups: Array) -> Array:
        """Return the size of each group, followed by its count of each later state."""
        step = max(1, _MAX_CHUNK_SIZE // self._counted_words.size)
        dtype = np.min_scalar_type(self._codes.shape[1])
        chunks = (groups[start : start + step, :, np.newaxis] for start in range(0, len(groups), step))
        return np.concatenate(
            [np.bitwise_count(chunk & self._counted_words).sum(axis=1, dtype=dtype) for chunk in chunks]
        )

    def _count_codes(self, variables: Sequence[int]) -> Array:
        """As `_count_bitsets`, in time that does not grow with the number of groups, and with weights."""
        groups = np.zeros(self._codes.shape[1], np.intp)
        for variable in variables:
            groups = groups * self._state_counts[variable] + self._codes[variable]
            groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
        sizes = np.bincount(groups, self._weights)
        tables = (
            np.bincount(groups * count + codes, self._weights, len(sizes) * count).reshape(-1, count)[:, 1:]
            for codes, count in zip(self._codes, self._state_counts)
        )
        return np.column_stack([sizes, *tables])


def _pack_states(codes: Array, state_count: int) -> Array:
    """Return the bitset of the examples of each state, as a row of 64-bit words."""
    bits = np.zeros((state_count, 8 * math.ceil(len(codes) / 64)), np.uint8)
    bits[:, : math.ceil(len(codes) / 8)] = np.packbits(codes == np.arange(state_count)[:, np.newaxis], axis=1)
    return bits.view(np.uint64)
