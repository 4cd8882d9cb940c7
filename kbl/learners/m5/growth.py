"""Growth of a model tree: a binary tree with linear models at every node."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.m5.encoding import TrainingSet
from kbl.learners.m5.features import NumericFeature
from kbl.learners.m5.kernels.arrays import LeastSquaresFit
from kbl.learners.m5.linear_models import LinearModels, fit_linear_models
from kbl.learners.m5.split_candidates import Candidate, SplitProposer
from kbl.model.columns import Array, Mask
from kbl.model.selectors import Selector
from kbl.support.diagnostics import report_progress
from kbl.support.text_layout import format_count

_MIN_GAIN_FRACTION = 5e-4  # of the root's error; a split that gains less cannot pay for its size
_MIN_ERROR_PER_GAIN = 10  # a node whose error is less than so many times that gain is not split
_MIN_REFINED_FRACTION = 0.25  # a split that explains so much of the variance is worth an exact threshold


@dataclass(eq=False)
class Node:
    rows: Array
    models: LinearModels
    fit: LeastSquaresFit | None  # large, so it is released once the node is split or closed
    tried_splits: list[Split] = field(default_factory=list)  # kept only for a trace
    split: Split | None = None


@dataclass(eq=False)
class Split:
    training_set: TrainingSet
    candidate: Candidate
    children: tuple[Node, Node]
    error_factor: float  # the correction of the children's estimated errors for the selection of the split

    @property
    def estimated_error(self) -> float:
        return self.error_factor * (self.children[0].models.best_error + self.children[1].models.best_error)

    @cached_property
    def selectors(self) -> tuple[Selector, Selector]:
        """The test of each child. Most splits are rejected, so it is built on demand."""
        training_set, index = self.training_set, self.candidate.feature
        feature = training_set.features[index]
        if isinstance(feature, NumericFeature):
            left, right = (_get_numbers(training_set, feature, child.rows) for child in self.children)
            return feature.make_selectors(choose_threshold(feature.attribute, left.max(), right.min()))
        first_bin = training_set.layout.starts[index]
        left, right = (training_set.examples.bins[child.rows, index] - first_bin for child in self.children)
        return feature.make_selector(left), feature.make_selector(right)


@dataclass(frozen=True, eq=False)
class TreeGrower:
    training_set: TrainingSet
    proposer: SplitProposer
    max_terms: int
    keeps_tried_splits: bool

    def grow_tree(self, max_depth: int) -> Node:
        root = self._fit_node(np.arange(len(self.training_set.labels)))
        self._grow_subtree(root, max_depth, _MIN_GAIN_FRACTION * root.models.best_error)
        return root

    def _grow_subtree(self, node: Node, max_depth: int, min_gain: float) -> None:
        models = node.models
        is_large = models.weight >= 2 * self.proposer.min_leaf and models.best_error >= _MIN_ERROR_PER_GAIN * min_gain
        if max_depth > 0 and is_large and not models.is_exact:
            report_progress(f"growing the model tree: a node of {format_count(len(node.rows), 'example')}")
            node.split = self._find_split(node, max_error=models.best_error - min_gain)
        node.fit = None
        if node.split:
            for child in node.split.children:
                self._grow_subtree(child, max_depth - 1, min_gain)

    def _fit_node(self, rows: Array) -> Node:
        return Node(rows, *fit_linear_models(self.training_set, self.training_set.examples.take(rows), self.max_terms))

    def _find_split(self, node: Node, max_error: float) -> Split | None:
        """Return the best split of the first round of candidates that has one with less than `max_error`."""
        assert node.fit is not None
        for candidates in self.proposer.propose_splits(self.training_set.examples.take(node.rows), node.fit):
            splits = [self._make_split(node, candidate) for candidate in candidates if candidate]
            if self.keeps_tried_splits:
                node.tried_splits += splits
            if useful_splits := [split for split in splits if split.estimated_error < max_error]:
                return min(useful_splits, key=lambda split: split.estimated_error)
        return None

    def _make_split(self, node: Node, candidate: Candidate) -> Split:
        training_set, index = self.training_set, candidate.feature
        feature = training_set.features[index]
        bins = training_set.examples.bins[node.rows, index]
        goes_left = candidate.is_left[bins]
        if isinstance(feature, NumericFeature) and candidate.explained_fraction >= _MIN_REFINED_FRACTION:
            numbers = _get_numbers(training_set, feature, node.rows)
            goes_left = self._refine_threshold(node.rows, numbers, bins, goes_left)
        children = self._fit_node(node.rows[goes_left]), self._fit_node(node.rows[~goes_left])
        return Split(training_set, candidate, children, 1 + float(self.proposer.penalties[index]) / node.models.weight)

    def _refine_threshold(self, rows: Array, numbers: Array, bins: Array, goes_left: Mask) -> Mask:
        """Return `goes_left` for the best threshold inside the two bins that meet at the present one.

        A model is fitted on each side of those bins, and the threshold goes where the one gives way to the other.
        """
        training_set = self.training_set
        is_below, is_above = bins < bins[goes_left].max(), bins > bins[~goes_left].min()
        window = np.flatnonzero(~(is_below | is_above))
        window = window[numbers[window].argsort()]
        weights = training_set.examples.weights[rows]
        left_weights = weights[is_below].sum() + weights[window].cumsum()[:-1]
        is_allowed = np.minimum(left_weights, weights.sum() - left_weights) >= self.proposer.min_leaf
        is_allowed &= numbers[window[1:]] > numbers[window[:-1]]
        if np.count_nonzero(is_allowed) < 2 or not (is_below.any() and is_above.any()):
            return goes_left

        window_examples = training_set.examples.take(rows[window])
        errors = []
        for side in (is_below, is_above):
            models, _ = fit_linear_models(training_set, training_set.examples.take(rows[side]), self.max_terms)
            errors.append(models.compute_errors(training_set, window_examples))
        losses = np.where(is_allowed, (errors[0] - errors[1]).cumsum()[:-1], math.inf)
        refined: Mask = numbers <= numbers[window[losses.argmin()]]
        return refined


def _get_numbers(training_set: TrainingSet, feature: NumericFeature, rows: Array) -> Array:
    """Return the values of `feature` in `rows`, with its fill value for an unknown one."""
    numbers: Array = training_set.table[feature.attribute.name].data[rows]
    if feature.has_unknowns:
        numbers[np.isnan(numbers)] = feature.fill_value
    return numbers
