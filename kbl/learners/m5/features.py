"""Features: attributes divided into bins. Each knows how to write its terms and its tests in the language."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from kbl.learners.m5.kernels.arrays import IN_BIN, MINIMUM
from kbl.model.attributes import KINDS_IN_SECONDS, Attribute, Kind
from kbl.model.columns import Array
from kbl.model.formulas import COALESCE, Formula, Operand, TemporalConstant, make_constant
from kbl.model.literals import EPOCH
from kbl.model.selector_algebra import make_known_selector
from kbl.model.selectors import Among, Between, among


class Term(NamedTuple):
    """An operand of a formula. Its value is `offset + scale * x`, where x is the term as the kernels compute it."""

    operand: Operand
    offset: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class NumericFeature:
    """A numeric attribute. Its encoded value is `(x - fill_value) / scale`, which is 0 for an unknown x."""

    attribute: Attribute
    knots: Sequence[float]  # the upper bound of each bin
    minimum: float
    scale: float
    unit: float  # a formula counts a temporal attribute in this many days or seconds
    fill_value: float  # about the median
    has_unknowns: bool

    def make_term(self, bin_index: int, form: int, always_coalesce: bool) -> Term:
        operand: Operand = self.attribute
        if self.has_unknowns or always_coalesce:
            operand = Formula(COALESCE, (operand, self._make_literal(self.fill_value)))
        if bin_index < len(self.knots) - 1:
            operand = Formula("min" if form == MINIMUM else "max", (operand, self._make_literal(self.knots[bin_index])))

        kind = self.attribute.kind
        origin = 0.0
        if self.attribute.temporal and kind is not Kind.DURATION:
            origin = 0.0 if kind is Kind.TIME else self.minimum // self.unit * self.unit
            operand = Formula("-", (operand, self._make_literal(origin)))
        if kind in KINDS_IN_SECONDS:
            operand = Formula("/", (operand, TemporalConstant(Kind.DURATION, self.unit)))
        return Term(operand, (self.fill_value - origin) / self.unit, self.scale / self.unit)

    def make_selectors(self, threshold: float) -> tuple[Between, Between]:
        """Return the tests for the two sides of `threshold`. An unknown value takes the side of `fill_value`."""
        return (
            Between(self.attribute, high=threshold, unknown=self.has_unknowns and self.fill_value <= threshold),
            Between(self.attribute, low=threshold, unknown=self.has_unknowns and self.fill_value > threshold),
        )

    def _make_literal(self, value: float) -> Operand:
        if self.attribute.kind is Kind.DATE:
            return EPOCH + timedelta(days=value)
        return TemporalConstant(self.attribute.kind, value) if self.attribute.temporal else make_constant(value)


@dataclass(frozen=True, eq=False)
class SymbolicFeature:
    """A symbolic attribute with a bin for each value that occurs, or whether a numeric attribute is known."""

    attribute: Attribute
    bin_values: Sequence[str | None]  # None is the bin of the unknown values

    def make_term(self, bin_index: int, form: int, always_coalesce: bool) -> Term:
        if form == IN_BIN:
            return Term(self.make_selector([bin_index]))
        lower_bins, upper_bins = range(bin_index + 1), range(bin_index + 1, len(self.bin_values))
        if len(upper_bins) <= len(lower_bins):
            return Term(self.make_selector(upper_bins))
        return Term(self.make_selector(lower_bins), offset=1.0, scale=-1.0)

    def make_selector(self, bin_indices: Sequence[int] | Array) -> Among:
        """Return the test for these bins. A value that training did not have fails it."""
        selected = [self.bin_values[index] for index in np.bincount(bin_indices).nonzero()[0].tolist()]
        values = [value for value in selected if value is not None]
        if self.attribute.numeric and values:
            return make_known_selector(self.attribute)
        return among(self.attribute, values, unknown=len(values) < len(selected), unseen=False)


type Feature = NumericFeature | SymbolicFeature
