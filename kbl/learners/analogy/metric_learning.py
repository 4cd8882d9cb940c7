"""The weights of the distance, by neighbourhood components analysis (Goldberger and others, 2004) for one weight each.

A case votes with its weight times exp(-distance). The weights start from each measure's relevance, and move so that the
votes of the other cases predict each of a sample of cases better.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from scipy.optimize import minimize

from kbl.learners.analogy.case_base import CaseBase
from kbl.learners.analogy.distance import MISMATCH, PROFILE, MeasureWeights, Scale, SymbolScale
from kbl.learners.analogy.neighbours import NeighbourIndex
from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress

_MAX_SAMPLE_SIZE = 1500
_MAX_TENSOR_SIZE = 8_000_000  # sampled cases times candidates times measures
_MIN_PAIR_COUNT = 5000  # on which the mean of each measure is taken
_CANDIDATE_COUNT = 40  # the nearest cases, among which the votes are fitted
_MAX_ITERATIONS = 25
_PENALTY = 2.0  # on the squared logarithm of each weight's change, beside a loss of up to about 1 for each case
_MISMATCH_SHARE = 0.2  # of an attribute's first weight
_START_DISTANCE = 10.0  # the mean between two random cases
_RELEVANCE_BIN_COUNT = 8
_WEIGHT_DIGITS = 3
_MAX_LOG_CHANGE = 8.0
_MIN_UNIT = 1e-290  # the weight of a measure with a smaller mean could overflow
_OUTLIER_QUANTILE, _OUTLIER_FACTOR = 0.8, 50  # a difference counts in the mean as at most this multiple of the quantile
_MAX_MEASURE = 1e6  # times its first weight; a case at that distance has no vote


def learn_weights(cases: CaseBase, scales: Mapping[str, Scale]) -> dict[str, MeasureWeights]:
    """Return the weights of each attribute. One that is the same in all cases gets none."""
    if len(cases) < 2 or not scales:
        return {}
    keys = [(name, measure) for name, scale in scales.items() for measure in scale.measures]
    cells = {name: scale.encode(cases.table[name]) for name, scale in scales.items()}
    rng = np.random.default_rng(0)
    sample_size = min(_MAX_SAMPLE_SIZE, _MAX_TENSOR_SIZE // (_CANDIDATE_COUNT * len(keys)) + 1)
    sample = np.sort(rng.permutation(len(cases))[:sample_size])
    answers = _standardise_answers(cases)

    def iter_measures(first: Array, second: Array) -> Iterator[Array]:
        for name, measure in keys:
            if isinstance(scale := scales[name], SymbolScale) and measure == PROFILE:
                yield scale.compute_held_out_profile(first, second)  # or else rare values would seem to predict well
            else:
                yield scale.compute_measure(measure, cells[name][first], cells[name][second])

    def group_weights(weights: Array) -> dict[str, MeasureWeights]:
        grouped: dict[str, dict[str, float]] = defaultdict(dict)
        for (name, measure), weight in zip(keys, weights.tolist()):
            if weight > 0:
                grouped[name][measure] = float(f"{weight:.{_WEIGHT_DIGITS}g}")
        return dict(grouped)

    random_pairs = _sample_pairs(len(cases), rng)
    units = np.array([_compute_unit(measure) for measure in iter_measures(*random_pairs)])
    relevance = {name: _compute_relevance(cells[name], answers, cases.weights) for name in scales}
    start = np.array([relevance[name] * (_MISMATCH_SHARE if measure == MISMATCH else 1) for name, measure in keys])
    start = np.divide(start * _START_DISTANCE / start.sum(), units, out=np.zeros(len(keys)), where=units > _MIN_UNIT)

    index = NeighbourIndex(cases, scales, group_weights(start))
    candidates = index.find_neighbours(cases.table.take(sample), _CANDIDATE_COUNT + 1).indices
    self_votes = (candidates == sample[:, None]) * np.minimum(cases.weights[sample], 1)[:, None]
    report_progress("learning the distance")
    measures = np.stack([*iter_measures(sample[:, None], candidates)], axis=-1) * start
    changes = _fit_changes(
        measures=measures.clip(max=_MAX_MEASURE).astype(np.float32),
        vote_weights=cases.weights[candidates] - self_votes,
        candidate_answers=answers[candidates],
        answers=answers[sample],
        case_weights=cases.weights[sample],
    )
    return group_weights(start * _get_factors(changes))


def _compute_unit(differences: Array) -> float:
    """Return the mean of `differences`, which a few outliers such as a code 999999 do not dominate."""
    if not differences.any():
        return 0.0
    limit = _OUTLIER_FACTOR * np.quantile(differences[differences > 0], _OUTLIER_QUANTILE)
    return float(differences.clip(max=limit).mean())


def _sample_pairs(case_count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the indices of random pairs, in which every case occurs."""
    first = np.resize(np.arange(case_count), max(case_count, _MIN_PAIR_COUNT))
    return first, rng.permutation(first)


