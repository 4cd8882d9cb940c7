"""Rows of several columns as one sortable key each, and the grouping of equal rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kbl.logic.columnar.constants import Codes
from kbl.model.columns import Array, Mask

type Columns = Sequence[Codes]  # at least one, all of the same length

_MAX_KEY_BITS = 62
# A table with a slot for each possible key beats sorting while it has at most this many slots for each row.
_MAX_SLOTS_PER_ROW = 8
_MIN_SLOT_LIMIT = 1024


@dataclass(frozen=True)
class KeyPacker:
    """Packs rows into keys. If the columns' `ranges` are narrow enough, a key is a mixed-radix number."""

    ranges: tuple[range, ...]

    @classmethod
    def fit(cls, columns: Columns) -> Self:
        return cls(
            tuple(range(int(codes.min()), int(codes.max()) + 1) if len(codes) else range(1) for codes in columns)
        )

    @property
    def key_count(self) -> int | None:
        """The number of possible keys, or None if they are not the integers from 0."""
        key_count = math.prod(bounds.stop - bounds.start for bounds in self.ranges)
        return key_count if key_count.bit_length() <= _MAX_KEY_BITS else None

    def get_slot_count(self, row_count: int) -> int | None:
        """Return `key_count` if a table with a slot for each key is worth building for `row_count` rows."""
        key_count = self.key_count
        return key_count if key_count and key_count <= _MAX_SLOTS_PER_ROW * row_count + _MIN_SLOT_LIMIT else None

    def pack(self, columns: Columns) -> Array:
        """Return the key of each row. Every value must be in the range of its column."""
        if self.key_count is None:
            return columns[0] if len(columns) == 1 else np.column_stack(columns).view(f"S{8 * len(columns)}").ravel()
        keys = columns[0] - self.ranges[0].start
        for codes, bounds in zip(columns[1:], self.ranges[1:]):
            keys *= len(bounds)
            keys += codes
            keys -= bounds.start
        return keys

    def pack_any(self, columns: Columns) -> Array:
        """Like `pack`, but a row with a value out of range gets a key that no row in range has."""
        keys = self.pack(columns)
        if (key_count := self.key_count) is not None:
            for codes, bounds in zip(columns, self.ranges):
                if len(codes) and (codes.min() < bounds.start or codes.max() >= bounds.stop):
                    keys[(codes < bounds.start) | (codes >= bounds.stop)] = key_count
        return keys

    def unpack(self, keys: Array) -> list[Codes]:
        if self.key_count is None:
            return [np.ascontiguousarray(codes) for codes in keys.view(np.int64).reshape(-1, len(self.ranges)).T]
        columns = []
        for bounds in self.ranges[:0:-1]:
            quotients = keys // len(bounds)
            columns.append(keys - quotients * len(bounds) + bounds.start)
            keys = quotients
        return [keys + self.ranges[0].start, *columns[::-1]]

    def sort(self, keys: Array) -> tuple[Array, Array]:
        """Return the sorted keys and the stable permutation that sorts them."""
        index_bits = len(keys).bit_length()
        if self.key_count is None or self.key_count.bit_length() + index_bits > _MAX_KEY_BITS:
            order = np.argsort(keys, kind="stable")
            return keys[order], order
        # numpy sorts values several times as fast as it sorts indices, so each index is stored in its key's low bits.
        tagged_keys = keys << index_bits
        tagged_keys |= np.arange(len(keys))
        tagged_keys.sort()
        return tagged_keys >> index_bits, tagged_keys & ((1 << index_bits) - 1)


def mark_run_starts(sorted_keys: Array) -> Mask:
    """Return the mask of the keys that differ from their predecessor."""
    is_start = np.ones(len(sorted_keys), bool)
    is_start[1:] = sorted_keys[1:] != sorted_keys[:-1]
    return is_start


class Grouping(NamedTuple):
    group_indices: Array  # of each row
    first_rows: Array  # of each group


def group_by(columns: Columns) -> Grouping:
    """Number the distinct rows.

    >>> group_by([np.array([5, 3, 5]), np.array([1, 1, 1])])
    Grouping(group_indices=array([1, 0, 1]), first_rows=array([1, 0]))
    """
    packer = KeyPacker.fit(columns)
    sorted_keys, order = packer.sort(packer.pack(columns))
    is_start = mark_run_starts(sorted_keys)
    group_indices = np.empty(len(order), np.int64)
    group_indices[order] = np.cumsum(is_start) - 1
    return Grouping(group_indices, order[is_start])


def find_distinct_rows(columns: Columns) -> list[Codes]:
    """Return the columns without repeated rows, in the order of their keys."""
    packer = KeyPacker.fit(columns)
    keys = np.sort(packer.pack(columns))
    return packer.unpack(keys[mark_run_starts(keys)])


def find_distinct_codes(codes: Codes) -> Codes:
    """Return `np.unique(codes)`, whose hash table is several times as slow as sorting if most codes differ."""
    sorted_codes = np.sort(codes)
    distinct_codes: Codes = sorted_codes[mark_run_starts(sorted_codes)]
    return distinct_codes
