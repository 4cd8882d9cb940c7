"""Selection of a node's test among the best tests of its features."""

import math
from typing import Literal

from kbl.learners.trees.kernels.arrays import (
    EPSILON,
    FIRST_FEATURE,
    GAIN,
    LEAF,
    MAX_GAIN,
    MAX_GAIN_RATIO,
    SPLIT_INFO,
    SplitSettings,
)
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

Criterion = Literal["gain", "ratio", "gini"]  # no `type` alias: option parsing reads its values at run time

SELECTION_RULES = frozendict(first=FIRST_FEATURE, gain=MAX_GAIN, gini=MAX_GAIN, ratio=MAX_GAIN_RATIO)

_AVERAGE_GAIN_MARGIN = 0.001  # as in C4.5, a gain this far below the average is still eligible


@inline_kernel
def select_feature(scores: Array, is_many_valued: Array, gain_per_bit: float, settings: SplitSettings) -> int:
    """Return the feature to test, or `LEAF`. Ties go to the first feature.

    By gain ratio, only a test of at least average gain is eligible, as in C4.5. It must also gain `gain_per_bit` for
    each bit that selects one of the features with a positive gain.
    """
    by_ratio = settings.selection_rule == MAX_GAIN_RATIO
    required_gain = _compute_required_gain(scores, is_many_valued, gain_per_bit) if by_ratio else 0.0
    best_score = -1.0
    best_feature = LEAF
    for feature in range(len(scores)):
        gain = scores[feature, GAIN]
        if gain >= required_gain:
            score = gain / scores[feature, SPLIT_INFO] if by_ratio else gain
            if score > best_score + EPSILON:
                best_score, best_feature = score, feature
                if settings.selection_rule == FIRST_FEATURE:
                    break
    if best_feature != LEAF and scores[best_feature, GAIN] >= settings.min_gain - EPSILON:
        return best_feature
    return LEAF


@inline_kernel
def _compute_required_gain(scores: Array, is_many_valued: Array, gain_per_bit: float) -> float:
    """Return the least gain that is eligible by gain ratio. Rejected tests and many-valued features do not count."""
    total_gain = 0.0
    test_count = positive_count = 0
    for feature in range(len(scores)):
        if scores[feature, GAIN] >= 0 and not is_many_valued[feature]:
            total_gain += scores[feature, GAIN]
            test_count += 1
            positive_count += int(scores[feature, GAIN] > EPSILON)
    if not test_count:
        return math.inf
    selection_gain = gain_per_bit * math.log2(max(positive_count, 1))
    return max(total_gain / test_count - _AVERAGE_GAIN_MARGIN, selection_gain - EPSILON, 0.0)
