"""Columns as relations between examples and values, read lazily."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from kbl.knowledge.view import KnowledgeView
from kbl.logic.relations import Lookup, Relation, Row
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column
from kbl.model.fact_tables import FactColumn, FactTable
from kbl.model.tables import Table
from kbl.model.terms import Term, parse_constant

type ColumnReader = Callable[[KnowledgeView], Column]

DEFAULT_NAME_PATTERN = re.compile(r"e([1-9][0-9]{0,17})")


class RowSelection(NamedTuple):
    """The rows that a goal can name, and their names."""

    rows: Array | slice
    names: FactColumn


class RowNames(Protocol):
    """The terms that name the rows of a table."""

    @property
    def terms(self) -> list[Term]: ...

    @property
    def selection(self) -> RowSelection: ...

    def find_row(self, term: Term) -> int | None: ...


class ExampleRelationFactory:
    """Makes the relations of `kb`, whose table holds its own examples."""

    def __init__(self, kb: KnowledgeView) -> None:
        self._kb = kb
        self.examples = ExampleRelation(kb.table)

    def has_column(self, attribute: Attribute) -> bool:
        return attribute.name in self._kb.source

    def make_cells(self, read_column: ColumnReader, include_groups: bool, attribute: Attribute | None) -> Relation:
        return CellRelation(self.examples, partial(read_column, self._kb), include_groups)


class ExampleRelation(Relation):
    """The unary relation of the names of a table's rows."""

    def __init__(self, table: Table) -> None:
        super().__init__(lambda: zip(self.terms))
        self._table = table

    @cached_property
    def terms(self) -> list[Term]:
        return list(self._table.row_names if self._table.keys is None else map(parse_constant, self._table.row_names))

    @cached_property
    def selection(self) -> RowSelection:
        keys = self._table.keys
        rows = np.arange(len(self._table))
        if keys is not None and keys.dtype == object:
            return RowSelection(slice(None), FactColumn.from_texts(rows, keys.tolist()))
        numbers = (rows if keys is None else keys) + 1
        return RowSelection(slice(None), FactColumn(rows, [f"e{number}" for number in numbers.tolist()]))

    @cached_property
    def _name_table(self) -> FactTable:
        return FactTable((self.selection.names,), len(self._table))

    def select_table(self, get_first_values: Callable[[], Iterable[Term]] | None) -> FactTable:
        return self._name_table

    @cached_property
    def _row_by_term(self) -> dict[Term, int]:
        return {term: row for row, term in enumerate(self.terms)}

    def find_row(self, term: Term) -> int | None:
        if self._table.keys is not None:
            return self._row_by_term.get(term)
        match = DEFAULT_NAME_PATTERN.fullmatch(term) if isinstance(term, str) else None
        return int(match[1]) - 1 if match and int(match[1]) <= len(self._table) else None

    def make_lookup(self, bound_indices: tuple[int, ...]) -> Lookup:
        if not bound_indices:
            return super().make_lookup(bound_indices)
        return lambda key: None if self.find_row(key[0]) is None else [key]


class CellRelation(Relation):
    """The relation of each example with its known value and, if `include_groups`, each ancestor of that value."""

    def __init__(self, examples: RowNames, read_column: Callable[[], Column], include_groups: bool = False) -> None:
        super().__init__(self._iter_rows)
        self._examples = examples
        self._read_column = read_column
        self._include_groups = include_groups
        self._terms_by_code: dict[float, list[Term]] = {}
        self._cached_table: tuple[RowSelection, FactTable] | None = None

    @cached_property
    def _column(self) -> Column:
        return self._read_column()

    def select_table(self, get_first_values: Callable[[], Iterable[Term]] | None) -> FactTable | None:
        if self._include_groups and self._column.attribute.groups:
            return None
        selection = self._examples.selection
        if self._cached_table is None or self._cached_table[0] is not selection:
            cells = Column(self._column.attribute, self._column.data[selection.rows])
            table = FactTable((selection.names, FactColumn.from_cells(cells)), len(cells))
            self._cached_table = selection, table if cells.known.all() else table.take(np.flatnonzero(cells.known))
        return self._cached_table[1]

    def _get_terms(self, cell: float) -> list[Term]:
        attribute = self._column.attribute
        if attribute.numeric:
            return [attribute.to_json_value(cell)] if cell == cell else []  # NaN is missing
        if cell not in self._terms_by_code:
            self._terms_by_code[cell] = _decode_cell(attribute, int(cell), self._include_groups)
        return self._terms_by_code[cell]

    def _iter_rows(self) -> Iterator[Row]:
        cells = zip(self._examples.terms, self._column.data.tolist())
        return ((example, value) for example, cell in cells for value in self._get_terms(cell))

    def make_lookup(self, bound_indices: tuple[int, ...]) -> Lookup:
        def find_by_example(key: Row) -> list[Row]:
            row = self._examples.find_row(key[0])
            values = [] if row is None else self._get_terms(self._column.data.item(row))
            return [(key[0], value) for value in values if len(key) == 1 or value == key[1]]

        return find_by_example if 0 in bound_indices else super().make_lookup(bound_indices)


def _decode_cell(attribute: Attribute, code: int, include_groups: bool) -> list[Term]:
    """Return the value with `code` as a term, then its ancestors if `include_groups`. A missing value has no term."""
    if code < 0:
        return []
    value = attribute.values[code]
    ancestors = attribute.get_ancestors(value) if include_groups else ()
    return [parse_constant(text) for text in (value, *ancestors)]
