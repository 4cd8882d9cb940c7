"""The conditions from which the search builds rules, and the examples that satisfy them.

A test is a predicate on one attribute. Test t gives two conditions: 2t says that it holds, and 2t + 1 that
it does not. Test 0 always holds, so condition 0 serves as padding. A condition matrix has one conjunction in each row.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import copy_array
from kbl.learners.kernels.example_bitsets import ExampleBitsets, make_word_mask
from kbl.learners.kernels.overlaps import OverlapIndex, add_overlaps, build_overlap_index, make_overlap_buffers
from kbl.model.columns import Array, Mask
from kbl.support.jit import buffer_kernel, inline_kernel, interpret_as, kernel, popcount

TRUE_CONDITION = 0
NO_ATTRIBUTE = -1  # the attribute index of test 0
NO_SELECTOR_LIMIT = 0
RULE_OVERHEAD_BITS = 5  # the description length of a rule without its conditions
_LAST_IN_ORDER = np.iinfo(np.intp).max


class PropertyArrays(NamedTuple):
    """The properties of tests. Each field has one element for each test."""

    passing_sets: Array
    description_lengths: Array
    attribute_indices: Array
    cuts: Array  # how many distinct numbers pass a numeric bound; 0 for any other test
    accepts_unknown: Array


class SearchSpace(NamedTuple):
    """A `ConditionTable` in the form that a kernel can take. A search tries only the tests of `overlap_index`."""

    all_examples: Array
    word_labels: Array
    word_weights: Array
    class_starts: Array  # the first word of each class, and then the word count
    passing_sets: Array
    description_lengths: Array
    attribute_indices: Array
    overlap_index: OverlapIndex
    max_selectors: int
    min_examples: float


class ConditionTable:
    """For each test: the examples that pass it, its description length and its attribute.

    `max_selectors` and `min_examples` limit a rule's attributes and the weight that it decides. The first `test_count`
    elements of `storage` are in use, and a kernel may append tests to the rest.
    """

    def __init__(self, bitsets: ExampleBitsets, max_selectors: int | None = None, min_examples: float = 0) -> None:
        self.bitsets = bitsets
        self.max_selectors = max_selectors
        self.min_examples = min_examples
        self.test_count = 1
        self.storage = PropertyArrays(
            bitsets.all_examples[None], np.zeros(1), np.array([NO_ATTRIBUTE]), np.zeros(1, np.intp), np.zeros(1, bool)
        )
        self._overlap_index: OverlapIndex | None = None
        self._search_space: SearchSpace | None = None

    @property
    def passing_sets(self) -> Array:
        return self.storage.passing_sets[: self.test_count]

    @property
    def description_lengths(self) -> Array:
        return self.storage.description_lengths[: self.test_count]

    @property
    def attribute_indices(self) -> Array:
        return self.storage.attribute_indices[: self.test_count]

    @property
    def search_space(self) -> SearchSpace:
        if self._search_space is None:
            bitsets = self.bitsets
            self._overlap_index = self._overlap_index or build_overlap_index(self.passing_sets, bitsets)
            self._search_space = SearchSpace(
                bitsets.all_examples,
                bitsets.word_labels,
                bitsets.word_weights,
                bitsets.class_starts,
                self.storage.passing_sets,
                self.storage.description_lengths,
                self.storage.attribute_indices,
                self._overlap_index,
                min(self.max_selectors or NO_SELECTOR_LIMIT, sys.maxsize),
                float(self.min_examples),
            )
        return self._search_space

    def reserve(self, extra_count: int) -> None:
        """Ensure that `storage` has capacity for `extra_count` more tests."""
        required_count = self.test_count + extra_count
        if required_count <= len(self.storage.cuts):
            return
        grown = PropertyArrays(
            *(np.empty((2 * required_count, *field.shape[1:]), field.dtype) for field in self.storage)
        )
        for field, grown_field in zip(self.storage, grown):
            grown_field[: self.test_count] = field[: self.test_count]
        self.storage = grown
        self._search_space = None

    def add_tests(self, tests: PropertyArrays) -> None:
        start = self.test_count
        self.reserve(len(tests.cuts))
        self.test_count += len(tests.cuts)
        for field, values in zip(self.storage, tests):
            field[start : self.test_count] = values
        self._overlap_index = self._search_space = None

    def count_passing(self, sets: Array, word_weights: Array) -> Array:
        """Return the weight of each of `sets` that passes each test. Column 0 is the set's total weight."""
        if self._overlap_index and self._overlap_index.words.shape[1] < self.test_count:
            self._overlap_index = self._search_space = None
        count_overlaps = self.bitsets.select_kernel(_count_overlaps)
        index = self.search_space.overlap_index
        return count_overlaps(index, np.ascontiguousarray(sets), np.ascontiguousarray(word_weights))

    def filter_in_place(self, sets: Array, condition_matrix: Array) -> Array:
        """Remove from each of `sets` the examples that fail its row of `condition_matrix`, and return `sets`."""
        filter_sets = self.bitsets.select_kernel(_filter_sets)
        filter_sets(sets, np.ascontiguousarray(condition_matrix, np.intp), self.storage.passing_sets)
        return sets

    def find_covered(self, condition_matrix: Array, within: Array | None = None) -> Array:
        """Return, for each conjunction, the examples of `within` (by default all) that it covers."""
        examples = self.bitsets.all_examples if within is None else within
        return self.filter_in_place(np.repeat(examples[None], len(condition_matrix), axis=0), condition_matrix)

    def compute_rule_lengths(self, condition_matrix: Array) -> Array:
        """Return the description length, in bits, of each conjunction as a rule."""
        return self.description_lengths[get_test_index(condition_matrix)].sum(axis=-1) + RULE_OVERHEAD_BITS

    def find_forbidden_tests(self, condition_matrix: Array) -> Mask:
        """Return an index into a (conjunction, test) matrix: the additions that would exceed `max_selectors`."""
        if self.max_selectors is None:
            return np.zeros(len(condition_matrix), bool)
        # One column for each attribute, and a last one for NO_ATTRIBUTE.
        is_used = np.zeros((len(condition_matrix), self.attribute_indices.max() + 2), bool)
        np.put_along_axis(is_used, self.attribute_indices[get_test_index(condition_matrix)], True, axis=1)
        is_used[:, NO_ATTRIBUTE] = True
        selector_counts = is_used.sum(axis=1, keepdims=True) - 1
        return (selector_counts >= self.max_selectors) & ~is_used[:, self.attribute_indices]


