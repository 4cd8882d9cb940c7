"""Sums of the errors of predicted values, which can be added up batch by batch."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
lazy from scipy.special import chdtri

from kbl.model.columns import Array
from kbl.support.errors import KblError
from kbl.tasks.significance import SIGNIFICANCE_LEVEL

_NORMAL_KURTOSIS = 3.0
_EXCESS_KURTOSIS_FACTOR = 1.5  # a sample understates heavy tails; with 1, `validate` has 7% false alarms
_MAX_MAGNITUDE = 1e70  # of an error or a value in the sums, so that a sum of fourth powers does not overflow
_MIN_RMSE = 1e-150  # the square of a smaller error underflows


@dataclass(frozen=True)
class ErrorSums:
    """Weighted sums over some rows that have both a predicted and an actual value. An error is their difference."""

    row_count: float = 0
    weight: float = 0
    squared_weight: float = 0
    actual: float = 0
    error: float = 0
    absolute_error: float = 0
    squared_error: float = 0
    quartic_error: float = 0

    def _compute_mean(self, total: float) -> float | None:
        return total / self.weight if self.weight else None

    @property
    def sample_size(self) -> float:
        """The effective number of rows (Kish, 1965)."""
        return self.weight**2 / self.squared_weight if self.weight else 0

    @property
    def mean_actual(self) -> float | None:
        return self._compute_mean(self.actual)

    @property
    def bias(self) -> float | None:
        """The mean of the predicted value less the actual one."""
        return self._compute_mean(self.error)

    @property
    def mae(self) -> float | None:
        return self._compute_mean(self.absolute_error)

    @property
    def rmse(self) -> float | None:
        return math.sqrt(self.squared_error / self.weight) if self.weight else None

    @property
    def kurtosis(self) -> float:
        """A cautious estimate of the kurtosis of the errors about 0. It is at least that of a normal distribution."""
        if not self.squared_error:
            return _NORMAL_KURTOSIS
        sample_kurtosis = self.quartic_error / self.squared_error * self.weight / self.squared_error
        return _NORMAL_KURTOSIS + _EXCESS_KURTOSIS_FACTOR * max(0, sample_kurtosis - _NORMAL_KURTOSIS)

    @property
    def rmse_interval(self) -> tuple[float, float] | None:
        """The 95% interval of the RMSE."""
        if self.rmse is None:
            return None
        degrees = max(1.0, compute_degrees_of_freedom(self.sample_size, self.kurtosis))
        tails = SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2
        low, high = (self.rmse * math.sqrt(degrees / chdtri(degrees, tail)) for tail in tails)
        return low, high


def compute_degrees_of_freedom(sample_size: float, kurtosis: float) -> float:
    """Return those of the chi-squared distribution with the relative variance of a mean squared error."""
    return 2 * sample_size / (kurtosis - 1)


def check_rmse_range(rmse: float) -> None:
    """Raise `KblError` if the sums cannot hold errors of the size `rmse`."""
    if rmse and not _MIN_RMSE <= rmse <= _MAX_MAGNITUDE:
        message = f"validate needs an RMSE from {_MIN_RMSE:g} to {_MAX_MAGNITUDE:g}, and a rule has {rmse:g}"
        raise KblError(message, hint="give the target in another unit")


def add_error_sums(items: Iterable[ErrorSums]) -> ErrorSums:
    return ErrorSums(*map(sum, zip(*map(astuple, items))))


class ErrorTable:
    """The sums of each of `key_count` sets of rows."""

    def __init__(self, key_count: int) -> None:
        self._sums = np.zeros((len(astuple(ErrorSums())), key_count))

    def add(self, keys: Array, predicted: Array, actual: Array, weights: Array | None) -> None:
        """Add each row that has both values to the set of its index in `keys`."""
        is_scored = ~(np.isnan(predicted) | np.isnan(actual))
        predicted, actual = (values[is_scored].clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE) for values in (predicted, actual))
        weights = np.ones(len(actual)) if weights is None else weights[is_scored]
        keys, errors = keys[is_scored], predicted - actual
        squares = np.square(errors)
        self._sums[0] += np.bincount(keys, minlength=self._sums.shape[1])
        for sums, term in zip(self._sums[1:], (1, weights, actual, errors, abs(errors), squares, np.square(squares))):
            sums += np.bincount(keys, weights * term, len(sums))

    def list_sums(self) -> list[ErrorSums]:
        return [ErrorSums(int(row_count), *sums) for row_count, *sums in self._sums.T.tolist()]
