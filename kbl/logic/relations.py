"""Relations: ground facts stored as rows, with a hash index for each combination of bound arguments."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from kbl.model.fact_tables import FactTable
from kbl.model.terms import Term

type Row = tuple[Any, ...]  # of ground terms
type Projection = Callable[[Row], Row]
type Lookup = Callable[[Row], Iterable[Row] | None]


def make_projection(columns: Sequence[int]) -> Projection:
    """Return a function that selects `columns` of a row. Unlike `itemgetter`'s, its result is always a tuple."""
    if len(columns) > 1:
        return itemgetter(*columns)
    if columns:
        return itemgetter(slice(columns[0], columns[0] + 1))
    return itemgetter(slice(0))


class Relation:
    """Rows, which may repeat. The rows are read, and each index is built, on first use."""

    input_columns: tuple[int, ...] = ()  # those that a goal must bind, if the rows are computed from them

    def __init__(self, read_rows: Callable[[], Iterable[Row]]) -> None:
        self._row_reader = read_rows
        self._lookup_cache: dict[tuple[int, ...], Lookup] = {}

    @cached_property
    def rows(self) -> list[Row]:
        return list(self._row_reader())

    def select_table(self, get_first_values: Callable[[], Iterable[Term]] | None) -> FactTable | None:
        """Return the rows as columns, or None if only `make_lookup` finds them.

        If the goal binds the first argument, the table need only have the rows for `get_first_values()`.
        """
        return None

    @cached_property
    def _row_indices(self) -> Mapping[Row, int]:
        return {row: index for index, row in reversed(list(enumerate(self.rows)))}

    def compare_rows(self, left: Row, right: Row) -> int:
        """Return a negative number if `left` precedes `right` in `rows`, and a positive one if it follows."""
        return self._row_indices[left] - self._row_indices[right]

    def make_lookup(self, key_columns: tuple[int, ...], /) -> Lookup:
        """Return a function from the values of `key_columns` to the matching rows."""
        if not key_columns:
            return lambda key: self.rows
        if key_columns not in self._lookup_cache:
            rows_by_key = defaultdict(list)
            for key, row in zip(map(make_projection(key_columns), self.rows), self.rows):
                rows_by_key[key].append(row)
            self._lookup_cache[key_columns] = rows_by_key.get
        return self._lookup_cache[key_columns]


class PartitionedRelation(Relation):
    """A relation partitioned by the value in `partition_column`, which the partitions' own rows omit.

    A lookup that binds that column reads only one partition.
    """

    def __init__(self, partition_column: int, partitions: Mapping[Term, Relation]) -> None:
        super().__init__(lambda: (*self._insert_name(name, partitions[name].rows) for name in partitions))
        self._partition_column = partition_column
        self._partitions = partitions

    def compare_rows(self, left: Row, right: Row) -> int:
        column = self._partition_column
        if left[column] != right[column]:
            names = list(self._partitions)
            return names.index(left[column]) - names.index(right[column])
        inner_left, inner_right = (row[:column] + row[column + 1 :] for row in (left, right))
        return self._partitions[left[column]].compare_rows(inner_left, inner_right)

    def _insert_name(self, name: Term, rows: Iterable[Row]) -> list[Row]:
        column = self._partition_column
        return [(*row[:column], name, *row[column:]) for row in rows]

    def make_lookup(self, key_columns: tuple[int, ...], /) -> Lookup:
        inner_columns = tuple(
            column - 1 if column > self._partition_column else column
            for column in key_columns
            if column != self._partition_column
        )

        def find_in_partition(name: Term, inner_key: Row) -> list[Row]:
            return self._insert_name(name, self._partitions[name].make_lookup(inner_columns)(inner_key) or ())

        def find_rows(key: Row) -> list[Row]:
            if self._partition_column not in key_columns:
                return [*find_in_partition(name, key) for name in self._partitions]
            name_index = key_columns.index(self._partition_column)
            if key[name_index] not in self._partitions:
                return []
            return find_in_partition(key[name_index], key[:name_index] + key[name_index + 1 :])

        return find_rows
