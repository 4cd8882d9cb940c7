"""Reductions of an objective to a classification task."""

import math
from dataclasses import replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.decisions.objective import Objective
from kbl.learners.preprocessing.pipeline import StepResult, get_example_weights
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column, get_code_dtype
from kbl.model.probabilities import estimate_probabilities
from kbl.model.rules import RuleSet

NEGATIVE_CODE = 0
POSITIVE_CODE = 1


def binarise_labels(task: Task, objective: Objective) -> StepResult:
    """Replace the classes by two: the negatives, and `objective.positive_label`."""
    negative_labels = objective.negative_labels
    negative_name = negative_labels[0] if len(negative_labels) == 1 else f"not {objective.positive_label}"
    codes = objective.is_positive[task.labels.data]
    return StepResult(_replace_labels(task, (negative_name, str(objective.positive_label)), codes))


def weigh_by_cost(task: Task, objective: Objective) -> StepResult:
    """Return a task whose weighted accuracy is the objective (Abe, Zadrozny and Langford, 2004).

    An example has a copy for each class whose conclusion gains something on it, weighted by that gain.
    """
    return StepResult(expand_actions(task, objective.label_gains, objective.target.values))


def weigh_classes(task: Task, objective: Objective) -> Task:
    """Return `task` with its own classes, each weighted by the most that a wrong action loses on it."""
    weighted_task = expand_actions(task, np.diag(objective.label_gains.max(axis=0)), objective.target.values)
    labels = Column(objective.target, weighted_task.labels.data)
    return replace(weighted_task, examples=weighted_task.examples.with_columns([labels]), target=objective.target)


def merge_group(task: Task, group: str) -> tuple[Task, str]:
    """Return `task` with one leaf of `group` in place of all its leaves, and that leaf."""
    target = task.labels.attribute
    codes = sorted(target.codes[leaf] for leaf in target.groups[group])
    labels = Column(target, np.where(np.isin(task.labels.data, codes), codes[0], task.labels.data))
    return replace(task, examples=task.examples.with_columns([labels])), target.values[codes[0]]


def expand_actions(task: Task, gains: Array, actions: tuple[str, ...]) -> Task:
    """Return `task` with a copy of each example for each of `actions` that has `gains` for its class.

    A cost is not evidence, so the weights are scaled to add up to Kish's effective sample size. With more than two
    actions, one tiny class would make that size too small to tell the others apart. The sum is then its geometric mean
    with the true size.
    """
    rows, action_codes = np.nonzero((gains.T > 0)[task.labels.data])
    copy_gains = gains[action_codes, task.labels.data[rows]]
    copy_gains = np.ldexp(copy_gains, -np.frexp(copy_gains.max())[1])  # an exact scaling, against overflow
    weights = get_example_weights(task)[rows] * copy_gains
    sample_size = weights.sum() ** 2 / (weights @ copy_gains)
    if np.count_nonzero(gains.any(axis=1)) > 2:
        sample_size = math.sqrt(sample_size * get_example_weights(task).sum())
    weights *= sample_size / weights.sum()
    examples = replace(task.examples.take(rows), weights=weights)
    return _replace_labels(replace(task, examples=examples), actions, action_codes)


def _replace_labels(task: Task, values: tuple[str, ...], codes: Array) -> Task:
    target = Attribute(task.labels.attribute.name, Kind.NOMINAL, values)
    labels = Column(target, codes.astype(get_code_dtype(len(values))))
    return replace(task, examples=task.examples.with_columns([labels]), target=target)


def sort_leaves_by_risk(learned: RuleSet, objective: Objective) -> RuleSet:
    """Return the disjoint rules of `learned` in order of falling risk. Those without examples come last."""
    positive_labels = learned.target.get_leaves(str(objective.positive_label))
    probabilities = estimate_probabilities([rule.counts for rule in learned.rules], learned.target.values)
    risks = probabilities[:, [label in positive_labels for label in learned.target.values]].sum(axis=1)
    order = np.lexsort((-risks, np.array([not rule.counts for rule in learned.rules])))
    return replace(learned, rules=tuple(learned.rules[index] for index in order))
