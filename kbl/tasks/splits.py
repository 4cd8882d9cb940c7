"""The division of examples into training and test rows: at random, by group or by time."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.duplicates.detection import group_record_copies
from kbl.tasks.folds import (
    assign_balanced_group_folds,
    assign_grouped_folds,
    assign_stratified_folds,
    assign_time_folds,
    resolve_fold_count,
)
lazy from kbl.tasks.split_columns import convert_to_times, get_split_column


@dataclass(frozen=True)
class Split:
    folds: list[Array]  # the test rows of each fold
    record_count: int | None = None  # the number of distinct records, if some rows are copies
    group_count: int | None = None  # with `group_by`
    times: Array | None = None  # with `time_split`: of every row, NaN where it is unknown

    def get_hidden_rows(self, fold: Array) -> Array:
        """Return the rows whose labels a learner may not see if it is tested on `fold`."""
        if self.times is None:
            return fold
        return np.flatnonzero(~(self.times < self.times[fold].min()))

    def average_by_fold(self, values: Array, weights: Array) -> Array:
        """Return the weighted mean of each fold or, if there is one fold, each example's share of it.

        `values` and `weights` have the examples in the order of their folds.
        """
        if len(self.folds) == 1:
            return values * weights / weights.mean()
        fold_indices = np.repeat(np.arange(len(self.folds)), list(map(len, self.folds)))
        return np.bincount(fold_indices, values * weights) / np.bincount(fold_indices, weights)

    def describe(self, settings: EvaluationSettings) -> dict[str, Any]:
        """Return the fields of a comparison that state its method."""
        return {
            "examples": sum(map(len, self.folds)),
            "folds": None if settings.test else len(self.folds),
            "seed": settings.seed,
            "records": self.record_count,
            "time_split": settings.time_split,
            "group_by": settings.group_by,
            "groups": self.group_count,
        }

    def compute_test_to_training_ratio(self, example_rows: Array) -> float:
        """Return the mean size of a fold over that of its training set, or 0 if there is one fold."""
        if len(self.folds) == 1:
            return 0
        if self.times is None:
            return 1 / (len(self.folds) - 1)
        times = self.times[example_rows]
        training_sizes = [np.count_nonzero(times < self.times[fold].min()) for fold in self.folds]
        return fmean(map(len, self.folds)) / fmean(training_sizes)


def split_examples(kb: KnowledgeBase, rows: Array, strata: Array, settings: EvaluationSettings) -> Split:
    """Divide the example `rows`, of which each has a code in `strata`, as `settings` say."""
    if settings.test:
        return Split([rows])
    if settings.time_split is not None:
        return _split_by_time(kb, rows, settings.time_split, settings)
    if settings.group_by is not None:
        return _split_by_group(kb, rows, strata, settings.group_by, settings)

    record_indices = group_record_copies(kb, rows)
    if record_indices is None:
        fold_count = resolve_fold_count(settings.folds, len(rows), settings.seed)
        return Split(_list_folds(rows, assign_stratified_folds(strata, fold_count, settings.seed)))
    record_count = int(record_indices.max()) + 1
    fold_count = resolve_fold_count(settings.folds, record_count, settings.seed, "distinct record")
    fold_indices = assign_grouped_folds(strata, record_indices, fold_count, settings.seed)
    return Split(_list_folds(rows, fold_indices), record_count=record_count)


def _split_by_group(kb: KnowledgeBase, rows: Array, strata: Array, name: str, settings: EvaluationSettings) -> Split:
    column = get_split_column(kb, name, "group_by").take(rows)
    keys = np.where(column.known, column.data, np.nan)
    if unknown_count := int(np.count_nonzero(~column.known)):
        warn(f"{name} is unknown in {format_count(unknown_count, 'example')}, each of which is a group of its own")
    distinct_keys, group_indices = np.unique(keys, return_inverse=True, equal_nan=False)
    fold_count = resolve_fold_count(settings.folds, len(distinct_keys), settings.seed, "group")
    fold_indices = assign_balanced_group_folds(strata, group_indices, fold_count, settings.seed)
    return Split(_list_folds(rows, fold_indices), group_count=len(distinct_keys))


def _split_by_time(kb: KnowledgeBase, rows: Array, name: str, settings: EvaluationSettings) -> Split:
    times = convert_to_times(get_split_column(kb, name, "time_split"))
    timed_rows = rows[~np.isnan(times[rows])]
    if len(np.unique(times[timed_rows])) < 2:
        raise KblError(f"{format_parameter('time_split', name)} needs examples with at least two different values")
    if unknown_count := len(rows) - len(timed_rows):
        warn(f"{name} is unknown in {format_count(unknown_count, 'example')}, which no fold learns from or tests on")
    fold_indices = assign_time_folds(times[timed_rows], settings.folds)
    return Split(_list_folds(timed_rows, fold_indices), times=times)


def _list_folds(rows: Array, fold_indices: Array) -> list[Array]:
    """Return the `rows` of each fold. A row with a negative index is in none."""
    return [rows[fold_indices == index] for index in range(fold_indices.max() + 1)]
