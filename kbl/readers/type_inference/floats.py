"""Conversion of narrow floats to the float64 numbers that their decimal texts denote."""

import numpy as np

from kbl.model.columns import Array

_FLOAT32_DIGIT_COUNTS = range(6, 10)  # float32 preserves every 6-digit decimal, and 9 digits identify every float32
_MAX_EXACT_POWER = 22  # 10**22 is the largest power of ten that float64 represents exactly
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_EXACT_POWER + 1)])
_MIN_SCALABLE = 1e-13  # from here to _MAX_SCALABLE, each digit count needs only the exact powers of ten
_MAX_SCALABLE = 1e6


def widen_floats(numbers: Array) -> Array:
    """Return 1-D `numbers` as float64. A float32 or float16 becomes its shortest decimal, as in a CSV file.

    >>> widen_floats(np.array([0.1, 1e-30, 7], np.float32)).tolist()
    [0.1, 1e-30, 7.0]
    """
    if numbers.dtype == np.float16:
        distinct_numbers, codes = np.unique(numbers, return_inverse=True)
        return distinct_numbers.astype(str).astype(float)[codes]
    widened = numbers.astype(float, copy=False)
    if numbers.dtype != np.float32:
        return widened

    magnitudes = np.abs(widened)
    is_scalable = (magnitudes >= _MIN_SCALABLE) & (magnitudes < _MAX_SCALABLE)
    extreme_rows = np.flatnonzero(~is_scalable & (magnitudes > 0))
    widened[extreme_rows] = numbers[extreme_rows].astype(str).astype(float)

    rows = np.flatnonzero(is_scalable & (np.floor(widened) != widened))
    leading_exponents = np.floor(np.log10(magnitudes[rows])).astype(np.intp)
    for digit_count in _FLOAT32_DIGIT_COUNTS:
        scales = _POWERS_OF_TEN[digit_count - 1 - leading_exponents]
        rounded = np.rint(widened[rows] * scales) / scales
        round_trips = rounded.astype(np.float32) == numbers[rows]
        widened[rows[round_trips]] = rounded[round_trips]
        rows = rows[~round_trips]
        leading_exponents = leading_exponents[~round_trips]
    return widened
