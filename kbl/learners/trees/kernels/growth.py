"""The main loop of breadth-first tree growth. It allocates nothing, and resumes from the counters of its queue."""

from kbl.learners.trees.kernels.arrays import (
    BRANCH_COUNT,
    DEPTH,
    EPSILON,
    IS_FRACTIONAL,
    LEAF,
    LEVEL_END,
    LEVEL_START,
    MULTIWAY,
    NEXT_INDEX,
    NODE_COUNT,
    QUEUE_LENGTH,
    SEGMENT_COUNT,
    THRESHOLD_SEGMENT_COUNT,
    VALUE_COUNT,
    CodeMatrix,
    GrowthSettings,
    Level,
    NodeArrays,
    NodeQueue,
    SplitSettings,
    get_node_weights,
    get_run,
    is_threshold_split,
)
from kbl.learners.trees.kernels.class_counts import Workspace
from kbl.learners.trees.kernels.criteria import select_feature
from kbl.learners.trees.kernels.node_partition import partition_examples
from kbl.learners.trees.kernels.node_tests import (
    EXTRA_BRANCH_COUNT,
    BranchArrays,
    add_segments,
    assign_branches,
    assign_unknown_values,
)
from kbl.learners.trees.kernels.split_scoring import score_splits
from kbl.learners.trees.pruning.pre_pruning import (
    compute_gain_per_selection_bit,
    force_median_split,
    select_probe_feature,
    update_streak,
)
from kbl.model.columns import Array
from kbl.support.jit import buffer_kernel, inline_kernel

OVERHEAD_STEPS = 60  # the fixed cost of scoring one feature at one node
NO_PAIRS = (0, 0)

_MAX_STEPS_PER_CALL = 20_000_000  # bounds the latency of Ctrl-C


@buffer_kernel
def grow_levels(
    codes: CodeMatrix,
    levels: tuple[Level, Level],
    leaves: Array,
    nodes: NodeArrays,
    queue: NodeQueue,
    settings: SplitSettings,
    growth: GrowthSettings,
    workspace: Workspace,
    branches: BranchArrays,
    scores: Array,
    max_level_steps: int,
    scored_pairs: tuple[int, int],
) -> bool:
    """Kernel: split the open nodes of the current level and of the next ones, until one costs `max_level_steps`.

    `levels` are the buffers of the even and odd depths. If `max_level_steps` is 0, `scores` must be those of the
    current level; otherwise it is scratch space for one node. If `leaves` is empty, examples are not partitioned.
    Return False if `nodes` lack the capacity for the next test.

    Unless `scored_pairs` is `NO_PAIRS`, only pass that start and count to `score_splits`, as several threads may do at
    once. A separate entry point would take ten more seconds to compile.
    """
    counters, counts = queue.counters, nodes.class_counts
    feature_count = len(codes.code_counts)
    if scored_pairs[1]:
        start, pair_count = scored_pairs
        score_splits(codes, levels[counters[DEPTH] % 2], queue, counts, settings, workspace, scores, start, pair_count)
        return True

    step_count = 0
    while True:
        level, next_level = levels[counters[DEPTH] % 2], levels[1 - counters[DEPTH] % 2]
        while counters[NEXT_INDEX] < counters[LEVEL_END]:
            queue_index = counters[NEXT_INDEX]
            node, position = queue.node_ids[queue_index], queue_index - counters[LEVEL_START]
            node_scores = scores[position % len(scores)]
            gain_per_bit = compute_gain_per_selection_bit(nodes, node) if growth.charges_selection else 0.0
            offset = position * feature_count
            if max_level_steps:
                score_splits(codes, level, queue, counts, settings, workspace, scores, offset, feature_count)

            # Build the best test. If it is insignificant and a probe takes its place, build that.
            is_probed = False
            while True:
                feature = select_feature(node_scores, growth.is_many_valued, gain_per_bit, settings)
                if not _reserve_test(codes, nodes, counters, node, feature, node_scores):
                    return False
                if feature != LEAF:
                    if not is_threshold_split(codes.split_kinds[feature]):  # refill the workspace
                        score_splits(codes, level, queue, counts, settings, workspace, scores, offset + feature, 1)
                    add_segments(codes, nodes, node, node_scores[feature], workspace, branches)
                    assign_branches(codes, get_run(level, position, feature), nodes, node, branches)
                    _limit_fragments(level, next_level, counters, nodes.child_count[node], branches)
                    assign_unknown_values(nodes, node, branches, counters[IS_FRACTIONAL] > 0)
                if is_probed:
                    break
                streak = update_streak(codes, nodes, node, node_scores, queue.streaks[queue_index], growth, settings)
                queue.streaks[queue_index] = streak
                probe = select_probe_feature(codes, nodes, node, node_scores, streak, growth.saved_bits, settings)
                if probe != LEAF:
                    entry_count = score_splits(
                        codes, level, queue, counts, settings, workspace, scores, offset + probe, 1
                    )
                    is_probed = force_median_split(workspace.keys[:entry_count], workspace.weights, probe, node_scores)
                if not is_probed:
                    break

            if feature != LEAF:
                if settings.allow_constant and codes.split_kinds[feature] == MULTIWAY:  # scoring does not mark it
                    queue.is_exhausted[queue_index, feature] = True
                is_last_test = counters[DEPTH] + 1 == growth.max_depth or (
                    0 < growth.patience <= queue.streaks[queue_index] and not is_probed
                )
                next_position = counters[QUEUE_LENGTH] - counters[LEVEL_END]
                _commit_test(nodes, queue, branches.is_open, is_last_test, settings.min_leaf)
                if len(leaves):
                    run = get_run(level, position, feature)
                    partition_examples(run, nodes, node, branches, next_level, next_position, leaves)
            counters[NEXT_INDEX] += 1

        counters[DEPTH] += 1
        counters[LEVEL_START], counters[LEVEL_END] = counters[LEVEL_END], counters[QUEUE_LENGTH]
        open_count = counters[LEVEL_END] - counters[LEVEL_START]
        if not (open_count and max_level_steps):
            return True
        level_steps = estimate_level_steps(next_level, open_count, feature_count)
        step_count += level_steps
        if level_steps >= max_level_steps or step_count >= _MAX_STEPS_PER_CALL:
            return True


