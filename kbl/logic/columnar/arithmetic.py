"""Arithmetic and comparisons on columns of codes.

Array functions compute only the rows for which they agree exactly with `kbl.logic.arithmetic`. That module computes
the other rows, once for each distinct combination of operands, so undefined results and errors are the same.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from kbl.logic.arithmetic import COMPARISON_FUNCTIONS, apply_operator, evaluate_comparison, evaluate_expression
from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes, ConstantPool, decode_magnitudes, get_kind_masks
from kbl.logic.columnar.keys import Columns, group_by
from kbl.logic.limits import StepCounter
from kbl.logic.temporal import Quantity, are_comparable, compute_quantity, get_result_kind
from kbl.model.attributes import Kind
from kbl.model.columns import Array, Mask
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.model.operators import ARITHMETIC_OPERATORS
from kbl.model.terms import UNKNOWN_ATOM, Struct, Term

type _Rows = Array | slice

_SCALAR_CALL_COST = 4  # in steps, for each call of a Python function
_BITS_PER_COST_UNIT = 128  # of the integers that such calls return
_MAX_ROUNDED_POWER = 2.0**40  # below this, rounding corrects any error of the float power of two integers


def _divide_truncating(dividends: Array, divisors: Array) -> Array:
    return np.where((dividends < 0) == (divisors < 0), dividends // divisors, -(-dividends // divisors))


def _compute_power(bases: Array, exponents: Array) -> Array:
    powers = np.power(bases, exponents)
    is_integer = (bases == np.floor(bases)) & (exponents == np.floor(exponents)) & (exponents >= 0)
    return np.where(is_integer, np.where(np.abs(powers) < _MAX_ROUNDED_POWER, np.rint(powers), np.nan), powers)


# The functions that formulas use, and those that only clauses have or that are exact only in clauses.
_ARRAY_FUNCTIONS: frozendict[tuple[str, int], Any] = frozendict(
    {signature: entry.array_function for signature, entry in ARITHMETIC_OPERATORS.items() if entry.array_function}
    | {("mod", 2): np.mod, ("//", 2): _divide_truncating, ("**", 2): _compute_power}
    | {("^", 2): _compute_power, ("floor", 1): np.floor, ("ceiling", 1): np.ceil, ("truncate", 1): np.trunc}
)


class ColumnArithmetic:
    """Computes columns of codes of one pool. An undefined result is `UNKNOWN_CODE`."""

    def __init__(self, pool: ConstantPool, counter: StepCounter) -> None:
        self._pool = pool
        self._counter = counter

    def evaluate_terms(self, codes: Codes) -> Codes:
        """Return the value of each term as an expression."""
        masks = get_kind_masks(codes)
        if Kind.NOMINAL not in masks:
            return codes
        rows = slice(None) if masks[Kind.NOMINAL] is None else masks[Kind.NOMINAL]
        values = codes.copy()
        values[rows] = self._map_distinct(evaluate_expression, [codes[rows]])
        return values

    def apply_operator(self, expression: Struct, operands: Columns) -> Codes:
        """Return the results of the principal operator of `expression`."""
        results = np.empty(len(operands[0]), np.int64)
        is_pending = np.ones(len(results), bool)
        for kinds, rows in _partition_by_kinds(operands):
            computed = _apply_array_function(expression, kinds, [codes[rows] for codes in operands])
            if computed is not None:
                kind, magnitudes = computed
                is_exact = np.abs(magnitudes) < MAX_EXACT_INTEGER
                results[rows] = self._pool.encode_magnitudes(np.where(is_exact, magnitudes, 0), kind)
                is_pending[rows] = ~is_exact
        if is_pending.any():
            pending_operands = [codes[is_pending] for codes in operands]
            results[is_pending] = self._map_distinct(partial(apply_operator, expression), pending_operands)
        return results

    def compare(self, symbol: str, left: Codes, right: Codes) -> Mask:
        holds = np.empty(len(left), bool)
        for kinds, rows in _partition_by_kinds([left, right]):
            operands = [left[rows], right[rows]]
            if Kind.NOMINAL in kinds or not are_comparable(*kinds):
                holds[rows] = self._map_distinct(lambda *pair: int(evaluate_comparison(symbol, *pair)), operands)
            else:
                holds[rows] = COMPARISON_FUNCTIONS[symbol](*map(_decode_seconds, operands, kinds))
        return holds

    def _map_distinct(self, function: Callable[..., Term | None], operands: Columns) -> Codes:
        group_indices, first_rows = group_by(operands)
        self._counter.add_overhead(_SCALAR_CALL_COST * len(first_rows))
        values = list(map(function, *(self._pool.decode(codes[first_rows]) for codes in operands)))
        self._counter.add_overhead(
            sum(value.bit_length() // _BITS_PER_COST_UNIT for value in values if type(value) is int)
        )
        return self._pool.encode(UNKNOWN_ATOM if value is None else value for value in values)[group_indices]


def is_defined(codes: Codes) -> Mask:
    return codes != UNKNOWN_CODE


def _partition_by_kinds(operands: Columns) -> Iterator[tuple[tuple[Kind, ...], _Rows]]:
    """Yield each combination of the operands' kinds that occurs, with its rows."""
    for combination in product(*(get_kind_masks(codes).items() for codes in operands)):
        kinds = tuple(kind for kind, _ in combination)
        masks = [mask for _, mask in combination if mask is not None]
        if not masks:
            yield kinds, slice(None)
        elif len(rows := np.flatnonzero(np.logical_and.reduce(masks))):
            yield kinds, rows


def _decode_seconds(codes: Codes, kind: Kind) -> Any:
    """Return the magnitudes, with dates in seconds like the other times."""
    return Quantity(kind, decode_magnitudes(codes, kind)).to_seconds()  # type: ignore[arg-type]


def _apply_array_function(
    expression: Struct, kinds: tuple[Kind, ...], operands: Sequence[Codes]
) -> tuple[Kind, Array] | None:
    """Return the kind and the magnitudes of the results, or None if only the scalar function can tell."""
    function = _ARRAY_FUNCTIONS.get(expression.signature)
    if function is None or Kind.NOMINAL in kinds:
        return None
    kind = Kind.NUMBER if set(kinds) == {Kind.NUMBER} else get_result_kind(expression.name, kinds)
    if kind is None:
        return None
    decode = _decode_seconds if kind in (Kind.TIMESTAMP, Kind.DURATION) else decode_magnitudes
    with np.errstate(all="ignore"):
        magnitudes = function(*map(decode, operands, kinds))
    if kind is not Kind.NUMBER:
        extremes = (Quantity(Kind.NUMBER, float(extreme)) for extreme in (magnitudes.min(), magnitudes.max()))
        if any(compute_quantity(float, [extreme], kind) is None for extreme in extremes):
            return None
    return kind, np.floor(magnitudes) if kind is Kind.DATE else magnitudes
