"""Diagrams of decision trees and rule lists: boxes for tests, ellipses for classes, rounded boxes for formulas."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import NamedTuple

from kbl.model.clamps import split_clamp
from kbl.model.formulas import Formula, split_sum
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import RuleSet
from kbl.output.display_text import (
    format_conditions,
    format_formula,
    format_leaf_examples,
    format_rule_statistics,
    is_weight,
)
from kbl.output.pictures.diagram import BLUE, PALETTE, PLACEHOLDER_STYLE, Diagram, NodeStyle
from kbl.output.tree_outline import make_outline
from kbl.support.text_layout import format_count

_MAX_TOP_DOWN_LEAVES = 10  # with more leaves than this, a tree reads better from left to right
_MAX_TERM_LINES = 12
_FORMULA_STYLE = NodeStyle("box", BLUE, "filled,rounded")


class _Conclusion(NamedTuple):
    style: NodeStyle
    heading: str | list[str]
    statistics: str


def make_tree_diagram(rules: RuleSet | NumericRuleSet, node_limit: int, is_weighted: bool) -> Diagram:
    assert rules.tree is not None
    outline = make_outline(rules.tree, node_limit, is_weighted)
    direction = "LR" if sum(not node.children for node in outline.nodes) > _MAX_TOP_DOWN_LEAVES else "TB"
    title = f"{rules.name}: tree for {rules.target.name}"
    diagram = Diagram(title, 2 * node_limit, [outline.summary], direction)  # each node may have a placeholder
    class_styles = _assign_class_styles(rules, (node.label for node in outline.nodes))
    for node in outline.nodes:
        if node.test is not None:
            diagram.add_node(node.index, NodeStyle(), node.test, [node.total_summary])
        elif isinstance(rules, NumericRuleSet):
            diagram.add_node(node.index, _FORMULA_STYLE, node.label, [node.total_summary])
        else:
            diagram.add_node(node.index, class_styles[node.label], node.label, [node.example_summary])
    for node in outline.nodes:
        for child in node.children:
            diagram.add_edge(node.index, child.index, child.branch_label)
        if node.hidden_count:
            placeholder = ("hidden", node.index)
            diagram.add_node(placeholder, PLACEHOLDER_STYLE, "", [format_count(node.hidden_count, "more node")])
            diagram.add_edge(node.index, placeholder, dot_attributes="style=dashed")
    return diagram


def make_rule_list_diagram(rules: RuleSet, node_limit: int, is_weighted: bool) -> Diagram:
    summary = f"{format_count(len(rules.rules), 'rule')}, size {rules.size:,}"
    total, _ = rules.count_training_examples()
    is_weighted = is_weighted or is_weight(total)
    if total and is_weighted:
        summary += "; the numbers are weights"
    class_styles = _assign_class_styles(rules, (rule.label for rule in rules.rules_with_default))
    conclusions = [
        _Conclusion(
            class_styles[rule.label],
            rule.label,
            format_leaf_examples(rule.label, rule.counts, is_weighted) if rule.counts else "",
        )
        for rule in rules.rules_with_default
    ]
    return _make_chain_diagram(rules, conclusions, summary, node_limit)


def make_numeric_rule_diagram(rules: NumericRuleSet, node_limit: int) -> Diagram:
    conclusions = [
        _Conclusion(_FORMULA_STYLE, _format_formula_lines(rule.formula), format_rule_statistics(rule))
        for rule in rules.rules_with_default
    ]
    return _make_chain_diagram(rules, conclusions, rules.describe_size(), node_limit)


def _format_formula_lines(formula: Formula) -> list[str]:
    """Return a line for each of the first terms of `formula`, and one for any limits around them."""
    inner, limits = split_clamp(formula)
    lines = [format_formula(text) for text, _ in split_sum(inner)]
    if len(lines) > _MAX_TERM_LINES:
        lines[_MAX_TERM_LINES - 1 :] = [f"… {format_count(len(lines) - _MAX_TERM_LINES + 1, 'more term')}"]
    return [*lines, f"({' and '.join(limits)})"] if limits else lines


def _make_chain_diagram(
    rules: RuleSet | NumericRuleSet, conclusions: Sequence[_Conclusion], summary: str, node_limit: int
) -> Diagram:
    """Return a chain of the rules in evaluation order. Each has an edge to its conclusion and one to the next rule."""
    visible_rules = rules.rules[: max(1, (node_limit - 1) // 2)]  # two nodes for each rule, and one for the default
    omitted_count = len(rules.rules) - len(visible_rules)
    if omitted_count:
        summary += f"; cut to the first {len(visible_rules)}"
    diagram = Diagram(f"{rules.name}: rules for {rules.target.name}", 2 * len(visible_rules) + 1, [summary])

    def add_conclusion_node(key: object, conclusion: _Conclusion) -> None:
        diagram.add_node(key, conclusion.style, conclusion.heading, [conclusion.statistics])

    for number, (first, *rest) in enumerate((format_conditions(rule.selectors) for rule in visible_rules), 1):
        diagram.add_node(number, NodeStyle(), [first, *(f"and {test}" for test in rest)], [f"rule {number}"])
        conclusion_key = ("conclusion", number)
        add_conclusion_node(conclusion_key, conclusions[number - 1])
        diagram.add_edge(number, conclusion_key, "holds")
        diagram.align_nodes([number, conclusion_key])
    if omitted_count:
        diagram.add_node(len(visible_rules) + 1, PLACEHOLDER_STYLE, "", [format_count(omitted_count, "more rule")])
    elif len(conclusions) > len(rules.rules):
        add_conclusion_node(len(visible_rules) + 1, conclusions[-1])
    else:
        diagram.add_node(len(visible_rules) + 1, PLACEHOLDER_STYLE, "no answer")
    for number in range(1, len(visible_rules) + 1):
        diagram.add_edge(number, number + 1, "else", "weight=10")
    return diagram


def _assign_class_styles(rules: RuleSet | NumericRuleSet, labels: Iterable[str]) -> dict[str, NodeStyle]:
    """Return a style for each class. Colours follow the target's value order, so they agree across diagrams."""
    classes = dict.fromkeys([*rules.target.values, *labels])
    return {label: NodeStyle("ellipse", colour) for label, colour in zip(classes, cycle(PALETTE))}
