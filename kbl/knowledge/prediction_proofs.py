"""Expansion of the `predicted` and `decided_by` goals of a proof to the deciding rule and its conditions."""

from collections.abc import Sequence
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.case_scope import select_cases
from kbl.knowledge.cell_relations import ExampleRelation
from kbl.knowledge.clause_classifier import add_helper_clauses
from kbl.knowledge.derivation import make_explanation_goal
from kbl.knowledge.predicates import get_example_term
from kbl.logic.unification import resolve, unify
from kbl.model.attributes import Attribute
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.predictions import Predictions
from kbl.model.proofs import Proof
from kbl.model.protocols import SupportsDiff, SupportsNumericRules, SupportsProve
from kbl.model.results import Result
from kbl.model.rules import Rule
from kbl.model.terms import Clause, Struct, Term, Var, parse_constant

_PREDICTION_SIGNATURES = frozenset({("predicted", 3), ("decided_by", 3)})


def expand_predictions(kb: KnowledgeBase, proofs: Sequence[Proof]) -> list[Proof]:
    """Return `proofs`, in which each prediction that holds has its rule as its reason and its conditions below it."""
    expander = _PredictionExpander(kb)
    return [expander.expand(proof) for proof in proofs]


def prove_clause(cases: KnowledgeBase, clause: Clause, row: int, label: str) -> Proof | None:
    """Return the proof that `clause` gives `row` the class `label`, or None if it is a fact."""
    if not clause.body:
        return None
    goal = Struct(clause.head.name, (get_example_term(cases, row), parse_constant(label))[: len(clause.head.args)])
    body = resolve(Struct("body", clause.body), unify(clause.head, goal) or {})
    assert isinstance(body, Struct)
    with select_cases(cases.table, [row]):
        return cases.engine.prove([part for part in body.args if isinstance(part, Struct)])


class _PredictionExpander:
    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._examples = ExampleRelation(kb.table)
        self._results: dict[Term, Result] = {parse_constant(name): result for name, result in kb.results.items()}
        self._predictions: dict[str, Predictions] = {}
        self._expanded: dict[Proof, Proof] = {}  # a shared node stays shared

    def expand(self, root: Proof) -> Proof:
        """Rebuild the nodes in postorder, without recursion, since a proof may be very deep."""
        stack = [root]
        while stack:
            node = stack[-1]
            if unexpanded := [child for child in node.children if child not in self._expanded]:
                stack += unexpanded
                continue
            stack.pop()
            if node not in self._expanded:
                self._expanded[node] = self._expand_node(node)
        return self._expanded[root]

    def _expand_node(self, node: Proof) -> Proof:
        signature = node.goal.signature
        if node.holds and signature in _PREDICTION_SIGNATURES and signature not in self._kb.definitions:
            result = self._results.get(node.goal.args[0])
            row = self._examples.find_row(node.goal.args[1])
            if result is not None and row is not None:
                return self._explain_prediction(node, result, row)
        children = tuple(self._expanded[child] for child in node.children)
        return node if children == node.children else replace(node, children=children)

    def _explain_prediction(self, node: Proof, result: Result, row: int) -> Proof:
        if isinstance(result, SupportsProve):
            predictions = self._predict(result.name, result)
            outcome = predictions.rule_indices[row]
            number, label = predictions.rule_numbers[outcome], predictions.labels[outcome]
            if number is None or label is None:
                return replace(node, reason="by default, since no clause proves a class")
            clause = result.clauses[number - 1]
            proof = prove_clause(add_helper_clauses(self._kb, result), clause, row, label)
            conditions = [] if proof is None else proof.get_conditions() if len(clause.body) > 1 else [proof]
            return replace(node, reason=f"by clause {number}, {clause}", children=tuple(conditions))
        if isinstance(result, SupportsNumericRules):
            return self._explain_value(node, result.to_numeric_rules(), row)
        if not isinstance(result, SupportsDiff):
            return node
        rule_set = result.to_rule_set()
        index = int(self._predict(result.name, rule_set).rule_indices[row])
        rule = replace(rule_set.rules_with_default[index], counts={})
        return self._attach_rule(node, rule, index + 1 if index < len(rule_set.rules) else None, row)

    def _explain_value(self, node: Proof, rules: NumericRuleSet, row: int) -> Proof:
        """Return `node` with the deciding rule, its conditions, and the other cells that its formula reads."""
        index = int(self._predict(rules.name, rules.to_decision_list()).rule_indices[row])
        rule = replace(rules.rules_with_default[index], example_count=None, rmse=None)
        node = self._attach_rule(node, rule, index + 1 if index < len(rules.rules) else None, row)
        tested_names = {selector.attribute.name for selector in rule.selectors}
        operands = {item.name: item for item in rule.formula.iter_attributes() if item.name not in tested_names}
        cells = (self._prove_cell(attribute, row, "in the formula") for attribute in operands.values())
        return replace(node, children=(*node.children, *cells))

    def _attach_rule(self, node: Proof, rule: Rule | NumericRule, number: int | None, row: int) -> Proof:
        if number is None:
            return replace(node, reason=f"no rule covers it, so {rule.format_statement(is_default=True)}")
        children = tuple(self._prove_cell(selector.attribute, row, f"so {selector}") for selector in rule.selectors)
        return replace(node, reason=f"by rule {number}, {rule}", children=children)

    def _predict(self, name: str, model: Result) -> Predictions:
        if name not in self._predictions:
            self._predictions[name] = self._kb.predict(model)
        return self._predictions[name]

    def _prove_cell(self, attribute: Attribute, row: int, reason: str) -> Proof:
        """Return a node for the value of `attribute`, with its proof if clauses derive it."""
        kb = self._kb
        example = get_example_term(kb, row)
        value = kb.get_column(attribute).format_cell(row)
        if value is None:
            return Proof(Struct("not", (Struct(attribute.name, (example, Var("_"))),)), reason=reason)
        goal = Struct(attribute.name, (example, parse_constant(value)))
        is_proved_by_clauses = kb.is_derived(attribute) and not attribute.formula
        if is_proved_by_clauses and (proof := kb.engine.prove([make_explanation_goal(kb, attribute, row)])):
            return replace(proof, reason=reason)
        return Proof(goal, reason=reason)
