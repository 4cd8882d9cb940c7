"""From a fitted expression to a short formula, through sympy."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import sympy

from kbl.learners.law.constants import PI_POWERS, get_coefficient_code, is_short_decimal
from kbl.learners.law.expressions import IDENTITY, Sum, Term, iter_terms
from kbl.model.formulas import Formula, Operand, make_constant, make_sum
from kbl.model.operators import PI
from kbl.model.symbolic_formulas import to_sympy_number

_MAX_FACTORED_TERMS = 14  # factorisation can take exponential time
_MAX_FACTORED_POWER = 4
_MAX_EXPONENT_DENOMINATOR = 4
_MAX_DECIMAL_DENOMINATOR = 4  # a half or a quarter that stands alone is written as a decimal
_MAX_FRACTION_NUMERATOR = 9
_SIGNIFICANT_DIGITS = 15
_MAX_RECOGNISED_DENOMINATOR = 1000
_RECOGNITION_TOLERANCE = 1e-14  # relative: the rounding error of a few operations


def iter_formulas(expression: Sum, operands: Sequence[Operand], is_positive: Sequence[bool]) -> Iterator[Formula]:
    """Yield equivalent formulas for `expression`, the first of them without any rewriting.

    `operands` stand for the variables. sympy may assume that a variable is positive where `is_positive` says so.
    """
    symbols = [sympy.Symbol(f"x{index:03}", positive=bool(flag) or None) for index, flag in enumerate(is_positive)]
    writer = _FormulaWriter(dict(zip(symbols, operands)))
    original = _convert_sum(expression, symbols)
    for form in _iter_forms(original, _is_safe_to_factor(expression)):
        if form is original or not form.has(sympy.I, sympy.zoo, sympy.nan):
            yield writer.write_formula(form)


def count_nodes(operand: Operand) -> int:
    """Return the number of operands and operators in the text of `operand`, without minus signs before operands."""
    if not isinstance(operand, Formula):
        return 1
    is_function = len(operand.operands) == 1 and operand.operator not in ("", "negate")
    return sum(map(count_nodes, operand.operands)) + len(operand.operands) - 1 + is_function


def _convert_sum(expression: Sum, symbols: list[Any]) -> Any:
    return sympy.Add(*(_convert_term(term, symbols) for term in expression))


def _convert_term(term: Term, symbols: list[Any]) -> Any:
    parts = [symbol ** _convert_exponent(exponent) for symbol, exponent in zip(symbols, term.exponents) if exponent]
    for factor in term.factors:
        argument = _convert_sum(factor.argument, symbols)
        base = argument if factor.function == IDENTITY else getattr(sympy, factor.function)(argument)
        parts.append(base ** _convert_exponent(factor.power))
    coefficient, factors = _convert_coefficient(term.coefficient), sympy.Mul(*parts)
    if factors.is_Add and coefficient.is_Number and coefficient != 1:
        return sympy.Mul(coefficient, factors, evaluate=False)  # `c * (x - origin)` is more precise than its expansion
    return coefficient * factors


def _convert_coefficient(value: float) -> Any:
    """Return `value` as an exact constant if rounding has made it one, unless it reads better as a decimal."""
    if value not in get_coefficient_code():
        return to_sympy_number(value)
    constant = _recognise_constant(abs(value))
    is_decimal = constant.is_Rational and is_short_decimal(constant.q)
    if is_decimal and (constant.q % 5 == 0 or constant.p > _MAX_FRACTION_NUMERATOR):  # 1.2 and 12.5, but 3 * x / 2
        return to_sympy_number(value)
    return constant if value > 0 else -constant


@cache
def _recognise_constant(magnitude: float) -> Any:
    """Return `magnitude` as a fraction times a power of pi, or as the root of one."""
    for root_degree, pi_power in product((1, 2), PI_POWERS):
        quotient = magnitude**root_degree / math.pi**pi_power
        fraction = sympy.nsimplify(quotient, rational=True, tolerance=1 / _MAX_RECOGNISED_DENOMINATOR)
        if math.isclose(fraction, quotient, rel_tol=_RECOGNITION_TOLERANCE):
            return sympy.root(fraction * sympy.pi**pi_power, root_degree)
    return sympy.Float(magnitude)


def _convert_exponent(value: float) -> Any:
    fraction = sympy.Rational(value).limit_denominator(_MAX_EXPONENT_DENOMINATOR)
    return fraction if float(fraction) == value else sympy.Float(value)


def _is_safe_to_factor(expression: Sum) -> bool:
    terms = list(iter_terms(expression))
    powers = [*(*term.exponents, *(factor.power for factor in term.factors)) for term in terms]
    has_simple_powers = all(abs(power) <= _MAX_FACTORED_POWER and 2 * power % 1 == 0 for power in powers)
    return 1 < len(terms) <= _MAX_FACTORED_TERMS and has_simple_powers


def _iter_forms(expression: Any, can_factor: bool) -> Iterator[Any]:
    """Yield rewritings of `expression`. `sympy.simplify` is not among them, because its time has no bound."""
    yield expression
    if expression.has(sympy.log):
        yield sympy.powdenest(expression)
    if not can_factor:
        return
    # Decimals are symbols meanwhile, so that no arithmetic lengthens them.
    symbols = {number: sympy.Dummy(positive=True) for number in sorted(map(abs, expression.atoms(sympy.Float)))}
    symbolic = expression.xreplace(symbols | {-number: -symbol for number, symbol in symbols.items()})
    # sympy reads exp(n * u) as a power of degree n, so the exponentials with larger numbers are opaque meanwhile.
    opaque_exp = sympy.Function("opaque_exp")
    symbolic = symbolic.replace(_has_large_exponent, lambda exponential: opaque_exp(*exponential.args))
    factored = sympy.factor(symbolic, deep=True)
    forms = [sympy.factor_terms(symbolic), sympy.together(symbolic, deep=True), factored]
    if not symbols:
        forms += [sympy.factor_terms(sympy.expand_mul(symbolic)), sympy.factor_terms(sympy.expand(factored))]
    numbers = {symbol: number for number, symbol in symbols.items()}
    yield from (form.replace(opaque_exp, sympy.exp).xreplace(numbers) for form in forms)


def _has_large_exponent(expression: Any) -> bool:
    if not isinstance(expression, sympy.exp):
        return False
    return any(max(abs(number.p), number.q) > _MAX_FACTORED_POWER for number in expression.atoms(sympy.Rational))


class _FormulaWriter:
    """Writes sympy expressions as formulas, in the usual layout: one fraction bar and one root in each product."""

    def __init__(self, operands_by_symbol: dict[Any, Operand]) -> None:
        self._operands_by_symbol = operands_by_symbol

    def write_formula(self, expression: Any) -> Formula:
        return make_sum(self._write(expression), [])

    def _write(self, expression: Any) -> Operand:
        if expression.is_Symbol:
            return self._operands_by_symbol[expression]
        if expression is sympy.pi:
            return PI
        if expression.is_Add:
            return self._write_sum(expression.as_ordered_terms())
        if expression.is_Function:
            return Formula(expression.func.__name__, (self._write(expression.args[0]),))
        if expression.is_Float or (expression.is_Rational and _MAX_DECIMAL_DENOMINATOR % expression.q == 0):
            return make_constant(float(f"{float(expression):.{_SIGNIFICANT_DIGITS}g}"))
        return self._write_product(expression)

    def _write_sum(self, terms: list[Any]) -> Operand:
        first = next((term for term in terms if not _is_negative(term)), terms[0])
        rest = (term for term in terms if term is not first)
        steps = [("-", self._write(-term)) if _is_negative(term) else ("+", self._write(term)) for term in rest]
        return make_sum(self._write(first), steps)

    def _write_product(self, expression: Any) -> Operand:
        coefficient, factors = expression.as_coeff_Mul()
        numerator, denominator = abs(coefficient).as_numer_denom()
        powers = [(numerator, 1), (denominator, -1)]
        roots = []
        for factor in factors.as_ordered_factors():
            base, exponent = factor.args if factor.is_Pow else (factor, sympy.S.One)
            if abs(exponent) == sympy.S.Half:
                roots.append((base, 2 * exponent))
            else:
                powers.append((base, exponent))
        above, below = self._write_powers(powers)
        root_above, root_below = self._write_powers(roots)
        if root_above:
            above.append(Formula("sqrt", (_divide(root_above, root_below),)))
        elif root_below:
            below.append(Formula("sqrt", (_multiply(root_below),)))
        if coefficient < 0:
            above[:1] = [Formula("negate", (above[0] if above else 1.0,))]
        return _divide(above, below)

    def _write_powers(self, powers: list[tuple[Any, Any]]) -> tuple[list[Operand], list[Operand]]:
        """Return the factors of the numerator and of the denominator."""
        above: list[Operand] = []
        below: list[Operand] = []
        for base, exponent in powers:
            is_below = _is_negative(sympy.S(exponent))
            magnitude = -exponent if is_below else exponent
            if base != 1:
                factor = self._write(base)
                (below if is_below else above).append(
                    factor if magnitude == 1 else Formula("**", (factor, self._write(magnitude)))
                )
        return above, below


def _is_negative(term: Any) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)


def _multiply(factors: list[Operand]) -> Operand:
    return Formula("*", tuple(factors)) if len(factors) > 1 else factors[0] if factors else 1.0


def _divide(above: list[Operand], below: list[Operand]) -> Operand:
    return Formula("/", (_multiply(above), _multiply(below))) if below else _multiply(above)
