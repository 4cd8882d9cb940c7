"""A rule set without its redundant rules and selectors, proved to give the same answers."""

from dataclasses import replace

from kbl.analysis.auditor import Auditor
from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.universe import Universe
from kbl.analysis.diff import diff
from kbl.knowledge.base import KnowledgeBase
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import RuleSet
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import LimitError


def clean_rules(
    universe: Universe, rules: RuleSet, numeric_rules: NumericRuleSet | None, budget: float, minimal_rules: RuleMask = 0
) -> RuleSet | NumericRuleSet:
    """Return `rules`, or the `numeric_rules` that they stand for, without redundant rules and selectors.

    The selectors of `minimal_rules` are known to be needed.
    Raise `LimitError` unless `diff` proves the result identical.
    """
    auditor = Auditor(universe, rules, budget, minimal_rules)
    auditor.remove_redundancy()
    original = numeric_rules or rules
    if auditor.select_kept_rules(rules.rules) == rules.rules:
        return original
    cleaned: RuleSet | NumericRuleSet
    if numeric_rules:
        cleaned = replace(numeric_rules, rules=auditor.select_kept_rules(numeric_rules.rules), trace=())
        cleaned = _update_statistics(universe.kb, numeric_rules, cleaned)
    else:
        cleaned = replace(rules, rules=auditor.select_kept_rules(rules.rules), tree=None, clauses=(), trace=())
        if not auditor.depends_on_counts:  # otherwise each rule decides the same cases as before
            cleaned = _update_counts(universe.kb, rules, cleaned)
    proof = diff(universe.kb, original, cleaned, budget=budget)
    if not proof.identical or proof.same_actions is False:
        message = f"the cleaned {format_word(rules.name)} could not be proved equivalent"
        raise LimitError(message, hint=f"raise {format_parameter('budget')}")
    note = f"Cleaned from size {original.size:,}, and proved to give the same answer in every case."
    return replace(cleaned, notes=(note, *proof.constraint_use.format_notes()))


def _recount_if_current[S: (RuleSet, NumericRuleSet)](kb: KnowledgeBase, original: S, cleaned: S) -> S | None:
    """Return `cleaned` recounted if the counts of `original` match the examples, and otherwise None."""
    if not all(attribute.name in kb.source for attribute in original.attributes if not kb.is_derived(attribute)):
        return None
    table = kb.get_table_with(original.tested_attributes)
    return cleaned.recount(table) if original.recount(table) == original else None


def _update_statistics(kb: KnowledgeBase, original: NumericRuleSet, cleaned: NumericRuleSet) -> NumericRuleSet:
    """As `_update_counts`, for the formulas of the rules that changed."""
    changed_formulas = {rule.formula for rule in original.rules if rule not in cleaned.rules}
    return _recount_if_current(kb, original, cleaned) or cleaned.with_rules(
        replace(rule, example_count=None, rmse=None) if rule.formula in changed_formulas else rule
        for rule in cleaned.rules_with_default
    )


def _update_counts(kb: KnowledgeBase, original: RuleSet, cleaned: RuleSet) -> RuleSet:
    """Recount `cleaned` if the counts of `original` match the examples. Otherwise clear those of changed classes."""
    if recounted := _recount_if_current(kb, original, cleaned):
        return recounted
    cleaned_rules = set(cleaned.rules)
    changed_labels = {rule.label for rule in original.rules if rule not in cleaned_rules}
    rules = tuple(replace(rule, counts={}) if rule.label in changed_labels else rule for rule in cleaned.rules)
    default_counts = {} if cleaned.default in changed_labels else cleaned.default_counts
    return replace(cleaned, rules=rules, default_counts=default_counts)