@inline_kernel
def estimate_level_steps(level: Level, open_count: int, feature_count: int) -> int:
    """Return the cost of scoring the first `open_count` nodes of `level`."""
    example_count = level.run_starts[open_count * level.runs_per_node] // level.runs_per_node
    return int((example_count + OVERHEAD_STEPS * open_count) * feature_count)


@inline_kernel
def is_splittable(nodes: NodeArrays, node: int, min_leaf: float) -> bool:
    """Return whether `node` is impure and heavy enough for two leaves."""
    weight, majority_weight = get_node_weights(nodes, node)
    return majority_weight < weight * (1 - EPSILON) and weight >= 2 * min_leaf - EPSILON


@inline_kernel
def _reserve_test(
    codes: CodeMatrix, nodes: NodeArrays, counters: Array, node: int, feature: int, scores: Array
) -> bool:
    """Give `node` an empty test of `feature`. Return False if `nodes` lack the capacity for it, or for a probe."""
    branch_count, segment_count = 2, THRESHOLD_SEGMENT_COUNT
    if feature != LEAF and not is_threshold_split(codes.split_kinds[feature]):
        branch_count = max(int(scores[feature, BRANCH_COUNT]), branch_count)
        segment_count = 2 * (
            int(scores[feature, VALUE_COUNT]) + 1
        )  # each value and the gap before it, and the two ends
    nodes.feature[node] = feature
    nodes.first_child[node], nodes.first_segment[node] = counters[NODE_COUNT], counters[SEGMENT_COUNT]
    nodes.child_count[node] = nodes.segment_count[node] = 0
    has_nodes = counters[NODE_COUNT] + branch_count + EXTRA_BRANCH_COUNT <= len(nodes.feature)
    return bool(has_nodes and counters[SEGMENT_COUNT] + segment_count <= len(nodes.segment_bounds))


@inline_kernel
def _limit_fragments(
    level: Level, next_level: Level, counters: Array, child_count: int, branches: BranchArrays
) -> None:
    """Stop distributing unknown values if `next_level` could overflow with the fragments of the current node."""
    added_count = branches.example_counts[child_count] * (child_count - 1)
    if added_count and counters[IS_FRACTIONAL]:
        written_count = next_level.run_starts[counters[QUEUE_LENGTH] - counters[LEVEL_END]]
        start, end = counters[NEXT_INDEX] - counters[LEVEL_START], counters[LEVEL_END] - counters[LEVEL_START]
        if written_count + level.run_starts[end] - level.run_starts[start] + added_count >= len(next_level.rows):
            counters[IS_FRACTIONAL] = 0


@inline_kernel
def _commit_test(nodes: NodeArrays, queue: NodeQueue, is_open: Array, is_last_test: bool, min_leaf: float) -> None:
    """Add the test of the current node to the tree, and its open children to `queue`. Fill `is_open`."""
    counters = queue.counters
    parent_index = counters[NEXT_INDEX]
    node = queue.node_ids[parent_index]
    counters[NODE_COUNT] += nodes.child_count[node]
    counters[SEGMENT_COUNT] += nodes.segment_count[node]
    for branch in range(nodes.child_count[node]):
        child = nodes.first_child[node] + branch
        is_open[branch] = not is_last_test and is_splittable(nodes, child, min_leaf)
        if is_open[branch]:
            child_index = counters[QUEUE_LENGTH]
            counters[QUEUE_LENGTH] += 1
            queue.node_ids[child_index] = child
            queue.streaks[child_index] = queue.streaks[parent_index]
            for feature in range(queue.is_exhausted.shape[1]):
                queue.is_exhausted[child_index, feature] = queue.is_exhausted[parent_index, feature]
