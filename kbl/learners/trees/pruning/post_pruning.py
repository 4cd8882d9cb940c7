"""Passes over a grown tree. Pruning is in place: it sets the feature of a node to `LEAF`."""

import math

import numpy as np

from kbl.learners.trees.kernels.arrays import EPSILON, LEAF, NodeArrays
from kbl.learners.trees.pruning.decision_log import DecisionLog, log_decision
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel


@buffer_kernel
def prune_by_cost(nodes: NodeArrays, costs: Array, margin: float, log: DecisionLog) -> None:
    """Kernel: prune each node whose cost as a leaf is at most that of its subtree plus `margin`. Modifies `costs`."""
    for node in range(len(costs) - 1, -1, -1):
        if nodes.feature[node] != LEAF:
            subtree_cost = _sum_over_children(nodes, node, costs)
            is_pruned = costs[node] <= subtree_cost + margin + EPSILON
            log_decision(log, nodes, node, LEAF if is_pruned else node, (costs[node], subtree_cost, math.inf))
            if is_pruned:
                nodes.feature[node] = LEAF
            else:
                costs[node] = subtree_cost


def stop_by_cost(nodes: NodeArrays, costs: Array, log: DecisionLog) -> None:
    """Kernel: top down, prune each node whose cost as a leaf is at most that of its children as leaves."""
    is_reachable = np.zeros(len(costs), np.bool_)
    is_reachable[0] = True
    for node in range(len(costs)):
        if nodes.feature[node] == LEAF:
            continue
        split_cost = _sum_over_children(nodes, node, costs)
        is_pruned = costs[node] <= split_cost + EPSILON
        if is_reachable[node]:
            log_decision(log, nodes, node, LEAF if is_pruned else node, (costs[node], split_cost, math.inf))
            is_reachable[nodes.first_child[node] : nodes.first_child[node] + nodes.child_count[node]] = not is_pruned
        if is_pruned:
            nodes.feature[node] = LEAF


@buffer_kernel
def propagate_counts(nodes: NodeArrays, class_counts: Array) -> None:
    """Kernel: set the `class_counts` of every internal node to the sum over its leaves."""
    for node in range(len(class_counts) - 1, -1, -1):
        if nodes.feature[node] != LEAF:
            sum_child_counts(nodes, node, class_counts)


@inline_kernel
def sum_child_counts(nodes: NodeArrays, node: int, class_counts: Array) -> None:
    """Set `class_counts[node]` to the sum over the children of `node`."""
    for label in range(class_counts.shape[1]):
        class_counts[node, label] = _sum_over_children(nodes, node, class_counts[:, label])


@inline_kernel
def _sum_over_children(nodes: NodeArrays, node: int, values: Array) -> float:
    total = 0.0
    for child in range(nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]):
        total += values[child]
    return total


def find_weakest_links(nodes: NodeArrays, leaf_errors: Array) -> Array:
    """Kernel: return for each node the least α at which cost-complexity pruning removes its test (Breiman et al.).

    α is the cost of a leaf, here in errors. `leaf_errors` has the errors of each node as a leaf.
    """
    node_count = len(leaf_errors)
    critical_alphas = np.zeros(node_count)
    subtree_errors = leaf_errors.copy()
    leaf_counts = np.ones(node_count)
    unpruned = np.empty(node_count, np.int64)
    unpruned_count = 0
    for node in range(node_count):
        if nodes.feature[node] != LEAF:
            critical_alphas[node] = math.inf
            unpruned[unpruned_count] = node
            unpruned_count += 1

    alpha = 0.0
    while unpruned_count:
        # Bottom up: prune the links that are no stronger than alpha, and find the weakest of the others.
        next_alpha = math.inf
        for index in range(unpruned_count - 1, -1, -1):
            node = unpruned[index]
            subtree_errors[node] = _sum_over_children(nodes, node, subtree_errors)
            leaf_counts[node] = _sum_over_children(nodes, node, leaf_counts)
            link_strength = (leaf_errors[node] - subtree_errors[node]) / max(leaf_counts[node] - 1, EPSILON)
            if link_strength <= alpha + EPSILON:
                critical_alphas[node] = alpha
                subtree_errors[node] = leaf_errors[node]
                leaf_counts[node] = 1
            else:
                next_alpha = min(next_alpha, link_strength)
        # Top down: remove the pruned nodes and their descendants from `unpruned`.
        kept_count = 0
        for index in range(unpruned_count):
            node = unpruned[index]
            if critical_alphas[node] == math.inf:
                unpruned[kept_count] = node
                kept_count += 1
            else:
                for child in range(nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]):
                    critical_alphas[child] = min(critical_alphas[child], alpha)
        unpruned_count = kept_count
        alpha = next_alpha
    return critical_alphas
