"""The search for the nearest cases. It compares each query with every case, a block of cases at a time."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kbl.learners.analogy.case_base import CaseBase
from kbl.learners.analogy.distance import MeasureWeights, NumberScale, Scale, SymbolScale, compute_attribute_distance
from kbl.model.columns import Array
from kbl.model.tables import Table
from kbl.support.diagnostics import report_progress
from kbl.support.jit import inline_kernel, kernel, select_kernel
from kbl.support.threads import get_chunk_count, map_in_threads

_BLOCK_SIZE = 1024  # cases whose coordinates stay in the processor's cache
_GROUP_SIZE = 64  # cases that are tested together for being nearer
_MAX_BATCH_SIZE = 4096  # queries
_MIN_CHUNK_SIZE = 32  # queries, which share each block of cases
_MAX_ROW_ENTRIES = 50_000_000  # in the distances from a batch's symbolic values to the cases
_MAX_CACHED_ENTRIES = 5_000_000  # of those distances; with no more for all values, they are computed only once
_STEPS_PER_VECTOR = 8  # the compiled loops do about this many steps at once
_MAX_COORDINATE = 1e30  # a sum of them does not overflow float32


class Neighbours(NamedTuple):
    """A row for each query, with the nearest case first."""

    indices: Array
    distances: Array


class NeighbourIndex:
    def __init__(self, cases: CaseBase, scales: Mapping[str, Scale], weights: Mapping[str, MeasureWeights]) -> None:
        self._cases = cases
        self._weights = weights
        scales = {name: scales[name] for name in weights}
        self._number_scales = {name: scale for name, scale in scales.items() if isinstance(scale, NumberScale)}
        self._symbol_scales = {name: scale for name, scale in scales.items() if isinstance(scale, SymbolScale)}
        self._code_count = sum(scale.code_count for scale in self._symbol_scales.values())
        self._order = np.random.default_rng(0).permutation(len(cases))  # sorted cases would keep getting nearer
        table = cases.table.take(self._order)
        self._coordinates = self._compute_coordinates(table)
        self._codes = {name: scale.encode(table[name]) for name, scale in self._symbol_scales.items()}

    def find_neighbours(self, queries: Table, count: int) -> Neighbours:
        shape = len(queries), min(count, len(self._cases))
        neighbours = Neighbours(np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32))
        coordinates = np.ascontiguousarray(self._compute_coordinates(queries).T)
        codes = {name: scale.encode(queries[name]) for name, scale in self._symbol_scales.items()}
        for rows in _split_range(len(queries), self._choose_batch_size()):
            report_progress("finding the nearest cases", rows.start, len(queries))
            batch = Neighbours(neighbours.indices[rows], neighbours.distances[rows])
            self._search_batch(coordinates[rows], {name: cells[rows] for name, cells in codes.items()}, batch)
        return Neighbours(self._order[neighbours.indices], neighbours.distances)

    def _search_batch(self, coordinates: Array, codes: Mapping[str, Array], neighbours: Neighbours) -> None:
        query_count = len(coordinates)
        value_rows, row_indices = self._tabulate_symbols(codes, query_count)
        steps = query_count * len(self._cases) * (len(self._coordinates) + len(codes) + 1)
        search = select_kernel(insert_nearest_cases, steps)
        if search is insert_nearest_cases:  # it is not compiled
            search = sort_nearest_cases

        def search_chunk(rows: slice) -> None:
            search(
                self._coordinates,
                coordinates[rows],
                value_rows,
                row_indices[rows],
                *(array[rows] for array in neighbours),
            )

        vector_steps = steps // _STEPS_PER_VECTOR
        chunk_size = max(math.ceil(query_count / get_chunk_count(vector_steps)), _MIN_CHUNK_SIZE)
        map_in_threads(search_chunk, _split_range(query_count, chunk_size), vector_steps)

    def _choose_batch_size(self) -> int:
        max_row_count = _MAX_ROW_ENTRIES // len(self._cases)
        if self._code_count <= max_row_count:
            return _MAX_BATCH_SIZE
        return int(np.clip(max_row_count // len(self._symbol_scales), 1, _MAX_BATCH_SIZE))

    def _compute_coordinates(self, table: Table) -> Array:
        """Return a row for each measure of each number, in which the measure's distance is an absolute difference."""
        with np.errstate(over="ignore"):
            rows = [
                weight * scale.get_coordinates(measure, table[name].data)
                for name, scale in self._number_scales.items()
                for measure, weight in self._weights[name].items()
            ]
        return np.reshape(rows, (len(rows), len(table))).clip(-_MAX_COORDINATE, _MAX_COORDINATE).astype(np.float32)

    def _tabulate_symbols(self, codes: Mapping[str, Array], query_count: int) -> tuple[Array, Array]:
        """Return a row of distances to the cases for each value in `codes`, and the rows that each query adds."""
        is_cached = self._code_count * len(self._cases) <= _MAX_CACHED_ENTRIES
        row_indices = np.empty((query_count, len(codes)), np.int64)
        distinct_codes = {}
        row_count = 0
        for column, (name, scale) in enumerate(self._symbol_scales.items()):
            if is_cached:
                offsets, value_count = codes[name], scale.code_count
            else:
                distinct_codes[name], offsets = np.unique(codes[name], return_inverse=True)
                value_count = len(distinct_codes[name])
            row_indices[:, column] = row_count + offsets
            row_count += value_count
        return self._all_value_rows if is_cached else self._compute_value_rows(distinct_codes), row_indices

    @cached_property
    def _all_value_rows(self) -> Array:
        return self._compute_value_rows(
            {name: np.arange(scale.code_count) for name, scale in self._symbol_scales.items()}
        )

    def _compute_value_rows(self, codes: Mapping[str, Array]) -> Array:
        """Return the distances from each of the `codes` of each symbolic attribute to the cases."""
        blocks = [np.zeros((0, len(self._cases)), np.float32)]
        for name, scale in self._symbol_scales.items():
            table = compute_attribute_distance(
                scale, self._weights[name], codes[name][:, None], np.arange(scale.code_count)
            )
            blocks.append(table.astype(np.float32).take(self._codes[name], axis=1))
        return np.concatenate(blocks)


