"""The best threshold of a numeric or ordered feature."""

import math

import numpy as np

from kbl.learners.trees.kernels.arrays import (
    CODE_SHIFT,
    EPSILON,
    PAYLOAD_MASK,
    REJECTED,
    SplitScore,
    SplitSettings,
    TableTotals,
)
from kbl.learners.trees.kernels.class_counts import Workspace
from kbl.learners.trees.kernels.impurity_terms import compute_binary_split_info, compute_term, finish_impurity, x_log_x
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

_LEFT, _RIGHT = range(2)  # rows of `Workspace.impurity_terms`


@inline_kernel
def find_best_threshold(
    workspace: Workspace, start: int, end: int, totals: TableTotals, min_side_weight: float, settings: SplitSettings
) -> SplitScore:
    """Return the score of the best threshold, moving the entries `start:end` one by one from right to left.

    A threshold inside a run of one class cannot be the best (Fayyad and Irani), so it is counted but not scored.
    """
    keys, weights = workspace.keys[start:end], workspace.weights[start:end]
    left_counts, terms = workspace.left_counts, workspace.impurity_terms
    known_counts, known_weight, unknown_weight, parent_impurity = totals
    total_weight = known_weight + unknown_weight

    left_weight = left_term_sum = right_term_sum = 0.0
    for class_index in range(len(known_counts)):
        left_counts[class_index] = terms[_LEFT, class_index] = 0.0
        terms[_RIGHT, class_index] = compute_term(known_counts[class_index], settings)
        right_term_sum += terms[_RIGHT, class_index]

    margin = EPSILON * total_weight
    best_impurity = math.inf
    best_left_weight = 0.0
    best_entry = -1
    candidate_count = 0
    run_weight = 0.0  # of the entries since the last update of `left_counts`, which are all of one class
    for entry in range(len(keys) - 1):
        key, next_key = keys[entry], keys[np.uint64(entry + 1)]
        run_weight += weights[entry]
        left_weight += weights[entry]
        right_weight = known_weight - left_weight
        codes_differ = (key ^ next_key) > PAYLOAD_MASK
        is_candidate = codes_differ & (left_weight >= min_side_weight) & (right_weight >= min_side_weight)
        candidate_count += int(is_candidate)
        if ((key ^ next_key) & PAYLOAD_MASK) == 0:
            # The next entry updates the same terms. The first and last candidates are always scored.
            if not is_candidate:
                continue
            next_right_weight = right_weight - weights[np.uint64(entry + 1)]
            if candidate_count > 1 and next_right_weight >= min_side_weight and _is_inside_run(keys, entry):
                continue

        class_index = key & PAYLOAD_MASK
        left_count = left_counts[class_index] = left_counts[class_index] + run_weight
        run_weight = 0.0
        left_term = compute_term(left_count, settings)
        right_term = compute_term(known_counts[class_index] - left_count, settings)
        left_term_sum += left_term - terms[_LEFT, class_index]
        right_term_sum += right_term - terms[_RIGHT, class_index]
        terms[_LEFT, class_index], terms[_RIGHT, class_index] = left_term, right_term
        if is_candidate:
            impurity = finish_impurity(left_weight, left_term_sum, settings)
            impurity += finish_impurity(right_weight, right_term_sum, settings)
            if impurity < best_impurity - margin:
                best_impurity, best_left_weight, best_entry = impurity, left_weight, entry
    if best_entry < 0:
        return REJECTED, 0.0, 0, 0, 0

    gain = max(parent_impurity - best_impurity, 0.0) / total_weight
    if settings.penalise_tests:
        gain -= x_log_x(float(candidate_count), settings) / (candidate_count * total_weight)  # log2, from the table
        if gain <= EPSILON and candidate_count > 1:
            gain = REJECTED
    split_info = compute_binary_split_info(best_left_weight, known_weight - best_left_weight, unknown_weight, settings)
    return gain, split_info, 2, keys[best_entry] >> CODE_SHIFT, keys[best_entry + 1] >> CODE_SHIFT


@inline_kernel
def _is_inside_run(keys: Array, entry: int) -> bool:
    """Return whether `entry` and its successor are the only entries of their codes, and more entries follow."""
    return (
        entry + 2 < len(keys)
        and (keys[np.uint64(entry - 1)] ^ keys[entry]) > PAYLOAD_MASK
        and (keys[np.uint64(entry + 1)] ^ keys[np.uint64(entry + 2)]) > PAYLOAD_MASK
    )
