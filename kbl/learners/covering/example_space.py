"""Examples and complexes encoded as bitsets, so that a conjunction is one `&`.

A selector restricts one attribute to a set of values, and a complex is a conjunction of selectors. In a set of
examples, bit i stands for row i. In a set of one attribute's values, bit i stands for code i.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.covering.bitsets import Bitset, convert_bitset_to_mask, convert_mask_to_bitset, make_bit_range
from kbl.learners.covering.budget import WorkBudget
from kbl.learners.preprocessing.pipeline import get_example_weights
from kbl.model.columns import ANY, Array, Column, Mask

_SELECTOR_CACHE_BITS = 2**31
_CACHE_ENTRY_OVERHEAD_BITS = 4096
_STEPS_PER_SELECTOR = 15_000
_STEPS_PER_SELECTOR_ROW = 2
_INTEGER_WEIGHT_DIGITS = 12  # of the total, well within the integers that a float64 holds exactly
_WEIGHT_DECIMALS = 9  # sums are rounded so that floating-point error does not break ties


class EncodedComplex(NamedTuple):
    """A complex with the examples that it covers. A selector is a complex that tests one attribute."""

    allowed_values: Bitset  # the allowed codes of all attributes, concatenated
    covered: Bitset  # the examples covered for every value of their `*` cells
    possibly_covered: Bitset  # the examples covered for some value of their `*` cells

    def __and__(self, other: EncodedComplex) -> EncodedComplex:
        """Return the conjunction of two complexes."""
        allowed_values = self.allowed_values & other.allowed_values
        covered = self.covered & other.covered
        # Without `*` cells both fields share one int, which saves a second intersection.
        if self.possibly_covered is self.covered and other.possibly_covered is other.covered:
            return EncodedComplex(allowed_values, covered, covered)
        return EncodedComplex(allowed_values, covered, self.possibly_covered & other.possibly_covered)


class ExampleSpace:
    """A task's examples as integer codes, and the factory for selectors over them.

    An attribute with n values has the codes 0 to n - 1, and code n stands for an unknown value. The code of a number
    is its rank among the distinct values of its column. A `*` cell keeps the negative code `ANY`.
    """

    def __init__(self, task: Task, work_limit: float = 1) -> None:
        self.task = task
        self.attributes = task.attributes
        self.examples = task.examples
        self.budget = WorkBudget(
            work_limit=work_limit, suggests_discretising=any(attribute.numeric for attribute in task.attributes)
        )
        row_count = len(self.examples)

        self.labels, self.class_names = task.labels.factorize()
        self.class_members = [convert_mask_to_bitset(self.labels == label) for label in range(len(self.class_names))]
        self.all_examples = make_bit_range(0, row_count)

        self.distinct_numbers: dict[int, Array] = {}  # sorted, by index of a numeric attribute
        self.value_counts: list[int] = []  # by attribute index; also the code of an unknown value
        self.codes = np.empty((row_count, len(self.attributes)), np.int32, order="F")
        for attribute_index, attribute in enumerate(self.attributes):
            self._encode_column(attribute_index, self.examples[attribute.name])
        self.is_ordered = [attribute.has_order for attribute in self.attributes]
        self._wildcard_rows = [convert_mask_to_bitset(column == ANY) for column in self.codes.T]

        self._offsets = [0, *accumulate(value_count + 1 for value_count in self.value_counts)]
        code_count = self._offsets[-1]
        self.universal_complex = EncodedComplex(make_bit_range(0, code_count), self.all_examples, self.all_examples)
        cache_size = _SELECTOR_CACHE_BITS // (row_count + code_count + _CACHE_ENTRY_OVERHEAD_BITS)
        self.get_selector = lru_cache(cache_size)(self._build_selector)

    def _encode_column(self, attribute_index: int, column: Column) -> None:
        if column.attribute.numeric:
            numbers = np.unique(column.data[column.known])
            self.distinct_numbers[attribute_index] = numbers
            codes = np.searchsorted(numbers, column.data)
            value_count = len(numbers)
        else:
            codes = column.data
            value_count = len(column.attribute.values)
        self.value_counts.append(value_count)
        missing_codes = np.where(column.get_mark_mask(ANY), ANY, np.int32(value_count))
        self.codes[:, attribute_index] = np.where(column.known, codes, missing_codes)

    def _build_selector(self, attribute_index: int, allowed_codes: Bitset) -> EncodedComplex:
        """Return the selector that restricts an attribute to `allowed_codes`. `get_selector` caches the result."""
        excluded_codes = self.get_domain(attribute_index) ^ allowed_codes
        if not excluded_codes:
            return self.universal_complex
        self.budget.add_steps(_STEPS_PER_SELECTOR + _STEPS_PER_SELECTOR_ROW * len(self.examples))
        wildcard_rows = self._wildcard_rows[attribute_index]
        # One entry for the unknown code, and one more so that the negative code ANY is a valid index.
        is_allowed = convert_bitset_to_mask(allowed_codes, self.value_counts[attribute_index] + 2)
        covered = convert_mask_to_bitset(is_allowed.take(self.codes[:, attribute_index])) & ~wildcard_rows
        allowed_values = self.universal_complex.allowed_values ^ (excluded_codes << self._offsets[attribute_index])
        return EncodedComplex(allowed_values, covered, covered | wildcard_rows if wildcard_rows else covered)

    def get_selector_for_codes(self, attribute_index: int, codes: Iterable[int]) -> EncodedComplex:
        """Return the selector that restricts an attribute to the listed `codes`."""
        return self.get_selector(attribute_index, sum({1 << int(code) for code in codes}))

    @cached_property
    def column_codes(self) -> Array:
        """The codes by attribute and row, with `*` encoded as an unknown value."""
        return np.ascontiguousarray(np.where(self.codes < 0, np.array(self.value_counts, np.int32), self.codes).T)

    @cached_property
    def row_codes(self) -> Array:
        """`column_codes` by row and attribute."""
        return np.ascontiguousarray(self.column_codes.T)

    @cached_property
    def ordered_value_counts(self) -> Array:
        """The value count of each ordered or numeric attribute, and 0 for the others."""
        return np.where(self.is_ordered, self.value_counts, 0)

    @cached_property
    def integer_weights(self) -> Array:
        """The weights scaled to whole numbers of at least 1, so that sums are exact and equal sums tie."""
        weights = get_example_weights(self.task)
        scale = 10.0 ** (_INTEGER_WEIGHT_DIGITS - math.ceil(math.log10(weights.sum())))
        return np.rint(weights * scale).clip(1).astype(np.int64)

    def get_domain(self, attribute_index: int) -> Bitset:
        """Return all codes of an attribute, including the unknown code."""
        return (2 << self.value_counts[attribute_index]) - 1

    def get_known_codes(self, attribute_index: int) -> Bitset:
        """Return all codes of an attribute except the unknown code."""
        return (1 << self.value_counts[attribute_index]) - 1

    def get_allowed_codes(self, complex_: EncodedComplex, attribute_index: int) -> Bitset:
        """Return the codes of an attribute that `complex_` allows."""
        return (complex_.allowed_values >> self._offsets[attribute_index]) & self.get_domain(attribute_index)

    def list_tested_attributes(self, complex_: EncodedComplex) -> list[int]:
        """Return the indices of the attributes on which `complex_` has a selector."""
        excluded_values = self.universal_complex.allowed_values ^ complex_.allowed_values
        indices = []
        while excluded_values:
            indices.append(bisect_left(self._offsets, excluded_values.bit_length()) - 1)
            excluded_values &= (1 << self._offsets[indices[-1]]) - 1
        return indices[::-1]

    def sum_weights(self, rows: Bitset) -> float:
        """Return the total weight of `rows`, which is their count if the examples are unweighted."""
        weights = self.examples.weights
        if weights is None:
            return rows.bit_count()
        return round(float(weights[self.make_row_mask(rows)].sum()), _WEIGHT_DECIMALS)

    def find_majority_class(self, rows: Bitset) -> int:
        """Return the class with the most weight in `rows`. Ties go to the heaviest class overall, then the first."""
        weights = [(self.sum_weights(members & rows), self.sum_weights(members)) for members in self.class_members]
        return weights.index(max(weights))

    def make_row_mask(self, rows: Bitset) -> Mask:
        return convert_bitset_to_mask(rows, len(self.examples))

    def list_row_indices(self, rows: Bitset) -> Array:
        return np.flatnonzero(self.make_row_mask(rows))


def find_covered(complexes: Iterable[EncodedComplex]) -> Bitset:
    """Return the examples that at least one of `complexes` covers."""
    rows = 0
    for complex_ in complexes:
        rows |= complex_.covered
    return rows


def find_possibly_covered(complexes: Iterable[EncodedComplex]) -> Bitset:
    """Return the examples that at least one of `complexes` covers for some value of their `*` cells."""
    rows = 0
    for complex_ in complexes:
        rows |= complex_.possibly_covered
    return rows
