"""Pictures are parsed back from SVG or DOT, to check what a viewer would display."""

import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pygraphviz
import pytest
from hypothesis import given
from hypothesis import strategies as st
from output.export_runners import write_csv

import kbl
from kbl.model.literals import quote
from kbl.output.display_text import escape_control_characters
from kbl.output.pictures import draw
from kbl.output.pictures.diagram import Diagram, NodeStyle
from kbl.support.errors import KblError

SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"
SPECIAL_NAMES = ["<b>", "a\\N", "&amp;", 'say "hi"', "back\\", "]]>", "年龄", "ไทย", "שלום"]


def parse_nodes(svg):
    """Return the shape and the text lines of each node."""
    groups = (group for group in ElementTree.fromstring(svg).iter(f"{SVG_NAMESPACE}g") if group.get("class") == "node")
    return [(group[1].tag.removeprefix(SVG_NAMESPACE), parse_texts(group)) for group in groups]


def parse_texts(svg):
    root = ElementTree.fromstring(svg) if isinstance(svg, bytes) else svg
    return [text.text.replace("\xa0", " ").strip() for text in root.iter(f"{SVG_NAMESPACE}text")]


def parse_edges(dot):
    graph = pygraphviz.AGraph(string=dot.decode())
    headings = {node: node.attr["label"].partition("<b>")[2].partition("</b>")[0] for node in graph}
    return {(headings[tail], headings[head]) for tail, head in graph.edges()}


def draw_source(source, learner=None, format="svg", **settings):
    workbench = kbl.load(source)
    result = learner and workbench.result(learner)
    return draw(workbench.knowledge, result, format, **settings)


def test_a_tree_has_boxes_for_tests_and_ellipses_for_leaves():
    svg = draw_source("tennis", "id3")
    assert sorted((shape, lines[0]) for shape, lines in parse_nodes(svg)) == [
        *[("ellipse", "no")] * 2,
        *[("ellipse", "yes")] * 3,
        *[("polygon", "humidity"), ("polygon", "outlook"), ("polygon", "wind")],
    ]
    assert {"sunny", "overcast", "rain", "high", "normal", "weak", "strong"} <= set(parse_texts(svg))


@pytest.mark.parametrize("name", SPECIAL_NAMES)
def test_names_are_displayed_verbatim(name, tmp_path):
    rows = [{name: name + "1", "class": name + "3"}, {name: name + "2", "class": "other"}]
    table = write_csv(tmp_path / "table.csv", rows)
    assert {name, name + "1", name + "2", name + "3"} <= set(parse_texts(draw_source(table, "id3")))
    assert f"{name} = {name}1" in parse_texts(draw_source(table, "id3", show="rules"))
    assert name in parse_texts(draw_source(table))
    workbench = kbl.loads(f"p({quote(name)}).")
    assert any(name in text for text in parse_texts(draw(workbench.knowledge, goal="p(X)")))


@given(st.text(min_size=1, max_size=8).filter(str.strip))
def test_any_text_gives_a_well_formed_picture(name):
    svg = draw(kbl.loads(f"attribute {quote(name)}: number").knowledge)
    assert "".join(escape_control_characters(name).split()) in "".join("".join(parse_texts(svg)).split())


def test_one_class_or_one_row_draws_as_a_leaf(tmp_path):
    table = write_csv(tmp_path / "table.csv", [{"a": "x", "class": "only"}])
    for learner in ("id3", "c45", "cart", "aq"):
        assert ("ellipse", "only") in [(shape, lines[0]) for shape, lines in parse_nodes(draw_source(table, learner))]


def test_large_tree_is_truncated_with_a_note():
    workbench = kbl.load("loans")
    rules = workbench.learn("cls")
    svg = draw(workbench.knowledge, rules, limit=20)
    hidden_counts = [
        int(lines[0].split()[0].replace(",", "")) for _, lines in parse_nodes(svg) if "more node" in lines[0]
    ]
    assert len(parse_nodes(svg)) - len(hidden_counts) == 20
    assert sum(hidden_counts) == len(rules.tree.graph) - 20
    assert "cut to the 20 that most examples reach" in parse_texts(svg)[1]


def test_rules_without_a_tree_are_drawn_as_a_chain():
    assert {("history = poor", "refuse"), ("history = poor", "burden &gt; 0.5")} <= parse_edges(
        draw_source("loans", "expert", "dot")
    )
    assert "2 more rules" in parse_texts(draw_source("loans", "expert", limit=5))
    workbench = kbl.loads("attribute a, c: {x, y}\nrules r for c {\n[a = x] -> y\n}")
    assert "no answer" in parse_texts(draw(workbench.knowledge, workbench.result("r")))


def test_a_proof_leads_from_each_goal_to_its_conditions():
    actual = parse_edges(draw_source("loans", format="dot", goal="decision(a2, approve)"))
    assert {("decision(a2, approve)", "secure(a2)"), ("secure(a2)", "job(a2, salaried)")} <= actual
    assert any(text.startswith("cup(") for text in parse_texts(draw_source("cup", "ebg")))


