"""The weight that one set of examples shares with each of many fixed sets. Rule search spends most of its time here.

A word with many examples is intersected with the same word of every fixed set. For a word with few, it is faster to add
up one row of bits for each example, which has a 1 for each fixed set that contains it.
"""

from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.array_loops import fill_array
from kbl.learners.kernels.example_bitsets import WORD_BITS, ExampleBitsets, find_lowest_bit, pack_masks
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, interpret_as, kernel, popcount

_BYTE_BITS = 8
_LOWEST_BIT_OF_EACH_BYTE = np.uint64(0x0101010101010101)
_MAX_SPARSE_BITS = 12  # a word with more examples is faster to intersect
_MAX_BYTE_COUNT = 255
_MAX_PENDING_ROWS = _MAX_BYTE_COUNT - _MAX_SPARSE_BITS  # so that one more word cannot overflow a count of one byte
_GROUP_SIZE = 4  # the words that one pass over the fixed sets adds


class OverlapIndex(NamedTuple):
    """The fixed sets, in the two layouts."""

    words: Array  # by word and set
    rows: Array  # by example; set 64c + 8k + j is bit 8j + k of column c, so that a shift by k selects eight in order
    max_sparse_bits: int  # 0 if `rows` is not to be used


class OverlapBuffers(NamedTuple):
    """The working memory of `add_overlaps`. Each thread needs its own."""

    pending_words: Array
    pending_bits: Array
    row_words: Array  # one column of the pending rows
    packed_counts: Array
    byte_counts: Array  # the same memory, by set


