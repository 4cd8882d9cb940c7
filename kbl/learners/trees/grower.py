"""Breadth-first tree growth: the arrays of a growing tree, and the calls of the kernels that fill them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from kbl.learners.trees.kernels.arrays import (
    COUNTER_COUNT,
    DEPTH,
    IS_FRACTIONAL,
    LEAF,
    LEVEL_END,
    LEVEL_START,
    NODE_COUNT,
    QUEUE_LENGTH,
    SCORE_FIELD_COUNT,
    SEGMENT_COUNT,
    THRESHOLD_SEGMENT_COUNT,
    CodeMatrix,
    GrowthSettings,
    Level,
    NodeArrays,
    NodeQueue,
    SplitSettings,
    is_threshold_split,
)
from kbl.learners.trees.kernels.class_counts import Workspace, allocate_workspace
from kbl.learners.trees.kernels.growth import (
    NO_PAIRS,
    OVERHEAD_STEPS,
    estimate_level_steps,
    grow_levels,
    is_splittable,
)
from kbl.learners.trees.kernels.node_tests import allocate_branches
from kbl.learners.trees.pruning.pre_pruning import MIN_CHARGED_TABLE_WEIGHT
from kbl.model.columns import Array, Mask
from kbl.support.diagnostics import report_progress
from kbl.support.jit import select_kernel
from kbl.support.text_layout import format_count
from kbl.support.threads import get_chunk_count, get_thread_count, map_in_threads

_MIN_THREADED_STEPS = 300_000  # a smaller level is scored faster in the growth kernel than by threads
# The workspaces of all threads hold so many examples, at 18 bytes each. So the largest nodes of a large table get fewer
# threads, which bounds the peak memory.
_WORKSPACE_EXAMPLES_PER_ROW = 1.4
_MIN_WORKSPACE_EXAMPLES = 8_000_000
_INITIAL_NODE_CAPACITY = 512
_CAPACITY_FACTOR = 4
_MANY_VALUED_FRACTION = 0.3  # as in C4.5: values per example from which a feature is left out of the average gain


@dataclass(frozen=True)
class TreeGrower:
    """The options of growth."""

    settings: SplitSettings
    max_depth: int | None = None
    patience: int | None = None  # the maximum number of consecutive insignificant tests on a path
    charges_selection: bool = False  # whether, on a large table, a test must pay for the selection of its feature


class ScoredLevel(NamedTuple):
    """A level whose nodes have just received their tests."""

    codes: CodeMatrix
    level: Level
    node_ids: Array
    scores: Array  # by position in `level`, feature and field
    class_counts: Array  # of all nodes so far, the new children included


type LevelCallback = Callable[[ScoredLevel], None]


class GrowingTree:
    """A tree whose open nodes are split one level at a time. `codes` supplies only the descriptions of the features."""

    def __init__(self, grower: TreeGrower, codes: CodeMatrix, class_totals: Array, step_count: float) -> None:
        self._settings = grower.settings
        self._step_count = step_count
        self._class_count = len(class_totals)
        self._growth = GrowthSettings(
            max_depth=-1 if grower.max_depth is None else grower.max_depth,
            patience=grower.patience or 0,
            charges_selection=bool(grower.charges_selection and class_totals.sum() >= MIN_CHARGED_TABLE_WEIGHT),
            is_many_valued=_find_many_valued_features(codes, class_totals.sum()),
            saved_bits=np.zeros(len(codes.code_counts)),
        )
        self._counters = np.zeros(COUNTER_COUNT, np.int64)
        capacity = _INITIAL_NODE_CAPACITY
        segment_capacity = THRESHOLD_SEGMENT_COUNT * capacity
        self._nodes = NodeArrays(
            feature=np.full(capacity, LEAF, np.int64),
            first_child=np.zeros(capacity, np.int64),
            child_count=np.zeros(capacity, np.int64),
            first_segment=np.zeros(capacity, np.int64),
            segment_count=np.zeros(capacity, np.int64),
            segment_bounds=np.empty(segment_capacity, np.int64),
            segment_branches=np.empty(segment_capacity, np.int64),
            class_counts=np.empty((capacity, len(class_totals))),
        )
        self._nodes.class_counts[0] = class_totals
        self._queue = NodeQueue(
            node_ids=np.zeros(capacity, np.int64),
            is_exhausted=np.zeros((capacity, len(codes.code_counts)), np.bool_),
            streaks=np.zeros(capacity, np.int64),
            counters=self._counters,
        )
        is_root_open = grower.max_depth != 0 and is_splittable(self._nodes, 0, grower.settings.min_leaf)
        self._counters[NODE_COUNT] = 1
        self._counters[LEVEL_END] = self._counters[QUEUE_LENGTH] = is_root_open
        self._counters[IS_FRACTIONAL] = grower.settings.fractional_unknowns

    @property
    def depth(self) -> int:
        return int(self._counters[DEPTH])

    @property
    def open_ids(self) -> Array:
        """The nodes of the current level."""
        return self._queue.node_ids[self._counters[LEVEL_START] : self._counters[LEVEL_END]]

    @property
    def nodes(self) -> NodeArrays:
        """The tree so far, as views of its arrays."""
        return _resize_nodes(self._nodes, self._counters[NODE_COUNT], self._counters[SEGMENT_COUNT])

    def grow_from_examples(
        self, codes: CodeMatrix, levels: tuple[Level, Level], leaves: Array, on_level: LevelCallback | None
    ) -> None:
        """Grow the whole tree. `levels` are the buffers of the even and odd depths, and the first has the root.

        `leaves` receives the leaf of each row, or any one of them if the row was distributed over several.
        """
        feature_count = len(codes.code_counts)
        while open_count := len(self.open_ids):
            level = levels[self.depth % 2]
            if on_level or estimate_level_steps(level, open_count, feature_count) >= _MIN_THREADED_STEPS:
                self._split_level(codes, levels, leaves, on_level)
            else:
                workspace = allocate_workspace(codes, self._get_max_run_length(level), self._class_count)
                scores = np.empty((1, feature_count, SCORE_FIELD_COUNT))
                self._run_kernel(codes, levels, leaves, workspace, scores, _MIN_THREADED_STEPS)

    def grow_from_counts(self, codes: CodeMatrix, level: Level, on_level: LevelCallback | None) -> None:
        """Split the open nodes, whose class-count tables are in `level`."""
        no_leaves = np.empty(0, np.uint32)
        self._split_level(codes, (level, level), no_leaves, on_level)

    def _split_level(
        self, codes: CodeMatrix, levels: tuple[Level, Level], leaves: Array, on_level: LevelCallback | None
    ) -> None:
        """Score the current level in threads, and split its nodes."""
        level, open_ids = levels[self.depth % 2], self.open_ids
        max_run_length = self._get_max_run_length(level)
        total_length = max(int(_WORKSPACE_EXAMPLES_PER_ROW * len(leaves)), _MIN_WORKSPACE_EXAMPLES, max_run_length)
        workspaces: SimpleQueue[Workspace] = SimpleQueue()
        for _ in range(min(get_thread_count(), total_length // max_run_length)):
            workspaces.put(allocate_workspace(codes, max_run_length, self._class_count))

        scores = self._score_level(codes, levels, leaves, workspaces)
        self._run_kernel(codes, levels, leaves, workspaces.get(), scores, max_level_steps=0)
        if on_level:
            on_level(ScoredLevel(codes, level, open_ids, scores, self.nodes.class_counts))

    def _run_kernel(
        self,
        codes: CodeMatrix,
        levels: tuple[Level, Level],
        leaves: Array,
        workspace: Workspace,
        scores: Array,
        max_level_steps: int,
    ) -> None:
        """Call `grow_levels`, with more capacity each time that it needs it."""
        report_progress(f"growing the tree: level {self.depth + 1}, {format_count(len(self.open_ids), 'open node')}")
        kernel = select_kernel(grow_levels, self._step_count)
        branches = allocate_branches(codes, len(workspace.keys))
        arguments = (self._settings, self._growth, workspace, branches, scores, max_level_steps, NO_PAIRS)
        while not kernel(codes, levels, leaves, self._nodes, self._queue, *arguments):
            self._enlarge_arrays(max_branch_count=len(branches.cursors))

    def _score_level(
        self, codes: CodeMatrix, levels: tuple[Level, Level], leaves: Array, workspaces: SimpleQueue[Workspace]
    ) -> Array:
        """Return the score of each feature at each open node. A thread waits for one of `workspaces`."""
        open_count, feature_count = len(self.open_ids), len(codes.code_counts)
        scores = np.empty((open_count, feature_count, SCORE_FIELD_COUNT))
        kernel = select_kernel(grow_levels, self._step_count)
        score_pairs = partial(kernel, codes, levels, leaves, self._nodes, self._queue, self._settings, self._growth)
        unused_branches = allocate_branches(codes, 0)

        def score_chunk(pairs: tuple[int, int]) -> None:
            workspace = workspaces.get()
            try:
                score_pairs(workspace, unused_branches, scores, 0, pairs)
            finally:
                workspaces.put(workspace)

        map_in_threads(score_chunk, *_balance_chunks(levels[self.depth % 2], open_count, feature_count))
        return scores

    def _get_max_run_length(self, level: Level) -> int:
        """Return the most examples of an open node of `level`, which no descendant exceeds."""
        run_starts = level.run_starts[: len(self.open_ids) * level.runs_per_node + 1]
        return int((run_starts[1:] - run_starts[:-1]).max(initial=1))

    def _enlarge_arrays(self, max_branch_count: int) -> None:
        """Enlarge the arrays of the nodes, or those of the segments, if they could be too small for one more test."""
        nodes, counters = self._nodes, self._counters
        node_capacity, segment_capacity = len(nodes.feature), len(nodes.segment_bounds)
        if counters[NODE_COUNT] + 2 * max_branch_count > node_capacity:
            node_capacity *= _CAPACITY_FACTOR
        if counters[SEGMENT_COUNT] + 2 * max_branch_count > segment_capacity:
            segment_capacity *= _CAPACITY_FACTOR
        self._nodes = _resize_nodes(nodes, node_capacity, segment_capacity)
        node_ids, is_exhausted, streaks = (_resize_array(array, node_capacity) for array in self._queue[:-1])
        self._queue = NodeQueue(node_ids, is_exhausted, streaks, counters)


def _resize_nodes(nodes: NodeArrays, node_count: int, segment_count: int) -> NodeArrays:
    return NodeArrays(
        feature=_resize_array(nodes.feature, node_count),
        first_child=_resize_array(nodes.first_child, node_count),
        child_count=_resize_array(nodes.child_count, node_count),
        first_segment=_resize_array(nodes.first_segment, node_count),
        segment_count=_resize_array(nodes.segment_count, node_count),
        segment_bounds=_resize_array(nodes.segment_bounds, segment_count),
        segment_branches=_resize_array(nodes.segment_branches, segment_count),
        class_counts=_resize_array(nodes.class_counts, node_count),
    )


def _resize_array(array: Array, length: int) -> Array:
    """Return a view of the first `length` rows of `array`, or a copy with uninitialised rows appended."""
    if length <= len(array):
        return array[:length]
    resized = np.empty((length, *array.shape[1:]), array.dtype)
    resized[: len(array)] = array
    return resized


def _find_many_valued_features(codes: CodeMatrix, total_weight: float) -> Mask:
    """Return the mask of the nominal features with very many values. It is empty if all features are such."""
    has_many_values = codes.code_counts >= _MANY_VALUED_FRACTION * total_weight + 1
    is_many_valued = has_many_values & ~is_threshold_split(codes.split_kinds)
    return np.zeros_like(is_many_valued) if is_many_valued.all() else is_many_valued


def _balance_chunks(level: Level, open_count: int, feature_count: int) -> tuple[list[tuple[int, int]], int]:
    """Return the start and length of ranges of flat (position, feature) indices of equal cost, and the total cost."""
    positions = np.arange(open_count + 1)
    example_counts = level.run_starts[:: level.runs_per_node][: open_count + 1] / level.runs_per_node
    cumulative_steps = (example_counts + OVERHEAD_STEPS * positions) * feature_count
    step_count = int(cumulative_steps[-1])
    chunk_count = get_chunk_count(step_count)
    chunk_steps = [step_count * chunk / chunk_count for chunk in range(1, chunk_count)]
    inner_positions = np.interp(chunk_steps, cumulative_steps, positions).tolist()
    boundaries = [0, *(round(position * feature_count) for position in inner_positions), open_count * feature_count]
    return [(start, end - start) for start, end in pairwise(boundaries) if start < end], step_count
