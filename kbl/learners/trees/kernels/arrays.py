"""The data structures of the tree kernels: arrays grouped in named tuples, which numba can read."""

from typing import Any, NamedTuple

import numpy as np

from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

EPSILON = 1e-9  # scores and weights that differ by less than this are equal

UNKNOWN_CODE = 0
MAX_CODE = 2**32 - 1  # an upper bound of every feature's codes

# A sort key is an int64, `code << CODE_SHIFT | payload`. The payload is a class index or a position.
CODE_SHIFT = 32
PAYLOAD_MASK = (1 << CODE_SHIFT) - 1

# Split kinds: a branch per value, two subsets of values, the better of those two, or a threshold.
MULTIWAY, SUBSET, MULTIWAY_OR_SUBSET, ORDINAL_THRESHOLD, NUMERIC_THRESHOLD = range(5)

# Selection rules: how a node's test is selected among the best tests of its features.
FIRST_FEATURE, MAX_GAIN, MAX_GAIN_RATIO = range(3)

# The last axis of a `scores` array, which is indexed by node, feature and field.
SCORE_FIELD_COUNT = 5
GAIN, SPLIT_INFO, BRANCH_COUNT, LOWER_CODE, UPPER_CODE = range(SCORE_FIELD_COUNT)
VALUE_COUNT = UPPER_CODE  # a test without a threshold stores the number of distinct values at the node here

type SplitScore = tuple[float, float, int, int, int]  # those fields for one node and feature

# Sentinels in the GAIN field.
REJECTED = -1.0  # the feature has no admissible test at this node
EXHAUSTED = -2.0  # the feature is constant, so it has no test at this node or at any descendant

LEAF = -1  # sentinel in `NodeArrays.feature`


class CodeMatrix(NamedTuple):
    """The integer codes of the examples, indexed by feature and row, in two matrices of different width."""

    narrow: Array  # uint8, for features with at most 256 codes
    wide: Array  # uint32, for the other features
    storage_indices: Array  # by feature: its index in `narrow`, or the complement (~) of its index in `wide`
    code_counts: Array  # by feature
    split_kinds: Array  # by feature

    def get_codes(self, feature: int) -> Array:
        storage_index = self.storage_indices[feature]
        return self.narrow[storage_index] if storage_index >= 0 else self.wide[~storage_index]


class Level(NamedTuple):
    """The examples at the open nodes of one depth. A node is open if it may still be split.

    A run is a contiguous range of examples. Either all features of a node share one run, or each feature has its
    own. The second layout holds class-count tables, in which each count is one weighted example.
    """

    rows: Array  # uint32 row indices of the `CodeMatrix`
    labels: Array  # uint16
    weights: Array  # empty if all weights are 1
    run_starts: Array  # the start of each run, followed by the end of the last; the arrays may have spare capacity
    runs_per_node: int


class Run(NamedTuple):
    """The examples of one node, as slices of the arrays of a `Level`."""

    rows: Array
    labels: Array
    weights: Array


class SplitSettings(NamedTuple):
    """The options that determine the best test of a node."""

    use_gini: bool  # if false, impurity is entropy
    selection_rule: int
    min_leaf: float
    min_gain: float
    penalise_tests: bool  # subtract the bits that encode a threshold or subset from the gain, as in C4.5
    allow_constant: bool  # a feature with one value at the node may still be tested, as in CLS
    fractional_unknowns: bool  # an unknown value is distributed over all branches; if false, it takes one
    x_log_x_table: Array  # x * log2(x) for small integers x
    impurity_scale: float = 1.0  # of the penalty for subsets: the fraction of Gini impurity that tests can remove


class GrowthSettings(NamedTuple):
    """What the growth of one tree needs besides its `SplitSettings`."""

    max_depth: int  # negative for no limit
    patience: int  # the maximum number of consecutive insignificant tests on a path, or 0 for no limit
    charges_selection: bool  # see `pre_pruning.compute_gain_per_selection_bit`
    is_many_valued: Array  # by feature
    saved_bits: Array  # by feature: the net bits that its tests have saved so far


class TableTotals(NamedTuple):
    """The totals of the class-count table of one feature at one node."""

    known_counts: Array  # by class present at the node: the weight of the examples with a known value
    known_weight: float
    unknown_weight: float
    known_impurity: float  # the weighted impurity of `known_counts`


