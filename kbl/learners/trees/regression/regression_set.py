"""Examples with a numeric target, in a form on which the classification kernels grow a regression tree.

Scale the target y to the range 0 to 1, and give each example to two classes, with the shares 1 - y and y of its
weight. The Gini impurity of a node is then 2 * mean * (1 - mean), and a split lowers it by exactly twice as much as
it lowers the variance of y. So the best tests, subsets included, are those of least squares.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.trees.features import Split
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import LevelCallback, TreeGrower
from kbl.learners.trees.pruning.post_pruning import propagate_counts
from kbl.learners.trees.training_set import TrainingSet
from kbl.model.attributes import BOOLEANS, Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.support.jit import select_kernel

_CLASS_COUNT = 2
_MOMENT_COUNT = 5  # up to the fourth power, which the standard error of a squared error needs


@dataclass(frozen=True, eq=False)
class RegressionSet:
    examples: TrainingSet  # its class is whether the target is above its mean, which stratifies the folds
    shares: Array  # the targets, scaled to the range 0 to 1
    mean_share: float
    share_variance: float  # positive, even for a constant target
    target_mean: float
    target_half_range: float

    @classmethod
    def from_task(cls, task: Task, split: Split, candidates: int | None, tree_count: int) -> RegressionSet:
        labels, weights = task.numeric_labels, task.examples.weights
        half_low = float(labels.data.min()) / 2  # the operands are halved first to avoid overflow
        half_range = float(labels.data.max()) / 2 - half_low
        shares = (labels.data / 2 - half_low) / (half_range or 1.0)
        mean_share = float(np.average(shares, weights=weights))
        variance = float(np.average((shares - mean_share) ** 2, weights=weights)) or 1.0

        strata = Column(Attribute(labels.attribute.name, Kind.BOOLEAN, BOOLEANS), (shares > mean_share).astype(np.int8))
        strata_task = replace(task, examples=task.examples.with_columns([strata]), target=strata.attribute)
        examples = TrainingSet.from_task(
            strata_task, split, unknown="value", candidates=candidates, tree_count=_CLASS_COUNT * tree_count
        )
        return cls(examples, shares, mean_share, variance, 2 * (half_low + half_range * mean_share), half_range)

    @property
    def gini_per_variance(self) -> float:
        """The Gini gain of a test that would explain all the variance of the target."""
        return 2 * self.share_variance

    def grow_tree(self, grower: TreeGrower, subset: TrainingSet, on_level: LevelCallback | None = None) -> FittedTree:
        """Return the unpruned tree of `subset`, which is `examples` with other weights."""
        codes, weights = subset.codes, subset.row_weights
        doubled = replace(
            subset,
            codes=codes._replace(narrow=np.tile(codes.narrow, _CLASS_COUNT), wide=np.tile(codes.wide, _CLASS_COUNT)),
            labels=np.arange(_CLASS_COUNT, dtype=np.uint16).repeat(len(weights)),
            weights=np.concatenate([weights * (1 - self.shares), weights * self.shares]),
        )
        return doubled.grow_tree(grower, on_level)[0]

    def compute_moments(self, tree: FittedTree, subset: TrainingSet) -> Array:
        """Return, by node and power from 0, the weighted sum over `subset` of that power of the standardised target."""
        leaves = subset.find_leaves(tree.nodes)
        scores = (self.shares - self.mean_share) / np.sqrt(self.share_variance)
        moments = np.empty((len(tree.nodes.feature), _MOMENT_COUNT))
        for power in range(_MOMENT_COUNT):
            moments[:, power] = np.bincount(leaves, subset.row_weights * scores**power, len(moments))
        select_kernel(propagate_counts, tree.step_count)(tree.nodes, moments)
        return moments

    @property
    def target_deviation(self) -> float:
        """The standard deviation of the target, which is the unit of `compute_moments`."""
        return 2 * float(np.sqrt(self.share_variance)) * self.target_half_range

    @property
    def target_variance(self) -> float:
        return self.target_deviation * self.target_deviation  # `**` raises on overflow


def compute_means(moments: Array) -> Array:
    """Return the mean standardised target of each node, or 0 for an empty one."""
    means: Array = np.divide(moments[:, 1], moments[:, 0], out=np.zeros(len(moments)), where=moments[:, 0] > 0)
    return means


def compute_errors(moments: Array, predictions: Array, power: int = 2) -> Array:
    """Return for each node the sum of (target - prediction) ** `power`, by the binomial theorem."""
    terms = (math.comb(power, k) * moments[:, k] * (-predictions) ** (power - k) for k in range(power + 1))
    errors: Array = np.maximum(sum(terms), 0.0)
    return errors
