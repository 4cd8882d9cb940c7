"""The description length of numbers, and the choice of the shortest number that an estimate allows.

All lengths are in nats. A law's numbers are simple fractions, their products with a power of pi, or decimals.
"""

import math
from functools import cache
from typing import Any

import numpy as np

SIMPLE_FREQUENCIES = (1.0, 2.0, 0.5, math.pi, 2 * math.pi)
PI_POWERS = (0, 1, -1, 2, -2, 3, -3)

_DIGIT_LENGTH = math.log(10)
_MAX_DIGITS = 15
_DECIMAL_LENGTH = 3.5  # of a decimal's sign and magnitude
_DECIMAL_EXPONENT_LENGTH = 6.0  # more, because few laws have such an exponent
_PI_LENGTHS = (0.0, 3.0, 4.5, 6.0)  # by the magnitude of the power of pi
_ROOT_LENGTH = 3.0
_MAX_DECIMAL_ERROR = 0.5  # it admits 2 at a relative standard error of 18%
_MAX_RECOGNITION_ERROR = 0.1  # it admits pi at 0.5% and 4 pi at 0.06%; less, since such a constant claims to be exact
_MAX_FRACTION_PRODUCT = 200  # of the numerator and the denominator; it admits pi / 180


class NumberCode:
    """A code for signed numbers: a table of short values, and decimals for the rest.

    A value of the table is recognised only if its length is at most `log(max_error / standard error)`, both relative
    to the value. Otherwise a noisy estimate would always lie near some fraction of pi.
    """

    def __init__(self, lengths_by_magnitude: dict[float, float], decimal_length: float, max_error: Any = math.inf):
        self._lengths_by_magnitude = lengths_by_magnitude
        self._magnitudes = np.array(list(lengths_by_magnitude))
        self._lengths = np.array(list(lengths_by_magnitude.values()))
        self._max_errors = max_error * np.exp(-self._lengths)
        self._decimal_length = decimal_length

    def __contains__(self, value: float) -> bool:
        return abs(value) in self._lengths_by_magnitude

    def get_length(self, value: float) -> float:
        if (length := self._lengths_by_magnitude.get(abs(value))) is not None:
            return length
        digits = f"{abs(value):.{_MAX_DIGITS - 1}e}".partition("e")[0].replace(".", "").rstrip("0")
        return self._decimal_length + _DIGIT_LENGTH * len(digits)

    def round_estimate(
        self, estimate: float, standard_error: float, degrees_of_freedom: int, marginal_error: float = 0.0
    ) -> float:
        """Return the value that minimises its length plus the log-likelihood that it loses under Student's t.

        `standard_error` holds given the parameters that are already rounded, and `marginal_error` while all are free.
        """

        def compute_loss(error: Any) -> Any:
            return (degrees_of_freedom + 1) / 2 * np.log1p(np.square(error / standard_error) / degrees_of_freedom)

        table_costs = self._lengths + compute_loss(self._magnitudes - abs(estimate))
        table_costs[max(standard_error, marginal_error) > self._max_errors * (abs(estimate) or 1)] = np.inf
        table_value = math.copysign(self._magnitudes[table_costs.argmin()], estimate) + 0.0
        best_value, best_cost = table_value, table_costs.min()
        for digit_count in range(1, _MAX_DIGITS + 1):
            length = self._decimal_length + _DIGIT_LENGTH * digit_count
            if length > best_cost:
                break
            decimal = float(f"{estimate:.{digit_count - 1}e}")
            if (cost := length + compute_loss(decimal - estimate)) < best_cost:
                best_value, best_cost = decimal, cost
        return best_value if math.isfinite(estimate) else estimate


def is_short_decimal(denominator: int) -> bool:
    """Return whether a reduced fraction with this `denominator` has at most three decimal places."""
    return 1000 % denominator == 0


@cache
def get_coefficient_code() -> NumberCode:
    """Return a code whose table has the fractions times a power of pi, and the roots of those."""
    lengths: dict[float, float] = {}
    short_decimals = set()
    for numerator in range(1, _MAX_FRACTION_PRODUCT + 1):
        for denominator in range(1, _MAX_FRACTION_PRODUCT // numerator + 1):
            if math.gcd(numerator, denominator) > 1:
                continue
            if is_short_decimal(denominator):
                short_decimals.add(numerator / denominator)
            for pi_power in PI_POWERS:
                value = numerator / denominator * math.pi**pi_power
                length = 1.5 * math.log(numerator * denominator) + _PI_LENGTHS[abs(pi_power)]
                for magnitude, total_length in (value, length), (math.sqrt(value), length + _ROOT_LENGTH):
                    lengths[magnitude] = min(total_length, lengths.get(magnitude, math.inf))
    max_errors = [_MAX_DECIMAL_ERROR if value in short_decimals else _MAX_RECOGNITION_ERROR for value in lengths]
    return NumberCode(lengths, _DECIMAL_LENGTH, np.array(max_errors))


@cache
def get_exponent_code() -> NumberCode:
    integers = {float(value): 1.5 + 1.5 * math.log(value) for value in range(1, 13)}
    halves = {value / 2: 3.5 + 1.5 * math.log(value) for value in (1, 3, 5, 7)}
    others = dict.fromkeys((1 / 3, 2 / 3, 4 / 3, 5 / 3, 1 / 4, 3 / 4), 7.0)
    return NumberCode({0.0: 0.0} | integers | halves | others, _DECIMAL_EXPONENT_LENGTH)


@cache
def get_grid_code() -> NumberCode:
    """Return a code of whole numbers and a few halves, without decimals."""
    return NumberCode({value: get_exponent_code().get_length(value) for value in (0.5, 1.5, *range(13))}, math.inf)
