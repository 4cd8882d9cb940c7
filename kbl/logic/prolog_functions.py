"""The arithmetic functions of Prolog that clauses have and formulas do not.

Each raises ZeroDivisionError or ValueError where it is undefined, as those in `ARITHMETIC_OPERATORS` do.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from kbl.model.operators import ARITHMETIC_OPERATORS, MAX_INTEGER_BITS
from kbl.model.terms import Signature

_divide_truncating = ARITHMETIC_OPERATORS["//", 2].scalar_function


def _round_half_away(number: float) -> int:
    whole = math.trunc(number)
    return whole + _get_sign(number) if abs(number - whole) >= 0.5 else whole


def _get_sign(number: float) -> int:
    return (number > 0) - (number < 0)


def _shift_left(number: int, bit_count: int) -> int:
    if bit_count > MAX_INTEGER_BITS:
        raise OverflowError
    return number << bit_count if bit_count >= 0 else number >> -bit_count


def _restrict_to_integers(function: Callable[..., int]) -> Callable[..., int]:
    def apply_function(*operands: float) -> int:
        if float in map(type, operands):
            raise ValueError
        return function(*operands)

    return apply_function


_INTEGER_FUNCTIONS: dict[Signature, Callable[..., Any]] = {
    ("div", 2): operator.floordiv,
    ("rem", 2): lambda dividend, divisor: dividend - divisor * _divide_truncating(dividend, divisor),
    ("gcd", 2): math.gcd,
    ("<<", 2): _shift_left,
    (">>", 2): lambda number, bit_count: _shift_left(number, -bit_count),
    ("/\\", 2): operator.and_,
    ("\\/", 2): operator.or_,
    ("xor", 2): operator.xor,
    ("\\", 1): operator.invert,
}
PROLOG_FUNCTIONS: dict[Signature, Callable[..., Any]] = {
    **{signature: _restrict_to_integers(function) for signature, function in _INTEGER_FUNCTIONS.items()},
    ("^", 2): ARITHMETIC_OPERATORS["**", 2].scalar_function,
    ("+", 1): operator.pos,
    ("sign", 1): _get_sign,
    ("float", 1): float,
    ("integer", 1): _round_half_away,
    ("round", 1): _round_half_away,
    ("truncate", 1): math.trunc,
    ("floor", 1): math.floor,
    ("ceiling", 1): math.ceil,
    ("tan", 1): math.tan,
    ("acos", 1): math.acos,
    ("atan", 1): math.atan,
    ("atan2", 2): math.atan2,
}
PROLOG_CONSTANTS = frozendict(pi=math.pi, e=math.e)
