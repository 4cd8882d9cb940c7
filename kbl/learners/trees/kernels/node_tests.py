"""Construction of the selected test of a node: its segments, and the class counts of its children.

A test is written after the last node and segment of the tree, and is overwritten unless the counters advance.
"""

import math
from typing import NamedTuple

import numpy as np

from kbl.learners.trees.kernels.arrays import (
    BRANCH_COUNT,
    CODE_SHIFT,
    EPSILON,
    LEAF,
    LOWER_CODE,
    LOWER_SEGMENT,
    MAX_CODE,
    MULTIWAY,
    UNKNOWN_CODE,
    UPPER_CODE,
    VALUE_COUNT,
    CodeMatrix,
    NodeArrays,
    Run,
    get_code,
    get_node_weights,
    get_weight,
    is_threshold_split,
)
from kbl.learners.trees.kernels.class_counts import Workspace, get_max_value_count
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

EXTRA_BRANCH_COUNT = 2  # beyond those of a score: the empty leaf for absent values, and the unknown values

_UNASSIGNED = -1  # the branch of unknown and absent values, until the class counts of the children are known


class BranchArrays(NamedTuple):
    """The scratch arrays of one test. The examples with an unknown value form one more branch, after the children."""

    assignments: Array  # by example of the node: its branch
    code_branches: Array  # by code, for a test without a threshold
    example_counts: Array  # by branch
    unknown_fractions: Array  # by child: its fraction of each example with an unknown value
    is_open: Array  # by child: whether it may be split
    cursors: Array  # by child: the position of its next example in the next level


def allocate_branches(codes: CodeMatrix, max_run_length: int) -> BranchArrays:
    branch_count = get_max_value_count(codes) + EXTRA_BRANCH_COUNT
    return BranchArrays(
        assignments=np.empty(max_run_length, np.uint32),
        code_branches=np.empty(branch_count, np.int64),
        example_counts=np.empty(branch_count, np.int64),
        unknown_fractions=np.empty(branch_count),
        is_open=np.empty(branch_count, np.bool_),
        cursors=np.empty(branch_count, np.int64),
    )


@inline_kernel
def add_segments(
    codes: CodeMatrix, nodes: NodeArrays, node: int, score: Array, workspace: Workspace, branches: BranchArrays
) -> None:
    """Add the segments of the test with this `score` to `node`, and set its number of children.

    `workspace` must describe a test without a threshold. The gap of a threshold remains until `FittedTree` closes it.
    """
    feature = nodes.feature[node]
    split_kind = codes.split_kinds[feature]
    nodes.child_count[node] = int(score[BRANCH_COUNT])
    _add_segment(nodes, node, UNKNOWN_CODE, _UNASSIGNED)
    if is_threshold_split(split_kind):
        _add_segment(nodes, node, int(score[LOWER_CODE]), 0)
        _add_segment(nodes, node, int(score[UPPER_CODE]) - 1, 0)
        _add_segment(nodes, node, MAX_CODE, 1)
        return

    value_count = int(score[VALUE_COUNT])
    absent_branch = _UNASSIGNED
    if split_kind == MULTIWAY and value_count < codes.code_counts[feature] - 1:
        absent_branch = value_count  # one empty leaf for the values that are absent from the node
        nodes.child_count[node] += 1
    previous_code = UNKNOWN_CODE
    for value in range(value_count):
        code = workspace.keys[workspace.value_starts[value]] >> CODE_SHIFT
        if code > previous_code + 1:
            _add_segment(nodes, node, code - 1, absent_branch)
        _add_segment(nodes, node, code, workspace.value_branches[value])
        branches.code_branches[code] = workspace.value_branches[value]
        previous_code = code
    _add_segment(nodes, node, MAX_CODE, absent_branch)


