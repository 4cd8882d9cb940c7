"""Sets of small integers as Python ints: bit i is set if i is a member."""

import numpy as np

from kbl.model.columns import Mask

type Bitset = int


def convert_mask_to_bitset(mask: Mask) -> Bitset:
    """Return the set of the indices at which `mask` is true."""
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def convert_bitset_to_mask(bitset: Bitset, length: int) -> Mask:
    """Return a boolean array of `length` elements that is true at the members of `bitset`."""
    packed = np.frombuffer(bitset.to_bytes(length // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=length, bitorder="little").view(bool)


def make_bit_range(start: int, stop: int) -> Bitset:
    """Return the set of the integers in `range(start, stop)`. `start` must not exceed `stop`."""
    return (1 << stop) - (1 << start)


def find_lowest_bit(bitset: Bitset) -> int:
    """Return the smallest member, or -1 for the empty set."""
    return (bitset & -bitset).bit_length() - 1


def list_set_bits(bitset: Bitset) -> list[int]:
    """Return the members in ascending order.

    >>> list_set_bits(make_bit_range(2, 5))
    [2, 3, 4]
    """
    return np.flatnonzero(convert_bitset_to_mask(bitset, bitset.bit_length())).tolist()
