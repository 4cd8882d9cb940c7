"""Local search for the falling rule list of highest score.

It alternates between inserting rules from stars, which grow from seeds whose risk the list underestimates, and
revising each rule by one condition.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kbl.learners.decisions.risk_list import RiskList
from kbl.learners.decisions.tier_scoring import SMOOTHED_NEGATIVES, SMOOTHED_POSITIVES, estimate_smoothed_risks
from kbl.learners.kernels.example_bitsets import WORD_BITS, get_bits, list_bit_indices
from kbl.learners.rule_list.bound_refinement import refine_conjunction
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.conditions import TRUE_CONDITION, sort_conditions
from kbl.learners.rule_list.ordered_rules import clear_each_condition
from kbl.model.columns import Array, Mask
from kbl.support.diagnostics import report_progress
from kbl.support.text_layout import format_count

MAX_TIER_CONDITIONS = 10

_SEED_COUNT = 9  # in each batch of stars, divided among the first, the middle and the last position
_MAX_STAR_CONDITIONS = 5  # added along one chain; revision may add more
_MAX_FAILED_ROUNDS = 3
_MAX_REVISIONS = 3
_TOLERANCE = 1e-6


class TierModel(NamedTuple):
    """A linear approximation of the score of the examples that a new rule takes from the tiers of a list."""

    decided_sets: Array
    risks: Array  # by tier
    factors: Array  # by tier: its risk, and the scores of a negative and of a positive example

    @classmethod
    def from_list(cls, risk_list: RiskList, counts: Array) -> TierModel:
        """Return the model of the tiers of `risk_list`, whose risks and actions are taken from `counts`."""
        risks = estimate_smoothed_risks(counts)
        factors = np.column_stack([risks, risk_list.scorer.score_examples(counts)])
        return cls(risk_list.decided_sets, risks, factors)


@dataclass(frozen=True, kw_only=True)
class RiskSearch:
    candidate_tests: CandidateTests
    find_allowed_conditions: Callable[[], Mask]  # by condition, for the tests that are registered at the time
    max_rules: int | None
    min_improvement: float = 0.0  # in bits, for any change to be made
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    _failed_revisions: set[Hashable] = field(default_factory=set, init=False)  # a failed round returns to an old list

    def improve_list(self, risk_list: RiskList) -> RiskList:
        risk_list = self._revise_rules(risk_list)
        failed_rounds = 0
        while failed_rounds < _MAX_FAILED_ROUNDS and (self.max_rules is None or len(risk_list) < self.max_rules):
            report_progress(f"improving a list of {format_count(len(risk_list), 'tier')}")
            grown_list = self._revise_rules(self._insert_rules(risk_list, self._grow_stars(risk_list)))
            if self._is_better(grown_list.score, risk_list):
                risk_list = self.refine_bounds(grown_list)
            else:
                failed_rounds += 1
        return self.refine_bounds(risk_list)

    def extend_list(self, risk_list: RiskList) -> RiskList:
        """Insert rules while that gains, and change none that is there.

        A repair does this first. Revision alone would turn a sound rule into one for any new pattern of greater gain.
        The result may break the constraints, since a new rule shifts the risks of the later ones.
        """
        scorer = risk_list.scorer
        risk_list = replace(risk_list, scorer=replace(scorer, violation_bits=self.min_improvement))
        while self.max_rules is None or len(risk_list) < self.max_rules:
            grown_list = self._insert_rules(risk_list, self._grow_stars(risk_list))
            if not self._is_better(grown_list.score, risk_list):
                break
            risk_list = grown_list
        return replace(risk_list, scorer=scorer)

    def _is_better(self, score: float, old_list: RiskList) -> bool:
        return score > old_list.score + self.min_improvement + _TOLERANCE

    def _insert_rules(self, risk_list: RiskList, candidates: Array) -> RiskList:
        """Insert the best of `candidates`, even at a loss that revision may recover, and then others that gain."""
        if not len(candidates):
            return risk_list
        max_count = len(risk_list) + 1 + len(risk_list) // 2
        if self.max_rules is not None:
            max_count = min(max_count, self.max_rules)
        risk_list, position, _ = risk_list.insert_best_rule(candidates)
        risk_list = self._revise_rule(risk_list, position, may_remove=False)
        while len(risk_list) < max_count:
            grown_list, _, score = risk_list.insert_best_rule(candidates)
            if not self._is_better(score, risk_list):
                break
            risk_list = grown_list
        return risk_list

    def _revise_rules(self, risk_list: RiskList) -> RiskList:
        for _ in range(_MAX_REVISIONS):
            previous_list = risk_list
            for position in reversed(range(len(risk_list))):
                key = (
                    risk_list.scorer,
                    risk_list.condition_matrix.tobytes(),
                    position,
                    len(risk_list.conditions.passing_sets),
                )
                if key not in self._failed_revisions:
                    revised_list = self._revise_rule(risk_list, position, may_remove=True)
                    if revised_list is risk_list:
                        self._failed_revisions.add(key)
                    risk_list = revised_list
            if risk_list is previous_list:
                break
        return risk_list

    def _revise_rule(self, risk_list: RiskList, position: int, *, may_remove: bool) -> RiskList:
        """Remove the rule at `position`, move it, or add, remove or replace one of its conditions, if that gains."""
        other_rules = risk_list.remove_rule(position)
        rule = risk_list.condition_matrix[position : position + 1]
        partial_rules, _, cleared_columns = clear_each_condition(rule)
        tier_model = TierModel.from_list(other_rules, np.delete(risk_list.counts, position, axis=0))
        reaching_sets = np.repeat(other_rules.reaching_sets[position : position + 1], len(partial_rules), axis=0)
        gains = self._estimate_gains(other_rules, tier_model, partial_rules, reaching_sets)
        gains -= risk_list.scorer.penalty * risk_list.conditions.description_lengths.repeat(2)
        neighbours = partial_rules.copy()
        neighbours[np.arange(len(neighbours)), cleared_columns] = gains.argmax(axis=1)

        candidates = sort_conditions(np.vstack([rule, partial_rules, neighbours]))
        revised_list, _, score = other_rules.insert_best_rule(candidates[candidates.any(axis=1)])
        if may_remove and other_rules.score >= score:
            revised_list, score = other_rules, other_rules.score
        return revised_list if self._is_better(score, risk_list) else risk_list

    def _grow_stars(self, risk_list: RiskList) -> Array:
        """Return chains of increasingly specific rules. Each chain covers a seed, or specialises a rule of the list."""
        tier_model = TierModel.from_list(risk_list, risk_list.counts)
        seed_positions = np.resize([0, len(risk_list) // 2, len(risk_list)], _SEED_COUNT).tolist()
        sampled_seeds = [(position, self._sample_seed(risk_list, tier_model, position)) for position in seed_positions]
        seed_pairs = [(position, seed) for position, seed in sampled_seeds if seed is not None]
        seeds = np.array(seed_pairs, np.intp).reshape(-1, 2)
        split_positions = self.random.permutation(len(risk_list))[:_SEED_COUNT]

        empty_rules = np.full((len(seeds), risk_list.condition_matrix.shape[1]), TRUE_CONDITION)
        rules = np.vstack([empty_rules, risk_list.condition_matrix[split_positions]])
        reaching_sets = risk_list.reaching_sets[np.append(seeds[:, 0], split_positions)]
        is_excluded = np.zeros((len(rules), 2 * len(risk_list.conditions.passing_sets)), bool)  # by rule and condition
        seed_passes = get_bits(risk_list.conditions.passing_sets, seeds[:, 1]).T
        is_excluded[: len(seeds), 0::2] = ~seed_passes
        is_excluded[: len(seeds), 1::2] = seed_passes

        chains = [rules[:0]]
        is_active = rules[:, -1] == TRUE_CONDITION
        while is_active.any() and len(chains) <= _MAX_STAR_CONDITIONS:
            rules, reaching_sets, is_excluded = rules[is_active], reaching_sets[is_active], is_excluded[is_active]
            gains = self._estimate_gains(risk_list, tier_model, rules, reaching_sets)
            rules[:, -1] = np.where(is_excluded, -np.inf, gains).argmax(axis=1)
            has_grown = rules[:, -1] != TRUE_CONDITION
            rules = sort_conditions(rules)
            chains.append(rules[has_grown])
            is_active = has_grown & (rules[:, -1] == TRUE_CONDITION)
        return np.unique(np.vstack(chains), axis=0)

    def _sample_seed(self, risk_list: RiskList, tier_model: TierModel, position: int) -> int | None:
        """Return an example that reaches `position`, drawn by how much its tier underestimates its risk."""
        negatives, positives = risk_list.scorer.word_counts.T[[SMOOTHED_NEGATIVES, SMOOTHED_POSITIVES]]
        residuals = (positives - tier_model.risks[position:, None] * (negatives + positives)).clip(min=0)
        decided_sets = tier_model.decided_sets[position:]
        masses = (residuals * np.bitwise_count(decided_sets)).ravel()
        if not masses.any():
            return None
        tier, word = divmod(int(self.random.choice(len(masses), p=masses / masses.sum())), decided_sets.shape[1])
        return word * WORD_BITS + int(self.random.choice(list_bit_indices(decided_sets[tier, word : word + 1])))

    def _estimate_gains(self, risk_list: RiskList, tier_model: TierModel, rules: Array, reaching_sets: Array) -> Array:
        """Return, by rule and condition, the gain from inserting their conjunction where `reaching_sets` arrive.

        It is minus infinity if the condition is not allowed, or if the new tier's risk would not be the higher.
        """
        scorer = risk_list.scorer
        covered_sets = risk_list.conditions.filter_in_place(reaching_sets.copy(), rules)
        is_reached = (tier_model.decided_sets & np.bitwise_or.reduce(covered_sets)).any(axis=1)
        taken_sets = covered_sets[:, None] & tier_model.decided_sets[is_reached]  # by rule and tier
        flat_sets = taken_sets.reshape(-1, taken_sets.shape[-1])
        negative_counts, positive_counts = (
            scorer.count_passing(flat_sets, count_field).reshape(
                *taken_sets.shape[:2], len(risk_list.conditions.passing_sets)
            )
            for count_field in (SMOOTHED_NEGATIVES, SMOOTHED_POSITIVES)
        )
        factors = tier_model.factors[is_reached]
        return scorer.estimate_gains(negative_counts, positive_counts, factors, self.find_addable_conditions(rules))

    def find_addable_conditions(self, rules: Array) -> Mask:
        """Return whether each of `rules` may be extended by each condition."""
        conditions = self.candidate_tests.conditions
        if conditions.max_selectors is None:
            return np.tile(self.find_allowed_conditions(), (len(rules), 1))
        is_addable = np.ones((len(rules), len(conditions.passing_sets)), bool)
        is_addable[conditions.find_forbidden_tests(rules)] = False
        return is_addable.repeat(2, axis=1) & self.find_allowed_conditions()

    def refine_bounds(self, risk_list: RiskList) -> RiskList:
        """Move each numeric bound to the middle of the best gap between training values."""
        for position in range(len(risk_list)):
            condition_matrix = risk_list.condition_matrix.copy()
            condition_matrix[position] = self._refine_rule(risk_list, position)
            refined_list = risk_list.with_matrix(condition_matrix)
            if refined_list.score >= risk_list.score + self.min_improvement - _TOLERANCE:
                risk_list = refined_list
        return risk_list

    def _refine_rule(self, risk_list: RiskList, position: int) -> Array:
        example_scores = risk_list.scorer.score_examples(risk_list.counts)
        tier_gains = example_scores[position] - np.delete(example_scores, position, axis=0)  # by other tier and class
        word_counts = risk_list.scorer.word_counts[:, [SMOOTHED_NEGATIVES, SMOOTHED_POSITIVES]]
        later_sets = risk_list.remove_rule(position).decided_sets[position:]
        word_gains = tier_gains[position:] @ word_counts.T
        return refine_conjunction(self.candidate_tests, risk_list.condition_matrix[position], later_sets, word_gains)
