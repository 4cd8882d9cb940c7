"""Formulas: arithmetic expressions that derive an attribute from other attributes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial, reduce
from itertools import groupby
from typing import Any, TypeGuard

import numpy as np

from kbl.model import literals, times
from kbl.model.attributes import KINDS_IN_SECONDS, NUMBER_KINDS, Attribute, Kind, format_magnitude
from kbl.model.calendar_parts import CALENDAR_FUNCTIONS
from kbl.model.columns import Column
from kbl.model.operators import (
    ARGUMENT_PRIORITY,
    ARITHMETIC_OPERATORS,
    NEGATION_PRIORITY,
    PI,
    PRIMARY_PRIORITY,
    ArithmeticOperator,
)
from kbl.model.selectors import Among, Between
from kbl.support.errors import KblError, LimitError

type ColumnGetter = Callable[[Attribute], Column]

_IDENTITY = ""  # makes a formula of a single operand
_NEGATE = "negate"  # a formula identifies its operator by name alone, so unary minus needs its own
COALESCE = "coalesce"  # the first operand that is known


def _coalesce(value: Any, fallback: Any) -> Any:
    return np.where(np.isnan(value), fallback, value)


def _compute_calendar_part(name: str, days: Any) -> Any:
    is_in_calendar = (days >= times.MIN_EPOCH_DAY) & (days < times.MAX_EPOCH_DAY + 1)
    return np.where(is_in_calendar, CALENDAR_FUNCTIONS[name](days, np.floor), np.nan)


def _make_formula_function(name: str, arity: int, function: Callable[..., Any]) -> ArithmeticOperator:
    return ArithmeticOperator(name, arity, None, function, function, variadic=arity > 1)


# Clauses have no `coalesce`, because an unknown cell makes its goal fail before any arithmetic. They reach the parts
# of a date through a derived attribute.
_OPERATORS_BY_NAME = frozendict(
    (_NEGATE if signature == ("-", 1) else entry.symbol, entry)
    for signature, entry in ARITHMETIC_OPERATORS.items()
    if entry.array_function
) | {
    COALESCE: _make_formula_function(COALESCE, 2, _coalesce),
    **{name: _make_formula_function(name, 1, partial(_compute_calendar_part, name)) for name in CALENDAR_FUNCTIONS},
}


def _get_array_functions(arity: int) -> dict[str, Any]:
    return {name: entry.array_function for name, entry in _OPERATORS_BY_NAME.items() if entry.arity == arity}


BINARY_FUNCTIONS = frozendict(_get_array_functions(arity=2))  # folded from the left over more than two operands
UNARY_FUNCTIONS = frozendict({_IDENTITY: np.positive} | _get_array_functions(arity=1))
FUNCTION_NAMES = tuple(name for name, entry in _OPERATORS_BY_NAME.items() if entry.precedence is None)

_MAX_SIGN_CHANGES = 100  # in a sum of dates or times, where each adds a level of nesting

_PROPAGATING_OPERATORS = ("+", "-", "*", _NEGATE)  # an infinite operand never gives a finite result
_SELECTING_OPERATORS = (_IDENTITY, "min", "max", COALESCE)  # the result is one of the operands

# The kind of each binary operation on seconds, by its operator and the kinds of its operands.
_TIME_ARITHMETIC_KINDS = frozendict(
    {
        ("-", Kind.TIME, Kind.TIME): Kind.DURATION,
        ("-", Kind.TIMESTAMP, Kind.TIMESTAMP): Kind.DURATION,
        ("-", Kind.TIMESTAMP, Kind.DURATION): Kind.TIMESTAMP,
        ("+", Kind.TIMESTAMP, Kind.DURATION): Kind.TIMESTAMP,
        ("+", Kind.DURATION, Kind.TIMESTAMP): Kind.TIMESTAMP,
        ("+", Kind.DURATION, Kind.DURATION): Kind.DURATION,
        ("-", Kind.DURATION, Kind.DURATION): Kind.DURATION,
        ("/", Kind.DURATION, Kind.DURATION): Kind.NUMBER,
        **{(operator, Kind.DURATION, kind): Kind.DURATION for operator in "*/" for kind in NUMBER_KINDS},
        **{("*", kind, Kind.DURATION): Kind.DURATION for kind in NUMBER_KINDS},
    }
)


@dataclass(frozen=True, slots=True)
class TemporalConstant:
    """A time, timestamp or duration in a formula."""

    kind: Kind
    seconds: float

    def __str__(self) -> str:
        return format_magnitude(self.seconds, self.kind)


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """A unary or binary operator applied to operands. The operator "" is the identity."""

    operator: str
    operands: tuple[Operand, ...]

    def __hash__(self) -> int:
        return hash((self.operator, self.operands))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and _are_formulas_equal(self, other)

    def iter_attributes(self) -> Iterator[Attribute]:
        """Yield the attributes that occur in the formula, without expanding derived ones."""
        for operand in self.operands:
            match operand:
                case Formula():
                    yield from operand.iter_attributes()
                case Attribute():
                    yield operand
                case Among() | Between():
                    yield operand.attribute

    @property
    def arguments(self) -> tuple[Operand, ...]:
        """The operands in the unit that the operator takes: a calendar function takes a timestamp in days."""
        if self.operator in CALENDAR_FUNCTIONS and infer_kind(self.operands[0]) is Kind.TIMESTAMP:
            return (Formula("/", (self.operands[0], float(times.SECONDS_PER_DAY))),)
        return self.operands

    def iter_steps(self) -> Iterator[tuple[str, Operand]]:
        """Yield each operand after the first, with its operator. A sum of mixed signs subtracts its negated terms."""
        rest = self.operands[1:]
        has_mixed_signs = self.operator == "+" and not all(map(_is_negation, rest))
        for operand in rest:
            if has_mixed_signs and _is_negation(operand):
                yield "-", operand.operands[0]
            else:
                yield self.operator, operand

    def evaluate(self, get_column: ColumnGetter) -> Any:
        """Return the value in every row: NaN where an operand is unknown or the result is undefined."""
        with np.errstate(all="ignore"):
            return _replace_infinities(self._compute(get_column))

    def _compute(self, get_column: ColumnGetter) -> Any:
        """Return the value in every row. An undefined one may be infinite."""
        keeps_infinities = self.operator in _PROPAGATING_OPERATORS
        values = (_evaluate_operand(operand, get_column, keeps_infinities) for operand in self.arguments)
        if self.operator in UNARY_FUNCTIONS:
            return UNARY_FUNCTIONS[self.operator](next(values))
        return reduce(BINARY_FUNCTIONS[self.operator], values)

    def __str__(self) -> str:
        if self.operator == _IDENTITY:
            return _format_operand(self.operands[0])
        precedence = _OPERATORS_BY_NAME[self.operator].precedence
        if precedence is None:
            return f"{self.operator}({', '.join(map(_format_operand, self.operands))})"
        first = self.operands[0]
        if self.operator == _NEGATE:
            return "-" + _format_operand(first, precedence.max_right)
        steps = (f" {symbol} {_format_operand(operand, precedence.max_right)}" for symbol, operand in self.iter_steps())
        return _format_operand(first, precedence.max_left) + "".join(steps)


Operand = Formula | Attribute | Among | Between | float | date | TemporalConstant


def _is_negation(operand: Operand) -> TypeGuard[Formula]:
    return isinstance(operand, Formula) and operand.operator == _NEGATE


def _are_formulas_equal(first: Formula, second: Formula) -> bool:
    """Compare each pair of nodes once, so that the time is linear even if derived attributes are shared."""
    pending: list[tuple[object, object]] = [(first, second)]
    visited: set[tuple[int, int]] = set()
    while pending:
        left, right = pending.pop()
        if left is right or (id(left), id(right)) in visited:
            continue
        visited.add((id(left), id(right)))
        if isinstance(left, Formula) and isinstance(right, Formula):
            if left.operator != right.operator or len(left.operands) != len(right.operands):
                return False
            pending += zip(left.operands, right.operands)
        elif isinstance(left, Attribute) and isinstance(right, Attribute):
            if replace(left, formula=None) != replace(right, formula=None):
                return False
            pending.append((left.formula, right.formula))
        elif isinstance(left, Among | Between) and isinstance(right, Among | Between):
            if replace(left, attribute=right.attribute) != right:
                return False
            pending.append((left.attribute, right.attribute))
        elif left != right:
            return False
    return True


def make_constant(number: float) -> Operand:
    """Return `number` as the parser builds it from its text: a negative one is the negation of its magnitude."""
    return Formula(_NEGATE, (-number,)) if number < 0 else number


def make_sum(first: Operand, steps: Sequence[tuple[str, Operand]]) -> Formula:
    """Return `first` with each operand of `steps` added ("+") or subtracted ("-"), as the parser builds it.

    A sum of numbers is one node however many terms it has.

    >>> print(make_sum(1.0, [("-", 2.0), ("+", 3.0)]))
    1 - 2 + 3
    """
    runs = [(sign, [operand for _, operand in run]) for sign, run in groupby(steps, key=lambda step: step[0])]
    if len(runs) > 1 and all(infer_kind(operand) in NUMBER_KINDS for _, operand in [("+", first), *steps]):
        terms = (operand if sign == "+" else Formula(_NEGATE, (operand,)) for sign, operand in steps)
        return Formula("+", (first, *terms))
    if len(runs) > _MAX_SIGN_CHANGES:
        message = f"a sum of dates or times may alternate between + and - {_MAX_SIGN_CHANGES} times at most"
        raise LimitError(message, hint="split it into parts")
    result = first
    for sign, operands in runs:
        result = Formula(sign, (result, *operands))
    return result if isinstance(result, Formula) else Formula(_IDENTITY, (result,))


def make_derived_attribute(name: str, formula: Formula) -> Attribute:
    """Return the attribute that `formula` defines."""
    return Attribute(name, infer_kind(formula), formula=formula)


def compute_column(attribute: Attribute, get_column: ColumnGetter, row_count: int) -> Column:
    """Return the column of a derived attribute. A date or timestamp outside the calendar's range becomes unknown."""
    assert attribute.formula is not None
    values = np.broadcast_to(attribute.formula.evaluate(get_column), row_count)
    if attribute.kind is Kind.DATE:
        in_range = (values >= times.MIN_EPOCH_DAY) & (values <= times.MAX_EPOCH_DAY)
        values = np.where(in_range, np.floor(values), np.nan)
    elif attribute.kind is Kind.TIMESTAMP:
        values = np.where((values >= times.MIN_TIMESTAMP) & (values <= times.MAX_TIMESTAMP), values, np.nan)
    return Column(attribute, np.ascontiguousarray(values))


