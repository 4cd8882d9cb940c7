"""Evaluation of arithmetic on numbers, dates and times. An undefined result is None, and makes its goal fail."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from kbl.logic.prolog_functions import PROLOG_CONSTANTS, PROLOG_FUNCTIONS
from kbl.logic.temporal import (
    Quantity,
    are_comparable,
    compute_quantity,
    format_quantity,
    get_result_kind,
    parse_temporal_atom,
)
from kbl.model import literals
from kbl.model.attributes import Kind
from kbl.model.operators import ARITHMETIC_OPERATORS, MAX_INTEGER_BITS, MAX_INTEGER_DIGITS
from kbl.model.terms import UNKNOWN_ATOM, Struct, Term, Var, format_term_truncated, iter_subterms, parse_numeral
from kbl.support.errors import KblError, LimitError, suggest_name

type ArithmeticValue = int | float | str  # a number, or the canonical atom of a temporal value

QUOTED_TERM_WIDTH = 60  # characters of a term that an error message quotes
_MAX_QUOTED_LENGTH = 80  # a hard cut, since a single number can have thousands of digits

_NUMBER_TYPES = frozenset({int, float})
_EXAMPLE_BY_KIND = frozendict(
    {Kind.DATE: "2021-03-04", Kind.TIME: "09:30", Kind.TIMESTAMP: "2021-03-04T09:30", Kind.DURATION: "1h30m"}
)
_SCALAR_FUNCTIONS = {
    signature: entry.scalar_function for signature, entry in ARITHMETIC_OPERATORS.items()
} | PROLOG_FUNCTIONS

COMPARISON_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=:=": operator.eq,
    "=\\=": operator.ne,
}


def get_scalar_function(expression: Struct) -> Callable[..., Any]:
    """Return the implementation of the expression's principal operator. Raise KblError if there is none."""
    name, arity = expression.signature
    if function := _SCALAR_FUNCTIONS.get((name, arity)):
        return function
    binary_operator = ARITHMETIC_OPERATORS.get((name, 2))
    if binary_operator and binary_operator.variadic and arity > 2:
        return binary_operator.scalar_function
    hint = suggest_name(name, (symbol for symbol, other_arity in _SCALAR_FUNCTIONS if other_arity == arity))
    text = format_term_truncated(expression, QUOTED_TERM_WIDTH)
    raise KblError(f"{text} is not an arithmetic expression", expression.position, hint)


def evaluate_expression(term: Term) -> ArithmeticValue | None:
    """Return the value of a ground expression, or None if it is undefined.

    >>> evaluate_expression(Struct("-", ("2021-03-04", "2021-02-28"))), evaluate_expression(Struct("/", (1, 0)))
    (4, None)
    """
    if isinstance(term, int | float):
        return term
    value_stack: list[Any] = []
    for subterm in reversed(list(iter_subterms(term))):
        if isinstance(subterm, Struct):
            get_scalar_function(subterm)  # an unknown operator is an error even if an operand is undefined
            operands = [value_stack.pop() for _ in subterm.args]
            value_stack.append(None if None in operands else apply_operator(subterm, *operands))
        elif isinstance(subterm, Var):
            raise KblError(f"{subterm} has no value in {format_term_truncated(term)}", subterm.position)
        elif isinstance(subterm, str):
            value_stack.append(_evaluate_atom(subterm))
        else:
            value_stack.append(subterm)
    return value_stack[0]


def _evaluate_atom(atom: str) -> ArithmeticValue | None:
    """Return the value of a numeral such as "1.10", of `pi` or of a temporal atom, or None for an unknown."""
    if atom == UNKNOWN_ATOM:
        return None
    if atom in PROLOG_CONSTANTS:
        return PROLOG_CONSTANTS[atom]
    number = parse_numeral(atom)
    return format_quantity(to_quantity(atom)) if isinstance(number, str) else number


