"""Ranks of numbers. Importing `scipy.stats` for them would take longer than most fits."""

import numpy as np
from numpy.typing import NDArray


def compute_relative_ranks(
    values: NDArray[np.float64], sorted_values: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Return the fraction of `sorted_values`, by default of `values`, below each of `values`. An equal one counts half.

    >>> compute_relative_ranks(np.array([7.0, 1.0, 7.0, 3.0])).tolist()
    [0.75, 0.125, 0.75, 0.375]
    """
    if sorted_values is None:
        sorted_values = np.sort(values)
    rank_sums = sorted_values.searchsorted(values, "left") + sorted_values.searchsorted(values, "right")
    return rank_sums / (2 * len(sorted_values))
