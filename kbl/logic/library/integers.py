"""Predicates on integers. Each fails on an unknown."""

import operator
from collections.abc import Callable
from itertools import count

from kbl.logic.library.modes import BuiltinMode, ModeTable, Solutions, make_function_mode, require_integer
from kbl.logic.limits import MAX_TERM_SIZE
from kbl.model.terms import UNKNOWN_ATOM, Term, make_list
from kbl.support.errors import LimitError

_INFINITE_BOUNDS = ("inf", "infinite")


def _test_range(low: Term, high: Term, number: Term) -> Solutions:
    if UNKNOWN_ATOM in (low, high) or not isinstance(number, int) or number < require_integer(low):
        return []
    return [()] if high in _INFINITE_BOUNDS or number <= require_integer(high) else []


def _enumerate_range(low: Term, high: Term) -> Solutions:
    if UNKNOWN_ATOM in (low, high):
        return []
    if high in _INFINITE_BOUNDS:
        return zip(count(require_integer(low)))
    return zip(range(require_integer(low), require_integer(high) + 1))


def _make_range_list(low: int, high: int) -> Term | None:
    if 2 * (high - low) > MAX_TERM_SIZE:
        raise LimitError(f"numlist({low}, {high}, _) exceeds the limit of {MAX_TERM_SIZE:,} symbols in a term")
    return make_list(range(low, high + 1)) if low <= high else None


def _make_integer_mode(input_indices: tuple[int, ...], function: Callable[..., Term | None]) -> BuiltinMode:
    def apply_function(*inputs: Term) -> Term | None:
        return None if UNKNOWN_ATOM in inputs else function(*map(require_integer, inputs))

    return make_function_mode(input_indices, apply_function)


INTEGER_MODES: ModeTable = {
    ("between", 3): (BuiltinMode((0, 1, 2), _test_range), BuiltinMode((0, 1), _enumerate_range)),
    ("numlist", 3): (_make_integer_mode((0, 1), _make_range_list),),
    ("succ", 2): (
        _make_integer_mode((1,), lambda successor: successor - 1 if successor > 0 else None),
        _make_integer_mode((0,), lambda number: number + 1 if number >= 0 else None),
    ),
    ("plus", 3): (
        _make_integer_mode((0, 2), lambda left, total: total - left),
        _make_integer_mode((1, 2), lambda right, total: total - right),
        _make_integer_mode((0, 1), operator.add),
    ),
}
