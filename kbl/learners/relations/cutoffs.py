"""The cutoff: the column that dates each example, and the column of each fact table that must precede it."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy import networkx as nx

from kbl.learners.relations.features import Join
from kbl.learners.relations.join_graph import JoinGraph
from kbl.learners.relations.schema import Schema, SchemaColumn, SchemaTable
from kbl.learners.relations.time_units import (
    MONTHS,
    SHORT_NUMERAL,
    TEXT,
    find_time_unit,
    get_comparison_unit,
    is_moment,
)
from kbl.logic.columnar.constants import to_magnitudes
from kbl.model.attributes import Kind
from kbl.model.columns import Array, Mask
from kbl.model.terms import Struct, Term
from kbl.model.times import SECONDS_PER_DAY
from kbl.readers.type_inference.column_names import split_words
from kbl.support.errors import KblError, make_unknown_name_error

NO_CUTOFF = "none"

_NON_EVENT_PREFIXES = ("birth", "born", "dob", "expir")  # such dates do not tell when a row became known
_CENTURY_PIVOT = 500_000  # YYMMDD numbers on both sides of it may span the year 2000, and then do not sort


@dataclass(frozen=True)
class Cutoff:
    """A row of a table in `fact_times` counts for an example only if its time is before `example_time`.

    A table without a time is dated by its `parent_joins`: an order's item counts only if that order does.
    If `example_time` is in a fact table, `time_join` leads to the example's own row there, which always counts.
    """

    example_time: SchemaColumn | None = None
    fact_times: Mapping[SchemaTable, SchemaColumn] = frozendict()
    parent_joins: tuple[Join, ...] = ()
    time_join: Join | None = None
    inclusive_tables: frozenset[SchemaTable] = frozenset()  # those whose rows count at the example's own time too

    def applies_to(self, join: Join) -> bool:
        """Return whether the rows of `join` must precede the example by a time of their own."""
        return join.table in self.fact_times and Join(join.source, join.target) != self.time_join

    def list_parent_joins(self, join: Join) -> list[Join]:
        """Return the joins that date the rows of `join`. Its own key is not one, so an example keeps its own items."""
        return [
            parent_join
            for parent_join in self.parent_joins
            if parent_join.source.table is join.table and parent_join.source is not join.target
        ]

    @cached_property
    def example_seconds(self) -> Array:
        """The time of each example, in seconds if it is a date, or NaN if it has none."""
        assert self.example_time is not None
        if not self.time_join:
            return _get_times(self.example_time, slice(None))
        times = np.full(self.time_join.source.table.row_count, np.nan)
        examples, rows = self.time_join.target.join_index.find_matches([self.time_join.source.codes])
        times[examples] = _get_times(self.example_time, rows)
        return times

    def compute_ages(self, table: SchemaTable, examples: Array, rows: Array) -> Array:
        """Return the time from each of `rows` to its example, in seconds if they are dates."""
        return self.example_seconds[examples] - _get_times(self.fact_times[table], rows)

    def is_before(self, table: SchemaTable, examples: Array, rows: Array) -> Mask:
        ages = self.compute_ages(table, examples, rows)
        if table in self.inclusive_tables:
            return ages >= 0
        return ages >= SECONDS_PER_DAY if self._needs_whole_day(table) else ages > 0

    def build_test(self, table: SchemaTable, row_time: Term, example_time: Term) -> Struct:
        """Return the goal that states `is_before`."""
        if table in self.inclusive_tables:
            return Struct("<=", (row_time, example_time))
        if self._needs_whole_day(table):
            return Struct("<=", (Struct("+", (row_time, 1)), example_time))
        return Struct("<", (row_time, example_time))

    def _needs_whole_day(self, table: SchemaTable) -> bool:
        """Return whether a row has only a date, and so may be later than an example's timestamp on that day."""
        assert self.example_time is not None
        return (self.fact_times[table].kind, self.example_time.kind) == (Kind.DATE, Kind.TIMESTAMP)

    def __str__(self) -> str:
        columns = [column for column in self.fact_times.values() if column is not self.example_time]
        operator = "<=" if self.inclusive_tables.issuperset(self.fact_times) else "<"
        return f"cutoff {', '.join(map(str, columns or self.fact_times.values()))} {operator} {self.example_time}"


