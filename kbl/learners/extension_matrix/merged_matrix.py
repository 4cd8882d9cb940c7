"""The extension matrix of a group of positive examples.

It has a row for each negative example and a column for each attribute. A cell is dead if a positive of the group has
its value, and live otherwise. A path takes one live cell from each row, and stands for a complex that covers the group
and no negative. The method is Hong's (1985), for nominal values. Here an ordered value is dead anywhere within the
group's range, so that its selectors are intervals.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from kbl.learners.covering.bitsets import Bitset, convert_mask_to_bitset
from kbl.learners.covering.example_space import ExampleSpace
from kbl.model.columns import Array
from kbl.support.jit import kernel, select_kernel

NO_ANCHOR = -1

# The work budget's charge for one call of `merge_compatible`.
_STEPS_PER_MERGE = 20_000
_STEPS_PER_CELL_READ = 4
# A row that rejects one candidate is likely to reject others, so its index is divided by this.
_MOVE_TO_FRONT_DIVISOR = 8


class ExtensionMatrix:
    """The merged matrix of `group`, a set of positive examples that starts with `seed` alone."""

    def __init__(self, space: ExampleSpace, seed: int, negatives: Bitset) -> None:
        self.space = space
        self.negatives = negatives
        self.group: Bitset = 0
        attribute_count = len(space.attributes)
        self.is_dead = np.zeros((attribute_count, max(space.value_counts) + 1), bool)  # by attribute and code
        self.anchors = np.full(attribute_count, NO_ANCHOR)  # for each ordered attribute, a code in the group's range
        self._negative_rows = space.list_row_indices(negatives)
        self.merge_example(seed)

    def merge_example(self, row: int) -> None:
        """Add an example to the group, whether or not a path remains."""
        self.group |= 1 << row
        mark_dead = self._select_kernel(_mark_dead)
        mark_dead(self.space.row_codes[row], self.is_dead, self.anchors, self.space.ordered_value_counts)

    def merge_compatible(self, candidates: Array) -> Array:
        """Merge the `candidates` that leave a path, up to the first that kills a cell. Return the untried ones."""
        space = self.space
        is_merged = np.zeros(len(space.examples), bool)
        tried_count, read_count = self._select_kernel(_merge_compatible)(
            row_codes=space.row_codes,
            candidates=candidates,
            negative_rows=self._negative_rows,
            is_dead=self.is_dead,
            anchors=self.anchors,
            ordered_value_counts=space.ordered_value_counts,
            is_merged=is_merged,
        )
        space.budget.add_steps(_STEPS_PER_MERGE + _STEPS_PER_CELL_READ * read_count)
        self.group |= convert_mask_to_bitset(is_merged)
        return candidates[tried_count:]

    def find_live_rows(self, attribute_index: int) -> Bitset:
        """Return the negatives whose cell in this column is live."""
        is_cell_dead = self.is_dead[attribute_index].take(self.space.column_codes[attribute_index])
        return self.negatives & ~convert_mask_to_bitset(is_cell_dead)

    def format_cell(self, row: int, attribute_index: int) -> str:
        """Return a cell's value as text, or `?` if it has none."""
        text = self.space.examples[self.space.attributes[attribute_index].name].format_cell(row)
        return "?" if text is None else text

    def _select_kernel[F: Callable[..., Any]](self, function: F) -> F:
        # An estimate for the whole cover. It is sublinear in the cells because most row scans exit early.
        estimated_steps = 5 * len(self.space.examples) * self.space.row_codes.size**0.8
        return select_kernel(function, estimated_steps)


def sum_weights_by_code(space: ExampleSpace, rows: Bitset, attribute_indices: Iterable[int]) -> list[Array]:
    """Return, for each of `attribute_indices`, the total integer weight of `rows` for each code."""
    row_indices = space.list_row_indices(rows)
    weights = space.integer_weights[row_indices].astype(float)
    return [
        np.bincount(space.column_codes[index].take(row_indices), weights, space.value_counts[index] + 1)
        for index in attribute_indices
    ]


@kernel
def _mark_dead(example_codes: Array, is_dead: Array, anchors: Array, ordered_value_counts: Array) -> bool:
    """Mark an example's codes dead, with all ordered codes between them and the group. Return whether any was live."""
    has_changed = False
    for attribute in range(len(example_codes)):
        code = example_codes[attribute]
        if is_dead[attribute, code]:
            continue
        is_dead[attribute, code] = True
        has_changed = True
        if code < ordered_value_counts[attribute]:
            if anchors[attribute] == NO_ANCHOR:
                anchors[attribute] = code
            is_dead[attribute, min(code, anchors[attribute]) : max(code, anchors[attribute])] = True
    return has_changed


def _merge_compatible(
    row_codes: Array,
    candidates: Array,
    negative_rows: Array,
    is_dead: Array,
    anchors: Array,
    ordered_value_counts: Array,
    is_merged: Array,
) -> tuple[int, int]:
    """The kernel of `ExtensionMatrix.merge_compatible`. Return the numbers of candidates tried and of cells read."""
    attribute_count = len(ordered_value_counts)
    read_count = 0
    for candidate_index, candidate in enumerate(candidates):
        is_within_group = True
        for attribute in range(attribute_count):
            is_within_group = is_within_group and is_dead[attribute, row_codes[candidate, attribute]]

        leaves_path = True
        scan_length = 0 if is_within_group else len(negative_rows)
        for index in range(scan_length):
            negative = negative_rows[index]
            for attribute in range(attribute_count):
                read_count += 1
                code = row_codes[candidate, attribute]
                negative_code = row_codes[negative, attribute]
                anchor = anchors[attribute]
                is_in_new_range = (
                    anchor >= 0
                    and code < ordered_value_counts[attribute]
                    and min(code, anchor) <= negative_code <= max(code, anchor)
                )
                if not (is_dead[attribute, negative_code] or negative_code == code or is_in_new_range):
                    break  # this cell stays live
            else:  # the row would have no live cell
                leaves_path = False
                front_index = index // _MOVE_TO_FRONT_DIVISOR
                negative_rows[index] = negative_rows[front_index]
                negative_rows[front_index] = negative
                break

        if leaves_path:
            is_merged[candidate] = True
            if _mark_dead(row_codes[candidate], is_dead, anchors, ordered_value_counts):
                return candidate_index + 1, read_count
    return len(candidates), read_count
