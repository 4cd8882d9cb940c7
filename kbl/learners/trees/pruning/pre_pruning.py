"""Handling of insignificant tests: a minimum gain, early stopping, and probes that look past them.

A test is insignificant if it saves fewer bits than its encoding takes. If the class depends on two numbers jointly,
as on a chessboard, every single test is insignificant, and a greedy learner fragments the node on noise. A probe
instead splits a large, impure node at the median of a feature that was useful elsewhere, which exposes the other
feature. Pruning removes a probe that leads to no gain.
"""

import math

from kbl.learners.trees.kernels.arrays import (
    BRANCH_COUNT,
    CODE_SHIFT,
    EPSILON,
    EXHAUSTED,
    GAIN,
    LEAF,
    LOWER_CODE,
    REJECTED,
    SPLIT_INFO,
    UNKNOWN_CODE,
    UPPER_CODE,
    VALUE_COUNT,
    CodeMatrix,
    GrowthSettings,
    NodeArrays,
    SplitSettings,
    get_node_weights,
    is_threshold_split,
)
from kbl.learners.trees.kernels.impurity_terms import x_log_x
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

PROBE_GAIN, PROBE_SPLIT_INFO = 0, 1  # the score that marks a probe

MIN_CHARGED_TABLE_WEIGHT = 750  # C5.0 phases in the cost of selecting a feature between 500 and 1,000 examples
_SELECTION_BIT_COST = 0.9  # as in C5.0
_MIN_EXEMPT_ERRORS = 10  # without the exemption, a noise-free rare class lost accuracy in cross-validation

_MIN_PROBE_WEIGHT = 2000
_MAX_PROBE_PURITY = 0.7  # the proportion of the majority class
_MAX_CONSECUTIVE_PROBES = 3
_MAX_MEDIAN_DEVIATION = 0.4  # so each side of a probe has at least a tenth of the weight
_BITS_PER_PARAMETER = 1.3  # for each free class proportion of a branch; chance alone saves 0.72 on average


@inline_kernel
def compute_gain_per_selection_bit(nodes: NodeArrays, node: int) -> float:
    """Return the gain that a test of `node` needs for each bit that selects its feature, as in C5.0.

    Among many features, one separates a few errors by chance, and pessimistic pruning keeps such tests. A node with
    more errors is exempt, because they may have a pattern that no single test reveals.
    """
    weight, majority_weight = get_node_weights(nodes, node)
    return _SELECTION_BIT_COST / weight if weight - majority_weight < _MIN_EXEMPT_ERRORS - EPSILON else 0.0


@inline_kernel
def update_streak(
    codes: CodeMatrix,
    nodes: NodeArrays,
    node: int,
    scores: Array,
    streak: int,
    growth: GrowthSettings,
    settings: SplitSettings,
) -> int:
    """Return the number of consecutive insignificant tests up to that of `node`, and record the bits that it saves.

    `streak` is that number for its parent. The result is 0 if neither `growth.patience` nor a probe needs it.
    """
    weight, _ = get_node_weights(nodes, node)
    if not (growth.patience or (settings.penalise_tests and weight >= _MIN_PROBE_WEIGHT)):
        return 0
    feature, child_count = nodes.feature[node], nodes.child_count[node]
    if feature == LEAF:
        return streak + 1
    net_bits = _compute_class_bits(nodes.class_counts[node], settings) + EPSILON
    for child in range(nodes.first_child[node], nodes.first_child[node] + child_count):
        net_bits -= _compute_class_bits(nodes.class_counts[child], settings)
    if is_threshold_split(codes.split_kinds[feature]):
        net_bits -= math.log2(max(min(float(codes.code_counts[feature]), weight), 1.0))
    else:
        net_bits -= max(scores[feature, VALUE_COUNT] - child_count, 0.0)
    net_bits -= math.log2(len(scores)) + (child_count - 1) * _compute_branch_bits(nodes.class_counts[node])
    if net_bits < 0:
        return streak + 1
    growth.saved_bits[feature] += int(net_bits + 0.5)  # rounded, so that ties are exact
    return 0