def _get_factors(changes: Array) -> Array:
    """Return each weight's factor. The last change is common to all."""
    factors: Array = np.exp(changes[:-1] + changes[-1])
    return factors


def _standardise_answers(cases: CaseBase) -> Array:
    """Return the answers with a total variance of 1."""
    centred = cases.answers - np.average(cases.answers, axis=0, weights=cases.weights)
    centred /= np.abs(centred).max() or 1
    return (centred / (np.sqrt(np.average(np.square(centred).sum(axis=1), weights=cases.weights)) or 1)).astype(
        np.float32
    )


def _compute_relevance(cells: Array, answers: Array, weights: Array) -> float:
    """Return the root of the share of the answers' variance that the cells' values or quantile ranges explain."""
    codes = np.unique(cells, return_inverse=True)[1]
    if cells.dtype.kind == "f" and codes.max() >= _RELEVANCE_BIN_COUNT:
        ranks = np.cumsum(np.bincount(codes, weights))[codes] / weights.sum()
        codes = np.where(np.isnan(cells), _RELEVANCE_BIN_COUNT + 1, ranks * _RELEVANCE_BIN_COUNT).astype(int)
    totals = np.bincount(codes, weights)
    squares = np.square([np.bincount(codes, weights * column) for column in answers.T]).sum(axis=0)
    explained = (squares[totals > 0] / totals[totals > 0]).sum() - (np.count_nonzero(totals) - 1)  # less that of chance
    return float(np.sqrt(max(explained, 1) / weights.sum()))


def _fit_changes(
    measures: Array, vote_weights: Array, candidate_answers: Array, answers: Array, case_weights: Array
) -> Array:
    """Minimise the squared error of each sampled case's mean answer by vote, plus the penalty."""
    flat_measures = measures.reshape(-1, measures.shape[-1])
    with np.errstate(divide="ignore"):
        log_weights = np.log(vote_weights)

    def compute_loss(changes: Array) -> tuple[float, Array]:
        factors = _get_factors(changes)
        scores = log_weights - (flat_measures @ factors.astype(np.float32)).reshape(log_weights.shape)
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
        means = (shares[:, None, :] @ candidate_answers)[:, 0]
        errors = means - answers
        alignments = (candidate_answers @ errors[:, :, None])[:, :, 0] - (means * errors).sum(axis=1, keepdims=True)
        slopes = (-2 * case_weights[:, None] * shares * alignments).astype(np.float32)
        gradient = slopes.ravel() @ flat_measures * factors
        loss = case_weights @ np.square(errors).sum(axis=1) + _PENALTY * np.square(changes).sum()
        return loss, np.append(gradient, gradient.sum()) + 2 * _PENALTY * changes

    changes = np.zeros(measures.shape[-1] + 1)
    bounds = [(-_MAX_LOG_CHANGE, _MAX_LOG_CHANGE)] * len(changes)
    return minimize(
        compute_loss, changes, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _MAX_ITERATIONS}
    ).x