def _get_times(column: SchemaColumn, rows: Array | slice) -> Array:
    return column.magnitudes[rows] * (SECONDS_PER_DAY if column.kind is Kind.DATE else 1)


@dataclass(frozen=True)
class TimeColumns:
    """The columns that may date the rows of the examples and of each fact table that they reach."""

    examples: SchemaTable
    candidates: Mapping[SchemaTable, list[SchemaColumn]]
    named: Mapping[SchemaTable, list[SchemaColumn]]  # by `option`, in its order; `TABLE.none` gives an empty list
    option: str

    @classmethod
    def find(cls, schema: Schema, tables: Sequence[SchemaTable], option: str) -> Self:
        """`option` is `none`, or names time columns, as in `decided+pay.booked+shops.none`."""
        tables = [schema.examples, *tables]
        named = _parse_option(schema, option)
        return cls(
            schema.examples, {table: named.get(table, _list_time_columns(table)) for table in tables}, named, option
        )

    @property
    def fact_tables(self) -> list[SchemaTable]:
        return [table for table in self.candidates if table is not self.examples]

    def with_times(self, choices: Mapping[SchemaTable, list[SchemaColumn]]) -> Self:
        """Return the time columns as if the option began with `choices`."""
        return replace(self, candidates={**self.candidates, **choices}, named={**choices, **self.named})

    def is_exempt(self, table: SchemaTable) -> bool:
        """Return whether the option says that every row of `table` counts."""
        return self.named.get(table) == []

    def list_example_times(self, table: SchemaTable) -> list[SchemaColumn]:
        """Return the columns of `table` that may date the examples: dates, or periods that another table counts too."""
        columns = self.candidates[table]
        if table in self.named:
            return columns
        units = {
            find_time_unit(column)
            for other in self.candidates
            if other is not table
            for column in self.candidates[other]
        }
        return list(filter(is_moment, columns)) or [column for column in columns if find_time_unit(column) in units]


def resolve_cutoff(times: TimeColumns, graph: JoinGraph, time_join: Join | None = None) -> Cutoff:
    """Return the cutoff by a time column of the examples, or of the table to which `time_join` leads.

    Raise `KblError` if a table has several time columns and none is named, or if two cannot be compared.
    """
    time_table = time_join.table if time_join else times.examples
    tables = times.fact_tables
    example_times = times.list_example_times(time_table)
    period_units = set(map(find_time_unit, example_times))
    fact_times = {
        table: columns
        for table in tables
        if (columns := times.named.get(table, _select_fact_times(times.candidates[table], period_units)))
    }
    for table in tables:
        if times.candidates[time_table] and times.candidates[table] and not (example_times and table in fact_times):
            example_time = (example_times or times.candidates[time_table])[0]
            raise _make_incomparable_error(example_time, times.candidates[table][0], find_time_unit)
    if not (example_times and fact_times):
        if any(times.named.values()):
            missing = "no joined table has a time column" if example_times else "the examples have no time column"
            hint = "name one, as in cutoff=decided+pay.booked"
            raise KblError(f"cutoff={times.option} cannot apply: {missing}", hint=hint)
        return Cutoff()
    _check_unambiguous(({time_table: example_times} | fact_times).values(), times.option)
    for (fact_time,) in fact_times.values():
        _check_comparable(example_times[0], fact_time)
    undated_tables = [table for table in tables if table not in fact_times and table not in times.named]
    return Cutoff(
        example_times[0],
        {table: fact_time for table, (fact_time,) in fact_times.items()},
        tuple(_iter_parent_joins(graph, undated_tables, fact_times)),
        time_join,
    )


