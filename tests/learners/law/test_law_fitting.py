"""The numerical parts of law, against independent answers."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from kbl.learners.law.differentiation import ParametricExpression
from kbl.learners.law.expressions import FUNCTIONS, Factor, make_monomial
from kbl.learners.law.fitting import Fitter
from kbl.learners.law.sample import Sample
from kbl.learners.law.score_test import ScoreTest

COLUMNS = np.random.default_rng(0).uniform(1, 2, (2, 80))
NOISE = np.random.default_rng(1).normal(0, 0.01, 80)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_derivatives_match_finite_differences(function):
    argument = make_monomial([1, -1], 0.2), make_monomial([0, 0.5], 0.1)
    expression = make_monomial([2, 1], 3) * Factor(function, argument, 2.0), make_monomial([-1, 0], -1)
    model = ParametricExpression(expression, Sample(COLUMNS, NOISE, np.ones(80)))
    parameters = model.initial_parameters
    jacobian = model.compute_jacobian(parameters, model.evaluate(parameters), np.ones(80))
    for row, step in zip(jacobian[:-1], 1e-6 * np.eye(len(parameters))):
        above, below = (model.evaluate(model.apply_step(parameters, sign * step)).predictions for sign in (1, -1))
        np.testing.assert_allclose(row, (above - below) / 2e-6, atol=1e-6)


def test_the_optimum_is_that_of_scipy():
    target = 3 * COLUMNS[0] ** 1.3 / COLUMNS[1] + NOISE
    fitter = Fitter(Sample(COLUMNS, target, np.ones(80)))
    fit = fitter.optimise(fitter.relax((make_monomial([0, 0]),)), np.ones(80))
    expected, _ = curve_fit(lambda x, c, a, b: c * x[0] ** a * x[1] ** b, COLUMNS, target, [1, 0, 0])
    np.testing.assert_allclose(fit.parameters, expected, rtol=1e-4)


def test_the_score_test_is_exact_for_a_linear_model():
    target = 2 * COLUMNS[0] + 0.02 * COLUMNS[1] ** 3 + NOISE
    fitter = Fitter(Sample(COLUMNS, target, np.ones(80)))
    fit = fitter.free_coefficients((make_monomial([1, 0], 2),))
    scales, cubes = fit.noise.row_scales, COLUMNS[1:] ** 3
    _, (coefficient,) = ScoreTest(fit).score_effects(scales, cubes, cubes**2)
    expected = np.linalg.lstsq((np.vstack([COLUMNS[0], cubes]) * scales).T, target * scales)[0]
    assert coefficient == pytest.approx(expected[1])
