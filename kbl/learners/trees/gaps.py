"""The gap of a threshold test: the codes between its two sides, which no example at its node has.

Closing a gap assigns each of its codes to the nearer side, so that any example can be routed. A printed threshold is
chosen later, and only for the tests that survive pruning.
"""

import math

import numpy as np

from kbl.learners.kernels.midpoints import find_midpoint_rank
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.trees.features import Feature
from kbl.learners.trees.kernels.arrays import GAP_SEGMENT, LOWER_SEGMENT, THRESHOLD_SEGMENT_COUNT, NodeArrays
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel, select_kernel

# The numbers at the two ends of a gap, and the two adjacent training numbers around its midpoint. All four are equal
# if the threshold is already fixed, and they are -inf if the test separates missing from known values.
type Gap = tuple[float, ...]


def choose_gap_threshold(attribute: Attribute, gap: Gap, splits_at_midpoint: bool) -> float:
    """Return a round number in `gap`.

    Examples that did not reach a node may lie in its gap. Their side of a round number depends on the unit of the
    column, so if learning routes them, `splits_at_midpoint` must be true: they then take their side of the midpoint.
    """
    low, high, inner_low, inner_high = gap
    threshold = choose_threshold(attribute, low, high)
    if splits_at_midpoint and not inner_low <= threshold < inner_high:
        return choose_threshold(attribute, inner_low, inner_high)
    return threshold


@inline_kernel
def locate_ranked_gap(numbers: Array, lower_rank: int, upper_rank: int) -> tuple[int, Gap]:
    """Return the last rank of the lower side, and the gap. A `lower_rank` of -1 stands for the missing values."""
    if lower_rank < 0:
        return lower_rank, (-math.inf, -math.inf, -math.inf, -math.inf)
    last_rank = find_midpoint_rank(numbers, lower_rank, upper_rank)
    return last_rank, (numbers[lower_rank], numbers[upper_rank], numbers[last_rank], numbers[last_rank + 1])


def locate_binned_gap(feature: Feature, lower_rank: int, upper_rank: int, splits_at_midpoint: bool) -> tuple[int, Gap]:
    """Like `locate_ranked_gap`, for a feature with candidate thresholds, or an ordered one, whose gap has no number."""
    last_rank, threshold = (lower_rank + upper_rank - 1) // 2, 0.0
    if lower_rank < 0:
        last_rank, threshold = lower_rank, -math.inf
    elif feature.thresholds is not None:
        candidates = feature.thresholds[lower_rank:upper_rank]
        if not splits_at_midpoint:
            last_rank = lower_rank + int(np.abs(candidates - (candidates[0] / 2 + candidates[-1] / 2)).argmin())
        threshold = float(feature.thresholds[last_rank])
    return last_rank, (threshold, threshold, threshold, threshold)


def close_ranked_gaps(
    nodes: NodeArrays, index: int, first_code: int, numbers: Array, gaps: Array, step_count: float
) -> None:
    """Close the gaps of the tests of the feature `index`, and store them in `gaps`."""
    kernel = select_kernel(_close_ranked_gaps, step_count)
    kernel(nodes.feature, nodes.first_segment, nodes.segment_bounds, index, first_code, numbers, gaps)


def close_binned_gaps(nodes: NodeArrays, index: int, feature: Feature, splits_at_midpoint: bool, gaps: Array) -> None:
    """Like `close_ranked_gaps`, for the features of `locate_binned_gap`."""
    for segment in nodes.first_segment[nodes.feature == index].tolist():
        lower_rank, upper_rank = _get_gap_ranks(nodes.segment_bounds, segment, feature.first_code)
        last_rank, gap = locate_binned_gap(feature, lower_rank, upper_rank, splits_at_midpoint)
        _store_gap(nodes.segment_bounds, gaps, segment, feature.first_code + last_rank, gap)


@buffer_kernel
def _close_ranked_gaps(
    node_features: Array, first_segments: Array, bounds: Array, index: int, first_code: int, numbers: Array, gaps: Array
) -> None:
    for node in range(len(node_features)):
        if node_features[node] == index:
            lower_rank, upper_rank = _get_gap_ranks(bounds, first_segments[node], first_code)
            last_rank, gap = locate_ranked_gap(numbers, lower_rank, upper_rank)
            _store_gap(bounds, gaps, first_segments[node], first_code + last_rank, gap)


@inline_kernel
def _get_gap_ranks(bounds: Array, first_segment: int, first_code: int) -> tuple[int, int]:
    return bounds[first_segment + LOWER_SEGMENT] - first_code, bounds[first_segment + GAP_SEGMENT] + 1 - first_code


@inline_kernel
def _store_gap(bounds: Array, gaps: Array, first_segment: int, last_code: int, gap: Gap) -> None:
    bounds[first_segment + LOWER_SEGMENT] = bounds[first_segment + GAP_SEGMENT] = last_code
    for offset in range(THRESHOLD_SEGMENT_COUNT):
        gaps[first_segment + offset] = gap[offset]
