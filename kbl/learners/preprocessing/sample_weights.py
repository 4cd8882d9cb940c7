"""Sample weights: rescaling of fractional weights, class balancing, and holding out a part."""

from dataclasses import replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.preprocessing.pipeline import StepResult, get_example_weights
from kbl.model.columns import Array

_MIN_SCALED_WEIGHT = 1e-30  # prevents underflow to 0 in float32
_MIN_MEAN_FREQUENCY = 2  # fractional weights with at least this mean are treated as frequencies
_TOLERANCE = 1e-9  # weights that differ by less than this are equal


def rescale_weights(task: Task) -> StepResult:
    """Rescale weights whose mean is below 1 to a mean of 1.

    Size limits and error estimates read weights as counts, and would treat such a table as a tiny sample.
    """
    weights = task.examples.weights
    if weights is None or (unit := compute_weight_unit(weights.sum(), len(weights))) == 1:
        return StepResult(task)
    return StepResult(_replace_weights(task, scale_to_unit(weights, unit)))


def compute_weight_unit(total_weight: float, example_count: int) -> float:
    """Return the weight that counts as one example: the mean weight, or 1 if that is greater."""
    return min(1.0, float(total_weight) / example_count)


def scale_to_unit(weights: Array, unit: float) -> Array:
    """Return `weights / unit`, rounded to float32 precision so that uniform weights become exactly 1."""
    if unit == 1:
        return weights
    return (weights / unit).clip(_MIN_SCALED_WEIGHT).astype(np.float32).astype(float)


def balance_classes(task: Task) -> StepResult:
    """Divide the total weight equally among the classes that have examples."""
    labels = task.labels.data
    weights = get_example_weights(task)
    class_totals = np.bincount(labels, weights)
    weight_per_class = class_totals.sum() / np.count_nonzero(class_totals)
    note = "classes were given equal weight; the counts are those of the examples as they are"
    return StepResult(_replace_weights(task, weights * weight_per_class / class_totals[labels]), (note,))


def split_weights(weights: Array, order: Array, fraction: float, offset: int) -> tuple[Array, Array]:
    """Return the kept and held-out parts of `weights`, by systematic sampling of `fraction` in `order`.

    If the weights are frequencies, the copies of an example are assigned separately. Otherwise each example stays
    whole, so that it does not validate a model that was learned from it.
    """
    if weights.mean() >= _MIN_MEAN_FREQUENCY or (weights % 1 == 0).all():
        return _split_frequencies(weights, order, fraction, offset)
    kept, held_out = _split_frequencies(np.ones(len(weights)), order, fraction, offset)
    return kept * weights, held_out * weights


def _split_frequencies(weights: Array, order: Array, fraction: float, offset: int) -> tuple[Array, Array]:
    """Hold out one unit of weight in every `1 / fraction`."""
    whole_units, partial_unit = np.divmod(np.append(0, np.cumsum(weights[order])) + offset, 1)
    held_before = np.floor(whole_units * fraction + _TOLERANCE)
    held_after = np.floor((whole_units + 1) * fraction + _TOLERANCE)
    held_out = np.empty(len(order))
    held_out[order] = np.diff(held_before + partial_unit * (held_after - held_before))
    kept = np.where(held_out < weights * (1 - _TOLERANCE), weights - held_out, 0)
    return kept, held_out


def _replace_weights(task: Task, weights: Array) -> Task:
    return replace(task, examples=replace(task.examples, weights=weights))
