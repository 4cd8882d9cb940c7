"""The extension graph: one example's extension matrix as a bipartite graph."""

from typing import Any

import numpy as np
lazy import networkx as nx

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.base import Task
from kbl.learners.covering.bitsets import list_set_bits
from kbl.learners.covering.contradictions import resolve_contradictions
from kbl.learners.covering.example_space import ExampleSpace
from kbl.learners.extension_matrix.ae import AE
from kbl.learners.extension_matrix.merged_matrix import ExtensionMatrix
from kbl.learners.preprocessing import target
from kbl.model.rules import Rule, RuleSet
from kbl.support.errors import LimitError

MAX_GRAPH_NEGATIVES = 200


def build_extension_graph(
    knowledge: KnowledgeBase, example: str | None = None, rules: RuleSet | None = None
) -> nx.Graph[Any]:
    """Return a graph that joins each negative example to its live (attribute, value) pairs.

    `example` names the positive example, by default the first. Each node has a `kind` and a `label`. The graph's
    `rule` is the text of the first of `rules` that covers the example and has its class, or None. The pairs that this
    rule excludes are marked `chosen`. By default, `rules` are those that `ae` learns.
    """
    space = ExampleSpace(target.ensure_symbolic_target(Task.from_knowledge(knowledge)))
    seed = 0 if example is None else space.examples.find_row(example)
    label = space.labels[seed]
    negatives = resolve_contradictions(space, "positive").negatives[label]
    if negatives.bit_count() > MAX_GRAPH_NEGATIVES:
        raise LimitError(
            f"an extension graph takes at most {MAX_GRAPH_NEGATIVES} negative examples, got {negatives.bit_count():,}",
            hint="use a smaller table",
        )
    matrix = ExtensionMatrix(space, seed, negatives)
    rule = _find_covering_rule(rules or AE().learn(space.task), space, seed)

    title = f"extension graph of {space.examples.get_row_name(seed)} ({space.class_names[label]})"
    graph: nx.Graph[Any] = nx.Graph(title=title, rule=rule and str(Rule(rule.selectors, rule.label)))
    for row in list_set_bits(negatives):
        graph.add_node(row, kind="negative", label=space.examples.get_row_name(row))
    for attribute_index, attribute in enumerate(space.attributes):
        selectors = rule.selectors if rule else ()
        is_accepted = space.examples.covered(
            tuple(selector for selector in selectors if selector.attribute.name == attribute.name)
        )
        for row in list_set_bits(matrix.find_live_rows(attribute_index)):
            pair = (attribute.name, matrix.format_cell(row, attribute_index))
            graph.add_node(pair, kind="pair", label=" = ".join(pair), chosen=not is_accepted[row])
            graph.add_edge(row, pair)
    return graph


def _find_covering_rule(rule_set: RuleSet, space: ExampleSpace, row: int) -> Rule | None:
    """Return the first rule that has the class of the example `row` and covers it."""
    class_name = space.class_names[space.labels[row]]
    example = space.examples.take(np.array([row]))
    available_rules = (
        rule for rule in rule_set.rules if all(selector.attribute.name in example for selector in rule.selectors)
    )
    return next(
        (rule for rule in available_rules if rule.label == class_name and example.covered(rule.selectors)[0]), None
    )
