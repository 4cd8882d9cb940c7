"""Class-count tables: the weight of each pair of code and class, for one feature at one node.

A table has one entry for each pair that occurs, sorted by code, like SPRINT's attribute lists. There are three ways
to build it, so that the cost depends on the size of the node and not on that of the domain: a dense histogram if there
are few bins per example, a histogram with a bitmap of its nonzero bins if there are more, and otherwise a sort.
"""

from typing import NamedTuple

import numpy as np

from kbl.learners.trees.kernels.arrays import (
    CODE_SHIFT,
    PAYLOAD_MASK,
    CodeMatrix,
    Level,
    Run,
    get_code,
    get_run,
    get_weight,
    is_threshold_split,
)
from kbl.learners.trees.kernels.radix_sort import MAX_DIGIT_BITS, get_bit_length, sort_keys
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel, popcount

# The limits on the bins of the two histograms. The absolute ones keep them in the processor's cache.
_MAX_DENSE_BINS = 1 << 20
_DENSE_BINS_PER_EXAMPLE = 1
_EXTRA_DENSE_BINS = 32
_MAX_SPARSE_BINS = 1 << 18
_SPARSE_BINS_PER_EXAMPLE = 512

# Consecutive examples are added to different copies of a small histogram, to avoid a data dependency.
_LANE_BITS = 2
_LANE_COUNT = 1 << _LANE_BITS

_WORD_SHIFT = 6  # a bitmap has words of 64 bits
_BIT_MASK = (1 << _WORD_SHIFT) - 1
_EMPTY_WORD, _ONE = np.uint64(0), np.uint64(1)


class Workspace(NamedTuple):
    """The scratch arrays of one thread. A class index counts only the classes present at the current node."""

    keys: Array  # by entry: code << CODE_SHIFT | class index
    weights: Array  # by entry
    sort_buffer: Array  # the memory of `weights`, viewed as integers
    histogram: Array  # all zero between tables
    bitmap: Array  # all zero between tables
    buckets: Array  # for the radix sort, and for the indices of the nonzero words of `bitmap`
    class_indices: Array  # by label
    class_lanes: Array  # by example of the node: class index << _LANE_BITS | lane
    class_entries: Array  # by class index: its latest entry
    node_counts: Array  # by class index
    known_counts: Array  # by class index: the weight of the examples with a known value
    left_counts: Array  # by class index: the part of `known_counts` on the left side of a test
    impurity_terms: Array  # by side and class index
    value_starts: Array  # by value present: its first entry
    value_order: Array  # sort keys of the values, and a second row as their sort buffer
    value_branches: Array  # by value present: the branch that it takes


def get_max_value_count(codes: CodeMatrix) -> int:
    """Return the greatest number of codes of a feature whose tests have no threshold."""
    return int(codes.code_counts.max(initial=1, where=~is_threshold_split(codes.split_kinds)))


def allocate_workspace(codes: CodeMatrix, max_run_length: int, class_count: int) -> Workspace:
    entry_count = max_run_length + 1
    value_count = min(entry_count, get_max_value_count(codes))
    bin_count = min(int(codes.code_counts.max()) * class_count * _LANE_COUNT, _MAX_DENSE_BINS)
    word_count = (min(bin_count, _MAX_SPARSE_BINS) >> _WORD_SHIFT) + 1
    weights = np.empty(entry_count)
    return Workspace(
        keys=np.empty(entry_count, np.int64),
        weights=weights,
        sort_buffer=weights.view(np.int64),
        histogram=np.zeros(bin_count),
        bitmap=np.zeros(word_count, np.uint64),
        buckets=np.empty(max(1 << MAX_DIGIT_BITS, word_count + 1), np.int64),
        class_indices=np.empty(class_count, np.int64),
        class_lanes=np.empty(entry_count, np.uint16),
        class_entries=np.zeros(class_count, np.int64),
        node_counts=np.empty(class_count),
        known_counts=np.empty(class_count),
        left_counts=np.empty(class_count),
        impurity_terms=np.empty((2, class_count)),
        value_starts=np.empty(value_count + 1, np.int64),
        value_order=np.empty((2, value_count), np.int64),
        value_branches=np.empty(value_count, np.int64),
    )


