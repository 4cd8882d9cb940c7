"""Pruning by examples that the tree was not grown on: a validation set, or cross-validation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.class_statistics import count_leaf_errors
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.kernels.arrays import EPSILON
from kbl.learners.trees.pruning.decision_log import DecisionLog
from kbl.learners.trees.pruning.post_pruning import find_weakest_links, stop_by_cost
from kbl.learners.trees.sampling import map_folds
from kbl.learners.trees.training_set import TrainingSet
from kbl.model.columns import Array
from kbl.support.jit import select_kernel


class AlphaSelection(NamedTuple):
    alphas: Array  # the critical values, ascending
    error_rates: Array  # cross-validated, by α
    max_error_rate: float  # the best rate plus the tolerance
    selected_index: int

    @property
    def alpha(self) -> float:
        return float(self.alphas[self.selected_index])


def prune_by_reduced_error(tree: FittedTree, validation_set: TrainingSet, log: DecisionLog) -> None:
    """Bottom up, prune each node where that does not increase the validation errors (Quinlan 1987)."""
    tree.prune(_count_validation_errors(tree, validation_set), log)


def stop_by_validation(tree: FittedTree, validation_set: TrainingSet, log: DecisionLog) -> None:
    """Keep a test only if its children, as leaves, make fewer validation errors than its node."""
    select_kernel(stop_by_cost, tree.step_count)(tree.nodes, _count_validation_errors(tree, validation_set), log)


def compute_critical_alphas(tree: FittedTree) -> Array:
    """Return for each node the least α, as an error rate, at which it is a leaf or is removed."""
    counts = tree.nodes.class_counts
    return select_kernel(find_weakest_links, tree.step_count)(tree.nodes, count_leaf_errors(counts)) / counts[0].sum()


def cross_validate_alpha(
    tree: FittedTree,
    examples: TrainingSet,
    grow_tree: Callable[[TrainingSet], FittedTree],
    fold_count: int,
    seed: int,
    tolerance: float,
) -> AlphaSelection:
    """Select the α of the smallest subtree within `tolerance` standard errors of the best (Breiman et al. 1984)."""
    alphas = np.unique(np.append(compute_critical_alphas(tree), 0))
    # Each interval between critical values is evaluated at its geometric mean. At α = 1 only the root remains.
    midpoints = np.append(np.sqrt(alphas[:-1] * alphas[1:]), 1.0)

    def count_errors(growing_set: TrainingSet, validation_set: TrainingSet) -> Array:
        fold_tree = grow_tree(growing_set)
        return _sum_over_leaves(fold_tree, _count_validation_errors(fold_tree, validation_set), midpoints)

    errors = sum(map_folds(count_errors, examples, fold_count, seed), np.zeros(len(midpoints)))
    total_weight = tree.nodes.class_counts[0].sum()
    error_rates = errors / total_weight
    best_rate = error_rates.min()
    standard_error = math.sqrt(max(best_rate * (1 - best_rate), 0) / total_weight)
    max_error_rate = float(best_rate + tolerance * standard_error)
    selected_index = int(np.flatnonzero(error_rates <= max_error_rate + EPSILON)[-1])
    return AlphaSelection(alphas, error_rates, max_error_rate, selected_index)


def count_leaves_by_alpha(tree: FittedTree, alphas: Array) -> Array:
    """Return the number of leaves that `tree` has when it is pruned at each of `alphas`."""
    return _sum_over_leaves(tree, np.ones(len(tree.nodes.feature)), alphas)


def _sum_over_leaves(tree: FittedTree, values: Array, alphas: Array) -> Array:
    """Return the sum of the leaves' `values` at each of `alphas`. A node is a leaf from its α up to its parent's."""
    starts = np.searchsorted(alphas, compute_critical_alphas(tree) * (1 - EPSILON))
    ends = np.append(len(alphas), starts[tree.get_parents()[1:]])
    changes = np.bincount(starts, values, len(alphas) + 1) - np.bincount(ends, values, len(alphas) + 1)
    return np.cumsum(changes)[:-1]


def _count_validation_errors(tree: FittedTree, validation_set: TrainingSet) -> Array:
    """Return the weight of the examples that each node would misclassify as a leaf."""
    counts = validation_set.count_classes(tree.nodes)
    return counts.sum(axis=1) - counts[np.arange(len(counts)), tree.get_labels()]