@inline_kernel
def make_condition[T: (int, Array)](test_index: T, negated: T) -> T:
    """Return the condition that a test holds or, if `negated`, that it fails. Arrays are converted elementwise."""
    return 2 * test_index + negated


@inline_kernel
def get_test_index[T: (int, Array)](condition: T) -> T:
    return condition >> 1


@inline_kernel
def is_negated(condition: int) -> bool:
    return condition & 1 == 1


def sort_conditions(condition_matrix: Array) -> Array:
    """Return a copy in canonical form: each row has its distinct conditions in ascending order, and then padding."""
    matrix = np.sort(np.where(condition_matrix == TRUE_CONDITION, _LAST_IN_ORDER, condition_matrix), axis=1)
    matrix[:, 1:][matrix[:, 1:] == matrix[:, :-1]] = _LAST_IN_ORDER
    matrix.sort(axis=1)
    return np.where(matrix == _LAST_IN_ORDER, TRUE_CONDITION, matrix)


def resize_matrix(condition_matrix: Array, column_count: int) -> Array:
    """Return a copy with `column_count` columns. Only padding may be cut off."""
    resized = np.zeros((len(condition_matrix), column_count), np.intp)
    resized[:, : condition_matrix.shape[1]] = condition_matrix[:, :column_count]
    return resized


def count_used_columns(condition_matrix: Array) -> int:
    """Return the length of the longest conjunction of a matrix in canonical form."""
    return int(np.count_nonzero(condition_matrix.any(axis=0)))


def make_condition_matrix(conjunctions: Sequence[Sequence[int]]) -> Array:
    """Return `conjunctions` as the rows of a matrix in canonical form."""
    lengths = np.array([len(conjunction) for conjunction in conjunctions], np.intp)
    matrix = np.zeros((len(lengths), lengths.max(initial=0)), np.intp)
    matrix[np.arange(matrix.shape[1]) < lengths[:, None]] = [*conjunction for conjunction in conjunctions]
    return sort_conditions(matrix)


