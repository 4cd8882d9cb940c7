"""The result of a diff of numeric rule sets, and its text and JSON forms."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from kbl.analysis.diff_result import Diff, Region
from kbl.model.columns import Array
from kbl.model.literals import format_word
from kbl.model.numeric_predictions import ErrorSummary
from kbl.model.rounded_numbers import format_distinct, format_rounded
from kbl.model.text_format import NO_ANSWER, format_rule_numbers

_MAX_DIFFERENCE_LENGTH = 300  # a longer difference says no more than the two formulas do


@dataclass(frozen=True)
class ValueGap:
    """The right side's values less the left side's, on the examples that both answer. Means are weighted."""

    mean: float
    mean_absolute: float
    max_absolute: float
    left_rmse: float | None  # on those of the examples that have a recorded value
    right_rmse: float | None

    @classmethod
    def from_values(cls, left: Array, right: Array, actual: Array, weights: Array | None) -> Self | None:
        weights = np.ones(len(left)) if weights is None else weights
        is_compared = ~(np.isnan(left) | np.isnan(right)) & (weights > 0)
        if not is_compared.any():
            return None
        left, right, actual, weights = (values[is_compared] for values in (left, right, actual, weights))
        differences = right - left
        mean, mean_absolute = (float(np.average(item, weights=weights)) for item in (differences, abs(differences)))
        left_rmse, right_rmse = (ErrorSummary.from_values(values, actual, weights).rmse for values in (left, right))
        return cls(mean, mean_absolute, float(abs(differences).max()), left_rmse, right_rmse)

    def format_size(self) -> str:
        return f"by {format_rounded(self.mean_absolute)} on average and {format_rounded(self.max_absolute)} at most"

    def format_errors(self, left_name: str, right_name: str) -> str | None:
        if self.left_rmse is None or self.right_rmse is None:
            return None
        left_rmse, right_rmse = format_distinct(self.left_rmse, self.right_rmse)
        return f"RMSE is {left_rmse} for {format_word(left_name)} and {right_rmse} for {format_word(right_name)}"


@dataclass(frozen=True, kw_only=True)
class NumericRegion(Region):
    """A region in which `left` and `right` are formulas. Its examples are those that get two different values."""

    difference: str | None  # the right formula less the left one; None if a side has no answer or reads a time
    is_clamped: bool  # whether a formula has constant limits, which `difference` omits
    witness_values: tuple[float | None, float | None]
    gap: ValueGap | None  # on its examples

    def _format_details(self, left_name: str, right_name: str) -> list[str]:
        lines = [
            _format_formula(left_name, self.left_rule, self.left, self.left_unless),
            _format_formula(right_name, self.right_rule, self.right, self.right_unless),
        ]
        if self.difference not in (None, "0") and len(self.difference) <= _MAX_DIFFERENCE_LENGTH:
            qualifier = ", before the limits" if self.is_clamped else ""
            lines.append(f"{format_word(right_name)} less {format_word(left_name)}{qualifier}: {self.difference}")
        if self.gap:
            errors = self.gap.format_errors(left_name, right_name)
            lines.append(f"the examples differ {self.gap.format_size()}" + (f"; their {errors}" if errors else ""))
        return [*lines, self.format_witness()]

    def format_witness(self) -> str:
        if not self.witness.is_real:
            return "no case with two different values was found"
        left, right = (NO_ANSWER if text == "-" else text for text in format_distinct(*self.witness_values))
        return f"{self.witness} gives {left} against {right}"

    def _get_score_entries(self) -> dict[str, Any]:
        return {
            "difference": self.difference,
            "clamped": self.is_clamped,
            "gap": self.gap and asdict(self.gap),
            "witness_values": list(self.witness_values),
        }


def _format_formula(name: str, rule_number: int | None, formula: str | None, unless: tuple[int, ...]) -> str:
    rule = "" if formula is None else f", by rule {rule_number}" if rule_number else ", by else"
    exceptions = f" (except the cases of {format_rule_numbers(unless)})" if unless else ""
    return f"{format_word(name)}{rule}{exceptions}: {formula or NO_ANSWER}"


@dataclass(frozen=True, repr=False)
class NumericDiff(Diff):
    """The disagreements between two numeric rule sets. Values that differ only by rounding agree."""

    gap: ValueGap | None = None  # on all examples

    def _format_example_disagreement(self) -> str:
        text = self._format_example_count()
        if not (self.gap and self.gap.max_absolute and self.examples_disagree):
            return f"{text}."
        text += f". Over all that both answer, the values differ {self.gap.format_size()}"
        errors = self.gap.format_errors(self.left, self.right)
        return f"{text}, and the {errors}." if errors else f"{text}."

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"gap": self.gap and asdict(self.gap)}
