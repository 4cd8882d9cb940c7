"""Explanation of a prediction: the deciding rule, and the minimal change of a class or the terms of a value."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import indent

import numpy as np

from kbl.analysis.cases.constraints import (
    ConstraintUse,
    find_refuted_constraints,
    find_related_constraints,
    remove_constraints,
)
from kbl.analysis.cases.numeric_universe import predict_example_values
from kbl.analysis.cases.observed_cases import get_column_or_unknown, get_true_labels, predict_examples
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.class_names import validate_class
from kbl.analysis.counterfactuals import Counterfactual, CounterfactualSearch
from kbl.analysis.explanation import Derivation, Explanation
from kbl.analysis.numeric_explanation import Contribution, NumericExplanation
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.case_scope import select_cases
from kbl.knowledge.clause_classifier import add_helper_clauses, to_rule_set
from kbl.knowledge.derivation import make_explanation_goal
from kbl.knowledge.prediction_proofs import prove_clause
from kbl.logic.proofs.failure_analysis import find_closest_proof
from kbl.model.attributes import Attribute
from kbl.model.clamps import split_clamp
from kbl.model.formulas import Formula, split_sum
from kbl.model.literals import format_word
from kbl.model.numeric_predictions import NumericPredictions
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.predictions import Decision, Predictions
from kbl.model.protocols import (
    SupportsDiff,
    SupportsExplain,
    SupportsNumericRules,
    SupportsPredict,
    SupportsProve,
    SupportsRegression,
)
from kbl.model.results import Result
from kbl.model.rounded_numbers import to_optional
from kbl.model.rules import RuleSet, include_operands
from kbl.model.tables import Table
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import LimitError, NotApplicable

_MAX_SIMILAR_EXAMPLES = 5


def explain(
    kb: KnowledgeBase, result: Result, row: int, cases: KnowledgeBase | None = None, as_class: str | None = None
) -> Explanation:
    """Explain `row` of `cases` (default: the examples). The change leads to `as_class`, or to any other class."""
    cases = cases or kb
    if isinstance(result, SupportsRegression):
        if isinstance(result, SupportsExplain):
            return _explain_value_without_rules(result, row, cases)
        assert isinstance(result, SupportsNumericRules)  # the workbench refuses any other model type
        return _explain_value(kb, result.to_numeric_rules(), row, cases, as_class)
    predictions = cases.predict(result)
    outcome = int(predictions.rule_indices[row])
    label = predictions.labels[outcome]
    rule_number = predictions.rule_numbers[outcome]
    target = kb.get_target_of(result)
    assert target is not None

    proof = None
    if isinstance(result, SupportsProve):
        input_attributes = kb.attach_dependencies(result).input_attributes
        decision = Decision(None, tuple(attribute for attribute in input_attributes if attribute.name != target.name))
        if rule_number is not None and label is not None:
            clause = result.clauses[rule_number - 1]
            decision = replace(decision, statement=str(clause))
            proof = prove_clause(add_helper_clauses(cases, result), clause, row, label)
    else:
        assert isinstance(result, SupportsExplain) and isinstance(result, SupportsPredict)
        input_attributes = result.input_attributes
        decision = result.explain_row(cases.get_table_with(result.tested_attributes), row)

    case, derivations = _describe_case(cases, row, input_attributes, decision.consulted_attributes)
    refuted_constraints = find_refuted_constraints(kb, cases)
    consistent_cases = remove_constraints(cases, refuted_constraints)
    rules = to_rule_set(cases, result)
    change, notes = _find_counterfactual(consistent_cases, rules, row, label=label, target=target, as_class=as_class)
    assumed_constraints = find_related_constraints(consistent_cases, rules.iter_selectors()) if rules else ()
    recorded = get_true_labels(cases, target).format_cell(row)
    deciding_rule = None
    if rules and isinstance(result, SupportsDiff) and label is not None:
        deciding_rule = rules.rules[rule_number - 1] if rule_number else rules.default_rule
    similar_examples: tuple[str, ...] = ()
    if label is not None and predictions.has_rules:
        example_predictions = predictions if cases is kb else predict_examples(kb, result)
        similar_examples = _find_similar_examples(kb, example_predictions, rule_number, row if cases is kb else None)
    return Explanation(
        name=result.name,
        example=cases.table.get_row_name(row),
        case=case,
        target=target.name,
        label=label,
        recorded=recorded,
        is_correct=recorded is not None and target.is_within(recorded, label),
        rule_name=deciding_rule.name if deciding_rule else None,
        rule_note=deciding_rule.note if deciding_rule else None,
        rule=rule_number,
        statement=decision.statement,
        selectors=decision.selectors,
        counts=decision.counts,
        weighted=kb.table.weights is not None or _is_learned_with_weights(result),
        proof=proof,
        near_misses=decision.near_misses,
        confidence=predictions.confidences[outcome],
        similar_examples=similar_examples,
        derivations=derivations,
        change=change,
        constraint_use=ConstraintUse(assumed_constraints, refuted_constraints),
        notes=tuple(notes),
    )


def _explain_value(
    kb: KnowledgeBase, rules: NumericRuleSet, row: int, cases: KnowledgeBase, as_class: str | None
) -> NumericExplanation:
    if as_class is not None:
        message = f"{format_parameter('as_class')} needs a model of classes, and {rules.name} predicts a number"
        raise NotApplicable(message, hint="without it, explain gives the contribution of each term")
    table = cases.get_table_with(rules.tested_attributes).take(np.array([row]))
    predictions = rules.predict_values(table)
    index, rule_number = int(predictions.rule_indices[0]), predictions.rules[0]
    rule = rules.rules[index] if rule_number else rules.default
    decision = rules.to_decision_list().explain_row(table, 0)
    consulted_attributes = (*decision.consulted_attributes, *(rule.formula.iter_attributes() if rule else ()))
    case, derivations = _describe_case(cases, row, rules.input_attributes, consulted_attributes)
    similar_examples: tuple[str, ...] = ()
    if rule and rules.rules:
        example_predictions = predict_example_values(kb, rules)
        similar_examples = _find_similar_examples(kb, example_predictions, rule_number, row if cases is kb else None)
    return NumericExplanation(
        name=rules.name,
        example=cases.table.get_row_name(row),
        case=case,
        target=rules.target.name,
        label=None,
        value=to_optional(predictions.values[0]),
        recorded=None,
        recorded_value=to_optional(get_true_labels(cases, rules.target).data[row]),
        rule=rule_number,
        deciding_rule=rule,
        is_single_formula=rule is not None and not rules.rules,
        rule_name=rule.name if rule else None,
        rule_note=rule.note if rule else None,
        statement=rule.format_statement(is_default=rule_number is None) if rule else None,
        selectors=decision.selectors,
        terms=tuple(_iter_contributions(rule.formula, table)) if rule else (),
        near_misses=decision.near_misses,
        similar_examples=similar_examples,
        derivations=derivations,
    )


def _explain_value_without_rules(result: Result, row: int, cases: KnowledgeBase) -> NumericExplanation:
    assert isinstance(result, SupportsRegression) and isinstance(result, SupportsExplain)
    table = cases.get_table_with(result.tested_attributes).take(np.array([row]))
    decision = result.explain_row(table, 0)
    case, derivations = _describe_case(cases, row, result.input_attributes, decision.consulted_attributes)
    return NumericExplanation(
        name=result.name,
        example=cases.table.get_row_name(row),
        case=case,
        target=result.target.name,
        label=None,
        value=to_optional(result.predict_values(table).values[0]),
        recorded=None,
        recorded_value=to_optional(get_true_labels(cases, result.target).data[row]),
        rule=None,
        deciding_rule=None,
        is_single_formula=False,
        statement=decision.statement,
        terms=(),
        derivations=derivations,
    )


def _iter_contributions(formula: Formula, table: Table) -> Iterator[Contribution]:
    """Yield the value of each term of `formula` in the only row of `table`, and the effect of any limit."""
    inner, limits = split_clamp(formula)
    for text, term in split_sum(inner):
        names = dict.fromkeys(attribute.name for attribute in term.iter_attributes())
        yield Contribution(text, to_optional(term.evaluate(table.get_column).item()), tuple(names))
    if correction := to_optional(formula.evaluate(table.get_column).item() - inner.evaluate(table.get_column).item()):
        yield Contribution(f"({' and '.join(limits)})", correction, ())


def _describe_case(
    cases: KnowledgeBase, row: int, input_attributes: Sequence[Attribute], consulted_attributes: Sequence[Attribute]
) -> tuple[Witness, tuple[Derivation, ...]]:
    """Return the values of `row`, and how it gets those of the derived attributes that were consulted."""
    consulted = include_operands(consulted_attributes)
    columns = {attribute.name: get_column_or_unknown(cases, attribute) for attribute in [*input_attributes, *consulted]}
    case = Witness(columns, row)
    return case, tuple(explain_derived_value(cases, case, item) for item in consulted if cases.is_derived(item))


def _is_learned_with_weights(result: Result) -> bool:
    """Return whether the summary note of `result` gives a total weight, as it does after learning with weights."""
    return bool(result.provenance and result.notes and " of total weight " in result.notes[0])


def _find_similar_examples(
    kb: KnowledgeBase, predictions: Predictions | NumericPredictions, rule_number: int | None, excluded_row: int | None
) -> tuple[str, ...]:
    """Return the names of the first examples that the rule decides, except `excluded_row`."""
    rows = np.flatnonzero(np.equal(predictions.rules, np.array(rule_number, object)))[: _MAX_SIMILAR_EXAMPLES + 1]
    return tuple(kb.table.get_row_name(row) for row in rows if row != excluded_row)[:_MAX_SIMILAR_EXAMPLES]


def explain_derived_value(cases: KnowledgeBase, case: Witness, attribute: Attribute) -> Derivation:
    """Return how `case`, a row of `cases`, gets its value of the derived `attribute`."""
    value = case.format_assignment(attribute.name)
    if attribute.formula:
        operands = ", ".join(
            dict.fromkeys(case.format_assignment(operand.name) for operand in attribute.formula.iter_attributes())
        )
        text = f"{value}, from {attribute.formula}"
        return Derivation(attribute.name, f"{text} with {operands}" if operands else text)
    with select_cases(cases.table, [case.row]):
        proof = find_closest_proof(cases.engine, make_explanation_goal(cases, attribute, case.row))
    return Derivation(attribute.name, f"{value}, because\n{indent(str(proof), '  ')}", proof)


def _find_counterfactual(
    cases: KnowledgeBase, rules: RuleSet | None, row: int, label: str | None, target: Attribute, as_class: str | None
) -> tuple[Counterfactual | None, list[str]]:
    """Return the minimal change of `row`, or None, and notes on its limits or its absence."""
    validate_class(target, rules, as_class)
    if as_class is not None and target.is_within(label, as_class):
        return None, [f"It needs no change to get {format_word(as_class)}."]
    if rules is None:
        return None, ["No change was looked for, because the model does not unfold to selectors."]
    rule_labels = [rule.label for rule in rules.rules_with_default]
    if as_class is None:
        target_labels = {other for other in rule_labels if not target.are_compatible(other, label)}
    else:
        target_labels = {other for other in rule_labels if target.is_within(other, as_class)}
    try:
        search = CounterfactualSearch(cases, rules, row, target_labels)
    except LimitError as error:
        return None, [f"No change was looked for, because {error.problems[0].message}."]
    notes = []
    if search.immutable_names:
        notes.append(f"Immutable, so not changed: {', '.join(map(format_word, search.immutable_names))}.")
    if change := search.find_minimal_change():
        return change, notes if change.is_minimal else [*notes, *search.universe.notes]
    outcome = "another class" if as_class is None else format_word(as_class)
    if search.is_undecided:
        return None, [f"No change that gives {outcome} was found within the budget.", *notes]
    return None, [f"No change gives {outcome}.", *notes]
