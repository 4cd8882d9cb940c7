"""An allocation-free stable sort of int64 keys by their codes."""

import numpy as np

from kbl.learners.trees.kernels.arrays import CODE_SHIFT
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel

MAX_DIGIT_BITS = 12  # per pass: the buckets fit in the L1 cache, and 16 million codes take two passes
_MAX_INSERTION_SORT_LENGTH = 20


@inline_kernel
def sort_keys(keys: Array, buffer: Array, buckets: Array, code_count: int) -> None:
    """Sort `keys` in place by their codes, which are below `code_count`. It is stable if the payloads ascend."""
    if len(keys) <= _MAX_INSERTION_SORT_LENGTH:
        _sort_by_insertion(keys)
        return
    code_bits = get_bit_length(code_count - 1)
    max_digit_bits = min(get_bit_length(len(keys)) + 1, MAX_DIGIT_BITS)
    pass_count = (code_bits + max_digit_bits - 1) // max_digit_bits
    source, target = keys, buffer[: len(keys)]
    for pass_index in range(pass_count):
        digit_bits = (code_bits + pass_count - 1) // pass_count
        _sort_by_digit(source, target, buckets[: 1 << digit_bits], CODE_SHIFT + pass_index * digit_bits)
        source, target = target, source
    if pass_count % 2:
        for index in range(len(keys)):
            keys[index] = source[index]


@inline_kernel
def _sort_by_insertion(keys: Array) -> None:
    for index in range(1, len(keys)):
        key = keys[index]
        position = index
        while position and keys[position - 1] > key:
            keys[position] = keys[position - 1]
            position -= 1
        keys[position] = key


@inline_kernel
def _sort_by_digit(source: Array, target: Array, buckets: Array, shift: int) -> None:
    """Copy `source` to `target` by counting sort. Unsigned indices skip numba's check for negative ones."""
    digit_mask = len(buckets) - 1
    for digit in range(len(buckets)):
        buckets[digit] = 0
    for index in range(len(source)):
        buckets[np.uint32((source[index] >> shift) & digit_mask)] += 1
    start = 0
    for digit in range(len(buckets)):
        bucket_size = buckets[digit]
        buckets[digit] = start
        start += bucket_size
    for index in range(len(source)):
        bucket = np.uint32((source[index] >> shift) & digit_mask)
        target[np.uint32(buckets[bucket])] = source[index]
        buckets[bucket] += 1


@inline_kernel
def get_bit_length(number: int) -> int:
    bit_length = 0
    while number >> bit_length:
        bit_length += 1
    return bit_length