@inline_kernel
def apply_condition(examples: Array, condition: int, passing_sets: Array) -> None:
    """Remove the `examples` that fail `condition`."""
    passing = passing_sets[get_test_index(condition)]
    negation_mask = make_word_mask(is_negated(condition))
    for word_index in range(len(examples)):
        examples[word_index] &= passing[word_index] ^ negation_mask


@buffer_kernel
def filter_examples(examples: Array, conjunction: Array, passing_sets: Array, covered: Array) -> None:
    """Set `covered` to the `examples` that satisfy `conjunction`."""
    copy_array(examples, covered)
    for condition in conjunction:
        apply_condition(covered, condition, passing_sets)


@inline_kernel
def sum_weights(examples: Array, word_weights: Array, start_word: int, stop_word: int) -> float:
    """Return the weight of the `examples` in a range of words."""
    weight = 0.0
    for word_index in range(start_word, stop_word):
        weight += word_weights[word_index] * popcount(examples[word_index])
    return weight


@inline_kernel
def sum_class_weight(space: SearchSpace, examples: Array, label: int) -> float:
    """Return the weight of the `examples` of the class `label`."""
    return sum_weights(examples, space.word_weights, space.class_starts[label], space.class_starts[label + 1])


@inline_kernel
def compute_rule_length(conjunction: Array, description_lengths: Array) -> float:
    """Return the description length, in bits, of `conjunction` as a rule."""
    length = float(RULE_OVERHEAD_BITS)
    for condition in conjunction:
        length += description_lengths[get_test_index(condition)]
    return length


@buffer_kernel
def fill_test_costs(space: SearchSpace, conjunction: Array, cost_per_bit: float, costs: Array) -> None:
    """Set `costs` to the cost of adding each test to `conjunction`. It is infinite past `max_selectors`."""
    _scale_lengths(space.description_lengths, cost_per_bit, costs)
    if space.max_selectors == NO_SELECTOR_LIMIT:
        return
    attribute_indices = space.attribute_indices
    selector_count = 0
    for index, condition in enumerate(conjunction):
        if not _tests_attribute(conjunction[:index], attribute_indices[get_test_index(condition)], attribute_indices):
            selector_count += 1
    if selector_count >= space.max_selectors:
        for test_index in range(1, len(costs)):
            if not _tests_attribute(conjunction, attribute_indices[test_index], attribute_indices):
                costs[test_index] = np.inf


def _scale_lengths_with_numpy(lengths: Array, factor: float, costs: Array) -> None:
    costs[:] = factor * lengths[: len(costs)]


@interpret_as(_scale_lengths_with_numpy)
def _scale_lengths(lengths: Array, factor: float, costs: Array) -> None:
    for test_index in range(len(costs)):
        costs[test_index] = factor * lengths[test_index]


@inline_kernel
def _tests_attribute(conjunction: Array, attribute_index: int, attribute_indices: Array) -> bool:
    for condition in conjunction:  # noqa: SIM110 (numba has no generator expressions)
        if attribute_indices[get_test_index(condition)] == attribute_index:
            return True
    return False


def _filter_sets_with_numpy(sets: Array, condition_matrix: Array, passing_sets: Array) -> None:
    for conditions in condition_matrix.T[condition_matrix.any(axis=0)]:
        negation_masks = -(conditions[:, None] & 1).astype(np.uint64)
        sets &= passing_sets[get_test_index(conditions)] ^ negation_masks


@interpret_as(_filter_sets_with_numpy)
def _filter_sets(sets: Array, condition_matrix: Array, passing_sets: Array) -> None:
    for set_index in range(len(sets)):
        for condition in condition_matrix[set_index]:
            if condition != TRUE_CONDITION:
                apply_condition(sets[set_index], condition, passing_sets)


@kernel
def _count_overlaps(index: OverlapIndex, sets: Array, word_weights: Array) -> Array:
    overlaps = np.zeros((len(sets), index.words.shape[1]))
    buffers = make_overlap_buffers(index)
    for set_index in range(len(sets)):
        add_overlaps(index, buffers, sets[set_index], word_weights, overlaps[set_index])
    return overlaps
