"""Validation of the target attribute, and the result for a degenerate task."""

from dataclasses import replace

lazy import networkx as nx

from kbl.learners.base import Task
from kbl.learners.preprocessing.pipeline import compute_class_counts
from kbl.model.attributes import Kind
from kbl.model.columns import Column
from kbl.model.predictions import Counts
from kbl.model.rules import RuleSet
from kbl.model.trees import Tree
from kbl.readers.type_inference.domains import convert_to_classes
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import NotApplicable

_MAX_SUGGESTED_CLASSES = 20  # a column with more values is not suggested as a target
_MAX_SUGGESTIONS = 6


def ensure_symbolic_target(task: Task) -> Task:
    """Return `task` with a symbolic target. An integer target with few values is converted to classes.

    Raises `NotApplicable` for other numbers, identifiers and free text.
    """
    labels = task.labels
    if exclusion_reason := task.knowledge.excluded_columns.get(labels.attribute.name):
        raise _make_invalid_target_error(task, exclusion_reason)
    if not labels.attribute.numeric:
        return task
    labels = _convert_integers_to_classes(labels)
    if labels.attribute.numeric:
        raise _make_invalid_target_error(task, "continuous")
    return replace(task, examples=task.examples.with_columns([labels]), target=labels.attribute)


def _convert_integers_to_classes(column: Column) -> Column:
    return convert_to_classes(column) if column.attribute.kind is Kind.INTEGER else column


def _suggest_targets(task: Task) -> list[str]:
    """Return the names of attributes that could be the target, symbolic ones first."""
    columns = [task.examples[attribute.name] for attribute in task.attributes]
    columns.sort(key=lambda column: column.attribute.numeric)
    names = [
        column.attribute.name
        for column in columns
        if 2 <= len(_convert_integers_to_classes(column).attribute.values) <= _MAX_SUGGESTED_CLASSES
    ]
    return names[:_MAX_SUGGESTIONS]


def _make_invalid_target_error(task: Task, reason: str) -> NotApplicable:
    target = task.labels.attribute
    remedies = []
    if suggestions := _suggest_targets(task):
        remedies.append(f"choose another with {format_parameter('target')} (likely: {', '.join(suggestions)})")
    if target.numeric:
        remedies.append("add a column that sorts it into bands")
    remedies.append("declare its values if they are classes, or use rote")
    message = f"the target {target.name!r} is {reason.replace('dates', 'a date')}, not a class"
    return NotApplicable(message, target.position, ", ".join(remedies))


def make_default_only_rules(task: Task, with_tree: bool) -> RuleSet | None:
    """Return a rule set that predicts the majority class if `task` is degenerate, else None.

    A task is degenerate if it has one example, one class or no attribute. A note says which.
    """
    labels = task.labels
    if len(labels) == 1:
        reason = "there is one example; add examples of other classes"
    elif labels.data.min() == labels.data.max():
        reason = "all examples are of one class; add examples of another"
    elif not task.attributes:
        reason = "no attribute is left to test; add columns, declare those left out, or relax discretise and select"
    else:
        return None
    counts = compute_class_counts(labels, task.examples.weights)
    label = max(counts, key=counts.__getitem__)
    tree = Tree(lambda: _make_leaf_graph(label, counts)) if with_tree else None
    return RuleSet(labels.attribute, (), label, counts, tree=tree, notes=(f"only else was learned: {reason}",))


def _make_leaf_graph(label: str, counts: Counts) -> nx.DiGraph[int]:
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_node(0, label=label, counts=counts)
    return graph
