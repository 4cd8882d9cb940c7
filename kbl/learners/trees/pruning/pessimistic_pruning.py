"""C4.5's pessimistic pruning with subtree raising (Quinlan 1993, ch. 4).

Subtree raising replaces a node by its heaviest child. A raised subtree is pruned again by leaf replacement only,
whereas C4.5 would also try to raise subtrees inside it.
"""

from typing import NamedTuple

import numpy as np

from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.kernels.arrays import (
    EPSILON,
    LEAF,
    CodeMatrix,
    Level,
    NodeArrays,
    find_leaf,
    get_node_weights,
    get_weight,
)
from kbl.learners.trees.pruning.decision_log import DecisionLog, log_decision
from kbl.learners.trees.pruning.error_estimates import PRUNING_MARGIN, ConfidenceLevel, estimate_errors
from kbl.learners.trees.pruning.post_pruning import sum_child_counts
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel, select_kernel

_UNVISITED = -1.0
_FIRST_CHECKPOINT = 16  # the number of examples before the first early-exit check; it doubles after each check
_EARLY_EXIT_MARGIN = 1  # estimated errors


class RaisedLeaves(NamedTuple):
    """The leaves of a subtree as they would be if it also received the examples of its siblings."""

    added_counts: Array  # by leaf and class
    weights: Array  # by leaf: the new total weight, or `_UNVISITED`
    majority_weights: Array  # by leaf: the new weight of its majority class
    visited: Array  # the leaves that received an example


class ExampleGroups(NamedTuple):
    """An order of the examples in which those of each node are contiguous."""

    order: Array
    starts: Array  # by node
    ends: Array  # by node


def prune_pessimistically(
    codes: CodeMatrix, examples: Level, leaves: Array, tree: FittedTree, confidence: ConfidenceLevel, log: DecisionLog
) -> None:
    """Bottom up, replace each node by a leaf or its heaviest child if that lowers the estimated errors.

    `leaves` has the leaf of each row in the unpruned tree.
    """
    nodes = tree.nodes
    node_count = len(nodes.feature)
    costs, majority_weights = np.zeros((2, node_count))
    queue, visited, starts, ends = np.zeros((4, node_count), np.int64)
    raised = RaisedLeaves(
        np.zeros(nodes.class_counts.shape), np.full(node_count, _UNVISITED), majority_weights, visited
    )
    groups = ExampleGroups(np.empty(len(examples.rows), np.uint32), starts, ends)
    kernel = select_kernel(_prune_and_raise, tree.step_count)
    kernel(codes, examples, leaves, nodes, confidence, log, groups, raised, costs, queue)


@buffer_kernel
def _prune_and_raise(
    codes: CodeMatrix,
    examples: Level,
    leaves: Array,
    nodes: NodeArrays,
    confidence: ConfidenceLevel,
    log: DecisionLog,
    groups: ExampleGroups,
    raised: RaisedLeaves,
    costs: Array,
    queue: Array,
) -> None:
    """Kernel of `prune_pessimistically`. The last four arguments are scratch space. A cost is in estimated errors."""
    _group_examples_by_node(nodes, examples.rows, leaves, groups)
    order, starts, ends = groups
    for node in range(len(costs) - 1, -1, -1):
        leaf_cost, subtree_cost, heaviest = _evaluate_node(nodes, node, costs, confidence)
        raised_cost = np.inf
        visited_count = 0
        if nodes.feature[node] != LEAF and nodes.feature[heaviest] != LEAF:
            sibling_examples = (order[starts[node] : starts[heaviest]], order[ends[heaviest] : ends[node]])
            max_added_cost = min(leaf_cost, subtree_cost + PRUNING_MARGIN) - costs[heaviest]
            if len(log.rows):  # a trace shows the exact cost, so the simulation must not exit early
                max_added_cost = np.inf
            added_cost, visited_count = _simulate_raising(
                codes, examples, nodes, heaviest, sibling_examples, max_added_cost, raised, confidence
            )
            raised_cost = costs[heaviest] + added_cost
        should_raise = (
            raised_cost <= subtree_cost + PRUNING_MARGIN + EPSILON
            and leaf_cost > min(subtree_cost, raised_cost) + PRUNING_MARGIN + EPSILON
        )
        _finish_simulation(nodes, raised, visited_count, should_raise)
        if should_raise:
            log_decision(log, nodes, node, heaviest, (leaf_cost, subtree_cost, raised_cost))
            _raise_subtree(nodes, node, heaviest, costs, queue, confidence, log)
        else:
            has_test = nodes.feature[node] != LEAF
            is_pruned = _prune_if_cheaper(nodes, node, costs, leaf_cost, subtree_cost)
            if has_test:
                log_decision(log, nodes, node, LEAF if is_pruned else node, (leaf_cost, subtree_cost, raised_cost))


@inline_kernel
def _evaluate_node(nodes: NodeArrays, node: int, costs: Array, confidence: ConfidenceLevel) -> tuple[float, float, int]:
    """Return the cost of `node` as a leaf, the cost of its subtree, and its heaviest child (the last on a tie)."""
    subtree_cost = 0.0 if nodes.feature[node] != LEAF else np.inf
    heaviest_child = node
    max_weight = 0.0
    for child in range(nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]):
        subtree_cost += costs[child]
        weight, _ = get_node_weights(nodes, child)
        if weight >= max_weight - EPSILON:
            heaviest_child, max_weight = child, weight
    weight, majority_weight = get_node_weights(nodes, node)
    return estimate_errors(weight, weight - majority_weight, confidence), subtree_cost, heaviest_child


