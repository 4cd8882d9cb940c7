"""Recording of the class counts and gains at each node of a growing tree. `trace_steps` turns them into steps."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.class_statistics import compute_entropy, compute_gini
from kbl.learners.trees.features import Feature
from kbl.learners.trees.grower import ScoredLevel
from kbl.learners.trees.kernels.arrays import (
    BRANCH_COUNT,
    EXHAUSTED,
    GAIN,
    LOWER_CODE,
    UNKNOWN_CODE,
    SplitSettings,
    get_run,
)
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.traces import Step

MAX_TRACED_NODES = 200
_MAX_ENTRIES = 40  # values or thresholds, for one feature at one node
_MAX_ENTRIES_PER_NODE = 200  # shared by its features, each of which has at least two
_MAX_TOTAL_ENTRIES = 2000  # after the node that exceeds it, a feature has only its gain
_MAX_TOTAL_RECORDS = 2000  # of one feature at one node; no node is recorded after the one that exceeds it


class TraceEntry(NamedTuple):
    """A threshold between two codes with the class counts below it, or a value (both codes equal) with its counts."""

    lower_code: int
    upper_code: int
    class_counts: Array


@dataclass(frozen=True)
class FeatureRecord:
    """One feature at one node."""

    feature: Feature
    unknown_counts: Array  # by class
    known_counts: Array  # by class
    entries: list[TraceEntry]
    omitted_count: int  # of entries
    raw_gain: float  # before any penalty
    score: Array  # as the grower computed it


@dataclass
class TraceRecorder:
    target: Attribute
    features: list[Feature]
    settings: SplitSettings
    class_counts: Array  # by node and class, as the grower saw them
    root_title: str = "all examples"
    preamble: list[Step] = field(default_factory=list)
    records: dict[int, list[FeatureRecord]] = field(default_factory=dict)  # by node id
    record_count: int = 0
    entry_count: int = 0

    def record_level(self, level: ScoredLevel) -> None:
        """Record the nodes of one level, within the limits on the size of a trace. It is a `LevelCallback`."""
        self.class_counts, scores = level.class_counts, level.scores
        for node, node_id in enumerate(level.node_ids[: MAX_TRACED_NODES - len(self.records)].tolist()):
            if self.record_count >= _MAX_TOTAL_RECORDS:
                return
            features = np.flatnonzero(scores[node, :, GAIN] != EXHAUSTED).tolist()
            max_entries = self._get_max_entries(len(features))
            records = [self._record_feature(level, node, index, scores[node, index], max_entries) for index in features]
            self.records[node_id] = records
            self.record_count += len(records)
            self.entry_count += sum(len(record.entries) for record in records)

    def compute_impurity(self, counts: Array) -> Array:
        return compute_gini(counts) if self.settings.use_gini else compute_entropy(counts)

    def compute_weighted_impurity(self, counts: Array) -> Array:
        return self.compute_impurity(counts) * counts.sum(axis=-1)

    def _get_max_entries(self, feature_count: int) -> int:
        """Return the number of values or thresholds to record for each of `feature_count` features of a node."""
        if self.entry_count >= _MAX_TOTAL_ENTRIES:
            return 0
        return min(_MAX_ENTRIES, max(_MAX_ENTRIES_PER_NODE // max(feature_count, 1), 2))

    def _record_feature(
        self, level: ScoredLevel, node: int, feature_index: int, score: Array, max_entries: int
    ) -> FeatureRecord:
        """Return a record with the best thresholds, or the most frequent values."""
        feature = self.features[feature_index]
        codes, table = self._count_by_code(level, node, feature_index)
        unknown_counts, counts = table[0], table[1:]
        known_counts = counts.sum(axis=0)
        if feature.has_threshold:
            code_pairs = list(pairwise(codes))
            counts = counts.cumsum(axis=0)[:-1]
            impurities = self.compute_weighted_impurity(counts) + self.compute_weighted_impurity(known_counts - counts)
            split_impurity = impurities[codes.index(score[LOWER_CODE])] if score[BRANCH_COUNT] else impurities.min()
            ranking = np.argsort(impurities, kind="stable")
        else:
            code_pairs = list(zip(codes, codes))
            split_impurity = self.compute_weighted_impurity(counts).sum()
            ranking = np.argsort(-counts.sum(axis=1), kind="stable")
        shown: list[int] = sorted(ranking[:max_entries].tolist())
        entries = [TraceEntry(*code_pairs[index], counts[index]) for index in shown]
        return FeatureRecord(
            feature=feature,
            unknown_counts=unknown_counts,
            known_counts=known_counts,
            entries=entries,
            omitted_count=len(code_pairs) - len(entries),
            raw_gain=float((self.compute_weighted_impurity(known_counts) - split_impurity) / table.sum()),
            score=score.copy(),
        )

    def _count_by_code(self, level: ScoredLevel, node: int, feature_index: int) -> tuple[list[int], Array]:
        """Return the known codes at `node`, and a table of class counts whose first row is for `UNKNOWN_CODE`."""
        class_count = len(self.target.values)
        rows, labels, weights = get_run(level.level, node, feature_index)
        example_codes = level.codes.get_codes(feature_index)[rows]
        codes, code_indices = np.unique(np.append(example_codes, UNKNOWN_CODE), return_inverse=True)
        bin_indices = code_indices[:-1] * class_count + labels
        table = np.bincount(bin_indices, weights if len(weights) else None, len(codes) * class_count)
        return codes[1:].tolist(), table.reshape(-1, class_count)
