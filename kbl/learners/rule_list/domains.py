"""The observed domain of each attribute: which sets of values the search tests, and their description lengths.

Both classes have the same interface. A set of values is a sequence of codes.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.rule_list.coded_cells import CodeWeights
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.model.selectors import Between, Selector, among

type ObservedDomain = NumericDomain | SymbolicDomain
type CodeConstraint = tuple[Sequence[int], bool]  # a set of codes, and whether the value must be in it or outside it

MAX_INITIAL_CUTS = 32
_QUANTILE_FRACTIONS = np.arange(1, 24) / 24  # the cuts at equal frequencies
_RANK_CUT_COUNT = 8  # the cuts at equal ranks among the distinct values, which resolve sparse tails
_MAX_SINGLE_VALUE_TESTS = 100  # only the most frequent values of a nominal attribute are tested individually
_MIN_SUBSET_VALUE_WEIGHT = 10  # any other value needs this weight to appear in a subset
_MIN_VALUES_FOR_SUBSETS = 4  # with fewer, every subset is one value or its complement
_MAX_VALUES_FOR_ALL_SUBSETS = 5
_BITS_PER_EXTRA_VALUE = 2


class NumericDomain:
    """A numeric attribute. A code is a rank among the distinct values, and each tested set is a range from 0."""

    def __init__(
        self, attribute: Attribute, distinct_values: Array, sample_codes: Array, has_missing_cells: bool
    ) -> None:
        self.attribute = attribute
        self.distinct_values = distinct_values
        self.value_count = len(distinct_values)
        self.has_unknowns = has_missing_cells and self.value_count > 0
        self.initial_code_sets = [*map(range, self._choose_initial_cuts(sample_codes))]

    def _choose_initial_cuts(self, sample_codes: Array) -> Iterable[int]:
        """Return, for each cut, the number of distinct values below it."""
        value_count = self.value_count
        if value_count - 1 <= MAX_INITIAL_CUTS:
            return range(1, value_count)
        cuts = {value_count * step // (_RANK_CUT_COUNT + 1) for step in range(1, _RANK_CUT_COUNT + 1)}
        ranks = np.sort(sample_codes[sample_codes >= 0] if self.has_unknowns else sample_codes)
        if len(ranks):
            cuts.update((ranks[(_QUANTILE_FRACTIONS * len(ranks)).astype(np.intp)] + 1).tolist())
        return sorted(cuts - {value_count})

    def compute_description_length(self, code_count: int) -> float:
        """Return the bits needed to identify a set of `code_count` codes among the attribute's tests."""
        return math.log2(min(MAX_INITIAL_CUTS, self.value_count - 1))

    def find_allowed_codes(self, constraints: Sequence[CodeConstraint]) -> Sequence[int]:
        """Return the codes that satisfy all `constraints`."""
        start = max((len(codes) for codes, is_inside in constraints if not is_inside), default=0)
        stop = min((len(codes) for codes, is_inside in constraints if is_inside), default=self.value_count)
        return range(start, stop)

    def build_selector(self, allowed_codes: Sequence[int], allows_unknown: bool) -> Selector:
        start = allowed_codes[0]
        stop = allowed_codes[-1] + 1
        low = self._choose_threshold_below(start) if start > 0 else -math.inf
        high = self._choose_threshold_below(stop) if stop < self.value_count else math.inf
        return Between(self.attribute, low, high, unknown=allows_unknown)

    def find_accepted_codes(self, selector: Selector) -> Sequence[int]:
        """Return the codes of the values that `selector` accepts, in ascending order."""
        codes = np.flatnonzero(selector.evaluate(Column(self.attribute, self.distinct_values)))
        return range(codes[0], codes[-1] + 1) if len(codes) else ()

    def _choose_threshold_below(self, code: int) -> float:
        return choose_threshold(self.attribute, self.distinct_values[code - 1], self.distinct_values[code])


