"""A `clauses` block as a classifier: its predictions, its equivalent rule set and its input requirements."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from kbl.knowledge.derivation import (
    EXAMPLE_VARIABLE,
    VALUE_VARIABLE,
    bind_example,
    detect_cycle,
    make_attribute_goal,
    solve_for_examples,
    unfold_goals,
)
from kbl.knowledge.predicates import can_predict, get_provided_signatures, get_signatures
from kbl.knowledge.row_access import analyze_row_access
from kbl.knowledge.solutions import is_unknown_value, iter_constant_solutions, to_domain_value
from kbl.knowledge.translation import translate_to_conditions
from kbl.knowledge.view import KnowledgeView
from kbl.model.attributes import Attribute
from kbl.model.predictions import Predictions
from kbl.model.protocols import SupportsDiff, SupportsProve
from kbl.model.results import Result
from kbl.model.rules import Rule, RuleSet
from kbl.model.terms import Clause, Struct, is_ground, iter_called_goals, parse_constant
from kbl.support.errors import NotApplicable


def needs_example_names(kb: KnowledgeView, result: Result) -> bool:
    """Return whether `result`, with its dependencies attached, may refer to individual examples by name."""
    kb, conjunctions = _list_conjunctions(kb, result)
    for goals in conjunctions:
        if translate_to_conditions(kb, goals, EXAMPLE_VARIABLE, "true") is not None:
            continue
        access = analyze_row_access(kb, goals, EXAMPLE_VARIABLE)
        program = kb.engine.program
        rules = [*program.rules.get(signature, ()) for signature in access.predicates]
        provided_signatures = get_provided_signatures(kb)
        names_example = any(
            rule.head.signature in provided_signatures and is_ground(rule.head.args[0]) for rule in rules
        )
        reads_facts = not access.predicates.isdisjoint(program.facts)
        if access.reads_by_name or access.compares_names or names_example or reads_facts:
            return True
    return False


def reads_other_examples(kb: KnowledgeView, result: Result) -> bool:
    """Return whether `result`, with its dependencies attached, may need the examples to classify a new case."""
    kb, conjunctions = _list_conjunctions(kb, result)
    return any(analyze_row_access(kb, goals, EXAMPLE_VARIABLE).reads_other_rows for goals in conjunctions)


def _list_conjunctions(kb: KnowledgeView, result: Result) -> tuple[KnowledgeView, list[list[Struct]]]:
    """Return `kb` with the helper clauses of `result`, and the goals that applying `result` solves for each row."""
    conjunctions = [
        [make_attribute_goal(kb, attribute, EXAMPLE_VARIABLE, VALUE_VARIABLE)]
        for attribute in result.input_attributes
        if kb.is_derived(attribute) and not attribute.formula
    ]
    if isinstance(result, SupportsProve):
        kb = add_helper_clauses(kb, result)
        conjunctions += [
            [Struct("=", (EXAMPLE_VARIABLE, clause.head.args[0])), *clause.body]
            for clause in result.clauses
            if clause.head.args
        ]
    return kb, conjunctions


def _get_default_class(target: Attribute, clauses: Iterable[Clause]) -> str | None:
    """Return the class to predict where `clauses` prove nothing: the other one, if they name one of two classes."""
    classes = target.values
    head_classes = {bind_example(clause)[1] for clause in clauses}
    other_classes = [text for text in classes if parse_constant(text) not in head_classes]
    return other_classes[0] if len(classes) == 2 and len(head_classes) == len(other_classes) == 1 else None


def bind_to_target[K: KnowledgeView](kb: K, block: SupportsProve) -> tuple[K, Attribute, dict[int, Clause], str | None]:
    """Return `kb` with the helper clauses of `block`, the target, its clauses by number, and the default class."""
    target = kb.target
    signatures = get_signatures(target) if target else []
    clauses_by_number = {
        number: clause for number, clause in enumerate(block.clauses, 1) if clause.head.signature in signatures
    }
    if target is None or (block.clauses and not clauses_by_number):
        raise NotApplicable(f"the clauses of {block.name} do not define the target, so they predict nothing")
    target_clauses: Sequence[Clause] = list(clauses_by_number.values())
    if not target_clauses and (signature := kb.find_defining_predicate(target)):
        target_clauses = kb.definitions[signature]
    return add_helper_clauses(kb, block), target, clauses_by_number, _get_default_class(target, target_clauses)


def add_helper_clauses[K: KnowledgeView](kb: K, block: SupportsProve) -> K:
    """Return `kb` with the predicates that only `block` defines, if its bodies call any of them."""
    helpers = tuple(clause for clause in block.clauses if clause.head.signature not in kb.definitions)
    called_names = {
        goal.name for clause in block.clauses for part in clause.body for goal, _ in iter_called_goals(part)
    }
    is_helper_called = any(clause.head.name in called_names for clause in helpers)
    return replace(kb, theory=(*kb.theory, *helpers)) if is_helper_called else kb


def predict_by_clauses(kb: KnowledgeView, block: SupportsProve) -> Predictions:
    """Return the predictions of `block`. The first clause that proves a class decides; other rows get the default."""
    kb, target, clauses_by_number, default = bind_to_target(kb, block)
    outcome_indices = np.full(len(kb.table), -1, np.int32)  # negative while a row is undecided
    outcomes: list[tuple[int, str]] = []  # a clause number and a class
    with detect_cycle(f"the result {block.name}"):
        for number, clause in clauses_by_number.items():
            goals, value = bind_example(clause)
            rows_by_label = [
                (to_domain_value(target, term), rows)
                for rows, term in iter_constant_solutions(solve_for_examples(kb, goals, EXAMPLE_VARIABLE, value))
                if not is_unknown_value(target, term)
            ]
            for label, rows in sorted(rows_by_label, key=lambda pair: (target.codes.get(pair[0], -1), pair[0])):
                outcome_indices[rows[outcome_indices[rows] < 0]] = len(outcomes)
                outcomes.append((number, label))
    outcome_indices[outcome_indices < 0] = len(outcomes)
    labels = (*(label for _, label in outcomes), default)
    numbers = (*(number for number, _ in outcomes), None)
    return Predictions(outcome_indices, labels, (None,) * len(labels), numbers)


def unfold_to_rule_set(kb: KnowledgeView, block: SupportsProve) -> RuleSet | None:
    """Return a rule set equivalent to `block`, or None unless its clauses test only the example's attributes."""
    unfolded = unfold_with_clause_numbers(kb, block)
    return None if unfolded is None else unfolded[0]


