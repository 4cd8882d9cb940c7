"""The count, sum, mean, minimum or maximum of the numbers in each group."""

import math

import numpy as np

from kbl.logic.columnar.constants import iter_blocks
from kbl.model.columns import Array

_FRACTION_BITS = 52  # of a float64
_EXTREMUM_FUNCTIONS = frozendict(min=np.fmin, max=np.fmax)


def reduce_groups(function_name: str, group_indices: Array, group_count: int, numbers: Array) -> Array:
    """Return a float for each group. An empty one has count 0, sum 0, and NaN otherwise. `numbers` must be finite.

    >>> reduce_groups("mean", np.array([0, 0, 2]), 3, np.array([1.0, 2.0, 5.0]))
    array([1.5, nan, 5. ])
    """
    if function_name in _EXTREMUM_FUNCTIONS:
        extrema = np.full(group_count, np.nan)
        _EXTREMUM_FUNCTIONS[function_name].at(extrema, group_indices, numbers)
        return extrema
    counts = np.bincount(group_indices, minlength=group_count)
    if function_name == "count":
        return counts.astype(float)
    partial_sums = _compute_partial_sums(group_indices, counts, numbers)
    if len(partial_sums) <= 2:  # one addition rounds once
        sums = sum(partial_sums, np.zeros(group_count))
    else:
        sums = np.array(list(map(math.fsum, zip(*(part.tolist() for part in partial_sums)))))
    return sums if function_name == "sum" else sums / np.where(counts, counts, np.nan)


def compress_groups(function_name: str, group_indices: Array, group_count: int, numbers: Array) -> tuple[Array, Array]:
    """Return a few group indices and numbers that have exactly the same `sum`, `min` or `max`."""
    counts = np.bincount(group_indices, minlength=group_count)
    if function_name == "sum":
        parts = _compute_partial_sums(group_indices, counts, numbers)
    else:
        parts = [reduce_groups(function_name, group_indices, group_count, numbers)]
    groups = np.flatnonzero(counts)
    return np.tile(groups, len(parts)), np.ravel([part[groups] for part in parts])


def _compute_partial_sums(group_indices: Array, counts: Array, numbers: Array) -> list[Array]:
    """Return arrays that add up to each group's exact sum, so that the order of rows cannot change it.

    Each pass splits off the leading bits of every number, few enough that their sums are exact (Rump, Ogita and
    Oishi, 2008). Most data needs one or two passes.
    """
    spare_bits = int(counts.max(initial=0)).bit_length() + 1
    largest = max(numbers.max(initial=0), -numbers.min(initial=0))
    partial_sums: list[Array] = []
    for block in iter_blocks(len(numbers)):
        remainders = numbers[block]
        level = 0
        while remainders.any():
            if level == len(partial_sums):
                partial_sums.append(np.zeros(len(counts)))
            offset = math.ldexp(1, math.frexp(largest)[1] + spare_bits - level * (_FRACTION_BITS - spare_bits))
            leading_parts = (remainders + offset) - offset
            np.add.at(partial_sums[level], group_indices[block], leading_parts)
            remainders = remainders - leading_parts
            level += 1
    return partial_sums
