"""The best test of each feature at each node, computed from its class-count table.

As in C4.5, the gain is that among the examples with a known value times their fraction of the weight, and the
unknown values count as one more branch in the split information.
"""

from kbl.learners.trees.kernels.arrays import (
    BRANCH_COUNT,
    CODE_SHIFT,
    EPSILON,
    EXHAUSTED,
    GAIN,
    LEVEL_START,
    LOWER_CODE,
    NUMERIC_THRESHOLD,
    PAYLOAD_MASK,
    SPLIT_INFO,
    UNKNOWN_CODE,
    UPPER_CODE,
    CodeMatrix,
    Level,
    NodeQueue,
    SplitSettings,
    TableTotals,
    get_run,
    is_threshold_split,
)
from kbl.learners.trees.kernels.class_counts import Workspace, assign_class_lanes, build_count_table, index_classes
from kbl.learners.trees.kernels.impurity_terms import compute_impurity
from kbl.learners.trees.kernels.nominal_splits import find_best_grouping
from kbl.learners.trees.kernels.threshold_splits import find_best_threshold
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel

# C4.5 requires each side of a numeric threshold to hold a tenth of the weight per class, capped at 25.
_MIN_SIDE_FRACTION = 0.1
_MIN_SIDE_CAP = 25.0


@buffer_kernel
def score_splits(
    codes: CodeMatrix,
    level: Level,
    queue: NodeQueue,
    class_counts: Array,
    settings: SplitSettings,
    workspace: Workspace,
    scores: Array,
    start: int,
    pair_count: int,
) -> int:
    """Score `pair_count` flat (position in `level`, feature) indices from `start`, and mark exhausted ones.

    `scores` has a row for each position, or one that all share. Return the number of entries of the last table, which
    stays in `workspace`. Without a threshold, `value_starts` and `value_branches` there describe the last test.
    """
    feature_count = len(codes.code_counts)
    end = start + pair_count
    entry_count = 0
    for position in range(start // feature_count, (end + feature_count - 1) // feature_count):
        queue_index = queue.counters[LEVEL_START] + position
        is_exhausted, node_scores = queue.is_exhausted[queue_index], scores[position % len(scores)]
        class_count = index_classes(workspace, class_counts[queue.node_ids[queue_index]])
        node_counts = workspace.node_counts[:class_count]
        node_weight, node_impurity = compute_impurity(node_counts, settings)
        run = get_run(level, position, 0)
        assign_class_lanes(workspace, run.labels)

        offset = position * feature_count
        for feature in range(max(start - offset, 0), min(end - offset, feature_count)):
            score = (EXHAUSTED, 0.0, 0, 0, 0)
            if not is_exhausted[feature]:
                if level.runs_per_node > 1:
                    run = get_run(level, position, feature)
                    assign_class_lanes(workspace, run.labels)
                entry_count = build_count_table(codes, run, feature, class_count, workspace)
                first_known, totals = 0, TableTotals(node_counts, node_weight, 0.0, node_impurity)
                if workspace.keys[0] >> CODE_SHIFT == UNKNOWN_CODE:
                    first_known, totals = _separate_unknown_values(workspace, entry_count, class_count, settings)

                split_kind = codes.split_kinds[feature]
                if not _has_test(workspace.keys[first_known:entry_count], settings):
                    is_exhausted[feature] = True
                elif is_threshold_split(split_kind):
                    min_weight = _get_min_side_weight(split_kind, totals.known_weight, class_counts.shape[1], settings)
                    score = find_best_threshold(workspace, first_known, entry_count, totals, min_weight, settings)
                else:
                    score = find_best_grouping(workspace, first_known, entry_count, totals, split_kind, settings)
            node_scores[feature, GAIN] = score[GAIN]
            node_scores[feature, SPLIT_INFO] = score[SPLIT_INFO]
            node_scores[feature, BRANCH_COUNT] = score[BRANCH_COUNT]
            node_scores[feature, LOWER_CODE] = score[LOWER_CODE]
            node_scores[feature, UPPER_CODE] = score[UPPER_CODE]
    return entry_count


@inline_kernel
def _separate_unknown_values(
    workspace: Workspace, entry_count: int, class_count: int, settings: SplitSettings
) -> tuple[int, TableTotals]:
    """Return the first entry with a known value, and the totals of the table."""
    keys, weights, known_counts = workspace.keys, workspace.weights, workspace.known_counts[:class_count]
    for class_index in range(class_count):
        known_counts[class_index] = 0.0
    first_known = 0
    unknown_weight = 0.0
    for entry in range(entry_count):
        if keys[entry] >> CODE_SHIFT == UNKNOWN_CODE:
            unknown_weight += weights[entry]
            first_known += 1
        else:
            known_counts[keys[entry] & PAYLOAD_MASK] += weights[entry]
    known_weight, known_impurity = compute_impurity(known_counts, settings)
    return first_known, TableTotals(known_counts, known_weight, unknown_weight, known_impurity)


@inline_kernel
def _has_test(known_keys: Array, settings: SplitSettings) -> bool:
    """Return whether a feature has two known values, or one if `settings` allow that."""
    return len(known_keys) > 0 and (settings.allow_constant or (known_keys[0] ^ known_keys[-1]) > PAYLOAD_MASK)


@inline_kernel
def _get_min_side_weight(split_kind: int, known_weight: float, label_count: int, settings: SplitSettings) -> float:
    min_weight = settings.min_leaf
    if split_kind == NUMERIC_THRESHOLD and settings.penalise_tests:
        min_weight = max(min_weight, min(_MIN_SIDE_CAP, _MIN_SIDE_FRACTION * known_weight / label_count))
    return min_weight - EPSILON
