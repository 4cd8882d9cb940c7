"""Scoring networks by the log-likelihood of held-out rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.results import Result
from kbl.probability.estimation import count_states, normalise_counts
from kbl.probability.inference import compute_log_likelihoods
from kbl.probability.network import Network
from kbl.probability.protocols import require_network
from kbl.support.diagnostics import suppress_diagnostics
from kbl.support.errors import NotApplicable
from kbl.tasks.metric_comparison import Metric, MetricComparison, MetricScore
from kbl.tasks.unsupervised.examples import encode_examples, has_cells
from kbl.tasks.unsupervised.row_evaluator import RowEvaluator

_METRICS = (Metric("gain", "gain", "{:.4f}".format), Metric("log_likelihood", "log-likelihood", "{:.4f}".format))
_MIN_LOG_RATIO = -100.0  # of an impossible example in the gain, which would otherwise be infinite


class Likelihoods(NamedTuple):
    """The log-likelihood of each test example under a network, and with the same variables taken as independent."""

    network: Array
    independent: Array


class LikelihoodEvaluator(RowEvaluator):
    """Candidates are ranked by their gain over independence, which stays comparable if their variables differ."""

    def check_applicable(self, result: Result) -> None:
        network = require_network(result)
        if not any(has_cells(self._scored_kb, variable.attribute) for variable in network.variables):
            raise NotApplicable("the table has none of its variables")

    def test_on_fold(self, training_kb: KnowledgeBase, result: Result | None, fold: Array) -> Likelihoods:
        if result is None:
            raise NotApplicable("nothing could be learned from one of the folds")
        network = require_network(result)
        codes = encode_examples(self._scored_kb, network.variables)[:, fold]
        baseline = _fit_independent_network(training_kb, network)
        return Likelihoods(*(compute_log_likelihoods(model.tables, codes) for model in (network, baseline)))

    def test_on_all_folds(self, result: Result) -> list[Likelihoods]:
        self.check_applicable(result)
        if self._settings.test:
            return [self.test_on_fold(self._get_baseline_knowledge(), result, self._rows)]
        with suppress_diagnostics():
            others = [self.test_on_fold(self.hide_fold(fold), result, fold) for fold in self.folds[1:]]
        return [self.test_on_fold(self.hide_fold(self.folds[0]), result, self.folds[0]), *others]

    def score(self, result: Result, outcomes: Sequence[Likelihoods], fit_seconds: float | None) -> MetricScore:
        likelihoods = Likelihoods(*map(np.concatenate, zip(*outcomes)))
        is_impossible = likelihoods.network == -np.inf
        gains = np.where(is_impossible, _MIN_LOG_RATIO, likelihoods.network - likelihoods.independent)
        metrics = {
            "gain": self._average(gains),
            "log_likelihood": None if is_impossible.any() else self._average(likelihoods.network),
            "independent_log_likelihood": self._average(likelihoods.independent),
            "impossible_examples": int(is_impossible.sum()),
        }
        return MetricScore(result, metrics, self._split.average_by_fold(gains, self._weights), fit_seconds)

    def _average(self, values: Array) -> float:
        return float(np.average(values, weights=self._weights))

    def summarize(
        self, evaluations: Sequence[MetricScore], skipped: Mapping[str, str]
    ) -> MetricComparison[MetricScore]:
        first = evaluations[0]
        baseline = _fit_independent_network(self._get_baseline_knowledge(), require_network(first.result))
        baseline_metrics = {"gain": 0.0, "log_likelihood": first.metrics["independent_log_likelihood"]}
        remarks = ["baseline: independent variables. Figures are in nats per example, and gain is the excess over that"]
        if len({frozenset(require_network(score.result).variables) for score in evaluations}) > 1:
            remarks.append("the networks differ in their variables or states, so only their gains are comparable")
        remarks += (
            f"{score.name} gives probability 0 to {count:,} of the examples, each of which gains {_MIN_LOG_RATIO:g}"
            for score in evaluations
            if (count := score.metrics["impossible_examples"])
        )
        return MetricComparison(
            target=None,
            **self._get_comparison_fields(evaluations, skipped, _METRICS),
            baseline=MetricScore(replace(baseline, name="independent"), baseline_metrics, 0 * first.fold_values, None),
            title="Modelling all variables",
            remarks=tuple(remarks),
        )


def _fit_independent_network(kb: KnowledgeBase, network: Network) -> Network:
    """Return the network without edges that the examples of `kb` give for the variables of `network`."""
    with suppress_diagnostics():
        codes = encode_examples(kb, network.variables)
    state_counts = [len(variable.states) for variable in network.variables]
    tables = [
        normalise_counts((), count_states(codes, state_counts, [index], kb.table.weights), smoothing=1)
        for index in range(len(codes))
    ]
    return Network.from_tables(network.variables, tables)
