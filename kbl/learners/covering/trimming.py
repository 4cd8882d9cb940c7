"""Trimming: specialising a complex without losing any positive example that it covers."""

from typing import Literal

import numpy as np

from kbl.learners.covering.bitsets import Bitset, find_lowest_bit, make_bit_range
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.kernels.midpoints import find_midpoint_rank
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import ANY, Array

type TrimMode = Literal["general", "minimal", "specific"]


def trim_complex(
    space: ExampleSpace, complex_: EncodedComplex, positives: Bitset, mode: TrimMode = "general"
) -> EncodedComplex:
    """Return `complex_` specialised towards the `positives` that it covers.

    `general` only centres numeric bounds and excludes unknowns that no positive has. `minimal` shrinks each selector
    to the observed values. `specific` also adds such a selector for each untested attribute.
    """
    positive_codes = space.codes[space.list_row_indices(complex_.covered & positives)]
    tested_attributes = space.list_tested_attributes(complex_)
    trimmed_attributes = range(len(space.attributes)) if mode == "specific" else tested_attributes
    for attribute_index in trimmed_attributes:
        observed_codes = np.unique(positive_codes[:, attribute_index])
        if ANY in observed_codes:
            continue
        unknown_code = space.value_counts[attribute_index]
        observed_known = observed_codes[observed_codes < unknown_code]
        if mode == "general":
            allowed_codes = space.get_allowed_codes(complex_, attribute_index) & space.get_known_codes(attribute_index)
            if attribute_index in space.distinct_numbers:
                allowed_codes = _centre_bounds(space.distinct_numbers[attribute_index], observed_known, allowed_codes)
        else:
            allowed_codes = _find_least_generalisation(space, attribute_index, observed_known.tolist())
        if attribute_index not in tested_attributes and allowed_codes == space.get_known_codes(attribute_index):
            continue
        if unknown_code in observed_codes:
            allowed_codes |= 1 << unknown_code
        complex_ &= space.get_selector(attribute_index, allowed_codes)
    return complex_


def _centre_bounds(numbers: Array, observed_codes: Array, allowed_codes: Bitset) -> Bitset:
    """Return the interval whose bounds lie midway between the outermost observed and the nearest excluded numbers."""
    if not len(observed_codes):
        return 0
    start = find_lowest_bit(allowed_codes)
    stop = allowed_codes.bit_length()
    if start > 0:
        start = find_midpoint_rank(numbers, start - 1, int(observed_codes[0])) + 1
    if stop < len(numbers):
        stop = find_midpoint_rank(numbers, int(observed_codes[-1]), stop) + 1
    return make_bit_range(start, stop)


def _find_least_generalisation(space: ExampleSpace, attribute_index: int, codes: list[int]) -> Bitset:
    """Return the smallest value set, interval or hierarchy node that contains the sorted `codes`."""
    attribute = space.attributes[attribute_index]
    if codes and space.is_ordered[attribute_index]:
        return make_bit_range(codes[0], codes[-1] + 1)
    if len(codes) > 1 and attribute.kind is Kind.HIERARCHY:
        codes = _list_common_ancestor_codes(attribute, codes)
    return sum(1 << code for code in codes)


def _list_common_ancestor_codes(attribute: Attribute, codes: list[int]) -> list[int]:
    """Return the codes of all leaves below the lowest common ancestor of `codes`."""
    leaves = {attribute.values[code] for code in codes}
    for ancestor in attribute.get_ancestors(attribute.values[codes[0]]):
        if leaves <= attribute.groups[ancestor]:
            return [attribute.codes[leaf] for leaf in attribute.groups[ancestor]]
    return list(range(len(attribute.values)))
