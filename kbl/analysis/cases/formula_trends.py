"""How a derived attribute responds when one observed attribute rises from one known value to another.

The analysis follows the structure of each formula, with the signs that the declared ranges imply. It is sound and
incomplete: `x - x` has no direction.
"""

from collections.abc import Iterable
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

from kbl.analysis.cases.formula_analysis import IDENTITY_OPERATOR
from kbl.analysis.cases.formula_bounds import (
    INCREASING_FUNCTION_DOMAINS,
    FormulaBounds,
    Interval,
    apply_binary,
    get_sinusoid_slope,
)
from kbl.analysis.cases.observed_cases import filter_inputs
from kbl.analysis.cases.space import get_attribute_key
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.derivation import unfold_attribute_cases
from kbl.model.attributes import Attribute
from kbl.model.formulas import Formula, Operand, get_formula
from kbl.model.selectors import Among, Between, Selector

type Direction = int | None  # 1 never falls, -1 never rises, 0 is constant, and None may do either


class Trend(NamedTuple):
    """The response of a value. `direction` applies where the value is known both before and after."""

    direction: Direction
    may_become_unknown: bool = False  # it may be known in only one of the two cases


_CONSTANT = Trend(0)
_ARBITRARY = Trend(None, may_become_unknown=True)


class _Term(NamedTuple):
    trend: Trend
    interval: Interval


class TrendAnalysis:
    """The trends of the attributes of `kb` as the observed attribute `name` rises."""

    def __init__(self, kb: KnowledgeBase, name: str) -> None:
        self._kb = kb
        self._name = name
        self._bounds = FormulaBounds()
        self._trends = {name: Trend(1)}  # by attribute key

    def compute_trend(self, operand: Operand | str) -> Trend:
        match operand:
            case Attribute():
                key = get_attribute_key(operand)
                if key not in self._trends:
                    self._trends[key] = _ARBITRARY  # applies if the definition is cyclic
                    self._trends[key] = self._compute_attribute_trend(operand)
                return self._trends[key]
            case Among() | Between():
                return _apply_selector(operand, self.compute_trend(operand.attribute))
            case Formula(operator, arguments=[argument]):
                return _apply_unary(operator, self._make_term(argument))
            case Formula(operator, operands):
                return reduce(partial(_apply_binary, operator), map(self._make_term, operands)).trend
        return _CONSTANT

    def _make_term(self, operand: Operand) -> _Term:
        return _Term(self.compute_trend(operand), self._bounds.compute_interval(operand))

    def _compute_attribute_trend(self, attribute: Attribute) -> Trend:
        if attribute.formula:
            return self.compute_trend(get_formula(attribute))
        if not filter_inputs(self._kb, attribute, [self._name]):
            return _CONSTANT
        cases = unfold_attribute_cases(self._kb, attribute)
        if cases is None:
            return _ARBITRARY
        if any(self.compute_trend(selector) != _CONSTANT for selectors, _ in cases for selector in selectors):
            return _ARBITRARY
        trends = [self.compute_trend(value) for _, value in cases]  # the same clause applies before and after
        return Trend(
            _add_directions(trend.direction for trend in trends), any(trend.may_become_unknown for trend in trends)
        )


def _add_directions(directions: Iterable[Direction]) -> Direction:
    """Return the direction of a sum of terms with `directions`."""
    varying = set(directions) - {0}
    if len(varying) > 1:
        return None
    return varying.pop() if varying else 0


def _scale_direction(direction: Direction, sign: int | None) -> Direction:
    """Return the direction of a term with `direction`, multiplied by a factor with `sign`."""
    if direction == 0:
        return 0
    return None if direction is None or sign is None else direction * sign


def _apply_selector(selector: Selector, trend: Trend) -> Trend:
    """Return the trend of the truth value of `selector`, whose attribute has `trend`."""
    if trend == _CONSTANT:
        return _CONSTANT
    return Trend(None if trend.may_become_unknown else _scale_direction(_get_slope(selector), trend.direction))


def _get_slope(selector: Selector) -> Direction:
    """Return the direction of the truth value of `selector` as its attribute rises."""
    if isinstance(selector, Between):
        return _add_directions(1 if operator.startswith(">") else -1 for operator in selector.get_bounds())
    if selector.attribute.numeric or selector.attribute.open:
        return None if selector.values else 0
    passes = [(value in selector.values) != selector.negated for value in selector.attribute.values]
    return _add_directions(after - before for before, after in pairwise(passes))


def _apply_unary(operator: str, term: _Term) -> Trend:
    trend, interval = term
    if trend == _CONSTANT or operator == IDENTITY_OPERATOR:
        return trend
    if domain := INCREASING_FUNCTION_DOMAINS.get(operator):
        may_leave_domain = interval.low < domain.low or interval.high > domain.high
        return Trend(trend.direction, trend.may_become_unknown or may_leave_domain)
    match operator:
        case "negate":
            return trend._replace(direction=_scale_direction(trend.direction, -1))
        case "abs":
            return trend._replace(direction=_scale_direction(trend.direction, interval.sign))
        case "sin" | "cos":
            return trend._replace(direction=_scale_direction(trend.direction, get_sinusoid_slope(operator, interval)))
    return _ARBITRARY


def _apply_binary(operator: str, left: _Term, right: _Term) -> _Term:
    interval = apply_binary(operator, left.interval, right.interval)
    if left.trend == right.trend == _CONSTANT:
        return _Term(_CONSTANT, interval)
    # The signs of the partial derivatives by each operand, and whether the operator is undefined at a varying operand.
    left_sign: int | None
    right_sign: int | None
    is_partial = False
    match operator:
        case "+" | "min" | "max":
            left_sign, right_sign = 1, 1
        case "coalesce" if not left.trend.may_become_unknown:  # the same operand is selected before and after
            left_sign, right_sign = 1, 1
        case "-":
            left_sign, right_sign = 1, -1
        case "*":
            left_sign, right_sign = right.interval.sign, left.interval.sign
        case "/":
            left_sign = right.interval.sign
            right_sign = None if left_sign is None else _scale_direction(left.interval.sign, -1)
            is_partial = right.trend != _CONSTANT and right.interval.contains_zero
        case "**" if left.interval.low >= 0:
            left_sign = right.interval.sign
            right_sign = Interval(left.interval.low - 1, left.interval.high - 1).sign
            is_partial = left.interval.low == 0 and right.interval.low < 0
        case _:
            return _Term(_ARBITRARY, interval)
    direction = _add_directions(
        [_scale_direction(left.trend.direction, left_sign), _scale_direction(right.trend.direction, right_sign)]
    )
    may_become_unknown = is_partial or left.trend.may_become_unknown or right.trend.may_become_unknown
    return _Term(Trend(direction, may_become_unknown), interval)
