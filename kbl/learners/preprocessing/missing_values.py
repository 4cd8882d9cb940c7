"""Missing values: unknown (`?`), wildcard (`*`) and not applicable (`n/a`).

Rules cannot distinguish the three, so their treatment in training is restored as `or unknown`.
`n/a` is never imputed.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from kbl.learners.base import Task
from kbl.learners.preprocessing.fractional_instances import ValueDistribution, expand_examples, fill_cells
from kbl.learners.preprocessing.pipeline import InverseTransform, StepResult, get_example_weights, replace_columns
from kbl.model.columns import ANY, NOT_APPLICABLE, UNKNOWN, Array, Column
from kbl.model.selectors import Selector

_QUANTILE_COUNT = 5  # the number of values that represent an unknown number


def expand_wildcards(task: Task) -> StepResult:
    """Replace an example with `*` by one copy for each value, with equal fractions of its weight."""
    class_count = len(task.labels.attribute.values)
    distributions = {}
    for column in _find_columns_with_mark(task, ANY):
        values = _get_domain_values(column)
        probabilities = np.full((class_count, len(values)), 1 / max(1, len(values)))
        distributions[column.attribute.name] = ValueDistribution(values, probabilities)
    return expand_examples(task, ANY, distributions)


def impute_most_probable(task: Task) -> StepResult:
    """Replace each unknown by the mode of a symbolic column, or the median of a numeric one."""
    fill_values = _compute_fill_values(task)
    imputed_columns = (
        fill_cells(column, column.get_mark_mask(UNKNOWN), fill_values[column.attribute.name].data)
        for column in _find_columns_with_mark(task, UNKNOWN)
        if column.attribute.name in fill_values
    )
    inverse_transforms = _make_inverse_transforms(task, fill_values)
    return StepResult(replace_columns(task, imputed_columns), inverse_transforms=inverse_transforms)


def expand_unknowns(task: Task) -> StepResult:
    """Replace an example with an unknown by one copy for each value, weighted by its frequency in the class.

    A new case has no class, so the rules treat its unknown as the most probable value.
    """
    distributions = {
        column.attribute.name: _estimate_distribution(task, column)
        for column in _find_columns_with_mark(task, UNKNOWN)
        if column.known.any()
    }
    result = expand_examples(task, UNKNOWN, distributions)
    return result._replace(inverse_transforms=_make_inverse_transforms(task, _compute_fill_values(task)))


def _get_feature_columns(task: Task) -> list[Column]:
    return [task.examples[attribute.name] for attribute in task.attributes]


def _find_columns_with_mark(task: Task, mark: int) -> list[Column]:
    return [column for column in _get_feature_columns(task) if _has_mark(column, mark)]


def _has_mark(column: Column, mark: int) -> bool:
    marks = column.marks if column.attribute.numeric else column.data
    if mark != UNKNOWN and (marks is None or not len(marks) or marks[marks.argmin()] > mark):  # allocates no mask
        return False
    return bool(column.get_mark_mask(mark).any())


def _get_domain_values(column: Column) -> Array:
    """Return all codes of a symbolic column, or the distinct known values of a numeric one."""
    if column.attribute.numeric:
        return np.unique(column.data[column.known])
    return np.arange(len(column.attribute.values))


def _compute_quantiles(numbers: Array, weights: Array, bin_count: int) -> Array:
    """Return the median of each of `bin_count` bins of equal weight."""
    return np.quantile(numbers, (np.arange(bin_count) + 0.5) / bin_count, weights=weights, method="inverted_cdf")


def _compute_fill_values(task: Task) -> dict[str, Column]:
    """Return a one-cell column with the mode or median of each attribute that has a known value."""
    weights = get_example_weights(task)
    columns = (column for column in _get_feature_columns(task) if column.known.any())
    return {column.attribute.name: _compute_fill_value(column, weights) for column in columns}


def _compute_fill_value(column: Column, weights: Array) -> Column:
    known_values = column.data[column.known]
    known_weights = weights[column.known]
    if column.attribute.numeric:
        [fill_value] = _compute_quantiles(known_values, known_weights, bin_count=1)
    else:
        fill_value = np.bincount(known_values, known_weights).argmax()
    return Column(column.attribute, np.array([fill_value], column.data.dtype))


def _make_inverse_transforms(task: Task, fill_values: dict[str, Column]) -> dict[str, InverseTransform]:
    """Make a selector accept unknowns if it accepts the fill value, except where `or unknown` stands for `n/a`."""
    excluded_names = {column.attribute.name for column in _find_columns_with_mark(task, NOT_APPLICABLE)}
    return {
        name: partial(_restore_unknown_flag, fill_value)
        for name, fill_value in fill_values.items()
        if name not in excluded_names
    }


def _restore_unknown_flag(fill_value: Column, selector: Selector) -> list[Selector]:
    return [replace(selector, unknown=bool(selector.evaluate(fill_value)[0]))]


def _estimate_distribution(task: Task, column: Column) -> ValueDistribution:
    """Return the frequencies of the known values in each class. A class with none gets the overall frequencies."""
    known_mask = column.known
    known_values = column.data[known_mask]
    weights = get_example_weights(task)[known_mask]
    if column.attribute.numeric:
        values = np.unique(_compute_quantiles(known_values, weights, _QUANTILE_COUNT))
        value_indices = np.searchsorted(values[:-1] / 2 + values[1:] / 2, known_values)  # the nearest quantile
    else:
        values = _get_domain_values(column)
        value_indices = known_values
    counts = np.zeros((len(task.labels.attribute.values), len(values)))
    np.add.at(counts, (task.labels.data[known_mask], value_indices), weights)
    counts[~counts.any(axis=1)] = counts.sum(axis=0)
    return ValueDistribution(values, counts / counts.sum(axis=1, keepdims=True))
