"""Examples of mixed types as points. An unknown cell has no coordinate, and adds nothing to any distance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Column, Mask
from kbl.model.tables import Table
from kbl.support.ranks import compute_relative_ranks

_MAX_INDICATOR_COUNT = 50  # of one attribute; its rarer values have no coordinate of their own
_INDICATOR_SCALE = 0.5**0.5  # so that two different values are at distance 1
_NUMBER_SCALE = 1.2  # the distance between the least and the greatest number


@dataclass(frozen=True)
class Points:
    """The coordinates are centred, and 0 where they are unknown."""

    coordinates: Array
    is_incomplete: Mask  # by coordinate: whether some point lacks it
    is_known: Array  # by point and incomplete coordinate: 1 or 0, as floats for matrix products
    weights: Array
    attribute_indices: Array  # of each coordinate

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def squared_norms(self) -> Array:
        norms: Array = np.square(self.coordinates).sum(axis=1)
        return norms

    def compute_squared_distances(self, centres: Array) -> Array:
        """Return a row for each point, with a column for each of `centres`."""
        squares = np.square(centres)
        centre_norms = self.is_known @ squares[:, self.is_incomplete].T + squares[:, ~self.is_incomplete].sum(axis=1)
        products = self.coordinates @ centres.T
        distances: Array = np.maximum(self.squared_norms[:, None] + centre_norms - 2 * products, 0)
        return distances

    def compute_centres(self, labels: Array, cluster_count: int) -> Array:
        """Return the mean of the known coordinates of each cluster. A negative label is in none."""
        return self.compute_means(labels == np.arange(cluster_count)[:, None])

    def compute_means(self, member_masks: Mask) -> Array:
        """Return the mean of the known coordinates of the points in each row of `member_masks`."""
        members = (member_masks * self.weights).astype(np.float32)
        known_weights = members.sum(axis=1, keepdims=True).repeat(len(self.is_incomplete), axis=1)
        known_weights[:, self.is_incomplete] = members @ self.is_known
        centres: Array = members @ self.coordinates / np.maximum(known_weights, np.finfo(np.float32).tiny)
        return centres

    def scale_attributes(self, factors: Array) -> Self:
        coordinates = self.coordinates * factors[self.attribute_indices].astype(np.float32)
        return replace(self, coordinates=coordinates)


class PointEncoder:
    """A number or an ordered value is the mean of its min-max scaled value and its rank, so outliers weigh little.

    Any other value has an indicator, as has each group of a hierarchy.
    """

    def __init__(self, examples: Table, attributes: Sequence[Attribute]) -> None:
        self.attributes = attributes
        self._references = [examples[attribute.name] for attribute in attributes]
        self._examples = examples
        self._example_blocks = self._encode_columns(examples)
        self._means = [np.nanmean(block, axis=0) for block in self._example_blocks]

    def _encode_columns(self, table: Table) -> list[Array]:
        return [self._encode_column(reference, table[reference.attribute.name]) for reference in self._references]

    def encode(self, table: Table) -> Points:
        uncentred_blocks = self._example_blocks if table is self._examples else self._encode_columns(table)
        blocks = [block - mean for block, mean in zip(uncentred_blocks, self._means)]
        coordinates = np.hstack(blocks, dtype=np.float32)
        weights = table.get_weights()
        attribute_indices = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        is_unknown = np.isnan(coordinates)
        is_incomplete = is_unknown.any(axis=0)
        is_known = (~is_unknown[:, is_incomplete]).astype(np.float32)
        return Points(np.nan_to_num(coordinates), is_incomplete, is_known, weights, attribute_indices)

    def _encode_column(self, reference: Column, column: Column) -> Array:
        if reference.attribute.has_order:
            known_values = np.sort(reference.data[reference.known]) / 2  # halved, so that the range cannot overflow
            values = (column.data / 2).clip(known_values[0], known_values[-1])
            ranks = compute_relative_ranks(values, known_values)
            scaled_values = (values - known_values[0]) / (known_values[-1] - known_values[0] or 1)
            coordinates = (_NUMBER_SCALE * (scaled_values + ranks) / 2)[:, None]
        else:
            counts = np.bincount(reference.data[reference.known])
            common_codes = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MAX_INDICATOR_COUNT)]
            sets = [
                *({reference.attribute.values[code]} for code in common_codes),
                *reference.attribute.groups.values(),
            ]
            memberships = np.array([[value in members for members in sets] for value in column.attribute.values])
            coordinates = _INDICATOR_SCALE * memberships[np.maximum(column.data, 0)]
        return np.where(column.known[:, None], coordinates, np.nan)
