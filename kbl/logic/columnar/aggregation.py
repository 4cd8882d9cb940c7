"""`aggregate_all` and `findall` for many keys at once. Solutions arrive in batches, each row with its key's group."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from kbl.logic.builtins import BUILTIN_MODES
from kbl.logic.columnar.batches import CELLS_PER_COST_UNIT, Batch, LazyColumn, UnsupportedPlan
from kbl.logic.columnar.constants import Codes, ConstantPool, decode_magnitudes, get_kind_masks
from kbl.logic.columnar.joins import RowIndices
from kbl.logic.columnar.keys import find_distinct_rows
from kbl.logic.columnar.reductions import compress_groups, reduce_groups
from kbl.logic.engine.plan_steps import Aggregation
from kbl.logic.library.modes import BuiltinMode
from kbl.logic.limits import TERM_CONSTRUCTION_COST, StepCounter
from kbl.model.attributes import Kind
from kbl.model.columns import Array, Mask
from kbl.model.literals import MAX_EXACT_INTEGER
from kbl.model.terms import Term

_MAX_BUFFERED_ROWS = 2**21  # more solutions are compressed to a few for each group, which bounds the memory

# The built-ins that reduce a list, each with the aggregate that gives the same result.
_AGGREGATE_NAME_BY_MODE = frozendict(
    (BUILTIN_MODES[name, 2][0], aggregate_name)
    for name, aggregate_name in {"length": "count", "sum_list": "sum", "min_list": "min", "max_list": "max"}.items()
)


class NumericAccumulator:
    """Computes `count`, `sum`, `mean`, `min` or `max` for each group."""

    def __init__(self, name: str, group_count: int, pool: ConstantPool) -> None:
        self._name = name
        self._pool = pool
        self._counts = np.zeros(group_count, np.int64)
        self._kind: Kind | None = None
        self._group_parts: list[Array] = [np.zeros(0, np.int64)]
        self._number_parts: list[Array] = [np.zeros(0)]
        self._buffered_count = 0

    def add_solutions(self, group_indices: Array, solutions: Batch) -> None:
        if len(self._counts) == 1:
            self._counts += len(solutions)
        else:
            np.add.at(self._counts, group_indices, 1)
        if self._name == "count" or not solutions:
            return
        codes = solutions.columns[-1].codes
        self._kind, *other_kinds = {*get_kind_masks(codes), *filter(None, [self._kind])}
        supported_kinds = {Kind.NUMBER, Kind.DURATION}
        if self._name in ("min", "max"):
            supported_kinds |= {Kind.DATE, Kind.TIME, Kind.TIMESTAMP}
        if other_kinds or self._kind not in supported_kinds:
            raise UnsupportedPlan
        self._group_parts.append(group_indices)
        self._number_parts.append(decode_magnitudes(codes, self._kind))
        self._buffered_count += len(codes)
        if self._buffered_count > _MAX_BUFFERED_ROWS + len(self._counts):
            groups, numbers = compress_groups(*self._get_reduction_arguments())
            self._group_parts, self._number_parts, self._buffered_count = [groups], [numbers], 0

    def _get_reduction_arguments(self) -> tuple[str, Array, int, Array]:
        name = "sum" if self._name == "mean" else self._name
        return name, _concatenate(self._group_parts), len(self._counts), _concatenate(self._number_parts)

    def get_results(self) -> tuple[LazyColumn, Mask]:
        """Return the result of each group, and the mask of the groups for which it is defined."""
        is_defined = (self._counts > 0) | (self._name in ("count", "sum"))
        if self._name == "count":
            return LazyColumn(self._counts), is_defined
        results = reduce_groups(*self._get_reduction_arguments())
        if self._name in ("sum", "mean") and (np.abs(results) >= MAX_EXACT_INTEGER).any():
            raise UnsupportedPlan  # a sum of integers must be exact
        if self._name == "mean":
            results /= np.maximum(self._counts, 1)
        codes = self._pool.encode_magnitudes(results, self._kind or Kind.NUMBER)
        codes[self._counts == 0] = 0  # an empty sum is the number 0, even among sums of durations
        return LazyColumn(codes), is_defined


def _concatenate(parts: list[Array]) -> Array:
    """Concatenate `parts`, without a copy if only the last has items."""
    return np.concatenate(parts) if any(map(len, parts[:-1])) else parts[-1]


class ListAccumulator:
    """Collects the list of each group. It becomes a term only if a goal needs more than a reduction of it."""

    def __init__(self, step: Aggregation, group_count: int, pool: ConstantPool, counter: StepCounter) -> None:
        self._step = step
        self._group_count = group_count
        self._pool = pool
        self._counter = counter
        self._parts: list[Batch] = []  # the group, any list indices, and the item
        self.reduce = cache(self._reduce)

    def add_solutions(self, group_indices: Array, solutions: Batch) -> None:
        columns = [group_indices, *solutions.get_codes()]
        self._counter.add_overhead(len(columns) * len(solutions) // CELLS_PER_COST_UNIT)
        self._parts.append(Batch.from_codes(columns, len(solutions)))

    def get_results(self) -> tuple[LazyColumn, Mask]:
        return ListColumn(self, np.arange(self._group_count)), np.ones(self._group_count, bool)

    @cached_property
    def _columns(self) -> list[Codes]:
        if not self._parts:
            return [np.zeros(0, np.int64)] * 2
        columns = Batch.concatenate(self._parts).get_codes()
        return find_distinct_rows([columns[0], columns[-1]]) if self._step.aggregate.name == "set" else columns

    def _reduce(self, name: str) -> tuple[LazyColumn, Mask]:
        """Return the results of the aggregate `name` on the items of each list."""
        group_indices, *_, items = self._columns
        if name == "sum":
            return self._add_in_order(), np.ones(self._group_count, bool)
        accumulator = NumericAccumulator(name, self._group_count, self._pool)
        accumulator.add_solutions(group_indices, Batch.from_codes([items], len(items)))
        return accumulator.get_results()

    def _add_in_order(self) -> LazyColumn:
        """Return the sums from left to right, as `sum_list` rounds them."""
        group_indices, *list_indices, items = self._columns
        if get_kind_masks(items).keys() - {Kind.NUMBER}:
            raise UnsupportedPlan
        numbers = decode_magnitudes(items, Kind.NUMBER)
        if np.abs(numbers).sum() >= MAX_EXACT_INTEGER:
            raise UnsupportedPlan
        order = np.lexsort((numbers, *reversed(list_indices)))
        sums = np.bincount(group_indices[order], numbers[order], self._group_count)
        return LazyColumn(self._pool.encode_magnitudes(sums.astype(float)))

    @cached_property
    def list_codes(self) -> Codes:
        return self._pool.encode(self._iter_lists())

    def _iter_lists(self) -> Iterator[Term]:
        group_indices, *columns = self._columns
        self._counter.add_overhead(TERM_CONSTRUCTION_COST * (len(group_indices) + self._group_count))
        groups: list[list[tuple[Term, ...]]] = [[] for _ in range(self._group_count)]
        for group_index, solution in zip(group_indices.tolist(), zip(*map(self._pool.decode, columns))):
            groups[group_index].append(solution)
        return (term for term in map(self._step.reduce_solutions, groups) if term is not None)


class ListColumn(LazyColumn):
    """A column in which each row holds the list of a group of `lists`."""

    def __init__(self, lists: ListAccumulator, group_indices: Array) -> None:
        super().__init__(lambda: lists.list_codes[group_indices])
        self._lists = lists
        self._group_indices = group_indices

    @property
    def is_cheap(self) -> bool:
        return False

    def take(self, rows: RowIndices) -> LazyColumn:
        return ListColumn(self._lists, self._group_indices[rows])

    def apply_builtin(self, mode: BuiltinMode) -> tuple[LazyColumn, Mask] | None:
        """Return the results of a reduction such as `length` and where it is defined, or None if it needs terms."""
        if mode not in _AGGREGATE_NAME_BY_MODE:
            return None
        try:
            results, is_defined = self._lists.reduce(_AGGREGATE_NAME_BY_MODE[mode])
        except UnsupportedPlan:
            return None
        return results.take(self._group_indices), is_defined[self._group_indices]