def infer_kind(operand: Operand) -> Kind:
    """Return the numeric kind of the operand's value. Raise KblError for invalid arithmetic on temporal kinds."""
    match operand:
        case Attribute():
            return operand.kind if operand.numeric else Kind.INTEGER
        case date():
            return Kind.DATE
        case TemporalConstant():
            return operand.kind
        case int() | float():
            return Kind.INTEGER if operand == int(operand) else Kind.NUMBER
        case Among() | Between():
            return Kind.INTEGER
    operand_kinds = [infer_kind(child) for child in operand.operands]
    if operand.operator in CALENDAR_FUNCTIONS:
        if operand_kinds[0] not in (Kind.DATE, Kind.TIMESTAMP):
            hint = f"{operand.operator} takes a date or a timestamp"
            raise KblError(f"{operand} is undefined for the kind {operand_kinds[0]}", hint=hint)
        return Kind.INTEGER
    if KINDS_IN_SECONDS.intersection(operand_kinds):
        return _infer_time_arithmetic_kind(operand, operand_kinds)
    if Kind.DATE in operand_kinds:
        return _infer_date_arithmetic_kind(operand, operand_kinds)
    entry = _OPERATORS_BY_NAME.get(operand.operator)
    if Kind.NUMBER in operand_kinds or (entry and not entry.preserves_integers):
        return Kind.NUMBER
    return Kind.INTEGER


