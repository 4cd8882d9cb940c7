"""Dense ranks of numbers, in time close to linear.

A cache of recent numbers removes most repeats, so a column with few distinct numbers needs almost no sorting. The
others are sorted as integer keys that end in their row, which is several times faster than `np.argsort`.
"""

import numpy as np

from kbl.model.columns import UNKNOWN, Array
from kbl.support.jit import buffer_kernel, select_kernel

_CACHE_BITS = 13
_HASH_MULTIPLIER = 0x61C88647  # Fibonacci hashing of 32 bits; the product fits in an int64
_HALF_BITS = 32
_HALF_MASK = (1 << _HALF_BITS) - 1
_MAGNITUDE_MASK = (1 << 63) - 1
_STEPS_PER_ROW = 5
_UNSORTED = -1


def rank_numbers(numbers: Array) -> tuple[Array, Array]:
    """Return the sorted distinct `numbers`, and the int32 index of each number among them, or `UNKNOWN` for NaN.

    >>> rank_numbers(np.array([2.5, np.nan, -1, 2.5]))
    (array([-1. ,  2.5]), array([ 1, -1,  0,  1], dtype=int32))
    """
    numbers = np.ascontiguousarray(numbers, float).view()
    numbers.flags.writeable = False  # some columns are read-only, and the kernels must have one signature
    row_count = len(numbers)
    row_mask = (1 << row_count.bit_length()) - 1
    step_count = _STEPS_PER_ROW * row_count
    keys, first_rows, ranks = (
        np.empty(row_count, np.int64),
        np.empty(row_count, np.uint32),
        np.empty(row_count, np.int32),
    )

    cache = np.zeros(1 << _CACHE_BITS, np.uint32)
    key_count = select_kernel(_list_keys, step_count)(numbers, row_mask, cache, keys, first_rows, ranks)
    keys = keys[:key_count]
    keys.sort()

    values = np.empty(key_count)
    assign_ranks = select_kernel(_assign_ranks, step_count)
    while (value_count := assign_ranks(numbers, row_mask, keys, first_rows, values, ranks)) == _UNSORTED:
        _sort_tied_keys(numbers, row_mask, keys)
    return values[:value_count], ranks


@buffer_kernel
def _list_keys(numbers: Array, row_mask: int, cache: Array, keys: Array, first_rows: Array, ranks: Array) -> int:
    """Write a key for each known number that misses the cache, and return the number of keys.

    `first_rows` receives for each row an equal one that has a key, or the row itself. `ranks` is set to `UNKNOWN`.
    """
    key_count = 0
    for row in range(len(numbers)):
        number = numbers[row]
        bits = int(np.float64(number).view(np.int64))
        word = (bits ^ (bits >> _HALF_BITS)) & _HALF_MASK
        slot = np.uint64(((word * _HASH_MULTIPLIER) & _HALF_MASK) >> (_HALF_BITS - _CACHE_BITS))
        cached_row = cache[slot]
        first_row = cached_row if numbers[cached_row] == number else np.uint32(row)
        cache[slot] = first_rows[row] = first_row
        ranks[row] = UNKNOWN
        ordered_bits = bits ^ ((bits >> 63) & _MAGNITUDE_MASK)  # these integers are in the order of the floats
        keys[np.uint64(key_count)] = (ordered_bits & ~row_mask) | row
        key_count += int((first_row == row) & (number == number))
    return key_count


@buffer_kernel
def _assign_ranks(numbers: Array, row_mask: int, keys: Array, first_rows: Array, values: Array, ranks: Array) -> int:
    """Fill `values` and `ranks`, and return the value count, or `_UNSORTED` if `keys` are out of numeric order."""
    for index in range(len(keys)):  # a loop of its own, so that its cache misses overlap
        values[index] = numbers[np.uint64(keys[index] & row_mask)]
    value_count = 0
    previous = np.nan
    for index in range(len(keys)):
        number = values[index]
        if number < previous:
            return _UNSORTED
        values[np.uint64(value_count)] = number
        value_count += int(number != previous)
        ranks[np.uint64(keys[index] & row_mask)] = value_count - 1
        previous = number
    for row in range(len(ranks)):
        ranks[row] = ranks[first_rows[row]]
    return value_count


def _sort_tied_keys(numbers: Array, row_mask: int, keys: Array) -> None:
    """Order by their whole numbers the `keys` that differ only in their rows, which replace the last bits."""
    is_tied = np.zeros(len(keys), bool)
    is_tied[1:] = (keys[1:] ^ keys[:-1]).view(np.uint64) <= row_mask
    is_tied[:-1] |= is_tied[1:]
    tied_keys = keys[is_tied]
    keys[is_tied] = tied_keys[np.argsort(numbers[tied_keys & row_mask])]
