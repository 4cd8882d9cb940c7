"""Feature selection: by information gain, or as a reduct (Pawlak, "Rough sets", 1982)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import Literal

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.impurity import GAIN_DIGITS, GAIN_TOLERANCE, compute_information_gain
from kbl.learners.preprocessing.duplicates import compute_group_ids, make_group_key
from kbl.learners.preprocessing.pipeline import StepResult, get_example_weights
from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress

_EXHAUSTIVE_SEARCH_BUDGET = 5_000_000  # subsets times rows, for finding a smaller reduct than the greedy one
_SUBSET_OVERHEAD_ROWS = 500  # the fixed cost of testing one subset, expressed in rows


def select_attributes(task: Task, criterion: Literal["gain", "minimal"] | int) -> StepResult:
    """Keep the attributes of at least mean gain, those of a reduct, or the `criterion` attributes of highest gain."""
    if not task.attributes:
        return StepResult(task)
    if criterion == "minimal":
        indices = find_reduct(task)
    else:
        indices = _select_by_gain(task, criterion if isinstance(criterion, int) else None)
    attributes = tuple(task.attributes[index] for index in sorted(indices))
    names = ", ".join(attribute.name for attribute in attributes) or "none"
    note = f"selected {len(attributes)} of {len(task.attributes)} attributes: {names}"
    return StepResult(replace(task, attributes=attributes), (note,))


def _select_by_gain(task: Task, attribute_count: int | None) -> list[int]:
    """Return the indices of the `attribute_count` best attributes, by default those of at least mean gain."""
    weights = get_example_weights(task)
    columns = (task.examples[attribute.name] for attribute in task.attributes)
    gains = np.array([compute_information_gain(column, task.labels.data, weights) for column in columns]).round(
        GAIN_DIGITS
    )
    ranking = np.argsort(-gains, kind="stable")
    return ranking[: attribute_count or np.count_nonzero(gains >= gains.mean() - GAIN_TOLERANCE)].tolist()


def find_reduct(task: Task) -> Sequence[int]:
    """Return the attribute indices of a reduct: a minimal subset that discerns the classes as well as the full set.

    It also has minimum size if the smaller subsets are few enough to enumerate.
    """
    keys = [make_group_key(task.examples[attribute.name]) for attribute in task.attributes]
    labels = task.labels.data

    def count_conflicts(subset: Sequence[int]) -> int:
        return _count_conflicting_pairs(compute_group_ids((keys[index] for index in subset), len(labels)), labels)

    min_conflicts = count_conflicts(range(len(keys)))
    reduct = _select_greedily(keys, labels, min_conflicts)
    for index in reduct[::-1]:
        remaining = [other for other in reduct if other != index]
        if count_conflicts(remaining) == min_conflicts:
            reduct = remaining
    subset_budget = _EXHAUSTIVE_SEARCH_BUDGET // (len(labels) + _SUBSET_OVERHEAD_ROWS)
    for size in range(1, len(reduct)):
        subset_budget -= comb(len(keys), size)
        if subset_budget < 0:
            break
        for subset in combinations(range(len(keys)), size):
            if count_conflicts(subset) == min_conflicts:
                return subset
    return reduct


def _select_greedily(keys: list[Array], labels: Array, min_conflicts: int) -> list[int]:
    """Add the attribute that resolves the most conflicting pairs, until only `min_conflicts` remain."""
    selected: list[int] = []
    group_ids = np.zeros(len(labels), np.int64)
    while _count_conflicting_pairs(group_ids, labels) > min_conflicts:
        report_progress(f"selecting attribute {len(selected) + 1}")
        conflict_counts = [
            _count_conflicting_pairs(compute_group_ids([group_ids, key], len(labels)), labels) for key in keys
        ]
        best_index = conflict_counts.index(min(conflict_counts))
        selected.append(best_index)
        group_ids = compute_group_ids([group_ids, keys[best_index]], len(labels))
    return selected


def _count_conflicting_pairs(group_ids: Array, labels: Array) -> int:
    """Return the number of pairs of examples in the same group with different classes."""
    group_sizes = np.bincount(group_ids)
    class_sizes = np.bincount(compute_group_ids([group_ids, labels], len(labels)))
    return int(group_sizes @ group_sizes - class_sizes @ class_sizes) // 2
