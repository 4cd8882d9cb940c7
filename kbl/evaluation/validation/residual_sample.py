"""The rows that the charts of a numeric model show: an even sample, and those with the largest errors."""

from typing import NamedTuple

import numpy as np

from kbl.model.columns import Array

_MAX_SAMPLED_ROWS = 100_000
_WORST_ROW_COUNT = 10
_ROW_TYPE = np.dtype([("number", np.int64), ("predicted", float), ("actual", float)])


class ScoredRow(NamedTuple):
    number: int  # from 1, below the header
    predicted: float
    actual: float

    @property
    def residual(self) -> float:
        return self.actual - self.predicted


class ResidualSample:
    """Rows that have both a predicted and an actual value. Its memory does not grow with their number."""

    def __init__(self) -> None:
        self.rows = np.empty(0, _ROW_TYPE)  # those whose number is a multiple of `stride`
        self.stride = 1
        self._worst_rows = np.empty(0, _ROW_TYPE)

    def add(self, row_numbers: Array, predicted: Array, actual: Array) -> None:
        new_rows = np.rec.fromarrays([row_numbers, predicted, actual], _ROW_TYPE)[~np.isnan(predicted - actual)]
        candidates = np.concatenate([self._worst_rows, new_rows])
        errors = abs(candidates["predicted"] - candidates["actual"])
        if len(candidates) > _WORST_ROW_COUNT:
            is_large = errors >= np.partition(errors, -_WORST_ROW_COUNT)[-_WORST_ROW_COUNT]
            candidates, errors = candidates[is_large], errors[is_large]
        self._worst_rows = candidates[np.lexsort([candidates["number"], -errors])[:_WORST_ROW_COUNT]]
        self.rows = np.concatenate([self.rows, new_rows[new_rows["number"] % self.stride == 0]])
        while len(self.rows) > _MAX_SAMPLED_ROWS:
            self.stride *= 2
            self.rows = self.rows[self.rows["number"] % self.stride == 0]

    @property
    def worst_rows(self) -> list[ScoredRow]:
        """The rows with the largest errors, in order. A row without error is omitted."""
        return [row for row in map(ScoredRow._make, self._worst_rows.tolist()) if row.residual]
