"""The refinements of a fitted expression: one more term, one more factor, or a function or power of the whole.

The score test ranks thousands of refinements without fitting any.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from kbl.learners.law.expressions import IDENTITY, Factor, Sum, Term, iter_terms, make_constant_term, replace_term
from kbl.learners.law.features import FeatureLibrary
from kbl.learners.law.fitting import Fit, Fitter, fit_monomial
from kbl.learners.law.score_test import ScoreTest
from kbl.learners.law.shapes import FUNCTION_SHAPES, MONOMIAL_SHAPES, Shape

_SHORTLIST_SIZE = 10  # of the monomials at a site, and again of the other features
_NEW_TERMS_PER_SITE = 2  # from each shortlist
_NEW_TERM_TRIAL_COUNT = 4  # over all sites
_NEW_FACTOR_TRIAL_COUNT = 3
_MAX_CORRELATION = 0.95  # between the effects of two features that are both tried
_LENGTH_WEIGHT = 10  # residuals that come from a wrong formula are not independent, so gains overstate the evidence
_MAX_INITIAL_POWER = 3.0
_POWER_LENGTH = 5.0
_OUTER_FUNCTION_LENGTH = 10.0
_OUTER_ARGUMENT = 0.9  # its largest initial magnitude
_SHAPE_WORK = 20  # for each value of a shape, in array elements


class Refinement(NamedTuple):
    kind: str  # refinements compete only with those of their kind
    trial_count: int  # how many of that kind are worth fitting
    gain: float  # predicted, in nats
    feature_length: float
    expression: Sum


def select_refinements(refinements: list[Refinement]) -> Iterator[Sum]:
    """Yield the most promising refinements of each kind."""
    refinements = sorted(refinements, key=lambda item: (item.kind, _LENGTH_WEIGHT * item.feature_length - item.gain))
    for (_, trial_count), group in groupby(refinements, key=lambda item: (item.kind, item.trial_count)):
        yield from (refinement.expression for refinement in islice(group, trial_count))


class _Site(NamedTuple):
    """A quantity in the expression that a feature can multiply, and the scores of the library's features there."""

    sensitivity: np.ndarray  # the derivative of the scaled predictions by the logarithm of the quantity
    gains: np.ndarray
    coefficients: np.ndarray
    monomials: np.ndarray  # the indices of the best features that are monomials
    functions: np.ndarray  # those of the best other features


