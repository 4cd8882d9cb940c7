"""The parts of the structure search, against enumeration."""

import math
from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np
import pytest

from kbl.learners.bayesnet.equivalence_class import EquivalenceClass
from kbl.learners.bayesnet.score import GraphScore, compute_penalty, compute_regret
from kbl.learners.bayesnet.search import Constraints, StructureSearch
from kbl.learners.bayesnet.variable_sets import list_members, make_set
from kbl.probability.equivalence import find_reversible_edges

VARIABLES = range(4)


def list_edges(graph):
    return {(parent, child) for child, parents in enumerate(graph) for parent in list_members(parents)}


@pytest.fixture(scope="module")
def equivalence_classes():
    """All acyclic graphs of four variables, grouped by their skeleton and colliders (Verma and Pearl)."""
    groups = defaultdict(list)
    for graph in product(range(16), repeat=4):
        if EquivalenceClass.from_graph(graph):
            skeleton = frozenset(map(frozenset, list_edges(graph)))
            pairs = ((pair, child) for child in VARIABLES for pair in combinations(list_members(graph[child]), 2))
            groups[skeleton, frozenset(item for item in pairs if frozenset(item[0]) not in skeleton)].append(graph)
    assert (sum(map(len, groups.values())), len(groups)) == (543, 185)
    return list(groups.values())


def make_score(seed):
    random = np.random.default_rng(seed)
    codes = np.zeros((4, 400), int)
    for child in VARIABLES:
        parents = [parent for parent in range(child) if random.random() < 0.6]
        probabilities = random.beta(0.7, 0.7, (2,) * len(parents))
        codes[child] = random.random(400) < probabilities[*codes[parents]]
    return GraphScore(codes[random.permutation(4)], [2] * 4, None, edge_penalty=0.75)


def score_graph(score, graph):
    return sum(map(score.score_family, VARIABLES, graph))


def test_edge_is_reversible_if_an_equivalent_graph_with_the_known_edges_reverses_it(equivalence_classes):
    for members in equivalence_classes:
        edge_sets = list(map(list_edges, members))
        for graph, edges in zip(members, edge_sets):
            for known in [(), *combinations(edges, 1), *combinations(edges, 2)]:
                expected = edges - set.intersection(*(other for other in edge_sets if other.issuperset(known)))
                assert set(find_reversible_edges(list(map(list_members, graph)), known)) == expected


def test_class_yields_every_family_of_its_members(equivalence_classes):
    for members in equivalence_classes:
        for graph, child in product(members, VARIABLES):
            current = EquivalenceClass.from_graph(graph)
            assert set(current.list_parent_sets(child)) == {member[child] for member in members}
            for parents in current.list_parent_sets(child):
                reoriented = tuple(current.reorient(graph, child, parents))
                assert (reoriented in members, reoriented[child]) == (True, parents)


def test_equivalent_graphs_score_the_same(equivalence_classes):
    score = make_score(0)
    assert max(np.ptp([score_graph(score, graph) for graph in members]) for members in equivalence_classes) < 1e-8


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("state_counts", [[2, 1, 3, 2], [20, 9, 2, 30]])
def test_score_matches_plain_counting(state_counts, is_weighted):
    random = np.random.default_rng(0)
    codes = np.array([random.integers(count, size=333) for count in state_counts], np.int8)
    weights = random.random(333) * 3 if is_weighted else np.ones(333)

    def score_columns(variables):
        counts = Counter()
        for row, weight in zip(codes[variables].T.tolist(), weights):
            counts[tuple(row)] += weight
        cell_count = math.prod(state_counts[variable] for variable in variables)
        return sum(count * math.log(count) for count in counts.values()) - compute_penalty(weights.sum(), cell_count)

    score = GraphScore(codes, state_counts, weights if is_weighted else None, edge_penalty=0)
    assert score.score_family(2, make_set([0, 1, 3])) == pytest.approx(
        score_columns([0, 1, 2, 3]) - score_columns([0, 1, 3])
    )


def test_regret_is_near_the_exact_sum():
    exact = math.log(sum(math.comb(200, k) * (k / 200) ** k * (1 - k / 200) ** (200 - k) for k in range(201)))
    assert compute_regret(200, 2) == pytest.approx(exact, abs=0.15)


@pytest.mark.parametrize("seed", range(12))
def test_search_finds_the_best_graph(seed, equivalence_classes):
    score = make_score(seed)
    graph = StructureSearch(score, Constraints([0] * 4, [15] * 4, max_parents=3)).find_graph()
    assert score_graph(score, graph) == pytest.approx(
        max(score_graph(score, group[0]) for group in equivalence_classes)
    )


@pytest.mark.parametrize("seed", range(20))
def test_search_obeys_constraints(seed):
    random = np.random.default_rng(seed)
    required = [0, 0, 0, 1 << int(random.integers(3))]
    allowed = [int(random.integers(16)) | parents for parents in required]
    graph = StructureSearch(make_score(seed), Constraints(required, allowed, max_parents=1)).find_graph()
    assert EquivalenceClass.from_graph(graph)
    assert list_edges(required) <= list_edges(graph) <= list_edges(allowed)
    assert max(map(int.bit_count, graph)) == 1
