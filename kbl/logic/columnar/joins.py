"""Equi-joins of columns of codes. They compare codes alone, so the unknown matches the unknown."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kbl.logic.columnar.constants import BATCH_SIZE, iter_blocks
from kbl.logic.columnar.keys import Columns, KeyPacker, mark_run_starts
from kbl.model.columns import Array, Mask

type RowIndices = Array | slice
type RowPairs = tuple[Array, Array]


class JoinIndex:
    """An index on the rows of some key columns, to be probed any number of times.

    >>> JoinIndex([np.array([7, 8, 7])]).find_matches([np.array([8, 9, 7])])
    (array([0, 2, 2]), array([1, 0, 2]))
    """

    def __init__(self, columns: Columns) -> None:
        self.row_count = len(columns[0])
        self._probe_count = 0
        self._packer = KeyPacker.fit(columns)
        sorted_keys, self._order = self._packer.sort(self._packer.pack(columns))
        starts = np.flatnonzero(mark_run_starts(sorted_keys))
        self._group_keys = sorted_keys[starts]
        # Group -1 stands for a key that is absent.
        self._starts = np.append(starts, 0)
        self._sizes = np.append(np.diff(starts, append=self.row_count), 0)

    @property
    def group_count(self) -> int:
        """The number of distinct keys."""
        return len(self._group_keys)

    @cached_property
    def _group_by_key(self) -> Array:
        assert self._packer.key_count is not None
        groups = np.full(self._packer.key_count + 1, -1)
        groups[self._group_keys] = np.arange(self.group_count)
        return groups

    def find_groups(self, probe: Columns) -> Array:
        """Return the index of each probe row's key among the distinct keys, or -1 if it is absent."""
        keys = self._packer.pack_any(probe)
        self._probe_count += len(keys)
        if self._packer.get_slot_count(self.row_count + self._probe_count):
            return self._group_by_key.take(keys)
        if not self.row_count:
            return np.full(len(keys), -1)
        groups = np.searchsorted(self._group_keys, keys)
        groups[self._group_keys.take(groups, mode="clip") != keys] = -1
        return groups

    def contains(self, probe: Columns) -> Mask:
        """Return the mask of the probe rows that have a match: a semi-join."""
        return self.find_groups(probe) >= 0

    def count_matches(self, probe: Columns) -> Array:
        """Return the number of matches of each probe row, without enumerating them."""
        return self._sizes[self.find_groups(probe)]

    def find_matches(self, probe: Columns) -> RowPairs:
        """Return the probe row and the indexed row of each match, in ascending order of both."""
        return self._expand_groups(self.find_groups(probe), first_row=0)

    def iter_matches(self, probe: Columns, batch_size: int) -> Iterator[RowPairs]:
        """Yield the matches in batches. One exceeds `batch_size` by at most the matches of one probe row."""
        groups = self.find_groups(probe)
        match_counts = np.cumsum(self._sizes[groups])
        start = 0
        while start < len(groups):
            previous_count = match_counts[start - 1] if start else 0
            stop = int(np.searchsorted(match_counts, previous_count + batch_size)) + 1
            yield self._expand_groups(groups[start:stop], first_row=start)
            start = stop

    def iter_match_blocks(self, probe: Columns) -> Iterator[tuple[RowIndices, Array]]:
        """Like `iter_matches`, with blocks of `probe` that fit the cache. Consecutive probe rows may be a slice."""
        for block in iter_blocks(len(probe[0])):
            block_probe = [codes[block] for codes in probe]
            if self.group_count < self.row_count:
                yield from ((rows + block.start, own) for rows, own in self.iter_matches(block_probe, BATCH_SIZE))
            elif (groups := self.find_groups(block_probe)).min() >= 0:
                yield block, self._order.take(groups)
            else:
                yield self._expand_groups(groups, block.start)

    def _expand_groups(self, groups: Array, first_row: int) -> RowPairs:
        if self.group_count == self.row_count:
            probe_rows = np.flatnonzero(groups >= 0)
            return probe_rows + first_row, self._order.take(groups[probe_rows])
        sizes = self._sizes[groups]
        probe_rows = np.repeat(np.arange(len(groups)), sizes)
        positions = (self._starts[groups] - np.cumsum(sizes) + sizes).take(probe_rows)
        positions += np.arange(len(positions))
        probe_rows += first_row
        return probe_rows, self._order.take(positions)


def join(left: Columns, right: Columns) -> RowPairs:
    """Return the left row and the right row of each pair with equal keys, in ascending order of both."""
    return JoinIndex(right).find_matches(left)


def semi_join(left: Columns, right: Columns) -> Mask:
    """Return the mask of the left rows that equal some right row."""
    return JoinIndex(right).contains(left)
