"""The codes of all attributes in bit order, and the sets of examples that have given codes."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import fill_array
from kbl.learners.kernels.example_bitsets import WORD_BITS, ExampleBitsets, RankedColumns, make_bit_mask, pack_masks
from kbl.model.columns import UNKNOWN, Array
from kbl.support.jit import inline_kernel, interpret_as
from kbl.support.threads import map_in_threads

_TEST, _ATTRIBUTE, _START, _STOP = range(4)  # the columns of a matrix of half-open ranges of codes
_CELLS_PER_CHUNK = 500_000  # for one thread to gather
_MAX_RANGES = 100  # a set of more codes is faster to look up than to compare


class AttributeTest(NamedTuple):
    """Holds if the attribute's code is in `codes`, or if its value is unknown and `accepts_unknown` is set."""

    attribute_index: int
    codes: Sequence[int]
    accepts_unknown: bool = False


class CodeWeights(NamedTuple):
    """The weight of the examples with each code of a symbolic attribute."""

    total: Array
    in_majority_class: Array


class CodedCells(NamedTuple):
    """A symbolic cell has its code, a numeric one the rank of its value, and a missing one `UNKNOWN`."""

    codes: Array  # by attribute and bit; a padding bit repeats the code of some example
    numbers: Array  # the distinct values of each numeric attribute in turn
    number_starts: Array  # by attribute: the index of its first number; and then the count of numbers

    @classmethod
    def from_columns(cls, columns: RankedColumns, bitsets: ExampleBitsets) -> CodedCells:
        number_starts = np.array([0, *accumulate(map(len, columns.distinct_numbers))])
        numbers = np.concatenate([np.empty(0), *columns.distinct_numbers])
        codes = np.empty((len(columns.codes), len(bitsets.row_indices)), np.int32)

        def gather_codes(attribute_indices: slice) -> None:
            columns.codes[attribute_indices].take(bitsets.row_indices, 1, codes[attribute_indices], mode="wrap")

        chunk_size = 1 + _CELLS_PER_CHUNK // codes.shape[1]
        chunks = [slice(start, start + chunk_size) for start in range(0, len(codes), chunk_size)]
        map_in_threads(gather_codes, chunks, codes.size)
        return cls(codes, numbers, number_starts)

    def get_numbers(self, attribute_index: int) -> Array:
        return self.numbers[self.number_starts[attribute_index] : self.number_starts[attribute_index + 1]]

    def sum_weights_by_code(self, attribute_index: int, code_count: int, bitsets: ExampleBitsets) -> CodeWeights:
        weights = np.zeros((2, code_count + 1))  # `UNKNOWN` indexes the last column
        add_weights = bitsets.select_kernel(_add_code_weights)
        add_weights(self.codes[attribute_index], bitsets.bit_weights, *bitsets.majority_bit_range, weights)
        return CodeWeights(weights[0, :-1] + weights[1, :-1], weights[1, :-1])

    def find_passing(self, tests: Sequence[AttributeTest], bitsets: ExampleBitsets) -> Array:
        """Return the examples that pass each of `tests`. Padding bits may be set."""
        passing_sets = np.zeros((len(tests), len(bitsets.all_examples)), np.uint64)
        ranges: list[int] = []
        for test_index, (attribute_index, codes, accepts_unknown) in enumerate(tests):
            if accepts_unknown:
                ranges += test_index, attribute_index, UNKNOWN, UNKNOWN + 1
            if isinstance(codes, range):
                ranges += test_index, attribute_index, codes.start, codes.stop
            elif len(codes) > _MAX_RANGES:
                passing_sets[test_index] = pack_masks(np.isin(self.codes[attribute_index], codes, kind="table"))
            else:
                for code in codes:
                    ranges += test_index, attribute_index, code, code + 1
        range_matrix = np.array(ranges, np.intp).reshape(-1, 4)
        segments = np.empty(range_matrix[:, _STOP].max(initial=0) - UNKNOWN + 1 + WORD_BITS, np.int32)
        words = np.empty(2 * len(range_matrix) + 1, np.uint64)
        bitsets.select_kernel(_add_ranges)(self.codes, range_matrix, passing_sets, segments, words)
        return passing_sets


def _add_code_weights_with_numpy(codes: Array, bit_weights: Array, start: int, stop: int, weights: Array) -> None:
    rows = np.zeros(len(codes), np.intp)
    rows[start:stop] = 1
    np.add.at(weights, (rows, codes), bit_weights)


@interpret_as(_add_code_weights_with_numpy)
def _add_code_weights(codes: Array, bit_weights: Array, start: int, stop: int, weights: Array) -> None:
    """Add each bit's weight to the column of its code: in row 1 for the bits from `start` to `stop`, else in row 0."""
    for bit_index in range(len(codes)):
        weights[int(start <= bit_index < stop), codes[bit_index]] += bit_weights[bit_index]


def _add_ranges_with_numpy(codes: Array, ranges: Array, passing_sets: Array, segments: Array, words: Array) -> None:
    for test_index, attribute_index, start, stop in ranges.tolist():
        passing_sets[test_index] |= pack_masks((start <= codes[attribute_index]) & (codes[attribute_index] < stop))


@interpret_as(_add_ranges_with_numpy)
def _add_ranges(codes: Array, ranges: Array, passing_sets: Array, segments: Array, words: Array) -> None:
    """Add the examples of each of `ranges` to its test's set. `segments` and `words` are working memory."""
    first_row = 0
    for row in range(1, len(ranges) + 1):
        if row == len(ranges) or ranges[row, _ATTRIBUTE] != ranges[first_row, _ATTRIBUTE]:
            attribute_codes = codes[ranges[first_row, _ATTRIBUTE]]
            _add_attribute_ranges(attribute_codes, ranges[first_row:row], passing_sets, segments, words)
            first_row = row


@inline_kernel
def _add_attribute_ranges(codes: Array, ranges: Array, passing_sets: Array, segments: Array, words: Array) -> None:
    """The ends of `ranges` divide the codes into segments, so one pass over `codes` serves all of them."""
    max_stop = 0
    for row in ranges:
        max_stop = max(max_stop, row[_STOP])
    word_segments = segments[-WORD_BITS:]
    segments = segments[: max_stop - UNKNOWN + 1]  # by code less `UNKNOWN`; the last also stands for all greater codes
    fill_array(segments, 0)
    for row in ranges:
        segments[row[_START] - UNKNOWN] = segments[row[_STOP] - UNKNOWN] = 1
    for index in range(1, len(segments)):
        segments[index] += segments[index - 1]

    words = words[: segments[-1] + 1]  # by segment: its examples, and then those of all segments up to it
    for word_index in range(passing_sets.shape[1]):
        fill_array(words, np.uint64(0))
        for bit, code in enumerate(codes[word_index * WORD_BITS : (word_index + 1) * WORD_BITS]):
            word_segments[bit] = segments[min(code, max_stop) - UNKNOWN]  # a loop of its own overlaps the cache misses
        for bit, segment in enumerate(word_segments):
            words[segment] |= make_bit_mask(bit)
        for segment in range(1, len(words)):
            words[segment] |= words[segment - 1]
        for row in ranges:
            below_start, below_stop = (
                words[segments[row[_START] - UNKNOWN] - 1],
                words[segments[row[_STOP] - UNKNOWN] - 1],
            )
            passing_sets[row[_TEST], word_index] |= below_stop ^ below_start
