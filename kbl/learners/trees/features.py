"""Features: attributes as the grower sees them, with integer codes for their values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import starmap
from typing import Literal

import numpy as np

from kbl.learners.trees.candidate_thresholds import assign_bins
from kbl.learners.trees.kernels.arrays import (
    EPSILON,
    MULTIWAY,
    MULTIWAY_OR_SUBSET,
    NUMERIC_THRESHOLD,
    ORDINAL_THRESHOLD,
    SUBSET,
    UNKNOWN_CODE,
    is_threshold_split,
)
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column

Split = Literal["values", "subsets", "best"]  # no `type` alias: option parsing reads its values at run time

_SPLIT_KINDS = frozendict(values=MULTIWAY, subsets=SUBSET, best=MULTIWAY_OR_SUBSET)
_MAX_UINT8_CODES = 256


@dataclass(eq=False, slots=True)
class Feature:
    """An attribute, or one level of a hierarchy. Its values have consecutive codes from `first_code`."""

    attribute: Attribute
    split_kind: int
    value_count: int
    has_missing: bool  # whether some training example has no value
    missing_is_value: bool  # whether a missing value is a value of its own, with the code after `UNKNOWN_CODE`
    groups: tuple[str, ...] = ()  # the values, for a level of a hierarchy
    thresholds: Array | None = None  # between consecutive codes, if numbers are binned
    first_code: int = field(init=False)  # the code before it is that of a missing value
    code_count: int = field(init=False)

    def __post_init__(self) -> None:
        self.first_code = UNKNOWN_CODE + (2 if self.missing_is_value else 1)
        self.code_count = self.first_code + self.value_count

    @property
    def has_unknown_code(self) -> bool:
        """Whether some training example has `UNKNOWN_CODE`."""
        return self.has_missing and not self.missing_is_value

    @property
    def has_threshold(self) -> bool:
        return is_threshold_split(self.split_kind)

    @property
    def is_ranked(self) -> bool:
        """Whether each code stands for one training number."""
        return self.split_kind == NUMERIC_THRESHOLD and self.thresholds is None

    def decode_values(self, codes: Iterable[int]) -> list[str]:
        """Return the attribute's values that have these `codes`. A group is expanded to its leaves."""
        names = self.groups or self.attribute.values
        first_code = self.first_code
        selected = [names[code - first_code] for code in codes if code >= first_code]
        if not self.groups:
            return selected
        return [*self.attribute.groups.get(name, (name,)) for name in selected]

    def encode_ranks(self, ranks: Array) -> Array:
        """Return the codes of `ranks`, which are value indices from 0, or -1 for a missing value."""
        codes: Array = ranks.astype(np.uint8 if self.code_count <= _MAX_UINT8_CODES else np.uint32)
        codes += self.first_code  # -1 wraps around to the code of a missing value
        return codes

    def encode_column(self, column: Column) -> Array:
        """Return the codes of a symbolic column, or of a numeric one that is binned by `thresholds`."""
        if self.thresholds is not None:
            return self.encode_ranks(assign_bins(column, self.thresholds))
        ranks = np.maximum(column.data, -1) if self.has_missing else column.data
        if not self.groups:
            return self.encode_ranks(ranks)
        leaf_ranks = {
            leaf: rank for rank in range(self.value_count) for leaf in self.decode_values([self.first_code + rank])
        }
        return self.encode_ranks(np.array([*map(leaf_ranks.get, self.attribute.values), -1])[ranks])


def create_features(
    attribute: Attribute, split: Split, *, has_missing: bool, missing_is_value: bool, thresholds: Array | None
) -> list[Feature]:
    """Return the features of `attribute`: one, or one per level of a hierarchy, the most general first."""
    if thresholds is not None:
        return [
            Feature(attribute, NUMERIC_THRESHOLD, len(thresholds) + 1, has_missing, missing_is_value, (), thresholds)
        ]
    split_kind = ORDINAL_THRESHOLD if attribute.kind is Kind.ORDERED and split != "values" else _SPLIT_KINDS[split]
    features = []
    level = [node for node, parent in attribute.nodes if parent is None]
    while level and not attribute.groups.keys().isdisjoint(level):
        features.append(Feature(attribute, split_kind, len(level), has_missing, missing_is_value, tuple(level)))
        level = [*(attribute.hierarchy[node] or [node]) for node in level]
    features.append(Feature(attribute, split_kind, len(attribute.values), has_missing, missing_is_value))
    return features


def treats_missing_as_value(unknown: str | None, missing_counts: Array, class_totals: Array) -> bool:
    """Return whether a missing value is a value of its own, given the weight without a value in each class.

    If the option `unknown` is None, it is when its information about the class passes Schwarz's criterion.
    """
    if unknown is not None:
        return unknown == "value"
    present_counts = [pair for pair in zip(missing_counts.tolist(), class_totals.tolist()) if pair[1] > 0]
    missing_weight, total_weight = map(sum, zip(*present_counts))
    information_bits = _compute_partition_bits(missing_weight, total_weight) - sum(
        starmap(_compute_partition_bits, present_counts)
    )
    parameter_count = len(present_counts) - 1
    return information_bits > parameter_count / 2 * math.log2(max(total_weight, 2)) + EPSILON


def _compute_partition_bits(weight: float, total_weight: float) -> float:
    """Return the bits that say which of `total_weight` examples are in a subset of this `weight`."""
    return sum(part * math.log2(total_weight / part) for part in (weight, total_weight - weight) if part > EPSILON)
