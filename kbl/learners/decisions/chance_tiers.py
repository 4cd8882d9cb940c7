"""Removal of the tiers that chance could have produced.

The low penalty on smoothed labels is sound only while there is a pattern left to find. The forest's estimates test
that without bias, because they are out of bag. Among examples whose labels they do not predict, a rule must save its
whole description length on the real labels.
"""

import numpy as np

from kbl.learners.decisions.risk_list import RiskList
from kbl.learners.decisions.tier_scoring import NEGATIVES, POSITIVES, compute_log_likelihood
from kbl.model.columns import Array

_MIN_Z_SCORE = 2  # of the correlation between the estimates and the labels


def drop_chance_tiers(risk_list: RiskList, exempt_rules: Array) -> RiskList:
    """Return `risk_list` without its insignificant rules, other than the rows of `exempt_rules`."""
    position = 0
    while position < len(risk_list):
        is_exempt = (exempt_rules == risk_list.condition_matrix[position]).all(axis=1).any()
        shorter_list = risk_list.remove_rule(position)
        if is_exempt or _has_pattern(risk_list, position) or _saves_bits(risk_list, shorter_list):
            position += 1
        else:
            risk_list = shorter_list
    while (is_violating := risk_list.scorer.find_violations(risk_list.counts)).any():  # a removal changes later counts
        risk_list = risk_list.remove_rule(int(np.flatnonzero(is_violating)[-1]))
    return risk_list


def _has_pattern(risk_list: RiskList, position: int) -> bool:
    """Apply Cochran and Armitage's test for a trend over the strata to the examples that reach `position`."""
    word_sizes = np.bitwise_count(risk_list.reaching_sets[position])
    negatives, positives = word_sizes * risk_list.scorer.word_counts.T[[NEGATIVES, POSITIVES]]
    totals = negatives + positives
    strata = risk_list.conditions.bitsets.word_strata
    deviations = strata - np.average(strata, weights=totals)
    risk = positives.sum() / totals.sum()
    return bool(positives @ deviations > _MIN_Z_SCORE * np.sqrt(risk * (1 - risk) * (totals @ deviations**2)))


def _saves_bits(risk_list: RiskList, shorter_list: RiskList) -> bool:
    def compute_total_bits(rules: RiskList) -> float:
        log_likelihoods = map(compute_log_likelihood, rules.counts[:, NEGATIVES], rules.counts[:, POSITIVES])
        return rules.description_length - sum(log_likelihoods)

    return compute_total_bits(risk_list) < compute_total_bits(shorter_list)
