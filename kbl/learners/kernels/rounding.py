"""Rounding of a fitted number to as few digits as a tolerance allows."""

_MAX_SIGNIFICANT_DIGITS = 16


def round_within(number: float, tolerance: float) -> float:
    """Return the number with the fewest significant digits that is at most `tolerance` from `number`.

    >>> [round_within(1234.567, tolerance) for tolerance in (2000, 50, 0.1, 0)]
    [0.0, 1200.0, 1234.6, 1234.567]
    """
    if abs(number) <= tolerance:
        return 0.0
    for digit_count in range(1, _MAX_SIGNIFICANT_DIGITS + 1):
        rounded = float(f"{number:.{digit_count}g}")
        if abs(rounded - number) <= tolerance:
            return rounded
    return number