@inline_kernel
def index_classes(workspace: Workspace, class_counts: Array) -> int:
    """Assign consecutive indices to the classes with a positive count, and return how many there are."""
    class_count = 0
    for label in range(len(class_counts)):
        workspace.class_indices[label] = class_count
        workspace.node_counts[class_count] = class_counts[label]
        class_count += int(class_counts[label] > 0)
    return class_count


@inline_kernel
def assign_class_lanes(workspace: Workspace, labels: Array) -> None:
    """Fill `workspace.class_lanes` for a run with these `labels`. The classes must have been indexed."""
    for index in range(len(labels)):
        lane = index & (_LANE_COUNT - 1)
        workspace.class_lanes[index] = (workspace.class_indices[labels[index]] << _LANE_BITS) | lane


@inline_kernel
def build_count_table(codes: CodeMatrix, run: Run, feature: int, class_count: int, workspace: Workspace) -> int:
    """Fill `workspace.keys` and `workspace.weights`, and return the number of entries. See `assign_class_lanes`."""
    storage_index, code_count = codes.storage_indices[feature], codes.code_counts[feature]
    keys, weights, histogram, class_lanes = (
        workspace.keys,
        workspace.weights,
        workspace.histogram,
        workspace.class_lanes,
    )
    example_count = len(run.rows)

    bin_count = code_count * class_count
    if bin_count <= min(_DENSE_BINS_PER_EXAMPLE * example_count + _EXTRA_DENSE_BINS, _MAX_DENSE_BINS):
        has_lanes = _LANE_COUNT * bin_count <= min(example_count, _MAX_DENSE_BINS)
        # The two matrices differ in dtype, so numba needs a call for each.
        if storage_index >= 0:
            _fill_dense_histogram(codes.narrow[storage_index], run, class_lanes, class_count, has_lanes, histogram)
        else:
            _fill_dense_histogram(codes.wide[~storage_index], run, class_lanes, class_count, has_lanes, histogram)
        return _drain_dense_histogram(histogram, code_count, class_count, has_lanes, keys, weights)

    class_bits = get_bit_length(class_count - 1)
    bin_count = code_count << class_bits
    if bin_count <= min(_SPARSE_BINS_PER_EXAMPLE * example_count, _MAX_SPARSE_BINS):
        bitmap = workspace.bitmap[: (bin_count >> _WORD_SHIFT) + 1]
        for index in range(example_count):
            code = get_code(codes, storage_index, run.rows[index])
            bin_index = np.uint32((code << class_bits) | (np.int64(class_lanes[index]) >> _LANE_BITS))
            histogram[bin_index] += get_weight(run.weights, index)
            bitmap[bin_index >> np.uint32(_WORD_SHIFT)] |= _ONE << np.uint64(bin_index & _BIT_MASK)
        return _drain_sparse_histogram(histogram, bitmap, workspace.buckets, class_bits, keys, weights)

    # Without weights the payload is the class index itself, which saves a random access after the sort.
    for index in range(example_count):
        payload = index if len(run.weights) else np.int64(class_lanes[index]) >> _LANE_BITS
        keys[index] = (get_code(codes, storage_index, run.rows[index]) << CODE_SHIFT) | payload
    sort_keys(keys[:example_count], workspace.sort_buffer, workspace.buckets, code_count)
    return _merge_sorted_examples(run, class_lanes, workspace.class_entries, keys, weights)


@inline_kernel
def _fill_dense_histogram(
    feature_codes: Array, run: Run, class_lanes: Array, class_count: int, has_lanes: bool, histogram: Array
) -> None:
    """Sum the weights by code, class and, if `has_lanes` is true, lane."""
    rows, _, weights = run
    if has_lanes:
        stride = class_count << _LANE_BITS
        for index in range(len(rows)):
            bin_index = np.int64(feature_codes[rows[index]]) * stride + np.int64(class_lanes[index])
            histogram[np.uint64(bin_index)] += get_weight(weights, index)
    else:
        for index in range(len(rows)):
            class_index = np.int64(class_lanes[index]) >> _LANE_BITS
            bin_index = np.int64(feature_codes[rows[index]]) * class_count + class_index
            histogram[np.uint64(bin_index)] += get_weight(weights, index)


