"""The preprocessing pipeline, and the inverse transform from learned rules to the original attributes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from math import prod
from typing import Concatenate, NamedTuple

import numpy as np
lazy import networkx as nx

from kbl.learners.base import Task
from kbl.model.columns import Array, Column, Mask
from kbl.model.rules import Rule, RuleSet, round_count
from kbl.model.selectors import Among, Selector
from kbl.model.tables import Table
from kbl.model.traces import Step, Trace, get_steps
from kbl.model.trees import Tree
from kbl.support.errors import LimitError

# Maps a selector on a transformed column to an equivalent disjunction of selectors on the step's input column.
type InverseTransform = Callable[[Selector], list[Selector]]

_MAX_RULE_EXPANSION = 10_000  # the number of rules that one learned rule may expand to


class StepResult(NamedTuple):
    """The output of one preprocessing step."""

    task: Task
    notes: tuple[str, ...] = ()
    inverse_transforms: Mapping[str, InverseTransform] = frozendict()  # by attribute name
    trace_steps: tuple[Step, ...] = ()  # these precede the learner's trace


@dataclass(frozen=True)
class PreprocessedTask:
    """A task before (`original`) and after (`task`) a sequence of preprocessing `steps`."""

    original: Task
    task: Task
    steps: tuple[StepResult, ...] = field(default=(), repr=False)

    def apply_step[**P](
        self, step: Callable[Concatenate[Task, P], StepResult], *args: P.args, **kwargs: P.kwargs
    ) -> PreprocessedTask:
        """Return the pipeline extended by `step(self.task, *args, **kwargs)`."""
        result = step(self.task, *args, **kwargs)
        return PreprocessedTask(self.original, result.task, (*self.steps, result))

    def restore_rules(self, learned: RuleSet) -> RuleSet:
        """Return the rules and their tree over the original attributes, with counts from the original examples."""
        step_notes = [*step.notes for step in self.steps]
        if step_notes:
            learned = replace(learned, notes=(*step_notes, *learned.notes))
        if learned.trace:
            trace_steps = [*step.trace_steps for step in self.steps]
            learned = replace(learned, trace=Trace([*trace_steps, *get_steps(learned.trace)]))
        has_inverse_transforms = any(step.inverse_transforms for step in self.steps)
        is_transformed = self.task is not self.original or has_inverse_transforms
        if not is_transformed and learned.has_counts:
            return learned
        if has_inverse_transforms or any(map(_is_constant, learned.iter_selectors())):
            restore_selector = cache(self._restore_selector)  # the rules of a tree share their selectors
            learned = replace(learned, rules=tuple(*_expand_rule(rule, restore_selector) for rule in learned.rules))
        if learned.tree and is_transformed:
            learned = replace(learned, tree=self.restore_tree(learned.tree))
        return learned.recount(self.original.examples)

    def restore_tree(self, learned: Tree) -> Tree:
        """Return the tree over the original attributes and examples. Its graph is built on first use."""
        examples = self.original.examples.copy_shared_arrays()
        return Tree(lambda: self._restore_graph(learned.graph, examples))

    def _restore_selector(self, selector: Selector) -> list[Selector]:
        """Apply the inverse transforms in reverse order, and return the satisfiable alternatives."""
        alternatives = [selector]
        for step in reversed(self.steps):
            if inverse_transform := step.inverse_transforms.get(selector.attribute.name):
                alternatives = [*inverse_transform(alternative) for alternative in alternatives]
        return [alternative for alternative in alternatives if not _is_unsatisfiable(alternative)]

    def _restore_graph(self, learned: nx.DiGraph[int], examples: Table) -> nx.DiGraph[int]:
        graph: nx.DiGraph[int] = nx.DiGraph()
        labels = examples[self.original.labels.attribute.name]
        stack = [(0, np.arange(len(examples)))]
        while stack:
            node, rows = stack.pop()
            counts = compute_class_counts(
                labels.take(rows), None if examples.weights is None else examples.weights[rows]
            )
            graph.add_node(node, **learned.nodes[node] | {"counts": counts})
            for child, edge_data in learned[node].items():
                for selector in self._restore_selector(edge_data["selector"]):
                    graph.add_edge(node, child, **edge_data | {"selector": selector})
                    column = examples.get_column(selector.attribute).take(rows)
                    stack.append((child, rows[selector.evaluate(column)]))
        return graph


def _expand_rule(rule: Rule, restore_selector: InverseTransform) -> list[Rule]:
    """Return one rule for each combination of the alternatives of the selectors of `rule`."""
    alternatives = [restore_selector(selector) for selector in rule.selectors]
    if prod(map(len, alternatives)) > _MAX_RULE_EXPANSION:
        message = f"a rule over non-adjacent intervals would expand to more than {_MAX_RULE_EXPANSION:,} rules"
        raise LimitError(message, hint="use a lower value for bins")
    return [
        Rule(tuple(selector for selector in combination if not _is_tautology(selector)), rule.label)
        for combination in product(*alternatives)
    ]


def _is_constant(selector: Selector) -> bool:
    return isinstance(selector, Among) and (_is_unsatisfiable(selector) or _is_tautology(selector))


def _is_unsatisfiable(selector: Selector) -> bool:
    return isinstance(selector, Among) and not (selector.values or selector.negated or selector.unknown)


def _is_tautology(selector: Selector) -> bool:
    if not (isinstance(selector, Among) and selector.unknown):
        return False
    if selector.negated:
        return not selector.values
    return not selector.attribute.open and 0 < len(selector.attribute.values) == len(selector.values)


def replace_columns(task: Task, columns: Iterable[Column]) -> Task:
    """Return `task` with `columns`, and their attributes, replacing those of the same names."""
    replacements = {column.attribute.name: column for column in columns}
    if not replacements:
        return task
    attributes = tuple(
        replacements[attribute.name].attribute if attribute.name in replacements else attribute
        for attribute in task.attributes
    )
    return replace(task, examples=task.examples.with_columns(replacements.values()), attributes=attributes)


def select_rows(task: Task, rows: Mask) -> Task:
    """Return `task` restricted to the examples in `rows`."""
    return replace(task, examples=task.examples.take(rows))


def get_example_weights(task: Task) -> Array:
    """Return the weight of each example, which is 1 if the table has no weights."""
    return task.examples.get_weights()


def compute_class_counts(labels: Column, weights: Array | None) -> dict[str, float]:
    """Return the total weight of each class that occurs, in declaration order."""
    totals = np.bincount(labels.data, weights).tolist()
    return {label: round_count(total) for label, total in zip(labels.attribute.values, totals) if total}
