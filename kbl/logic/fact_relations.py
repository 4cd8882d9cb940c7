"""The relation of a predicate's ground facts, whether they are written or read from files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from kbl.logic.relations import Lookup, Relation, Row
from kbl.model.fact_files import FactFile, count_facts
from kbl.model.fact_tables import FactTable
from kbl.model.terms import UNKNOWN_ATOM, Clause, Struct, Term
lazy from kbl.logic.columnar.table_lookup import TableLookup

_MAX_DECODED_ROWS = 5000  # a longer fact file is searched in its columns, with no Python object for each row
_ROWS_PER_LOOKUP = 30  # one search of the columns takes as long as decoding and indexing this many rows


class FactRelation(Relation):
    """The rows of `entries`, which are the facts and fact files of one predicate, in order and with duplicates."""

    def __init__(self, entries: Sequence[Clause]) -> None:
        super().__init__(self._iter_rows)
        self._entries = entries
        self._files = [entry for entry in entries if isinstance(entry, FactFile)]
        self._table_lookups: dict[tuple[int, ...], TableLookup] = {}
        self.row_count = count_facts(entries)

    @cached_property
    def _written_facts(self) -> dict[Row, Clause]:
        return {entry.head.args: entry for entry in reversed(self._entries) if not isinstance(entry, FactFile)}

    def _iter_rows(self) -> Iterator[Row]:
        if self._files:
            return iter(self.table)
        interned_terms: dict[Term, Term] = {}  # rows compare faster when equal values are one object
        return (tuple(map(interned_terms.setdefault, fact.head.args, fact.head.args)) for fact in self._entries)

    @cached_property
    def table(self) -> FactTable:
        tables = []
        for is_file, entries in groupby(self._entries, lambda entry: isinstance(entry, FactFile)):
            if is_file:
                tables += [entry.table for entry in entries if isinstance(entry, FactFile)]
            else:
                rows = [entry.head.args for entry in entries]
                tables.append(FactTable.from_rows(rows, len(rows[0])))
        return FactTable.concatenate(tables)

    def select_table(self, get_first_values: Callable[[], Iterable[Term]] | None) -> FactTable:
        return self.table

    def find_nullable_columns(self) -> set[int]:
        """Return the indices of the arguments that are unknown in some fact."""
        entries = (entry for entry in self._entries if UNKNOWN_ATOM in entry.head.args)
        rows = (entry.head.args for entry in entries if not isinstance(entry, FactFile))
        return {
            *(index for row in rows for index, value in enumerate(row) if value == UNKNOWN_ATOM),
            *(index for file in self._files for index, column in enumerate(file.table.columns) if column.has_unknowns),
        }

    def get_clause(self, row: Row) -> Clause:
        """Return the fact for one of the rows. A fact from a file has the position of the statement that names it."""
        if row in self._written_facts:
            return self._written_facts[row]
        head = self._files[0].head
        return Clause(Struct(head.name, row, head.position))

    @property
    def _is_searched_in_columns(self) -> bool:
        return bool(self._files) and self.row_count > _MAX_DECODED_ROWS

    def _get_table_lookup(self, key_columns: tuple[int, ...]) -> TableLookup:
        if key_columns not in self._table_lookups:
            self._table_lookups[key_columns] = TableLookup(self.table, key_columns)
        return self._table_lookups[key_columns]

    def compare_rows(self, left: Row, right: Row) -> int:
        if not self._is_searched_in_columns:
            return super().compare_rows(left, right)
        lookup = self._get_table_lookup(tuple(range(len(left))))
        return int(lookup.find_rows(left)[0] - lookup.find_rows(right)[0])

    def make_lookup(self, key_columns: tuple[int, ...], /) -> Lookup:
        make_hash_lookup = super().make_lookup
        if not self._is_searched_in_columns:
            return make_hash_lookup(key_columns)
        if not key_columns:
            return lambda key: self.table
        lookup = self._get_table_lookup(key_columns)

        def find_rows(key: Row) -> Iterable[Row] | None:
            if lookup.call_count * _ROWS_PER_LOOKUP > self.row_count:
                return make_hash_lookup(key_columns)(key)
            return self.table.take(lookup.find_rows(key))

        return find_rows
