"""Expressions as functions of a parameter vector, with derivatives by reverse-mode differentiation."""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from kbl.learners.law.expressions import FUNCTIONS, PERIODIC_FUNCTIONS, Factor, Sum, Term
from kbl.learners.law.sample import Sample


class _FactorNode(NamedTuple):
    function: str
    has_free_power: bool
    owner: int  # the index of the term that it multiplies
    children: list[int]  # the indices of the terms of its argument


class Evaluation(NamedTuple):
    """The intermediate values of an expression, each with one entry for each row."""

    predictions: np.ndarray
    term_values: np.ndarray  # terms × rows
    arguments: np.ndarray  # factors × rows
    bases: np.ndarray  # factors × rows: the functions' values, before their powers


class ParametricExpression:
    """The structure of an expression, on a sample.

    A parameter vector has the coefficient and the exponents of each term in preorder, then the power of each factor.
    """

    def __init__(self, expression: Sum, sample: Sample) -> None:
        self.sample = sample
        self.terms: list[Term] = []
        self.factors: list[_FactorNode] = []
        self._expression = expression
        self._powers: list[float] = []
        self.root_terms = self._add_sum(expression)
        self._row_length = 1 + sample.variable_count
        self._power_offset = len(self.terms) * self._row_length
        self.initial_parameters = np.array(
            [*[*(term.coefficient, *term.exponents) for term in self.terms], *self._powers]
        )
        # A difference of large values needs them exactly, which `compute_monomials` does not give.
        self._fixed_values = {
            index: term.coefficient * sample.columns[term.exponents.index(1)]
            for index, term in enumerate(self.terms)
            if term.is_fixed and not term.factors and sum(map(abs, term.exponents)) == 1 and 1 in term.exponents
        }
        self.is_coefficient = np.zeros(len(self.initial_parameters), bool)
        self.is_coefficient[: self._power_offset : self._row_length] = True

    def _add_sum(self, terms: Sum) -> list[int]:
        indices = []
        for term in terms:
            indices.append(len(self.terms))
            self.terms.append(term)
            for factor in term.factors:
                self.factors.append(node := _FactorNode(factor.function, factor.has_free_power, indices[-1], []))
                self._powers.append(factor.power)
                node.children.extend(self._add_sum(factor.argument))
        return indices

    def split_parameters(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return views of the coefficients, the exponents (terms × variables) and the powers."""
        rows = parameters[: self._power_offset].reshape(-1, self._row_length)
        return rows[:, 0], rows[:, 1:], parameters[self._power_offset :]

    def to_expression(self, parameters: np.ndarray) -> Sum:
        coefficients, exponents, powers = (part.tolist() for part in self.split_parameters(parameters))
        term_indices, factor_indices = count(), count()

        def build_term(term: Term) -> Term:
            index = next(term_indices)
            factors = tuple(map(build_factor, term.factors))
            return Term(coefficients[index], tuple(exponents[index]), factors, term.is_fixed)

        def build_factor(factor: Factor) -> Factor:
            power = powers[next(factor_indices)]
            return replace(factor, power=power, argument=tuple(map(build_term, factor.argument)))

        return tuple(map(build_term, self._expression))

    def evaluate(self, parameters: np.ndarray) -> Evaluation:
        coefficients, exponents, powers = self.split_parameters(parameters)
        term_values = coefficients[:, None] * self.sample.compute_monomials(exponents)
        for index, values in self._fixed_values.items():
            term_values[index] = values
        arguments, bases = np.empty((2, len(self.factors), len(self.sample)))
        for index, factor in reversed(list(enumerate(self.factors))):
            argument = arguments[index] = _sum_rows(term_values, factor.children)
            base = bases[index] = FUNCTIONS[factor.function].evaluate(argument)
            term_values[factor.owner] *= base if powers[index] == 1 else base ** powers[index]
        return Evaluation(_sum_rows(term_values, self.root_terms), term_values, arguments, bases)

    def compute_adjoints(self, parameters: np.ndarray, evaluation: Evaluation) -> np.ndarray:
        """Return the derivative of the predictions by the value of each term, and 0 where it is undefined."""
        _, _, powers = self.split_parameters(parameters)
        adjoints = np.ones_like(evaluation.term_values)
        for index, (function, _, owner, children) in enumerate(self.factors):
            slope = FUNCTIONS[function].compute_log_derivative(evaluation.arguments[index], evaluation.bases[index])
            adjoint = adjoints[owner] * evaluation.term_values[owner] * powers[index] * slope
            adjoints[children] = np.where(np.isfinite(adjoint), adjoint, 0)
        return adjoints

    def compute_jacobian(self, parameters: np.ndarray, evaluation: Evaluation, row_scales: np.ndarray) -> np.ndarray:
        """Return the derivatives of `row_scales * predictions` (parameters × rows), by the steps of `apply_step`."""
        sensitivities = self.compute_adjoints(parameters, evaluation) * evaluation.term_values * row_scales
        jacobian = np.empty((len(parameters), len(self.sample)))
        term_part = jacobian[: self._power_offset].reshape(len(self.terms), self._row_length, -1)
        np.multiply(sensitivities[:, None], self.sample.log_design, out=term_part)
        for index, (factor, base) in enumerate(zip(self.factors, evaluation.bases), self._power_offset):
            jacobian[index] = sensitivities[factor.owner] * np.log(np.abs(base) + (base == 0))
        return jacobian

    def apply_step(self, parameters: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Return `parameters` moved by `step`, in which a coefficient's entry is a relative change.

        A change of exponents keeps a term's value at the geometric mean of the variables, so no step depends on units.
        """
        moved = parameters + step
        coefficient_steps, exponent_steps, _ = self.split_parameters(step)
        rescaling = (1 + coefficient_steps) * np.exp(-exponent_steps @ self.sample.mean_logarithms)
        moved[self.is_coefficient] = parameters[self.is_coefficient] * rescaling
        return moved

    def find_continuous_parameters(self, parameters: np.ndarray, evaluation: Evaluation) -> np.ndarray:
        """Return a mask of the parameters that can vary continuously. A power of a negative base cannot."""
        mask = np.zeros(len(parameters), bool)
        coefficient_mask, exponent_mask, power_mask = self.split_parameters(mask)
        _, exponents, _ = self.split_parameters(parameters)
        sample = self.sample
        coefficient_mask[:] = [not term.is_fixed for term in self.terms]
        allows_any_exponent = sample.is_positive | (sample.is_non_negative & ~sample.is_indicator & (exponents > 0))
        exponent_mask[:] = allows_any_exponent & coefficient_mask[:, None]
        for index, factor in enumerate(self.factors):
            power_mask[index] = factor.has_free_power and evaluation.bases[index].min() >= 0
            if factor.function in PERIODIC_FUNCTIONS:
                exponent_mask[factor.children] = False
        return mask


def _sum_rows(matrix: np.ndarray, indices: list[int]) -> np.ndarray:
    """Return `matrix[indices].sum(axis=0)`. For a few rows, that expression takes several times as long."""
    total = np.zeros(matrix.shape[1])
    for index in indices:
        total += matrix[index]
    return total


def evaluate_expression(expression: Sum, sample: Sample) -> np.ndarray:
    model = ParametricExpression(expression, sample)
    return model.evaluate(model.initial_parameters).predictions
