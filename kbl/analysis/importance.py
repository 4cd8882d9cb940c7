"""The importance of each column to a rule set, from its rules and their counts alone."""

from collections import Counter
from collections.abc import Mapping
from functools import cache

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.graphs import find_reachable
from kbl.model.attributes import Attribute
from kbl.model.predictions import Counts
from kbl.model.rules import RuleSet, include_operands


def compute_importances(kb: KnowledgeBase, rule_set: RuleSet) -> Mapping[str, float]:
    """Return the fraction of the decrease in Gini impurity that is due to each column that `rule_set` reads.

    A rule splits the examples that reach it into those that it decides and those that go on. The decrease is divided
    equally among the attributes that the rule tests, and a derived attribute's part among the columns that it reads.
    The result is empty if no rule decreases the impurity.
    """
    find_columns = cache(lambda attribute: _find_input_columns(kb, attribute))
    importances: Counter[str] = Counter()
    later_counts = Counter(rule_set.default_counts)
    for rule in reversed(rule_set.rules):
        decrease = _compute_gini_decrease(rule.counts, later_counts)
        later_counts.update(rule.counts)
        attributes = {selector.attribute.name: selector.attribute for selector in rule.selectors}.values()
        for names in map(find_columns, attributes):
            importances.update(dict.fromkeys(names, decrease / len(attributes) / max(1, len(names))))
    total = importances.total()
    return {name: importance / total for name, importance in importances.items()} if total else {}


def _compute_gini_decrease(left: Counts, right: Counts) -> float:
    """Return the decrease in impurity, weighted by the examples, from splitting them into `left` and `right`."""
    left_total, right_total = sum(left.values()), sum(right.values())
    if not (left_total and right_total):
        return 0
    differences = (left.get(label, 0) / left_total - right.get(label, 0) / right_total for label in {**left, **right})
    return left_total * right_total / (left_total + right_total) * sum(difference**2 for difference in differences)


def _find_input_columns(kb: KnowledgeBase, attribute: Attribute) -> list[str]:
    """Return the names of the recorded columns from which `attribute` gets its values."""
    names = set()
    for operand in include_operands([attribute]):
        if not kb.is_derived(operand):
            names.add(operand.name)
        elif not operand.formula and (signature := kb.find_defining_predicate(operand)):
            nodes = find_reachable(kb.dependencies, [("predicate", *signature)])
            names.update(node[1] for node in nodes if node[0] == "attribute" and node[1] in kb.source)
    return sorted(names)
