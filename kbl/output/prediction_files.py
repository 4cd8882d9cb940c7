"""Writing a table of cases with its predictions, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kbl.evaluation.numeric_prediction import NumericBatch, NumericPredictor
from kbl.evaluation.prediction import BatchPredictions, Predictor
from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.predictions import Predictions
from kbl.model.results import Result
from kbl.output.tables import encode_table
from kbl.readers.raw import RawColumn, RawTable, make_raw_column, make_unique_name
from kbl.session.new_cases import iter_case_batches, read_cases

_CONFIDENCE_DECIMALS = 6
_VALUE_DIGITS = 14  # significant ones; a sum of products has a rounding error in those after them
_MAX_EXACT_POWER_OF_TEN = 22  # as a float


def stream_predictions(
    kb: KnowledgeBase, result: Result, predictor: Predictor | NumericPredictor, cases: Any, path: Path
) -> Iterator[bytes]:
    """Yield the content of a file at `path`: the columns of `cases`, and those that `predictor` adds."""

    def add_predictions(raw_table: RawTable) -> RawTable:
        return append_prediction_columns(raw_table, predictor.predict_batch(read_cases(kb, raw_table, [result])))

    return encode_table(path, map(add_predictions, iter_case_batches(cases)))


def append_prediction_columns(table: RawTable, batch: BatchPredictions | NumericBatch) -> RawTable:
    """Return `table` with `predicted`, `rule`, and any confidence, action and reasons. A used name gets a suffix."""
    columns = _make_class_columns(batch) if isinstance(batch, BatchPredictions) else _make_value_columns(batch)
    if batch.reasons:
        reason_columns: dict[str, list[Any]] = {
            "reasons": [str(reason) or None for reason in batch.reasons.reasons],
            "nearest_rule": [reason.nearest_rule for reason in batch.reasons.reasons],
        }
        columns += [_expand_to_rows(name, cells, batch.reasons.indices) for name, cells in reason_columns.items()]
    renamed = (replace(column, name=make_unique_name(column.name, table.column_names)) for column in columns)
    return replace(table, columns=[*table.columns, *renamed])


def _make_class_columns(batch: BatchPredictions) -> list[RawColumn]:
    predictions = batch.predictions
    confidences = [
        None if confidence is None else round(confidence, _CONFIDENCE_DECIMALS)
        for confidence in predictions.confidences
    ]
    outcome_columns = {
        "predicted": predictions.labels,
        "rule": _get_rule_cells(predictions),
        "confidence": confidences,
        "action": batch.actions,
    }
    return [_expand_to_rows(name, cells, predictions.rule_indices) for name, cells in outcome_columns.items() if cells]


def _make_value_columns(batch: NumericBatch) -> list[RawColumn]:
    predictions = batch.predictions
    rule_cells = [str(number or "else") for number in predictions.rule_numbers]
    rule_indices = np.where(predictions.answered & predictions.has_rules, predictions.rule_indices, len(rule_cells))
    return [
        RawColumn("predicted", _round_to_printed_digits(predictions.values)),
        _expand_to_rows("rule", [*rule_cells, None], rule_indices),
    ]


def _round_to_printed_digits(values: Array) -> Array:
    """Return `values` without the floating-point error that would print 0.3 as 0.30000000000000004."""
    with np.errstate(all="ignore"):
        decimals = _VALUE_DIGITS - np.ceil(np.log10(np.abs(values)))
        is_roundable = (decimals > 0) & (decimals <= _MAX_EXACT_POWER_OF_TEN)
        scales = 10.0 ** np.where(is_roundable, decimals, 0)
        return np.where(is_roundable, np.rint(values * scales) / scales, values)


def _get_rule_cells(predictions: Predictions) -> Sequence[int | str | None]:
    """Return the `rule` cell of each outcome: a rule number, "nearest" for a flexible match, "else" or None."""
    outcome_count = len(predictions.labels)
    if not predictions.has_rules:
        return [None] * outcome_count
    fallbacks = ["nearest"] * (outcome_count - 1) + ["else"]
    outcomes = zip(predictions.labels, predictions.rule_numbers, fallbacks)
    return [None if label is None else number or fallback for label, number, fallback in outcomes]


def _expand_to_rows(name: str, outcome_cells: Sequence[Any], outcome_indices: Array) -> RawColumn:
    column = make_raw_column(name, outcome_cells)
    return replace(column, data=column.data[outcome_indices])
