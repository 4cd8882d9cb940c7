"""The kernels of `m5` against least squares on explicit columns."""

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.learners.base import Task
from kbl.learners.m5.encoding import encode_task
from kbl.learners.m5.kernels.backward_elimination import eliminate_terms
from kbl.learners.m5.kernels.forward_selection import evaluate_term, select_terms
from kbl.learners.m5.kernels.knots import bin_numbers
from kbl.learners.m5.kernels.split_search import score_splits

ROW_COUNT = 90


@pytest.fixture(scope="module", params=[0, 1])
def training_set(request):
    rng = np.random.default_rng(request.param)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=list("abc"))
    frame["soil"] = rng.choice(["clay", "sand", "loam", "peat"], ROW_COUNT)
    frame["w"] = rng.integers(1, 4, ROW_COUNT)
    frame["y"] = (
        2 * frame.a.clip(lower=0) + frame.a / 2 - frame.b + 2 * (frame.soil == "clay") + rng.normal(0, 0.4, ROW_COUNT)
    )
    return encode_task(Task.from_knowledge(kbl.load(frame, weights="w").knowledge), allows_hinges=True)


def compute_columns(training_set, terms):
    columns = np.ones((len(terms) + 1, ROW_COUNT))
    for term, column in zip(terms, columns[1:]):
        evaluate_term(training_set.examples, training_set.layout, term, column)
    return columns.T


def compute_least_squares_error(training_set, terms):
    roots = np.sqrt(training_set.examples.weights)
    matrix, targets = compute_columns(training_set, terms) * roots[:, None], training_set.examples.targets * roots
    return np.square(matrix @ np.linalg.lstsq(matrix, targets)[0] - targets).sum()


def test_each_forward_step_adds_the_best_of_all_terms(training_set):
    examples, layout = training_set.examples, training_set.layout
    bin_weights = np.bincount(examples.bins.ravel(), examples.weights.repeat(examples.bins.shape[1]))
    lower_weights = bin_weights.cumsum() % examples.weights.sum()
    is_supported = (np.minimum(lower_weights, examples.weights.sum() - lower_weights) >= 8) | (lower_weights == 0)
    is_allowed = (is_supported | ~layout.is_numeric[layout.features]).repeat(2)
    penalties = np.where(is_allowed, 0.0, np.inf)

    previous_terms = []
    for term_count in range(1, 5):
        fit = select_terms(examples, layout, penalties, term_count)
        errors = [
            compute_least_squares_error(training_set, [*previous_terms, term]) for term in is_allowed.nonzero()[0]
        ]
        assert fit.squared_error == pytest.approx(min(errors))
        assert fit.basis.T @ fit.term_coordinates == pytest.approx(compute_columns(training_set, fit.terms))
        previous_terms = list(fit.terms)


def test_elimination_gives_the_ridge_solution_of_each_subset(training_set):
    examples = training_set.examples
    fit = select_terms(examples, training_set.layout, training_set.penalties, 10)
    coefficients, _, _ = eliminate_terms(fit, training_set.penalties, 0.0)
    columns = compute_columns(training_set, fit.terms)[:, 1:]
    covariances = np.cov(columns.T, examples.targets, aweights=examples.weights, bias=True)
    ridge = 10 * fit.squared_error / (covariances[-1, -1] * examples.weights.sum() ** 2)

    assert len(fit.terms) >= 3
    for size, row in enumerate(coefficients):
        kept = np.flatnonzero(row)
        gram = covariances[np.ix_(kept, kept)]
        assert len(kept) == size
        assert row[kept] == pytest.approx(
            np.linalg.solve(gram + ridge * np.diag(gram.diagonal()), covariances[kept, -1])
        )


def test_split_on_the_constant_basis_is_the_best_reduction_of_variance(training_set):
    examples, layout = training_set.examples, training_set.layout
    examples = examples._replace(weights=examples.weights * 1e9)  # makes the ridge negligible
    weights = examples.weights
    deviations = examples.targets - np.average(examples.targets, weights=weights)
    basis = np.full((1, ROW_COUNT), weights.sum() ** -0.5)
    gains, is_left = score_splits(examples, layout, basis, deviations, 1.0, 0.0)

    def compute_gain(mask):
        return sum((weights * deviations)[side].sum() ** 2 / weights[side].sum() for side in (mask, ~mask))

    for feature, bins in enumerate(examples.bins.T):
        ranks = bins - layout.starts[feature]
        if layout.is_nominal[feature]:
            masks = [(subset >> ranks) % 2 == 1 for subset in range(1, 2 ** ranks.max())]
        else:
            masks = [ranks <= rank for rank in np.unique(ranks)[:-1]]
        assert gains[feature] == pytest.approx(max(map(compute_gain, masks)))
        assert gains[feature] == pytest.approx(compute_gain(is_left[bins]))


@pytest.mark.parametrize("scale", [1e-305, 1e-9, 1.0, 1e9, 1e305])
def test_knots_bound_their_bins(scale):
    numbers = np.random.default_rng(0).normal(size=300).round(2) * scale
    knots, bins = bin_numbers(numbers, np.ones(300), numbers.argsort(), 12)
    assert 10 <= len(knots) <= 13
    assert np.array_equal(bins, knots.searchsorted(numbers))


def test_few_distinct_numbers_are_their_own_knots():
    numbers = np.array([0.07, 0.08, 0.09, 0.07])
    assert bin_numbers(numbers, np.ones(4), numbers.argsort(), 8)[0].tolist() == [0.07, 0.08, 0.09]
