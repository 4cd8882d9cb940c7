"""Curve fitting: the polynomial of the lowest degree that held-out rows support."""

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from kbl.learners.law.differentiation import evaluate_expression
from kbl.learners.law.expressions import IDENTITY, Factor, Term, make_constant_term, make_monomial
from kbl.learners.law.features import iter_exponent_vectors
from kbl.learners.law.fitting import Fit, Fitter
from kbl.learners.law.rounding import round_parameters
from kbl.learners.law.sample import Sample
from kbl.learners.law.scoring import PRECISION
from kbl.learners.law.subset_selection import iter_eliminations
from kbl.model.traces import Step, StepRow, StepTable

_MAX_TERMS = 130  # a cubic in 7 variables has 120
_SPARE_ROWS = 2  # beyond one for each term
_MAX_OFFSET = 20  # in ranges: the powers of a variable that lies further from 0 are almost collinear


class _Validation(NamedTuple):
    degree: int
    terms: list[Term]
    error: float  # the mean squared error on held-out rows, relative to the target's scale
    standard_error: float  # of `error`


def fit_polynomial(sample: Sample, max_degree: int) -> tuple[Fit, Step]:
    """Return the polynomial of the lowest degree whose held-out error is within one standard error of the least."""
    validations = []
    terms: list[Term] = []
    for degree in range(max_degree + 1):
        terms = terms + (new_terms := _list_terms(sample, degree))
        if degree and not (new_terms and len(terms) <= min(_MAX_TERMS, len(sample) - _SPARE_ROWS)):
            break
        validations.append(_Validation(degree, terms, *_cross_validate(terms, sample)))
    best = min(validations, key=lambda validation: validation.error)
    max_error = best.error + best.standard_error + PRECISION**2
    chosen = next((validation for validation in validations if validation.error <= max_error), best)
    return _fit_terms(chosen.terms, sample), _make_step(validations, chosen, sample)


def _list_terms(sample: Sample, degree: int) -> list[Term]:
    """Return the monomials of this total `degree`. A variable that lies far from 0 is shifted by a round number."""
    one = make_constant_term(1, sample.variable_count)
    shifts = {}
    for index, column in enumerate(sample.columns):
        if abs(column.mean()) > _MAX_OFFSET * np.ptp(column):
            centre = round(column.mean(), -math.floor(math.log10(np.ptp(column))))
            variable = make_monomial(np.eye(sample.variable_count)[index])
            shifts[index] = replace(variable, is_fixed=True), replace(one * -centre, is_fixed=True)
    terms = []
    for exponents in islice(iter_exponent_vectors(sample.variable_count, degree), _MAX_TERMS + 1):
        if (exponents[sample.is_indicator] <= 1).all():
            factors = tuple(Factor(IDENTITY, shifts[index], exponents[index]) for index in shifts if exponents[index])
            exponents[list(shifts)] = 0
            terms.append(replace(make_monomial(exponents), factors=factors))
    return terms


def _build_system(terms: list[Term], sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weighted values of `terms` scaled to at most 1, those scales, and the weighted target."""
    row_scales = np.sqrt(sample.relative_weights) / sample.target_scale
    values = np.array([evaluate_expression((term,), sample) for term in terms]) * row_scales
    scales = np.abs(values).max(axis=1)
    return np.nan_to_num(values / scales[:, None], posinf=0, neginf=0), scales, sample.target * row_scales


def _cross_validate(terms: list[Term], sample: Sample) -> tuple[float, float]:
    """Return the mean and its standard error of the squared leave-one-out errors, which need only one fit."""
    values, _, target = _build_system(terms, sample)
    basis = orth(values.T)
    leverages = np.einsum("ij,ij->i", basis, basis)
    squares = np.nan_to_num(((target - basis @ (target @ basis)) / (1 - leverages)) ** 2)
    return float(squares.mean()), float(squares.std() / math.sqrt(len(sample)))


def _fit_terms(terms: list[Term], sample: Sample) -> Fit:
    """Return the polynomial with rounded coefficients, without the terms that gain less than 2 nats of likelihood."""
    values, scales, target = _build_system(terms, sample)
    selected, coefficients, _ = min(
        iter_eliminations(values, target, np.flatnonzero(values.any(axis=1)).tolist()),
        key=lambda model: len(sample) * np.log(model.relative_error + PRECISION) + 2 * len(model.selected),
    )
    fitter = Fitter(sample)
    expression = tuple(terms[index] * (value / scales[index]) for index, value in zip(selected, coefficients))
    return round_parameters(fitter.free_coefficients(expression), fitter)


def _make_step(validations: list[_Validation], chosen: _Validation, sample: Sample) -> Step:
    def make_row(validation: _Validation) -> StepRow:
        rmse = math.sqrt(validation.error) * sample.target_scale
        cells = validation.degree, len(validation.terms), f"{rmse:.3g}"
        return StepRow(cells, "chosen" if validation is chosen else None)

    table = StepTable.from_items(["degree", "terms", "held-out RMSE"], validations, make_row)
    text = f"Degree {chosen.degree} is the lowest that held-out rows support:"
    return Step("degree", text, {"degree": chosen.degree}, table=table)
