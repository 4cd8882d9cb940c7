"""Weighted least squares for the numbers of an expression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kbl.learners.law.differentiation import Evaluation, ParametricExpression
from kbl.learners.law.expressions import Sum, Term, make_monomial
from kbl.learners.law.sample import Sample
from kbl.learners.law.scoring import (
    PRECISION,
    NoiseModel,
    compute_expression_length,
    compute_structure_length,
    estimate_complexity,
    fit_noise_model,
)
from kbl.model.numeric_predictions import ErrorSummary

_MAX_ITERATIONS = 40
_MIN_ROWS_PER_PARAMETER = 2
_FREE_PARAMETER_LENGTH = 1.0  # twice what a useless parameter gains by chance
_EXACT_ERROR = 100 * PRECISION
_INITIAL_DAMPING = 1e-4
_MIN_DAMPING = 1e-14
_RETRY_DAMPING = 1e-8  # the least after a rejected step
_MAX_DAMPING = 1e3
_MIN_PENALTY = 1e-200  # keeps a parameter without effect from making the system singular
_EXPONENT_DAMPING = 0.003  # the share of the squared error that a unit step of an exponent must remove
_MIN_GAIN = 0.1  # in nats: a step that gains less is the last
_MIN_GAIN_RATIO = 0.75  # of a step's gain to its linear prediction; below it, the step is corrected for curvature
_MULTIPLICATIONS_PER_ELEMENT = 10  # those of a matrix product that take as long as one element of any other operation
_CALL_WORK = 20_000  # the overhead of the numpy calls for one factor, in array elements


@dataclass(frozen=True, eq=False)
class Fit:
    """An expression with values for its parameters, of which those in `free` are estimates."""

    model: ParametricExpression
    parameters: np.ndarray
    free: np.ndarray
    evaluation: Evaluation

    @cached_property
    def expression(self) -> Sum:
        return self.model.to_expression(self.parameters)

    @cached_property
    def noise(self) -> NoiseModel:
        return fit_noise_model(self.model.sample, self.evaluation.predictions)

    @cached_property
    def residuals(self) -> np.ndarray:
        return (self.model.sample.target - self.evaluation.predictions) * self.noise.row_scales

    @property
    def is_exact(self) -> bool:
        return bool(np.mean(self.residuals**2) < _EXACT_ERROR**2)

    @cached_property
    def length(self) -> float:
        """The description length of the expression and its residuals. It is an estimate until no parameter is free."""
        if not self.is_defined:
            return np.inf
        if not self.free.any():
            return self.noise.residual_length + compute_expression_length(self.expression)
        parameter_length = _FREE_PARAMETER_LENGTH * np.count_nonzero(self.free)
        return self.noise.residual_length + compute_structure_length(self.expression) + parameter_length

    @cached_property
    def complexity(self) -> float:
        return estimate_complexity(self.expression)

    @cached_property
    def degrees_of_freedom(self) -> int:
        return max(len(self.model.sample) - int(np.count_nonzero(self.free)), 1)

    @cached_property
    def r2(self) -> float:
        sample = self.model.sample
        return ErrorSummary.from_values(self.evaluation.predictions, sample.target, sample.weights).r2 or 0.0

    @property
    def is_defined(self) -> bool:
        """Whether the expression has a value in every row."""
        return bool(np.isfinite(self.noise.residual_length) and np.isfinite(self.parameters).all())

    def compute_jacobian(self) -> np.ndarray:
        """Return the derivatives of the scaled predictions by the free parameters."""
        return self.model.compute_jacobian(self.parameters, self.evaluation, self.noise.row_scales)[self.free]

    def with_parameters(self, parameters: np.ndarray, free: np.ndarray) -> Fit:
        return Fit(self.model, parameters, free, self.model.evaluate(parameters))


class _Iterate(NamedTuple):
    parameters: np.ndarray
    evaluation: Evaluation
    residuals: np.ndarray
    error: float  # the sum of their squares, or infinity if it is undefined


class Fitter:
    """Fits expressions to one sample, and counts the work that it does."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.work = 0.0  # in array elements

    def relax(self, expression: Sum, keep_zeros: bool = False) -> Fit:
        """Return `expression` with as many free parameters as the rows support, before any step.

        With `keep_zeros`, no variable can enter a term that does not have it.
        """
        model = ParametricExpression(expression, self.sample)
        parameters = model.initial_parameters
        evaluation = model.evaluate(parameters)
        free = model.find_continuous_parameters(parameters, evaluation)
        max_free_count = len(self.sample) / _MIN_ROWS_PER_PARAMETER
        if keep_zeros or np.count_nonzero(free) > max_free_count:
            free &= parameters != 0
        if np.count_nonzero(free) > max_free_count:
            free &= model.is_coefficient
        return Fit(model, parameters, free, evaluation)

    def free_coefficients(self, expression: Sum) -> Fit:
        """Return `expression` with its coefficients as the only free parameters, before any step."""
        fit = self.relax(expression)
        return replace(fit, free=fit.free & fit.model.is_coefficient)

    def optimise(self, start: Fit, row_scales: np.ndarray, max_iterations: int = _MAX_ITERATIONS) -> Fit:
        """Minimise the squares of the scaled residuals by Levenberg–Marquardt with geodesic acceleration.

        Unlike scipy's solvers, it takes the relative steps of `apply_step`, damps exponents in proportion to the
        error, and costs little enough to run thousands of times. A step that makes any row undefined is rejected.
        """
        model, free, row_count = start.model, start.free, len(self.sample)

        def make_iterate(parameters: np.ndarray, evaluation: Evaluation) -> _Iterate:
            self.work += _CALL_WORK * (3 + len(model.factors)) + 2 * row_count * len(parameters)
            residuals = (self.sample.target - evaluation.predictions) * row_scales
            error = residuals @ residuals
            return _Iterate(parameters, evaluation, residuals, error if np.isfinite(error) else np.inf)

        def take_step(origin: _Iterate, free_step: np.ndarray) -> _Iterate:
            step = np.zeros(len(free))
            step[free] = free_step
            parameters = model.apply_step(origin.parameters, step)
            return make_iterate(parameters, model.evaluate(parameters))

        current = make_iterate(start.parameters, start.evaluation)
        if current.error == np.inf or not free.any():
            return start
        exponent_damping = _EXPONENT_DAMPING * ~model.is_coefficient[free]
        damping, jacobian = _INITIAL_DAMPING, None
        for _ in range(max_iterations):
            if jacobian is None:
                jacobian = model.compute_jacobian(current.parameters, current.evaluation, row_scales)[free]
                normal_matrix = jacobian @ jacobian.T
                self.work += jacobian.size * len(jacobian) / _MULTIPLICATIONS_PER_ELEMENT
            penalties = damping * normal_matrix.diagonal() + exponent_damping * current.error + _MIN_PENALTY
            cholesky, _ = lapack.dpotrf(normal_matrix + np.diag(penalties))
            velocity, _ = lapack.dpotrs(cholesky, jacobian @ current.residuals)
            trial = take_step(current, velocity)
            linear_residuals = current.residuals - velocity @ jacobian
            predicted_gain = current.error - linear_residuals @ linear_residuals
            if -np.inf < current.error - trial.error < _MIN_GAIN_RATIO * predicted_gain:
                correction, _ = lapack.dpotrs(cholesky, jacobian @ (trial.residuals - linear_residuals))
                trial = min(trial, take_step(current, velocity + correction), key=lambda iterate: iterate.error)

            if trial.error < current.error:
                gain = row_count / 2 * np.log(current.error / trial.error)
                current, jacobian = trial, None
                if gain < _MIN_GAIN and damping <= _INITIAL_DAMPING:
                    break
                damping = max(damping / 10, _MIN_DAMPING)
            elif damping > _MAX_DAMPING or current.error < row_count * PRECISION**2:
                break
            else:
                damping = max(damping * 10, _RETRY_DAMPING)
        return Fit(model, current.parameters, free, current.evaluation)

    def converge(self, start: Fit, max_iterations: int = _MAX_ITERATIONS) -> Fit:
        """Optimise `start` under the noise model of its own residuals."""
        return self.optimise(start, start.noise.row_scales, max_iterations)


def fit_monomial(sample: Sample, logarithms: np.ndarray, row_scales: np.ndarray) -> Term:
    """Return the monomial of the positive variables whose logarithm is nearest to `logarithms`."""
    design = sample.log_design[np.append(True, sample.is_positive)]
    solution = np.linalg.lstsq((design * row_scales).T, logarithms * row_scales)[0]
    exponents = np.zeros(sample.variable_count)
    exponents[sample.is_positive] = solution[1:]
    return make_monomial(exponents, np.exp(solution[0] - exponents @ sample.mean_logarithms))
