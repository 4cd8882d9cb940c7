"""The stages that extend or filter a batch of rows between two plan steps.

Like the steps, they are data, so that `kbl.logic.columnar` can run the same plan on columns.
"""

from itertools import compress
from operator import itemgetter
from typing import NamedTuple, Protocol

from kbl.logic.arithmetic import apply_operator_to_all, compare_all, evaluate_expression
from kbl.logic.limits import TERM_CONSTRUCTION_COST, StepCounter, check_term_limits
from kbl.logic.relations import Projection, Row
from kbl.model.terms import Struct, Term
from kbl.support.errors import Position

_OPERATION_COST = 3  # per arithmetic operation
_MAX_SMALL_INTEGER = 2**64 - 1
_MIN_SMALL_INTEGER = -_MAX_SMALL_INTEGER
_BITS_PER_COST_UNIT = 128  # an integer result outside that range also costs one step for this many bits


class Stage(Protocol):
    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]: ...


class StepCount(NamedTuple):
    """Count one inference step per row, and record the source position that the rows have reached."""

    position: Position | None

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        counter.position = self.position or counter.position
        counter.add_steps(len(rows))
        return rows


class ColumnSelection(NamedTuple):
    project: Projection
    keeps_duplicates: bool

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        projected_rows = map(self.project, rows)
        return list(projected_rows if self.keeps_duplicates else dict.fromkeys(projected_rows))


class Constant(NamedTuple):
    """Append `value`."""

    value: Term

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        suffix = (self.value,)
        return [row + suffix for row in rows]


class ConstantFilter(NamedTuple):
    value: Term
    column: int

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        value, column = self
        return [row for row in rows if row[column] == value]


class EqualityFilter(NamedTuple):
    left_column: int
    right_column: int

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        left_column, right_column = self
        return [row for row in rows if row[left_column] == row[right_column]]


class InequalityFilter(NamedTuple):
    left_column: int
    right_column: int

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        left_column, right_column = self
        return [row for row in rows if row[left_column] != row[right_column]]


class ComparisonFilter(NamedTuple):
    symbol: str
    left_column: int
    right_column: int

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        symbol, left_column, right_column = self
        lefts, rights = (list(map(itemgetter(column), rows)) for column in (left_column, right_column))
        return list(compress(rows, compare_all(symbol, lefts, rights)))


class Evaluation(NamedTuple):
    """Append the value of the term in `column`, which is known only at run time."""

    column: int

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        column = self.column
        return [(*row, value) for row in rows if (value := evaluate_expression(row[column])) is not None]


class Operation(NamedTuple):
    """Append the result of the principal operator of `expression`."""

    expression: Struct
    project_operands: Projection

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        expression, project_operands = self
        values = apply_operator_to_all(expression, list(map(project_operands, rows)))
        big_integer_bits = sum(
            value.bit_length()
            for value in values
            if type(value) is int and not _MIN_SMALL_INTEGER <= value <= _MAX_SMALL_INTEGER
        )
        counter.add_overhead(_OPERATION_COST * len(rows) + big_integer_bits // _BITS_PER_COST_UNIT)
        return [(*row, value) for row, value in zip(rows, values) if value is not None]


class Unpacking(NamedTuple):
    """Keep the rows with the functor of `pattern` in `column`, and append its arguments."""

    pattern: Struct
    column: int

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        name, arity = self.pattern.signature
        column = self.column
        return [
            row + term.args
            for row in rows
            if isinstance(term := row[column], Struct) and term.name == name and len(term.args) == arity
        ]


class Construction(NamedTuple):
    """Append a term with the functor of `pattern`."""

    pattern: Struct
    project_args: Projection

    def __call__(self, rows: list[Row], counter: StepCounter) -> list[Row]:
        pattern, project_args = self
        counter.add_overhead(TERM_CONSTRUCTION_COST * len(rows))
        return [(*row, check_term_limits(Struct(pattern.name, project_args(row)))) for row in rows]
