"""The middle of a gap between training values, located so that the unit of the column does not affect it."""

from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

# Lengths that differ by less than this fraction are equal. It absorbs the rounding error of a change of unit, in
# float32 too, which would otherwise decide the ties that evenly spaced values produce.
GAP_TOLERANCE = 1e-3


@inline_kernel
def find_midpoint_rank(sorted_values: Array, lower_rank: int, upper_rank: int) -> int:
    """Return the rank of the last value that is not above the midpoint of the values at the two ranks.

    The result is at least `lower_rank` and less than `upper_rank`.

    >>> import numpy as np
    >>> [find_midpoint_rank(np.array([1, 2, 3, 4, 5]) * unit, 0, 4) for unit in (1, 0.1, 0.7)]
    [2, 2, 2]
    """
    half_low = float(sorted_values[lower_rank]) / 2  # the operands are halved first to avoid overflow
    half_high = float(sorted_values[upper_rank]) / 2
    midpoint = half_low + half_high + GAP_TOLERANCE * (half_high - half_low)
    while upper_rank - lower_rank > 1:  # a binary search, which compiles faster than `np.searchsorted`
        rank = (lower_rank + upper_rank) // 2
        if sorted_values[rank] <= midpoint:
            lower_rank = rank
        else:
            upper_rank = rank
    return lower_rank
