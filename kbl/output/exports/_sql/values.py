"""Compilation of selectors and formulas to SQL."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import batched

from sqlglot import exp

from kbl.model import literals, times
from kbl.model.attributes import Attribute, Kind
from kbl.model.calendar_parts import CALENDAR_FUNCTIONS
from kbl.model.formulas import COALESCE, Formula, Operand, TemporalConstant, get_formula
from kbl.model.selectors import Among, Between, Complex, Selector
from kbl.output.exports._requirements import BranchValue, Derivation, get_formula_limits
from kbl.output.exports._sql.cells import make_range_violation_test
from kbl.output.exports._sql.expressions import (
    MAX_EXPRESSION_DEPTH,
    ColumnLayers,
    Sql,
    TextEncoder,
    cast_to_double,
    make_case,
    make_fragment,
    make_literal,
    make_membership_test,
)
from kbl.output.exports._sql.symbols import UNKNOWN_SYMBOL

_COMPARISONS = {">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}
_ARITHMETIC = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
_MAX_FLOAT_LOG = math.log(sys.float_info.max)
_MIN_FLOAT_LOG = math.log(math.ulp(0)) - math.log(2)  # half of the least float rounds to zero
_EXTREMA = {"min": exp.Least, "max": exp.Greatest}
_TOTAL_FUNCTIONS = {"sin": exp.Sin, "cos": exp.Cos, "tanh": exp.Tanh}
_MAX_CHAIN_LENGTH = 50  # operators in a row; chains nest, and SQLite and DuckDB allow a depth of 1,000


@dataclass
class ExpressionCompiler:
    """Compiles tests of the attributes' columns. A numeric test is never negated, so NULL acts as false."""

    layers: ColumnLayers
    encode_text: TextEncoder
    dialect: str
    columns: dict[str, Sql] = field(default_factory=dict)  # each is cheap to repeat
    _selector_texts: dict[Selector, str] = field(default_factory=dict)

    def define_input(self, attribute: Attribute, value: Sql) -> Sql:
        """Add the column of an attribute that is read from the table, and return a reference to it."""
        self.columns[attribute.name] = self.layers.add_column(attribute.name, value)
        return self.columns[attribute.name]

    def define_by_formula(self, attribute: Attribute) -> None:
        """Add the column of `attribute`. A value that overflows, or is outside the calendar, is unknown."""
        column = self.layers.add_column(attribute.name, self._compile_operand(get_formula(attribute)))
        low, high = get_formula_limits(attribute)
        is_in_range = exp.Between(this=column, low=make_literal(low), high=make_literal(high))
        value = exp.Floor(this=column.copy()) if attribute.kind is Kind.DATE else column
        self.columns[attribute.name] = make_case([(is_in_range, value)])

    def define_by_clauses(self, attribute: Attribute, derivation: Derivation) -> list[Sql]:
        """Add the column of `attribute`. Return tests that it has several values, or one outside its domain."""
        branches = [
            (self.compile_complex(selectors), self._compile_branch_value(value))
            for selectors, value in derivation.branches
        ]
        first_value = make_case(
            branches, None if attribute.numeric else self._compile_symbol(derivation.default or UNKNOWN_SYMBOL)
        )
        column = self.layers.add_column(
            attribute.name, cast_to_double(first_value) if attribute.numeric else first_value
        )
        self.columns[attribute.name] = column

        values = dict.fromkeys(value for _, value in derivation.branches)
        invalid_tests: list[Sql] = []
        if len(values) > 1:
            invalid_tests += [exp.and_(test, column.neq(value)) for test, value in branches[1:]]
        if attribute.numeric:
            invalid_tests.append(make_range_violation_test(attribute, column))
        elif not attribute.open:
            outside_values = (str(value) for value in values if value not in attribute.codes)
            invalid_tests += [column.eq(self._compile_symbol(value)) for value in outside_values]
        return invalid_tests

    def compile_formula_choice(self, index: Sql, formulas: Mapping[int, Formula]) -> Sql:
        """Return the value of the one of `formulas` that the column `index` selects. It is NULL unless it is finite."""
        branches = [(make_literal(key), self._compile_operand(formula)) for key, formula in formulas.items()]
        return cast_to_double(self._materialize_finite(make_case(branches, subject=index))) if branches else exp.Null()

    def _compile_branch_value(self, value: BranchValue) -> Sql:
        return self._compile_symbol(value) if isinstance(value, str) else self._compile_operand(value)

    def _compile_symbol(self, value: str) -> Sql:
        return make_literal(self.encode_text(value))

    def compile_complex(self, selectors: Complex) -> Sql:
        if not selectors:
            return make_literal(1).eq(1)
        if len(selectors) <= _MAX_CHAIN_LENGTH:
            # Rules share most selectors, and joining their texts is far faster than building and printing a tree.
            text = " AND ".join(map(self._format_selector, selectors))
            if text.isprintable() and "\\" not in text:  # other characters are escaped or refused in the tree
                return make_fragment(text)

        tests = list(map(self._compile_selector, selectors))
        if len(tests) > _MAX_CHAIN_LENGTH:
            batches = batched(tests, _MAX_CHAIN_LENGTH, strict=False)
            tests = [exp.Paren(this=exp.and_(*batch, copy=False)) for batch in batches]
        return exp.and_(*tests, copy=False)

    def _format_selector(self, selector: Selector) -> str:
        """Return the test of `selector` in the dialect, as an operand of AND."""
        if (text := self._selector_texts.get(selector)) is None:
            test = self._compile_selector(selector)
            text = test.sql(self.dialect, copy=False)
            text = self._selector_texts[selector] = f"({text})" if isinstance(test, exp.Or) else text
        return text

    def _compile_selector(self, selector: Selector) -> Sql:
        attribute, column = selector.attribute, self.columns[selector.attribute.name]
        if isinstance(selector, Between):
            bounds = selector.get_bounds().items()
            tests = (
                _COMPARISONS[sign](this=column.copy(), expression=_compile_bound(selector, bound))
                for sign, bound in bounds
            )
            test: Sql = exp.and_(*tests, copy=False)
        elif not attribute.numeric:
            return self._compile_symbolic_selector(selector)
        elif selector.negated:
            test = (
                make_membership_test(column, selector.get_numbers()).not_()
                if selector.values
                else column.is_(exp.Null()).not_()
            )
        else:
            test = make_membership_test(column, selector.get_numbers())
        return exp.or_(test, column.is_(exp.Null()), copy=False) if selector.unknown else test

    def _compile_symbolic_selector(self, selector: Among) -> Sql:
        """Return a test that the column is, or is not, in a list of values."""
        attribute = selector.attribute
        values: list[str | None] = [*selector.get_sorted_values()]
        negated = selector.negated
        if negated != selector.unknown:  # the list as it is would give the wrong result for an unknown value
            if attribute.open:
                values.append(None)
            else:
                values = [value for value in attribute.values if value not in selector.values]
                negated = not negated
        test = self._match_values(attribute, values)
        return test.not_(copy=False) if negated else test

    def _match_values(self, attribute: Attribute, values: list[str | None]) -> Sql:
        texts = (UNKNOWN_SYMBOL if value is None else value for value in values)
        return make_membership_test(self.columns[attribute.name], map(self.encode_text, texts))

    def _compile_operand(self, operand: Operand, depth: int = 1) -> Sql:
        match operand:
            case Attribute() if operand.numeric:
                return self.columns[operand.name].copy()
            case Attribute():
                return cast_to_double(
                    make_case(
                        (self._match_values(operand, [value]), make_literal(code))
                        for value, code in operand.codes.items()
                    )
                )
            case Among() | Between():
                return cast_to_double(make_case([(self._compile_selector(operand), make_literal(1))], make_literal(0)))
            case Formula(operator):
                first, steps = operand.arguments[0], list(operand.iter_steps())
                parts = [self._compile_operand(part, depth + 1) for part in (first, *(part for _, part in steps))]
                if depth % MAX_EXPRESSION_DEPTH == 0:
                    parts = [self._materialize(part) for part in parts]
                if len(parts) == 1:
                    return self._compile_unary(operator, parts[0])
                return self._fold_operands([symbol for symbol, _ in steps], parts)
            case TemporalConstant():
                return cast_to_double(make_literal(operand.seconds))
        return cast_to_double(make_literal(literals.to_epoch_days(operand) if isinstance(operand, date) else operand))

    def _fold_operands(self, operators: list[str], parts: list[Sql]) -> Sql:
        """Join any number of `parts` by `operators`, without exceeding a database's limits on depth."""
        operator = operators[0]  # only those of a sum differ
        if operator in _EXTREMA:
            return self._compile_extremum(operator, parts)
        if operator == COALESCE:
            return make_case((_make_finite_test(part.copy()), part) for part in map(self._materialize, parts))
        result, *other_parts = parts
        for count, (operator, part) in enumerate(zip(operators, other_parts), 1):
            result = self._compile_binary(operator, result, part)
            if count % _MAX_CHAIN_LENGTH == 0:  # the order of the operations is kept, since it affects rounding
                result = self._materialize(result)
        return result

    def _compile_unary(self, operator: str, value: Sql) -> Sql:
        if operator == "log":
            value = self._materialize(value)
            return make_case([(value > 0, exp.Ln(this=value))])
        if operator == "sqrt":
            value = self._materialize(value)
            return make_case([(value >= 0, exp.Sqrt(this=value))])
        if operator == "asin":
            value = self._materialize(value)
            return make_case([(value.between(-1, 1), exp.Asin(this=value))])
        if operator == "exp":
            value = self._materialize_finite(value)
            return _guard_exponential(value, exp.Exp(this=value))
        if operator in _TOTAL_FUNCTIONS:
            return _TOTAL_FUNCTIONS[operator](this=self._materialize_finite(value))
        if operator in CALENDAR_FUNCTIONS:
            return self._compile_calendar_part(operator, self._materialize(value))
        if operator == "abs":
            return exp.Abs(this=value)
        return exp.Neg(this=exp.Paren(this=value)) if operator == "negate" else value

    def _compile_calendar_part(self, name: str, days: Sql) -> Sql:
        def compile_floor(value: Sql) -> Sql:
            return self.layers.add_column(name, exp.Floor(this=value))

        is_in_calendar = exp.and_(
            days >= make_literal(times.MIN_EPOCH_DAY), days < make_literal(times.MAX_EPOCH_DAY + 1)
        )
        return CALENDAR_FUNCTIONS[name](make_case([(is_in_calendar, days)]), compile_floor)

    def _compile_binary(self, operator: str, left: Sql, right: Sql) -> Sql:
        if operator in _ARITHMETIC:
            is_chained = isinstance(left, exp.Mul if operator == "*" else (exp.Add, exp.Sub))
            return _ARITHMETIC[operator](
                this=left if is_chained else _parenthesize(left), expression=_parenthesize(right)
            )
        if operator == "/":
            divisor = exp.Nullif(this=self._materialize_finite(right), expression=make_literal(0))
            dividend = left if isinstance(left, exp.Div) else _parenthesize(left)
            return exp.Div(this=dividend, expression=divisor, typed=True)
        return self._compile_power(self._materialize_finite(left), self._materialize_finite(right))

    def _compile_power(self, base: Sql, exponent: Sql) -> Sql:
        is_integer_exponent = exp.Floor(this=exponent.copy()).eq(exponent)
        is_defined = exp.or_(base > 0, exp.and_(base < 0, is_integer_exponent), exp.and_(base.eq(0), exponent >= 0))
        log_base = exp.Ln(this=exp.Nullif(this=exp.Abs(this=base.copy()), expression=make_literal(0)))
        log_power = exp.Mul(this=log_base, expression=exponent.copy())
        return make_case([(is_defined, _guard_exponential(log_power, exp.Pow(this=base, expression=exponent)))])

    def _compile_extremum(self, operator: str, parts: list[Sql]) -> Sql:
        """Return the least or greatest of `parts`, or NULL unless all are finite. LEAST alone would ignore a NULL."""
        while len(parts) > _MAX_CHAIN_LENGTH:  # SQLite limits the arguments of a function
            batches = batched(parts, _MAX_CHAIN_LENGTH, strict=False)
            parts = [self._compile_extremum(operator, list(batch)) for batch in batches]
        if len(parts) == 1:
            return parts[0]
        are_finite = exp.and_(*(_make_finite_test(part.copy()) for part in parts), copy=False)
        extremum = _EXTREMA[operator](this=parts[0], expressions=parts[1:], ignore_nulls=True)
        return self._materialize(make_case([(are_finite, extremum)]))

    def _materialize(self, value: Sql) -> Sql:
        """Return `value` as a column reference or a constant, which is cheap to repeat."""
        return value if _is_simple(value) else self.layers.add_column("term", value)

    def _materialize_finite(self, value: Sql) -> Sql:
        """Like `_materialize`, but NULL after an overflow, which a division or a comparison would otherwise hide."""
        if _is_simple(value):
            return value
        column = self.layers.add_column("term", value)
        return make_case([(_make_finite_test(column), column)])


def _guard_exponential(logarithm: Sql, value: Sql) -> Sql:
    """Return `value`, or NULL or 0 where its `logarithm` shows an overflow or underflow, which PostgreSQL rejects."""
    range_branches = [
        (logarithm > make_literal(_MAX_FLOAT_LOG), make_literal(None)),
        (logarithm < make_literal(_MIN_FLOAT_LOG), make_literal(0)),
    ]
    return make_case(range_branches, value)


def _make_finite_test(value: Sql) -> Sql:
    return exp.LTE(this=exp.Abs(this=value), expression=make_literal(sys.float_info.max))


def _is_simple(value: Sql) -> bool:
    return isinstance(value.this if isinstance(value, exp.Cast) else value, exp.Column | exp.Literal)


def _parenthesize(value: Sql) -> Sql:
    return exp.Paren(this=value) if isinstance(value, exp.Binary) else value


def _compile_bound(selector: Between, bound: float) -> Sql:
    value = make_literal(bound)
    if selector.attribute.temporal:
        value.add_comments([selector.attribute.format_value(bound)])
    return value
