"""Inference of which columns of several tables hold the same type of value, from the values that they share."""

from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass
from itertools import combinations

lazy import networkx as nx

from kbl.model.terms import Term

_MIN_NUMERIC_CONTAINMENT = 0.5  # unrelated measurements share a few values by chance
_MIN_RANGE_RATIO = 0.25  # a sample of identifiers spans most of their range; a count or a code lies at one end
_MAX_SMALL_DOMAIN_SIZE = 32  # up to this size, any subset of a numeric column may be a category of it


@dataclass(frozen=True)
class Overlap:
    """The distinct values that two columns share."""

    containment: float  # as a fraction of the smaller column's
    jaccard: float  # as a fraction of their union
    is_reliable: bool  # false if they are numbers that unrelated columns could share, as ages and identifiers do


def build_overlap_graph[K: Hashable](columns: Mapping[K, Set[Term]]) -> nx.Graph[K]:
    """Return a node for each of `columns`, and an edge with an `overlap` between each two that share a value.

    `columns` has the distinct known values of each column.
    """
    ranges = {key: _compute_range(values) for key, values in columns.items()}
    graph: nx.Graph[K] = nx.Graph()
    graph.add_nodes_from(columns)
    for small, large in combinations(sorted(columns, key=lambda key: len(columns[key])), 2):
        shared = columns[small] & columns[large]
        if not shared:
            continue
        containment = len(shared) / len(columns[small])
        jaccard = len(shared) / (len(columns[small]) + len(columns[large]) - len(shared))
        has_similar_range = ranges[small] >= _MIN_RANGE_RATIO * ranges[large]
        is_reliable = not all(map(is_number, shared)) or (
            containment >= _MIN_NUMERIC_CONTAINMENT
            and (has_similar_range or len(columns[large]) <= _MAX_SMALL_DOMAIN_SIZE)
        )
        graph.add_edge(small, large, overlap=Overlap(containment, jaccard, is_reliable))
    return graph


def infer_column_types[K: Hashable](columns: Mapping[K, Set[Term]]) -> dict[K, int]:
    """Return a type for each of `columns`, numbered from 0 in order of first occurrence.

    A chain of reliable overlaps makes one type. A column with no reliable overlap takes the type of the most similar
    column that contains most of its values, because a missing join costs a learner more than a spurious one.

    >>> infer_column_types({"owner": {"ann", "bob"}, "age": {31, 45}, "parent": {"bob", "cy"}})
    {'owner': 0, 'age': 1, 'parent': 0}
    """
    graph = build_overlap_graph(columns)
    types = nx.utils.UnionFind(columns)
    for key in columns:
        overlaps = {neighbor: data["overlap"] for neighbor, data in graph[key].items()}
        linked = [neighbor for neighbor, overlap in overlaps.items() if overlap.is_reliable]
        if not linked:
            supersets = [
                neighbor
                for neighbor, overlap in overlaps.items()
                if overlap.containment >= _MIN_NUMERIC_CONTAINMENT and len(columns[neighbor]) >= len(columns[key])
            ]
            linked = sorted(supersets, key=lambda neighbor: -overlaps[neighbor].jaccard)[:1]
        types.union(key, *linked)
    numbers: dict[K, int] = {}
    return {key: numbers.setdefault(types[key], len(numbers)) for key in columns}


def is_number(term: Term) -> bool:
    return isinstance(term, int | float)


def _compute_range(values: Set[Term]) -> float:
    """Return the distance between the least and the greatest number in `values`, or 0 if there is none."""
    numbers = [value for value in values if isinstance(value, int | float)]
    return max(numbers, default=0) - min(numbers, default=0)
