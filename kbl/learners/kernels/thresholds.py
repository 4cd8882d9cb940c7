"""Selection of a threshold between two adjacent training values."""

import math

from kbl.model.attributes import KINDS_IN_SECONDS, Attribute, Kind
from kbl.model.times import ROUNDING_STEPS

_MIN_DIGITS = -306  # rounding to a coarser power of ten could overflow
_MAX_ROUNDABLE = 1e308  # rounding a greater magnitude could overflow
_COARSER_DIGITS = 2  # the first precision tried is this many digits coarser than half the gap
_PRECISION_COUNT = 5


def choose_threshold(attribute: Attribute, low: float, high: float, margin: float = 0.25) -> float:
    """Return the number with the fewest digits near the midpoint of the gap, with `low <= threshold < high`.

    Where possible it is at least `margin` of the gap's width from each end. It is integral for integers and dates,
    and a whole number of days, hours or minutes for a value in seconds if the gap allows.

    >>> [choose_threshold(Attribute("x", Kind.NUMBER), *gap) for gap in [(70, 85), (3, 4), (7000000.01, 7000000.02)]]
    [80.0, 3.5, 7000000.015]
    >>> choose_threshold(Attribute("x", Kind.INTEGER), 3, 4)
    3.0
    """
    low, high = float(low), float(high)
    midpoint = low / 2 + high / 2  # the operands are halved first to avoid overflow
    half_width = high / 2 - low / 2
    if not 0 < half_width < math.inf:
        return low
    if attribute.kind is Kind.DATE or (attribute.kind is Kind.INTEGER and half_width <= 1):
        return max(low, min(float(math.floor(midpoint)), math.nextafter(high, low)))
    max_distance = half_width * (1 - 2 * margin)
    if attribute.kind in KINDS_IN_SECONDS:
        for step in ROUNDING_STEPS:
            rounded = float(round(midpoint / step) * step)
            if low <= rounded < high and abs(rounded - midpoint) <= max_distance:
                return rounded
    min_digits = max(-math.floor(math.log10(half_width)) - _COARSER_DIGITS, _MIN_DIGITS)
    for digits in range(min_digits, min_digits + _PRECISION_COUNT):
        rounded = round(midpoint, digits) if abs(midpoint) < _MAX_ROUNDABLE else midpoint
        if low <= rounded < high and abs(rounded - midpoint) <= max_distance:
            return rounded + 0.0  # converts -0.0 to 0.0
    return low
