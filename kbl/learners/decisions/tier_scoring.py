"""The score of a list of risk tiers, in bits: its log-likelihood and its payoff, less its penalised description length.

A tier's counts are an array whose last axis has the four fields below. The score reads the smoothed labels. The
constraints read the real ones, which are the counts that a rule prints.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kbl.learners.rule_list.conditions import ConditionTable
from kbl.model.columns import Array, Mask
from kbl.model.probabilities import PRIOR_EXAMPLE_COUNT
from kbl.support.jit import inline_kernel, kernel, popcount, select_kernel

FIELD_COUNT = 4
SMOOTHED_NEGATIVES, SMOOTHED_POSITIVES, NEGATIVES, POSITIVES = range(FIELD_COUNT)

_PRIOR_COUNT = 0.5  # of each class in the likelihood: the Krichevsky-Trofimov estimator
_SEARCH_STEPS_PER_WORD = 200_000  # of a whole search, in the kernels below
_COUNT_TOLERANCE = 1e-6
_EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class TierScorer:
    conditions: ConditionTable
    word_counts: Array  # by word and field: the counts of one example
    payoffs: Array  # by action and class (negative, positive); a missed positive or a false alarm costs at most 1
    payoff_bits: float  # the weight of the payoff in the score
    penalty: float  # for each bit of description length
    min_examples: float
    min_risk: float  # a rule's positive fraction must exceed this
    violation_bits: float = 1e9  # deducted for each broken constraint; by default, more than any list can gain

    def count_examples(self, sets: Array) -> Array:
        """Return the counts of each of `sets`."""
        counts: Array = np.bitwise_count(sets) @ self.word_counts
        return counts

    def count_passing(self, sets: Array, count_field: int) -> Array:
        """Return one field of the counts of the examples that pass each test, by set and test."""
        return self.conditions.count_passing(sets, self.word_counts[:, count_field])

    def score_examples(self, counts: Array) -> Array:
        """Return the score of one example, by tier and class, while the tiers keep their risks and actions."""
        smoothed_counts = counts[:, SMOOTHED_NEGATIVES : SMOOTHED_POSITIVES + 1]
        risks = estimate_smoothed_risks(counts)
        actions = (smoothed_counts @ self.payoffs.T).argmax(axis=1)
        scores: Array = np.log2([1 - risks, risks]).T + self.payoff_bits * self.payoffs[actions]
        return scores

    def score_list(self, counts: Array, description_length: float) -> float:
        """Return the score of the list whose tiers have `counts`, with the default last."""
        return self._select_kernel(_score_list)(counts, *self._kernel_settings) - self.penalty * description_length

    def score_insertions(self, counts: Array, decided_sets: Array, covered_sets: Array, lengths: Array) -> Array:
        """Return, by rule and position, the score of a list with one more rule, which covers one of `covered_sets`.

        `counts` and `decided_sets` are those of the list's tiers, and `lengths` the new lists' description lengths.
        """
        score_insertions = self._select_kernel(_score_insertions)
        scores = score_insertions(counts, decided_sets, covered_sets, self.word_counts, *self._kernel_settings)
        return scores - self.penalty * lengths[:, None]

    def estimate_gains(self, negatives: Array, positives: Array, factors: Array, is_addable: Mask) -> Array:
        """Return, by rule and condition, the gain from a new tier, or minus infinity if it is not feasible.

        `negatives` and `positives` are the smoothed counts, by rule, old tier and test, of the examples that pass the
        test. `factors` has each old tier's risk, and its scores of a negative and of a positive example.
        """
        action_bits, (min_examples, *_) = self._kernel_settings
        negatives, positives = np.ascontiguousarray(negatives), np.ascontiguousarray(positives)
        return self._select_kernel(_estimate_gains)(
            negatives, positives, factors, is_addable, action_bits, min_examples
        )

    def find_violations(self, counts: Array) -> Mask:
        """Return whether each rule breaks a constraint. The second last axis of `counts` has the tiers of a list."""
        negatives, positives = counts[..., NEGATIVES], counts[..., POSITIVES]
        tiers, next_tiers = (negatives[..., :-1], positives[..., :-1]), (negatives[..., 1:], positives[..., 1:])
        return _is_violating(*tiers, *next_tiers, self.min_examples, self.min_risk)

    @cached_property
    def _kernel_settings(self) -> tuple[Array, tuple[float, float, float]]:
        action_bits = np.ascontiguousarray(self.payoff_bits * self.payoffs, float)
        return action_bits, (float(self.min_examples), float(self.min_risk), float(self.violation_bits))

    def _select_kernel[F: Callable[..., Any]](self, function: F) -> F:
        return select_kernel(function, _SEARCH_STEPS_PER_WORD * len(self.word_counts))


def _estimate_gains(
    negatives: Array, positives: Array, factors: Array, is_addable: Mask, action_bits: Array, min_examples: float
) -> Array:
    rule_count, tier_count, test_count = negatives.shape
    gains = np.full(is_addable.shape, -np.inf)
    sums = np.empty((4, test_count))  # negatives, positives, the positives that the old tiers expect, the old score
    for rule in range(rule_count):
        sums.fill(0)
        for tier in range(tier_count):
            risk, negative_score, positive_score = factors[tier, 0], factors[tier, 1], factors[tier, 2]
            for test in range(test_count):
                negative, positive = negatives[rule, tier, test], positives[rule, tier, test]
                sums[0, test] += negative
                sums[1, test] += positive
                sums[2, test] += risk * (negative + positive)
                sums[3, test] += negative_score * negative + positive_score * positive
        for condition in range(2 * test_count):
            test = condition >> 1
            negative, positive, expected, old_score = sums[0, test], sums[1, test], sums[2, test], sums[3, test]
            if condition & 1:  # the examples that fail a test are those that pass test 0, less those that pass it
                negative, positive = max(0.0, sums[0, 0] - negative), max(0.0, sums[1, 0] - positive)
                expected, old_score = sums[2, 0] - expected, sums[3, 0] - old_score
            is_feasible = positive > expected and negative + positive >= min_examples - _COUNT_TOLERANCE
            if is_feasible and is_addable[rule, condition]:
                gains[rule, condition] = _score_tier(negative, positive, action_bits) - old_score
    return gains


def _score_insertions(
    counts: Array,
    decided_sets: Array,
    covered_sets: Array,
    word_counts: Array,
    action_bits: Array,
    constraints: tuple[float, float, float],
) -> Array:
    tier_count = len(counts)
    scores = np.empty((len(covered_sets), tier_count))
    tiers = np.empty((tier_count + 1, FIELD_COUNT))
    for rule in range(len(covered_sets)):
        overlaps = np.zeros((tier_count, FIELD_COUNT))
        for tier in range(tier_count):
            for word in range(len(word_counts)):
                example_count = popcount(covered_sets[rule, word] & decided_sets[tier, word])
                if example_count:
                    for count_field in range(FIELD_COUNT):
                        overlaps[tier, count_field] += example_count * word_counts[word, count_field]

        # The new rule moves up from the last position, and takes what it covers from each tier that it passes.
        for count_field in range(FIELD_COUNT):
            for tier in range(tier_count):
                tiers[tier, count_field] = counts[tier, count_field]
            tiers[tier_count, count_field] = 0
        for position in range(tier_count - 1, -1, -1):
            for count_field in range(FIELD_COUNT):
                tiers[position, count_field] = tiers[position + 1, count_field] + overlaps[position, count_field]
                tiers[position + 1, count_field] = counts[position, count_field] - overlaps[position, count_field]
            scores[rule, position] = _score_list(tiers, action_bits, constraints)
    return scores


@kernel
def _score_list(counts: Array, action_bits: Array, constraints: tuple[float, float, float]) -> float:
    """Return the log-likelihood and the payoff, less the price of each broken constraint."""
    min_examples, min_risk, violation_bits = constraints
    score = 0.0
    for tier in range(len(counts)):
        score += _score_tier(counts[tier, SMOOTHED_NEGATIVES], counts[tier, SMOOTHED_POSITIVES], action_bits)
    violation_count = 0
    for tier in range(len(counts) - 1):
        negatives, positives = counts[tier, NEGATIVES], counts[tier, POSITIVES]
        next_negatives, next_positives = counts[tier + 1, NEGATIVES], counts[tier + 1, POSITIVES]
        if _is_violating(negatives, positives, next_negatives, next_positives, min_examples, min_risk):
            violation_count += 1
    return score - violation_bits * violation_count


@inline_kernel
def _score_tier(negatives: float, positives: float, action_bits: Array) -> float:
    """Return the log-likelihood of a tier with these smoothed counts, plus the payoff of its best action."""
    payoff = -np.inf
    for action in range(len(action_bits)):
        payoff = max(payoff, negatives * action_bits[action, 0] + positives * action_bits[action, 1])
    return compute_log_likelihood(negatives, positives) + payoff


@kernel
def _is_violating(
    negatives: Any, positives: Any, next_negatives: Any, next_positives: Any, min_examples: float, min_risk: float
) -> Any:
    """Return whether a tier has too few examples, too low a risk, or a lower risk than the next, elementwise."""
    total, next_total = negatives + positives, next_negatives + next_positives
    fraction = positives / np.maximum(total, _EPSILON)
    next_fraction = next_positives / np.maximum(next_total, _EPSILON)
    probability = (positives + PRIOR_EXAMPLE_COUNT / 2) / (total + PRIOR_EXAMPLE_COUNT)
    next_probability = (next_positives + PRIOR_EXAMPLE_COUNT / 2) / (next_total + PRIOR_EXAMPLE_COUNT)
    is_rising = (next_fraction - fraction > _EPSILON) | (next_probability - probability > _EPSILON)
    return is_rising | (total < min_examples - _EPSILON) | (fraction <= min_risk + _EPSILON)


@kernel
def compute_log_likelihood(negatives: float, positives: float) -> float:
    """Return the log-likelihood in bits of a tier with these counts."""
    risk = _estimate_risks(negatives, positives)
    # `np.log2` may differ in its last bit from the compiled one, which would break ties differently.
    return float(positives * math.log2(risk) + negatives * math.log2(1 - risk))


def estimate_smoothed_risks(counts: Array) -> Array:
    """Return the probability of the positive class in each tier of `counts`, by the smoothed labels."""
    return _estimate_risks(counts[..., SMOOTHED_NEGATIVES], counts[..., SMOOTHED_POSITIVES])


@kernel
def _estimate_risks(negatives: Any, positives: Any) -> Any:
    return (positives + _PRIOR_COUNT) / (negatives + positives + 2 * _PRIOR_COUNT)
