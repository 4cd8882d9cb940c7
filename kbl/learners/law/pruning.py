"""The removal of terms and factors that do not pay for their description length."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kbl.learners.law.expressions import Sum, iter_terms, replace_term
from kbl.learners.law.fitting import Fit, Fitter

_TRIAL_ITERATIONS = 8


def prune(fit: Fit, fitter: Fitter) -> Fit:
    """Return `fit` after backward elimination."""
    for expression in _iter_reductions(fit):
        reduced = fitter.optimise(fitter.relax(expression), fit.noise.row_scales, _TRIAL_ITERATIONS)
        if reduced.length < fit.length or (fit.is_exact and reduced.is_exact):
            return prune(fitter.converge(reduced), fitter)
    return fit


def _iter_reductions(fit: Fit) -> Iterator[Sum]:
    """Yield the expression without each term, the smallest first, and then without each factor."""
    model = fit.model
    terms = list(iter_terms(fit.expression))
    sums = [model.root_terms, *(factor.children for factor in model.factors)]
    removable = [
        index
        for indices in sums
        if len(indices) > 1 and not all(terms[i].is_fixed for i in indices)
        for index in indices
    ]
    sensitivities = model.compute_adjoints(fit.parameters, fit.evaluation) * fit.evaluation.term_values
    sizes = np.linalg.norm(sensitivities * fit.noise.row_scales, axis=1)
    for index in sorted(removable, key=sizes.__getitem__):
        yield replace_term(fit.expression, index, ())
    _, _, powers = model.split_parameters(fit.parameters)
    for index, term in enumerate(terms):
        factor_indices = [number for number, factor in enumerate(model.factors) if factor.owner == index]
        for factor, factor_index in zip(term.factors, factor_indices):
            typical_value = np.median(fit.evaluation.bases[factor_index] ** powers[factor_index])
            others = tuple(other for other in term.factors if other is not factor)
            yield replace_term(fit.expression, index, (replace(term, factors=others) * typical_value,))
