"""Examples with equal attribute values: duplicates if their classes are equal, and contradictions if not."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.ordinal_encoding import encode_column
from kbl.learners.preprocessing.pipeline import StepResult, get_example_weights, select_rows
from kbl.model.columns import MARKS, Array, Column, Mask
from kbl.support.text_layout import format_count

_INT64_LIMIT = 2**63
_WEIGHT_DIGITS = 9  # class weights are compared at this precision, so that rounding errors do not break ties


def make_group_key(column: Column) -> Array:
    """Return a small non-negative integer for each cell. Equal cells get equal keys, and values keep their order."""
    return np.add(encode_column(column).codes, len(MARKS), dtype=np.int64)


def compute_group_ids(keys: Iterable[Array], row_count: int) -> Array:
    """Return a dense group id for each row, equal where all `keys` are. Each key holds non-negative integers."""
    group_ids = np.zeros(row_count, np.int64)
    id_range = 1
    for key in keys:
        key_range = int(key.max(initial=0)) + 1
        if id_range * key_range >= _INT64_LIMIT:  # renumber densely before the mixed-radix id overflows
            distinct_ids, group_ids = np.unique(group_ids, return_inverse=True)
            id_range = len(distinct_ids)
            if id_range == row_count:
                return group_ids
        group_ids = group_ids * key_range + key
        id_range *= key_range
    return np.unique(group_ids, return_inverse=True)[1]


def group_by_features(task: Task) -> Array:
    """Return a group id for each example, equal where all attribute values are."""
    keys = (make_group_key(task.examples[attribute.name]) for attribute in task.attributes)
    return compute_group_ids(keys, len(task.examples))


def find_mixed_groups(group_ids: Array, labels: Array) -> Mask:
    """Return the mask of the rows whose group has more than one distinct label."""
    representative_labels = np.zeros(len(group_ids), labels.dtype)
    representative_labels[group_ids] = labels
    is_mixed = np.zeros(len(group_ids), bool)
    is_mixed[group_ids[representative_labels[group_ids] != labels]] = True
    return is_mixed[group_ids]


def find_majority_labels(group_ids: Array, labels: Array, weights: Array) -> Array:
    """Return the majority class of each row's group: the one of greatest weight, and the lowest code on a tie."""
    pair_ids = compute_group_ids([group_ids, labels], len(group_ids))
    class_weights = np.bincount(pair_ids, weights).round(_WEIGHT_DIGITS)[pair_ids]
    order = np.lexsort((labels, -class_weights, group_ids))
    return labels[order[np.searchsorted(group_ids[order], group_ids)]]


def resolve_contradictions(task: Task, strategy: Literal["majority", "ignore"]) -> StepResult:
    """Relabel contradictory examples with the majority class of their group, or drop them."""
    group_ids = group_by_features(task)
    labels = task.labels
    conflict_mask = find_mixed_groups(group_ids, labels.data)
    if not conflict_mask.any():
        return StepResult(task)
    subject = f"{format_count(int(conflict_mask.sum()), 'example')} that differ only in class"
    if strategy == "ignore":
        if conflict_mask.all():
            return StepResult(replace(task, attributes=()), ("every example contradicts another",))
        return StepResult(select_rows(task, ~conflict_mask), (f"{subject} were ignored",))
    codes = labels.data.copy()
    codes[conflict_mask] = find_majority_labels(
        group_ids[conflict_mask], codes[conflict_mask], get_example_weights(task)[conflict_mask]
    )
    examples = task.examples.with_columns([Column(labels.attribute, codes)])
    return StepResult(replace(task, examples=examples), (f"{subject} were given to the majority",))


def merge_duplicates(task: Task) -> StepResult:
    """Keep the first of each set of equal examples, with their total weight."""
    group_ids = compute_group_ids([group_by_features(task), task.labels.data], len(task.examples))
    first_rows = np.sort(np.unique(group_ids, return_index=True)[1])
    duplicate_count = len(group_ids) - len(first_rows)
    if not duplicate_count:
        return StepResult(task)
    weights = np.bincount(group_ids, get_example_weights(task))[group_ids[first_rows]]
    examples = replace(task.examples.take(first_rows), weights=weights)
    return StepResult(replace(task, examples=examples), (f"{format_count(duplicate_count, 'duplicate')} merged",))
