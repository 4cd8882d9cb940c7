"""Finding the first complex that covers each row.

Rows are tested in blocks, as bitsets. A long list of complexes is first partitioned, together with the rows, by
recursive splits on attribute values, so that each row is tested only against the complexes that might cover it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from kbl.model.columns import Array, Column, Mask
from kbl.model.selectors import Between, Complex, Selector
from kbl.model.tables import Table

type Bitset = Any  # an integer or an array of bytes, with a bit for each row; both have `&`, `|` and `^`

_BLOCK_ROWS = 2**18
# Up to this size a bitset is a Python integer, whose operators have a tenth of numpy's overhead for each call.
_MAX_INTEGER_BITSET_ROWS = _BLOCK_ROWS // 8
_MAX_EQUALITY_TESTS = 16  # a selector with more values is evaluated by table lookup

# A partition within either limit is not split.
_MAX_LEAF_COMPLEXES = 1000
_MAX_LEAF_PAIRS = 2**23  # of a row and a complex

_MAX_SPLIT_PAIR_FRACTION = 0.8  # a split must leave less than this fraction of the pairs
_SPLIT_SAMPLE_ROWS = 1000


def find_first_matches(complexes: Sequence[Complex], table: Table) -> Array:
    """Return, for each row, the index of the first complex that covers it, or `len(complexes)` if none does."""
    matches = np.empty(len(table), np.int32)
    for complex_indices, rows in _iter_partitions(complexes, table):
        candidates = [complexes[index] for index in complex_indices.tolist()]
        global_indices = np.concatenate([complex_indices, [len(complexes)]])
        for start in range(0, len(table) if rows is None else len(rows), _BLOCK_ROWS):
            block_rows = slice(start, start + _BLOCK_ROWS) if rows is None else rows[start : start + _BLOCK_ROWS]
            block = _RowBlock(table, block_rows, len(matches[block_rows]))
            matches[block_rows] = global_indices.take(block.find_first_matches(candidates))
    return matches


class _RowBlock:
    """Some rows of a table, with a cache of the bitset of the rows that pass each comparison."""

    def __init__(self, table: Table, rows: slice | Array, row_count: int) -> None:
        self._table = table
        self._rows = rows
        self._row_count = row_count
        self._columns: dict[str, Column] = {}
        self._comparisons: dict[tuple[str, np.ufunc, float], Bitset] = {}
        self._uses_integers = row_count <= _MAX_INTEGER_BITSET_ROWS
        self._all_rows = self._pack(np.ones(row_count, bool))

    def find_first_matches(self, complexes: Sequence[Complex]) -> Array:
        """Count, for each row, the complexes that precede its first match. The counters are bit-sliced."""
        evaluate_selector = cache(self._evaluate_selector)
        exits_early = self._uses_integers  # in a larger block some row nearly always passes
        unmatched = self._all_rows
        bit_planes = [unmatched ^ unmatched] * len(complexes).bit_length()  # least significant first
        for index, selectors in enumerate(complexes):
            covered = unmatched
            for selector in selectors:
                covered = covered & evaluate_selector(selector)
                if exits_early and not covered:
                    break
            unmatched = unmatched ^ covered
            if exits_early and not unmatched:
                break
            # Every unmatched row's counter equals `index`, so an increment flips the same low bits in each.
            for bit in range((index ^ (index + 1)).bit_length()):
                bit_planes[bit] = bit_planes[bit] ^ unmatched
        matches = np.zeros(self._row_count, np.min_scalar_type(len(complexes)))
        for bit_plane in reversed(bit_planes):
            matches += matches  # shift left by one bit
            matches += self._unpack(bit_plane)
        return matches

    def _evaluate_selector(self, selector: Selector) -> Bitset:
        """Return the bitset of the rows that satisfy `selector`."""
        name = selector.attribute.name
        if name not in self._columns:
            column = self._table.get_column(selector.attribute)
            self._columns[name] = Column(column.attribute, np.ascontiguousarray(column.data[self._rows]))
        attribute = self._columns[name].attribute
        is_numeric = attribute.numeric
        rows = known = self._compare_cells(name, np.greater_equal, -math.inf if is_numeric else 0)
        if isinstance(selector, Between):
            if selector.high < math.inf:
                rows = self._compare_cells(name, np.less_equal if selector.high_closed else np.less, selector.high)
            if selector.low > -math.inf:
                too_low = self._compare_cells(name, np.less if selector.low_closed else np.less_equal, selector.low)
                rows = rows & (known ^ too_low)
        elif is_numeric or len(selector.values) > _MAX_EQUALITY_TESTS:
            return self._pack(selector.evaluate(self._columns[name]))
        else:
            for value in selector.values:  # remove the rows that have a listed value
                if value in attribute.codes:
                    rows = rows ^ self._compare_cells(name, np.equal, attribute.codes[value])
            rows = rows if selector.negated else rows ^ known
        return rows | (self._all_rows ^ known) if selector.unknown else rows

    def _compare_cells(self, name: str, compare: np.ufunc, value: float) -> Bitset:
        key = (name, compare, value)
        if key not in self._comparisons:
            self._comparisons[key] = self._pack(compare(self._columns[name].data, value))
        return self._comparisons[key]

    def _pack(self, mask: Mask) -> Bitset:
        packed = np.packbits(mask)
        return int.from_bytes(packed.tobytes()) if self._uses_integers else packed

    def _unpack(self, bitset: Bitset) -> Array:
        if self._uses_integers:
            bitset = np.frombuffer(bitset.to_bytes(math.ceil(self._row_count / 8)), np.uint8)
        return np.unpackbits(bitset, count=self._row_count)


def _iter_partitions(complexes: Sequence[Complex], table: Table) -> Iterator[tuple[Array, Array | None]]:
    """Yield disjoint sets of rows (None is all rows), each after the indices of the complexes that might cover one."""
    if _is_leaf(len(complexes), len(table)):
        yield np.arange(len(complexes)), None
        return
    columns, lows, highs = _compute_bounds(complexes, table)
    stack = [(np.arange(len(complexes)), np.arange(len(table)))]
    while stack:
        complex_indices, rows = stack.pop()
        split = None
        if not _is_leaf(len(complex_indices), len(rows)):
            split = _find_best_split(columns, lows[:, complex_indices], highs[:, complex_indices], rows)
        if split is None:
            yield complex_indices, rows
            continue
        column_index, threshold = split
        is_above = columns[column_index][rows] > threshold
        stack.append((complex_indices[lows[column_index, complex_indices] <= threshold], rows[~is_above]))
        stack.append((complex_indices[highs[column_index, complex_indices] > threshold], rows[is_above]))


def _is_leaf(complex_count: int, row_count: int) -> bool:
    return complex_count <= _MAX_LEAF_COMPLEXES or complex_count * row_count <= _MAX_LEAF_PAIRS


def _compute_bounds(complexes: Sequence[Complex], table: Table) -> tuple[list[Array], Array, Array]:
    """Return the tested columns and, by column and complex, the lowest and the highest cell that can pass."""
    selectors = [*conjunction for conjunction in complexes]
    distinct_selectors = dict.fromkeys(selectors)
    attributes = {selector.attribute.name: selector.attribute for selector in distinct_selectors}
    index_by_name = {name: index for index, name in enumerate(attributes)}
    columns = [table.get_column(attribute) for attribute in attributes.values()]
    bounds = {}
    for selector in distinct_selectors:
        index = index_by_name[selector.attribute.name]
        bounds[selector] = (index, *_get_selector_bounds(selector, columns[index]))
    column_indices, low, high = np.array([bounds[selector] for selector in selectors]).reshape(-1, 3).T
    complex_indices = np.repeat(np.arange(len(complexes)), [len(conjunction) for conjunction in complexes])
    entries = (column_indices.astype(np.intp), complex_indices)
    lows = np.full((len(columns), len(complexes)), -np.inf)
    highs = np.full_like(lows, np.inf)
    lows[entries] = low
    highs[entries] = high
    return [column.data for column in columns], lows, highs


def _get_selector_bounds(selector: Selector, column: Column) -> tuple[float, float]:
    """Return the lowest and the highest cell that can satisfy `selector`. A missing cell orders below all others."""
    if isinstance(selector, Between):
        low = (
            selector.low if selector.low_closed or math.isinf(selector.low) else math.nextafter(selector.low, math.inf)
        )
        return -math.inf if selector.unknown else low, selector.high
    if selector.negated or (column.attribute.numeric and selector.values):
        return -math.inf, math.inf
    codes = [column.attribute.codes[value] for value in selector.values if value in column.attribute.codes]
    return -math.inf if selector.unknown else min(codes, default=math.inf), max(codes, default=-math.inf)


def _find_best_split(columns: list[Array], lows: Array, highs: Array, rows: Array) -> tuple[int, float] | None:
    """Return the column index and threshold that leave the fewest row-complex pairs, or None if too many remain."""
    best_split = None
    best_fraction = _MAX_SPLIT_PAIR_FRACTION
    sample = rows[:: 1 + len(rows) // _SPLIT_SAMPLE_ROWS]
    for index, column in enumerate(columns):
        thresholds, counts = np.unique(highs[index][np.isfinite(highs[index])], return_counts=True)
        if not len(thresholds):
            continue
        median = counts.cumsum().searchsorted(counts.sum() / 2)
        for threshold in thresholds[[counts.argmax(), median, median - 1]].tolist():
            above_fraction = np.mean(column[sample] > threshold)
            pair_fraction = float(
                above_fraction * np.mean(highs[index] > threshold)
                + (1 - above_fraction) * np.mean(lows[index] <= threshold)
            )
            if pair_fraction < best_fraction:
                best_split, best_fraction = (index, threshold), pair_fraction
    return best_split
