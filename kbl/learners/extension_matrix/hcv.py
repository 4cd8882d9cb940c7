"""HCV: group the positive examples that share a path, and find each group's complex with HFL.

After X. Wu, "The HCV induction algorithm" (1993). The outline is Wu's; the details and ties are our interpretation.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from kbl.learners.covering.bitsets import Bitset, convert_mask_to_bitset, find_lowest_bit, make_bit_range
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.extension_matrix.base import CoveringLearner, SelectorPath
from kbl.learners.extension_matrix.merged_matrix import ExtensionMatrix, sum_weights_by_code

type LiveColumns = dict[int, Bitset]  # by attribute index, the open rows whose cell in that column is live

# The work budget's charge for comparing two columns.
_STEPS_PER_COLUMN_PAIR = 30
_ROWS_PER_STEP = 50


@dataclass(frozen=True, kw_only=True)
class HCV(CoveringLearner):
    """Exact covers from merged extension matrices (HCV)."""

    def find_selectors(self, space: ExampleSpace, seed: int, uncovered: Bitset, negatives: Bitset) -> SelectorPath:
        matrix = ExtensionMatrix(space, seed, negatives)
        candidates = space.list_row_indices(uncovered)
        while len(candidates):
            candidates = matrix.merge_compatible(candidates)
        return SelectorPath(generate_hfl_selectors(matrix), matrix)


def generate_hfl_selectors(matrix: ExtensionMatrix) -> Iterator[EncodedComplex]:
    """Yield one selector for each column that HFL chooses, until every row has a live cell in a chosen column."""
    space = matrix.space
    open_rows = matrix.negatives
    columns = {index: matrix.find_live_rows(index) for index in range(len(space.attributes))}
    while open_rows:
        columns = {index: rows & open_rows for index, rows in columns.items() if rows & open_rows}
        space.budget.add_steps(len(columns) ** 2 * (_STEPS_PER_COLUMN_PAIR + open_rows.bit_length() / _ROWS_PER_STEP))
        attribute_index = _choose_column(space, columns, open_rows)
        open_rows &= ~columns.pop(attribute_index)
        yield _exclude_live_values(matrix, attribute_index)


def _choose_column(space: ExampleSpace, columns: LiveColumns, open_rows: Bitset) -> int:
    """Return a column that closes all `open_rows`, or else delete from `columns` until one is essential."""
    for attribute_index, live_rows in columns.items():
        if live_rows == open_rows:
            return attribute_index
    dispensable_columns = _iter_dispensable_columns(space, columns)
    while (essential_column := _find_essential_column(columns)) is None:
        del columns[next(dispensable_columns)]
    return essential_column


def _find_essential_column(columns: LiveColumns) -> int | None:
    """Return the live column of the first row that has exactly one, or None if there is no such row."""
    live_in_one_or_more = 0
    live_in_two_or_more = 0
    for live_rows in columns.values():
        live_in_two_or_more |= live_in_one_or_more & live_rows
        live_in_one_or_more |= live_rows
    live_in_one = live_in_one_or_more & ~live_in_two_or_more
    if not live_in_one:
        return None
    first_row_bit = 1 << find_lowest_bit(live_in_one)
    return next(attribute_index for attribute_index, live_rows in columns.items() if live_rows & first_row_bit)


def _iter_dispensable_columns(space: ExampleSpace, columns: LiveColumns) -> Iterator[int]:
    """Yield columns to delete: those subsumed by another, then those of least live weight. Later columns go first.

    The caller deletes each from `columns` before it requests the next.
    """
    for index, live_rows in reversed(list(columns.items())):
        if any(live_rows & other_rows == live_rows and index != other for other, other_rows in columns.items()):
            yield index
    yield from sorted(columns, key=lambda index: (space.sum_weights(columns[index]), -index))


def _exclude_live_values(matrix: ExtensionMatrix, attribute_index: int) -> EncodedComplex:
    """Return the selector that excludes a column's live values and, if they are ordered, all values beyond them."""
    space = matrix.space
    (live_weights,) = sum_weights_by_code(space, matrix.find_live_rows(attribute_index), [attribute_index])
    excluded_codes = convert_mask_to_bitset(live_weights > 0)
    if space.is_ordered[attribute_index]:
        value_count = space.value_counts[attribute_index]
        group_start = int(matrix.is_dead[attribute_index].argmax())
        excluded_below = excluded_codes & make_bit_range(0, group_start)
        excluded_above = excluded_codes & make_bit_range(group_start, value_count)
        excluded_codes |= make_bit_range(0, excluded_below.bit_length())
        if excluded_above:
            excluded_codes |= make_bit_range(find_lowest_bit(excluded_above), value_count)
    return space.get_selector(attribute_index, space.get_domain(attribute_index) & ~excluded_codes)