def _infer_time_arithmetic_kind(formula: Formula, operand_kinds: list[Kind]) -> Kind:
    if formula.operator in _SELECTING_OPERATORS and len(set(operand_kinds)) == 1:
        return operand_kinds[0]
    if formula.operator in (_NEGATE, "abs") and operand_kinds == [Kind.DURATION]:
        return Kind.DURATION

    kind: Kind | None = operand_kinds[0]
    for right_kind in operand_kinds[1:]:
        if kind in NUMBER_KINDS and right_kind in NUMBER_KINDS:
            kind = Kind.NUMBER
        elif kind is not None:
            kind = _TIME_ARITHMETIC_KINDS.get((formula.operator, kind, right_kind))
    if kind is not None and len(operand_kinds) > 1:
        return kind
    if Kind.DATE in operand_kinds:
        hint = "declare the date as a timestamp, and write a constant like 2024-01-31T00:00"
    else:
        hint = "subtract two times to get a duration, and divide a duration by one such as 1h to get a number"
    raise KblError(f"{formula} is undefined for {' and '.join(operand_kinds)}", hint=hint)


def _infer_date_arithmetic_kind(formula: Formula, operand_kinds: list[Kind]) -> Kind:
    date_count = operand_kinds.count(Kind.DATE)
    if formula.operator == "-" and operand_kinds[0] is Kind.DATE:
        if date_count == 1:
            return Kind.DATE
        if date_count == 2:
            return Kind.NUMBER if Kind.NUMBER in operand_kinds else Kind.INTEGER
    if formula.operator == "+" and date_count == 1:
        return Kind.DATE
    if formula.operator in _SELECTING_OPERATORS and date_count == len(operand_kinds):
        return Kind.DATE
    raise KblError(f"{formula} is undefined for dates", hint="subtract one date from another to get days")


