"""The positive and negative examples of each class, after contradictions are resolved.

Examples contradict each other if they agree on every attribute and differ in class. No complex can separate them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kbl.learners.covering.bitsets import Bitset, convert_mask_to_bitset
from kbl.learners.covering.example_space import ExampleSpace
from kbl.learners.preprocessing import duplicates
from kbl.learners.preprocessing.pipeline import get_example_weights
from kbl.model.columns import ANY
from kbl.support.text_layout import format_count

type ContradictionPolicy = Literal["majority", "positive", "negative", "ignore"]

_POLICY_DESCRIPTIONS = frozendict(
    majority="each group went to its most frequent class",
    positive="they are positive for each of their classes",
    negative="they are negative for every class",
    ignore="they were left out",
)


@dataclass(frozen=True)
class ClassExamples:
    """The examples that each class's cover must include and exclude, indexed by class."""

    positives: list[Bitset]
    negatives: list[Bitset]
    notes: tuple[str, ...] = ()  # reports the contradictions, if there are any


def resolve_contradictions(
    space: ExampleSpace, policy: ContradictionPolicy = "majority", lossy_options: Sequence[str] = ()
) -> ClassExamples:
    """Return each class's positives and negatives, such that no negative has the same cells as a positive.

    `lossy_options` are the preprocessing options that may have made different examples equal.
    """
    group_ids = duplicates.compute_group_ids(space.codes.T - ANY, len(space.examples))
    is_contradictory = duplicates.find_mixed_groups(group_ids, space.labels)
    contradiction_count = int(is_contradictory.sum())

    is_retained = ~is_contradictory
    if policy == "positive":
        is_retained[:] = True
    elif policy == "majority" and contradiction_count:
        labels = space.labels[is_contradictory]
        weights = get_example_weights(space.task)[is_contradictory]
        is_retained[is_contradictory] = labels == duplicates.find_majority_labels(
            group_ids[is_contradictory], labels, weights
        )
    retained = convert_mask_to_bitset(is_retained)

    positives = [members & retained for members in space.class_members]
    eligible_negatives = space.all_examples if policy == "negative" else retained
    negatives = []
    for class_positives in positives:
        equals_positive = np.isin(group_ids, group_ids[space.make_row_mask(class_positives)])
        negatives.append(eligible_negatives & ~convert_mask_to_bitset(equals_positive))

    if not contradiction_count:
        return ClassExamples(positives, negatives)
    if lossy_options:
        conflict = f"cannot be told from another class with {' and '.join(lossy_options)}"
    else:
        conflict = "contradict each other"
    note = f"{format_count(contradiction_count, 'example')} {conflict}: {_POLICY_DESCRIPTIONS[policy]}"
    return ClassExamples(positives, negatives, (note,))
