"""The distance between two cases: a weighted sum of up to three measures for each attribute.

`gap` is the difference of two numbers, the steps between two ordered values, or the links between two values of a
hierarchy. `profile` is the value difference metric (Stanfill and Waltz, 1986): how much the answers of the cases with
two values differ. `mismatch` is 1 for different values or, of numbers, if exactly one is unknown.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from kbl.learners.analogy.case_base import CaseBase, encode_values
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column

MEASURES = GAP, PROFILE, MISMATCH = ("gap", "profile", "mismatch")

_PROFILE_PRIOR_COUNT = 1.0  # of pseudo-cases with the mean answer, for each value
_MAX_MAGNITUDE = 1e300  # so that sums of differences cannot overflow

type MeasureWeights = Mapping[str, float]  # of one attribute


class NumberScale:
    """A number has two coordinates: its distance from the median of the cases, and whether it is unknown."""

    def __init__(self, attribute: Attribute, cases: CaseBase) -> None:
        column = cases.table[attribute.name]
        values, weights = _clip_numbers(column.data[column.known]), cases.weights[column.known]
        self._mean = values @ (weights / weights.sum())  # it stands for an unknown
        self._origin = np.median(values) if len(values) else 0.0  # near most values, which keeps their float32 digits
        self.measures: tuple[str, ...] = (GAP,) if column.known.all() else (GAP, MISMATCH)

    def encode(self, column: Column) -> Array:
        return column.data

    def get_coordinates(self, measure: str, numbers: Array) -> Array:
        if measure == MISMATCH:
            return np.isnan(numbers).astype(float)
        coordinates: Array = np.where(np.isnan(numbers), self._mean, _clip_numbers(numbers)) - self._origin
        return coordinates

    def compute_measure(self, measure: str, first: Array, second: Array) -> Array:
        return np.abs(self.get_coordinates(measure, first) - self.get_coordinates(measure, second))


def _clip_numbers(numbers: Array) -> Array:
    return numbers.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)


class SymbolScale:
    """The codes are those of the values, then one for any other value, and then one for an unknown cell."""

    def __init__(self, attribute: Attribute, cases: CaseBase) -> None:
        self._attribute = attribute
        self._cases = cases
        column = cases.table[attribute.name]
        seen_values = (column.attribute.values[code] for code in np.unique(column.data[column.known]))
        self._values = sorted(seen_values) if attribute.open else attribute.values
        self.code_count = len(self._values) + 2
        self.measures = list_symbol_measures(attribute)

    def encode(self, column: Column) -> Array:
        return encode_values(column, self._values, other=self.code_count - 2, unknown=self.code_count - 1)

    def compute_measure(self, measure: str, first: Array, second: Array) -> Array:
        if measure == MISMATCH:
            return np.not_equal(first, second).astype(float)
        coordinates = self._profiles if measure == PROFILE else self._positions
        return np.asarray(sum(np.abs(axis[first] - axis[second]) for axis in coordinates.T))

    def compute_held_out_profile(self, first_cases: Array, second_cases: Array) -> Array:
        """Return `profile` between stored cases, as if each of `first_cases` were new: without its own answer."""
        first, second = self._case_codes[first_cases], self._case_codes[second_cases]
        held_out_weights = np.minimum(self._cases.weights[first_cases], 1)
        sums, totals = self._answer_sums
        gaps = (
            np.abs(
                (axis[first] - held_out_weights * answers[first_cases]) / (totals[first] - held_out_weights)
                - (axis / totals)[second]
            )
            for axis, answers in zip(sums.T, self._cases.answers.T)
        )
        return sum(gaps) * (first != second)

    @cached_property
    def _case_codes(self) -> Array:
        return self.encode(self._cases.table[self._attribute.name])

    @cached_property
    def _answer_sums(self) -> tuple[Array, Array]:
        """For each code, the sum of the answers of its cases and their weight, with the pseudo-cases."""
        weights = self._cases.weights
        weighted_answers = self._cases.answers * weights[:, None]
        sums = np.column_stack(
            [np.bincount(self._case_codes, column, self.code_count) for column in weighted_answers.T]
        )
        sums += _PROFILE_PRIOR_COUNT * weighted_answers.sum(axis=0) / weights.sum()
        return sums, np.bincount(self._case_codes, weights, self.code_count) + _PROFILE_PRIOR_COUNT

    @cached_property
    def _profiles(self) -> Array:
        """For each code, the mean answer of its cases: a number, or the share of each class."""
        sums, totals = self._answer_sums
        return sums / totals[:, None]

    @cached_property
    def _positions(self) -> Array:
        """For each code, its step in the order, or a 1 for each group above it. An unknown is midway."""
        if self._attribute.kind is Kind.ORDERED:
            positions = np.arange(len(self._values), dtype=float)[:, None]
        else:
            groups = self._attribute.groups.values()
            positions = np.array([[0, *(value in leaves for leaves in groups)] for value in self._values], float)
        return np.vstack([positions, *[positions.mean(axis=0)] * 2])


type Scale = NumberScale | SymbolScale


def list_symbol_measures(attribute: Attribute) -> tuple[str, ...]:
    return MEASURES if attribute.kind in (Kind.ORDERED, Kind.HIERARCHY) else (PROFILE, MISMATCH)


def make_scales(cases: CaseBase) -> dict[str, Scale]:
    return {
        attribute.name: NumberScale(attribute, cases) if attribute.numeric else SymbolScale(attribute, cases)
        for attribute in cases.attributes
    }


def compute_attribute_distance(scale: Scale, weights: MeasureWeights, first: Array, second: Array) -> Array:
    """Return the distance in one attribute between the encoded cells `first` and `second`, which are broadcast."""
    parts = (weight * scale.compute_measure(measure, first, second) for measure, weight in weights.items())
    return sum(parts, np.zeros(np.broadcast_shapes(first.shape, second.shape)))
