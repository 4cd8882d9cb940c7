"""Computed numbers as output: rounded for a reader, or as JSON."""

import math

_MAX_PLAIN_MAGNITUDE = 1e12
_DIGIT_COUNTS = range(4, 13)  # further digits would show rounding errors


def format_rounded(number: float | None, digits: int = 4) -> str:
    """Return `number` with `digits` significant digits, or with all of its whole part. None is a dash.

    >>> [format_rounded(number) for number in (0.123456, 123456.7, 3e-30, None)]
    ['0.1235', '123,457', '3e-30', '-']
    """
    if number is None:
        return "-"
    if 10 ** (digits - 1) <= abs(number) < _MAX_PLAIN_MAGNITUDE:
        return f"{number:,.0f}"
    return f"{number + 0.0:,.{digits}g}"  # adding 0 removes the sign of -0


def format_distinct(first: float | None, second: float | None) -> tuple[str, str]:
    """Return both numbers, with as many digits as it takes to tell them apart.

    >>> format_distinct(1.00001, 1.00002)
    ('1.00001', '1.00002')
    """
    pairs = [(format_rounded(first, digits), format_rounded(second, digits)) for digits in _DIGIT_COUNTS]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def to_optional(number: float) -> float | None:
    """Return `number` as JSON can hold it: None unless it is finite."""
    return float(number) if math.isfinite(number) else None
