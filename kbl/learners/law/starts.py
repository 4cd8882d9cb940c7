"""Starting expressions for the search, each from a linear regression on a transform of the target."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from kbl.learners.law.differentiation import evaluate_expression
from kbl.learners.law.expressions import IDENTITY, Factor, Sum, Term, make_constant_term, make_monomial
from kbl.learners.law.features import FeatureLibrary, build_product_library
from kbl.learners.law.fitting import fit_monomial
from kbl.learners.law.sample import Sample
from kbl.learners.law.scoring import PRECISION
from kbl.learners.law.subset_selection import iter_eliminations, iter_selections

_MAX_FACTORS = 3
_MAX_FACTOR_POWER = 4
_MAX_SELECTED_TERMS = 20
_MAX_EXACT_TERMS = 12
_MAX_INEXACT_TERMS = 4  # a longer sum approximates any smooth function, and leads to no law
_MIN_ROWS_PER_TERM = 3
_MIN_RELATIVE_SUM = 0.25  # of the median: nearer to 0, a power of the sum is far from linear
_OUTER_POWERS = (-1.0, 0.5, -0.5)
_MAX_CURVATURE_SHARES = (0, 0.05, 0.15, 0.4)  # of the largest curvature, for the variables of a common factor
_LENGTH_PENALTY = 0.05  # by which each nat of a sum's length must lower the logarithm of its error


def iter_starts(sample: Sample, library: FeatureLibrary, row_scales: np.ndarray) -> Iterator[Sum]:
    """Yield products, exponentials and powers of sums. `row_scales` weigh the residuals of the target."""
    yield from _iter_products(sample, library)
    yield from _iter_exponentials(sample, library)
    yield from _iter_sums(sample, library, row_scales, _OUTER_POWERS)
    yield from _iter_sums(sample, build_product_library(library), row_scales, powers=())


def fit_product(sample: Sample, factors: tuple[Factor, ...] = ()) -> Term:
    """Return `factors` times the monomial that best fits the target's magnitude on a logarithmic scale."""
    product = replace(make_constant_term(1, sample.variable_count), factors=factors)
    values = evaluate_expression((product,), sample)
    logarithms, row_scales = _get_logarithmic_target(sample)
    monomial = fit_monomial(sample, logarithms - _compute_log_magnitudes(values), row_scales)
    return product * monomial * np.copysign(1, sample.weights @ (sample.target * np.sign(values)))


def _iter_products(sample: Sample, library: FeatureLibrary) -> Iterator[Sum]:
    """Yield power laws with one further factor after another, selected on a logarithmic scale."""
    (features,) = np.nonzero(library.is_factor_base)
    for selected, coefficients in _iter_logarithmic_fits(sample, _compute_log_magnitudes(library.values[features])):
        powers = coefficients.round()
        if not 0 < abs(powers[-1]) <= _MAX_FACTOR_POWER:
            return
        bases = (library.terms[feature].factors[0] for feature in features[selected])
        yield (fit_product(sample, tuple(replace(base, power=power) for base, power in zip(bases, powers) if power)),)


def _iter_exponentials(sample: Sample, library: FeatureLibrary) -> Iterator[Sum]:
    """Yield power laws times the exponential of a growing sum of features, selected on a logarithmic scale."""
    for features, coefficients in _iter_logarithmic_fits(sample, library.values):
        scaled = coefficients / library.scales[features]
        argument = tuple(library.terms[feature] * value for feature, value in zip(features, scaled))
        yield (fit_product(sample, (Factor("exp", argument),)),)


