"""The comparison of a numeric rule set's errors on new rows with their baseline, and its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kbl.evaluation.validation import text_format
from kbl.evaluation.validation.baseline import get_stored_weight_per_example
from kbl.evaluation.validation.error_checks import ErrorBaseline, ErrorBaselines, ErrorCheck
from kbl.evaluation.validation.error_sums import ErrorSums
from kbl.evaluation.validation.groups import GroupErrors, Grouping
from kbl.evaluation.validation.residual_sample import ResidualSample
from kbl.evaluation.validation.result import BaseValidation
from kbl.evaluation.validation.table_summary import TableSummary
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rounded_numbers import format_distinct, format_rounded
from kbl.support.text_layout import format_count

_STATISTIC_TOLERANCE = 1e-3  # relative; a rule's RMSE is stored with four digits


@dataclass(frozen=True, repr=False, kw_only=True)
class NumericValidation(BaseValidation[NumericRuleSet, ErrorCheck, GroupErrors]):
    """A numeric rule set on new rows. Its errors are those of the labelled rows that it answers."""

    errors: ErrorSums
    r2: float | None
    train_rmse: float | None
    residuals: ResidualSample = field(compare=False)

    _TESTED_METRIC = "error"

    def _format_score(self) -> str:
        if self.errors.rmse is None:
            return ""
        text = f": RMSE {format_rounded(self.errors.rmse)} ({text_format.format_rmse_interval(self.errors)})"
        if self.train_rmse is not None:
            text += f", and {format_rounded(self.train_rmse)} in training"
        r2 = "" if self.r2 is None else f"R² {self.r2:z.3f}, "
        return f"{text}; {r2}MAE {format_rounded(self.errors.mae)}"

    def _format_unanswered(self) -> str:
        return f"There is no answer for {format_count(self.unanswered_count, 'row')}, which the errors omit."

    def _format_rule_table(self, item_limit: int | None) -> list[str]:
        return text_format.format_error_table(self.rules, item_limit)

    def _format_group_table(self, grouping: Grouping[GroupErrors], item_limit: int | None) -> list[str]:
        return text_format.format_group_errors(grouping, item_limit)

    def _describe_change(self, check: ErrorCheck) -> str:
        return "rose in RMSE from {} to {}".format(*format_distinct(check.earlier_rmse, check.errors.rmse))

    def _get_score_entries(self) -> dict[str, Any]:
        return {
            **{"r2": self.r2, "rmse": self.errors.rmse, "mae": self.errors.mae, "bias": self.errors.bias},
            "train_rmse": self.train_rmse,
            "worst_rows": [row._asdict() for row in self.residuals.worst_rows],
        }


def list_training_errors(rules: NumericRuleSet, examples: TableSummary | None) -> ErrorBaselines:
    """Return the statistics that each rule records or, if it records none, those of `examples`."""
    recounted = _list_errors(examples, is_optimistic=rules.provenance is not None) if examples else None
    weight_per_example = get_stored_weight_per_example(rules) or (examples.totals.weight_per_example if examples else 1)
    baselines = []
    for index, rule in enumerate(rules.rules_with_default):
        baseline = recounted[index] if recounted else None
        if rule.example_count and rule.rmse is not None:
            sample_size = rule.example_count / weight_per_example
            recorded = ErrorBaseline(rule.rmse, rule.example_count, sample_size, is_optimistic=True)
            baseline = (
                replace(baseline, is_optimistic=True) if baseline and _are_equal(baseline, recorded) else recorded
            )
        baselines.append(baseline)
    return baselines


def merge_reference_errors(training: ErrorBaselines, reference: TableSummary | None) -> ErrorBaselines:
    """Return the errors of `reference`, and of `training` where it has none or is the training table itself."""
    pairs = list(zip(training, _list_errors(reference, is_optimistic=False))) if reference else []
    if all(_are_equal(old, new) for old, new in pairs):
        return training
    return [replace(new, is_reference=True) if new else old for old, new in pairs]


def _list_errors(summary: TableSummary, is_optimistic: bool) -> Sequence[ErrorBaseline | None]:
    return [
        None if sums.rmse is None else ErrorBaseline(sums.rmse, sums.weight, sums.sample_size, is_optimistic)
        for sums in summary.errors.list_sums()
    ]


def _are_equal(first: ErrorBaseline | None, second: ErrorBaseline | None) -> bool:
    if first is None or second is None:
        return first is second
    pairs = (first.rmse, second.rmse), (first.weight, second.weight)
    return all(math.isclose(*pair, rel_tol=_STATISTIC_TOLERANCE) for pair in pairs)
