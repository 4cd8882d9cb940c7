"""Applying a result to a table in batches, and scoring it where the table has labels."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array, Column
from kbl.model.payoffs import Payoffs
from kbl.model.predictions import Predictions, Uncertainty
from kbl.model.protocols import SupportsDiff
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter, report_progress
from kbl.support.errors import KblError, make_unknown_name_error
from kbl.support.text_layout import format_count
lazy from kbl.evaluation.reasons import Reason, RowReasons, find_reasons
lazy from kbl.learners.aq.flexible_matching import predict_flexibly

type Matching = Literal["strict", "flexible"]
type Reasons = RowReasons  # an alias defers the import

MATCHINGS = ("strict", "flexible")


def join_reasons(batch_reasons: Sequence[Reasons | None]) -> list[Reason] | None:
    """Return the reason of each row of all batches, or None if reasons were not requested."""
    if batch_reasons[0] is None:
        return None
    return [*reasons.expand_to_rows() for reasons in batch_reasons if reasons]


@dataclass(frozen=True)
class BatchPredictions:
    predictions: Predictions
    actions: tuple[str | None, ...] | None  # for each outcome, if there are payoffs
    labels: Column | None
    weights: Array | None
    reasons: Reasons | None = None
    uncertainty: Uncertainty | None = None  # of a single case whose class depends on attributes that it lacks


@dataclass
class PredictionScore:
    """Totals over the batches of a table."""

    row_count: int = 0
    unanswered_count: int = 0
    labelled_count: int = 0
    correct_count: int = 0
    labelled_weight: float = 0
    correct_weight: float = 0
    total_payoff: float | None = 0  # None if some labelled batch has no payoff

    def add(self, batch: BatchPredictions, result: Result, payoffs: Payoffs | None) -> None:
        predictions, labels, weights = batch.predictions, batch.labels, batch.weights
        self.row_count += len(predictions)
        self.unanswered_count += int(np.count_nonzero(~predictions.answered))
        if labels is None:
            return
        labelled_count = int(np.count_nonzero(labels.known))
        labelled_weight = labelled_count if weights is None else float(weights[labels.known].sum())
        if not labelled_weight:
            return
        is_correct = predictions.get_correct_mask(labels)
        correct_count = int(np.count_nonzero(is_correct))
        self.labelled_count += labelled_count
        self.labelled_weight += labelled_weight
        self.correct_count += correct_count
        self.correct_weight += correct_count if weights is None else float(weights[is_correct].sum())
        mean_payoff = payoffs.compute_mean_payoff(result, predictions, labels, weights) if payoffs else None
        if mean_payoff is None or self.total_payoff is None:
            self.total_payoff = None
        else:
            self.total_payoff += mean_payoff * labelled_weight

    @property
    def accuracy(self) -> float | None:
        """The weighted fraction of the labelled rows that get their class."""
        return self.correct_weight / self.labelled_weight if self.labelled_weight else None

    @property
    def payoff(self) -> float | None:
        """The mean payoff of the chosen actions on the labelled rows."""
        if self.total_payoff is None or not self.labelled_weight:
            return None
        return self.total_payoff / self.labelled_weight

    def __str__(self) -> str:
        parts = [format_count(self.row_count, "row")]
        if self.accuracy is not None:
            weighting = "" if self.labelled_weight == self.labelled_count else ", weighted"
            counts = f"{self.correct_count:,} right of {self.labelled_count:,} with a label"
            parts.append(f"accuracy {self.accuracy:.2%}{weighting} ({counts})")
        if self.unanswered_count:
            parts.append(f"no answer for {self.unanswered_count:,}")
        if self.payoff is not None:
            parts.append(f"mean payoff {self.payoff:.6g}")
        return ", ".join(parts)


@dataclass(frozen=True, eq=False, kw_only=True)
class TablePredictions(Predictions):
    """The predictions for a whole table, with their actions and their score."""

    result: Result = field(repr=False)
    payoffs: Payoffs | None = field(repr=False)
    outcome_actions: tuple[str | None, ...] | None = field(repr=False)
    batches: Sequence[BatchPredictions] = field(repr=False)

    @property
    def actions(self) -> Array | None:
        """Each row's action, if there are payoffs."""
        return None if self.outcome_actions is None else self.expand_to_rows(self.outcome_actions)

    @cached_property
    def reasons(self) -> list[Reason] | None:
        """Each row's reason, if reasons were requested."""
        return join_reasons([batch.reasons for batch in self.batches])

    @property
    def uncertainty(self) -> Uncertainty | None:
        """The candidates of a single case that gets no class because it lacks attributes."""
        return self.batches[0].uncertainty

    @cached_property
    def score(self) -> PredictionScore:
        score = PredictionScore()
        for batch in self.batches:
            score.add(batch, self.result, self.payoffs)
        return score

    def to_dict(self) -> dict[str, Any]:
        entries = [
            {"class": label, "rule": rule, "confidence": confidence}
            for label, rule, confidence in zip(self.labels, self.rule_numbers, self.confidences)
        ]
        for entry, action in zip(entries, self.outcome_actions or ()):
            entry["action"] = action
        row_entries = self.expand_to_rows(entries).tolist()
        if self.uncertainty:
            row_entries = [entry | self.uncertainty.to_dict() for entry in row_entries]
        reason_entries = (*batch.reasons.to_dicts() for batch in self.batches if batch.reasons)
        if self.batches[0].reasons:
            row_entries = list(map(operator.or_, row_entries, reason_entries))
        return {
            "name": self.result.name,
            "accuracy": self.score.accuracy,
            "payoff": self.score.payoff,
            "predictions": row_entries,
        }


