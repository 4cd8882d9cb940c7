"""Structural properties of formulas, and the inversion of monotone ones."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.formulas import COALESCE, Formula, Operand, list_required_operands
from kbl.model.selectors import Among, Between, Selector

IDENTITY_OPERATOR = ""

_MONOTONE_OPERATORS = frozenset({IDENTITY_OPERATOR, "negate", "+", "-", "*", "/", "min", "max"})
_TOTAL_OPERATORS = frozenset({IDENTITY_OPERATOR, "negate", "+", "-", "*", "min", "max", "abs", "sin", "cos", "tanh"})
_MAX_MAGNITUDE = 1e150  # the range in which a formula is inverted; a product of two such numbers does not overflow


def get_leaves(operand: Operand) -> list[Operand]:
    """Return the attributes, selectors and constants of `operand`, with repetitions."""
    return [node for node in _iter_nodes(operand) if not isinstance(node, Formula)]


def make_unknown_test(attribute: Attribute) -> Selector:
    return Among(attribute, frozenset(), unknown=True)


def is_total(formula: Formula) -> bool:
    """Return whether `formula` is defined wherever all of `list_required_operands(formula)` are known."""
    if formula.operator == COALESCE:
        return any(_is_total_operand(operand) and not list_required_operands(operand) for operand in formula.operands)
    return formula.operator in _TOTAL_OPERATORS and all(map(_is_total_operand, formula.operands))


def _is_total_operand(operand: Operand) -> bool:
    return not isinstance(operand, Formula) or is_total(operand)


def find_monotone_operand(formula: Formula) -> Attribute | None:
    """Return the numeric attribute that is the only variable of `formula`, if it occurs once and monotonically."""
    match [leaf for leaf in get_leaves(formula) if isinstance(leaf, Attribute | Among | Between)]:
        case [Attribute(numeric=True) as operand]:
            if not _get_operators(formula) <= _MONOTONE_OPERATORS or _has_attribute_in_divisor(formula):
                return None
            extremes = _evaluate_at(formula, np.array([-_MAX_MAGNITUDE, _MAX_MAGNITUDE]))
            return None if np.isnan(extremes).any() else operand
    return None


def evaluate_constant(formula: Formula) -> float:
    """Return the value of a formula without attributes."""
    return float(_evaluate_at(formula, np.zeros(0)))


def invert_threshold(formula: Formula, operand: Attribute, threshold: float) -> Selector:
    """Return the selector on `operand` that is equivalent to `formula >= threshold`, for a monotone `formula`.

    The bound is found by bisection, so that it has the same rounding errors as a prediction.
    """

    def reaches_threshold(value: float) -> bool:
        return bool(_evaluate_at(formula, np.array(value)) >= threshold)

    low, high = -_MAX_MAGNITUDE, _MAX_MAGNITUDE
    holds_at_high = reaches_threshold(high)
    if reaches_threshold(low) == holds_at_high:
        return Among(operand, frozenset(), negated=holds_at_high)
    while (middle := _find_median_float(low, high)) not in (low, high):
        if reaches_threshold(middle) == holds_at_high:
            high = middle
        else:
            low = middle
    return Between(operand, high, low_closed=True) if holds_at_high else Between(operand, high=low)


def _iter_nodes(operand: Operand) -> Iterator[Operand]:
    """Yield the nodes of the expression tree in pre-order."""
    yield operand
    if isinstance(operand, Formula):
        for child in operand.operands:
            yield from _iter_nodes(child)


def _get_operators(formula: Formula) -> set[str]:
    return {node.operator for node in _iter_nodes(formula) if isinstance(node, Formula)}


def _has_attribute_in_divisor(formula: Formula) -> bool:
    divisors = [
        *node.operands[1:] for node in _iter_nodes(formula) if isinstance(node, Formula) and node.operator == "/"
    ]
    return any(isinstance(leaf, Attribute) for divisor in divisors for leaf in get_leaves(divisor))


def _evaluate_at(formula: Formula, values: Array) -> Array:
    """Evaluate `formula` with `values` for its only attribute."""
    return formula.evaluate(partial(Column, data=values))


def _find_median_float(low: float, high: float) -> float:
    """Return the median of the representable floats in `low..high`, or 0 if the signs differ."""
    if low < 0 < high:
        return 0.0
    low_bits, high_bits = np.abs([low, high]).view(np.int64).tolist()
    return math.copysign(np.int64((low_bits + high_bits) // 2).view(float), low + high)
