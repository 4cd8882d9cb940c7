"""The domain of one attribute, partitioned into the *segments* that a given set of selectors can distinguish.

A set of segments is a *mask*: an integer with one bit for each segment, in domain order, and the highest bit for
unknown. A value has its column representation: a code or a number.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from decimal import ROUND_CEILING, Context, Decimal
from itertools import count

import numpy as np

from kbl.analysis.cases.bitmasks import iter_bit_runs, iter_set_bits, make_range_mask
from kbl.model import literals, times
from kbl.model.attributes import KINDS_IN_SECONDS, Attribute, Kind
from kbl.model.columns import MARKS, UNKNOWN, Array, Column
from kbl.model.rules import include_operands
from kbl.model.selectors import Among, Between, Complex, Selector, among

type Cut = tuple[float, bool]  # a bound, and whether the bound itself is above the cut

_MIN_DIGITS = 3  # the significant digits of a generated number
_MAX_DIGITS = 16  # the decimal precision of a float
_NEAR_ZERO = 1e-300  # a positive number below this is the successor of an exclusive bound at 0


class Dimension(ABC):
    """A partitioned domain. `ordinary_mask` has the segments that are neither unknown nor unseen values."""

    unknown_value: float  # the column representation of an unknown cell

    def __init__(self, attribute: Attribute, segment_count: int, has_unseen_segment: bool = False) -> None:
        self.attribute = attribute
        self.unknown_mask = 1 << segment_count
        self.known_mask = self.unknown_mask - 1
        self.full_mask = self.known_mask | self.unknown_mask
        self.ordinary_mask = self.known_mask >> 1 if has_unseen_segment else self.known_mask

    def to_mask(self, selector: Selector) -> int:
        """Return the segments that satisfy `selector`."""
        mask = self._get_listed_mask(selector)
        if isinstance(selector, Among) and selector.negated:
            mask ^= self.known_mask
        return mask | self.unknown_mask if selector.unknown else mask

    def find_nearest_value(self, mask: int, value: float) -> float:
        """Return `value` if `mask` contains it, else a near and round known value in `mask`, else unknown."""
        if mask >> self.find_segment(value) & 1:
            return value
        known_mask = mask & self.known_mask
        return self._find_nearest_known_value(known_mask, value) if known_mask else self.unknown_value

    def find_expressible_subset(self, mask: int, seed_mask: int) -> int:
        """Return a subset of `mask` that selectors express exactly and that intersects `seed_mask`, another subset."""
        return mask

    @abstractmethod
    def find_segment(self, value: float) -> int:
        """Return the index of the segment that contains `value`."""

    @abstractmethod
    def find_segments(self, column: Column) -> Array:
        """Return the segment of each cell of `column`, whose open domain may list other values."""

    @abstractmethod
    def count_values(self, mask: int) -> int:
        """Return the number of values in a finite `mask`."""

    @abstractmethod
    def to_selectors(self, mask: int, context_mask: int) -> Complex:
        """Return selectors for `mask`. Their result on segments outside `context_mask` is unspecified."""

    @abstractmethod
    def make_column(self, values: Array) -> Column:
        """Return a column of this dimension's attribute with `values`."""

    @abstractmethod
    def _get_listed_mask(self, selector: Selector) -> int:
        """Return the segments that `selector` names, ignoring its negation and `or unknown`."""

    @abstractmethod
    def _find_nearest_known_value(self, mask: int, value: float) -> float: ...


class SymbolicDimension(Dimension):
    """One segment for each value and, in an open domain, one for all unseen values."""

    unknown_value = UNKNOWN

    def __init__(self, attribute: Attribute, selectors: Iterable[Selector]) -> None:
        self._column_attribute = attribute  # in an open domain, it also has a placeholder for unseen values
        if attribute.open:
            tested_values = {*selector.values for selector in selectors if isinstance(selector, Among)}
            values = (*attribute.values, *sorted(tested_values - attribute.codes.keys()))
            attribute = replace(attribute, values=values or ("any",))  # an empty domain would have no ordinary case
            candidates = (f"other{suffix or ''}" for suffix in count())
            placeholder = next(name for name in candidates if name not in attribute.codes)
            self._column_attribute = replace(attribute, values=(*attribute.values, placeholder))
        super().__init__(attribute, len(self._column_attribute.values), has_unseen_segment=attribute.open)

    def find_segment(self, value: float) -> int:
        return int(value) if value >= 0 else len(self._column_attribute.values)

    def find_segments(self, column: Column) -> Array:
        unseen_segment = len(self.attribute.values)
        segments = [self.attribute.codes.get(value, unseen_segment) for value in column.attribute.values]
        return np.array([*segments, *[self.find_segment(UNKNOWN)] * len(MARKS)])[column.data]

    def count_values(self, mask: int) -> int:
        return mask.bit_count()

    def to_selectors(self, mask: int, context_mask: int) -> Complex:
        values = [self.attribute.values[code] for code in iter_set_bits(mask & self.ordinary_mask)]
        unseen_mask = self.known_mask ^ self.ordinary_mask
        accepts_unseen = bool(mask & unseen_mask) if context_mask & unseen_mask else None
        return (among(self.attribute, values, unknown=bool(mask & self.unknown_mask), unseen=accepts_unseen),)

    def make_column(self, values: Array) -> Column:
        return Column(self._column_attribute, values.astype(np.int32))

    def _get_listed_mask(self, selector: Selector) -> int:
        assert isinstance(selector, Among)
        codes = self.attribute.codes
        return sum(1 << codes[value] for value in selector.values if value in codes)

    def _find_nearest_known_value(self, mask: int, value: float) -> float:
        origin = max(value, 0) if self.attribute.kind is Kind.ORDERED else 0
        return min(iter_set_bits(mask), key=lambda code: abs(code - origin))


