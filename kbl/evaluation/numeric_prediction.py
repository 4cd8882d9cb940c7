"""Applying a model of a numeric target to a table in batches, and scoring it where the table has target values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kbl.evaluation.prediction import Matching, Reasons, join_reasons
from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.numeric_predictions import ErrorSummary, NumericPredictions
from kbl.model.protocols import SupportsNumericRules, SupportsRegression
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter, report_progress
from kbl.support.errors import KblError, NotApplicable
from kbl.support.text_layout import format_count
lazy from kbl.evaluation.reasons import Reason, RowReasons, find_reasons


@dataclass(frozen=True)
class NumericBatch:
    predictions: NumericPredictions
    actual: Array  # NaN where a row has no target value
    weights: Array
    reasons: Reasons | None = None


@dataclass(frozen=True)
class NumericScore:
    row_count: int
    unanswered_count: int
    errors: ErrorSummary

    def __str__(self) -> str:
        parts = [format_count(self.row_count, "row")]
        if self.errors.row_count:
            parts.append(f"{self.errors} on {self.errors.row_count:,} with a target value")
        if self.unanswered_count:
            parts.append(f"no answer for {self.unanswered_count:,}")
        return ", ".join(parts)


@dataclass(frozen=True, eq=False, kw_only=True)
class NumericTablePredictions(NumericPredictions):
    """The values for a whole table, with their score."""

    result: Result = field(repr=False)
    batches: Sequence[NumericBatch] = field(repr=False)

    @cached_property
    def score(self) -> NumericScore:
        actual = np.concatenate([batch.actual for batch in self.batches])
        weights = np.concatenate([batch.weights for batch in self.batches])
        unanswered_count = int(np.count_nonzero(~self.answered))
        return NumericScore(len(self), unanswered_count, ErrorSummary.from_values(self.values, actual, weights))

    @cached_property
    def reasons(self) -> list[Reason] | None:
        """Each row's reason, if reasons were requested."""
        return join_reasons([batch.reasons for batch in self.batches])

    def to_dict(self) -> dict[str, Any]:
        values = np.where(self.answered, self.values.astype(object), np.array(None))
        entries = [{"value": value, "rule": rule} for value, rule in zip(values.tolist(), self.rules.tolist())]
        for entry, reason in zip(entries, self.reasons or ()):
            entry |= reason.to_dict()
        return {"name": self.result.name, **self.score.errors.to_dict(), "predictions": entries}


class NumericPredictor:
    """Applies one model to batch after batch. It keeps each row's value, target value and weight, and no other cell."""

    def __init__(self, result: Result, match: Matching = "strict", with_reasons: bool = False) -> None:
        if match != "strict":
            message = f"{format_parameter('match', match)} chooses a class, and {result.name} predicts a number"
            raise KblError(message, hint=f"leave out {format_parameter('match')}")
        if with_reasons and not isinstance(result, SupportsNumericRules):
            message = f"{format_parameter('reasons')} needs a rule set, and {result.name} is not one"
            raise NotApplicable(message, hint="use explain")
        self._result = result
        self._with_reasons = with_reasons
        self._batches: list[NumericBatch] = []
        self._row_count = 0

    def predict_batch(self, cases: KnowledgeBase) -> NumericBatch:
        assert isinstance(self._result, SupportsRegression)
        report_progress(f"predicting from row {self._row_count + 1:,}")
        table = cases.table
        labels = table.columns.get(self._result.target.name)
        batch = NumericBatch(
            cases.predict_values(self._result),
            actual=labels.data if labels and labels.attribute.numeric else np.full(len(table), np.nan),
            weights=np.broadcast_to(1.0, len(table)) if table.weights is None else table.weights,
            reasons=self._find_reasons(cases) if self._with_reasons else None,
        )
        self._batches.append(batch)
        self._row_count += len(table)
        return batch

    def _find_reasons(self, cases: KnowledgeBase) -> RowReasons:
        assert isinstance(self._result, SupportsNumericRules)
        decision_list = self._result.to_numeric_rules().to_decision_list()
        return find_reasons(cases, decision_list, cases.predict(decision_list))

    def collect(self) -> NumericTablePredictions:
        """Return the predictions of all batches so far, of which there must be one."""
        predictions = [batch.predictions for batch in self._batches]
        return NumericTablePredictions(
            np.concatenate([part.values for part in predictions]),
            np.concatenate([part.rule_indices for part in predictions]),
            predictions[0].rule_numbers,
            predictions[0].has_rules,
            result=self._result,
            batches=tuple(self._batches),
        )
