"""SQL that parses a column as kbl's readers do, whether the database stores it as text or with a type."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

from sqlglot import exp

from kbl.model import literals
from kbl.model.attributes import Attribute, Kind
from kbl.model.cell_formats import PERCENT
from kbl.output.exports._requirements import Requirements, SymbolDomain, find_boolean_words, get_numeric_limits
from kbl.output.exports._sql import numbers, times
from kbl.output.exports._sql.engines import ENGINES, Duckdb, Engine, Postgres, Sqlite, Steps, SubquerySteps, format_case
from kbl.output.exports._sql.expressions import (
    SOURCE_ALIAS,
    ColumnLayers,
    Sql,
    cast_to_double,
    make_case,
    make_fragment,
    make_literal,
    make_membership_test,
)
from kbl.output.exports._sql.symbols import UNKNOWN_SYMBOL, list_shortcuts, resolve_symbol
from kbl.readers.type_inference.numbers import MISSING_VALUE_TEXTS, is_numeral
from kbl.readers.type_inference.value_matching import is_boolean_pair

_MISSING_MARKERS = sorted({*MISSING_VALUE_TEXTS, "?", "？", "-nan"})  # in numeric columns
_MAX_FULLY_PARSED_COLUMNS = 100  # a database takes too long to plan more parsers of formatted numbers, or refuses to
_PARSERS = frozendict(
    {
        Kind.INTEGER: numbers.parse_number,
        Kind.NUMBER: numbers.parse_number,
        Kind.DATE: times.parse_date,
        Kind.TIME: times.parse_time,
        Kind.TIMESTAMP: times.parse_timestamp,
        Kind.DURATION: times.parse_duration,
    }
)


def make_cell_reader(dialect: str, requirements: Requirements) -> CellReader:
    if dialect in ENGINES:
        return _EngineCellReader(requirements, ENGINES[dialect])
    return _PortableCellReader(requirements)


def make_range_violation_test(attribute: Attribute, value: Sql) -> Sql:
    """Return a test that the float `value` is known, and outside the domain of the numeric `attribute`."""
    low, high, is_integer = get_numeric_limits(attribute)
    violations = [value < make_literal(low), value > make_literal(high)]
    if is_integer:
        violations.append(value.neq(exp.Round(this=value.copy())))
    return exp.or_(*violations, copy=False)


class CellReader(ABC):
    """Builds the expressions that normalise the table's cells, and the `layers` of columns that they need."""

    def __init__(self, requirements: Requirements) -> None:
        self.layers = ColumnLayers()
        self.column_names: dict[str, str] = {}  # the table's columns that the first layer selects, by their aliases
        self._requirements = requirements

    def encode_text(self, text: str) -> str:
        """Return `text` in the representation of a symbolic cell."""
        return text

    def read_cell(self, attribute: Attribute) -> Sql:
        """Return a float or NULL for a numeric `attribute`, and otherwise a value or `UNKNOWN_SYMBOL`."""
        if attribute.numeric:
            return self._read_number(attribute)
        return self._read_symbol(attribute, self._requirements.get_domain(attribute))

    def make_invalid_test(self, attribute: Attribute, value: Sql) -> Sql:
        """Return a test that `value`, from `read_cell`, is neither in the domain nor unknown."""
        if attribute.numeric:
            return make_range_violation_test(attribute, value)
        return make_membership_test(value, map(self.encode_text, (UNKNOWN_SYMBOL, *attribute.values))).not_(copy=False)

    @abstractmethod
    def _read_symbol(self, attribute: Attribute, domain: SymbolDomain) -> Sql: ...

    @abstractmethod
    def _read_number(self, attribute: Attribute) -> Sql: ...


class _ColumnSteps(Steps):
    """Steps as columns of the query's layers. DuckDB would turn a subquery into a join, which reorders the rows."""

    def __init__(self, engine: Engine, layers: ColumnLayers) -> None:
        super().__init__(engine)
        self._layers = layers

    def define(self, description: str, value: str) -> str:
        return self._layers.add_column(description, make_fragment(value)).name

    def format_result(self, result: str) -> str:
        return result


