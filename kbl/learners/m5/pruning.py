"""Pruning of a model tree, which removes splits and terms together.

At a given penalty per unit of size, one bottom-up pass finds the subtree and the models with the least estimated error
plus cost. That pass runs for a range of penalties at once. The result is the one with the least `error * size ** k`.
"""

from typing import NamedTuple

import numpy as np

from kbl.learners.m5.growth import Node
from kbl.model.columns import Array, Mask

_RELATIVE_PENALTIES = np.geomspace(
    1, 1e-8, 64
)  # fractions of the root's error, descending so that ties go to less size
_SIZE_EXPONENT = 0.04  # k at simplicity=1: twice the size must reduce the squared error by about 3%
_SIZE_OFFSET = 3  # doubling a very small size costs a reader little


class Subtrees(NamedTuple):
    """The best subtree of one node at each penalty."""

    errors: Array
    sizes: Array
    leaf_counts: Array
    term_counts: Array  # of the node's best model as a leaf
    is_split: Mask
    children: tuple[Subtrees, ...] = ()


class PrunedNode(NamedTuple):
    node: Node
    term_count: int  # of the node's model, besides the constant
    children: tuple[PrunedNode, ...]  # empty for a leaf
    leaf_count: int
    estimated_error: float


def prune_tree(root: Node, simplicity: float) -> PrunedNode:
    subtrees = _find_best_subtrees(root, _RELATIVE_PENALTIES * root.models.best_error)
    scores = np.log(subtrees.errors) + simplicity * _SIZE_EXPONENT * np.log(subtrees.sizes + _SIZE_OFFSET)
    return _extract_subtree(root, subtrees, int(scores.argmin()))


def _find_best_subtrees(node: Node, penalties: Array) -> Subtrees:
    model_errors = node.models.estimated_errors
    term_counts = (model_errors[:, None] + np.arange(len(model_errors))[:, None] * penalties).argmin(axis=0)
    leaf_errors, leaf_sizes = model_errors[term_counts], term_counts + 1
    if not node.split:
        return Subtrees(
            leaf_errors, leaf_sizes, np.ones(len(penalties), int), term_counts, np.zeros(len(penalties), bool)
        )

    left, right = (_find_best_subtrees(child, penalties) for child in node.split.children)
    left_selector, right_selector = node.split.selectors
    # In an ordered list, only the rules of the branch that comes first need the selector.
    selector_sizes = np.minimum(left.leaf_counts * left_selector.size, right.leaf_counts * right_selector.size)
    split_sizes = left.sizes + right.sizes + selector_sizes
    split_errors = node.split.error_factor * (left.errors + right.errors)
    is_split = split_errors + penalties * split_sizes < leaf_errors + penalties * leaf_sizes
    return Subtrees(
        errors=np.where(is_split, split_errors, leaf_errors),
        sizes=np.where(is_split, split_sizes, leaf_sizes),
        leaf_counts=np.where(is_split, left.leaf_counts + right.leaf_counts, 1),
        term_counts=term_counts,
        is_split=is_split,
        children=(left, right),
    )


def _extract_subtree(node: Node, subtrees: Subtrees, penalty_index: int) -> PrunedNode:
    children: tuple[PrunedNode, ...] = ()
    if node.split and subtrees.is_split[penalty_index]:
        pairs = zip(node.split.children, subtrees.children)
        children = tuple(_extract_subtree(child, child_subtrees, penalty_index) for child, child_subtrees in pairs)
    term_count, leaf_count = int(subtrees.term_counts[penalty_index]), int(subtrees.leaf_counts[penalty_index])
    return PrunedNode(node, term_count, children, leaf_count, float(subtrees.errors[penalty_index]))