class Predictor:
    """Applies one result to batch after batch. It keeps each row's outcome, label and weight, and none of its cells."""

    def __init__(
        self, result: Result, payoffs: Payoffs | None, match: Matching = "strict", with_reasons: bool = False
    ) -> None:
        if match not in MATCHINGS:
            raise make_unknown_name_error("kind of matching", match, MATCHINGS)
        self._result = result
        self._payoffs = payoffs
        self.match = match
        self._with_reasons = with_reasons
        self._batches: list[BatchPredictions] = []
        self._row_count = 0

    def predict_batch(self, cases: KnowledgeBase) -> BatchPredictions:
        report_progress(f"predicting from row {self._row_count + 1:,}")
        predictions = self._apply_result(cases)
        if self._batches:  # a table of many batches may be large, so its indices are stored compactly
            dtype = np.min_scalar_type(len(predictions.labels))
            predictions = replace(predictions, rule_indices=predictions.rule_indices.astype(dtype))
        target = cases.get_target_of(self._result)
        batch = BatchPredictions(
            predictions,
            actions=self._payoffs.choose_actions(self._result, predictions) if self._payoffs else None,
            labels=cases.table.columns.get(target.name) if target else None,
            weights=cases.table.weights,
            reasons=find_reasons(cases, self._result, predictions) if self._with_reasons else None,
        )
        self._batches.append(batch)
        self._row_count += len(predictions)
        return batch

    def add_partial_case(
        self,
        label: str | None,
        reason: Reason,
        predictions: Predictions | None = None,
        uncertainty: Uncertainty | None = None,
    ) -> BatchPredictions:
        """Record the `label` of a case that lacks attributes. `predictions` are given if one rule must decide it."""
        actions = self._payoffs.choose_actions(self._result, predictions) if self._payoffs and predictions else None
        if predictions is None:
            predictions = Predictions.from_codes(np.zeros(1, int), () if label is None else (label,))
            actions = (None,) * len(predictions.labels) if self._payoffs else None
        reasons = RowReasons(np.zeros(1, int), (reason,)) if self._with_reasons else None
        self._batches.append(BatchPredictions(predictions, actions, None, None, reasons, uncertainty))
        return self._batches[-1]

    def collect(self) -> TablePredictions:
        """Return the predictions of all batches so far, of which there must be one."""
        predictions, actions = _concatenate(self._batches)
        return TablePredictions(
            predictions.rule_indices,
            predictions.labels,
            predictions.confidences,
            predictions.numbers,
            result=self._result,
            payoffs=self._payoffs,
            outcome_actions=actions,
            batches=tuple(self._batches),
        )

    def _apply_result(self, cases: KnowledgeBase) -> Predictions:
        if self.match == "strict":
            return cases.predict(self._result)
        if not isinstance(self._result, SupportsDiff):
            hint = f"leave out {format_parameter('match')}"
            raise KblError(f"flexible matching needs a rule set, and {self._result.name} is not one", hint=hint)
        rules = self._result.to_rule_set()
        return predict_flexibly(rules, cases.get_table_with(rules.tested_attributes))


def _concatenate(batches: Sequence[BatchPredictions]) -> tuple[Predictions, tuple[str | None, ...] | None]:
    """Return the predictions of `batches` over one list of distinct outcomes, and the action of each outcome."""
    if len(batches) == 1:
        return batches[0].predictions, batches[0].actions
    outcome_indices: dict[tuple[Any, ...], int] = {}
    index_maps = []
    for batch in batches:
        predictions = batch.predictions
        batch_actions = batch.actions or [None] * len(predictions.labels)
        outcomes = zip(predictions.labels, predictions.confidences, predictions.rule_numbers, batch_actions)
        index_maps.append([outcome_indices.setdefault(outcome, len(outcome_indices)) for outcome in outcomes])
    dtype = np.min_scalar_type(len(outcome_indices))
    row_indices = [
        np.array(indices, dtype)[batch.predictions.rule_indices] for batch, indices in zip(batches, index_maps)
    ]
    labels, confidences, numbers, actions = zip(*outcome_indices)
    return Predictions(np.concatenate(row_indices), labels, confidences, numbers), batches[0].actions and actions