def _refer_to_cell(attribute: Attribute) -> Sql:
    return exp.column(exp.to_identifier(attribute.name, quoted=True), SOURCE_ALIAS)


class _EngineCellReader(CellReader):
    """Reads every spelling that kbl reads. A numeric cell that cannot be read is infinite, so outside any domain."""

    def __init__(self, requirements: Requirements, engine: Engine) -> None:
        super().__init__(requirements)
        self._engine = engine

    def encode_text(self, text: str) -> str:
        return self._engine.encode_text(text)

    def _select_cell(self, attribute: Attribute) -> str:
        """Add the stored cell to the first layer, and return its generated name."""
        name = self.layers.add_column(f"{attribute.name} cell", _refer_to_cell(attribute)).name
        self.column_names[name] = attribute.name
        return name

    @cached_property
    def _whitespace(self) -> str:
        if isinstance(self._engine, Postgres):  # its first layer holds only the table's columns
            return self._engine.whitespace
        return self.layers.add_column("whitespace", make_fragment(self._engine.whitespace)).name

    def _make_parser(self, text: str, shortcuts: list[tuple[str, str]], parse: Callable[[Steps, str], str]) -> Sql:
        """Return the value of the first of `shortcuts` that holds, or else what `parse` makes of the trimmed `text`."""
        engine = self._engine
        trimmed_text = engine.trim(text, self._whitespace)
        if isinstance(engine, Duckdb):  # its steps run for every row, but cost little where they are NULL
            steps: Steps = _ColumnSteps(engine, self.layers)
            trimmed_text = format_case([(test, "NULL") for test, _ in shortcuts], trimmed_text)
        else:
            steps = SubquerySteps(engine)
        result = parse(steps, steps.define("text", trimmed_text))
        return make_fragment(format_case(shortcuts, "\n  " + steps.format_result(result)))

    def _read_number(self, attribute: Attribute) -> Sql:
        engine, cell = self._engine, self._select_cell(attribute)

        def parse_text(steps: Steps, text: str) -> str:
            value = _PARSERS[attribute.kind](steps, f"LOWER({text})", attribute.cell_format)
            is_missing = f"LOWER({text}) IN {engine.quote_cells(_MISSING_MARKERS)}"
            return format_case([(is_missing, "NULL")], f"COALESCE({value}, {engine.infinity})")

        shortcuts = [(f"{cell} IS NULL", "NULL"), *self._list_shortcuts(attribute, cell)]
        is_wide = len(self._requirements.input_attributes) > _MAX_FULLY_PARSED_COLUMNS
        if is_wide and not (attribute.temporal or attribute.cell_format):
            return self._read_plain_number(cell, shortcuts)
        return self._make_parser(f"COALESCE({engine.to_iso_text(cell)}, '')", shortcuts, parse_text)

    def _read_plain_number(self, cell: str, shortcuts: list[tuple[str, str]]) -> Sql:
        """Return the value of a typed number or a plain numeral, in a short expression without steps."""
        engine = self._engine
        text = f"TRIM(COALESCE({engine.to_iso_text(cell)}, ''))"
        markers = engine.quote_cells(marker for marker in _MISSING_MARKERS if marker.isascii())
        branches = [*shortcuts, (f"LOWER({text}) IN {markers}", "NULL"), *engine.read_plain_numeral(text)]
        return make_fragment(format_case(branches, engine.infinity))

    def _list_shortcuts(self, attribute: Attribute, cell: str) -> list[tuple[str, str]]:
        """Return CASE branches for the cells that have a type, or that the database parses as kbl does."""
        engine = self._engine
        if attribute.kind is Kind.DATE:
            return engine.read_iso_date(cell)
        if attribute.kind is Kind.DURATION:
            return engine.read_interval(cell)
        if attribute.temporal or attribute.cell_format.unit == PERCENT:
            return []
        if attribute.cell_format.decimal == "comma":
            return engine.read_typed_number(cell)
        return [*engine.read_typed_number(cell), *engine.read_plain_numeral(cell)]

    def _read_symbol(self, attribute: Attribute, domain: SymbolDomain) -> Sql:
        engine, cell = self._engine, self._select_cell(attribute)
        text = engine.to_text(cell)
        if typed_branches := [*self._restore_boolean_words(attribute, cell), *self._strip_decimal_scale(domain, cell)]:
            text = format_case(typed_branches, text)
        shortcuts = [
            (engine.is_null(cell), engine.quote(UNKNOWN_SYMBOL)),
            *list_shortcuts(engine, text, domain, attribute.open),
        ]
        return self._make_parser(text, shortcuts, partial(resolve_symbol, domain=domain))

    def _restore_boolean_words(self, attribute: Attribute, cell: str) -> list[tuple[str, str]]:
        """Return CASE branches that give a boolean cell the word that the domain has for it, such as `t` or `yes`."""
        words = find_boolean_words(attribute)
        if words is None:
            return []
        has_other_values = not (is_boolean_pair(attribute.values) or set(attribute.values) <= set(words))
        if isinstance(self._engine, Sqlite) and has_other_values:  # its booleans are integers, which may be codes
            return []
        is_boolean = self._engine.is_boolean(cell)
        return [
            (f"{is_boolean} AND CAST({cell} AS TEXT) IN {texts}", self._engine.quote(word))
            for word, texts in zip(words, ("('true', '1')", "('false', '0')"))
        ]

    def _strip_decimal_scale(self, domain: SymbolDomain, cell: str) -> list[tuple[str, str]]:
        """Return a CASE branch that reads a DECIMAL such as 1.50 as the code `1.5`, unless a code ends in a zero."""
        fractions = [value for value in domain.values if "." in value and is_numeral(value)]
        if not fractions or any(value.endswith("0") for value in fractions):
            return []
        text = self._engine.to_text(cell)
        is_number = " OR ".join(test for test, _ in self._engine.read_typed_number(cell))
        has_scale = f"({is_number}) AND {text} LIKE '%.%0' AND {text} NOT LIKE '%e%'"
        return [(has_scale, f"RTRIM(RTRIM({text}, '0'), '.')")]