class Refiner:
    """Proposes the refinements of one fit that are predicted to pay for their features."""

    def __init__(self, fit: Fit, library: FeatureLibrary, fitter: Fitter) -> None:
        self._fit = fit
        self._library = library
        self._fitter = fitter
        self._terms = list(iter_terms(fit.expression))
        self._one = make_constant_term(1, fitter.sample.variable_count)
        self._fixed_one = replace(self._one, is_fixed=True)
        self._test = ScoreTest(fit)

    def iter_refinements(self) -> Iterator[Refinement]:
        fit, model = self._fit, self._fit.model
        adjoints = model.compute_adjoints(fit.parameters, fit.evaluation) * fit.noise.row_scales
        sensitivities = adjoints * fit.evaluation.term_values
        for index, term in enumerate(self._terms):
            if not term.is_fixed:
                site = self._score_site(sensitivities[index])
                yield from self._add_terms(site, index, multiplier=term)
                yield from self._add_factors(site, partial(self._multiply_term, index))
                yield from self._multiply_by_features(site, index)
        for indices in model.root_terms, *(factor.children for factor in model.factors):
            if not all(self._terms[index].is_fixed for index in indices):
                yield from self._add_terms(self._score_site(adjoints[indices[0]]), indices[0], multiplier=self._one)
        if len(model.root_terms) > 1:
            site = self._score_site(sensitivities[model.root_terms].sum(axis=0))
            yield from self._add_factors(site, self._multiply_expression)
        if len(model.terms) > 1:
            yield from self._raise_to_power()
        yield from self._apply_outer_function()

    def _score_site(self, sensitivity: np.ndarray) -> _Site:
        library = self._library
        self._fitter.work += library.values.size * (1 + len(self._test.basis) / 10)
        gains, coefficients = self._test.score_effects(sensitivity, library.values, library.squares)
        ranking = np.argsort(_LENGTH_WEIGHT * library.lengths - gains, kind="stable")
        ranking = ranking[gains[ranking] > library.lengths[ranking]]
        is_monomial = library.is_monomial[ranking]
        shortlists = ranking[is_monomial][:_SHORTLIST_SIZE], ranking[~is_monomial][:_SHORTLIST_SIZE]
        return _Site(sensitivity, gains, coefficients, *shortlists)

    def _add_terms(self, site: _Site, index: int, multiplier: Term) -> Iterator[Refinement]:
        """Yield the expression with `multiplier` times a feature beside term `index`."""
        library = self._library
        for kind, shortlist in ("+ u", site.monomials), ("+ f", site.functions):
            for feature in self._select_distinct_features(shortlist, site.sensitivity):
                # The other parameters have yet to compensate, so the term starts no larger than the residuals.
                effect = site.sensitivity * library.values[feature]
                limit = np.linalg.norm(self._test.residuals) / np.linalg.norm(effect)
                coefficient = np.clip(site.coefficients[feature], -limit, limit) / library.scales[feature]
                terms = self._terms[index], multiplier * library.terms[feature] * coefficient
                expression = replace_term(self._fit.expression, index, terms)
                yield Refinement(kind, _NEW_TERM_TRIAL_COUNT, site.gains[feature], library.lengths[feature], expression)

    def _select_distinct_features(self, features: np.ndarray, sensitivity: np.ndarray) -> np.ndarray:
        effects = self._test.project(self._library.values[features] * sensitivity)
        effects /= np.linalg.norm(effects, axis=1, keepdims=True)
        selected: list[int] = []
        for position, effect in enumerate(effects):
            if (np.abs(effects[selected] @ effect) < _MAX_CORRELATION).all():
                selected.append(position)
        return features[selected[:_NEW_TERMS_PER_SITE]]

    def _add_factors(self, site: _Site, multiply: Callable[[Term, Factor], Sum]) -> Iterator[Refinement]:
        """Yield the expression with the site multiplied by each shape, at its best feature, size and power."""
        for shapes, features in (MONOMIAL_SHAPES, site.monomials), (FUNCTION_SHAPES, site.functions):
            for shape in shapes if len(features) else ():
                scales, logarithms = self._evaluate_shape(shape, features)
                gains, powers = self._test.score_effects(
                    site.sensitivity, logarithms, logarithms**2, is_unit=not shape.has_any_power
                )
                row_features = np.repeat(features, len(scales) // len(features))
                lengths = self._library.lengths[row_features]
                best = (gains - _LENGTH_WEIGHT * lengths).argmax()
                if gains[best] > lengths[best]:
                    argument = self._library.terms[row_features[best]] * scales[best]
                    factor, power = self._build_factor(shape, argument, float(powers[best]))
                    compensation = fit_monomial(self._fitter.sample, -power * logarithms[best], site.sensitivity)
                    expression = multiply(compensation, factor)
                    yield Refinement(shape.name, shape.trial_count, gains[best], lengths[best], expression)

    def _multiply_by_features(self, site: _Site, index: int) -> Iterator[Refinement]:
        """Yield the expression with term `index` multiplied or divided by a feature, as in `x` to `sin(x)`."""
        features, logarithms = self._library.positive_factors
        self._fitter.work += 2 * logarithms.size
        gains, powers = self._test.score_effects(site.sensitivity, logarithms, logarithms**2, is_unit=True)
        lengths = self._library.lengths[features]
        for best in np.argsort(_LENGTH_WEIGHT * lengths - gains, kind="stable")[:_NEW_TERMS_PER_SITE]:
            if gains[best] > lengths[best]:
                (factor,) = self._library.terms[features[best]].factors
                compensation = fit_monomial(self._fitter.sample, -powers[best] * logarithms[best], site.sensitivity)
                expression = self._multiply_term(
                    index, compensation, replace(factor, power=factor.power * powers[best])
                )
                yield Refinement("* f", _NEW_FACTOR_TRIAL_COUNT, gains[best], lengths[best], expression)

    def _evaluate_shape(self, shape: Shape, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficient of u and the logarithm of the shape, for each feature at each of the shape's sizes."""
        values = self._library.values[features]
        magnitudes = np.abs(values)
        by_median = np.outer(1 / np.median(magnitudes, axis=1), shape.medians)
        scales = np.hstack([by_median, np.outer(1 / magnitudes.max(axis=1), shape.extremes)])
        logarithms = np.log(shape.evaluate(scales[:, :, None] * values[:, None])).reshape(scales.size, -1)
        self._fitter.work += _SHAPE_WORK * logarithms.size
        return (scales / self._library.scales[features, None]).ravel(), logarithms

    def _build_factor(self, shape: Shape, argument: Term, power: float) -> tuple[Factor, float]:
        """Return the shape of `argument` raised to about `power`, and the power that it has."""
        if shape.evaluate is np.exp:
            return shape.build_factor(argument * power, self._fixed_one), power
        power = min(max(power, -_MAX_INITIAL_POWER), _MAX_INITIAL_POWER)
        return replace(shape.build_factor(argument, self._fixed_one), power=power), power

    def _multiply_term(self, index: int, monomial: Term, factor: Factor) -> Sum:
        return replace_term(self._fit.expression, index, (self._terms[index] * monomial * factor,))

    def _multiply_expression(self, monomial: Term, factor: Factor) -> Sum:
        return (self._fixed_one * Factor(IDENTITY, tuple(term * monomial for term in self._fit.expression)) * factor,)

    def _raise_to_power(self) -> Iterator[Refinement]:
        """Yield the expression in parentheses with a free power, if it is positive."""
        predictions = self._fit.evaluation.predictions
        logarithms = np.log(predictions[None])
        (gain,), _ = self._test.score_effects(predictions * self._fit.noise.row_scales, logarithms, logarithms**2)
        if gain > _POWER_LENGTH:
            factor = Factor(IDENTITY, self._fit.expression, has_free_power=True)
            yield Refinement("power", 1, gain, _POWER_LENGTH, (self._one * factor,))

    def _apply_outer_function(self) -> Iterator[Refinement]:
        """Yield `f(c * expression) / c`. To third order, asin adds a cube and tanh subtracts one."""
        predictions = self._fit.evaluation.predictions
        scale = _OUTER_ARGUMENT / np.abs(predictions).max()
        cubes = (scale * predictions[None]) ** 3
        (gain,), (coefficient,) = self._test.score_effects(self._fit.noise.row_scales, cubes, cubes**2)
        if gain > _OUTER_FUNCTION_LENGTH:
            factor = Factor("asin" if coefficient > 0 else "tanh", tuple(term * scale for term in self._fit.expression))
            yield Refinement("outer", 1, gain, _OUTER_FUNCTION_LENGTH, (self._one * factor * (1 / scale),))
