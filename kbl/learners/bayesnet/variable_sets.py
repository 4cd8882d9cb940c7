"""Sets of variables as the bits of an integer, which are fast to combine and to hash."""

from collections.abc import Iterable
from functools import lru_cache

type VariableSet = int

_CACHE_SIZE = 100_000  # a search of a few hundred variables meets fewer sets


def make_set(variables: Iterable[int]) -> VariableSet:
    return sum(1 << variable for variable in set(variables))


@lru_cache(_CACHE_SIZE)
def list_members(variables: VariableSet) -> tuple[int, ...]:
    """Return the members in ascending order.

    >>> list_members(make_set([5, 0, 2]))
    (0, 2, 5)
    """
    members = []
    while variables:
        lowest = variables & -variables
        members.append(lowest.bit_length() - 1)
        variables ^= lowest
    return tuple(members)
