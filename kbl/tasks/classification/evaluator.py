"""Scoring classifiers on folds or on a test table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import can_predict
from kbl.model.columns import Array, Mask
from kbl.model.opaque_models import OpaqueModel
from kbl.model.payoffs import Payoffs
from kbl.model.predictions import Predictions
from kbl.model.protocols import SupportsPredict
from kbl.model.results import Result
from kbl.model.rules import RuleSet, round_count
from kbl.model.selectors import Selector
from kbl.support.diagnostics import format_parameter, suppress_diagnostics
from kbl.support.errors import KblError, NotApplicable
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.classification.baseline import make_majority_baseline
from kbl.tasks.classification.comparison import Comparison
from kbl.tasks.classification.forecasts import (
    Forecast,
    choose_action_indices,
    estimate_outcome_probabilities,
    find_labelled_rows,
    has_probabilities,
    make_forecast,
)
from kbl.tasks.classification.metrics import Score
from kbl.tasks.classification.probability_metrics import OutcomeTotals, compute_probability_metrics, sum_by_outcome
from kbl.tasks.classification.stability import compute_stability, find_recurring_conditions, list_conditions
from kbl.tasks.comparison import PairwiseComparison
from kbl.tasks.significance import compute_corrected_p_value
from kbl.tasks.splits import split_examples

_NO_ANSWER = -1
_MAX_STABILITY_EXAMPLES = 2_000  # that every fold's model classifies; the standard error is then about one point
_MAX_EXTRA_FOLDS = 3  # each costs a fit; with three, the error of a random forest's stability is about three points
_MIN_EXTRA_FOLD_EXAMPLES = 300  # in all; larger folds reach that precision with fewer fits
_MAX_FOLD_OVERLAP = 0.75  # an extra fold with more of its rows in one fold would give nearly the same model
_MAX_PROBABILITY_CLASSES = 200  # each takes a probability for every outcome, and a sort


@dataclass(frozen=True)
class FoldOutcome:
    """What one model did on its test examples: those of one fold or, for a fixed model, those of all."""

    predictions: Predictions
    payoffs: Array | None  # of each example
    totals: OutcomeTotals | None
    has_probabilities: bool
    sample_predictions: Predictions | None = None  # of the examples on which the folds' models are compared
    conditions: tuple[Selector, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    """A candidate's score, with what the pairwise statistics need."""

    score: Score
    predicted_codes: Array  # for each example, the code of a class or `_NO_ANSWER`
    accuracies: Array  # of each fold or, if there is one fold, of each example
    payoffs: Array | None  # likewise


