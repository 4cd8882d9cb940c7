"""The stored cases: the distinct examples, each with its total weight, in an order that depends only on their cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import UNKNOWN, Array, Column
from kbl.model.rules import round_count
from kbl.model.tables import Table


@dataclass(frozen=True)
class CaseBase:
    table: Table  # it has weights
    attributes: tuple[Attribute, ...]
    target_name: str  # the answer is a mean if its column is numeric, and otherwise a vote

    def __len__(self) -> int:
        return len(self.table)

    @property
    def weights(self) -> Array:
        assert self.table.weights is not None
        return self.table.weights

    @property
    def labels(self) -> Column:
        return self.table[self.target_name]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The classes that the cases have, in alphabetical order."""
        return tuple(sorted(self.labels.attribute.values[code] for code in np.unique(self.labels.data)))

    @cached_property
    def class_indices(self) -> Array:
        return encode_values(self.labels, self.classes)

    @cached_property
    def answers(self) -> Array:
        """A row for each case: its number, or a 1 in the column of its class."""
        if self.labels.attribute.numeric:
            return self.labels.data[:, None]
        return np.eye(len(self.classes), dtype=np.float32)[self.class_indices]


def encode_values(column: Column, values: Sequence[str], other: int = UNKNOWN, unknown: int = UNKNOWN) -> Array:
    """Return the index in `values` of each cell of a symbolic column, or else the code `other` or `unknown`."""
    indices = {value: index for index, value in enumerate(values)}
    codes = np.array([*(indices.get(value, other) for value in column.attribute.values), unknown])
    return codes[np.maximum(column.data, UNKNOWN)]


def merge_examples(examples: Table, attributes: Sequence[Attribute], target_name: str) -> CaseBase:
    names = [*(attribute.name for attribute in attributes), target_name]
    keys = np.array([_rank_cells(examples[name]) for name in names])
    order = np.lexsort(keys[::-1])
    starts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    totals = np.add.reduceat(examples.get_weights()[order], starts)
    weights = totals if examples.weights is None else np.array([round_count(total) for total in totals.tolist()], float)
    columns = {name: _unify_marks(examples[name].take(order[starts])) for name in names}
    return CaseBase(Table(columns, len(starts), weights=weights), tuple(attributes), target_name)


def _rank_cells(column: Column) -> Array:
    if column.attribute.numeric:
        return np.unique(column.data, return_inverse=True)[1]
    return encode_values(column, sorted(column.attribute.values))


def _unify_marks(column: Column) -> Column:
    return Column(column.attribute, column.data if column.attribute.numeric else np.maximum(column.data, UNKNOWN))
