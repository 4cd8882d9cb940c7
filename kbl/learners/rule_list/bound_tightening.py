"""The repair of initial rules for numeric intervals that are narrower than the initial cuts.

Most examples of such a rule are errors. No change of one bound gives it a gain, so the search would delete it.
"""

import numpy as np

from kbl.learners.rule_list.bound_refinement import refine_conjunction
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.decision_list import DecisionList
from kbl.learners.rule_list.rule_matrix import FIRST_CONDITION


def tighten_bounds(candidate_tests: CandidateTests, decision_list: DecisionList) -> DecisionList:
    """Refine the bounds of each rule of precision below 0.5, with equal totals for its correct examples and errors."""
    bitsets = candidate_tests.conditions.bitsets
    decided_sets = decision_list.find_decided_sets()
    correct_weights = bitsets.sum_weights(decided_sets & bitsets.class_members[decision_list.labels])
    error_weights = bitsets.sum_weights(decided_sets) - correct_weights
    rules = decision_list.arrays.rules.copy()
    for position in np.flatnonzero((error_weights > correct_weights) & (correct_weights > 0)):
        is_rule_class = bitsets.word_labels == decision_list.labels[position]
        factors = np.where(is_rule_class, error_weights[position], -correct_weights[position])
        word_gains = bitsets.word_weights * factors / correct_weights[position]
        conjunction = rules[position, FIRST_CONDITION:]
        conjunction[:] = refine_conjunction(
            candidate_tests, conjunction, decided_sets[None, position], word_gains[None]
        )
    return decision_list.with_rules(rules)