def get_intervals(selector: Selector) -> list[tuple[Cut, Cut]]:
    """Return the lower and upper cut of each interval that a numeric `selector` names."""
    if isinstance(selector, Between):
        return [((selector.low, selector.low_closed), (selector.high, not selector.high_closed))]
    return [((number, True), (number, False)) for number in selector.get_numbers()]


def get_first_value_above(cut: Cut, is_integral: bool) -> float:
    """Return the smallest float above `cut`, or the smallest integer if `is_integral`."""
    bound, includes_bound = cut
    if math.isinf(bound):
        return bound
    value = bound if includes_bound else math.nextafter(bound, math.inf)
    return float(math.ceil(value)) if is_integral else value


def has_integral_values(attribute: Attribute) -> bool:
    """Return whether all values are integers, including those derived from unseen values of an open integer."""
    return attribute.kind is Kind.DATE or (
        attribute.kind is Kind.INTEGER and not any(operand.may_widen for operand in include_operands([attribute]))
    )


class NumericDimension(Dimension):
    """One segment for each interval between adjacent cuts: segment `k` is `starts[k] <= value < starts[k + 1]`."""

    unknown_value = math.nan

    def __init__(self, attribute: Attribute, selectors: Iterable[Selector]) -> None:
        self.is_integral = has_integral_values(attribute)
        low, high = -math.inf, math.inf
        if attribute.kind is Kind.DATE:
            low, high = literals.to_epoch_days(date.min), literals.to_epoch_days(date.max)
        elif attribute.kind is Kind.TIMESTAMP:
            low, high = times.MIN_TIMESTAMP, times.MAX_TIMESTAMP
        elif attribute.kind is Kind.TIME:
            low, high = 0.0, math.nextafter(times.SECONDS_PER_DAY, 0)
        low = get_first_value_above((low if attribute.low is None else attribute.low, True), self.is_integral)
        high = get_first_value_above((high if attribute.high is None else attribute.high, False), self.is_integral)
        cuts = [*interval for selector in selectors for interval in get_intervals(selector)]
        # Of equivalent cuts, such as `< 3` and `<= 2` on an integer, the first one is kept for output.
        self._cut_by_start = {get_first_value_above(cut, self.is_integral): cut for cut in reversed(cuts)}
        self.starts = [low, *sorted(start for start in self._cut_by_start if low < start < high), high]
        super().__init__(attribute, len(self.starts) - 1)
        if attribute.kind is Kind.INTEGER and not self.is_integral:  # a fraction is an unseen value
            fractional_segments = np.flatnonzero(np.ceil(self.starts[:-1]) >= self.starts[1:]).tolist()
            self.ordinary_mask ^= sum(1 << segment for segment in fractional_segments)

    def find_segment(self, value: float) -> int:
        """Return the index of the segment that contains `value`. A value outside the domain counts as unknown."""
        return (bisect_right(self.starts, value) - 1) % len(self.starts)

    def find_segments(self, column: Column) -> Array:
        return np.array([self.find_segment(value) for value in column.data.tolist()], int)

    def find_overlapping_segments(self, low: float, high: float) -> int:
        """Return the mask of the segments that have a value in `low..high`."""
        start = max(0, bisect_right(self.starts, low) - 1)
        return make_range_mask(start, bisect_right(self.starts, high)) & self.known_mask

    def count_values(self, mask: int) -> int:
        return sum(int(maximum) - int(minimum) + 1 for minimum, maximum in self._iter_value_ranges(mask))

    def find_expressible_subset(self, mask: int, seed_mask: int) -> int:
        run_masks = (make_range_mask(start, stop) for start, stop in iter_bit_runs(mask & self.known_mask))
        seed_run = next((run_mask for run_mask in run_masks if run_mask & seed_mask), 0)
        return seed_run | (mask & self.unknown_mask)

    def to_selectors(self, mask: int, context_mask: int) -> Complex:
        """Return selectors for a superset of `mask`: a conjunction can exclude single values, but no inner interval."""
        known_mask = mask & self.known_mask
        accepts_unknown = bool(mask & self.unknown_mask)
        if not known_mask:
            return (Among(self.attribute, frozenset(), unknown=accepts_unknown),)
        start = next(iter_set_bits(known_mask))
        stop = known_mask.bit_length()
        hull_mask = make_range_mask(start, stop)
        is_value_list = hull_mask != known_mask or known_mask.bit_count() == 1
        if is_value_list and all(map(self._is_singleton, iter_set_bits(known_mask))):
            return (self._list_singletons(known_mask, negated=False, unknown=accepts_unknown),)
        exclusions = self._list_singletons(hull_mask ^ known_mask, negated=True, unknown=accepts_unknown)
        if hull_mask == self.known_mask:
            return (exclusions,)
        interval = self._make_interval(start, stop, accepts_unknown)
        return (interval, exclusions) if exclusions.values else (interval,)

    def make_column(self, values: Array) -> Column:
        return Column(self.attribute, values.astype(float))

    def _get_listed_mask(self, selector: Selector) -> int:
        mask = 0
        for interval in get_intervals(selector):
            start, stop = (
                max(0, bisect_right(self.starts, get_first_value_above(cut, self.is_integral)) - 1) for cut in interval
            )
            mask |= make_range_mask(start, stop)
        return mask

    def _find_nearest_known_value(self, mask: int, value: float) -> float:
        origin = 0 if math.isnan(value) else value
        integer_mask = mask & self.ordinary_mask if self.attribute.kind in (Kind.INTEGER, Kind.DATE) else 0
        round_up = _round_up_seconds if self.attribute.kind in KINDS_IN_SECONDS else _round_up_within

        def clamp_origin(minimum: float, maximum: float) -> float:
            if integer_mask:
                return float(min(max(np.round(origin), np.ceil(minimum)), np.floor(maximum)))
            if minimum <= origin <= maximum:
                return origin
            if origin < minimum:
                return round_up(minimum, maximum)
            return 0 - round_up(-maximum, -minimum)  # a unary minus could give -0.0

        candidates = (clamp_origin(*bounds) for bounds in self._iter_value_ranges(integer_mask or mask))
        return min(candidates, key=lambda candidate: abs(candidate - origin))

    def _iter_value_ranges(self, mask: int) -> Iterator[tuple[float, float]]:
        """Yield the minimum and maximum value of each run of segments in `mask`."""
        step = 1 if self.is_integral else 0
        for start, stop in iter_bit_runs(mask):
            end = self.starts[stop]
            yield self.starts[start], end if math.isinf(end) else min(end - step, math.nextafter(end, -math.inf))

    def _is_singleton(self, segment: int) -> bool:
        return get_first_value_above((self.starts[segment], False), self.is_integral) == self.starts[segment + 1]

    def _make_interval(self, start: int, stop: int, unknown: bool) -> Between:
        """Return the selector for the segments in `range(start, stop)`, unbounded at the ends of the domain."""
        low, low_closed = self._cut_by_start[self.starts[start]] if start > 0 else (-math.inf, False)
        high, high_open = self._cut_by_start[self.starts[stop]] if stop < len(self.starts) - 1 else (math.inf, False)
        return Between(self.attribute, low, high, low_closed=low_closed, high_closed=not high_open, unknown=unknown)

    def _list_singletons(self, mask: int, negated: bool, unknown: bool) -> Among:
        """Return the selector that lists the single-valued segments of `mask`."""
        segments = filter(self._is_singleton, iter_set_bits(mask))
        values = frozenset(self.attribute.format_value(self.starts[segment]) for segment in segments)
        return Among(self.attribute, values, negated, unknown)


