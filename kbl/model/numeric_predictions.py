"""The values that a numeric model gives the rows of a table, and their errors."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from kbl.model.columns import Array, Mask
from kbl.model.rounded_numbers import format_rounded


@dataclass(frozen=True, eq=False)
class NumericPredictions:
    """The value of each row, which is NaN for no answer. `rule_indices` index `rule_numbers`."""

    values: Array
    rule_indices: Array
    rule_numbers: tuple[int | None, ...]  # of each rule, from 1; None for `else`
    has_rules: bool = True

    @classmethod
    def from_values(cls, values: Array) -> Self:
        """Return the predictions of a model without rules."""
        return cls(values, np.zeros(len(values), int), (None,), has_rules=False)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def rules(self) -> Array:
        """Each row's rule number, or None."""
        return np.array(self.rule_numbers, dtype=object)[self.rule_indices]

    @property
    def answered(self) -> Mask:
        return ~np.isnan(self.values)


@dataclass(frozen=True)
class ErrorSummary:
    """The weighted errors of predicted values, on the rows that have both those and actual values."""

    row_count: int = 0
    weight: float = 0
    rmse: float | None = None
    mae: float | None = None
    deviation: float | None = None  # the standard deviation of the actual values

    @classmethod
    def from_values(cls, predicted: Array, actual: Array, weights: Array | None = None) -> Self:
        is_scored = ~(np.isnan(predicted) | np.isnan(actual))
        if weights is None:
            weights = np.ones(len(actual))
        else:
            is_scored &= weights > 0
        predicted, actual, weights = predicted[is_scored], actual[is_scored], weights[is_scored]
        if not len(actual):
            return cls()
        weight = float(weights.sum())
        shares = weights / weight
        with np.errstate(over="ignore", invalid="ignore"):
            errors = np.abs(predicted - actual)
            offsets = actual - actual[0]  # exactly 0 for a constant, whose mean may have a rounding error
            deviations = np.abs(offsets - shares @ offsets)
            rmse, deviation = _compute_root_mean_square(errors, shares), _compute_root_mean_square(deviations, shares)
            return cls(len(actual), weight, rmse, float(shares @ errors), deviation)

    @property
    def r2(self) -> float | None:
        """The coefficient of determination. It is None if the actual values are all equal."""
        if self.rmse is None or not self.deviation:
            return None
        ratio = self.rmse / self.deviation
        return 1 - ratio * ratio  # `**` raises on overflow

    def to_dict(self) -> dict[str, float | None]:
        return {"r2": self.r2, "rmse": self.rmse, "mae": self.mae}

    def __str__(self) -> str:
        r2 = "" if self.r2 is None else f"R² {self.r2:.4f}, "
        return f"{r2}RMSE {format_rounded(self.rmse)}, MAE {format_rounded(self.mae)}"


def _compute_root_mean_square(magnitudes: Array, shares: Array) -> float:
    """Return the root of the weighted mean square. Scaling keeps the squares from overflow and underflow."""
    scale = float(magnitudes.max())
    if not 0 < scale < math.inf:
        return scale
    return scale * math.sqrt(shares @ np.square(magnitudes / scale))
