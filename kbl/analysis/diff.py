"""The exact comparison of two results over all possible cases."""

from dataclasses import replace

from kbl.analysis import DEFAULT_SEARCH_BUDGET
from kbl.analysis.cases.constraints import find_refuted_constraints, remove_constraints
from kbl.analysis.cases.universe import Universe
from kbl.analysis.count_usage import list_actions
from kbl.analysis.diff_result import Diff
from kbl.analysis.empirical_diff import (
    diff_on_examples,
)
from kbl.analysis.region_search import RegionSearch, check_same_target, decide_equivalence
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import to_rule_set
from kbl.model.protocols import SupportsProve, SupportsRegression
from kbl.model.results import Result
from kbl.model.rules import RuleSet
from kbl.support.errors import LimitError
lazy from kbl.analysis.numeric_diff import diff_numeric_rules

_NO_ACTION = "no action"  # of a rule that counts a class without payoffs


def diff(
    kb: KnowledgeBase, left: Result, right: Result, obeys: bool = False, budget: float = DEFAULT_SEARCH_BUDGET
) -> Diff:
    """Compare two results on every case or, if `obeys`, on every case that `right` answers.

    Each of the three phases (ordinary cases, other cases, and counting) may take `budget` million steps. A field that
    is undecided by then is None.
    """
    if isinstance(left, SupportsRegression) or isinstance(right, SupportsRegression):
        return diff_numeric_rules(kb, left, right, obeys, budget)
    left_rules = to_rule_set(kb, left)
    right_rules = to_rule_set(kb, right)
    if left_rules is None or right_rules is None:
        result = left if left_rules is None else right
        subject = "relational clauses" if isinstance(result, SupportsProve) else "a model without rules"
        return diff_on_examples(kb, left, right, obeys, f"{subject} cannot be compared over all cases")
    check_same_target(left_rules, right_rules)
    refuted_constraints = find_refuted_constraints(kb)
    try:
        universe = Universe(remove_constraints(kb, refuted_constraints), [left_rules, right_rules])
    except LimitError as error:
        difference = diff_on_examples(kb, left_rules, right_rules, obeys, error.problems[0].message)
    else:
        search = RegionSearch(universe, left_rules, right_rules, is_policy=obeys, budget=budget)
        difference = search.compute_diff(refuted_constraints)
        if kb.payoffs and difference.equivalent and not obeys:
            difference = _compare_actions(difference, universe, (left_rules, right_rules), budget)
    return replace(difference, rule_sets=(left_rules, right_rules))


def _compare_actions(difference: Diff, universe: Universe, rule_sets: tuple[RuleSet, RuleSet], budget: float) -> Diff:
    """Return `difference` with the regions in which `rule_sets` have the same class and different payoff actions."""
    actions = [list_actions(rules, universe.kb.payoffs) for rules in rule_sets]
    if not any(map(any, actions)):
        return difference
    left, right = map(_replace_labels, rule_sets, actions)
    action_diff = RegionSearch(universe, left, right, is_policy=False, budget=budget).compute_diff(())
    class_pairs = {(region.left_rule, region.right_rule) for region in difference.apart}
    regions = [
        replace(region, counts={})  # an action is neither correct nor incorrect
        for region in (*action_diff.regions, *action_diff.apart)
        if (region.left_rule, region.right_rule) not in class_pairs
    ]
    same_actions = decide_equivalence(regions, action_diff.complete)
    notes = difference.notes
    if same_actions is None:
        notes += ("Whether the payoff actions are the same is undecided.",)
    return replace(difference, same_actions=same_actions, action_regions=tuple(regions), notes=notes)


def _replace_labels(rules: RuleSet, actions: list[str | None]) -> RuleSet:
    """Return `rules` with the conclusions `actions`, of which the last is that of `else`."""
    labels = [action or _NO_ACTION for action in actions]
    relabelled_rules = tuple(replace(rule, label=label) for rule, label in zip(rules.rules, labels))
    return replace(rules, rules=relabelled_rules, default=labels[-1] if rules.is_total else None)
