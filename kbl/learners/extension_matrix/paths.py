"""The greedy search for a path common to the extension matrices of most positive examples (AE1)."""

import numpy as np

from kbl.learners.covering.bitsets import Bitset, make_bit_range
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.model.columns import Array
from kbl.support.jit import kernel, select_kernel

# Indices into the last axis of the kernels' `code_weights`.
_NEGATIVE = 0
_POSITIVE = 1

# The work budget's charges.
_SETUP_STEPS_PER_CELL = 5
_STEPS_PER_SCANNED_ROW = 2


def find_common_path(space: ExampleSpace, positives: Bitset, negatives: Bitset) -> list[EncodedComplex]:
    """Return selectors that together exclude `negatives`. Each loses the fewest `positives` possible.

    An ordered value is excluded together with all values below it or all above it. Of several bounds on the same side
    of one attribute, only the last and tightest is returned.
    """
    exclude_values = select_kernel(_exclude_values_greedily, len(space.examples) * space.codes.size)
    exclusions, step_count = exclude_values(
        column_codes=space.column_codes,
        rows=space.list_row_indices(positives | negatives),
        row_signs=space.make_row_mask(positives).view(np.uint8),
        row_weights=space.integer_weights,
        value_counts=np.array(space.value_counts),
        ordered_value_counts=space.ordered_value_counts,
    )
    space.budget.add_steps(step_count)

    excluded_codes: dict[tuple[int, int | None], Bitset] = {}
    for attribute_index, first_code, last_code in exclusions.tolist():
        # All lower bounds start at code 0 and all upper bounds get the key None, so later ones replace earlier ones.
        is_upper_bound = first_code > 0 and last_code < space.ordered_value_counts[attribute_index]
        key = (attribute_index, None if is_upper_bound else first_code)
        excluded_codes[key] = make_bit_range(first_code, last_code + 1)
    return [
        space.get_selector(attribute_index, space.get_domain(attribute_index) ^ codes)
        for (attribute_index, _), codes in excluded_codes.items()
    ]


def _exclude_values_greedily(
    column_codes: Array,
    rows: Array,
    row_signs: Array,
    row_weights: Array,
    value_counts: Array,
    ordered_value_counts: Array,
) -> tuple[Array, int]:
    """Return a row (attribute, first code, last code) for each exclusion, and the steps for the work budget.

    `row_signs` holds `_POSITIVE` or `_NEGATIVE` for each example. `rows` are those that take part, and are reordered.
    """
    attribute_count = len(value_counts)
    code_weights = np.zeros((attribute_count, value_counts.max() + 1, 2), np.int64)  # by attribute, code and sign
    _add_code_weights(code_weights, column_codes, rows, row_signs, row_weights, 1)
    positive_weight = code_weights[0, :, _POSITIVE].sum()
    negative_weight = code_weights[0, :, _NEGATIVE].sum()

    # For each attribute, the first and last ordered code that is still allowed.
    allowed_ranges = np.zeros((attribute_count, 2), np.int64)
    for attribute in range(attribute_count):
        allowed_ranges[attribute, 1] = ordered_value_counts[attribute] - 1
    exclusions = np.empty((len(rows), 3), np.int64)
    exclusion_count = 0
    step_count = _SETUP_STEPS_PER_CELL * len(rows) * attribute_count
    while negative_weight:
        lost_weight, closed_weight, best_attribute, first_code, last_code = _find_best_exclusion(
            code_weights, value_counts, ordered_value_counts, allowed_ranges, positive_weight
        )
        if lost_weight == positive_weight:
            break
        exclusions[exclusion_count, 0] = best_attribute
        exclusions[exclusion_count, 1] = first_code
        exclusions[exclusion_count, 2] = last_code
        exclusion_count += 1
        if last_code < ordered_value_counts[best_attribute]:
            if first_code == 0:
                allowed_ranges[best_attribute, 0] = last_code + 1
            else:
                allowed_ranges[best_attribute, 1] = first_code - 1

        remaining_count = 0
        for index, row in enumerate(rows):  # moves the excluded rows to the end
            if not first_code <= column_codes[best_attribute, row] <= last_code:
                rows[index] = rows[remaining_count]
                rows[remaining_count] = row
                remaining_count += 1
        _add_code_weights(code_weights, column_codes, rows[remaining_count:], row_signs, row_weights, -1)
        step_count += _STEPS_PER_SCANNED_ROW * len(rows)
        rows = rows[:remaining_count]
        positive_weight -= lost_weight
        negative_weight -= closed_weight
    return exclusions[:exclusion_count], step_count


@kernel
def _add_code_weights(
    code_weights: Array, column_codes: Array, rows: Array, row_signs: Array, row_weights: Array, factor: int
) -> None:
    for attribute in range(len(column_codes)):  # one attribute's weights fit in the processor's cache
        for row in rows:
            code_weights[attribute, column_codes[attribute, row], row_signs[row]] += factor * row_weights[row]


@kernel
def _find_best_exclusion(
    code_weights: Array, value_counts: Array, ordered_value_counts: Array, allowed_ranges: Array, positive_weight: int
) -> tuple[int, int, int, int, int]:
    """Find the exclusion that loses the least positive weight and, among those, closes the most negative weight.

    Return the lost weight, the closed weight, the attribute, and the first and last excluded code.
    """
    best_lost = positive_weight
    best_closed = 0
    best_exclusion = (0, 0, 0)
    for attribute in range(len(value_counts)):
        ordered_count = ordered_value_counts[attribute]
        lowest, highest = allowed_ranges[attribute, 0], allowed_ranges[attribute, 1]
        for is_lower_bound in (True, False):
            lost = 0
            closed = 0
            codes = range(lowest, highest + 1) if is_lower_bound else range(highest, lowest - 1, -1)
            for code in codes:
                lost += code_weights[attribute, code, _POSITIVE]
                closed += code_weights[attribute, code, _NEGATIVE]
                if lost > best_lost:
                    break
                if closed and (lost < best_lost or closed > best_closed):
                    best_lost = lost
                    best_closed = closed
                    best_exclusion = (attribute, 0, code) if is_lower_bound else (attribute, code, ordered_count - 1)
        for code in range(ordered_count, value_counts[attribute] + 1):  # nominal values and the unknown code
            lost = code_weights[attribute, code, _POSITIVE]
            closed = code_weights[attribute, code, _NEGATIVE]
            if closed and (lost < best_lost or (lost == best_lost and closed > best_closed)):
                best_lost = lost
                best_closed = closed
                best_exclusion = (attribute, code, code)
    best_attribute, first_code, last_code = best_exclusion
    return best_lost, best_closed, best_attribute, first_code, last_code