def _iter_parent_joins(
    graph: JoinGraph, undated_tables: Iterable[SchemaTable], dated_tables: Container[SchemaTable]
) -> Iterator[Join]:
    for source in (column for table in undated_tables for column in table.columns if column in graph):
        for target in nx.dfs_preorder_nodes(graph, source):
            is_dated_key = target.table in dated_tables and target is target.table.primary_key
            if is_dated_key and Join(source, target).is_total:
                yield Join(source, target)


def _list_time_columns(table: SchemaTable) -> list[SchemaColumn]:
    """Return the columns that may date a row. A month is one only where nothing more precise is."""
    columns = [
        column
        for column in table.columns
        if find_time_unit(column) and _is_event_name(column.name if table.has_header else table.name)
    ]
    precise_columns = [column for column in columns if find_time_unit(column) != MONTHS]
    return precise_columns if any(map(is_moment, precise_columns)) else columns


def _is_event_name(name: str) -> bool:
    return not any(word.startswith(_NON_EVENT_PREFIXES) for word in split_words(name))


def _select_fact_times(columns: Sequence[SchemaColumn], example_units: set[str | None]) -> list[SchemaColumn]:
    return [column for column in columns if find_time_unit(column) in example_units] or list(filter(is_moment, columns))


def _parse_option(schema: Schema, option: str) -> dict[SchemaTable, list[SchemaColumn]]:
    """Return the time column that `option` gives each table, or an empty list for `table.none`."""
    if option == NO_CUTOFF:
        return {table: [] for table in (schema.examples, *schema.fact_tables)}
    choices: dict[str, tuple[SchemaTable, list[SchemaColumn]]] = {}
    for table in (*schema.fact_tables, schema.examples):
        choices[f"{table.name}.{NO_CUTOFF}"] = table, []
        choices |= {str(column): (table, [column]) for column in table.columns}
    choices |= {column.name: (schema.examples, [column]) for column in schema.examples.columns}
    names = [name.strip() for name in option.split("+") if name.strip()]
    for name in names:
        if name not in choices:
            raise make_unknown_name_error("column in cutoff", name, choices)
    return dict(choices[name] for name in names)


def _check_unambiguous(choices: Iterable[Sequence[SchemaColumn]], option: str) -> None:
    if ambiguous := [columns for columns in choices if len(columns) > 1]:
        questions = "; ".join(" or ".join(map(str, columns)) for columns in ambiguous)
        example = "+".join(filter(None, [option, *(str(columns[0]) for columns in ambiguous)]))
        hint = f"name it, as in cutoff={example}; TABLE.none makes every row of a table count"
        raise KblError(f"the cutoff cannot tell which column dates a row: {questions}", hint=hint)


def _check_comparable(example_time: SchemaColumn, fact_time: SchemaColumn) -> None:
    columns = example_time, fact_time
    units = [get_comparison_unit(column) for column in columns]
    if units[0] != units[1] or TEXT in units:
        raise _make_incomparable_error(example_time, fact_time, get_comparison_unit)
    numbers = to_magnitudes(np.concatenate([column.distinct_codes for column in columns]))
    if units[0] == SHORT_NUMERAL and numbers.min() < _CENTURY_PIVOT <= numbers.max():
        raise KblError(
            f"the {SHORT_NUMERAL} in {example_time} and {fact_time} may span two centuries",
            hint=_format_hint(fact_time),
        )


def _make_incomparable_error(
    example_time: SchemaColumn, fact_time: SchemaColumn, get_unit: Callable[[SchemaColumn], str | None]
) -> KblError:
    described = " and ".join(f"{column} holds {get_unit(column)}" for column in (example_time, fact_time))
    return KblError(f"the cutoff cannot compare two times: {described}", hint=_format_hint(fact_time))


def _format_hint(fact_time: SchemaColumn) -> str:
    return f"write both as dates such as 2024-03-10, or let every row count with cutoff={fact_time.table.name}.none"
