"""The level-wise grower against the textbook recursion."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import kbl
from kbl.learners.trees.id3 import DecisionNode, build_id3_tree, compute_information_gain, is_constant
from kbl.model.attributes import Attribute, Kind

ATTRIBUTES = [
    Attribute(name, Kind.NOMINAL, tuple(values))
    for name, values in {"a": "pq", "b": "pqr", "c": "pqrs", "d": "pqr"}.items()
]
TARGET = Attribute("label", Kind.NOMINAL, ("x", "y", "z"))
COLUMNS = [*ATTRIBUTES, TARGET]

EXAMPLE_LISTS = st.lists(
    st.fixed_dictionaries({attribute.name: st.sampled_from(attribute.values) for attribute in COLUMNS}),
    min_size=8,
    max_size=60,
)


def learn_id3(examples):
    declarations = [f"attribute {column.name}: {{{', '.join(column.values)}}}" for column in COLUMNS]
    header = ",".join(column.name for column in COLUMNS)
    rows = [",".join(example[column.name] for column in COLUMNS) for example in examples]
    return kbl.loads("\n".join([*declarations, "examples {", header, *rows, "}"])).learn("id3", trace=True)


def convert_graph(graph, node=0):
    """Return the subtree of `node` in the representation of `build_id3_tree`."""
    if not graph[node]:
        return graph.nodes[node]["label"]
    [attribute] = [attribute for attribute in ATTRIBUTES if attribute.name == graph.nodes[node]["test"]]
    subtrees = {
        value: convert_graph(graph, child)
        for child, edge in graph[node].items()
        for value in attribute.values
        if (value in edge["selector"].values) != edge["selector"].negated
    }
    return DecisionNode(attribute, subtrees)


@given(examples=EXAMPLE_LISTS)
def test_level_wise_tree_equals_the_recursive_tree(examples):
    assert convert_graph(learn_id3(examples).tree.graph) == build_id3_tree(examples, ATTRIBUTES, TARGET)


@given(examples=EXAMPLE_LISTS)
def test_traced_root_gains_equal_the_reference_gains(examples):
    assume(not is_constant(TARGET, examples))
    trace = learn_id3(examples).trace
    expected = {
        attribute.name: compute_information_gain(attribute, examples, TARGET)
        for attribute in ATTRIBUTES
        if not is_constant(attribute, examples)
    }
    root_rows = [line.split() for line in trace[: trace.index("")]]
    actual = {row[0]: float(row[1]) for row in root_rows if row[0] in expected}
    assert actual == pytest.approx(expected, abs=1e-4)
