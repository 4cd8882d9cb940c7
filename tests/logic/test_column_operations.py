"""Codes, joins and reductions on columns, against plain Python."""

import math
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

from kbl.logic.arithmetic import COMPARISON_FUNCTIONS, apply_operator, evaluate_comparison
from kbl.logic.columnar.arithmetic import ColumnArithmetic
from kbl.logic.columnar.batches import Batch
from kbl.logic.columnar.constants import ConstantPool, to_magnitudes
from kbl.logic.columnar.joins import JoinIndex, join, semi_join
from kbl.logic.columnar.keys import find_distinct_rows, group_by
from kbl.logic.columnar.reductions import reduce_groups
from kbl.logic.columnar.row_stores import RowSet
from kbl.logic.columnar.stages import decode_rows
from kbl.logic.limits import StepCounter
from kbl.logic.prolog_functions import PROLOG_FUNCTIONS
from kbl.model.attributes import Kind
from kbl.model.fact_tables import FactColumn
from kbl.model.operators import ARITHMETIC_OPERATORS
from kbl.model.terms import Struct, parse_constant
from kbl.support.errors import KblError

NUMBERS = [0, 1, -1, 2**53, -(2**53), 0.5, -0.5, 1e-300, -1e-300, 5e-324, 1e300, -1e308, 2.0**52 - 0.5]
ATOMS = ["a", "", "?", "007", "2024-03-04", "1960-01-01T09:15", "09:30", "9:30", "-1h30m", "90m", "0.5s"]
TERMS = [*NUMBERS, *ATOMS, 2**53 + 1, 10**30, Struct("f", ("a",))]
DOMAINS = {"dense": range(4), "sparse": [0, 10**6, 10**9], "atoms": "abc", "mixed": TERMS}


def test_codes_are_distinct_and_decode_to_their_terms():
    pool = ConstantPool()
    codes = pool.encode(TERMS)
    assert len(set(codes.tolist())) == len(TERMS)
    assert list(map(repr, pool.decode(codes))) == list(map(repr, TERMS))


@pytest.mark.parametrize(
    ("kind", "magnitudes"),
    [
        (Kind.NUMBER, [*NUMBERS, -0.0]),
        (Kind.DATE, [-5, 19_000]),
        (Kind.TIMESTAMP, [0, 1e9 + 0.25]),
        (Kind.DURATION, [-90]),
    ],
)
def test_a_numeric_column_gets_the_codes_of_its_constants(kind, magnitudes):
    column = FactColumn(np.array([*magnitudes, np.nan]), kind=kind)
    pool = ConstantPool()
    assert pool.encode_column(column).tolist() == pool.encode(column.decode(slice(None))).tolist()


def test_magnitudes_are_nan_for_other_terms():
    codes = ConstantPool().encode([3, -0.5, "1970-01-03", "1m", "a", "?"])
    np.testing.assert_array_equal(to_magnitudes(codes), [3, -0.5, 2, 60, np.nan, np.nan])


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("right_count", [0, 2, 60])
def test_joins_and_groups_agree_with_nested_loops(domain, width, right_count):
    rng = random.Random(width)
    pool = ConstantPool()
    left_rows, right_rows = (
        [tuple(rng.choices(DOMAINS[domain], k=width)) for _ in range(count)] for count in (50, right_count)
    )
    left_rows += right_rows[:5]
    left, right = (
        [pool.encode(row[index] for row in rows) for index in range(width)] for rows in (left_rows, right_rows)
    )
    expected = [(i, j) for i, a in enumerate(left_rows) for j, b in enumerate(right_rows) if a == b]

    assert list(zip(*join(left, right))) == expected
    assert [*zip(*pairs) for pairs in JoinIndex(right).iter_matches(left, 7)] == expected
    assert semi_join(left, right).tolist() == [row in right_rows for row in left_rows]
    group_indices, first_rows = group_by(left)
    assert first_rows[group_indices].tolist() == list(map(left_rows.index, left_rows))
    distinct_rows = list(zip(*map(pool.decode, find_distinct_rows(left))))
    assert set(distinct_rows) == set(left_rows) and len(distinct_rows) == len(first_rows)


