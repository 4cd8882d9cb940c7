"""What a model says about some rows: its classes, its probabilities and its actions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.payoffs import Payoffs
from kbl.model.predictions import Counts, Predictions
from kbl.model.probabilities import estimate_probabilities
from kbl.model.protocols import SupportsCounts, SupportsPredict, SupportsProbabilities
from kbl.model.results import Result
from kbl.tasks.classification.baseline import make_majority_baseline

type OutcomeKey = tuple[int | None, str | None]  # a rule number and a class

_MAX_COUNTED_ROWS = 2_000  # of the training examples, for a model without counts, whose predictions may be slow


@dataclass(frozen=True)
class Forecast:
    result: Result
    predictions: Predictions
    row_probabilities: Array | None = None  # for each class of a model that `SupportsProbabilities`

    def take(self, rows: Array | slice) -> Forecast:
        predictions = replace(self.predictions, rule_indices=self.predictions.rule_indices[rows])
        probabilities = None if self.row_probabilities is None else self.row_probabilities[rows]
        return Forecast(self.result, predictions, probabilities)

    def get_row_probabilities(self, classes: Sequence[str]) -> Array:
        """Return the model's own probabilities, with 0 for any of `classes` that it has never seen."""
        assert self.row_probabilities is not None
        padded = np.pad(self.row_probabilities, ((0, 0), (0, 1)))
        codes = {label: code for code, label in enumerate(self.predictions.labels)}
        return padded[:, [codes.get(label, -1) for label in classes]]


def make_forecast(kb: KnowledgeBase, result: Result, rows: Array) -> Forecast:
    """Apply `result` to `rows` of the table of `kb`."""
    if not isinstance(result, SupportsPredict):  # clauses may read any row
        return Forecast(result, kb.predict(result)).take(rows)
    table = kb.with_invented_clauses(result).get_table_with(result.tested_attributes).take(rows)
    if not isinstance(result, SupportsProbabilities):
        return Forecast(result, result.predict(table))
    probabilities = result.predict_probabilities(table)
    return Forecast(result, Predictions.from_codes(probabilities.argmax(axis=1), result.classes), probabilities)


def find_labelled_rows(kb: KnowledgeBase) -> Array:
    """Return the indices of the rows that have a class and a positive weight."""
    if kb.labels is None:
        return np.arange(0)
    return np.flatnonzero(kb.get_example_mask())


def has_probabilities(training_kb: KnowledgeBase, result: Result) -> bool:
    """Return whether `result` states probabilities or counts, or was learned and can be counted on `training_kb`."""
    if isinstance(result, SupportsCounts):
        return result.has_counts
    if isinstance(result, SupportsProbabilities):
        return True
    is_learned_here = result.provenance is not None and result.position is None
    return is_learned_here and len(find_labelled_rows(training_kb)) > 0


def estimate_outcome_probabilities(
    training_kb: KnowledgeBase, forecast: Forecast, classes: Sequence[str]
) -> tuple[Array, Array]:
    """Return a matrix of probabilities with a column for each of `classes`, and its row index for each example.

    Without probabilities of its own, a model ranks the class that it answers above the others.
    """
    if forecast.row_probabilities is not None:
        return forecast.get_row_probabilities(classes), np.arange(len(forecast.predictions))
    all_counts = _list_outcome_counts(training_kb, forecast)
    used_outcomes, outcome_indices = np.unique(forecast.predictions.rule_indices, return_inverse=True)
    counts = [all_counts[outcome] for outcome in used_outcomes]
    if not all(counts) and has_probabilities(training_kb, forecast.result) and len(find_labelled_rows(training_kb)):
        class_counts = make_majority_baseline(training_kb).default_counts  # all that is known where it has no answer
        counts = [outcome_counts or class_counts for outcome_counts in counts]
    # The smoothing depends on the least count of any outcome, used or not.
    least_count = min(filter(None, (*outcome_counts.values() for outcome_counts in all_counts)), default=1)
    return estimate_probabilities([*counts, {classes[0]: least_count}], classes)[:-1], outcome_indices


def _list_outcome_counts(training_kb: KnowledgeBase, forecast: Forecast) -> Sequence[Counts]:
    result, predictions = forecast.result, forecast.predictions
    if isinstance(result, SupportsCounts):
        return result.get_outcome_counts()
    if not has_probabilities(training_kb, result):
        return [{} if label is None else {label: 1} for label in predictions.labels]
    counts = _count_training_outcomes(training_kb, result)
    return [counts[outcome] for outcome in zip(predictions.rule_numbers, predictions.labels)]


def _count_training_outcomes(kb: KnowledgeBase, result: Result) -> Mapping[OutcomeKey, Counts]:
    """Return the class counts of a sample of the examples, by the rule number and the class that `result` gives."""
    assert kb.labels is not None
    rows = np.random.default_rng(0).permutation(find_labelled_rows(kb))[:_MAX_COUNTED_ROWS]
    predictions = make_forecast(kb, result, rows).predictions
    weights = kb.table.get_weights()[rows]
    true_labels = kb.labels.take(rows).format_cells()
    counts: dict[OutcomeKey, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for outcome, true_label, weight in zip(zip(predictions.rules, predictions.classes), true_labels, weights.tolist()):
        counts[outcome][true_label] += weight
    return counts


def choose_action_indices(payoffs: Payoffs, forecast: Forecast) -> Array:
    """Return the index of each row's action, or -1 for none. With probabilities, it is the best in expectation."""
    if forecast.row_probabilities is not None:
        return (forecast.get_row_probabilities(payoffs.classes) @ np.array(payoffs.amounts).T).argmax(axis=1)
    return payoffs.choose_action_indices(forecast.result, forecast.predictions)
