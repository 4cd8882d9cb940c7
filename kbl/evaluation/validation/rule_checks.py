"""The test of whether the precision of a rule has fallen by more than chance.

The precision on the training examples is an estimate, and an optimistic one, since the learner chose the rule for it.
So it is first lowered to a pessimistic bound, as in C4.5, that grows with the size of the rule. Fisher's exact test
then compares the two samples, and Holm's method corrects for the number of rules.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kbl.evaluation.validation.baseline import Baseline, OutcomeBaseline
from kbl.evaluation.validation.statistics import (
    adjust_optional_p_values,
    compute_fisher_p_value,
    compute_wilson_interval,
)
from kbl.evaluation.validation.totals import Proportion, Totals, compute_proportion, sum_totals
from kbl.model.rules import Rule, RuleSet
from kbl.tasks.significance import SIGNIFICANCE_LEVEL

# The best of m candidates is about sqrt(2 ln m) standard errors too good, and ln m grows with the size of the rule.
# This is the squared z-score for each unit of size. `benchmarks/validation_errors.py` measures the resulting errors.
_SQUARED_Z_SCORE_PER_SIZE = 2.5


@dataclass(frozen=True)
class RuleCheck:
    """One rule on the new rows. A figure is None where it has no rows to rest on."""

    number: int | None  # from 1, and None for `else`
    rule: Rule
    counts: Mapping[str, Totals]  # the labelled rows that it decides, by class
    coverage: float  # the fraction of the labelled rows that it decides
    precision: Proportion | None
    train_coverage: float | None
    train_precision: float | None
    reference_precision: float | None
    expected_precision: float | None  # the figure that `precision` is tested against
    p_value: float | None = None  # corrected for the number of rules

    @property
    def example_count(self) -> int:
        return sum_totals(self.counts.values()).row_count

    @property
    def is_worse(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE_LEVEL

    def to_dict(self) -> dict[str, Any]:
        ci_lower, ci_upper = self.precision.interval if self.precision else (None, None)
        return {
            "rule": self.number,
            **self.rule.annotations,
            "class": self.rule.label,
            "examples": self.example_count,
            "coverage": self.coverage,
            "precision": self.precision and self.precision.rate,
            "ci_lower": ci_lower,
            "ci_upper": ci_upper,
            "train_coverage": self.train_coverage,
            "train_precision": self.train_precision,
            "reference_precision": self.reference_precision,
            "expected_precision": self.expected_precision,
            "p": self.p_value,
            "worse": self.is_worse,
        }


def check_rules(
    rules: RuleSet, outcome_counts: Sequence[Mapping[str, Totals]], baseline: Baseline
) -> tuple[RuleCheck, ...]:
    """Return the check of each rule and of `else`. `outcome_counts` has the labelled new rows of each, by class."""
    new_weight = sum(totals.weight for counts in outcome_counts for totals in counts.values())
    checks = []
    for index, rule in enumerate(rules.rules_with_default):
        is_default = index == len(rules.rules)
        counts, training, old = outcome_counts[index], baseline.training[index], baseline.outcomes[index]
        new_totals = sum_totals(counts.values())
        precision = compute_proportion((label in rule.classes, totals) for label, totals in counts.items())
        sample_size = _estimate_sample_size(old, new_totals)
        expected = None
        if (old_precision := _compute_precision(rule, old)) is not None:
            allowance = _compute_allowance(rule, old, sample_size)
            if is_default and old.is_optimistic:
                allowance = _compute_default_allowance(rules, baseline.training)
            expected = Proportion(max(0, old_precision - allowance), sample_size)
        p_value = None
        if precision and expected:
            p_value = compute_fisher_p_value(expected.rate, expected.sample_size, precision.rate, precision.sample_size)
        check = RuleCheck(
            number=None if is_default else index + 1,
            rule=rule,
            counts=counts,
            coverage=new_totals.weight / new_weight,
            precision=precision,
            train_coverage=training.weight / baseline.training_weight if baseline.training_weight else None,
            train_precision=_compute_precision(rule, training),
            reference_precision=_compute_precision(rule, old) if old.is_reference else None,
            expected_precision=expected.rate if expected else None,
            p_value=p_value,
        )
        checks.append(check)
    p_values = adjust_optional_p_values([check.p_value for check in checks])
    return tuple(replace(check, p_value=p_value) for check, p_value in zip(checks, p_values))


def _compute_precision(rule: Rule, outcome: OutcomeBaseline) -> float | None:
    return replace(rule, counts=outcome.counts).confidence


def _estimate_sample_size(outcome: OutcomeBaseline, new_totals: Totals) -> float:
    """Return the effective number of examples behind `outcome`."""
    if outcome.weight_per_example and new_totals.squared_weight != new_totals.weight:
        # Provenance has one figure for all rules. Weighted new rows show whether this rule's rows are heavier.
        return min(outcome.sample_size, outcome.weight / new_totals.weight_per_example)
    return outcome.sample_size


def _compute_allowance(rule: Rule, outcome: OutcomeBaseline, sample_size: float) -> float:
    """Return by how much the learner's selection of `rule` may have raised its precision on `outcome`."""
    precision = _compute_precision(rule, outcome)
    if precision is None or not outcome.is_optimistic:
        return 0
    lower_bound, _ = compute_wilson_interval(precision, sample_size, math.sqrt(_SQUARED_Z_SCORE_PER_SIZE * rule.size))
    return precision - lower_bound


def _compute_default_allowance(rules: RuleSet, outcomes: Sequence[OutcomeBaseline]) -> float:
    """Return the allowance of `else`, which has no selectors of its own.

    The examples that a rule got right by selection are errors that it took away from the later rules of other classes.
    Those rules divide them in proportion to their examples.
    """
    later_weights = defaultdict(float, {rules.default: outcomes[-1].weight})
    allowance = 0.0
    for rule, outcome in reversed(list(zip(rules.rules, outcomes))):
        if rule.label != rules.default:
            other_weight = sum(weight for label, weight in later_weights.items() if label != rule.label)
            allowance += _compute_allowance(rule, outcome, outcome.sample_size) * outcome.weight / other_weight
        later_weights[rule.label] += outcome.weight
    return allowance
