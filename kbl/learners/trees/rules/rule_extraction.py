"""Conversion of a fitted tree to one rule per leaf, and to the `Tree` that is stored with the rules."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
lazy import networkx as nx

from kbl.learners.trees.fitted_tree import FittedTree
from kbl.learners.trees.kernels.arrays import LEAF
from kbl.learners.trees.rules.traversal import TreeTraversal
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import Rule, RuleSet, round_count
from kbl.model.traces import Step, StepColumn, StepRow, StepTable, Trace, get_steps
from kbl.model.trees import Tree

type NodeSummary = tuple[str, dict[str, float]]  # the `label` and `counts` of a node of a `Tree`
type NodeDescriber = Callable[[list[int]], Iterable[NodeSummary]]

_MAX_UNROUNDED_COUNT = 1e12  # smaller integer counts skip `round_count`, which would not change them
_MAX_TRACED_BRANCHES = 500


def extract_rules(tree: FittedTree, target: Attribute) -> RuleSet:
    """Return one rule per leaf. The default rule has the class of the root, for values that no branch accepts."""
    is_leaf = (tree.nodes.feature == LEAF).tolist()
    class_names = target.values
    labels = tree.get_labels().tolist()
    traversal = TreeTraversal(tree)
    leaves = [(node, traversal.get_conditions(path)) for node, _, _, path in traversal if is_leaf[node]]
    leaf_counts = _name_counts(tree.nodes.class_counts[[node for node, _ in leaves]], class_names)
    default_class = class_names[labels[0]]
    if is_leaf[0]:
        return RuleSet(target, (), default_class, leaf_counts[0])
    rules = [
        Rule(conditions, class_names[labels[node]], counts) for (node, conditions), counts in zip(leaves, leaf_counts)
    ]
    return RuleSet(target, tuple(rules), default_class)


def export_tree(tree: FittedTree, target: Attribute) -> Tree:
    """Return `tree` with the class and the class counts of each node."""

    def describe_nodes(nodes: list[int]) -> Iterable[NodeSummary]:
        labels = [target.values[label] for label in tree.get_labels()[nodes]]
        return zip(labels, _name_counts(tree.nodes.class_counts[nodes], target.values))

    return make_lazy_tree(tree, describe_nodes)


def make_lazy_tree(tree: FittedTree, describe_nodes: NodeDescriber) -> Tree:
    """Return a `Tree` that builds its graph on demand."""
    return Tree(partial(_build_graph, tree, describe_nodes))


def insert_tree_in_trace[R: (RuleSet, NumericRuleSet)](rules: R) -> R:
    """Return `rules` with their tree in the trace, if there is one: before its simplification, or at the end."""
    if not (rules.trace and rules.tree):
        return rules
    steps = list(get_steps(rules.trace))
    index = next((index for index, step in enumerate(steps) if step.kind == "simplification"), len(steps))
    table = StepTable.from_items(
        [StepColumn("", is_nested=True)],
        rules.tree.iter_branches(),
        lambda branch: StepRow((branch.text,), depth=branch.depth),
        _MAX_TRACED_BRANCHES,
    )
    steps.insert(index, Step("tree", "the tree:", table=table))
    return replace(rules, trace=Trace(steps))


def _build_graph(tree: FittedTree, describe_nodes: NodeDescriber) -> nx.DiGraph[int]:
    """Return the graph that `Tree` describes, with its nodes numbered in preorder."""
    traversal = TreeTraversal(tree)
    visits = list(traversal)
    summaries = describe_nodes([node for node, _, _, _ in visits])
    graph: nx.DiGraph[int] = nx.DiGraph()
    ancestors: list[int] = []
    for vertex, ((_, depth, selector_index, _), (label, counts)) in enumerate(zip(visits, summaries)):
        graph.add_node(vertex, label=label, counts=counts)
        if selector_index is not None:
            parent = ancestors[depth - 1]
            selector = traversal.selectors[selector_index]
            graph.add_edge(parent, vertex, selector=selector)
            graph.nodes[parent]["test"] = selector.attribute.name
        ancestors[depth:] = [vertex]
    return graph


def _name_counts(class_counts: Array, class_names: tuple[str, ...]) -> list[dict[str, float]]:
    """Return each row of `class_counts` as a dictionary from class name to nonzero count."""
    rows, labels = np.nonzero(class_counts)
    counts = class_counts[rows, labels]
    are_integers = counts.max(initial=0) < _MAX_UNROUNDED_COUNT and (counts == counts.round()).all()
    rounded_counts = counts.astype(int).tolist() if are_integers else map(round_count, counts.tolist())
    named_counts: list[dict[str, float]] = [{} for _ in range(len(class_counts))]
    for row, label, count in zip(rows.tolist(), labels.tolist(), rounded_counts):
        named_counts[row][class_names[label]] = count
    return named_counts