def _round_up_within(minimum: float, maximum: float) -> float:
    """Return a number with few digits in `minimum..maximum`, at or slightly above `minimum`."""
    if len(repr(minimum)) < len(repr(math.nextafter(minimum, -math.inf))):  # an inclusive bound, already round
        return minimum
    candidates = []
    if 0 < minimum < _NEAR_ZERO:
        candidates += [10.0**-exponent for exponent in range(_MAX_DIGITS + 1)]
    exact = Decimal(repr(minimum))
    candidates += [float(Context(digits, ROUND_CEILING).plus(exact)) for digits in range(_MIN_DIGITS, _MAX_DIGITS + 1)]
    return next((number for number in candidates if number <= maximum and math.isfinite(number)), minimum)


def _round_up_seconds(minimum: float, maximum: float) -> float:
    """Return the first whole minute in `minimum..maximum`, or else the first whole second, or else a fraction."""
    for step in (times.SECONDS_PER_MINUTE, 1):
        rounded = float(-(-minimum // step) * step) + 0.0  # converts -0.0 to 0.0
        if minimum <= rounded <= maximum:
            return rounded
    return _round_up_within(minimum, maximum)


def make_dimension(attribute: Attribute, selectors: Iterable[Selector] = ()) -> Dimension:
    """Return the domain of `attribute`, partitioned at the bounds and values of `selectors`."""
    if attribute.numeric:
        return NumericDimension(attribute, selectors)
    return SymbolicDimension(attribute, selectors)