def build_overlap_index(sets: Array, bitsets: ExampleBitsets) -> OverlapIndex:
    """Return the index of the rows of `sets`."""
    set_count, word_count = sets.shape
    words = np.empty((word_count, set_count), np.uint64)
    rows = np.empty((word_count * WORD_BITS, -(-set_count // WORD_BITS)), np.uint64)
    bitsets.select_kernel(_transpose_sets)(sets, words, rows, np.empty(WORD_BITS, np.uint64))
    return OverlapIndex(words, rows, _MAX_SPARSE_BITS)


def _transpose_sets_with_numpy(sets: Array, words: Array, rows: Array, block: Array) -> None:
    words[:] = sets.T
    is_member = np.zeros((len(rows), rows.shape[1] * WORD_BITS), bool)
    is_member[:, : len(sets)] = np.unpackbits(sets.view(np.uint8), axis=1, bitorder="little").T
    rows[:] = pack_masks(is_member.reshape(len(rows), -1, _BYTE_BITS, _BYTE_BITS).swapaxes(2, 3).reshape(len(rows), -1))


@interpret_as(_transpose_sets_with_numpy)
def _transpose_sets(sets: Array, words: Array, rows: Array, block: Array) -> None:
    """Fill `words` and `rows`. `block` is working memory for one square of 64 sets and 64 examples."""
    for word_index in range(len(words)):
        for column in range(rows.shape[1]):
            fill_array(block, np.uint64(0))
            for offset in range(min(WORD_BITS, len(sets) - column * WORD_BITS)):
                word = sets[column * WORD_BITS + offset, word_index]
                words[word_index, column * WORD_BITS + offset] = word
                block[offset % _BYTE_BITS * _BYTE_BITS + offset // _BYTE_BITS] = word
            _transpose_bits(block)
            for bit in range(WORD_BITS):
                rows[word_index * WORD_BITS + bit, column] = block[bit]


@inline_kernel
def _transpose_bits(block: Array) -> None:
    """Transpose a square of bits by swapping ever smaller squares across the diagonal (Hacker's Delight, 7-3)."""
    size = WORD_BITS // 2
    mask = ~np.uint64(0) >> np.uint64(size)
    while size:
        for pair in range(WORD_BITS // 2):
            upper = np.uint64(pair + (pair & -size))
            lower = upper + np.uint64(size)
            differences = ((block[upper] >> np.uint64(size)) ^ block[lower]) & mask
            block[upper] ^= differences << np.uint64(size)
            block[lower] ^= differences
        size //= 2
        mask ^= mask << np.uint64(size)


@kernel
def make_overlap_buffers(index: OverlapIndex) -> OverlapBuffers:
    packed_counts = np.empty(index.rows.shape[1] * _BYTE_BITS, np.uint64)
    return OverlapBuffers(
        np.empty(_GROUP_SIZE, np.intp),
        np.empty(_MAX_BYTE_COUNT, np.uint64),
        np.empty(_MAX_BYTE_COUNT, np.uint64),
        packed_counts,
        packed_counts.view(np.uint8),
    )


def _add_overlaps_with_numpy(
    index: OverlapIndex, buffers: OverlapBuffers, examples: Array, word_weights: Array, totals: Array
) -> None:
    totals += word_weights @ np.bitwise_count(index.words & examples[:, None])


@interpret_as(_add_overlaps_with_numpy)
def add_overlaps(
    index: OverlapIndex, buffers: OverlapBuffers, examples: Array, word_weights: Array, totals: Array
) -> None:
    """Add to `totals[j]` the weight of the `examples` that are in set j of `index`."""
    word_count = bit_count = 0  # pending; all have the same weight
    pending_weight = 0.0
    for word_index in range(len(examples) + 1):
        is_end = word_index == len(examples)
        if not is_end and not examples[word_index]:
            continue
        is_run_end = is_end or word_weights[word_index] != pending_weight
        if word_count and (is_run_end or word_count == _GROUP_SIZE):
            _add_words(index.words, examples, buffers.pending_words, word_count, pending_weight, totals)
            word_count = 0
        if bit_count and (is_run_end or bit_count > _MAX_PENDING_ROWS):
            _add_rows(index.rows, buffers, bit_count, pending_weight, totals)
            bit_count = 0
        if is_end:
            return

        word = examples[word_index]
        pending_weight = word_weights[word_index]
        if popcount(word) > index.max_sparse_bits:
            buffers.pending_words[word_count] = word_index
            word_count += 1
            continue
        while word:
            buffers.pending_bits[bit_count] = word_index * WORD_BITS + find_lowest_bit(word)
            bit_count += 1
            word &= word - np.uint64(1)


@inline_kernel
def _add_words(words: Array, examples: Array, word_indices: Array, count: int, weight: float, totals: Array) -> None:
    """Add the overlaps of the first `count` of `word_indices`. The cast to int32 lets the loops vectorise."""
    if count < _GROUP_SIZE:
        for offset in range(count):
            word, set_words = examples[word_indices[offset]], words[word_indices[offset]]
            for set_index in range(len(totals)):
                totals[set_index] += weight * np.int32(popcount(word & set_words[set_index]))
        return
    index_0, index_1, index_2, index_3 = word_indices[0], word_indices[1], word_indices[2], word_indices[3]
    word_0, word_1, word_2, word_3 = examples[index_0], examples[index_1], examples[index_2], examples[index_3]
    words_0, words_1, words_2, words_3 = words[index_0], words[index_1], words[index_2], words[index_3]
    for set_index in range(len(totals)):
        shared_count = popcount(word_0 & words_0[set_index]) + popcount(word_1 & words_1[set_index])
        shared_count += popcount(word_2 & words_2[set_index]) + popcount(word_3 & words_3[set_index])
        totals[set_index] += weight * np.int32(shared_count)


@inline_kernel
def _add_rows(rows: Array, buffers: OverlapBuffers, count: int, weight: float, totals: Array) -> None:
    """Add the rows of the first `count` pending bits. One addition of words adds to eight counts of a byte."""
    row_words = buffers.row_words[:count]
    for column in range(rows.shape[1]):
        for offset in range(count):
            row_words[offset] = rows[buffers.pending_bits[offset], column]
        for shift in range(_BYTE_BITS):
            packed_count = np.uint64(0)
            for offset in range(count):
                packed_count += (row_words[offset] >> np.uint64(shift)) & _LOWEST_BIT_OF_EACH_BYTE
            buffers.packed_counts[column * _BYTE_BITS + shift] = packed_count
    for set_index in range(len(totals)):
        totals[set_index] += weight * np.int32(buffers.byte_counts[set_index])
