"""The knowledge base's graph, with the chosen results in it, as GraphML."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

lazy import networkx as nx

from kbl.knowledge.view import Node
from kbl.language.required_values import RequiredValues
from kbl.model.attributes import Attribute
from kbl.model.numeric_rules import NumericRule
from kbl.model.protocols import SupportsDiff, SupportsNumericRules, SupportsProve
from kbl.model.results import Result
from kbl.model.rules import Rule
from kbl.model.tables import Table
from kbl.output.display_text import escape_control_characters
from kbl.output.exports._request import ExportRequest


def write(request: ExportRequest) -> str:
    kb = replace(request.knowledge, results={result.name: result for result in request.results})
    knowledge_graph = kb.graph
    required_values = RequiredValues([*map(kb.attach_dependencies, request.results)], target_name=kb.roles.target)
    action_properties = _collect_action_properties(request)

    def build_node_properties(node: Node) -> dict[str, Any]:
        properties = {
            key: required_values.trim_domain(value) if isinstance(value, Attribute) else value
            for key, value in knowledge_graph.nodes[node].items()
        }
        return _convert_properties({"label": _format_node_label(node), **properties, **action_properties.get(node, {})})

    node_ids = {node: f"n{number}" for number, node in enumerate(knowledge_graph)}
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from((node_ids[node], build_node_properties(node)) for node in knowledge_graph)
    graph.add_edges_from(
        (node_ids[tail], node_ids[head], _convert_properties(properties))
        for tail, head, properties in knowledge_graph.edges(data=True)
    )
    lines = nx.generate_graphml(graph, named_key_ids=True)
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', "<!-- Exported by kbl. -->", *lines, ""])


def _collect_action_properties(request: ExportRequest) -> dict[Node, dict[str, str | None]]:
    """Return the `action` of each rule's node and the `default_action` of each result's node, if there are payoffs."""
    properties: dict[Node, dict[str, str | None]] = {}
    for result in request.results:
        if request.knowledge.payoffs and isinstance(result, SupportsDiff):
            *rule_outcomes, default_outcome = request.require_decision_list(result).outcomes
            properties["result", result.name] = {"default_action": default_outcome.action}
            for outcome in rule_outcomes:
                properties["rule", result.name, outcome.number] = {"action": outcome.action}
    return properties


def _format_node_label(node: Node) -> str:
    match node:
        case ("predicate", name, arity):
            return f"{name}/{arity}"
        case ("rule" | "tree" | "proof" as kind, result, number):
            return f"{result} {kind} {number}"
    return str(node[-1])


def _convert_properties(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the `properties` of a node or edge as GraphML data, without null values."""
    fields = (*_iter_fields(key, value) for key, value in properties.items())
    return {
        key: escape_control_characters(value) if isinstance(value, str) else value
        for key, value in fields
        if value is not None
    }


def _iter_fields(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the GraphML fields, each a string or a number, that represent the property `key`."""
    match value:
        case Table():
            yield "rows", len(value)
        case Attribute():
            yield "text", str(value)
        case Rule():
            yield from [*_iter_rule_fields(value), ("class", value.label), ("confidence", value.confidence)]
            yield from _iter_fields("counts", value.counts)
        case NumericRule():
            yield from [*_iter_rule_fields(value), *_iter_formula_fields(value, "formula", prefix="")]
        case SupportsNumericRules():
            numeric_rules = value.to_numeric_rules()
            yield "target", numeric_rules.target.name
            if default := numeric_rules.default:
                yield from _iter_formula_fields(default, "default", prefix="default_")
                yield from [("default_name", default.name), ("default_note", default.note)]
        case SupportsDiff():
            rules = value.to_rule_set()
            yield from [("target", rules.target.name), ("default", rules.default)]
            yield from [("default_name", rules.default_name), ("default_note", rules.default_note)]
        case SupportsProve():
            yield from _iter_fields("clauses", value.clauses)
        case Result():
            yield "text", value.format_block()
        case tuple():
            yield key, " ".join(map(str, value))
        case dict():
            yield key, json.dumps(value, ensure_ascii=False)
        case _:
            yield key, value if value is None or isinstance(value, int | float) else str(value)


def _iter_rule_fields(rule: Rule | NumericRule) -> Iterator[tuple[str, Any]]:
    yield "text", str(rule)
    yield from rule.annotations.items()
    yield "if", json.dumps(rule.to_dict()["if"], ensure_ascii=False)


def _iter_formula_fields(rule: NumericRule, formula_key: str, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the formula of `rule`, and its statistics with `prefix` before their names."""
    yield formula_key, str(rule.formula)
    yield from ((prefix + name, float(value)) for name, value in rule.statistics.items())