class _PortableCellReader(CellReader):
    """Reads plain numbers, ISO dates and words in any case, with functions that sqlglot translates to any dialect."""

    def _read_text(self, attribute: Attribute) -> Sql:
        return exp.Trim(this=exp.cast(_refer_to_cell(attribute), "text"))

    def _read_symbol(self, attribute: Attribute, domain: SymbolDomain) -> Sql:
        text = self.layers.add_column(f"{attribute.name} text", self._read_text(attribute))
        forms_by_value: dict[str | None, list[str]] = {None: ["", "?"]}
        for form, value in domain.aliases.items():
            forms_by_value.setdefault(value, []).append(form)
        branches = [
            (text.is_(exp.Null()), make_literal(UNKNOWN_SYMBOL)),
            (make_membership_test(text, domain.values), text),
        ]
        branches += [
            (make_membership_test(exp.Lower(this=text.copy()), forms), make_literal(value or UNKNOWN_SYMBOL))
            for value, forms in forms_by_value.items()
        ]
        return make_case(branches, text)

    def _read_number(self, attribute: Attribute) -> Sql:
        text = self._read_text(attribute)
        if attribute.kind is not Kind.DATE:
            return exp.TryCast(this=text, to=exp.DataType.build("double"))
        day = exp.Substring(this=text, start=make_literal(1), length=make_literal(len("2000-01-01")))
        date = exp.TryCast(this=day, to=exp.DataType.build("date"))
        epoch = exp.cast(make_literal(literals.EPOCH.isoformat()), "date")
        return cast_to_double(exp.DateDiff(this=date, expression=epoch, unit=exp.var("DAY")))

    def make_invalid_test(self, attribute: Attribute, value: Sql) -> Sql:
        violation = super().make_invalid_test(attribute, value)
        if not attribute.numeric:
            return violation
        is_missing = make_membership_test(exp.Lower(this=self._read_text(attribute)), _MISSING_MARKERS)
        return exp.or_(value.is_(exp.Null()).and_(is_missing.not_(copy=False)), violation, copy=False)
