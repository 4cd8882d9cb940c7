"""Encoded examples in memory, on which a tree is grown or evaluated."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kbl.learners.base import Task
from kbl.learners.trees.encoding import encode_task
from kbl.learners.trees.features import Feature, Split
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.grower import GrowingTree, LevelCallback, TreeGrower
from kbl.learners.trees.kernels.arrays import UNKNOWN_CODE, CodeMatrix, Level, NodeArrays, find_leaves
from kbl.learners.trees.pruning.post_pruning import propagate_counts
from kbl.model.columns import Array
from kbl.model.tables import Table
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import LimitError
from kbl.support.jit import select_kernel
from kbl.support.threads import get_chunk_count, map_in_threads

MAX_CLASS_COUNT = 10_000

# Fractional unknowns are turned off once a level would hold more fragments of examples than these limits allow.
_MAX_FRAGMENTS_PER_EXAMPLE = 5
_EXTRA_FRAGMENTS = 100_000

_STEPS_PER_CELL = 3  # at each level of a tree
_PARTITION_PASSES = 2  # per level, each about as costly as scoring one feature
_STEPS_PER_ROUTED_ROW = 20


def estimate_step_count(row_count: int, feature_count: int, class_count: int) -> float:
    """Return the approximate number of inner-loop steps to grow one balanced tree.

    There is at least one node for each class, and each node has a count for every class.
    """
    cell_count = row_count * math.log2(row_count) + class_count**2
    return _STEPS_PER_CELL * cell_count * (feature_count + _PARTITION_PASSES)


def check_class_count(class_count: int) -> None:
    if class_count > MAX_CLASS_COUNT:
        raise LimitError(
            f"a tree supports at most {MAX_CLASS_COUNT:,} classes, got {class_count:,}",
            hint=f"choose another column with {format_parameter('target')}",
        )


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded examples. A subset shares the arrays and gives the other examples a weight of 0."""

    table: Table
    features: list[Feature]
    numbers: list[Array | None]  # by feature: the number of each rank, if it is ranked and they are not too many
    codes: CodeMatrix
    labels: Array
    class_count: int
    weights: Array | None  # None if all are 1
    step_count: float  # the size of the job, for `select_kernel`

    @classmethod
    def from_task(
        cls, task: Task, split: Split, *, unknown: str | None = None, candidates: int | None = None, tree_count: int = 1
    ) -> TrainingSet:
        """Encode `task`, on which about `tree_count` trees will be grown."""
        class_count = len(task.labels.attribute.values)
        check_class_count(class_count)
        features, numbers, codes = encode_task(task, split, unknown, candidates)
        return cls(
            table=task.examples,
            features=features,
            numbers=numbers,
            codes=codes,
            labels=task.labels.data.astype(np.uint16),
            class_count=class_count,
            weights=task.examples.weights,
            step_count=tree_count * estimate_step_count(len(task.examples), len(features), class_count),
        )

    @cached_property
    def class_totals(self) -> Array:
        """The weight of each class."""
        return np.bincount(self.labels, self.weights, self.class_count).astype(float)

    @property
    def row_weights(self) -> Array:
        """The weight of each example, as an array even if all are 1."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def with_weights(self, weights: Array) -> TrainingSet:
        return replace(self, weights=weights)

    def build_root_level(self) -> Level:
        """Return a level with all examples of positive weight at the root."""
        if self.weights is None:
            rows, labels, weights = np.arange(len(self.labels), dtype=np.uint32), self.labels, np.empty(0)
        else:
            rows = np.flatnonzero(self.weights > 0).astype(np.uint32)
            labels, weights = self.labels[rows], self.weights[rows]
            if (weights == 1).all():  # as in a fold of unweighted examples
                weights = np.empty(0)
        return Level(rows, labels, weights, run_starts=np.array([0, len(rows)], np.int64), runs_per_node=1)

    def grow_tree(
        self, grower: TreeGrower, on_level: LevelCallback | None = None, *, splits_at_midpoint: bool = True
    ) -> tuple[FittedTree, Array]:
        """Return a tree with the class counts that its rules would have, and the leaf of each example."""
        fractional_features = []
        if grower.settings.fractional_unknowns:
            fractional_features = [index for index, feature in enumerate(self.features) if feature.has_unknown_code]
        leaves = np.zeros(len(self.labels), np.uint32)
        growing_tree = GrowingTree(grower, self.codes, self.class_totals, self.step_count)
        growing_tree.grow_from_examples(self.codes, self._allocate_levels(bool(fractional_features)), leaves, on_level)
        tree = FittedTree.from_nodes(
            growing_tree.nodes, self.features, self.step_count, self._get_numbers, splits_at_midpoint=splits_at_midpoint
        )
        if not fractional_features:
            return tree, leaves

        # A rule sends an unknown value down one branch, so replace the fractional counts.
        has_unknown = np.zeros(len(self.labels), bool)
        for index in set(tree.nodes.feature.tolist()).intersection(fractional_features):
            has_unknown |= self.codes.get_codes(index) == UNKNOWN_CODE
        self._route_rows(tree.nodes, np.flatnonzero(has_unknown), leaves)
        return tree.with_counts(self.count_classes(tree.nodes, leaves)), leaves

    def find_leaves(self, nodes: NodeArrays) -> Array:
        """Return the leaf that each example of positive weight reaches."""
        leaves = np.zeros(len(self.labels), np.uint32)
        self._route_rows(nodes, np.flatnonzero(self.row_weights), leaves)
        return leaves

    def count_classes(self, nodes: NodeArrays, leaves: Array | None = None) -> Array:
        """Return the weight that reaches each node, by class. Pass `leaves` if they are already known."""
        if leaves is None:
            leaves = self.find_leaves(nodes)
        flat_indices = leaves * np.int64(self.class_count) + self.labels
        flat_counts = np.bincount(flat_indices, self.weights, nodes.class_counts.size)
        class_counts = flat_counts.astype(float).reshape(nodes.class_counts.shape)
        select_kernel(propagate_counts, self.step_count)(nodes, class_counts)
        return class_counts

    def _allocate_levels(self, has_fragments: bool) -> tuple[Level, Level]:
        """Return the buffers of the even and odd depths, with the root in the first. Unused pages take no memory."""
        root = self.build_root_level()
        example_count = len(root.rows)
        capacity = _MAX_FRAGMENTS_PER_EXAMPLE * example_count + _EXTRA_FRAGMENTS if has_fragments else example_count
        capacity += 1  # for the examples that reach a leaf
        weight_capacity = capacity if has_fragments or len(root.weights) else 0
        even, odd = (
            Level(
                rows=np.empty(capacity, np.uint32),
                labels=np.empty(capacity, np.uint16),
                weights=np.empty(weight_capacity),
                run_starts=np.empty(capacity + 1, np.int64),
                runs_per_node=1,
            )
            for _ in range(2)
        )
        even.rows[:example_count], even.labels[:example_count] = root.rows, root.labels
        even.weights[:example_count] = root.weights if len(root.weights) else 1.0
        even.run_starts[:2] = root.run_starts
        odd.run_starts[0] = 0
        return even, odd

    def _get_numbers(self, feature_index: int) -> Array:
        """Return the number of each rank of a feature that is neither binned nor symbolic."""
        if (numbers := self.numbers[feature_index]) is not None:
            return numbers
        feature = self.features[feature_index]
        cells = self.table[feature.attribute.name].data
        numbers = np.empty(feature.code_count)
        numbers[self.codes.get_codes(feature_index)[: len(cells)]] = cells
        return numbers[feature.first_code :]

    def _route_rows(self, nodes: NodeArrays, rows: Array, leaves: Array) -> None:
        """Store the leaf of each of `rows` in `leaves`."""
        kernel = select_kernel(find_leaves, self.step_count)
        step_count = _STEPS_PER_ROUTED_ROW * len(rows)
        chunk_length = len(rows) // get_chunk_count(step_count) + 1
        chunks = [rows[start : start + chunk_length] for start in range(0, len(rows), chunk_length)]
        map_in_threads(lambda chunk: kernel(self.codes, nodes, chunk, leaves), chunks, step_count)
