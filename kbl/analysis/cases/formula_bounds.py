"""Interval arithmetic: bounds on the known values of a formula, from bounds on its attributes.

Rounding is monotone, so bounds that are computed in floating point hold for the values that `predict` computes.
"""

import math
import sys
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from kbl.analysis.cases.formula_analysis import IDENTITY_OPERATOR
from kbl.analysis.cases.space import get_attribute_key
from kbl.model import times
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.model.formulas import BINARY_FUNCTIONS, COALESCE, UNARY_FUNCTIONS, Formula, Operand, get_formula

_MAX_FLOAT = sys.float_info.max  # stands for infinity, so that no bound is NaN
_MIN_POSITIVE_FLOAT = math.ulp(0)
_MAX_EXACT_ANGLE = 1e6  # beyond it, dividing by π may round across an extremum by enough to matter
_CORNER_OPERATORS = frozenset({"+", "-", "*", "/", "**", "min", "max"})  # their extremes lie at the operands' bounds


class Interval(NamedTuple):
    """A closed interval."""

    low: float = -_MAX_FLOAT
    high: float = _MAX_FLOAT

    @property
    def sign(self) -> int | None:
        """1 if no value is negative, -1 if none is positive, and otherwise None."""
        if self.low >= 0:
            return 1
        return -1 if self.high <= 0 else None

    @property
    def contains_zero(self) -> bool:
        return self.low <= 0 <= self.high


_LIMITS_BY_KIND = frozendict(
    {
        Kind.DATE: Interval(times.MIN_EPOCH_DAY, times.MAX_EPOCH_DAY),
        Kind.TIMESTAMP: Interval(times.MIN_TIMESTAMP, math.nextafter(times.MAX_TIMESTAMP + 1, 0)),
    }
)

# The arguments for which each non-decreasing function is defined.
INCREASING_FUNCTION_DOMAINS = frozendict(
    sqrt=Interval(low=0),
    log=Interval(low=_MIN_POSITIVE_FLOAT),
    exp=Interval(high=math.log(_MAX_FLOAT)),
    tanh=Interval(),
    asin=Interval(-1, 1),
    year=Interval(times.MIN_EPOCH_DAY, math.nextafter(times.MAX_EPOCH_DAY + 1, 0)),
)


class FormulaBounds:
    """The bounds of formulas when each attribute ranges over its domain, or is the cell in `fixed_columns`."""

    def __init__(self, fixed_columns: Mapping[str, Column] = frozendict()) -> None:
        self._fixed_columns = fixed_columns  # by attribute key
        self._intervals: dict[str, Interval] = {}  # by attribute key

    def compute_interval(self, operand: Operand) -> Interval:
        """Return an interval that contains every known value of `operand`."""
        formula = Formula(IDENTITY_OPERATOR, (operand,))
        if all(get_attribute_key(attribute) in self._fixed_columns for attribute in formula.iter_attributes()):
            value = formula.evaluate(lambda attribute: self._fixed_columns[get_attribute_key(attribute)]).item()
            return Interval() if math.isnan(value) else Interval(value, value)
        match operand:
            case Attribute():
                key = get_attribute_key(operand)
                if key not in self._intervals:
                    self._intervals[key] = self._compute_attribute_interval(operand)
                return self._intervals[key]
            case Formula(operator, arguments=[argument]):
                return _apply_unary(operator, self.compute_interval(argument))
            case Formula(operator, operands):
                intervals = map(self.compute_interval, operands)
                return reduce(lambda left, right: apply_binary(operator, left, right), intervals)
        return Interval(0, 1)  # of a selector

    def _compute_attribute_interval(self, attribute: Attribute) -> Interval:
        if attribute.formula:
            interval = self.compute_interval(get_formula(attribute))
            return Interval(*np.floor(interval).tolist()) if attribute.kind is Kind.DATE else interval
        if not attribute.numeric:  # a boolean counts as 1 or 0
            return Interval(0, 1)
        limits = _LIMITS_BY_KIND.get(attribute.kind, Interval())
        return Interval(
            limits.low if attribute.low is None else attribute.low,
            limits.high if attribute.high is None else attribute.high,
        )


def apply_binary(operator: str, left: Interval, right: Interval) -> Interval:
    """Return the bounds of a binary operator on operands with the bounds `left` and `right`.

    >>> apply_binary("-", Interval(0, 10), Interval(1, 2))
    Interval(low=-2.0, high=9.0)
    """
    if operator == COALESCE:
        return Interval(min(left.low, right.low), max(left.high, right.high))
    if operator == "/":
        if right.sign is None:
            return Interval()
        right = Interval(right.low or _MIN_POSITIVE_FLOAT, right.high or -_MIN_POSITIVE_FLOAT)
    if operator not in _CORNER_OPERATORS or (operator == "**" and left.low < 0):
        return Interval()
    with np.errstate(all="ignore"):
        return _find_hull(BINARY_FUNCTIONS[operator](np.array(left, float)[:, None], np.array(right, float)))


def get_sinusoid_slope(operator: str, interval: Interval) -> int | None:
    """Return 1 if `sin` or `cos` rises throughout `interval`, -1 if it falls, and otherwise None."""
    if max(map(abs, interval)) > _MAX_EXACT_ANGLE:
        return None
    phase = 0.5 if operator == "sin" else 1.0  # the function rises where angle / π + phase has an even floor
    first, last = (math.floor(angle / math.pi + phase) for angle in interval)
    if first != last:
        return None
    return -1 if first % 2 else 1


def _bound_sinusoid(operator: str, interval: Interval) -> Interval:
    if get_sinusoid_slope(operator, interval) is None:
        return Interval(-1, 1)
    return _find_hull(UNARY_FUNCTIONS[operator](np.array(interval, float)))


def _apply_unary(operator: str, interval: Interval) -> Interval:
    if domain := INCREASING_FUNCTION_DOMAINS.get(operator):
        with np.errstate(all="ignore"):
            return _find_hull(UNARY_FUNCTIONS[operator](np.clip(interval, *domain, dtype=float)))
    match operator:
        case "abs":
            magnitudes = _find_hull(np.abs(interval))
            return Interval(0, magnitudes.high) if interval.contains_zero else magnitudes
        case "negate":
            return Interval(-interval.high, -interval.low)
        case "sin" | "cos":
            return _bound_sinusoid(operator, interval)
        case "month":
            return Interval(1, 12)
        case "weekday":
            return Interval(1, 7)
    return interval if operator == IDENTITY_OPERATOR else Interval()


def _find_hull(values: Array) -> Interval:
    finite_values = np.clip(values, -_MAX_FLOAT, _MAX_FLOAT)
    return Interval(float(finite_values.min()), float(finite_values.max()))
