"""Background predicates as columns of codes, with an index for each set of bound arguments."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes
from kbl.logic.columnar.joins import JoinIndex
from kbl.logic.columnar.keys import Columns, find_distinct_rows
from kbl.model.columns import Mask
from kbl.model.terms import Signature

type Indices = tuple[int, ...]  # of arguments, ascending


def get_known_mask(columns: Columns) -> Mask:
    """Return the mask of the rows that have no unknown in `columns`."""
    mask = columns[0] != UNKNOWN_CODE
    for codes in columns[1:]:
        mask &= codes != UNKNOWN_CODE
    return mask


def take_rows(columns: Columns, rows: Mask | Codes) -> list[Codes]:
    return [codes[rows] for codes in columns]


def concatenate_rows(tables: Sequence[Columns]) -> list[Codes]:
    return [np.concatenate(parts) for parts in zip(*tables)]


class FactIndex(JoinIndex):
    """An index on the arguments at `key_indices`. Its `columns` omit the facts whose key has an unknown."""

    def __init__(self, columns: Columns, key_indices: Indices) -> None:
        self.columns = take_rows(columns, get_known_mask([columns[index] for index in key_indices]))
        self.keys = [self.columns[index] for index in key_indices]
        super().__init__(self.keys)

    @property
    def is_determinate(self) -> bool:
        """Whether a key has at most one fact."""
        return self.group_count == self.row_count

    @cached_property
    def fact_groups(self) -> Codes:
        """The index of each fact's key among the distinct keys."""
        return self.find_groups(self.keys)


class Relation:
    """A predicate whose answers are all known."""

    input_indices: Indices = ()  # the arguments that a call must bind

    def __init__(self, signature: Signature, columns: Columns) -> None:
        self.signature = signature
        self.columns = find_distinct_rows(columns)
        self._indexes: dict[Indices, FactIndex] = {}

    def get_index(self, key_indices: Indices, keys: Columns) -> FactIndex:
        """Return an index that has every answer for `keys`, the values of the arguments at `key_indices`."""
        if key_indices not in self._indexes:
            self._indexes[key_indices] = FactIndex(self.columns, key_indices)
        return self._indexes[key_indices]


class ComputedRelation(Relation):
    """A predicate that cannot be enumerated, such as `next(X, Y) :- Y is X + 1`. It is solved for inputs on demand.

    `solve` takes columns of distinct inputs and returns the columns of their answers. Its `KblError` passes through.
    """

    def __init__(
        self, signature: Signature, sample: Columns, input_indices: Indices, solve: Callable[[Columns], Columns]
    ) -> None:
        super().__init__(signature, sample)
        self.input_indices = input_indices
        self._solve = solve
        self._solved_inputs = {*zip(*(self.columns[index].tolist() for index in input_indices))}

    def get_index(self, key_indices: Indices, keys: Columns) -> FactIndex:
        inputs = [keys[key_indices.index(index)] for index in self.input_indices]
        inputs = find_distinct_rows(take_rows(inputs, get_known_mask(inputs)))
        new_inputs = [row for row in zip(*(codes.tolist() for codes in inputs)) if row not in self._solved_inputs]
        if new_inputs:
            answers = self._solve([np.array(codes) for codes in zip(*new_inputs)])
            self.columns = find_distinct_rows(concatenate_rows([self.columns, answers]))
            self._solved_inputs.update(new_inputs)
            self._indexes = {}
        return super().get_index(key_indices, keys)
