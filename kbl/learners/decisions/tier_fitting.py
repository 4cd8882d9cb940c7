"""Fitting risk tiers to a task with two classes: the labels, tests and prices of the search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.decisions.chance_tiers import drop_chance_tiers
from kbl.learners.decisions.monotonicity import Directions, find_monotone_conditions
from kbl.learners.decisions.objective import count_class_weights
from kbl.learners.decisions.reductions import POSITIVE_CODE
from kbl.learners.decisions.risk_forest import estimate_risks
from kbl.learners.decisions.risk_list import RiskList
from kbl.learners.decisions.risk_search import MAX_TIER_CONDITIONS, RiskSearch
from kbl.learners.decisions.tier_scoring import NEGATIVES, POSITIVES, TierScorer
from kbl.learners.kernels.example_bitsets import DistinctExamples, ExampleBitsets
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.conditions import count_used_columns, get_test_index, resize_matrix, sort_conditions
from kbl.model.columns import Array, Mask
from kbl.model.selectors import Complex

# What one missed positive costs, in bits: about the length of pointing out one example in eight.
PAYOFF_BITS = 3.0

# On real labels, a rule must save its whole description length. On smoothed ones it must save this fraction, times
# the share of real labels, since only that share holds noise. `drop_chance_tiers` then guards the list.
_SMOOTHED_PENALTY = 0.5
# What chance adds to the payoff grows as the root of the number of positives. From this number, so does the penalty.
_POSITIVES_AT_BASE_PENALTY = 500

_MIN_REAL_LABEL_SHARE = 0.3  # of a smoothed label; the rest is the forest's estimate
_MIN_SIGNIFICANT_BITS = 10  # the forest must save this many, which chance does less than once in a thousand tables
_MAX_SMOOTHED_POSITIVES = 3000  # with more, the labels alone locate the boundary
_STRATUM_COUNT = 16  # the distinct values to which the estimates are rounded
_LABEL_RESOLUTION = 2.0**-12  # sums of such labels are exact, so ties do not depend on the order of summation
_REPAIR_MARGIN_BITS = 10  # a change to a given list must gain this many
_EPSILON = 1e-9


@dataclass(frozen=True, kw_only=True)
class TierOptions:
    payoffs: Array  # as `Objective.binary_payoffs`
    min_risk: float
    directions: Directions
    min_examples: float
    max_rules: int | None = None
    max_selectors: int | None = None
    simplicity: float = 1.0
    initial_rules: Sequence[Complex] = ()  # a list to change as little as possible
    propose_rules: Callable[[Task], Sequence[Complex]] | None = None  # if given, only their tests are used


class FittedTiers(NamedTuple):
    risk_list: RiskList
    search: RiskSearch  # for further conditions, on any test that respects the directions

    def decode_rules(self, condition_matrix: Array) -> list[Complex]:
        return [self.search.candidate_tests.decode_conjunction(conjunction) for conjunction in condition_matrix]


class _SmoothedLabels(NamedTuple):
    strata: Array | None  # by distinct example
    stratum_risks: Array
    real_share: float


_REAL_LABELS = _SmoothedLabels(None, np.zeros(1), 1.0)


def fit_tiers(task: Task, options: TierOptions) -> FittedTiers:
    """Return the falling rule list for the positive class of `task`.

    The payoff rewards chance patterns far more than the likelihood does, so it counts only once the labels are known
    to depend on the attributes.
    """
    examples = DistinctExamples.from_task(task, hashes_ranks=True)
    class_weights = count_class_weights(task)
    rarer_weight = class_weights.min()
    is_large = rarer_weight > _MAX_SMOOTHED_POSITIVES
    labels = _REAL_LABELS if is_large else _smooth_labels(task, examples, rarer_weight)
    bitsets = ExampleBitsets(task, examples, labels.strata)
    candidate_tests = CandidateTests(bitsets, options.max_selectors)

    growth = math.sqrt(max(1, rarer_weight / _POSITIVES_AT_BASE_PENALTY))
    penalty = max(_SMOOTHED_PENALTY * labels.real_share * growth, 1 if labels is _REAL_LABELS else 0)
    base_rate = class_weights[POSITIVE_CODE] / class_weights.sum()
    scorer = TierScorer(
        conditions=candidate_tests.conditions,
        word_counts=_count_words(bitsets, labels),
        payoffs=options.payoffs,
        payoff_bits=0 if labels is _REAL_LABELS else PAYOFF_BITS,
        penalty=options.simplicity * penalty,
        min_examples=options.min_examples,
        min_risk=min(options.min_risk, base_rate),
    )
    open_search = RiskSearch(
        candidate_tests=candidate_tests,
        find_allowed_conditions=lambda: find_monotone_conditions(candidate_tests, options.directions),
        max_rules=options.max_rules,
        min_improvement=_REPAIR_MARGIN_BITS * growth if options.initial_rules else 0,
    )
    initial_matrix = _encode_initial_rules(open_search, options.initial_rules)
    search = _restrict_tests(open_search, options.propose_rules(task)) if options.propose_rules else open_search

    risk_list = RiskList(candidate_tests.conditions, initial_matrix, scorer)
    if len(risk_list):
        risk_list = search.extend_list(risk_list)
    risk_list = search.improve_list(risk_list)
    if is_large and len(risk_list):
        risk_list = search.improve_list(replace(risk_list, scorer=replace(scorer, payoff_bits=PAYOFF_BITS)))
    if options.min_risk > base_rate + _EPSILON:
        risk_list = search.improve_list(_raise_min_risk(risk_list, options.min_risk))
    if labels is not _REAL_LABELS:
        risk_list = search.refine_bounds(drop_chance_tiers(risk_list, exempt_rules=initial_matrix))
    return FittedTiers(risk_list, open_search)


def _raise_min_risk(risk_list: RiskList, min_risk: float) -> RiskList:
    """Return the tiers above `min_risk`. The search reaches such narrow rules only by way of broader ones."""
    negatives, positives = risk_list.counts[:-1].T[[NEGATIVES, POSITIVES]]
    condition_matrix = risk_list.condition_matrix[positives > min_risk * (negatives + positives)]
    return RiskList(risk_list.conditions, condition_matrix, replace(risk_list.scorer, min_risk=min_risk))


def _smooth_labels(task: Task, examples: DistinctExamples, positive_weight: float) -> _SmoothedLabels:
    """Return the forest's estimates in strata of equal sampling error, unless they are no better than chance.

    The real labels' share grows with their number, and with the fraction of their entropy that the forest explains.
    """
    risks, saved_bits, explained_fraction = estimate_risks(task, examples)
    if saved_bits < _MIN_SIGNIFICANT_BITS:
        return _REAL_LABELS
    roots = np.arcsin(np.sqrt(risks))
    edges = np.linspace(roots.min(), roots.max(), _STRATUM_COUNT + 1)[1:-1]
    _, strata = np.unique(np.digitize(roots, edges), return_inverse=True)
    stratum_risks = np.bincount(strata, examples.weights * risks) / np.bincount(strata, examples.weights)
    real_share = max(_MIN_REAL_LABEL_SHARE, explained_fraction, math.sqrt(positive_weight / _MAX_SMOOTHED_POSITIVES))
    return _SmoothedLabels(strata, stratum_risks, real_share)


def _count_words(bitsets: ExampleBitsets, labels: _SmoothedLabels) -> Array:
    """Return `TierScorer.word_counts`."""
    real = (bitsets.word_labels == POSITIVE_CODE).astype(float)
    smoothed = labels.real_share * real + (1 - labels.real_share) * labels.stratum_risks[bitsets.word_strata]
    smoothed = np.round(smoothed / _LABEL_RESOLUTION) * _LABEL_RESOLUTION
    counts: Array = np.column_stack([1 - smoothed, smoothed, 1 - real, real]) * bitsets.word_weights[:, None]
    return counts


def _encode_initial_rules(search: RiskSearch, rules: Sequence[Complex]) -> Array:
    """Return `rules` as a condition matrix, without the conditions and rules that the constraints forbid."""
    max_selectors = search.candidate_tests.conditions.max_selectors
    names = {domain.attribute.name for domain in search.candidate_tests.domains}
    usable_rules = [
        tuple(selector for selector in selectors if selector.attribute.name in names) for selectors in rules
    ]
    matrix = search.candidate_tests.encode_selectors([selectors[:max_selectors] for selectors in usable_rules])
    matrix = sort_conditions(matrix * search.find_allowed_conditions()[matrix])[: search.max_rules]
    return resize_matrix(matrix[matrix.any(axis=1)], max(MAX_TIER_CONDITIONS, count_used_columns(matrix)))


def _restrict_tests(search: RiskSearch, rules: Sequence[Complex]) -> RiskSearch:
    """Return `search`, limited to the tests that occur in `rules`."""
    test_indices = get_test_index(search.candidate_tests.encode_selectors(rules))

    def find_allowed_conditions() -> Mask:
        is_allowed = search.find_allowed_conditions()
        return is_allowed & np.isin(get_test_index(np.arange(len(is_allowed))), [0, *test_indices.ravel()])

    return replace(search, find_allowed_conditions=find_allowed_conditions)
