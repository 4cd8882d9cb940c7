"""Python integers as sets of bit indices."""

from collections.abc import Iterator

_MAX_ISOLATED_BITS = 12  # isolating this many bits takes about as long as converting a long mask to text


def iter_set_bits(mask: int) -> Iterator[int]:
    """Yield the indices of the set bits of `mask`, in ascending order.

    >>> list(iter_set_bits(0b1101))
    [0, 2, 3]
    """
    for _ in range(_MAX_ISOLATED_BITS):
        if not mask:
            return
        remaining = mask & (mask - 1)
        yield (mask ^ remaining).bit_length() - 1
        mask = remaining

    digits = f"{mask:b}"[::-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)


def iter_bit_runs(mask: int) -> Iterator[tuple[int, int]]:
    """Yield the half-open index range `(start, stop)` of each maximal run of set bits.

    >>> list(iter_bit_runs(0b1101))
    [(0, 1), (2, 4)]
    """
    transitions = iter_set_bits(mask ^ (mask << 1))
    return zip(transitions, transitions)


def count_bit_runs(mask: int) -> int:
    """Return the number of maximal runs of set bits in `mask`."""
    return (mask & ~(mask << 1)).bit_count()


def make_range_mask(start: int, stop: int) -> int:
    """Return the mask of the bits in `range(start, stop)`."""
    return max(0, (1 << stop) - (1 << start))
