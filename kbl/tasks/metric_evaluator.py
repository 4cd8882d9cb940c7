"""What the evaluators share whose scores are a few named metrics."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.results import Result
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.comparison import PairwiseComparison
from kbl.tasks.metric_comparison import Metric, MetricScore
from kbl.tasks.significance import compute_corrected_p_value
from kbl.tasks.splits import Split


class MetricEvaluator:
    """`_rows` holds the indices of the scored examples in the order of their folds, and so does every outcome."""

    def __init__(self, kb: KnowledgeBase, settings: EvaluationSettings, split: Split, example_rows: Array) -> None:
        self._kb = kb
        self._scored_kb = settings.test or kb
        self._settings = settings
        self._split = split
        self._test_to_training_ratio = split.compute_test_to_training_ratio(example_rows)
        self.folds = split.folds
        self._rows = np.concatenate(self.folds)

    def list_extra_folds(self, result: Result) -> Sequence[Array]:
        return ()

    def _get_comparison_fields(
        self, scores: Sequence[MetricScore], skipped: Mapping[str, str], metrics: tuple[Metric, ...]
    ) -> dict[str, Any]:
        """Return the fields of a `MetricComparison` that do not depend on the task type."""
        pairs = tuple(self._compare_pair(left, right, metrics[0].key) for left, right in combinations(scores, 2))
        fields = {"scores": tuple(scores), "pairs": pairs, "skipped": skipped, "metrics": metrics}
        return self._split.describe(self._settings) | fields

    def _compare_pair(self, left: MetricScore, right: MetricScore, key: str) -> PairwiseComparison:
        gap = (left.metrics[key] or 0.0) - (right.metrics[key] or 0.0)
        p_value = compute_corrected_p_value(left.fold_values - right.fold_values, self._test_to_training_ratio)
        return PairwiseComparison(left.name, right.name, agreement=None, gap=gap, p=p_value)
