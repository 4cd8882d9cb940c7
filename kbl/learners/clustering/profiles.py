"""What sets a cluster apart from all examples, and how clusters agree with a declared target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column, Mask
from kbl.model.literals import format_word
from kbl.model.rounded_numbers import format_rounded
from kbl.model.tables import Table

_MAX_TRAIT_COUNT = 3
_MIN_EFFECT_SIZE = 0.3  # standard deviations; a smaller difference is no trait
_DIGITS = 3


class _Trait(NamedTuple):
    effect_size: float
    statement: str
    reference: str  # the same statistic in the enclosing group


def list_traits(examples: Table, attributes: Sequence[Attribute], is_member: Mask, group_name: str) -> list[str]:
    """Return the means and frequencies in which the members differ most from `examples`, called `group_name`."""
    weights = examples.get_weights()
    traits = []
    for attribute in attributes:
        column = examples[attribute.name]
        if (is_member & column.known).any():
            describe = _describe_number if attribute.numeric else _describe_value
            traits.append(describe(column.take(column.known), weights[column.known], is_member[column.known]))
    traits.sort(key=lambda trait: -trait.effect_size)
    return [
        f"{trait.statement} ({group_name}: {trait.reference})"
        for trait in traits[:_MAX_TRAIT_COUNT]
        if trait.effect_size >= _MIN_EFFECT_SIZE
    ]


def _describe_number(column: Column, weights: Array, is_member: Mask) -> _Trait:
    scale = np.abs(column.data).max() or 1  # so that no square overflows
    values = column.data / scale
    mean, member_mean = np.average(values, weights=weights), np.average(values, weights=weights * is_member)
    deviation = np.sqrt(np.average(np.square(values - mean), weights=weights))
    attribute = column.attribute
    member_text, text = (
        attribute.format_value(round(number * scale)) if attribute.temporal else format_rounded(number * scale, _DIGITS)
        for number in (member_mean, mean)
    )
    return _Trait(abs(member_mean - mean) / (deviation or 1), f"mean {format_word(attribute.name)} {member_text}", text)


def _describe_value(column: Column, weights: Array, is_member: Mask) -> _Trait:
    shares, member_shares = (np.bincount(column.data, part) / part.sum() for part in (weights, weights * is_member))
    code = int((member_shares - shares).argmax())
    effect_size = 2 * (member_shares[code] - shares[code])  # 0.5 is the greatest deviation of an indicator
    assignment = f"{format_word(column.attribute.name)} = {format_word(column.attribute.values[code])}"
    return _Trait(effect_size, f"{assignment} in {member_shares[code]:.0%}", f"{shares[code]:.0%}")


def compute_adjusted_rand_index(first: Array, second: Array) -> float:
    """Return the agreement of two partitions on pairs of examples: 1 if they are equal, and about 0 by chance."""

    def count_pairs(labels: Array) -> float:
        sizes = np.unique(labels, return_counts=True)[1].astype(float)
        return float(sizes @ (sizes - 1) / 2)

    first_pairs, second_pairs = count_pairs(first), count_pairs(second)
    shared_pairs = count_pairs(first.astype(np.int64) * (int(second.max()) + 1) + second)
    expected = first_pairs * second_pairs / max(1, count_pairs(np.zeros_like(first)))
    excess_limit = (first_pairs + second_pairs) / 2 - expected
    return (shared_pairs - expected) / excess_limit if excess_limit else 1.0