def test_a_generalised_proof_has_the_example_beneath_and_the_kept_conditions_in_ellipses():
    nodes = parse_nodes(draw_source("stacking", "ebg", show="generalisation"))
    assert ("polygon", ["weight(Y, 5)", "weight(o2, 5)"]) in nodes
    kept_conditions = {lines[0] for shape, lines in nodes if shape == "ellipse"}
    assert kept_conditions == {"volume(X, V)", "density(X, D)", "A is V * D", "isa(Y, endtable)", "A < 5"}
    edges = parse_edges(draw_source("stacking", "ebg", "dot", show="generalisation"))
    assert {head for tail, head in edges if tail == "lighter(X, Y)"} == {"weight(X, A)", "weight(Y, 5)", "A &lt; 5"}
    assert len(edges) == len(nodes) - 1


def test_a_failed_proof_marks_the_condition_that_failed():
    failed = [lines[0] for _, lines in parse_nodes(draw_source("loans", goal="reliable(a6)")) if "fails here" in lines]
    assert failed == ["poor \\= poor"]


def test_deep_proof_is_truncated_with_a_note():
    workbench = kbl.loads("down(0).\ndown(N) :- N > 0, M is N - 1, down(M).")
    assert "Cut to 200 of 9,001 nodes" in parse_texts(draw(workbench.knowledge, goal="down(3000)"))


def test_knowledge_view_includes_theory_and_hierarchy_edges():
    theory, hierarchies = (
        parse_edges(draw_source("loans", format="dot", show=show)) for show in ("theory", "hierarchies")
    )
    assert {("decision/2", "affordable/1"), ("affordable/1", "burden"), ("burden", "debt")} <= theory
    assert {("job", "salaried"), ("salaried", "permanent")} <= hierarchies
    assert theory | hierarchies | {("expert", "history")} <= parse_edges(draw_source("loans", format="dot"))


def test_chosen_values_of_extension_graph_are_adjacent_to_every_negative():
    graph = pygraphviz.AGraph(string=draw_source("pneumonia", "ae", "dot").decode())
    negatives = {node for node in graph if node.attr["shape"] == "ellipse"}
    chosen = [node for node in graph if "bold" in node.attr["style"]]
    assert len(negatives) == 5
    assert {other for node in chosen for other in graph.neighbors(node)} == negatives


@pytest.mark.parametrize(("suffix", "signature"), [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("dot", b"digraph")])
def test_the_suffix_picks_the_format_and_no_system_program_is_needed(suffix, signature, tmp_path):
    command = [sys.executable, "-m", "kbl", "draw", "tennis", "--with", "id3", "--output", f"tree.{suffix}"]
    process = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert process.stderr == f"note: wrote tree.{suffix}\n"
    assert (tmp_path / f"tree.{suffix}").read_bytes().startswith(signature)


def test_a_png_without_a_font_is_an_error_and_the_svg_is_not():
    knowledge = kbl.loads('attribute "a\U00011f04": number').knowledge  # Kawi, a script of 2022
    with pytest.raises(KblError, match=r"no installed font has .*U\+11F04"):
        draw(knowledge, format="png")
    assert "a\U00011f04" in parse_texts(draw(knowledge))


def test_dot_needs_no_graphviz(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert draw_source("tennis", "id3", "dot").startswith(b"digraph")
    with pytest.raises(KblError, match=r"pip install .*draw"):
        draw_source("tennis", "id3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--output tree.jpg", "end the name in .svg, .png or .dot"),
        ("--output t.svg --with aq --show tree", "aq has no tree"),
        ("--output t.svg --with aq --with id3", "needs 1 result"),
        ("--output t.svg --show tree", "the tree of which result?"),
        ("--output t.svg --show theory", "no theory"),
        ("--output t.svg --show hierarchies", "no attribute has a hierarchy"),
        ("--output t.svg --goal nothing(X)", "nothing/1"),
    ],
)
def test_invalid_arguments_are_reported(cli, arguments, message):
    result = cli("draw", "tennis", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_readmes_picture_is_current(request):
    committed_svg = (request.config.rootpath / "docs" / "loans.svg").read_bytes()
    assert sorted(parse_texts(committed_svg)) == sorted(parse_texts(draw_source("loans", "c45")))


def test_or_unknown_stays_with_its_own_selector_in_the_knowledge_picture():
    workbench = kbl.loads("attribute a, b, c: {x, y}\nrules r for c {\n[a = x][b = x or unknown] -> y\n}")
    assert "[a = x][b = x or unknown] → y" in draw(workbench.knowledge, format="dot").decode()


def test_wide_characters_count_as_two_cells_when_a_label_is_wrapped():
    diagram = Diagram("title", node_limit=1)
    diagram.add_node(0, NodeStyle(), "肺" * 56)
    assert diagram.to_dot().count(f"<b>{'肺' * 28}</b>") == 2


@pytest.mark.parametrize(
    ("learner", "expected_values"),
    [("ae", {"xray = streaky", "esr = fast"}), ("hcv", {"xray = streaky", "xray = cavity", "esr = fast"})],
)
def test_extension_graph_highlights_what_the_learned_rule_excludes(cli, learner, expected_values):
    dot = cli("draw", "pneumonia", "--with", learner, "--output", "-").stdout
    assert set(re.findall(r"<b>([^<]*)</b>.*filled,bold", dot)) == expected_values
