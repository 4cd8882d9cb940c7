"""Binning of a numeric column. The bounds of the bins are round numbers, since formulas print them as knots."""

import math

import numpy as np

from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

_MAX_EXPONENT = 300  # a greater power of ten could overflow
_PRECISION_COUNT = 3
_TARGET_FRACTION = 0.49  # of an interval: just below its middle, so that its lower bound wins a tie


def bin_numbers(numbers: Array, weights: Array, order: Array, max_bin_count: int) -> tuple[Array, Array]:
    """Kernel: return the upper bound of each bin, and the bin of each of `numbers`, which `order` sorts.

    Each distinct number has its own bin if they are few enough. Otherwise, the bins have about equal weight.
    """
    sorted_numbers = np.empty(len(order))
    distinct_count = 0
    total_weight = 0.0
    for rank in range(len(order)):
        sorted_numbers[rank] = numbers[order[rank]]
        distinct_count += rank == 0 or sorted_numbers[rank] > sorted_numbers[rank - 1]
        total_weight += weights[rank]
    min_bin_weight = total_weight / max_bin_count if distinct_count > max_bin_count else 0.0

    knots = np.empty(max_bin_count + 1)
    knot_count = 0
    low = sorted_numbers[0]
    bin_weight = 0.0
    for rank in range(1, len(order)):
        bin_weight += weights[order[rank - 1]]
        if sorted_numbers[rank] > sorted_numbers[rank - 1] and bin_weight >= min_bin_weight:
            knots[knot_count] = _find_roundest_number(low, sorted_numbers[rank])
            knot_count += 1
            low = sorted_numbers[rank]
            bin_weight = 0.0
    knots[knot_count] = sorted_numbers[-1]

    bins = np.empty(len(order), np.uint32)
    current_bin = 0
    for rank in range(len(order)):
        while sorted_numbers[rank] > knots[current_bin]:
            current_bin += 1
        bins[order[rank]] = current_bin
    return knots[: knot_count + 1], bins


@inline_kernel
def _find_roundest_number(low: float, high: float) -> float:
    """Return a number with the fewest digits from `low` up to, but excluding, `high`."""
    half_width = high / 2 - low / 2  # the operands are halved first to avoid overflow
    if not 10.0**-_MAX_EXPONENT < half_width < 10.0**_MAX_EXPONENT:
        return low
    target = low + 2 * _TARGET_FRACTION * half_width
    coarsest_exponent = math.floor(math.log10(2 * half_width)) + 1
    for exponent in range(coarsest_exponent, coarsest_exponent - _PRECISION_COUNT, -1):
        power = 10.0 ** float(abs(exponent))
        rounded = np.rint(target / power) * power if exponent > 0 else np.rint(target * power) / power
        if low <= rounded < high:
            return float(rounded) + 0.0  # converts -0.0 to 0.0
    return low
