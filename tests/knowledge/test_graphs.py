"""Label leaks, required theory and staleness, all of which the dependency graph determines."""

import networkx as nx
import numpy as np
import pytest

import kbl


@pytest.mark.parametrize(
    "definition",
    [
        "attribute peek: boolean\npeek(E) :- play(E, yes).",
        "attribute peek: boolean\npeek(E) :- labelled(E, yes).",
        "attribute peek: boolean\npeek(E) :- example(E), not good(E).\ngood(E) :- cell(E, play, yes).",
        "attribute peek: boolean\npeek(E) :- cell(E, _, yes).",
        "attribute peek: boolean\npeek(E) :- predicted(_, E, yes).",
        "attribute peek: integer\npeek(E, N) :- example(E), findall(C, labelled(E, C), L), length(L, N).",
        "attribute peek = [play = yes]",
        "attribute peek = inner + 1\nattribute inner: boolean\ninner(E) :- play(E, yes).",
        "attribute peek: boolean\npeek(E) :- score(E, 1).\nattribute score = [play = yes]",
    ],
)
def test_an_attribute_that_reads_the_label_is_not_a_feature(definition):
    workbench = kbl.load("tennis")
    workbench.tell(definition)
    assert [attribute.name for attribute in workbench.knowledge.feature_attributes] == [
        "outlook",
        "temperature",
        "humidity",
        "wind",
    ]
    assert any(problem.message.startswith("peek depends on") for problem in workbench.check().problems)


def test_derived_attributes_are_features_and_are_saved_with_only_their_dependencies():
    workbench = kbl.load("tennis")
    workbench.tell(
        "attribute bad: boolean\nbad(E) :- outlook(E, sunny), humidity(E, high).\nbad(E) :- storm(E).\n"
        "storm(E) :- outlook(E, rain), wind(E, strong).\nunrelated(1)."
    )
    assert [attribute.name for attribute in workbench.learn("id3").tested_attributes] == ["bad"]
    saved = workbench.text(["id3"])
    assert "storm" in saved and "unrelated" not in saved and "temperature" not in saved and "examples {" not in saved
    cases = [{"outlook": "rain", "humidity": "high", "wind": wind} for wind in ("strong", "weak")]
    assert list(kbl.loads(saved).predict("id3", cases).classes) == ["no", "yes"]


def test_a_fold_holds_no_label_of_its_test_rows():
    training_kb = kbl.load("tennis").knowledge.mask_labels(np.arange(4))
    assert kbl.Task.from_knowledge(training_kb).examples.row_names == [f"e{number}" for number in range(5, 15)]
    assert training_kb.labels.known.sum() == 10


def test_only_results_that_depend_on_a_change_become_stale():
    workbench = kbl.load("loans")
    workbench.learn("c45")
    workbench.learn("ebg")
    workbench.tell("unrelated(1).")
    assert workbench.knowledge.stale == set()
    workbench.tell("secure(A) :- history(A, excellent).")
    assert workbench.knowledge.stale == {"ebg"}
    workbench.tell("attribute spare = income - debt")
    assert workbench.knowledge.stale == {"ebg", "c45"}
    workbench.learn("c45")
    assert workbench.knowledge.stale == {"ebg"}


def test_the_graph_links_rules_to_their_sources_and_is_read_only():
    workbench = kbl.load("loans")
    workbench.learn("c45")
    graph = workbench.graph
    assert nx.has_path(graph, ("rule", "expert", 2), ("attribute", "debt"))
    assert graph.edges[("result", "c45"), ("examples",)]["relation"] == "learned from"
    assert graph.has_edge(("value", "job", "salaried"), ("value", "job", "permanent"))
    assert graph.has_edge(("predicate", "decision", 2), ("predicate", "secure", 1))
    assert ("tree", "c45", 0) in graph
    with pytest.raises(nx.NetworkXError):
        graph.add_node("x")
