"""Selectors, each a test of one attribute, and complexes, their conjunctions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import MARKS, Column, Mask
from kbl.model.literals import format_word


@dataclass(frozen=True, slots=True)
class Among:
    """A set test: the value is in `values` or, if `negated`, not in it. A missing value passes only if `unknown`.

    Ordered and hierarchical selectors list leaves, and only `is known` is negated. On a numeric attribute the
    values are numbers as text; the usual ones there are `is unknown` and `is known`, which list nothing.
    """

    attribute: Attribute
    values: frozenset[str]
    negated: bool = False
    unknown: bool = False

    def __hash__(self) -> int:
        return hash((self.attribute.name, self.values, self.negated, self.unknown))

    def evaluate(self, column: Column) -> Mask:
        if self.attribute.numeric:
            satisfied = np.isin(column.data, self.get_numbers()) != self.negated
            return np.where(column.known, satisfied, self.unknown)
        codes = column.attribute.codes
        passes_by_code = np.full(len(codes) + len(MARKS), self.negated)
        passes_by_code[[codes[value] for value in self.values if value in codes]] = not self.negated
        passes_by_code[len(codes) :] = self.unknown
        return passes_by_code.take(column.data)

    def get_numbers(self) -> list[float]:
        """Return `values` of a numeric attribute as sorted floats."""
        return sorted(map(self.attribute.parse_value, self.values))

    def get_sorted_values(self) -> list[str]:
        """Return `values` in the order of the domain."""
        if self.attribute.numeric:
            return [self.attribute.format_value(number) for number in self.get_numbers()]
        codes = self.attribute.codes
        return sorted(self.values, key=lambda value: (codes.get(value, len(codes)), value))

    @property
    def size(self) -> int:
        value_count = len(self.values)
        if not (self.attribute.numeric or self.attribute.open):
            value_count = min(value_count, len(self.attribute.values) - value_count)
        return max(1, value_count)

    def __str__(self) -> str:
        name = format_word(self.attribute.name)
        if not self.values and self.negated != self.unknown:
            return f"[{name} is {'unknown' if self.unknown else 'known'}]"
        return _format_selector(self._format_test(name), self.unknown)

    def _format_test(self, name: str) -> str:
        attribute = self.attribute
        values = self.get_sorted_values()
        negated = self.negated
        if attribute.kind is Kind.ORDERED and len(values) > 1:
            first, last = attribute.codes[values[0]], attribute.codes[values[-1]]
            if last - first + 1 == len(values):
                if first == 0:
                    return f"{name} <= {format_word(values[-1])}"
                if last == len(attribute.values) - 1:
                    return f"{name} >= {format_word(values[0])}"
                return f"{format_word(values[0])} <= {name} <= {format_word(values[-1])}"
        if attribute.kind in (Kind.ORDERED, Kind.HIERARCHY) and values:
            values = _generalize_leaves(attribute, self.values)
            complement = _generalize_leaves(attribute, set(attribute.values) - self.values)
            if 0 < len(complement) < len(values):
                values = complement
                negated = True
        words = values if attribute.temporal else list(map(format_word, values))
        if len(words) == 1:
            return f"{name} {'!=' if negated else '='} {words[0]}"
        return f"{name} {'not in' if negated else 'in'} {{{', '.join(words)}}}"

    def to_dict(self) -> dict[str, Any]:
        test = {"attribute": self.attribute.name, "not_in" if self.negated else "in": self.get_sorted_values()}
        return test | {"unknown": True} if self.unknown else test


@dataclass(frozen=True, slots=True)
class Between:
    """A numeric value lies in an interval, by default (low, high]. At least one bound is finite."""

    attribute: Attribute
    low: float = -math.inf
    high: float = math.inf
    low_closed: bool = False
    high_closed: bool = True
    unknown: bool = False

    def __hash__(self) -> int:
        return hash((self.attribute.name, self.low, self.high, self.unknown))

    def evaluate(self, column: Column) -> Mask:
        mask, *other_masks = (
            _COMPARISONS[operator](column.data, bound) for operator, bound in self.get_bounds().items()
        )
        if other_masks:
            mask &= other_masks[0]
        return mask | np.isnan(column.data) if self.unknown else mask

    def get_bounds(self) -> dict[str, float]:
        """Return the finite bounds by their comparison operators, the lower first."""
        bounds = {">=" if self.low_closed else ">": self.low, "<=" if self.high_closed else "<": self.high}
        return {operator: bound for operator, bound in bounds.items() if math.isfinite(bound)}

    @property
    def size(self) -> int:
        return math.isfinite(self.low) + math.isfinite(self.high)

    def __str__(self) -> str:
        name = format_word(self.attribute.name)
        match [(operator, self.attribute.format_value(bound)) for operator, bound in self.get_bounds().items()]:
            case [(">=", low), ("<=", high)] if low == high:
                test = f"{name} = {low}"
            case [(low_operator, low), (high_operator, high)]:
                test = f"{low} {low_operator.replace('>', '<')} {name} {high_operator} {high}"
            case bounds:
                test = " ".join([name, *bounds[0]])
        return _format_selector(test, self.unknown)

    def to_dict(self) -> dict[str, Any]:
        bounds = {operator: self.attribute.to_json_value(bound) for operator, bound in self.get_bounds().items()}
        return {"attribute": self.attribute.name, **bounds, **({"unknown": True} if self.unknown else {})}


Selector = Among | Between
Complex = tuple[Selector, ...]

_COMPARISONS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}


def among(attribute: Attribute, values: Iterable[str], unknown: bool = False, unseen: bool | None = None) -> Among:
    """Return the selector for `values` of a symbolic `attribute`, negated if that lists fewer values.

    In an open domain the two forms differ on undeclared values. `unseen`, if given, says whether those pass.
    """
    value_set = frozenset(values)
    if attribute.kind is not Kind.NOMINAL:
        return Among(attribute, value_set, False, unknown)
    negated = unseen if attribute.open and unseen is not None else 2 * len(value_set) > len(attribute.values)
    return Among(attribute, frozenset(attribute.values) - value_set if negated else value_set, negated, unknown)


def format_complex(selectors: Complex) -> str:
    """Return a complex in the syntax of rules. The empty complex, which covers every case, is `[]`."""
    return "".join(map(str, selectors)) or "[]"


def _format_selector(test: str, unknown: bool) -> str:
    return f"[{test} or unknown]" if unknown else f"[{test}]"


def _generalize_leaves(attribute: Attribute, leaves: Iterable[str]) -> list[str]:
    """Return the fewest hierarchy nodes that cover exactly `leaves`, in the order of the domain."""
    remaining = set(leaves)
    groups = set()
    for group, members in attribute.groups.items():
        if len(members) > 1 and members <= remaining:
            remaining -= members
            groups.add(group)
    order = [node for node, _ in attribute.nodes] or attribute.values
    return [node for node in order if node in remaining or node in groups]
