"""Conversion of a linear model to the formula that is printed, in the units of the table and with few digits."""

import math
from dataclasses import dataclass

from kbl.learners.kernels.rounding import round_within
from kbl.learners.m5.encoding import TrainingSet
from kbl.learners.m5.features import Term
from kbl.learners.m5.growth import Node
from kbl.learners.m5.kernels.arrays import TERMS_PER_BIN
from kbl.model.formulas import Formula, Operand, make_constant, make_sum

_ROUNDING_ERROR_FRACTION = 0.005  # of a model's squared error: the most that rounding its terms adds, one by one
_MAX_STANDARD_ERRORS = 0.7  # a coefficient may also move by this much, which the examples cannot tell apart
_CLOSE_FIT_FRACTION = 0.01  # of the variance; a formula that leaves less is trusted beyond its examples
_BOUND_TOLERANCE = 0.02  # of the range of a node's targets: how far rounding may move a bound outwards


@dataclass(frozen=True, eq=False)
class FormulaWriter:
    training_set: TrainingSet
    clamps: bool
    always_coalesce: bool

    def write_formula(self, node: Node, term_count: int) -> Formula:
        """Return the formula of the model of `node` that has `term_count` terms, with any clamp."""
        formula = self.write_sum(node, term_count)
        layout, terms = self.training_set.layout, node.models.terms[node.models.coefficients[term_count] != 0]
        has_numbers = layout.is_numeric[layout.features[terms // TERMS_PER_BIN]].any()
        is_close_fit = node.models.errors[term_count] <= _CLOSE_FIT_FRACTION * node.models.errors[0]
        if not (self.clamps and has_numbers) or is_close_fit:
            return formula
        labels = self.training_set.labels[node.rows]
        low, high = float(labels.min()), float(labels.max())
        margin = _BOUND_TOLERANCE * (high / 2 - low / 2)
        # The intervals are slightly wider than their margins, so that each contains its bound despite rounding.
        low, high = round_within(low - margin, margin * 1.001), round_within(high + margin, margin * 1.001)
        return Formula("min", (Formula("max", (formula, make_constant(low))), make_constant(high)))

    def write_sum(self, node: Node, term_count: int) -> Formula:
        """Return the model with rounded coefficients. The constant absorbs the rounding of the others."""
        models, target_scale = node.models, self.training_set.target_scale
        variance = float(models.errors[term_count]) / models.weight
        added_fraction = max(_ROUNDING_ERROR_FRACTION / (term_count + 1), _MAX_STANDARD_ERRORS**2 / models.weight)
        tolerance = target_scale * math.sqrt(added_fraction * variance)
        constant = self.training_set.target_center + target_scale * models.target_mean
        products = []
        columns = (models.terms, models.coefficients[term_count], models.term_means, models.term_deviations)
        for index, encoded_coefficient, mean, deviation in sorted(zip(*(column.tolist() for column in columns))):
            if encoded_coefficient:
                operand, offset, scale = self._make_term(index)
                coefficient = encoded_coefficient * target_scale / scale
                coefficient = round_within(coefficient, min(tolerance / abs(scale * deviation), abs(coefficient) / 2))
                constant -= coefficient * (offset + scale * mean)
                products.append((coefficient, operand))
        return _make_linear_formula(round_within(constant, tolerance), products)

    def format_term(self, index: int) -> str:
        return str(make_sum(self._make_term(index).operand, []))

    def _make_term(self, index: int) -> Term:
        layout = self.training_set.layout
        bin_index, form = divmod(index, TERMS_PER_BIN)
        feature = layout.features[bin_index]
        local_bin = bin_index - int(layout.starts[feature])
        return self.training_set.features[feature].make_term(local_bin, form, self.always_coalesce)


def _make_linear_formula(constant: float, products: list[tuple[float, Operand]]) -> Formula:
    """Return the sum, without a constant of 0 or a factor of 1."""
    first = make_constant(constant)
    if not constant and products:
        first, products = _multiply(*products[0]), products[1:]
    steps = [("+" if factor > 0 else "-", _multiply(abs(factor), operand)) for factor, operand in products]
    return make_sum(first, steps)


def _multiply(factor: float, operand: Operand) -> Operand:
    return operand if factor == 1 else Formula("*", (make_constant(factor), operand))
