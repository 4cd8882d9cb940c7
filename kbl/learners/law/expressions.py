"""The expressions that the search builds: sums of terms, each a monomial times powers of functions of further sums."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

type Sum = tuple[Term, ...]

IDENTITY = ""  # the function of a sum in parentheses
PERIODIC_FUNCTIONS = ("sin", "cos")


class Function(NamedTuple):
    evaluate: Callable[[np.ndarray], np.ndarray]
    compute_log_derivative: Callable[[np.ndarray, np.ndarray], np.ndarray]  # f'(u) / f(u), from u and f(u)


# By their names in formulas. None is protected: outside its domain it gives NaN, as it does in `predict`.
FUNCTIONS = frozendict(
    {
        IDENTITY: Function(np.positive, lambda argument, value: 1 / value),
        "exp": Function(np.exp, lambda argument, value: np.ones_like(value)),
        "log": Function(np.log, lambda argument, value: 1 / (argument * value)),
        "sin": Function(np.sin, lambda argument, value: np.cos(argument) / value),
        "cos": Function(np.cos, lambda argument, value: -np.sin(argument) / value),
        "tanh": Function(np.tanh, lambda argument, value: 1 / value - value),
        "asin": Function(np.arcsin, lambda argument, value: 1 / (np.sqrt(1 - argument**2) * value)),
    }
)


@dataclass(frozen=True, slots=True)
class Factor:
    """`function(argument) ** power`."""

    function: str
    argument: Sum
    power: float = 1.0
    has_free_power: bool = False  # whether fitting may change `power`


@dataclass(frozen=True, slots=True)
class Term:
    """The product of `coefficient`, each variable raised to its entry in `exponents`, and `factors`."""

    coefficient: float
    exponents: tuple[float, ...]
    factors: tuple[Factor, ...] = ()
    is_fixed: bool = False  # whether fitting leaves the coefficient and exponents alone, as for the 1 in `1 + u`

    def __mul__(self, other: Term | Factor | float) -> Term:
        if isinstance(other, Factor):
            return replace(self, factors=(*self.factors, other))
        if isinstance(other, Term):
            exponents = tuple(left + right for left, right in zip(self.exponents, other.exponents))
            return Term(self.coefficient * other.coefficient, exponents, self.factors + other.factors)
        return replace(self, coefficient=self.coefficient * float(other))


def make_monomial(exponents: Sequence[float] | np.ndarray, coefficient: float = 1.0) -> Term:
    return Term(float(coefficient), tuple(map(float, exponents)))


def make_constant_term(value: float, variable_count: int) -> Term:
    return Term(float(value), (0.0,) * variable_count)


def iter_terms(expression: Sum) -> Iterator[Term]:
    """Yield the terms at any depth in preorder. A term's position in this order is its index."""
    for term in expression:
        yield term
        for factor in term.factors:
            yield from iter_terms(factor.argument)


def rewrite_terms(expression: Sum, rewrite: Callable[[int, Term], Sum]) -> Sum:
    """Replace each term by `rewrite(index, term)`, inner terms first."""
    indices = count()

    def rewrite_sum(terms: Sum) -> Sum:
        rewritten: list[Term] = []
        for term in terms:
            index = next(indices)
            factors = tuple(replace(factor, argument=rewrite_sum(factor.argument)) for factor in term.factors)
            rewritten += rewrite(index, replace(term, factors=factors))
        return tuple(rewritten)

    return rewrite_sum(expression)


def replace_term(expression: Sum, term_index: int, replacement: Sum) -> Sum:
    return rewrite_terms(expression, lambda index, term: replacement if index == term_index else (term,))
