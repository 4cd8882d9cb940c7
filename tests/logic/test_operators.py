"""The operator table: clauses and formulas must compute and print an expression alike."""

import math
from itertools import product

import pytest

from kbl.logic.arithmetic import evaluate_expression
from kbl.model.formulas import Formula
from kbl.model.operators import ARITHMETIC_OPERATORS
from kbl.model.terms import Struct

SHARED_SIGNATURES = [signature for signature, entry in ARITHMETIC_OPERATORS.items() if entry.array_function]
OPERANDS = [-2, 0, 0.5, 3]


def convert_to_formula(term):
    if not isinstance(term, Struct):
        return term
    operator = "negate" if term.signature == ("-", 1) else term.name
    return Formula(operator, tuple(map(convert_to_formula, term.args)))


@pytest.mark.parametrize(("symbol", "arity"), SHARED_SIGNATURES)
def test_scalar_and_array_implementations_agree(symbol, arity):
    for operands in product(OPERANDS, repeat=arity):
        term = Struct(symbol, operands)
        array_value = float(convert_to_formula(term).evaluate(None))
        assert evaluate_expression(term) == (None if math.isnan(array_value) else array_value), term


@pytest.mark.parametrize(("symbol", "arity"), SHARED_SIGNATURES)
def test_terms_and_formulas_are_parenthesised_alike(symbol, arity):
    operands = [-1, 2, *(Struct(name, (2,) * count) for name, count in SHARED_SIGNATURES)]
    for args in product(operands, repeat=arity):
        term = Struct(symbol, args)
        if term == Struct("-", (Struct("**", (2, 2)),)):
            continue  # in a clause, `-2 ** 2` is `(-2) ** 2`
        assert str(term) == str(convert_to_formula(term))
