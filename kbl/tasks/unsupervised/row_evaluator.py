"""The folds of a task without a target, in which a learner does not see the test rows at all."""

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.metric_evaluator import MetricEvaluator
from kbl.tasks.splits import split_examples
from kbl.tasks.unsupervised.examples import list_example_rows


class RowEvaluator(MetricEvaluator):
    def __init__(self, kb: KnowledgeBase, settings: EvaluationSettings) -> None:
        rows = list_example_rows(settings.test or kb)
        if not len(rows):
            hint = f"give a table, as a source or with {format_parameter('on')}"
            raise KblError("no examples to score on", hint=hint)
        super().__init__(kb, settings, split_examples(kb, rows, np.zeros_like(rows), settings), rows)
        self._weights = self._scored_kb.table.get_weights()[self._rows]

    def hide_fold(self, fold: Array) -> KnowledgeBase:
        is_visible = np.ones(len(self._kb.table), bool)
        is_visible[self._split.get_hidden_rows(fold)] = False
        return self._kb.with_table(self._kb.table.take(is_visible))

    def _get_baseline_knowledge(self) -> KnowledgeBase:
        return self._kb if len(self._kb.table) else self._scored_kb
