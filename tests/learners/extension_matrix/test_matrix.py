"""The extension matrix as a trace and as a graph."""

import networkx as nx
import pytest

import kbl
from kbl.learners.extension_matrix.graph import build_extension_graph
from kbl.learners.registry import LearnerSpec


@pytest.mark.parametrize("spec", ["ae", "ae:variant=ae9", "hcv"])
def test_the_trace_shows_the_merged_matrix(spec):
    trace = LearnerSpec.parse(spec).run(kbl.load("pneumonia").knowledge, trace=True).trace
    start = next(index for index, line in enumerate(trace) if "extension matrix" in line)
    assert [" ".join(line.split()[1:]) for line in trace[start + 2 : start + 7]] == [
        "none * streaky * normal",
        "* * cavity fast *",
        "* * streaky * normal",
        "none * * fast *",
        "* * * fast normal",
    ]


def test_the_chosen_pairs_of_the_extension_graph_are_adjacent_to_every_negative():
    graph = build_extension_graph(kbl.load("pneumonia").knowledge)
    negatives = [node for node, kind in graph.nodes(data="kind") if kind == "negative"]
    assert nx.is_bipartite(graph)
    assert [graph.degree[node] for node in negatives] == [4, 3, 4, 5, 4]  # where each differs from the first case
    assert all(any(graph.nodes[pair]["chosen"] for pair in graph[node]) for node in negatives)
