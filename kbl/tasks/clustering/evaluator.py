"""Scoring clusters by how much of the variation of held-out rows they explain."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.protocols import SupportsPredict
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.model.text_format import format_percent
from kbl.support.errors import NotApplicable
from kbl.tasks.clustering.examples import build_example_table, list_varying_attributes, sample_rows
from kbl.tasks.clustering.points import PointEncoder
from kbl.tasks.metric_comparison import Metric, MetricComparison, MetricScore
from kbl.tasks.unsupervised.row_evaluator import RowEvaluator

_METRICS = (Metric("explained", "explained", format_percent), Metric("clusters", "clusters", "{:,.0f}".format))
_MAX_CENTRE_ROW_COUNT = 20_000  # the training rows from which the centres are computed


class ClusteringEvaluator(RowEvaluator):
    """An outcome has two rows: each test example's squared distance to its cluster's centre, and to the overall one."""

    @cached_property
    def _encoder(self) -> PointEncoder:
        examples = build_example_table(self._get_baseline_knowledge())
        examples = examples.take(sample_rows(len(examples), _MAX_CENTRE_ROW_COUNT, seed=0))
        if not (attributes := list_varying_attributes(examples)):
            raise NotApplicable("no attribute varies")
        return PointEncoder(examples, attributes)

    def check_applicable(self, result: Result) -> None:
        if not isinstance(result, SupportsPredict):
            raise NotApplicable("it does not assign rows to clusters")

    def test_on_fold(self, training_kb: KnowledgeBase, result: Result | None, fold: Array) -> Array:
        if not isinstance(result, SupportsPredict):
            raise NotApplicable("nothing could be learned from one of the folds")
        attributes = [*self._encoder.attributes, *result.tested_attributes]
        training_rows = sample_rows(len(training_kb.table), _MAX_CENTRE_ROW_COUNT, seed=0)
        training = training_kb.get_table_with(attributes).take(training_rows)
        test = self._scored_kb.get_table_with(attributes).take(fold)
        training_predictions = result.predict(training)
        clusters = tuple(dict.fromkeys(filter(None, training_predictions.labels)))
        points = self._encoder.encode(training)
        cluster_centres = points.compute_centres(training_predictions.encode_classes(clusters), len(clusters))
        centres = np.vstack([cluster_centres, points.compute_centres(np.zeros(len(points), int), 1)])
        distances = self._encoder.encode(test).compute_squared_distances(centres)
        labels = result.predict(test).encode_classes(clusters)  # -1, for no answer, is the overall centre
        return np.array([distances[np.arange(len(test)), labels], distances[:, -1]])

    def test_on_all_folds(self, result: Result) -> list[Array]:
        self.check_applicable(result)
        if self._settings.test:
            return [self.test_on_fold(self._get_baseline_knowledge(), result, self._rows)]
        return [self.test_on_fold(self.hide_fold(fold), result, fold) for fold in self.folds]

    def score(self, result: Result, outcomes: Sequence[Array], fit_seconds: float | None) -> MetricScore:
        assert isinstance(result, SupportsPredict)
        within, total = np.hstack(outcomes).astype(float)
        gains = (total - within) / (np.average(total, weights=self._weights) or 1)
        metrics = {"explained": float(np.average(gains, weights=self._weights)), "clusters": len(result.target.values)}
        return MetricScore(result, metrics, self._split.average_by_fold(gains, self._weights), fit_seconds)

    def summarize(
        self, evaluations: Sequence[MetricScore], skipped: Mapping[str, str]
    ) -> MetricComparison[MetricScore]:
        baseline = RuleSet(self._encoder.attributes[0], (), name="one cluster")
        return MetricComparison(
            target=None,
            **self._get_comparison_fields(evaluations, skipped, _METRICS),
            baseline=MetricScore(baseline, {"explained": 0.0, "clusters": 1}, 0 * evaluations[0].fold_values, None),
            title="Clustering",
            remarks=("explained: the share of the held-out rows' variance. More clusters usually explain more",),
        )
