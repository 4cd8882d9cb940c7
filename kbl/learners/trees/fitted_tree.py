"""A grown tree with its features, the gaps of its thresholds, and the class of each node."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kbl.learners.kernels.class_statistics import find_majority_classes, sum_rows
from kbl.learners.trees.features import Feature
from kbl.learners.trees.gaps import close_binned_gaps, close_ranked_gaps
from kbl.learners.trees.kernels.arrays import LEAF, NodeArrays
from kbl.learners.trees.pruning.decision_log import DecisionLog
from kbl.learners.trees.pruning.post_pruning import prune_by_cost
from kbl.model.columns import Array
from kbl.support.jit import select_kernel


@dataclass(frozen=True, eq=False)
class FittedTree:
    nodes: NodeArrays
    features: list[Feature]
    gaps: Array  # the `Gap` of each threshold test, at the indices of its four segments
    step_count: float  # the size of the job, for `select_kernel`
    splits_at_midpoint: bool
    label_counts: Array | None = None  # the class counts that determine the labels, if not those of `nodes`

    @classmethod
    def from_nodes(
        cls,
        nodes: NodeArrays,
        features: list[Feature],
        step_count: float,
        get_numbers: Callable[[int], Array] | None = None,
        *,
        splits_at_midpoint: bool,
    ) -> FittedTree:
        """Close the gap of each threshold test, updating the bounds of `nodes` in place. See `gaps`.

        `get_numbers` returns the number of each rank of a feature, given its index. Binned features do not need it.
        """
        gaps = np.zeros(len(nodes.segment_bounds))
        for index in set(nodes.feature.tolist()) - {LEAF}:
            feature = features[index]
            if get_numbers and feature.is_ranked:
                close_ranked_gaps(nodes, index, feature.first_code, get_numbers(index), gaps, step_count)
            elif feature.has_threshold:
                close_binned_gaps(nodes, index, feature, splits_at_midpoint, gaps)
        return cls(nodes, features, gaps, step_count, splits_at_midpoint)

    def with_counts(self, class_counts: Array, label_counts: Array | None = None) -> FittedTree:
        return replace(self, nodes=self.nodes._replace(class_counts=class_counts), label_counts=label_counts)

    def prune(self, leaf_costs: Array, log: DecisionLog, margin: float = 0.0) -> None:
        """Prune each node whose cost as a leaf is at most the cost of its subtree plus `margin`."""
        select_kernel(prune_by_cost, self.step_count)(self.nodes, leaf_costs, margin, log)

    def list_leaves(self) -> list[int]:
        """Return the leaves that pruning has not removed, in breadth-first order."""
        features, first_children = self.nodes.feature.tolist(), self.nodes.first_child.tolist()
        child_counts = self.nodes.child_count.tolist()
        nodes = [0]
        for node in nodes:  # it grows during the loop
            if features[node] != LEAF:
                nodes += range(first_children[node], first_children[node] + child_counts[node])
        return [node for node in nodes if features[node] == LEAF]

    def get_parents(self) -> Array:
        """Return the parent of each node, pruned ones included. The root is its own parent."""
        # After subtree raising, two nodes list the same children. Descending order lets the upper one win.
        internal_nodes = np.flatnonzero(self.nodes.child_count)[::-1]
        child_counts = self.nodes.child_count[internal_nodes]
        offsets = self.nodes.first_child[internal_nodes] - (np.cumsum(child_counts) - child_counts)
        children = np.arange(child_counts.sum()) + np.repeat(offsets, child_counts)
        parents = np.zeros(len(self.nodes.feature), np.int64)
        parents[children] = np.repeat(internal_nodes, child_counts)
        return parents

    def get_labels(self) -> Array:
        """Return the majority class of each node. An empty node inherits the class of its parent."""
        counts = self.nodes.class_counts if self.label_counts is None else self.label_counts
        labels = find_majority_classes(counts)
        empty_nodes = np.flatnonzero(sum_rows(counts) <= 0)
        if len(empty_nodes):
            for node, parent in zip(empty_nodes.tolist(), self.get_parents()[empty_nodes].tolist()):
                labels[node] = labels[parent]
        return labels
