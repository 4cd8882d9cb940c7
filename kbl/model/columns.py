"""Columns: the cells of one attribute as an array."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbl.model.attributes import Attribute

Array = NDArray[Any]
Mask = NDArray[np.bool_]

# Why a cell has no value. Rules treat all three as unknown; learners may use the difference.
UNKNOWN, ANY, NOT_APPLICABLE = -1, -2, -3
MARKS = {UNKNOWN: "?", ANY: "*", NOT_APPLICABLE: "n/a"}


def get_code_dtype(value_count: int) -> np.dtype[Any]:
    """Return the smallest signed integer dtype for the codes of `value_count` values."""
    return np.min_scalar_type(-value_count - 1)


def are_arrays_equal(first: Array | None, second: Array | None) -> bool:
    return first is second if first is None or second is None else np.array_equal(first, second)


@dataclass(frozen=True, eq=False)
class SourceCells:
    """The cells of one source as they were written: indices into `texts`, or negative where there is no text."""

    codes: Array
    texts: Sequence[str | None]


@dataclass(frozen=True, eq=False)
class Column:
    """Symbolic cells are indices into `attribute.values`, or a negative mark. Numeric cells are float64, or NaN.

    `data` may be shared with a user's frame, and is never written to.
    """

    attribute: Attribute
    data: Array
    marks: Array | None = None  # numeric only, and only if some NaN is ANY or NOT_APPLICABLE: int8, 0 where known
    sources: tuple[SourceCells, ...] = field(default=(), repr=False)  # of loaded examples, for saving them as written

    @classmethod
    def make_unknown(cls, attribute: Attribute, row_count: int) -> Column:
        if attribute.numeric:
            return cls(attribute, np.full(row_count, np.nan))
        return cls(attribute, np.full(row_count, UNKNOWN, get_code_dtype(len(attribute.values))))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Column) or self.attribute != other.attribute:
            return False
        return np.array_equal(self.data, other.data, equal_nan=True) and are_arrays_equal(self.marks, other.marks)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def known(self) -> Mask:
        return ~np.isnan(self.data) if self.attribute.numeric else self.data >= 0

    def get_mark_mask(self, mark: int) -> Mask:
        """Return the mask of the cells that have `mark`, which is UNKNOWN, ANY or NOT_APPLICABLE."""
        if not self.attribute.numeric:
            return self.data == mark
        if self.marks is None:
            return np.isnan(self.data) & (mark == UNKNOWN)
        return self.marks == mark

    def take(self, rows: Array) -> Column:
        return Column(self.attribute, self.data[rows], None if self.marks is None else self.marks[rows])

    def format_cell(self, row: int) -> str | None:
        cell = self.data[row]
        if self.attribute.numeric:
            return None if np.isnan(cell) else self.attribute.format_value(float(cell))
        return self.attribute.values[cell] if cell >= 0 else None

    def factorize(self) -> tuple[Array, tuple[str, ...]]:
        """Return codes and the texts that they index, for a numeric column too. A negative code is a missing value."""
        if not self.attribute.numeric:
            return self.data, self.attribute.values
        numbers, codes = np.unique(self.data, return_inverse=True)
        texts = tuple(self.attribute.format_value(number) for number in numbers[~np.isnan(numbers)].tolist())
        return np.where(self.known, codes, UNKNOWN), texts

    def format_cells(self) -> Array:
        """Return an object array with each cell as text, or None where it is missing."""
        codes, values = self.factorize()
        return np.array([*values, *[None] * len(MARKS)], dtype=object)[codes]
