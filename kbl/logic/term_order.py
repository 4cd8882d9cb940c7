"""The standard order of terms: variables, numbers, atoms, then compound terms by arity, name and arguments."""

from functools import cmp_to_key
from typing import Any

from kbl.model.terms import Struct, Term, Var

_VARIABLE_RANK, _NUMBER_RANK, _ATOM_RANK, _COMPOUND_RANK = range(4)


def make_sort_key(term: Term) -> tuple[Any, ...]:
    """Return a key that sorts terms in the standard order."""
    if isinstance(term, Struct) and term.args:
        return _COMPOUND_RANK, cmp_to_key(compare_terms)(term)
    return _make_shallow_key(term)


def _make_shallow_key(term: Term) -> tuple[Any, ...]:
    """Return a sort key that ignores the term's arguments."""
    if isinstance(term, Struct):
        return (_COMPOUND_RANK, len(term.args), term.name) if term.args else (_ATOM_RANK, "")  # `[]` is the first atom
    if isinstance(term, Var):
        return _VARIABLE_RANK, term.name
    return _ATOM_RANK if isinstance(term, str) else _NUMBER_RANK, term


def compare_terms(left: Term, right: Term) -> int:
    """Return -1, 0 or 1 if `left` precedes, equals or follows `right`."""
    pairs = [(left, right)]
    while pairs:
        left, right = pairs.pop()
        left_key, right_key = _make_shallow_key(left), _make_shallow_key(right)
        if left_key != right_key:
            return -1 if left_key < right_key else 1
        if isinstance(left, Struct) and isinstance(right, Struct) and left is not right:
            pairs += zip(reversed(left.args), reversed(right.args))
    return 0
