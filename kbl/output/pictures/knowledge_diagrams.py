"""Diagrams of the knowledge base's graph and its subgraphs."""

from collections.abc import Iterable, Sequence
from itertools import islice

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.graphs import EXAMPLES
from kbl.knowledge.view import Graph, Node
from kbl.model.attributes import Attribute, Kind
from kbl.model.protocols import SupportsDiff, SupportsNumericRules, SupportsProve
from kbl.model.results import Result
from kbl.output.display_text import format_conditions, unescape_names
from kbl.output.pictures.diagram import BLUE, GREEN, GREY, ORANGE, PURPLE, TEAL, WHITE, Diagram, NodeStyle
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count

_MAX_LISTED_ITEMS = 8  # rules of a result, or values of a domain
_ROUNDED = "filled,rounded"


def make_knowledge_diagram(kb: KnowledgeBase, node_limit: int) -> Diagram:
    graph = kb.graph
    nodes = [node for kind in ("result", "examples", "predicate", "attribute") for node in graph if node[0] == kind]
    nodes += [("value", name, value) for name, attribute in kb.attributes.items() for value, _ in attribute.nodes]
    if len(nodes) == 1:
        raise KblError("the knowledge base is empty, so there is nothing to draw")
    diagram = Diagram("Knowledge base", node_limit, ["Each arrow points to a dependency"], "LR")
    _add_subgraph(diagram, kb, graph, [node for node in nodes if node != EXAMPLES or len(kb.table)])
    diagram.align_nodes([node for node in graph.predecessors(EXAMPLES) if node[0] == "attribute"])
    return diagram


def make_theory_diagram(kb: KnowledgeBase, node_limit: int) -> Diagram:
    graph = kb.dependencies
    defined_nodes = [
        node
        for node in graph
        if node[0] == "predicate" or (node[0] == "attribute" and kb.is_derived(kb.attributes[node[1]]))
    ]
    if not defined_nodes:
        raise KblError("there is no theory to draw", hint="add clauses, facts or a formula")
    nodes = dict.fromkeys(
        [
            *defined_nodes,
            *(dependency for node in defined_nodes for dependency in graph[node] if dependency != EXAMPLES),
        ]
    )
    return _add_subgraph(
        Diagram("Theory", node_limit, ["Each arrow points to a dependency"], "LR"), kb, graph, list(nodes)
    )


def make_hierarchy_diagram(kb: KnowledgeBase, node_limit: int) -> Diagram:
    attributes = [attribute for attribute in kb.attributes.values() if attribute.nodes]
    if not attributes:
        raise KblError("no attribute has a hierarchy", hint="declare one as {polygon: {triangle, square}, circle}")
    nodes: list[Node] = []
    for attribute in attributes:
        nodes += [("attribute", attribute.name), *(("value", attribute.name, value) for value, _ in attribute.nodes)]
    return _add_subgraph(Diagram("Hierarchies", node_limit, direction="LR"), kb, kb.graph, nodes)


def _add_subgraph(diagram: Diagram, kb: KnowledgeBase, graph: Graph, nodes: Sequence[Node]) -> Diagram:
    for node in nodes:
        diagram.add_node(node, *_describe_node(kb, node))
    for tail, head, relation in graph.edges(nodes, data="relation"):
        if relation == "includes":
            diagram.add_edge(tail, head, dot_attributes="arrowhead=none")
        elif relation != "learned from":
            diagram.add_edge(tail, head)
        elif head[0] != "attribute":  # a learner sees every attribute; the arrows show those that its rules read
            diagram.add_edge(tail, head, relation, "style=dashed")
    return diagram


def _describe_node(kb: KnowledgeBase, node: Node) -> tuple[NodeStyle, str, list[str]]:
    """Return the style, heading and detail lines of `node`."""
    match node:
        case ("attribute", name):
            attribute = kb.attributes[name]
            is_target = name == kb.roles.target
            colour = ORANGE if is_target else TEAL if kb.is_derived(attribute) else BLUE
            return NodeStyle("box", colour, _ROUNDED), name, [_format_domain(attribute), "target" if is_target else ""]
        case ("value", name, value):
            return (
                (NodeStyle("box", GREY) if value in kb.attributes[name].groups else NodeStyle("ellipse", WHITE)),
                value,
                [],
            )
        case ("predicate", name, arity):
            clauses = kb.definitions.get((name, arity), [])
            rule_count = sum(bool(clause.body) for clause in clauses)
            parts = [
                format_count(count, noun)
                for count, noun in ((rule_count, "clause"), (len(clauses) - rule_count, "fact"))
                if count
            ]
            return NodeStyle("box", GREEN if rule_count else GREY), f"{name}/{arity}", [", ".join(parts) or "built in"]
        case ("result", name):
            return (
                NodeStyle("note", PURPLE),
                name,
                [*_summarize_result(kb.results[name]), "stale" if name in kb.stale else ""],
            )
    return NodeStyle("cylinder", GREY), format_count(len(kb.table), "example"), []


def _format_domain(attribute: Attribute) -> str:
    if attribute.formula:
        return f"= {unescape_names(attribute.formula)}"
    if attribute.kind in (Kind.NOMINAL, Kind.ORDERED):
        return (" < " if attribute.kind is Kind.ORDERED else ", ").join(
            _truncate_items(attribute.values, len(attribute.values))
        )
    return "hierarchy" if attribute.nodes else attribute.format_domain()


def _summarize_result(result: Result) -> list[str]:
    if isinstance(result, SupportsProve):
        return _truncate_items(map(unescape_names, result.clauses), len(result.clauses))
    if isinstance(result, SupportsNumericRules):
        rule_set = result.to_numeric_rules().to_decision_list()
    elif isinstance(result, SupportsDiff):
        rule_set = result.to_rule_set()
    else:
        return [result.describe_size()]
    rules = (f"[{']['.join(format_conditions(rule.selectors))}] → {rule.label}" for rule in rule_set.rules)
    lines = _truncate_items(rules, rule_set.rule_count)
    return lines if rule_set.default is None else [*lines, f"else → {rule_set.default}"]


def _truncate_items(items: Iterable[str], item_count: int) -> list[str]:
    """Return the first few of `items`, and a line that counts the rest."""
    lines = list(islice(items, _MAX_LISTED_ITEMS))
    if item_count > _MAX_LISTED_ITEMS:
        lines.append(f"… {item_count - _MAX_LISTED_ITEMS:,} more")
    return lines
