"""Lookup of single keys in a fact table."""

from collections.abc import Sequence
from functools import cached_property

from kbl.logic.columnar.constants import ConstantPool
from kbl.logic.columnar.joins import JoinIndex
from kbl.model.columns import Array
from kbl.model.fact_tables import FactTable
from kbl.model.terms import Term


class TableLookup:
    """Finds rows by their values in `key_columns`. The index is built at the first call."""

    def __init__(self, table: FactTable, key_columns: Sequence[int]) -> None:
        self.call_count = 0
        self._columns = [table.columns[index] for index in key_columns]
        self._pool = ConstantPool()

    @cached_property
    def _index(self) -> JoinIndex:
        return JoinIndex([self._pool.encode_column(column) for column in self._columns])

    def find_rows(self, key: Sequence[Term]) -> Array:
        """Return the indices of the rows that have `key`, in ascending order."""
        self.call_count += 1
        return self._index.find_matches([self._pool.encode([term]) for term in key])[1]
