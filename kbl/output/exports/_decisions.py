"""A result as an ordered list of conditions, each with the outcome that `predict` reports for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kbl.model.formulas import Formula
from kbl.model.literals import format_word, quote
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.model.payoffs import Payoffs
from kbl.model.predictions import Predictions
from kbl.model.protocols import SupportsNumericRules
from kbl.model.results import Result
from kbl.model.rules import Rule, RuleSet, round_count


@dataclass(frozen=True)
class Outcome:
    rule: Rule | NumericRule | None  # None if a partial rule set gives no answer
    number: int | None  # of the rule, or of the clause that it was unfolded from; None for `else`
    action: str | None = None

    @property
    def label(self) -> str | None:
        return self.rule.label if isinstance(self.rule, Rule) else None

    @property
    def confidence(self) -> float | None:
        return self.rule.confidence if isinstance(self.rule, Rule) else None

    @property
    def formula(self) -> Formula | None:
        return self.rule.formula if isinstance(self.rule, NumericRule) else None

    @property
    def rmse(self) -> float | None:
        return self.rule.rmse if isinstance(self.rule, NumericRule) else None

    @property
    def conclusion(self) -> str | None:
        """The class, or the text of the formula."""
        return str(self.formula) if self.formula else self.label

    @property
    def example_weight(self) -> float | None:
        """The total weight of the training examples that the rule decides."""
        if isinstance(self.rule, Rule):
            return round_count(sum(self.rule.counts.values()))
        return self.rule.example_count if self.rule else None

    def format_annotations(self) -> str:
        """Return the rule's number, name and note as one line for a comment. Control characters are escaped."""
        assert self.rule is not None
        parts = [f"rule {self.number}" if self.number else "else"]
        if self.rule.name:
            parts.append(format_word(self.rule.name))
        if self.rule.note:
            parts.append(f"note {quote(self.rule.note)}")
        return ", ".join(parts)


@dataclass(frozen=True)
class DecisionList:
    rule_set: RuleSet | NumericRuleSet
    outcomes: Sequence[Outcome]  # one for each rule, then one for `else`
    has_actions: bool = False

    @property
    def is_numeric(self) -> bool:
        """Whether the rules conclude formulas."""
        return isinstance(self.rule_set, SupportsNumericRules)

    @property
    def is_total(self) -> bool:
        return self.outcomes[-1].rule is not None

    @property
    def annotated_outcomes(self) -> list[Outcome]:
        """The outcomes whose rule has a name or a note."""
        return [outcome for outcome in self.outcomes if outcome.rule and outcome.rule.annotations]


def build_decision_list(
    result: Result, rule_set: RuleSet, payoffs: Payoffs | None, clause_numbers: Sequence[int] | None = None
) -> DecisionList:
    """Return the outcomes of `rule_set`, which predicts as `result` does. `clause_numbers` has one for each rule."""
    rules = [*rule_set.rules, rule_set.default_rule]
    predictions = Predictions(
        rule_indices=np.arange(len(rules)),
        labels=tuple(rule.label if rule else None for rule in rules),
        confidences=tuple(rule.confidence if rule else None for rule in rules),
        numbers=None if clause_numbers is None else (*clause_numbers, None),
    )
    actions = payoffs.choose_actions(result, predictions) if payoffs else [None] * len(rules)
    outcomes = list(map(Outcome, rules, predictions.rule_numbers, actions, strict=True))
    return DecisionList(rule_set, outcomes, has_actions=payoffs is not None)


def build_numeric_decision_list(rule_set: NumericRuleSet) -> DecisionList:
    outcomes = [Outcome(rule, number) for number, rule in enumerate(rule_set.rules, 1)]
    return DecisionList(rule_set, [*outcomes, Outcome(rule_set.default, None)])