class ClassificationEvaluator:
    """Its arrays hold the scored examples in the order of their folds."""

    def __init__(self, kb: KnowledgeBase, settings: EvaluationSettings) -> None:
        self._kb = kb
        self._settings = settings
        self._scored_kb = settings.test or kb
        labels = self._scored_kb.labels
        example_rows = find_labelled_rows(self._scored_kb)
        if labels is None or not len(example_rows):
            if settings.test:
                raise KblError("no test examples with a class to score on", hint="give a table with a target column")
            hint = f"give a table with a target column, as a source or with {format_parameter('on')}"
            raise KblError("no examples with a class to score on", hint=hint)

        self._labels = labels
        self._row_codes, self._classes = labels.factorize()  # of every row of the table
        self._codes = {label: code for code, label in enumerate(self._classes)}  # grows by any other predicted class
        self._split = split_examples(kb, example_rows, self._row_codes[example_rows], settings)
        self._test_to_training_ratio = self._split.compute_test_to_training_ratio(example_rows)
        self.folds = self._split.folds

        self._rows = np.concatenate(self.folds)
        self._fold_indices = np.repeat(np.arange(len(self.folds)), list(map(len, self.folds)))
        self._true_codes = self._row_codes[self._rows].astype(int)
        self._weights = self._get_weights(self._rows)
        self._payoffs = self._get_applicable_payoffs()
        sample_size = min(len(self._rows), _MAX_STABILITY_EXAMPLES)
        self._sample = np.linspace(0, len(self._rows) - 1, sample_size).round().astype(int)  # indices into `_rows`

    def list_extra_folds(self, result: Result) -> Sequence[Array]:
        # A baseline may reproduce its training labels, so that only a second model that has not seen an example tells
        # how stable its answer is. For rules, the other folds' models give a more precise estimate at no cost.
        return self._extra_folds if isinstance(result, OpaqueModel) else ()

    @cached_property
    def _extra_folds(self) -> list[Array]:
        """The first folds of the split with the next seed, unless they repeat a fold, as in leave-one-out."""
        rows = find_labelled_rows(self._kb)
        settings = replace(self._settings, seed=self._settings.seed + 1)
        with suppress_diagnostics():
            folds = split_examples(self._kb, rows, self._row_codes[rows], settings).folds
        fold_count = min(_MAX_EXTRA_FOLDS, math.ceil(_MIN_EXTRA_FOLD_EXAMPLES / len(folds[0])))
        return [fold for fold in folds[:fold_count] if not self._repeats_fold(fold)]

    def _repeats_fold(self, rows: Array) -> bool:
        return any(np.isin(rows, fold).mean() > _MAX_FOLD_OVERLAP for fold in self.folds)

    def hide_fold(self, fold: Array) -> KnowledgeBase:
        return self._kb.mask_labels(self._split.get_hidden_rows(fold))

    def check_applicable(self, result: Result) -> None:
        target_name = self._labels.attribute.name
        if isinstance(result, SupportsPredict) and result.target.name != target_name:
            raise NotApplicable(f"it predicts {result.target.name}, not {target_name}")
        if not can_predict(self._kb, result):
            raise NotApplicable(f"what it learns does not define the target, {target_name}")

    def test_on_fold(self, training_kb: KnowledgeBase, result: Result | None, fold: Array) -> FoldOutcome:
        if result is None:  # nothing could be learned, so there is no answer
            result = RuleSet(self._labels.attribute, ())
        forecast = make_forecast(training_kb, result, np.concatenate([fold, self._rows[self._sample]]))
        return replace(
            self._make_outcome(training_kb, forecast.take(slice(len(fold))), fold),
            sample_predictions=forecast.take(slice(len(fold), None)).predictions,
            conditions=list_conditions(result),
        )

    def test_on_all_folds(self, result: Result) -> list[FoldOutcome]:
        if isinstance(result, SupportsPredict):  # `predict` itself refuses clauses that do not define the target
            self.check_applicable(result)
        return [self._make_outcome(self._kb, make_forecast(self._scored_kb, result, self._rows), self._rows)]

    def score(self, result: Result, outcomes: Sequence[FoldOutcome], fit_seconds: float | None) -> Evaluation:
        outcomes, extra_outcomes = outcomes[: len(self.folds)], outcomes[len(self.folds) :]
        predicted_codes = np.concatenate([self._encode(outcome.predictions) for outcome in outcomes])
        accuracies = self._split.average_by_fold(self._get_correct_mask(predicted_codes), self._weights)
        fold_payoffs = [outcome.payoffs for outcome in outcomes if outcome.payoffs is not None]
        payoffs = np.concatenate(fold_payoffs) if fold_payoffs else None
        has_spread = 1 < len(self.folds) < (self._split.record_count or len(predicted_codes))
        score = Score(
            result,
            validated=fit_seconds is not None,
            confusion=self._count_confusions(predicted_codes),
            spread=float(accuracies.std(ddof=1)) if has_spread else None,
            seconds=fit_seconds or 0.0,
            payoff=None if payoffs is None else float(np.average(payoffs, weights=self._weights)),
            weighted=bool((self._weights != 1).any()),
            groups=self._labels.attribute.groups,
        )
        score = self._add_stability(self._add_probability_metrics(score, outcomes), outcomes)
        if extra_outcomes:
            score = replace(score, stability=self._compute_extra_fold_agreement(predicted_codes, extra_outcomes))
        mean_payoffs = None if payoffs is None else self._split.average_by_fold(payoffs, self._weights)
        return Evaluation(score, predicted_codes, accuracies, mean_payoffs)

    def summarize(self, evaluations: Sequence[Evaluation], skipped: Mapping[str, str]) -> Comparison:
        baseline = make_majority_baseline(self._get_baseline_knowledge())
        return Comparison(
            target=self._labels.attribute.name,
            **self._split.describe(self._settings),
            baseline=self.score(baseline, self.test_on_all_folds(baseline), None).score,
            scores=tuple(evaluation.score for evaluation in evaluations),
            pairs=tuple(self._compare_pair(left, right) for left, right in combinations(evaluations, 2)),
            skipped=skipped,
            class_counts=self._count_classes(),
        )

    def _get_baseline_knowledge(self) -> KnowledgeBase:
        if self._settings.time_split is not None:
            return self.hide_fold(self.folds[0])
        return self._kb if len(find_labelled_rows(self._kb)) else self._scored_kb

    def _get_weights(self, rows: Array) -> Array:
        weights = self._scored_kb.table.weights
        return np.ones(len(rows)) if weights is None else weights[rows]

    def _count_classes(self) -> dict[str, int]:
        counts = np.bincount(self._true_codes).tolist()
        return {label: count for label, count in zip(self._codes, counts) if count}

    def _get_applicable_payoffs(self) -> Payoffs | None:
        """Return the payoffs, or None if a class of the scored examples has no column in them."""
        payoffs = self._scored_kb.payoffs
        return payoffs if payoffs and self._count_classes().keys() <= set(payoffs.classes) else None

    def _make_outcome(self, training_kb: KnowledgeBase, forecast: Forecast, rows: Array) -> FoldOutcome:
        true_codes = self._row_codes[rows]
        payoffs = totals = None
        if self._payoffs:
            action_indices = choose_action_indices(self._payoffs, forecast)
            payoffs = self._payoffs.get_row_payoffs(action_indices, true_codes, self._classes)
        if len(self._classes) <= _MAX_PROBABILITY_CLASSES:
            probabilities, outcome_indices = estimate_outcome_probabilities(training_kb, forecast, self._classes)
            totals = sum_by_outcome(probabilities, outcome_indices, true_codes, self._get_weights(rows))
        return FoldOutcome(forecast.predictions, payoffs, totals, has_probabilities(training_kb, forecast.result))

    def _get_correct_mask(self, predicted_codes: Array) -> Mask:
        """Return the mask of the examples that got their class, or a group above it."""
        is_correct: Mask = predicted_codes == self._true_codes
        for group, classes in self._labels.attribute.groups.items():
            if group in self._codes:
                class_codes = [self._codes[label] for label in classes]
                is_correct |= (predicted_codes == self._codes[group]) & np.isin(self._true_codes, class_codes)
        return is_correct

    def _add_probability_metrics(self, score: Score, outcomes: Sequence[FoldOutcome]) -> Score:
        totals = [outcome.totals for outcome in outcomes if outcome.totals is not None]
        if not totals:
            return score
        metrics = compute_probability_metrics(totals, self._classes, score.positive_class)
        return replace(
            score,
            auc=metrics.auc,
            average_precision=metrics.average_precision,
            log_loss=metrics.log_loss if any(outcome.has_probabilities for outcome in outcomes) else None,
            distributions=metrics.distributions,
        )

    def _add_stability(self, score: Score, outcomes: Sequence[FoldOutcome]) -> Score:
        samples = [outcome.sample_predictions for outcome in outcomes if outcome.sample_predictions is not None]
        if len(samples) < 2:
            return score
        answers = np.array([self._encode(predictions) for predictions in samples])
        fold_indices, weights = self._fold_indices[self._sample], self._weights[self._sample]
        return replace(
            score,
            stability=compute_stability(answers, fold_indices, weights, self._settings.time_split is not None),
            recurring_conditions=find_recurring_conditions([outcome.conditions for outcome in outcomes]),
            fold_model_count=len(outcomes),
        )

    def _compute_extra_fold_agreement(self, predicted_codes: Array, extra_outcomes: Sequence[FoldOutcome]) -> float:
        """Return how often two models that have not seen an example agree on it: its own fold's and an extra fold's."""
        codes_by_row = np.full(len(self._row_codes), _NO_ANSWER)
        codes_by_row[self._rows] = predicted_codes
        rows = np.concatenate(self._extra_folds)
        extra_codes = np.concatenate([self._encode(outcome.predictions) for outcome in extra_outcomes])
        return float(np.average(codes_by_row[rows] == extra_codes, weights=self._get_weights(rows)))

    def _encode(self, predictions: Predictions) -> Array:
        used_rules, inverse = np.unique(predictions.rule_indices, return_inverse=True)
        labels = (predictions.labels[index] for index in used_rules)
        codes = [_NO_ANSWER if label is None else self._codes.setdefault(label, len(self._codes)) for label in labels]
        return np.array(codes)[inverse]

    def _count_confusions(self, predicted_codes: Array) -> dict[str, dict[str | None, float]]:
        classes = list(self._codes)
        answers: list[str | None] = [*classes, None]  # `_NO_ANSWER` is the last, modulo their number
        cells, inverse = np.unique(
            self._true_codes * len(answers) + predicted_codes % len(answers), return_inverse=True
        )
        confusion: dict[str, dict[str | None, float]] = {}
        for cell, weight in zip(cells.tolist(), np.bincount(inverse, self._weights).tolist()):
            true_code, predicted_code = divmod(cell, len(answers))
            confusion.setdefault(classes[true_code], {})[answers[predicted_code]] = round_count(weight)
        return confusion

    def _compare_pair(self, left: Evaluation, right: Evaluation) -> PairwiseComparison:
        agreement = float(np.average(left.predicted_codes == right.predicted_codes, weights=self._weights))
        p_value = compute_corrected_p_value(left.accuracies - right.accuracies, self._test_to_training_ratio)
        pair = PairwiseComparison(
            left.score.name, right.score.name, agreement, left.score.accuracy - right.score.accuracy, p_value
        )
        if left.payoffs is None or right.payoffs is None:
            return pair
        assert left.score.payoff is not None and right.score.payoff is not None
        payoff_p_value = compute_corrected_p_value(left.payoffs - right.payoffs, self._test_to_training_ratio)
        return replace(pair, payoff_gap=left.score.payoff - right.score.payoff, payoff_p=payoff_p_value)
