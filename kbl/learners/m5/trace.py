"""The trace of `m5`: the model and the splits of each node as it was grown, and then the decisions of pruning."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from kbl.learners.m5.formulas import FormulaWriter
from kbl.learners.m5.growth import Node, Split
from kbl.learners.m5.pruning import PrunedNode
from kbl.learners.trees.rules.branches import merge_selectors
from kbl.model.selectors import Complex, format_complex
from kbl.model.traces import Step, StepRecorder, StepRow, StepTable, Trace, format_weight
from kbl.support.text_layout import format_count

_MAX_TRACED_NODES = 50


@dataclass(frozen=True, eq=False)
class TraceBuilder:
    writer: FormulaWriter

    def build_trace(self, tree: PrunedNode) -> Trace:
        recorder = StepRecorder(_MAX_TRACED_NODES, "node")
        queue: deque[tuple[Node, Complex]] = deque([(tree.node, ())])
        while queue:
            node, path = queue.popleft()
            recorder.record_step(self._build_node_step, node, path)
            if node.split:
                queue += [(child, (*path, test)) for test, child in zip(node.split.selectors, node.split.children)]
        columns = ["node", "estimated RMSE as a leaf", "as pruned", "decision"]
        table = StepTable.from_items(columns, self._iter_pruning_rows(tree, ()), lambda row: row)
        text = "pruning: a split or a term stays only if it lowers the estimated error enough to pay for its size"
        return Trace([*recorder.steps, Step("pruning", text, table=table)])

    def _build_node_step(self, node: Node, path: Complex) -> Step:
        models = node.models
        deviation = self._compute_rmse(node, models.errors[0])
        data = {"weight": models.weight, "deviation": deviation}
        text = f"{_format_path(path)}: weight {format_weight(models.weight)}, standard deviation {deviation:.4g}"
        return Step("node", text, data, children=(self._build_model_step(node), self._build_split_step(node)))

    def _build_model_step(self, node: Node) -> Step:
        """List the models from the constant upwards, which is the reverse of the order of elimination."""
        models = node.models

        def make_row(size: int) -> StepRow:
            term = "the constant"
            if size:
                is_added = (models.coefficients[size] != 0) & (models.coefficients[size - 1] == 0)
                term = self.writer.format_term(int(models.terms[is_added.argmax()]))
            errors = (self._compute_rmse(node, by_size[size]) for by_size in (models.errors, models.estimated_errors))
            return StepRow((term, *errors), mark="chosen" if size == models.best_size else None)

        table = StepTable.from_items(["add", "RMSE", "estimated"], range(len(models.errors)), make_row)
        formula = str(self.writer.write_sum(node, models.best_size))
        return Step("model", f"model: {formula}", {"formula": formula}, table=table)

    def _build_split_step(self, node: Node) -> Step:
        def make_row(split: Split) -> StepRow:
            explained, error = split.candidate.explained_fraction, self._compute_rmse(node, split.estimated_error)
            cells = (str(split.selectors[0]), split.candidate.criterion, explained, error)
            return StepRow(cells, mark="chosen" if split is node.split else "rejected")

        columns = ["test", "proposed for", "variance explained", "estimated RMSE"]
        table = StepTable.from_items(columns, node.tried_splits, make_row) if node.tried_splits else None
        if not node.split:
            return Step("leaf", "leaf: no split lowers the estimated error", table=table)
        selector = node.split.selectors[0]
        return Step("test", f"split on {selector}", {"attribute": selector.attribute.name}, table=table)

    def _iter_pruning_rows(self, tree: PrunedNode, path: Complex) -> Iterator[StepRow]:
        node = tree.node
        if node.split and tree.children:
            for selector, child in zip(node.split.selectors, tree.children):
                yield from self._iter_pruning_rows(child, (*path, selector))
            decision = "keep the split"
        else:
            decision = f"keep {tree.term_count} of {format_count(len(node.models.terms), 'term')}"
            decision = f"prune the split, and {decision}" if node.split else decision
        errors = (self._compute_rmse(node, error) for error in (node.models.best_error, tree.estimated_error))
        yield StepRow((_format_path(path), *errors, decision))

    def _compute_rmse(self, node: Node, encoded_error: float) -> float:
        return self.writer.training_set.target_scale * math.sqrt(encoded_error / node.models.weight)


def _format_path(path: Complex) -> str:
    return format_complex(merge_selectors(path)) if path else "all examples"