@inline_kernel
def _add_segment(nodes: NodeArrays, node: int, bound: int, branch: int) -> None:
    segment = nodes.first_segment[node] + nodes.segment_count[node]
    nodes.segment_bounds[segment] = bound
    nodes.segment_branches[segment] = branch
    nodes.segment_count[node] += 1


@inline_kernel
def assign_branches(codes: CodeMatrix, run: Run, nodes: NodeArrays, node: int, branches: BranchArrays) -> None:
    """Create the children of `node` as leaves, assign each example of `run` to a branch, and count the branches."""
    feature, first_child, unknown_branch = nodes.feature[node], nodes.first_child[node], nodes.child_count[node]
    class_counts = nodes.class_counts[first_child:]
    for branch in range(unknown_branch + 1):
        child = first_child + branch
        nodes.feature[child] = LEAF
        nodes.first_child[child] = nodes.child_count[child] = 0
        nodes.first_segment[child] = nodes.segment_count[child] = 0
        branches.example_counts[branch] = 0
        for label in range(class_counts.shape[1]):
            class_counts[branch, label] = 0.0

    storage_index = codes.storage_indices[feature]
    has_threshold = is_threshold_split(codes.split_kinds[feature])
    threshold_code = nodes.segment_bounds[nodes.first_segment[node] + LOWER_SEGMENT]
    branches.code_branches[UNKNOWN_CODE] = unknown_branch
    for index in range(len(run.rows)):
        code = get_code(codes, storage_index, run.rows[index])
        if has_threshold:
            branch = np.int64(code > threshold_code) + unknown_branch * np.int64(code == UNKNOWN_CODE)
        else:
            branch = branches.code_branches[np.uint64(code)]
        class_counts[np.uint64(branch), run.labels[index]] += get_weight(run.weights, index)
        branches.example_counts[np.uint64(branch)] += 1
        branches.assignments[index] = branch


@inline_kernel
def assign_unknown_values(nodes: NodeArrays, node: int, branches: BranchArrays, is_fractional: bool) -> None:
    """Route absent values to the heaviest child, and unknown values to the child where their classes are likeliest.

    If `is_fractional`, the examples with an unknown value are counted in all children, in proportion to weight.
    """
    first_child, child_count = nodes.first_child[node], nodes.child_count[node]
    counts = nodes.class_counts[first_child:]
    unknown_counts, unknown_example_count = counts[child_count], branches.example_counts[child_count]
    label_count = len(unknown_counts)
    child_weights = branches.unknown_fractions  # holds weights until the last loop converts them to fractions

    known_weight = 0.0
    heaviest_branch = likeliest_branch = 0
    best_log_likelihood = -math.inf
    for branch in range(child_count):
        weight, _ = get_node_weights(nodes, first_child + branch)
        child_weights[branch] = weight
        known_weight += weight
        if weight > child_weights[heaviest_branch] + EPSILON:
            heaviest_branch = branch
        log_likelihood = math.log2(weight) if weight > 0 else -math.inf
        if unknown_example_count:
            for label in range(label_count):
                laplace_probability = (counts[branch, label] + 1) / (weight + label_count)
                log_likelihood += unknown_counts[label] * math.log2(laplace_probability)
        if log_likelihood > best_log_likelihood + EPSILON:
            likeliest_branch, best_log_likelihood = branch, log_likelihood

    for segment in range(nodes.first_segment[node], nodes.first_segment[node] + nodes.segment_count[node]):
        if nodes.segment_branches[segment] == _UNASSIGNED:
            is_unknown = nodes.segment_bounds[segment] == UNKNOWN_CODE
            nodes.segment_branches[segment] = likeliest_branch if is_unknown else heaviest_branch

    for branch in range(child_count):
        fraction = child_weights[branch] / known_weight if is_fractional else int(branch == likeliest_branch)
        branches.unknown_fractions[branch] = fraction
        if fraction > 0 and unknown_example_count:
            branches.example_counts[branch] += unknown_example_count
            for label in range(label_count):
                counts[branch, label] += fraction * unknown_counts[label]
