"""AE1 and AE9: complexes as paths through extension matrices.

AE1 is after J. Hong, "AE1: an extension matrix approximate method for the general covering problem" (1985). Both
are our interpretation: we had neither paper, and know AE9 (Zhao and Hong) only as an improvement of AE1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kbl.learners.covering.bitsets import Bitset, list_set_bits
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.extension_matrix.base import CoveringLearner, SelectorPath
from kbl.learners.extension_matrix.merged_matrix import NO_ANCHOR, ExtensionMatrix, sum_weights_by_code
from kbl.learners.extension_matrix.paths import find_common_path
from kbl.learners.options import option
from kbl.model.columns import Array

# The work budget's charge for ranking AE9's candidates once.
_STEPS_PER_ATTRIBUTE = 15_000
_STEPS_PER_CANDIDATE_CELL = 20
_STEPS_PER_VALUE = 5


@dataclass(frozen=True, kw_only=True)
class AE(CoveringLearner):
    """Exact covers from extension matrices (AE1, AE9)."""

    variant: Literal["ae1", "ae9"] = option(
        "ae1", "ae1 seeks a path common to most positives' matrices; ae9 first groups those that kill fewest cells"
    )

    def find_selectors(self, space: ExampleSpace, seed: int, uncovered: Bitset, negatives: Bitset) -> SelectorPath:
        if self.variant == "ae9":
            matrix = ExtensionMatrix(space, seed, negatives)
            _merge_nearest_positives(matrix, uncovered)
            return SelectorPath(find_common_path(space, matrix.group, negatives), matrix)
        selectors = find_common_path(space, uncovered, negatives)
        if not space.task.trace:
            return SelectorPath(selectors)
        return SelectorPath(selectors, _build_trace_matrix(space, selectors, uncovered, negatives))


def _build_trace_matrix(
    space: ExampleSpace, selectors: Iterable[EncodedComplex], positives: Bitset, negatives: Bitset
) -> ExtensionMatrix:
    """Return the merged matrix of the `positives` that satisfy all `selectors`."""
    for selector in selectors:
        positives &= selector.covered
    seed, *other_rows = list_set_bits(positives)
    matrix = ExtensionMatrix(space, seed, negatives)
    for row in other_rows:
        matrix.merge_example(row)
    return matrix


def _merge_nearest_positives(matrix: ExtensionMatrix, uncovered: Bitset) -> None:
    """Repeatedly merge the positive that kills the fewest live cells, among those that leave a path."""
    space = matrix.space
    negative_weights = sum_weights_by_code(space, matrix.negatives, range(len(space.attributes)))
    candidates = space.list_row_indices(uncovered & ~matrix.group)
    while len(candidates):  # a candidate that leaves no path is discarded, because dead cells stay dead
        candidate_codes = space.row_codes[candidates].T
        killed_by_attribute = [
            _compute_killed_weights(matrix, attribute_index, weights)[candidate_codes[attribute_index]]
            for attribute_index, weights in enumerate(negative_weights)
        ]
        killed_weights = np.sum(killed_by_attribute, axis=0)
        attribute_steps = _STEPS_PER_ATTRIBUTE + _STEPS_PER_CANDIDATE_CELL * len(candidates)
        space.budget.add_steps(len(space.attributes) * attribute_steps + _STEPS_PER_VALUE * sum(space.value_counts))
        candidates = matrix.merge_compatible(candidates[np.lexsort((candidates, killed_weights))])


def _compute_killed_weights(matrix: ExtensionMatrix, attribute_index: int, negative_weights: Array) -> Array:
    """Return, for each code of an attribute, the weight of the live cells that a positive with that code kills."""
    killed_weights = np.where(matrix.is_dead[attribute_index, : len(negative_weights)], 0, negative_weights)
    anchor = matrix.anchors[attribute_index]
    if anchor != NO_ANCHOR:  # an ordered value also kills all between it and the group; the last code is unordered
        killed_weights[:anchor] = np.cumsum(killed_weights[:anchor][::-1])[::-1]
        killed_weights[anchor:-1] = np.cumsum(killed_weights[anchor:-1])
    return killed_weights
