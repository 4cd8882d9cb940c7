"""Fractional instances: an example with missing values becomes weighted copies, one for each completion."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.preprocessing.pipeline import StepResult, get_example_weights
from kbl.model.columns import MARKS, Array, Column, Mask
from kbl.support.text_layout import format_count

_TOTAL_COPY_LIMIT = 50_000  # divided equally among the incomplete examples
_MIN_COPY_LIMIT = 4  # per example, regardless of the number of incomplete examples


class ValueDistribution(NamedTuple):
    """The class-conditional distribution of the values that may replace a missing one."""

    values: Array
    probabilities: Array  # a row for each class and a column for each value


def expand_examples(task: Task, mark: int, distributions: Mapping[str, ValueDistribution]) -> StepResult:
    """Replace each example that has cells with `mark` by its completions, weighted by their probability.

    `distributions` is keyed by attribute name. An example with too many completions gets a seeded sample of them.
    """
    distributions = {name: distribution for name, distribution in distributions.items() if len(distribution.values)}
    if not distributions:
        return StepResult(task)
    completion_counts = _count_completions(task, mark, distributions)
    incomplete_count = int((completion_counts > 1).sum())
    copy_limit = max(_MIN_COPY_LIMIT, _TOTAL_COPY_LIMIT // max(1, incomplete_count))
    exceeds_limit = completion_counts > copy_limit
    copy_counts = np.minimum(completion_counts, copy_limit).astype(np.int64)

    source_rows = np.repeat(np.arange(len(copy_counts)), copy_counts)
    examples = task.examples.take(source_rows)
    labels = task.labels.data[source_rows]
    is_sampled = exceeds_limit[source_rows]
    weights = get_example_weights(task)[source_rows] / np.where(is_sampled, copy_limit, 1)
    # The index of a copy within its example is a mixed-radix number, with one digit for each missing value.
    copy_indices = np.arange(len(source_rows)) - (np.cumsum(copy_counts) - copy_counts)[source_rows]
    rng = np.random.default_rng(0)
    for name, (values, probabilities) in distributions.items():
        rows = examples[name].get_mark_mask(mark)
        copy_indices[rows], digits = np.divmod(copy_indices[rows], len(values))
        value_indices = np.where(is_sampled[rows], _sample_value_indices(probabilities, labels[rows], rng), digits)
        weights[rows] *= np.where(is_sampled[rows], 1, probabilities[labels[rows], value_indices])
        examples = examples.with_columns([fill_cells(examples[name], rows, values[value_indices])])

    expanded_task = replace(task, examples=replace(examples, weights=weights).take(weights > 0))
    if not exceeds_limit.any():
        return StepResult(expanded_task)
    subject = f"{format_count(int(exceeds_limit.sum()), 'example')} with many {MARKS[mark]} cells"
    return StepResult(expanded_task, (f"{subject}: {copy_limit:,} cases sampled for each",))


def _count_completions(task: Task, mark: int, distributions: Mapping[str, ValueDistribution]) -> Array:
    """Return the number of completions of each example, saturating just above `_TOTAL_COPY_LIMIT`."""
    counts = np.ones(len(task.examples))
    for name, distribution in distributions.items():
        factors = np.where(task.examples[name].get_mark_mask(mark), len(distribution.values), 1)
        counts = np.minimum(counts * factors, _TOTAL_COPY_LIMIT + 1)
    return counts


def _sample_value_indices(probabilities: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Draw a value index for each label from its row of `probabilities`.

    Each row sums to 1, so row `k` spans `k..k + 1` of the flattened cumulative sum.
    """
    value_count = probabilities.shape[1]
    flat_indices = np.searchsorted(np.cumsum(probabilities), labels + rng.random(len(labels)), "right")
    return np.clip(flat_indices - labels.astype(np.int64) * value_count, 0, value_count - 1)


def fill_cells(column: Column, rows: Mask, values: Array) -> Column:
    """Return a copy of `column` with `values` in `rows`, whose marks are cleared."""
    data = column.data.copy()
    data[rows] = values
    return Column(column.attribute, data, None if column.marks is None else np.where(rows, 0, column.marks))