@pytest.mark.parametrize("max_exponent", [0, 3, 15])
def test_sums_are_exact(max_exponent):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=5000) * 10.0 ** rng.integers(-max_exponent, max_exponent + 1, 5000)
    groups = rng.integers(0, 20, 5000)
    assert reduce_groups("sum", groups, 21, numbers).tolist() == [math.fsum(numbers[groups == g]) for g in range(21)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("count", [2, 0]), ("sum", [3, 0]), ("mean", [1.5, np.nan]), ("min", [1, np.nan]), ("max", [2, np.nan])],
)
def test_an_empty_group_has_only_a_count_and_a_sum(name, expected):
    np.testing.assert_array_equal(reduce_groups(name, np.array([0, 0]), 2, np.array([1.0, 2.0])), expected)


OPERANDS = [
    0,
    1,
    -1,
    2,
    -7,
    3,
    40,
    2**26 + 1,
    2**53,
    -(2**53),
    2**53 + 1,
    0.5,
    -2.5,
    0.1,
    1e-300,
    1e200,
    "?",
    "1.10",
    "word",
]
OPERANDS += ["2024-03-04", "9999-12-31", "2024-03-04T09:15", "2024-03-04T09:15:00.5", "09:30", "23:00", "1h30m", "90m"]


def compute_or_raise(function, *arguments):
    try:
        return function(*arguments)
    except KblError as error:
        return type(error)


@pytest.mark.parametrize("signature", [*ARITHMETIC_OPERATORS, *PROLOG_FUNCTIONS], ids=str)
def test_operators_on_columns_agree_with_those_on_terms(signature):
    expression = Struct(signature[0], (0,) * signature[1])
    pool = ConstantPool()
    arithmetic = ColumnArithmetic(pool, StepCounter(10**9))

    def apply_to_rows(rows):
        codes = arithmetic.apply_operator(expression, [pool.encode(column) for column in zip(*rows)])
        return [None if term == "?" else term for term in pool.decode(codes)]

    results = {
        row: compute_or_raise(apply_operator, expression, *row) for row in product(OPERANDS, repeat=signature[1])
    }
    valid = {row: result for row, result in results.items() if not isinstance(result, type)}
    assert apply_to_rows(valid) == list(valid.values())
    for row in list(results)[::7]:
        assert compute_or_raise(lambda *row: apply_to_rows([row])[0], *row) == results[row]


@pytest.mark.parametrize("symbol", COMPARISON_FUNCTIONS)
def test_comparisons_on_columns_agree_with_those_on_terms(symbol):
    pool = ConstantPool()
    arithmetic = ColumnArithmetic(pool, StepCounter(10**9))
    results = {row: compute_or_raise(evaluate_comparison, symbol, *row) for row in product(OPERANDS, repeat=2)}
    valid = {row: result for row, result in results.items() if not isinstance(result, type)}
    assert arithmetic.compare(symbol, *map(pool.encode, zip(*valid))).tolist() == list(valid.values())
    with pytest.raises(KblError, match="compares a date with a number"):
        arithmetic.compare(symbol, pool.encode([1, "2024-03-04"]), pool.encode([1, 2]))


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("width", [0, 1, 3])
def test_a_row_set_returns_each_row_once_while_its_ranges_grow(domain, width):
    rng = random.Random(0)
    pool, row_set, seen = ConstantPool(), RowSet(), set()
    for round_number in range(40):
        values = [
            *range(-round_number * 20, round_number * 20 + 1, 20),
            *(DOMAINS[domain] if round_number > 20 else ()),
        ]
        rows = [tuple(rng.choices(values, k=width)) for _ in range(30)]
        new_rows = decode_rows(pool, row_set.insert(Batch.from_codes(map(pool.encode, zip(*rows)), len(rows))))
        assert Counter(new_rows) == Counter(set(rows) - seen)
        seen.update(rows)


@pytest.mark.parametrize(
    "texts",
    [["1", "-20", "0"], ["1", "007"], ["1", "+2"], ["-0"], ["1_0"], ["١"], ["1", "1.5", "a"], [str(2**53 + 1)], []],
)
def test_texts_become_the_constants_that_print_as_them(texts):
    actual = FactColumn.from_texts(np.arange(len(texts)), texts).decode(slice(None))
    assert list(map(repr, actual)) == [repr(parse_constant(text)) for text in texts]
