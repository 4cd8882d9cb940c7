"""The selectors on the branches of a test."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import itemgetter

from kbl.learners.trees.features import Feature
from kbl.learners.trees.kernels.arrays import GAP_SEGMENT, MULTIWAY
from kbl.model.selector_algebra import intersect_selectors, normalize_selector
from kbl.model.selectors import Among, Between, Complex, Selector, among

type Branch = tuple[int, Selector]  # the index of a child among its siblings, and the selector that leads to it

_MAX_EMPTY_LEAVES = 20  # up to this many values that are absent from a node get a branch each


def build_symbolic_branches(feature: Feature, bounds: Sequence[int], children: Sequence[int]) -> Sequence[Branch]:
    """Return the branches of a test of a symbolic feature, whose segments have these `bounds` and `children`."""
    missing_child = _find_missing_child(feature, bounds, children)
    if not feature.has_threshold:
        return _build_value_branches(feature, bounds, children, missing_child)
    first_upper_code = bounds[GAP_SEGMENT] + 1
    code_ranges = [range(first_upper_code), range(first_upper_code, feature.code_count)]
    return [
        (child, among(feature.attribute, feature.decode_values(codes), child == missing_child))
        for child, codes in enumerate(code_ranges)
    ]


def build_numeric_branches(
    feature: Feature, bounds: Sequence[int], children: Sequence[int], threshold: float
) -> Sequence[Branch]:
    """Like `build_symbolic_branches`, for a numeric feature."""
    attribute = feature.attribute
    if threshold == -math.inf:  # the test separates missing from known values
        return [(0, Among(attribute, frozenset(), unknown=True)), (1, Among(attribute, frozenset(), negated=True))]
    missing_child = _find_missing_child(feature, bounds, children)
    return [
        (0, Between(attribute, high=threshold, unknown=missing_child == 0)),
        (1, Between(attribute, low=threshold, unknown=missing_child == 1)),
    ]


def _find_missing_child(feature: Feature, bounds: Sequence[int], children: Sequence[int]) -> int | None:
    """Return the child that accepts missing values, or None if `feature` had none in training."""
    return children[bisect_left(bounds, feature.first_code - 1)] if feature.has_missing else None


def _build_value_branches(
    feature: Feature, bounds: Sequence[int], children: Sequence[int], missing_child: int | None
) -> Sequence[Branch]:
    """Return the branches of a test without a threshold. The last segment's child takes all unlisted values."""
    attribute = feature.attribute
    default_child = children[-1]
    codes_by_child: dict[int, list[int]] = {}
    for code, child in zip(bounds[1:], children[1:]):
        if child != default_child:
            codes_by_child.setdefault(child, []).append(code)
    branches = [
        (child, among(attribute, feature.decode_values(codes), child == missing_child, unseen=False))
        for child, codes in codes_by_child.items()
    ]

    listed_codes = {code for codes in codes_by_child.values() for code in codes if code >= feature.first_code}
    unlisted_count = feature.value_count - len(listed_codes)
    has_single_values = sum(map(len, codes_by_child.values())) == len(codes_by_child)
    is_multiway = feature.split_kind == MULTIWAY
    accepts_missing = default_child == missing_child
    if (unlisted_count == 1 and has_single_values) or (is_multiway and unlisted_count <= _MAX_EMPTY_LEAVES):
        code_groups = [[code] for code in range(feature.first_code, feature.code_count) if code not in listed_codes]
        for index, codes in enumerate(code_groups or [[]]):
            selector = among(attribute, feature.decode_values(codes), accepts_missing and index == 0, unseen=False)
            branches.append((default_child, selector))
    else:
        complement = Among(
            attribute, frozenset(feature.decode_values(listed_codes)), negated=True, unknown=accepts_missing
        )
        branches.append((default_child, normalize_selector(complement)))

    if is_multiway:  # in domain order, which puts the empty leaves among the others
        return sorted(branches, key=lambda branch: _get_first_code(branch[1]))
    return sorted(branches, key=itemgetter(0))


def _get_first_code(selector: Among) -> float:
    codes = selector.attribute.codes
    return math.inf if selector.negated else min((codes[value] for value in selector.values), default=math.inf)


def conjoin_selectors(left: Selector, right: Selector) -> Selector | None:
    """Return the normal form of the intersection of two selectors of one attribute, or None if it is empty."""
    intersection = intersect_selectors(left, right)
    return intersection and normalize_selector(intersection)


def merge_selectors(selectors: Iterable[Selector]) -> Complex:
    """Return one selector per attribute: the conjunction of its `selectors`."""
    merged: dict[str, Selector] = {}
    for selector in selectors:
        name = selector.attribute.name
        conjunction = conjoin_selectors(merged[name], selector) if name in merged else None
        merged[name] = conjunction or selector
    return tuple(merged.values())