@inline_kernel
def _drain_dense_histogram(
    histogram: Array, code_count: int, class_count: int, has_lanes: bool, keys: Array, weights: Array
) -> int:
    """Move the nonzero bins to entries, and return their number. An empty bin's entry is overwritten by the next."""
    entry_count = key = 0
    for bin_index in range(code_count * class_count):
        if has_lanes:
            weight = 0.0
            for lane in range(_LANE_COUNT):
                weight += histogram[np.uint64(_LANE_COUNT * bin_index + lane)]
                histogram[np.uint64(_LANE_COUNT * bin_index + lane)] = 0.0
        else:
            weight = histogram[bin_index]
            histogram[bin_index] = 0.0
        keys[np.uint64(entry_count)] = key
        weights[np.uint64(entry_count)] = weight
        entry_count += int(weight > 0)
        key += 1 if (key & PAYLOAD_MASK) + 1 < class_count else (1 << CODE_SHIFT) - (class_count - 1)
    return entry_count


@inline_kernel
def _drain_sparse_histogram(
    histogram: Array, bitmap: Array, word_indices: Array, class_bits: int, keys: Array, weights: Array
) -> int:
    """Move the bins that `bitmap` marks to entries, and return their number."""
    word_count = 0
    for word_index in range(len(bitmap)):  # a loop of its own, which has no branch to mispredict
        word_indices[np.uint64(word_count)] = word_index
        word_count += int(bitmap[word_index] != _EMPTY_WORD)
    entry_count = 0
    class_mask = (1 << class_bits) - 1
    for position in range(word_count):
        word_index = word_indices[position]
        word = bitmap[np.uint64(word_index)]
        bitmap[np.uint64(word_index)] = _EMPTY_WORD
        while word != _EMPTY_WORD:
            bin_index = (word_index << _WORD_SHIFT) | popcount(~word & (word - _ONE))  # of the lowest set bit
            word &= word - _ONE
            keys[np.uint64(entry_count)] = ((bin_index >> class_bits) << CODE_SHIFT) | (bin_index & class_mask)
            weights[np.uint64(entry_count)] = histogram[np.uint64(bin_index)]
            histogram[np.uint64(bin_index)] = 0.0
            entry_count += 1
    return entry_count


@inline_kernel
def _merge_sorted_examples(run: Run, class_lanes: Array, class_entries: Array, keys: Array, weights: Array) -> int:
    """Replace the sorted keys of the examples of `run` by entries, and return their number."""
    entry_count = 0
    for index in range(len(run.rows)):
        key, weight = keys[index], 1.0
        if len(run.weights):
            example = key & PAYLOAD_MASK
            key += (np.int64(class_lanes[example]) >> _LANE_BITS) - example
            weight = run.weights[example]
        entry = class_entries[key & PAYLOAD_MASK]  # it may be left from an earlier table
        if entry < entry_count and keys[entry] == key:
            weights[entry] += weight
        else:
            class_entries[key & PAYLOAD_MASK] = entry_count
            keys[np.uint64(entry_count)] = key
            weights[np.uint64(entry_count)] = weight
            entry_count += 1
    return entry_count


@buffer_kernel
def list_level_counts(codes: CodeMatrix, level: Level, workspace: Workspace, keys: Array, weights: Array) -> int:
    """Kernel: write all tables of `level` to `keys` and `weights`, and return the number of entries.

    Here a key is the flat index of (node, feature, code, class).
    """
    class_count, feature_count = len(workspace.class_indices), len(codes.code_counts)
    for label in range(class_count):
        workspace.class_indices[label] = label
    max_code_count = 0
    for code_count in codes.code_counts:
        max_code_count = max(max_code_count, code_count)
    length = 0
    for position in range(len(level.run_starts) - 1):
        run = get_run(level, position, 0)
        assign_class_lanes(workspace, run.labels)
        for feature in range(feature_count):
            table = position * feature_count + feature
            for entry in range(build_count_table(codes, run, feature, class_count, workspace)):
                code, label = workspace.keys[entry] >> CODE_SHIFT, workspace.keys[entry] & PAYLOAD_MASK
                keys[length] = (table * max_code_count + code) * class_count + label
                weights[length] = workspace.weights[entry]
                length += 1
    return length
