"""The steps of a tree's growth: the class counts and impurity of each node, and the gain of each test."""

import math
from dataclasses import dataclass, field

import numpy as np

from kbl.learners.preprocessing.intervals import IntervalAttribute, format_traced_complex, format_traced_value
from kbl.learners.trees.features import Feature
from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.gaps import choose_gap_threshold, locate_binned_gap, locate_ranked_gap
from kbl.learners.trees.kernels.arrays import BRANCH_COUNT, GAIN, LEAF, MAX_GAIN_RATIO, SPLIT_INFO, VALUE_COUNT
from kbl.learners.trees.kernels.nominal_splits import MAX_UNPENALISED_VALUES
from kbl.learners.trees.pruning.pre_pruning import PROBE_GAIN, PROBE_SPLIT_INFO
from kbl.learners.trees.rules.traversal import TreeTraversal
from kbl.learners.trees.trace import FeatureRecord, TraceEntry, TraceRecorder
from kbl.model.columns import Array
from kbl.model.literals import format_word
from kbl.model.tables import Table
from kbl.model.traces import Step, StepColumn, StepRow, StepTable, format_weight, make_omission_step

_MIN_REPORTED_PENALTY = 1e-6
_SCORE_DECIMALS = 4


def build_growth_steps(recorder: TraceRecorder, tree: FittedTree, table: Table) -> tuple[Step, ...]:
    """Return the steps that describe the recorded nodes of the unpruned `tree`, in preorder.

    The counts are those that the grower saw, which are not those of `tree` after windowing or fractional unknowns.
    """
    builder = _NodeStepBuilder(recorder, table, tree.splits_at_midpoint)
    tree = tree.with_counts(recorder.class_counts)
    labels, parents = tree.get_labels(), tree.get_parents()
    traversal = TreeTraversal(tree)
    steps = recorder.preamble.copy()
    omitted_count = 0
    for node, _, _, path in traversal:
        is_root = node == 0
        is_leaf = tree.nodes.feature[node] == LEAF
        is_recorded = parents[node] in recorder.records and (is_leaf or node in recorder.records)
        if not (is_root or is_recorded):
            omitted_count += 1
            continue
        title = recorder.root_title if is_root else format_traced_complex(traversal.get_conditions(path))
        if is_leaf:
            label = recorder.target.values[labels[node]]
            outcome = Step("leaf", f"leaf: {format_word(label)}", {"class": label})
        else:
            name = recorder.features[tree.nodes.feature[node]].attribute.name
            outcome = Step("test", f"test {format_word(name)}", {"attribute": name})
        steps.append(builder.build_step(title, recorder.records.get(node, []), tree.nodes.class_counts[node], outcome))
    if omitted_count:
        steps.append(make_omission_step(omitted_count, "deeper node"))
    return tuple(steps)


