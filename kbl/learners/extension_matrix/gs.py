"""GS: specialise a complex by the value that covers the most positive examples.

After J. Hong (1987).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kbl.learners.covering.bitsets import Bitset
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.extension_matrix.base import CoveringLearner, SelectorPath
from kbl.learners.extension_matrix.merged_matrix import sum_weights_by_code
from kbl.learners.inductive import Discretisation, make_discretise_option

# The work budget's charge for choosing one selector.
_STEPS_PER_ATTRIBUTE = 10_000
_STEPS_PER_CELL = 5


@dataclass(frozen=True, kw_only=True)
class GS(CoveringLearner):
    """Exact covers made of selectors [x = v], the commonest value first (GS)."""

    discretise: Discretisation | None = make_discretise_option("entropy")

    def find_selectors(self, space: ExampleSpace, seed: int, uncovered: Bitset, negatives: Bitset) -> SelectorPath:
        return SelectorPath(_generate_selectors(space, uncovered, negatives))


def _generate_selectors(space: ExampleSpace, positives: Bitset, negatives: Bitset) -> Iterator[EncodedComplex]:
    """Yield selectors `[x = v]`, each on a new attribute, until their conjunction covers no negative."""
    unused_attributes = list(range(len(space.attributes)))
    while negatives and unused_attributes:
        attribute_index, code = _choose_value(space, positives, negatives, unused_attributes)
        unused_attributes.remove(attribute_index)
        selector = space.get_selector_for_codes(attribute_index, [code])
        yield selector
        positives &= selector.covered
        negatives &= selector.covered


def _choose_value(
    space: ExampleSpace, positives: Bitset, negatives: Bitset, attribute_indices: list[int]
) -> tuple[int, int]:
    """Return the attribute index and code that cover the most positives and, among those, the fewest negatives."""
    row_count = (positives | negatives).bit_count()
    space.budget.add_steps(len(attribute_indices) * (_STEPS_PER_ATTRIBUTE + _STEPS_PER_CELL * row_count))
    positive_weights = sum_weights_by_code(space, positives, attribute_indices)
    negative_weights = sum_weights_by_code(space, negatives, attribute_indices)
    max_positive_weight = max(weights.max() for weights in positive_weights)
    costs = {
        attribute_index: np.where(positive == max_positive_weight, negative, np.inf)
        for attribute_index, positive, negative in zip(attribute_indices, positive_weights, negative_weights)
    }
    best_attribute = min(attribute_indices, key=lambda attribute_index: costs[attribute_index].min())
    return best_attribute, int(costs[best_attribute].argmin())
