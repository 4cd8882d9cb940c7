"""COBWEB on a table: the vectors of its examples, and the top of the hierarchy as a domain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
lazy import networkx as nx

from kbl.learners.clustering.cobweb import Concept, build_hierarchy, compute_category_utility, merge_concepts
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.model.rules import RuleSet
from kbl.model.tables import Table
from kbl.model.traces import Step, StepRecorder
from kbl.support.text_layout import format_count

_INTERVAL_COUNT = 4  # of equal frequency, for a number
_MAX_VALUE_COUNT = 200  # of one attribute; its rarer values count as unknown
_MAX_DONOR_COUNT = 300  # examples among which the most similar gives a value for an unknown
_MAX_TRACED_EXAMPLES = 50
_MIN_CONCEPT_SHARE = 0.02  # of the weight; a concept with a smaller child is not divided, unless that is asked for
_DEFAULT_CLUSTER_COUNT = 8  # at most, unless the root has more children


class Grouping(NamedTuple):
    """A cluster for each example. Clusters and groups are named by their paths from the root."""

    labels: Array  # indices into `paths`
    paths: list[tuple[int, ...]]
    notes: Sequence[str] = ()
    steps: Sequence[Step] = ()


@dataclass(frozen=True, repr=False)
class ConceptRules(RuleSet):
    """Rules for the leaves of a concept hierarchy, which `draw` shows."""

    profiles: frozendict[str, tuple[str, ...]] = frozendict()  # lines on each concept

    def to_graph(self) -> nx.DiGraph[str]:
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_node("", label="all examples")
        for name, parent in self.target.nodes or [(value, None) for value in self.target.values]:
            graph.add_node(name, details=self.profiles.get(name, ()))
            graph.add_edge(parent or "", name)
        return graph


def encode_vectors(examples: Table, attributes: Sequence[Attribute]) -> Array:
    """Return a row for each example, with a 1 for each value or interval.

    An unknown takes the value of a similar example (hot-deck imputation). With any fixed vector, unknowns would form a
    concept of their own.
    """
    rng = np.random.default_rng(0)
    columns = [examples[attribute.name] for attribute in attributes]
    blocks = list(map(_encode_column, columns))
    vectors = np.hstack(blocks, dtype=np.float32)
    for column, block in zip(columns, blocks):
        if not column.known.all():
            donors = rng.permutation(np.flatnonzero(column.known))[:_MAX_DONOR_COUNT]
            match_counts = vectors[~column.known] @ vectors[donors].T
            tie_breakers = rng.random(match_counts.shape, np.float32)
            block[~column.known] = block[donors[(match_counts + tie_breakers).argmax(axis=1)]]
    return np.hstack(blocks)


def _encode_column(column: Column) -> Array:
    cells = column.data[column.known]
    if column.attribute.numeric and len(np.unique(cells)) > _INTERVAL_COUNT:
        cells = np.searchsorted(
            np.quantile(cells, np.arange(1, _INTERVAL_COUNT) / _INTERVAL_COUNT, method="lower"), cells
        )
    values, counts = np.unique(cells, return_counts=True)
    indicators = cells[:, None] == values[np.argsort(-counts, kind="stable")[:_MAX_VALUE_COUNT]]
    vectors = np.zeros((len(column), indicators.shape[1]))
    vectors[column.known] = indicators
    return vectors


def rank_attributes(examples: Table, attributes: Sequence[Attribute], labels: Array) -> list[Attribute]:
    """Return `attributes` by their share of the category utility of the clusters in `labels`, the greatest first."""
    members = (labels == np.unique(labels)[:, None]) * examples.get_weights()

    def compute_utility(attribute: Attribute) -> float:
        counts = members @ encode_vectors(examples, [attribute])
        score_sum = (np.square(counts).sum(axis=1) / members.sum(axis=1)).sum()
        return float(score_sum - np.square(counts.sum(axis=0)).sum() / members.sum())

    return sorted(attributes, key=compute_utility, reverse=True)


def group_by_cobweb(
    vectors: Array, weights: Array, names: Sequence[str], cluster_count: int | None, max_depth: int, trace: bool
) -> Grouping:
    recorder = StepRecorder(_MAX_TRACED_EXAMPLES if trace else 0, "example")
    root = build_hierarchy(vectors, weights, names, max_depth, recorder)
    clusters = _cut_hierarchy(root, cluster_count)
    labels = np.empty(len(weights), int)
    for index, concept in enumerate(clusters.values()):
        labels[list(concept.iter_rows())] = index
    notes = []
    if root.children:
        utility = compute_category_utility([child.score for child in root.children], root)
        notes.append(
            f"The top level has {format_count(len(root.children), 'concept')}, of category utility {utility:.4f}."
        )
    return Grouping(labels, list(clusters), notes, recorder.steps if trace else ())


def _cut_hierarchy(root: Concept, cluster_count: int | None) -> dict[tuple[int, ...], Concept]:
    """Return the concepts that become clusters, by path. The heaviest is divided first."""
    clusters: dict[tuple[int, ...], Concept] = {(): root}

    def can_divide(concept: Concept) -> bool:
        if not concept.children:
            return False
        if cluster_count:
            return len(clusters) < cluster_count
        is_small = min(child.weight for child in concept.children) < _MIN_CONCEPT_SHARE * root.weight
        return concept is root or (len(clusters) - 1 + len(concept.children) <= _DEFAULT_CLUSTER_COUNT and not is_small)

    while paths := [path for path, concept in clusters.items() if can_divide(concept)]:
        path = max(paths, key=lambda path: clusters[path].weight)
        children = clusters.pop(path).children
        if cluster_count:
            children = _merge_similar_concepts(children, cluster_count - len(clusters))
        clusters |= {(*path, index): child for index, child in enumerate(children)}
    return {path or (0,): concept for path, concept in clusters.items()}


def _merge_similar_concepts(concepts: list[Concept], max_count: int) -> list[Concept]:
    """Merge the pair that loses the least category utility, until at most `max_count` concepts remain."""
    while len(concepts) > max_count:
        merged = max(
            (merge_concepts(*pair) for pair in combinations(concepts, 2)),
            key=lambda concept: concept.score - sum(child.score for child in concept.children),
        )
        concepts = [*(concept for concept in concepts if concept not in merged.children), merged]
    return concepts


def make_cluster_attribute(
    name: str, paths: Sequence[tuple[int, ...]], weights: Sequence[float]
) -> tuple[Attribute, list[str]]:
    """Return the domain of the clusters at `paths`, and the name of each: c1, c2.1, c2.2, the heaviest first."""
    names = [""] * len(paths)

    def iter_nodes(members: list[int], depth: int, parent: str | None) -> Iterator[tuple[str, str | None]]:
        while len(members) > 1 and len({paths[member][depth] for member in members}) == 1:  # a group of one is skipped
            depth += 1
        branches: dict[int, list[int]] = {}
        for member in members:
            branches.setdefault(paths[member][depth], []).append(member)
        for number, branch in enumerate(
            sorted(branches.values(), key=lambda branch: -sum(weights[index] for index in branch)), 1
        ):
            node = f"{parent}.{number}" if parent else f"c{number}"
            yield node, parent
            if len(branch) > 1:
                yield from iter_nodes(branch, depth + 1, node)
            else:
                names[branch[0]] = node

    nodes = tuple(iter_nodes(list(range(len(paths))), 0, None))
    leaves = tuple(node for node, _ in nodes if node in names)
    if len(leaves) == len(nodes):
        # An open domain lets results with different numbers of clusters share one file.
        return Attribute(name, Kind.NOMINAL, leaves, open=True), names
    return Attribute(name, Kind.HIERARCHY, leaves, nodes=nodes), names
