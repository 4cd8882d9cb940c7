"""The knowledge base as graphs, and queries on them.

A node is a tuple that starts with its kind: ("examples",), ("attribute", name), ("value", attribute,
value), ("predicate", name, arity), ("result", name), ("rule", result, number), ("tree", result, node),
("variable", result, name) or ("proof", result, number). An edge has a `relation`. It runs from a node to a dependency
or a component, or from a network's variable to its child.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

lazy import networkx as nx

from kbl.knowledge.view import Graph, KnowledgeView, Node
from kbl.model.attributes import Attribute
from kbl.model.fact_files import get_entries
from kbl.model.proofs import Proof
from kbl.model.protocols import SupportsDiff, SupportsNumericRules, SupportsProve, get_tree
from kbl.model.results import Result
from kbl.model.rules import Rule, RuleSet
from kbl.model.terms import Clause, Signature, Var, iter_called_goals
from kbl.probability.protocols import SupportsInfer
lazy from kbl.model.numeric_rules import NumericRule, NumericRuleSet

EXAMPLES: Node = ("examples",)
_LABEL_READING_PREDICATES: tuple[Signature, ...] = (
    ("labelled", 2),
    ("predicted", 3),
    ("decided_by", 3),
    ("mentions", 3),
    ("posterior", 5),
)


def build_dependency_graph(kb: KnowledgeView) -> Graph:
    """Return the graph of predicates and attributes, each with an edge to those that define it."""

    graph: Graph = nx.DiGraph()
    graph.add_node(EXAMPLES, table=kb.source)
    node: Node
    for signature, definition in kb.definitions.items():
        clauses = get_entries(definition)
        graph.add_node(node := ("predicate", *signature), clauses=tuple(clauses))
        graph.add_edges_from(((node, dependency) for dependency in _iter_called_nodes(kb, clauses)), relation="calls")
    for name, attribute in kb.attributes.items():
        graph.add_node(node := ("attribute", name), attribute=attribute)
        if attribute.formula:
            sources: list[Node] = [("attribute", operand.name) for operand in attribute.formula.iter_attributes()]
        elif name not in kb.source and (defining_signature := kb.find_defining_predicate(attribute)):
            sources = [("predicate", *defining_signature)]
        else:
            sources = [EXAMPLES]
        graph.add_edges_from(((node, source) for source in sources), relation="from")
    return graph


def _iter_called_nodes(kb: KnowledgeView, clauses: Iterable[Clause]) -> Iterator[Node]:
    """Yield the nodes that the bodies of `clauses` call. A goal on an attribute reads it, and `cell` may read any."""
    for goal in (goal for clause in clauses for part in clause.body for goal, _ in iter_called_goals(part)):
        is_defined = goal.signature in kb.definitions
        if goal.signature == ("cell", 3) and not is_defined:
            names = kb.attributes if isinstance(goal.args[1], Var) else [str(goal.args[1])]
            yield from (("attribute", name) for name in names if name in kb.attributes)
        elif goal.name in kb.attributes and len(goal.args) in (1, 2):
            if not is_defined or goal.name in kb.source:
                yield "attribute", goal.name
            if is_defined:
                yield "predicate", *goal.signature
        elif is_defined or goal.signature in _LABEL_READING_PREDICATES:
            yield "predicate", *goal.signature
        elif goal.signature == ("example", 1):
            yield EXAMPLES


def find_leaking_attributes(kb: KnowledgeView) -> frozenset[str]:
    """Return the names of the attributes that depend on the target, on labels or on predictions."""
    target = kb.roles.target
    builtin = [signature for signature in _LABEL_READING_PREDICATES if signature not in kb.definitions]
    signatures = [(target, 1), (target, 2), *builtin]
    label_nodes = [("attribute", target), *(("predicate", *signature) for signature in signatures)]
    dependents = find_reachable(kb.dependencies.reverse(copy=False), label_nodes)
    return frozenset(node[1] for node in dependents if node[0] == "attribute" and node[1] != target)


def get_direct_dependencies(kb: KnowledgeView, result: Result) -> list[Node]:
    """Return the attributes and predicates that applying `result` reads directly."""
    if isinstance(result, SupportsProve):
        return list(_iter_called_nodes(kb, result.clauses))
    invented = (attribute for attribute in result.attributes if attribute.name not in kb.attributes)
    concepts = [("predicate", *signature) for signature in map(kb.find_defining_predicate, invented) if signature]
    return [*(("attribute", attribute.name) for attribute in result.input_attributes), *concepts]


def find_required_theory(kb: KnowledgeView, result: Result) -> tuple[tuple[Clause, ...], tuple[Attribute, ...]]:
    """Return the clauses and attributes that are needed to apply `result`."""
    required_nodes = find_reachable(kb.dependencies, get_direct_dependencies(kb, result))
    clauses = tuple(clause for clause in kb.theory if ("predicate", *clause.head.signature) in required_nodes)
    required_names = {node[1] for node in required_nodes if node != EXAMPLES}
    if isinstance(result, SupportsProve):
        required_names |= {clause.head.name for clause in result.clauses}
    return clauses, tuple(attribute for name, attribute in kb.attributes.items() if name in required_names)


def find_attribute_theory(kb: KnowledgeView, attributes: Sequence[Attribute]) -> tuple[list[Clause], list[Attribute]]:
    """Return the clauses and attributes that are needed to compute `attributes`."""
    if not (attributes and kb.theory):
        return [], []
    required_nodes = find_reachable(kb.dependencies, [("attribute", attribute.name) for attribute in attributes])
    clauses = [clause for clause in kb.theory if ("predicate", *clause.head.signature) in required_nodes]
    required_names = {node[1] for node in required_nodes if node != EXAMPLES}
    return clauses, [attribute for name, attribute in kb.attributes.items() if name in required_names]


def find_immutable_names(kb: KnowledgeView) -> frozenset[str]:
    """Return the attributes that are declared `immutable`, and those from which one of them is derived."""
    if not kb.immutable:
        return frozenset()
    nodes = find_reachable(kb.dependencies, [("attribute", name) for name in kb.immutable])
    return frozenset({*kb.immutable, *(node[1] for node in nodes if node[0] == "attribute")})


def find_outdated_results(old: KnowledgeView, new: KnowledgeView, learned: Mapping[str, Result]) -> frozenset[str]:
    """Return the names of the `learned` results whose training inputs differ between `old` and `new`."""
    if not learned:
        return frozenset()
    changed = find_changed_nodes(old, new)
    return frozenset(
        name
        for name, result in learned.items()
        if any(changed & find_reachable(kb.dependencies, _get_training_inputs(kb, result)) for kb in (old, new))
    )


def find_changed_nodes(old: KnowledgeView, new: KnowledgeView) -> set[Node]:
    def get_node_contents(kb: KnowledgeView) -> dict[Node, Any]:
        return {
            EXAMPLES: (kb.source, kb.roles, kb.positives, kb.negatives, kb.operational),
            **{("attribute", name): attribute for name, attribute in kb.attributes.items()},
            **{("predicate", *signature): clauses for signature, clauses in kb.definitions.items()},
        }

    before, after = get_node_contents(old), get_node_contents(new)
    return {node for node in before.keys() | after.keys() if before.get(node) != after.get(node)}


def _get_training_inputs(kb: KnowledgeView, result: Result) -> list[Node]:
    """Return the nodes that `result` was learned from: the examples, and the theory or the feature attributes."""
    if clauses := result.clauses:
        heads = {clause.head.name for clause in clauses}
        return [EXAMPLES, *(("predicate", *signature) for signature in kb.definitions if signature[0] in heads)]
    return [EXAMPLES, *(("attribute", attribute.name) for attribute in kb.feature_attributes)]


def find_reachable(graph: Graph, sources: Iterable[Node]) -> set[Node]:
    """Return the nodes of `graph` that are reachable from `sources`, including those."""

    present_sources = [node for node in sources if node in graph]
    return {node for layer in nx.bfs_layers(graph, present_sources) for node in layer}


def build_knowledge_graph(kb: KnowledgeView) -> Graph:
    """Return the dependency graph, with the hierarchies and each result's rules, tree, proofs and provenance."""

    graph = kb.dependencies.copy()
    for name, attribute in kb.attributes.items():
        closed_values = () if attribute.open else attribute.values
        for value, parent in attribute.nodes or [(value, None) for value in closed_values]:
            parent_node = ("attribute", name) if parent is None else ("value", name, parent)
            graph.add_edge(parent_node, ("value", name, value), relation="includes")
    for name, result in kb.results.items():
        graph.add_node(node := ("result", name), result=result, learner=result.learner, stale=name in kb.stale)
        graph.add_edges_from(
            ((node, dependency) for dependency in _get_training_inputs(kb, result) if result.learner),
            relation="learned from",
        )
        graph.add_edges_from(
            ((node, dependency) for dependency in get_direct_dependencies(kb, result)), relation="reads"
        )
        _add_proofs(graph, name, result.proofs)
        if isinstance(result, SupportsDiff):
            _add_rules(graph, replace(result.to_rule_set(), name=name))
        elif isinstance(result, SupportsNumericRules):
            _add_rules(graph, replace(result.to_numeric_rules(), name=name))
        if isinstance(result, SupportsInfer):
            _add_network(graph, name, result.to_network().to_graph())
    for node, data in graph.nodes(data=True):
        data["kind"] = node[0]
    return nx.freeze(graph)


