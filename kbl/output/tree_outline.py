"""Truncation of a decision tree to a size that pictures and pages can display."""

import heapq
import math
from dataclasses import dataclass, field

lazy import networkx as nx

from kbl.model.predictions import Counts
from kbl.model.selectors import Complex
from kbl.model.trees import Tree
from kbl.output.display_text import format_branch_label, format_example_total, format_leaf_examples, is_weight
from kbl.support.text_layout import format_count
lazy from kbl.output.redaction import Redactor

_ROOT = 0


@dataclass
class OutlineNode:
    """A displayed node of a decision tree."""

    index: int  # in the tree's graph
    branch_label: str  # of the incoming edge
    test: str | None  # None in a leaf
    label: str
    counts: Counts
    is_weighted: bool  # whether `counts` are sums of weights
    children: list[OutlineNode] = field(default_factory=list)
    hidden_count: int = 0  # nodes in the omitted subtrees directly below it

    @property
    def example_summary(self) -> str:
        """The number or weight of the training examples at this node, by class if it is an impure leaf."""
        return (
            format_leaf_examples(self.label, self.counts, self.is_weighted) if self.test is None else self.total_summary
        )

    @property
    def total_summary(self) -> str:
        """The number or weight of all the training examples at this node."""
        return format_example_total(self.counts, self.is_weighted)


@dataclass(frozen=True)
class TreeOutline:
    nodes: list[OutlineNode]  # in breadth-first order
    total_node_count: int
    total_leaf_count: int
    is_redacted: bool

    @property
    def summary(self) -> str:
        size = f"{format_count(self.total_node_count, 'node')}, {format_count(self.total_leaf_count, 'leaf', 'leaves')}"
        if self.nodes[_ROOT].is_weighted:
            size += "; the numbers are weights"
        if len(self.nodes) == self.total_node_count:
            return size
        condition = " and that identify no individual" if self.is_redacted else ""
        return f"{size}; cut to the {len(self.nodes):,} that most examples reach{condition}"

    def find_expanded_nodes(self, line_limit: int) -> set[int]:
        """Return the indices of the nodes to expand so that about `line_limit` show, those with most examples first."""
        expanded: set[int] = set()
        line_count = 1
        for node in sorted(self.nodes, key=lambda node: -sum(node.counts.values())):  # a parent precedes its children
            line_count += len(node.children)
            if expanded and line_count > line_limit:
                break
            expanded.add(node.index)
        return expanded


def make_outline(
    tree: Tree,
    node_limit: int,
    is_weighted: bool = False,
    redactor: Redactor | None = None,
    depth_limit: float = math.inf,
) -> TreeOutline:
    """Return the outline of the `node_limit` nodes that most training examples reach, other than withheld ones."""
    graph = tree.graph
    selected = _select_nodes(tree, node_limit, depth_limit, redactor)
    is_weighted = is_weighted or is_weight(sum(graph.nodes[_ROOT]["counts"].values()))

    def make_node(index: int, branch_label: str) -> OutlineNode:
        properties = graph.nodes[index]
        test = properties["test"] if graph[index] else None
        return OutlineNode(index, branch_label, test, properties["label"], properties["counts"], is_weighted)

    nodes = [make_node(_ROOT, "")]
    for parent in nodes:  # the list is also the queue
        for child, edge in graph[parent.index].items():
            if child in selected:
                selector = redactor.mask_selector(edge["selector"]) if redactor else edge["selector"]
                parent.children.append(make_node(child, format_branch_label(selector)))
            else:
                parent.hidden_count += 1 + len(nx.descendants(graph, child))
        nodes += parent.children
    return TreeOutline(nodes, len(graph), sum(not graph[node] for node in graph), is_redacted=redactor is not None)


def _select_nodes(tree: Tree, node_limit: int, depth_limit: float, redactor: Redactor | None) -> set[int]:
    """Return the first `node_limit` nodes of a best-first traversal by example count."""
    selected: set[int] = set()
    frontier: list[tuple[float, int, Complex]] = [(0.0, _ROOT, ())]
    while frontier and len(selected) < node_limit:
        _, node, path = heapq.heappop(frontier)
        if redactor and redactor.withholds_conditions(path, tree.graph.nodes[node]["counts"]):
            continue
        selected.add(node)
        if len(path) >= depth_limit:
            continue
        for child, edge in tree.graph[node].items():
            child_weight = sum(tree.graph.nodes[child]["counts"].values())
            heapq.heappush(frontier, (-child_weight, child, (*path, edge["selector"])))
    return selected
