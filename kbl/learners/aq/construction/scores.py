"""Additive scores: short weighted sums, each of which separates two classes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kbl.learners.aq.construction.candidates import CandidateAttribute
from kbl.learners.aq.construction.logistic_regression import LogisticProblem
from kbl.learners.aq.construction.sample import Sample
from kbl.learners.aq.construction.score_rounding import round_coefficients
from kbl.learners.aq.construction.score_terms import Term
from kbl.model.attributes import Attribute
from kbl.model.columns import Array, Mask
from kbl.model.formulas import Formula, Operand, make_sum

MAX_SCORES = 12

_MAX_MAGNITUDE = 1e100  # a term with a larger value is left out, because its square could overflow
_MIN_SCALE = 1e-100  # a term that varies less is constant


class PairFit(NamedTuple):
    """The additive model of two classes."""

    rows: Mask  # the examples of the two classes
    log_odds: Array  # of those examples
    term_count: int
    score: CandidateAttribute | None  # None if the model reads fewer than two attributes, which rules can test directly
    omitted_attributes: list[Attribute]  # those with a probe that would improve the model by more than its cost


def fit_class_pairs(sample: Sample, terms: Sequence[Term], probes: Sequence[Term]) -> Iterator[PairFit]:
    """Yield a model of `terms` for each of the most confusable pairs of classes. `probes` are tested and not added."""
    all_terms = [*terms, *probes]
    if not terms:
        return
    values = np.array([sample.evaluate_operand(term.operand) for term in all_terms])
    values[~(np.abs(values).max(axis=1) < _MAX_MAGNITUDE)] = 0
    is_selector = np.array([term.is_selector for term in all_terms])
    is_probe = np.arange(len(all_terms)) >= len(terms)
    costs = np.array([term.cost for term in all_terms])

    for positive, negative in _choose_class_pairs(sample, values[: len(terms)], is_selector[: len(terms)]):
        rows = (sample.labels == positive) | (sample.labels == negative)
        standardized, scales = _standardize_terms(values[:, rows], is_selector)
        problem = LogisticProblem(standardized, sample.labels[rows] == positive, sample.weights[rows])
        model = problem.select_terms(np.where(is_probe, np.inf, costs))
        indices = model.term_indices
        score = None
        if len(indices) > 1:
            coefficients = round_coefficients(model, scales[indices], is_selector[indices])
            weighted_terms = list(zip(coefficients, [terms[index] for index in indices], strict=True))
            score = _build_score(sample, positive, negative, weighted_terms)
        is_significant = is_probe & (problem.compute_score_statistics(model) > costs)
        omitted_attributes = [all_terms[index].attribute for index in np.flatnonzero(is_significant)]
        yield PairFit(rows, problem.compute_log_odds(model), len(indices), score, omitted_attributes)


def _standardize_terms(values: Array, is_selector: Mask) -> tuple[Array, Array]:
    """Return the centred terms and their divisors. Two standard deviations of a number compare to a selector's 1."""
    centred = values - values.mean(axis=1, keepdims=True)
    deviations = np.sqrt(np.einsum("ij,ij->i", centred, centred) / values.shape[1])
    is_constant = (deviations < _MIN_SCALE) | (values == values[:, :1]).all(axis=1)
    scales = np.where(is_selector | is_constant, 1, 2 * deviations)
    centred *= np.where(is_constant, 0, 1 / scales)[:, None]
    return centred, scales


def _choose_class_pairs(sample: Sample, values: Array, is_selector: Mask) -> list[tuple[int, int]]:
    """Return at most as many pairs as there are classes: those that a nearest-centroid classifier confuses most."""
    class_count = sample.class_count
    memberships = (sample.labels[:, None] == np.arange(class_count)) * sample.weights[:, None]
    class_weights = memberships.sum(axis=0)
    pairs = list(zip(*np.triu_indices(class_count, 1), strict=True))
    if len(pairs) > class_count:
        standardized, _ = _standardize_terms(values, is_selector)
        centroids = standardized @ memberships / class_weights
        distances = (centroids**2).sum(axis=0) - 2 * standardized.T @ centroids  # less a constant for each example
        confusions = memberships.T @ (distances.argmin(axis=1)[:, None] == np.arange(class_count))
        confusions += confusions.T
        pairs = sorted(pairs, key=lambda pair: -confusions[pair])[: min(class_count, MAX_SCORES)]
    return [
        (int(first), int(second)) if class_weights[first] < class_weights[second] else (int(second), int(first))
        for first, second in pairs
    ]


def _build_score(
    sample: Sample, positive: int, negative: int, weighted_terms: Sequence[tuple[float, Term]]
) -> CandidateAttribute | None:
    """Return the sum as the parser would build it from its text. It rises with the class that its name has first."""
    if len({term.attribute.name for factor, term in weighted_terms if factor}) < 2:
        return None
    added = [_multiply(factor, term.operand) for factor, term in weighted_terms if factor > 0]
    subtracted = [_multiply(-factor, term.operand) for factor, term in weighted_terms if factor < 0]
    if not added:  # a sum reads better without a leading minus
        added, subtracted = subtracted, added
        positive, negative = negative, positive
    formula = make_sum(added[0], [*(("+", term) for term in added[1:]), *(("-", term) for term in subtracted)])
    return CandidateAttribute(_make_score_name(sample, positive, negative), formula)


def _make_score_name(sample: Sample, positive: int, negative: int) -> str:
    positive_name, negative_name = sample.class_names[positive], sample.class_names[negative]
    if positive_name is None:
        return f"score_not_{negative_name}"
    return f"score_{positive_name}" if sample.class_count == 2 else f"score_{positive_name}_vs_{negative_name}"


def _multiply(factor: float, operand: Operand) -> Operand:
    return operand if factor == 1 else Formula("*", (factor, operand))