def _iter_logarithmic_fits(sample: Sample, candidates: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield more and more rows of `candidates` that add to a power law's logarithm, with their coefficients."""
    logarithms, row_scales = _get_logarithmic_target(sample)
    candidates, target = candidates * row_scales, logarithms * row_scales
    required = sample.log_design[np.append(True, sample.is_positive)] * row_scales
    selected: list[int] = []
    for index in islice(iter_selections(candidates, target, required), _MAX_FACTORS):
        selected = [*selected, index]
        yield selected, np.linalg.lstsq(np.vstack([candidates[selected], required]).T, target)[0][: len(selected)]


def _iter_sums(
    sample: Sample, library: FeatureLibrary, row_scales: np.ndarray, powers: tuple[float, ...]
) -> Iterator[Sum]:
    """Yield `m * (a sum of features) ** p` for some common factors m, where p is 1 or one of `powers`."""
    for common_factor in _list_common_factors(sample):
        common_values = evaluate_expression((common_factor,), sample)
        quotients = sample.target / common_values
        if terms := _fit_sparse_sum(library, quotients, common_values * row_scales):
            yield tuple(common_factor * term for term in terms)
        for power in powers if (quotients > 0).all() else ():
            sums = quotients ** (1 / power)
            slopes = common_values * np.maximum(sums, _MIN_RELATIVE_SUM * np.median(sums)) ** (power - 1)
            if terms := _fit_sparse_sum(library, sums, slopes * row_scales):
                yield (common_factor * Factor(IDENTITY, terms, power),)


def _list_common_factors(sample: Sample) -> list[Term]:
    """Return monomials that may divide the target, from a quadratic fit on logarithmic scales.

    A variable that occurs only in such a factor has no second derivative there.
    """
    logarithms, row_scales = _get_logarithmic_target(sample)
    centred = sample.log_design[1:] * sample.is_positive[:, None]
    count = sample.variable_count
    first, second = np.triu_indices(count)
    design = np.vstack([sample.log_design[:1], centred, centred[first] * centred[second]])
    solution = np.linalg.lstsq((design * row_scales).T, logarithms * row_scales)[0]
    exponents = np.round(2 * solution[1 : 1 + count]) / 2
    effects = np.zeros((count, count))
    effects[first, second] = effects[second, first] = solution[1 + count :] * design[1 + count :].std(axis=1)
    curvatures = np.linalg.norm(effects, axis=1)
    parts = {tuple(np.where(curvatures < share * curvatures.max(), exponents, 0)) for share in _MAX_CURVATURE_SHARES}
    return [make_monomial(part, np.copysign(1, np.median(sample.target))) for part in sorted(parts)]


def _fit_sparse_sum(library: FeatureLibrary, target: np.ndarray, row_scales: np.ndarray) -> Sum:
    """Return a short sum of features: select too many, and then eliminate backwards."""
    row_scales = row_scales / np.abs(row_scales).max()
    candidates, target = library.values * row_scales, target * row_scales
    if not np.isfinite(target @ target):
        return ()
    # With the affine features in place, the selection sees curvature, in which the others differ.
    selected = np.flatnonzero(library.is_affine).tolist()
    max_count = min(_MAX_SELECTED_TERMS, len(target) // _MIN_ROWS_PER_TERM - len(selected))
    selected += islice(iter_selections(candidates, target, candidates[selected]), max(max_count, 0))
    models = [
        model
        for model in iter_eliminations(candidates, target, selected)
        if len(model.selected) <= (_MAX_EXACT_TERMS if model.relative_error < PRECISION else _MAX_INEXACT_TERMS)
    ]
    if not models:
        return ()
    features, coefficients, _ = min(
        models,
        key=lambda model: (
            np.log(model.relative_error + PRECISION) + _LENGTH_PENALTY * library.lengths[model.selected].sum()
        ),
    )
    return tuple(library.terms[index] * (value / library.scales[index]) for index, value in zip(features, coefficients))


def _get_logarithmic_target(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return the logarithms of the target's magnitudes, and row scales that discount those that noise may swamp."""
    magnitudes = np.abs(sample.target)
    reliability = np.minimum(magnitudes / (np.median(magnitudes) or sample.target_scale), 1)
    return _compute_log_magnitudes(magnitudes), np.sqrt(sample.relative_weights) * reliability


def _compute_log_magnitudes(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(values) + (values == 0))