def _split_range(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def sort_nearest_cases(
    case_coordinates: Array,
    query_coordinates: Array,
    value_rows: Array,
    row_indices: Array,
    indices: Array,
    distances: Array,
) -> None:
    """Give the result of `insert_nearest_cases` by sorting all distances, so that a small search compiles nothing."""
    sums = np.zeros((len(distances), case_coordinates.shape[1]), np.float32)
    for case_axis, query_axis in zip(case_coordinates, query_coordinates.T):
        sums += np.abs(case_axis - query_axis[:, None])
    for rows in row_indices.T:
        sums += value_rows[rows]
    indices[:] = np.argsort(sums, axis=1, kind="stable")[:, : indices.shape[1]]
    distances[:] = np.take_along_axis(sums, indices, axis=1)


@kernel
def insert_nearest_cases(
    case_coordinates: Array,
    query_coordinates: Array,
    value_rows: Array,
    row_indices: Array,
    indices: Array,
    distances: Array,
) -> None:
    """Fill in the rows of `indices` and `distances`, which start with infinite distances."""
    case_count = case_coordinates.shape[1]
    sums = np.empty(_BLOCK_SIZE, np.float32)
    for start in range(0, case_count, _BLOCK_SIZE):
        size = min(_BLOCK_SIZE, case_count - start)
        for query in range(len(distances)):
            sums[:] = 0
            for axis in range(len(case_coordinates)):
                coordinates, query_coordinate = case_coordinates[axis, start:], query_coordinates[query, axis]
                for case in range(size):
                    sums[case] += abs(coordinates[case] - query_coordinate)
            for row in row_indices[query]:
                addends = value_rows[row, start:]
                for case in range(size):
                    sums[case] += addends[case]
            _insert_block(sums[:size], start, indices[query], distances[query])


@inline_kernel
def _insert_block(sums: Array, start: int, indices: Array, distances: Array) -> None:
    """Insert each of `sums` that is less than the last of the sorted `distances`."""
    last = len(distances) - 1
    for group_start in range(0, len(sums), _GROUP_SIZE):
        group, limit = sums[group_start : group_start + _GROUP_SIZE], distances[last]
        nearer_count = 0
        for offset in range(len(group)):  # this loop is vectorised, and most groups have no nearer case
            nearer_count += group[offset] < limit
        for offset in range(len(group) if nearer_count else 0):
            distance, rank = group[offset], last
            if distance < distances[last]:
                while rank > 0 and distances[rank - 1] > distance:
                    distances[rank], indices[rank] = distances[rank - 1], indices[rank - 1]
                    rank -= 1
                distances[rank], indices[rank] = distance, start + group_start + offset