@inline_kernel
def select_probe_feature(
    codes: CodeMatrix,
    nodes: NodeArrays,
    node: int,
    scores: Array,
    streak: int,
    saved_bits: Array,
    settings: SplitSettings,
) -> int:
    """Return a threshold feature to probe, or `LEAF`. Consecutive probes go in descending order of `saved_bits`."""
    if not 0 < streak <= _MAX_CONSECUTIVE_PROBES:
        return LEAF
    weight, majority_weight = get_node_weights(nodes, node)
    if weight < _MIN_PROBE_WEIGHT or majority_weight >= _MAX_PROBE_PURITY * weight:
        return LEAF
    if settings.penalise_tests:  # the gain ratio may have preferred an insignificant test to a significant one
        feature_bits, branch_bits = math.log2(len(scores)), _compute_branch_bits(nodes.class_counts[node])
        for feature in range(len(scores)):
            if scores[feature, GAIN] * weight > feature_bits + (scores[feature, BRANCH_COUNT] - 1) * branch_bits:
                return LEAF

    probe = LEAF
    for _ in range(streak):
        successor = _find_next_probe_feature(codes, scores, saved_bits, probe)
        probe = successor if successor != LEAF else _find_next_probe_feature(codes, scores, saved_bits, LEAF)
    return probe


@inline_kernel
def force_median_split(keys: Array, weights: Array, feature: int, scores: Array) -> bool:
    """Make the median of `feature` the only admissible test. Return False if it is too unbalanced.

    `keys` and `weights` are the class-count table of `feature`.
    """
    known_weight = left_weight = 0.0
    for entry in range(len(keys)):
        known_weight += weights[entry] if keys[entry] >> CODE_SHIFT != UNKNOWN_CODE else 0.0
    best_deviation = math.inf
    median = 0
    for entry in range(len(keys) - 1):
        code = keys[entry] >> CODE_SHIFT
        if code != UNKNOWN_CODE:
            left_weight += weights[entry]
            deviation = abs(left_weight / known_weight - 0.5)
            if code != keys[entry + 1] >> CODE_SHIFT and deviation < best_deviation - EPSILON:
                best_deviation, median = deviation, entry
    if best_deviation > _MAX_MEDIAN_DEVIATION + EPSILON:
        return False
    for other_feature in range(len(scores)):
        scores[other_feature, GAIN] = min(scores[other_feature, GAIN], REJECTED)
    scores[feature, GAIN] = PROBE_GAIN
    scores[feature, SPLIT_INFO] = PROBE_SPLIT_INFO
    scores[feature, BRANCH_COUNT] = 2
    scores[feature, LOWER_CODE] = keys[median] >> CODE_SHIFT
    scores[feature, UPPER_CODE] = keys[median + 1] >> CODE_SHIFT
    return True


@inline_kernel
def _find_next_probe_feature(codes: CodeMatrix, scores: Array, saved_bits: Array, previous: int) -> int:
    """Return the threshold feature after `previous` in descending order of `saved_bits`, or `LEAF` after the last."""
    max_bits = math.inf if previous == LEAF else saved_bits[previous]
    best_feature = LEAF
    for feature in range(len(scores)):
        bits = saved_bits[feature]
        is_eligible = is_threshold_split(codes.split_kinds[feature]) and scores[feature, GAIN] != EXHAUSTED
        is_later = bits < max_bits or (bits == max_bits and feature > previous)
        if is_eligible and is_later and (best_feature == LEAF or bits > saved_bits[best_feature]):
            best_feature = feature
    return best_feature


@inline_kernel
def _compute_class_bits(class_counts: Array, settings: SplitSettings) -> float:
    """Return the bits that encode the classes of all examples."""
    weight = term_sum = 0.0
    for label in range(len(class_counts)):
        weight += class_counts[label]
        term_sum += x_log_x(class_counts[label], settings)
    return x_log_x(weight, settings) - term_sum


@inline_kernel
def _compute_branch_bits(class_counts: Array) -> float:
    """Return the bits that encode the class proportions of one more branch."""
    class_count = 0
    for label in range(len(class_counts)):
        class_count += int(class_counts[label] > 0)
    return _BITS_PER_PARAMETER * (class_count - 1)
