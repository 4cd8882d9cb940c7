"""The replacement of estimated parameters by the shortest numbers that the fit allows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from kbl.learners.law.constants import NumberCode, get_coefficient_code, get_exponent_code, get_grid_code
from kbl.learners.law.expressions import IDENTITY
from kbl.learners.law.fitting import Fit, Fitter
from kbl.learners.law.scoring import PRECISION

_SIMPLE_POWERS = (1.0, -1.0, 0.5, -0.5)
_GRID_ITERATIONS = 4
_ROUNDING_WORK = 300_000  # of the calls in one pass, in array elements
_MAX_LINEAR_STEP = 0.05  # after a larger change of one parameter, the others are fitted again
_MAX_GRID_STEP = 0.2
_MAX_STANDARD_ERROR = 10.0  # of a parameter that the rows do not determine
_CAUTIOUS_PRECISION = 30  # the factor by which a second attempt reduces the standard error
_MAX_LOSS = 25.0  # in nats: a rounding that loses more has broken the linear approximation


def round_parameters(fit: Fit, fitter: Fitter) -> Fit:
    """Return `fit` with no free parameter: exponents and powers are rounded first, and then coefficients."""
    fit = _normalise_parentheses(fit)
    is_coefficient = fit.model.is_coefficient
    for group, code in (~is_coefficient, get_exponent_code()), (is_coefficient, get_coefficient_code()):
        marginal_errors = compute_standard_errors(fit) * (group & is_coefficient)
        while (fit.free & group).any() and fit.is_defined:
            fit = _round_next_parameters(fit, group, code, fitter, marginal_errors)
    return fit


def estimate_coefficients(law: Fit, fitter: Fitter) -> list[tuple[float, float]]:
    """Return the unrounded estimate and the standard error of each coefficient of `law` other than 1 and -1."""
    fit = fitter.free_coefficients(law.expression)
    fit = fitter.converge(replace(fit, free=fit.free & (np.abs(fit.parameters) != 1)))
    return list(zip(fit.parameters[fit.free].tolist(), compute_standard_errors(fit)[fit.free].tolist()))


def compute_standard_errors(fit: Fit) -> np.ndarray:
    """Return the standard error of each parameter, which is 0 unless it is free."""
    errors = np.zeros(len(fit.parameters))
    if fit.free.any() and fit.is_defined:
        order, triangle, _ = _factorise_jacobian(fit, fit.free)
        errors[order] = np.linalg.norm(np.linalg.inv(triangle), axis=1)
    return errors * np.abs(_get_step_units(fit))


def round_exponents_to_grid(fit: Fit, fitter: Fitter) -> Fit:
    """Return `fit` with whole or half exponents and powers, whatever the loss. Its coefficients stay free."""
    fit = _normalise_parentheses(fit)
    group = ~fit.model.is_coefficient
    while (fit.free & group).any() and fit.is_defined:
        start = _round_linearised(fit, group, get_grid_code(), fitter, _MAX_GRID_STEP, np.zeros(len(group)))
        fit = fitter.optimise(start, fit.noise.row_scales, _GRID_ITERATIONS)
    return fitter.converge(fit)


def iter_simple_powers(fit: Fit, fitter: Fitter) -> Iterator[Fit]:
    """Yield `fit` with each free power fixed at each simple value in turn.

    For a small u, noisy rows determine only the product p c in `(1 + c u) ** p`, so rounding p alone is a guess.
    """
    _, _, has_free_power = fit.model.split_parameters(fit.free)
    for index, power in product(np.flatnonzero(has_free_power), _SIMPLE_POWERS):
        parameters, free = fit.parameters.copy(), fit.free.copy()
        coefficients, _, powers = fit.model.split_parameters(parameters)
        children = [child for child in fit.model.factors[index].children if not fit.model.terms[child].is_fixed]
        coefficients[children] *= powers[index] / power
        powers[index] = power
        fit.model.split_parameters(free)[2][index] = False
        yield fitter.optimise(fit.with_parameters(parameters, free), fit.noise.row_scales)


def _normalise_parentheses(fit: Fit) -> Fit:
    """Divide each sum in parentheses by the monomial of its largest term, which determines the other parameters."""
    model = fit.model
    sizes = np.median(np.abs(fit.evaluation.term_values), axis=1)
    pivots = {
        number: max(factor.children, key=sizes.__getitem__)
        for number, factor in enumerate(model.factors)
        if factor.function == IDENTITY and not any(model.terms[index].is_fixed for index in factor.children)
    }
    parameters, free = fit.parameters.copy(), fit.free.copy()
    coefficients, exponents, powers = model.split_parameters(parameters)
    free_coefficients, free_exponents, _ = model.split_parameters(free)
    for number, pivot in reversed(pivots.items()):
        *_, owner, children = model.factors[number]
        scale, shift = abs(coefficients[pivot]), exponents[pivot] * model.sample.is_positive
        coefficients[children] /= scale
        exponents[children] -= shift
        coefficients[owner] *= scale ** powers[number]
        exponents[owner] += shift * powers[number]
        free_coefficients[owner] = True
        free_exponents[[owner, *children]] |= shift != 0
        free_coefficients[pivot] = False
        free_exponents[pivot] &= ~model.sample.is_positive
    return fit.with_parameters(parameters, free)


def _round_next_parameters(
    fit: Fit, group: np.ndarray, code: NumberCode, fitter: Fitter, marginal_errors: np.ndarray
) -> Fit:
    """Round some free parameters of `group` and fit the rest again. If that loses the fit, shorten just one."""
    start = _round_linearised(fit, group, code, fitter, _MAX_LINEAR_STEP, marginal_errors)
    rounded = fitter.optimise(start, fit.noise.row_scales)
    if rounded.noise.residual_length < fit.noise.residual_length + _MAX_LOSS + np.count_nonzero(fit.free):
        return rounded
    order, triangle, _ = _factorise_jacobian(fit, group)
    parameters, free, index = fit.parameters.copy(), fit.free.copy(), order[-1]
    standard_error = abs(_get_step_units(fit)[index] / triangle[-1, -1]) / _CAUTIOUS_PRECISION
    parameters[index] = code.round_estimate(
        parameters[index], standard_error, fit.degrees_of_freedom, marginal_errors[index]
    )
    free[index] = False
    return fitter.optimise(fit.with_parameters(parameters, free), fit.noise.row_scales)


def _get_step_units(fit: Fit) -> np.ndarray:
    return np.where(fit.model.is_coefficient, fit.parameters, 1)  # a coefficient's step is relative


def _round_linearised(
    fit: Fit, group: np.ndarray, code: NumberCode, fitter: Fitter, max_step: float, marginal_errors: np.ndarray
) -> Fit:
    """Round free parameters of `group`, the most certain first, each given the earlier ones (Babai's method).

    Stop where the linear approximation of the fit may no longer hold, and move the other parameters to compensate.
    """
    order, triangle, projections = _factorise_jacobian(fit, group)
    fitter.work += len(fit.residuals) * len(order) ** 2 + _ROUNDING_WORK
    units = _get_step_units(fit)
    steps = np.zeros(len(order))
    roundings: dict[int, float] = {}
    is_linear = True
    for position, index in reversed(list(enumerate(order))):
        diagonal = triangle[position, position]
        steps[position] = (projections[position] - triangle[position] @ steps) / diagonal
        if group[index] and is_linear:
            estimate = fit.parameters[index] + steps[position] * units[index]
            standard_error = abs(units[index] / diagonal)
            roundings[index] = code.round_estimate(
                estimate, standard_error, fit.degrees_of_freedom, marginal_errors[index]
            )
            steps[position] = (roundings[index] - fit.parameters[index]) / units[index]
            is_linear = abs(steps[position]) < max_step

    step = np.zeros(len(fit.parameters))
    step[order] = steps
    free = fit.free.copy()
    free[list(roundings)] = False
    starts = []
    for parameters in fit.model.apply_step(fit.parameters, step), fit.model.apply_step(fit.parameters, step * ~free):
        parameters[list(roundings)] = list(roundings.values())
        starts.append(fit.with_parameters(parameters, free))
    return min(starts, key=lambda start: start.noise.residual_length)


def _factorise_jacobian(fit: Fit, group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return an order of the free parameters, and R and Q'r of the QR factorisation of the Jacobian in that order.

    The most certain parameter of `group` is last. The unit is the standard deviation of the noise.
    """
    indices = np.flatnonzero(fit.free)
    deviation = np.sqrt(fit.residuals @ fit.residuals / fit.degrees_of_freedom + PRECISION**2)
    prior = np.eye(len(indices), len(indices) + 1) / _MAX_STANDARD_ERROR
    system = np.vstack([np.nan_to_num(np.vstack([fit.compute_jacobian(), fit.residuals]).T / deviation), prior])
    reduced = np.linalg.qr(system, mode="r")
    standard_errors = np.linalg.norm(np.linalg.inv(reduced[:-1, :-1]), axis=1)
    order = np.lexsort((-standard_errors, group[indices]))
    reduced = np.linalg.qr(reduced[:, [*order, -1]], mode="r")
    return indices[order], reduced[:-1, :-1], reduced[:-1, -1]
