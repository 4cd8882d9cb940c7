"""The weights of examples with a numeric target, as counts of evidence."""

from dataclasses import replace

from kbl.learners.base import Task
from kbl.learners.preprocessing.sample_weights import scale_to_unit

_MAX_MEAN_FREQUENCY = 10


def normalize_weights(task: Task) -> Task:
    """Return `task` with weights of mean 1, unless they are small integers, which count copies.

    Other weights, such as a survey's, say how much an example matters. Read as copies, they would make each residual
    look like a thousand equal ones, and so worth a rule.
    """
    weights = task.examples.weights
    if weights is None or (weights.mean() <= _MAX_MEAN_FREQUENCY and not (weights % 1).any()):
        return task
    return replace(task, examples=replace(task.examples, weights=scale_to_unit(weights, float(weights.mean()))))
