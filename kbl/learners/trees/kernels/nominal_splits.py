"""The best grouping of a symbolic feature's values: a branch per value, or two subsets."""

import math

import numpy as np

from kbl.learners.trees.kernels.arrays import (
    CODE_SHIFT,
    EPSILON,
    MULTIWAY,
    MULTIWAY_OR_SUBSET,
    PAYLOAD_MASK,
    REJECTED,
    SUBSET,
    SplitScore,
    SplitSettings,
    TableTotals,
)
from kbl.learners.trees.kernels.class_counts import Workspace
from kbl.learners.trees.kernels.impurity_terms import compute_binary_split_info, compute_term, finish_impurity, x_log_x
from kbl.learners.trees.kernels.radix_sort import sort_keys
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, popcount

MAX_UNPENALISED_VALUES = 32  # a feature with more values at a node has a large gain by chance
_MAX_EXHAUSTIVE_VALUES = 10  # up to this many values, every subset is scored
_PROPORTION_STEPS = 1 << 30  # a class proportion is quantised to this many steps for sorting
_ROUNDING_OFFSET = 0.25  # keeps common proportions (0, 1/2, 1) away from a step's boundary

# By number of values. With more values, the subtraction of 1 is lost in a float.
_BIPARTITION_BITS = np.log2(np.maximum(2.0 ** np.arange(-1, 55) - 1, 1))


@inline_kernel
def find_best_grouping(
    workspace: Workspace, start: int, end: int, totals: TableTotals, split_kind: int, settings: SplitSettings
) -> SplitScore:
    """Return the score of the best test on the entries `start:end`, and store it in `workspace.value_branches`."""
    known_counts, known_weight, unknown_weight, _ = totals
    gain, split_info, value_count, large_branch_count = _score_multiway(workspace, start, end, totals, settings)
    allow_multiway = large_branch_count >= min(2, value_count) and (split_kind != SUBSET or value_count == 2)
    has_many_values = value_count > MAX_UNPENALISED_VALUES and split_kind != MULTIWAY

    penalty = 0.0
    if settings.penalise_tests or has_many_values:
        penalty = _compute_subset_penalty(value_count, totals, settings)
    multiway_gain = gain - penalty * math.log2(len(known_counts)) if has_many_values else gain

    if value_count > 2 and (split_kind == SUBSET or (split_kind == MULTIWAY_OR_SUBSET and gain > penalty)):
        subset_gain, left_weight = _find_best_subset(workspace, value_count, totals, settings)
        subset_gain -= penalty
        subset_info = compute_binary_split_info(left_weight, known_weight - left_weight, unknown_weight, settings)
        allow_subset = subset_gain > -EPSILON if settings.penalise_tests else left_weight > 0
        if allow_subset and (not allow_multiway or subset_gain / subset_info > multiway_gain / split_info + EPSILON):
            return max(subset_gain, 0.0), subset_info, 2, 0, value_count

    for value in range(value_count):
        workspace.value_branches[value] = value
    if allow_multiway and multiway_gain >= 0:
        return multiway_gain, split_info, value_count, 0, value_count
    return REJECTED, split_info, value_count, 0, value_count


@inline_kernel
def _score_multiway(
    workspace: Workspace, start: int, end: int, totals: TableTotals, settings: SplitSettings
) -> tuple[float, float, int, int]:
    """Score a branch per value of the entries `start:end`, and fill `workspace.value_starts`.

    Return the gain, the split information, the number of values, and the number of branches that reach `min_leaf`.
    """
    keys, weights = workspace.keys[start:end], workspace.weights[start:end]
    total_weight = totals.known_weight + totals.unknown_weight
    gain = totals.known_impurity
    split_info = x_log_x(total_weight, settings) - x_log_x(totals.unknown_weight, settings)
    value_count = large_branch_count = 0
    weight = term_sum = 0.0
    workspace.value_starts[0] = start
    for entry in range(len(keys)):
        weight += weights[entry]
        term_sum += compute_term(weights[entry], settings)
        if entry + 1 == len(keys) or (keys[entry] ^ keys[entry + 1]) > PAYLOAD_MASK:
            value_count += 1
            workspace.value_starts[value_count] = start + entry + 1
            gain -= finish_impurity(weight, term_sum, settings)
            split_info -= x_log_x(weight, settings)
            large_branch_count += int(weight >= settings.min_leaf - EPSILON)
            weight = term_sum = 0.0
    return max(gain, 0.0) / total_weight, split_info / total_weight, value_count, large_branch_count


@inline_kernel
def _compute_subset_penalty(value_count: int, totals: TableTotals, settings: SplitSettings) -> float:
    """Return the cost of encoding one of the 2 ** (value_count - 1) - 1 bipartitions, in units of gain.

    With Gini impurity, one bit costs the impurity of the node.
    """
    bit_cost = settings.impurity_scale * totals.known_impurity / totals.known_weight if settings.use_gini else 1.0
    bits = _BIPARTITION_BITS[value_count] if value_count < len(_BIPARTITION_BITS) else value_count - 1.0
    return float(bit_cost / (totals.known_weight + totals.unknown_weight) * bits)


