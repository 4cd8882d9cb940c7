"""Conditional probability tables.

The numeric code identifies a variable by its index in a sequence of tables. Its examples are `codes`: an integer array
with a row for each variable and a column for each example, which is negative where a cell is unknown.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbl.model.columns import Array

type Parents = Sequence[Sequence[int]]  # a directed acyclic graph, as the parents of each variable

_EXACT_SUM_TOLERANCE = 1e-6  # a row in single precision is used as written, as other programs use it
_MIN_DECIMALS = 4
_MAX_DECIMALS = 15  # a float64 near 1 has no more


@dataclass(frozen=True, eq=False)
class ConditionalTable:
    """P(variable | parents). `entries` has an axis for each parent, and a last axis for the variable's own states."""

    parents: tuple[int, ...]
    entries: Array  # as they are printed, so a row may miss 1 by a rounding error

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConditionalTable):
            return False
        return self.parents == other.parents and np.array_equal(self.entries, other.entries)

    def __hash__(self) -> int:
        return hash((self.parents, self.entries.shape))

    @property
    def state_count(self) -> int:
        return self.entries.shape[-1]

    @property
    def parameter_count(self) -> int:
        """The number of entries that are free, given that each row sums to 1."""
        return self.entries.size - self.entries.size // self.state_count

    @cached_property
    def probabilities(self) -> Array:
        """`entries`, with each row normalised unless it sums to 1 within `_EXACT_SUM_TOLERANCE`."""
        totals = self.entries.sum(axis=-1, keepdims=True)
        return self.entries / np.where(abs(totals - 1) <= _EXACT_SUM_TOLERANCE, 1, totals)

    @cached_property
    def log_probabilities(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities)

    @cached_property
    def has_zero(self) -> bool:
        return not self.entries.all()

    def list_rows(self, normalised: bool = False) -> list[list[float]]:
        """Return the rows, with the state of the last parent varying fastest."""
        return (self.probabilities if normalised else self.entries).reshape(-1, self.state_count).tolist()

    def round_entries(self) -> ConditionalTable:
        """Return the table with short decimal entries. Each row sums to 1, and a small entry keeps two digits.

        >>> ConditionalTable((), np.array([1, 1, 1]) / 3).round_entries().entries.tolist()
        [0.3334, 0.3333, 0.3333]
        """
        rows = self.probabilities.reshape(-1, self.state_count)
        smallest = np.where(rows > 0, rows, 1).min(axis=1, keepdims=True)
        scale = 10 ** np.clip(1 - np.floor(np.log10(smallest)), _MIN_DECIMALS, _MAX_DECIMALS)
        units = np.floor(rows * scale)
        remainder_ranks = np.argsort(np.argsort(units - rows * scale, axis=1, kind="stable"), axis=1)
        units += remainder_ranks < scale - units.sum(axis=1, keepdims=True)
        return ConditionalTable(self.parents, (units / scale).reshape(self.entries.shape))


def find_ancestors(tables: Sequence[ConditionalTable], variables: Iterable[int]) -> set[int]:
    """Return `variables` and all their ancestors."""
    ancestors = set(variables)
    pending = list(ancestors)
    while pending:
        for parent in tables[pending.pop()].parents:
            if parent not in ancestors:
                ancestors.add(parent)
                pending.append(parent)
    return ancestors
