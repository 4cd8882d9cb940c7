"""The rules that define clusters. They are learned from a grouping, and replace it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.clustering.concept_hierarchy import Grouping, make_cluster_attribute
from kbl.learners.inductive import Inductive
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Column
from kbl.model.rules import Rule, RuleSet
from kbl.support.diagnostics import suppress_diagnostics


def learn_cluster_rules(task: Task, grouping: Grouping, name: str, learner: Inductive) -> RuleSet:
    """Return rules for an attribute `name`, which may lack some of the clusters of `grouping`."""
    provisional = Attribute(name, Kind.NOMINAL, tuple(map(str, range(len(grouping.paths)))))
    labelled_task = replace(
        task, examples=task.examples.with_columns([Column(provisional, grouping.labels)]), target=provisional
    )
    with suppress_diagnostics():
        return _name_clusters(learner.learn(labelled_task), task, grouping.paths)


def _name_clusters(rules: RuleSet, task: Task, paths: Sequence[tuple[int, ...]]) -> RuleSet:
    """Return `rules` with the final names of their clusters. One that gets no example is dropped."""
    labels = rules.predict(task.examples).encode_classes(rules.target.values)
    weights = np.bincount(labels, task.examples.weights)
    used_labels = np.flatnonzero(weights).tolist()
    target, names = make_cluster_attribute(
        rules.target.name, [paths[label] for label in used_labels], weights[used_labels].tolist()
    )
    name_by_label = dict(zip(map(str, used_labels), names))
    renamed = [Rule(rule.selectors, name_by_label[rule.label]) for rule in rules.rules if rule.label in name_by_label]
    default = name_by_label.get(rules.default or "") or renamed.pop().label
    return RuleSet(target, tuple(renamed), default)