@inline_kernel
def _prune_if_cheaper(nodes: NodeArrays, node: int, costs: Array, leaf_cost: float, subtree_cost: float) -> bool:
    """Store the cost of `node`, and return whether it loses its test."""
    if leaf_cost > subtree_cost + PRUNING_MARGIN + EPSILON:
        costs[node] = subtree_cost
        return False
    had_test = nodes.feature[node] != LEAF
    nodes.feature[node] = LEAF
    costs[node] = leaf_cost
    return had_test


@inline_kernel
def _simulate_raising(
    codes: CodeMatrix,
    examples: Level,
    nodes: NodeArrays,
    subtree: int,
    sibling_examples: tuple[Array, Array],
    max_added_cost: float,
    raised: RaisedLeaves,
    confidence: ConfidenceLevel,
) -> tuple[float, int]:
    """Return the cost that `sibling_examples` would add to `subtree`, and the number of leaves that they reach.

    An added example never lowers an estimate, so the cost is infinite as soon as it exceeds `max_added_cost`.
    """
    preceding, following = sibling_examples
    visited_count = 0
    checkpoint = _FIRST_CHECKPOINT
    for index in range(len(preceding) + len(following)):
        example = preceding[index] if index < len(preceding) else following[index - len(preceding)]
        leaf = find_leaf(codes, nodes, subtree, examples.rows[example])
        label = examples.labels[example]
        if raised.weights[leaf] == _UNVISITED:
            raised.weights[leaf], raised.majority_weights[leaf] = get_node_weights(nodes, leaf)
            raised.visited[visited_count] = leaf
            visited_count += 1
        weight = get_weight(examples.weights, example)
        raised.added_counts[leaf, label] += weight
        raised.weights[leaf] += weight
        class_weight = nodes.class_counts[leaf, label] + raised.added_counts[leaf, label]
        raised.majority_weights[leaf] = max(raised.majority_weights[leaf], class_weight)
        if index == checkpoint:
            checkpoint *= 2
            if _compute_added_cost(nodes, raised, visited_count, confidence) > max_added_cost + _EARLY_EXIT_MARGIN:
                return np.inf, visited_count
    return _compute_added_cost(nodes, raised, visited_count, confidence), visited_count


@inline_kernel
def _compute_added_cost(
    nodes: NodeArrays, raised: RaisedLeaves, visited_count: int, confidence: ConfidenceLevel
) -> float:
    added_cost = 0.0
    for leaf in raised.visited[:visited_count]:
        weight, majority_weight = get_node_weights(nodes, leaf)
        added_cost += estimate_errors(
            raised.weights[leaf], raised.weights[leaf] - raised.majority_weights[leaf], confidence
        )
        added_cost -= estimate_errors(weight, weight - majority_weight, confidence)
    return added_cost


@inline_kernel
def _finish_simulation(nodes: NodeArrays, raised: RaisedLeaves, visited_count: int, commit: bool) -> None:
    """Reset `raised`. If `commit` is true, first add its counts to the leaves."""
    for leaf in raised.visited[:visited_count]:
        for label in range(nodes.class_counts.shape[1]):
            if commit:
                nodes.class_counts[leaf, label] += raised.added_counts[leaf, label]
            raised.added_counts[leaf, label] = 0.0
        raised.weights[leaf] = _UNVISITED


@inline_kernel
def _raise_subtree(
    nodes: NodeArrays,
    node: int,
    subtree: int,
    costs: Array,
    queue: Array,
    confidence: ConfidenceLevel,
    log: DecisionLog,
) -> None:
    """Give `node` the test and children of `subtree`, then recount and prune its descendants bottom up."""
    for array in (nodes.feature, nodes.first_child, nodes.child_count, nodes.first_segment, nodes.segment_count):
        array[node] = array[subtree]
    queue[0] = node
    head, tail = 0, 1
    while head < tail:
        parent = queue[head]
        head += 1
        if nodes.feature[parent] != LEAF:
            for branch in range(nodes.child_count[parent]):
                queue[tail] = nodes.first_child[parent] + branch
                tail += 1
    for index in range(tail - 1, -1, -1):
        descendant = queue[index]
        if nodes.feature[descendant] != LEAF:
            sum_child_counts(nodes, descendant, nodes.class_counts)
        leaf_cost, subtree_cost, _ = _evaluate_node(nodes, descendant, costs, confidence)
        if _prune_if_cheaper(nodes, descendant, costs, leaf_cost, subtree_cost):
            log_decision(log, nodes, descendant, LEAF, (leaf_cost, subtree_cost, np.inf))


@inline_kernel
def _group_examples_by_node(nodes: NodeArrays, rows: Array, leaves: Array, groups: ExampleGroups) -> None:
    """Fill `groups`, whose starts and ends must be zero, by a counting sort of `rows` on their `leaves`."""
    order, starts, ends = groups
    lengths = ends  # until the starts are known
    for example in range(len(rows)):
        lengths[leaves[rows[example]]] += 1
    for node in range(len(lengths) - 1, -1, -1):
        for child in range(nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]):
            lengths[node] += lengths[child]

    for node in range(len(lengths)):
        start = starts[node]
        for child in range(nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]):
            starts[child] = start
            start += lengths[child]
        ends[node] = start  # for a leaf it advances with each example

    for example in range(len(rows)):
        leaf = leaves[rows[example]]
        order[ends[leaf]] = example
        ends[leaf] += 1
