"""Batches of bindings, whose columns are computed only if a later step reads them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from kbl.logic.columnar.constants import Codes
from kbl.logic.columnar.joins import RowIndices
from kbl.logic.relations import Projection
from kbl.model.columns import Mask

# Evaluation on columns is this much cheaper than on rows, so the same step limit bounds its time and its memory.
ROWS_PER_STEP = 64
CELLS_PER_COST_UNIT = 4  # of stored answers and subgoals


class UnsupportedPlan(Exception):
    """The plan cannot run on columns, or not with profit, so the row engine must answer."""


class LazyColumn:
    """A column of codes, given or computed on first use."""

    def __init__(self, source: Codes | Callable[[], Codes]) -> None:
        self._source = source

    @property
    def codes(self) -> Codes:
        if callable(self._source):
            self._source = self._source()  # which also releases the columns that it was computed from
        return self._source

    @property
    def is_cheap(self) -> bool:
        """Whether computing `codes` creates no Python object for each row."""
        return True

    def take(self, rows: RowIndices) -> LazyColumn:
        return LazyColumn(lambda: self.codes[rows])


@dataclass(frozen=True)
class Batch:
    """Rows of bindings. A plan's `Projection` selects from `columns` as it does from a row."""

    columns: tuple[LazyColumn, ...]
    row_count: int

    @classmethod
    def from_codes(cls, columns: Iterable[Codes], row_count: int) -> Self:
        return cls(tuple(map(LazyColumn, columns)), row_count)

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        parts_by_column = zip(*(batch.columns for batch in batches))
        columns = tuple(LazyColumn(partial(_concatenate_columns, parts)) for parts in parts_by_column)
        return cls(columns, sum(map(len, batches)))

    def __len__(self) -> int:
        return self.row_count

    @property
    def is_cheap(self) -> bool:
        return all(column.is_cheap for column in self.columns)

    def get_codes(self) -> list[Codes]:
        return [column.codes for column in self.columns]

    def get_key(self) -> list[Codes]:
        """Return the columns for a join or a grouping. Without any, a constant one stands for the empty tuple."""
        return self.get_codes() or [np.zeros(self.row_count, np.int64)]

    def with_key(self, key: Sequence[Codes]) -> Batch:
        """Return a batch of this width with the rows of `key`, which has the form that `get_key` returns."""
        return Batch.from_codes(key[: len(self.columns)], len(key[0]))

    def project(self, projection: Projection) -> Batch:
        return Batch(projection(self.columns), self.row_count)

    def select(self, column_indices: Iterable[int]) -> Batch:
        return Batch(tuple(self.columns[index] for index in column_indices), self.row_count)

    def extend(self, *columns: LazyColumn) -> Batch:
        return Batch((*self.columns, *columns), self.row_count)

    def take(self, rows: RowIndices) -> Batch:
        row_count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        return Batch(tuple(column.take(rows) for column in self.columns), row_count)

    def filter(self, mask: Mask) -> Batch:
        return self if mask.all() else self.take(np.flatnonzero(mask))


def _concatenate_columns(parts: Sequence[LazyColumn]) -> Codes:
    return np.concatenate([part.codes for part in parts])
