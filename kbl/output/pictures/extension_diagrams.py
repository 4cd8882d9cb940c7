"""The diagram of an extension graph: negative examples, joined to the values that distinguish a positive one."""

from kbl.knowledge.base import KnowledgeBase
from kbl.model.protocols import SupportsDiff
from kbl.model.results import Result
from kbl.output.display_text import unescape_names
from kbl.output.pictures.diagram import BLUE, GREY, WHITE, Diagram, NodeStyle
lazy from kbl.learners.extension_matrix.graph import build_extension_graph

_NEGATIVE_STYLE = NodeStyle("ellipse", GREY)
_CHOSEN_STYLE = NodeStyle("box", BLUE, "filled,bold")
_DEFAULT_STYLE = NodeStyle("box", WHITE)


def make_extension_diagram(kb: KnowledgeBase, result: Result | None, example: str | None, node_limit: int) -> Diagram:
    """Return the graph of `example`, highlighting what its rule in `result`, by default that of AE, excludes."""
    graph = build_extension_graph(kb, example, result.to_rule_set() if isinstance(result, SupportsDiff) else None)
    title = graph.graph["title"]
    properties = graph.nodes
    rule = graph.graph["rule"]
    notes = [f"The rule {unescape_names(rule)} rules out the blue values" if rule else "No rule covers this example"]
    diagram = Diagram(title[0].upper() + title[1:], node_limit, notes, "LR")
    negatives = [node for node in graph if properties[node]["kind"] == "negative"]
    chosen = [node for node in graph if properties[node].get("chosen")]
    styles = {**dict.fromkeys(chosen, _CHOSEN_STYLE), **dict.fromkeys(negatives, _NEGATIVE_STYLE)}
    for node in dict.fromkeys([*styles, *graph]):
        diagram.add_node(node, styles.get(node, _DEFAULT_STYLE), properties[node]["label"])
    for value_node, negative in graph.edges(chosen):
        diagram.add_edge(value_node, negative, dot_attributes=f'dir=none, color="{BLUE[1]}", penwidth=1.6')
    for negative, value_node in graph.edges(negatives):
        if value_node not in styles:
            diagram.add_edge(negative, value_node, dot_attributes="dir=none")
    return diagram