def unfold_with_clause_numbers(kb: KnowledgeView, block: SupportsProve) -> tuple[RuleSet, list[int]] | None:
    """As `unfold_to_rule_set`, and also return the number of the clause that each rule came from."""
    kb, target, clauses_by_number, default = bind_to_target(kb, block)
    rules: list[Rule] = []
    clause_numbers: list[int] = []
    for number, clause in clauses_by_number.items():
        if (complexes := unfold_goals(kb, *bind_example(clause))) is None:
            return None
        clause_rules = [
            Rule(selectors, to_domain_value(target, value))
            for selectors, value in complexes
            if not is_unknown_value(target, value)
        ]
        rules += sorted(clause_rules, key=lambda rule: (target.codes.get(rule.label, -1), rule.label))
        clause_numbers += [number] * len(clause_rules)
    return RuleSet(target, tuple(rules), default, name=block.name, clauses=block.clauses), clause_numbers


def to_rule_set(kb: KnowledgeView, result: Result) -> RuleSet | None:
    """Return a rule set that predicts as `result` does, or None if it has none, as relational clauses do not."""
    if isinstance(result, SupportsDiff):
        rule_set = result.to_rule_set()
        return rule_set if rule_set.name == result.name else replace(rule_set, name=result.name)
    if isinstance(result, SupportsProve) and (can_predict(kb, result) or (kb.target and not result.clauses)):
        return unfold_to_rule_set(kb, result)
    return None