@inline_kernel
def _find_best_subset(
    workspace: Workspace, value_count: int, totals: TableTotals, settings: SplitSettings
) -> tuple[float, float]:
    """Return the gain of the best two subsets and the weight of one of them, and fill `workspace.value_branches`.

    With two classes, the best subset is a prefix of the values sorted by the proportion of one class (Breiman et al.).
    With more classes, all subsets are enumerated in Gray code order, unless there are too many values. In that case
    the prefixes for the majority class are used.
    """
    known_counts, known_weight, unknown_weight, parent_impurity = totals
    total_weight = known_weight + unknown_weight
    for class_index in range(len(known_counts)):
        workspace.left_counts[class_index] = 0.0
    is_exhaustive = len(known_counts) > 2 and value_count <= _MAX_EXHAUSTIVE_VALUES
    if not is_exhaustive:
        _sort_by_majority_proportion(workspace, value_count, known_counts)

    best_impurity = math.inf
    best_step = 0
    left_weight = best_left_weight = 0.0
    step_count = 1 << (value_count - 1) if is_exhaustive else value_count
    for step in range(1, step_count):
        if is_exhaustive:
            value = popcount(~step & (step - 1))  # the bit that flips in the Gray code: the lowest set bit of `step`
            sign = 1.0 if _get_gray_bit(step, value) else -1.0
        else:
            value, sign = workspace.value_order[0, step - 1] & PAYLOAD_MASK, 1.0
        left_weight += _add_value_counts(workspace, value, sign)
        right_weight = known_weight - left_weight
        if min(left_weight, right_weight) >= settings.min_leaf - EPSILON:
            impurity = _compute_binary_impurity(
                workspace.left_counts, known_counts, left_weight, right_weight, settings
            )
            if impurity < best_impurity - EPSILON * total_weight:
                best_impurity, best_left_weight, best_step = impurity, left_weight, step

    branches = workspace.value_branches
    for index in range(value_count):
        if is_exhaustive:
            branches[index] = _get_gray_bit(best_step, index)
        else:
            branches[workspace.value_order[0, index] & PAYLOAD_MASK] = 1 if index < best_step else 0
    if branches[0]:  # the first value must take the first branch
        for value in range(value_count):
            branches[value] = 1 - branches[value]
    return (parent_impurity - best_impurity) / total_weight, best_left_weight


@inline_kernel
def _get_gray_bit(number: int, bit_index: int) -> int:
    return ((number ^ (number >> 1)) >> bit_index) & 1


@inline_kernel
def _sort_by_majority_proportion(workspace: Workspace, value_count: int, known_counts: Array) -> None:
    """Fill `workspace.value_order[0]` with the values, sorted by their proportion of the node's majority class."""
    majority_class = 0
    for class_index in range(len(known_counts)):
        if known_counts[class_index] > known_counts[majority_class] + EPSILON:
            majority_class = class_index
    for value in range(value_count):
        weight = majority_weight = 0.0
        for entry in range(workspace.value_starts[value], workspace.value_starts[value + 1]):
            entry_weight = workspace.weights[entry]
            weight += entry_weight
            majority_weight += entry_weight if (workspace.keys[entry] & PAYLOAD_MASK) == majority_class else 0.0
        proportion = int(majority_weight / weight * (_PROPORTION_STEPS - 1) + _ROUNDING_OFFSET)
        workspace.value_order[0, value] = (proportion << CODE_SHIFT) | value
    sort_keys(workspace.value_order[0, :value_count], workspace.value_order[1], workspace.buckets, _PROPORTION_STEPS)


@inline_kernel
def _add_value_counts(workspace: Workspace, value: int, sign: float) -> float:
    """Add `sign` times the class counts of `value` to `workspace.left_counts`, and return the change in weight."""
    weight_change = 0.0
    for entry in range(workspace.value_starts[value], workspace.value_starts[value + 1]):
        workspace.left_counts[workspace.keys[entry] & PAYLOAD_MASK] += sign * workspace.weights[entry]
        weight_change += sign * workspace.weights[entry]
    return weight_change


@inline_kernel
def _compute_binary_impurity(
    left_counts: Array, known_counts: Array, left_weight: float, right_weight: float, settings: SplitSettings
) -> float:
    """Return the weighted impurity of `left_counts` plus that of the remainder of `known_counts`."""
    left_term_sum = right_term_sum = 0.0
    for class_index in range(len(known_counts)):
        left_term_sum += compute_term(left_counts[class_index], settings)
        right_term_sum += compute_term(known_counts[class_index] - left_counts[class_index], settings)
    left_impurity = finish_impurity(left_weight, left_term_sum, settings)
    return left_impurity + finish_impurity(right_weight, right_term_sum, settings)
