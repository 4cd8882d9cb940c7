"""Scoring models of a numeric target on folds or on a test table."""

from collections.abc import Mapping, Sequence

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import NUMBER_KINDS
from kbl.model.columns import Array
from kbl.model.formulas import Formula, make_constant
from kbl.model.literals import format_word
from kbl.model.numeric_predictions import ErrorSummary
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.opaque_models import OpaqueModel
from kbl.model.protocols import SupportsDiff, SupportsRegression
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, NotApplicable
from kbl.support.text_layout import format_count
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.metric_evaluator import MetricEvaluator
from kbl.tasks.regression.comparison import REGRESSION_METRICS, RegressionComparison, RegressionScore
from kbl.tasks.splits import split_examples

_STRATUM_COUNT = 10  # quantile ranges of the target, of which each fold gets an equal share


class RegressionEvaluator(MetricEvaluator):
    """An outcome is an array of predicted values."""

    def __init__(self, kb: KnowledgeBase, settings: EvaluationSettings) -> None:
        scored_kb = settings.test or kb
        labels = scored_kb.labels
        if labels is not None and labels.attribute.kind not in NUMBER_KINDS:
            message = f"the target {labels.attribute.name!r} is {labels.attribute.kind}, and regression needs a number"
            raise KblError(message, hint=f"choose another with {format_parameter('target')}")
        example_rows = np.flatnonzero(scored_kb.get_example_mask()) if labels else np.empty(0, int)
        if labels is None or not len(example_rows):
            hint = f"give a table with a target column, as a source or with {format_parameter('on')}"
            raise KblError("no examples with a target value to score on", hint=hint)

        split = split_examples(kb, example_rows, _assign_strata(labels.data[example_rows]), settings)
        super().__init__(kb, settings, split, example_rows)
        self._target = labels.attribute
        self._actual = labels.data[self._rows]
        self._weights = scored_kb.table.get_weights()[self._rows]
        self._mean = _compute_mean(self._get_baseline_knowledge())

    def hide_fold(self, fold: Array) -> KnowledgeBase:
        return self._kb.mask_labels(self._split.get_hidden_rows(fold))

    def check_applicable(self, result: Result) -> None:
        if (model := _convert_to_regressor(result)) is None:
            raise NotApplicable(f"it does not predict {self._target.name} as a number")
        if model.target.name != self._target.name:
            raise NotApplicable(f"it predicts {model.target.name}, not {self._target.name}")

    def test_on_fold(self, training_kb: KnowledgeBase, result: Result | None, fold: Array) -> Array:
        model = _convert_to_regressor(result)
        if result is None or model is None:  # nothing could be learned, so there is no answer
            return np.full(len(fold), np.nan)
        table = training_kb.with_invented_clauses(result).get_table_with(model.tested_attributes)
        return model.predict_values(table.take(fold)).values

    def test_on_all_folds(self, result: Result) -> list[Array]:
        self.check_applicable(result)
        return [self.test_on_fold(self._scored_kb, result, self._rows)]

    def score(self, result: Result, outcomes: Sequence[Array], fit_seconds: float | None) -> RegressionScore:
        """An example without an answer gets the baseline's mean, so that no candidate gains by skipping it."""
        predicted = np.concatenate(outcomes)
        is_answered = ~np.isnan(predicted)
        answers = np.where(is_answered, predicted, self._mean)
        metrics = ErrorSummary.from_values(answers, self._actual, self._weights).to_dict()
        metrics["coverage"] = float(np.average(is_answered, weights=self._weights))
        scale = np.abs(self._actual - self._mean).max() or 1.0  # makes the test independent of the target's unit
        fold_errors = self._split.average_by_fold(np.square((answers - self._actual) / scale), self._weights)
        return RegressionScore(result, metrics, -fold_errors, fit_seconds, predicted)

    def summarize(self, evaluations: Sequence[RegressionScore], skipped: Mapping[str, str]) -> RegressionComparison:
        mean_rule = NumericRule((), Formula("", (make_constant(self._mean),)))
        baseline = NumericRuleSet(self._target, (), mean_rule, name=f"always {self._mean:.6g}")
        remarks = [f"baseline: {baseline.name}, the mean"]
        remarks += self._describe_unanswered(evaluations)
        if any(isinstance(score.result, OpaqueModel) for score in evaluations):
            remarks.append("scikit-learn: size counts tree nodes or coefficients")
        return RegressionComparison(
            target=self._target.name,
            **self._get_comparison_fields(evaluations, skipped, REGRESSION_METRICS),
            baseline=self.score(baseline, self.test_on_all_folds(baseline), None),
            title=f"Predicting {format_word(self._target.name)}",
            remarks=tuple(remarks),
            rows=self._rows,
            actual=self._actual,
        )

    def _describe_unanswered(self, scores: Sequence[RegressionScore]) -> list[str]:
        """Return the errors on the examples that all of `scores` answer, if those are not all examples.

        Beside a close fit, the error of a few examples that are scored with the mean would hide every other difference.
        """
        is_shared = ~np.isnan([score.predicted for score in scores]).any(axis=0)
        if is_shared.all():
            return []
        lines = ["an example without an answer is scored with the mean"]
        if shared_count := int(np.count_nonzero(is_shared)):
            lines.append(f"on the {format_count(shared_count, 'example')} that every candidate answers:")
            for score in scores:
                errors = ErrorSummary.from_values(
                    score.predicted[is_shared], self._actual[is_shared], self._weights[is_shared]
                )
                lines.append(f"  {score.name} has {errors}")
        return lines

    def _get_baseline_knowledge(self) -> KnowledgeBase:
        if self._settings.time_split is not None:
            return self.hide_fold(self.folds[0])
        has_examples = self._kb.labels is not None and self._kb.get_example_mask().any()
        return self._kb if has_examples else self._scored_kb


def _convert_to_regressor(result: Result | None) -> SupportsRegression | None:
    """Return `result` as a model of numbers. The classes of a rule set for a number, as from `rote`, are constants."""
    if isinstance(result, SupportsRegression):
        return result
    if not isinstance(result, SupportsDiff) or (rule_set := result.to_rule_set()).target.kind not in NUMBER_KINDS:
        return None
    rules = [
        NumericRule(rule.selectors, Formula("", (make_constant(float(rule.label)),)))
        for rule in rule_set.rules_with_default
    ]
    default = rules.pop() if rule_set.default is not None else None
    return NumericRuleSet(rule_set.target, tuple(rules), default)


def _assign_strata(values: Array) -> Array:
    quantiles = np.quantile(values, np.arange(1, _STRATUM_COUNT) / _STRATUM_COUNT)
    return np.searchsorted(quantiles, values)


def _compute_mean(kb: KnowledgeBase) -> float:
    assert kb.labels is not None
    is_example = kb.get_example_mask()
    return float(np.average(kb.labels.data[is_example], weights=kb.table.get_weights()[is_example]))
