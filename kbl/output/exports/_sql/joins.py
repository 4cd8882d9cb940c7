"""Compilation of a clause that reads tables of facts to a subquery with joins.

The subquery is correlated with the cells of one example.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from sqlglot import exp

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fact_columns import get_fact_tables
from kbl.logic.temporal import RESULT_KINDS, parse_temporal_atom
from kbl.model.attributes import NUMBER_KINDS, Attribute, Kind
from kbl.model.terms import (
    UNKNOWN_ATOM,
    Clause,
    Struct,
    Term,
    Var,
    format_term_truncated,
    get_variables,
    iter_subterms,
    to_goals,
)
from kbl.model.times import SECONDS_PER_DAY
from kbl.output.exports._requirements import Requirements
from kbl.output.exports._sql.cells import CellReader
from kbl.output.exports._sql.expressions import Sql, cast_to_double, make_case, make_literal
from kbl.output.exports._sql.fact_tables import FactTableReader, Value, make_cell_value
from kbl.output.exports._sql.symbols import UNKNOWN_SYMBOL
from kbl.output.exports._sql.values import ExpressionCompiler
from kbl.support.errors import KblError

_COMPARISONS = frozendict({"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE, "=:=": exp.EQ, "=\\=": exp.NEQ})
_EQUALITIES = frozendict({"=": exp.EQ, "\\=": exp.NEQ})
_SUMS = frozendict({"+": exp.Add, "-": exp.Sub})
_AGGREGATES = frozendict(sum=exp.Sum, min=exp.Min, max=exp.Max, mean=exp.Avg)


@dataclass
class _Scope:
    """The FROM and WHERE of one SELECT, and the values of the variables that are visible in it."""

    outer_bindings: dict[Var, Value]
    bindings: dict[Var, Value] = field(default_factory=dict)
    sources: list[tuple[Sql, list[Sql]]] = field(default_factory=list)  # each with its join conditions
    tests: list[Sql] = field(default_factory=list)

    def get_value(self, term: Term) -> Value | None:
        return self.bindings.get(term) or self.outer_bindings.get(term) if isinstance(term, Var) else None

    def make_select(self, *outputs: Sql) -> exp.Select:
        query = exp.select(*outputs)
        tests = list(self.tests)
        for index, (source, conditions) in enumerate(self.sources):
            if index == 0:
                query, tests = query.from_(source), [*conditions, *tests]
            else:
                query = query.join(source, on=exp.and_(*conditions) if conditions else exp.true())
        return query.where(*tests) if tests else query


class JoinCompiler:
    def __init__(self, kb: KnowledgeBase, requirements: Requirements, dialect: str, reader: CellReader) -> None:
        self._kb = kb
        self._requirements = requirements
        self._reader = reader
        self.facts = FactTableReader(get_fact_tables(kb) if requirements.join_clauses else {}, dialect)
        self._aliases = (f"f{number}" for number in count(1))

    def define_attribute(self, attribute: Attribute, clause: Clause, compiler: ExpressionCompiler) -> None:
        """Add the column of `attribute` to `compiler`, which has those of the attributes that `clause` reads."""
        example, *head_values = clause.head.args
        scope = _Scope({})
        goals = []
        for goal in clause.body:
            if goal.name in self._kb.attributes and goal.args[:1] == (example,) and isinstance(goal.args[-1], Var):
                cell = self._read_cell(self._kb.attributes[goal.name], self._find_kind(clause, goal.args[-1]), compiler)
                scope.outer_bindings[goal.args[-1]] = cell
            else:
                goals.append(goal)
        if isinstance(example, Var) and (key_kind := self._find_kind(clause, example)):
            if not self._kb.roles.key:
                raise _make_unsupported_error(clause.head, "the examples have no key")
            key = Attribute(self._kb.roles.key, Kind.NOMINAL, open=True)
            scope.outer_bindings[example] = self._read_cell(key, key_kind, compiler)
        value = self._compile_body(attribute, goals, head_values[0] if head_values else None, scope)
        known_tests = [cell.sql.is_(exp.Null()).not_() for cell in scope.outer_bindings.values()]
        value = make_case([(exp.and_(*known_tests), value)]) if known_tests else value
        if attribute.numeric:
            compiler.define_input(attribute, cast_to_double(value))
        else:
            default = self._make_symbol(UNKNOWN_SYMBOL if head_values else "false")
            compiler.define_input(attribute, exp.Coalesce(this=value, expressions=[default]))

    def _find_kind(self, clause: Clause, variable: Var) -> Kind | None:
        """Return the kind of a fact column that `variable` is an argument of, or is compared with."""
        goals = [goal for goal in iter_subterms(*clause.body) if isinstance(goal, Struct)]
        compared = [
            *get_variables(goal) for goal in goals if goal.name in _COMPARISONS and variable in get_variables(goal)
        ]
        columns = (
            column
            for candidate in (variable, *compared)
            for goal in goals
            if goal.signature in self.facts.tables and goal.name not in self._kb.attributes
            for arg, column in zip(goal.args, self.facts.tables[goal.signature].columns)
            if arg == candidate
        )
        return next(map(self.facts.get_kind, columns), None)

    def _read_cell(self, attribute: Attribute, fact_kind: Kind | None, compiler: ExpressionCompiler) -> Value:
        """Return a cell of the example. A key or an ignored column is text, and is parsed as `fact_kind`."""
        if not attribute.numeric and fact_kind not in (None, Kind.NOMINAL):
            attribute = Attribute(attribute.name, fact_kind)
        elif attribute.name in compiler.columns:
            return make_cell_value(compiler.columns[attribute.name], attribute, self._reader)
        cell = compiler.layers.add_column(attribute.name, self._reader.read_cell(attribute))
        return make_cell_value(cell, attribute, self._reader)

    def _make_symbol(self, text: str) -> Sql:
        return make_literal(self._reader.encode_text(text))

    def _compile_body(self, attribute: Attribute, goals: list[Struct], result: Term | None, scope: _Scope) -> Sql:
        match goals:
            case [Struct("aggregate_all", (template, body, aggregate))] if aggregate == result:
                self._add_goals(to_goals(body), scope)
                return scope.make_select(self._compile_aggregate(template, scope)).subquery()
        self._add_goals(goals, scope)
        if result is None:
            return make_case([(exp.Exists(this=scope.make_select(make_literal(1))), self._make_symbol("true"))])
        value = self._compile_term(result, scope)
        if value.tested_values is not None:
            value.tested_values.update(self._requirements.tested_values.get(attribute.name, ()))
        minimum, maximum = exp.Min(this=value.sql.copy()), exp.Max(this=value.sql.copy())
        return scope.make_select(make_case([(minimum.eq(maximum), minimum)])).subquery()

    def _compile_aggregate(self, template: Term, scope: _Scope) -> Sql:
        match template:
            case "count":
                return exp.Count(this=exp.Star())
            case Struct(name, (operand,)) if name in _AGGREGATES:
                aggregate = _AGGREGATES[name](this=self._compile_term(operand, scope).sql.copy())
                return exp.Coalesce(this=aggregate, expressions=[make_literal(0)]) if name == "sum" else aggregate
        raise _make_unsupported_error(template)

    def _add_goals(self, goals: Iterable[Struct], scope: _Scope) -> None:
        for goal in sorted(goals, key=lambda goal: goal.name in _COMPARISONS or goal.name in (*_EQUALITIES, "not")):
            if goal.signature in self.facts.tables:
                self._add_table(goal, scope)
            elif goal.signature == ("distinct", 2):
                self._add_distinct(goal, scope)
            elif goal.signature == ("not", 1):
                scope.tests.append(self._compile_existence(goal.args[0], scope).not_())
            elif goal.name in _COMPARISONS:
                left, right = (_to_seconds(self._compile_term(arg, scope)) for arg in goal.args)
                scope.tests.append(_COMPARISONS[goal.name](this=left, expression=right))
            elif goal.name in _EQUALITIES:
                test = self._compile_equality(self._compile_term(goal.args[0], scope), goal.args[1], scope)
                scope.tests.append(_EQUALITIES[goal.name](**test.args))
            else:
                raise _make_unsupported_error(goal)

    def _add_table(self, goal: Struct, scope: _Scope) -> None:
        alias = next(self._aliases)
        source = self.facts.refer_to_table(goal.signature, alias)
        outputs = [
            (arg, self.facts.refer_to_column(goal.signature, index, alias))
            for index, arg in enumerate(goal.args)
            if not (isinstance(arg, Var) and arg.is_anonymous)
        ]
        self._add_source(source, outputs, scope)

    def _add_source(self, source: Sql, outputs: Iterable[tuple[Term, Value]], scope: _Scope) -> None:
        """Join `source` to `scope`. Each of its `outputs` binds a new variable, or must equal its term."""
        conditions: list[Sql] = []
        for term, value in outputs:
            if isinstance(term, Var) and scope.get_value(term) is None:
                scope.bindings[term] = value
            else:
                conditions.append(self._compile_equality(value, term, scope))
        scope.sources.append((source, conditions))

    def _add_distinct(self, goal: Struct, scope: _Scope) -> None:
        witness, body = goal.args
        if all(map(scope.get_value, get_variables(witness))):
            scope.tests.append(self._compile_existence(body, scope))
            return
        # A derived table cannot read the tables beside it, so it outputs the variables that it shares with them.
        inner_scope = _Scope(scope.outer_bindings)
        self._add_goals(to_goals(body), inner_scope)
        variables = get_variables(
            witness, *(variable for variable in get_variables(body) if variable in scope.bindings)
        )
        values = [self._compile_term(variable, inner_scope) for variable in variables]
        alias = next(self._aliases)
        query = inner_scope.make_select(*(value.sql.as_(f"c{index}") for index, value in enumerate(values)))
        outputs = (value._replace(sql=exp.column(f"c{index}", alias)) for index, value in enumerate(values))
        self._add_source(query.distinct().subquery(alias), zip(variables, outputs), scope)

    def _compile_existence(self, body: Term, scope: _Scope) -> Sql:
        inner_scope = _Scope(scope.outer_bindings | scope.bindings)
        self._add_goals(to_goals(body), inner_scope)
        return exp.Exists(this=inner_scope.make_select(make_literal(1)))

    def _compile_equality(self, value: Value, term: Term, scope: _Scope) -> Sql:
        if value.kind is Kind.NOMINAL and isinstance(term, str | int | float):
            if term == UNKNOWN_ATOM:
                raise _make_unsupported_error(term)
            if value.tested_values is not None:
                value.tested_values.add(str(term))
            return value.sql.eq(self._make_symbol(str(term)))
        other = self._compile_term(term, scope)
        if (value.kind is Kind.NOMINAL) != (other.kind is Kind.NOMINAL):
            raise _make_unsupported_error(term, "it joins a column of text with a column of numbers")
        return value.sql.eq(other.sql)

    def _compile_term(self, term: Term, scope: _Scope) -> Value:
        if value := scope.get_value(term):
            return value
        if isinstance(term, int | float):
            return Value(make_literal(term), Kind.NUMBER)
        if isinstance(term, str) and (quantity := parse_temporal_atom(term)):
            return Value(make_literal(quantity.magnitude), quantity.kind)
        if not (isinstance(term, Struct) and term.name in _SUMS and len(term.args) == 2):
            raise _make_unsupported_error(term)
        left, right = (self._compile_term(arg, scope) for arg in term.args)
        kinds = tuple(Kind.NUMBER if operand.kind in NUMBER_KINDS else operand.kind for operand in (left, right))
        kind = Kind.NUMBER if set(kinds) == {Kind.NUMBER} else RESULT_KINDS.get((term.name, kinds))
        if kind is None:
            raise _make_unsupported_error(term)
        operands = [
            operand.sql.copy() if kind in (Kind.NUMBER, Kind.DATE) else _to_seconds(operand)
            for operand in (left, right)
        ]
        return Value(exp.Paren(this=_SUMS[term.name](this=operands[0], expression=operands[1])), kind)


def _to_seconds(value: Value) -> Sql:
    """Return `value` as a number that compares with a timestamp if it is a date."""
    if value.kind is Kind.NOMINAL:
        raise _make_unsupported_error(value.sql.sql(), "it is arithmetic on text")
    return value.sql * SECONDS_PER_DAY if value.kind is Kind.DATE else value.sql.copy()


def _make_unsupported_error(term: Term, reason: str = "") -> KblError:
    text = term if isinstance(term, str) else format_term_truncated(term)
    return KblError(f"sql cannot express `{text}`{reason and ': '}{reason}", hint="export to prolog instead")
