"""The algebra of selectors on one attribute: satisfiability, intersection, complement and normal form.

On a numeric attribute, the operands that are `Among` must be `is known` or `is unknown`.
"""

import math
from dataclasses import replace

from kbl.model.attributes import Attribute, Kind
from kbl.model.selectors import Among, Between, Selector, among


def make_known_selector(attribute: Attribute) -> Among:
    """Return `[attribute is known]`. Kinds whose selectors are never negated list every value."""
    if attribute.kind in (Kind.ORDERED, Kind.HIERARCHY, Kind.BOOLEAN):
        return Among(attribute, frozenset(attribute.values))
    return Among(attribute, frozenset(), negated=True)


def is_satisfiable(selector: Selector) -> bool:
    """Return whether any cell, known or unknown, satisfies `selector`."""
    if isinstance(selector, Between) or selector.unknown:
        return True
    if not selector.negated:
        return bool(selector.values)
    attribute = selector.attribute
    return attribute.open or attribute.numeric or not selector.values.issuperset(attribute.values)


def intersect_selectors(left: Selector, right: Selector) -> Selector | None:
    """Return the selector that holds where both do, or None if no cell satisfies both.

    >>> x = Attribute("x", Kind.NUMBER)
    >>> print(intersect_selectors(Between(x, low=1, low_closed=True), Between(x, high=1)))
    [x = 1]
    """
    unknown = left.unknown and right.unknown
    intersection: Selector
    match left, right:
        case Among() as first_set, Among() as second_set:
            intersection = _intersect_value_sets(first_set, second_set, unknown)
        case Between() as first_interval, Between() as second_interval:
            intersection = _intersect_intervals(first_interval, second_interval, unknown)
        case (Among() as presence, interval) | (interval, Among() as presence):
            intersection = replace(interval if presence.negated else presence, unknown=unknown)
    return intersection if is_satisfiable(intersection) else None


def _intersect_value_sets(left: Among, right: Among, unknown: bool) -> Among:
    attribute = left.attribute
    if left.negated and right.negated:
        excluded = left.values | right.values
        if attribute.open or attribute.numeric:
            return Among(attribute, excluded, negated=True, unknown=unknown)
        return among(attribute, set(attribute.values) - excluded, unknown)
    if left.negated:
        return Among(attribute, right.values - left.values, unknown=unknown)
    if right.negated:
        return Among(attribute, left.values - right.values, unknown=unknown)
    return Among(attribute, left.values & right.values, unknown=unknown)


def _intersect_intervals(left: Between, right: Between, unknown: bool) -> Selector:
    # Of two equal bounds, the open one is the tighter.
    low, low_open = max((left.low, not left.low_closed), (right.low, not right.low_closed))
    high, high_closed = min((left.high, left.high_closed), (right.high, right.high_closed))
    if low > high or (low == high and (low_open or not high_closed)):
        return Among(left.attribute, frozenset(), unknown=unknown)
    return Between(left.attribute, low, high, not low_open, high_closed, unknown)


def complement_selector(selector: Selector) -> list[Selector]:
    """Return selectors whose disjunction holds exactly where `selector` does not."""
    attribute, unknown = selector.attribute, not selector.unknown
    if isinstance(selector, Between):
        parts: list[Selector] = []
        if math.isfinite(selector.low):
            parts.append(Between(attribute, high=selector.low, high_closed=not selector.low_closed, unknown=unknown))
        if math.isfinite(selector.high):
            parts.append(Between(attribute, low=selector.high, low_closed=not selector.high_closed, unknown=unknown))
        return parts
    if attribute.kind is Kind.NOMINAL or attribute.numeric:
        return [Among(attribute, selector.values, not selector.negated, unknown)]
    return [Among(attribute, frozenset(attribute.values) - selector.values, unknown=unknown)]


def normalize_selector[S: Selector](selector: S) -> S | Among:
    """Return the equivalent selector that lists fewest values, among the forms that its attribute's kind allows."""
    attribute = selector.attribute
    if not isinstance(selector, Among) or attribute.numeric:
        return selector
    if attribute.kind is Kind.NOMINAL:
        is_normal = attribute.open or 2 * len(selector.values) < len(attribute.values)
    else:
        is_normal = not selector.negated
    if is_normal:
        return selector
    values = set(attribute.values) - selector.values if selector.negated else selector.values
    return among(attribute, values, selector.unknown)
