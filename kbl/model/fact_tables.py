"""Ground facts stored by column, with no Python object for each fact."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kbl.model.attributes import NUMBER_KINDS, Attribute, Kind, format_magnitude
from kbl.model.columns import MARKS, Array, Column
from kbl.model.literals import MAX_EXACT_INTEGER, normalize_number
from kbl.model.terms import UNKNOWN_ATOM, Term, parse_constant

NUMERAL_INITIALS = frozenset("-0123456789")  # every number, date and time starts with one
_POWERS_OF_TEN = 10 ** np.arange(1, 17)
_DECODED_BLOCK_ROWS = 4096  # rows that are Python objects at one time during an iteration


@dataclass(frozen=True, eq=False)
class FactColumn:
    """One argument of some facts.

    If it has `constants`, which are distinct, `data` indexes them and a negative index is unknown. Otherwise `data`
    holds float64 magnitudes of `kind`, and NaN is unknown.
    """

    data: Array
    constants: Sequence[Term] | None = None
    kind: Kind = Kind.NOMINAL
    attribute: Attribute | None = None  # as inferred from a file's cells, with their format; None for text

    @classmethod
    def from_terms(cls, terms: Sequence[Term]) -> Self:
        indices: dict[Term, int] = {}
        data = np.array([indices.setdefault(term, len(indices)) for term in terms], np.int32)
        return cls(data, list(indices))

    @classmethod
    def from_cells(cls, column: Column) -> Self:
        """Return the cells of an attribute as the constants that clauses see."""
        if column.attribute.numeric:
            return cls(column.data, kind=column.attribute.kind, attribute=column.attribute)
        return replace(cls.from_texts(column.data, column.attribute.values), attribute=column.attribute)

    @classmethod
    def from_texts(cls, indices: Array, texts: Sequence[str]) -> Self:
        """Return the column of `parse_constant` of the indexed `texts`. Integers and words take a faster path."""
        integers = _parse_integers(texts)
        if integers is not None:
            return cls(np.append(integers, [np.nan] * len(MARKS))[indices], kind=Kind.INTEGER)
        return cls(indices, [parse_constant(text) if text[:1] in NUMERAL_INITIALS else text for text in texts])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FactColumn) or (self.kind, self.constants) != (other.kind, other.constants):
            return False
        return np.array_equal(self.data, other.data, equal_nan=True)

    def __hash__(self) -> int:
        return len(self.data)

    @cached_property
    def has_unknowns(self) -> bool:
        if self.constants is None:
            return bool(np.isnan(self.data).any())
        return bool((self.data < 0).any()) or UNKNOWN_ATOM in self.constants

    def decode(self, rows: Array | slice) -> list[Term]:
        """Return the constant in each of `rows`."""
        cells = self.data[rows].tolist()
        if (constants := self.constants) is not None:
            return [constants[index] if index >= 0 else UNKNOWN_ATOM for index in cells]
        return [decode_magnitude(cell, self.kind) for cell in cells]

    def take(self, rows: Array) -> Self:
        return replace(self, data=self.data[rows])

    def factorize(self) -> tuple[Array, list[Term]]:
        """Return the index of each row's constant, and the constants that occur, which may include the unknown."""
        distinct, indices = np.unique(self.data, return_inverse=True)
        return indices, replace(self, data=distinct).decode(slice(None))


def _parse_integers(texts: Sequence[str]) -> Array | None:
    """Return the integers that print as `texts`, or None unless all do and are exact as floats."""
    try:
        integers = np.fromiter(map(int, texts), np.int64, len(texts))
    except ValueError, OverflowError:
        return None
    if not texts or not -MAX_EXACT_INTEGER <= integers.min() <= integers.max() <= MAX_EXACT_INTEGER:
        return None
    # Any other ASCII spelling that `int` accepts, such as 007 or +7, is longer than the printed one.
    printed_lengths = 1 + np.searchsorted(_POWERS_OF_TEN, np.abs(integers), side="right") + (integers < 0)
    joined_texts = "".join(texts)
    return integers if joined_texts.isascii() and len(joined_texts) == printed_lengths.sum() else None


def _concatenate_columns(columns: Sequence[FactColumn]) -> FactColumn:
    if all(column.constants is None and column.kind is columns[0].kind for column in columns):
        return replace(columns[0], data=np.concatenate([column.data for column in columns]))
    merged_indices: dict[Term, int] = {}
    parts = []
    for indices, constants in map(FactColumn.factorize, columns):
        new_indices = [merged_indices.setdefault(constant, len(merged_indices)) for constant in constants]
        parts.append(np.array(new_indices, np.int32)[indices])
    return FactColumn(np.concatenate(parts), list(merged_indices))


def decode_magnitude(magnitude: float, kind: Kind) -> Term:
    """Return the constant for a cell of a numeric `kind`."""
    if magnitude != magnitude:
        return UNKNOWN_ATOM
    return normalize_number(magnitude) if kind in NUMBER_KINDS else format_magnitude(magnitude, kind)


@dataclass(frozen=True)
class FactTable:
    """The arguments of the facts of one predicate. Equal rows are kept, since each is a solution."""

    columns: tuple[FactColumn, ...]
    row_count: int
    column_names: tuple[str, ...] | None = None  # None without a header

    @classmethod
    def from_rows(cls, rows: Collection[tuple[Any, ...]], arity: int) -> Self:
        columns = zip(*rows) if rows else [()] * arity
        return cls(tuple(map(FactColumn.from_terms, columns)), len(rows))

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        """Return the rows of all `tables`, which have one arity, under the first header among them."""
        if len(tables) == 1:
            return tables[0]
        columns = tuple(map(_concatenate_columns, zip(*(table.columns for table in tables))))
        return cls(columns, sum(map(len, tables)), next(filter(None, (table.column_names for table in tables)), None))

    def take(self, rows: Array) -> Self:
        """Return the table of the rows at the indices `rows`."""
        return replace(self, columns=tuple(column.take(rows) for column in self.columns), row_count=len(rows))

    def __len__(self) -> int:
        return self.row_count

    def __iter__(self) -> Iterator[tuple[Term, ...]]:
        for start in range(0, self.row_count, _DECODED_BLOCK_ROWS):
            rows = slice(start, min(start + _DECODED_BLOCK_ROWS, self.row_count))
            yield from (
                zip(*(column.decode(rows) for column in self.columns)) if self.columns else [()] * (rows.stop - start)
            )
