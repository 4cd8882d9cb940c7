"""The standard curves of one variable, such as a decay or a peak, as starting expressions for the search.

Refinement rarely reaches them: on noisy rows, a power law with a few free exponents imitates each step on the way.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from kbl.learners.law.differentiation import evaluate_expression
from kbl.learners.law.expressions import IDENTITY, Factor, Sum, Term, make_constant_term, make_monomial
from kbl.learners.law.sample import Sample

_MAX_ROUGHNESS = 0.25  # of a curve; it is 1 if the variable says nothing about the target
_RATES = np.array([0.5, 1.5, 4, 10, 25])  # of an exponential, over the range of its variable
_CENTRE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_PEAK_WIDTHS = np.array([0.02, 0.06, 0.15, 0.4])  # relative to the range
_PERIOD_COUNTS = np.arange(1, 10, 0.5)  # over the range
_PHASES = np.array([1, 3, 5]) * np.pi / 6


def iter_curves(sample: Sample) -> Iterator[Sum]:
    """Yield each family's best member on a grid, with and without a constant, if one variable determines the target."""
    roughness = {index: _compute_roughness(sample, index) for index in np.flatnonzero(~sample.is_indicator).tolist()}
    index = min(roughness, key=roughness.__getitem__, default=None)
    if index is None or not roughness[index] < _MAX_ROUGHNESS:
        return
    constant = make_constant_term(1, sample.variable_count)
    for family in _iter_families(sample, index):
        members = [(terms, np.array([evaluate_expression((term,), sample) for term in terms])) for terms in family]
        yield from _fit_best_member(sample, members)
        yield from _fit_best_member(
            sample, [((*terms, constant), np.vstack([values, np.ones(len(sample))])) for terms, values in members]
        )


def _compute_roughness(sample: Sample, index: int) -> float:
    """Return the variance of the target between rows that are adjacent in variable `index`, over its total variance."""
    target = sample.target[sample.columns[index].argsort(kind="stable")] / sample.target_scale
    return float(np.mean(np.diff(target) ** 2) / (2 * target.var()))


def _iter_families(sample: Sample, index: int) -> Iterator[list[Sum]]:
    """Yield the members of each family of curves. The coefficients of their outer terms are 1."""
    column = sample.columns[index]
    x = make_monomial(np.eye(sample.variable_count)[index])
    inverse = make_monomial(-np.eye(sample.variable_count)[index])
    one = make_constant_term(1, sample.variable_count)
    fixed_one = replace(one, is_fixed=True)
    rates = np.concatenate([-_RATES, _RATES]) / np.ptp(column)
    centres = np.quantile(column, _CENTRE_QUANTILES)

    def exp(argument: Term) -> Term:
        return one * Factor("exp", (argument,))

    def saturate(argument: Term) -> Term:
        return one * Factor(IDENTITY, (fixed_one, argument), power=-1)

    yield [(exp(x * rate),) for rate in rates]
    yield [(exp(x * first), exp(x * second)) for first, second in combinations(rates[rates < 0], 2)]
    yield [(saturate(exp(x * rate) * np.exp(-rate * centre)),) for rate, centre in product(rates, centres)]  # logistic

    squares = [
        one * Factor(IDENTITY, (replace(x, is_fixed=True), one * -centre), power=2) * width**-2
        for centre in column[[sample.target.argmin(), sample.target.argmax()]]
        for width in _PEAK_WIDTHS * np.ptp(column)
    ]
    yield [(exp(square * -1),) for square in squares]  # Gaussian
    yield [(saturate(square),) for square in squares]  # Lorentzian

    frequencies = 2 * np.pi * _PERIOD_COUNTS / np.ptp(column)
    envelope = exp(x * rates[1])
    yield [(envelope * Factor("cos", (x * rate, one * phase)),) for rate, phase in product(frequencies, _PHASES)]

    if sample.is_positive[index]:
        yield [(one * Factor("log", (replace(x, is_fixed=True),)),)]
        yield [(exp(inverse * (rate * column.min() * column.max())),) for rate in rates]  # Arrhenius
        yield [(saturate(inverse * centre),) for centre in centres]  # Michaelis–Menten
        yield [(saturate(inverse * inverse * centre**2),) for centre in centres]  # Hill


def _fit_best_member(sample: Sample, members: list[tuple[Sum, np.ndarray]]) -> Iterator[Sum]:
    """Yield the one of `members` that linear regression on its terms' values fits best, unless all overflow."""
    row_scales = np.sqrt(sample.relative_weights) / sample.target_scale
    target = sample.target * row_scales
    fits = []
    for terms, values in members:
        scales = np.abs(values * row_scales).max(axis=1)
        design = values * row_scales / scales[:, None]
        if np.isfinite(design).all():
            solution = np.linalg.lstsq(design.T, target)[0]
            fits.append((np.linalg.norm(target - solution @ design), terms, solution / scales))
    if fits:
        _, terms, coefficients = min(fits, key=lambda fit: fit[0])
        yield tuple(term * coefficient for term, coefficient in zip(terms, coefficients))