class SymbolicDomain:
    """A symbolic attribute. The tested sets are values, subsets, hierarchy groups, or prefixes of its order."""

    def __init__(self, attribute: Attribute, weights: CodeWeights, has_missing_cells: bool) -> None:
        self.attribute = attribute
        self.value_count = len(attribute.values)
        codes = weights.total.nonzero()[0]
        if len(codes) > _MAX_SINGLE_VALUE_TESTS and attribute.kind is Kind.NOMINAL:
            codes = np.sort(np.argsort(-weights.total, kind="stable")[:_MAX_SINGLE_VALUE_TESTS])
        self._observed_codes: list[int] = codes.tolist()
        self.has_unknowns = has_missing_cells and bool(self._observed_codes)
        self.initial_code_sets = list(dict.fromkeys(self._generate_code_sets(weights)))

    def _generate_code_sets(self, weights: CodeWeights) -> Iterator[Sequence[int]]:
        attribute = self.attribute
        observed_codes = self._observed_codes
        if attribute.kind is Kind.ORDERED:
            yield from (range((below + above + 1) // 2) for below, above in pairwise(observed_codes))
            return

        for leaves in attribute.groups.values():
            group = tuple(sorted(attribute.codes[leaf] for leaf in leaves))
            if 0 < len(set(group).intersection(observed_codes)) < len(observed_codes):
                yield group

        is_last_value_redundant = self.value_count <= 2 or len(observed_codes) == 1
        single_codes = observed_codes[:-1] if is_last_value_redundant else observed_codes
        yield from ((code,) for code in single_codes)

        if attribute.kind is Kind.HIERARCHY or len(observed_codes) < _MIN_VALUES_FOR_SUBSETS:
            return
        if len(observed_codes) <= _MAX_VALUES_FOR_ALL_SUBSETS:
            yield from combinations(observed_codes, 2)
        else:
            yield from self._generate_class_ordered_subsets(weights)

    def _generate_class_ordered_subsets(self, weights: CodeWeights) -> Iterator[Sequence[int]]:
        """Sort the values by their proportion of the majority class, and yield the smaller side of the widest gaps."""
        is_eligible = weights.total >= _MIN_SUBSET_VALUE_WEIGHT
        is_eligible[self._observed_codes] = True
        codes = is_eligible.nonzero()[0]
        proportions = weights.in_majority_class[codes] / weights.total[codes]
        order = proportions.argsort(kind="stable")
        sorted_codes = codes[order].tolist()
        negated_gaps = proportions[order[:-1]] - proportions[order[1:]]
        for cut in sorted((negated_gaps.argsort(kind="stable")[:MAX_INITIAL_CUTS] + 1).tolist()):
            smaller_side = sorted_codes[:cut] if 2 * cut <= len(sorted_codes) else sorted_codes[cut:]
            yield tuple(sorted(smaller_side))

    def compute_description_length(self, code_count: int) -> float:
        """Return the bits needed to identify a set of `code_count` codes among the attribute's tests."""
        if self.value_count <= _MAX_SINGLE_VALUE_TESTS:
            observed_count = max(2, len(self._observed_codes))
        else:
            observed_count = self.value_count
        if self.attribute.kind is Kind.ORDERED or observed_count == 2:
            return math.log2(observed_count - 1)
        if self.attribute.kind is Kind.HIERARCHY:
            return math.log2(self.value_count / code_count)
        subset_count = max(2, math.comb(observed_count, code_count))
        return math.log2(subset_count) + _BITS_PER_EXTRA_VALUE * (code_count - 1)

    def find_allowed_codes(self, constraints: Sequence[CodeConstraint]) -> Sequence[int]:
        """Return the codes that satisfy all `constraints`."""
        allowed_codes = set(range(self.value_count))
        for codes, is_inside in constraints:
            allowed_codes = allowed_codes.intersection(codes) if is_inside else allowed_codes.difference(codes)
        return sorted(allowed_codes)

    def build_selector(self, allowed_codes: Sequence[int], allows_unknown: bool) -> Selector:
        return among(self.attribute, (self.attribute.values[code] for code in allowed_codes), allows_unknown)

    def find_accepted_codes(self, selector: Selector) -> Sequence[int]:
        """Return the codes of the values that `selector` accepts, in ascending order."""
        return np.flatnonzero(selector.evaluate(Column(self.attribute, np.arange(self.value_count)))).tolist()
