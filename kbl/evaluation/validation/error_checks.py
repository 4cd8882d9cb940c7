"""The test of whether the error of a numeric rule has grown by more than chance.

The error on the training examples is optimistic, since the learner fitted the rule to them. So it is first raised to
Akaike's final prediction error, for the constants and conditions of the rule. An F-test then compares the two mean
squared errors, with degrees of freedom that are reduced for heavy tails, and Holm's method corrects
for the number of rules.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

lazy from scipy.special import fdtrc

from kbl.evaluation.validation.error_sums import ErrorSums, compute_degrees_of_freedom
from kbl.evaluation.validation.statistics import adjust_optional_p_values
from kbl.model.formulas import Formula, Operand
from kbl.model.numeric_rules import NumericRule, NumericRuleSet
from kbl.tasks.significance import SIGNIFICANCE_LEVEL

# A term or a condition is the best of many candidates, so it fits more noise than one parameter does.
# `benchmarks/numeric_validation_errors.py` measures the resulting errors.
_PARAMETERS_PER_CONSTANT = 2
_PARAMETERS_PER_CONDITION = 3
_PRIOR_EXAMPLE_COUNT = 3  # with the error of the whole model, since a rule's examples may have missed a rare large one
_ROUNDING_ERROR = 1e-9  # relative to the target's values; a smaller error has not grown


@dataclass(frozen=True)
class ErrorBaseline:
    """The rows that one rule answered before."""

    rmse: float
    weight: float
    sample_size: float  # the effective one
    is_optimistic: bool  # the rule may have been fitted to these rows
    is_reference: bool = False


@dataclass(frozen=True)
class ErrorCheck:
    """One numeric rule on the new rows. A figure is None where it has no rows to rest on."""

    number: int | None  # from 1, and None for `else`
    rule: NumericRule
    errors: ErrorSums
    coverage: float  # the fraction of the scored rows that it answers
    train_coverage: float | None
    train_rmse: float | None
    reference_rmse: float | None
    expected_rmse: float | None  # the figure that the RMSE is tested against
    p_value: float | None  # corrected for the number of rules

    @property
    def example_count(self) -> int:
        return int(self.errors.row_count)

    @property
    def is_worse(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE_LEVEL

    @property
    def earlier_rmse(self) -> float | None:
        return self.train_rmse if self.reference_rmse is None else self.reference_rmse

    def to_dict(self) -> dict[str, Any]:
        ci_lower, ci_upper = self.errors.rmse_interval or (None, None)
        return {
            "rule": self.number,
            **self.rule.annotations,
            "formula": str(self.rule.formula),
            "examples": self.example_count,
            "coverage": self.coverage,
            "rmse": self.errors.rmse,
            "ci_lower": ci_lower,
            "ci_upper": ci_upper,
            "mae": self.errors.mae,
            "bias": self.errors.bias,
            "train_coverage": self.train_coverage,
            "train_rmse": self.train_rmse,
            "reference_rmse": self.reference_rmse,
            "expected_rmse": self.expected_rmse,
            "p": self.p_value,
            "worse": self.is_worse,
        }


type ErrorBaselines = Sequence[ErrorBaseline | None]  # for each rule and `else`


def compute_pooled_rmse(baselines: ErrorBaselines) -> float | None:
    known = [baseline for baseline in baselines if baseline]
    return math.sqrt(fmean([item.rmse**2 for item in known], [item.weight for item in known])) if known else None


def check_errors(
    rules: NumericRuleSet, new_errors: Sequence[ErrorSums], training: ErrorBaselines, baselines: ErrorBaselines
) -> tuple[ErrorCheck, ...]:
    """Return the check of each rule and of `else` against `baselines`: those of `training`, or of a reference table."""
    new_weights = [errors.weight for errors in new_errors]
    new_weight, training_weight = sum(new_weights), sum(outcome.weight for outcome in training if outcome)
    pooled_kurtosis = fmean([errors.kurtosis for errors in new_errors], new_weights)
    pooled_rmse = compute_pooled_rmse(baselines) or 0.0
    parameter_counts = _count_parameters(rules)
    checks = []
    for index, rule in enumerate(rules.rules_with_default):
        errors, trained, old = new_errors[index], training[index], baselines[index]
        expected = _remove_optimism(old, parameter_counts[index], pooled_rmse) if old else None
        check = ErrorCheck(
            number=index + 1 if index < len(rules.rules) else None,
            rule=rule,
            errors=errors,
            coverage=errors.weight / new_weight,
            train_coverage=trained.weight / training_weight if trained else None,
            train_rmse=trained.rmse if trained else None,
            reference_rmse=old.rmse if old and old.is_reference else None,
            expected_rmse=expected.rmse if expected else None,
            p_value=_test_growth(expected, errors, max(errors.kurtosis, pooled_kurtosis)) if expected else None,
        )
        checks.append(check)
    p_values = adjust_optional_p_values([check.p_value for check in checks])
    return tuple(replace(check, p_value=p_value) for check, p_value in zip(checks, p_values))


def _count_parameters(rules: NumericRuleSet) -> list[float]:
    """Return the effective number of fitted parameters of each rule. `else` is charged the mean of the conditions."""
    condition_sizes = [float(sum(selector.size for selector in rule.selectors)) for rule in rules.rules]
    condition_sizes.append(fmean(condition_sizes or [0]))
    return [
        _PARAMETERS_PER_CONSTANT * _count_constants(rule.formula) + _PARAMETERS_PER_CONDITION * size
        for rule, size in zip(rules.rules_with_default, condition_sizes)
    ]


def _count_constants(operand: Operand) -> int:
    if isinstance(operand, Formula):
        return sum(map(_count_constants, operand.operands))
    return isinstance(operand, int | float)


def _remove_optimism(old: ErrorBaseline, parameter_count: float, pooled_rmse: float) -> ErrorBaseline | None:
    """Return the error to expect on new rows, or None if the rule could have fitted all its examples by chance."""
    fitted_count = parameter_count if old.is_optimistic else 0
    free_count = old.sample_size - fitted_count
    if free_count < 1:
        return None
    variance = (
        old.rmse**2 * (old.sample_size + fitted_count) / free_count + _PRIOR_EXAMPLE_COUNT * pooled_rmse**2 / free_count
    )
    return replace(old, rmse=math.sqrt(variance), sample_size=free_count, is_optimistic=False)


def _test_growth(expected: ErrorBaseline, errors: ErrorSums, kurtosis: float) -> float | None:
    """Return the one-sided p-value of the hypothesis that `errors` are no larger than `expected`."""
    if errors.rmse is None or errors.mean_actual is None:
        return None
    max_rmse = max(expected.rmse, _ROUNDING_ERROR * abs(errors.mean_actual))
    if not (errors.rmse and max_rmse):
        return 0.0 if errors.rmse else 1.0
    degrees = (compute_degrees_of_freedom(size, kurtosis) for size in (errors.sample_size, expected.sample_size))
    ratio = errors.rmse / max_rmse
    return float(fdtrc(*degrees, ratio * ratio))