def _add_rules(graph: Graph, rules: RuleSet | NumericRuleSet) -> None:
    owner = ("result", rules.name)
    rule_list: Sequence[Rule | NumericRule] = rules.rules
    for number, rule in enumerate(rule_list, 1):
        graph.add_node(node := ("rule", rules.name, number), rule=rule)
        graph.add_edge(owner, node, relation="holds")
        graph.add_edges_from(
            ((node, ("attribute", selector.attribute.name)) for selector in rule.selectors), relation="tests"
        )
    if source_tree := get_tree(rules):
        tree = source_tree.graph
        graph.add_nodes_from((("tree", rules.name, node), data) for node, data in tree.nodes(data=True))
        graph.add_edge(owner, ("tree", rules.name, 0), relation="holds")
        for parent, child, data in tree.edges(data=True):
            graph.add_edge(("tree", rules.name, parent), ("tree", rules.name, child), relation="branch", **data)


def _add_network(graph: Graph, name: str, network: nx.DiGraph[str]) -> None:
    for variable, data in network.nodes(data=True):
        graph.add_node(node := ("variable", name, variable), **data)
        graph.add_edge(("result", name), node, relation="holds")
        graph.add_edge(node, ("attribute", variable), relation="models")
    for parent, child, data in network.edges(data=True):
        graph.add_edge(("variable", name, parent), ("variable", name, child), relation="parent of", **data)


def _add_proofs(graph: Graph, name: str, proofs: tuple[Proof, ...]) -> None:
    numbers = count(1)
    nodes: dict[Proof, Node] = {}
    stack: list[tuple[Node, Proof]] = [(("result", name), proof) for proof in reversed(proofs)]
    while stack:
        parent, proof = stack.pop()
        if proof not in nodes:
            nodes[proof] = ("proof", name, next(numbers))
            graph.add_node(nodes[proof], goal=proof.goal, clause=proof.clause)
            stack.extend((nodes[proof], child) for child in reversed(proof.children))
        graph.add_edge(parent, nodes[proof], relation="because")