class NodeArrays(NamedTuple):
    """A tree as parallel arrays. The children of a node are contiguous and have higher indices than the node.

    A test is a sequence of segments. A code takes the branch of the first segment whose bound is at least the code.
    The first segment holds only `UNKNOWN_CODE`.
    """

    feature: Array
    first_child: Array
    child_count: Array
    first_segment: Array
    segment_count: Array
    segment_bounds: Array
    segment_branches: Array
    class_counts: Array  # by node and class


class NodeQueue(NamedTuple):
    """The nodes of a growing tree that have been open, in breadth-first order."""

    node_ids: Array
    is_exhausted: Array  # by queue index and feature: whether the feature is constant at the node
    streaks: Array  # the number of consecutive insignificant tests that lead to the node
    counters: Array  # the position of the growth, at the indices below


# The current level is the queue indices `LEVEL_START:LEVEL_END`, and `NEXT_INDEX` is the first that has no test yet.
# `IS_FRACTIONAL` is 1 as long as unknown values are distributed over all branches.
COUNTER_COUNT = 8
DEPTH, LEVEL_START, LEVEL_END, NEXT_INDEX, QUEUE_LENGTH, NODE_COUNT, SEGMENT_COUNT, IS_FRACTIONAL = range(COUNTER_COUNT)

# A threshold test has four segments: the unknown code, the codes up to the threshold, the codes in the gap between
# the two sides, which no example at the node has, and the codes above. These are offsets from its first segment.
LOWER_SEGMENT, GAP_SEGMENT = 1, 2
THRESHOLD_SEGMENT_COUNT = 4


@inline_kernel
def is_threshold_split(split_kind: int | Array) -> Any:
    """Return whether a split kind compares with a threshold, or the mask for an array of kinds."""
    return split_kind >= ORDINAL_THRESHOLD


@inline_kernel
def get_code(codes: CodeMatrix, storage_index: int, row: int) -> Any:
    if storage_index >= 0:
        return np.int64(codes.narrow[storage_index, row])
    return np.int64(codes.wide[~storage_index, row])


@inline_kernel
def get_weight(weights: Array, index: int) -> float:
    return float(weights[index]) if len(weights) else 1.0


@inline_kernel
def get_run(level: Level, position: int, feature: int) -> Run:
    """Return the examples of `feature` at the node with this `position` in `level`.

    The views hold no reference, so a compiled caller must not count references either.
    """
    run = position if level.runs_per_node == 1 else position * level.runs_per_node + feature
    start, end = level.run_starts[run], level.run_starts[run + 1]
    return Run(level.rows[start:end], level.labels[start:end], level.weights[start:end])


@inline_kernel
def find_branch(bounds: Array, branches: Array, first_segment: int, segment_count: int, code: int) -> int:
    """Return the branch that `code` takes, by binary search among the segments of a test."""
    while segment_count > 1:
        half = segment_count >> 1
        first_segment += half if bounds[first_segment + half - 1] < code else 0
        segment_count -= half
    return int(branches[first_segment])


@inline_kernel
def find_leaf(codes: CodeMatrix, nodes: NodeArrays, node: int, row: int) -> int:
    """Return the leaf that `row` reaches in the subtree of `node`."""
    while nodes.feature[node] != LEAF:
        code = get_code(codes, codes.storage_indices[nodes.feature[node]], row)
        branch = find_branch(
            nodes.segment_bounds, nodes.segment_branches, nodes.first_segment[node], nodes.segment_count[node], code
        )
        node = nodes.first_child[node] + branch
    return node


def find_leaves(codes: CodeMatrix, nodes: NodeArrays, rows: Array, leaves: Array) -> None:
    """Kernel: store the leaf of each of `rows` in `leaves[row]`."""
    for row in rows:
        leaves[row] = find_leaf(codes, nodes, 0, row)


@inline_kernel
def get_node_weights(nodes: NodeArrays, node: int) -> tuple[float, float]:
    """Return the total weight of `node` and the weight of its majority class."""
    weight = majority_weight = 0.0
    for label in range(nodes.class_counts.shape[1]):
        weight += nodes.class_counts[node, label]
        majority_weight = max(majority_weight, nodes.class_counts[node, label])
    return weight, majority_weight