def _replace_infinities(values: Any) -> Any:
    return np.where(np.isfinite(values), values, np.nan)


def _evaluate_operand(operand: Operand, get_column: ColumnGetter, keeps_infinities: bool) -> Any:
    match operand:
        case Formula():
            values = operand._compute(get_column)
            return values if keeps_infinities else _replace_infinities(values)
        case Attribute():  # a boolean counts as 1 or 0
            column = get_column(operand)
            return column.data if operand.numeric else np.where(column.known, column.data, np.nan)
        case Among() | Between():
            return operand.evaluate(get_column(operand.attribute)).astype(float)
        case date():
            return np.float64(literals.to_epoch_days(operand))
        case TemporalConstant():
            return np.float64(operand.seconds)
    return np.float64(operand)


def _format_operand(operand: Operand, max_priority: int = ARGUMENT_PRIORITY) -> str:
    """Return the operand's text, in parentheses if its priority exceeds `max_priority`."""
    match operand:
        case Attribute():
            return literals.format_identifier(operand.name)
        case int() | float() if not isinstance(operand, type(PI)):
            text = literals.format_number(operand)
            priority = NEGATION_PRIORITY if operand < 0 else PRIMARY_PRIORITY
        case Formula():
            text = str(operand)
            entry = _OPERATORS_BY_NAME.get(operand.operator)
            priority = entry.precedence.priority if entry and entry.precedence else PRIMARY_PRIORITY
        case _:
            return str(operand)
    return f"({text})" if priority > max_priority else text


def get_formula(attribute: Attribute) -> Formula:
    """Return the formula of `attribute`, which must have one."""
    assert isinstance(attribute.formula, Formula)
    return attribute.formula


def list_terms(operand: Operand) -> list[Operand]:
    """Return the terms of a sum, without their signs. Anything else is a sum of one term."""
    if isinstance(operand, Formula) and operand.operator in (_IDENTITY, _NEGATE, "+", "-"):
        return [*list_terms(child) for child in operand.operands]
    return [operand]


def count_formula_terms(attributes: Iterable[Attribute]) -> int:
    """Return the total number of terms in the formulas of `attributes`."""
    return sum(len(list_terms(get_formula(attribute))) for attribute in attributes if attribute.formula)


def list_required_operands(operand: Operand) -> list[Attribute]:
    """Return attributes whose unknown value makes `operand` unknown: those outside selectors and `coalesce`."""
    if isinstance(operand, Formula) and operand.operator != COALESCE:
        return [*list_required_operands(child) for child in operand.operands]
    return [operand] if isinstance(operand, Attribute) else []


def split_sum(formula: Formula) -> list[tuple[str, Formula]]:
    """Return the text and the signed value of each term of a sum of numbers. Anything else is one term.

    >>> [text for text, _ in split_sum(make_sum(1.0, [("-", 2.0), ("+", 3.0)]))]
    ['1', '- 2', '+ 3']
    """
    if formula.operator not in ("+", "-") or not all(infer_kind(term) in NUMBER_KINDS for term in formula.operands):
        return [(str(formula), formula)]
    precedence = _OPERATORS_BY_NAME[formula.operator].precedence
    assert precedence is not None
    first = formula.operands[0]
    terms = split_sum(first if isinstance(first, Formula) else Formula(_IDENTITY, (first,)))
    for sign, operand in formula.iter_steps():
        text = f"{sign} {_format_operand(operand, precedence.max_right)}"
        terms.append((text, Formula(_NEGATE if sign == "-" else _IDENTITY, (operand,))))
    return terms