def apply_operator(expression: Struct, *operands: Any) -> ArithmeticValue | None:
    """Apply the expression's principal operator to `operands`. Return None if the result is undefined."""
    try:
        if _NUMBER_TYPES.issuperset(map(type, operands)):
            function = _SCALAR_FUNCTIONS.get((expression.name, len(operands))) or get_scalar_function(expression)
            return _normalize_result(function(*operands))
    except ZeroDivisionError, ValueError:
        return None
    except OverflowError:
        text = format_term_truncated(Struct(expression.name, operands), QUOTED_TERM_WIDTH)[:_MAX_QUOTED_LENGTH]
        raise LimitError(
            f"{text} is past the limit on the size of numbers",
            hint=f"an integer may have {MAX_INTEGER_DIGITS:,} digits, and any other number may reach 1e308",
        ) from None
    values = [evaluate_expression(operand) for operand in operands]
    if None in values:
        return None
    if str in map(type, values):
        return _apply_temporal_operator(expression, values)
    return apply_operator(expression, *values)


def apply_operator_to_all(expression: Struct, operand_rows: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Return `apply_operator` of each row. It is called once for each distinct row."""
    get_scalar_function(expression)  # raises for an unknown operator
    results = {operands: apply_operator(expression, *operands) for operands in dict.fromkeys(operand_rows)}
    return list(map(results.__getitem__, operand_rows))


def _normalize_result(number: float) -> float:
    """Return the number in canonical form. Raise OverflowError if it is too large."""
    if isinstance(number, int):
        if number.bit_length() > MAX_INTEGER_BITS:
            raise OverflowError
        return number
    if not math.isfinite(number):
        raise OverflowError
    return literals.normalize_number(number)


def evaluate_comparison(symbol: str, left: Any, right: Any) -> bool:
    """Return whether `left symbol right` holds. It does not if either side is undefined."""
    if type(left) not in _NUMBER_TYPES or type(right) not in _NUMBER_TYPES:
        left, right = evaluate_expression(left), evaluate_expression(right)
        if left is None or right is None:
            return False
        if isinstance(left, str) or isinstance(right, str):
            return _compare_temporal_values(symbol, left, right)
    return COMPARISON_FUNCTIONS[symbol](left, right)


def compare_all(symbol: str, lefts: Sequence[Any], rights: Sequence[Any]) -> Iterator[bool]:
    """Return `evaluate_comparison` of each pair."""
    are_numbers = _NUMBER_TYPES.issuperset(map(type, chain(lefts, rights)))
    return map(COMPARISON_FUNCTIONS[symbol] if are_numbers else partial(evaluate_comparison, symbol), lefts, rights)


def _compare_temporal_values(symbol: str, left: ArithmeticValue, right: ArithmeticValue) -> bool:
    first, second = to_quantity(left), to_quantity(right)
    if not are_comparable(first.kind, second.kind):
        kind, other_kind = (second.kind, first.kind) if first.kind is Kind.NUMBER else (first.kind, second.kind)
        message = f"{left} {symbol} {right} compares a {kind} with a {other_kind}"
        raise KblError(message, hint=format_literal_hint(kind))
    return bool(COMPARISON_FUNCTIONS[symbol](first.to_seconds(), second.to_seconds()))


def format_literal_hint(kind: Kind) -> str:
    return f'write a {kind} as "{_EXAMPLE_BY_KIND[kind]}"'


def to_quantity(value: ArithmeticValue) -> Quantity:
    """Return a number or a temporal atom with its kind. Raise KblError for any other atom."""
    if not isinstance(value, str):
        return Quantity(Kind.NUMBER, value)
    if (quantity := parse_temporal_atom(value)) is None:
        raise KblError(f"{value!r} is not a number or a date", hint="compare other values with = or \\=")
    return quantity


def _apply_temporal_operator(expression: Struct, values: list[Any]) -> ArithmeticValue | None:
    """Apply an operator to `values`, some of them temporal. Return None if the result is outside its kind's range."""
    operands = [to_quantity(value) for value in values]
    kinds = tuple(operand.kind for operand in operands)
    if (result_kind := get_result_kind(expression.name, kinds)) is None:
        text = format_term_truncated(Struct(expression.name, tuple(values)))
        if {Kind.DATE, Kind.NUMBER}.issuperset(kinds):
            raise KblError(f"{text} is undefined for dates", hint="subtract one date from another to get days")
        hint = 'add or subtract a duration such as "1h30m", and divide a duration by "1h" to get hours'
        raise KblError(f"{text} is undefined for a {' and a '.join(kinds)}", hint=hint)
    result = compute_quantity(get_scalar_function(expression), operands, result_kind)
    if result is None:
        return None
    return literals.normalize_number(result.magnitude) if result.kind is Kind.NUMBER else format_quantity(result)
