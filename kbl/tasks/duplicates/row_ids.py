"""Integer ids that are equal for equal cells and rows."""

from collections.abc import Sequence

import numpy as np

from kbl.model.columns import MARKS, Array, Column

_MAX_KEYS_PER_ROW = 8  # a denser range of keys is renumbered by counting, which is faster than sorting
_MAX_CACHED_KEYS = 2**16  # so is any range whose flags fit in the processor's cache
_INT64_LIMIT = 2**63


def identify_rows(columns: Sequence[Column], rows: Array) -> Array:
    """Return a dense id for each of `rows`, equal where all `columns` are."""
    ids = np.zeros(len(rows), np.int64)
    id_range = 1
    for column in columns:
        codes = encode_cells(column.take(rows))
        code_range = int(codes.max()) + 1
        if id_range * code_range >= _INT64_LIMIT:  # renumber densely before the mixed-radix id overflows
            distinct_ids, ids = np.unique(ids, return_inverse=True)
            id_range = len(distinct_ids)
            if id_range == len(rows):
                return ids
        ids = ids * code_range + codes
        id_range *= code_range
    return np.unique(ids, return_inverse=True)[1]


def encode_cells(column: Column) -> Array:
    """Return a small non-negative integer for each cell, equal for equal cells."""
    if column.attribute.numeric:
        return np.unique(column.data, return_inverse=True)[1]
    return np.add(column.data, len(MARKS), dtype=np.int64)


def combine_ids(first: Array, second: Array) -> Array:
    """Return a dense id for each pair of non-negative ids."""
    pair_keys, key_count = _make_pair_keys(first, second)
    if key_count > max(_MAX_KEYS_PER_ROW * len(pair_keys), _MAX_CACHED_KEYS):
        return np.unique(pair_keys, return_inverse=True)[1]
    is_used = np.zeros(key_count, bool)
    is_used[pair_keys] = True
    used_keys = is_used.nonzero()[0]
    id_by_key = np.empty(key_count, np.int64)
    id_by_key[used_keys] = np.arange(len(used_keys))
    return id_by_key[pair_keys]


def count_pairs(first: Array, second: Array) -> Array:
    """Return how often each pair of non-negative ids occurs."""
    pair_keys, key_count = _make_pair_keys(first, second)
    if key_count > _MAX_KEYS_PER_ROW * len(pair_keys):
        pair_keys = combine_ids(first, second)
    return np.bincount(pair_keys)[pair_keys]


def _make_pair_keys(first: Array, second: Array) -> tuple[Array, int]:
    """Return a mixed-radix key for each pair, and the number of possible keys."""
    radix = int(second.max()) + 1
    return first * radix + second, (int(first.max()) + 1) * radix
