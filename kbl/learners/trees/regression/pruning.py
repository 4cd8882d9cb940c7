"""Cost-complexity pruning of a regression tree. α is the price of a leaf, as a fraction of the root's squared error."""

import math
from functools import partial

import numpy as np

from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import TreeGrower
from kbl.learners.trees.kernels.arrays import EPSILON
from kbl.learners.trees.pruning.decision_log import create_log
from kbl.learners.trees.pruning.post_pruning import propagate_counts
from kbl.learners.trees.pruning.validation import AlphaSelection
from kbl.learners.trees.regression.regression_set import RegressionSet, compute_errors, compute_means
from kbl.learners.trees.sampling import map_folds
from kbl.learners.trees.training_set import TrainingSet
from kbl.model.columns import Array
from kbl.support.jit import select_kernel

# Nearly every node has its own critical α, and finding them all would take quadratic time. These are eight a decade.
_ALPHAS = np.array([float(f"{alpha:.2g}") for alpha in np.geomspace(1e-6, 1, 49)])


def prune_at_alpha(tree: FittedTree, moments: Array, alpha: float) -> None:
    """Prune to the smallest subtree of least cost. `moments` are those of the examples that `tree` was grown on."""
    tree.prune(compute_errors(moments, compute_means(moments)) + alpha * moments[0, 0], create_log())


def select_alpha(
    data: RegressionSet, grower: TreeGrower, fold_count: int, tolerance: float, seed: int
) -> AlphaSelection:
    """Select the greatest α whose cross-validated error is within `tolerance` standard errors of the least."""
    fold_sums = map_folds(partial(_validate_alphas, data, grower), data.examples, fold_count, seed)
    sums = sum(fold_sums, np.zeros((len(_ALPHAS), 2)))
    total_weight = data.examples.class_totals.sum()
    errors, fourth_moments = sums.T / total_weight
    best = errors.argmin()
    standard_error = math.sqrt(max(fourth_moments[best] - errors[best] ** 2, 0) / total_weight)
    max_error = float(errors[best] + tolerance * standard_error)
    return AlphaSelection(_ALPHAS, errors, max_error, int(np.flatnonzero(errors <= max_error + EPSILON)[-1]))


def _validate_alphas(
    data: RegressionSet, grower: TreeGrower, growing_set: TrainingSet, validation_set: TrainingSet
) -> Array:
    """Grow a tree, prune it at each α in turn, and return the sums of the validation errors to the powers 2 and 4."""
    tree = data.grow_tree(grower, growing_set)
    moments = data.compute_moments(tree, growing_set)
    validation_moments, means = data.compute_moments(tree, validation_set), compute_means(moments)
    leaf_sums = np.column_stack([compute_errors(validation_moments, means, power) for power in (2, 4)])
    sums = []
    errors, log = compute_errors(moments, means), create_log()
    for alpha in _ALPHAS:
        tree.prune(errors + alpha * moments[0, 0], log)
        subtree_sums = leaf_sums.copy()
        select_kernel(propagate_counts, tree.step_count)(tree.nodes, subtree_sums)
        sums.append(subtree_sums[0].copy())
    return np.array(sums)
