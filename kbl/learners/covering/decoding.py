"""Conversion of encoded complexes to selectors, rules and trace text."""

import math
from collections.abc import Mapping, Sequence

from kbl.learners.covering.bitsets import Bitset, find_lowest_bit, list_set_bits
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.preprocessing.intervals import format_traced_complex
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import Among, Between, Complex, Selector, among


def build_rule_set(space: ExampleSpace, covers: Mapping[int, Sequence[EncodedComplex]], default: int | None) -> RuleSet:
    """Return one rule for each complex, in the order of `covers`, which maps a class to its cover."""
    rules = tuple(
        Rule(decode_complex(space, complex_), space.class_names[label])
        for label, cover in covers.items()
        for complex_ in cover
    )
    return RuleSet(space.task.labels.attribute, rules, None if default is None else space.class_names[default])


def decode_complex(space: ExampleSpace, complex_: EncodedComplex) -> Complex:
    """Return one selector for each attribute that `complex_` tests."""
    return tuple(
        _decode_selector(space, attribute_index, space.get_allowed_codes(complex_, attribute_index))
        for attribute_index in space.list_tested_attributes(complex_)
    )


def format_encoded_complex(space: ExampleSpace, complex_: EncodedComplex) -> str:
    """Format `complex_` for a trace, without `or unknown` on attributes that have no unknown value."""
    for attribute_index in space.list_tested_attributes(complex_):
        has_unknowns = (space.codes[:, attribute_index] == space.value_counts[attribute_index]).any()
        if not has_unknowns:
            complex_ &= space.get_selector(attribute_index, space.get_known_codes(attribute_index))
    return format_traced_complex(decode_complex(space, complex_))


def _decode_selector(space: ExampleSpace, attribute_index: int, allowed_codes: Bitset) -> Selector:
    attribute = space.attributes[attribute_index]
    known_codes = space.get_known_codes(attribute_index)
    allowed_known = allowed_codes & known_codes
    allows_unknown = allowed_known != allowed_codes
    if allowed_known in (0, known_codes):
        return Among(attribute, frozenset(), negated=not allows_unknown, unknown=allows_unknown)
    if not attribute.numeric:
        return among(attribute, (attribute.values[code] for code in list_set_bits(allowed_known)), allows_unknown)

    numbers = space.distinct_numbers[attribute_index]
    start = find_lowest_bit(allowed_known)
    stop = allowed_known.bit_length()
    low = choose_threshold(attribute, numbers[start - 1], numbers[start]) if start > 0 else -math.inf
    high = choose_threshold(attribute, numbers[stop - 1], numbers[stop]) if stop < len(numbers) else math.inf
    return Between(attribute, low, high, unknown=allows_unknown)
