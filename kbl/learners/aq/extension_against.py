"""Michalski's extension-against operator: the most general selectors that cover a seed and exclude something else."""

from collections.abc import Iterator

from kbl.learners.covering.bitsets import Bitset, find_lowest_bit, make_bit_range
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import ANY


def extend_against_example(space: ExampleSpace, seed: int, negative: int) -> list[EncodedComplex]:
    """Return, for each attribute on which the two examples differ, the most general selector that separates them."""
    selectors: list[EncodedComplex] = []
    code_pairs = zip(space.codes[seed].tolist(), space.codes[negative].tolist())
    for attribute_index, (seed_code, negative_code) in enumerate(code_pairs):
        if seed_code == negative_code or ANY in (seed_code, negative_code):
            continue
        attribute = space.attributes[attribute_index]
        unknown_code = space.value_counts[attribute_index]
        if attribute.kind is Kind.HIERARCHY and unknown_code not in (seed_code, negative_code):
            codes = _list_separating_ancestor_codes(attribute, seed_code, negative_code)
            selectors.append(space.get_selector_for_codes(attribute_index, [*codes, unknown_code]))
        else:
            selectors += _exclude_codes(space, attribute_index, seed_code, 1 << negative_code)
    return selectors


def extend_against_complex(space: ExampleSpace, seed: int, complex_: EncodedComplex) -> list[EncodedComplex]:
    """Return the negation of each selector of `complex_` that `seed` fails."""
    selectors: list[EncodedComplex] = []
    for attribute_index in space.list_tested_attributes(complex_):
        seed_code = int(space.codes[seed, attribute_index])
        excluded_codes = space.get_allowed_codes(complex_, attribute_index)
        if seed_code != ANY and not (excluded_codes >> seed_code) & 1:
            selectors += _exclude_codes(space, attribute_index, seed_code, excluded_codes)
    return selectors


def _list_separating_ancestor_codes(attribute: Attribute, seed_code: int, negative_code: int) -> list[int]:
    """Return the leaf codes of the highest hierarchy node that contains `seed_code` and not `negative_code`."""
    seed_value = attribute.values[seed_code]
    leaves = frozenset([seed_value])
    for ancestor in attribute.get_ancestors(seed_value):
        if attribute.values[negative_code] not in attribute.groups[ancestor]:
            leaves = attribute.groups[ancestor]
    return [attribute.codes[leaf] for leaf in leaves]


def _exclude_codes(
    space: ExampleSpace, attribute_index: int, seed_code: int, excluded_codes: Bitset
) -> Iterator[EncodedComplex]:
    """Yield the most general selectors that allow `seed_code` and none of `excluded_codes`.

    On an ordered attribute they are intervals. There are two if the seed's value is unknown.
    """
    unknown_code = space.value_counts[attribute_index]
    unknown_bit = 1 << unknown_code
    allowed_codes = space.get_domain(attribute_index) & ~excluded_codes
    excluded_known = excluded_codes & ~unknown_bit
    if not (excluded_known and space.is_ordered[attribute_index]):
        yield space.get_selector(attribute_index, allowed_codes)
        return
    codes_below = make_bit_range(0, find_lowest_bit(excluded_known))
    codes_above = make_bit_range(excluded_known.bit_length(), unknown_code)
    for interval in (codes_below, codes_above):
        codes = allowed_codes & (interval | unknown_bit)
        if (codes >> seed_code) & 1:
            yield space.get_selector(attribute_index, codes)
