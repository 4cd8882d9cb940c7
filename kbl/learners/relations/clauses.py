"""A feature as a derived attribute: its name, its domain and the clause that defines it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count, pairwise

from kbl.learners.relations.cutoffs import Cutoff
from kbl.learners.relations.features import (
    ADDITIVE_FUNCTIONS,
    Comparison,
    Condition,
    Feature,
    Join,
    Path,
    Window,
    find_repeated_key,
    is_many_to_one,
)
from kbl.learners.relations.schema import SchemaColumn, SchemaTable
from kbl.model.attributes import BOOLEANS, Attribute, Kind, format_magnitude
from kbl.model.terms import ANONYMOUS_PREFIX, Clause, Struct, Term, Var, make_conjunction, make_list
from kbl.model.times import SECONDS_PER_DAY
from kbl.readers.type_inference.column_names import split_words

_EXAMPLE = Var("E")
_VALUE = Var("V")
_OPERATOR_WORDS = frozendict({"=": "", ">": "over", "<=": "upto"})

type _Arguments = dict[SchemaColumn, Term]


def iter_names(feature: Feature) -> Iterator[str]:
    """Yield names for the attribute of `feature`, such as `min_pay_amount`, best first and without end."""
    *earlier_joins, join = feature.path
    words = [{"value": "", "exists": "has"}.get(feature.function, feature.function), join.table.name]
    words += [feature.column.name] if feature.column else []
    words += (*_iter_condition_words(condition) for step in feature.path for condition in step.conditions)
    if earlier_joins and not (join.source.is_key or join.target.is_key):  # the rows of peers, not the example's own
        words += ["same", join.source.name]
    name = re.sub(r"\W+", "_", " ".join(words).lower()).strip("_")
    yield name
    yield re.sub(r"\W+", "_", f"{name} via {feature.path[0].source.name}".lower())
    yield from (f"{name}_{number}" for number in count(2))


def _iter_condition_words(condition: Condition) -> Iterator[str]:
    match condition:
        case Comparison(column, "=", str(value)) if value not in BOOLEANS and len(value) > 1:
            yield value
        case Comparison(column, operator, value):
            yield from (column.name, _OPERATOR_WORDS[operator], str(value).replace("-", "minus "))
        case Window(seconds):
            yield from ("last", format_magnitude(seconds, Kind.DURATION))
        case Join(conditions=conditions):
            yield from (*_iter_condition_words(entry) for entry in conditions)


def make_attribute(name: str, feature: Feature) -> Attribute:
    if feature.function == "exists":
        return Attribute(name, Kind.BOOLEAN, BOOLEANS)
    if feature.column is None:
        return Attribute(name, Kind.INTEGER)
    if feature.column.is_nominal:
        return Attribute(name, Kind.NOMINAL, tuple(sorted(map(str, feature.column.values))), open=True)
    return Attribute(name, Kind.NUMBER)


def build_clause(name: str, feature: Feature, cutoff: Cutoff) -> Clause:
    return _ClauseBuilder(cutoff).build_clause(name, feature)


class _ClauseBuilder:
    """Builds one clause. Each variable is named after the column that binds it."""

    def __init__(self, cutoff: Cutoff) -> None:
        self._cutoff = cutoff
        self._name_counts = Counter([_EXAMPLE.name, _VALUE.name])
        self._anonymous_numbers = count()
        self._example_cells: _Arguments = {}
        self._time_arguments: _Arguments = {}  # of the row that dates the example, if that is in a fact table

    def build_clause(self, name: str, feature: Feature) -> Clause:
        *prefix, join = feature.path
        is_additive = feature.function in ADDITIVE_FUNCTIONS
        key, goals = self._build_prefix_goals(feature.path)
        if prefix and (is_additive or not is_many_to_one(tuple(prefix))):
            goals = [_make_distinct_goal([key], goals)]

        arguments: _Arguments = {join.target: key}
        if feature.column and feature.function == "value":
            arguments[feature.column] = _VALUE
        repeated_key = find_repeated_key(join.table) if is_additive else None
        outputs = [self._bind_column(arguments, column) for column in (repeated_key, feature.column) if column]
        row_goals = self._build_join_goals(join, arguments)
        goals += [_make_distinct_goal(outputs, row_goals)] if repeated_key else row_goals

        if feature.function not in ("value", "exists"):
            template = Struct(feature.function, (outputs[-1],)) if feature.column else "count"
            goals = [Struct("aggregate_all", (template, make_conjunction(goals), _VALUE))]
        if self._cutoff.time_join and self._time_arguments:
            goals.insert(0, self._build_table_goal(self._cutoff.time_join.table, self._time_arguments))
        cell_goals = [Struct(column.name, (_EXAMPLE, value)) for column, value in self._example_cells.items()]
        head = Struct(name, (_EXAMPLE,) if feature.function == "exists" else (_EXAMPLE, _VALUE))
        return Clause(head, (*cell_goals, *goals))

    def _build_prefix_goals(self, path: Path) -> tuple[Term, list[Struct]]:
        """Return the key with which the last join of `path` starts, and the goals of the joins before it."""
        key = self._bind_example_cell(path[0].source)
        goals = []
        for join, successor in pairwise(path):
            arguments: _Arguments = {join.target: key}
            key = self._bind_column(arguments, successor.source)
            goals += self._build_join_goals(join, arguments)
        return key, goals

    def _build_join_goals(self, join: Join, arguments: _Arguments) -> list[Struct]:
        """Return the goal on the table of `join`, followed by the tests of its cutoff and its conditions."""
        table = join.table
        tests = []
        if self._cutoff.applies_to(join):
            tests.append(self._cutoff.build_test(table, *self._bind_times(table, arguments)))
        for condition in (*self._cutoff.list_parent_joins(join), *join.conditions):
            tests += self._build_condition_tests(condition, table, arguments)
        return [self._build_table_goal(table, arguments), *tests]

    def _build_table_goal(self, table: SchemaTable, arguments: _Arguments) -> Struct:
        args = (
            arguments.get(column, Var(f"{ANONYMOUS_PREFIX}{next(self._anonymous_numbers)}")) for column in table.columns
        )
        assert table.facts is not None
        return Struct(table.name, tuple(args), column_names=table.facts.column_names or ())

    def _build_condition_tests(self, condition: Condition, table: SchemaTable, arguments: _Arguments) -> list[Struct]:
        match condition:
            case Comparison(column, "=", value) if column not in arguments:
                arguments[column] = value
                return []
            case Comparison(column, operator, value):
                return [Struct(operator, (self._bind_column(arguments, column), value))]
            case Window(seconds):
                row_time, example_time = self._bind_times(table, arguments)
                is_date = self._cutoff.example_time and self._cutoff.example_time.kind is Kind.DATE
                length = seconds // SECONDS_PER_DAY if is_date else format_magnitude(seconds, Kind.DURATION)
                return [Struct(">=", (row_time, Struct("-", (example_time, length))))]
        key = self._bind_column(arguments, condition.source)
        return [_make_distinct_goal([key], self._build_join_goals(condition, {condition.target: key}))]

    def _bind_times(self, table: SchemaTable, arguments: _Arguments) -> tuple[Term, Term]:
        assert self._cutoff.example_time is not None
        if time_join := self._cutoff.time_join:
            self._time_arguments[time_join.target] = self._bind_example_cell(time_join.source)
            example_time = self._bind_column(self._time_arguments, self._cutoff.example_time)
        else:
            example_time = self._bind_example_cell(self._cutoff.example_time)
        return self._bind_column(arguments, self._cutoff.fact_times[table]), example_time

    def _bind_example_cell(self, column: SchemaColumn) -> Term:
        return _EXAMPLE if column.attribute is None else self._bind_column(self._example_cells, column)

    def _bind_column(self, arguments: _Arguments, column: SchemaColumn) -> Term:
        """Return the term of `column` in `arguments`, after adding a new variable if it has none."""
        if column not in arguments:
            stem = _to_camel_case(column.name) or "X"
            if self._name_counts[stem] and column.table.has_header:
                stem = _to_camel_case(column.table.name) + stem
            self._name_counts[stem] += 1
            arguments[column] = Var(stem if self._name_counts[stem] == 1 else f"{stem}{self._name_counts[stem]}")
        return arguments[column]


def _to_camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in split_words(name) if word.isascii() and word.isalpha())


def _make_distinct_goal(witnesses: list[Term], goals: list[Struct]) -> Struct:
    return Struct("distinct", (witnesses[0] if len(witnesses) == 1 else make_list(witnesses), make_conjunction(goals)))
