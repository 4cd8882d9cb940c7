"""Sets of examples as arrays of 64-bit words. All examples in one word have the same class and weight."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.ordinal_encoding import encode_column
from kbl.model.columns import UNKNOWN, Array, Column, Mask
from kbl.support.jit import inline_kernel, interpret_as, popcount, select_kernel
from kbl.support.threads import map_in_threads

WORD_BITS = 64

_STEPS_PER_WORD_AND_ATTRIBUTE = 10_000  # estimated kernel iterations in one whole search
_HASHED_CELLS_PER_STEP = 10  # when interpreted, which uses numpy
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_MAX_WEIGHT_PRECISION_BITS = 20


class WordIndex(NamedTuple):
    """The 64-bit words of a bitset of examples. The examples of one word have the same class and weight."""

    examples: Array  # the bitset of all examples
    labels: Array  # by word
    weights: Array  # by word


class RankedColumns(NamedTuple):
    """The attributes of a task as integers, which do not depend on the unit of a numeric column."""

    codes: Array  # by attribute and row: the code of a symbol, the rank of a number, or `UNKNOWN` for any missing value
    distinct_numbers: list[Array]  # by attribute, in ascending order; empty for a symbolic one

    @classmethod
    def from_task(cls, task: Task) -> RankedColumns:
        codes = np.empty((len(task.attributes), len(task.examples)), np.int32)

        def encode_attribute(index: int) -> Array:
            encoded = encode_column(task.examples[task.attributes[index].name])
            codes[index] = encoded.codes
            return encoded.minimums

        number_count = len(task.examples) * sum(attribute.numeric for attribute in task.attributes)
        distinct_numbers = map_in_threads(encode_attribute, range(len(codes)), number_count)
        return cls(np.maximum(codes, UNKNOWN, out=codes), distinct_numbers)


class DistinctExamples(NamedTuple):
    """One row for each set of equal examples, in the order of a hash of their cells."""

    row_indices: Array
    weights: Array  # the total of each example's copies
    ranked_columns: RankedColumns | None  # of all rows, with `hashes_ranks`

    @classmethod
    def from_task(cls, task: Task, *, hashes_ranks: bool = False) -> DistinctExamples:
        """With `hashes_ranks`, a number is hashed by its rank, so the order does not depend on its column's unit.

        That costs a sort of each column, and matters only to a caller that samples examples.
        """
        hashes = _mix_hash(np.uint64(1), _make_hash_keys(task.labels))
        ranked_columns = RankedColumns.from_task(task) if hashes_ranks else None
        if ranked_columns:
            select_kernel(_hash_codes, ranked_columns.codes.size // _HASHED_CELLS_PER_STEP)(
                ranked_columns.codes, hashes
            )
        else:
            for attribute in task.attributes:
                hashes = _mix_hash(hashes, _make_hash_keys(task.examples[attribute.name]))

        order = np.argsort(hashes)
        hashes = hashes[order]
        is_run_start = np.ones(len(order) + 1, bool)
        is_run_start[1:-1] = hashes[1:] != hashes[:-1]
        run_bounds = is_run_start.nonzero()[0]
        if task.examples.weights is None:
            weights = (run_bounds[1:] - run_bounds[:-1]).astype(float)
        else:
            weights = np.add.reduceat(task.examples.weights[order], run_bounds[:-1])
        return cls(order[run_bounds[:-1]], weights, ranked_columns)


class ExampleBitsets:
    """The bit layout of a task's examples. A set of examples is a uint64 array; several sets are rows of a matrix.

    Equal examples are merged, and the rest are ordered by a hash of their cells. A result computed from these sets
    therefore depends neither on the row order nor on whether frequencies are given as weights or as copies.

    `strata` has a small integer for each of `examples`. The examples of one word then have the same stratum too.
    """

    def __init__(self, task: Task, examples: DistinctExamples | None = None, strata: Array | None = None) -> None:
        self.task = task
        row_indices, row_weights, self.ranked_columns = examples or DistinctExamples.from_task(task)
        stratum_count = 1 if strata is None else int(strata.max()) + 1
        distinct_weights, weight_indices = _quantise_weights(row_weights, stratum_count)

        # A group is the examples of one class, weight and stratum. Each group starts at a word boundary.
        group_ids = task.labels.data[row_indices].astype(np.int64) * len(distinct_weights) + weight_indices
        if strata is not None:
            group_ids = group_ids * stratum_count + strata
        order = np.argsort(group_ids.astype(np.min_scalar_type(group_ids.max())), kind="stable")
        group_starts = np.flatnonzero(np.diff(group_ids[order], prepend=-1))
        group_sizes = np.diff(group_starts, append=len(order))
        word_counts = (group_sizes + WORD_BITS - 1) // WORD_BITS
        first_bits = WORD_BITS * (np.cumsum(word_counts) - word_counts)
        bit_indices = np.arange(len(order)) + np.repeat(first_bits - group_starts, group_sizes)

        self.row_indices = np.full(WORD_BITS * word_counts.sum(), -1)  # the row index of each bit; -1 is padding
        self.row_indices[bit_indices] = row_indices[order]
        word_group_ids, self.word_strata = np.divmod(
            np.repeat(group_ids[order[group_starts]], word_counts), stratum_count
        )
        self.word_labels = word_group_ids // len(distinct_weights)  # the class of each word
        self.word_weights = distinct_weights[word_group_ids % len(distinct_weights)]  # of one example in each word
        self.all_examples = pack_masks(self.row_indices >= 0)  # the set of all examples
        class_codes = np.arange(len(task.labels.attribute.values))
        self.class_members = np.where(
            self.word_labels == class_codes[:, None], self.all_examples, np.uint64(0)
        )  # a set per class
        self.class_starts = self.word_labels.searchsorted(np.arange(len(class_codes) + 1))  # by class: its first word
        self.observed_class_count = int(np.count_nonzero(self.class_starts[1:] > self.class_starts[:-1]))
        self._kernels: dict[Callable[..., Any], Callable[..., Any]] = {}
        self.total_weight = float(self.sum_weights(self.all_examples))  # the weight of all examples

    @cached_property
    def bit_weights(self) -> Array:
        """The weight of the example at each bit, and 0 for padding."""
        return np.where(self.row_indices >= 0, self.word_weights.repeat(WORD_BITS), 0.0)

    @cached_property
    def majority_bit_range(self) -> tuple[int, int]:
        """The start and the stop of the bits of the class of greatest weight."""
        label = self.sum_weights_by_class(self.all_examples).argmax()
        return WORD_BITS * int(self.class_starts[label]), WORD_BITS * int(self.class_starts[label + 1])

    @property
    def word_index(self) -> WordIndex:
        """The layout in the form that a kernel can take."""
        return WordIndex(self.all_examples, self.word_labels.astype(np.int64), self.word_weights)

    def get_column(self, name: str) -> Column:
        """Return the cells of the attribute `name` in bit order."""
        return self.task.examples[name].take(self.row_indices)

    def sum_weights(self, sets: Array) -> Array:
        """Return the total weight of each of `sets`."""
        return np.einsum("...w,w->...", np.bitwise_count(sets), self.word_weights)

    def sum_weights_by_class(self, examples: Array) -> Array:
        """Return the weight of each class in the set `examples`."""
        return np.bincount(self.word_labels, np.bitwise_count(examples) * self.word_weights, len(self.class_members))

    def select_kernel[F: Callable[..., Any]](self, function: F) -> F:
        """Return `function`, compiled if that saves time on a whole search of these examples."""
        if function not in self._kernels:
            # Each class needs a rule, and usually a test, so it adds as much work as an attribute does.
            width = max(len(self.task.attributes), len(self.class_members))
            step_count = len(self.word_weights) * width * _STEPS_PER_WORD_AND_ATTRIBUTE
            self._kernels[function] = select_kernel(function, step_count)
        return cast(F, self._kernels[function])


def pack_masks(masks: Mask) -> Array:
    """Pack the last axis of `masks`, whose length is a multiple of `WORD_BITS`, into words."""
    return np.packbits(masks, axis=-1, bitorder="little").view("<u8")


def list_bit_indices(examples: Array) -> Array:
    """Return the indices of the set bits of `examples`, in ascending order."""
    nonzero_words = examples.nonzero()[0]
    offsets = np.unpackbits(examples[nonzero_words].view(np.uint8), bitorder="little").view(bool).nonzero()[0]
    # The shifts and the mask are division and remainder by WORD_BITS, at a fraction of the cost.
    return (nonzero_words[offsets >> 6] << 6) | (offsets & 63)


@inline_kernel
def find_lowest_bit(word: Any) -> int:
    """Return the index of the lowest set bit of the unsigned `word`, which is not 0."""
    return popcount(~word & (word - np.uint64(1)))


@inline_kernel
def make_bit_mask(bit_index: int) -> np.uint64:
    """Return the word in which only the bit of `bit_index` is set."""
    return np.uint64(1) << np.uint64(bit_index % WORD_BITS)


@inline_kernel
def make_word_mask(is_full: bool) -> np.uint64:
    """Return the word with all bits set, or with none."""
    return ~np.uint64(0) if is_full else np.uint64(0)


def get_bits(sets: Array, bit_indices: Array) -> Mask:
    """Return a matrix whose [i, j] tells whether `sets[i]` contains `bit_indices[j]`."""
    shifts = (bit_indices % WORD_BITS).astype(np.uint64)
    return ((sets[:, bit_indices // WORD_BITS] >> shifts) & np.uint64(1)).astype(bool)


@inline_kernel
def _mix_hash(hashes: Any, keys: Any) -> Any:
    """Return the 64-bit multiply-xorshift `hashes` extended by the unsigned `keys`, elementwise."""
    products = (hashes ^ keys) * _HASH_MULTIPLIER
    return products ^ (products >> np.uint64(29))


def _make_hash_keys(column: Column) -> Array:
    """Return an unsigned integer for each cell. All missing values get the same one."""
    if not column.attribute.numeric:
        return (np.maximum(column.data, UNKNOWN).astype(np.intp) + 1).view(np.uint64)
    bits = np.where(column.known, column.data + 0.0, np.nan).view(np.uint64)  # + 0.0 turns -0.0 into 0.0
    return bits ^ (bits >> np.uint64(32))


def _hash_codes_with_numpy(codes: Array, hashes: Array) -> None:
    for attribute_codes in codes:
        hashes[:] = _mix_hash(hashes, np.uint64(attribute_codes + 1))


@interpret_as(_hash_codes_with_numpy)
def _hash_codes(codes: Array, hashes: Array) -> None:
    for attribute_codes in codes:
        for row in range(len(hashes)):
            hashes[row] = _mix_hash(hashes[row], np.uint64(attribute_codes[row] + 1))


def _quantise_weights(weights: Array, stratum_count: int) -> tuple[Array, Array]:
    """Return the distinct rounded weights, and each example's index among them.

    Each distinct weight needs its own words in each stratum, so the precision is lowered while padding dominates.
    """
    distinct_weights = np.unique(weights)
    mantissas, exponents = np.frexp(distinct_weights)
    max_distinct_count = WORD_BITS + len(weights) // (WORD_BITS * stratum_count)
    for precision in range(_MAX_WEIGHT_PRECISION_BITS, 0, -1):
        rounded = np.ldexp(np.round(np.ldexp(mantissas, precision)), exponents - precision)
        quantised_weights, weight_indices = np.unique(rounded, return_inverse=True)
        if len(quantised_weights) <= max_distinct_count:
            break
    return quantised_weights, weight_indices[np.searchsorted(distinct_weights, weights)]
