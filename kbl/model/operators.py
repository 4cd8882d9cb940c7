"""The arithmetic operators, in one table for clauses (scalars) and formulas (arrays).

Precedence is a Prolog priority: a lower number binds more tightly.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

MAX_INTEGER_DIGITS = 4_000  # below the 4,300 digits that Python converts to text
MAX_INTEGER_BITS = math.ceil(MAX_INTEGER_DIGITS * math.log2(10))

PRIMARY_PRIORITY = 0  # of a name, a function call or a non-negative number: never parenthesised
ARGUMENT_PRIORITY = 999  # the highest that a function's argument may have: just below the comma's
NEGATION_PRIORITY = 300  # of unary minus, and of a negative number

_FLOAT_CONVERSION_LIMIT = 1e300  # a larger integer may overflow a float


class _Pi(float):
    """The number π. It prints as a call, because the name alone denotes an attribute `pi` where there is one."""

    def __str__(self) -> str:
        return "pi()"


PI = _Pi(math.pi)
NAMED_CONSTANTS = frozendict(pi=PI)


class Precedence(NamedTuple):
    """An operator's priority, and the highest priorities that its operands may have without parentheses."""

    priority: int
    max_left: int
    max_right: int


_ADDITIVE = Precedence(priority=500, max_left=500, max_right=499)
_MULTIPLICATIVE = Precedence(priority=400, max_left=400, max_right=399)
_NEGATION = Precedence(priority=NEGATION_PRIORITY, max_left=PRIMARY_PRIORITY, max_right=NEGATION_PRIORITY)
_POWER = Precedence(priority=200, max_left=199, max_right=NEGATION_PRIORITY)  # `2 ** -1` needs no parentheses


@dataclass(frozen=True, slots=True)
class ArithmeticOperator:
    """An operator or function, with its syntax and its implementations."""

    symbol: str
    arity: int
    precedence: Precedence | None  # None if it is written as a function call
    scalar_function: Callable[..., Any]  # raises ZeroDivisionError or ValueError where it is undefined
    array_function: Callable[..., Any] | None  # None if formulas do not have it
    variadic: bool = False  # it also takes more than `arity` operands
    preserves_integers: bool = True  # integer operands always give an integer


def _divide(dividend: float, divisor: float) -> float:
    """Return the quotient, as an integer if two integers divide exactly."""
    if isinstance(dividend, int) and isinstance(divisor, int) and dividend % divisor == 0:
        return dividend // divisor
    return dividend / divisor


def _divide_truncating(dividend: float, divisor: float) -> float:
    """Return the quotient rounded towards zero, like Prolog's `//`."""
    if (dividend < 0) == (divisor < 0):
        return dividend // divisor
    return -(-dividend // divisor)


# The scalar `**` and `log` call numpy, so that a clause and a formula agree to the last digit.
def _compute_power(base: float, exponent: float) -> float:
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        if (base.bit_length() - 1) * exponent > MAX_INTEGER_BITS:
            raise OverflowError
        return base**exponent
    math.pow(base, exponent)  # raises where the result is undefined or too large
    return float(np.power(float(base), float(exponent)))


def _compute_log(number: float) -> float:
    if 0 < number < _FLOAT_CONVERSION_LIMIT:
        return float(np.log(float(number)))
    return math.log(number)


def _compute_array_power(base: Any, exponent: Any) -> Any:
    """Return `base ** exponent`, with NaN where either is NaN. IEEE 754 gives 1 for `NaN ** 0` and `1 ** NaN`."""
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


def _make_real_function(name: str, array_function: np.ufunc) -> ArithmeticOperator:
    """Return the function `name` of `math`. Its scalar form also calls numpy, so that both agree to the last digit."""

    def compute_scalar(number: float) -> float:
        getattr(math, name)(number)  # raises where the result is undefined or too large
        return float(array_function(float(number)))

    return ArithmeticOperator(name, 1, None, compute_scalar, array_function, preserves_integers=False)


# By symbol and arity.
ARITHMETIC_OPERATORS = frozendict(
    ((entry.symbol, entry.arity), entry)
    for entry in (
        ArithmeticOperator("+", 2, _ADDITIVE, operator.add, np.add),
        ArithmeticOperator("-", 2, _ADDITIVE, operator.sub, np.subtract),
        ArithmeticOperator("*", 2, _MULTIPLICATIVE, operator.mul, np.multiply),
        ArithmeticOperator("/", 2, _MULTIPLICATIVE, _divide, np.divide, preserves_integers=False),
        ArithmeticOperator("//", 2, _MULTIPLICATIVE, _divide_truncating, None),
        ArithmeticOperator("mod", 2, _MULTIPLICATIVE, operator.mod, None),
        ArithmeticOperator("**", 2, _POWER, _compute_power, _compute_array_power, preserves_integers=False),
        ArithmeticOperator("min", 2, None, min, np.minimum, variadic=True),
        ArithmeticOperator("max", 2, None, max, np.maximum, variadic=True),
        ArithmeticOperator("-", 1, _NEGATION, operator.neg, np.negative),
        ArithmeticOperator("abs", 1, None, abs, np.abs),
        ArithmeticOperator("log", 1, None, _compute_log, np.log, preserves_integers=False),
        ArithmeticOperator("sqrt", 1, None, math.sqrt, np.sqrt, preserves_integers=False),
        _make_real_function("exp", np.exp),
        _make_real_function("sin", np.sin),
        _make_real_function("cos", np.cos),
        _make_real_function("tanh", np.tanh),
        _make_real_function("asin", np.arcsin),
    )
)
