"""The picture of a model that provides its own graph."""

from collections import defaultdict

lazy import networkx as nx

from kbl.output.pictures.diagram import BLUE, ORANGE, RED, WHITE, Diagram, NodeStyle

_EDGE_STYLES_BY_MARK = frozendict(
    chosen=f'color="{BLUE[1]}", fontcolor="{BLUE[1]}", penwidth=1.6',
    rejected=f'color="{RED[1]}", fontcolor="{RED[1]}", style=dashed, constraint=false',
)
_NODE_STYLES_BY_SHAPE = frozendict(
    square=NodeStyle("square", BLUE), circle=NodeStyle("circle", ORANGE), plain=NodeStyle("plaintext", WHITE)
)


def make_graph_diagram(title: str, graph: nx.DiGraph[str], node_limit: int) -> Diagram:
    """Return the diagram of `graph`.

    A node may have a `label`, lines of `details`, and a `panel`: the caption lines of a frame that it shares with
    other nodes. An edge may have a `label`, and a `mark` that is `chosen` or `rejected`. A node's `shape` may be
    `square`, `circle` or `plain`, and the graph's `direction` may be `LR`.
    """
    diagram = Diagram(title, node_limit, direction="LR" if graph.graph.get("direction") == "LR" else "TB")
    panels = defaultdict(list)
    for node, data in graph.nodes(data=True):
        style = _NODE_STYLES_BY_SHAPE.get(data.get("shape", ""), NodeStyle())
        diagram.add_node(node, style, str(data.get("label", node)), data.get("details", ()))
        if "panel" in data:
            panels[data["panel"]].append(node)
    for tail, head, data in graph.edges(data=True):
        diagram.add_edge(tail, head, str(data.get("label", "")), _EDGE_STYLES_BY_MARK.get(data.get("mark", ""), ""))
    for (heading, *details), nodes in panels.items():
        diagram.add_panel(nodes, heading, details)
    return diagram
