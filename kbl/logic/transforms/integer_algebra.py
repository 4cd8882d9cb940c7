"""Simplification of integer polynomials with sympy. Expressions are built from terms; no text is parsed.

Only sums and products of integers are rearranged, because only they are exact: in floating point,
`X + 1 + 1` and `X + 2` can round differently, and `X / X` is not always 1.
"""

import math
import operator
from collections.abc import Callable, Collection
from functools import reduce
from typing import Any

lazy import sympy

from kbl.logic.transforms.bounds import CONVERSE_COMPARISONS
from kbl.model.terms import Signature, Struct, Term, Var, get_variables, iter_subterms

type _Monomial = tuple[Var, ...]  # a product of variables; () for the constant term
type _Polynomial = dict[_Monomial, int]  # the coefficients: `2 * X * X + 1` is {(X, X): 2, (): 1}

_RING_OPERATIONS: dict[Signature, Callable[..., Any]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("-", 1): operator.neg,
}
_MAX_NONLINEAR_PRODUCTS = 6  # expansion takes time exponential in their number


def count_symbols(term: Term) -> int:
    """Return the number of symbols in the term."""
    return term.size if isinstance(term, Struct) else 1


def is_integer_polynomial(term: Term, integer_variables: Collection[Var]) -> bool:
    """Return whether the term only adds, subtracts and multiplies integers and `integer_variables`."""
    for subterm in iter_subterms(term):
        if isinstance(subterm, Struct):
            if subterm.signature not in _RING_OPERATIONS:
                return False
        elif not isinstance(subterm, int) and subterm not in integer_variables:
            return False
    return True


def collect_like_terms(term: Term, integer_variables: Collection[Var]) -> Term:
    """Return the term with like terms collected in each maximal integer polynomial, where that is shorter."""
    if not isinstance(term, Struct):
        return term
    if _is_expandable(term, integer_variables):
        return min(term, _build_sum(_expand_polynomial(term)), key=count_symbols)
    return Struct(term.name, tuple(collect_like_terms(arg, integer_variables) for arg in term.args))


def simplify_comparison(comparison: Struct, integer_variables: Collection[Var]) -> Struct:
    """Return the comparison with like terms collected and the common factor divided out, where that is shorter.

    For example, `2 * X + 2 < 10` becomes `X < 4`.
    """
    symbol = comparison.name
    sides_simplified = Struct(symbol, tuple(collect_like_terms(side, integer_variables) for side in comparison.args))
    difference = Struct("-", comparison.args)
    has_compound_side = any(isinstance(side, Struct) for side in comparison.args)
    if not (has_compound_side and _is_expandable(difference, integer_variables)):
        return sides_simplified

    polynomial = _expand_polynomial(difference)
    divisor = math.gcd(*polynomial.values()) or 1
    if all(coefficient < 0 for monomial, coefficient in polynomial.items() if monomial):
        divisor = -divisor
        symbol = CONVERSE_COMPARISONS.get(symbol, symbol)  # `=:=` and `=\=` are symmetric
    reduced = {monomial: coefficient // divisor for monomial, coefficient in polynomial.items()}
    left = {monomial: coefficient for monomial, coefficient in reduced.items() if monomial and coefficient > 0}
    right = {monomial: -coefficient for monomial, coefficient in reduced.items() if monomial not in left}
    return min(sides_simplified, Struct(symbol, (_build_sum(left), _build_sum(right))), key=count_symbols)


def _is_expandable(term: Term, integer_variables: Collection[Var]) -> bool:
    products = [subterm for subterm in iter_subterms(term) if isinstance(subterm, Struct) and subterm.name == "*"]
    nonlinear_count = sum(not any(isinstance(factor, int) for factor in product.args) for product in products)
    return is_integer_polynomial(term, integer_variables) and nonlinear_count <= _MAX_NONLINEAR_PRODUCTS


def _expand_polynomial(term: Term) -> _Polynomial:
    variables = get_variables(term)
    ring, *generators = sympy.ring([sympy.Dummy() for _ in variables], sympy.ZZ)
    generators_by_variable = dict(zip(variables, generators))

    def convert_to_ring(subterm: Term) -> Any:
        if isinstance(subterm, Struct):
            return _RING_OPERATIONS[subterm.signature](*map(convert_to_ring, subterm.args))
        return generators_by_variable[subterm] if isinstance(subterm, Var) else ring(subterm)

    return {
        tuple(variable for variable, exponent in zip(variables, exponents) for _ in range(exponent)): int(coefficient)
        for exponents, coefficient in convert_to_ring(term).terms()
    }


def _build_sum(polynomial: _Polynomial) -> Term:
    """Return the polynomial as a term, with positive coefficients before negative ones."""
    if not polynomial:
        return 0
    (monomial, coefficient), *rest = sorted(polynomial.items(), key=lambda item: item[1] < 0)
    total: Term
    if monomial and coefficient == -1:
        total = Struct("-", (_build_product(monomial, 1),))
    else:
        total = _build_product(monomial, coefficient)
    for monomial, coefficient in rest:
        total = Struct("+" if coefficient > 0 else "-", (total, _build_product(monomial, abs(coefficient))))
    return total


def _build_product(monomial: _Monomial, coefficient: int) -> Term:
    factors: list[Term] = [*monomial] if monomial and coefficient == 1 else [coefficient, *monomial]
    return reduce(lambda left, right: Struct("*", (left, right)), factors)