@dataclass(frozen=True)
class _NodeStepBuilder:
    """Builds the step of one node. In its methods, `labels` are the classes present at the node."""

    recorder: TraceRecorder
    table: Table
    splits_at_midpoint: bool
    numbers: dict[Feature, Array] = field(default_factory=dict)  # of each rank, for the features so far

    def build_step(self, title: str, records: list[FeatureRecord], counts: Array, outcome: Step) -> Step:
        labels = np.flatnonzero(counts)
        class_counts = {self.recorder.target.values[label]: float(counts[label]) for label in labels}
        distribution = ", ".join(f"{format_word(name)} {format_weight(count)}" for name, count in class_counts.items())
        impurity_name = "Gini" if self.recorder.settings.use_gini else "entropy"
        impurity = float(self.recorder.compute_impurity(counts))
        text = f"{title}: {distribution or 'no examples'}; {impurity_name} {_format_score(impurity)}"
        data = {"node": title, "counts": class_counts, impurity_name.lower(): impurity}
        if not records:
            return Step("node", text, data, children=(outcome,))

        columns = (
            *map(StepColumn, ["", "", *map(format_word, class_counts)]),
            StepColumn(impurity_name, _SCORE_DECIMALS),
            StepColumn("gain", _SCORE_DECIMALS),
            StepColumn(""),
        )
        rows = [*self._build_feature_rows(record, labels, outcome.data.get("attribute")) for record in records]
        data["gains"] = {record.feature.attribute.name: record.raw_gain for record in records}
        return Step("node", text, data, table=StepTable(columns, tuple(rows)), children=(outcome,))

    def _build_feature_rows(self, record: FeatureRecord, labels: Array, tested_name: str | None) -> list[StepRow]:
        feature = record.feature
        name = feature.attribute.name
        padding = [None] * (len(labels) + 2)
        cells = (format_word(name), *padding, record.raw_gain, self._explain_score(record) or None)
        rows = [StepRow(cells, mark="chosen" if name == tested_name else None)]
        if not record.entries:
            return rows
        for entry in record.entries:
            if feature.has_threshold:
                rows += self._build_threshold_rows(record, entry, labels)
            else:
                rows.append(self._build_row(_format_code(feature, entry.lower_code), entry.class_counts, labels))
        if record.omitted_count:
            rows.append(StepRow((None, f"and {record.omitted_count:,} more")))
        if record.unknown_counts.any():
            rows.append(self._build_row("unknown", record.unknown_counts, labels))
        return rows

    def _build_threshold_rows(self, record: FeatureRecord, entry: TraceEntry, labels: Array) -> list[StepRow]:
        """Return a row for each side of the threshold."""
        feature = record.feature
        lower_counts, upper_counts = entry.class_counts, record.known_counts - entry.class_counts
        compute_impurity = self.recorder.compute_weighted_impurity
        decrease = (
            compute_impurity(record.known_counts) - compute_impurity(lower_counts) - compute_impurity(upper_counts)
        )
        gain = decrease / (record.known_counts + record.unknown_counts).sum()
        threshold, code = self._find_threshold(feature, entry)
        if code < feature.first_code:
            lower_title, upper_title = "unknown", "known"
        else:
            bound = _format_bound(feature, threshold, code)
            lower_title, upper_title = f"<= {bound}", f"> {bound}"
        return [
            self._build_row(lower_title, lower_counts, labels, float(gain)),
            self._build_row(upper_title, upper_counts, labels),
        ]

    def _find_threshold(self, feature: Feature, entry: TraceEntry) -> tuple[float, int]:
        """Return the threshold that a test at `entry` would have, and the last code of its lower side."""
        ranks = entry.lower_code - feature.first_code, entry.upper_code - feature.first_code
        if feature.is_ranked:
            if feature not in self.numbers:
                self.numbers[feature] = np.unique(self.table[feature.attribute.name].data)
            last_rank, gap = locate_ranked_gap(self.numbers[feature], *ranks)
        else:
            last_rank, gap = locate_binned_gap(feature, *ranks, self.splits_at_midpoint)
        return choose_gap_threshold(feature.attribute, gap, self.splits_at_midpoint), feature.first_code + last_rank

    def _build_row(self, title: str, counts: Array, labels: Array, gain: float | None = None) -> StepRow:
        impurity = float(self.recorder.compute_impurity(counts))
        return StepRow((None, title, *counts[labels].astype(float).tolist(), impurity, gain))

    def _explain_score(self, record: FeatureRecord) -> str:
        """Return how the grower's score differs from the raw gain, or an empty string."""
        settings, score = self.recorder.settings, record.score
        gain, split_info = score[GAIN], score[SPLIT_INFO]
        has_threshold = record.feature.has_threshold
        if has_threshold and (gain, split_info) == (PROBE_GAIN, PROBE_SPLIT_INFO):
            return "no test is better than chance, so this one halves the node"
        has_many_values = not has_threshold and score[VALUE_COUNT] > MAX_UNPENALISED_VALUES
        if gain < 0:
            if has_many_values or (has_threshold and score[BRANCH_COUNT]):
                return "refused: it does not pay for its choice"
            return "refused: it has too few examples"

        remarks = []
        if not has_threshold and score[BRANCH_COUNT] < score[VALUE_COUNT]:
            remarks.append(f"gain {_format_score(gain)} as two subsets")
            if settings.penalise_tests or has_many_values:
                remarks.append("less their price")
            if settings.use_gini:
                remarks.append(f"mean Gini {_format_score(self.recorder.compute_impurity(record.known_counts) - gain)}")
        elif not math.isclose(gain, record.raw_gain, abs_tol=_MIN_REPORTED_PENALTY):
            remarks.append(f"gain {_format_score(gain)} after the price of its choice")
        if settings.selection_rule == MAX_GAIN_RATIO:
            remarks += [f"split information {_format_score(split_info)}", f"ratio {_format_score(gain / split_info)}"]
        return ", ".join(remarks)


def _format_bound(feature: Feature, threshold: float, code: int) -> str:
    """Return the greatest value that takes the lower branch. `code` is the last code on that side."""
    attribute = feature.attribute
    if isinstance(attribute, IntervalAttribute):
        return attribute.source.format_value(attribute.cuts[code - feature.first_code])
    return attribute.format_value(threshold) if attribute.numeric else _format_code(feature, code)


def _format_code(feature: Feature, code: int) -> str:
    if code < feature.first_code:
        return "unknown"
    return format_traced_value(
        feature.attribute, (feature.groups or feature.attribute.values)[code - feature.first_code]
    )


def _format_score(score: Array | float) -> str:
    return f"{float(score):z.{_SCORE_DECIMALS}f}"
