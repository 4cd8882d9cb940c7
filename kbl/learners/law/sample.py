"""The rows that a formula is fitted to, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    """Known values of the variables and of the target, with positive row weights."""

    columns: np.ndarray  # variables × rows
    target: np.ndarray
    weights: np.ndarray
    _integer_powers: dict[tuple[int, float], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def variable_count(self) -> int:
        return len(self.columns)

    @cached_property
    def is_positive(self) -> np.ndarray:
        """Whether each variable is above zero in every row, so that it can take any real exponent."""
        return (self.columns > 0).all(axis=1)

    @cached_property
    def is_non_negative(self) -> np.ndarray:
        return (self.columns >= 0).all(axis=1)

    @cached_property
    def is_indicator(self) -> np.ndarray:
        """Whether each variable takes only the values 0 and 1."""
        return ((self.columns == 0) | (self.columns == 1)).all(axis=1)

    @cached_property
    def logarithms(self) -> np.ndarray:
        """The logarithm of each value's magnitude, and 0 for a value of 0."""
        return np.log(np.where(self.columns == 0, 1, np.abs(self.columns)))

    @cached_property
    def mean_logarithms(self) -> np.ndarray:
        return self.logarithms.mean(axis=1)

    @cached_property
    def log_design(self) -> np.ndarray:
        """A row of ones, then the centred logarithms: the derivatives of a monomial's logarithm."""
        return np.vstack([np.ones(len(self)), self.logarithms - self.mean_logarithms[:, None]])

    @cached_property
    def relative_weights(self) -> np.ndarray:
        """The weights with a mean of 1, so that their unit does not change the amount of evidence."""
        return self.weights / self.weights.mean()

    @cached_property
    def target_scale(self) -> float:
        """The root mean square of the target, or 1 if the target is always 0."""
        largest = np.abs(self.target).max()
        return float(largest * np.sqrt(np.mean(self.relative_weights * (self.target / largest) ** 2))) if largest else 1

    def compute_monomials(self, exponents: np.ndarray) -> np.ndarray:
        """Return the product of powers for each row of `exponents`, with NaN or infinity where it is undefined."""
        monomials = np.exp((exponents * self.is_positive) @ self.logarithms)
        if not self._has_only_positive_variables:
            rows, variables = np.nonzero(exponents * ~self.is_positive)
            for row, variable, exponent in zip(rows.tolist(), variables.tolist(), exponents[rows, variables].tolist()):
                monomials[row] *= self._get_power(variable, exponent)
        return monomials

    def _get_power(self, variable: int, exponent: float) -> np.ndarray:
        """Return a column raised to `exponent`. Integer powers are cached, since they stay fixed during a fit."""
        if (power := self._integer_powers.get((variable, exponent))) is None:
            power = self.columns[variable] ** exponent
            if exponent.is_integer():
                self._integer_powers[variable, exponent] = power
        return power

    @cached_property
    def _has_only_positive_variables(self) -> bool:
        return bool(self.is_positive.all())

    def take_rows(self, row_count: int, seed: int) -> Sample:
        """Return about `row_count` rows, as `select_rows` chooses them."""
        if len(self) <= row_count:
            return self
        rows = select_rows(self.columns, len(self), row_count, seed)
        return Sample(self.columns[:, rows], self.target[rows], self.weights[rows])

    def merge_duplicates(self) -> Sample:
        """Return the distinct rows in sorted order, each with the total weight of its copies."""
        rows, inverse = np.unique(np.vstack([self.columns, self.target]), axis=1, return_inverse=True)
        return Sample(np.ascontiguousarray(rows[:-1]), rows[-1].copy(), np.bincount(inverse.ravel(), self.weights))


def select_rows(columns: Iterable[np.ndarray], total_count: int, row_count: int, seed: int) -> np.ndarray:
    """Return `row_count` random rows, and those where a column is least or nearest to 0.

    Those decide which powers of the column are defined, so a formula for the selected rows usually holds for all.
    """
    rows = np.random.default_rng(seed).choice(total_count, row_count, replace=False)
    known_columns = (np.nan_to_num(column, nan=np.inf) for column in columns)
    return np.unique([*rows, *[*(column.argmin(), np.abs(column).argmin()) for column in known_columns]])
