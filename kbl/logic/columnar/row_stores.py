"""Collections of rows that grow during an evaluation: a set that detects duplicates, and a store for joins.

Both keep a logarithmic number of immutable runs, as a log-structured merge tree does, so that adding a few rows never
rebuilds a large index.
"""

from collections.abc import Iterator

import numpy as np

from kbl.logic.columnar.batches import Batch
from kbl.logic.columnar.constants import iter_blocks
from kbl.logic.columnar.joins import JoinIndex, RowIndices
from kbl.logic.columnar.keys import Columns, KeyPacker, mark_run_starts
from kbl.model.columns import Array, Mask

_RUN_SIZE_RATIO = 3  # a run is merged with those after it unless it has this many times their rows
_MIN_BITMAP_LIMIT = 2**23  # a set may always spend this many bytes on a flag for each possible key
_BITMAP_BYTES_PER_ROW = 32
_RANGE_SLACK_DIVISOR = 4  # a range grows by at least this fraction, so that repacking is rare
_MIN_CODE = -(2**63)


class RowSet:
    """The distinct rows seen so far: a flag for each possible key where those are few, and else sorted runs of keys."""

    def __init__(self) -> None:
        self._row_count = 0
        self._packer: KeyPacker | None = None
        self._bitmap: Mask | None = None
        self._runs: list[Array] = []

    def insert(self, batch: Batch) -> Batch:
        """Add the rows of `batch`, and return those that are new, once each."""
        if not batch:
            return batch
        columns = batch.get_key()
        packer = self._fit_packer(columns)
        keys = packer.pack(columns)
        if self._bitmap is not None:
            keys = keys[~self._bitmap.take(keys)]
        keys = np.sort(keys)
        keys = keys[mark_run_starts(keys)]
        for run in self._runs:
            keys = keys[run.take(np.searchsorted(run, keys), mode="clip") != keys]
        self._row_count += len(keys)
        self._add_keys(packer, keys)
        return batch.with_key(packer.unpack(keys))

    def _add_keys(self, packer: KeyPacker, sorted_keys: Array) -> None:
        max_bitmap_size = _MIN_BITMAP_LIMIT + _BITMAP_BYTES_PER_ROW * self._row_count
        if self._bitmap is None and packer.key_count and packer.key_count <= max_bitmap_size:
            self._bitmap = np.zeros(packer.key_count, bool)
            while self._runs:
                self._bitmap[self._runs.pop()] = True
        if self._bitmap is not None:
            self._bitmap[sorted_keys] = True
        elif len(sorted_keys):
            while self._runs and len(self._runs[-1]) < _RUN_SIZE_RATIO * len(sorted_keys):
                sorted_keys = np.concatenate([self._runs.pop(), sorted_keys])
                sorted_keys.sort(kind="stable")  # which merges the two runs in linear time
            self._runs.append(sorted_keys)

    def _fit_packer(self, columns: Columns) -> KeyPacker:
        """Return a packer that covers the stored rows and `columns`. If it is new, convert the stored keys."""
        old = self._packer
        if old is None:
            self._packer = KeyPacker.fit(columns)
            return self._packer
        if old.key_count is None:
            return old  # it packs any value
        self._packer = new = KeyPacker(tuple(map(_widen_range, old.ranges, KeyPacker.fit(columns).ranges)))
        if new != old:
            keys = np.concatenate(self._runs) if self._bitmap is None else np.flatnonzero(self._bitmap)
            self._bitmap, self._runs = None, []
            self._add_keys(new, np.sort(new.pack(old.unpack(keys))))
        return new


def _widen_range(old: range, required: range) -> range:
    slack = (old.stop - old.start) // _RANGE_SLACK_DIVISOR
    start = old.start if required.start >= old.start else max(min(required.start, old.start - slack), _MIN_CODE)
    return range(start, old.stop if required.stop <= old.stop else max(required.stop, old.stop + slack))


class IndexedRows:
    """Fixed rows, with an index for each combination of columns that is probed repeatedly."""

    def __init__(self, rows: Batch) -> None:
        self.rows = rows
        self._indices: dict[tuple[int, ...], JoinIndex] = {}
        self._probed_keys: set[tuple[int, ...]] = set()

    @property
    def was_probed(self) -> bool:
        return bool(self._probed_keys)

    def get_index(self, key_columns: tuple[int, ...]) -> JoinIndex:
        self._probed_keys.add(key_columns)
        if key_columns not in self._indices:
            self._indices[key_columns] = JoinIndex(self.rows.select(key_columns).get_key())
        return self._indices[key_columns]

    def iter_matches(self, key_columns: tuple[int, ...], probe: Batch) -> Iterator[tuple[RowIndices, RowIndices]]:
        """Yield batches of the rows of `probe` and of the rows whose `key_columns` equal them."""
        if not key_columns and len(self.rows) == 1:
            return ((block, np.zeros(block.stop - block.start, np.int64)) for block in iter_blocks(len(probe)))
        if key_columns in self._probed_keys or len(probe) >= len(self.rows):
            return self.get_index(key_columns).iter_match_blocks(probe.get_key())
        # For a single join, it is cheaper to index the smaller side.
        self._probed_keys.add(key_columns)
        matches = JoinIndex(probe.get_key()).iter_match_blocks(self.rows.select(key_columns).get_key())
        return ((probe_rows, own_rows) for own_rows, probe_rows in matches)


class RowStore:
    """Rows that are appended between joins."""

    def __init__(self) -> None:
        self._runs: list[IndexedRows] = []

    def append(self, batch: Batch) -> None:
        self._runs.append(IndexedRows(Batch.from_codes(batch.get_codes(), len(batch))))

    def get_runs(self) -> list[IndexedRows]:
        """Return the present rows. Later calls of `append` do not change the result."""
        tail: list[IndexedRows] = []
        row_count = 0
        while self._runs and (not self._runs[-1].was_probed or len(self._runs[-1].rows) < _RUN_SIZE_RATIO * row_count):
            tail.append(self._runs.pop())
            row_count += len(tail[-1].rows)
        if len(tail) == 1:
            self._runs += tail
        elif tail:
            self.append(Batch.concatenate([run.rows for run in reversed(tail)]))
        return list(self._runs)
