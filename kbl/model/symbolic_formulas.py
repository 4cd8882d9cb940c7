"""Formulas as sympy expressions and as LaTeX. An expression is built from the tree, so no name is ever parsed."""

import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
from sympy.printing.latex import greek_letters_set

from kbl.model.attributes import Attribute
from kbl.model.formulas import Formula, Operand
from kbl.model.operators import PI

_MAX_EXACT_INTEGER = 10**6  # a larger number reads better in scientific notation
_BINARY_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "": operator.pos,
    "negate": operator.neg,
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
    **{name: getattr(sympy, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "asin")},
}
_SYMBOL_NAME = re.compile(r"([A-Za-z]+)(?:\d+|_[A-Za-z0-9]+)?")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "\n": " "}
)


def to_sympy(operand: Operand) -> Any:
    """Return `operand` as a sympy expression. An attribute, a selector or a date becomes a symbol with its text."""
    match operand:
        case Formula(operator=name, operands=operands):
            arguments = map(to_sympy, operands)
            if name in _BINARY_OPERATORS:
                return reduce(_BINARY_OPERATORS[name], arguments)
            return (_FUNCTIONS.get(name) or sympy.Function(name))(*arguments)
        case Attribute():
            return sympy.Symbol(operand.name)
        case int() | float():
            return to_sympy_number(operand)
    return sympy.Symbol(str(operand))


def to_sympy_number(number: float) -> Any:
    if isinstance(number, type(PI)):
        return sympy.pi
    return sympy.Integer(int(number)) if number % 1 == 0 and abs(number) < _MAX_EXACT_INTEGER else sympy.Float(number)


def format_latex(expression: Any) -> str:
    """Return a sympy `expression` in LaTeX. A name that is not one Latin or Greek letter is set as escaped text."""
    names = {symbol: rf"\text{{{symbol.name.translate(_LATEX_ESCAPES)}}}" for symbol in expression.free_symbols}
    text_names = {symbol: text for symbol, text in names.items() if not _is_letter(symbol.name)}
    return str(sympy.latex(expression, symbol_names=text_names))


def _is_letter(name: str) -> bool:
    """Return whether `name` is a letter with an optional subscript. The letter pi is reserved for the constant."""
    match = _SYMBOL_NAME.fullmatch(name)
    return match is not None and (len(match[1]) == 1 or match[1].lower() in greek_letters_set - {"pi"})
